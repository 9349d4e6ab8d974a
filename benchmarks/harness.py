"""Timing, peak memory and tables, shared by the benchmarks."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mib: float
    cpu_seconds: float
    """Of the last run, in all its processes."""


def time_call(call: Callable[[], object], *, repeats: int = 3, warm_up: bool = True) -> float:
    """The median wall-clock seconds of `call`."""
    if warm_up:
        call()
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def time_command(line: str, folder: Path, *, repeats: int = 1) -> Cost:
    """The median wall-clock seconds of a shell line, and the peak memory of its largest process."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    report = folder.resolve() / "cost.txt"
    # GNU time, because a child that this process waits for inherits its memory figure.
    command = ["time", "-f", "%M %U %S", "-o", str(report), "bash", "-o", "pipefail", "-c", line]

    def run() -> None:
        done = subprocess.run(
            command,
            cwd=folder,
            # An installed package has its bytecode, so a checkout may keep its own too.
            env=os.environ | {"PATH": path, "PYTHONDONTWRITEBYTECODE": ""},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"{line} failed:\n{done.stderr}")

    seconds = time_call(run, repeats=repeats, warm_up=False)
    peak, user, system = map(float, report.read_text().split())
    return Cost(seconds, peak / 1024, user + system)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, a row at a time."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)
    print()


def _cell(item: object) -> str:
    if isinstance(item, float):
        return f"{item:,.0f}" if abs(item) >= 1000 else f"{item:.3g}"
    return str(item).replace("|", "\\|")
