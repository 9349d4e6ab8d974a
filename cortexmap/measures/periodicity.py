"""Whether a field is noise, merely smooth, or a periodic map."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import fdtrc

from .spectrum import Spectrum

RING = (0.75, 1.3)
INSIDE = (0.0, 0.55)
OUTSIDE = (1.7, 2.5)
MIN_HYPERCOLUMNS = 6


@dataclass(frozen=True, kw_only=True)
class Periodicity:
    shape: Literal["ring", "low-pass", "noise"]
    wavelength: float = np.inf
    contrast: float = np.nan
    p: float = np.nan


def periodicity(spectrum: Spectrum) -> Periodicity:
    floor = spectrum.floor()
    low = (0, spectrum.nyquist / 8)
    if not spectrum.level(*low) > 2 * floor:
        return Periodicity(shape="noise")
    frequency = spectrum.ring_frequency
    excess = np.maximum(spectrum.ring_power - floor * spectrum.ring_modes, 0)
    center = np.average(frequency, weights=excess**2 / np.maximum(spectrum.ring_modes, 1))
    for _ in range(10):
        band = (0.5 * center, 1.5 * center)
        center = spectrum.band_sum(excess * frequency, *band) / spectrum.band_sum(excess, *band)
    ring, inside = (np.multiply(band, center) for band in (RING, INSIDE))
    contrast = spectrum.level(*ring) / max(spectrum.level(*inside), 1e-30)
    p = fdtrc(spectrum.freedom(*ring), spectrum.freedom(*inside), contrast)
    periodic = p < 0.01 and spectrum.area * center**2 >= MIN_HYPERCOLUMNS
    shape: Literal["ring", "low-pass"] = "ring" if periodic else "low-pass"
    return Periodicity(shape=shape, wavelength=1 / center, contrast=contrast, p=p)
