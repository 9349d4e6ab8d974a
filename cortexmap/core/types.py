"""Type names shared by the whole library, and values put into those types."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Table = dict[str, Array]
"""Columns of equal length, by name."""

Record = dict[str, Any]
"""One line of a pipe: strict JSON with a ``kind``."""

Origin = Literal["upper", "lower"]

Progress = Callable[[int, int], None]
"""Called with the work done and the total, in any unit."""


def no_progress(done: int, total: int) -> None:
    """The default `Progress`, which shows nothing."""


def table_of(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> Table:
    """Rows as a table."""
    return {name: np.array([row[index] for row in rows]) for index, name in enumerate(columns)}


def plain(value: Any) -> Any:
    """`value` in the types of strict JSON, with None for what is not finite."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, PurePath) else value
