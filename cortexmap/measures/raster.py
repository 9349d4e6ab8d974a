"""One field on square pixels, whether it came from a grid or from scattered units."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from ..core import Array, FeatureMap, Sheet

# Random positions leave a square empty once in a million times if it should hold this many units.
_UNITS_IN_A_HOLE = 14


@dataclass(frozen=True, eq=False)
class Raster:
    """Pixel (row, column) lies at x = offset[0] + column * pixel_size, and likewise in y."""

    values: Array
    """The mean of each pixel's units, as float32 or complex64; 0 where it has none."""
    weight: Array
    """The number of units in each pixel, as float32."""
    pixel_size: float = 1.0
    offset: tuple[float, float] = (0.0, 0.0)
    periodic: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def edge_mode(self) -> str:
        """How scipy.ndimage should continue the raster when outside counts as no data."""
        return "grid-wrap" if self.periodic else "constant"

    @cached_property
    def mean(self) -> complex:
        total = np.einsum("ij,ij->i", self.values, self.weight).sum()
        mean: complex = total.item() / max(float(self.weight.sum()), 1)
        return mean

    @cached_property
    def support(self) -> Array:
        """Where there are units, with the gaps that sparse sampling leaves filled in."""
        return self.closed(0)

    def closed(self, hole: float) -> Array:
        """Where there are units, counting the gaps between them and holes narrower than `hole`."""
        occupied: Array = self.weight > 0
        if occupied.all() or not occupied.any():
            return occupied
        # The share of occupied pixels beside an occupied one is blind to a mask's outline.
        beside = (occupied[1:] & occupied[:-1]).sum() + (occupied[:, 1:] & occupied[:, :-1]).sum()
        share = max(beside / (2 * occupied.sum()), occupied.mean())
        side = max(math.sqrt(_UNITS_IN_A_HOLE / share), hole / self.pixel_size)
        size, mode = int(side) | 1, "wrap" if self.periodic else "reflect"
        grown = ndimage.maximum_filter(occupied, size, mode=mode)
        closed: Array = ndimage.minimum_filter(grown, size, mode=mode)
        return closed

    def within(self, region: Array) -> Self:
        """Only the units in `region`."""
        return replace(self, values=self.values * region, weight=self.weight * region)

    def step_for(self, pixel_size: float) -> int:
        """The largest step for `coarsened` that gives pixels no larger than `pixel_size`."""
        step = max(min(int(pixel_size / self.pixel_size), min(self.shape) // 4), 1)
        while self.periodic and math.gcd(*self.shape) % step:
            step -= 1
        return step

    def coarsened(self, step: int) -> Self:
        """The means of blocks of `step` x `step` pixels, centered on the same frame."""
        if step == 1:
            return self
        weight = sum_blocks(self.weight, step)
        values = sum_blocks(self.values * self.weight, step) * (1 / np.maximum(weight, 1))
        y_shift, x_shift = (((step - 1) / 2 - -side % step // 2) for side in self.shape)
        x, y = self.to_positions(np.array(y_shift), np.array(x_shift))
        size, offset = self.pixel_size * step, (float(x), float(y))
        return replace(self, values=values, weight=weight, pixel_size=size, offset=offset)

    def to_positions(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """x and y of fractional pixel indices."""
        return self.offset[0] + columns * self.pixel_size, self.offset[1] + rows * self.pixel_size

    def to_pixels(self, x: Array, y: Array) -> tuple[Array, Array]:
        """The fractional row and column of positions."""
        return (y - self.offset[1]) / self.pixel_size, (x - self.offset[0]) / self.pixel_size

    def axes(self) -> tuple[Array, Array]:
        """The x of each column and the y of each row."""
        return self.to_positions(np.arange(self.shape[0]), np.arange(self.shape[1]))

    def resample(self, image: Array, onto: "Raster") -> Array:
        """Interpolate `image`, which lies on these pixels, linearly at the pixels of `onto`."""
        for axis, index in enumerate(self.to_pixels(*onto.axes())):
            below = np.floor(index).astype(np.intp)
            share = np.expand_dims(index - below, 1 - axis).astype(np.float32)
            if self.periodic:
                first, second = (image.take(below + up, axis, mode="wrap") for up in (0, 1))
            else:
                first, second = (image.take(below + up, axis, mode="clip") for up in (0, 1))
            image = first * (1 - share) + second * share
        return image


def sum_blocks(image: Array, step: int) -> Array:
    """Sums over blocks of `step` x `step`, after padding evenly with zeros to whole blocks."""
    extra = [-side % step for side in image.shape]
    if any(extra):
        image = np.pad(image, [(count // 2, count - count // 2) for count in extra])
    rows = image.reshape(-1, step, image.shape[1]).sum(axis=1)
    # Adding strided columns is several times faster than a sum over a short last axis.
    return sum((rows[:, start::step] for start in range(1, step)), rows[:, ::step])


def rasterize(sheet: Sheet, values: Array, valid: Array | None = None) -> Raster:
    """A grid as it is, or scattered units in bins that hold about one position each."""
    valid = sheet.mask & np.isfinite(values) if valid is None else valid
    kind = np.complex64 if np.iscomplexobj(values) else np.float32
    if sheet.is_grid:
        kept = values if valid.all() else np.where(valid, values, 0)
        weight = valid.astype(np.float32)
        return Raster(
            kept.astype(kind, copy=False), weight, sheet.pixel_size, (0, 0), sheet.periodic
        )
    frame = _bins(sheet)
    rows, columns = (
        np.rint(index).astype(np.intp) for index in frame.to_pixels(*_at(sheet, valid))
    )
    flat = np.ravel_multi_index((rows, columns), frame.shape, mode="clip")
    total = np.zeros(frame.values.size, kind)
    np.add.at(total, flat, values[valid].astype(kind))
    weight = np.bincount(flat, minlength=total.size).astype(np.float32).reshape(frame.shape)
    return replace(frame, values=total.reshape(frame.shape) / np.maximum(weight, 1), weight=weight)


def field_raster(features: FeatureMap, name: str) -> Raster:
    """A field in the form that can be averaged: q·exp(2iθ) for orientation, octaves for frequency."""
    valid = features.valid(name)
    if name == "orientation":
        return rasterize(features.sheet, features.polar(), valid)
    values = features.fields[name]
    if name == "spatial_frequency":
        valid = valid & (values > 0)
        values = np.log2(np.where(valid, values, 1))
    return rasterize(features.sheet, values, valid)


def _at(sheet: Sheet, chosen: Array) -> tuple[Array, Array]:
    return sheet.x[chosen], sheet.y[chosen]


def _bins(sheet: Sheet) -> Raster:
    """Empty bins over the sheet. They depend on its positions alone, so all fields share them."""
    left, right, low, high = sheet.extent
    width, height = right - left, high - low
    levels = [np.unique(position) for position in _at(sheet, sheet.mask)]
    gaps = [float(np.diff(level).min()) for level in levels if len(level) > 1]
    # Units that share the nodes of a lattice get that lattice as their pixels.
    along_a_line = max(width, height) / max(int(sheet.mask.sum()), 1)
    pixel = max(sheet.unit_spacing, along_a_line, min(gaps, default=0)) or 1.0
    rows, columns = round(height / pixel) + 1, round(width / pixel) + 1
    if sheet.periodic and pixel > min(gaps, default=pixel):
        rows, columns = max(rows - 1, 1), max(columns - 1, 1)
    offset = (left + right - (columns - 1) * pixel) / 2, (low + high - (rows - 1) * pixel) / 2
    empty = np.zeros((rows, columns), np.float32)
    return Raster(empty, empty, pixel, offset, sheet.periodic)
