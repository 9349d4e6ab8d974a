"""How well the maps from disjoint parts of the images agree."""

import numpy as np

from ..core import Array, Measure
from .replicates import from_replicates

FOLDS = 8


def deal_folds(sides: Array, kind: Array, rng: np.random.Generator) -> Array:
    """A fold for each image, with each `kind` of image spread evenly over the folds."""
    fewest = np.minimum(np.sum(sides == 1, axis=1), np.sum(sides == -1, axis=1))
    count = int(np.clip(np.median(fewest), 2, FOLDS))
    fold = np.empty(kind.size, int)
    fold[np.lexsort([rng.random(kind.size), kind])] = np.arange(kind.size) % count
    return fold


class FoldAgreement:
    """Gathers the covariance between the folds' maps, a run of units at a time."""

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

    def reliabilities(self) -> list[Measure]:
        """For each contrast, the correlation between two halves' maps, pooled over all splits."""
        means = self._products / np.maximum(self._products[:, -1:, -1:], 1)
        covariances = means[:, :-1, :-1] - means[:, :-1, -1:] * means[:, -1:, :-1]
        return [
            _split_half(covariance[np.ix_(kept, kept)])
            for covariance, kept in zip(covariances, self._whole, strict=True)
        ]


def _split_half(covariance: Array) -> Measure:
    folds = len(covariance)
    if folds < 2 or covariance.trace() <= 0:
        return Measure.withheld("there are too few images to split, or the map does not vary")

    def correlation(matrix: Array) -> float:
        own = matrix.trace() / len(matrix)
        shared = (matrix.sum() - matrix.trace()) / (matrix.size - len(matrix))
        half = shared + (own - shared) / (folds / 2)
        return float(max(shared / half, -1)) if half > 0 else -1.0

    others = [np.delete(np.delete(covariance, fold, 0), fold, 1) for fold in range(folds)]
    replicates = np.array([correlation(other) for other in others if folds > 2])
    return from_replicates(correlation(covariance), replicates, within=(-1, 1))
