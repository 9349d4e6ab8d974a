"""Where a foreign file's units are, in mm wherever the scale is known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from ...core import Array, CortexmapError, Origin, Sheet, UsageError
from ...core.bins import LATTICE_TOLERANCE, Bins
from ...core.sheet import MILLIMETERS
from .names import parse_pixel_size, pixel_size_unit, unit_of
from .options import ImportOptions
from .variables import Roles, Variable, listing, shape_text

_OF_A_SHEET = ("origin", "periodic")


@dataclass(frozen=True)
class Placement:
    """A sheet, and where on it the file's units go."""

    sheet: Sheet
    places: Array | None = None
    """Each unit's number on the sheet. None if the file has them in the sheet's order."""

    def arrange(self, values: Array) -> Array:
        """Values whose last axis runs over the file's units, in the sheet's order."""
        if self.places is None:
            return values
        arranged = np.full((*values.shape[:-1], self.sheet.size), np.nan, values.dtype)
        arranged[..., self.places] = values
        return arranged


def split_positions(roles: Roles) -> Roles:
    """`roles` with ``x`` and ``y`` in the place of ``positions``."""
    roles = dict(roles)
    if "x" in roles and roles["x"] is roles.get("y"):
        if len(roles["x"].axes) == 1:
            raise UsageError(
                f"`x=` and `y=` both name {roles['x'].name}. Give each its own column."
            )
        roles["positions"] = roles["x"]
    if pairs := roles.pop("positions", None):
        if len(pairs.axes) != 2 or 2 not in pairs.axes:
            raise UsageError(
                f"{pairs} is not a list of x, y pairs. Choose its columns with "
                f"`x='{pairs.name}[:,0]'` `y='{pairs.name}[:,1]'`, or give `positions='none'`."
            )
        x, y = pairs.numbers().T if pairs.axes[1] == 2 else pairs.numbers()
        roles["x"], roles["y"] = (Variable.of(pairs.name, v, unit=pairs.unit) for v in (x, y))
    if ("x" in roles) != ("y" in roles):
        has, lacks = "xy" if "x" in roles else "yx"
        raise UsageError(f"{roles[has].name} gives {has}, but `{lacks}=` is needed too.")
    return roles


def place_units(
    valid: Array,
    roles: Roles,
    variables: Sequence[Variable],
    options: ImportOptions,
    notes: list[str],
) -> Placement:
    """The sheet for units of the shape of `valid`."""
    if "x" not in roles and valid.ndim != 2:
        raise UsageError(
            f"There is a list of {valid.size:,} units, but no positions. Give `x=` and `y=`."
        )
    width, height, unit = _scale(roles, variables, options, notes)
    options = _with_stored_sheet(options, roles, variables, notes)
    in_an_image = "x" not in roles or roles["x"].unit == "px"
    origin = options.origin or ("upper" if in_an_image else "lower")
    details: dict[str, Any] = {"length_unit": unit, "periodic": options.periodic, "origin": origin}
    if "x" in roles:
        x, y = _coordinates(roles, valid.shape)
        if not (options.origin or in_an_image):
            notes.append(
                f"{roles['y'].name} is taken to grow upward. If it counts an image's rows from the "
                "top, give `origin='upper'`: the map is otherwise mirrored, and each pinwheel's "
                "sign reversed."
            )
    elif math.isclose(width, height, rel_tol=1e-3):
        return Placement(Sheet.grid(valid.shape, mask=valid, pixel_size=width, **details))
    else:
        notes.append("The pixels are oblong, so each is listed at its own x and y.")
        y, x = np.indices(valid.shape).astype(float)
    x, y, valid = x.ravel() * width, y.ravel() * height, valid.ravel()
    if not options.surface and (lattice := _lattice(x, y, 1 if options.periodic else 0.5)):
        step, places = float(lattice.step[1]), lattice.index
        mask = np.zeros(lattice.shape, bool)
        mask.flat[places] = valid
        notes.append(
            f"The positions form a {shape_text(mask.shape)} grid with steps of {step:.4g} {unit}."
        )
        in_order = mask.size == len(places) and (np.diff(places) == 1).all()
        sheet = Sheet.grid(mask.shape, mask=mask, pixel_size=step, **details)
        return Placement(sheet, None if in_order else places)
    sheet = Sheet.scattered(x, y, mask=valid, **details)
    if not sheet.mask.any():
        raise CortexmapError("No unit has both a position and a value. Check `x=` and `y=`.")
    if unplaced := int(valid.sum() - sheet.mask.sum()):
        notes.append(f"Units without a position are masked: {unplaced:,}.")
    return Placement(sheet)


def _with_stored_sheet(
    options: ImportOptions, roles: Roles, variables: Sequence[Variable], notes: list[str]
) -> ImportOptions:
    """A sheet of ours that xarray saved alone says how it is drawn, and if its edges join."""
    stored = {variable.name: variable for variable in variables if variable.size == 1}
    for owner in (name for item in roles.values() for name in (item.name, item.group)):
        origin, periodic = (stored.get(f"{owner}/{key}".lstrip("/")) for key in _OF_A_SHEET)
        if origin and periodic and periodic.is_numeric and str(origin.values) in get_args(Origin):
            joined = " and its edges join" * bool(periodic.values)
            notes.append(f"The file says that its origin is {origin.values}{joined} (`origin=`).")
            stated = {"origin": options.origin or str(origin.values)}
            return options.model_copy(
                update=stated | {"periodic": options.periodic or bool(joined)}
            )
    return options


def _coordinates(roles: Roles, shape: tuple[int, ...]) -> tuple[Array, Array]:
    x, y = (roles[axis].numbers().astype(np.float64) for axis in "xy")
    if x.shape == y.shape == shape:
        return x, y
    named = [*roles["x"].axis_names, *roles["y"].axis_names]
    x_runs_down = all(named) and any(
        [name for name in item.axis_names if name in named] == named for item in roles.values()
    )
    if x_runs_down and x.shape + y.shape == shape:
        return np.broadcast_to(x[:, None], shape), np.broadcast_to(y, shape)
    if len(shape) == 2 and (y.shape, x.shape) == (shape[:1], shape[1:]):
        return np.broadcast_to(x, shape), np.broadcast_to(y[:, None], shape)
    raise UsageError(
        f"The units are {shape_text(shape)}, but {roles['x'].name} is {shape_text(x.shape)} and "
        f"{roles['y'].name} is {shape_text(y.shape)}. Give `x=` and `y=` one value for each unit "
        "(or for each column and row), or give `x='none'` `y='none'`."
    )


def _lattice(x: Array, y: Array, least_filled: float) -> Bins | None:
    """A square grid from (0, 0) that has each unit at its own x and y."""
    places = np.stack([y, x])
    if not np.isfinite(places).all() or places.min() < 0 or np.ptp(places, axis=1).min() == 0:
        return None
    bins = Bins.lattice(np.pad(places, [(0, 0), (1, 0)]))
    if bins is None or math.prod(bins.shape) * least_filled > x.size:
        return None
    bins = bins.holding(places)
    is_square = np.ptp(bins.step) * bins.shape[0] < LATTICE_TOLERANCE * bins.step[1]
    return bins if is_square and np.bincount(bins.index).max() == 1 else None


def _scale(
    roles: Roles, variables: Sequence[Variable], options: ImportOptions, notes: list[str]
) -> tuple[float, float, str]:
    """The width and height of a pixel, or of one unit of x and y, and their unit."""
    unit = options.length_unit
    if options.pixel_size:
        width, height, own_unit = parse_pixel_size(options.pixel_size)
        if own_unit and "x" in roles and (unit or unit_of(roles["x"])) in MILLIMETERS:
            raise UsageError(
                "`pixel_size=` is for positions in pixels, but x and y have a unit of length. "
                "Leave it out, or give `length_unit='px'`."
            )
        return _in_millimeters(width, height, own_unit or unit or "px")
    if "x" in roles:
        named = {unit_of(roles[axis]) for axis in "xy"}
        if not unit and len(named) > 1:
            raise UsageError("x and y have different units. Give `length_unit=`.")
        if not unit and (unit := named.pop()):
            option = "`pixel_size=`" if unit == "px" else "`length_unit=`"
            notes.append(f"Positions are in {unit}, as {roles['x'].name} says ({option}).")
        if not unit:
            notes.append("Positions have no known unit, and count as px (`length_unit=`).")
        return _in_millimeters(1, 1, unit or "px")
    if unit != "px" and (stored := _stored_pixel_sizes(roles, variables, notes)):
        sizes = [float(v.numbers()) * MILLIMETERS[pixel_size_unit(v) or "mm"] for v in stored]
        shown = " × ".join(dict.fromkeys(f"{1000 * size:.4g}" for size in sizes))
        said = stored[0].name if len(stored) == 1 else "the file"
        notes.append(f"Pixels are {shown} um, as {said} says (`pixel_size=`).")
        return _in_millimeters(sizes[0], sizes[-1], "mm")
    if unit in MILLIMETERS:
        raise UsageError(
            f"Lengths in {unit} need the size of a pixel, such as `pixel_size='12.9um'`."
        )
    if not unit:
        notes.append("No scale is known, so lengths are in pixels (`pixel_size=`).")
    return 1.0, 1.0, "px"


def _in_millimeters(width: float, height: float, unit: str) -> tuple[float, float, str]:
    width, height = (float(f"{side * MILLIMETERS.get(unit, 1):.12g}") for side in (width, height))
    return width, height, "px" if unit == "px" else "mm"


def _stored_pixel_sizes(
    roles: Roles, variables: Sequence[Variable], notes: list[str]
) -> list[Variable]:
    """One size, or those along x and y. An array's own come first, then each struct above it."""
    sizes = [v for v in variables if v.size == 1 and v.is_numeric and pixel_size_unit(v)]
    places = {name for item in roles.values() for name in (item.name, *item.made_from)}
    while not (near := [size for size in sizes if size.group in places]) and places:
        places = {place.rpartition("/")[0] for place in places if place}
    axes = ["".join({"x", "y"} & set(size.words)) for size in near]
    if len(near) == 1 or sorted(axes) == ["x", "y"]:
        return near if axes[0] != "y" else near[::-1]
    if near:
        notes.append(f"The size of a pixel could be {listing(near)}, so none is used.")
    return []
