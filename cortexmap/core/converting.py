"""A map or responses from the objects that a notebook holds, where they say enough."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .arrays import as_array, as_numbers, as_table, dimension_named, is_xarray
from .display import listing
from .errors import CortexmapError
from .feature_map import FeatureMap
from .fields import ORIENTATION
from .mesh import AREA, FOLDED, folding_in
from .responses import Responses
from .sheet import Sheet
from .types import Array

SheetData = FeatureMap | Responses
DataLike: TypeAlias = "SheetData | ArrayLike | Mapping[str, Any] | os.PathLike[str]"
"""What `as_sheet_data` understands, or a file for the calls that can read one."""

_BUILD = (
    "Build FeatureMap(sheet, {'orientation': degrees}), or Responses(sheet, values, stimuli) with "
    "(stimuli, units) values, on a Sheet.grid or Sheet.scattered."
)
_SHEET_ATTRIBUTES = ("periodic", "origin", "seams", "lateral_range", "tiling")


def as_sheet_data(data: Any) -> SheetData:
    """`data` as one sheet's map or responses. docs/api.md lists what is understood."""
    if isinstance(data, SheetData):
        return data
    if isinstance(data, str | os.PathLike):
        raise CortexmapError(
            f"This call takes data, not a file. Give one of read({os.fspath(data)!r}).sheets."
        )
    if is_xarray(data):
        return from_xarray(data)
    data = getattr(data, "sheets", data)
    if isinstance(data, Mapping) and any(isinstance(item, SheetData) for item in data.values()):
        return as_sheet_data(data[only_sheet(data, "The input")])
    if isinstance(data, Mapping):
        return _from_columns(data)
    if any(isinstance(name, str) for name in getattr(data, "columns", ())):
        columns = as_table(data, "The table")
        return _from_columns({k: item for k, item in columns.items() if item.dtype.kind in "biufc"})
    if not (hasattr(data, "__len__") or hasattr(data, "toarray")):
        raise CortexmapError(f"A {type(data).__name__} is neither a map nor responses. {_BUILD}")
    image = _image(data, "The array")
    return _lone_map(Sheet.grid(image.shape, origin="upper"), image)


def as_feature_map(data: Any, field: str) -> FeatureMap:
    """`data` as a map that has this field."""
    features = as_sheet_data(data)
    if isinstance(features, Responses):
        raise CortexmapError("These are responses. Make a map of them with preference_maps.")
    if field not in features.fields:
        raise CortexmapError(f"The map has no field {field!r}, only {listing(features.fields)}.")
    return features


def as_responses(data: Any) -> Responses:
    responses = as_sheet_data(data)
    if not isinstance(responses, Responses):
        raise CortexmapError(f"This is a map, and responses are needed. {_BUILD}")
    return responses


def only_sheet(sheets: Mapping[str, Any], what: str) -> str:
    """The name of the one sheet."""
    if len(sheets) != 1:
        raise CortexmapError(
            f"{what} holds {len(sheets)} sheets ({listing(sheets)}), and this call takes one. "
            "Give it one of them, or measure every sheet of a file with analyze_file."
        )
    return next(iter(sheets))


def from_xarray(data: Any) -> SheetData:
    """A map or responses from xarray, on the sheet that its coordinates describe.

    Parameters
    ----------
    data : xarray.Dataset or xarray.DataArray
        A grid has the dimensions ``y`` and ``x`` (or ``row`` and ``column``), in any order.
        Scattered units have one dimension, with the coordinates ``x`` and ``y``. A coordinate's
        ``units`` is its length unit. A Dataset's variables are fields, and so is a DataArray:
        orientation in degrees, if it has no name. A DataArray with one more dimension holds
        responses, and the coordinates along that are its stimulus table.

    Returns
    -------
    FeatureMap or Responses
        Drawn as xarray draws it, with y upward; without a y coordinate, with row 0 at the top.
        On a grid, positions count from the first row and the least x.
    """
    if hasattr(data, "data_vars"):
        geometry = "x", "y", "mask", AREA, *FOLDED
        data = data.set_coords([name for name in geometry if name in data.data_vars])
        if "responses" in data.data_vars:
            data = data["responses"].assign_attrs(data.attrs)
    elif not is_xarray(data):
        raise CortexmapError(f"A {type(data).__name__} is no Dataset or DataArray. {_BUILD}")
    data, sheet, places = _sheet_of(data)
    notes = tuple(np.atleast_1d(data.attrs.get("notes", ())).tolist())
    if hasattr(data, "data_vars"):
        fields = {
            str(name): item.transpose(*places).values
            for name, item in data.data_vars.items()
            if set(item.dims) == set(places)
        }
        return FeatureMap(sheet, fields, notes=notes)
    values = data.transpose(..., *places)
    if values.ndim == len(places):
        if data.name is None or np.iscomplexobj(values):
            return _lone_map(sheet, as_numbers(values, "The DataArray"))
        return FeatureMap(sheet, {str(data.name): values.values}, notes=notes)
    others = values.dims[: -len(places)]
    if len(others) > 1:
        # Such as orientation by trial: each combination is one stimulus.
        values = values.stack(presentation=others).reset_index("presentation")
        values = values.transpose(..., *places)
    table = Responses.stimuli_of(values)
    return Responses(sheet, values.values.reshape(len(values), -1), table, notes)


def _sheet_of(data: Any) -> tuple[Any, Sheet, tuple[Any, ...]]:
    """`data` with x rising, its sheet, and the dimensions that its units lie along."""
    options = {name: data.attrs[name] for name in _SHEET_ATTRIBUTES if name in data.attrs}
    options["seams"] = np.atleast_1d(options.get("seams", ()))
    rows, columns = dimension_named(data, "y"), dimension_named(data, "x")
    if rows is None and columns is None and {"x", "y"} <= set(data.coords):
        x, y = data["x"], data["y"].transpose(*data["x"].dims, missing_dims="ignore")
        if x.dims != y.dims or not x.dims:
            raise CortexmapError("The coordinates x and y must lie along the same dimension.")
        if x.ndim == 1:
            options |= {"mask": data.coords.get("mask"), "length_unit": _length_unit(x, y)}
            if "grid_shape" not in data.attrs:
                return data, Sheet.scattered(x, y, **options, **folding_in(data.coords)), x.dims
            return data, _stored_grid(data, options), x.dims
    if rows is None or columns is None:
        if len(data.dims) != 2 or rows or columns or dimension_named(data, "unit"):
            raise CortexmapError(
                f"The dimensions are {listing(data.dims)}, which do not say where the units are. "
                "Name a grid's y and x, or give scattered units the coordinates x and y."
            )
        rows, columns = data.dims
    data = data.sortby(columns) if columns in data.coords else data
    axes = [data[name] for name in (rows, columns) if name in data.coords and data[name].size > 1]
    steps = [np.diff(as_numbers(axis, f"The coordinate {axis.name}") * 1.0) for axis in axes]
    size = abs(float(steps[0].mean())) if steps else 1.0
    if not all(np.allclose(step * np.sign(step[0]), size, rtol=1e-2, atol=0) for step in steps):
        raise CortexmapError(
            f"The coordinates {listing(axis.name for axis in axes)} do not have one even step. "
            "Interpolate onto square pixels, or stack the pixels as scattered units."
        )
    upper = options.get("origin", "lower" if rows in data.coords else "upper") == "upper"
    falling = rows in data.coords and bool(data[rows][0] > data[rows][-1])
    options["origin"] = "upper" if upper != falling else "lower"
    sheet = Sheet.grid(
        (data.sizes[rows], data.sizes[columns]),
        mask=data["mask"].transpose(rows, columns).values if "mask" in data.coords else None,
        pixel_size=size,
        length_unit=_length_unit(*axes),
        **options,
    )
    return data, sheet, (rows, columns)


def _stored_grid(data: Any, options: dict[str, Any]) -> Sheet:
    """The grid of responses that list its units row by row, unless some were since left out."""
    cells = Sheet.scattered(data["x"], data["y"], **options)
    shape, size = tuple(data.attrs["grid_shape"]), float(data.attrs["pixel_size"])
    unmasked = {name: item for name, item in options.items() if name != "mask"}
    grid = Sheet.grid(shape, pixel_size=size, **unmasked)
    if grid.size == cells.size and np.allclose([grid.x, grid.y], [cells.x, cells.y]):
        return replace(grid, mask=cells.mask.reshape(shape))
    return cells


def _length_unit(*axes: Any) -> str:
    units = {str(axis.attrs["units"]) for axis in axes if "units" in axis.attrs}
    if len(units) > 1:
        raise CortexmapError(f"x and y are in {listing(sorted(units))}. Give both in one unit.")
    return units.pop() if units else "px"


def _from_columns(columns: Mapping[str, Any]) -> FeatureMap:
    """Images by name, or scattered units with the columns x and y."""
    fields = {name: item for name, item in columns.items() if name not in ("x", "y", "mask")}
    mask = columns.get("mask")
    if "x" in columns and "y" in columns:
        return FeatureMap(Sheet.scattered(columns["x"], columns["y"], mask=mask), fields)
    images = {name: as_array(item, f"The field {name!r}") for name, item in fields.items()}
    if not images or any(image.ndim != 2 for image in images.values()):
        raise CortexmapError(
            f"The numbers are named {listing(columns) or 'nothing'}. Cells need the columns x and "
            "y, and fields such as orientation in degrees. Rename them, or give images by name."
        )
    if any(map(is_xarray, fields.values())):
        raise CortexmapError("Join the DataArrays first, as xarray.Dataset(fields).")
    shape = next(iter(images.values())).shape
    return FeatureMap(Sheet.grid(shape, mask=mask, origin="upper"), images)


def _image(values: Any, what: str) -> Array:
    image = as_numbers(values, what)
    if image.ndim != 2:
        raise CortexmapError(
            f"{what} has shape {image.shape}. Alone, it must be a (rows, columns) map of "
            f"orientation. {_BUILD}"
        )
    return image


def _lone_map(sheet: Sheet, values: Array) -> FeatureMap:
    if np.iscomplexobj(values):
        return FeatureMap.from_polar(sheet, values)
    known = values[np.isfinite(values)].astype(np.float64)
    if known.size and np.ptp(known) > 180 * 1.05:
        raise CortexmapError(
            f"The array runs from {known.min():.4g} to {known.max():.4g}, but alone it is taken "
            f"as orientation, which spans 180 degrees. {_BUILD}"
        )
    return FeatureMap(sheet, {ORIENTATION.name: values})
