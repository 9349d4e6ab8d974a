"""Tables with one row for each cell and stimulus."""

from collections.abc import Sequence

import numpy as np

from ...core import Array, CortexmapError, UsageError
from ...core.limits import MAX_ARRAY_BYTES, check_size
from .roles import Roles
from .rows import matching_rows
from .stimuli import LABELS
from .variables import Variable


def widen(
    roles: Roles, stimuli: dict[str, Variable], notes: list[str]
) -> tuple[Roles, dict[str, Variable]]:
    """The roles for a (stimuli, cells) matrix, and the stimuli's columns. Repeats are averaged."""
    response = roles["responses"]
    labels = {role: roles[role] for role in (*LABELS, "condition") if role in roles}
    if "x" not in roles:
        raise UsageError("The cells have no positions. Give --x and --y, or --cell-table.")
    for column in roles.values():
        if column.axes != response.axes:
            raise CortexmapError(
                f"{column.name} has {column.size} values, but {response.name} has {response.size}."
            )
    cell, cell_rows = _groups([roles[role] for role in ("cell", "x", "y") if role in roles])
    if not labels and len(cell_rows) < 0.75 * response.size:
        raise UsageError(
            f"{response.name} has several rows for a cell, so a column must say what each row's "
            "stimulus was. Name it with --orientation or --condition."
        )
    stimulus, stimulus_rows = _groups(list(labels.values()) or [Variable.of("", 0 * cell)])
    shape = len(stimulus_rows), len(cell_rows)
    if shape[1] < 2 or shape[0] * shape[1] > 4 * response.size:
        raise UsageError(
            f"The {response.size:,} rows have {shape[1]:,} cells and {shape[0]:,} stimuli, so they "
            "are not each cell's responses to a set of stimuli. For a table of preferences, give "
            "--responses none; otherwise check --cell, --x, --y and the stimulus columns."
        )
    check_size("The matrix of responses", 8 * shape[0] * shape[1], MAX_ARRAY_BYTES, "bytes")
    values = response.numbers()
    known = np.isfinite(values)
    places = np.ravel_multi_index((stimulus[known], cell[known]), shape)
    counts = np.bincount(places, minlength=shape[0] * shape[1])
    sums = np.bincount(places, values[known], minlength=counts.size)
    means = (sums / np.where(counts, counts, np.nan)).reshape(shape)
    repeats = " Rows with the same cell and stimulus are averaged." * bool((counts > 1).any())
    notes.append(f"The rows give {shape[1]:,} cells' responses to {shape[0]:,} stimuli.{repeats}")

    columns = {role: _rows(column, stimulus_rows) for role, column in labels.items()}
    if stimuli:
        rows = _rows_of_table(columns.get("condition"), stimuli)
        columns |= {name: _rows(column, rows) for name, column in stimuli.items()}
    wide = {role: _rows(roles[role], cell_rows) for role in ("x", "y", "mask") if role in roles}
    matrix = Variable(response.name, shape, means.dtype, lambda: means, parts=("",) * shape[0])
    return wide | {"responses": matrix}, columns


def _groups(columns: Sequence[Variable]) -> tuple[Array, Array]:
    """Each row's group among the distinct combinations of `columns`, and each group's first row."""
    group = first = np.zeros(columns[0].size, np.intp)
    for column in columns:
        distinct, codes = np.unique(column.values, return_inverse=True)
        combined = group * len(distinct) + codes
        _, first, group = np.unique(combined, return_index=True, return_inverse=True)
    return group, first


def _rows(column: Variable, rows: Array) -> Variable:
    return Variable.of(column.name, np.atleast_1d(column.values)[rows])


def _rows_of_table(condition: Variable | None, stimuli: dict[str, Variable]) -> Array:
    for column in stimuli.values():
        if condition and column.words == condition.words:
            return matching_rows(condition.values, column)
    count = next(iter(stimuli.values())).size
    for first in (0, 1):
        if condition and np.array_equal(condition.values, np.arange(first, first + count)):
            return np.arange(count)
    raise UsageError(
        "--stimuli needs --condition here: a column that both tables have, or that numbers the "
        f"stimulus table's {count} rows."
    )
