"""Whether the sheet is more than a smooth random readout, and how many dimensions it has."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...core import Array, Findings, Measure
from ...core.stats import holm
from ...measures.categories import organization as measures
from ..by_distance import withheld
from .study import Study

NAMES = ("long_range_order", "category_gathering")


def organization(study: Study) -> Findings:
    """The two measures, with each `p` corrected for the other."""
    if study.sheet.tiling:
        return withheld(NAMES, "the retinotopy of a tiled layout is an order of its own")
    waves, rng = measures.Waves.on(study.sheet, study.units), study.rng("organization")
    if waves.shapes.shape[1] < measures.MIN_BINS - 1:
        return withheld(NAMES, "the sheet has too few units")

    def binned(maps: Iterable[Array]) -> Array:
        return waves.means(np.array(list(map(waves.bins.quick_total, maps))))

    patterns: list[Array] = []
    study.dimension(rng, watch=lambda batch: patterns.append(binned(batch)))
    found = [
        measures.long_range_order(np.vstack(patterns), waves),
        Measure.withheld(study.untested),
    ]
    if study.contrasts:
        names = [name for name in study.names if name in study.distinct]
        maps = (np.nan_to_num(study.t[name][study.units]) for name in names)
        found[1] = measures.gathering(binned(maps), waves, rng)
    corrected = holm(np.array([one.p for one in found], float)).tolist()
    method = (
        f"Organization was measured in {waves.filled.size} bins. Long-range order is the power of "
        "the sheet's longest standing waves, over that of noise under a Gaussian blur that was "
        "fitted to the shorter ones. Gathering is the mean closeness (a Gaussian of "
        f"{measures.REACH:g} sides) of the {measures.TOP_SHARE:.0%} of bins with the highest t, "
        f"over that of the lowest, against {measures.SURROGATES} random maps of the same "
        "spectrum. Their p values have Holm's correction."
    )
    return Findings(
        measures={
            name: replace(one, p=p) for name, one, p in zip(NAMES, found, corrected, strict=True)
        },
        settings={"organization": {"method": method}},
    )


def dimension(study: Study) -> Findings:
    measure = study.dimension(study.rng("organization"))
    method = (
        "The effective dimension is the squared sum of the eigenvalues of the units' covariance, "
        "over the sum of their squares."
    )
    if measure.low is not None:
        method += " The latter was estimated from a sample of the pairs of stimuli."
    return Findings(
        measures={"effective_dimension": measure}, settings={"dimension": {"method": method}}
    )
