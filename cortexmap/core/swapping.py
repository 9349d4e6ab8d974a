"""Swap the units' positions until correlated units lie close, after Margalit et al. 2024.

Swaps leave the set of distances as it is, so lowering TDANN's relative loss is raising the sum over
pairs of correlation × closeness, with closeness = 1/(1 + distance). Units swap within small groups,
drawn from squares that shrink from sweep to sweep. The units outside a group pull on it too, summed
over the cells of a coarse grid, so that the squares leave no trace on the sheet.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .bins import spacing_of
from .compiling import compiled
from .errors import UsageError
from .stats import principal_axes
from .types import Array, Progress, no_progress

GROUP = 256
"""The most units that swap among each other at once."""
COMPONENTS = 128
"""Correlations over more stimuli than this are those within the leading principal components."""
_CELLS = 24
"""Along the side of all that pulls on a group."""
_ANCHORS = 512
_NEAREST = 8
_LEAST_GAIN = 1e-5


def swap_positions(
    responses: Array,
    positions: Array,
    *,
    neighborhood: float | None = None,
    length_scale: float | None = None,
    sweeps: int = 24,
    seed: int | np.random.Generator = 0,
    progress: Progress = no_progress,
) -> Array:
    """A permutation of the positions that brings correlated units close.

    Parameters
    ----------
    responses : ndarray
        (stimuli, units). A unit that is constant, or not finite, correlates with none.
    positions : ndarray
        (units, 2), where the units start.
    neighborhood : float, optional
        Two units swap only within a square of this width, and only pairs closer than it count,
        which keeps a coarse order such as retinotopy. Left out, the whole sheet.
    length_scale : float, optional
        The distance at which closeness has halved; TDANN's is 1 mm. Left out, the units' spacing.
    sweeps : int
        How often each unit looks for its best swap. The time is in proportion to sweeps × units.
    seed : int or Generator
    progress : callable, optional

    Returns
    -------
    ndarray of int
        `order`, such that ``positions[order]`` are the units' new positions.
    """
    if np.ndim(responses) != 2 or np.shape(positions) != (np.shape(responses)[1], 2):
        raise UsageError(
            f"The responses have shape {np.shape(responses)} and the positions "
            f"{np.shape(positions)}; they must be (stimuli, units) and (units, 2)."
        )
    if not np.isfinite(positions).all():
        raise UsageError("Some positions are not finite. Leave those units out.")
    if not all(length is None or length > 0 for length in (neighborhood, length_scale)):
        raise UsageError("`neighborhood=` and `length_scale=` must be positive, or left out.")
    order = np.arange(len(positions))
    if len(order) < 2 or not np.ptp(positions, axis=0).any():
        return order
    rng = np.random.default_rng(seed)
    spacing = spacing_of(np.transpose(positions))
    places = ((positions - np.min(positions, axis=0)) / spacing).astype(np.float32)
    reach = np.inf if neighborhood is None else neighborhood / spacing
    scale = 1.0 if length_scale is None else length_scale / spacing
    profiles = _profiles(responses, rng)
    if neighborhood is None and len(order) > 2 * _NEAREST:
        order[_in_strips(places)] = _in_strips(_unfolded(profiles, rng))
    sheet = _Sheet(profiles, places, order, reach, scale)
    widest = min(reach, 2 * places.max())
    narrowest = min(widest, np.sqrt(GROUP) * 0.95)
    for sweep, width in enumerate(np.geomspace(widest, narrowest, sweeps)):
        for group in _groups(places, width, rng):
            sheet.improve(group)
        progress(sweep + 1, sweeps)
    return np.argsort(sheet.unit_at)


def _profiles(responses: Array, rng: np.random.Generator) -> Array:
    """(units, components), whose dot products are the correlations."""
    profiles = np.array(np.transpose(responses), np.float32, order="C")
    profiles[~np.isfinite(profiles).all(axis=1) | (profiles == profiles[:, :1]).all(axis=1)] = 0
    profiles -= profiles.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", profiles, profiles, dtype=float))
    profiles /= np.where(lengths > 0, lengths, 1)[:, None]
    reduced: Array = profiles @ principal_axes(profiles, COMPONENTS, rng)
    return reduced


def _unfolded(profiles: Array, rng: np.random.Generator) -> Array:
    """(units, 2): a Laplacian eigenmap. From a random start, swaps leave folds in the sheet.

    The graph links each unit to its most correlated among a sample.
    """
    anchors = profiles[rng.permutation(len(profiles))[:_ANCHORS]]
    parts = np.array_split(profiles, 1 + len(profiles) // 4096)
    links = np.vstack(
        [np.argpartition(part @ anchors.T, -_NEAREST)[:, -_NEAREST:] for part in parts]
    )
    shared = np.zeros((len(anchors), len(anchors)))
    for column in links.T:
        np.add.at(shared, (column[:, None], links), 1)
    # A faint link between all keeps the graph in one piece.
    shared += 1e-4 * shared.mean()
    root = np.sqrt(shared.sum(axis=1, keepdims=True))
    modes = np.linalg.eigh(shared / root / root.T)[1][:, [-2, -3]] / root
    plane = modes[links].mean(axis=1) @ [1, 1j]
    # On a square sheet the two modes mix freely. This turn puts the corners on the diagonals.
    plane *= np.exp(-1j * np.angle(-np.sum(plane**4)) / 4)
    return np.column_stack([plane.real, plane.imag])


def _in_strips(points: Array) -> Array:
    """The order of the points: in strips of equal count across x, and by y within each."""
    strip = np.argsort(np.argsort(points[:, 0], kind="stable")) // math.isqrt(len(points))
    return np.lexsort((points[:, 1], strip))


def _groups(places: Array, width: float, rng: np.random.Generator) -> Iterator[Array]:
    """Every place once: the squares of a shifted grid, with the crowded ones split at random."""
    shift = rng.uniform(0, width, 2) * (width <= places.max())
    column, row = ((places + shift) // width).astype(int).T
    square = row * (column.max() + 1) + column
    order = np.lexsort((rng.random(len(square)), square))
    squares = np.split(order, np.flatnonzero(np.diff(square[order])) + 1)
    for index in rng.permutation(len(squares)):
        yield from np.array_split(squares[index], -(-len(squares[index]) // GROUP))


class _Sheet:
    """Which unit is at each place, and the sum of the profiles in each cell of a coarse grid."""

    def __init__(
        self, profiles: Array, places: Array, unit_at: Array, reach: float, scale: float
    ) -> None:
        self.unit_at = unit_at
        self._profiles, self._places, self._reach, self._scale = profiles, places, reach, scale
        self._width = max(min(3 * reach, float(places.max())) / _CELLS, 2.0)
        squares = (places // self._width).astype(int)
        self._grid = np.full(squares.max(axis=0) + 1, -1)
        filled, self._cell, counts = np.unique(
            squares, axis=0, return_inverse=True, return_counts=True
        )
        self._grid[tuple(filled.T)] = np.arange(len(filled))
        self._sums = np.zeros((len(filled), profiles.shape[1]), np.float32)
        self._centers = np.zeros((len(filled), 2), np.float32)
        _add_rows(self._sums, self._cell, profiles[unit_at])
        _add_rows(self._centers, self._cell, places / counts[self._cell, None].astype(np.float32))

    def improve(self, group: Array) -> None:
        """Swap the units at these places among each other."""
        units, places, cells = self.unit_at[group], self._places[group], self._cell[group]
        profiles = self._profiles[units]
        _add_rows(self._sums, cells, -profiles)
        near = self._cells_near(places)
        kernel = float(self._scale), float(self._scale / (self._scale + self._reach))
        closeness = _closeness(places, places, 0.0, *kernel)
        np.fill_diagonal(closeness, 0)
        # The mean squared distance of a cell's units from its center is width²/6.
        to_cells = _closeness(places, self._centers[near], self._width**2 / 6, *kernel)
        correlation = profiles @ profiles.T
        pull = profiles @ (closeness @ profiles + to_cells @ self._sums[near]).T
        pull -= correlation.diagonal()[:, None] * closeness
        np.fill_diagonal(correlation, 0)
        place_of = _swap_greedily(pull, correlation, closeness)
        self.unit_at[group[place_of]] = units
        _add_rows(self._sums, cells[place_of], profiles)

    def _cells_near(self, places: Array) -> Array:
        bounds = np.array([places.min(axis=0) - self._reach, places.max(axis=0) + self._reach])
        low, high = (bounds / self._width).clip(0, self._grid.shape).astype(int)
        cells = self._grid[low[0] : high[0] + 1, low[1] : high[1] + 1]
        return cells[cells >= 0]


@compiled
def _add_rows(sums: Any, rows: Any, values: Any) -> None:
    for i in range(len(rows)):
        for j in range(values.shape[1]):
            sums[rows[i], j] += values[i, j]


@compiled
def _closeness(first: Any, second: Any, blur: float, scale: float, least: float) -> Any:
    """1/(1 + distance/scale), less its value `least` at the end of its reach, and 0 beyond."""
    closeness = np.empty((len(first), len(second)), np.float32)
    x, y = second[:, 0].copy(), second[:, 1].copy()
    half, floor, extra = np.float32(scale), np.float32(least), np.float32(blur)
    for i in range(len(first)):
        for j in range(len(second)):
            dx, dy = first[i, 0] - x[j], first[i, 1] - y[j]
            value = half / (half + np.sqrt(dx * dx + dy * dy + extra)) - floor
            closeness[i, j] = max(value, np.float32(0))
    return closeness


@compiled
def _swap_greedily(pull: Any, correlation: Any, closeness: Any) -> Any:
    """Give each unit in turn its best swap, if that gains. Unit i starts at place i.

    `pull[unit, place]` is the sum over the other units of correlation × closeness to that place.
    """
    count = len(pull)
    place_of = np.arange(count)
    change = np.empty(count, np.float32)
    for a in range(count):
        here, best, partner = place_of[a], _LEAST_GAIN, a
        for b in range(count):
            there = place_of[b]
            gain = pull[a, there] + pull[b, here] - pull[a, here] - pull[b, there]
            gain += 2 * correlation[a, b] * closeness[here, there]
            if gain > best:
                best, partner = gain, b
        if partner == a:
            continue
        there = place_of[partner]
        place_of[a], place_of[partner] = there, here
        for place in range(count):
            change[place] = closeness[there, place] - closeness[here, place]
        for unit in range(count):
            weight = correlation[a, unit] - correlation[partner, unit]
            for place in range(count):
                pull[unit, place] += weight * change[place]
    return place_of
