"""One field's structure, worked out step by step: spectrum, region, filter, spacing."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..core import Array, FeatureMap, Table
from .binning import field_raster
from .filters import Denoised, denoise
from .periodicity import MIN_HYPERCOLUMNS, Periodicity, periodicity
from .pinwheels import locate_pinwheels
from .raster import Raster
from .region import mapped_region
from .spacing import LocalSpacing, band_period, local_spacing
from .spectrum import Spectrum

MAX_HOLE = 0.25
"""Holes in the mask that are narrower than this many spacings are filled in."""
MAX_KURTOSIS = 1.8
"""That of a uniform distribution. Below it, a field's values gather at two levels."""


class Field:
    """Each step is done when it is first needed, and only once."""

    def __init__(self, raster: Raster) -> None:
        self.raster = raster

    @cached_property
    def _whole(self) -> tuple[Spectrum, Periodicity]:
        spectrum = Spectrum.of(self.raster)
        return spectrum, periodicity(spectrum)

    @property
    def has_structure(self) -> bool:
        """The steps from `region` on need this."""
        return self._whole[1].shape in ("ring", "low-pass")

    @cached_property
    def _mapped(self) -> tuple[Array | None, Raster, Spectrum, Periodicity]:
        """Where the map is, and the data there; or None, and all the data."""
        if self._whole[1].shape == "ring":
            mapped = mapped_region(self.raster, self._whole[0], self._whole[1].wavelength)
            part = self.raster.within(mapped) if not mapped.all() else None
            if part and part.weight.any():
                spectrum = Spectrum.of(part)
                # The part alone may be too small to pass again the test that the whole has passed.
                found = periodicity(spectrum)
                return mapped, part, spectrum, found if found.shape == "ring" else self._whole[1]
        return None, self.raster, *self._whole

    @property
    def spectrum(self) -> Spectrum:
        return self._mapped[2]

    @property
    def periodicity(self) -> Periodicity:
        return self._mapped[3]

    @cached_property
    def region(self) -> Raster:
        """The raster's pixels, with weight 1 where the field is measured and 0 elsewhere."""
        inside = self.raster.closed(MAX_HOLE * self.periodicity.wavelength)
        mapped = self._mapped[0]
        weight = (inside if mapped is None else inside & mapped).astype(np.float32)
        return replace(self.raster, values=weight, weight=weight)

    @cached_property
    def coarse_region(self) -> Raster:
        """`region` at about four pixels to a spacing, which is enough for maps of statistics."""
        return self.region.no_finer_than(self.periodicity.wavelength / 4)

    @property
    def mapped_share(self) -> float:
        """The share of the units that lie in `region`."""
        return float(self._mapped[1].weight.sum() / self.raster.weight.sum())

    @cached_property
    def denoised(self) -> Denoised:
        return denoise(self._mapped[1], self.spectrum, self.periodicity.wavelength)

    @cached_property
    def local_spacing(self) -> LocalSpacing | None:
        """None unless the spectrum has a ring."""
        if self.periodicity.shape != "ring":
            return None
        return local_spacing(self._mapped[1], self.coarse_region, self.periodicity.wavelength)

    @cached_property
    def spacing(self) -> float | None:
        """The mean `local_spacing`; or, for bands too irregular for a ring, twice their width."""
        if self.local_spacing:
            return self.local_spacing.mean
        if not (self.raster.is_real and self.has_structure and self._is_segregated()):
            return None
        grid = self.denoised.raster
        inside = self.region.resample(self.region.weight, grid) * grid.support >= 0.5
        period = band_period(self.denoised.values, inside, grid.pixel_size)
        return period if self.spectrum.area >= 4 * MIN_HYPERCOLUMNS * period**2 else None

    def pinwheels(self, *, upward: int = 1, values: Array | None = None) -> Table:
        """The pinwheels of a complex field, or of other `values` on the pixels of `denoised`."""
        values = self.denoised.values if values is None else values
        return locate_pinwheels(values, self.denoised.raster, self.region, upward=upward)

    def _is_segregated(self) -> bool:
        squares = self.raster.centered()[self.raster.weight == 1] ** 2
        return bool(squares.size * (squares**2).sum() < MAX_KURTOSIS * squares.sum() ** 2)


def find_pinwheels(features: FeatureMap) -> Table | None:
    """``x``, ``y``, ``sign`` and ``rotation`` of each pinwheel; None if orientation is noise."""
    field = Field(field_raster(features, "orientation"))
    return field.pinwheels(upward=features.sheet.upward) if field.has_structure else None


def spacing_map(features: FeatureMap, name: str = "orientation") -> Array | None:
    """A field's local column spacing at every pixel, or bin; None if it is not a periodic map."""
    field = Field(field_raster(features, name))
    if field.local_spacing is None:
        return None
    return np.where(field.region.weight > 0, field.local_spacing.at(field.raster), np.nan)
