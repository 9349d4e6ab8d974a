"""The sheet under study, with its fields on one grid. Each shared step is done once."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...core import (
    Array,
    FeatureMap,
    Findings,
    Preview,
    Sheet,
    kind_of,
    strength_names,
)
from ...measures.geometry.gradients import corners
from ...measures.geometry.pattern import Pattern
from ...measures.geometry.similarity import half_distance
from ...measures.grid.raster import Raster
from .fields import Fields

PIXELS_PER_HALF_DISTANCE = 5
MAX_NOISE_SHARE = 0.05
# In pixels, for a periodic map and for any other. On a coarser grid, noise is like the map.
MIN_SPACING_TO_DENOISE = 8
MIN_SCALE_TO_DENOISE = 64
MIN_QUADS = 16


class Subject(Fields):
    """What every topic of the V1 battery receives.

    Parameters
    ----------
    data : FeatureMap or Responses
        One sheet.
    seed : int
        Seeds every topic's `rng`.
    spacing : float, optional
        The column spacing in the sheet's length unit, if it is known.
    """

    @cached_property
    def grid(self) -> FeatureMap:
        """`features` on a grid: as they are, or binned if the units are scattered."""
        if self.features.sheet.is_grid:
            return self._linear
        rasters = {name: self.field(name).raster for name in self._names}
        images = {
            name: np.where(one.weight > 0, one.values, np.nan) for name, one in rasters.items()
        }
        return self._as_map(self._fine, images)

    @cached_property
    def smooth(self) -> FeatureMap:
        """The denoised fields, on a grid no finer than they need, whose first pixel is at `offset`.

        A field that is noise is left out, and each is NaN outside the region where it is a map.
        """
        images = {}
        for name in self._names:
            if self.lacks(name):
                continue
            field = self.field(name)
            if kind_of(name).is_position:
                images[name] = self._sampled(field.raster)
                continue
            values = field.denoised.raster.resample(field.denoised.values, self._coarse)
            inside = field.region.resample(field.region.weight, self._coarse) >= 0.5
            images[name] = np.where(inside, values, np.nan)
        return self._as_map(self._coarse, images)

    @cached_property
    def pattern(self) -> Pattern:
        """The geometry of `smooth`."""
        return Pattern(self.smooth, self.half_distance)

    @cached_property
    def detail(self) -> tuple[Pattern, tuple[float, float]]:
        """The orientation map with its finest detail, and the position of its first pixel.

        A filter widens fractures and ridges of selectivity, so a clean grid is only thinned out.
        """
        sheet, half = self.features.sheet, self._unfiltered.scale()
        if not sheet.is_grid or half < 1 or self.needs_denoising("orientation"):
            return self.pattern, self.offset
        step = max(min(int(half / PIXELS_PER_HALF_DISTANCE), min(sheet.shape) // 32), 1)
        while sheet.periodic and math.gcd(*sheet.shape) % step:
            step -= 1
        y, x = (np.arange(0, side, step) * sheet.pixel_size for side in sheet.shape)
        inside = self.smooth.valid("orientation")
        for axis, index in enumerate(self.to_pixels(x, y)):
            inside = inside.take(np.rint(index).astype(np.intp), axis, mode="clip")
        mask = sheet.mask[::step, ::step] & inside
        thinned = replace(sheet, mask=mask, pixel_size=sheet.pixel_size * step)
        fields = {name: values[::step, ::step] for name, values in self.grid.fields.items()}
        return Pattern(FeatureMap(thinned, fields, angles="degrees"), self.half_distance), (0, 0)

    def half_distance(self, name: str = "orientation") -> float:
        """In length units, the distance at which a field's similarity halves; NaN if never."""
        return _half_distance(self.least_filtered(name), name)

    def least_filtered(self, name: str) -> Pattern:
        """The geometry of `grid`, or of `smooth` if the field needs denoising."""
        return self.pattern if self.needs_denoising(name) else self._unfiltered

    def needs_denoising(self, name: str) -> bool:
        """Whether a finely sampled field is rough from scattered positions or from noise."""
        curve, sheet = self._unfiltered.similarity(name), self.grid.sheet
        # Noise lifts lag 0 above the line through the next two.
        noisy = curve.size > 2 and 1 - (2 * curve[1] - curve[2]) > MAX_NOISE_SHARE
        if self.features.sheet.is_grid and not noisy and not self._has_colored_noise(name):
            return False
        spacing, scale = self.field_spacing(name) or 0, self.scale(name) or 0
        broad = min(scale / sheet.pixel_size, *sheet.shape) >= MIN_SCALE_TO_DENOISE
        return broad or spacing / sheet.pixel_size >= MIN_SPACING_TO_DENOISE

    def _has_colored_noise(self, name: str) -> bool:
        """Whether such noise was found, and moves the half distance."""
        if self.lacks(name) or self.field(name).raster.is_real:
            return False
        if not self.field(name).weighed.is_purified:
            return False
        raw, filtered = (_half_distance(one, name) for one in (self._unfiltered, self.pattern))
        return abs(raw - filtered) > MAX_NOISE_SHARE * filtered

    def obstacle(self, *names: str) -> str | None:
        """Why the geometry of these fields together cannot be measured; None if it can."""
        for name in names:
            if reason := self.lacks(name):
                return reason
        shared = np.all([self.smooth.valid(name) for name in names], axis=0)
        if np.all(corners(shared), axis=0).sum() < MIN_QUADS:
            return "too few neighboring units have a value"
        return None

    @cached_property
    def _unfiltered(self) -> Pattern:
        return Pattern(self.grid)

    @property
    def offset(self) -> tuple[float, float]:
        return self._coarse.offset

    def to_pixels(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Positions on the sheet as fractional rows and columns of `smooth`."""
        return self._coarse.to_pixels(*self._fine.gaps.close(x, y))

    def to_positions(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """Fractional rows and columns of `smooth` as x and y on the sheet."""
        return self._fine.gaps.reopen(*self._coarse.to_positions(rows, columns))

    def computed(self, name: str, image: Array, grid: Raster | None = None) -> Findings:
        """An image on `grid`, by default that of `smooth`, as a field and as a picture."""
        grid, sheet = grid or self._coarse, self.features.sheet
        places = self._fine.axes() if sheet.is_grid else self._fine.gaps.close(sheet.x, sheet.y)
        rows, columns = (
            np.rint(np.nan_to_num(index)).astype(np.intp).clip(0, side - 1)
            for index, side in zip(grid.to_pixels(*places), grid.shape, strict=True)
        )
        image = image.astype(np.float32)
        at_units = image[rows][:, columns] if sheet.is_grid else image[rows, columns]
        at_units[~sheet.mask] = np.nan
        return Findings(maps={name: Preview.of(sheet, at_units)}, fields={name: at_units})

    @property
    def _names(self) -> list[str]:
        """A strength travels with its angle, as the modulus of one complex field."""
        return [name for name in self.features.fields if name not in strength_names()]

    @cached_property
    def _coarse(self) -> Raster:
        filtered = [
            name for name in self._names if not kind_of(name).is_position and not self.lacks(name)
        ]
        sizes = [self.field(name).denoised_pixel_size for name in filtered]
        return self._fine.coarsened(
            round(min(sizes, default=self._fine.pixel_size) / self._fine.pixel_size)
        )

    def _sampled(self, raster: Raster) -> Array:
        """Retinotopy may wrap, so it is picked from one pixel and not averaged."""
        rows, columns = raster.to_pixels(*self._coarse.axes())
        image = np.where(raster.weight > 0, raster.values, np.nan)
        picked: Array = image.take((rows + 0.25).astype(int), 0, mode="clip")
        return picked.take((columns + 0.25).astype(int), 1, mode="clip")

    def _as_map(self, grid: Raster, images: dict[str, Array]) -> FeatureMap:
        fields: dict[str, Array] = {}
        for name, image in images.items():
            fields |= kind_of(name).decode(image)
        mask = np.zeros(grid.shape, bool)
        for image in images.values():
            mask |= np.isfinite(image)
        return FeatureMap(self._sheet(grid, mask), fields, angles="degrees")

    def _sheet(self, grid: Raster, mask: Array) -> Sheet:
        sheet = self.features.sheet
        seams = tuple(seam - grid.offset[1] for seam in sheet.seams)
        sheet = replace(sheet, areas=None, folded=None)
        return replace(sheet, mask=mask, positions=None, pixel_size=grid.pixel_size, seams=seams)


def _half_distance(pattern: Pattern, name: str) -> float:
    return half_distance(pattern.similarity(name)) * pattern.features.sheet.pixel_size
