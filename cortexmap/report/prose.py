"""The text of a report: findings and tables of measures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import repeat

import numpy as np

from ..core import Measure, Result
from ..core.result import FIXED_MEASURES
from .contents import Received, group_runs, labels_of, measured_names, pair_label, units_of
from .document import Block, Bullets, TextTable, cell, listed, words
from .network_findings import network_findings

_NONE = "–"
_ORGANIZED_P = 0.01
_MAX_SENTENCES = 16


def findings(received: Received) -> list[str]:
    """One item for each map or group of runs, after those of the summaries and the networks."""
    groups = group_runs(received.analyses)
    # Of a series, only the last step.
    shown = {(run.file, run.sheet) for runs in groups.values() for run in runs}
    networks = {key: one.text for key, one in network_findings(received).items() if key in shown}
    verdicts = {
        (result.file, result.sheet): str(stated[0])
        for result in received.of_kind("comparison")
        if (stated := result.settings.get("findings"))
        and (result.file, result.sheet) not in networks
    }
    sentences = []
    for label, runs in groups.items():
        place = runs[0].file, runs[0].sheet
        parts = [over_runs(runs)] if runs[1:] else [of_one(runs[0]), verdicts.pop(place, "")]
        if text := " ".join(parts).strip():
            named = text.startswith(str(runs[0].file or runs[0].sheet))
            sentences.append(text if named else f"{label}: {text}")
    if not received.analyses:
        sentences = [f"{file} {sheet}: {text}" for (file, sheet), text in verdicts.items()]
    summaries = received.of_kind("claims", "groups")
    opening = [str(text) for result in summaries for text in result.settings.get("findings", [])]
    sentences[:0] = [
        f"{pair_label(result)}: {result.settings['findings'][0]}"
        for result in received.of_kind("similarity")
    ]
    sentences += [
        f"{result.file or result.sheet}: {text}"
        for result in received.of_kind("fit")
        for text in result.settings.get("findings", [])[:1]
    ]
    brains = received.of_kind("brain")
    sentences[:0] = [
        f"{label}: {of_one(result)}"
        for label, result in zip(labels_of(brains), brains, strict=True)
    ]
    return opening + at_most([*networks.values(), *sentences], _MAX_SENTENCES)


def of_one(result: Result) -> str:
    stated = " ".join(map(str, result.settings.get("findings", ())))
    if stated and result.kind == "v1":
        parts = [_headline(result), stated]
        return " ".join(parts[::-1] if "cells" in result.settings else parts).strip()
    if stated:
        return stated
    if headline := _headline(result):
        return headline
    names = measured_names([result])[:3]
    amounts = "; ".join(f"{words(name)} {amount(result.measures[name])}" for name in names)
    return f"{amounts}." if amounts else "The data support no measure."


def _organization(known: Mapping[str, Measure]) -> list[str]:
    """Any smooth readout has patches, so they say little without this."""
    tested = [name for name in ("long_range_order", "category_gathering") if name in known]
    if passed := [words(name) for name in tested if (known[name].p or 1) <= _ORGANIZED_P]:
        return [f"The sheet beats a smooth random readout in {' and '.join(passed)}."]
    return ["The sheet is not shown to be more than a smooth random readout."] * bool(tested)


def _headline(result: Result) -> str:
    """The measures and tables of fixed name, whichever battery gave them."""
    measures = result.measures
    known = {name: item for name, item in measures.items() if item.value is not None}
    sentences = []
    if "patch_count" in known and "category" in (patches := result.tables.get("patches", {})):
        counts = [f"{count} for {name}" for name, count in Counter(patches["category"]).items()]
        threshold = result.settings.get("patches", {}).get("threshold")
        which = f"above t = {threshold:g}" if threshold else "that beat chance"
        sentences.append(f"Patches {which}: {listed(counts) or 'none'}.")
        sentences += _organization(known) if counts else []
    if "column_spacing" in known:
        eyes = f", and eye columns every {amount(od)}" if (od := known.get("od_spacing")) else ""
        spacing = amount(known["column_spacing"])
        sentences.append(f"Orientation columns repeat every {spacing}{eyes}.")
    if {"pinwheel_count", "pinwheel_density"} <= known.keys():
        count, density = cell(known["pinwheel_count"].value), amount(known["pinwheel_density"])
        sentences.append(f"There are {count} pinwheels, {density}.")
    elif "pinwheel_density" in measures and "od_spacing" not in known:
        reason = str(measures["pinwheel_density"].reason).rstrip(".")
        sentences.append(f"There is no pinwheel density, as {reason}.")
    if "od_spacing" in known and "column_spacing" not in known:
        sentences.append(f"Eye columns repeat every {amount(known['od_spacing'])}.")
    elif "od_band_width" in known and "od_spacing" not in known:
        sentences.append(f"Eye bands are {amount(known['od_band_width'])} wide, with no period.")
    said = "column_spacing" in known or "cells" in result.settings
    if "correlation_length" in known and not said:
        sentences.append(f"Correlation falls off over {amount(known['correlation_length'])}.")
    return " ".join(sentences)


def over_runs(runs: Sequence[Result]) -> str:
    parts = []
    for name in measured_names(runs)[:3]:
        measures = [run.measures[name] for run in runs if name in run.measures]
        measured = [item for item in measures if item.value is not None]
        mean = np.array([item.value for item in measured], float).mean()
        parts.append(f"{words(name)} {cell(mean)} {measured[0].unit}".strip())
    return f"On average, {'; '.join(parts)}." if parts else ""


def at_most(sentences: list[str], count: int) -> list[str]:
    if len(sentences) <= count:
        return sentences
    return [*sentences[:count], f"… and {len(sentences) - count} more."]


def estimate(measure: Measure | None) -> str:
    """The value, and its interval on a second line."""
    if measure is None or measure.value is None:
        return _NONE
    text = f"{measure.label}, {cell(measure.value)}" if measure.label else cell(measure.value)
    if measure.low is None or measure.high is None:
        return text
    return f"{text}\n({cell(measure.low)} to {cell(measure.high)})"


def amount(measure: Measure) -> str:
    """The value and its unit, and its interval on a second line."""
    value, line_break, interval = estimate(measure).partition("\n")
    return f"{value} {measure.unit}".strip() + line_break + interval


def scorecard(groups: dict[str, list[Result]]) -> TextTable:
    """The leading measures, with a row for each group of runs."""
    results = [result for group in groups.values() for result in group]
    known = Counter(name for item in results for name in measured_names([item]))
    leading = measured_names(results)[: len(FIXED_MEASURES)]
    # The first three always, then those that fill the most rows.
    kept = [*leading[:3], *sorted(leading[3:], key=lambda name: -known[name])[:4]]
    names = [name for name in leading if name in kept]
    units = {name: units_of(results, name) for name in names}
    header = [
        f"{words(name)} ({units[name][0]})"
        if units[name][1:] == [] and units[name][0]
        else words(name)
        for name in names
    ]
    rows = [
        [label, *(pooled_estimate(group, name, with_unit=len(units[name]) > 1) for name in names)]
        for label, group in groups.items()
    ]
    caption = f"Values with their 95% intervals; {_NONE} where the data cannot support one."
    if any(len(group) > 1 for group in groups.values()):
        caption += " For several runs: the mean ± the standard deviation over runs."
    return TextTable(["", *header], rows, caption)


def rankings(comparisons: Sequence[Result], labels: Sequence[str]) -> TextTable:
    """Each map's place for each model, with the verdict."""
    places = [
        {
            str(model): f"{rank}\n{verdict}"
            for rank, (model, verdict) in enumerate(
                zip(table["model"], table.get("verdict", repeat("")), strict=False), start=1
            )
        }
        for table in (comparison.tables["ranking"] for comparison in comparisons)
    ]
    models = list(dict.fromkeys(model for row in places for model in row))
    rows = [
        [label, *(row.get(model, _NONE) for model in models)]
        for label, row in zip(labels, places, strict=True)
    ]
    return TextTable(["", *models], rows, "Each model's rank for each map; 1 is the closest.")


def pooled_estimate(group: Sequence[Result], name: str, *, with_unit: bool) -> str:
    measures = [result.measures[name] for result in group if name in result.measures]
    measured = [measure for measure in measures if measure.value is not None]
    if not measured:
        return _NONE
    values = np.array([measure.value for measure in measured], float)
    text = estimate(measured[0])
    if len(values) > 1:
        text = f"{cell(values.mean())} ± {cell(values.std(ddof=1))}"
    if with_unit:
        text = amount(measured[0]) if len(values) == 1 else f"{text} {measured[0].unit}"
    return text + f"\nin {len(measured)} of {len(group)} runs" * (len(measured) < len(group))


def all_measures(results: Sequence[Result]) -> list[Block]:
    """Every measure of one file's sheets, then what was withheld and why."""
    names = measured_names(results)
    if len(results) == 1:
        header = ["measure", "value (95% interval)", "chance", "p", "unit"]
        measures = (results[0].measures[name] for name in names)
        cells = [[estimate(item), cell(item.chance), cell(item.p)] for item in measures]
    else:
        header = ["measure", *(str(result.sheet) for result in results), "unit"]
        cells = [[_with_chance(item.measures.get(name)) for item in results] for name in names]
    rows = [
        [words(name), *row, ", ".join(units_of(results, name))]
        for name, row in zip(names, cells, strict=True)
    ]
    blocks: list[Block] = [TextTable(header, rows)] if rows else []
    return blocks + ([Bullets(withheld)] if (withheld := _withheld(results)) else [])


def _with_chance(measure: Measure | None) -> str:
    if measure is None or measure.value is None or measure.chance is None:
        return estimate(measure)
    return f"{estimate(measure)}\nchance {cell(measure.chance)}"


def _withheld(results: Sequence[Result]) -> list[str]:
    sheets: dict[tuple[str, str], list[str]] = {}
    for result in results:
        names: dict[str, list[str]] = {}
        for name, measure in result.measures.items():
            if measure.value is None:
                names.setdefault(str(measure.reason), []).append(words(name))
        for reason, missing in names.items():
            sheets.setdefault((reason, ", ".join(missing)), []).append(str(result.sheet))
    return [
        f"Not measured{'' if len(where) == len(results) else ' in ' + ', '.join(where)}, "
        f"as {reason.rstrip('.')}: {missing}."
        for (reason, missing), where in sheets.items()
    ]
