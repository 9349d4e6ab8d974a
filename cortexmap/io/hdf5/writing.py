"""Writing our HDF5 format, which is also netCDF-4. docs/formats.md describes it."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ...core import (
    Array,
    CortexmapError,
    FeatureMap,
    Responses,
    Sheet,
    SheetData,
    Table,
    kind_of,
    plain,
)
from ...core.labels import as_labels
from ...core.mesh import AREA, FOLDED
from ..contents import Provenance, storable
from ..paths import Destination, PathLike, as_destination, paths_in
from .reading import FORMAT_VERSION
from .storage import checksummed, checksummed_responses, store

_RESERVED = {"x", "y", "mask", AREA, *FOLDED}
_RESERVED |= {"unit", "stimulus", "responses", "receptive_fields", "snapshots"}


def write(
    target: PathLike | Destination,
    sheets: SheetData | Mapping[str, SheetData],
    provenance: Provenance | None = None,
    *,
    force: bool = False,
) -> Path:
    """Write sheets to one file. Responses are streamed, so they may be larger than memory.

    Parameters
    ----------
    target
        The file.
    sheets
        Maps or responses by name. A lone one is named ``cortex``.
    provenance
        What made them. Left out, only the command line and the versions are stored.
    force
        Whether to replace an existing file. A file that the data come from is never replaced.

    Returns
    -------
    Path
        The file that was written.
    """
    named = sheets if isinstance(sheets, Mapping) else {"cortex": sheets}
    if odd := [data for data in named.values() if not isinstance(data, SheetData)]:
        raise CortexmapError(
            f"A sheet is given as a {type(odd[0]).__name__}. Make it a FeatureMap or Responses."
        )
    responses = {name: data for name, data in named.items() if isinstance(data, Responses)}
    first = next(iter(responses.values()), None)
    if first and not all(_same_stimuli(first, other) for other in responses.values()):
        raise CortexmapError("The sheets of one file must share their stimuli. Write them apart.")

    def lay_out(file: Any) -> None:
        _write_provenance(file, provenance or Provenance())
        if first:
            _write_stimuli(file, first.stimuli, first.stimulus_count)
        for name, data in named.items():
            if isinstance(data, FeatureMap):
                _write_map(file, name, data)
            else:
                _create_responses(file, name, data.sheet, data.notes)

    shapes = {name: data.values.shape for name, data in responses.items()}
    batches = ({name: rows} for name, data in responses.items() for _, rows in data.by_stimuli())
    streamed_from = paths_in(
        [getattr(data.values, "filename", None) for data in responses.values()]
    )
    inputs = [*streamed_from, *(provenance.inputs if provenance else ())]
    destination = as_destination(target, force, inputs)
    return destination.write(lambda path: store(path, lay_out, shapes, batches))


def write_batches(
    target: PathLike | Destination,
    sheets: Mapping[str, Sheet],
    stimuli: Table,
    batches: Iterable[Mapping[str, Array]],
    provenance: Provenance,
    *,
    notes: tuple[str, ...] = (),
    force: bool = False,
) -> Path:
    """Stream responses to a file. A batch gives the next (stimuli, units) rows of every sheet."""
    count = len(next(iter(stimuli.values())))

    def lay_out(file: Any) -> None:
        _write_provenance(file, provenance)
        _write_stimuli(file, stimuli, count)
        for name, sheet in sheets.items():
            _create_responses(file, name, sheet, notes)

    shapes = {name: (count, sheet.size) for name, sheet in sheets.items()}
    return as_destination(target, force).write(lambda path: store(path, lay_out, shapes, batches))


def _same_stimuli(first: Responses, second: Responses) -> bool:
    same_count = first.stimulus_count == second.stimulus_count
    return same_count and plain(first.stimuli) == plain(second.stimuli)


def _check_name(name: str, taken: Iterable[str], what: str) -> None:
    if name in taken or name in ("", ".") or "/" in name:
        raise CortexmapError(f"{name!r} cannot be the name of {what} in a file. Rename it.")


def _write_provenance(file: Any, provenance: Provenance) -> None:
    attributes = {
        "format": "cortexmap",
        "format_version": FORMAT_VERSION,
        "source": storable(provenance.name),
        "command": storable(provenance.command),
        "parameters": json.dumps(plain(provenance.parameters)),
        "seed": provenance.seed,
        "labels": json.dumps(as_labels(provenance.labels)) if provenance.labels else None,
        "versions": json.dumps(provenance.versions),
        "weights_sha256": provenance.weights_sha256,
    }
    file.attrs.update({name: item for name, item in attributes.items() if item is not None})


def _write_stimuli(file: Any, stimuli: Table, count: int) -> None:
    if not count:
        raise CortexmapError("There are no responses to write: there is no stimulus.")
    file.dimensions["stimulus"] = count
    for name, column in stimuli.items():
        _check_name(name, (), "a stimulus column")
        values = np.asarray(column)
        if values.dtype.kind in "biuf":
            stored = values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
            _add(file, name, ("stimulus",), stored)
        else:
            text = np.array([storable(label) for label in values.astype(str)], object)
            file.create_variable(name, ("stimulus",), h5py.string_dtype(), data=text)


def _create_sheet(
    file: Any, name: str, sheet: Sheet, notes: tuple[str, ...], *, as_image: bool
) -> tuple[Any, tuple[str, ...]]:
    _check_name(name, {"stimulus", *file.variables}, "a sheet")
    group = file.create_group(name)
    group.attrs.update(
        length_unit=sheet.length_unit,
        periodic=np.int8(sheet.periodic),
        origin=sheet.origin,
        notes=json.dumps(list(notes)),
    )
    if sheet.is_grid:
        group.attrs.update(grid_shape=np.array(sheet.shape), pixel_size=float(sheet.pixel_size))
    if sheet.seams:
        group.attrs["seams"] = np.array(sheet.seams, np.float64)
    if sheet.lateral_range is not None:
        group.attrs["lateral_range"] = float(sheet.lateral_range)
    if sheet.tiling:
        group.attrs["tiling"] = sheet.tiling

    dimensions = ("y", "x") if as_image else ("unit",)
    shape = sheet.shape if as_image else (sheet.size,)
    group.dimensions = dict(zip(dimensions, shape, strict=True))
    for index, axis in enumerate("yx"):
        if as_image:
            along, positions = axis, np.arange(shape[index]) * float(sheet.pixel_size)
        else:
            along, positions = "unit", getattr(sheet, axis)
        _add(group, axis, (along,), positions).attrs["units"] = sheet.length_unit
    _add(group, "mask", dimensions, sheet.mask.reshape(shape).astype(np.uint8))
    for column, values in sheet.folding().items():
        _add(group, column, dimensions, values)
    return group, dimensions


def _create_responses(file: Any, name: str, sheet: Sheet, notes: tuple[str, ...]) -> None:
    group, _ = _create_sheet(file, name, sheet, notes, as_image=False)
    storage = checksummed_responses(file.dimensions["stimulus"].size, sheet.size)
    matrix = group.create_variable("responses", ("stimulus", "unit"), np.float32, **storage)
    matrix.attrs["coordinates"] = "x y"


def _write_map(file: Any, name: str, features: FeatureMap) -> None:
    sheet = features.sheet
    group, dimensions = _create_sheet(file, name, sheet, features.notes, as_image=sheet.is_grid)
    for field, values in features.fields.items():
        _check_name(field, _RESERVED, "a field")
        variable = _add(group, field, dimensions, _floating(values))
        if unit := kind_of(field).unit:
            variable.attrs["units"] = unit
    if features.receptive_fields is not None:
        weights = _floating(features.receptive_fields)
        group.dimensions["input_y"], group.dimensions["input_x"] = weights.shape[-2:]
        _add(group, "receptive_fields", (*dimensions, "input_y", "input_x"), weights)
    if features.snapshots:
        history = group.create_group("snapshots")
        history.dimensions["step"] = len(features.snapshots)
        _add(history, "step", ("step",), np.array(list(features.snapshots)))
        frames = list(features.snapshots.values())
        for field in frames[0]:
            stack = _floating(np.stack([frame[field] for frame in frames]))
            _add(history, field, ("step", *dimensions), stack)


def _add(group: Any, name: str, dimensions: tuple[str, ...], values: Array) -> Any:
    return group.create_variable(name, dimensions, data=values, **checksummed(values.shape))


def _floating(values: Array) -> Array:
    """float32 where that is exact, since MATLAB and netCDF read neither float16 nor bool."""
    return values.astype(np.result_type(values.dtype, np.float32), copy=False)
