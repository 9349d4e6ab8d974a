"""Measures as text."""

from collections import Counter
from collections.abc import Sequence
from itertools import repeat

import numpy as np

from ..core import Measure, Result
from ..core.result import FIXED_MEASURES
from .document import Block, Bullets, TextTable, cell, words

_NONE = "–"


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


def measured_names(results: Sequence[Result]) -> list[str]:
    """The measures that have a value in some result, the headline ones first."""
    pairs = (item for result in results for item in result.measures.items())
    names = dict.fromkeys(name for name, measure in pairs if measure.value is not None)
    headline = [name for name in FIXED_MEASURES if name in names]
    return headline + [name for name in names if name not in FIXED_MEASURES]


def units_of(results: Sequence[Result], name: str) -> list[str]:
    measures = (result.measures.get(name) for result in results)
    return list(dict.fromkeys(item.unit for item in measures if item and item.value is not None))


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
        [label, *(_summary(group, name, with_unit=len(units[name]) > 1) for name in names)]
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


def _summary(group: Sequence[Result], name: str, *, with_unit: bool) -> str:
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
    return text if len(measured) == len(group) else f"{text}\nin {len(measured)} runs"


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
        for reason, listed in names.items():
            sheets.setdefault((reason, ", ".join(listed)), []).append(str(result.sheet))
    return [
        f"Not measured{'' if len(where) == len(results) else ' in ' + ', '.join(where)}, "
        f"as {reason.rstrip('.')}: {listed}."
        for (reason, listed), where in sheets.items()
    ]
