"""Places in rectangular bins. Places are (2, count), and every pair of numbers is ordered y, x."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .types import Array

LATTICE_TOLERANCE = 0.01
"""In steps. It allows for positions that were rounded when they were saved."""
_EMPTIEST_LATTICE = 16


@dataclass(frozen=True, eq=False)
class Bins:
    """A grid of bins, and the bin of each place."""

    index: Array
    """Flat, row by row."""
    shape: tuple[int, ...]
    step: Array
    start: Array
    """The center of the first bin."""
    exact: bool = False
    """Whether every place lies at the center of its bin."""

    @classmethod
    def tiling(
        cls, places: Array, side: float, *, corners: Array | None = None, most: float = np.inf
    ) -> Self:
        """Equal bins of about this `side`, or larger ones if there would be more than `most`.

        They tile the box around the places, or that between two `corners`.
        """
        corners = places if corners is None else corners
        low, spans = corners.min(axis=1), np.ptp(corners, axis=1)
        side = max(side, np.sqrt(spans.prod() / most), spans.max() / most) or 1.0
        counts = np.maximum(np.rint(spans / side), 1).astype(int)
        step = np.where(spans > 0, spans / counts, side)
        start = np.where(spans > 0, low + step / 2, low)
        return cls(np.empty(0, np.intp), tuple(counts.tolist()), step, start).holding(places)

    @classmethod
    def lattice(cls, places: Array) -> Self | None:
        """The rectangular lattice on which the places happen to lie, if they fill enough of it."""
        step = np.array([_lattice_step(values) for values in places])
        if np.isnan(step).any():
            return None
        step[step == 0] = step.max() or 1
        counts = np.rint(np.ptp(places, axis=1) / step) + 1
        if counts.prod() > _EMPTIEST_LATTICE * places.shape[1]:
            return None
        shape = tuple(counts.astype(int).tolist())
        return cls(np.empty(0, np.intp), shape, step, places.min(axis=1), True).holding(places)

    def holding(self, places: Array) -> Self:
        """The same bins with other places, each in the nearest one."""
        rows, columns = (
            ((values - (start - step / 2)) / step).astype(np.intp).clip(0, count - 1)
            for values, start, step, count in zip(
                places, self.start, self.step, self.shape, strict=True
            )
        )
        return replace(self, index=rows * self.shape[1] + columns)

    def total(self, values: Array | None = None) -> Array:
        """The image of the sums of `values`, or of the counts of places, in each bin."""
        if values is not None and np.iscomplexobj(values):
            return self.total(values.real) + 1j * self.total(values.imag)
        size = self.shape[0] * self.shape[1]
        return np.bincount(self.index, values, minlength=size).reshape(self.shape)

    def quick_total(self, values: Array) -> Array:
        """`total` in single precision, which is twice as fast for each of many patterns.

        It may be a view of `values`.
        """
        if self._is_one_each:
            return np.asarray(values, np.float32).reshape(self.shape)
        image = np.zeros(self.shape, np.float32)
        np.add.at(image.ravel(), self.index, np.asarray(values, np.float32))
        return image

    @cached_property
    def _is_one_each(self) -> bool:
        return np.array_equal(self.index, np.arange(self.shape[0] * self.shape[1]))


def spacing_of(places: Array) -> float:
    """The side of the square that a place has to itself, which gaps and outliers do not inflate."""
    distinct = np.sort(places[0] + 1j * places[1])
    distinct = distinct[np.diff(distinct, prepend=np.inf) != 0]
    if distinct.size < 2:
        return 1.0
    places = np.array([distinct.real, distinct.imag])
    spans = np.ptp(places, axis=1)
    spacing = max(np.sqrt(spans.prod() / distinct.size), spans.max() / distinct.size)
    for _ in range(8):
        bins = Bins.tiling(places, 3 * spacing)
        counts = np.unique(bins.index, return_counts=True)[1]
        crowding = np.sum(counts * (counts - 1.0)) / distinct.size / 9
        if crowding < 1.5:
            break
        spacing /= np.sqrt(crowding)
    return float(spacing)


def _lattice_step(values: Array) -> float:
    """NaN if the values are not multiples of one step, and 0 if they are all alike."""
    levels = np.unique(values) - values.min()
    if levels.size == 1:
        return 0.0
    gaps = np.diff(levels)
    gaps = gaps[gaps > 1e-6 * gaps.max()]
    step = levels[-1] / round(levels[-1] / gaps[gaps < 1.5 * gaps.min()].mean())
    error = np.abs(levels / step - np.rint(levels / step)).max()
    return float(step) if error < LATTICE_TOLERANCE else np.nan
