"""The mean correlation between units' responses, by the distance between them."""

from dataclasses import dataclass

import numpy as np

from ..core import Array, FeatureMap, Responses
from .centering import Moments, unit_moments, z_scores
from .pairs import Pairs, pairs_by_distance

STIMULUS_GROUPS = 10
MAX_MAP_CELLS = 2048**2
_PROBED_UNITS = 128


@dataclass(frozen=True, eq=False)
class Correlations:
    """The mean Pearson r in each bin of `pairs`."""

    pairs: Pairs
    mean: Array
    spread: float
    """The standard deviation of r among all pairs."""
    replicates: Array
    """(groups, bins): the means without each group of stimuli in turn. There may be no group."""

    @property
    def overall(self) -> float:
        """The mean over all pairs, which is what every bin would hold with positions shuffled."""
        return float(np.average(self.mean, weights=self.pairs.count))


def correlation_by_distance(
    responses: Responses, *, moments: Moments | None = None, seed: int | np.random.Generator = 0
) -> Correlations:
    """Over every pair of units whose responses vary. The seed only groups stimuli for intervals.

    Passing the `moments` from an earlier pass saves reading the responses twice.
    """
    rng = np.random.default_rng(seed)
    moments = moments or unit_moments(responses)
    units, count = np.flatnonzero(moments.alive), responses.stimulus_count
    pairs = pairs_by_distance(responses.sheet, units)
    probed = rng.choice(units.size, min(units.size, _PROBED_UNITS), replace=False)
    probes, energy = [], []

    def watch(scores: Array) -> Array:
        probes.append(scores[probed])
        energy.append(float(scores @ scores) / units.size)
        return scores

    groups = np.array_split(rng.permutation(count), min(STIMULUS_GROUPS, max(count // 2, 1)))
    sums = [pairs.products(map(watch, z_scores(responses, moments, rows))) for rows in groups]
    means = np.array(sums) / pairs.count
    # Without a group, r is normalized by the variance that the other stimuli leave.
    shares = np.add.reduceat(energy, np.cumsum([0, *map(len, groups[:-1])]))
    left = np.where(shares < 0.999 * count, count - shares, np.nan)
    replicates = (means.sum(axis=0) - means) / left[:, None]
    matrix = np.array(probes).T @ np.array(probes) / count
    among = matrix[np.triu_indices(len(matrix), 1)]
    spread = float(among.std()) if among.size else 0.0
    return Correlations(pairs, np.clip(means.sum(axis=0) / count, -1, 1), spread, replicates)


def orientation_correlation(features: FeatureMap) -> Correlations:
    """The mean of cos 2Δθ: the Pearson r of units with cosine tuning and these preferences."""
    units = np.flatnonzero(features.valid("orientation"))
    doubled = features.fields["orientation"].ravel()[units].astype(np.float32)
    doubled *= np.float32(np.pi / 90)
    pairs = pairs_by_distance(features.sheet, units, max_cells=MAX_MAP_CELLS)
    mean = pairs.products(wave(doubled) for wave in (np.cos, np.sin)) / pairs.count
    # Over all pairs, the mean of cos kΔ is the squared length of the mean of exp(ikθ).
    probed = doubled[:: 1 + units.size // 100_000]
    first, second = (abs(np.exp(1j * harmonic * probed).mean()) ** 2 for harmonic in (1, 2))
    spread = float(np.sqrt(max((1 + second) / 2 - first**2, 0)))
    return Correlations(pairs, np.clip(mean, -1, 1), spread, np.empty((0, mean.size)))
