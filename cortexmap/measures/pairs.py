"""Sums over all pairs of units, by distance, in time near linear in the number of units."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import islice

import numpy as np
from scipy import fft

from ..core import Array, Sheet
from ..core.bins import Bins
from .grid.surface import along_cortex
from .grid.units import (
    lattice_bins,
    periods,
    pooled_bins,
    positions_of,
    separation,
)

MAX_LISTED_UNITS = 4096
"""Up to this many scattered units are paired one by one. More are pooled into small bins."""
PAST_TIES = 1.000_013
"""Moves an edge just past a lattice's distance, so that rounding does not split equal pairs."""
_EVEN_BINS = 12
_BIN_GROWTH = 1.09
_ROWS_AT_ONCE = 256
_PATTERNS_AT_ONCE = 4096


class Pairs(ABC):
    """All unordered pairs of distinct units, in contiguous bins from the smallest distance."""

    distance: Array
    """The mean distance of each bin's pairs."""
    count: Array
    edges: Array
    """The distances between one bin and the next."""
    bin_size: float | None = None
    """If set, units were pooled into bins of this side, whose distance sorts their pairs."""

    def products(self, patterns: Iterable[Array]) -> Array:
        """Each bin's sum of p[i] * p[j], over its pairs and over real patterns p on the units."""
        sums: Array = self.products_by_group(((0, pattern) for pattern in patterns), 1)[0]
        return sums

    @abstractmethod
    def products_by_group(self, patterns: Iterable[tuple[int, Array]], groups: int) -> Array:
        """(groups, bins): `products`, of patterns that come with their groups' numbers."""


def pairs_by_distance(sheet: Sheet, units: Array, *, max_bins: int | None = None) -> Pairs:
    """Every pair among some units, by distance.

    Parameters
    ----------
    sheet : Sheet
        Where the units are.
    units : ndarray of int
        Their flat numbers, in rising order.
    max_bins : int, optional
        A grid or lattice is exact unless it has more places than this.

    Returns
    -------
    Pairs
        With distances in the sheet's length unit, and on a surface along its cortex.
    """
    pairs = _flat_pairs(sheet, units, max_bins)
    pairs.distance, pairs.edges = (
        along_cortex(sheet, one) for one in (pairs.distance, pairs.edges)
    )
    return pairs


def _flat_pairs(sheet: Sheet, units: Array, max_bins: int | None) -> Pairs:
    grid = lattice_bins(sheet, units)
    if grid is None and units.size <= MAX_LISTED_UNITS:
        return _ListedPairs(sheet, units)
    if grid is None:
        spacing, most = sheet.unit_spacing, max(2 * units.size, 512**2)
        grid = pooled_bins(sheet, units, spacing, max_bins=most)
        # Where most units have a bin to themselves they lie near a lattice, and are read like one.
        if np.sum(grid.total() == 1) < units.size / 2:
            # Bins of about six units, or finer ones while those cost little.
            side = spacing * np.clip(np.sqrt(units.size) / 96, 1, 2.5)
            grid = pooled_bins(sheet, units, side, max_bins=most)
    elif max_bins is not None and np.prod(grid.shape) > max_bins:
        side = np.ceil(np.sqrt(np.prod(grid.shape) / max_bins)) * grid.step.min()
        grid = pooled_bins(sheet, units, side, max_bins=max_bins)
    return _BinnedUnitPairs(
        grid, sheet.periodic, None if grid.exact else positions_of(sheet, units)
    )


def bin_edges(spacing: float, farthest: float) -> Array:
    """The edges between bins, one `spacing` apart at first and then ever wider."""
    even = (np.arange(_EVEN_BINS) + 0.5) * PAST_TIES
    wider = int(np.log(max(farthest / spacing / even[-1], 1)) / np.log(_BIN_GROWTH))
    edges: Array = spacing * np.r_[even, even[-1] * _BIN_GROWTH ** np.arange(1, wider)]
    return edges


class _BinnedUnitPairs(Pairs):
    """By FFT: the sum over pairs at one displacement is the pattern's autocorrelation there."""

    def __init__(self, grid: Bins, periodic: bool, places: Array | None) -> None:
        """`places` are the units' own, if they do not lie at the centers of the `grid`."""
        self._grid = grid
        self._padded = [
            side if periodic else fft.next_fast_len(2 * side - 1, real=True) for side in grid.shape
        ]
        counts = grid.total()
        down, across = (
            np.arange(side // 2 + 1) * step
            for side, step in zip(self._padded, grid.step, strict=True)
        )
        distance = np.hypot(down[:, None], across)
        spacing = float(grid.step.min())
        edges = bin_edges(spacing, distance.max())
        self._bins = np.searchsorted(edges, distance.ravel())
        pairs = np.rint(self._by_lag(self._power(counts.astype(float)), grid.index.size)).ravel()
        if places is not None:
            self.bin_size = float(np.sqrt(grid.step.prod()))
            squares = distance.ravel() ** 2 + self._offset_squares(places) / np.maximum(pairs, 1)
            distance = np.sqrt(np.maximum(squares, 0))
        count = np.bincount(self._bins, pairs)
        self._filled = np.flatnonzero(count)
        self.edges = edges[self._filled[:-1]]
        self.count = count[self._filled].astype(np.int64)
        self.distance = np.bincount(self._bins, pairs * distance.ravel())[self._filled] / self.count

    def _offset_squares(self, places: Array) -> Array:
        """By lag, what the units' offsets in their bins add to the sum of squared distances."""
        grid, added = self._grid, np.zeros(self._padded)
        counts = fft.rfft2(grid.total(), self._padded)
        for axis, index in enumerate(np.divmod(grid.index, grid.shape[1])):
            offsets = places[axis] - grid.start[axis] - index * grid.step[axis]
            once, twice = (fft.rfft2(grid.total(offsets**power), self._padded) for power in (1, 2))
            lag = fft.fftfreq(self._padded[axis], 1 / self._padded[axis]) * grid.step[axis]
            # With offsets a and b, (lag + b - a)² = lag² + 2 lag (b - a) + (b - a)².
            apart = fft.irfft2(2j * (counts.conj() * once).imag, self._padded)
            added += 2 * np.expand_dims(lag, 1 - axis) * apart
            added += fft.irfft2(2 * ((counts.conj() * twice).real - abs(once) ** 2), self._padded)
        return self._folded(added).ravel()

    def products_by_group(self, patterns: Iterable[tuple[int, Array]], groups: int) -> Array:
        power, own = np.zeros((groups, self._padded[0], self._padded[1] // 2 + 1)), np.zeros(groups)
        for group, pattern in patterns:
            power[group] += self._power(self._grid.quick_total(pattern))
            own[group] += float(np.square(pattern).sum())
        by_lag = map(self._by_lag, power, own)
        return np.array([np.bincount(self._bins, one.ravel())[self._filled] for one in by_lag])

    def _power(self, image: Array) -> Array:
        # Rows first, so that the rows of padding are never transformed.
        rows = fft.rfft(image, self._padded[1], axis=1)
        power: Array = np.abs(fft.fft(rows, self._padded[0], axis=0, overwrite_x=True))
        return np.square(power, out=power)

    def _by_lag(self, power: Array, own: float) -> Array:
        """Sums over unordered pairs by |dy| and |dx|, less each unit's `own` product."""
        lags: Array = fft.irfft2(power, self._padded)
        lags[0, 0] -= own
        return self._folded(lags)

    def _folded(self, lags: Array) -> Array:
        for side in self._padded:
            lags[1 : (side + 1) // 2] += lags[: side // 2 : -1]
            lags = lags[: side // 2 + 1].T
        return lags / 2


class _ListedPairs(Pairs):
    """A few rows of pairs at a time, for a small set of scattered units."""

    def __init__(self, sheet: Sheet, units: Array) -> None:
        places, period = positions_of(sheet, units), periods(sheet)
        edges = bin_edges(sheet.unit_spacing, float(np.hypot(*np.ptp(places, axis=1))))
        self._unused = edges.size + 1
        self._bins: dict[int, Array] = {}
        count, length = np.zeros((2, self._unused + 1))
        for start in range(0, units.size, _ROWS_AT_ONCE):
            rows = places[:, start : start + _ROWS_AT_ONCE, None]
            distance = separation(rows, places[:, None, start:], period)
            bins = np.searchsorted(edges, distance)
            bins[np.tril_indices(len(bins))] = self._unused
            self._bins[start] = bins.ravel().astype(np.min_scalar_type(self._unused))
            count += self._binned(start, None)
            length += self._binned(start, distance.ravel())
        self._filled = np.flatnonzero(count[:-1])
        self.edges = edges[self._filled[:-1]]
        self.count = count[self._filled].astype(np.int64)
        self.distance = length[self._filled] / self.count

    def _binned(self, start: int, values: Array | None) -> Array:
        return np.bincount(self._bins[start], values, minlength=self._unused + 1)

    def products_by_group(self, patterns: Iterable[tuple[int, Array]], groups: int) -> Array:
        sums, remaining = np.zeros((groups, self._unused + 1)), iter(patterns)
        while batch := list(islice(remaining, _PATTERNS_AT_ONCE)):
            for group in {number for number, _ in batch}:
                stack = np.array([one for number, one in batch if number == group], np.float32)
                for start in self._bins:
                    block = stack[:, start : start + _ROWS_AT_ONCE].T @ stack[:, start:]
                    sums[group] += self._binned(start, block.ravel())
        return sums[:, self._filled]
