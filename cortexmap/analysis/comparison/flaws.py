"""What measuring does to a map, drawn at random so that it can be done to a model's maps too."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core import Array, FieldKind

MAX_BLUR = 0.6
"""The optics' σ, in half distances: an eighth of a column spacing."""
MAX_NOISE = 0.4
"""As a share of the map's power."""
GRAINS = 0.1, 6.0
"""The σ by which noise is smooth, in half distances: from nearly white to wider than a column."""
MAX_UNEVENNESS = 0.5
"""The standard deviation of the logarithm of the lighting."""
POWERS = 0.4, 1.5
"""To which the strength of a preference is raised, as labs scale it in many ways."""
_LIGHT_GRAIN = 4.0


@dataclass(frozen=True)
class Flaws:
    """Those of one imagined experiment. Lengths are in half distances."""

    resolution: float
    """Samples to a half distance, in the windows that are spoiled."""
    rng: np.random.Generator
    blur: float
    noise: float
    grain: float
    unevenness: float
    power: float
    weighted: bool
    """Whether the blur acts on the signal, as optics do, or on the angles alone."""

    @classmethod
    def draw(cls, rng: np.random.Generator, resolution: float, count: int) -> list[Self]:
        """A Latin hypercube, so that a few experiments reach both ends of every range."""
        strata = rng.permuted(np.tile(np.arange(count), (6, 1)), axis=1)
        shares = (strata + rng.random(strata.shape)) / count
        blur, noise, unevenness, grain, power, coin = shares
        columns = (
            blur * MAX_BLUR,
            noise * MAX_NOISE,
            GRAINS[0] * (GRAINS[1] / GRAINS[0]) ** grain,
            unevenness * MAX_UNEVENNESS,
            POWERS[0] * (POWERS[1] / POWERS[0]) ** power,
            coin < 0.5,
        )
        return [
            cls(resolution, rng, *row) for row in zip(*map(np.ndarray.tolist, columns), strict=True)
        ]

    def spoil(self, values: Array, kind: FieldKind, later_blur: float) -> Array:
        """An encoded, blurred field with the other flaws. `later_blur` is what a subject gets."""
        shape, known = values.shape, values[np.isfinite(values)]
        noise = self._smooth(shape, self.grain, later_blur)
        if kind.period:
            noise = (noise + 1j * self._smooth(shape, self.grain, later_blur)) / 2**0.5
        spread = float(known.std()) if known.size else 0
        values = values + noise * float(spread * self.noise**0.5)
        if kind.period or kind.signed:
            light = np.exp(self.unevenness * self._smooth(shape, _LIGHT_GRAIN))
            values *= light * np.maximum(np.abs(values), 1e-12) ** (self.power - 1)
        return values

    def _smooth(self, shape: tuple[int, ...], grain: float, blur: float = 0) -> Array:
        """Noise whose variance was 1 before the `blur`."""
        along = {side: smoother(side, grain * self.resolution) for side in shape}
        # On the grid itself, where a blur of under a sample removes little of white noise.
        for side in along if blur else ():
            kernel = smoother(side, blur * self.resolution)
            along[side] = kernel / kernel.sum(axis=1, keepdims=True) @ along[side]
        down, across = (along[side] for side in shape)
        smooth: Array = down @ self.rng.standard_normal(shape, np.float32) @ across.T
        return smooth


def smoother(side: int, sigma: float) -> Array:
    """The matrix that blurs white noise along one axis, and keeps its variance."""
    places = np.arange(side, dtype=np.float32) / np.float32(sigma)
    # Smaller weights would lead to denormal numbers, which are very slow.
    weights = np.exp(np.maximum(-0.5 * (places - places[:, None]) ** 2, -20))
    normalized: Array = weights / np.linalg.norm(weights, axis=1, keepdims=True)
    return normalized
