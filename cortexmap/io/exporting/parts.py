"""What an export holds, and names for it that another program allows."""

import itertools
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core import Array, Record, Sheet, Table

GEOMETRY = ("x", "y", "mask", "pixel_size", "length_unit", "origin")
_MATLAB_WORDS = r"""break|case|catch|classdef|continue|else|elseif|end|for|function|global|if
    |otherwise|parfor|persistent|return|spmd|switch|try|while"""
_WINDOWS_DEVICES = r"con|prn|aux|nul|com\d|lpt\d"


@dataclass
class Part:
    """The maps and tables of one sheet. The part without a name is the top level, and is last."""

    name: str = ""
    sheet: Sheet | None = None
    fields: dict[str, Array] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    about: Record = field(default_factory=dict)

    def masked(self, name: str) -> Array:
        """A field as floating-point numbers, NaN where the sheet is masked."""
        assert self.sheet is not None
        values = self.fields[name]
        values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
        return values if self.sheet.mask.all() else np.where(self.sheet.mask, values, np.nan)

    def geometry(self) -> dict[str, Any]:
        """On a grid, `x` has an entry for each column and `y` for each row."""
        if (sheet := self.sheet) is None:
            return {}
        places: dict[str, Any] = {"x": sheet.x, "y": sheet.y} if not sheet.is_grid else {}
        places |= sheet.folding()
        if sheet.is_grid:
            y, x = (np.arange(side) * sheet.pixel_size for side in sheet.shape)
            places = {"x": x, "y": y, "pixel_size": sheet.pixel_size}
        return places | {
            "mask": sheet.mask,
            "length_unit": sheet.length_unit,
            "origin": sheet.origin,
        }


class Names:
    """Gives each name a form that is `allowed` and not taken, even in another case."""

    def __init__(
        self, allowed: Callable[[str], str], renamed: dict[str, str], reserved: Collection[str] = ()
    ) -> None:
        """Each change is noted in `renamed`."""
        self._allowed, self._renamed = allowed, renamed
        self._taken = set(reserved)

    def __call__(self, name: str) -> str:
        first = self._allowed(name)
        tried = itertools.chain([first], (f"{first}_{count}" for count in itertools.count(2)))
        free = next(one for one in tried if one.lower() not in self._taken)
        self._taken.add(free.lower())
        if free != name:
            self._renamed[free] = name
        return free


def as_identifier(name: str) -> str:
    """MATLAB's have at most 63 characters, which leaves room for a number."""
    word = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_")[:56]
    is_allowed = word[:1].isalpha() and not re.fullmatch(_MATLAB_WORDS, word, re.VERBOSE)
    return word if is_allowed else f"x{word}"


def as_file_name(name: str) -> str:
    """One that every system allows, that stays inside its folder, and is no table's file."""
    word = re.sub(r"(?i)[^\w.+=-]+|\.(?=csv|json)", "_", name).strip("._")[:56]
    is_device = re.fullmatch(_WINDOWS_DEVICES, word.lower().partition(".")[0])
    return f"x{word}" if is_device or not word else word


def as_key(name: str) -> str:
    """In an archive, a slash parts a sheet from its arrays."""
    return re.sub(r"[/\\\x00]|^\.+$", "_", name) or "_"
