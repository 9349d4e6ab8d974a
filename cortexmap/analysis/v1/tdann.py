"""The V1 measures by TDANN's definitions."""

import csv
from importlib.resources import files

import numpy as np

from ...core import ORIENTATION, Array, Findings, Measure, Responses, Table
from ...measures.tdann.orientation import (
    BOX,
    HYPERCOLUMN,
    STRIDE,
    PinwheelBoxes,
    circular_variance,
    fitted_preferences,
)
from ..by_distance import withheld
from ..tdann_protocol import labeled, positions_in, scale_to, smoothness_of
from .subject import Subject

SIDE = 36.75
REACH = HYPERCOLUMN * 4 / 3 / np.sqrt(2)
DRAWS = 20, 1000
MACAQUE_PEAK = 33.39
"""Spikes a second: the median peak rate in Ringach et al. 2002, to which they scale responses."""
LEAST_RATE, SELECTIVE_VARIANCE = 1.0, 0.6
_COLUMNS = {"orientation": "orientation", "spatial_frequency": "sf", "color": "color"}
_PINWHEELS = ("pinwheel_count", "pinwheel_density")
_MOST_BOXES = 2000
_METHOD = (
    "responses are shifted to be positive and scaled to a macaque's median peak. Circular "
    f"variance is taken of the mean tuning curve, among units above {LEAST_RATE:g} spike/s, and "
    f"is selective under {SELECTIVE_VARIANCE}. The preferred orientation is a von Mises fit's. "
    "Smoothness is (largest - first) / largest of the differences in 9 bins up to 0.94 "
    f"hypercolumns, over {DRAWS[0]} draws of {DRAWS[1]:,} of the most tuned quarter of the units. "
    f"Pinwheels are islands of winding among the means in boxes of {BOX / HYPERCOLUMN:.2f} "
    "hypercolumns. The hypercolumn is not measured, but taken to be {:.3g} {} wide. Chance is "
    "shuffled positions."
)


def tdann(subject: Subject) -> Findings:
    data, sheet, findings = subject.data, subject.data.sheet, Findings()
    given = subject.given_spacing
    scale = HYPERCOLUMN / given if given else scale_to(SIDE, sheet, findings.notes)
    preferences: dict[str, Array] = {}
    depths: dict[str, Array] = {}
    if isinstance(data, Responses):
        units, preferences, depths = _of_responses(data, findings)
    elif "orientation" in data.fields:
        units = np.flatnonzero(data.valid("orientation"))
        preferences["orientation"] = data.fields["orientation"].ravel()[units].astype(float)
        findings.add(withheld(("circular_variance", "selective_share"), "a map has no responses"))
    if "orientation" not in preferences or not units.size:
        reason = "no unit has a preferred orientation"
        findings.add(withheld(("orientation_smoothness", *_PINWHEELS), reason))
    else:
        positions, corner = positions_in(sheet, units, scale)
        findings.add(_of_layout(subject, positions, preferences, depths))
        if table := findings.tables.get("pinwheels"):
            table["x"], table["y"] = np.array([table["x"], table["y"]]) / scale + corner[:, None]
    findings.tables["references"] = _references()
    width = HYPERCOLUMN / scale
    return labeled(findings, _METHOD.format(width, sheet.length_unit), hypercolumn=width)


def _of_responses(
    responses: Responses, findings: Findings
) -> tuple[Array, dict[str, Array], dict[str, Array]]:
    """The units, and by column their preferences and depths of tuning. Adds circular variance."""
    levels, averages = {}, {}
    stimuli = responses.stimuli
    if "direction" in stimuli:
        stimuli = {"orientation": stimuli["direction"].astype(float) + 90} | stimuli
    for name in (name for name in _COLUMNS if name in stimuli):
        labels = stimuli[name]
        labels = ORIENTATION.wrap(labels.astype(float)) if name == "orientation" else labels
        present = np.unique(labels[labels == labels])
        if present.size > 1 + (name == "orientation"):
            members = present[:, None] == labels
            levels[name], averages[name] = present, members / members.sum(axis=1, keepdims=True)
    if "orientation" not in levels:
        reason = "the stimuli have fewer than three orientations"
        findings.add(withheld(("circular_variance", "selective_share"), reason))
        return np.empty(0, int), {}, {}
    shown = averages["orientation"].any(axis=0)
    matrix = np.vstack([*averages.values(), shown / shown.sum()])[:, shown]
    summaries = np.hstack(
        [
            np.vstack([matrix @ chunk[shown], chunk[shown].min(axis=0), chunk[shown].max(axis=0)])
            for _, chunk in responses.by_units()
        ]
    )
    units = np.flatnonzero(responses.sheet.mask.ravel() & np.isfinite(summaries).all(axis=0))
    if not units.size:
        return units, {}, {}
    summaries = summaries[:, units] - min(summaries[-2, units].min(), 0)
    ends = np.cumsum([len(one) for one in averages.values()])
    *tuning, (mean, _, peak) = np.split(summaries, ends)
    curves = dict(zip(averages, tuning, strict=True))
    variance = circular_variance(levels["orientation"], curves["orientation"])
    kept = variance[np.isfinite(variance) & (mean * MACAQUE_PEAK > LEAST_RATE * np.median(peak))]
    if kept.size:
        findings.measures["circular_variance"] = Measure(value=float(np.median(kept)))
        share = float(np.mean(kept < SELECTIVE_VARIANCE))
        findings.measures["selective_share"] = Measure(value=share)
    else:
        findings.add(withheld(("circular_variance", "selective_share"), "no unit is active enough"))
    preferences = {name: curve.argmax(axis=0).astype(float) for name, curve in curves.items()}
    preferences["orientation"] = fitted_preferences(levels["orientation"], curves["orientation"])
    for name, values in (
        ("circular_variance", variance),
        ("orientation", preferences["orientation"]),
    ):
        findings.fields[name] = np.full(responses.sheet.shape, np.nan, np.float32)
        findings.fields[name].flat[units] = values
    return units, preferences, {name: np.ptp(curve, axis=0) for name, curve in curves.items()}


def _of_layout(
    subject: Subject, positions: Array, preferences: dict[str, Array], depths: dict[str, Array]
) -> Findings:
    spans = positions.max(axis=0)
    if spans.min() < HYPERCOLUMN or spans.max() > _MOST_BOXES * STRIDE:
        reason = (
            f"the sheet is {spans.min() / HYPERCOLUMN:.3g} × {spans.max() / HYPERCOLUMN:.3g} of "
            "TDANN's hypercolumns. Give the width of one in `spacing=`"
        )
        return withheld(("orientation_smoothness", *_PINWHEELS), reason)
    findings = Findings()
    for name in (name for name in _COLUMNS if name in preferences):
        tuned = depths[name] > np.percentile(depths[name], 75) if depths else slice(None)
        findings.measures[f"{_COLUMNS[name]}_smoothness"] = smoothness_of(
            positions[tuned],
            preferences[name][tuned],
            REACH,
            DRAWS,
            subject.rng(f"tdann {name}"),
            180 if name == "orientation" else None,
        )
    boxes, degrees = PinwheelBoxes(positions), preferences["orientation"]
    found = boxes.pinwheels(degrees)
    in_noise = len(boxes.pinwheels(subject.rng("tdann noise").permutation(degrees)))
    for name, divisor, unit in zip(
        _PINWHEELS, (1, boxes.hypercolumns), ("pinwheels", "per assumed hypercolumn"), strict=True
    ):
        chance = in_noise / divisor
        findings.measures[name] = Measure(value=len(found) / divisor, chance=chance, unit=unit)
    findings.tables["pinwheels"] = {"x": found[:, 0], "y": found[:, 1]}
    held = np.median(boxes.counts[boxes.counts > 0])
    findings.notes.append(
        "TDANN's detector finds pinwheels in noise where units are dense, and none in a clean map "
        f"where they are sparse. Here its boxes hold {held:.0f} "
        f"units (167 in TDANN's V1), and it finds {len(found)} pinwheels, and {in_noise} with the "
        "units shuffled."
    )
    return findings


def _references() -> Table:
    with (files("cortexmap.data") / "tdann_references.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    table = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return table | {"value": table["value"].astype(float)}
