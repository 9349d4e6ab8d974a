"""Numbers drawn: tables as curves by the rules of `Findings`, sweeps, and ensembles' ranges."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from ..core import Result, Table
from ..core.result import split_panel
from ..plot.curves import (
    Ranges,
    axis_labels,
    by_group,
    draw_curves,
    draw_ranges,
    is_curve,
    range_label,
    ranges_in,
)
from ..plot.style import PALETTE
from ..plot.views import length_unit_of
from .canvas import WIDTH, Panel, Place
from .contents import (
    by_model,
    measured_names,
    parameters_of,
    setting_of,
    swept_in,
    units_of,
)
from .document import Picture, words

CURVES_CAPTION = "Bands are 95% intervals, dashed lines chance, and dotted lines fits."
_LEGEND_WIDTH, _LEGEND_ROWS = 1.5, 16
_MAX_SWEPT = 12
ENSEMBLES_CAPTION = (
    "Bars hold 95% of the single maps of a model (blue) or a species (green). "
    "The orange mark is this map, measured like for like."
)
_LABELS_WIDTH = 1.25
_ROW = 0.16
_ACROSS = 5
_MAX_MEASURES = 20


def result_curves(results: Sequence[Result]) -> list[Panel]:
    """One panel for each curve table, shared by the sheets unless it has groups of its own."""
    panels: dict[tuple[str, tuple[str, str]], dict[str, Table]] = {}
    sheets = [str(result.sheet) for result in results]
    for result, sheet in zip(results, sheets, strict=True):
        for key, table in result.tables.items():
            if not is_curve(table):
                continue
            panel, name = split_panel(result, key)
            title = ": ".join(filter(None, map(words, (panel, name))))
            labels = axis_labels(name, table, length_unit_of(result))
            if "group" in table:
                panels[f"{sheet}: " * (len(results) > 1) + title, labels] = by_group(table)
            else:
                panels.setdefault((title, labels), {})[sheet] = table
    colors = dict(zip(sheets, cycle(PALETTE)))
    # The sheets keep their colors, so one legend serves.
    keyed = next((key for key, lines in panels.items() if lines.keys() == colors.keys()), None)
    return [
        curve_panel(
            title,
            lines,
            labels,
            colors,
            legend=keyed in (None, (title, labels)) or not lines.keys() <= colors.keys(),
        )
        for (title, labels), lines in panels.items()
    ]


def curve_panel(
    title: str,
    lines: Mapping[str, Table],
    labels: tuple[str, str] | None = None,
    colors: Mapping[str, str] | None = None,
    *,
    legend: bool = True,
) -> Panel:
    """One line for each table, by its label. The axes' `labels` default to the columns' names."""
    # Colors that are shared between panels repeat sooner.
    most = len(PALETTE) if lines.keys() <= (colors or {}).keys() else _LEGEND_ROWS
    legend = legend and 1 < len(lines) <= most
    beside = legend and len(lines) > 4
    longest = max(map(len, lines))
    margin = beside * max(_LEGEND_WIDTH, min(0.5 + 0.05 * longest, WIDTH / 4 + 0.3))

    def draw(place: Place) -> None:
        place = replace(place, width=place.width - margin)
        place.title(title)
        where: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)} if beside else {}
        names = labels or axis_labels("", next(iter(lines.values())), None)
        key = {"fontsize": 6, **where} if legend else None
        draw_curves(lines, names, place.axes(), colors=colors, legend=key)

    alone = partial(curve_panel, title, lines, labels, colors)
    return Panel(WIDTH / (2 if beside else 4), 2.2, draw, name=title, alone=alone)


def legend_panel(colors: Mapping[str, str]) -> Panel:
    """The key to lines that several panels share."""

    def draw(place: Place) -> None:
        axes, spacing = place.axes(0.1), min(0.6, 17 / len(colors) - 1)
        axes.set_axis_off()
        handles = [Line2D([], [], color=color) for color in colors.values()]
        labels = [label[:80] for label in colors]
        axes.legend(
            handles, labels, loc="upper left", fontsize=7, labelspacing=spacing, borderaxespad=0
        )

    return Panel(WIDTH / (4 if max(map(len, colors)) <= 32 else 2), 2.2, draw)


def sweep_pictures(results: Sequence[Result]) -> list[Picture]:
    """The leading measures against each numeric parameter that varies among a model's runs."""
    pictures = []
    for runs in by_model(results):
        swept, model = swept_in(runs), runs[0].source.get("name")
        for parameter in swept:
            if not all(isinstance(parameters_of(run).get(parameter), int | float) for run in runs):
                continue
            others = [name for name in swept if name != parameter]
            lines: dict[str, list[Result]] = {}
            for run in runs:
                lines.setdefault(setting_of(run, others), []).append(run)
            if all(len(swept_in(line)) == 0 for line in lines.values()):
                continue
            panels = [
                curve_panel(
                    words(name),
                    {label: _sweep_curve(line, parameter, name) for label, line in lines.items()},
                    (words(parameter), measure_label(name, ", ".join(units_of(runs, name)))),
                )
                for name in measured_names(runs)[:_MAX_SWEPT]
            ]
            caption = (
                f"{model} against {words(parameter)}: the mean over seeds. "
                "The band runs from the least to the greatest value."
            )
            pictures += [Picture(f"{model} by {parameter}", panels, caption)] if panels else []
    return pictures


def measure_label(name: str, unit: str) -> str:
    return words(name) + f" ({unit})" * bool(unit)


def _sweep_curve(runs: Sequence[Result], parameter: str, name: str) -> Table:
    settings = np.array([parameters_of(run)[parameter] for run in runs], float)
    values = np.array([getattr(run.measures.get(name), "value", None) for run in runs], float)
    steps = np.unique(settings)
    samples = [values[(settings == step) & np.isfinite(values)] for step in steps]
    mean, low, high = np.transpose(
        [(item.mean(), item.min(), item.max()) if item.size else [np.nan] * 3 for item in samples]
    )
    return {parameter: steps, "": mean, "low": low, "high": high}


def ensemble_panels(comparison: Result) -> list[Panel]:
    rows, order = ranges_in(comparison)
    measures = list(rows)[:_MAX_MEASURES]
    panels = []
    for start in range(0, len(measures), _ACROSS):
        shown = measures[start : start + _ACROSS]
        groups = [group for group in order if any(group in rows[name] for name in shown)]
        panels += [_ranges_panel(name, rows[name], groups, name == shown[0]) for name in shown]
    return panels


def _ranges_panel(measure: str, rows: Ranges, groups: list[str], labeled: bool) -> Panel:
    indent = labeled * _LABELS_WIDTH

    def draw(place: Place) -> None:
        plot = replace(place, left=place.left + indent, width=place.width - indent)
        plot.title(range_label(measure))
        draw_ranges(rows, groups, plot.axes(0.12, 0.3, 0.18), labeled=labeled)

    alone = partial(_ranges_panel, measure, rows, [one for one in groups if one in rows], True)
    width = (WIDTH - _LABELS_WIDTH) / _ACROSS + indent
    return Panel(width, 0.75 + _ROW * len(groups), draw, labeled, measure, alone)
