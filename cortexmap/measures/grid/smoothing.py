"""Gaussian means of the units' values over a sheet, at a scale set by the sheet's size."""

import numpy as np
from scipy import ndimage

from ...core import Array, Sheet
from ...core.bins import Bins
from .surface import flat_room
from .units import lattice_bins, periods, pooled_bins

SHARE_OF_SHEET = 0.015
"""Sigma, as a share of the side of a square with the area that the units cover."""
LEAST_SPACINGS = {"lattice": 0.7, "scattered": 1.0}
ZOOM = 3
"""Fine pixels to a bin, each way. It is odd, so that one lies at the center of the bin."""
_MAX_BINS = 300**2
_MAX_SIDE = 1000
_THINNEST = 0.3


def local_sum(image: Array, sigma: float, *, periodic: bool = False) -> Array:
    """Under a Gaussian of `sigma` pixels, with nothing beyond an open edge."""
    mode = "wrap" if periodic else "constant"
    near: Array = ndimage.gaussian_filter(image, sigma, mode=mode, truncate=3)
    return near


def local_mean(values: Array, sigma: float, *, periodic: bool = False) -> Array:
    """The Gaussian-weighted mean of the values around each pixel; NaN where `values` is."""
    valid = np.isfinite(values)
    total, weight = (
        local_sum(image, sigma, periodic=periodic)
        for image in (np.where(valid, values, 0), valid.astype(np.float32))
    )
    return np.where(valid, total / np.maximum(weight, 1e-12), np.nan)


def taper(valid: Array, sigma: float, *, periodic: bool) -> Array:
    """1 well inside `valid`, falling smoothly to 0 at its edge over about 2 `sigma` pixels."""
    inside = valid.astype(np.float32)
    if periodic and valid.all():
        return inside
    size, mode = int(np.sqrt(6) * sigma) | 1, "wrap" if periodic else "constant"

    def blurred(image: Array) -> Array:
        # Two passes of a box are nearly a Gaussian, at a cost that does not grow with its width.
        once = ndimage.uniform_filter(image, size, mode=mode)
        return np.asarray(ndimage.uniform_filter(once, size, mode=mode))

    rows, columns = inside.max(axis=1), inside.max(axis=0)
    is_box = np.count_nonzero(valid) == np.count_nonzero(rows) * np.count_nonzero(columns)
    near = np.outer(blurred(rows), blurred(columns)) if is_box else blurred(inside)
    weights: Array = inside * np.maximum(2 * near / (near.max() or 1) - 1, 0)
    return weights


class Blur:
    """Turns sums in `bins` into smooth images, on those bins or on pixels `ZOOM` times finer."""

    def __init__(self, sheet: Sheet, units: Array, *, share: float = SHARE_OF_SHEET) -> None:
        self._sheet, self._units = sheet, units
        spacing, lattice = sheet.unit_spacing, lattice_bins(sheet, units)
        self._side = spacing * np.sqrt(sheet.mask.sum())
        self._least = LEAST_SPACINGS["lattice" if lattice else "scattered"] * spacing
        sigma = max(share * self._side, self._least)
        if lattice and sigma < 1.3 * lattice.step.min() and max(lattice.shape) <= _MAX_SIDE:
            self.bins = lattice
        else:
            pixel = max(sigma, np.diff(sheet.extent)[::2].max() / _MAX_SIDE)
            self.bins = pooled_bins(sheet, units, pixel, max_bins=_MAX_BINS)
        self.sigma = float(max(sigma, min(LEAST_SPACINGS.values()) * self.bins.step.max()))
        self.periodic = sheet.periodic
        self._period = periods(sheet)
        self._coarse, self._fine = self._kernels(1), self._kernels(ZOOM)
        counts = self.bins.total().astype(np.float32)
        # Where a surface was stretched flat its vertices are sparse, and yet there is no gap.
        cover = counts if sheet.areas is None else self.bins.total(flat_room(sheet, units))
        self._coarse_weight = self._weight(counts, cover, self._coarse)
        self._fine_weight = self._weight(counts, cover, self._fine)
        if sheet.is_grid and self.bins.exact:
            self._coarse_weight[~sheet.mask] = np.nan
            self._fine_weight[~sheet.mask.repeat(ZOOM, 0).repeat(ZOOM, 1)] = np.nan
        squared = _apply([kernel**2 for kernel in self._coarse], counts)
        self.noise_gain: Array = np.sqrt(squared) / self._coarse_weight
        """The standard deviation of `coarse` if the units' values are independent, with 1."""

    def narrowed(self, factor: float) -> "Blur":
        """With sigma times `factor`, if that is notably less and the units are dense enough."""
        sigma = max(factor * self.sigma, self._least)
        if sigma > 0.85 * self.sigma:
            return self
        return Blur(self._sheet, self._units, share=sigma / self._side)

    def coarse(self, sums: Array) -> Array:
        """Images of sums, with any leading axes, as local means; NaN away from the units."""
        means: Array = _apply(self._coarse, sums) / self._coarse_weight
        return means

    def fine(self, sums: Array) -> Array:
        means: Array = _apply(self._fine, sums) / self._fine_weight
        return means

    def fine_positions(self, places: Array) -> Array:
        """The y and x of (points, 2) rows and columns of a `fine` image."""
        positions: Array = self.bins.start + (places - ZOOM // 2) * self.bins.step / ZOOM
        return positions

    def enlarged(self, image: Array, bins: Bins | None = None) -> Array:
        """An image on this blur's bins, or on other `bins` of the sheet, as a `fine` one."""
        bins = bins or self.bins
        for axis, count in enumerate(self.bins.shape):
            positions = self.fine_positions(np.arange(count * ZOOM)[:, None])[:, axis]
            nearest = np.rint((positions - bins.start[axis]) / bins.step[axis]).astype(int)
            image = image.take(nearest, axis, mode="clip")
        return image

    def at_units(self, image: Array) -> Array:
        """A `fine` image's value at the center of each unit's bin."""
        values: Array = image[ZOOM // 2 :: ZOOM, ZOOM // 2 :: ZOOM].ravel()[self.bins.index]
        return values

    def _kernels(self, zoom: int) -> list[Array]:
        kernels = []
        for count, step, period in zip(self.bins.shape, self.bins.step, self._period, strict=True):
            centers = (np.arange(count * zoom) - zoom // 2) / zoom
            gap = np.abs(centers[:, None] - np.arange(count)) * step
            gap = np.minimum(gap, period - gap) / self.sigma
            # The cut keeps denormal numbers, which are very slow, out of the products.
            kernels.append(np.where(gap < 5, np.exp(-(gap**2) / 2), 0).astype(np.float32))
        return kernels

    def _weight(self, counts: Array, cover: Array, kernels: list[Array]) -> Array:
        weight = _apply(kernels, counts)
        covered = weight if cover is counts else _apply(kernels, cover)
        density = covered / _apply(kernels, np.ones_like(counts))
        usual = np.median(_apply(self._coarse, cover).ravel()[self.bins.index])
        usual /= self._coarse[0].sum(axis=1).max() * self._coarse[1].sum(axis=1).max()
        return np.where(density > _THINNEST * usual, weight, np.nan)


def _apply(kernels: list[Array], images: Array) -> Array:
    blurred: Array = kernels[0] @ images @ kernels[1].T
    return blurred
