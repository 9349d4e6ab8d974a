"""Each contrast's map, how the maps overlap, and whether animacy and size run in streams."""

from dataclasses import replace

import numpy as np
from scipy import special

from ...core import Array, Findings, Measure, Preview, Table
from ...core.stats import from_replicates, student_tail
from ...measures.categories.clustering import dice, dice_by_chance, morans_i, window_overlap
from ...measures.categories.label_shuffles import MAP_SHUFFLES, textures
from ...measures.categories.observations import Observations
from ...measures.correlation import SMOOTHNESS_BINS
from ...measures.grid.units import periods, positions_of
from ...measures.pair_sample import BinnedPairs
from ...measures.resampling import share_of, spatial_blocks
from ...stimuli.contrasts import STREAMS, TRIPARTITE
from ..by_distance import (
    absolute_differences,
    curve_table,
    grouped,
    smoothness_bins,
    smoothness_score,
    with_layout_as_chance,
    withheld,
)
from .study import Study

SMOOTHNESS_REACH = 6 / 7
WINDOW = 1 / 10
"""Both are shares of the sheet's side: TDANN's 60 mm and 7 mm, on its sheet of 70 mm."""
_RINGS = 6
_CONE = np.tan(np.radians(22.5))


def categories(study: Study) -> Findings:
    """Measures named ``MEASURE:CONTRAST``, and their means over the contrasts."""
    findings, rng = Findings(), study.rng("smoothness")
    bins = smoothness_bins(study.pairs, SMOOTHNESS_REACH * study.side)
    each: dict[str, dict[str, Measure]] = {}
    curves: dict[str, Table] = {}
    shuffled = _under_shuffled_labels(study, bins)
    for index, (name, t) in enumerate(study.t.items()):
        findings.maps[f"t:{name}"] = (
            Preview.of(study.sheet, t)
            if study.sheet.areas is None
            else study.tissue.picture(t[study.units])
        )
        findings.fields[f"t:{name}"] = t.reshape(study.sheet.shape)
        findings.fields[f"selective:{name}"] = study.on_sheet(study.selective[name])
        differences = absolute_differences(study.pairs, t)
        each[name] = {
            "selective_share": share_of(study.selective[name], study.blocks),
            "morans_i": _against(study.morans_i[name], shuffled[index, 0]),
            "selectivity_smoothness": _against(
                smoothness_score(bins, differences, rng), shuffled[index, 1]
            ),
            "split_half_reliability": study.selectivity.reliability[index],
        }
        each[name] |= _against_layout(study, name, each[name], bins)
        curve = curve_table(bins.distance, bins.means(differences))
        curves[name] = {"distance": curve["distance"], "mean": curve["mean"]}
    for kind in each[study.names[0]]:
        counted = [one[kind] for name, one in each.items() if name in study.distinct]
        findings.measures[kind] = mean_over_contrasts(counted)
    for name, measures in each.items():
        findings.measures |= {f"{kind}:{name}": measure for kind, measure in measures.items()}
    findings.tables["contrasts"] = _contrast_table(study)
    findings.tables["selectivity_difference_by_distance"] = grouped(curves)
    findings.settings["selectivity"] = {
        "method": "Selectivity is Welch's t between the responses to a contrast's two sets of "
        f"images. {_how_pooled(study)}Units are selective at a false discovery rate of "
        f"{study.fdr:g} (Benjamini-Hochberg, two-sided, within each contrast). Moran's I links "
        "each unit to up to 8 neighbors. "
        "Smoothness is (largest - first) / largest of the mean absolute difference in "
        f"t, over {SMOOTHNESS_BINS} equal bins up to {SMOOTHNESS_REACH * study.side:.3g} "
        f"{study.sheet.length_unit}. Reliability is the correlation between the maps from two "
        f"halves of the {study.observations.noun}, pooled over many splits. Moran's I and "
        f"smoothness must beat both shuffled positions and {MAP_SHUFFLES} shuffles of the labels.",
        "references": ["Margalit et al. 2023 (TDANN's code)"],
        "fdr": study.fdr,
        "observations": study.observations.noun,
        "contrasts": {one.name: {"on": one.on, "off": one.off} for one in study.contrasts},
    }
    return findings


def _under_shuffled_labels(study: Study, bins: BinnedPairs) -> Array:
    """`textures`, shuffling a run's categories whole if their images share more than its mean."""
    observations = study.observations
    if observations.centered is not None and any(
        special.chdtrc(one.freedom, one.freedom * one.ratio / observations.shrinkage) < 0.05
        for one in study.selectivity.effects
    ):
        observations = Observations.of(study.responses.stimuli, study.sides, whole_runs=True)
    rng = study.rng("label maps")
    return textures(study.responses, study.selectivity, observations, study.neighbors, bins, rng)


def _against(measure: Measure, scores: Array) -> Measure:
    """With the higher chance and p of shuffled positions and of shuffled labels."""
    truth, null = scores[0], scores[1:][np.isfinite(scores[1:])]
    if measure.value is None or not np.isfinite(truth) or null.size < 2:
        return measure
    # The error of one more draw from the shuffles' distribution.
    error = max(null.std(ddof=1) * np.sqrt(1 + 1 / null.size), 1e-5)
    p = student_tail((truth - null.mean()) / error, null.size - 1)
    chance = max(float(null.mean()), -1 if measure.chance is None else measure.chance)
    return replace(measure, chance=chance, p=max(p, measure.p or 0))


def _against_layout(
    study: Study, name: str, measures: dict[str, Measure], bins: BinnedPairs
) -> dict[str, Measure]:
    """On a tiled sheet, Moran's I and smoothness must beat shuffled channels too."""
    clustering = measures["morans_i"]
    if study.tiles is None or clustering.value is None:
        return {}
    t = study.t[name][study.tiles.shuffle]
    chance = max(morans_i(t, study.neighbors).value or -1, clustering.chance or 0)
    p = max(clustering.p or 0, study.verdicts[name].p)
    return {
        "morans_i": replace(clustering, chance=chance, p=p),
        "selectivity_smoothness": with_layout_as_chance(
            measures["selectivity_smoothness"], bins, absolute_differences(study.pairs, t)
        ),
    }


def _how_pooled(study: Study) -> str:
    """Sentences for the method; none where every row is an independent image."""
    observations, sentences = study.observations, ""
    if observations.centered is not None:
        sentences += "Each run's mean was subtracted, and labels were shuffled within runs. "
    if observations.sizes.max() > 1:
        sentences += f"A category's responses were averaged for each of its {observations.noun}. "
    if observations.links:
        sentences += "Each t was divided by the root of a cluster-robust design effect. "
    return sentences


def _contrast_table(study: Study) -> Table:
    table = {
        "category": np.array(study.names),
        "images": np.sum(study.sides == 1, axis=1),
        "against": np.sum(study.sides == -1, axis=1),
        "selective_units": np.array([units.sum() for units in study.selective.values()]),
        "peak_t": np.fmax.reduce(study.selectivity.t, axis=1),
    }
    if _how_pooled(study):
        table["observations"] = np.sum(study.observations.sides == 1, axis=1)
        table["design_effect"] = np.array([one.ratio for one in study.selectivity.effects])
    return table


def mean_over_contrasts(measures: list[Measure]) -> Measure:
    """The mean of the intervals' ends is safe however the contrasts' errors are correlated."""
    known = [measure for measure in measures if measure.value is not None]
    if not known:
        return measures[0]
    parts = [(one.value, one.low, one.high, one.chance) for one in known]
    means = np.array(parts, float).mean(axis=0).tolist()
    value, low, high, chance = (mean if np.isfinite(mean) else None for mean in means)
    return Measure(value=value, low=low, high=high, chance=chance)


def overlap(study: Study) -> Findings:
    """For each pair of contrasts that favor different images from one set."""
    favored = (study.sides == 1).astype(np.float32)
    favored[[name not in study.distinct for name in study.names]] = 0
    same_set = favored @ (study.sides == -1).T > 0
    first, second = np.nonzero(np.triu((favored @ favored.T == 0) & same_set & same_set.T))
    selective = np.array(list(study.selective.values()))
    windows = spatial_blocks(positions_of(study.sheet, study.units), WINDOW * study.side)
    table = {
        "category": np.array(study.names)[first],
        "other": np.array(study.names)[second],
        "dice": dice(selective)[first, second],
        "chance": dice_by_chance(selective)[first, second],
        "window_overlap": window_overlap(selective, windows)[first, second],
    }
    known = np.isfinite(table["dice"])
    if not known.any():
        reason = "fewer than two distinct categories have selective units"
        return Findings(measures={"category_overlap": Measure.withheld(reason)})
    value, chance = (float(table[column][known].mean()) for column in ("dice", "chance"))
    method = (
        "Overlap is Dice's coefficient between two categories' selective units. Window overlap "
        "is (1 + Spearman's rho) / 2 between their shares of selective units in squares of "
        f"{WINDOW * study.side:.3g} {study.sheet.length_unit}."
    )
    return Findings(
        measures={"category_overlap": Measure(value=value, chance=chance, unit="Dice")},
        tables={"overlap": {name: column[known] for name, column in table.items()}},
        settings={"overlap": {"method": method}},
    )


def animacy(study: Study) -> Findings:
    """Needs the contrasts ``animacy`` and ``size``; the zones need those of `TRIPARTITE` too."""
    if not set(STREAMS) <= set(study.names):
        reason = "the stimuli lack the four folders of big and small, animate and inanimate things"
        return withheld(("parallel_streams",), reason)
    findings = _parallel_streams(study)
    if set(TRIPARTITE) <= set(study.names):
        findings.add(_zones(study))
    return findings


def _parallel_streams(study: Study) -> Findings:
    """How much more alike units are along the depth axis than across it, at equal distances."""
    pairs, sheet = study.pairs, study.sheet
    gap = np.abs(positions_of(sheet, pairs.first) - positions_of(sheet, pairs.second))
    down, across = np.minimum(gap, periods(sheet)[:, None] - gap)
    reach = float(np.diff(sheet.extent)[::2].min()) / 2
    bins = pairs.binned(np.linspace(0, reach, _RINGS + 1)[1:])
    indices = {}
    for name in STREAMS:
        t = study.t[name]
        known = t[np.isfinite(t)].astype(float)
        variance = (known.var() if known.size else 0) or np.nan
        unlike = (t[pairs.first] - t[pairs.second]) ** 2 / (2 * variance)
        lateral, deep = (
            bins.means(np.where(cone, unlike, np.nan))
            for cone in (down < _CONE * across, across < _CONE * down)
        )
        gains = np.vstack([lateral.mean - deep.mean, lateral.replicates - deep.replicates])[:, :-1]
        rings = np.isfinite(gains).all(axis=0)
        indices[f"{name}_streams"] = gains[:, rings].sum(axis=1) / (rings.sum() or np.nan)
    indices = {"parallel_streams": np.mean(list(indices.values()), axis=0)} | indices
    method = (
        "The stream measure is the semivariance of a t map across the depth axis (y) less that "
        f"along it, over the map's variance, averaged over {_RINGS} equal bins of distance up to "
        f"{reach:.3g} {sheet.length_unit}. It is 0 for a map with no direction."
    )
    return Findings(
        measures={name: _index(values) for name, values in indices.items()},
        settings={"streams": {"method": method, "reach": reach}},
    )


def _index(values: Array) -> Measure:
    if not np.isfinite(values[0]):
        return Measure.withheld("the map does not vary in two directions")
    # Shuffled positions make both directions alike, so their expected difference is exactly 0.
    return from_replicates(float(values[0]), values[1:], chance=0.0)


def _zones(study: Study) -> Findings:
    """Each selective unit belongs to the zone for which its t is highest."""
    selective = np.array([study.selective[name] for name in TRIPARTITE])
    t = np.array([study.t[name][study.units] for name in TRIPARTITE])
    zone = np.where(selective.any(axis=0), np.where(selective, t, -np.inf).argmax(axis=0), np.nan)
    picture = study.on_sheet(zone)
    measures = {
        f"zone_share:{name}": share_of(zone == number, study.blocks)
        for number, name in enumerate(TRIPARTITE)
    }
    key = ", ".join(f"{number} for {name}" for number, name in enumerate(TRIPARTITE))
    method = f"In the tripartite map a selective unit takes the zone of its highest t: {key}."
    return Findings(
        measures=measures,
        maps={"tripartite": Preview.of(study.sheet, picture)},
        fields={"tripartite": picture},
        settings={"tripartite": {"method": method, "references": ["Konkle & Caramazza 2013"]}},
    )
