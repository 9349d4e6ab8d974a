"""A weighted sample that stands for all pairs of units, with as many near pairs as far ones.

It serves the statistics that no FFT gives, such as a mean absolute difference, and their intervals.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core import Array, Sheet
from .grid.surface import along_cortex
from .grid.units import neighbor_tree, periods, positions_of, separation
from .pairs import PAST_TIES
from .resampling import spatial_blocks

MAX_COMPLETE_PAIRS = 600_000
_FAR_PAIRS = 120_000
_PAIRS_IN_A_RING = 60_000
_INNER_SHARE = 1 / 6


@dataclass(frozen=True, eq=False)
class PairSample:
    """One entry for each pair. `first` and `second` are flat unit numbers."""

    first: Array
    second: Array
    distance: Array
    weight: Array
    """How many of the sheet's pairs each stands for; all 1 if the sample is complete."""
    blocks: Array
    """The spatial blocks of the two units, as first * `block_count` + second."""
    block_count: int
    spacing: float
    """The local spacing of the units."""

    def binned(self, edges: Array) -> "BinnedPairs":
        """Bin k holds the distances from edge k - 1 up to edge k; the last holds all beyond."""
        bins = np.zeros(self.distance.size, np.min_scalar_type(len(edges)))
        # With so few edges, counting them is several times as fast as a search.
        for edge in edges * PAST_TIES:
            bins += self.distance > edge
        return BinnedPairs(self, bins.astype(np.intp), len(edges) + 1)


@dataclass(frozen=True, eq=False)
class Means:
    """The mean of a value over the pairs of each bin; NaN for a bin with none."""

    mean: Array
    replicates: Array
    """(blocks, bins): the means without the pairs that touch each block in turn."""
    overall: float
    """The mean over all pairs, which is what every bin would hold with the positions shuffled."""
    overall_replicates: Array


@dataclass(frozen=True, eq=False)
class BinnedPairs:
    sample: PairSample
    bins: Array
    bin_count: int

    @cached_property
    def distance(self) -> Array:
        return self.means(self.sample.distance).mean

    def means(self, values: Array) -> Means:
        """Average one value for each pair, leaving out the pairs where it is NaN."""
        known = np.isfinite(values)
        if known.all():
            sums, weights = self._sums(values * self.sample.weight), self._weights
        else:
            sums = self._sums(np.where(known, values, 0) * self.sample.weight)
            weights = self._sums(known * self.sample.weight)
        # Every weight is about 1 or more, so less than a half is rounding.
        means, overall = (
            top / np.where(bottom > 0.5, bottom, np.nan)
            for top, bottom in ((sums, weights), (sums.sum(axis=1), weights.sum(axis=1)))
        )
        return Means(means[0], means[1:], float(overall[0]), overall[1:])

    def drawn(self, count: int, rng: np.random.Generator) -> list[Array]:
        """For each bin with pairs but the last, (2, pairs) units: all, or `count` at random."""
        drawn = []
        for number in range(self.bin_count - 1):
            inside = np.flatnonzero(self.bins == number)
            weight = self.sample.weight[inside]
            if inside.size > count or np.any(weight != weight[:1]):
                # Even steps through the weights draw no pair more often than need be.
                marks = (np.arange(count) + rng.random()) * weight.sum() / count
                inside = inside.take(np.searchsorted(np.cumsum(weight), marks), mode="clip")
            if inside.size:
                drawn.append(np.array([self.sample.first[inside], self.sample.second[inside]]))
        return drawn

    @cached_property
    def _weights(self) -> Array:
        return self._sums(self.sample.weight)

    @cached_property
    def _keys(self) -> Array:
        keys: Array = self.sample.blocks * self.bin_count + self.bins
        return keys

    def _sums(self, values: Array) -> Array:
        """(1 + blocks, bins): of every pair, and then without each block."""
        count = self.sample.block_count
        sums = np.bincount(self._keys, values, count**2 * self.bin_count).reshape(count, count, -1)
        touching = sums.sum(axis=0) + sums.sum(axis=1) - sums.diagonal().T
        total = sums.sum(axis=(0, 1))
        return np.vstack([total, total - touching])


def sample_pairs(sheet: Sheet, units: Array, rng: np.random.Generator) -> PairSample:
    """Pairs among two or more `units`: all of them if they are few.

    Otherwise far pairs are drawn at random, and each nearer ring of distances takes every pair
    among a random subset of the units, which grows as the ring shrinks.

    Parameters
    ----------
    sheet : Sheet
        Where the units are.
    units : ndarray of int
        Their flat numbers, in rising order.
    rng : numpy.random.Generator
        Draws the pairs.

    Returns
    -------
    PairSample
        With distances in the sheet's length unit, and on a surface along its cortex.
    """
    total = units.size * (units.size - 1) / 2
    # The nearest ring needs the most units, but a huge sheet has more than even that one needs.
    needed = int(max(2 * np.sqrt(_PAIRS_IN_A_RING * units.size), _FAR_PAIRS))
    chosen = units[rng.choice(units.size, min(units.size, needed), replace=False)]
    places, period, spacing = positions_of(sheet, chosen), periods(sheet), sheet.unit_spacing
    if total <= MAX_COMPLETE_PAIRS:
        pairs = np.array(np.triu_indices(chosen.size, 1))
    else:
        first = rng.integers(chosen.size, size=_FAR_PAIRS)
        pairs = np.array([first, (first + rng.integers(1, chosen.size, first.size)) % chosen.size])
    weight, rings = total / pairs.shape[1], []
    while True:
        distance = separation(places.take(pairs[0], axis=1), places.take(pairs[1], axis=1), period)
        reach = _inner_reach(distance, spacing) if weight > 1 else None
        outer = distance > (-1 if reach is None else reach)
        kept = np.flatnonzero(outer)
        rings.append((*pairs.take(kept, axis=1), distance[kept], np.full(kept.size, weight)))
        if reach is None:
            break
        share = min(np.sqrt(_PAIRS_IN_A_RING / (weight * (outer.size - kept.size))), 1)
        count = min(round(share * units.size), chosen.size)
        pairs = neighbor_tree(places[:, :count], period).query_pairs(reach, output_type="ndarray").T
        weight = total / (count * (count - 1) / 2)
    first, second, distance, weights = map(np.concatenate, zip(*rings, strict=True))
    distance, block = along_cortex(sheet, distance), spatial_blocks(places)
    count = int(block.max()) + 1
    blocks = block[first] * count + block[second]
    return PairSample(chosen[first], chosen[second], distance, weights, blocks, count, spacing)


def _inner_reach(distance: Array, spacing: float) -> float | None:
    """The radius of the next ring inwards, or None if these pairs reach the nearest neighbors."""
    if distance.size == 0:
        return None
    reach = float(np.quantile(distance[::8], _INNER_SHARE)) * PAST_TIES
    return reach if reach > 0.4 * spacing and np.mean(distance <= reach) < 0.6 else None
