"""Numbers that sum up a curve of similarity or difference by distance."""

from dataclasses import dataclass

import numpy as np

from ..core import Array

MIN_FITTED_BINS = 4
SMOOTHNESS_BINS = 9


@dataclass(frozen=True)
class Exponential:
    """amplitude * exp(-distance / length) + offset."""

    amplitude: float
    length: float
    offset: float
    r_squared: float
    bounded: bool
    """False if the best length lay at an end of the range that the distances can resolve."""

    def __call__(self, distance: Array) -> Array:
        values: Array = self.amplitude * np.exp(-distance / self.length) + self.offset
        return values


def fit_exponential(distance: Array, values: Array) -> Exponential:
    """Least squares with equal weights, on rising distances.

    The offset stays above both 0 and the lowest value, or a curve that is still falling at its
    end would be given any length at all.
    """
    shortest, longest = np.diff(distance).min() / 4, 3 * distance[-1]
    shortest = max(shortest, distance[0] / 8)
    lengths = np.geomspace(shortest, longest, 64)
    lowest = min(values.min(), 0)
    for _ in range(3):
        shapes = np.exp(-distance / lengths[:, None])
        centered = shapes - shapes.mean(axis=1, keepdims=True)
        slope = centered @ values / np.square(centered).sum(axis=1)
        offset = np.maximum(values.mean() - slope * shapes.mean(axis=1), lowest)
        above = values - offset[:, None]
        amplitude = (shapes * above).sum(axis=1) / np.square(shapes).sum(axis=1)
        errors = np.square(above - amplitude[:, None] * shapes).sum(axis=1)
        best = int(errors.argmin())
        length = float(lengths[best])
        lengths = np.geomspace(lengths[max(best - 1, 0)], lengths[min(best + 1, 63)], 64)
    total = float(values.var() * values.size)
    return Exponential(
        amplitude=float(amplitude[best]),
        length=length,
        offset=float(offset[best]),
        r_squared=1 - float(errors[best]) / total if total else 0.0,
        bounded=1.01 * shortest < length < 0.99 * longest,
    )


def halving_distance(distance: Array, similarity: Array, chance: float) -> float:
    """Where similarity, 1 at no distance, first falls halfway to `chance`; NaN if it never does."""
    known = np.isfinite(similarity)
    distance, excess = np.r_[0, distance[known]], np.r_[1, similarity[known]] - (1 + chance) / 2
    below = np.flatnonzero(excess < 0)
    if below.size == 0 or not chance < 1 - 1e-6:
        return np.nan
    around = [below[0], below[0] - 1]
    return float(np.interp(0, excess[around], distance[around]))


def smoothness(difference: Array) -> float:
    """TDANN's score of a curve of differences: (largest - first) / largest, without NaNs."""
    known = difference[np.isfinite(difference)]
    if known.size < 2 or known.max() <= 0:
        return np.nan
    return float(1 - known[0] / known.max())
