"""Kohonen's online rule on a torus, at a cost for each stimulus that does not grow with the sheet.

Units are stored in tiles of 8 x 8, so that every inner loop is 64 contiguous numbers. Each tile
knows how far its receptive fields have strayed from their units, which bounds their distance from a
stimulus. The search skips the tiles that cannot hold the winner, and so finds the true one.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from ..core import Array
from .torus import wrap

SIDE = 8
AREA = SIDE * SIDE
REACH = 3
"""The neighborhood is cut at this many σ, where it has fallen to 1e-4."""

_NEVER_WINS = 1e15
_MIDDLE = np.float32((SIDE - 1) / 2)
_ROW, _COLUMN = np.divmod(np.arange(AREA, dtype=np.float32), SIDE)
_Function = TypeVar("_Function", bound=Callable[..., Any])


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
        self._tiles = np.ascontiguousarray(tiles).reshape(count, count, dimensions, AREA)
        self._stray = np.zeros((count, count), np.float32)
        self._reach = math.ceil(REACH * widths[0]), math.ceil(REACH * widths[1])
        along_x, along_y = _gains(size, widths[0], _COLUMN), _gains(size, widths[1], _ROW)
        self._gains = np.stack([learning_rate * along_x, along_y])

    def learn(self, stimuli: Array) -> Array:
        """Present (count, components) stimuli in turn, and give each winner's flat index."""
        winners = np.empty(len(stimuli), np.int64)
        state = self._tiles, self._stray, self._stray.max()
        _learn(*state, self._gains, self._reach, stimuli, winners, np.empty(AREA, np.float32))
        return winners

    def vectors(self) -> Array:
        """(component, row, column)."""
        count, _, dimensions, _ = self._tiles.shape
        tiles = self._tiles.reshape(count, count, dimensions, SIDE, SIDE).transpose(2, 0, 3, 1, 4)
        return tiles.reshape(dimensions, count * SIDE, -1)[:, : self._size, : self._size]


def _gains(size: int, width: float, within: Array) -> Array:
    """The neighborhood along one axis, by (is the last tile, tile's start - winner, unit)."""
    distance = np.abs(wrap(np.arange(size)[:, None] + within, size))
    gain = np.exp(-((distance / width) ** 2)) * (distance <= math.ceil(REACH * width))
    return np.stack([gain, gain * (within <= (size - 1) % SIDE)]).astype(np.float32)


def _compiled(function: _Function) -> _Function:
    return cast(_Function, numba.njit(fastmath=True, cache=True, error_model="numpy")(function))


@_compiled
def _wrapped(offset: Any, period: Any) -> Any:
    return offset - period * np.rint(offset * (np.float32(1) / period))


@_compiled
def _span(center: int, radius: int, size: int) -> tuple[int, int]:
    """The first tile along an axis with a unit within `radius`, and the number of such tiles."""
    count = (size + SIDE - 1) // SIDE
    if 2 * radius + SIDE >= size:
        return 0, count
    low, high = center - radius, center + radius
    first = (low + size if low < 0 else low) // SIDE
    last = (high - size if high >= size else high) // SIDE
    return first, last - first + 1 + (count if last < first else 0)


@_compiled
def _rank(value: Any) -> Any:
    """Floats of one sign sort as their bits do, and an integer minimum or maximum is vectorized."""
    return np.float32(value).view(np.int32)


@_compiled
def _learn(
    tiles: Array,
    stray: Array,
    farthest: Any,
    gains: Array,
    reach: tuple[int, int],
    stimuli: Array,
    winners: Array,
    scratch: Array,
) -> None:
    size = gains.shape[2]
    for index in range(len(stimuli)):
        column, row = _find_winner(tiles, stray, farthest, size, stimuli[index], scratch)
        winners[index] = row * size + column
        moved = _update(tiles, stray, gains, reach, column, row, stimuli[index], scratch)
        farthest = max(farthest, moved)


@_compiled
def _find_winner(
    tiles: Array, stray: Array, farthest: Any, size: int, stimulus: Array, squares: Array
) -> tuple[int, int]:
    """The column and row of the unit nearest to the stimulus."""
    count, period = len(tiles), np.float32(size)
    column, row = min(int(stimulus[0]), size - 1), min(int(stimulus[1]), size - 1)
    best, best_column, best_row = np.float32(1e35), 0, 0
    # First the tile under the stimulus, whose best unit limits how far the others can lie.
    first_x, across, first_y, down = column // SIDE, 1, row // SIDE, 1
    for _ in range(2):
        for j in range(first_y, first_y + down):
            ty = j - count if j >= count else j
            y = stimulus[1] - np.float32(ty * SIDE)
            outside_y = abs(_wrapped(y - _MIDDLE, period)) - _MIDDLE
            for i in range(first_x, first_x + across):
                tx = i - count if i >= count else i
                x = stimulus[0] - np.float32(tx * SIDE)
                outside_x = abs(_wrapped(x - _MIDDLE, period)) - _MIDDLE
                gap_x = max(outside_x - stray[ty, tx], np.float32(0))
                gap_y = max(outside_y - stray[ty, tx], np.float32(0))
                if gap_x * gap_x + gap_y * gap_y >= best:
                    continue
                for unit in range(AREA):
                    dx = _wrapped(x - _COLUMN[unit] - tiles[ty, tx, 0, unit], period)
                    dy = _wrapped(y - _ROW[unit] - tiles[ty, tx, 1, unit], period)
                    squares[unit] = dx * dx + dy * dy
                for component in range(2, len(stimulus)):
                    target = stimulus[component]
                    for unit in range(AREA):
                        difference = target - tiles[ty, tx, component, unit]
                        squares[unit] += difference * difference
                least = _rank(best)
                for unit in range(AREA):
                    least = min(least, _rank(squares[unit]))
                if least < _rank(best):
                    found = np.int32(0)
                    for unit in range(AREA):
                        found = max(found, np.int32(unit if _rank(squares[unit]) == least else 0))
                    best = squares[found]
                    best_column, best_row = tx * SIDE + found % SIDE, ty * SIDE + found // SIDE
        radius = int(math.sqrt(best) + farthest) + 1
        first_x, across = _span(column, radius, size)
        first_y, down = _span(row, radius, size)
    return best_column, best_row


@_compiled
def _update(
    tiles: Array,
    stray: Array,
    gains: Array,
    reach: tuple[int, int],
    column: int,
    row: int,
    stimulus: Array,
    gain: Array,
) -> Any:
    """Move the winner's neighborhood toward the stimulus, and give its largest displacement."""
    count, size = len(tiles), gains.shape[2]
    period, farthest = np.float32(size), np.float32(0)
    first_x, across = _span(column, reach[0], size)
    first_y, down = _span(row, reach[1], size)
    for j in range(first_y, first_y + down):
        ty = j - count if j >= count else j
        y = stimulus[1] - np.float32(ty * SIDE)
        last_y, start_y = int(ty == count - 1), ty * SIDE - row
        for i in range(first_x, first_x + across):
            tx = i - count if i >= count else i
            x = stimulus[0] - np.float32(tx * SIDE)
            last_x, start_x = int(tx == count - 1), tx * SIDE - column
            most = np.int32(0)
            for unit in range(AREA):
                share = gains[0, last_x, start_x, unit] * gains[1, last_y, start_y, unit]
                dx, dy = tiles[ty, tx, 0, unit], tiles[ty, tx, 1, unit]
                dx += share * _wrapped(x - _COLUMN[unit] - dx, period)
                dy += share * _wrapped(y - _ROW[unit] - dy, period)
                gain[unit], tiles[ty, tx, 0, unit], tiles[ty, tx, 1, unit] = share, dx, dy
                most = max(most, max(_rank(abs(dx)), _rank(abs(dy))))
            stray[ty, tx] = np.int32(most).view(np.float32)
            farthest = max(farthest, stray[ty, tx])
            for component in range(2, len(stimulus)):
                target = stimulus[component]
                for unit in range(AREA):
                    value = tiles[ty, tx, component, unit]
                    tiles[ty, tx, component, unit] = value + gain[unit] * (target - value)
    return farthest
