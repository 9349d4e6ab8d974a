"""Each measure of a map against its ensembles and the animal range."""

from functools import partial

import numpy as np

from ..core import Result
from .canvas import ACCENT, GRAY, PALETTE, WIDTH, Panel, Place
from .document import words

ENSEMBLES_CAPTION = (
    "Bars hold 95% of the single maps of a model (blue) or a species (green). "
    "The orange mark is this map, measured like for like."
)
_LABELS_WIDTH = 1.25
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
            panels.append(Panel(width, 0.9 + 0.16 * len(groups), draw, labeled))
    return panels


def _draw(
    measure: str,
    rows: dict[str, tuple[str, float, float, float, float]],
    groups: list[str],
    labeled: bool,
    place: Place,
) -> None:
    indent = labeled * _LABELS_WIDTH
    plot = Place(
        place.canvas, place.left + indent, place.bottom, place.width - indent, place.height
    )
    plot.title(words(measure))
    axes = plot.axes(left_margin=0.1)
    heights = [groups.index(group) for group in rows]
    colors, low, mean, high, value = zip(*rows.values(), strict=True)
    axes.hlines(heights, low, high, colors=colors, lw=5, alpha=0.35)
    axes.scatter(mean, heights, c=colors, marker="|", s=30, lw=1)
    axes.scatter(value, heights, c=ACCENT, marker="D", s=9, zorder=3)
    axes.set_ylim(len(groups) - 0.4, -0.6)
    axes.locator_params(axis="x", nbins=3)
    axes.spines["left"].set_visible(False)
    if labeled:
        axes.set_yticks(np.arange(len(groups)), [group[:22] for group in groups])
        axes.tick_params(axis="y", length=0, color=GRAY)
    else:
        axes.set_yticks([])
