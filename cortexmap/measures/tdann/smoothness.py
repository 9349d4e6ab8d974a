"""How much less near units differ than others, in random draws of units."""

import numpy as np
from scipy.spatial import KDTree

from ...core import Array
from ...core.fields import wrapped

BINS = 9


def difference_curves(
    positions: Array,
    values: Array,
    reach: float,
    draws: tuple[int, int],
    rng: np.random.Generator,
    period: float | None = None,
) -> Array:
    """(draws, `BINS`): the mean absolute difference by distance; NaN for a bin without pairs.

    `draws` is their number and their size. A unit whose value is NaN is dropped after its draw.
    """
    curves = np.full((draws[0], BINS), np.nan)
    for curve in curves:
        drawn = rng.choice(values.size, min(draws[1], values.size), replace=False)
        drawn = drawn[np.isfinite(values[drawn])]
        first, second = drawn[KDTree(positions[drawn]).query_pairs(reach, output_type="ndarray").T]
        distance = np.hypot(*(positions[first] - positions[second]).T)
        bins = (distance * (BINS / reach)).astype(int)
        differences = np.abs(wrapped(values[first] - values[second], period))
        sums, counts = (np.bincount(bins, one, BINS)[:BINS] for one in (differences, None))
        np.divide(sums, counts, out=curve, where=counts > 0)
    return curves


def mean_score(curves: Array) -> float:
    """The mean of (largest - first) / largest, with each curve cut at its first empty bin.

    A curve of under two bins, or one that is 0 throughout, has no score.
    """
    whole = np.cumprod(np.isfinite(curves), axis=1).astype(bool)
    largest = np.where(whole, curves, 0).max(axis=1)
    scored = whole[:, 1] & (largest > 0)
    return float(np.mean(1 - curves[scored, 0] / largest[scored])) if scored.any() else np.nan
