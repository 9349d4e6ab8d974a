"""Reversals: lines across which the preferred direction of motion turns by 180°."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...core import Array
from ..grid.lags import similarity_by_lag
from ..grid.raster import Raster
from ..grid.smoothing import local_mean, local_sum

SIGMAS = (0, 0.1, 0.14, 0.2, 0.28, 0.4, 0.56)
"""In half distances. Beyond the last, a filter would take the map with the noise."""
MAX_FLICKER = 2.15
"""In standard deviations of the mean vector's noise, which passes this once in a hundred."""
MAX_NOISE = 0.05
"""Of the power that a filter leaves."""


@dataclass(frozen=True, eq=False)
class Reversal:
    """One line. Places are column + i·row."""

    points: Array
    ends: Array
    """The 0 to 2 places where it stops inside the map. Else it is closed, or leaves the map."""

    @property
    def length(self) -> float:
        return float(np.abs(np.diff(self.points)).sum())


def least_smoothed(raster: Raster, half: float, rng: np.random.Generator) -> tuple[Array, float]:
    """The vectors under the narrowest Gaussian that quiets their noise, and its σ in pixels.

    The filters of orientation keep a band of wavelengths, which would round reversals off.
    """
    known, vectors = raster.weight > 0, raster.values
    if raster.noise is not None:
        # Flicker adds one vector to all units, which no filter takes out. It would move the lines.
        common = raster.of_noise().mean
        noise = raster.noise - common
        vectors = vectors - raster.mean * (abs(raster.mean) < MAX_FLICKER * abs(common))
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
        if np.linalg.norm(left) ** 2 <= MAX_NOISE * np.linalg.norm(values) ** 2:
            break
    return np.where(weight > 0, values / np.where(weight > 0, weight, 1), np.nan), sigma


def motion_axes(vectors: Array, sigma: float, *, periodic: bool = False) -> Array:
    """exp(2iφ) of the directions within about `sigma` pixels, which no reversal changes."""
    doubled = vectors**2 / np.maximum(np.abs(vectors), np.finfo(np.float32).tiny)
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
