"""Which pinwheels of one map are found again in another."""

import numpy as np
from scipy.spatial import KDTree

from ...core import Array, wrapped
from .overlay import points_of


def match(
    places: tuple[Array, Array], signs: tuple[Array, Array], reach: float, period: Array
) -> tuple[Array, Array, Array]:
    """The indices of pairs of one sign that are each other's nearest, and the steps between them.

    Places and steps are x + iy. The sheet repeats after `period`, as y and x, if that is finite.
    """
    box = period[::-1] if np.isfinite(period).all() else None
    ones, others = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
    for sign in -1, 1:
        a, b = (np.flatnonzero(one == sign) for one in signs)
        if not (a.size and b.size):
            continue
        here, there = points_of(places[0][a]), points_of(places[1][b])
        if box is not None:
            # Twice, since the remainder of a tiny negative number is the divisor itself.
            here, there = here % box % box, there % box % box
        distance, nearest = KDTree(there, boxsize=box).query(here)
        back = KDTree(here, boxsize=box).query(there)[1]
        kept = (distance < reach) & (back[nearest] == np.arange(a.size))
        ones.append(a[kept])
        others.append(b[nearest[kept]])
    first, second = np.concatenate(ones), np.concatenate(others)
    steps = places[1][second] - places[0][first]
    if box is not None:
        steps = wrapped(steps.real, box[0]) + 1j * wrapped(steps.imag, box[1])
    return first, second, steps
