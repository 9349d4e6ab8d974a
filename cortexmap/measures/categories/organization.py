"""Two kinds of order that a smooth random readout lacks, whatever it reads and however widely.

Its weights are as likely as their negatives, so the places that prefer a category gather no more
than those that avoid it. And its order ends where its blur does, so its longest waves are no
stronger than the shorter ones foretell.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from ...core import Array, Measure, Sheet
from ...core.bins import Bins
from ...core.stats import student_margin, student_tail
from ..grid.units import pooled_bins

MAX_BINS = 24**2
MIN_BINS = 64
TOP_SHARE = 0.1
REACH = 0.1
"""The σ of closeness, as a share of the sheet's side. A disc of `TOP_SHARE` is 3.6 σ wide."""
SURROGATES = 60
_TRADING = 0.3
"""How far a wave trades, in the logarithm of its rank."""
LONGEST = 3
"""On a square, the waves that fit half a period along either side or both."""
MAX_WAVES, MIN_WAVES = 128, 8
FITTED_FALL = 0.05
"""Waves are fitted until their power falls to this share. Weaker ones echo the sheet's edges."""


@dataclass(frozen=True, eq=False)
class Waves:
    """A sheet in coarse bins, and the standing waves that its outline allows, longest first."""

    bins: Bins
    filled: Array
    """The flat numbers of the bins that hold a unit."""
    shapes: Array
    """(filled bins, waves), orthonormal."""
    curvature: Array
    """Each wave's squared wavenumber, for lengths in bins."""
    gaps: Array
    """The squared distances between the filled bins, in bins."""
    layers: int

    @classmethod
    def on(cls, sheet: Sheet, units: Array) -> Self:
        """The eigenvectors of the Laplacian between bins that touch, and that no seam parts."""
        side = max(np.sqrt(sheet.mask.sum() / MAX_BINS), 1 if sheet.is_grid else 1.5)
        while True:
            # Whole pixels, so that the bins hold nearly equal numbers of them.
            width = sheet.unit_spacing * (np.ceil(side) if sheet.is_grid else side)
            bins = pooled_bins(sheet, units, width, max_bins=2**16)
            if (filled := np.unique(bins.index)).size <= 1.5 * MAX_BINS:
                break
            side *= 1.25
        rows, columns = np.divmod(filled, bins.shape[1])
        gaps = (rows[:, None] - rows) ** 2 + (columns[:, None] - columns) ** 2
        layer = np.searchsorted(sheet.seams, bins.start[0] + rows * bins.step[0])
        # With these weights for sides and corners, the eigenvalues are squared wavenumbers.
        links = ((gaps == 1) / 2 + (gaps == 2) / 4) * (layer[:, None] == layer)
        curvature, shapes = np.linalg.eigh(np.diag(links.sum(axis=1)) - links)
        waving = curvature > 1e-9
        shapes, gaps = shapes[:, waving].astype(np.float32), gaps.astype(np.float32)
        return cls(bins, filled, shapes, curvature[waving], gaps, len(sheet.seams) + 1)

    def means(self, sums: Array) -> Array:
        """Images of sums in the `bins`, as (images, filled bins) means."""
        counts = self.bins.total().ravel()[self.filled].astype(np.float32)
        means: Array = sums.reshape(len(sums), -1)[:, self.filled] / counts
        return means

    def closeness(self, sigma: float) -> Array:
        """A Gaussian of the distance between the filled bins. Its tail would be slow denormals."""
        values: Array = np.exp(np.maximum(self.gaps * np.float32(-0.5 / sigma**2), -30))
        return values


def gathering(maps: Array, waves: Waves, rng: np.random.Generator) -> Measure:
    """The closeness among the highest places of (maps, filled bins), over that among the lowest.

    Only ranks count. The error is the spread among random maps with the same spectrum.
    """
    count = waves.filled.size
    closeness = waves.closeness(REACH * np.sqrt(count))
    np.fill_diagonal(closeness, 0)
    by_rank = np.maximum(np.arange(count, dtype=np.float32) - (1 - TOP_SHARE) * (count - 1), 0)

    def excess(values: Array) -> float:
        ranks = _ranks(values)
        ends = np.vstack([by_rank[ranks], by_rank[::-1][ranks]])
        highest, lowest = np.vecdot(ends @ closeness, ends).reshape(2, -1)
        return float(np.log(highest / lowest).mean())

    # In a random order, or the order of the bins would settle ties.
    order = rng.permutation(count)
    ranks = _ranks(maps[:, order])[:, np.argsort(order)]
    scores = special.ndtri((ranks + 0.5) / count).astype(np.float32)
    null = [excess(one) for one in _surrogates(scores, waves, rng)]
    return _ratio(excess(scores), float(np.sqrt(np.mean(np.square(null)))), SURROGATES)


def _surrogates(maps: Array, waves: Waves, rng: np.random.Generator) -> Iterator[Array]:
    """Waves of about one length trade amplitudes and take random signs, alike in all maps."""
    amplitudes = maps @ waves.shapes
    offsets, count = maps - amplitudes @ waves.shapes.T, amplitudes.shape[1]
    # Standing waves are highest at the edges, where the extremes would otherwise lie.
    spread = np.sqrt(amplitudes**2 @ waves.shapes.T**2 + offsets**2) + np.float32(1e-9)
    for _ in range(SURROGATES):
        order = np.argsort(np.log(np.arange(count) + 3) + rng.normal(0, _TRADING, count))
        signs = rng.choice(np.array([-1, 1], np.float32), count)
        yield ((amplitudes[:, order] * signs) @ waves.shapes.T + offsets) / spread


def _ranks(maps: Array) -> Array:
    ranks = np.empty(maps.shape, np.intp)
    np.put_along_axis(ranks, np.argsort(maps, axis=1), np.arange(maps.shape[1]), axis=1)
    return ranks


def long_range_order(patterns: Array, waves: Waves) -> Measure:
    """The power of the longest waves in (stimuli, filled bins), over that of blurred noise.

    The logarithm of a Gaussian blur's spectrum falls in a line with the squared wavenumber. That
    line is fitted to the other waves, and their scatter about it gives the error.
    """
    longest = LONGEST * waves.layers
    power, noise = _tuned_power(patterns @ waves.shapes[:, : longest + MAX_WAVES])
    fitted = slice(longest + _count_above(power[longest:], noise[longest:]))
    if fitted.stop < longest + MIN_WAVES or not power[fitted].all():
        return Measure.withheld("too few waves across the sheet carry tuning, and not only noise")
    columns = np.arange(fitted.stop) < longest, waves.curvature[fitted], np.ones(fitted.stop)
    design, logs = np.column_stack(columns), np.log(power[fitted])
    solver = np.linalg.pinv(design)
    excess, slope, _ = coefficients = solver @ logs
    freedom = fitted.stop - 3
    scatter = np.linalg.norm(logs - design @ coefficients) / np.sqrt(freedom)
    error = float(scatter * np.linalg.norm(solver[0]))
    if slope < 0:
        # Edges, holes and seams bend the line. Noise under the fitted blur shows by how much.
        shapes = waves.shapes[:, fitted]
        blurred = np.sum(shapes * (waves.closeness(np.sqrt(-2 * slope)) @ shapes), axis=0)
        excess -= solver[0] @ np.log(np.maximum(blurred, 1e-6))
    return _ratio(excess, error, freedom)


def _ratio(logarithm: float, error: float, freedom: int) -> Measure:
    margin = student_margin(error, freedom)
    value, low, high = np.exp([logarithm, logarithm - margin, logarithm + margin]).tolist()
    p = student_tail(logarithm / max(error, 1e-6), freedom)
    return Measure(value=value, low=low, high=high, chance=1.0, p=p)


def _tuned_power(responses: Array) -> tuple[Array, Array]:
    """For (stimuli, waves): each wave's power in the tuning that waves share, and noise's part.

    Noise that is independent between stimuli gives no component above Marchenko and Pastur's edge.
    """
    stimuli, count = responses.shape
    total = np.square(responses, dtype=float).sum(axis=0)
    directions = responses / np.sqrt(np.where(total > 0, total, 1))
    variances, loadings = np.linalg.eigh(directions.T @ directions)
    shared = variances > (1 + np.sqrt(count / stimuli)) ** 2
    # Less each wave's own part in a component, which is 1.
    share = loadings[:, shared] ** 2 @ ((variances[shared] - 1) ** 2 / variances[shared])
    return total * share, total * (1 - share) * shared.sum() / stimuli


def _count_above(power: Array, noise: Array) -> int:
    """How many waves come before the power has fallen by `FITTED_FALL`, or to thrice the noise."""
    if power.size < MIN_WAVES:
        return 0
    window = np.ones(MIN_WAVES)
    level, floor = (np.convolve(values, window, "valid") for values in (power, noise))
    ended = np.flatnonzero(level <= np.maximum(FITTED_FALL * level[0], 3 * floor))
    return int(ended[0]) + MIN_WAVES // 2 if ended.size else power.size
