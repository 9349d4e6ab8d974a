"""The region that a label file picks."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from ....core import Array, UsageError
from ..masks import nonzero
from ..variables import Variable, few, listing


def region_of(arrays: Sequence[Variable], labels: Sequence[str]) -> Array:
    """True where the file's one array has any of the `labels`, or without them is not 0."""
    if len(arrays) != 1:
        raise UsageError(f"A mask is one array, and this holds {listing(arrays)}.")
    [mask] = arrays
    if not labels:
        return nonzero(mask)
    names, index = np.unique(mask.labels(), return_inverse=True)
    short, sides = np.array([(_short(name), _side(name)) for name in names.tolist()]).T
    inside = np.zeros(mask.axes, bool)
    for label in labels:
        # Some parcels are named by a number, such as L_4_ROI. A bare number is never that name.
        named = (short == _short(label)) & (
            (sides == _side(label)) | (not _side(label)) | (sides == "")
        )
        found = mask.values == int(label) if label.isdecimal() else named[index]
        if not found.any():
            near = get_close_matches(_short(label), short.tolist())
            shown = names[np.isin(short, near)] if near else names
            raise UsageError(f"Nothing has the label {label!r}. It has {few(shown.tolist())}.")
        inside |= found
    return inside


def _side(name: str) -> str:
    """``l_`` for ``L_FFC_ROI``, and nothing for ``FFC``."""
    return "".join(re.findall(r"^[lr]_", name.strip().lower()))


def _short(name: str) -> str:
    """``ffc`` for ``L_FFC_ROI``."""
    return re.sub(r"^[lr]_|_roi$", "", name.strip().lower())
