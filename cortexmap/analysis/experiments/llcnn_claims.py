"""The LLCNN paper's claims, each with its test. docs/reproduce-llcnn.md explains them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...core import Measure, Table
from ...stimuli.contrasts import FLOC_DOMAINS, STREAMS
from .claims import Claim, Verdict, describe, judge, mean_of_runs
from .llcnn_evidence import IT_SHEETS, NO_MANS_LAND, V1_SHEET, Evidence
from .llcnn_plan import MAIN, NARROW, PLAIN, SLOW, TDANN, UNTRAINED

FEATURES = ("orientation", "spatial_frequency", "color")
GOOD_FIT = 0.9
ABOUT_60 = (0.5, 0.7)
_DEEPEST = IT_SHEETS[-1]

Reading = Callable[[str], Measure]
"""One measure of the network with the given name."""


def llcnn_claims(evidence: Evidence) -> list[Claim]:
    return [*_v1(evidence), *_it(evidence), *_behavior(evidence), *_wiring(evidence)]


def variants_table(evidence: Evidence) -> Table:
    """The main measures of every network, as text."""
    readings: dict[str, Reading] = {
        "accuracy": _read(evidence, "robustness", "clean_accuracy"),
        "under attack": _read(evidence, "robustness", "robust_accuracy"),
        "orientation smoothness": _read(evidence, "v1", "orientation_smoothness"),
        "domains with a patch": partial(_with_patches, evidence, tuple(FLOC_DOMAINS), "floc"),
        "patch area": partial(_patch_mean, evidence, "area"),
        "weight length": _read(evidence, "wiring", "weight_length"),
    }
    ranges = [str(evidence.parameter(name, "range") or "") for name in evidence.results]
    table = {"network": np.array(list(evidence.results)), "range": np.array(ranges)}
    for column, reading in readings.items():
        measures = (replace(reading(name), unit="") for name in evidence.results)
        table[column] = np.array(["" if one.value is None else describe(one) for one in measures])
    return table


def difference(first: Measure, second: Measure) -> Measure:
    """`first` less `second`, with Newcombe's interval from their own, as if independent."""
    if first.value is None or second.value is None:
        return first if first.value is None else second
    value = first.value - second.value
    if first.low is None or first.high is None or second.low is None or second.high is None:
        return Measure(value=value)
    below = np.hypot(first.value - first.low, second.high - second.value)
    above = np.hypot(first.high - first.value, second.value - second.low)
    return Measure(value=value, low=float(value - below), high=float(value + above))


def _read(evidence: Evidence, topic: str, name: str) -> Reading:
    return lambda network: replace(evidence.measure(network, topic, name), unit="")


def _claim(
    name: str, statement: str, paper: str, test: str, reading: Reading, verdict: Verdict
) -> Claim:
    return Claim(
        name=name,
        statement=statement,
        paper=paper,
        criterion=test,
        ours=reading(MAIN),
        controls={"plain control": reading(PLAIN), "untrained control": reading(UNTRAINED)},
        verdict=verdict,
    )


def _bounded(
    name: str, statement: str, paper: str, test: str, reading: Reading, **bounds: float
) -> Claim:
    return _claim(name, statement, paper, test, reading, judge(reading(MAIN), **bounds))


def _beats_chance(name: str, statement: str, paper: str, what: str, reading: Reading) -> Claim:
    chance = reading(MAIN).chance
    test = f"{what} is above chance" + ("" if chance is None else f" ({chance:.3g})")
    verdict = Verdict.UNDECIDED if chance is None else judge(reading(MAIN), above=chance)
    return _claim(name, statement, paper, test, reading, verdict)


def _exceeds(
    name: str, statement: str, paper: str, what: str, reading: Reading, *, pair: tuple[str, str]
) -> Claim:
    """That the first of a `pair` of networks has more of something. Ours is the main one's."""
    gap = difference(*map(reading, pair))
    test = f"{what}, {pair[0]} less {pair[1]}, is above 0"
    test += "" if gap.value is None else f": {describe(gap)}"
    return _claim(name, statement, paper, test, reading, judge(gap, above=0))


def _needing(claim: Claim, *obstacles: str | None) -> Claim:
    if not (reason := next(filter(None, obstacles), None)):
        return claim
    return replace(claim, ours=Measure.withheld(reason), controls={}, verdict=Verdict.UNTESTED)


def _unlike(evidence: Evidence, topic: str, first: str, second: str) -> str | None:
    """Why two networks that a user gave do not make the comparison that their names promise."""
    ranges, classes = (
        [evidence.parameter(network, name) for network in (first, second)]
        for name in ("range", "class_count")
    )
    if second == NARROW and None not in ranges and ranges[1] >= ranges[0]:
        return f"the range of {NARROW} ({ranges[1]}) is not below that of {first} ({ranges[0]})"
    if second == SLOW and ranges[0] != ranges[1]:
        return f"{first} and {SLOW} end at different ranges"
    if topic == "robustness" and classes[0] != classes[1]:
        return f"{first} has {classes[0]} classes, and {second} has {classes[1]}"
    return None


def _v1(evidence: Evidence) -> list[Claim]:
    read = partial(_read, evidence, "v1")
    smooth = [
        _beats_chance(
            f"v1_smooth_{feature}",
            f"V1 1: preferred {feature.replace('_', ' ')} changes smoothly",
            "maps (Fig. 1A)",
            f"Smoothness in {V1_SHEET}",
            read(f"{feature}_smoothness"),
        )
        for feature in FEATURES
    ]
    return [
        *smooth,
        _bounded(
            "v1_exponential_decay",
            "V1 2: similarity decays exponentially with distance",
            "a curve (Fig. 1B)",
            f"R² of an exponential is at least {GOOD_FIT}",
            read("correlation_fit_r2"),
            above=GOOD_FIT,
        ),
        _bounded(
            "v1_difference_by_distance",
            "V1 3: preferences differ more with distance",
            "curves (Fig. 1C)",
            "Neighbors' difference over all pairs' is below 1, for the worst of the three features",
            partial(_neighbor_difference, evidence),
            below=1,
        ),
        _bounded(
            "v1_share_under_45",
            "V1 4: about 60% of connected units differ by less than 45°",
            "about 0.6 (Fig. 1D)",
            f"The share within the lateral range is {ABOUT_60[0]} to {ABOUT_60[1]}",
            read("lateral_share_under_45"),
            above=ABOUT_60[0],
            below=ABOUT_60[1],
        ),
        _beats_chance(
            "v1_orthogonal_gradients",
            "V1 5: orientation and spatial-frequency gradients tend to be orthogonal",
            "a tendency (Fig. 1E)",
            "The mean crossing angle in degrees",
            read("sf_crossing_angle"),
        ),
    ]


def _neighbor_difference(evidence: Evidence, network: str) -> Measure:
    ratios = []
    for feature in FEATURES:
        table = evidence.table(network, "v1", f"{feature}_difference_by_distance")
        if "low" not in table or not table["chance"][0] > 0:
            reason = evidence.lacks(network, "v1") or "a feature has no curve"
            return Measure.withheld(reason)
        ratios.append([table[key][0] / table["chance"][0] for key in ("mean", "low", "high")])
    value, low, high = np.max(ratios, axis=0).tolist()
    return Measure(value=value, low=low, high=high)


def _with_patches(
    evidence: Evidence, wanted: tuple[str, ...], images: str, network: str
) -> Measure:
    if reason := evidence.lacks(network, f"{images}:{_DEEPEST}"):
        return Measure.withheld(reason)
    found = set(wanted) & set(evidence.patches(network, "category", images))
    return Measure(value=len(found), unit=f"of {len(wanted)}")


def _patch_mean(evidence: Evidence, column: str, network: str) -> Measure:
    if values := evidence.patches(network, column):
        return mean_of_runs(values)
    return Measure.withheld(evidence.lacks(network, f"floc:{_DEEPEST}") or "no patch")


def _all_have_patches(
    evidence: Evidence, name: str, statement: str, paper: str, wanted: tuple[str, ...], images: str
) -> Claim:
    reading = partial(_with_patches, evidence, wanted, images)
    test = f"Each has a patch that beats shuffled labels, in {' or '.join(IT_SHEETS)}"
    found = set(evidence.patches(MAIN, "category", images))
    missing = [category for category in wanted if category not in found]
    if 0 < len(missing) < len(wanted):
        test += f"; none for {', '.join(missing)}"
    claim = _claim(
        name, statement, paper, test, reading, Verdict.FAILS if missing else Verdict.HOLDS
    )
    shown = evidence.table(MAIN, f"{images}:{_DEEPEST}", "contrasts").get("category", np.empty(0))
    absent = ", ".join(category for category in wanted if category not in shown)
    return _needing(
        claim,
        evidence.lacks(MAIN, f"{images}:{_DEEPEST}"),
        absent and f"it needs images of {absent}",
    )


def _it(evidence: Evidence) -> list[Claim]:
    patches, mean = partial(_all_have_patches, evidence), partial(_patch_mean, evidence)
    deepest = f"floc:{_DEEPEST}"
    elongation = _exceeds(
        "it_elongation_by_decay",
        "IT 3: a faster decay of the range gives less elongated patches",
        "a trend (Fig. 2D)",
        "Mean elongation",
        partial(mean, "elongation"),
        pair=(SLOW, MAIN),
    )
    area = _exceeds(
        "it_area_by_range",
        "IT 4: patch size follows the lateral range",
        "a trend (Fig. 2E)",
        "Mean area in units",
        partial(mean, "area"),
        pair=(MAIN, NARROW),
    )
    streams = _beats_chance(
        "parallel_streams",
        "Animacy and size form parallel streams",
        "maps (Fig. 3)",
        f"Likeness along the depth axis less that across it, in {_DEEPEST},",
        _read(evidence, f"animacy:{_DEEPEST}", "parallel_streams"),
    )
    return [
        patches(
            "it_patches",
            "IT 1: faces, bodies, characters, scenes and objects have patches",
            "all (Fig. 2A)",
            tuple(FLOC_DOMAINS),
            "floc",
        ),
        patches(
            "it_no_mans_land",
            "IT 1: no-man's land has a patch",
            "yes (Fig. 2A)",
            (NO_MANS_LAND,),
            "floc",
        ),
        _bounded(
            "it_patches_along_depth",
            "IT 1: patches extend along the shallow-to-deep axis",
            "maps (Fig. 2A, D)",
            "The mean angle of their long axes to it is below 45°",
            partial(mean, "axis_angle"),
            below=45,
        ),
        _bounded(
            "it_exponential_decay",
            "IT 2: correlation decays exponentially with distance",
            "a curve (Fig. 2B)",
            f"R² of an exponential in {_DEEPEST} is at least {GOOD_FIT}",
            _read(evidence, deepest, "correlation_fit_r2"),
            above=GOOD_FIT,
        ),
        _needing(elongation, evidence.lacks(SLOW, deepest), _unlike(evidence, deepest, MAIN, SLOW)),
        _needing(area, evidence.lacks(NARROW, deepest), _unlike(evidence, deepest, MAIN, NARROW)),
        patches(
            "animacy_and_size", "Animacy and size are mapped", "both (Fig. 3)", STREAMS, "animacy"
        ),
        _needing(streams, evidence.lacks(MAIN, f"animacy:{_DEEPEST}")),
    ]


def _compared(
    evidence: Evidence,
    topic: str,
    reading: Reading,
    what: str,
    rows: dict[str, tuple[str, str, tuple[str, str]]],
) -> list[Claim]:
    """Claims that set two networks side by side on one measure: statement, paper and pair."""
    return [
        _needing(
            _exceeds(name, statement, paper, what, reading, pair=pair),
            *(evidence.lacks(network, topic) for network in pair),
            _unlike(evidence, topic, *pair),
        )
        for name, (statement, paper, pair) in rows.items()
    ]


def _behavior(evidence: Evidence) -> list[Claim]:
    accuracy = {
        "accuracy_below_plain": (
            "Accuracy is below the plain network's",
            "0.53 against 0.696 (Fig. 4B)",
            (PLAIN, MAIN),
        ),
        "accuracy_above_tdann": (
            "Accuracy is above TDANN's",
            "0.53 against 0.439 (Fig. 4B)",
            (MAIN, TDANN),
        ),
    }
    robustness = {
        "robustness_above_plain": (
            "It is more robust than the plain network",
            "AutoAttack, L2, ε = 1 (Fig. 4A)",
            (MAIN, PLAIN),
        ),
        "robustness_by_range": (
            "Robustness grows with the lateral range",
            "a trend (Fig. 4A)",
            (MAIN, NARROW),
        ),
    }
    clean, robust = (
        _read(evidence, "robustness", f"{kind}_accuracy") for kind in ("clean", "robust")
    )
    attacked, under = evidence.get(MAIN, "robustness"), "attack"
    if attacked:
        used = attacked.settings["robustness"]
        attack = "AutoAttack" if used["attack"] == "standard" else "APGD"
        under = f"{attack} (ε = {used['epsilon']:.3g} at {used['image_size']} px)"
    return [
        *_compared(evidence, "robustness", clean, "Accuracy", accuracy),
        *_compared(evidence, "robustness", robust, f"Accuracy under {under}", robustness),
    ]


def _fiber_length(evidence: Evidence, network: str) -> Measure:
    """As a share of that with shuffled positions, since more units need more fibers."""
    found = evidence.measure(network, "wiring", "activity_length")
    if found.value is None or not (chance := found.chance):
        return Measure.withheld(found.reason or "it has no chance level")
    low, high = (end and end / chance for end in (found.low, found.high))
    return Measure(value=found.value / chance, low=low, high=high)


def _wiring(evidence: Evidence) -> list[Claim]:
    before, after = (
        evidence.table(network, "wiring", "weight_length_by_layer")["weight_length"]
        for network in (UNTRAINED, MAIN)
    )
    saved = mean_of_runs(before - after)
    weights = _claim(
        "wiring_by_weights",
        "Training lowers the wiring cost, by weights",
        "no formula (Fig. 4C)",
        f"Length, untrained less trained, over layers, is above 0: {describe(saved)}",
        _read(evidence, "wiring", "weight_length"),
        judge(saved, above=0),
    )
    rows = {
        "wiring_by_activity": (
            "Training lowers the wiring cost, by activity",
            "no formula (Fig. 4C)",
            (UNTRAINED, MAIN),
        ),
        "wiring_below_tdann": (
            "The wiring cost is below TDANN's",
            "no formula (Fig. 4C)",
            (TDANN, MAIN),
        ),
    }
    return [
        weights,
        *_compared(
            evidence, "wiring", partial(_fiber_length, evidence), "Fiber length over shuffled", rows
        ),
    ]
