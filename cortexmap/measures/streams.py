"""Streams: ridges of selectivity along which orientation runs, as in Miller's maps."""

import numpy as np

from ..core import Array
from .gradients import corners, gradient
from .homogeneity import local_mean
from .pairing import Pairing


def stream_alignment(
    polar: Array, *, sigma: float, upward: int = 1, periodic: bool = False
) -> Pairing:
    """cos 2(θ − the direction of selectivity's ridge), weighted by the strength of both.

    `polar` is q·exp(2iθ), NaN where it has no value. `sigma` is in pixels.
    """
    slope = gradient(local_mean(np.abs(polar), sigma / 2, periodic=periodic), periodic=periodic)
    slope.imag *= upward
    # Squaring doubles the angle, and the sign turns it from across the ridge to along it.
    ridge = local_mean(-np.square(slope), sigma, periodic=periodic)
    a, b, c, d = corners(polar, periodic=periodic)
    at_cells = (a + b + c + d) / 4
    strengths = (np.nan_to_num(np.abs(field), copy=False) for field in (at_cells, ridge))
    return Pairing(np.angle(at_cells), np.angle(ridge), lambda a, b: np.cos(a - b), *strengths)
