"""Orientation as a field of lines, and how it relates to the other features' maps."""

from itertools import combinations

import numpy as np

from ...core import Array, Findings, Measure, Table, kind_of, preference_names
from ...core.stats import Z_95, bounded
from ...measures.geometry.pattern import STREAM_SIGMA, Pattern
from ...measures.geometry.shift_test import SHIFTS, Pairing, ShiftTest
from .subject import Subject

_METHODS = {
    "curl_share": "The curl share is the part of the orientation field's power that no gradient "
    "field can have, under the most favorable zero and handedness of orientation.",
    "stream_index": "The stream index is the weighted mean cosine of twice the angle between the "
    "preferred orientation and the local ridge of selectivity.",
    "retinotopy_link": "The link to retinotopy is the rank correlation between the rates of change "
    "of orientation and of receptive field position.",
}
_ALWAYS_LISTED = ("od_crossing_angle", "sf_crossing_angle", "color_crossing_angle")
BINS = 9
_CROSSING_METHOD = (
    "Crossing angles are the mean acute angle between two maps' gradients: for ocular dominance "
    "at its borders, and for spatial frequency and color weighted by their steepness. Chance "
    f"levels come from {SHIFTS} random shifts of one map over the other."
)
MIN_PINWHEELS = 4
_CENTERING_METHOD = (
    "Centering is the mean distance from a pinwheel to the nearest border between the eyes' "
    "columns, over that from any place. Chance comes from shifting one map over the other."
)


def geometry(subject: Subject) -> Findings:
    measures = {"curl_share": _curl(subject), "stream_index": _streams(subject)}
    if {"retinotopy_x", "retinotopy_y"} <= set(subject.features.fields):
        measures["retinotopy_link"] = _retinotopy(subject)
    methods = [_METHODS[name] for name, measure in measures.items() if measure.value is not None]
    if not methods:
        return Findings(measures=measures)
    settings = {
        "half_distance": subject.pattern.scale() * subject.smooth.sheet.pixel_size,
        "stream_sigma_in_half_distances": STREAM_SIGMA,
        "method": " ".join(methods),
        "references": ["Erwin, Obermayer & Schulten"],
    }
    return Findings(measures=measures, settings={"geometry": settings})


def _curl(subject: Subject) -> Measure:
    if reason := subject.obstacle("orientation"):
        return Measure.withheld(reason)
    curl = subject.pattern.curl()
    low, high = curl.share - Z_95 * curl.error, curl.share + Z_95 * curl.error
    measure = Measure(value=curl.share, low=low, high=high, chance=curl.chance, p=curl.p)
    return bounded(measure, 0, 0.5)


def _streams(subject: Subject) -> Measure:
    if reason := subject.obstacle("orientation"):
        return Measure.withheld(reason)
    features = subject.grid if subject.features.sheet.is_grid else subject.features
    strengths = np.abs(features.polar()[features.valid("orientation")])
    if np.ptp(strengths) <= 1e-4 * strengths.max():
        return Measure.withheld("the map has no selectivity that varies")
    pattern = subject.detail[0]
    return _correlation(pattern, pattern.streams(), subject.rng("streams"), "selectivity")


def _retinotopy(subject: Subject) -> Measure:
    if reason := subject.obstacle("orientation", "retinotopy_x", "retinotopy_y"):
        return Measure.withheld(reason)
    sheet, places = subject.features.sheet, subject.features.fields["retinotopy_x"]
    span = (np.nanmax(places) - np.nanmin(places)) / (sheet.extent[1] - sheet.extent[0])
    if sheet.periodic and not 0.2 < span < 5:
        # It could not be wrapped with the sheet.
        return Measure.withheld(f"retinotopy is not in {sheet.length_unit}, as the sheet is")
    pattern, rng = subject.pattern, subject.rng("retinotopy")
    return _correlation(pattern, pattern.retinotopy_link(), rng, "the rate of retinotopic change")


def _correlation(
    pattern: Pattern, pairing: Pairing, rng: np.random.Generator, what: str
) -> Measure:
    if not pairing.weights.any():
        return Measure.withheld(f"{what} is the same everywhere")
    return bounded(pairing.measure(pairing.shifted(rng), pattern.block_side()), -1, 1)


def other_preferences() -> dict[str, str]:
    """The short name of each preference that can be set against orientation.

    Direction cannot: between its reversals it turns with orientation.
    """
    others = (name for name in preference_names() if name not in ("orientation", "direction"))
    return {name: str(kind_of(name).short) for name in others}


def crossing_pairs() -> dict[str, tuple[str, str]]:
    """Each measure's two fields. Orientation goes unnamed, as in ``sf_crossing_angle``."""
    shorts = other_preferences()
    pairs = {short: (name, "orientation") for name, short in shorts.items()}
    pairs |= {f"{shorts[a]}_{shorts[b]}": (a, b) for a, b in combinations(shorts, 2)}
    return {f"{short}_crossing_angle": pair for short, pair in pairs.items()}


def crossings(subject: Subject) -> Findings:
    findings = Findings()
    for name, pair in crossing_pairs().items():
        if name not in _ALWAYS_LISTED and not set(pair) <= set(subject.features.fields):
            continue
        if reason := subject.obstacle(*pair):
            findings.measures[name] = Measure.withheld(reason)
            continue
        pattern = subject.pattern
        pairing = pattern.crossing(*pair)
        if not pairing.weights.any():
            reason = "the two maps have no border or slope in the same place"
            findings.measures[name] = Measure.withheld(reason)
            continue
        test = pairing.shifted(subject.rng(name))
        measure = pairing.measure(test, pattern.block_side(*pair), "degrees")
        findings.measures[name] = bounded(measure, 0, 90)
        findings.tables[f"{name}s"] = _histogram(pairing, test)
        findings.settings["crossings"] = {
            "method": _CROSSING_METHOD,
            "references": ["Nauhaus et al. 2012"],
        }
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


def eyes(subject: Subject) -> Findings:
    measure = _centering(subject)
    settings = {"method": _CENTERING_METHOD, "references": ["Obermayer & Blasdel 1993"]}
    return Findings(
        measures={"od_centering": measure},
        settings={} if measure.value is None else {"eyes": settings},
    )


def _centering(subject: Subject) -> Measure:
    if reason := subject.obstacle("ocular_dominance", "orientation"):
        return Measure.withheld(reason)
    pattern, pinwheels = subject.pattern, subject.pinwheels
    if not pattern.borders.any():
        return Measure.withheld("ocular dominance never changes sign, so it has no borders")
    assert pinwheels is not None
    counts = pattern.count_in_quads(*subject.to_pixels(pinwheels["x"], pinwheels["y"]))
    pairing = pattern.centering(counts)
    if np.sum(pairing.weights) < MIN_PINWHEELS:
        return Measure.withheld(f"there are fewer than {MIN_PINWHEELS} pinwheels")
    side = pattern.block_side("orientation", "ocular_dominance")
    return bounded(pairing.measure(pairing.shifted(subject.rng("eyes")), side), 0)
