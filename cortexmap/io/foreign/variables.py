"""The named arrays of a file, whatever its format. None is read until it is needed."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...core import Array, CortexmapError, UsageError
from ...core.limits import MAX_ARRAY_BYTES, check_size

NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null", "none", "blank", "-", "--", "–", "—"}
_LISTED = 12


@contextmanager
def reading_library() -> Iterator[None]:
    """Around a call to a format's library, which may raise anything for a damaged file."""
    try:
        yield
    except (CortexmapError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise CortexmapError(
            f"It cannot be read: it is damaged or cut short ({str(error).strip()[:200]}). "
            "Make or copy it again."
        ) from error


@dataclass(frozen=True, eq=False)
class Variable:
    """An array or a column. Its shape and type come from the file's header."""

    name: str
    """With a slash between a struct or group and its member."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    load: Callable[[], Array]
    is_picture: bool = False
    """Whether it is meant for the eye: gray or color levels, and not measurements."""
    parts: tuple[str, ...] = ()
    """The names of the variables that were stacked along the first axis to make this one."""

    @classmethod
    def of(cls, name: str, values: Array, *, is_picture: bool = False) -> Self:
        return cls(name, values.shape, values.dtype, lambda: values, is_picture)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def axes(self) -> tuple[int, ...]:
        """The shape without the axes of length 1, which MATLAB gives to every vector."""
        return self.shape if self.parts else tuple(length for length in self.shape if length != 1)

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "biufc"

    @property
    def group(self) -> str:
        return "" if self._is_column_title else self.name.rpartition("/")[0]

    @property
    def words(self) -> list[str]:
        """The last part of the name, in lower case: ``v1/micronsPerPx`` is microns, per, px."""
        last = self.name.removeprefix(f"{self.group}/")
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", last)
        return re.findall(r"[^\W\d_]+|\d+", spaced.lower())

    @property
    def _is_column_title(self) -> bool:
        # As in "sf (cycles/deg)".
        return bool(re.search(r"[(\[][^)\]]*/", self.name))

    @cached_property
    def values(self) -> Array:
        """The values, in the shape `axes`."""
        size = self.size * max(self.dtype.itemsize, 4)
        check_size(f"The array {self.name}", size, MAX_ARRAY_BYTES, "bytes")
        with reading_library():
            return np.asarray(self.load()).reshape(self.axes)

    def numbers(self) -> Array:
        """The values as real floating-point numbers, NaN where there is none."""
        values = self.values
        if values.dtype.kind == "c":
            raise UsageError(f"{self.name} is complex, which only --orientation may be.")
        if values.dtype.kind not in "biuf":
            values = self._parsed()
        real = np.array(values, np.result_type(values.dtype, np.float32))
        real[np.isinf(real)] = np.nan
        return real

    def _parsed(self) -> Array:
        texts, first, inverse = np.unique(
            self.values.astype(str), return_index=True, return_inverse=True
        )
        numbers = np.full(len(texts), np.nan)
        for index in np.argsort(first):
            text = str(texts[index]).strip()
            if text.lower() in ("true", "false", "yes", "no"):
                numbers[index] = text.lower() in ("true", "yes")
            elif text.lower() not in NO_VALUE:
                try:
                    numbers[index] = float(text)
                except ValueError:
                    raise CortexmapError(
                        f"{self.name} must hold numbers, but entry {first[index] + 1} is "
                        f"{text[:40]!r}. Correct or empty it, or name another column."
                    ) from None
        return numbers[inverse].reshape(self.axes)

    def __str__(self) -> str:
        return f"{self.name} ({shape_text(self.shape)})" if len(self.axes) > 1 else self.name


def shape_text(shape: Sequence[int]) -> str:
    return " × ".join(map(str, shape)) or "1"


def listing(variables: Iterable[Variable]) -> str:
    """Names for a message, the largest arrays first."""
    ranked = sorted(variables, key=lambda variable: -variable.size)
    rest = len(ranked) - _LISTED
    more = f" and {rest} more (see `cortexmap info`)" if rest > 0 else ""
    return ", ".join(map(str, ranked[:_LISTED])) + more or "nothing"


def members(name: str, shape: tuple[int, ...], dtype: Any, load: Any) -> list[Variable]:
    """One variable, or one for each field if the array has named fields."""
    if not dtype.names:
        return [Variable(name, shape, dtype, load)]
    whole = Variable(name, shape, dtype, load)

    def field(key: str) -> Variable:
        inner = dtype[key]
        return Variable(f"{name}/{key}", shape + inner.shape, inner.base, lambda: whole.values[key])

    return [field(key) for key in dtype.names]


def find(variables: Sequence[Variable], text: str, option: str) -> Variable:
    """The variable that `text` names, which may end in an index such as ``[:, :, 0]``."""
    matches = _matches(variables, text)
    indexed = re.fullmatch(r"(.*)\[([-\d:,\s]+)\]", text)
    if not matches and indexed:
        lone = not indexed[1] and len(variables) == 1
        return _part(variables[0] if lone else find(variables, indexed[1], option), indexed[2])
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UsageError(f"{option} {text} could be {listing(matches)}. Give the whole name.")
    raise UsageError(f"{option} names {text!r}, but the file holds {listing(variables)}.")


def _matches(variables: Sequence[Variable], text: str) -> list[Variable]:
    def loose(name: str) -> str:
        return "/" + name.strip(" /").lower().replace(".", "/")

    return (
        [item for item in variables if item.name == text]
        or [item for item in variables if loose(item.name) == loose(text)]
        or [item for item in variables if loose(item.name).endswith(loose(text))]
    )


def _part(variable: Variable, index: str) -> Variable:
    def one_axis(text: str) -> int | slice:
        bounds = [int(bound) if bound.strip() else None for bound in text.split(":")]
        return slice(*bounds) if ":" in text else int(text)

    values = variable.values.reshape(variable.shape)
    try:
        part = np.asarray(values[tuple(map(one_axis, index.split(",")))])
    except (IndexError, TypeError, ValueError):
        raise UsageError(f"[{index}] is not a part of {variable}. Indices count from 0.") from None
    return Variable.of(f"{variable.name}[{index}]", part, is_picture=variable.is_picture)
