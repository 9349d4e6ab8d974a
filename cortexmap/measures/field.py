"""One field's structure, worked out step by step: spectrum, periodicity, filter, spacing."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from .filters import Denoised, denoise
from .periodicity import Periodicity, periodicity
from .raster import Raster
from .spectrum import Spectrum


class Field:
    def __init__(self, raster: Raster) -> None:
        self.raster = raster

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.raster)

    @cached_property
    def periodicity(self) -> Periodicity:
        return periodicity(self.spectrum)

    @cached_property
    def denoised(self) -> Denoised:
        return denoise(self.raster, self.spectrum, self.periodicity.wavelength)

    @cached_property
    def region(self) -> Raster:
        closed = self.raster.closed(self.periodicity.wavelength / 4)
        return replace(self.raster, weight=closed.astype(np.float32))

    @property
    def spacing(self) -> float | None:
        return self.periodicity.wavelength if self.periodicity.shape == "ring" else None
