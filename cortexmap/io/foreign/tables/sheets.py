"""One table of several animals or fields of view, as a sheet for each."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from ....core import Array, CortexmapError, UsageError
from ..names import find, named
from ..variables import Roles, Variable
from . import rows_of

_SUFFIX = "(id|name|no|nr|num|number|code|label|tag|idx|index)?"
_ANIMAL = re.compile(
    f"(animal|subject|subj|participant|mouse|rat|ferret|monkey|macaque|marmoset"
    f"|(tree)?shrew){_SUFFIX}"
)
_FIELD = re.compile(f"(imaging)?(field(ofview)?|fov){_SUFFIX}")
_MOST_SHEETS = 1000


def may_hold_sheets(variables: Sequence[Variable]) -> bool:
    """By the names alone."""
    return any(_titled(variables, title) for title in (_ANIMAL, _FIELD))


def _titled(variables: Sequence[Variable], title: re.Pattern[str]) -> list[Variable]:
    return [one for one in variables if len(one.axes) == 1 and title.fullmatch("".join(one.words))]


def sheet_columns(variables: Sequence[Variable], roles: Roles, notes: list[str]) -> list[Variable]:
    """The columns whose values, on one sheet, would make neighbors of cells that are none."""
    if not {"x", "y"} <= roles.keys() or not len(roles["x"].axes) == len(roles["y"].axes) == 1:
        return []
    beside = [one for one in variables if one.axes == roles["x"].axes == roles["y"].axes]
    chosen = [one for one in _titled(beside, _ANIMAL) if _varies(one)][:1]
    places = np.array([roles[axis].numbers() for axis in "xy"]) if beside else np.zeros(0)
    # With fewer than three rows to a value, it is a measure of the cell.
    fields = [
        one for one in _titled(beside, _FIELD) if np.unique(one.labels()).size <= one.size / 3
    ]
    for field in list(filter(_varies, fields))[:1]:
        animals = [rows for _, rows in _groups(chosen)] if chosen else [np.s_[:]]
        if any(_overlap(places[:, rows], field.labels()[rows]) for rows in animals):
            chosen.append(field)
        elif not chosen:
            notes.append(
                f"The fields of {field.name} lie apart, so they share a sheet. For one each, give "
                f"`split={field.name!r}`."
            )
    if chosen:
        notes.append(
            f"Each {' and '.join(one.name for one in chosen)} has its own sheet. If their "
            "positions were aligned to be pooled, give `split='none'`."
        )
    return chosen


def _varies(column: Variable) -> bool:
    return len(set(column.labels().tolist()) - {""}) > 1


def _overlap(places: Array, fields: Array) -> bool:
    """Whether most cells of some field lie within the outline of another."""
    placed = np.isfinite(places).all(axis=0)
    places, fields = places[:, placed], fields[placed]
    names, numbers = np.unique(fields, return_inverse=True)
    for number in range(min(names.size, _MOST_SHEETS)):
        low, high = (end(places[:, numbers == number], axis=1)[:, None] for end in (np.min, np.max))
        inside = ((places >= low) & (places <= high)).all(axis=0) & (numbers != number)
        if (np.bincount(numbers, inside) > np.bincount(numbers) / 2).any():
            return True
    return False


def named_columns(variables: Sequence[Variable], text: str) -> list[Variable]:
    """Those of `split=`. A column's name may hold a comma."""
    names = [text] if named(variables, text) else text.split(",")
    return [find(variables, name.strip(), "`split=`") for name in names]


def split_rows(
    variables: Sequence[Variable], columns: Sequence[Variable]
) -> Iterator[tuple[str, list[Variable]]]:
    """Each sheet's name, with the variables cut down to its rows."""
    names: set[str] = set()
    for values, rows in _groups(columns):
        name = " ".join(values).replace("/", " ")
        if name in names:
            raise CortexmapError(f"Two sheets would be named {name!r}. Rename one in the table.")
        names.add(name)
        yield name, rows_of(variables, rows)


def _groups(columns: Sequence[Variable]) -> Iterator[tuple[tuple[str, ...], Array]]:
    if len({one.axes for one in columns}) > 1 or len(columns[0].axes) != 1:
        raise UsageError("`split=` needs columns of one table.")
    labels = np.column_stack([column.labels() for column in columns])
    combinations = dict.fromkeys(map(tuple, labels.tolist()))
    if len(combinations) > _MOST_SHEETS:
        raise UsageError(f"`split=` needs a column with at most {_MOST_SHEETS:,} values.")
    for column, values in zip(columns, labels.T, strict=True):
        if "" in values:
            raise CortexmapError(
                f"{column.name} is empty in some rows. Fill it, choose rows with `where=`, or pool "
                "them with `split='none'`."
            )
    return ((values, (labels == values).all(axis=1)) for values in combinations)
