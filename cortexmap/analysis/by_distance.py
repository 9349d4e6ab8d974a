"""The findings by distance that the V1 and IT batteries share."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..core import Array, Findings, Measure, Table
from ..core.stats import (
    from_replicates,
    jackknife_error,
    student_margin,
    student_tail,
    upper_tail,
    welch_freedom,
)
from ..measures.correlation import (
    MIN_FITTED_BINS,
    SMOOTHNESS_BINS,
    STIMULUS_GROUPS,
    Correlations,
    fit_exponential,
    smoothness,
)
from ..measures.pair_sample import BinnedPairs, Means, PairSample
from ..measures.tiling import Verdict

FITTED_SHARE = 0.5
"""Farther pairs span the sheet, and tell more of its outline than of any decay."""
_ALWAYS_FITTED = 6
DECAY_ALPHA = 0.001
CORRELATION_MEASURES = ("neighbor_correlation", "correlation_length", "correlation_fit_r2")


def withheld(names: tuple[str, ...], reason: str) -> Findings:
    return Findings(measures=dict.fromkeys(names, Measure.withheld(reason)))


def response_findings(curve: Correlations, length_unit: str) -> Findings:
    """`correlation_findings` for the correlations of responses, and of their noise."""
    measured = "The Pearson correlation of responses"
    if curve.flukes is not None:
        measured = (
            "Signal correlation is the Pearson r between two units' mean responses in different "
            "halves of the repeats, times Spearman and Brown's factor for all repeats. It"
        )
    averaged = (
        " was averaged by distance over all pairs of units, with intervals from leaving out each "
        f"of up to {STIMULUS_GROUPS} groups of stimuli or runs."
    )
    findings = correlation_findings(curve, length_unit, method=measured + averaged)
    if curve.noise is None:
        reason = "the stimuli are not repeated" if curve.flukes is None else "the repeats are equal"
        findings.add(withheld(("noise_correlation",), reason))
        return findings
    measured = "The Pearson correlation of trials about their stimulus's mean"
    noise = correlation_findings(curve.noise, length_unit, method=measured + averaged)
    for into, named in (
        (findings.measures, noise.measures),
        (findings.tables, noise.tables),
        (findings.settings, noise.settings),
    ):
        into |= {f"noise_{name.removeprefix('neighbor_')}": item for name, item in named.items()}
    return findings


def against_layout(findings: Findings, shuffled: Correlations, verdict: Verdict) -> Findings:
    """`response_findings` on a tiled sheet, with the curve under shuffled channels as chance."""
    by_layout = correlation_findings(shuffled, "", method="").measures
    if "correlation_by_distance" not in findings.tables or shuffled.mean.size == 0:
        return findings
    table, measures = findings.tables["correlation_by_distance"], findings.measures
    table["chance"] = np.interp(table["distance"], shuffled.pairs.distance, shuffled.mean)
    for name in ("neighbor_correlation", "correlation_length"):
        if (measure := measures[name]).value is not None:
            chance = measure.chance if by_layout[name].value is None else by_layout[name].value
            measures[name] = replace(measure, chance=chance, p=max(measure.p or 0, verdict.p))
    if verdict.reason and measures["correlation_length"].value is not None:
        reason = f"the correlation is the layout's own retinotopy: {verdict.reason}"
        findings.add(withheld(CORRELATION_MEASURES[1:], reason))
        del table["fit"]
    findings.settings["correlation"]["method"] += (
        " Chance is the same sheet with its channels shuffled alike at every image position."
    )
    return findings


def correlation_findings(curve: Correlations, length_unit: str, *, method: str) -> Findings:
    """The table ``correlation_by_distance``, its exponential fit and the test of its near end."""
    distance, count = curve.pairs.distance, curve.pairs.count
    if count.size == 0:
        return withheld(CORRELATION_MEASURES, "there are fewer than two valid units")
    table = {"distance": distance, "mean": curve.mean, "pairs": count}
    ends = interval_columns(curve.mean, curve.replicates)
    table |= {name: np.clip(end, -1, 1) for name, end in ends.items()}
    table["chance"] = np.full(count.size, curve.overall)
    before = np.cumsum(count) - count
    near = before < np.sqrt(2 * count.sum())
    neighbors = _neighbor_correlation(curve, count * near / count[near].sum())
    # The nearest bins are fitted as one point, or a few stray pairs would weigh as much as all.
    point = np.cumsum(~near)
    fitted = (before < FITTED_SHARE * count.sum()) | (point < _ALWAYS_FITTED)

    def points(values: Array) -> Array:
        means: Array = np.bincount(point, values * count) / np.bincount(point, count)
        return means[: point[fitted][-1] + 1]

    settings = {
        "method": f"{method} An exponential with an offset was fitted by least squares up to "
        f"{distance[fitted][-1]:.3g} {length_unit}.",
        "cell_size": curve.pairs.bin_size,
        "fitted_up_to": distance[fitted][-1],
    }
    findings = Findings(
        measures={"neighbor_correlation": neighbors},
        tables={"correlation_by_distance": table},
        settings={"correlation": settings},
    )
    reason, places = None, points(distance)
    if places.size < MIN_FITTED_BINS:
        reason = f"the units lie at fewer than {MIN_FITTED_BINS} distances from each other"
    elif (neighbors.p or 0) > DECAY_ALPHA:
        reason = "neighbors are no more correlated than units with shuffled positions"
    else:
        fit = fit_exponential(places, points(curve.mean))
        if not fit.bounded or fit.amplitude <= 0:
            reason = "the correlation does not decay over distances that the sheet can resolve"
    if reason:
        findings.add(withheld(CORRELATION_MEASURES[1:], reason))
        return findings
    others = [
        fit_exponential(places[known], row[known])
        for row in map(points, curve.replicates)
        if (known := np.isfinite(row)).sum() >= MIN_FITTED_BINS
    ]
    # On a log scale, where the error of a length is nearer to symmetric.
    logs = from_replicates(np.log(fit.length), np.log([other.length for other in others]))
    low, high = (None if end is None else float(np.exp(end)) for end in (logs.low, logs.high))
    # With shuffled positions the curve falls from 1 to its floor before the first distance.
    chance = float((1 - np.exp(-1)) * places[places > 0][0])
    findings.measures["correlation_length"] = Measure(
        value=fit.length, low=low, high=high, chance=chance, unit=length_unit, p=neighbors.p
    )
    findings.measures["correlation_fit_r2"] = from_replicates(
        fit.r_squared, np.array([other.r_squared for other in others]), within=(0, 1)
    )
    table["fit"] = np.where(fitted, fit(distance), np.nan)
    settings |= {"amplitude": fit.amplitude, "offset": fit.offset}
    return findings


def _neighbor_correlation(curve: Correlations, weights: Array) -> Measure:
    """Of the nearest bins that hold one pair for each unit, against shuffled positions."""
    count, near = curve.pairs.count, weights > 0
    value = float(curve.mean @ weights)
    variance = max((curve.spread**2 - curve.fluke_spread**2) / count[near].sum(), 1e-10)
    if curve.flukes is None:
        p = upper_tail((value - curve.overall) / np.sqrt(variance))
    else:
        # Shared noise cancels on average, but it moves all near pairs together by chance.
        flukes = curve.flukes @ (weights - count / count.sum())
        freedom = max(flukes.size - 1, 1)
        by_noise = float(flukes @ flukes) * flukes.size / freedom
        t = (value - curve.overall) / np.sqrt(variance + by_noise)
        p = student_tail(t, welch_freedom(variance, np.inf, max(by_noise, 1e-20), freedom))
    measure = from_replicates(value, curve.replicates[:, near] @ weights[near], within=(-1, 1))
    return replace(measure, chance=curve.overall, p=p)


def interval_columns(mean: Array, replicates: Array) -> Table:
    """``low`` and ``high`` of a curve, or nothing if the replicates are too few."""
    margin = student_margin(jackknife_error(replicates), max(len(replicates) - 1, 1))
    return {"low": mean - margin, "high": mean + margin} if np.isfinite(margin).any() else {}


def curve_table(distance: Array, means: Means) -> Table:
    """The bins that have pairs, with the mean over all pairs as chance."""
    table = {"distance": distance, "mean": means.mean}
    table |= interval_columns(means.mean, means.replicates)
    table["chance"] = np.full(distance.size, means.overall)
    return {name: column[np.isfinite(means.mean)] for name, column in table.items()}


def grouped(curves: Mapping[str, Table]) -> Table:
    """Curves with like columns as one table, whose column ``group`` names each."""
    tables = list(curves.values())
    joined = {column: np.concatenate([one[column] for one in tables]) for column in tables[0]}
    return joined | {"group": np.repeat(list(curves), [len(one["distance"]) for one in tables])}


def smoothness_bins(sample: PairSample, reach: float) -> BinnedPairs:
    """Equal bins up to `reach`, and one more for the pairs beyond."""
    return sample.binned(np.linspace(0, reach, SMOOTHNESS_BINS + 1)[1:])


def absolute_differences(sample: PairSample, values: Array) -> Array:
    """`values` are flat. Given two rows of them, a pair's units take theirs from different rows."""
    rows = np.atleast_2d(values)
    gaps: Array = np.abs(rows[0].take(sample.first) - rows[-1].take(sample.second))
    return gaps


def with_layout_as_chance(score: Measure, bins: BinnedPairs, shuffled: Array) -> Measure:
    """A smoothness score on a tiled sheet, given the differences under shuffled channels."""
    by_layout = smoothness(bins.means(shuffled).mean[:-1])
    if score.value is None or not by_layout > (score.chance or 0):
        return score
    return replace(score, chance=by_layout)


def smoothness_score(bins: BinnedPairs, differences: Array, rng: np.random.Generator) -> Measure:
    """TDANN's score, beside the score of the same differences dealt to other pairs at random."""
    means = bins.means(differences)
    # Far pairs carry nearly all the weight, so their differences are those of shuffled positions.
    far = differences[bins.sample.weight == bins.sample.weight.max()]
    shuffled = bins.means(far.take(rng.integers(far.size, size=differences.size)))
    return from_replicates(
        smoothness(means.mean[:-1]),
        np.array([smoothness(row[:-1]) for row in means.replicates]),
        within=(0, 1),
        chance=smoothness(shuffled.mean[:-1]),
    )
