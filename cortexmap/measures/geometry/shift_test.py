"""How two maps on one sheet relate, and how they would by chance.

Sliding one map over the other breaks their relation, and keeps each one's own smoothness.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core import Array, Measure
from ..resampling import block_ratio

SHIFTS = 199
MAX_POINTS = 3000
"""The places read at each shift. They bound the test's cost, and a little of its power."""


@dataclass(frozen=True, eq=False)
class Pairing:
    """The weighted mean of ``score(first, second)`` over the places where both have a value."""

    first: Array
    second: Array
    score: Callable[[Array, Array], Array]
    weight: Array
    """Each place's weight, which belongs to `first`; 0 where that has no value."""
    second_weight: Array
    """A further factor, which moves with `second`; 0 where that has no value."""

    @cached_property
    def weights(self) -> Array:
        weights: Array = self.weight * self.second_weight
        return weights

    @cached_property
    def scores(self) -> Array:
        """0 where there is no weight."""
        return np.where(self.weights > 0, self.score(self.first, self.second), 0)

    @cached_property
    def mean(self) -> float:
        total = float(self.weights.sum(dtype=np.float64))
        weighted = float((self.scores * self.weights).sum(dtype=np.float64))
        return weighted / total if total else np.nan

    def measure(self, test: "ShiftTest", block_side: float, unit: str = "") -> Measure:
        """The mean, with an interval over blocks and the chance level of its `shifted` test."""
        totals = self.scores * self.weights
        return block_ratio(
            totals, self.weights, block_side, chance=test.chance, p=test.p, unit=unit
        )

    def shifted(self, rng: np.random.Generator) -> "ShiftTest":
        """The same mean after random shifts of `second`, which wraps around its valid box."""
        rows, columns = (np.flatnonzero((self.second_weight > 0).any(axis=a)) for a in (1, 0))
        box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        first, weight = self.first[box], self.weight[box]
        height, width = weight.shape
        places = np.flatnonzero(weight > 0)
        if places.size > MAX_POINTS:
            places = places[rng.choice(places.size, MAX_POINTS, replace=False)]
        row, column = np.divmod(places, width)
        shifts = rng.integers(0, weight.shape, (SHIFTS + 1, 2))
        shifts[0] = 0
        # Each row and column wraps once, since a remainder at every place is slow.
        moved = ((np.arange(height) + shifts[:, :1]) % height * width).take(row, axis=1)
        moved += ((np.arange(width) + shifts[:, 1:]) % width).take(column, axis=1)
        weights = weight[row, column] * self.second_weight[box].ravel()[moved]
        scores = self.score(first[row, column], self.second[box].ravel()[moved])
        totals = weights.sum(axis=1)
        sums = np.where(weights > 0, scores * weights, 0).sum(axis=1)
        return ShiftTest(sums / np.where(totals > 0, totals, np.nan), scores[1:], weights[1:])


@dataclass(frozen=True, eq=False)
class ShiftTest:
    """A `Pairing` at a sample of its places."""

    means: Array
    """Without a shift, and then for each shift; NaN where the maps no longer overlap."""
    scores: Array
    weights: Array
    """`scores` and `weights` are (shifts, places)."""

    @property
    def chance(self) -> float:
        null = self._null
        return float(null.mean()) if null.size else np.nan

    @property
    def p(self) -> float:
        """Two-sided. It is at least 1 / (`SHIFTS` + 1)."""
        observed = abs(self.means[0] - self.chance)
        if not np.isfinite(observed):
            return 1.0
        as_far = np.abs(self._null - self.chance) >= observed - 1e-6
        return float((1 + as_far.sum()) / (1 + as_far.size))

    @property
    def _null(self) -> Array:
        null: Array = self.means[1:][np.isfinite(self.means[1:])]
        return null
