"""Where pinwheels lie among the two eyes' columns."""

import numpy as np

from ...core import Findings, Measure
from ...measures.resampling import bounded
from .patterns import obstacle, paired_measure, pattern_of
from .subject import Subject

MIN_PINWHEELS = 4
_METHOD = (
    "Centering is the mean distance from a pinwheel to the nearest border between the eyes' "
    "columns, over that from any place. Chance comes from shifting one map over the other."
)


def eyes(subject: Subject) -> Findings:
    measure = _centering(subject)
    settings = {"method": _METHOD, "references": ["Obermayer & Blasdel 1993"]}
    return Findings(
        measures={"od_centering": measure},
        settings={} if measure.value is None else {"eyes": settings},
    )


def _centering(subject: Subject) -> Measure:
    if reason := obstacle(subject, "ocular_dominance", "orientation"):
        return Measure.withheld(reason)
    pattern, pinwheels = pattern_of(subject), subject.pinwheels
    if not pattern.borders.any():
        return Measure.withheld("ocular dominance never changes sign, so it has no borders")
    assert pinwheels is not None
    counts = pattern.count_in_cells(*subject.to_pixels(pinwheels["x"], pinwheels["y"]))
    pairing = pattern.centering(counts)
    if np.sum(pairing.weights) < MIN_PINWHEELS:
        return Measure.withheld(f"there are fewer than {MIN_PINWHEELS} pinwheels")
    scale = max(pattern.scale(), pattern.scale("ocular_dominance"))
    return bounded(paired_measure(pairing, pairing.shifted(subject.rng("eyes")), scale), 0)
