"""Intervals that respect spatial correlation: whole blocks are left out, never single units."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ..core import Array, Measure

MIN_BLOCKS = 4


def block_labels(x: Array, y: Array, *, side: float) -> Array:
    """The number of each point's block, when equal blocks of about `side` tile the points."""
    labels = np.zeros(np.shape(x), np.intp)
    if labels.size == 0:
        return labels
    for position in (y, x):
        span = float(np.ptp(position))
        count = max(round(span / side), 1)
        index = ((position - position.min()) * (count / (span or 1))).astype(np.intp)
        labels = labels * count + np.minimum(index, count - 1)
    return labels


def block_sums(labels: Array, *columns: Array) -> Array:
    """Each column's sum in each block that has a point, as (blocks, columns)."""
    labels = np.ravel(labels)
    used = np.bincount(labels) > 0
    return np.column_stack([np.bincount(labels, np.ravel(column))[used] for column in columns])


def jackknife(sums: Array, statistic: Callable[..., Any], **options: Any) -> Measure:
    """``statistic(*column totals)``, with a 95% interval from leaving out each block in turn.

    `sums` is (blocks, columns), and `statistic` must accept arrays. With fewer than `MIN_BLOCKS`
    blocks there is no interval. `options` are the measure's other attributes.
    """
    totals = sums.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = float(statistic(*totals))
        others = np.asarray(statistic(*(totals - sums).T))
    if len(sums) < MIN_BLOCKS or not np.isfinite(others).all():
        return Measure(value=value, **options)
    error = float(np.sqrt((len(sums) - 1) * others.var()))
    return with_interval(value, error, len(sums) - 1, **options)


def block_mean(
    values: Array, labels: Array, *, weights: Array | None = None, **options: Any
) -> Measure:
    """The weighted mean of `values`, with a jackknife interval over the blocks in `labels`."""
    weights = np.ones(np.shape(values)) if weights is None else weights
    return jackknife(block_sums(labels, values * weights, weights), np.divide, **options)


def with_interval(value: float, error: float, freedom: float, **options: Any) -> Measure:
    """A measure with Student's 95% interval, from a standard error and its degrees of freedom."""
    margin = float(stdtrit(freedom, 0.975)) * error
    return Measure(value=value, low=value - margin, high=value + margin, **options)


def bounded(measure: Measure, least: float, most: float = np.inf) -> Measure:
    """With its interval cut to the values that are possible."""
    if measure.low is None or measure.high is None:
        return measure
    return replace(measure, low=max(measure.low, least), high=min(measure.high, most))
