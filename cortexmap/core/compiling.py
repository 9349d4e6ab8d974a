"""Loops compiled by numba. Import this only where one is about to run: numba is slow to load."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    jitted = numba.njit(fastmath=True, error_model="numpy")(function)
    # With nowhere to write, as in a read-only install and home, each run compiles anew.
    with suppress(RuntimeError):
        jitted.enable_caching()
    return cast(_Function, jitted)
