"""Reading our HDF5 format, also after a user has edited it or saved it again with xarray."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ...core import (
    Array,
    CortexmapError,
    FeatureMap,
    Record,
    Responses,
    Sheet,
    SheetData,
    Table,
    kind_of,
)
from ...core.limits import MAX_ARRAY_BYTES, MAX_STIMULI, MAX_UNITS, check_size
from ...core.mesh import AREA, FOLDED, folding_in
from ...core.sheet import MILLIMETERS, unit_named
from ..contents import Contents, Provenance, describe_sheet
from ..paths import PathLike
from .access import (
    READ_ERRORS,
    damaged,
    open_file,
    read_whole,
    refuse_outside_data,
    require_all_chunks,
)

FORMAT_VERSION = 1
_BARE_DIMENSION = b"This is a netCDF dimension but not a netCDF variable"
_AXES = ("stimulus", "step", "unit", "y", "x", "input_y", "input_x")
"""In the order in which we store them."""
_GEOMETRY = ("x", "y", "mask", AREA, *FOLDED)


def read_ours(path: PathLike) -> Contents:
    """Every sheet of the file. Responses stay on disk until they are sliced."""
    with _checked(path) as file:
        stimuli = _read_stimuli(file)
        sheets = {name: _read_sheet(path, group, stimuli) for name, group in _groups(file)}
        return Contents(sheets, _read_provenance(file))


@dataclass
class Outline:
    """What a file holds, apart from its large arrays."""

    provenance: Provenance
    stimuli: Table
    sheets: list[Record] = field(default_factory=list)
    """As in a record."""
    fields: list[tuple[str, str, Array | None]] = field(default_factory=list)
    """Each field's sheet and name, and its values at the valid units if they were read."""
    notes: list[str] = field(default_factory=list)


def read_outline(path: PathLike, *, budget: int = 2**24) -> Outline:
    """It reads no responses, no snapshots, and no more than `budget` bytes of fields."""
    with _checked(path) as file:
        outline = Outline(_read_provenance(file), _read_stimuli(file))
        for name, group in _groups(file):
            sheet, edits = _read_geometry(path, group)
            outline.notes = list(dict.fromkeys([*outline.notes, *_read_notes(group), *edits]))
            summary = {"name": name, **describe_sheet(sheet)}
            if "responses" in group:
                count = len(_Stored(path, group["responses"]))
                outline.sheets.append(summary | {"stimuli": count, "labels": list(outline.stimuli)})
                continue
            outline.sheets.append(summary | {"fields": list(_fields_of(group))})
            for key, item in _fields_of(group).items():
                budget -= item.nbytes
                values = _Stored(path, item)[()][sheet.mask] if budget >= 0 else None
                outline.fields.append((name, key, values))
        return outline


@contextmanager
def _checked(path: PathLike) -> Iterator[Any]:
    """The file stays open for as long as any of its responses are in use."""
    file = open_file(path)
    try:
        if (version := _attribute(file, "format_version")) > FORMAT_VERSION:
            raise CortexmapError(
                f"{path} has format version {version}, and this cortexmap reads up to "
                f"{FORMAT_VERSION}. Upgrade cortexmap."
            )
        refuse_outside_data(file)
        yield file
    except (*READ_ERRORS, AttributeError) as error:
        # Some of our own errors are ValueErrors.
        if isinstance(error, CortexmapError):
            raise
        raise damaged(path, error) from error


class _Stored:
    """An array on disk, as netCDF's conventions read it. HDF5 verifies each slice's checksums."""

    def __init__(self, path: PathLike, dataset: Any) -> None:
        self.path, self.dataset = path, dataset
        self.filename = Path(path).resolve()
        require_all_chunks(dataset)
        axes = _axes_of(dataset)
        known = len(axes) == dataset.ndim and set(axes) <= set(_AXES)
        self.order = np.argsort([_AXES.index(axis) for axis in axes]) if known else None
        if self.order is not None and (np.diff(self.order) > 0).all():
            self.order = None
        shape = dataset.shape
        self.shape = shape if self.order is None else tuple(shape[axis] for axis in self.order)
        self.ndim, self.dtype = dataset.ndim, dataset.dtype
        fills = (np.ravel(dataset.attrs.get(key, ())) for key in ("_FillValue", "missing_value"))
        self.fills = [fill for listed in fills for fill in listed if not np.isnan(fill)]
        self.scale = _attribute(dataset, "scale_factor", 1)
        self.offset = _attribute(dataset, "add_offset", 0)

    def __len__(self) -> int:
        return int(self.shape[0])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        check_size(f"The array {self.dataset.name}", self.dataset.nbytes, MAX_ARRAY_BYTES, "bytes")
        return np.asarray(self[()], dtype)

    def __getitem__(self, key: Any) -> Array:
        try:
            values: Array = self.dataset[key] if self.order is None else self._transposed(key)
        except (OSError, RuntimeError) as error:
            raise damaged(self.path, error) from error
        if self.fills:
            values = np.where(np.isin(values, self.fills), np.nan, values)
        return values if (self.scale, self.offset) == (1, 0) else values * self.scale + self.offset

    def _transposed(self, key: Any) -> Any:
        if self.ndim != 2:
            return self.dataset[()].transpose(self.order)[key]
        first, second, *_ = (*(key if isinstance(key, tuple) else (key,)), slice(None), slice(None))
        return self.dataset[second, first].T


def _axes_of(dataset: Any) -> list[str]:
    return [axis[0].name.rpartition("/")[2] for axis in dataset.dims if len(axis)]


def _attribute(item: Any, name: str, default: Any = None) -> Any:
    """netCDF's own library stores a lone number as an array of one, and text as bytes."""
    value = item.attrs.get(name, default)
    value = "" if isinstance(value, h5py.Empty) else np.asarray(value).item()
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _groups(file: Any) -> list[tuple[str, Any]]:
    return [(name, file[name]) for name in file if isinstance(file[name], h5py.Group)]


def _variables(group: Any) -> Iterator[tuple[str, Any]]:
    for name in group:
        item = group[name]
        label = bytes(item.attrs.get("NAME", b""))
        if isinstance(item, h5py.Dataset) and not label.startswith(_BARE_DIMENSION):
            yield name, item


def _fields_of(group: Any) -> dict[str, Any]:
    """The variables with one value for each unit."""
    shape = sorted(group["mask"].shape)
    variables = ((name, item) for name, item in _variables(group) if name not in _GEOMETRY)
    return {name: item for name, item in variables if sorted(item.shape) == shape}


def _read_provenance(file: Any) -> Provenance:
    return Provenance(
        name=_attribute(file, "source", ""),
        parameters=json.loads(_attribute(file, "parameters")),
        seed=_attribute(file, "seed"),
        labels=json.loads(_attribute(file, "labels", "{}")),
        weights_sha256=_attribute(file, "weights_sha256"),
        command=_attribute(file, "command", ""),
        versions=json.loads(_attribute(file, "versions")),
    )


def _read_stimuli(file: Any) -> Table:
    columns = {name: column for name, column in _variables(file) if column.ndim == 1}
    for column in columns.values():
        require_all_chunks(column)
    return {name: read_whole(column) for name, column in columns.items()}


def _read_notes(group: Any) -> list[str]:
    notes: list[str] = json.loads(_attribute(group, "notes"))
    return notes


def _read_sheet(path: PathLike, group: Any, stimuli: Table) -> SheetData:
    sheet, edits = _read_geometry(path, group)
    notes = [*_read_notes(group), *edits]
    if "responses" in group:
        matrix = _Stored(path, group["responses"])
        check_size(f"The sheet {group.name}", len(matrix), MAX_STIMULI, "stimuli")
        return Responses(sheet, matrix, stimuli, tuple(notes))
    arrays = {name: np.asarray(_Stored(path, item)) for name, item in _variables(group)}
    fields = {name: arrays[name] for name in _fields_of(group)}
    if others := arrays.keys() - {*fields, *_GEOMETRY, "receptive_fields"}:
        notes.append(f"Left out, as they are not one value a unit: {', '.join(sorted(others))}.")
    snapshots = _read_snapshots(path, group["snapshots"]) if "snapshots" in group else {}
    # The first release stored lengths in any unit, and angles unchecked.
    if (scale := MILLIMETERS.get(unit_named(_attribute(group, "length_unit")) or "", 1)) != 1:
        for frame in fields, *snapshots.values():
            frame |= {name: frame[name] * scale for name in frame if kind_of(name).is_position}
    weights = arrays.get("receptive_fields")
    return FeatureMap(sheet, fields, weights, snapshots, tuple(notes), angles="degrees")


def _read_geometry(path: PathLike, group: Any) -> tuple[Sheet, list[str]]:
    """The sheet, and notes on how an edit has changed it. Its coordinates have the last word."""
    check_size(f"The sheet {group.name}", group["mask"].size, MAX_UNITS, "units")
    x, y, mask = (np.asarray(_Stored(path, group[name])) for name in _GEOMETRY[:3])
    options: dict[str, Any] = {
        "length_unit": _attribute(group, "length_unit"),
        "periodic": bool(_attribute(group, "periodic")),
        "origin": _attribute(group, "origin"),
        "seams": tuple(np.atleast_1d(group.attrs.get("seams", ())).tolist()),
        "lateral_range": _attribute(group, "lateral_range"),
        "tiling": _attribute(group, "tiling") or "",
    }
    mask = mask > 0
    if "grid_shape" not in group.attrs:
        extras = {name: _Stored(path, group[name]) for name in (AREA, *FOLDED) if name in group}
        return Sheet.scattered(x, y, mask=mask, **options, **folding_in(extras)), []
    shape, step = tuple(group.attrs["grid_shape"].tolist()), _attribute(group, "pixel_size")
    if mask.ndim == 2:
        return _read_image(path, x, y, mask, (shape, step), options)
    if mask.size == np.prod(shape):
        sheet = Sheet.grid(shape, mask=mask.reshape(shape), pixel_size=step, **options)
        stored = (sheet.x, x), (sheet.y, y)
        if all(np.allclose(a / sheet.pixel_size, b / step, atol=0.01) for a, b in stored):
            return sheet, []
    note = "The units no longer fill their grid in order, so they are taken as scattered."
    options["periodic"] = False
    return Sheet.scattered(x, y, mask=mask, **options), [note]


def _read_image(
    path: PathLike, x: Array, y: Array, mask: Array, written: Any, options: dict[str, Any]
) -> tuple[Sheet, list[str]]:
    """`written` is the shape and the pixel size before any edit."""
    shape, step = written
    steps = np.concatenate([np.diff(x), np.diff(y)])
    if mask.shape == shape and np.allclose(steps, step, rtol=0.01, atol=0):
        return Sheet.grid(shape, mask=mask, pixel_size=step, **options), []
    step = float(steps.mean()) if steps.size else step
    if step <= 0 or not np.allclose(steps, step, rtol=0.01, atol=0):
        raise CortexmapError(
            f"{path} was edited, and its x and y no longer rise in equal steps. Sort them, and "
            "resample the map to square pixels."
        )
    note = f"The file was edited: it has {len(y)} × {len(x)} pixels, {step:.4g} apart."
    if options["periodic"] and mask.shape != shape:
        options["periodic"] = False
        note += " Its edges no longer count as joined."
    options["seams"] = tuple(seam - y[0] for seam in options["seams"] if y[0] < seam < y[-1])
    return Sheet.grid(mask.shape, mask=mask, pixel_size=step, **options), [note]


def _read_snapshots(path: PathLike, group: Any) -> dict[int, dict[str, Array]]:
    variables = ((name, item) for name, item in _variables(group) if name not in _GEOMETRY)
    stacks = {name: np.asarray(_Stored(path, item)) for name, item in variables}
    steps = stacks.pop("step").tolist()
    return {
        step: {name: stack[index] for name, stack in stacks.items()}
        for index, step in enumerate(steps)
    }
