"""Fields that have the spectrum of a map and are none."""

from dataclasses import replace

import numpy as np
from scipy import fft, ndimage
from scipy.special import fdtrc, hyp2f1

from ...core import Array, Measure, wrapped
from ...core.stats import Z_99, standard_error, student_p
from ..grid.lags import MAX_LINES, similarity_by_lag
from ..grid.raster import UNITS_IN_A_HOLE, Raster
from ..resampling import block_sums, jackknife, spatial_blocks
from .band import TAPER
from .periodicity import MAX_P, MIN_HYPERCOLUMNS, MIN_PIXELS
from .spectrum import frequencies, squared

MIN_LIKENESS = 0.25
"""Of neighboring islands in a mask: half of that at the half distance."""
MIN_MOSAIC = 0.25
"""Sharp cell bodies have a `mosaic_share` near 1, and smoothed ones about a half."""
MAX_LAGS = 14
"""In a wavelength. A field of one scale has 3.5, so at this its patches are two octaves finer."""
MIN_ORDERED = 1 / 3
"""About the share of the frame that must hold the order."""
MIN_UNIFORMITY = 0.9
"""The share of the structure that lies between islands, and not within them, if they are cells."""
MIN_CARRIED = 0.25
"""The correlation of successive steps: a half if each jump is spread over two, and 0 if sharp."""
MAX_LEFT = 0.02
"""Of the contours. What is under this share counts as none."""
STEEP = 5
"""In median steps. A map is so steep only beside a pinwheel or at a fracture."""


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


def is_patchy(raster: Raster, wavelength: float) -> bool:
    """Whether angles agree only within patches, each its own, as in an image of cell bodies."""
    if raster.is_real:
        return False
    if (islands := _islands(raster)) is not None:
        return _likeness_across_gaps(raster, islands) < MIN_LIKENESS
    # A few patches are a map with fractures, and patches far finer than the field are its cells.
    if raster.support.sum() * raster.pixel_size**2 < MIN_HYPERCOLUMNS * wavelength**2:
        return False
    lag = patch_lag(raster)
    if MAX_LAGS * lag * raster.pixel_size < wavelength:
        return False
    return _is_mosaic(raster, lag, MIN_MOSAIC) or _is_sparse(raster)


def is_ring_of_cells(raster: Raster, wavelength: float) -> bool:
    """Whether a ring is only the spacing of cell bodies, which keep their distance."""
    if raster.is_real:
        return False
    lag = patch_lag(raster)
    if MAX_LAGS / 2 * lag * raster.pixel_size < wavelength:
        return False
    return _is_mosaic(raster, lag, 2 * MIN_MOSAIC) or _is_sparse(raster)


def _is_mosaic(raster: Raster, lag: int, least: float) -> bool:
    share = mosaic_share(raster, lag)
    if share.value is None or share.value < least:
        return False
    return bool(share.value > Z_99 * standard_error(share))


def _is_sparse(raster: Raster) -> bool:
    """Whether neighbors agree only where the field is strong, and that is a small part of it.

    In a Gaussian field the angles alone have at least π/4 of the field's correlation.
    """
    angles, field = (
        similarity_by_lag(np.where(raster.weight > 0, one, np.nan))[1]
        for one in (_directions(raster), raster.values / raster.largest)
    )
    return bool(angles < MIN_ORDERED * np.pi / 4 * field)


def joined_cells(raster: Raster) -> Raster:
    """If only cell bodies are unmasked and they form a map, each also fills the gaps around it.

    Those are gaps between units. As a mask they would hide every pinwheel, and add a false scale.
    """
    islands = None if raster.is_real or raster.weight.max() > 1 else _islands(raster)
    if islands is None or _likeness_across_gaps(raster, islands) < MIN_LIKENESS:
        return raster
    values = raster.centered()
    # Products of neighbors leave pixel noise out.
    between, whole = (
        sum(np.vdot(lines[1:], lines[:-1]).real for lines in (image, image.T))
        for image in (_means(values, islands)[islands], values)
    )
    if between < MIN_UNIFORMITY * whole:
        return raster
    pitch = np.sqrt(islands.size / islands.max()) * raster.pixel_size
    inside = raster.closed(np.sqrt(UNITS_IN_A_HOLE) * pitch)
    owner = islands[_nearest(islands)] * inside

    def spread(image: Array) -> Array:
        return np.asarray(_means(image, islands)[owner], image.dtype)

    noise = None if raster.noise is None else spread(raster.noise)
    weight = inside.astype(np.float32)
    return replace(raster, values=spread(raster.values), weight=weight, noise=noise)


def _islands(raster: Raster) -> Array | None:
    """Labels from 1, if the mask leaves many islands of several pixels each."""
    if raster.weight.all() or not raster.weight.any():
        return None
    islands: Array = ndimage.label(raster.weight > 0)[0]
    sizes = np.bincount(islands.ravel())[1:].astype(float)
    return islands if MIN_PIXELS**2 < sizes @ sizes / sizes.sum() < sizes.sum() / 10 else None


def _means(image: Array, islands: Array) -> Array:
    """Of a complex image, by label. Label 0 has no units, and gets 0."""
    real, imaginary, count = block_sums(islands, image.real, image.imag, islands > 0).T
    return np.asarray((real + 1j * imaginary) / np.maximum(count, 1))


def _nearest(islands: Array) -> tuple[Array, ...]:
    return tuple(
        ndimage.distance_transform_edt(islands == 0, return_indices=True, return_distances=False)
    )


def patch_lag(raster: Raster) -> int:
    """In pixels, the lag at which angles are a third as alike as neighbors are."""
    similarity = similarity_by_lag(np.where(raster.weight > 0, _directions(raster), np.nan))[1:]
    return int(np.argmax(similarity < similarity[:1] / 3)) + 1


def mosaic_share(raster: Raster, lag: int) -> Measure:
    """1 if two places are either the same or unrelated, and 0 if they drift apart by degrees.

    In a mosaic exp(4iθ) is as alike at any distance as exp(2iθ). In a Gaussian field of any
    spectrum, with any Gaussian noise, its likeness is less, and follows from that of exp(2iθ).
    """
    step = max(lag // 4, 1)
    first, lag = _directions(raster)[::step, ::step], lag // step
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
    nearest = _nearest(islands)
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
    through its middle, and no contour is left at the ends. A map that is only biased may have none
    there either, but keeps to a narrow range, and is flattest in its middle.
    """
    starts, steps, carried = [], [], 0.0
    for lines in angles, angles.T:
        lines = lines[:: -(-len(lines) // MAX_LINES)]
        step = wrapped(np.diff(lines), period)
        known = np.isfinite(step)
        starts.append(np.minimum(lines[:, :-1], lines[:, :-1] + step)[known])
        steps.append(np.abs(step[known]))
        carried += np.nansum(step[:, 1:] * step[:, :-1])
    start, step = np.concatenate(starts), np.concatenate(steps)
    # Blurring and resizing spread a step over several pixels. Noise and sharp edges do not.
    if carried <= MIN_CARRIED * np.square(step).sum():
        return False

    def crossing(level: float) -> Array:
        """The steps across a level. It is just off, so that rounded angles do not tie."""
        across: Array = step[(level + 1e-3 - start) % period < step]
        return across

    steep = STEEP * max(np.median(one) for one in steps if one.size)
    # Angles are saved from 0, or around 0.
    for end in 0, period / 2:
        low, high = end + np.quantile((start - end) % period, [0.15, 0.85])
        beside = np.concatenate([crossing(low), crossing(high)])
        middle = crossing((low + high) / 2)
        many = beside.size > 4 * np.sqrt(step.size) and high - low > period / 4
        wide = high - low > period / 2
        # A jump that was only shrunk still reads as a long step across the end.
        is_bare = np.sum(crossing(end) < period / 4) < MAX_LEFT * middle.size
        if many and is_bare and (wide or middle.mean() > 1.1 * beside.mean()):
            return True
        # Cubic kernels overshoot the ends. But plain numbers wind around nothing, however steep.
        ramps = np.sum(crossing(end + period / 2) > steep)
        enough = max(middle.size / 4, min(*angles.shape, MAX_LINES) / 2)
        if wide and ramps > enough and _windings(angles, period) < MAX_LEFT * ramps:
            return True
    return False


def _windings(angles: Array, period: float) -> float:
    """The number of quads that the angles wind around; infinite if a mask leaves too few to say."""
    down, right = (wrapped(np.diff(angles, axis=axis), period) for axis in (0, 1))
    turns = np.abs(np.diff(down, axis=1) - np.diff(right, axis=0)) / period
    told = 2 * np.isfinite(turns).sum() > np.isfinite(angles).sum()
    return float(np.nansum(turns)) if told else np.inf
