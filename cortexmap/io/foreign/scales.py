"""Stored numbers in our units. A unit is inferred only where the values leave no doubt."""

import math

import numpy as np

from ...core import ORIENTATION, Array, FieldKind, UsageError, kind_of
from .motion import bar_and_motion, says_direction
from .options import ImportOptions, argument
from .variables import Variable

_CYCLES = [("turns", 1), ("radians", math.pi), ("radians", 2 * math.pi)]
_CYCLES += [("degrees", 180), ("degrees", 360)]
_SLACK = 1.005
"""For rounding, as when pi was typed as 3.142."""
_FILLED = 0.85
"""The share of a cycle that values must span to be taken for it."""
_FEW = 64
"""Up to this many distinct values are taken to be the steps of a stimulus set."""
_OCTAVES = 60
"""No logarithm of a spatial frequency is larger."""


def map_angles(
    kind: FieldKind, values: Array, variable: Variable, options: ImportOptions, notes: list[str]
) -> dict[str, Array]:
    """The field of `kind`, and the directions too if orientations were folded from them.

    `values` are those of `variable`, NaN where masked.
    """
    degrees = values * _degrees_per_unit(kind, values, variable, options, notes)
    if kind is not ORIENTATION:
        return {kind.name: kind.wrap(as_drawn(degrees, options))}
    span = np.nanmax(degrees) - np.nanmin(degrees)
    meaning: str | None = options.full_circle
    if meaning is None and span > 180 * 1.05:
        meaning = _meaning_of_full_circle(degrees, variable, options)
        notes.append(
            f"{variable.name} spans {span:.0f}°: read as directions, and also folded to "
            "orientations (`full_circle=`)."
        )
    drawn = as_drawn(degrees / 2 if meaning == "doubled" else degrees, options)
    if meaning != "directions":
        return {kind.name: kind.wrap(drawn)}
    both = bar_and_motion(drawn, variable, options, notes, of_motion=says_direction(variable))
    return as_fields(*both, options)


def as_fields(bar: Array, motion: Array, options: ImportOptions) -> dict[str, Array]:
    """Those of the two that were not declined."""
    both = {"orientation": bar, "direction": motion}
    return {
        name: kind_of(name).wrap(angles)
        for name, angles in both.items()
        if options.name_of(name) != "none"
    }


def stimulus_angles(variable: Variable, options: ImportOptions, notes: list[str]) -> Array:
    """Each stimulus's angle in [0, 360), NaN for a blank."""
    values = np.atleast_1d(variable.numbers()).astype(np.float64)
    if not np.nan_to_num(values).any():
        return np.mod(as_drawn(values, options), 360)
    if set(values[values < 0]) == {-1} and np.nanmax(values) > 1:
        raise UsageError(
            f"{variable.name} has -1 among its angles. If that is the blank, give `blank=-1`."
        )
    are_codes = _are_bins(values)
    if options.angles or options.angle_step:
        scale = _degrees_per_unit(ORIENTATION, values, variable, options, notes)
    elif np.nanmax(np.abs(values)) > 2 * math.pi * _SLACK and not are_codes:
        scale = 1.0
    elif are_codes and not options.blank and (advice := _advice_on_a_blank(values)):
        raise UsageError(f"{_range_of(values, variable)} in whole numbers, like codes. {advice}")
    else:
        scale = _degrees_per_unit(ORIENTATION, values, variable, options, notes)
    span = np.nanmax(values * scale) - np.nanmin(values * scale)
    if span > 360 * _SLACK or (are_codes and span > 360 / _SLACK and not options.blank):
        raise UsageError(
            f"{_range_of(values, variable)}, which goes past a whole circle. Give the code of a "
            "blank with `blank=` (`blank='none'` if there is none), and check `angles=`."
        )
    if span > 360 / _SLACK and not options.blank:
        notes.append(
            f"{_range_of(values, variable)}, which are taken as one angle. If either is the code "
            "of a blank, give it with `blank=`."
        )
    # Rounded, so that opposite directions given in radians fold onto one orientation.
    return np.mod(np.round(as_drawn(values * scale, options), 2), 360)


def _advice_on_a_blank(codes: Array) -> str:
    """An odd count of codes is often an even count of angles, and a blank."""
    first, last = np.nanmin(codes), np.nanmax(codes)
    count = last - first + 1
    if count % 2 == 0 or count < 5 or np.isnan(codes).any():
        return ""
    without = f" If none is a blank, the step is {180 / count:g} or {360 / count:g}."
    return (
        f"If one is the blank, give it, as in `blank={last:g}`, and `angle_step="
        f"{360 / (count - 1):g}` if the others cover 360°, or `angle_step={180 / (count - 1):g}` "
        f"if they cover 180°.{without if 360 % count == 0 else ''}"
    )


def as_drawn(degrees: Array, options: ImportOptions) -> Array:
    """Angles turned to run anticlockwise from the horizontal."""
    return (-degrees if options.clockwise else degrees) + options.angle_offset


def _degrees_per_unit(
    kind: FieldKind, values: Array, variable: Variable, options: ImportOptions, notes: list[str]
) -> float:
    found = _range_of(values, variable)
    degrees_in = {"degrees": 1.0, "radians": 180 / math.pi, "turns": kind.period or 360}
    if options.angle_step:
        if np.nanmin(values) == 1 and _are_bins(values) and not options.angle_offset:
            zero = " and `zero_direction='right'`" * says_direction(variable)
            notes.append(
                f"{found}. If bin 1 is 0°, add `angle_offset=-{options.angle_step:g}`{zero}."
            )
        return options.angle_step
    evident = _evident_unit(values)
    if options.angles and evident and options.angles != evident:
        raise UsageError(
            f"{found}, as {evident} would, but `angles=` says {options.angles}. Correct it, or "
            f"insist with `angle_step={degrees_in[options.angles]:.8g}`."
        )
    if options.angles == "turns" and _fills(values, 0.5):
        notes.append(f"{found}: a turn is taken to be 360° (`angle_step=`).")
        return 360.0
    if options.angles:
        return degrees_in[options.angles]
    if unit := evident or _stated_unit(values, variable):
        meaning = f"fractions of {degrees_in[unit]:g}°" if unit == "turns" else unit
        notes.append(f"{found}: read as {meaning} (`angles=`).")
        return degrees_in[unit]
    not_angles = "say what they are, as in `kind='ocular-dominance'`"
    if kind is not ORIENTATION:
        not_angles = f"give {argument(kind.name, 'none')}"
    if _are_bins(values) and (count := np.nanmax(values) - np.nanmin(values) + 1) > 2:
        raise UsageError(
            f"{found} in whole numbers, like bins. Give the degrees in one bin: `angle_step="
            f"{180 / count:g}` if they cover 180°, or `angle_step={360 / count:g}` if they cover "
            "360°."
        )
    raise UsageError(
        f"{found}, which does not show a unit of angle. Give `angles=` as degrees, radians or "
        f"turns, or give `angle_step=`. If these are not angles, {not_angles}."
    )


def _range_of(values: Array, variable: Variable) -> str:
    return f"{variable.name} runs from {np.nanmin(values):.4g} to {np.nanmax(values):.4g}"


def _are_bins(values: Array) -> bool:
    if np.nanmax(np.abs(values)) > _FEW:
        return False
    finite = values[np.isfinite(values)]
    return bool((finite == np.round(finite)).all() and 1 in np.diff(np.unique(finite)))


def _evident_unit(values: Array) -> str | None:
    if _are_bins(values):
        return None
    for unit, cycle in _CYCLES:
        # Many quantities lie between 0 and 1, or near ±1.5, but only angles wrap around.
        if _fills(values, cycle) and (unit == "degrees" or _wraps(values, cycle)):
            return unit
    # A few cells need not reach both ends of the range.
    low, high = np.nanmin(values), np.nanmax(values)
    return "degrees" if values.ndim == 1 and 0 <= low < high - 90 and high <= 180 else None


def _fills(values: Array, cycle: float) -> bool:
    """Whether the values fill the range from 0 to `cycle`, or the same range centered on 0."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    from_zero = low >= -cycle * (_SLACK - 1) and high <= cycle * _SLACK
    if not from_zero and max(-low, high) > cycle / 2 * _SLACK:
        return False
    if high - low > _FILLED * cycle:
        return True
    distinct = np.unique(values[np.isfinite(values)])
    if not 2 < len(distinct) <= _FEW:
        return False
    return bool(np.allclose(np.diff(distinct), cycle / len(distinct), rtol=0.02))


def _neighbor_steps(values: Array) -> Array:
    """The size of each step between neighboring pixels."""
    steps = np.abs(np.concatenate([np.diff(values, axis=axis).ravel() for axis in (0, 1)]))
    return np.asarray(steps[np.isfinite(steps)])


def _wraps(values: Array, cycle: float) -> bool:
    """False for an image that passes from one end of its range to the other only by the middle."""
    return values.ndim != 2 or bool((_neighbor_steps(values) > 0.7 * cycle).any())


def _stated_unit(values: Array, variable: Variable) -> str | None:
    words = {*variable.words, variable.unit.lower()}
    if {"deg", "degree", "degrees"} & words and np.nanmax(np.abs(values)) <= 360:
        return "degrees"
    if {"rad", "radian", "radians"} & words and np.nanmax(np.abs(values)) <= 6.3:
        return "radians"
    return None


def _meaning_of_full_circle(degrees: Array, variable: Variable, options: ImportOptions) -> str:
    if says_direction(variable) or options.zero_direction:
        return "directions"
    if degrees.ndim == 2:
        # A line across which direction reverses must leave each pinwheel. Doubled angles have none.
        steps = 180 - np.abs(_neighbor_steps(degrees) % 360 - 180)
        if (steps > 150).sum() > 10 + 3 * (np.abs(steps - 90) < 15).sum():
            return "directions"
    elif options.angle_step or np.nanmax(np.abs(variable.numbers())) > 2 * math.pi * _SLACK:
        return "directions"
    raise UsageError(
        f"{variable.name} spans more than 180°. Give `full_circle='doubled'` if it holds twice the "
        "orientation, as the angle of a complex map does, or `full_circle='directions'` if "
        "opposite angles are one orientation. If these are not angles, say so with `kind=`."
    )


def signed(values: Array, variable: Variable, options: ImportOptions, notes: list[str]) -> Array:
    """A preference between two opposites, such as the eyes, with 0 for neither."""
    if options.binocular is not None:
        return values - options.binocular
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if low < 0:
        return values
    found = _range_of(values, variable)
    scales: list[tuple[float, float]] = [(0, 1), (1, 7), (0, 255)]
    if low < high and np.isin(values[np.isfinite(values)], (low, high)).all():
        scales.insert(0, (low, high))
    for least, most in scales:
        middle = (least + most) / 2
        if least <= low < middle < high <= most:
            notes.append(f"{found}: {middle:g} is taken as binocular (`binocular=`).")
            return (values - middle) / (most - middle)
    raise UsageError(f"{found}. Give the value of a binocular unit with `binocular=`.")


def preferred_frequencies(
    values: Array, variable: Variable, options: ImportOptions, notes: list[str]
) -> Array:
    octaves = options.octaves
    # One negative value may be a marker, but a range of them can only be logarithms.
    below = values[values < 0]
    if not octaves and below.size and np.ptp(below) > 0 and np.nanmax(np.abs(values)) <= _OCTAVES:
        notes.append(f"{variable.name} has negative values: read as octaves (`octaves=True`).")
        octaves = True
    values = frequencies(values, variable, octaves=octaves)
    if (values == 0).any():
        notes.append(f"Zeros in {variable.name} count as having no value.")
    return np.where(values > 0, values, np.nan)


def frequencies(values: Array, variable: Variable, *, octaves: bool) -> Array:
    """Frequencies in cycles per length, from those or from their log2."""
    if octaves:
        if (np.abs(values) > _OCTAVES).any():
            raise UsageError(f"{variable.name} is too large for log2. Leave out `octaves=True`.")
        return np.exp2(values)
    if (values < 0).any():
        raise UsageError(
            f"{variable.name} goes down to {np.nanmin(values):.3g}, but a frequency is positive. "
            "Give `octaves=True` if these are logarithms, or `background=` for a marker."
        )
    return values
