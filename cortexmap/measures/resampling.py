"""Intervals that respect spatial correlation: whole blocks are left out, never single units."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core import Array, Measure
from ..core.bins import Bins
from ..core.stats import bounded, from_replicates
from .grid.raster import sum_blocks

_BLOCKS = 16


def spatial_blocks(places: ArrayLike, side: float | None = None, *, least: float = 0) -> Array:
    """A number from 0 for the block of each of the (2, count) places.

    Equal blocks of about `side` tile the places. Without a side there are about 16, or as many as
    fit with a side of `least`.
    """
    places = np.asarray(places)
    if places.size == 0:
        return np.zeros(0, np.intp)
    bins = Bins.tiling(places, side or least, most=np.inf if side else _BLOCKS)
    # Far fields of view leave most blocks empty, so those shrink until enough are filled.
    for _ in range(0 if side else 20):
        if bins.step.max() / 1.5 < least or np.unique(
            bins.index[:: bins.index.size // 5003 | 1]
        ).size >= min(_BLOCKS / 2, bins.index.size / 4):
            break
        bins = Bins.tiling(places, bins.step.max() / 1.5)
    index = bins.index
    if index.max() > 4 * index.size:
        return np.unique(index, return_inverse=True)[1]
    numbers: Array = (np.cumsum(np.bincount(index) > 0) - 1)[index]
    return numbers


def block_sums(labels: Array, *columns: Array) -> Array:
    """Each column's sum in each block that has a point, as (blocks, columns)."""
    labels = np.ravel(labels)
    used = np.bincount(labels) > 0
    return np.column_stack([np.bincount(labels, np.ravel(column))[used] for column in columns])


def jackknife(sums: Array, statistic: Callable[..., Any], **options: Any) -> Measure:
    """``statistic(*column totals)``, with a 95% interval from leaving out each block in turn.

    `sums` is (blocks, columns), and `statistic` must accept arrays. With fewer than four
    blocks there is no interval. `options` are the measure's other attributes.
    """
    totals = sums.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = float(statistic(*totals))
        others = np.asarray(statistic(*(totals - sums).T))
    return from_replicates(value, others, **options)


def block_mean(
    values: Array, labels: Array, *, weights: Array | None = None, **options: Any
) -> Measure:
    """The weighted mean of `values`, with a jackknife interval over the blocks in `labels`."""
    weights = np.ones(np.shape(values)) if weights is None else weights
    return jackknife(block_sums(labels, values * weights, weights), np.divide, **options)


def share_of(values: Array, blocks: Array) -> Measure:
    """The mean of values from 0 to 1, with an interval over `blocks` that stays in that range."""
    return bounded(block_mean(values, blocks), 0, 1)


def block_ratio(totals: Array, weights: Array, side: float, **options: Any) -> Measure:
    """Σ totals / Σ weights over two images, leaving out blocks of about `side` pixels."""
    # Summing small squares first leaves far fewer places to sort into blocks.
    step = max(int(side / 8), 1)
    totals, weights = (sum_blocks(image.astype(np.float32), step) for image in (totals, weights))
    used = np.nonzero(weights)
    sums = block_sums(spatial_blocks(used, side / step), totals[used], weights[used])
    return jackknife(sums, np.divide, **options)
