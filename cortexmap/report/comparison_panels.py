"""Each measure of a map against its ensembles and the animal range."""

from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.ticker import MaxNLocator

from ..core import Result
from .canvas import ACCENT, GRAY, PALETTE, WIDTH, Panel, Place
from .document import words

ENSEMBLES_CAPTION = (
    "Bars hold 95% of the single maps of a model (blue) or a species (green). "
    "The orange mark is this map, measured like for like."
)
_LABELS_WIDTH = 1.25
_ROW = 0.16
_ACROSS = 5
_MAX_MEASURES = 20


def ensemble_panels(comparison: Result) -> list[Panel]:
    rows: dict[str, dict[str, tuple[str, float, float, float, float]]] = {}
    order = [str(name) for name in comparison.tables.get("ranking", {}).get("model", [])]
    for name, label, color in (("scorecard", "ensemble", 0), ("animals", "species", 2)):
        table = comparison.tables.get(name)
        if not table:
            continue
        columns = (table[key] for key in ("measure", label, "low", "mean", "high", "value"))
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
            draw = partial(_draw, name, rows[name], groups, labeled)
            panels.append(Panel(width, 0.75 + _ROW * len(groups), draw, labeled))
    return panels


def _draw(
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
