"""Power spectra. Frequencies are in cycles per length unit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import fft

from ..core import Array
from .raster import Raster

# Padding a small raster interpolates its spectrum, so that narrow bands are not empty.
_MIN_SIDE = 64


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The power of each Fourier mode of a raster, and its mean over rings and bands."""

    power: Array
    """In the order of an FFT."""
    pixel_size: float
    area: float
    """The area that the data cover, which sets how many of the modes are independent."""
    real: bool = False

    @classmethod
    def of(cls, raster: Raster) -> Self:
        """Every unit counts once, about the mean, so that independent units give a flat spectrum.

        The powers sum to the field's variance.
        """
        centered = (raster.values - raster.mean) * raster.weight
        shape = raster.shape
        if not raster.periodic:
            shape = tuple(fft.next_fast_len(max(side, _MIN_SIDE)) for side in shape)
        # Scaling first keeps the squares of any finite float32 in range.
        centered *= 1 / (float(np.abs(centered).max()) or 1)
        power = squared(fft.fft2(centered, shape))
        area = int(raster.support.sum()) * raster.pixel_size**2
        return cls(power, raster.pixel_size, area, np.isrealobj(centered))

    @property
    def step(self) -> float:
        """The width of a ring."""
        return float(0.5 / (max(self.power.shape) * self.pixel_size))

    @property
    def nyquist(self) -> float:
        return 0.5 / self.pixel_size

    @cached_property
    def _rings(self) -> tuple[Array, Array]:
        """The number of modes and their summed power, in rings 0, 1, 2, ... steps from zero."""
        ring = frequencies(self.power.shape, self.pixel_size * self.step)
        index = (ring + np.float32(0.5)).astype(np.intp).ravel()
        counts, sums = np.bincount(index), np.bincount(index, self.power.ravel())
        counts[0] = sums[0] = 0
        return counts, sums

    @property
    def ring_frequency(self) -> Array:
        return np.arange(len(self._rings[0])) * self.step

    @property
    def ring_modes(self) -> Array:
        return self._rings[0]

    @property
    def ring_power(self) -> Array:
        """The summed power of each ring."""
        return self._rings[1]

    def band_sum(self, by_ring: Array, low: Any, high: Any) -> Any:
        """The sum of `by_ring` between two frequencies, or arrays of them."""
        edges = self.ring_frequency + self.step / 2
        running = np.cumsum(by_ring)
        return np.interp(high, edges, running) - np.interp(low, edges, running)

    def level(self, low: Any, high: Any) -> Any:
        """The mean power of a mode between two frequencies; 0 where there is no mode."""
        modes = self.band_sum(self.ring_modes, low, high)
        return self.band_sum(self.ring_power, low, high) / np.maximum(modes, 1e-9)

    def freedom(self, low: Any, high: Any) -> Any:
        """The degrees of freedom of `level`: two for each independent complex mode."""
        independent = self.area / (self.power.size * self.pixel_size**2)
        return self.band_sum(self.ring_modes, low, high) * independent * (1 if self.real else 2)

    def floor(self, above: float = np.inf) -> float:
        """The level taken for noise: just past `above`, or at the highest frequencies there are."""
        low = min(above, 0.8 * self.nyquist)
        return float(self.level(low, 1.4 * low if low == above else np.inf))


def frequencies(shape: tuple[int, ...], pixel_size: float) -> Array:
    """The modulus of the frequency of each mode of an FFT."""
    along_y, along_x = (fft.fftfreq(side, pixel_size).astype(np.float32) for side in shape)
    modulus: Array = np.sqrt(along_y[:, None] ** 2 + along_x**2)
    return modulus


def squared(values: Array) -> Array:
    """The squared modulus."""
    return np.square(np.abs(values))
