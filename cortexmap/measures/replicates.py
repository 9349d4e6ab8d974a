"""Jackknife intervals for statistics that are recomputed without each block, fold or group."""

from typing import Any

import numpy as np

from ..core import Array, Measure
from .resampling import MIN_BLOCKS, block_sums, with_interval


def jackknife_error(replicates: Array) -> Array:
    """The standard error from leave-one-out values along the first axis; NaN if they are few."""
    if len(replicates) < MIN_BLOCKS:
        return np.full(replicates.shape[1:], np.nan)
    error: Array = np.sqrt((len(replicates) - 1) * replicates.var(axis=0))
    return error


def from_replicates(
    value: float, replicates: Array, *, within: tuple[float, float] | None = None, **options: Any
) -> Measure:
    """A measure with the jackknife's interval, if there is one, cut to the range `within`."""
    error = float(jackknife_error(replicates))
    if not np.isfinite(error + value):
        return Measure(value=value, **options)
    found = with_interval(value, error, len(replicates) - 1)
    low, high = np.clip(np.array([found.low, found.high]), *(within or (-np.inf, np.inf)))
    return Measure(value=value, low=float(low), high=float(high), **options)


def share_of(values: Array, blocks: Array) -> Measure:
    """The mean of values from 0 to 1, with an interval over `blocks` that stays in that range."""
    total, count = block_sums(blocks, values, np.ones(values.size)).T
    others = (total.sum() - total) / np.maximum(count.sum() - count, 1)
    return from_replicates(float(total.sum() / count.sum()), others, within=(0, 1))
