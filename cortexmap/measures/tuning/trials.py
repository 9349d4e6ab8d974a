"""What repeated trials show: their noise, a sample of it from two halves, and any drift."""

import numpy as np

from ...core import Array, Table
from ..moments import UnitChunk, root_mean_squares
from ..repeats import halves_of, rows_of_each, runs_of, sum_by, summing
from .design import Design

MIN_DRIFT = 1.5
"""Drift and runs are taken out of the curves if they explain this many times what noise would."""


class Trials:
    """Give `read` each run of units in turn. Arrays have the units along their last axis."""

    def __init__(self, design: Design, stimuli: Table, weights: Array, size: int) -> None:
        """The curves are ``weights @ responses``."""
        self._condition, self._repeats = design.condition, rows_of_each(design.condition)
        half, count = halves_of(design.condition, stimuli), len(self._repeats)
        self._sum = summing(design.condition)
        self._sum_halves = summing(design.condition + count * half, 2 * count)
        self._counts = np.bincount(design.condition).astype(np.float32)[:, None]
        self._weights = weights
        self._by_condition = sum_by(design.condition, np.ascontiguousarray(weights.T)).T
        self._trends = _trends(design.condition, stimuli).astype(np.float32)
        self._within = self._among_repeats(self._trends).astype(np.float32)
        self._solve = np.linalg.pinv(self._within, rcond=1e-4)
        self._rank = round(float(np.trace(self._solve @ self._within)))
        self.freedom = design.condition.size - len(self._repeats) - self._rank
        counts = np.bincount(design.condition[design.used])
        self.has_halves = np.sum(counts > 1) > 1
        self.noise = np.zeros(size)
        """The variance among the repeats of one stimulus."""
        self._plain, self._steadied, self._drift = np.zeros((3, len(weights), size), np.float32)
        self._explained = self._known = 0.0
        self._frames, self._live = np.zeros(design.condition.size), 0

    def fill(self, run: UnitChunk) -> None:
        """Give each missing trial the mean of its repeats, in place."""
        for rows in self._repeats if run.missing is not None else ():
            assert run.missing is not None
            trials, missing = run.values[rows], run.missing[rows]
            mean = trials.sum(axis=0, where=~missing) / np.maximum((~missing).sum(axis=0), 1)
            run.values[rows] = np.where(missing, mean, trials)

    def read(self, run: UnitChunk, alive: Array) -> None:
        """This takes the drift out of the run's filled values, in place."""
        values = run.values
        known = (
            np.ones((len(values), 1), np.float32)
            if run.missing is None
            else 1 - run.missing.astype(np.float32)
        )
        if self.has_halves:
            self._plain[:, run.units] = self._halved(values, known)
        if self._rank:
            slopes = self._solve @ values * alive
            self._explained += np.sum(
                (self._within.T @ self._within @ slopes) * slopes, dtype=float
            )
            self._drift[:, run.units] = self._weights @ self._trends @ slopes
            values -= self._trends @ slopes
            self.fill(run)
        residuals = (self._sum @ values / self._counts).take(self._condition, axis=0)
        residuals -= values
        squares = root_mean_squares(residuals) ** 2 * len(values)
        freedom = np.maximum(self._sum @ known - 1, 0).sum(axis=0) - self._rank
        self.noise[run.units] = squares / np.maximum(freedom, 1) * alive
        self._frames += values @ alive.astype(np.float32)
        self._live += int(alive.sum())
        self._known += float((known.mean(axis=0) * alive).sum())
        if self.has_halves and self._rank:
            self._steadied[:, run.units] = self._halved(values, known)

    @property
    def drift(self) -> Array | None:
        """What drift and the runs' offsets put into the curves; None if they are only noise."""
        return self._drift if self._explained > MIN_DRIFT * self._rank * self.noise.sum() else None

    @property
    def half_difference(self) -> Array:
        """Half the difference between the halves' curves, scaled to be as noisy as the whole's."""
        if self.drift is None:
            return self._plain
        # Taking the drift out adds noise to the curves, and takes some from the difference.
        ones = np.ones((len(self._trends), 1), np.float32)
        whole, added, taken = (
            np.linalg.norm(one - one.mean(axis=0), 2) ** 2
            for one in (
                self._weights,
                self._weights @ self._trends @ self._solve,
                self._halved(self._trends, ones) @ self._solve,
            )
        )
        return np.asarray(self._steadied * np.sqrt((whole + added) / max(whole - taken, whole / 4)))

    @property
    def common_noise(self) -> float:
        """The variance among repeats of the mean over all units, as from a flickering light."""
        means = self._among_repeats(self._frames[:, None] / max(self._live, 1))
        # Missing trials add no scatter here, and leave fewer to average.
        known = self._known / self._live if self._known else 1
        return float(np.square(means).sum() / max(self.freedom, 1) / known**2)

    def _halved(self, values: Array, known: Array) -> Array:
        first, second = np.split(self._sum_halves @ known, 2)
        sums = np.split(self._sum_halves @ (values if known.all() else values * known), 2)
        means = (one / np.maximum(n, 1) for one, n in zip(sums, (first, second), strict=True))
        count = np.maximum(first + second, 1)
        differences = (next(means) - next(means)) * (np.sqrt(first * second) / count)
        # A grating with only one known trial gives no sample, but its noise is in the curves.
        variance = np.square(self._by_condition).sum(axis=0)[:, None] / count * (first + second > 0)
        sampled = np.sum(variance * (first * second > 0), axis=0)
        scale = np.sqrt(variance.sum(axis=0) / np.where(sampled > 0, sampled, np.inf))
        return np.asarray(self._by_condition @ differences * scale)

    def _among_repeats(self, columns: Array) -> Array:
        return _less_means(columns, self._condition)


def _trends(condition: Array, stimuli: Table) -> Array:
    """(trials, trends): slow drift over the rows and each run's offset, as far as repeats tell.

    A trend that mostly follows the stimuli, as in a sorted table, cannot be told from tuning.
    """
    time = np.linspace(-1, 1, condition.size)
    drifts = np.vander(time, 3 if np.median(np.bincount(condition)) > 2 else 2)[:, :-1]
    trends = drifts - drifts.mean(axis=0)
    for run in list(runs_of(stimuli).values())[:1]:
        shown = [np.unique(condition[rows]).size for rows in rows_of_each(run)]
        if np.median(shown) > (condition.max() + 1) / 2:
            offsets = np.eye(run.max() + 1)[run]
            trends = np.hstack([_less_means(drifts, run), offsets - offsets.mean(axis=0)])
    told = np.square(_less_means(trends, condition)).sum(axis=0) > np.square(trends).sum(axis=0) / 2
    # The noise needs half of the degrees of freedom.
    enough = 2 * told.sum() <= condition.size - condition.max() - 1
    return np.asarray(trends[:, told & enough])


def _less_means(columns: Array, condition: Array) -> Array:
    means = sum_by(condition, columns) / np.bincount(condition)[:, None]
    return np.asarray(columns - means[condition])
