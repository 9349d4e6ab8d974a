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
    valid = mask & finite.all(axis=0)
    if not valid.any():
        raise CortexmapError(
            f"No unit of {source.name} is unmasked and has a finite response to every stimulus."
        )
    if incomplete := int((mask & ~valid & finite.any(axis=0)).sum()):
        notes.append(f"Units that lack a response to some stimulus are masked: {incomplete:,}.")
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
    """The first or last axis, if its length sets it apart and the values do not say otherwise."""
    if len(axes) == 1:
        return axes
    first, middle, last = stack.shape
    if (first == middle) != (middle == last):
        return [2 if first == middle else 0]
    shortest = 0 if first < last else 2
    if 2 * stack.shape[shortest] > min(middle, stack.shape[2 - shortest]):
        return axes
    # An image is smoother along its rows than from one stimulus to the next.
    plane = stack[:, np.isfinite(stack).sum(axis=(0, 2)).argmax()].astype(np.float64)
    plane[np.isinf(plane)] = np.nan
    along_first, along_last = (np.nansum(np.diff(plane, axis=axis) ** 2) for axis in (0, 1))
    along_first, along_last = along_first * first / (first - 1), along_last * last / (last - 1)
    own, other = (along_first, along_last) if shortest == 0 else (along_last, along_first)
    return [shortest] if own > 0.8 * other else axes
