"""Which rows of the stimulus table show the same stimulus, and which were recorded together."""

from typing import Any

import numpy as np
from scipy import sparse

from ..core import Array, Responses, Table
from ..core.responses import Sliceable

RUN_COLUMNS = ("run", "block")
IMAGE_COLUMNS = ("name", "image")


def numbered(*columns: Array) -> Array:
    """A number from 0 for each row, shared by the rows that agree in every column."""
    numbers = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        levels, codes = np.unique(column, return_inverse=True)
        numbers = np.unique(numbers * levels.size + codes, return_inverse=True)[1]
    return numbers


def rows_of_each(numbers: Array) -> list[Array]:
    """For each number from 0, the rows that have it."""
    return np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])


def first_of_each(numbers: Array) -> Array:
    return np.unique(numbers, return_index=True)[1]


def summing(numbers: Array, count: int | None = None) -> sparse.csr_array:
    """The matrix that `sum_by` multiplies with, for `count` numbers. It keeps float32 as it is."""
    ones, shape = np.ones(numbers.size, np.float32), (count or numbers.max() + 1, numbers.size)
    return sparse.csr_array((ones, (numbers, np.arange(numbers.size))), shape)


def sum_by(numbers: Array, rows: Array) -> Array:
    """The sum of the `rows` of each number from 0."""
    sums: Array = summing(numbers).astype(rows.dtype) @ rows
    return sums


def lies_within(parts: Array, wholes: Array) -> bool:
    """Whether the rows of each part all belong to one whole."""
    return bool(np.array_equal(wholes[first_of_each(parts)][parts], wholes))


def runs_of(stimuli: Table) -> dict[str, Array]:
    """Each row's ``run``, then its ``block`` within that, as far as the table has several."""
    levels: dict[str, Array] = {}
    for name in RUN_COLUMNS:
        if (labels := _labels(stimuli, name)) is not None and labels.any():
            levels[name] = numbered(*levels.values(), labels)
    return levels


def images_of(stimuli: Table, count: int) -> Array:
    """A number for each row, shared by rows with one ``name`` or ``image`` in one category."""
    names = [_labels(stimuli, name) for name in IMAGE_COLUMNS]
    known = [labels for labels in names if labels is not None]
    if not known:
        return np.arange(count)
    category = numbered(*(stimuli.get(name, np.zeros(count)) for name in ("set", "category")))
    images = numbered(category, *known)
    # A name that only repeats the category does not tell its images apart.
    return np.arange(count) if lies_within(category, images) else images


def is_repeated(stimulus: Array) -> bool:
    """Whether most rows repeat a stimulus, and two or more stimuli are repeated."""
    repeats = np.bincount(stimulus)
    return bool(np.sum(repeats > 1) > 1 and repeats[repeats > 1].sum() > stimulus.size / 2)


def halves_of(stimulus: Array, stimuli: Table) -> Array:
    """0 or 1 for each row: the repeats of a stimulus alternate, by whole runs if it has several."""
    half, levels = np.zeros(stimulus.size, np.intp), runs_of(stimuli).values()
    for rows in rows_of_each(stimulus):
        runs = (run[rows] for run in levels if np.unique(run[rows]).size > 1)
        half[rows] = numbered(next(runs, rows)) % 2
    return half


def split_repeats(stimulus: Array, stimuli: Table) -> list[Array]:
    """The rows of the two `halves_of`. A stimulus that was shown once is in both."""
    half, once = halves_of(stimulus, stimuli), np.bincount(stimulus)[stimulus] == 1
    return [np.flatnonzero(once | (half == number)) for number in (0, 1)]


def of_rows(responses: Responses, rows: Array) -> Responses:
    """The responses to these rising rows of the stimulus table, unread."""
    stimuli = {name: column[rows] for name, column in responses.stimuli.items()}
    return Responses(responses.sheet, _Rows(responses.values, rows), stimuli)


class _Rows:
    """Some rows of a matrix that may lie on disk. It takes slices only."""

    def __init__(self, values: Sliceable, rows: Array) -> None:
        self._values, self._rows = values, rows
        self.shape = (rows.size, values.shape[1])

    def __getitem__(self, key: Any, /) -> Array:
        rows, units = key if isinstance(key, tuple) else (key, slice(None))
        wanted = self._rows[rows]
        picked: Array = self._values[wanted[0] : wanted[-1] + 1, units][wanted - wanted[0]]
        return picked


def _labels(stimuli: Table, wanted: str) -> Array | None:
    """The column as numbers. A row with no label has a number of its own."""
    for name, column in stimuli.items():
        if name.lower() == wanted:
            blank = np.isin(column.astype(str), ["", "nan"])
            return numbered(column, np.where(blank, np.arange(blank.size), -1))
    return None
