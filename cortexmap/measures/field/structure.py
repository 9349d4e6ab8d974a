"""One field's structure, worked out step by step: spectrum, region, filter, spacing."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...core import Array, DataLike, Table
from ...core.converting import as_feature_map
from ..grid.raster import Raster
from ..grid.rasterize import field_raster
from .band import Band, fit_band
from .denoising import PIXELS_PER_WAVELENGTH, Denoised, denoise
from .impostors import halves_agree, is_patchy, is_ring_of_cells, joined_cells
from .periodicity import (
    MIN_HYPERCOLUMNS,
    MIN_SIGNAL_TO_NOISE,
    Periodicity,
    lowest_frequency,
    mapped_region,
    periodicity,
)
from .pinwheels import locate_pinwheels
from .spacing import LocalSpacing, band_width, local_spacing, wavelet_spacing
from .spectrum import Spectrum
from .weighing import Weighed, weigh

MAX_HOLE = 0.25
"""Holes in the mask that are shorter than this many spacings are filled in."""
MIN_DETRENDED_HYPERCOLUMNS = 36
"""On a smaller sheet, removing a trend could itself hollow out a ring."""
MIN_EVIDENCE, MIN_DIP = 16.3, 9.21
"""For a faint ring: χ² with 3 degrees of freedom at p = 0.001, and with 2 at p = 0.01."""
MAX_KURTOSIS = 1.8
"""That of a uniform distribution. Below it, a field's values gather at two levels."""


@dataclass(frozen=True, eq=False)
class _Tested:
    """Data, their spectrum and what it shows."""

    raster: Raster
    spectrum: Spectrum
    periodicity: Periodicity

    @classmethod
    def of(cls, raster: Raster) -> Self:
        # Slow trial noise can be far stronger than the map, and would leak from hard edges.
        window = None if raster.noise is None else raster.taper(raster.breadth / 20)
        spectrum = Spectrum.of(raster, window)
        return cls(raster, spectrum, periodicity(spectrum, raster.grain))

    @property
    def is_ring(self) -> bool:
        return self.periodicity.shape == "ring"

    def looked_at_closer(self) -> "_Tested":
        """A smooth field may yet have a ring, under a trend or too faint for the bands' test."""
        level = self if self.raster.periodic else self.of(self.raster.detrended())
        found = periodicity(level.spectrum, self.raster.grain, max_inner_p=0.1)
        if found.shape != "ring":
            return self
        hypercolumns = level.spectrum.area / found.wavelength**2
        clear = level.is_ring and hypercolumns >= MIN_DETRENDED_HYPERCOLUMNS
        band = fit_band(self.raster, found.wavelength, taper=0)
        if band.evidence < MIN_EVIDENCE or band.frequency < lowest_frequency(self.spectrum):
            return level if clear else self
        if not clear and fit_band(level.raster, found.wavelength, taper=0).dip < MIN_DIP:
            return self
        return replace(self, periodicity=found)


class Field:
    """Each step is done when it is first needed, and only once."""

    def __init__(
        self, raster: Raster, given_spacing: float | None = None, *, reverses: bool = False
    ) -> None:
        """A field that `reverses` is one of directions, whose jumps of 180° are no patches."""
        self.raster = joined_cells(raster)
        self.given_spacing, self._reverses = given_spacing, reverses

    @cached_property
    def _whole(self) -> _Tested:
        tested = _Tested.of(self.raster)
        if tested.periodicity.shape == "low-pass":
            tested = tested.looked_at_closer()
        found = tested.periodicity
        if found.shape in ("ring", "low-pass") and not halves_agree(self.raster, found.wavelength):
            found = Periodicity(shape="noise")
        elif self._is_patchy(found):
            found = replace(found, shape="patches")
        elif found.shape == "low-pass" and self.given_spacing:
            found = replace(found, wavelength=self.given_spacing)
        return replace(tested, periodicity=found)

    def _is_patchy(self, found: Periodicity) -> bool:
        """Directions are judged as their axes would be, which do not jump."""
        wavelength = found.wavelength
        if found.shape != "low-pass":
            faint = found.shape == "ring" and found.contrast < MIN_SIGNAL_TO_NOISE
            return faint and not self._reverses and is_ring_of_cells(self.raster, wavelength)
        if not self._reverses:
            return is_patchy(self.raster, wavelength)
        doubled = np.exp(2j * np.angle(self.raster.values)) * (self.raster.weight > 0)
        axes = replace(self.raster, values=doubled, noise=None)
        return is_patchy(axes, wavelength) and not _Tested.of(axes).is_ring

    @property
    def has_structure(self) -> bool:
        """The steps from `region` on need this."""
        return self._whole.periodicity.shape in ("ring", "low-pass")

    @cached_property
    def _mapped(self) -> Array | None:
        """Where a periodic map is, if that is not everywhere."""
        whole = self._whole
        if not whole.is_ring:
            return None
        mapped = mapped_region(whole.raster, whole.spectrum, whole.periodicity.wavelength)
        return None if mapped.all() or not self.raster.weight[mapped].any() else mapped

    @cached_property
    def _part(self) -> _Tested:
        if self._mapped is None:
            return self._whole
        part = _Tested.of(self._whole.raster.within(self._mapped))
        # The part alone may be too small to pass again the test that the whole has passed.
        return part if part.is_ring else replace(part, periodicity=self._whole.periodicity)

    @property
    def spectrum(self) -> Spectrum:
        return self._part.spectrum

    @property
    def periodicity(self) -> Periodicity:
        return self._part.periodicity

    @cached_property
    def region(self) -> Raster:
        """The raster's pixels, with weight 1 where the field is measured and 0 elsewhere."""
        inside = self.raster.seen(MAX_HOLE * self.periodicity.wavelength)
        weight = (inside if self._mapped is None else inside & self._mapped).astype(np.float32)
        return replace(self.raster, values=weight, weight=weight, noise=None)

    @cached_property
    def coarse_region(self) -> Raster:
        """`region` at about four pixels to a spacing, which is enough for maps of statistics."""
        return self.region.no_finer_than(self.periodicity.wavelength / 4)

    @property
    def mapped_share(self) -> float:
        """The share of the units that lie in `region`."""
        return float(self._part.raster.weight.sum() / self.raster.weight.sum())

    @cached_property
    def band(self) -> Band | None:
        """The fitted spectrum; None unless there is a ring, or room for one at a given spacing."""
        if self._whole.is_ring:
            return fit_band(self._part.raster, self.periodicity.wavelength)
        if not (self.given_spacing and self.has_structure):
            return None
        if 1 / self.given_spacing < lowest_frequency(self.spectrum):
            return None
        return fit_band(self.raster, self.given_spacing)

    @cached_property
    def detail(self) -> Denoised:
        """With all that stands above the white noise."""
        coarse = self._measured.no_finer_than(self._finest)
        return denoise(coarse, self.spectrum, self._filter_scale)

    @cached_property
    def weighed(self) -> Weighed:
        """A complex field as it is measured, and the counts of pinwheels that the data allow."""

        def count(values: Array) -> int:
            return len(self.pinwheels(values=values)["x"])

        return weigh(self.detail, self.band, self._measured, count)

    @property
    def denoised(self) -> Denoised:
        """The field as it is measured."""
        if self.raster.is_real:
            return self.detail
        return replace(self.detail, values=self.weighed.values)

    @property
    def denoised_pixel_size(self) -> float:
        """That of `denoised`, without the work of filtering."""
        return self.raster.no_finer_than(self._finest).pixel_size

    @property
    def _finest(self) -> float:
        """A spectrum without a ring reaches to twice its mean, and its pinwheels lie closer."""
        return self._filter_scale / PIXELS_PER_WAVELENGTH / (1 if self._whole.is_ring else 2)

    @property
    def _filter_scale(self) -> float:
        """A filter made for waves longer than a strip is wide would erase all change across it."""
        widest = max(self.raster.breadth, PIXELS_PER_WAVELENGTH * self.raster.pixel_size)
        return min(self.periodicity.wavelength, np.inf if self._whole.is_ring else widest)

    @cached_property
    def local_spacing(self) -> LocalSpacing | None:
        """None unless the spectrum has a ring or the spacing is given."""
        if self.given_spacing and self.has_structure:
            grid = self.coarse_region
            return LocalSpacing(replace(grid, values=np.full(grid.shape, self.given_spacing)))
        return local_spacing(self.detail, self.band, self.coarse_region) if self.band else None

    @property
    def spacing(self) -> float | None:
        return self.local_spacing.mean if self.local_spacing else None

    @cached_property
    def band_width(self) -> float | None:
        """For a real field with two clear levels, on a sheet that holds enough of its bands."""
        if not (self.raster.is_real and self.has_structure and self._is_segregated()):
            return None
        grid = self.detail.raster
        inside = self.region.resample(self.region.weight, grid) * grid.support >= 0.5
        width = band_width(self.detail.values, inside, grid.pixel_size, self.raster.grain)
        return width if self.spectrum.area >= MIN_HYPERCOLUMNS * (2 * width) ** 2 else None

    def wavelet_spacing(self) -> float:
        """The spacing as the published animal maps were measured. It needs a `spacing`."""
        return wavelet_spacing(self._part.raster, self.coarse_region, self.periodicity.wavelength)

    def pinwheels(self, *, upward: int = 1, values: Array | None = None) -> Table:
        """The pinwheels of a complex field, or of other `values` on the pixels of `denoised`."""
        values = self.weighed.values if values is None else values
        table = locate_pinwheels(values, self.detail.raster, self.region, upward=upward)
        table["x"], table["y"] = self.raster.gaps.reopen(table["x"], table["y"])
        return table

    @cached_property
    def _measured(self) -> Raster:
        return self.raster if self._mapped is None else self.raster.within(self._mapped)

    def _is_segregated(self) -> bool:
        """Kurtosis less squared skewness is 1 for two levels, however unequal their shares."""
        values = self.raster.centered()[self.raster.weight == 1].astype(float)
        squares = values * values
        second, third, fourth = squares.sum(), squares @ values, squares @ squares
        return bool(values.size * (fourth * second - third**2) < MAX_KURTOSIS * second**3)


def find_pinwheels(features: DataLike) -> Table | None:
    """Locate the pinwheels of an orientation map, as `analyze_v1` does.

    Parameters
    ----------
    features : FeatureMap, array_like, DataFrame or Dataset
        A bare array is orientation in degrees with row 0 at the top, or q·exp(2iθ).

    Returns
    -------
    dict of ndarray, or None if orientation is noise
        ``x`` and ``y`` in the sheet's length unit, ``sign`` (+1 for a loop) and ``rotation`` in
        degrees.
    """
    features = as_feature_map(features, "orientation")
    field = Field(field_raster(features, "orientation"))
    return field.pinwheels(upward=features.sheet.upward) if field.has_structure else None


def spacing_map(features: DataLike, name: str = "orientation") -> Array | None:
    """A field's local column spacing.

    Parameters
    ----------
    features : FeatureMap, array_like, DataFrame or Dataset
        As for `find_pinwheels`.
    name : str
        The field.

    Returns
    -------
    ndarray, or None if the field is not a periodic map
        In the sheet's length unit, at every pixel, or at every bin of scattered units.
    """
    features = as_feature_map(features, name)
    field = Field(field_raster(features, name))
    if field.local_spacing is None:
        return None
    return np.where(field.region.weight > 0, field.local_spacing.at(field.raster), np.nan)
