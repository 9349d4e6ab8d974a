"""Intervals from statistics recomputed without each block, fold or group; and normal tests."""

from typing import Any

import numpy as np
from scipy import special

from ..core import Array, Measure
from .resampling import MIN_BLOCKS, block_mean, bounded, with_interval

LEAST_P = 1e-6


def jackknife_error(replicates: Array) -> Array:
    """The standard error from leave-one-out values along the first axis; NaN if they are few."""
    if len(replicates) < MIN_BLOCKS:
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
    error = float(jackknife_error(replicates))
    if not np.isfinite(error + value):
        return Measure(value=value, **options)
    return bounded(with_interval(value, error, len(replicates) - 1, **options), *within)


def share_of(values: Array, blocks: Array) -> Measure:
    """The mean of values from 0 to 1, with an interval over `blocks` that stays in that range."""
    return bounded(block_mean(values, blocks), 0, 1)


def upper_tail(z: float) -> float:
    """A one-sided normal p, no smaller than an approximation can be trusted to be."""
    return max(float(special.ndtr(-z)), LEAST_P)
