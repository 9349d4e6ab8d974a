"""Welch's t for contrasts between sets of images, and its reliability, from one pass."""

from dataclasses import dataclass

import numpy as np

from ...core import Array, Measure, Responses
from ...core.stats import from_replicates, student_p, welch_freedom
from ..moments import CenteredReader, Moments
from ..repeats import first_of_each, numbered, rows_of_each
from .observations import PROBED_PLACES, DesignEffect, Observations

FOLDS = 8


@dataclass(frozen=True, eq=False)
class Selectivity:
    """(contrasts, units) arrays, NaN for a unit that is masked or constant."""

    t: Array
    p: Array
    """Two-sided."""
    difference: Array
    """Of the two sides' means, over the unit's standard deviation among all stimuli."""
    noise: Array
    """Half the difference between the maps from two halves of the images: as large as t's error."""
    reliability: list[Measure]
    """Split-half, for each contrast."""
    effects: list[DesignEffect]
    moments: Moments
    freedom: Array
    """The degrees of freedom of each t."""


def welch_t(
    responses: Responses, observations: Observations, *, seed: int | np.random.Generator = 0
) -> Selectivity:
    """Welch's t among the `observations`, over the root of their design effect.

    Missing responses are left out. The seed only deals the observations into folds.
    """
    sides, size = observations.sides, responses.sheet.size
    # Observations that every contrast treats alike are summed together, within each fold.
    kind = numbered(*sides)
    fold = deal_folds(sides, kind, observations.run, np.random.default_rng(seed))
    group = numbered(kind, fold)
    first, members = first_of_each(group), rows_of_each(group)
    on, off = ((sides[:, first] == side).astype(float) for side in (1, -1))
    in_fold = fold[first] == np.unique(fold)[:, None]
    agreement = FoldAgreement((on @ in_fold.T > 0) & (off @ in_fold.T > 0))

    t, freedom, standardized, noise, variance = np.empty((5, len(sides), size), np.float32)
    reader, probes = CenteredReader(responses, hold=True), []
    step = 1 + int(responses.sheet.mask.sum()) // PROBED_PLACES
    for chunk in reader:
        deviation = reader.moments.deviation[chunk.units]
        values = chunk.values
        if observations.links:
            probes.append(values[:, np.flatnonzero(deviation)[::step]])
        if chunk.missing is not None:
            values[chunk.missing] = np.nan
        values = observations.means(values)
        sums = np.stack([_sums(values[rows], chunk.missing is None) for rows in members], axis=1)
        difference, error, pooled, freedom[:, chunk.units] = _welch(on, off, sums, deviation)
        t[:, chunk.units] = difference / error
        standardized[:, chunk.units] = difference / np.where(deviation > 0, deviation, np.nan)
        by_fold = [_means(on * one, sums) - _means(off * one, sums) for one in in_fold]
        # Not over `error`: it follows a small side's skewed mean, and the folds would share that.
        halves = agreement.add(np.stack(by_fold, axis=1) / pooled[:, None])
        noise[:, chunk.units] = halves * pooled / error
        variance[:, chunk.units] = (error / pooled) ** 2
    effects = observations.design_effects(np.hstack(probes or [np.empty(0)]))
    shared_noise = []
    for index, effect in enumerate(effects):
        t[index] /= np.sqrt(effect.ratio)
        noise[index] /= np.sqrt(effect.ratio)
        freedom[index] = 1 / (observations.shrinkage / freedom[index] + 1 / effect.freedom)
        # All folds are divided by one estimated deviation, so they share the 2 / (freedom - 2)
        # by which the variance of Student's t exceeds 1.
        pooled_freedom = (np.count_nonzero(sides[index]) - 2) / observations.shrinkage
        share = effect.unsplit + effect.ratio * 2 / max(pooled_freedom - 2, 1)
        known = variance[index][np.isfinite(variance[index])]
        shared_noise.append(share * float(known.sum()) / max(known.size, 1))
    reliability = agreement.reliabilities(shared_noise)
    p = student_p(t, freedom)
    return Selectivity(t, p, standardized, noise, reliability, effects, reader.moments, freedom)


def _sums(values: Array, complete: bool) -> Array:
    """The count, the sum and the sum of squares of each unit's known responses."""
    values = values.astype(float)
    count = np.full(values.shape[1], len(values))
    if not complete:
        missing = np.isnan(values)
        values[missing] = 0
        count -= missing.sum(axis=0)
    return np.array([count, np.ones(len(values)) @ values, np.einsum("su,su->u", values, values)])


def _means(side: Array, sums: Array) -> Array:
    used = np.flatnonzero(side.any(axis=0))
    count, total = side[:, used] @ sums[:2, used]
    means: Array = total / np.where(count > 0, count, np.nan)
    return means


def _welch(on: Array, off: Array, sums: Array, deviation: Array) -> tuple[Array, ...]:
    """The difference of the means, its standard error, the pooled deviation and the freedom."""
    means, errors, freedoms = [], [], []
    # Responses with no noise at all get a very large t, and not an infinite one.
    least = np.where(deviation > 0, 1e-12 * deviation**2, np.nan)
    for side in (on, off):
        count, total, squares = side @ sums
        count[count < 2] = np.nan
        means.append(total / count)
        errors.append(np.maximum(squares - total * means[-1], least) / (count - 1) / count)
        freedoms.append(count - 1)
    freedom = welch_freedom(errors[0], freedoms[0], errors[1], freedoms[1])
    squares = sum(error * free * (free + 1) for error, free in zip(errors, freedoms, strict=True))
    pooled = np.sqrt(squares / sum(freedoms))
    return means[0] - means[1], np.sqrt(errors[0] + errors[1]), pooled, freedom


def deal_folds(sides: Array, kind: Array, run: Array, rng: np.random.Generator) -> Array:
    """A fold for each observation: whole runs are dealt out, evenly for each `kind`."""
    fewest = [min(np.unique(run[one == side]).size for side in (1, -1)) for one in sides]
    count = int(np.clip(np.median(fewest), 2, FOLDS))
    leading = kind[first_of_each(run)]
    fold = np.empty(leading.size, int)
    fold[np.lexsort([rng.random(leading.size), leading])] = np.arange(leading.size) % count
    return fold[run]


class FoldAgreement:
    """Gathers the covariance between the folds' maps, a chunk of units at a time."""

    def __init__(self, whole: Array) -> None:
        """`whole` is (contrasts, folds): whether the fold has images on both sides."""
        self._whole = whole
        # A last row of ones gives the sums and the count, beside the products.
        self._products = np.zeros((len(whole), whole.shape[1] + 1, whole.shape[1] + 1))
        count = np.maximum(whole.sum(axis=1, keepdims=True), 1)
        signs = whole * (-1.0) ** np.cumsum(whole, axis=1)
        self._halves = whole * (signs - signs.sum(axis=1, keepdims=True) / count) / count

    def add(self, maps: Array) -> Array:
        """Take (contrasts, folds, units), and return half the difference between two halves."""
        rows = np.ones((len(maps), maps.shape[1] + 1, maps.shape[2]))
        rows[:, :-1] = np.where(self._whole[..., None], maps, 0)
        rows = np.where(np.isfinite(rows).all(axis=1, keepdims=True), rows, 0)
        self._products += rows @ rows.swapaxes(1, 2)
        difference: Array = np.einsum("cf,cfu->cu", self._halves, rows[:, :-1])
        return difference

    def reliabilities(self, shared_noise: list[float]) -> list[Measure]:
        """For each contrast, the correlation between two halves' maps, pooled over all splits.

        `shared_noise` is the variance that all folds have in common by chance.
        """
        means = self._products / np.maximum(self._products[:, -1:, -1:], 1)
        covariances = means[:, :-1, :-1] - means[:, :-1, -1:] * means[:, -1:, :-1]
        return [
            _split_half(covariance[np.ix_(kept, kept)], noise)
            for covariance, kept, noise in zip(covariances, self._whole, shared_noise, strict=True)
        ]


def _split_half(covariance: Array, shared_noise: float) -> Measure:
    folds = len(covariance)
    if folds < 2 or covariance.trace() <= 0:
        return Measure.withheld("there are too few images to split, or the map does not vary")

    def correlation(matrix: Array) -> float:
        own = matrix.trace() / len(matrix)
        shared = (matrix.sum() - matrix.trace()) / (matrix.size - len(matrix))
        half = shared + (own - shared) / (folds / 2)
        return float(max((shared - shared_noise) / half, -1)) if half > 0 else -1.0

    others = [np.delete(np.delete(covariance, fold, 0), fold, 1) for fold in range(folds)]
    replicates = np.array([correlation(other) for other in others if folds > 2])
    return from_replicates(correlation(covariance), replicates, within=(-1, 1))
