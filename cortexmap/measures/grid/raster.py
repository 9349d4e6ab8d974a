"""One field on square pixels, with the number of units in each."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy import fft, ndimage

from ...core import Array
from .smoothing import taper
from .units import NO_GAPS, Gaps

# Random positions leave a square empty once in a million times if it should hold this many units.
UNITS_IN_A_HOLE = 14
_LEAST_BLOCKS = 6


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
    noise: Array | None = None
    """Half the difference between two halves of the trials: a sample of the noise in `values`."""
    gaps: Gaps = NO_GAPS
    """What was cut out between far fields of view. Positions here are those after the cuts."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def edge_mode(self) -> str:
        """How scipy.ndimage should continue the raster when outside counts as no data."""
        return "grid-wrap" if self.periodic else "constant"

    @cached_property
    def mean(self) -> complex:
        total = (self.values * self.weight).sum()
        mean: complex = total.item() / max(float(self.weight.sum()), 1)
        return mean

    @property
    def is_real(self) -> bool:
        return np.isrealobj(self.values)

    @cached_property
    def largest(self) -> float:
        """The largest summed deviation of a pixel from the mean; infinite if it is rounding."""
        largest = float(np.abs((self.values - self.mean) * self.weight).max())
        return largest if largest > 1e-5 * abs(self.mean) * float(self.weight.max()) else np.inf

    def centered(self, scale: float | None = None) -> Array:
        """Each pixel's summed deviation from the mean, over `scale` or else over the `largest`."""
        centered: Array = (self.values - self.mean) * self.weight
        centered *= 1 / (scale or self.largest)
        return centered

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
        share = max(_share_beside(occupied), np.count_nonzero(occupied) / occupied.size)
        side = max(math.sqrt(UNITS_IN_A_HOLE / share), hole / self.pixel_size)
        size, mode = int(side) | 1, "wrap" if self.periodic else "reflect"
        grown = ndimage.maximum_filter(occupied, size, mode=mode)
        closed: Array = ndimage.minimum_filter(grown, size, mode=mode)
        return closed

    @property
    def breadth(self) -> float:
        """The width of a strip with the same least second moment as the support."""
        share = self.support / np.float32(np.count_nonzero(self.support) or 1)
        by_row, by_column = share.sum(axis=1), share.sum(axis=0)
        y, x = (np.arange(len(one), dtype=np.float32) for one in (by_row, by_column))
        y, x = y - y @ by_row, x - x @ by_column
        xy = y @ share @ x
        least = np.linalg.eigvalsh([[x**2 @ by_column, xy], [xy, y**2 @ by_row]])[0]
        return math.sqrt(12 * max(least, 0) + 1) * self.pixel_size

    @cached_property
    def grain(self) -> float:
        """The size of the data's own pixels: over `pixel_size` if they were enlarged as blocks."""
        gaps = []
        for values, weight in (self.values, self.weight), (self.values.T, self.weight.T):
            lines = np.s_[:, :: -(-values.shape[1] // 64)]
            steps = np.abs(np.diff(values[lines], axis=0)) / self.largest
            change = (steps**2 * (weight[lines][1:] * weight[lines][:-1] > 0)).sum(axis=1)
            borders = np.flatnonzero(2 * change.size * change > change.sum())
            gaps.append(np.median(np.diff(borders)) if borders.size >= _LEAST_BLOCKS else 1)
        return float(min(gaps) * self.pixel_size)

    def of_noise(self) -> Self:
        """With the `noise` as its values."""
        assert self.noise is not None
        return replace(self, values=self.noise, noise=None)

    def detrended(self) -> Self:
        """Less the quadratic surface that fits it best, such as uneven lighting leaves."""
        coarse = self.coarsened(max(min(self.shape) // 32, 1))

        def powers(raster: Raster) -> list[Array]:
            pixels = self.to_pixels(*raster.axes())
            return [
                np.vander(one / side, 3, True) for one, side in zip(pixels, self.shape, strict=True)
            ]

        kept = np.add.outer(range(3), range(3)) <= 2
        root = np.sqrt(coarse.weight).reshape(-1, 1)
        terms = np.kron(*powers(coarse))[:, kept.ravel()]
        fitted = np.zeros((3, 3), self.values.dtype)
        fitted[kept] = np.linalg.lstsq(terms * root, coarse.values.reshape(-1, 1) * root)[0][:, 0]
        by_row, by_column = (one.astype(np.float32) for one in powers(self))
        values = (self.values - by_row @ fitted @ by_column.T) * (self.weight > 0)
        noise = None if self.noise is None else self.of_noise().detrended().values
        return replace(self, values=values, noise=noise)

    def seen(self, hole: float) -> Array:
        """`closed`, but without the masks that are longer than `hole`, such as those of vessels."""
        closed, occupied = self.closed(hole), self.weight > 0
        gaps = closed & ~occupied
        if not gaps.any():
            return closed
        # Beside a unit that is missing by chance, another is missing no more often than elsewhere.
        missing = np.count_nonzero(gaps) / np.count_nonzero(closed)
        by_chance = _share_beside(gaps) < min(2 * missing, (1 + missing) / 2)
        # Around cell bodies, which fill the lesser part or are far narrower than a hole, lie gaps.
        side = int(hole / 2 / self.pixel_size) | 1
        if not by_chance and (
            missing > 1 / 2 or 2 * ndimage.grey_opening(occupied, side).sum() < occupied.sum()
        ):
            return closed
        holes, _ = ndimage.label(~self.support if by_chance else ~occupied, np.ones((3, 3)))
        lengths = [max(one.stop - one.start for one in box) for box in ndimage.find_objects(holes)]
        seen: Array = closed & (np.array([0, *lengths]) * self.pixel_size <= hole)[holes]
        return seen

    def taper(self, sigma: float) -> Array:
        """Weights that fall to 0 at the edge of the `support`, which would leak into a spectrum."""
        return taper(self.support, sigma / self.pixel_size, periodic=self.periodic)

    def within(self, region: Array) -> Self:
        """Only the units in `region`."""
        return replace(self, values=self.values * region, weight=self.weight * region)

    def no_finer_than(self, pixel_size: float) -> Self:
        """`coarsened` as far as gives pixels no larger than `pixel_size`."""
        step = max(min(int(pixel_size / self.pixel_size + 1e-6), min(self.shape) // 4), 1)
        while self.periodic and math.gcd(*self.shape) % step:
            step -= 1
        return self.coarsened(step)

    def coarsened(self, step: int) -> Self:
        """The means of blocks of `step` x `step` pixels, centered on the same frame."""
        if step == 1:
            return self
        weight = sum_blocks(self.weight, step)
        values, noise = (
            one if one is None else sum_blocks(one * self.weight, step) / np.maximum(weight, 1)
            for one in (self.values, self.noise)
        )
        y_shift, x_shift = (((step - 1) / 2 - -side % step // 2) for side in self.shape)
        x, y = self.to_positions(np.array(y_shift), np.array(x_shift))
        assert values is not None
        coarse = replace(self, values=values, weight=weight, noise=noise)
        return replace(coarse, pixel_size=self.pixel_size * step, offset=(float(x), float(y)))

    def padded(self, width: float) -> Self:
        """With an empty margin of at least `width`, so that an FFT does not join open edges."""
        if self.periodic:
            return self
        margin = min(int(width / self.pixel_size), max(self.shape)) + 2
        pads = [
            (margin, fft.next_fast_len(side + 2 * margin) - side - margin) for side in self.shape
        ]
        left, low = (start - margin * self.pixel_size for start in self.offset)
        values, weight = np.pad(self.values, pads), np.pad(self.weight, pads)
        return replace(self, values=values, weight=weight, offset=(left, low), noise=None)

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
            image = interpolate(image, index, axis, periodic=self.periodic)
        return image


def interpolate(image: Array, index: Array, axis: int, *, periodic: bool) -> Array:
    """`image` at fractional indices along one axis, linearly."""
    below = np.floor(index).astype(np.intp)
    share = (index - below).astype(np.float32).reshape(-1, *[1] * (image.ndim - axis - 1))
    mode: Literal["wrap", "clip"] = "wrap" if periodic else "clip"
    first, second = (image.take(below + up, axis, mode=mode) for up in (0, 1))
    between: Array = first + (second - first) * share
    return between


def sum_blocks(image: Array, step: int) -> Array:
    """Sums over blocks of `step` x `step`, after padding evenly with zeros to whole blocks."""
    extra = [-side % step for side in image.shape]
    if any(extra):
        image = np.pad(image, [(count // 2, count - count // 2) for count in extra])
    rows = image.reshape(-1, step, image.shape[1]).sum(axis=1)
    # Adding strided columns is several times faster than a sum over a short last axis.
    sums: Array = sum((rows[:, start::step] for start in range(1, step)), rows[:, ::step])
    return sums


def _share_beside(marked: Array) -> float:
    """The share of a marked pixel's neighbors that are marked too."""
    shifts = (0, 1), (1, 0), (1, 1), (1, -1)
    pairs = sum(np.count_nonzero(marked & np.roll(marked, shift, (0, 1))) for shift in shifts)
    return float(pairs / (4 * np.count_nonzero(marked)))
