"""Fields that have the spectrum of a map and are none."""

from dataclasses import replace

import numpy as np
from scipy import fft, ndimage
from scipy.special import fdtrc, hyp2f1

from ...core import Array, Measure, wrapped
from ...core.stats import Z_99, standard_error, student_p
from ..grid.lags import MAX_LINES, similarity_by_lag
from ..grid.raster import Raster
from ..resampling import block_sums, jackknife, spatial_blocks
from .band import TAPER
from .periodicity import MAX_P, MIN_PIXELS
from .spectrum import frequencies, squared

MIN_LIKENESS = 0.25
"""Of neighboring islands in a mask: half of that at the half distance."""
MIN_MOSAIC = 0.25
"""Sharp cell bodies have a `mosaic_share` near 1, and smoothed ones about a half."""


def halves_agree(raster: Raster, wavelength: float) -> bool:
    """Whether the halves of the trials agree at about this wavelength, by two tests.

    An F test fails where noise is uneven, and a t test over blocks where they share slow noise.
    """
    if raster.noise is None:
        return True
    coarse = raster.no_finer_than(wavelength / 6)
    coarse = replace(coarse, weight=coarse.weight * coarse.taper(TAPER * wavelength))
    frequency = frequencies(coarse.shape, coarse.pixel_size / wavelength)
    gain = np.exp(-np.square(2 * np.log(frequency + 1e-6)))
    modes = [fft.fft2(one.centered(coarse.largest)) * gain for one in (coarse, coarse.of_noise())]
    both, apart = (squared(fft.ifft2(one))[coarse.support] for one in modes)
    both, apart = block_sums(spatial_blocks(np.nonzero(coarse.support)), both, apart).T
    r = (both - apart) / (both + apart + 1e-30)
    t = r.mean() * np.sqrt(r.size - 1) / (r.std() + 1e-12)
    power = squared(modes[1]).astype(float) + 1e-100
    freedom = 2 * power.sum() ** 2 / np.square(power).sum() * coarse.support.mean()
    freedom *= 1 if raster.is_real else 2
    by_power = fdtrc(freedom, freedom, both.sum() / (apart.sum() + 1e-30))
    return bool(t > 0 and max(student_p(t, r.size - 1) / 2, by_power) < MAX_P / 10)


def is_patchy(raster: Raster) -> bool:
    """Whether angles agree only within patches, each its own, as in an image of cell bodies."""
    if raster.is_real:
        return False
    islands = ndimage.label(raster.weight > 0)[0]
    sizes = np.bincount(islands.ravel())[1:].astype(float)
    if MIN_PIXELS**2 < sizes @ sizes / sizes.sum() < sizes.sum() / 10:
        return _likeness_across_gaps(raster, islands) < MIN_LIKENESS
    share = mosaic_share(raster)
    if share.value is None or share.value < MIN_MOSAIC:
        return False
    return bool(share.value > Z_99 * standard_error(share))


def mosaic_share(raster: Raster) -> Measure:
    """1 if two places are either the same or unrelated, and 0 if they drift apart by degrees.

    In a mosaic exp(4iθ) is as alike at any distance as exp(2iθ). In a Gaussian field of any
    spectrum, with any Gaussian noise, its likeness is less, and follows from that of exp(2iθ).
    """
    directions = _directions(raster)
    similarity = similarity_by_lag(np.where(raster.weight > 0, directions, np.nan))[1:]
    lag = int(np.argmax(similarity < similarity[:1] / 3)) + 1
    step = max(lag // 4, 1)
    first, lag = directions[::step, ::step], lag // step
    known = raster.weight[::step, ::step] > 0
    # A liking for the cardinal orientations is no patch.
    second = (first**2 - np.sum(first**2) / max(known.sum(), 1)) * known
    sums = np.zeros((3, *first.shape), np.float32)
    for total, image in zip(sums, (first, second, known), strict=True):
        total[lag:] = (image[lag:] * image[:-lag].conj()).real
        total[:, lag:] += (image[:, lag:] * image[:, :-lag].conj()).real
    paired = np.nonzero(sums[2])
    if paired[0].size == 0:
        return Measure.withheld("no two units lie along a row or column")
    correlation = np.linspace(1e-3, 1 - 1e-6, 200)
    squares = correlation**2
    gaussian = (
        np.pi / 4 * correlation * hyp2f1(0.5, 0.5, 2, squares),
        1 + (1 / squares - 1) * np.log1p(-squares),
    )

    def share(alike: Array, doubly_alike: Array, pairs: Array) -> Array:
        expected = np.interp(alike / pairs, *gaussian)
        return np.asarray((doubly_alike / pairs - expected) / np.abs(alike / pairs - expected))

    return jackknife(block_sums(spatial_blocks(paired), *(one[paired] for one in sums)), share)


def _likeness_across_gaps(raster: Raster, islands: Array) -> float:
    """The correlation of the pixels that face each other from neighboring islands."""
    nearest = tuple(
        ndimage.distance_transform_edt(islands == 0, return_indices=True, return_distances=False)
    )
    directions = replace(raster, values=_directions(raster), noise=None)
    values, owner = directions.centered(1)[nearest], islands[nearest]
    product = power = 0.0
    for image, labels in (values, owner), (values.T, owner.T):
        border = labels[1:] != labels[:-1]
        product += float(np.vdot(image[1:][border], image[:-1][border]).real)
        power += float(squared(image[1:][border]).sum())
    return product / power if power else 1.0


def _directions(raster: Raster) -> Array:
    return np.asarray(raster.values / (np.abs(raster.values) + 1e-30))


def no_longer_wraps(angles: Array, period: float) -> bool:
    """Whether an image of angles, NaN where it has none, was blurred or resized as plain numbers.

    Where the numbers jumped from one end of their range to the other, they now run steeply back
    through its middle. So few contours are left at the ends. A map that is only biased has few
    there too, but keeps to a narrow range, and is flattest in its middle.
    """
    starts, steps = [], []
    for lines in angles, angles.T:
        lines = lines[:: -(-len(lines) // MAX_LINES)]
        step = wrapped(np.diff(lines), period)
        known = np.isfinite(step)
        starts.append(np.minimum(lines[:, :-1], lines[:, :-1] + step)[known])
        steps.append(np.abs(step[known]))
    start, step = np.concatenate(starts), np.concatenate(steps)

    def crossing(level: float) -> Array:
        """The steps across a level. It is just off, so that rounded angles do not tie."""
        across: Array = step[(level + 1e-3 - start) % period < step]
        return across

    # Angles are saved from 0, or around 0.
    for end in (0, period / 2) if step.size else ():
        low, high = end + np.quantile((start - end) % period, [0.15, 0.85])
        beside = np.concatenate([crossing(low), crossing(high)])
        many = beside.size > 4 * np.sqrt(step.size) and high - low > period / 4
        middle = crossing((low + high) / 2)
        if many and 4 * crossing(end).size < min(beside.size, 2 * middle.size):
            return bool(middle.mean() > 1.1 * beside.mean() or high - low > period / 2)
    return False
