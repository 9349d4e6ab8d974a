"""The mean of each stimulus's repeats, and the trials about it.

Rows are read in their stored order: on disk, a row out of turn costs as much as its whole chunk.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..core import Array, Responses
from .moments import Moments, z_scores
from .repeats import halves_of, rows_of_each

_HELD_MEANS = 2**22
"""Stimuli times units. More means than this are found in batches, and again when they are used."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Of some stimuli, in standardized responses of the units that are alive."""

    halves: Array
    """(2, stimuli, units): the means of each half of the repeats; 0 where all are missing."""
    whole: Array
    """(stimuli, units): the means of all repeats."""
    noise: Array
    """Each unit's sum of squares about `whole`."""


class TrialMeans:
    """The stimuli that have repeats, numbered from 0. Lone rows are left out."""

    def __init__(self, responses: Responses, moments: Moments, stimulus: Array) -> None:
        self._responses, self._moments = responses, moments
        self._half = halves_of(stimulus, responses.stimuli)
        self.rows = [rows for rows in rows_of_each(stimulus) if rows.size > 1]
        self._size = int(moments.alive.sum())
        count = len(self.rows)
        parts = min(-(-count * self._size // _HELD_MEANS), count)
        self._parts = np.array_split(np.arange(count), parts)
        self._held = self._read(self._parts[0]) if parts == 1 else None

    def batches(self) -> Iterator[Batch]:
        return iter([self._held]) if self._held else map(self._read, self._parts)

    def halves(self, stimuli: Array) -> Array:
        """`Batch.halves` of these stimuli, as a new array."""
        return self._held.halves[:, stimuli] if self._held else self._read(stimuli).halves

    def residuals(self) -> Iterator[tuple[int, Array]]:
        """Each trial's row, and its departure from its stimulus's mean; 0 where it is missing."""
        for stimuli, batch in zip(self._parts, self.batches(), strict=True):
            for row, place, scores in self._trials(stimuli):
                residual = scores - batch.whole[place]
                residual[np.isnan(residual)] = 0
                yield row, residual

    def _trials(self, stimuli: Array) -> Iterator[tuple[int, int, Array]]:
        """Each trial's row, its stimulus's place among `stimuli`, and its scores."""
        place = {row: number for number, one in enumerate(stimuli) for row in self.rows[one]}
        rows = sorted(place)
        trials = z_scores(self._responses, self._moments, rows, missing=np.nan)
        return ((row, place[row], scores) for row, scores in zip(rows, trials, strict=True))

    def _read(self, stimuli: Array) -> Batch:
        """By Welford's running sums, in which equal repeats leave no noise at all."""
        means, counts = (np.zeros((2, stimuli.size, self._size), np.float32) for _ in range(2))
        noise = np.zeros(self._size)
        for row, place, scores in self._trials(stimuli):
            mean, count = means[self._half[row], place], counts[self._half[row], place]
            change = scores - mean
            missing = np.isnan(change)
            count += 1
            step = change / count
            if missing.any():
                change[missing] = step[missing] = 0
                count -= missing
            mean += step
            noise += change * (change - step)
        whole = np.empty_like(means[0])
        for place, (first, second) in enumerate(zip(*counts, strict=True)):
            gap, share = means[1, place] - means[0, place], second / np.maximum(first + second, 1)
            whole[place] = means[0, place] + share * gap
            noise += first * share * gap**2
        return Batch(means, whole, noise)
