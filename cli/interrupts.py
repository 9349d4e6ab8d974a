"""Ctrl-C and a scheduler's SIGTERM as exceptions, so that temporary files are removed."""

import signal
import sys
import threading
from typing import NoReturn


def stop_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)


def _stop(number: int, _frame: object) -> NoReturn:
    stop = KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)

    # Python drops an exception that lands in a finalizer, and h5py runs many. Then try again.
    def repeat_if_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_value is stop:
            threading.Timer(0.005, signal.raise_signal, [number]).start()

    sys.unraisablehook = repeat_if_dropped
    raise stop
