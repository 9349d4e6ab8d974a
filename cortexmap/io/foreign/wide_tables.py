"""Responses that have one column, or one image, for each stimulus."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from ...core import UsageError
from .variables import Variable, find, listing


def response_columns(variables: Sequence[Variable], text: str) -> Variable | None:
    """Several columns or images as one array, if `text` is a list, a range or a pattern."""
    if any(variable.name == text for variable in variables) or text.endswith("]"):
        return None
    if ".." in text:
        first, last = (
            variables.index(find(variables, end, "--responses")) for end in text.split("..", 1)
        )
        chosen = list(variables[first : last + 1])
    elif "*" in text or "?" in text:
        chosen = [variable for variable in variables if fnmatchcase(variable.name, text)]
    elif "," in text:
        chosen = [find(variables, name, "--responses") for name in text.split(",")]
    else:
        return None
    if len({variable.axes for variable in chosen}) != 1:
        raise UsageError(
            f"--responses {text} must match arrays of one shape, but it matches {listing(chosen)}. "
            f"The file holds {listing(variables)}."
        )
    return side_by_side(chosen)


def numbered_columns(variables: Sequence[Variable]) -> list[Variable]:
    """The columns named like ``ori_0``, ``ori_45``, ..., if there is one such family."""
    families: dict[str, list[Variable]] = {}
    for variable in variables:
        stem, count = re.subn(r"\d+(\.\d+)?", "#", variable.name)
        if count == 1 and len(variable.axes) == 1:
            families.setdefault(stem, []).append(variable)
    large = [family for family in families.values() if len(family) > 2]
    return large[0] if len(large) == 1 else []


def side_by_side(parts: Sequence[Variable]) -> Variable:
    stack = np.stack([part.numbers() for part in parts])
    names = tuple(part.name for part in parts)
    return Variable(
        f"{names[0]}..{names[-1]}", stack.shape, stack.dtype, lambda: stack, parts=names
    )
