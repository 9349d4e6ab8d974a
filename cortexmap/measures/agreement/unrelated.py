"""Maps like a given one that owe it nothing, and the test against them.

No one recipe keeps all that makes two maps agree by chance. Scrambling keeps the spectrum, with
its period and its direction, but not patches. Moving keeps patches, but not the direction. So
each is tried, and the stricter counts.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
from scipy import fft, ndimage

from ...core import Array
from ..geometry.similarity import half_distance
from ..grid.lags import similarity_by_lag
from ..grid.raster import Raster
from ..grid.smoothing import local_mean

BATCH = 50
ENOUGH = 10
"""Once this many unrelated maps have done as well as the real one, more would change nothing."""
ENVELOPE = 0.1
"""The σ over which a map's strength is averaged, as a share of its side."""
FEWEST_PAIRS = 0.1
"""Correlations at lags with less than this share of the pairs at lag 0 fade out."""
MIN_SIDE = 16
MAX_SIDE = 160


@dataclass(frozen=True)
class Verdict:
    real: float
    """The correlation of the real maps."""
    p: float
    correlations: Array
    """Those of the stricter kind of unrelated map."""


def working_pixel(first: Raster, second: Raster, *, most: int = MAX_SIDE) -> float:
    """About the finer map's half distance, as smaller pixels add only time."""
    longest = max(max(one.shape) * one.pixel_size for one in (first, second))
    side = min(np.sqrt(one.support.sum()) * one.pixel_size for one in (first, second))
    halves = []
    for raster in first, second:
        coarse = raster.no_finer_than(longest / most)
        lags = similarity_by_lag(np.where(coarse.weight > 0, coarse.values, np.nan))
        halves.append(np.nan_to_num(half_distance(lags), nan=np.inf) * coarse.pixel_size)
    finest = max(first.pixel_size, second.pixel_size, longest / most)
    return float(max(finest, min(*halves, side / MIN_SIDE)))


def image_of(raster: Raster) -> Array:
    """Without its mean, and with fuller pixels counting more. An empty pixel is 0."""
    image: Array = (raster.values - raster.mean) * np.sqrt(raster.weight)
    return image / (np.abs(image).max() or np.float32(1))


def correlation(first: Array, second: Array) -> Array:
    """Over the last two axes, about 0."""

    def product(one: Array, other: Array) -> Array:
        return np.asarray(np.einsum("...yx,...yx->...", one, other.conj()).real, float)

    size = np.sqrt(product(first, first) * product(second, second))
    return np.asarray(product(first, second) / np.maximum(size, 1e-30))


def judge(
    firsts: Array,
    second: Raster,
    score: Callable[[Array], tuple[Array, Array, Array]],
    rng: np.random.Generator,
    *,
    draws: tuple[int, int],
) -> Verdict:
    """`second` against maps like it: between the two numbers of `draws` of each kind.

    `score` takes images like `image_of`, and gives each one's test statistic, its correlation
    with one of the images in `firsts`, and that one's index.
    """
    (statistic,), (real,), _ = score(image_of(second)[None])
    valid, root = second.weight > 0, np.sqrt(second.weight)
    values = image_of(second) / np.maximum(root, 1)
    envelope = _envelope(values, valid, ENVELOPE * np.sqrt(second.support.sum()))
    amplitude, gains = _spectrum(values / envelope, valid, firsts)
    verdicts = []
    kinds = [
        (_scrambled(values, amplitude, rng), envelope * root, gains),
        (_moved(values, valid, rng), root, np.ones_like(gains)),
    ]
    if second.periodic or len(firsts) > 1:
        # A search would undo a mere shift, but no flip.
        flips = [()] if len(firsts) == 1 else [(0,), (1,), (0, 1)]
        kinds.append((_rolled(values, flips, rng), root, np.ones_like(gains)))
    for batches, strength, factors in kinds:
        beaten, found = 0, np.empty(0)
        while found.size < draws[0] or (beaten < ENOUGH and found.size < draws[1]):
            images = next(batches) * strength
            means = np.einsum("nyx,yx->n", images, root) / second.weight.sum()
            statistics, correlations, met = score(images - np.multiply.outer(means, root))
            beaten += int(np.sum(factors[met] * statistics >= statistic - 1e-6 * abs(statistic)))
            found = np.append(found, factors.mean() * correlations)
        verdicts.append(Verdict(real, (beaten + 1) / (found.size + 1), found))
    widest = max(verdicts, key=lambda one: float(np.mean(one.correlations**2)))
    return replace(widest, p=max(one.p for one in verdicts))


def _envelope(values: Array, valid: Array, sigma: float) -> Array:
    """The map's local strength. Two recordings of one window share it, whatever their maps."""
    size = np.abs(values)
    logs = np.where(valid, np.log(size + 0.1 * size[valid].mean() + 1e-12), np.nan)
    return np.where(valid, np.exp(local_mean(logs, sigma)), 1).astype(np.float32)


def _spectrum(pattern: Array, valid: Array, firsts: Array) -> tuple[Array, Array]:
    """The pattern's amplitudes, and factors for the correlations of such noise with `firsts`.

    Edges and masks blur a spectrum, so noise made from it agrees too little by chance. A factor
    restores the variance that an unbiased autocorrelation gives. Each turn of the first map needs
    its own: stripes meet at one turn alone, and there over long distances.
    """
    shape = [2 * fft.next_fast_len(side) for side in pattern.shape]
    power, of_mask, of_firsts = (
        np.abs(fft.fft2(one, shape)) ** 2.0 for one in (pattern, valid, firsts)
    )
    products, pairs, others = (fft.ifft2(one) for one in (power, of_mask, of_firsts))
    terms = (products * others.conj()).real
    shares = np.maximum(pairs.real / valid.sum(), FEWEST_PAIRS)
    ratios = np.sum(terms / shares, axis=(1, 2)) / np.maximum(terms.sum(axis=(1, 2)), 1e-30)
    if np.iscomplexobj(pattern):
        # Around a strong bias, angles vary along one axis, and two such maps can share theirs.
        one, other = (np.sum(z**2) / (np.vdot(z, z).real or 1) for z in (pattern, firsts))
        ratios *= 1 + max((one * other.conj()).real, 0)
    return np.sqrt(power * power.size).astype(np.float32), np.sqrt(np.maximum(ratios, 1))


def _scrambled(pattern: Array, amplitude: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Gaussian noise like the pattern."""
    (rows, columns), shape = pattern.shape, amplitude.shape
    is_real = np.isrealobj(pattern)
    while True:
        # Each field has room for four maps, and a real map can also be its imaginary part.
        count = -(-BATCH // (8 if is_real else 4))
        noise = rng.standard_normal((count, *shape, 2), np.float32).view(np.complex64)[..., 0]
        fields = fft.ifft2(noise * amplitude)
        fields = np.concatenate([fields.real, fields.imag]) if is_real else fields
        quarters = fields.reshape(-1, 2, shape[0] // 2, 2, shape[1] // 2).swapaxes(2, 3)
        yield quarters[..., :rows, :columns].reshape(-1, rows, columns)[:BATCH]


def _rolled(
    pattern: Array, flips: Sequence[tuple[int, ...]], rng: np.random.Generator
) -> Iterator[Array]:
    """The pattern under each of the `flips` in turn, shifted around a torus.

    That keeps the few waves that fit a periodic sheet, and the number of a map's patches.
    """
    flipped = cycle([np.flip(pattern, axes) for axes in flips])
    while True:
        shifts = rng.integers(pattern.shape, size=(BATCH, 2))
        yield np.array([np.roll(next(flipped), shift, (0, 1)) for shift in shifts])


def _moved(pattern: Array, valid: Array, rng: np.random.Generator) -> Iterator[Array]:
    """The pattern shifted, turned and mirrored at random, and mirrored again at its edges."""
    nearest = ndimage.distance_transform_edt(~valid, return_distances=False, return_indices=True)
    rows, columns = (np.flatnonzero(valid.any(axis=axis)) for axis in (1, 0))
    box = pattern[tuple(nearest)][rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    tile = np.pad(box, [(0, side) for side in box.shape], mode="symmetric")
    y, x = (np.arange(side, dtype=np.float32) for side in pattern.shape)
    y = y[:, None]
    while True:
        turn, down, right = rng.random((3, BATCH, 1, 1), np.float32)
        cosine, sine = np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn)
        row = np.floor(sine * x + (cosine * y + down * len(tile))).astype(np.int32)
        column = np.floor(cosine * x + (right * tile.shape[1] - sine * y)).astype(np.int32)
        yield tile[row % len(tile), column % tile.shape[1]]
