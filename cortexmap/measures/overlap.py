"""Whether two categories are served by the same units, or by the same parts of the sheet."""

import numpy as np

from ..core import Array


def dice(selective: Array) -> Array:
    """For (maps, units) booleans, each pair's shared units over their mean count; NaN for none."""
    rows = selective.astype(np.float32)
    counts = selective.sum(axis=1)
    return _over_mean_count(rows @ rows.T, counts)


def dice_by_chance(selective: Array) -> Array:
    """The mean of `dice` if each map's selective units were placed independently."""
    counts = selective.sum(axis=1).astype(float)
    return _over_mean_count(np.outer(counts, counts) / selective.shape[1], counts)


def _over_mean_count(shared: Array, counts: Array) -> Array:
    mean = np.add.outer(counts, counts) / 2
    ratio: Array = shared / np.where(np.outer(counts > 0, counts > 0), mean, np.nan)
    return ratio


def window_overlap(selective: Array, windows: Array) -> Array:
    """TDANN's (1 + Spearman's rho) / 2 between the shares of selective units in each window."""
    shares = [np.bincount(windows, row) / np.bincount(windows) for row in selective]
    ranks = np.array([_ranks(share) for share in shares])
    ranks -= ranks.mean(axis=1, keepdims=True)
    length = np.linalg.norm(ranks, axis=1, keepdims=True)
    ranks /= np.where(length > 0, length, np.nan)
    overlap: Array = (1 + ranks @ ranks.T) / 2
    return overlap


def _ranks(values: Array) -> Array:
    """Ties share their mean rank. scipy.stats has this, but takes longer to import than we run."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Array = (np.cumsum(counts) - (counts - 1) / 2)[index]
    return ranks
