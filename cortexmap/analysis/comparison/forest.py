"""One number's posterior from simulations, by a random forest (quantile regression)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...core import Array

FOLDS = 5
TREES = 40
"""For each fold."""
NEAR_END = 0.05
"""An interval that comes this near to an end of a range reaches it, where no run lies."""


@dataclass(frozen=True, eq=False)
class Forest:
    """Each fold learns from the other folds' runs. A subject is put to all of them."""

    targets: Array
    """One for each run."""
    folds: list["_Fold"]
    held_out: Array
    """(state, run, 3): each run's mean, low and high, from the fold that never saw it."""
    shares: bool
    """Whether the targets are shares of a range, from 0 to 1."""

    @classmethod
    def train(cls, summaries: Array, targets: Array, seed: int, *, shares: bool = False) -> Self:
        """`summaries` is (state, run, statistic) and `targets` (state, run)."""
        states, runs, _ = summaries.shape
        rows, flat = summaries.reshape(states * runs, -1), targets.ravel()
        # Both states of a run share a fold, or each would give away the other.
        fold_of = np.tile(np.random.default_rng(seed).permutation(runs) % FOLDS, states)
        folds, held_out = [], np.empty((flat.size, 3))
        for number in range(FOLDS):
            unseen = fold_of == number
            folds.append(_Fold(rows, flat, ~unseen, seed))
            held_out[unseen] = _mean_and_interval(flat, folds[-1].weights(rows[unseen]), shares)
        return cls(flat, folds, held_out.reshape(states, runs, 3), shares)

    def estimate(self, summary: Array) -> Array:
        """The mean, and the ends of the 95% interval."""
        weights = np.mean([fold.weights(summary[None]) for fold in self.folds], axis=0)
        return np.asarray(_mean_and_interval(self.targets, weights, self.shares)[0])

    @property
    def errors(self) -> Array:
        """The held-out root mean square error, for each state."""
        misses = self.held_out[..., 0] - self.targets.reshape(self.held_out.shape[:2])
        return np.asarray(np.sqrt(np.mean(misses**2, axis=1)))

    @property
    def coverage(self) -> float:
        """The share of held-out intervals that hold the truth."""
        _, low, high = self.held_out.reshape(-1, 3).T
        return float(np.mean((low <= self.targets) & (self.targets <= high)))


class _Fold:
    def __init__(self, rows: Array, targets: Array, seen: Array, seed: int) -> None:
        from sklearn.ensemble import RandomForestRegressor
        from sklearn.impute import SimpleImputer
        from sklearn.linear_model import RidgeCV
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        self.seen = seen
        # Trees cut along one statistic at a time, so they gain from a linear mix of them all.
        self.linear: Any = make_pipeline(SimpleImputer(), StandardScaler(), RidgeCV())
        self.linear.fit(rows[seen], targets[seen])
        self.trees: Any = RandomForestRegressor(
            TREES, min_samples_leaf=5, max_features=0.6, random_state=seed % 2**32
        )
        self.trees.fit(self._extended(rows[seen]), targets[seen])
        self.leaves = self.trees.apply(self._extended(rows[seen]))

    def weights(self, rows: Array) -> Array:
        """(row, simulation): each tree shares a weight among the simulations in the row's leaf."""
        together = self.trees.apply(self._extended(rows))[:, None] == self.leaves
        weights = np.zeros((len(rows), self.seen.size))
        weights[:, self.seen] = (together / together.sum(axis=1, keepdims=True)).mean(axis=2)
        return weights

    def _extended(self, rows: Array) -> Array:
        return np.column_stack([rows, self.linear.predict(rows)])


def _mean_and_interval(targets: Array, weights: Array, shares: bool) -> Array:
    ends = [np.quantile(targets, [0.025, 0.975], weights=w, method="inverted_cdf") for w in weights]
    low, high = np.transpose(ends)
    if shares:
        low, high = np.where(low < NEAR_END, 0, low), np.where(high > 1 - NEAR_END, 1, high)
    return np.column_stack([weights @ targets, low, high])
