"""Where one set of measures falls among an ensemble's."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ...core import Array

ALPHA = 0.01
"""A corrected p below this rules a model out."""


@dataclass(frozen=True, eq=False)
class Placement:
    """One entry for each measure, and one `score` for them all."""

    mean: Array
    low: Array
    high: Array
    """`low` and `high` bound 95% of single windows."""
    z: Array
    p: Array
    """Corrected for the number of measures."""
    score: float
    """The Mahalanobis distance per measure: about 1 for a member, and more for a stranger."""


def place(
    values: Array, samples: Array, *, independent: int, tolerances: Array, rooted: Array
) -> Placement:
    """`samples` is (windows, measures), NaN where undefined, from `independent` separate areas.

    The measures marked in `rooted` are tested as square roots. `tolerances` are then added to the
    standard deviations in quadrature.
    """
    plain_mean = np.nanmean(samples, axis=0)
    values, samples = (np.where(rooted, np.sqrt(np.abs(one)), one) for one in (values, samples))
    mean = np.nanmean(samples, axis=0)
    spread = np.hypot(np.nanstd(samples, axis=0, ddof=1), tolerances)
    z = (values - mean) / spread
    # The mean and the spread are themselves estimates, so a new member follows Student's t.
    widening, freedom = np.sqrt(1 + 1 / independent), independent - 1
    p = holm(2 * special.stdtr(freedom, -np.abs(z) / widening))
    reach = special.stdtrit(freedom, 0.975) * widening * spread
    standard = np.nan_to_num((samples - mean) / spread)
    correlation = standard.T @ standard / (len(samples) - 1)
    # With few windows to a measure, raw correlations would invent directions without scatter.
    correlation *= independent / (independent + values.size)
    np.fill_diagonal(correlation, 1)
    score = float(np.sqrt(z @ np.linalg.solve(correlation, z) / values.size))
    ends = mean - reach, mean + reach
    low, high = (np.where(rooted, np.maximum(end, 0) ** 2, end) for end in ends)
    return Placement(plain_mean, low, high, z, p, score)


def holm(p: Array) -> Array:
    """Holm's correction, which holds however the tests are correlated. NaN counts as no test."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    corrected = np.full(p.shape, np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(order.size, 0, -1))
    return corrected.clip(max=1)
