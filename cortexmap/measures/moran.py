"""Moran's I: how much a unit's value says about its neighbors'."""

from dataclasses import dataclass, replace

import numpy as np

from ..core import Array, Measure, Sheet
from .layout import local_spacing, periods, positions_of
from .pair_sample import neighbor_tree, spatial_blocks
from .replicates import upper_tail
from .resampling import block_sums, jackknife

NEIGHBORS = 8
REACH = 1.5
"""In unit spacings, so that on a grid the neighbors are the eight pixels around."""
MAX_CENTERS = 200_000


@dataclass(frozen=True, eq=False)
class Neighbors:
    """Directed links between flat unit numbers, and the spatial block of each link's center."""

    center: Array
    other: Array
    block: Array


def find_neighbors(sheet: Sheet, units: Array, rng: np.random.Generator) -> Neighbors:
    """The nearest `NEIGHBORS` within `REACH` of each unit, or of a sample on a huge sheet."""
    places = positions_of(sheet, units)
    tree = neighbor_tree(places, periods(sheet))
    centers = np.sort(rng.choice(units.size, min(units.size, MAX_CENTERS), replace=False))
    reach = REACH * local_spacing(sheet)
    others = tree.query(tree.data[centers], NEIGHBORS + 1, distance_upper_bound=reach)[1]
    rows, columns = np.nonzero((others < units.size) & (others != centers[:, None]))
    blocks = spatial_blocks(places[:, centers])
    return Neighbors(units[centers[rows]], units[others[rows, columns]], blocks[rows])


def morans_i(values: Array, neighbors: Neighbors) -> Measure:
    """For flat `values` with NaN for none, with a one-sided test against shuffled positions."""
    known = values[np.isfinite(values)].astype(float)
    if known.size < 3 or np.ptp(known) == 0:
        return Measure.withheld("the map does not vary")
    scores = (values - known.mean()) / known.std()
    center, other = scores[neighbors.center], scores[neighbors.other]
    linked = np.isfinite(center + other)
    center, other = center[linked], other[linked]
    if center.size == 0:
        return Measure.withheld("no unit has a neighbor")
    value, chance = float(np.mean(center * other)), -1 / (known.size - 1)
    # Most links are mutual, so there are half as many independent ones.
    p = upper_tail((value - chance) * np.sqrt(center.size / 2))
    # Each replicate has its own variance, or one strong patch would swing the interval widely.
    sums = block_sums(neighbors.block[linked], center * other, (center**2 + other**2) / 2)
    ratio = jackknife(sums, np.divide)
    measure = Measure(value=value, chance=chance, p=p)
    if ratio.value is None or ratio.low is None:
        return measure
    margin = ratio.value - ratio.low
    return replace(measure, low=value - margin, high=value + margin)
