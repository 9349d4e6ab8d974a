"""Denoising by a low-pass filter whose cutoff comes from the field's own spectrum."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft

from ..core import Array
from .raster import Raster
from .spectrum import Spectrum, frequencies

PIXELS_PER_WAVELENGTH = 16
LOWEST_CUTOFF, HIGHEST_CUTOFF = 1.3, 4.0
"""In multiples of the field's own frequency."""
SOFTNESS = 0.08
PASSES = 4


@dataclass(frozen=True, eq=False)
class Denoised:
    """A filtered field. On an open sheet it runs on past the data, by `margin` pixels."""

    raster: Raster
    """The data on the same pixels."""
    values: Array
    completed: Array
    """The FFT of the data with their gaps filled in, which the filter was applied to."""
    cutoff: float
    """The shortest wavelength kept, at which the gain is one half."""

    @cached_property
    def frequency(self) -> Array:
        return frequencies(self.values.shape, self.raster.pixel_size)

    def at_cutoff(self, cutoff: float) -> Array:
        """The same data under another filter."""
        return _back(self.completed * fermi(self.frequency, cutoff), self.values)


def fermi(frequency: Array, cutoff: float) -> Array:
    """The gain 1 / (1 + exp((f - fc) / (SOFTNESS fc))), with fc = 1 / `cutoff`."""
    gain: Array = 0.5 - 0.5 * np.tanh((frequency * float(cutoff) - 1) * (0.5 / SOFTNESS))
    return gain


def choose_cutoff(spectrum: Spectrum, wavelength: float) -> float:
    """The wavelength at which the field's power has fallen to the noise's, as for Wiener's filter.

    Noise is what lies past `HIGHEST_CUTOFF`, so the choice does not depend on the pixel size.
    """
    floor = spectrum.floor(HIGHEST_CUTOFF / wavelength)
    tried = np.geomspace(LOWEST_CUTOFF, HIGHEST_CUTOFF, 48) / wavelength
    fallen = spectrum.level(0.92 * tried, 1.08 * tried) <= 2 * floor
    return float(1 / tried[fallen.argmax() if fallen.any() else -1])


def denoise(raster: Raster, spectrum: Spectrum, wavelength: float) -> Denoised:
    """Filter a field whose structure has about this `wavelength`, on pixels no finer than needed.

    Each pass fills gaps and edges with the last estimate, and adds the units' residuals to it.
    """
    data = raster.coarsened(raster.step_for(wavelength / PIXELS_PER_WAVELENGTH))
    data = _with_margin(data, wavelength / 2)
    frequency = frequencies(data.shape, data.pixel_size)
    cutoff = choose_cutoff(spectrum, wavelength)
    trust = _trust(data.weight, frequency, cutoff)
    estimate = np.full_like(data.values, data.mean)
    for done in range(PASSES):
        completed = fft.fft2(estimate + trust * (data.values - estimate))
        if done == 2:
            power = np.abs(completed / (np.abs(completed).max() or 1)) ** 2
            cutoff = choose_cutoff(
                replace(spectrum, power=power, pixel_size=data.pixel_size), wavelength
            )
        estimate = _back(completed * fermi(frequency, cutoff), estimate)
    return Denoised(data, estimate, completed, cutoff)


def _trust(weight: Array, frequency: Array, cutoff: float) -> Array:
    """Each pixel's weight over the local density of units."""
    blur = np.exp(-((frequency * float(1.5 * cutoff)) ** 2))
    density = fft.ifft2(fft.fft2(weight) * blur).real
    trust: Array = weight / np.maximum(density, 1e-3)
    return trust


def _with_margin(raster: Raster, width: float) -> Raster:
    if raster.periodic:
        return raster
    margin = min(int(width / raster.pixel_size), max(raster.shape)) + 2
    pads = [(margin, fft.next_fast_len(side + 2 * margin) - side - margin) for side in raster.shape]
    left, low = (start - margin * raster.pixel_size for start in raster.offset)
    values, weight = np.pad(raster.values, pads), np.pad(raster.weight, pads)
    return replace(raster, values=values, weight=weight, offset=(left, low))


def _back(modes: Array, like: Array) -> Array:
    values: Array = fft.ifft2(modes, overwrite_x=True)
    return values if np.iscomplexobj(like) else values.real
