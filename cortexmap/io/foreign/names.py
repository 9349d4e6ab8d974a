"""What a name stands for: a role, a unit of length, or one of a file's variables."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core import FIELD_KINDS, Array, UsageError
from ...core.fields import strength_names
from ...core.sheet import LENGTH_SPELLINGS, MILLIMETERS, unit_named
from .variables import Key, Variable, listing

_NUMBER = r"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"

_ROLES = {
    "mask": ("roi", "iscell"),
    "x": (),
    "y": (),
    "positions": ("xy", "coordinates"),
    "responses": ("response",),
    "cell": ("cellid", "unit", "unitid", "neuron", "neuronid"),
    "condition": ("stimulus", "stimulusid"),
    "trial": tuple(
        name + ending
        for name in ("trial", "repeat", "rep", "repetition", "sweep")
        for ending in ("", "s", "id", "no", "nr", "num", "number", "idx", "index")
    ),
}
LABELS = ("orientation", "spatial_frequency", "color", "phase", "eye", "category")
"""The columns that say what a stimulus was."""
_OF_STIMULI = {
    "phase": (),
    "eye": (),
    "category": ("categories",),
    "blank": ("blanks",),
    "contrast": (),
    "run": (),
    "block": (),
}
_OF_A_FLAG = {"is", "was", "flag", "sweep", "trial", "condition", "screen", "frame"}
_PREFERRED = {"pref", "preferred", "preference"}
_QUALIFIERS = {"map", "pos", "position", "cpd", "cycles", *_PREFERRED}
_QUALIFIERS |= {"deg", "degree", "degrees", "rad", "radians"}


def role_names() -> list[str]:
    """Everything that a variable may hold, bar the labels of stimuli."""
    return [*FIELD_KINDS, *_ROLES]


def feature_names() -> list[str]:
    """The fields that make a map by themselves."""
    return [name for name in FIELD_KINDS if name not in strength_names()]


def role_by_name(variable: Variable) -> str | None:
    """The role that a name such as ``pref_ori``, ``OP_MAP`` or ``x (um)`` stands for."""
    return _meaning(variable.words, _ROLES)


def label_by_name(variable: Variable) -> str | None:
    """The column of a stimulus table that a name such as ``stim_directions`` stands for."""
    words = [word for word in variable.words if word not in ("stim", "stimulus")]
    if "blank" in words:
        words = [word for word in words if word not in _OF_A_FLAG]
    label = _meaning(words, _OF_STIMULI)
    return label if label in (*LABELS, "direction", *_OF_STIMULI) else None


def is_preference(variable: Variable) -> bool:
    return bool(_PREFERRED & set(variable.words))


def _meaning(words: Sequence[str], others: dict[str, tuple[str, ...]]) -> str | None:
    text = "".join(word for word in words if word not in _QUALIFIERS and not unit_named(word))
    aliases = {name: kind.aliases for name, kind in FIELD_KINDS.items()} | others
    matches = (name for name, more in aliases.items() if text in (name.replace("_", ""), *more))
    return next(matches, None)


def unit_of(position: Variable) -> str | None:
    """The unit of length that the format states, or that ends a name such as ``x_um``."""
    in_name = unit_named(position.words[-1]) if len(position.words) > 1 else None
    return unit_named(position.unit) or in_name


def parse_unit(text: str) -> str:
    if unit := unit_named(text.strip()):
        return unit
    raise ValueError(f"the unit must be one of {', '.join(LENGTH_SPELLINGS)}")


def parse_pixel_size(text: str) -> tuple[float, float, str | None]:
    """The width, height and unit in "12.9um" or "25x50um". A bare number has no unit."""
    match = re.fullmatch(rf"\s*{_NUMBER}(?:\s*[x×]\s*{_NUMBER})?\s*([^\W\d]*)(?:/px)?\s*", text)
    sides = [float(match[1]), float(match[2] or match[1])] if match else []
    if not match or not 0 < min(sides) <= max(sides) < float("inf"):
        raise ValueError("a positive length is needed, such as 12.9um")
    return sides[0], sides[1], parse_unit(match[3]) if match[3] else None


def pixel_size_unit(variable: Variable) -> str | None:
    """The unit of a number whose name says that it is a pixel's size, such as ``um_per_px``."""
    spelled = " ".join(unit_named(w) or w for w in variable.words if w not in ("x", "y"))
    match = re.fullmatch(r"(\w+) per px|px (?:size|2|to)(?: in)? (\w+)", spelled)
    unit = match and (match[1] or match[2])
    return unit if unit in MILLIMETERS else None


def find(variables: Sequence[Variable], text: str, option: str) -> Variable:
    """The variable that `text` names, which may end in an index such as ``[:, :, 0]``."""
    matches = named(variables, text)
    indexed = re.fullmatch(r"(.*)\[([-\d:,\s]+)\]", text)
    if not matches and indexed:
        arrays = [variable for variable in variables if variable.axes]
        lone = not indexed[1] and len(arrays) == 1
        return _part(arrays[0] if lone else find(variables, indexed[1], option), indexed[2])
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UsageError(
            f"{option} names {text!r}, which could be {listing(matches)}. Give the whole name."
        )
    raise UsageError(f"{option} names {text!r}, but the file holds {listing(variables)}.")


def named(variables: Sequence[Variable], text: str) -> list[Variable]:
    """The variables with this name, or else with it in another case or as their last part."""

    def loose(name: str) -> str:
        return "/" + name.strip(" /").lower().replace(".", "/")

    return (
        [item for item in variables if item.name == text]
        or [item for item in variables if loose(item.name) == loose(text)]
        or [item for item in variables if loose(item.name).endswith(loose(text))]
    )


def _part(variable: Variable, index: str) -> Variable:
    """Only what the index names is ever read."""
    texts = index.split(",")
    texts += [":"] * (len(variable.shape) - len(texts))
    try:
        ranges = [_indices(text, n) for text, n in zip(texts, variable.shape, strict=True)]
    except (IndexError, TypeError, ValueError):
        raise UsageError(f"[{index}] is not a part of {variable}. Indices count from 0.") from None
    kept = [axis for axis, text in enumerate(texts) if ":" in text]

    def read(key: Key) -> Array:
        slices = dict(zip(kept, key, strict=True))
        runs = [run[slices.get(axis, slice(None))] for axis, run in enumerate(ranges)]
        falling = [axis for axis, run in enumerate(runs) if run.step < 0]
        rising = [run[::-1] if run.step < 0 else run for run in runs]
        values = variable.read(tuple(slice(run[0], run[-1] + 1, run.step) for run in rising))
        return np.flip(values, tuple(falling)).reshape([len(runs[axis]) for axis in kept])

    return replace(
        variable,
        name=f"{variable.name}[{index}]",
        shape=tuple(len(ranges[axis]) for axis in kept),
        read=read,
        dimensions=tuple(name for axis, name in enumerate(variable.dimensions) if axis in kept),
        typed=None,
        made_from=(variable.name,),
    )


def _indices(text: str, length: int) -> range:
    if ":" not in text:
        index = range(length)[int(text)]
        return range(index, index + 1)
    bounds = [int(bound) if bound.strip() else None for bound in text.split(":")]
    if indices := range(length)[slice(*bounds)]:
        return indices
    raise IndexError(text)
