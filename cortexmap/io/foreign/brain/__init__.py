"""A surface's vertices or a volume's slice, as the plain arrays that any other file gives."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ....core import UsageError
from ..formats import naming, opened
from ..formats.neuroimaging import VERTEX, VOXEL
from ..masks import is_file, mask_terms, named_mask
from ..names import feature_names, role_by_name
from ..options import ImportOptions
from ..t_maps import contrast_of, says_t
from ..variables import Variable, listing
from .regions import region_of
from .slices import Slice
from .surfaces import Surface

_PLACING = ("x", "y", "positions", "pixel_size", "length_unit", "where", "split", "periodic")
_STATISTICS = ("t test", "z score")


def is_brain(variables: Sequence[Variable], options: ImportOptions) -> bool:
    axes = {name for variable in variables for name in variable.dimensions}
    is_mesh = {"pointset", "triangle"} <= {variable.name for variable in variables}
    stated = options.surface or options.folded or options.slice
    return bool(stated or is_mesh or VERTEX in axes or set(VOXEL) <= axes)


def flattened(
    variables: Sequence[Variable], options: ImportOptions, notes: list[str]
) -> tuple[list[Variable], ImportOptions, dict[str, Any]]:
    """The variables on a plane, the options that read them, and the sheet's folding."""
    if stray := [name for name in _PLACING if getattr(options, name)]:
        raise UsageError(f"`{stray[0]}=` does not apply to a surface or a volume. Leave it out.")
    is_volume = any(item.dimensions[:3] == VOXEL for item in variables)
    plane = (Slice if is_volume else Surface).of(variables, options, notes)
    arrays = plane.arrays(variables)

    def beside(name: str) -> list[Variable]:
        """The arrays of a further file, on the same plane."""
        with opened(Path(name), notes, expected_rows=plane.shape) as held:
            return [
                Variable.of(item.name, item.values, typed=item.typed) for item in plane.arrays(held)
            ]

    told = _told(arrays, options, beside, notes)
    inside = plane.mask.copy()
    for name, labels, inverted in mask_terms(options):
        if is_file(name):
            with naming(Path(name)):
                inside &= region_of(beside(name), labels) ^ inverted
        else:
            term = "~" * inverted + name + "=" * bool(labels) + "|".join(labels)
            inside &= named_mask(arrays, ImportOptions(mask=[term]), notes)["mask"].values
    arrays += [*plane.positions, Variable.of("region", inside)]
    update = told | plane.options | {"mask": ["region"], "origin": options.origin or "lower"}
    return arrays, options.model_copy(update=update), plane.folding


def _told(
    arrays: list[Variable],
    options: ImportOptions,
    beside: Callable[[str], list[Variable]],
    notes: list[str],
) -> dict[str, Any]:
    """The options that say what the `arrays` are. Those of further files are added to them."""
    if options.stimuli or options.responses or options.kind == "responses":
        if len(arrays) > 1 and not options.responses:
            stack = np.stack([array.numbers() for array in arrays])
            arrays[:] = [Variable.of("responses", stack)]
        return {"responses": options.responses or arrays[0].name, "stimulus_axis": 0}
    fields = feature_names()
    if options.kind not in (None, "t") or any(map(options.name_of, fields)):
        return {}
    if not (options.t_map or options.kind) and any(role_by_name(one) in fields for one in arrays):
        return {}
    own, further = [], []
    added: list[Variable] = []
    for text in options.t_map or ():
        name, _, array = ("", "", text) if is_file(text) else text.partition("=")
        if is_file(array):
            found = beside(array)
            if name and len(found) > 1:
                raise UsageError(f"{array} holds {listing(found)}, which cannot all be {name}.")
            # Two files may give their arrays one name.
            for item in found:
                added.append(replace(item, name=f"{Path(array).name} {len(added)}"))
                further.append(f"{name or contrast_of(item)}={added[-1].name}")
        else:
            own.append(text)
    own = own or [f"{contrast_of(item)}={item.name}" for item in _t_maps(arrays, options, notes)]
    arrays += added
    return {"t_map": own + further}


def _t_maps(arrays: list[Variable], options: ImportOptions, notes: list[str]) -> list[Variable]:
    """By the header, by the name, or because the values have both signs and nothing denies it."""
    if stacks := [item for item in arrays if "volume" in item.axis_names]:
        raise UsageError(
            f"{stacks[0]} holds several maps. Label them as responses with `stimuli=`, or take "
            f"one, as in `t_map='faces={stacks[0].name}[0]'`."
        )
    stated = [item for item in arrays if item.unit in _STATISTICS or says_t(item)]
    if stated or options.kind:
        return stated or arrays
    first = arrays[0]
    if arrays[1:] or first.unit not in ("none", "") or not (first.numbers() < 0).any():
        raise UsageError(
            f"Nothing says what {listing(arrays)} holds. Give `kind='t'` for t maps, `stimuli=` "
            "for responses, or another `kind=`."
        )
    notes.append(f"{first.name} is taken to hold t values (`kind=`).")
    return [first]
