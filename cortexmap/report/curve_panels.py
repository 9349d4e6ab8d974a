"""Tables of numbers drawn as curves. `Findings` gives the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MultipleLocator

from ..core import Result, Table
from .canvas import GRAY, PALETTE, WIDTH, Panel, Place
from .document import words

CURVES_CAPTION = "Bands are 95% intervals, dashed lines chance, and dotted lines fits."
_LEGEND_WIDTH = 1.5
_AXIS_UNITS = {"distance": "{}", "wavelength": "{}", "frequency": "cycles/{}", "angle": "°"}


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
            title = words(name).replace("|", ": ")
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
