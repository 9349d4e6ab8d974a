"""The general statistics. scipy.stats has most, but takes longer to import than a battery runs."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .measure import Measure
from .types import Array

Z_99 = 2.576
Z_95 = 1.959964
"""Standard deviations to either side that hold 95% of a normal distribution."""
MIN_REPLICATES = 4
LEAST_P = 1e-6
"""No approximate test is trusted below this."""


def student_margin(error: Any, freedom: Any) -> Any:
    """Half the width of Student's 95% interval, from standard errors and degrees of freedom."""
    return special.stdtrit(freedom, 0.975) * error


def student_p(t: Any, freedom: Any) -> Any:
    """Two-sided."""
    return 2 * special.stdtr(freedom, -np.abs(t))


def upper_tail(z: float) -> float:
    """A one-sided normal p."""
    return max(float(special.ndtr(-z)), LEAST_P)


def student_tail(t: float, freedom: float) -> float:
    """A one-sided p."""
    return max(float(special.stdtr(freedom, -t)), LEAST_P)


def welch_freedom(first: Any, first_freedom: Any, second: Any, second_freedom: Any) -> Any:
    """The degrees of freedom of the sum of two squared standard errors."""
    total = first + second
    return 1 / ((first / total) ** 2 / first_freedom + (second / total) ** 2 / second_freedom)


def with_interval(value: float, error: float, freedom: float, **options: Any) -> Measure:
    """A measure with Student's 95% interval. `options` are its other attributes."""
    margin = float(student_margin(error, freedom))
    return Measure(value=value, low=value - margin, high=value + margin, **options)


def mean_of(values: Array, **options: Any) -> Measure:
    """The mean of independent values, with an interval if there are two or more."""
    if values.size < 2:
        return Measure(value=float(values.mean()), **options)
    error = float(values.std(ddof=1) / np.sqrt(values.size))
    return with_interval(float(values.mean()), error, values.size - 1, **options)


def standard_error(measure: Measure) -> float:
    """That of a normal estimate with the measure's interval; NaN without one."""
    if measure.low is None or measure.high is None:
        return np.nan
    return (measure.high - measure.low) / (2 * Z_95)


def bounded(measure: Measure, least: float, most: float = np.inf) -> Measure:
    """With its interval cut to the values that are possible."""
    if measure.low is None or measure.high is None:
        return measure
    return replace(measure, low=max(measure.low, least), high=min(measure.high, most))


def jackknife_error(replicates: Array) -> Array:
    """The standard error from leave-one-out values along the first axis; NaN if they are few."""
    if len(replicates) < MIN_REPLICATES:
        return np.full(replicates.shape[1:], np.nan)
    error: Array = np.sqrt((len(replicates) - 1) * replicates.var(axis=0))
    return error


def from_replicates(
    value: float,
    replicates: Array,
    *,
    within: tuple[float, float] = (-np.inf, np.inf),
    **options: Any,
) -> Measure:
    """A measure with the jackknife's interval, if there is one, cut to the range `within`."""
    if not np.isfinite(value) or not np.isfinite(replicates).all():
        return Measure(value=value, **options)
    error = float(jackknife_error(replicates))
    return bounded(with_interval(value, error, len(replicates) - 1, **options), *within)


def binomial_interval(hits: ArrayLike, trials: int) -> tuple[Array, Array]:
    """Clopper and Pearson's exact 95% interval for a share."""
    hits = np.asarray(hits)
    misses = trials - hits
    low = special.betaincinv(np.maximum(hits, 1), misses + 1, 0.025)
    high = special.betaincinv(hits + 1, np.maximum(misses, 1), 0.975)
    return np.where(hits > 0, low, 0), np.where(misses > 0, high, 1)


def holm(p: Array) -> Array:
    """Holm's correction, which holds however the tests are correlated. NaN counts as no test."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    corrected = np.full(p.shape, np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(order.size, 0, -1))
    return corrected.clip(max=1)


def discoveries(p: Array, rate: float) -> Array:
    """Where Benjamini and Hochberg's procedure rejects the null. NaN counts as not tested."""
    ranked = np.sort(p[np.isfinite(p)])
    passed = ranked[ranked <= rate * np.arange(1, ranked.size + 1) / max(ranked.size, 1)]
    found: Array = p <= (passed[-1] if passed.size else -1)
    return found


def mean_ranks(values: Array, among: Array | None = None) -> Array:
    """Ranks from 1, with ties sharing their mean. `among` is a sample to rank against instead."""
    levels, counts = np.unique(values if among is None else among, return_counts=True)
    ranks: Array = np.cumsum(counts) - (counts - 1) / 2
    return ranks.take(np.searchsorted(levels, values), mode="clip")


def principal_axes(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """(columns, at most `count`): the directions that hold most of the rows' squares, in order.

    They are exact if either side of `rows` is at most `count`, and else from power iteration.
    """
    basis = rng.standard_normal((rows.shape[1], min(count, *rows.shape))).astype(rows.dtype)
    for _ in range(3):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    scores = rows @ basis
    axes: Array = basis @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1]
    return axes
