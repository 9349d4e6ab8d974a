"""Numbers drawn: tables as curves by the rules of `Findings`, sweeps, and ensembles' ranges."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, MultipleLocator

from ..core import Result, Table
from ..core.result import split_panel
from .canvas import ACCENT, GRAY, PALETTE, WIDTH, Panel, Place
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
_LEGEND_WIDTH = 1.5
_AXIS_UNITS = {"distance": "{}", "wavelength": "{}", "frequency": "cycles/{}", "angle": "°"}
_MAX_SWEPT = 12
ENSEMBLES_CAPTION = (
    "Bars hold 95% of the single maps of a model (blue) or a species (green). "
    "The orange mark is this map, measured like for like."
)
_LABELS_WIDTH = 1.25
_ROW = 0.16
_ACROSS = 5
_MAX_MEASURES = 20


def is_text(table: Table) -> bool:
    columns = (column for name, column in table.items() if name != "group")
    return "line" not in table and any(column.dtype.kind == "U" for column in columns)


def is_curve(table: Table) -> bool:
    numbers = [column for name, column in table.items() if name != "group"]
    marks = {"x", "y"} <= table.keys()
    return len(numbers) > 1 and len(numbers[0]) > 0 and not marks and not is_text(table)


def result_curves(results: Sequence[Result]) -> list[Panel]:
    """One panel for each curve table, shared by the sheets unless it has groups of its own."""
    panels: dict[str, dict[str, Table]] = {}
    sheets = [str(result.sheet) for result in results]
    for result, sheet in zip(results, sheets, strict=True):
        for name, table in result.tables.items():
            if not is_curve(table):
                continue
            title = ": ".join(filter(None, map(words, split_panel(result, name))))
            if "group" in table:
                panels[f"{sheet}: {title}" if len(results) > 1 else title] = _groups(table)
            else:
                panels.setdefault(title, {})[sheet] = table
    colors = dict(zip(sheets, cycle(PALETTE)))
    unit = results[0].length_unit
    # The sheets keep their colors, so one legend serves.
    keyed = next((title for title, lines in panels.items() if lines.keys() == colors.keys()), None)
    return [
        curve_panel(
            title,
            lines,
            unit,
            colors,
            legend=keyed in (None, title) or not lines.keys() <= colors.keys(),
        )
        for title, lines in panels.items()
    ]


def _groups(table: Table) -> dict[str, Table]:
    groups = table["group"].astype(str)
    return {
        group: {name: column[groups == group] for name, column in table.items() if name != "group"}
        for group in dict.fromkeys(groups.tolist())
    }


def curve_panel(
    title: str,
    lines: Mapping[str, Table],
    length_unit: str | None = None,
    colors: Mapping[str, str] | None = None,
    *,
    legend: bool = True,
) -> Panel:
    """One line for each table, by its label."""
    legend = legend and 1 < len(lines) <= len(PALETTE)
    beside = legend and len(lines) > 4

    def draw(place: Place) -> None:
        place = replace(place, width=place.width - beside * _LEGEND_WIDTH)
        place.title(title)
        axes = place.axes()
        handles = []
        for (label, table), spare in zip(lines.items(), cycle(PALETTE)):
            color = (colors or {}).get(label, spare)
            _draw_curve(axes, table, color, alone=len(lines) == 1)
            handles.append(Line2D([], [], color=color))
        x_name, y_name = list(next(iter(lines.values())))[:2]
        unit = length_unit and _AXIS_UNITS.get(x_name.rpartition("_")[2], "").format(length_unit)
        axes.set_xlabel(words(x_name) + (f" ({unit})" if unit else ""), labelpad=2)
        axes.set_ylabel(words(y_name), labelpad=2)
        if legend:
            where: Any = {"loc": "center left", "bbox_to_anchor": (1, 0.5)} if beside else {}
            labels = [label[:28] for label in lines]
            axes.legend(handles, labels, fontsize=6, handlelength=1, labelspacing=0.2, **where)

    return Panel(WIDTH / (2 if beside else 4), 2.2, draw)


def legend_panel(colors: Mapping[str, str]) -> Panel:
    """The key to lines that several panels share."""

    def draw(place: Place) -> None:
        spacing = min(_ROW, 1.7 / len(colors))
        for number, (label, color) in enumerate(colors.items()):
            x, y = place.left + 0.1, place.bottom + place.height - 0.45 - number * spacing
            place.canvas.plot([x, x + 0.2], [y, y], color=color)
            place.canvas.text(x + 0.27, y, label[:80], size=7, va="center")

    return Panel(WIDTH / (4 if max(map(len, colors)) <= 36 else 2), 2.2, draw)


def _draw_curve(axes: Axes, table: Table, color: str, *, alone: bool) -> None:
    (x_name, x), (y_name, y) = list(table.items())[:2]
    if (x_name, y_name) == ("angle", "share") and len(x) > 1:
        if alone:
            axes.bar(x, y, 0.9 * np.diff(x).min(), color=color, alpha=0.55)
        else:
            axes.plot(x, y, color=color, drawstyle="steps-mid")
        axes.update_datalim([(x[0], 0)])
        axes.xaxis.set_major_locator(
            MultipleLocator(45 * np.ceil(x.max() / 190) if x.max() > 100 else 30)
        )
    else:
        axes.plot(x, y, color=color, marker="o" if len(x) <= 20 else "", markersize=2.5)
    if {"low", "high"} <= table.keys():
        axes.fill_between(x, table["low"], table["high"], color=color, alpha=0.18, lw=0)
    if "chance" in table:
        axes.plot(x, table["chance"], color=GRAY if alone else color, ls="--", lw=0.8)
    if "fit" in table:
        axes.plot(x, table["fit"], color="black" if alone else color, ls=":", lw=1)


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
                )
                for name in measured_names(runs)[:_MAX_SWEPT]
            ]
            caption = (
                f"{model} against {words(parameter)}: the mean over seeds. "
                "The band runs from the least to the greatest value."
            )
            pictures += [Picture(f"{model} by {parameter}", panels, caption)] if panels else []
    return pictures


def _sweep_curve(runs: Sequence[Result], parameter: str, name: str) -> Table:
    settings = np.array([parameters_of(run)[parameter] for run in runs], float)
    values = np.array([getattr(run.measures.get(name), "value", None) for run in runs], float)
    steps = np.unique(settings)
    samples = [values[(settings == step) & np.isfinite(values)] for step in steps]
    mean, low, high = np.transpose(
        [(item.mean(), item.min(), item.max()) if item.size else [np.nan] * 3 for item in samples]
    )
    unit = ", ".join(units_of(runs, name)) or "value"
    return {parameter: steps, unit: mean, "low": low, "high": high}


def ensemble_panels(comparison: Result) -> list[Panel]:
    rows: dict[str, dict[str, tuple[str, float, float, float, float]]] = {}
    order = [str(name) for name in comparison.tables.get("ranking", {}).get("model", [])]
    for name, label, color in (("scorecard", "ensemble", 0), ("animals", "species", 2)):
        table, keys = (
            comparison.tables.get(name, {}),
            ("measure", label, "low", "mean", "high", "value"),
        )
        if not table.keys() >= set(keys):
            continue
        columns = (table[key] for key in keys)
        for measure, group, low, mean, high, value in zip(*columns, strict=True):
            if np.isnan(low):
                continue
            rows.setdefault(measure, {})[group] = PALETTE[color], low, mean, high, value
            order += [] if group in order else [group]
    measures = list(rows)[:_MAX_MEASURES]
    panels = []
    for start in range(0, len(measures), _ACROSS):
        shown = measures[start : start + _ACROSS]
        groups = [group for group in order if any(group in rows[name] for name in shown)]
        for name in shown:
            labeled = name == shown[0]
            width = (WIDTH - _LABELS_WIDTH) / _ACROSS + labeled * _LABELS_WIDTH
            draw = partial(_draw_ranges, name, rows[name], groups, labeled)
            panels.append(Panel(width, 0.75 + _ROW * len(groups), draw, labeled))
    return panels


def _draw_ranges(
    measure: str,
    rows: dict[str, tuple[str, float, float, float, float]],
    groups: list[str],
    labeled: bool,
    place: Place,
) -> None:
    # Drawn on the canvas: a report has up to a hundred of these, and real axes are slow to make.
    canvas, indent = place.canvas, labeled * _LABELS_WIDTH
    plot = replace(place, left=place.left + indent, width=place.width - indent)
    plot.title(words(measure))
    left, right, base = plot.left + 0.12, plot.left + plot.width - 0.18, plot.bottom + 0.3
    y_of = dict(zip(groups, base + _ROW * (np.arange(len(groups))[::-1] + 0.7), strict=True))
    y = [y_of[group] for group in rows]
    colors = [row[0] for row in rows.values()]
    numbers = np.array([row[1:] for row in rows.values()], float).T
    least, most = np.nanmin(numbers), np.nanmax(numbers)
    margin = 0.05 * (most - least) or 0.5
    span = least - margin, most + margin
    low, mean, high, value = np.interp(numbers, span, (left, right))
    canvas.hlines(y, low, high, colors=colors, lw=5, alpha=0.35)
    canvas.scatter(mean, y, c=colors, marker="|", s=30, lw=1)
    canvas.plot(value, y, "D", color=ACCENT, markersize=3)
    ticks = [tick for tick in MaxNLocator(3).tick_values(*span) if span[0] <= tick <= span[1]]
    places = np.interp(ticks, span, (left, right))
    canvas.plot([left, right], [base, base], color=GRAY, lw=0.6)
    canvas.plot(places, np.full(len(ticks), base), ls="", marker=3, color=GRAY, markersize=3)
    for x, tick in zip(places, ticks, strict=True):
        canvas.text(x, base - 0.08, f"{round(tick, 9) + 0:g}", size=7, ha="center", va="top")
    for group in groups if labeled else ():
        canvas.text(left - 0.06, y_of[group], group[-24:], size=7, ha="right", va="center")
