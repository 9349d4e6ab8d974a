"""A unit of length that every map has: the distance at which preference similarity halves."""

import numpy as np
from scipy import fft

from ...core import Array, Measure
from ...core.stats import jackknife_error
from ..correlation import halving_distance
from ..resampling import block_ratio, block_sums, spatial_blocks

MAX_LINES = 256
"""Rows, and columns, that are read. More would only refine a mean of thousands of pairs."""
_BLOCK_SIDE = 5
"""In half distances."""
_MIN_BLOCKS_ACROSS = 3


def similarity_by_lag(values: Array) -> Array:
    """The autocorrelation along rows and columns, at 0, 1, 2... pixels, with the mean removed.

    A lag without a pair of values is NaN, and so is every lag of a constant field.
    """
    longest = max(values.shape)
    sums, pairs = np.zeros(longest), np.zeros(longest)
    known = values[np.isfinite(values)]
    if known.size == 0 or (known == known[0]).all():
        return np.full(longest, np.nan)
    mean = known.mean(dtype=np.result_type(known, np.float64))
    for lines in (values, values.T):
        lines = lines[np.isfinite(lines).any(axis=1)]
        lines = lines[:: -(-len(lines) // MAX_LINES)]
        valid = np.isfinite(lines)
        sums[: lines.shape[1]] += _lagged_sums(np.where(valid, lines - mean, 0))
        pairs[: lines.shape[1]] += _pairs(valid)
    covariance = sums / np.where(pairs > 0, pairs, np.nan)
    similarity: Array = covariance / (covariance[0] or np.nan)
    return similarity


def half_distance(similarity: Array) -> float:
    """The lag, in pixels, at which `similarity` first falls to one half; NaN if it never does."""
    return halving_distance(np.arange(1, len(similarity)), similarity[1:], chance=0)


def _pairs(valid: Array) -> Array:
    """At each lag, the pairs of valid pixels along the lines."""
    if valid.all():
        return len(valid) * np.arange(valid.shape[1], 0, -1)
    pairs: Array = np.rint(_lagged_sums(valid))
    return pairs


def _lagged_sums(lines: Array) -> Array:
    length = lines.shape[1]
    spectrum = fft.fft(lines, fft.next_fast_len(2 * length), axis=1)
    sums: Array = fft.ifft((spectrum.real**2 + spectrum.imag**2).sum(axis=0))[:length].real
    return sums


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
