"""Whether a field is noise, merely smooth or a periodic map, and where in the frame that is.

Smoothed noise has pinwheels at a density near π, so smoothness proves nothing. A periodic map's
spectrum has a ring, with less power both inside and outside it.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import fft, ndimage
from scipy.special import fdtrc

from ...core import Array
from ..grid.raster import Raster, sum_blocks
from ..grid.smoothing import local_sum
from .spectrum import Spectrum, frequencies, squared

# Bands, in multiples of the ring's frequency.
INSIDE, RING, OUTSIDE = (0.2, 0.6), (0.75, 1.3), (1.7, 2.5)
NEAR_INSIDE, PEAK = (0.45, 0.75), (0.85, 1.15)
"""For a ring that stands on slow noise, which fills `INSIDE`."""
MIN_CONTRAST = 1.5
"""The ring's level over the level inside it."""
MIN_SIGNAL_TO_NOISE = 3.0
"""The ring's level over the level outside it."""
MAX_P = 0.001
MIN_SHARE = 0.1
"""The least share of the variance that counts as structure."""
MIN_HYPERCOLUMNS = 6
MIN_BREADTH = 1.0
"""In spacings. A narrower strip cannot show a ring."""
MIN_PIXELS = 3.5
"""The shortest wavelength that pixels resolve."""
_CHECKERBOARD = 4 / 3
"""In blocks, just under its period of √2. Nothing that is drawn in blocks has a shorter one."""

# For `mapped_region`. Bands are in multiples of the map's frequency.
SIGNAL, NOISE = (0.7, 1.4), (2.0, 3.5)
WINDOW = 0.5
"""The standard deviation of the Gaussian window, in spacings."""
CLEAR = 4.0
"""There is a map where the ratio of the two bands' levels is this many times that of noise."""
MAX_NOISE_RATIO = 6.0
NOISY, BLANK, FADED = 0.3, 0.02, 0.25
"""Shares of the sheet's top decile: of that ratio, and (two) of the signal's level."""
MARGIN = 0.3
"""In spacings. Patches are widened by this much."""
MIN_AREA = 1.5
"""In hypercolumns. A map's own amplitude dips over smaller areas."""


@dataclass(frozen=True, kw_only=True)
class Periodicity:
    shape: Literal["ring", "low-pass", "patches", "noise", "uniform"]
    wavelength: float = np.inf
    """The ring's, or a low-pass field's mean."""
    contrast: float = np.nan
    """The level of the ring, or of the best candidate, over the higher of its two flanks."""
    p: float = np.nan
    """The F test of that contrast."""


def periodicity(spectrum: Spectrum, grain: float, max_inner_p: float = MAX_P) -> Periodicity:
    """Classify a spectrum, and find its wavelength. `max_inner_p` is for the dip inside a ring.

    The `grain` is the data's own pixel size. Enlarged pixels would make a ring at that wavelength.
    """
    if not spectrum.ring_power.any():
        return Periodicity(shape="uniform")
    lowest = lowest_frequency(spectrum)
    highest, finest_ring = 1 / (MIN_PIXELS * grain), 1 / (_CHECKERBOARD * grain)
    last = min(1 / (MIN_PIXELS * spectrum.pixel_size), finest_ring)
    tried = lowest * 1.06 ** np.arange(np.log(last / lowest) / np.log(1.06))
    contrast, p, strength = _ring_evidence(spectrum, tried, max_inner_p)
    if strength.any():
        frequency = _ring_center(spectrum, tried[strength.argmax()])
        best = np.where(strength > 0, p, np.inf).argmin()
        # The skirt of a ring that is too large for the sheet is no ring.
        if lowest <= frequency <= finest_ring:
            return Periodicity(
                shape="ring", wavelength=1 / frequency, contrast=contrast[best], p=p[best]
            )
    test = {"contrast": contrast[p.argmin()], "p": p.min()} if len(tried) else {}
    if _is_smooth(spectrum, highest) and (frequency := _mean_frequency(spectrum)) <= highest:
        return Periodicity(shape="low-pass", wavelength=1 / frequency, **test)
    return Periodicity(shape="noise", **test)


def lowest_frequency(spectrum: Spectrum) -> float:
    """That of the widest ring that the sheet can show."""
    return float(max(np.sqrt(MIN_HYPERCOLUMNS / spectrum.area), MIN_BREADTH / spectrum.breadth))


def _ring_evidence(
    spectrum: Spectrum, tried: Array, max_inner_p: float
) -> tuple[Array, Array, Array]:
    """For a ring at each frequency: its contrast, p, and its power if it passes, else 0."""
    inside, ring, outside, near, peak = (
        np.outer(band, tried) for band in (INSIDE, RING, OUTSIDE, NEAR_INSIDE, PEAK)
    )
    wide, narrow = _compare(spectrum, ring, inside), _compare(spectrum, peak, near)
    over_inside, p_inside = np.where(wide[1] <= narrow[1], wide, narrow)
    over_outside, p_outside = _compare(spectrum, ring, outside)
    reliable = spectrum.reliable
    noise = np.maximum(reliable.level(*outside), 0)
    power, around = (
        reliable.band_sum(reliable.ring_power, *band)
        - noise * reliable.band_sum(reliable.ring_modes, *band)
        for band in (ring, (inside[0], outside[0]))
    )
    passes = (over_inside >= MIN_CONTRAST) & (over_outside >= MIN_SIGNAL_TO_NOISE)
    passes &= (p_inside < max_inner_p) & (p_outside < MAX_P)
    # Harmonics, side lobes and compression leave rings too, but these hold little of the power.
    passes &= power >= MIN_SHARE * around
    if mask := spectrum.mask:
        # So does a regular mask, which repeats all slower structure at its own frequency.
        lobes = (mask.level(*ring) - mask.level(*outside)) * mask.band_sum(mask.ring_modes, *ring)
        passes &= power >= 2 * lobes * reliable.band_sum(reliable.ring_power, 0, inside[1])
    p = np.maximum(p_inside, p_outside)
    return np.minimum(over_inside, over_outside), p, np.where(passes, power, 0)


def _compare(spectrum: Spectrum, band: Any, other: Any) -> tuple[Array, Array]:
    """The ratio of two bands' levels, and the chance of one so high if they are really equal.

    The noise that repeated trials show is first taken from both.
    """
    rounding = 1e-12 * spectrum.ring_power.max()
    level, other_level = spectrum.level(*band), spectrum.level(*other)
    freedom, other_freedom = (np.maximum(spectrum.freedom(*one), 1e-3) for one in (band, other))
    noise, other_noise = (
        spectrum.noise.level(*one) if spectrum.noise else 0 for one in (band, other)
    )
    reliable = np.maximum(other_level - other_noise, rounding)
    # Satterthwaite's degrees of freedom, for the level that the band would have if they were equal.
    variance = noise**2 / freedom + (other_level**2 + other_noise**2 + rounding**2) / other_freedom
    expected = reliable + noise
    p = fdtrc(freedom, np.maximum(expected**2 / variance, 1e-3), level / expected)
    return (level - noise) / np.maximum(reliable, np.sqrt(variance) * (noise > 0)), p


def _ring_center(spectrum: Spectrum, start: float) -> float:
    """The mean frequency near `start`, weighted by squared power so that it seeks the peak."""
    spectrum = spectrum.reliable
    excess = spectrum.excess(spectrum.floor(OUTSIDE[0] * start))
    weight = excess**2 / np.maximum(spectrum.ring_modes, 1)
    return spectrum.settle(weight, start, (0.6, 1.5))


def _is_smooth(spectrum: Spectrum, highest: float) -> bool:
    """Whether the modes below some frequency stand above the rest, by enough to matter."""
    split = np.geomspace(min(2 * spectrum.step, highest), highest, 24)
    # Where the trials' noise swamps the longest waves, the octave below the split may still tell.
    start = np.outer([0, 0.5] if spectrum.noise else [0], split)
    ratio, p = _compare(spectrum, (start, split), (split, np.inf))
    reliable = spectrum.reliable
    power = reliable.band_sum(reliable.ring_power, start, split) * (1 - 1 / np.maximum(ratio, 1))
    matters = (power >= MIN_SHARE * reliable.ring_power.sum()) & (ratio >= MIN_SIGNAL_TO_NOISE)
    return bool((matters & (p < MAX_P / 10)).any())


def _mean_frequency(spectrum: Spectrum) -> float:
    """The mean frequency of the power, leaving out a tail beyond a multiple of that mean."""
    spectrum = spectrum.reliable
    excess = spectrum.excess(spectrum.floor())
    peaked = excess**2 / np.maximum(spectrum.ring_modes, 1)
    start = float(peaked @ spectrum.ring_frequency / (peaked.sum() or 1))
    # With a wide reach fine noise pulls the mean to itself. But a real field's borders need it.
    return spectrum.settle(excess, max(start, spectrum.step), (0, 3 if spectrum.real else 2))


def mapped_region(raster: Raster, spectrum: Spectrum, wavelength: float) -> Array:
    """Which pixels lie outside every large patch that lacks the map's periodicity."""
    fine = raster.no_finer_than(wavelength / (2 * NOISE[1])).padded(wavelength / 2)
    step = max(int(wavelength / 3 / fine.pixel_size), 1)
    coarse = fine.no_finer_than(step * fine.pixel_size)
    step, spacing = round(coarse.pixel_size / fine.pixel_size), wavelength / coarse.pixel_size

    def blurred(image: Array) -> Array:
        return local_sum(image, WINDOW * spacing, periodic=raster.periodic)

    modes, frequency = fft.fft2(fine.centered()), frequencies(fine.shape, fine.pixel_size)
    levels = []
    for low, high in (SIGNAL, NOISE):
        band = (frequency > low / wavelength) & (frequency < high / wavelength)
        power = sum_blocks(squared(fft.ifft2(modes * band)), step)
        levels.append(blurred(power) / max(int(band.sum()), 1))
    signal, noise = levels
    occupied = coarse.weight > 0
    ratio = signal / np.maximum(noise, 1e-6 * signal.max())
    strength = signal / np.maximum(blurred(coarse.weight**2), 1e-6)
    best_ratio, best_strength = (np.percentile(one[occupied], 90) for one in (ratio, strength))
    # Noise that is not white has a ratio above 1 too: about its fall over the next octave.
    fall = spectrum.level(*np.divide(NOISE, wavelength)) / (spectrum.floor(4 / wavelength) or 1)
    least = min(CLEAR * np.clip(fall, 1, MAX_NOISE_RATIO), NOISY * best_ratio)
    lacking = ratio < least
    lacking |= strength < BLANK * best_strength
    patches, _ = ndimage.label(lacking & coarse.support)
    large = np.bincount(patches.ravel()) >= MIN_AREA * spacing**2
    large[0] = False
    if not large.any():
        return np.ones(raster.shape, bool)
    # The window lets the map's power reach into such a patch, so its true edge lies further out.
    distance = ndimage.distance_transform_edt(~large[patches]) / spacing
    faded = (distance < 3 * WINDOW) & ((strength < FADED * best_strength) | (ratio < 1.5 * least))
    distance = ndimage.distance_transform_edt(~large[patches] & ~faded).astype(np.float32)
    region: Array = coarse.resample(distance, raster) > 0.5 + MARGIN * spacing
    return region
