"""Reversals: lines across which the preferred direction of motion turns by 180°."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...core import Array
from ..grid.lags import similarity_by_lag
from ..grid.raster import Raster
from ..grid.smoothing import local_mean, local_sum

SIGMAS = (0, 0.1, 0.14, 0.2, 0.28, 0.4, 0.56)
"""In half distances. Beyond the last, a filter would take the map with the noise."""
SLOW_SIGMA, MIN_SLOW_NOISE = 3.0, 0.25
"""What a Gaussian this wide keeps is taken out, if this share of its power is the trials' noise."""
MIN_TURN = 135
"""Degrees, across a line."""


@dataclass(frozen=True, eq=False)
class Reversal:
    """One line. Places are column + i·row."""

    points: Array
    ends: Array
    """The 0 to 2 places where it stops inside the map. Else it is closed, or leaves the map."""

    @property
    def length(self) -> float:
        return float(np.abs(np.diff(self.points)).sum())

    def turning_length(self, vectors: Array, reach: float) -> float:
        """That of the steps whose sides, `reach` pixels away, differ by `MIN_TURN` or more."""
        steps = np.diff(self.points)
        across = 1j * reach * np.exp(1j * np.angle(steps))
        left, right = (
            ndimage.map_coordinates(vectors, [side.imag, side.real], order=1, mode="nearest")
            for side in (self.points[:-1] + steps / 2 + by * across for by in (1, -1))
        )
        turns = np.abs(np.angle(left * right.conj(), deg=True))
        return float(np.abs(steps)[turns >= MIN_TURN].sum())


def least_smoothed(
    raster: Raster, half: float, max_noise: float, rng: np.random.Generator
) -> tuple[Array, float]:
    """The vectors under the narrowest Gaussian that quiets their noise, and its σ in pixels.

    `max_noise` is the share of the power that may be left to noise.
    The filters of orientation keep a band of wavelengths, which would round reversals off.
    """
    known, vectors = raster.weight > 0, raster.values
    if raster.noise is not None:
        # Flicker and slow noise would move the lines, and smoothing leaves them in.
        noise, slow, slow_noise = raster.noise, _slow(raster, half), _slow(raster.of_noise(), half)
        if np.linalg.norm(slow_noise) ** 2 > MIN_SLOW_NOISE * np.linalg.norm(slow) ** 2:
            vectors, noise = vectors - slow, noise - slow_noise
    else:
        # White noise lifts lag 0 above the line through the next two. Sharp steps do not.
        unit = np.where(known, raster.values / (np.abs(raster.values) + 1e-30), np.nan)
        curve = np.pad(similarity_by_lag(unit), (0, 2), "edge")
        share = np.clip(np.nan_to_num(1 - (2 * curve[1] - curve[2]), nan=1), 0, 1)
        noise = np.sqrt(share) * raster.values * np.exp(2j * np.pi * rng.random(raster.shape))
    # Scattered units leave empty pixels, which must be filled.
    least = 0 if known.sum() > 0.95 * raster.support.sum() else 1
    for sigma in np.unique(np.maximum(np.multiply(SIGMAS, half), least)).tolist():
        weight, values, left = (
            local_sum(raster.weight * one, sigma, periodic=raster.periodic)
            for one in (1, vectors, noise)
        )
        if np.linalg.norm(left) ** 2 <= max_noise * np.linalg.norm(values) ** 2:
            break
    return np.where(weight > 0, values / np.where(weight > 0, weight, 1), np.nan), sigma


def _slow(raster: Raster, half: float) -> Array:
    values = np.where(raster.weight > 0, raster.values, np.nan)
    return np.nan_to_num(local_mean(values, SLOW_SIGMA * half, periodic=raster.periodic))


def motion_axes(vectors: Array, sigma: float, *, periodic: bool = False) -> Array:
    """exp(2iφ) of the directions within about `sigma` pixels, which no reversal changes."""
    doubled = vectors * np.exp(1j * np.angle(vectors))
    return local_mean(doubled, sigma, periodic=periodic)


def trace_reversals(vectors: Array, axes: Array, *, min_length: float) -> list[Reversal]:
    """The lines where the vectors' part along their local axis changes its sign, longest first.

    `vectors` are strength · exp(iφ), and NaN where there is none. This is marching squares, but
    an axis has no sign of its own, so each is compared with its neighbor's.
    """
    axis = np.exp(0.5j * np.angle(axes))
    along = (vectors * axis.conj()).real
    pointing = np.where(along < 0, -axis, axis)
    pixel = np.arange(along.shape[1]) + 1j * np.arange(len(along))[:, None]
    places: list[complex] = []
    numbers = []
    for here, there in (np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1], np.s_[1:]):
        known = np.isfinite(along[here] + along[there])
        crossed = known & ((pointing[here] * pointing[there].conj()).real < 0)
        before, after = np.abs(along[here][crossed]), np.abs(along[there][crossed])
        share = before / np.maximum(before + after, np.finfo(np.float32).tiny)
        numbers.append(np.where(known, -1, -2))
        numbers[-1][crossed] = len(places) + np.arange(share.size)
        places += (pixel[here][crossed] + share * (pixel[there] - pixel[here])[crossed]).tolist()
    sides = np.stack([numbers[0][:-1], numbers[1][:, 1:], numbers[0][1:], numbers[1][:, :-1]], -1)
    quads = (sides.max(axis=-1) >= 0) & (sides.min(axis=-1) > -2)
    links: list[list[int]] = [[] for _ in places]
    first_end = len(places)
    for quad, corner in zip(sides[quads].tolist(), pixel[:-1, :-1][quads].tolist(), strict=True):
        crossings = [number for number in quad if number >= 0]
        if len(crossings) % 2:
            crossings.append(len(places))
            places.append(corner + 0.5 + 0.5j)
            links.append([])
        for one, other in zip(crossings[::2], crossings[1::2], strict=True):
            links[one].append(other)
            links[other].append(one)
    points = np.array(places)
    lines = (
        Reversal(_eased(points[path]), points[path[path >= first_end]]) for path in _paths(links)
    )
    return sorted((one for one in lines if one.length >= min_length), key=lambda one: -one.length)


def _paths(links: list[list[int]]) -> Iterator[Array]:
    """The chains of points with at most two links each: the open ones, then the rings."""
    seen: set[int] = set()
    for start in sorted(range(len(links)), key=lambda point: len(links[point])):
        path, ahead = [], [start]
        while ahead := [point for point in ahead if point not in seen]:
            path.append(ahead[0])
            seen.add(ahead[0])
            ahead = links[ahead[0]]
        if path:
            yield np.array(path + [start] * (len(links[start]) == 2))


def _eased(points: Array) -> Array:
    """A staircase is longer than the line that it follows."""
    points[1:-1] = (points[:-2] + 2 * points[1:-1] + points[2:]) / 4
    return points
