"""Whether an orientation map is the gradient of a surface, as in Rojer and Schwartz's model."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ..core import Array

_MEAN_OF_LARGER_RAYLEIGH = np.sqrt(np.pi) * (1 - np.sqrt(2) / 4)


@dataclass(frozen=True)
class Curl:
    """The share of the power of q·exp(2iθ) that no gradient can have, under the best convention."""

    coherence: float
    """max |c±|: 1 for a gradient, whatever its zero of orientation and its handedness."""
    noise: float
    """The root mean square of |c| for maps with this spectrum and random phases."""

    @property
    def share(self) -> float:
        return max((1 - self.coherence) / 2, 0.0) if np.isfinite(self.coherence) else np.nan

    @property
    def chance(self) -> float:
        return float((1 - min(_MEAN_OF_LARGER_RAYLEIGH * self.noise, 1)) / 2)

    @property
    def error(self) -> float:
        """The standard error of `share`, which shrinks near 0 as that of a correlation does."""
        return float(self.noise / np.sqrt(8) * max(1 - self.coherence**2, 0))

    @property
    def p(self) -> float:
        """The probability of so small a share with random phases."""
        one = np.exp(-((self.coherence / self.noise) ** 2))
        return float(one * (2 - one))


def curl(polar: Array, window: Array) -> Curl:
    """`window` weights the map: 0 outside it, and tapered towards open edges."""
    total = float(window.sum(dtype=np.float64))
    if total == 0:
        return Curl(np.nan, np.nan)
    spectrum = fft.fft2((polar - (polar * window).sum() / total) * window)
    rows, columns = (fft.fftfreq(side).astype(np.float32) for side in polar.shape)
    # The highest frequency of an even side is its own opposite, so it has no direction.
    spectrum[rows == -0.5] = spectrum[:, columns == -0.5] = spectrum[0, 0] = 0
    power = float(np.square(np.abs(spectrum), dtype=np.float64).sum())
    if power <= 1e-10 * polar.size * float(np.square(np.abs(polar), dtype=np.float64).sum()):
        return Curl(np.nan, np.nan)
    spectrum /= np.sqrt(power)
    spectrum *= np.roll(spectrum[::-1, ::-1], 1, axis=(0, 1))
    turn = columns + 1j * rows[:, None]
    turn[0, 0] = 1
    turn /= turn.conj()
    coherence = max(abs((spectrum * turn).sum()), abs((spectrum * turn.conj()).sum()))
    # A window ties neighboring frequencies together, so that fewer are independent.
    squared = np.square(window, dtype=np.float32)
    tied = window.size * float(np.square(squared).sum()) / float(squared.sum()) ** 2
    noise = np.sqrt(2 * tied * float(np.square(np.abs(spectrum)).sum()))
    return Curl(float(coherence), max(float(noise), 1e-12))
