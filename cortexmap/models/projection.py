"""Local Hebbian weights between square grids on one torus, at a cost set by the active units.

Weights are stored by source, so that a silent source costs nothing. Sources in neighboring columns
share a strip of slots, one for each target in their reach. A source's targets are then consecutive
slots, and its work is one long loop that the compiler can vectorize.

Each target's weights must sum to 1. They are stored undivided, beside their sum.
"""

import numpy as np

from ..core import Array
from ..core.compiling import compiled
from .som_tiles import aligned

_LINE = 16
"""Numbers in a cache line."""
_MIN_STRIP = 4
_LARGEST_SUM = 1e8
_LEAST_WEIGHT = np.float32(1e-15)
"""A weight of 0 marks a slot that is not connected, so no connection may fade to that."""


class Projection:
    """`weights` is (target row, target column, source sheet, row, column).

    Along each axis, target t's window holds the sources from `first`[t] on, of `sources` in all.
    """

    def __init__(self, weights: Array, first: Array, sources: int) -> None:
        size, _, sheets, window, _ = weights.shape
        self._shape = weights.shape
        laps, source = np.divmod(first[:, None] + np.arange(window), sources)
        target = np.arange(size)[:, None] - laps * size
        top = np.full(sources, target.max())
        np.minimum.at(top, source, target)
        height = int((target - top[source]).max()) + 1
        width = -(-(height + _MIN_STRIP) // _LINE) * _LINE
        strip, left = np.divmod(top - top.min(), width - height + 1)
        left = top - left
        rows = top.min() + np.arange(np.ptp(top) + height)
        columns = top.min() + np.arange(strip.max() + 1)[:, None] * (width - height + 1)
        columns = columns + np.arange(width)
        self._targets = (rows[:, None] % size * size + columns[:, None] % size).astype(np.uint32)
        self._targets = self._targets.ravel()
        starts = (strip * len(rows) + (top - top.min())[:, None]) * width
        self._starts = np.tile(starts.ravel(), sheets)
        length = height * width
        # A weight's place in storage is the sum of its row's, its column's and its sheet's parts.
        self._by_row = source * sources * length + (target - top[source]) * width
        by_column = source * length + target - left[source]
        self._by_column = by_column[:, None] + np.arange(sheets)[:, None] * sources**2 * length
        self._weights = aligned((sheets * sources**2, length))
        for row, values in enumerate(weights):
            self._weights.ravel()[self._places(row)] = values
        self._slots = aligned(self._targets.shape)
        self.sums = weights.sum(axis=(2, 3, 4)).ravel()
        self._connections = np.count_nonzero(weights) / (size**2 * sheets)

    def respond(self, activity: Array) -> Array:
        """Each target's weighted mean of the sources' `activity`. Both are flat."""
        total = _spread(self._weights, self._starts, activity, self._slots, *self._onto())
        total /= self.sums
        return total

    def settle(self, drive: Array, excitation: Array, strength: float, steps: int) -> Array:
        """A sheet's activity after `steps` from rest, with this projection as its inhibition.

        `excitation` holds the taps of `blurred`.
        """
        gains = np.float32(strength) / self.sums
        storage = self._weights, self._starts, self._slots, self._targets
        return _settle(drive, excitation, gains, steps, *storage)

    def learn(self, pre: Array, post: Array, rate: float) -> Array:
        """Hebb's rule, with `rate` shared among one sheet's connections to a target.

        Gives the share of each target's old weights in its new ones.
        """
        gains = (post * self.sums * np.float32(rate / self._connections)).take(self._targets)
        sums = self.sums + _learn(
            self._weights, self._starts, pre, gains, self._slots, *self._onto()
        )
        kept: Array = self.sums / sums
        self.sums = sums
        if sums.max() > _LARGEST_SUM:
            _scale(self._weights, self._starts, (1 / sums).take(self._targets))
            self.sums = np.ones_like(sums)
        return kept

    def weights(self) -> Array:
        """As they were given, with each target's summing to 1."""
        weights = np.empty(self._shape, np.float32)
        for row, sums in enumerate(self.sums.reshape(len(weights), -1, 1, 1, 1)):
            weights[row] = self._weights.take(self._places(row)) / sums
        return weights

    def _places(self, row: int) -> Array:
        places: Array = self._by_column[:, :, None] + self._by_row[row, :, None]
        return places

    def _onto(self) -> tuple[Array, int]:
        return self._targets, len(self.sums)


@compiled
def blurred(activity: Array, taps: Array, size: int) -> Array:
    """A flat square sheet, convolved with symmetric `taps` along each axis of its torus."""
    reach = len(taps) // 2
    side = size + 2 * reach
    wrap = ((np.arange(side) - reach) % size).astype(np.uint64)
    image = np.empty(side * side, np.float32)
    for row in range(side):
        source, padded = activity[wrap[row] * np.uint64(size) :], image[row * side :]
        for column in range(side):
            padded[column] = source[wrap[column]]
    for stride in (side, 1):
        total = np.zeros(len(image) - 2 * reach * stride, np.float32)
        for tap in range(reach + 1):
            before, after = image[tap * stride :], image[(2 * reach - tap) * stride :]
            weight = taps[tap] / np.float32(1 + (tap == reach))
            for place in range(len(total)):
                total[place] += weight * (before[place] + after[place])
        image = total
    sheet = np.empty(size * size, np.float32)
    for row in range(size):
        source, cropped = image[row * side :], sheet[row * size :]
        for column in range(size):
            cropped[column] = source[column]
    return sheet


@compiled
def _collect(slots: Array, targets: Array, count: int) -> Array:
    """Empty the slots into their targets."""
    total = np.zeros(count, np.float32)
    for slot in range(len(slots)):
        total[targets[slot]] += slots[slot]
    slots[:] = 0
    return total


@compiled
def _spread(
    weights: Array, starts: Array, activity: Array, slots: Array, targets: Array, count: int
) -> Array:
    length = np.uint64(weights.shape[1])
    for source in range(len(activity)):
        strength, start = activity[source], np.uint64(starts[source])
        if strength > 0:
            for slot in range(length):
                slots[start + slot] += strength * weights[source, slot]
    return _collect(slots, targets, count)


@compiled
def _settle(
    drive: Array,
    taps: Array,
    gains: Array,
    steps: int,
    weights: Array,
    starts: Array,
    slots: Array,
    targets: Array,
) -> Array:
    count, rest = len(drive), np.float32(0)
    activity: Array = np.maximum(drive, rest)
    for _ in range(steps - 1):
        excitation = blurred(activity, taps, round(count**0.5))
        inhibition = _spread(weights, starts, activity, slots, targets, count)
        for unit in range(count):
            total = drive[unit] + excitation[unit] - gains[unit] * inhibition[unit]
            activity[unit] = max(total, rest)
    return activity


@compiled
def _learn(
    weights: Array,
    starts: Array,
    activity: Array,
    gains: Array,
    slots: Array,
    targets: Array,
    count: int,
) -> Array:
    """Gives what each target's weights gained in all."""
    length = np.uint64(weights.shape[1])
    for source in range(len(activity)):
        strength, start = activity[source], np.uint64(starts[source])
        if strength > 0:
            for slot in range(length):
                weight = weights[source, slot]
                change = strength * gains[start + slot] * np.float32(weight > 0)
                weights[source, slot] = weight + change
                slots[start + slot] += change
    return _collect(slots, targets, count)


@compiled
def _scale(weights: Array, starts: Array, factors: Array) -> None:
    for source in range(len(weights)):
        for slot in range(weights.shape[1]):
            if weights[source, slot] > 0:
                scaled = weights[source, slot] * factors[starts[source] + slot]
                weights[source, slot] = max(scaled, _LEAST_WEIGHT)
