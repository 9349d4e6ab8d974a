"""Whether neighbors prefer one direction, beyond sharing an orientation."""

from dataclasses import replace

import numpy as np

from ...core import Array, Findings
from ...core.stats import from_replicates, jackknife_error, student_tail
from ...measures.pair_sample import BinnedPairs
from ..by_distance import withheld

CLUSTERING_ALPHA = 0.01


def clustering(bins: BinnedPairs, differences: Array, length_unit: str) -> Findings:
    """The mean cosine of near units' differences in direction, and how far its excess reaches.

    Units that share an orientation, and pick either of its directions at random, score 0.
    """
    names, sample = ("direction_clustering", "direction_half_distance"), bins.sample
    alike = np.cos(np.radians(differences))
    pairs = np.bincount(bins.bins, sample.weight * np.isfinite(alike), bins.bin_count)
    # As for `neighbor_correlation`, the nearest bins that hold one pair for each unit.
    last = int(np.searchsorted(np.cumsum(pairs), np.sqrt(2 * pairs.sum())))
    near = BinnedPairs(sample, (bins.bins > last).astype(np.intp), 2).means(alike)
    gains = near.replicates[:, 0] - near.overall_replicates
    error = float(jackknife_error(gains))
    if not error > 0:
        return withheld(names, "too few neighboring units have a direction, or all have the same")
    p = student_tail((near.mean[0] - near.overall) / error, gains.size - 1)
    score = from_replicates(float(near.mean[0]), near.replicates[:, 0], within=(-1, 1))
    findings = withheld(names, "neighbors are no more alike in direction than any two units")
    findings.measures[names[0]] = replace(score, chance=near.overall, p=p)
    if p <= CLUSTERING_ALPHA:
        curve = BinnedPairs(sample, np.maximum(bins.bins - last, 0), bins.bin_count)
        means, distance = curve.means(alike), curve.distance
        rows = zip(means.replicates, means.overall_replicates, strict=True)
        findings.measures[names[1]] = from_replicates(
            _halved_at(distance, means.mean - means.overall),
            np.array([_halved_at(distance, row - overall) for row, overall in rows]),
            within=(0, np.inf),
            unit=length_unit,
        )
    return findings


def _halved_at(distance: Array, excess: Array) -> float:
    distance, excess = distance[np.isfinite(excess)], excess[np.isfinite(excess)]
    below = int(np.argmax(excess < excess[0] / 2))
    if below == 0:
        return np.nan
    return float(np.interp(excess[0] / 2, excess[[below, below - 1]], distance[[below, below - 1]]))
