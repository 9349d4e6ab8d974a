"""Responses in a table: wide, with a column for each stimulus, or long, with a row for each."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from ....core import Array, CortexmapError, UsageError
from ....core.limits import MAX_ARRAY_BYTES, check_size
from ..names import LABELS, find
from ..variables import Roles, Variable, listing
from . import matching_rows

_CROSSED = 0.9
"""The share of cells and stimuli that must have a row for a further column to tell them apart."""
_IN_TIME = ("run", "block", "trial")
_NAMING = ("cell", "condition", "category", "run", "block")


def response_columns(variables: Sequence[Variable], text: str) -> Variable | None:
    """Several columns or images as one array, if `text` is a list, a range or a pattern."""
    if any(variable.name == text for variable in variables) or text.endswith("]"):
        return None
    if ".." in text:
        first, last = (
            variables.index(find(variables, end, "`responses=`")) for end in text.split("..", 1)
        )
        chosen = list(variables[first : last + 1])
    elif "*" in text or "?" in text:
        chosen = [item for item in variables if fnmatchcase(item.name, text)]
        chosen = chosen or [item for item in variables if fnmatchcase(item.name, f"*/{text}")]
    elif "," in text:
        chosen = [find(variables, name, "`responses=`") for name in text.split(",")]
    else:
        return None
    if len({variable.axes for variable in chosen}) != 1:
        raise UsageError(
            f"`responses={text!r}` must match arrays of one shape, but it matches "
            f"{listing(chosen)}. The file holds {listing(variables)}."
        )
    return side_by_side(chosen)


def numbered_columns(variables: Sequence[Variable]) -> list[Variable]:
    """The columns named like ``ori_0``, ``ori_45``, ..., if there is one such family."""
    families: dict[tuple[str, str], list[Variable]] = {}
    for variable in variables:
        stem, count = re.subn(r"\d+([.,]\d+)?", "#", variable.title)
        if count == 1 and len(variable.axes) == 1:
            families.setdefault((variable.group, stem), []).append(variable)
    large = [family for family in families.values() if len(family) > 2]
    return large[0] if len(large) == 1 else []


def side_by_side(parts: Sequence[Variable]) -> Variable:
    size = sum(4 * part.size for part in parts)
    check_size("The matrix of responses", size, MAX_ARRAY_BYTES, "bytes")
    stack = np.stack([part.numbers() for part in parts])
    titles, names = tuple(part.title for part in parts), tuple(part.name for part in parts)
    return Variable.of(f"{names[0]}..{titles[-1]}", stack, parts=titles, made_from=names)


def widen(roles: Roles, stimuli: Roles, notes: list[str]) -> tuple[Roles, Roles]:
    """The roles for a (stimuli, cells) matrix, and the stimuli's columns."""
    response = roles["responses"]
    roles = roles | {role: _as_named(roles[role]) for role in _NAMING if role in roles}
    labels = {role: roles[role] for role in (*LABELS, "condition", "blank") if role in roles}
    if "x" not in roles:
        raise UsageError("The cells have no positions. Give `x=` and `y=`, or `cell_table=`.")
    for column in roles.values():
        if column.axes != response.axes:
            raise CortexmapError(
                f"{column.name} has {column.size} values, but {response.name} has {response.size}."
            )
    cell, cell_rows = _groups([roles[role] for role in ("cell", "x", "y") if role in roles])
    if "direction" in roles and "orientation" not in labels:
        labels["direction"] = roles["direction"]
    if not labels and len(cell_rows) < 0.75 * response.size:
        raise UsageError(
            f"{response.name} has several rows for a cell, so a column must say what each row's "
            "stimulus was. Name it with `orientation=` or `condition=`."
        )
    for role in ("direction", "contrast", *_IN_TIME):
        if labels and role in roles and role not in labels:
            finer, rows = _groups([*labels.values(), roles[role]])
            filled = len(np.unique(finer * len(cell_rows) + cell))
            if filled >= _CROSSED * len(rows) * len(cell_rows):
                labels[role] = roles[role]
            else:
                notes.append(f"Not every cell has every {roles[role].name}, so it is left out.")
    # Trials stay in the order of recording, in which a drift can be told from tuning.
    order = [_in_order(labels[role]) for role in _IN_TIME if role in labels and "trial" in labels]
    stimulus, stimulus_rows = _groups([*order, *labels.values()] or [Variable.of("", 0 * cell)])
    means = _means(response, stimulus, cell, notes)

    columns = {role: column.take(stimulus_rows) for role, column in labels.items()}
    if stimuli:
        rows = _rows_of_table(columns.get("condition"), stimuli)
        columns |= {name: column.take(rows) for name, column in stimuli.items()}
    if {"trial", "condition"} <= labels.keys() and not {"name", "image"} & columns.keys():
        columns["name"] = columns["condition"]  # Marks an image's trials as its repeats.
    wide = {role: roles[role].take(cell_rows) for role in ("x", "y", "mask") if role in roles}
    matrix = Variable.of(response.name, means, parts=("",) * len(means))
    return wide | {"responses": matrix}, columns


def _as_named(column: Variable) -> Variable:
    """As numbers, the names 1.1 and 1.10 would be one."""
    return Variable.of(column.name, column.identifiers(), typed=column.typed)


def _in_order(column: Variable) -> Variable:
    """Numbers sort as they are. Labels such as t9 and t10 go by their first row."""
    if column.dtype.kind != "U":
        return column
    group, first = _groups([column])
    return Variable.of(column.name, first[group])


def _means(response: Variable, stimulus: Array, cell: Array, notes: list[str]) -> Array:
    shape = int(stimulus.max()) + 1, int(cell.max()) + 1
    if shape[1] < 2 or shape[0] * shape[1] > 4 * response.size:
        raise UsageError(
            f"The {response.size:,} rows have {shape[1]:,} cells and {shape[0]:,} stimuli, so they "
            "are not each cell's responses to a set of stimuli. For a table of preferences, give "
            "`responses='none'`; otherwise check `cell=`, `x=`, `y=` and the stimulus columns."
        )
    check_size("The matrix of responses", 8 * shape[0] * shape[1], MAX_ARRAY_BYTES, "bytes")
    values = response.numbers()
    known = np.isfinite(values)
    places = np.ravel_multi_index((stimulus[known], cell[known]), shape)
    counts = np.bincount(places, minlength=shape[0] * shape[1])
    sums = np.bincount(places, values[known], minlength=counts.size)
    notes.append(f"The rows give {shape[1]:,} cells' responses to {shape[0]:,} stimuli.")
    if (counts > 1).any():
        notes.append(
            "Rows with the same cell and stimulus are averaged. Trials are kept apart, and tested, "
            "only by a column that numbers them alike for all cells (`trial=`)."
        )
    return np.asarray(sums / np.where(counts, counts, np.nan)).reshape(shape)


def _groups(columns: Sequence[Variable]) -> tuple[Array, Array]:
    """Each row's group among the distinct combinations of `columns`, and each group's first row."""
    group = first = np.zeros(columns[0].size, np.intp)
    for column in columns:
        distinct, codes = np.unique(column.values, return_inverse=True)
        combined = group * len(distinct) + codes
        _, first, group = np.unique(combined, return_index=True, return_inverse=True)
    return group, first


def _rows_of_table(condition: Variable | None, stimuli: Roles) -> Array:
    for column in stimuli.values():
        if condition and column.words == condition.words:
            return matching_rows(condition.identifiers(), column)
    count = next(iter(stimuli.values())).size
    for first in (0, 1):
        if condition and np.array_equal(np.unique(condition.values), np.arange(count) + first):
            return condition.values.astype(np.intp) - first
    raise UsageError(
        "`stimuli=` needs `condition=` here: a column that both tables have, or that numbers the "
        f"stimulus table's {count} rows."
    )
