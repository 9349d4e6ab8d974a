"""Tables: choosing and joining rows here, then `sheets`, `responses` and `stimuli`."""

import operator
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ....core import Array, CortexmapError, UsageError
from ..formats import opened
from ..names import feature_names, find, role_by_name
from ..options import ImportOptions
from ..variables import Variable

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def keep_rows(variables: Sequence[Variable], where: str, notes: list[str]) -> list[Variable]:
    """Every variable cut down to the rows that meet all the conditions in `where`."""
    conditions = re.split(r",(?![^[]*\])|&+|\sand\s", where)
    tests = [_meets(variables, condition) for condition in conditions]
    if len({test.shape for test in tests}) > 1 or tests[0].ndim != 1:
        raise UsageError("`where=` needs columns of one length. For an image, use `mask=`.")
    keep = np.logical_and.reduce(tests)
    if not keep.any():
        raise CortexmapError(f"No row meets `where={where!r}`. `describe_file()` shows the values.")
    notes.append(f"Kept {keep.sum():,} of {len(keep):,} rows, where {where}.")
    return rows_of(variables, keep)


def rows_of(variables: Sequence[Variable], keep: Array) -> list[Variable]:
    rows = np.flatnonzero(keep)
    return [v.take(rows, v.axes.index(len(keep))) if len(keep) in v.axes else v for v in variables]


def _meets(variables: Sequence[Variable], condition: str) -> Array:
    match = re.fullmatch(r"\s*(.+?)\s*(==|!=|<=|>=|=|<|>)\s*(.*?)\s*", condition)
    if not match:
        raise UsageError(f"`where=` has {condition!r}. Write conditions like layer=L4 or snr>2.")
    column, relation = find(variables, match[1], "`where=`"), match[2]
    texts = np.array([text.strip(" '\"") for text in match[3].split("|")])
    wanted = Variable.of(f"The condition {condition!r}", texts)
    if relation in _ORDERINGS:
        if wanted.size > 1:
            raise UsageError(f"`where=` has {condition!r}, but {relation} takes one number.")
        return np.asarray(_ORDERINGS[relation](column.numbers(), wanted.numbers()))
    if column.dtype.kind in "iu" and np.char.isdigit(texts).all():
        # As whole numbers, because long identifiers do not survive as floating-point ones.
        found = np.isin(column.values.astype(str), [str(int(text)) for text in texts])
    elif column.is_numeric and (column.identifiers().dtype.kind != "U" or role_by_name(column)):
        values = column.numbers()
        found = np.isin(values, wanted.numbers().astype(values.dtype))
    else:
        found = np.isin(column.labels(), texts)
        if not column.is_numeric:
            found |= np.isin(column.values.astype(str), texts)
    return ~found if relation == "!=" else found


def join_cells(
    variables: Sequence[Variable], options: ImportOptions, notes: list[str]
) -> list[Variable]:
    """The variables, and the columns of `cell_table=` repeated for each row of their cell."""
    here, _, there = (options.cell or "").partition("=")
    cells = find(variables, here, "`cell=`").identifiers() if here else None
    with opened(Path(str(options.cell_table)), notes, options.decimal) as columns:
        if cells is None:
            key = max(columns, key=lambda column: column.size)
            rows = _rows_in_order(key, variables, notes)
        else:
            key = find(columns, there or here, "`cell=`")
            rows = matching_rows(cells, key)
        taken = {variable.name for variable in variables}
        # A cell's own preference must not pass for a label of the stimuli.
        added = [
            Variable.of(item.name, item.values, unit=item.unit, typed=item.typed).take(rows)
            for item in columns
            if item.axes == key.axes
            and item.name not in taken
            and not (options.responses and role_by_name(item) in feature_names())
        ]
    return [*variables, *added]


def _rows_in_order(column: Variable, variables: Sequence[Variable], notes: list[str]) -> Array:
    """Along an array's axis, cells have an order and no names. Two tables are joined by name."""
    if len(column.axes) != 1 or not any(
        len(v.axes) > 1 and column.size in v.axes for v in variables
    ):
        raise UsageError(
            f"No array has an axis as long as {column}. Give `cell=`, the column that names the "
            "cells in both tables, or a table with a header and a row for each cell, in order."
        )
    notes.append(f"The table's {column.size:,} rows are taken to be the cells in order (`cell=`).")
    return np.arange(column.size)


def matching_rows(wanted: Array, key: Variable) -> Array:
    """For each of the `wanted` names, the one row of `key` that has it."""
    names = np.atleast_1d(key.identifiers())
    if names.ndim != 1 or wanted.ndim != 1:
        raise UsageError(f"Tables are joined by a column of each, and {key} does not give one.")
    if (wanted.dtype.kind in "biuf") != (names.dtype.kind in "biuf"):
        wanted, names = Variable.of("", wanted).labels(), np.atleast_1d(key.labels())
    order = np.argsort(names)
    first, after = (np.searchsorted(names[order], wanted, side) for side in ("left", "right"))
    if (wrong := np.flatnonzero(after - first != 1)).size:
        count = (after - first)[wrong[0]]
        raise CortexmapError(
            f"{key.name} has {count} rows for {wanted[wrong[0]]}, and exactly one is needed. "
            "Correct the table."
        )
    return order[first]
