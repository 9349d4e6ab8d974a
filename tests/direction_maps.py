"""Direction maps with known reversal lines, and trials of drifting gratings."""

from dataclasses import dataclass

import numpy as np
from analytic_maps import Waves
from scipy import ndimage

from cortexmap import Responses, Sheet


@dataclass(frozen=True)
class Planted:
    polar: np.ndarray
    """q·exp(2iθ)."""
    vectors: np.ndarray
    """Across the bar everywhere, and 0 on the reversal lines."""

    @classmethod
    def random(cls, rng, side=96, spacing=24):
        axis = np.arange(side) / spacing
        polar, push = Waves.random(rng).on_grid(axis), Waves.random(rng).on_grid(axis / 1.5)
        across = 1j * np.exp(0.5j * np.angle(polar))
        return cls(polar, (push * across.conj()).real * across * np.sqrt(np.abs(polar)))

    @property
    def direction(self):
        return np.angle(self.vectors, deg=True) % 360

    @property
    def crossings(self):
        """The x and y between each two neighboring pixels whose directions are opposed."""
        vectors = self.vectors
        across = np.argwhere((vectors[:, 1:] * vectors[:, :-1].conj()).real < 0) + np.array(
            [0, 0.5]
        )
        down = np.argwhere((vectors[1:] * vectors[:-1].conj()).real < 0) + np.array([0.5, 0])
        return np.vstack([across, down])[:, ::-1]

    def trials(self, rng, *, strength=0.5, noise=0.5, blur=0, gain=0, directions=8, repeats=4):
        """`gain` is the standard deviation of a factor on each whole trial."""
        shown = np.tile(np.arange(directions) * 360 / directions, repeats)
        turn = np.exp(-1j * np.radians(shown))[:, None, None]
        frames = 3 - (self.polar * turn**2).real + strength * (self.vectors * turn).real
        frames *= 1 + gain * rng.standard_normal(turn.shape)
        added = ndimage.gaussian_filter(rng.standard_normal(frames.shape), (0, blur, blur))
        frames += noise * added / added.std()
        return Responses(Sheet.grid(self.polar.shape), frames, {"direction": shown})
