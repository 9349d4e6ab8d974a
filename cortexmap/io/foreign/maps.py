"""A feature map from a file's arrays, columns or picture. `core.fields` says what each field is."""

import math
from collections.abc import Sequence

import numpy as np

from ...core import (
    FIELD_KINDS,
    Array,
    CortexmapError,
    FeatureMap,
    FieldKind,
    UsageError,
)
from ...core.fields import T_MAP, strength_names
from ...core.limits import MAX_UNITS, check_size
from .geometry import place_units
from .masks import read_mask, without_background
from .motion import bar_and_motion, crossed
from .names import feature_names
from .options import ImportOptions, argument
from .scales import as_drawn, as_fields, map_angles, preferred_frequencies, signed
from .t_maps import read_t_map
from .variables import Roles, Variable, listing, shape_text


def build_map(
    roles: Roles, variables: Sequence[Variable], options: ImportOptions, notes: list[str]
) -> FeatureMap:
    names = [name for name in (*feature_names(), *strength_names()) if name in roles]
    empty = [name for name in names if not options.name_of(name) and _is_empty(roles[name])]
    if empty and (set(names) - set(empty)) & set(feature_names()):
        notes.append(f"Empty columns are left out: {listing(roles[name] for name in empty)}.")
        names = [name for name in names if name not in empty]
    t_maps = [name for name in roles if name.startswith(T_MAP)]
    names += t_maps
    present = {name: _colors_last(roles[name]) for name in names}
    shape = _common_shape(present, placed="x" in roles)
    mask = read_mask(roles, shape, options)
    fields: dict[str, Array] = {}
    for name, variable in present.items():
        if name in t_maps:
            fields[name] = _require_values(read_t_map(variable, mask, options, notes), variable)
        else:
            fields |= _read_field(FIELD_KINDS[name], variable, mask, options, notes)
    if "direction" in present:
        fields |= _bar_and_motion(fields, roles["direction"], options, notes)
    if "x" in roles and (angles := roles.get("orientation") or roles.get("direction")):
        _refuse_long_table(angles, roles)
    features = [fields[name] for name in (*feature_names(), *t_maps) if name in fields]
    valid = mask & np.logical_or.reduce([np.isfinite(values) for values in features])
    if not valid.any():
        raise CortexmapError("No unit is left with a value. Check `mask=` and `background=`.")
    placement = place_units(valid, roles, variables, options, notes)
    arranged = {
        name: placement.arrange(np.where(valid, values, np.nan).astype(np.float32).ravel())
        for name, values in fields.items()
    }
    sheet = placement.sheet
    return FeatureMap(
        sheet,
        {name: flat.reshape(sheet.shape) for name, flat in arranged.items()},
        angles="degrees",
    )


def _is_empty(column: Variable) -> bool:
    return (
        len(column.axes) == 1 and column.dtype.kind == "f" and bool(np.isnan(column.values).all())
    )


def _bar_and_motion(
    fields: dict[str, Array], directions: Variable, options: ImportOptions, notes: list[str]
) -> dict[str, Array]:
    if "orientation" in fields:
        both = crossed(fields["orientation"], fields["direction"], options, notes)
    else:
        both = bar_and_motion(fields["direction"], directions, options, notes, of_motion=True)
    return as_fields(*both, options)


def _colors_last(variable: Variable) -> Variable:
    """A TIFF may keep red, green and blue as three planes."""
    if variable.axis_names == ("sample", "y", "x"):
        return Variable.of(variable.name, np.moveaxis(variable.values, 0, -1))
    return variable


def _is_picture(variable: Variable) -> bool:
    return len(variable.axes) == 3 and variable.axes[2] in (3, 4) and variable.dtype.kind in "uf"


def _common_shape(present: Roles, *, placed: bool) -> tuple[int, ...]:
    shapes = {role: v.axes[:2] if _is_picture(v) else v.axes for role, v in present.items()}
    (first_role, shape), *others = shapes.items()
    first = present[first_role]
    if len(shape) not in (1, 2) or 0 in shape:
        raise UsageError(
            f"{first.name} is {shape_text(first.shape)}, but a map needs rows and columns. Read a "
            f"stack with `responses=`, or take one plane, as in '{first.name}[:,:,0]'."
        )
    if len(shape) == 2 and shape[1] <= 4 and shape[0] > 4 * shape[1] and not placed:
        columns = enumerate(("x", "y", first_role))
        example = " ".join(argument(role, f"{first.name}[:,{n}]") for n, role in columns)
        raise UsageError(
            f"{first} looks like a list of cells, not an image. Name its columns, as in {example}."
        )
    check_size(f"The map {first.name}", math.prod(shape), MAX_UNITS, "units")
    for role, other in others:
        if other != shape:
            raise UsageError(
                f"{first.name} is {shape_text(shape)}, but {present[role].name} is "
                f"{shape_text(other)}. Name another with {argument(role)}, or give "
                f"{argument(role, 'none')}."
            )
    return shape


def _read_field(
    kind: FieldKind, variable: Variable, mask: Array, options: ImportOptions, notes: list[str]
) -> dict[str, Array]:
    if _is_picture(variable):
        return _read_picture(kind, variable, mask, options, notes)
    if kind.period and variable.values.dtype.kind == "c":
        notes.append(f"{variable.name} is complex: read as q·exp({'2' * (kind.period == 180)}iθ).")
        fields = kind.decode(np.where(mask & (variable.values != 0), variable.values, np.nan))
        _require_values(fields[kind.name], variable)
        return fields | {kind.name: kind.wrap(as_drawn(fields[kind.name], options))}
    values = _require_values(np.where(mask, variable.numbers(), np.nan), variable)
    if kind.name in strength_names():
        if np.nanmin(values) < 0:
            raise UsageError(
                f"{variable.name} goes down to {np.nanmin(values):.3g}, but a {kind.words} is "
                f"never negative. Name another with {argument(kind.name)}, or give "
                f"{argument(kind.name, 'none')}."
            )
        return {kind.name: values}
    # A mask already says where the background is.
    may_show = mask.all() and (kind.period or (kind.signed and np.nanmin(values) < 0))
    if options.background or may_show:
        values = without_background(values, variable.name, options, notes, only_zero=kind.signed)
    _require_values(values, variable)
    if kind.period:
        return map_angles(kind, values, variable, options, notes)
    if kind.signed:
        values = signed(values, variable, options, notes)
    elif kind.in_octaves:
        values = preferred_frequencies(values, variable, options, notes)
    return {kind.name: values}


def _read_picture(
    kind: FieldKind, variable: Variable, mask: Array, options: ImportOptions, notes: list[str]
) -> dict[str, Array]:
    # These need SciPy, which other imports do without.
    from .pictures import decode_ocular_dominance
    from .pictures.hues import decode_orientation
    from .pictures.pixels import Pixels

    pixels = Pixels.of(variable, mask, options.background)
    if kind.signed:
        return {kind.name: decode_ocular_dominance(pixels, options, notes)}
    if not kind.period:
        raise UsageError(f"{variable} is a picture, which gives angles or ocular dominance.")
    if pixels.is_gray and not options.key:
        if not (options.angles or options.angle_step):
            raise UsageError(
                "The picture is gray. Give `kind='ocular-dominance'`, or the degrees in one gray "
                "level with `angle_step=` (0.703125 if 256 levels cover 180°)."
            )
        levels = Variable.of(variable.name, np.round(pixels.brightest * 255))
        plain = options.model_copy(update={"background": options.background and "none"})
        return _read_field(kind, levels, pixels.shown, plain, notes)
    decoded = decode_orientation(pixels, options, notes)
    if kind.period != 180:
        notes.append(f"For {kind.words}, the colors' whole cycle stands for {kind.period:g}°.")
    fields = {kind.name: kind.wrap(as_drawn(decoded["orientation"] * kind.period / 180, options))}
    if kind.strength and "selectivity" in decoded:
        fields[kind.strength] = decoded["selectivity"]
    return fields


def _require_values(values: Array, variable: Variable) -> Array:
    if np.isnan(values).all():
        raise CortexmapError(
            f"{variable.name} has no value that is finite and not masked. "
            "If a mask marks the units to leave out, invert it with `mask='~NAME'`."
        )
    return values


def _refuse_long_table(angles: Variable, roles: Roles) -> None:
    """A table in which every place has every angle lists stimuli, not preferences."""
    if angles.axes != roles["x"].axes or angles.dtype.kind == "c":
        return
    count = np.unique(angles.numbers()).size
    if not 1 < count <= 360:
        return
    places = np.unique(roles["x"].numbers() + 1j * roles["y"].numbers()).size
    if places > 1 and roles["x"].size >= 0.9 * places * count:
        raise UsageError(
            f"Each position has a row for each of {count} angles, so these are stimuli. "
            "Name the column of responses with `responses=`."
        )
