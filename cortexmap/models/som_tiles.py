"""Kohonen's online rule on a torus, at a cost for each stimulus that does not grow with the sheet.

Units are stored in tiles of 8 x 8, so that every inner loop is 64 contiguous numbers. Each tile
knows how far its receptive fields have strayed from their units, which bounds their distance from a
stimulus. The search skips the tiles that cannot hold the winner, and so finds the true one.
"""

import math
from typing import Any

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from ..core import Array, wrapped
from ..core.compiling import compiled

SIDE = 8
AREA = SIDE * SIDE
REACH = 3
"""The neighborhood is cut at this many σ, where it has fallen to 1e-4."""

_NEVER_WINS = 1e15
_MIDDLE = np.float32((SIDE - 1) / 2)
_ROW, _COLUMN = np.divmod(np.arange(AREA, dtype=np.float32), SIDE)


class TiledSom:
    def __init__(
        self, size: int, dimensions: int, widths: tuple[float, float], learning_rate: float
    ) -> None:
        self._size = size
        count = -(-size // SIDE)
        # The units that pad the last tiles never win and never learn.
        padded = np.zeros((dimensions, count * SIDE, count * SIDE), np.float32)
        padded[2, size:] = padded[2, :, size:] = _NEVER_WINS
        tiles = padded.reshape(dimensions, count, SIDE, count, SIDE).transpose(1, 3, 0, 2, 4)
        self._tiles = aligned(tiles.shape, tiles).reshape(count, count, dimensions * AREA)
        self._stray = np.zeros((count, count), np.float32)
        self._reach = math.ceil(REACH * widths[0]), math.ceil(REACH * widths[1])
        along_x, along_y = _gains(size, widths[0], _COLUMN), _gains(size, widths[1], _ROW)
        gains = np.stack([learning_rate * along_x, along_y])
        self._gains = aligned(gains.shape, gains)

    def learn(self, stimuli: Array) -> Array:
        """Present (count, components) stimuli in turn, and give each winner's flat index."""
        winners = np.empty(len(stimuli), np.int64)
        # A tuple's length is known to the compiler, which can then keep a unit in registers.
        components = tuple(range(stimuli.shape[1]))
        state = self._tiles, self._stray, self._stray.max()
        _learn(*state, self._gains, self._reach, components, stimuli, winners)
        return winners

    def vectors(self) -> Array:
        """(component, row, column)."""
        count = len(self._tiles)
        tiles = self._tiles.reshape(count, count, -1, SIDE, SIDE).transpose(2, 0, 3, 1, 4)
        return tiles.reshape(-1, count * SIDE, count * SIDE)[:, : self._size, : self._size]


def _gains(size: int, width: float, within: Array) -> Array:
    """The neighborhood along one axis, by (is the last tile, tile's start - winner, unit)."""
    distance = np.abs(wrapped(np.arange(size)[:, None] + within, size))
    gain = np.exp(-((distance / width) ** 2)) * (distance <= math.ceil(REACH * width))
    return np.stack([gain, gain * (within <= (size - 1) % SIDE)])


def aligned(shape: tuple[int, ...], values: Array | float = 0) -> Array:
    """A float32 array that starts on a cache line, so that no vector load straddles two."""
    buffer = np.empty(math.prod(shape) + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    array = buffer[start : start + math.prod(shape)].reshape(shape)
    array[:] = values
    return array


@compiled
def _wrapped(offset: Any, period: Any) -> Any:
    return offset - period * np.rint(offset * (np.float32(1) / period))


@compiled
def _span(center: int, radius: int, size: int) -> tuple[int, int]:
    """The tiles along an axis with a unit within `radius`, as a range that may pass the end."""
    count = (size + SIDE - 1) // SIDE
    if 2 * radius + SIDE >= size:
        return 0, count
    low, high = center - radius, center + radius
    first = (low + size if low < 0 else low) // SIDE
    last = (high - size if high >= size else high) // SIDE
    return first, last + 1 + (count if last < first else 0)


@compiled
def _rank(value: Any) -> Any:
    """Positive floats sort as their bits do, and only an integer minimum is vectorized."""
    return np.float32(value).view(np.int32)


@compiled
def _learn(
    tiles: Array,
    stray: Array,
    farthest: Any,
    gains: Array,
    reach: tuple[int, int],
    components: tuple[int, ...],
    stimuli: Array,
    winners: Array,
) -> None:
    size = gains.shape[2]
    for index in range(len(stimuli)):
        stimulus: Any = to_fixed_tuple(stimuli[index], len(components))  # type: ignore[call-arg]
        column, row = _find_winner(tiles, stray, farthest, size, stimulus)
        winners[index] = row * size + column
        farthest = max(farthest, _update(tiles, stray, gains, reach, column, row, stimulus))


@compiled
def _find_winner(
    tiles: Array, stray: Array, farthest: Any, size: int, stimulus: tuple[Any, ...]
) -> tuple[int, int]:
    """The column and row of the unit nearest to the stimulus."""
    count, period = len(tiles), np.float32(size)
    column, row = min(int(stimulus[0]), size - 1), min(int(stimulus[1]), size - 1)
    # The tiles beside the stimulus come first, as their best unit limits how far others can lie.
    best, best_x, best_y = np.float32(1e35), 0, 0
    radius, seen_x, seen_y = SIDE // 2, (0, 0), (0, 0)
    for _ in range(2):
        across, down = _span(column, radius, size), _span(row, radius, size)
        for j in range(*down):
            ty = j - count if j >= count else j
            y = stimulus[1] - np.float32(ty * SIDE)
            outside_y = abs(_wrapped(y - _MIDDLE, period)) - _MIDDLE
            for i in range(*across):
                tx = i - count if i >= count else i
                x = stimulus[0] - np.float32(tx * SIDE)
                outside_x = abs(_wrapped(x - _MIDDLE, period)) - _MIDDLE
                gap_x = max(outside_x - stray[ty, tx], np.float32(0))
                gap_y = max(outside_y - stray[ty, tx], np.float32(0))
                seen = (seen_x[0] <= tx < seen_x[1]) & (seen_y[0] <= ty < seen_y[1])
                if seen | (gap_x * gap_x + gap_y * gap_y >= best):
                    continue
                least = _rank(best)
                for unit in range(AREA):
                    least = min(least, _distance(tiles, ty, tx, unit, stimulus, period))
                if least < _rank(best):
                    best, best_x, best_y = np.int32(least).view(np.float32), tx, ty
        radius, seen_x, seen_y = int(math.sqrt(best) + farthest) + 1, across, down
    nearest = np.iinfo(np.int64).max
    for unit in range(AREA):
        distance = _distance(tiles, best_y, best_x, unit, stimulus, period)
        nearest = min(nearest, distance * AREA + unit)
    return best_x * SIDE + nearest % SIDE, best_y * SIDE + nearest % AREA // SIDE


@compiled
def _distance(
    tiles: Array, ty: int, tx: int, unit: int, stimulus: tuple[Any, ...], period: Any
) -> Any:
    """The rank of one unit's squared distance from the stimulus."""
    x, y = stimulus[0] - np.float32(tx * SIDE), stimulus[1] - np.float32(ty * SIDE)
    dx = _wrapped(x - _COLUMN[unit] - tiles[ty, tx, unit], period)
    dy = _wrapped(y - _ROW[unit] - tiles[ty, tx, AREA + unit], period)
    square = dx * dx + dy * dy
    for component in range(2, len(stimulus)):
        difference = stimulus[component] - tiles[ty, tx, component * AREA + unit]
        square += difference * difference
    return _rank(square)


@compiled
def _update(
    tiles: Array,
    stray: Array,
    gains: Array,
    reach: tuple[int, int],
    column: int,
    row: int,
    stimulus: tuple[Any, ...],
) -> Any:
    """Move the winner's neighborhood toward the stimulus, and give its largest displacement."""
    count, size = len(tiles), gains.shape[2]
    period, farthest = np.float32(size), np.float32(0)
    across, down = _span(column, reach[0], size), _span(row, reach[1], size)
    for j in range(*down):
        ty = j - count if j >= count else j
        y = stimulus[1] - np.float32(ty * SIDE)
        last_y, start_y = int(ty == count - 1), ty * SIDE - row
        for i in range(*across):
            tx = i - count if i >= count else i
            x = stimulus[0] - np.float32(tx * SIDE)
            last_x, start_x = int(tx == count - 1), tx * SIDE - column
            most = np.int32(0)
            for unit in range(AREA):
                gain = gains[0, last_x, start_x, unit] * gains[1, last_y, start_y, unit]
                dx, dy = tiles[ty, tx, unit], tiles[ty, tx, AREA + unit]
                dx += gain * _wrapped(x - _COLUMN[unit] - dx, period)
                dy += gain * _wrapped(y - _ROW[unit] - dy, period)
                tiles[ty, tx, unit], tiles[ty, tx, AREA + unit] = dx, dy
                most = max(most, _rank(abs(dx)), _rank(abs(dy)))
            # A loop of their own, which the compiler gives wider vectors than one for everything.
            for unit in range(AREA):
                gain = gains[0, last_x, start_x, unit] * gains[1, last_y, start_y, unit]
                for component in range(2, len(stimulus)):
                    at = component * AREA + unit
                    tiles[ty, tx, at] += gain * (stimulus[component] - tiles[ty, tx, at])
            stray[ty, tx] = np.int32(most).view(np.float32)
            farthest = max(farthest, stray[ty, tx])
    return farthest
