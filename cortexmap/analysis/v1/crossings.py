"""The angles at which the maps of each pair of features cross."""

from itertools import combinations

import numpy as np

from ...core import Array, Findings, Measure, Table
from ...measures.pairing import SHIFTS, Pairing, ShiftTest
from ...measures.resampling import bounded
from .patterns import obstacle, paired_measure, pattern_of
from .subject import Subject

SHORT_NAMES = {"ocular_dominance": "od", "spatial_frequency": "sf", "color": "color"}
BINS = 9
_METHOD = (
    "Crossing angles are the mean acute angle between two maps' gradients: for ocular dominance "
    "at its borders, and for spatial frequency and color weighted by their steepness. Chance "
    f"levels come from {SHIFTS} random shifts of one map over the other."
)


def crossing_pairs() -> dict[str, tuple[str, str]]:
    """Each measure's two fields. Orientation goes unnamed, as in ``sf_crossing_angle``."""
    pairs = {SHORT_NAMES[name]: (name, "orientation") for name in SHORT_NAMES}
    pairs |= {f"{SHORT_NAMES[a]}_{SHORT_NAMES[b]}": (a, b) for a, b in combinations(SHORT_NAMES, 2)}
    return {f"{short}_crossing_angle": pair for short, pair in pairs.items()}


def crossings(subject: Subject) -> Findings:
    findings = Findings()
    for name, pair in crossing_pairs().items():
        if "orientation" not in pair and not set(pair) <= set(subject.features.fields):
            continue
        if reason := obstacle(subject, *pair):
            findings.measures[name] = Measure.withheld(reason)
            continue
        pattern = pattern_of(subject)
        pairing = pattern.crossing(*pair)
        if not pairing.weights.any():
            reason = "the two maps have no border or slope in the same place"
            findings.measures[name] = Measure.withheld(reason)
            continue
        test = pairing.shifted(subject.rng(name))
        measure = paired_measure(pairing, test, max(map(pattern.scale, pair)), "degrees")
        findings.measures[name] = bounded(measure, 0, 90)
        findings.tables[f"{name}s"] = _histogram(pairing, test)
        findings.settings["crossings"] = {"method": _METHOD, "references": ["Nauhaus et al. 2012"]}
    return findings


def _histogram(pairing: Pairing, test: ShiftTest) -> Table:
    def shares(angles: Array, weights: Array) -> Array:
        counted = weights > 0
        bins = np.minimum((angles[counted] * (BINS / 90)).astype(np.intp), BINS - 1)
        sums = np.bincount(bins, weights[counted], BINS)
        return sums / (sums.sum() or np.nan)

    return {
        "angle": (np.arange(BINS) + 0.5) * 90 / BINS,
        "share": shares(pairing.scores, pairing.weights),
        "chance": shares(test.scores[::4], test.weights[::4]),
    }
