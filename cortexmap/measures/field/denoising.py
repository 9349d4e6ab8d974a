"""Two filters, each set by the field's own spectrum.

`denoise` takes out what is surely noise: the white floor. `purify` keeps only what is surely map.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from ...core import Array
from ..grid.raster import Raster
from ..grid.smoothing import local_sum
from .spectrum import Spectrum, frequencies, squared

PIXELS_PER_WAVELENGTH = 14
"""The least that averaging down leaves."""
LOWEST_CUTOFF, HIGHEST_CUTOFF = 1.3, 4.0
"""In multiples of the field's own frequency."""
ABOVE_NOISE = 1.6
"""The filter cuts where the power has fallen to this multiple of the noise's."""
ROUNDING = 1e-9
"""Below this share of the map's power lies the rounding of single precision, which varies."""
SOFTNESS = 0.05
PASSES = 5
MIN_EFFECT = 0.01
"""Noise that could change the count by less than this share is left in."""
OUTLIER = 3.0
"""A residual counts less the further it is past this multiple of the mean, as at a speck."""


@dataclass(frozen=True, eq=False)
class Denoised:
    """A filtered field. On an open sheet it runs on a little past the data."""

    raster: Raster
    """The data, on the same pixels."""
    values: Array
    wavelength: float
    """That of the field's structure."""
    cutoff: float
    """The shortest wavelength kept, at which the gain is one half."""

    def at_cutoffs(self, cutoffs: Iterable[float]) -> Iterator[Array]:
        """The same data under other low-pass filters."""
        modes = fft.fft2(self.values + self.trust() * self.residual())
        frequency = frequencies(self.raster.shape, self.raster.pixel_size)
        return (_filtered(modes, fermi(frequency, one), self.raster) for one in cutoffs)

    def trust(self) -> Array:
        return _trust(self.raster, self.cutoff)

    def residual(self) -> Array:
        return _damped(self.raster.values - self.values, self.raster.weight, self.values)


@dataclass(frozen=True, eq=False)
class Purified:
    values: Array
    saturation: float
    """The share of the data's modulus that does not grow with the map's: 1 for angles alone."""
    slow_share: float
    """The share of the power that was taken out inside the map's frequency."""


def denoise(coarse: Raster, spectrum: Spectrum, wavelength: float) -> Denoised:
    """Filter a field whose structure has about this `wavelength`, on the pixels of `coarse`.

    Each pass adds the units' residuals to the last estimate and filters the sum. So masks, edges
    and uneven sampling neither pull the estimate to zero nor count as noise.
    """
    data = coarse.padded(wavelength / 2)
    frequency = frequencies(data.shape, data.pixel_size)
    cutoff = choose_cutoff(spectrum, wavelength)
    trust = _trust(data, cutoff)

    gain, estimate = fermi(frequency, cutoff), np.full_like(data.values, data.mean)
    last = estimate
    # Holes have long rims, where the estimate settles slowly. Nesterov's momentum hastens it.
    for step in range(2 if coarse.support.all() else 7):
        ahead, last = estimate + max(step - 1, 0) / (step + 2) * (estimate - last), estimate
        completed = ahead + trust * (data.values - ahead)
        estimate = _filtered(fft.fft2(completed), gain, data)

    # The first spectrum took uneven sampling for noise, and the edges' leakage for signal.
    taper = 1 if data.periodic else data.taper(0.45 * wavelength) ** 2
    scale = _spread(estimate, data.weight)
    power = squared(fft.fft2((completed - data.mean) * taper * (1 / scale)))
    filled = replace(spectrum, power=power, pixel_size=data.pixel_size)
    cutoff = choose_cutoff(filled, wavelength)

    gain = fermi(frequency, cutoff)
    for _ in range(2):
        modes = fft.fft2(estimate + trust * _damped(data.values - estimate, data.weight, estimate))
        estimate = _filtered(modes, gain, data)
    return Denoised(data, estimate, wavelength, cutoff)


def purify(detail: Denoised, share: Callable[[Array], Array], *, keep_mean: bool) -> Purified:
    """A complex field, less its noise, given the map's `share` of the power at each frequency.

    The gain is the root of that share. The result then has the map's own spectrum, and so by
    Rice's formula as many pinwheels as the map. A modulus that was lost or saturated would spread
    the map beyond its band, so each pass first gives the data the modulus of the last result.
    """
    data = detail.raster
    frequency = frequencies(data.shape, data.pixel_size)
    gain = np.sqrt(share(frequency), dtype=np.float32)
    scale = np.float32(1 / (np.abs(detail.values).max() or 1))
    tapered = (detail.values - data.mean) * (scale * data.taper(detail.wavelength / 2))
    power = squared(fft.fft2(tapered))
    # Fine noise adds pinwheels as its squared frequency, and slow noise takes them as its power.
    effect = np.square(1 - gain) * (1 + np.square(frequency * detail.wavelength))
    if np.vdot(power, effect) <= MIN_EFFECT * power.sum():
        return Purified(detail.values - data.mean * (not keep_mean), 0, 0)
    slow_share = float(
        np.vdot(power, (1 - gain**2) * (frequency * detail.wavelength < 1)) / power.sum()
    )
    gain, trust = gain * fermi(frequency, detail.cutoff), detail.trust()
    slowness = 1 - float(share(np.array(0.25 / detail.wavelength)))
    observed = (detail.values + detail.residual()) * scale
    weight = data.weight / data.weight.sum()
    linear, saturation, varying = observed, 0.0, np.zeros_like(observed)
    mean = np.vdot(weight, observed)
    for step in range(PASSES):
        if step:
            linear, saturation = _linearized(observed, varying + mean, weight)
            mean = np.vdot(weight, linear)
        residual = linear - mean - varying
        # Slow noise would jump at the edges, and the jump would ring through the band.
        residual -= slowness * _slow_part(replace(data, values=residual), detail.wavelength)
        varying = _filtered(fft.fft2(varying + trust * residual), gain, data)
    return Purified((varying + mean * keep_mean) / scale, saturation, slow_share)


def restore_modulus(detail: Denoised, min_saturation: float) -> Array | None:
    """The field under its own filter, with its modulus back; None if the data have not lost it.

    Angles alone jump at a pinwheel, so a filter merges close pairs that the map itself keeps.
    """
    data, scale = detail.raster, np.float32(1 / (np.abs(detail.values).max() or 1))
    observed, estimate = data.values * scale, detail.values * scale
    weight = data.weight / data.weight.sum()
    if _linearized(observed, estimate, weight)[1] <= min_saturation:
        return None
    gain, trust = fermi(frequencies(data.shape, data.pixel_size), detail.cutoff), detail.trust()
    for _ in range(PASSES):
        residual = _linearized(observed, estimate, weight)[0] - estimate
        estimate = _filtered(fft.fft2(estimate + trust * residual), gain, data)
    restored: Array = estimate / scale
    return restored


def _slow_part(raster: Raster, wavelength: float) -> Array:
    """The local mean, in a window too wide to follow this `wavelength`."""
    coarse = raster.no_finer_than(wavelength / 4)
    sigma = wavelength / 2 / coarse.pixel_size
    total, weight = (
        local_sum(one, sigma, periodic=raster.periodic)
        for one in (coarse.values * coarse.weight, coarse.weight)
    )
    return coarse.resample(total / np.maximum(weight, 1e-6), raster)


def _linearized(observed: Array, estimate: Array, weight: Array) -> tuple[Array, float]:
    """Fits the observed modulus as a·q + b, where q is the estimate's, and scales it to go as q."""
    modulus = np.abs(estimate) + np.float32(1e-12)
    along = (observed * estimate.conj()).real
    mean, square = (float(np.vdot(weight, one)) for one in (modulus, modulus * modulus))
    level, product = (float(np.vdot(weight, one)) for one in (along / modulus, along))
    slope = (product - level * mean) / max(square - mean**2, 1e-12)
    saturation = float(np.clip(1 - slope * mean / level, 0, 1)) if level > 0 else 0.0
    return observed * (modulus / ((1 - saturation) * modulus + saturation * mean)), saturation


def choose_cutoff(spectrum: Spectrum, wavelength: float) -> float:
    """The wavelength at which the field's power sinks into the noise.

    Noise is what lies past `HIGHEST_CUTOFF`, so the choice does not depend on the pixel size.
    """
    rounding = ROUNDING * float(spectrum.level(0.5 / wavelength, 1.5 / wavelength))
    floor = max(spectrum.floor(HIGHEST_CUTOFF / wavelength), rounding)
    tried = np.geomspace(LOWEST_CUTOFF, HIGHEST_CUTOFF, 48) / wavelength
    sunk = spectrum.level(0.92 * tried, 1.08 * tried) <= ABOVE_NOISE * floor
    return float(1 / tried[sunk.argmax() if sunk.any() else -1])


def fermi(frequency: Array, cutoff: float) -> Array:
    """The gain 1 / (1 + exp((f - fc) / (SOFTNESS fc))), with fc = 1 / `cutoff`."""
    gain: Array = 0.5 - 0.5 * np.tanh((frequency * float(cutoff) - 1) * (0.5 / SOFTNESS))
    return gain


def _filtered(modes: Array, gain: Array, like: Raster) -> Array:
    values: Array = fft.ifft2(modes * gain, overwrite_x=True)
    return values.real if like.is_real else values


def _trust(raster: Raster, cutoff: float) -> Array:
    """Each pixel's weight over the local density of units."""
    density = local_sum(raster.weight, cutoff / 3 / raster.pixel_size, periodic=raster.periodic)
    trust: Array = raster.weight / np.maximum(density, 1e-3)
    return trust


def _damped(residual: Array, weight: Array, field: Array) -> Array:
    """A residual under a fifth of the `field`'s spread is no speck, however clean the rest is."""
    scale = _spread(field, weight)
    size = np.abs(residual) * (1 / scale)
    limit = max(OUTLIER * float((size * weight).sum() / weight.sum()), 0.2)
    damped: Array = residual * (limit / np.maximum(size, limit)) ** 2
    return damped


def _spread(field: Array, weight: Array) -> float:
    """The mean absolute deviation, from a sample of the pixels."""
    field, weight = field[::2, ::2], weight[::2, ::2] + np.float32(1e-20)
    return float(np.average(np.abs(field - np.average(field, weights=weight)), weights=weight)) or 1
