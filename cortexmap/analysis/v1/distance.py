"""How responses and preferences drift apart with distance on the sheet."""

from dataclasses import replace

import numpy as np

from ...core import Array, FeatureMap, Findings, Measure, kind_of, preference_names, wrapped
from ...core.preview import are_cells
from ...core.stats import from_replicates
from ...measures.correlation import (
    SMOOTHNESS_BINS,
    correlation_by_distance,
    orientation_correlation,
)
from ...measures.geometry.similarity import half_distance_measure
from ...measures.moments import unit_moments
from ...measures.pair_sample import PairSample, sample_pairs
from ...measures.pairs import bin_edges
from ...measures.repeats import split_repeats
from ...measures.tiling import sampled_responses
from ...measures.tuning.preferences import preferences_in_parts
from ..by_distance import (
    CORRELATION_MEASURES,
    absolute_differences,
    against_layout,
    correlation_findings,
    curve_table,
    response_findings,
    smoothness_bins,
    smoothness_score,
    with_layout_as_chance,
    withheld,
)
from .direction_clustering import clustering
from .subject import Subject

_ORIENTATION_MEASURES = ("similarity_half_distance", "lateral_share_under_45")
_ANGLE_BINS = 6
_NEAR_SPACINGS = 3


def distance(subject: Subject) -> Findings:
    """Correlation by distance, each feature's difference by distance, and their summaries."""
    features, rng = subject.features, subject.rng("distance")
    names = [name for name in preference_names() if name in features.fields]
    values = {name: _comparable(features, name) for name in names}
    values = {name: field for name, field in values.items() if np.isfinite(field).sum() > 1}
    findings = withheld(_ORIENTATION_MEASURES, "fewer than two units have an orientation")
    findings.add(_response_correlations(subject))
    if are_cells(features.sheet) and features.sheet.areas is None:
        findings.settings["cells"] = int(features.sheet.mask.sum())
    for name in names:
        if reason := subject.out_of_range(name):
            findings.add(withheld((f"{name}_smoothness",), reason))
            values.pop(name, None)
    if not values:
        return findings
    units = np.flatnonzero(np.any([np.isfinite(field) for field in values.values()], axis=0))
    if halves := _halves_if_noise_is_shared(subject, findings):
        values = {name: np.array([_comparable(one, name) for one in halves]) for name in values}
        # The units that all trials call tuned were picked by the noise of both halves.
        units = np.flatnonzero(features.sheet.mask)
    sample = sample_pairs(features.sheet, units, rng)
    differences = {name: _differences(sample, name, field) for name, field in values.items()}
    if subject.responses is None and "orientation" in differences:
        findings.add(_map_correlations(features, sample, differences["orientation"]))
    bins = sample.binned(bin_edges(sample.spacing, float(sample.distance.max())))
    reaches = {name: _reach(subject, name, sample) for name in differences}
    reach = reaches.get("orientation") or next(iter(reaches.values()))
    for name, gaps in differences.items():
        table = curve_table(bins.distance, bins.means(gaps))
        findings.tables[f"{name}_difference_by_distance"] = table
        coarse = smoothness_bins(sample, reaches[name])
        score = smoothness_score(coarse, gaps, rng)
        if subject.tiles:
            shuffled = _differences(sample, name, values[name][..., subject.tiles.shuffle])
            score = with_layout_as_chance(score, coarse, shuffled)
        findings.measures[f"{name}_smoothness"] = score
    complete = bool(sample.weight.max() == 1)
    findings.settings["distance"] = {
        "method": "Absolute differences in preference were averaged by distance over "
        + ("all pairs of units" if complete else f"{sample.weight.size:,} sampled pairs of units")
        + (", each unit from another half of the repeats, as they share noise" if halves else "")
        + f". Smoothness is (largest - first) / largest over {SMOOTHNESS_BINS} equal bins up to "
        f"each field's own spacing, here {reach:.3g} {features.sheet.length_unit}. "
        "Intervals leave out each of "
        f"{sample.block_count} blocks of the sheet in turn.",
        "references": ["Margalit et al. 2023 (TDANN's code)"],
        "smoothness_reach": reach,
        "smoothness_reaches": reaches,
        "across_halves": bool(halves),
    }
    if "direction" in differences and not subject.by_layout("direction"):
        findings.add(clustering(bins, differences["direction"], features.sheet.length_unit))
    if "orientation" in differences:
        smooth, half = findings.measures["orientation_smoothness"], _half_distance(subject)
        if halves and not (smooth.low or 0) > (smooth.chance or 0):
            half = Measure.withheld("neighbors are alike only in the noise that they share")
        findings.measures["similarity_half_distance"] = half
        findings.add(_lateral_differences(subject, sample, differences["orientation"]))
    return findings


def _reach(subject: Subject, name: str, sample: PairSample) -> float:
    """The field's own period, or else orientation's, or else half the sheet's diameter."""
    width = None if subject.lacks(name) else subject.field(name).band_width
    own = subject.field_spacing(name) or (width and 2 * width)
    return own or subject.spacing or float(sample.distance.max()) / 2


def _comparable(features: FeatureMap, name: str) -> Array:
    """Flat, in degrees, octaves or the field's own units, and NaN where there is no value."""
    return kind_of(name).linear(
        np.where(features.valid(name), features.fields[name], np.nan).ravel()
    )


def _differences(sample: PairSample, name: str, values: Array) -> Array:
    gaps: Array = np.abs(wrapped(absolute_differences(sample, values), kind_of(name).period))
    return gaps


def _similarity(angles: Array) -> Array:
    similarity: Array = np.cos(np.radians(2 * angles))
    return similarity


def _response_correlations(subject: Subject) -> Findings:
    if subject.responses is None:
        return withheld(CORRELATION_MEASURES, "there are neither responses nor orientations")
    responses, tuning, tiles = subject.responses, subject.tuning, subject.tiles
    moments = tuning.curves.moments if tuning else unit_moments(responses)
    rng = subject.rng("correlation")
    curve = correlation_by_distance(responses, moments=moments, seed=rng)
    findings = response_findings(curve, responses.sheet.length_unit)
    if tiles is None:
        return findings
    if tuning:
        # A grating's phase differs from tile to tile, which tuning curves average out.
        scale = np.where(moments.alive, moments.deviation, np.nan)
        patterns = (np.vstack(list(tuning.curves.by_factor.values())) / scale).T
    else:
        patterns = sampled_responses(responses, moments, rng)
    shuffled, moments = tiles.shuffled(responses, moments)
    by_layout = correlation_by_distance(shuffled, moments=moments, seed=rng)
    return against_layout(findings, by_layout, tiles.judge(patterns, rng))


def _halves_if_noise_is_shared(subject: Subject, correlations: Findings) -> list[FeatureMap]:
    """The preferences in each half of the repeats, if noise would make neighbors' alike."""
    noise = correlations.measures.get("noise_correlation")
    if not (subject.responses and subject.tuning and noise and (noise.p or 1) < 0.05):
        return []
    halves = split_repeats(subject.tuning.design.condition, subject.responses.stimuli)
    return preferences_in_parts(subject.responses, halves)


def _map_correlations(features: FeatureMap, sample: PairSample, angles: Array) -> Findings:
    curve = orientation_correlation(features)
    # The exact curve has no blocks, so the sample says how it would move without each one.
    means = sample.binned(curve.pairs.edges).means(_similarity(angles))
    curve = replace(curve, replicates=curve.mean + means.replicates - means.mean)
    method = (
        "With no responses, the correlation of two units was taken as cos 2Δθ, which is that of "
        "cosine tuning curves, and averaged by distance over all pairs, with intervals from "
        "leaving out blocks of the sheet."
    )
    return correlation_findings(curve, features.sheet.length_unit, method=method)


def _half_distance(subject: Subject) -> Measure:
    pattern = subject.least_filtered("orientation")
    sheet, half = pattern.features.sheet, subject.half_distance()
    if not np.isfinite(half):
        return Measure.withheld("orientation similarity does not fall to one half on the sheet")
    if half < subject.grid.sheet.pixel_size:
        return Measure.withheld("even the nearest units are less than half alike in orientation")
    values = pattern.features.encoded("orientation", weighted=False)
    found = half_distance_measure(values, pattern.similarity("orientation"), pattern.block_side())
    low, high = (end and end * sheet.pixel_size for end in (found.low, found.high))
    # With shuffled positions, similarity would be gone by the first neighbor.
    chance = subject.grid.sheet.pixel_size / 2
    return Measure(value=half, low=low, high=high, chance=chance, unit=sheet.length_unit)


def _lateral_differences(subject: Subject, sample: PairSample, angles: Array) -> Findings:
    sheet = subject.features.sheet
    choices = {
        "the reach of the lateral connections": sheet.lateral_range,
        "one column spacing": subject.spacing,
        f"{_NEAR_SPACINGS} unit spacings": _NEAR_SPACINGS * sample.spacing,
    }
    source, reach = next((name, reach) for name, reach in choices.items() if reach)
    if reach < sample.spacing:
        source, reach = f"the nearest neighbors, as {source} is shorter", 1.5 * sample.spacing
    bins = sample.binned(np.array([reach]))
    known = np.isfinite(angles)
    near = known & (bins.bins == 0)
    if not near.any():
        return withheld(
            ("lateral_share_under_45",),
            f"no two tuned units lie within {reach:.3g} {sheet.length_unit}",
        )
    under = bins.means(np.where(known, angles < 45, np.nan))
    share = from_replicates(
        float(under.mean[0]), under.replicates[:, 0], within=(0, 1), chance=under.overall
    )
    # The gain over all pairs has its own interval, as a bias in preferences moves both shares.
    gain = from_replicates(
        float(under.mean[0] - under.overall), under.replicates[:, 0] - under.overall_replicates
    )
    if (subject.scale("orientation") or 0) > np.ptp(sheet.corners, axis=1).max():
        # The blocks of a sheet that is smaller than one of its waves all move together.
        share, gain = (replace(one, low=None, high=None) for one in (share, gain))
    classes = np.minimum(np.where(known, angles, 0) * (_ANGLE_BINS / 90), _ANGLE_BINS - 1)
    lateral, everywhere = (
        np.bincount(classes.astype(int), sample.weight * kept, _ANGLE_BINS)
        for kept in (near, known)
    )
    table = {
        "angle": (np.arange(_ANGLE_BINS) + 0.5) * 90 / _ANGLE_BINS,
        "share": lateral / lateral.sum(),
        "chance": everywhere / everywhere.sum(),
    }
    method = (
        f"Orientation differences were counted among units within {reach:.3g} {sheet.length_unit} "
        f"({source}), and for chance among all pairs."
    )
    return Findings(
        measures={"lateral_share_under_45": share, "lateral_share_over_chance": gain},
        tables={"lateral_orientation_differences": table},
        settings={"lateral": {"method": method, "range": reach}},
    )
