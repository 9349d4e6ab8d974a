"""A unit of length that every map has: the distance at which preference similarity halves."""

import numpy as np

from ...core import Array, Measure
from ...core.stats import jackknife_error
from ..correlation import halving_distance
from ..resampling import block_ratio, block_sums, spatial_blocks

_BLOCK_SIDE = 5
"""In half distances."""
_MIN_BLOCKS_ACROSS = 3


def half_distance(similarity: Array) -> float:
    """The lag, in pixels, at which `similarity` first falls to one half; NaN if it never does."""
    return halving_distance(np.arange(1, len(similarity)), similarity[1:], chance=0)


def half_distance_measure(values: Array, similarity: Array, block_side: float) -> Measure:
    """`half_distance` with an interval: that of the similarity there, over its slope."""
    half = half_distance(similarity)
    alike = block_ratio(*_products(values, half), block_side)
    if alike.high is None or alike.value is None:
        return Measure(value=half)
    margin = (alike.high - alike.value) / _fall(similarity, half)
    return Measure(value=half, low=max(half - margin, 0), high=half + margin)


def density_log_error(
    values: Array, similarity: Array, counts: Array, quads: Array
) -> tuple[float, int]:
    """The standard error of log(count / area × half distance²), and its degrees of freedom.

    `counts` are of points in each of the valid `quads`. Where they crowd, similarity falls sooner,
    so each block is left out of the count and of the half distance together.
    """
    half = half_distance(similarity)
    used = np.nonzero(quads)
    images = counts, quads, *_products(values, half)
    side = min(_BLOCK_SIDE * half, np.sqrt(quads.sum()) / _MIN_BLOCKS_ACROSS)
    sums = block_sums(spatial_blocks(used, side), *(image[used] for image in images))
    count, area, products, squares = (sums.sum(axis=0) - sums).T
    moved = products / squares / (_fall(similarity, half) * half)
    return float(jackknife_error(np.log(count / area + 1e-9) + 2 * moved)), len(sums) - 1


def _products(values: Array, half: float) -> tuple[Array, Array]:
    """Two images, whose sums' ratio is the similarity near the half distance."""
    lag = max(round(half), 1)
    centered = values - np.nanmean(values)
    products, squares = np.zeros((2, *values.shape), np.float32)
    for one, total, power in ((centered, products, squares), (centered.T, products.T, squares.T)):
        here, there = one[:-lag], one[lag:]
        total[:-lag] += np.nan_to_num((here * there.conj()).real)
        power[:-lag] += np.nan_to_num((np.abs(here) ** 2 + np.abs(there) ** 2) / 2)
    return products, squares


def _fall(similarity: Array, half: float) -> float:
    return float(similarity[int(half)] - similarity[int(half) + 1])
