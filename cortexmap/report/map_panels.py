"""Which maps are drawn, how large, and which share a color scale."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core import FeatureMap, Preview, Result
from ..core.fields import T_MAP
from ..core.preview import MAX_SIDE
from ..plot.filter_banks import filter_view
from ..plot.sheets import bounds_of, draw_map, legend_columns
from ..plot.views import MapView, map_title, patch_view, polar_view, sharing_scales, views_of
from .canvas import PRINT_DPI, WIDTH, Panel, Place
from .document import Picture

_FOOT, _HEAD = 0.68, 0.4
_MAX_MARKS = 3000
MARKS_CAPTION = "White dots are loops (+1), black dots tri-radii (−1), and black lines fractures."
DOTS_CAPTION = "Each colored dot is a cell, and a gray ring one without a value."
_MAX_SNAPSHOTS = 12
_RECEPTIVE_FIELDS_ACROSS = 12
_SIDE_ALONE = 3.0
_MAX_PIXELS = 4096
_OF_MODELS = ("comparison", "fit", "figure")
"""Each model has its own arbitrary amplitude, so in these only t maps share a scale."""


def map_panel(view: MapView, side: float = 2.25, *, starts_row: bool = False) -> Panel:
    """The map's longer edge is `side` inches."""
    left, right, low, high = bounds_of(view.preview)
    scale = side / max(right - left, high - low)
    width, height = (right - left) * scale, (high - low) * scale
    longest = max(map(len, view.categories), default=0)
    legend = legend_columns(view) * (0.4 + 0.06 * longest)
    legible = {
        name: table
        for name, table in view.marks.items()
        if len(table["x"]) <= (20 if "line" in table else 1) * _MAX_MARKS
    }

    def draw(place: Place) -> None:
        replace(place, width=place.width - legend).title(view.title)
        margin, foot = (place.width - legend - width) / 2, place.height - _HEAD - height
        draw_map(replace(view, marks=legible), place.axes(margin, foot, margin + legend, _HEAD))

    def alone() -> Panel:
        if view.is_thinned:
            warnings.warn(
                f"Some maps in the figures have only a record's {MAX_SIDE} pixels a side. For "
                "every pixel, use `export()`.",
                stacklevel=1,
            )
        whole = view.in_full()
        pixels = min(max(whole.preview.values.shape), _MAX_PIXELS)
        return replace(map_panel(whole, _SIDE_ALONE), dpi=max(PRINT_DPI, pixels / _SIDE_ALONE))

    across = max(width, 1.4 if view.name == "polar" else 1.0) + 0.25 + legend
    up = max(height + _FOOT, 2.2 * bool(legend)) + _HEAD
    return Panel(across, up, draw, starts_row, view.title, alone)


def result_panels(results: Sequence[Result]) -> list[Panel]:
    """Every map of one file's sheets, with like maps together and on one scale."""
    like: dict[str, list[MapView]] = {}
    for result in results:
        for view in _with_overviews(result):
            title = f"{result.sheet}: {view.title}" if len(results) > 1 else view.title
            like.setdefault(view.title, []).append(replace(view, title=title))
    views = [view for views in like.values() for view in views]
    of_models = any(result.kind in _OF_MODELS for result in results)
    return _filling_a_row(
        [
            own if of_models and not own.name.startswith(T_MAP) else shared
            for own, shared in zip(views, sharing_scales(views), strict=True)
        ]
    )


def _with_overviews(result: Result) -> list[MapView]:
    """The polar map follows that of orientation, and one of all patches leads the t maps."""
    views, patches = views_of(result), patch_view(result)
    leads = result.kind == "v1" and views and views[0].name == "orientation"
    if leads and (polar := polar_view(views[0])):
        views.insert(1, replace(polar, marks={}))
    if patches and len(patches.categories) > 1 and legend_columns(patches):
        views.insert(0, patches)
    return views


def side_by_side(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    """The leading map of each result."""
    leads = []
    for result, label in zip(results, labels, strict=True):
        views = views_of(result)
        lead = next((view for view in views if view.name == "orientation"), views[0])
        title = label if lead.name == "orientation" else f"{label}: {lead.title}"
        leads.append(replace(lead, title=title))
    return _filling_a_row(sharing_scales(leads))


def _filling_a_row(views: Sequence[MapView]) -> list[Panel]:
    """Few maps are drawn larger."""
    for side in (4.2, 3.6, 3.05, 2.6, 2.25):
        panels = [map_panel(view, side) for view in views]
        if sum(panel.width for panel in panels) <= WIDTH:
            break
    return panels


def development(name: str, features: FeatureMap) -> list[Picture]:
    """The snapshots and the receptive fields that a simulation kept."""
    sheet, pictures = features.sheet, []
    steps = list(features.snapshots)
    picked = np.unique(np.linspace(0, len(steps) - 1, min(len(steps), _MAX_SNAPSHOTS)).round())
    panels: list[Panel] = []
    for key in ("orientation", "ocular_dominance"):
        views = [
            MapView(
                key,
                f"{map_title(key)}, step {step:,}",
                Preview.of(sheet, frame[key]),
                sheet.length_unit,
                features=FeatureMap(sheet, {key: frame[key]}, angles="degrees"),
            )
            for step in (steps[index] for index in picked.astype(int))
            if key in (frame := features.snapshots[step])
        ]
        for index, view in enumerate(sharing_scales(views)):
            panels.append(map_panel(view, side=1.4, starts_row=index == 0))
    if panels:
        pictures.append(Picture(f"{name} development", panels, "The map as it developed."))
    if features.receptive_fields is not None and sheet.is_grid:
        rows, columns = (min(side, _RECEPTIVE_FIELDS_ACROSS) for side in sheet.shape)
        view = filter_view(features, None, np.s_[:rows, :columns])
        caption = f"Input weights of {rows} × {columns} neighboring units; red is positive."
        pictures.append(Picture(f"{name} receptive fields", [map_panel(view, side=4.6)], caption))
    return pictures
