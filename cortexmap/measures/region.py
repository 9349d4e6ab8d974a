"""Where in the frame a periodic map is, as opposed to noise or a blank."""

import numpy as np
from scipy import fft, ndimage

from ..core import Array
from .raster import Raster, sum_blocks
from .spectrum import frequencies, squared

# Bands, in multiples of the map's frequency.
SIGNAL, NOISE = (0.7, 1.4), (2.0, 3.5)
WINDOW = 0.5
"""The standard deviation of the Gaussian window, in spacings."""
CLEAR_SIGNAL_TO_NOISE = 10.0
"""Where the ratio of the two bands' levels is above this, there is a map."""
NOISY, BLANK = 0.25, 0.02
"""Shares of the sheet's upper quartile: of that ratio, and of the signal's level."""
MIN_AREA = 1.5
"""In hypercolumns. A map's own amplitude dips over smaller areas."""


def mapped_region(raster: Raster, wavelength: float) -> Array:
    """Which pixels lie outside every large patch that lacks the map's periodicity."""
    fine = raster.no_finer_than(wavelength / 8).padded(wavelength / 2)
    step = max(int(wavelength / 3 / fine.pixel_size), 1)
    coarse = fine.no_finer_than(step * fine.pixel_size)
    step, spacing = round(coarse.pixel_size / fine.pixel_size), wavelength / coarse.pixel_size

    def blurred(image: Array) -> Array:
        local: Array = ndimage.gaussian_filter(image, WINDOW * spacing, mode=raster.edge_mode)
        return local

    modes, frequency = fft.fft2(fine.centered()), frequencies(fine.shape, fine.pixel_size)
    levels = []
    for low, high in (SIGNAL, NOISE):
        band = (frequency > low / wavelength) & (frequency < high / wavelength)
        power = sum_blocks(squared(fft.ifft2(modes * band)), step)
        levels.append(blurred(power) / max(int(band.sum()), 1))
    signal, noise = levels
    occupied = coarse.weight > 0
    ratio = signal / np.maximum(noise, 1e-6 * signal.max())
    strength = signal / np.maximum(blurred(coarse.weight), 1e-3) ** 2
    lacking = ratio < min(CLEAR_SIGNAL_TO_NOISE, NOISY * np.percentile(ratio[occupied], 75))
    lacking |= strength < BLANK * np.percentile(strength[occupied], 75)
    patches, _ = ndimage.label(lacking & coarse.support)
    large = np.bincount(patches.ravel()) >= MIN_AREA * spacing**2
    large[0] = False
    if not large.any():
        return np.ones(raster.shape, bool)
    # The window lets the map's power reach into such a patch, so its true edge lies further out.
    distance = ndimage.distance_transform_edt(~large[patches]).astype(np.float32)
    region: Array = coarse.resample(distance, raster) > WINDOW * spacing + 0.5
    return region
