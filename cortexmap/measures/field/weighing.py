"""Which of a complex field's structure is map, and which is noise that is not white."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core import Array
from ...core.stats import Z_99
from ..grid.raster import Raster
from .band import TAPER, Band, share_beside_finer_noise
from .denoising import PIXELS_PER_WAVELENGTH, Denoised, purify, restore_modulus
from .periodicity import MAX_P
from .spectrum import Spectrum, squared

MIN_SATURATION = 0.25


@dataclass(frozen=True, eq=False)
class Weighed:
    values: Array
    """On the pixels of the `Denoised` field."""
    is_purified: bool
    counts: tuple[int, ...]
    """The pinwheels under each reading that the data allow."""
    keeps_mean: bool = True
    restored: Array | None = None
    """For a field without a band, `values` with the modulus that the data had lost."""


def weigh(
    detail: Denoised,
    band: Band | None,
    raster: Raster,
    count: Callable[[Array], int],
) -> Weighed:
    """Purify the field if that changes its `count` of pinwheels, and else keep all its detail.

    What is map is told by the fitted `band`, and by the halves of the trials if there are any.
    """
    if band is None and raster.noise is None:
        return _weigh_by_scale(detail, raster, count)
    full, wavelength = count(detail.values), detail.wavelength
    coarse = raster.no_finer_than(wavelength / PIXELS_PER_WAVELENGTH)
    spectrum = band.spectrum if band else Spectrum.of(coarse, coarse.taper(TAPER * wavelength))
    keep_mean = _mean_is_real(coarse)
    pure = purify(detail, _map_share(spectrum, band, margin=3), keep_mean=keep_mean)
    found = count(pure.values)
    # A map's count scatters by about half of what independent points would.
    tolerance, other = np.sqrt(found) / 2, full
    if raster.noise is not None:
        generous = purify(detail, _map_share(spectrum, band, margin=0), keep_mean=keep_mean)
        # The trials have shown that the noise is there, so it goes however little it changes.
        tolerance, other = 0, max(count(generous.values), found)
    elif pure.saturation > MIN_SATURATION:
        # Its fine structure is largely its own. Noise adds pairs, so an excess of n varies by √2n.
        tolerance = max(2 * tolerance, 2 * Z_99**2)
        bias = abs(coarse.mean) ** 2 / np.average(squared(coarse.values), weights=coarse.weight)
        dropped = 0 if keep_mean else bias
        if keep_mean:
            # Angles say little of a bias's strength, on which by Rice's formula the count hangs.
            tolerance += found * bias / max(1 - bias, 1e-6)
        # A restored modulus brings back about the right number of close pairs, but misplaces them.
        if found > full and (pure.slow_share + dropped) * found <= tolerance:
            tolerance = np.inf
    if abs(full - found) <= tolerance:
        return Weighed(detail.values, False, (full, found))
    return Weighed(pure.values, True, (found, other), keep_mean)


def _weigh_by_scale(detail: Denoised, raster: Raster, count: Callable[[Array], int]) -> Weighed:
    """With neither a ring nor trials, only what is clearly finer than the field is noise."""
    full = count(detail.values)
    if share := share_beside_finer_noise(raster, detail.wavelength):
        pure = purify(detail, share, keep_mean=True)
        found = count(pure.values)
        if full - found > np.sqrt(found) / (1 if pure.saturation > MIN_SATURATION else 2):
            return Weighed(pure.values, True, (found, full))
    restored = restore_modulus(detail, MIN_SATURATION)
    counts = (full,) if restored is None else (full, count(restored))
    return Weighed(detail.values, False, counts, restored=restored)


def _map_share(spectrum: Spectrum, band: Band | None, *, margin: float) -> Callable[[Array], Array]:
    """By frequency: the band's share, or what the halves share less `margin` standard errors."""
    centers = np.geomspace(spectrum.step, spectrum.nyquist, 100)
    shared = np.zeros(centers.size)
    if spectrum.noise is not None:
        reach = np.maximum(0.15 * centers, 1 / np.sqrt(spectrum.area))
        edges = centers - reach, centers + reach
        noise = spectrum.noise.level(*edges) / np.maximum(spectrum.level(*edges), 1e-30)
        error = 2 / np.sqrt(np.maximum(spectrum.freedom(*edges), 1))
        shared = np.maximum(1 - noise * np.exp(margin * error), 0)

    if band:
        # Inside the ring there are too few modes to show that slow structure is more than noise.
        shared[centers < band.frequency] = 0
        centers, known = np.union1d(centers, band.centers), centers
        shared = np.maximum(np.interp(centers, known, shared), band.share(centers))
    return lambda frequency: np.interp(frequency, centers, shared)


def _mean_is_real(raster: Raster) -> bool:
    """Whether a common bias is more than the trials' noise, or else than slow noise, would give."""
    if raster.noise is not None:
        variance = abs(np.average(raster.noise, weights=raster.weight)) ** 2
    else:
        quarters = raster.coarsened(-(-max(raster.shape) // 2))
        variance = np.average(squared(quarters.values - raster.mean), weights=quarters.weight) / 3
    return bool(abs(raster.mean) ** 2 > -np.log(MAX_P) * variance)
