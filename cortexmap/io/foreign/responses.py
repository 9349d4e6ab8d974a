"""Responses from a stack of images, a matrix, or a table of cells."""

from collections.abc import Sequence

import numpy as np

from ...core import Array, CortexmapError, Responses, UsageError
from .geometry import place_units, read_mask
from .long_tables import widen
from .options import ImportOptions
from .roles import Roles
from .stimuli import LABELS, labels_in_names, read_stimulus_columns, stimulus_table
from .variables import Variable, shape_text

_LEAST_RECORDED = 0.9
"""A unit may lose a trial here and there, but not one of a few single conditions."""
_CLEARLY_ROUGHER = np.log(1.5)


def build_responses(
    roles: Roles, variables: Sequence[Variable], options: ImportOptions, notes: list[str]
) -> Responses:
    columns = read_stimulus_columns(roles["responses"], options, notes)
    if len(roles["responses"].axes) == 1:
        roles, columns = widen(roles, columns, notes)
    source = roles["responses"]
    if len(source.axes) not in (2, 3) or not source.size:
        raise UsageError(
            f"{source.name} is {shape_text(source.shape)}, but responses need one axis of stimuli "
            "and one or two of units. Average over trials, or take a part, as in "
            f"'{source.name}[0]'."
        )
    if not columns:
        columns = {r: roles[r] for r in LABELS if r in roles and roles[r].size in source.axes}
    if not columns and any(source.parts):
        columns = labels_in_names(source.parts, options)
    if source.values.dtype.kind not in "biuf":
        raise UsageError(f"{source} is not real numbers. Name another array with --responses.")
    axis = _stimulus_axis(source, roles, columns, options, notes)
    stack = np.moveaxis(source.numbers(), axis, 0)
    shape = stack.shape[1:]
    matrix = np.ascontiguousarray(stack, np.float32).reshape(len(stack), -1)
    if options.negate:
        np.negative(matrix, out=matrix)
    table = stimulus_table(columns, options, notes)

    finite = np.isfinite(matrix)
    if not (recorded := finite.any(axis=1)).all() and recorded.any():
        notes.append(f"Stimuli without any response are left out: {(~recorded).sum():,}.")
        matrix, finite = matrix[recorded], finite[recorded]
        table = {name: column[recorded] for name, column in table.items()}
    mask = read_mask(roles, shape, options).ravel() & ~_background(matrix, options)
    valid = mask & (finite.sum(axis=0) >= _LEAST_RECORDED * len(matrix))
    if not valid.any():
        raise CortexmapError(
            f"No unit of {source.name} is unmasked and has finite responses to "
            f"{_LEAST_RECORDED:.0%} of the stimuli."
        )
    if incomplete := int((mask & ~valid & finite.any(axis=0)).sum()):
        notes.append(
            f"Units with responses to under {_LEAST_RECORDED:.0%} of the stimuli are masked: "
            f"{incomplete:,}."
        )
    if gaps := int((valid & ~finite.all(axis=0)).sum()):
        notes.append(f"Units that lack a few responses are kept: {gaps:,}.")
    matrix[:, ~valid] = np.nan
    placement = place_units(valid.reshape(shape), roles, variables, options, notes)
    return Responses(placement.sheet, placement.arrange(matrix), table)


def _background(matrix: Array, options: ImportOptions) -> Array:
    """Units at the stated background value. Unasked, silent units stay, and count as dead."""
    if options.background in (None, "none"):
        return np.zeros(matrix.shape[1], bool)
    value = Variable.of("--background", np.array(options.background)).numbers().astype(np.float32)
    return np.asarray((matrix == (-value if options.negate else value)).all(axis=0))


def _stimulus_axis(
    source: Variable,
    roles: Roles,
    columns: dict[str, Variable],
    options: ImportOptions,
    notes: list[str],
) -> int:
    lengths = source.axes
    if len(lengths) == 2 and "x" not in roles:
        raise UsageError(f"{source} needs the position of each unit. Give --x and --y.")
    stated = 0 if source.parts else options.stimulus_axis
    axes = [axis for axis in range(len(lengths)) if stated in (None, axis)]
    if not axes:
        raise UsageError(f"--stimulus-axis is {stated}, but {source} has axes 0 and 1.")
    for column in columns.values():
        if not (axes := [axis for axis in axes if lengths[axis] == column.size]):
            raise UsageError(
                f"The stimulus table has {column.size} rows, but the responses are {source}"
                f"{'' if stated is None else f', with stimuli along axis {stated}'}. It needs one "
                "row for each stimulus, in order, with repeats and blanks."
            )
    for role in ("x", "mask"):
        if role in roles:
            fitting = [a for a in axes if lengths[:a] + lengths[a + 1 :] == roles[role].axes]
            axes = fitting or axes
    if len(axes) > 1 and len(lengths) == 3:
        axes = _likely_axes(source.values, [axis for axis in axes if axis != 1])
    if len(axes) != 1:
        raise UsageError(
            f"It is not clear which axis of {source} runs over the stimuli. Say which with "
            f"--stimulus-axis (0 is the first, {len(lengths) - 1} the last), and check --x and --y."
        )
    [axis] = axes
    if stated is None:
        units = shape_text(lengths[:axis] + lengths[axis + 1 :])
        notes.append(
            f"{source.name} has {lengths[axis]} stimuli along axis {axis}, and {units} units "
            "(--stimulus-axis)."
        )
    return axis


def _likely_axes(stack: Array, axes: list[int]) -> list[int]:
    """The first axis, unless the lengths or the values point to the last. Both if they disagree."""
    if len(axes) == 1:
        return axes
    first, middle, last = stack.shape
    if (first == middle) != (middle == last):
        return [2 if first == middle else 0]
    # The middle axis is always on the sheet, whose other axis is about as smooth.
    along_first, along_middle, along_last = (_roughness(stack, axis) for axis in range(3))
    first_is_odder = abs(along_first - along_middle) - abs(along_last - along_middle)
    short = {0: 2 * first <= min(middle, last), 2: 2 * last <= min(middle, first)}
    if abs(first_is_odder) < _CLEARLY_ROUGHER:
        return [2 if short[2] else 0]
    by_values = 0 if first_is_odder > 0 else 2
    return axes if short[2 - by_values] else [by_values]


def _roughness(stack: Array, axis: int) -> float:
    """The log of the mean squared step along `axis`, among a sample of the lines that run so."""
    lines = np.moveaxis(stack, axis, -1)
    lines = lines[:: 1 + lines.shape[0] // 32, :: 1 + lines.shape[1] // 32].astype(np.float64)
    steps = np.diff(np.where(np.isfinite(lines), lines, np.nan)) ** 2
    return float(np.log(np.nansum(steps) / max(np.isfinite(steps).sum(), 1) + 1e-300))
