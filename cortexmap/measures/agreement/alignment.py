"""The shift and turn that best lay one map over another, and how well that does by chance."""

import numpy as np
from scipy import fft, optimize

from ...core import Array, Sheet
from ..grid.raster import Raster
from ..grid.rasterize import raster_of
from ..grid.smoothing import local_mean
from .overlay import Motion, interpolated, layout_parts, part_means
from .unrelated import Verdict, correlation, image_of, judge, working_pixel

MAX_TURN = 30
"""In degrees, either way."""
MIN_OVERLAP = 0.5
"""Of the largest that any motion gives."""
MAX_SIDE = 80
MAX_PLACES = 4001
DRAWS = 50, 200


class Search:
    """Every whole-pixel shift at each of some turns, on coarse copies of two encoded fields."""

    def __init__(self, sheets: tuple[Sheet, Sheet], values: tuple[Array, Array]) -> None:
        self._maps = [
            (sheet, one - part_means(one, layout_parts(sheet)).astype(one.dtype))
            for sheet, one in zip(sheets, values, strict=True)
        ]
        # In single precision, squares of very large or small values would be lost.
        self._maps = [(sheet, one / (np.nanmax(np.abs(one)) or 1)) for sheet, one in self._maps]
        rasters = [raster_of(sheet, one.reshape(sheet.shape)) for sheet, one in self._maps]
        # Bins of one scattered unit each would be a third empty.
        self._spacing = max(sheet.unit_spacing * (1 if sheet.is_grid else 1.5) for sheet in sheets)
        self.pixel = self._fitted(max(working_pixel(*rasters, most=MAX_SIDE), self._spacing))
        self.first, self.second = (_binned(*one, self.pixel) for one in self._maps)
        rows, columns = self.first.shape
        self._center = complex(columns - 1, rows - 1) / 2
        # From one turn to the next, a typical pixel moves by one.
        count = int(np.ceil(np.radians(MAX_TURN) * 0.7 * abs(self._center)))
        self.turns = np.radians(np.linspace(-MAX_TURN, MAX_TURN, 2 * count + 1))
        turned, inside, self._margin = self._turn_first()
        self._valid = self.second.weight > 0
        # Only shifts of little overlap meet their own images in so short a transform.
        sides = np.add(turned.shape[1:], self.second.shape)
        sides -= np.minimum(self.first.shape, self.second.shape) // 2
        self._shape = [fft.next_fast_len(int(side)) for side in sides]
        pads = [(0, 0), *((0, extra) for extra in np.subtract(self._shape, turned.shape[1:]))]
        self._turned, self._inside = np.pad(turned, pads), np.pad(inside, pads)
        self._spectra = fft.fft2(self._turned).conj()
        overlap = fft.ifft2(fft.fft2(self._inside).conj() * fft.fft2(self._valid, self._shape)).real
        self._gain = (np.maximum(overlap, 1) ** -0.5).astype(np.float32)
        self._ban = np.where(overlap >= MIN_OVERLAP * overlap.max(), 0, -np.inf).astype(np.float32)

    def judge(self, rng: np.random.Generator) -> Verdict:
        """Each unrelated map gets the whole search too."""

        def score(images: Array) -> tuple[Array, Array, Array]:
            evidence, found, turns = np.transpose([self._best(image)[:3] for image in images])
            return evidence, found, turns.astype(int)

        return judge(self._turned, self.second, score, rng, draws=DRAWS)

    def motion(self) -> Motion:
        """The best of the search, refined between its steps on pixels up to three times finer."""
        *_, turn, shift = self._best(image_of(self.second))
        start, other = complex(*self.first.offset), complex(*self.second.offset)
        center, shift = start + self._center * self.pixel, shift * self.pixel + other - start
        pixel = self._fitted(max(self.pixel / 3, self._spacing))
        rasters = [_binned(*one, pixel) for one in self._maps]
        first, second = (local_mean(np.where(one.weight, one.values, np.nan), 1) for one in rasters)
        known = np.argwhere(np.isfinite(first))
        rows, columns = known[:: len(known) // MAX_PLACES | 1].T
        x, y = rasters[0].to_positions(rows, columns)

        def moved(step: Array) -> Motion:
            turned = self.turns[turn] + step[2] / max(abs(self._center), 1)
            return Motion(shift + complex(*step[:2]) * self.pixel, turned, center)

        def misfit(step: Array) -> float:
            pixels = (moved(step).forward(x + 1j * y) - complex(*rasters[1].offset)) / pixel
            read, weight = interpolated(second, pixels)
            both = np.array([first[rows, columns], read])
            both -= (both @ weight / max(weight.sum(), 1))[:, None]
            both *= np.sqrt(weight)
            return -float(correlation(both[:1], both[1:]))

        options = {"initial_simplex": np.eye(4, 3) / 2, "xatol": 0.005, "fatol": 1e-6}
        best = optimize.minimize(
            misfit, np.zeros(3), method="Nelder-Mead", bounds=[(-2, 2)] * 3, options=options
        )
        return moved(best.x)

    def _fitted(self, pixel: float) -> float:
        """A whole number of the first sheet's pixels, if it has any."""
        sheet = self._maps[0][0]
        steps = np.ceil(pixel / sheet.pixel_size - 0.25)
        return float(steps * sheet.pixel_size) if sheet.is_grid else pixel

    def _turn_first(self) -> tuple[Array, Array, complex]:
        """The first image at each turn, and where it has values, and the margin for its corners."""
        rows, columns = self.first.shape
        corners = np.outer([self._center, self._center.conjugate()], np.exp(1j * self.turns))
        left = int(np.abs(corners.real).max() - self._center.real + 0.5)
        top = int(np.abs(corners.imag).max() - self._center.imag + 0.5)
        y, x = np.ogrid[-top : rows + top, -left : columns + left]
        image = np.where(self.first.weight > 0, image_of(self.first), np.nan)
        pixels = [Motion(0, turn, self._center).backward(x + 1j * y) for turn in self.turns]
        read, weight = interpolated(image, np.array(pixels))
        inside = weight >= 0.5
        return np.where(inside, read, 0).astype(image.dtype), inside, complex(left, top)

    def _best(self, image: Array) -> tuple[float, float, int, complex]:
        """The evidence and the correlation at the best motion, its turn's index and its shift."""
        sums = fft.ifft2(self._spectra * fft.fft2(image, self._shape), overwrite_x=True).real
        turn, *shift = np.unravel_index((sums * self._gain + self._ban).argmax(), sums.shape)
        rows, columns = (
            (np.arange(side) - move) % length
            for side, move, length in zip(image.shape, shift, self._shape, strict=True)
        )
        first, inside = (one[turn][np.ix_(rows, columns)] for one in (self._turned, self._inside))
        both = inside & self._valid
        found = float(correlation(first * both, image * both))
        # A shift is known only up to the transform's length. This is the one that overlaps.
        row, column = np.argwhere(both)[both.sum() // 2]
        moved = complex(column - columns[column], row - rows[row]) + self._margin
        return found * np.sqrt(both.sum()), found, int(turn), moved


def _binned(sheet: Sheet, values: Array, pixel: float) -> Raster:
    """On square pixels of any size, from the first unit that has a value."""
    known = np.isfinite(values)
    x, y = sheet.x[known], sheet.y[known]
    start = np.array([x.min(), y.min()]) + (pixel - sheet.unit_spacing) / 2
    counts = np.rint((np.array([x.max(), y.max()]) - start) / pixel).astype(int) + 1
    zeros = np.zeros(np.maximum(counts[::-1], 1), np.float32)
    bins = Raster(zeros, zeros, pixel, tuple(start.tolist()))
    units = Sheet.scattered(x, y, length_unit=sheet.length_unit)
    return raster_of(units, values[known], bins)
