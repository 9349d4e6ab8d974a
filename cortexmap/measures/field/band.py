"""A spectrum as the map's own band on top of noise of any color.

The band is a Gaussian ring. The noise is any mixture of blurred white noises, which takes in white
noise, optical blur and every power law. Both are fitted by Whittle's likelihood.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, special

from ...core import Array
from ...core.stats import Z_95
from ..grid.raster import Raster
from .spectrum import Spectrum, frequencies, squared

REACH = 2.5
"""Frequencies are fitted up to this multiple of the ring's."""
MEANS = np.exp(np.linspace(-0.3, 0.3, 13))
"""The ring's mean, over the first guess."""
WIDTHS = np.geomspace(0.015, 0.4, 7)
"""The ring's standard deviation over its mean."""
MODEL_ERROR = 0.1
"""No bin is held to the model more closely than this, however many modes it has."""
NEGLIGIBLE = 1e-3
"""Of the peak. Power below it moves no pinwheel, and must not steer the fit."""
_PLAUSIBLE = 7.81
"""χ² at 95% for three parameters: the ring's mean, its width, and the noise under it."""
SECOND_SCALE = 2.0
"""Beside a field with no ring, noise must be an octave finer to be told from it."""
_SECOND_SCALE_EVIDENCE = 9.21
"""χ² at 99% for that noise's amount and width."""
_MIN_BREADTH = 8
"""In pixels. A narrower field has no room for two scales."""
_FAR_REACH = 5.6
"""As far as the filter of white noise looks."""
_BLURS = 0.1 * 30 ** (np.arange(13) / 10)
_BINS = 80
_STEPS = 40
TAPER = 0.15
"""In spacings. Softer edges leak less, but waste more of a small map."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Band:
    frequency: float
    """The mean, with the noise and the leakage from the edges taken out."""
    error: float
    """Its standard error, as a share of it."""
    width: float
    stretch: float
    """What `frequency` is divided by once the ring, if it is an ellipse, is made round."""
    evidence: float
    """Twice the log likelihood that the ring adds to noise alone."""
    dip: float
    """The part of `evidence` that no spectrum which only falls could match."""
    spectrum: Spectrum
    """What was fitted."""
    centers: Array
    shares: Array
    """The band's share of the power at each of the `centers`."""

    def share(self, frequency: Array) -> Array:
        return np.interp(frequency, self.centers, self.shares, left=0, right=0)


@dataclass(frozen=True, eq=False)
class _Profile:
    """A spectrum in bins of frequency, which is in multiples of a first guess at the ring's."""

    centers: Array
    level: Array
    mean_frequency: Array
    """Of each bin's power."""
    modes: Array
    """The number of independent complex modes."""
    noises: Array
    """(kinds, bins): the spectra that noise is mixed from."""
    blurs: Array
    """The frequency at which each noise has fallen to 1 / e; infinite if white or from trials."""
    sources: Array
    """The edges of narrow rings of the true spectrum."""
    leakage: Array
    """(those rings, bins): the level that unit power in each gives, seen through the window."""

    @property
    def weight(self) -> Array:
        return np.asarray(1 / (1 / self.modes + MODEL_ERROR**2))

    def rings(self, means: Array, widths: Array) -> Array:
        """The power in each of the `sources`, for each ring."""
        below = special.ndtr((self.sources / means[:, None] - 1) / widths[:, None])
        return np.asarray(np.diff(below) + 1e-30)

    def fit(self, rings: Array, allowed: Array) -> tuple[Array, Array]:
        """For each of the (n, bins) shapes, its own part of the best fit, and each noise's amount.

        Each may use the noises that are `allowed`, (n, kinds).
        """
        weight, level = self.weight, self.level + NEGLIGIBLE
        height = np.ones((len(rings), 1)) / np.maximum(rings.max(axis=1, keepdims=True), 1e-30)
        ceilings = (level / np.maximum(self.noises, 1e-30)).min(axis=1)
        amounts = ceilings / 2 * allowed
        # Multiplicative updates keep every amount positive.
        for _ in range(_STEPS):
            inverse = 1 / (height * rings + amounts @ self.noises + NEGLIGIBLE)
            down = weight * inverse
            up = down * inverse * level
            height *= _dots(up, rings) / np.maximum(_dots(down, rings), 1e-30)
            amounts *= (up @ self.noises.T) / (down @ self.noises.T)
        return height * rings, amounts

    def misfit(self, model: Array, level: Array | None = None) -> Array:
        """Twice the negative log likelihood, from that of a perfect fit."""
        ratio = ((self.level if level is None else level) + NEGLIGIBLE) / (model + NEGLIGIBLE)
        misfit: Array = 2 * (ratio - np.log(ratio) - 1) @ self.weight
        return misfit


def fit_band(raster: Raster, wavelength: float, *, taper: float = TAPER) -> Band:
    """The band of a field that has a ring near this `wavelength`."""
    spectrum, profile = _profile(raster, wavelength, taper, REACH)
    # 0 for white noise, 1 for noise that is finer than the ring, and 2 for slower.
    ranks = np.digitize(profile.blurs, [np.inf, 1])
    logs = [np.log(MEANS), np.log(WIDTHS)]
    for _ in range(2):
        *grid, allowed = np.reshape(np.meshgrid(*logs, [0, 1, 2]), (3, -1))
        tried = np.array(grid)
        true = profile.rings(*np.exp(tried))
        # A torus may have no mode at all where a thin ring is tried.
        seen = true @ profile.leakage + 1e-12
        ring, amounts = profile.fit(seen, ranks <= allowed[:, None])
        noise = amounts @ profile.noises
        misfit = profile.misfit(ring + noise)
        # Akaike's price for each further blur's amount and width.
        cost = misfit + 4 * allowed
        belief = np.exp((cost.min() - cost) / 2)
        belief /= belief.sum()
        middle = tried @ belief
        spans = np.maximum(3 * np.sqrt((tried - middle[:, None]) ** 2 @ belief), [0.04, 0.5])
        logs = list(np.linspace(middle - spans, middle + spans, 9, axis=1))
        logs[1] = np.minimum(logs[1], np.log(WIDTHS[-1]))

    # The mean is that of the data, so that it holds for a ring of any shape.
    f, sources = profile.centers, (profile.sources[1:] + profile.sources[:-1]) / 2
    means = (true @ sources / true.sum(axis=1))[:, None]
    own = (ring / (ring + noise + 1e-30) * (f < 2 * means) + 1e-20) * profile.modes
    observed = (own * profile.level) @ profile.mean_frequency / (own @ profile.level)
    expected = own * (ring + noise)
    leaked = expected @ f / expected.sum(axis=1)
    found = observed if raster.periodic else observed * means[:, 0] / leaked
    mean = float(belief @ found)
    sampling = np.square(expected * (f - leaked[:, None])) @ (1 / profile.modes)
    # To the scatter of the modes, add that among the fits which the data do not rule out.
    doubt = np.abs(found - mean)[misfit <= misfit.min() + _PLAUSIBLE].max() / Z_95
    error = belief @ (np.sqrt(sampling) / expected.sum(axis=1)) + doubt
    best = misfit.argmin()
    model = ring[best] + noise[best]
    alone = profile.misfit(profile.fit(0 * ring[:1], ranks[None] >= 0)[1] @ profile.noises)[0]
    falling = _falling(model, profile.weight)
    shares = belief @ (ring / (ring + noise + 1e-30))
    return Band(
        frequency=mean / wavelength,
        error=float(error / mean),
        width=float(np.exp(middle[1])),
        stretch=_stretch(spectrum, f / wavelength, shares * (f < 2 * mean)),
        evidence=float(alone - misfit[best]),
        dip=float(profile.misfit(falling) - misfit[best]),
        spectrum=spectrum,
        centers=f / wavelength,
        shares=shares,
    )


def share_beside_finer_noise(raster: Raster, wavelength: float) -> Callable[[Array], Array] | None:
    """For a field with no clear ring: by frequency, the share of the power that is its own.

    Its own is any ring or blur of about this `wavelength`, and all that is slower. None if there is
    no sign of a second scale, since a field cannot be told from noise of its own scale.
    """
    if raster.breadth < _MIN_BREADTH * raster.grain:
        return None
    _, profile = _profile(raster, wavelength, TAPER, _FAR_REACH)
    own = profile.blurs < SECOND_SCALE
    seen = profile.rings(*np.reshape(np.meshgrid(MEANS[::2], WIDTHS[2:]), (2, -1)))
    seen = seen @ profile.leakage + 1e-12
    least = []
    for allowed in own | np.isinf(profile.blurs), own | True:
        ring, amounts = profile.fit(seen, np.tile(allowed, (len(seen), 1)))
        model = ring + amounts @ profile.noises
        misfit = profile.misfit(model)
        least.append(misfit.min())
    if least[0] - least[1] < _SECOND_SCALE_EVIDENCE:
        return None
    belief = np.exp((misfit.min() - misfit) / 2)
    shares = belief @ ((ring + amounts * own @ profile.noises) / (model + 1e-30)) / belief.sum()
    return lambda frequency: np.interp(frequency * wavelength, profile.centers, shares, right=0)


def _profile(
    raster: Raster, wavelength: float, taper: float, reach: float
) -> tuple[Spectrum, _Profile]:
    coarse = raster.no_finer_than(wavelength / 14)
    window = coarse.taper(taper * wavelength)
    spectrum = Spectrum.of(coarse, window)
    width = spectrum.step * np.ceil(reach / wavelength / _BINS / spectrum.step)
    edges = np.arange(spectrum.step / 2, min(reach / wavelength, spectrum.nyquist), width)
    modes, power, moment = (
        spectrum.band_sum(one, edges[:-1], edges[1:])
        for one in (spectrum.ring_modes, spectrum.ring_power, spectrum.ring_moment)
    )
    centers = (edges[1:] + edges[:-1]) / 2 * wavelength
    # The mean was taken out, and with it much of the very longest waves.
    used = (modes > 0.5) & (edges[1:] > 0.75 / np.sqrt(spectrum.area))
    level = power[used] / modes[used]
    off = np.abs(centers[used] - 1)
    peak = level[off <= max(0.3, off.min())].max()
    blurs = np.r_[_BLURS[1.25 * reach > _BLURS], np.inf]
    blurs = blurs[blurs > centers[used][0] / 2]
    noises = np.exp(-np.square(centers[used] / blurs[:, None]))
    if spectrum.noise is not None:
        smooth = spectrum.noise.level(0.85 * edges[:-1], 1.15 * edges[1:])
        noises, blurs = np.vstack([noises, smooth[used] / peak + 1e-12]), np.r_[blurs, np.inf]
    sources = edges * wavelength
    window_weights = replace(coarse, weight=coarse.weight * window)
    return spectrum, _Profile(
        centers[used],
        level / peak,
        np.where(power > 0, moment / np.maximum(power, 1e-300) * wavelength, centers)[used],
        modes[used] * spectrum.freedom_of_a_mode / 2,
        noises,
        blurs,
        sources,
        (_leakage(window_weights, sources, wavelength) / centers)[:, used],
    )


def _leakage(window: Raster, edges: Array, wavelength: float) -> Array:
    """The share of the power from each ring between `edges` that the window moves to each."""
    count, width = len(edges) - 1, edges[1] - edges[0]
    if window.periodic:
        return np.eye(count)
    small = window.no_finer_than(max(wavelength / 5, max(window.shape) * window.pixel_size / 128))
    shape = tuple(fft.next_fast_len(2 * side) for side in small.shape)
    power = squared(fft.fft2(small.weight, shape)).ravel().astype(float)
    radius = frequencies(shape, small.pixel_size / wavelength).ravel()
    index = np.sqrt(radius * (16 / width)).astype(np.intp)
    share, moment = np.bincount(index, power), np.bincount(index, power * radius**2)
    shifts = np.sqrt(moment[share > 0] / share[share > 0])[:, None] * np.exp(
        1j * np.pi * (np.arange(16) + 0.5) / 16
    )
    share = np.repeat(share[share > 0] / share.sum() / 16, 16)
    moved = np.abs((edges[:-1] + width / 2)[:, None] + shifts.ravel())
    place = ((moved - edges[0]) / width - 0.5).clip(0, count)
    below, above = place.astype(np.intp) + np.arange(count)[:, None] * (count + 2), place % 1
    size = count * (count + 2)
    leakage = np.bincount(below.ravel(), (share * (1 - above)).ravel(), size)
    leakage += np.bincount(below.ravel() + 1, (share * above).ravel(), size)
    return leakage.reshape(count, -1)[:, :count]


def _stretch(spectrum: Spectrum, centers: Array, shares: Array) -> float:
    """From the regression of log frequency on doubled direction. Stripes do not determine it."""
    vector, power = spectrum.modes_within(centers[-1])
    radius = np.abs(vector)
    power = power * np.interp(radius, centers, shares, left=0, right=0)
    if not power.any():
        return 1.0
    doubled = np.square(vector / radius)
    covariance = np.cov([doubled.real, doubled.imag, np.log(radius)], aweights=power, ddof=0)
    if np.linalg.eigvalsh(covariance[:2, :2])[0] < 0.25:
        return 1.0
    slope = np.linalg.solve(covariance[:2, :2], covariance[:2, 2])
    axis = complex(*slope) / (np.hypot(*slope) or 1)
    along = (doubled * axis.conjugate()).real
    ratio = 2 * np.hypot(*slope)
    rounded = radius * np.sqrt(np.cosh(ratio) - np.sinh(ratio) * along)
    return float(radius @ power / (rounded @ power))


def _falling(level: Array, weight: Array) -> Array:
    """The nearest spectrum that never rises: isotonic regression, by its min-max formula."""
    totals, weights = (np.r_[0, np.cumsum(one)] for one in (level * weight, weight))
    start, stop = np.arange(len(level))[:, None], np.arange(len(level))
    means = (totals[stop + 1] - totals[start]) / np.where(
        stop >= start, weights[stop + 1] - weights[start], np.nan
    )
    highest = np.fmax.accumulate(means[:, ::-1], axis=1)[:, ::-1]
    falling: Array = np.where(stop >= start, highest, np.inf).min(axis=0)
    return falling


def _dots(first: Array, second: Array) -> Array:
    dots: Array = np.einsum("nb,nb->n", first, second)[:, None]
    return dots
