"""The LLCNN paper's claims, first those on its maps. docs/reproduce-llcnn.md explains them."""

from dataclasses import replace
from functools import partial

import numpy as np

from ....core import Measure, Table
from ....core.stats import bounded
from ....stimuli.contrasts import FLOC_DOMAINS, STREAMS
from ..claims import Claim, Verdict, as_text, mean_of_runs, needing
from ..llcnn_plan import MAIN, NARROW, RANDOM, SLOW
from .behavior import behavior_claims, wiring_claims
from .evidence import IT_SHEETS, NO_MANS_LAND, V1_SHEET, Evidence, Reading, beside_controls

FEATURES = ("orientation", "spatial_frequency", "color")
GOOD_FIT = 0.9
ABOUT_60 = (0.5, 0.7)
_POSSIBLE = {"elongation": (1, np.inf), "axis_angle": (0, 90)}
_DEEPEST = IT_SHEETS[-1]


def llcnn_claims(evidence: Evidence) -> list[Claim]:
    parts = _v1, _it, _beyond_random, behavior_claims, wiring_claims
    return [claim for part in parts for claim in part(evidence)]


def variants_table(evidence: Evidence) -> Table:
    """The main measures of every network, as text."""
    readings: dict[str, Reading] = {
        "accuracy": evidence.reading("robustness", "clean_accuracy"),
        "under attack": evidence.reading("robustness", "robust_accuracy"),
        "orientation smoothness": evidence.reading("v1", "orientation_smoothness"),
        "domains with a patch": partial(_with_patches, evidence, tuple(FLOC_DOMAINS), "floc"),
        "patches": partial(_patch_count, evidence),
        "patch area": partial(_patch_mean, evidence, "area"),
        "weight length": evidence.reading("wiring", "weight_length"),
    }
    ranges = [str(evidence.parameter(name, "range") or "") for name in evidence.results]
    table = {"network": np.array(list(evidence.results)), "range": np.array(ranges)}
    for column, reading in readings.items():
        measures = (replace(reading(name), unit="") for name in evidence.results)
        table[column] = np.array(["" if one.value is None else as_text(one) for one in measures])
    return table


def _beats_chance(name: str, statement: str, paper: str, what: str, reading: Reading) -> Claim:
    chance = reading(MAIN).chance
    bound = {} if chance is None else {"above": chance}
    return beside_controls(name, statement, paper, f"{what}, against chance", reading, **bound)


def _v1(evidence: Evidence) -> list[Claim]:
    read = partial(evidence.reading, "v1")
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
        beside_controls(
            "v1_exponential_decay",
            "V1 2: similarity decays exponentially with distance",
            "a curve (Fig. 1B)",
            "R² of an exponential",
            read("correlation_fit_r2"),
            above=GOOD_FIT,
        ),
        beside_controls(
            "v1_difference_by_distance",
            "V1 3: preferences differ more with distance",
            "curves (Fig. 1C)",
            "Neighbors' difference over all pairs', for the worst of the three features",
            partial(_neighbor_difference, evidence),
            below=1,
        ),
        beside_controls(
            "v1_share_under_45",
            "V1 4: about 60% of connected units differ by less than 45°",
            "about 0.6 (Fig. 1D)",
            "The share within the lateral range",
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


def _patch_count(evidence: Evidence, network: str) -> Measure:
    reason = evidence.lacks(network, f"floc:{_DEEPEST}")
    return Measure(value=None if reason else len(evidence.patches(network, "area")), reason=reason)


def _patch_mean(evidence: Evidence, column: str, network: str) -> Measure:
    if values := evidence.patches(network, column):
        return bounded(mean_of_runs(values), *_POSSIBLE.get(column, (0, np.inf)))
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
    claim = beside_controls(name, statement, paper, test, reading)
    claim = replace(claim, verdict=Verdict.FAILS if missing else Verdict.HOLDS)
    shown = evidence.table(MAIN, f"{images}:{_DEEPEST}", "contrasts").get("category", np.empty(0))
    absent = ", ".join(category for category in wanted if category not in shown)
    return needing(
        claim,
        evidence.lacks(MAIN, f"{images}:{_DEEPEST}"),
        absent and f"it needs images of {absent}",
    )


def _it(evidence: Evidence) -> list[Claim]:
    patches, mean = partial(_all_have_patches, evidence), partial(_patch_mean, evidence)
    deepest = f"floc:{_DEEPEST}"
    elongation = evidence.exceeds(
        "it_elongation_by_decay",
        "IT 3: a faster decay of the range gives less elongated patches",
        "a trend (Fig. 2D)",
        "Mean elongation",
        partial(mean, "elongation"),
        topic=deepest,
        pair=(SLOW, MAIN),
    )
    area = evidence.exceeds(
        "it_area_by_range",
        "IT 4: patch size follows the lateral range",
        "a trend (Fig. 2E)",
        "Mean area in units",
        partial(mean, "area"),
        topic=deepest,
        pair=(MAIN, NARROW),
    )
    streams = _beats_chance(
        "parallel_streams",
        "Animacy and size form parallel streams",
        "maps (Fig. 3)",
        f"Likeness along the depth axis minus that across it, in {_DEEPEST}",
        evidence.reading(f"animacy:{_DEEPEST}", "parallel_streams"),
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
        beside_controls(
            "it_patches_along_depth",
            "IT 1: patches extend along the shallow-to-deep axis",
            "maps (Fig. 2A, D)",
            "The mean angle of their long axes to it, in degrees",
            partial(mean, "axis_angle"),
            below=45,
        ),
        beside_controls(
            "it_exponential_decay",
            "IT 2: correlation decays exponentially with distance",
            "a curve (Fig. 2B)",
            f"R² of an exponential in {_DEEPEST}",
            evidence.reading(deepest, "correlation_fit_r2"),
            above=GOOD_FIT,
        ),
        elongation,
        area,
        patches(
            "animacy_and_size", "Animacy and size are mapped", "both (Fig. 3)", STREAMS, "animacy"
        ),
        needing(streams, evidence.lacks(MAIN, f"animacy:{_DEEPEST}")),
    ]


def _beyond_random(evidence: Evidence) -> list[Claim]:
    """Any smooth readout has patches. The paper has no such control, so these tests are ours."""
    deepest, paper = f"floc:{_DEEPEST}", "not tested there"
    of_patches = {
        "area": ("larger", "Mean area in units", (MAIN, RANDOM)),
        "peak_t": ("more selective", "Mean peak t", (MAIN, RANDOM)),
        "axis_angle": ("more aligned with depth", "Mean angle to that axis", (RANDOM, MAIN)),
    }
    claims = [
        evidence.exceeds(
            f"it_{column}_beyond_random",
            f"IT 1: patches are {more} than a smooth random readout's",
            paper,
            what,
            partial(_patch_mean, evidence, column),
            topic=deepest,
            pair=pair,
        )
        for column, (more, what, pair) in of_patches.items()
    ]
    of_sheet = {
        "long_range_order": "the sheet's order reaches farther than a blur's",
        "category_gathering": "a category's units gather more than those that avoid it",
    }
    for name, statement in of_sheet.items():
        what = f"{name.replace('_', ' ').capitalize()} in {_DEEPEST}"
        reading = evidence.reading(deepest, name)
        claims.append(_beats_chance(f"it_{name}", f"IT 1: {statement}", paper, what, reading))
    return claims
