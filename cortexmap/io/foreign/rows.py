"""Choosing rows of a table, and joining a second table to it."""

import operator
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...core import Array, CortexmapError, UsageError
from .formats import opened
from .options import ImportOptions
from .roles import FEATURES, role_by_name
from .variables import Variable, find

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def keep_rows(variables: Sequence[Variable], where: str, notes: list[str]) -> list[Variable]:
    """Every variable cut down to the rows that meet all the conditions in `where`."""
    tests = [_meets(variables, condition) for condition in re.split(r",|&+|\sand\s", where)]
    if len({test.shape for test in tests}) > 1 or tests[0].ndim != 1:
        raise UsageError("--where needs columns of one length. For an image, use --mask.")
    keep = np.logical_and.reduce(tests)
    if not keep.any():
        raise CortexmapError(f"No row meets --where {where!r}. `cortexmap info` shows the values.")
    notes.append(f"Kept {keep.sum():,} of {len(keep):,} rows, where {where}.")

    def cut(variable: Variable) -> Variable:
        if len(keep) not in variable.axes:
            return variable
        axis = variable.axes.index(len(keep))
        shape = (*variable.axes[:axis], int(keep.sum()), *variable.axes[axis + 1 :])
        return replace(variable, shape=shape, load=lambda: variable.values.compress(keep, axis))

    return [cut(variable) for variable in variables]


def _meets(variables: Sequence[Variable], condition: str) -> Array:
    match = re.fullmatch(r"\s*(.+?)\s*(==|!=|<=|>=|=|<|>)\s*(.*?)\s*", condition)
    if not match:
        raise UsageError(f"--where has {condition!r}. Write conditions like layer=L4 or snr>2.")
    column, relation = find(variables, match[1], "--where"), match[2]
    wanted = Variable.of(
        f"--where {condition}", np.array([text.strip(" '\"") for text in match[3].split("|")])
    )
    if relation in _ORDERINGS:
        if wanted.size > 1:
            raise UsageError(f"--where has {condition!r}, but {relation} takes one number.")
        return np.asarray(_ORDERINGS[relation](column.numbers(), wanted.numbers()))
    if column.dtype.kind in "iu" and np.char.isdigit(wanted.values).all():
        # As text, because long identifiers do not survive as floating-point numbers.
        found = np.isin(column.values.astype(str), wanted.values)
    elif column.is_numeric:
        values = column.numbers()
        found = np.isin(values, wanted.numbers().astype(values.dtype))
    else:
        found = np.isin(column.values.astype(str), wanted.values)
    return ~found if relation == "!=" else found


def join_cells(
    variables: Sequence[Variable], options: ImportOptions, notes: list[str]
) -> list[Variable]:
    """The variables, and the columns of ``--cell-table`` repeated for each row of their cell."""
    if not options.cell or not options.cell_table:
        raise UsageError("--cell-table needs --cell, the column that names the cells in both.")
    here, _, there = options.cell.partition("=")
    cells = find(variables, here, "--cell").values
    with opened(options.cell_table, notes, options.decimal) as columns:
        key = find(columns, there or here, "--cell")
        rows = matching_rows(cells, key)
        taken = {variable.name for variable in variables}
        # A cell's own preference must not pass for a label of the stimuli.
        added = [
            item
            for item in columns
            if item.axes == key.axes
            and item.name not in taken
            and not (options.responses and role_by_name(item) in FEATURES)
        ]
        return [
            *variables,
            *(
                Variable(item.name, rows.shape, item.dtype, partial(np.take, item.values, rows))
                for item in added
            ),
        ]


def matching_rows(wanted: Array, key: Variable) -> Array:
    """For each of the `wanted` names, the one row of `key` that has it."""
    names = np.atleast_1d(key.values)
    if names.ndim != 1 or wanted.ndim != 1:
        raise UsageError(f"Tables are joined by a column of each, and {key} does not give one.")
    if (wanted.dtype.kind in "biuf") != key.is_numeric:
        wanted, names = wanted.astype(str), names.astype(str)
    order = np.argsort(names)
    first, after = (np.searchsorted(names[order], wanted, side) for side in ("left", "right"))
    if (wrong := np.flatnonzero(after - first != 1)).size:
        count = (after - first)[wrong[0]]
        raise CortexmapError(
            f"{key.name} has {count} rows for {wanted[wrong[0]]}, and exactly one is needed. "
            "Correct the table."
        )
    return order[first]
