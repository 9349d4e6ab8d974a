"""Which maps are drawn, each with its color key, its scale bar and the marks found on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import colorcet
import matplotlib
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap, ListedColormap
from matplotlib.transforms import Affine2D, Bbox, Transform, TransformedBbox

from ..core import Array, FeatureMap, FieldKind, Preview, Result, Table, kind_of
from ..core.result import split_panel
from .canvas import INK, PALETTE, WIDTH, Panel, Place
from .document import Picture, words
from .dots import draw_dots

_NO_UNIT = "#e6e8ec"
_ZONES = {"big objects": PALETTE[0], "animals": PALETTE[3], "small objects": PALETTE[4]}
_FOOT, _HEAD = 0.62, 0.4
_MAX_MARKS = 3000
MARKS_CAPTION = "White dots are loops (+1), black dots tri-radii (−1), and black lines fractures."
_MAX_SNAPSHOTS = 12
_RECEPTIVE_FIELDS_ACROSS = 12


@dataclass(frozen=True)
class MapView:
    """A map and what is drawn on it."""

    name: str
    title: str
    preview: Preview
    length_unit: str
    marks: Mapping[str, Table] = field(default_factory=dict)
    selectivity: Preview | None = None
    flat_scale: float = 1.0
    """On a flattened surface, the length of cortex in one length of the map, on average."""
    color_range: Array | None = None
    """Values that the colors must span, if not the map's own."""


def map_panel(view: MapView, side: float = 2.25, *, starts_row: bool = False) -> Panel:
    """The map's longer edge is `side` inches."""
    left, right, low, high = view.preview.bounds
    scale = side / (max(right - left, high - low) or 1)
    width, height = (right - left) * scale, (high - low) * scale

    def draw(place: Place) -> None:
        x, y = place.left + (place.width - width) / 2, place.bottom + _FOOT
        to_inches = Affine2D().translate(-left, -low).scale(scale)
        if view.preview.origin == "upper":
            to_inches.scale(1, -1).translate(0, height)
        transform = to_inches.translate(x, y) + place.canvas.transData
        place.title(view.title)
        if view.name == "tangents":
            _draw_tangents(place, view, transform)
        else:
            _draw_field(place, view, (x, x + (width or 0.05), y, y + (height or 0.05)), transform)
        for seam in view.preview.seams:
            place.canvas.plot([left, right], [seam, seam], color="white", transform=transform)
        _draw_marks(place, view, transform, width * height)
        span, inches = (right - left) * view.flat_scale, scale / view.flat_scale
        _draw_scale_bar(place, x, y - 0.09, span, inches, view.length_unit)

    return Panel(max(width, 1.0) + 0.25, height + _FOOT + _HEAD, draw, starts_row)


def _colors(name: str, known: Array) -> tuple[Colormap, float, float]:
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
    reach = max(abs(low), abs(high)) or 1.0
    if name == "tripartite":
        return ListedColormap(list(_ZONES.values())), -0.5, len(_ZONES) - 0.5
    if name.startswith("difference_") and (period := kind_of(name.partition("_")[2]).period):
        return matplotlib.colormaps["twilight_shifted"], -period / 2, period / 2
    if name.startswith(("t:", "difference_")) or name == "receptive_fields":
        return matplotlib.colormaps["RdBu_r"], -reach, reach
    kind = kind_of(name)
    if kind.period:
        return colors_of(kind), 0, kind.period
    if kind.signed:
        return colors_of(kind), -reach, reach
    return colors_of(kind), 0 if 0 < low < high / 20 else low, high


def colors_of(kind: FieldKind) -> Colormap:
    if kind.colors.startswith("CET_"):
        return ListedColormap(getattr(colorcet, kind.colors))
    return matplotlib.colormaps[kind.colors]


def _draw_field(
    place: Place, view: MapView, box: tuple[float, float, float, float], transform: Transform
) -> None:
    preview = view.preview
    spanned = preview.known if view.color_range is None else view.color_range
    colors, low, high = _colors(view.name, spanned)
    # Where gray is a value, the outside needs a hue.
    outside = "#d7e6f2" if colors.name == "gray" else _NO_UNIT
    style: dict[str, Any] = {"cmap": colors.with_extremes(bad=outside), "vmin": low, "vmax": high}
    if preview.dots is None:
        style["origin"] = "upper" if preview.origin == "upper" else "lower"
        place.canvas.imshow(
            preview.values, extent=box, aspect="auto", interpolation="nearest", **style
        )
    else:
        (left, right, bottom, top), edge = box, np.array([-0.04, 0.04])
        ground = outside if colors.name == "gray" else "#f4f5f7"
        place.canvas.fill_between(edge + box[:2], *(edge + box[2:]), color=ground, lw=0)
        area = (right - left) * (top - bottom)
        draw_dots(preview, ax=place.canvas, area=area, transform=transform, **style)
    half = min(place.width - 0.4, 1.5) / 2
    center, y = place.left + place.width / 2, place.bottom + 0.27
    if view.name == "orientation":
        angles = np.arange(8) * 22.5
        centers = np.linspace(center - half, center + half, 8) + 1j * y
        bars = _bars(centers, angles, min(half / 3.8, 0.16))
        place.canvas.add_collection(LineCollection(bars, colors=colors(angles / 180), lw=2.2))
        labels = {center - half: "0°", centers[4].real: "90°"}
    elif view.name == "direction":
        turns, x = np.arange(8) / 8, np.linspace(center - half, center + half, 8)
        arrows = np.exp(2j * np.pi * turns) * min(half / 3.8, 0.16)
        style = {"pivot": "middle", "units": "inches", "scale": 1, "width": 0.022}
        style |= {"headwidth": 3.5, "headlength": 3, "headaxislength": 3}
        place.canvas.quiver(x, [y] * 8, arrows.real, arrows.imag, color=colors(turns), **style)
        labels = {x[0]: "0°", x[4]: "180°"}
    elif view.name == "tripartite":
        for line, (zone, color) in enumerate(_ZONES.items()):
            style = {"color": color, "weight": "bold", "size": 6.5, "ha": "center", "va": "center"}
            place.canvas.text(center, y + 0.08 - 0.12 * line, zone, style)
        labels = {}
    else:
        strip = (center - half, center + half, y - 0.04, y + 0.04)
        place.canvas.imshow(np.arange(64)[None], cmap=colors, extent=strip, aspect="auto")
        labels = {center - half + 0.1: f"{low:.3g}", center + half - 0.1: f"{high:.3g}"}
    for x, label in labels.items():
        place.canvas.text(x, y - 0.09, label, size=6.5, ha="center", va="top")


def _bars(centers: Array, degrees: Array, lengths: Array | float) -> list[Array]:
    """Line segments about complex `centers`."""
    ends = centers[:, None] + np.outer(lengths * np.exp(1j * np.radians(degrees)), [-0.5, 0.5])
    return list(np.stack([ends.real, ends.imag], axis=-1))


def _draw_tangents(place: Place, view: MapView, transform: Transform) -> None:
    left, right, low, high = view.preview.bounds
    rows, columns = view.preview.values.shape
    step = -(-max(rows, columns) // 48)
    row, column = np.mgrid[step // 2 : rows : step, step // 2 : columns : step]
    pixel = (right - left) / columns
    centers = left + (column + 0.5) * pixel + 1j * (low + (row + 0.5) * (high - low) / rows)
    degrees = view.preview.values[row, column] * (-1 if view.preview.origin == "upper" else 1)
    lengths = np.full(row.shape, 0.9 * step * pixel)
    if view.selectivity is not None:
        strength = np.nan_to_num(view.selectivity.values[row, column])
        lengths *= 1.2 * strength / (strength.max() or 1)
    shown = np.isfinite(degrees)
    bars = _bars(centers[shown], degrees[shown], lengths[shown])
    place.canvas.add_collection(LineCollection(bars, colors=INK, lw=0.8, transform=transform))


def _draw_marks(place: Place, view: MapView, transform: Transform, area: float) -> None:
    for name, table in view.marks.items():
        if not 0 < len(table["x"]) <= (20 if "line" in table else 1) * _MAX_MARKS:
            continue
        points = np.column_stack([table["x"], table["y"]])
        if "line" in table:
            breaks = np.flatnonzero(table["line"][1:] != table["line"][:-1]) + 1
            lines = np.split(points, breaks)
            drawn = LineCollection(lines, colors="black", lw=0.9, transform=transform)
            place.canvas.add_collection(drawn)
            # On a periodic sheet a line may run on past the edge.
            left, right, low, high = view.preview.bounds
            drawn.set_clip_box(TransformedBbox(Bbox([[left, low], [right, high]]), transform))
        elif name == "pinwheels":
            size = np.clip(500 * area / len(points), 2, 22)
            sign = np.nan_to_num(table.get("sign", np.zeros(len(points))))
            faces = np.select([sign > 0, sign < 0], ["white", "black"], "gray").tolist()
            edges = np.where(sign > 0, "black", "white").tolist()
            place.canvas.scatter(
                table["x"],
                table["y"],
                s=size if view.preview.dots is None else 4 * size,
                marker="o" if view.preview.dots is None else "*",
                c=faces,
                edgecolors=edges,
                lw=0.4,
                zorder=3,
                transform=transform,
            )


def _draw_scale_bar(place: Place, x: float, y: float, span: float, scale: float, unit: str) -> None:
    if span <= 0:
        return
    decade = 10 ** np.floor(np.log10(span / 3))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= span / 2.99)
    end = x + length * scale
    place.canvas.plot([x, end], [y, y], color=INK, lw=2, solid_capstyle="butt")
    place.canvas.text(end + 0.05, y, f"{length:g} {unit}", size=6.5, va="center")


def map_title(name: str) -> str:
    return f"{name[2:]} (t)" if name.startswith("t:") else words(name)


def views_of(result: Result) -> list[MapView]:
    """Every map of a result, with the marks of its panel."""
    views = []
    for key, preview in result.maps.items():
        panel, name = split_panel(result, key)
        prefix = panel and f"{panel}|"
        if name == "selectivity" and f"{prefix}tangents" in result.maps:
            continue
        tables = {
            table_key.removeprefix(prefix): table
            for table_key, table in result.tables.items()
            if split_panel(result, table_key)[0] == panel and {"x", "y"} <= table.keys()
        }
        title = panel or map_title(name)
        if panel and name not in ("orientation", "tangents"):
            title = f"{panel}: {map_title(name)}"
        if (kind := kind_of(name)).in_octaves:
            preview, title = preview.changed(kind.linear), f"{title} (log₂)"
        selectivity = result.maps.get(f"{prefix}selectivity")
        unit, scale = result.length_unit or "px", result.settings.get("flat_scale", 1.0)
        views.append(MapView(name, title, preview, unit, _marks(name, tables), selectivity, scale))
    return views


def _marks(name: str, tables: dict[str, Table]) -> dict[str, Table]:
    if name.startswith("t:") and "category" in tables.get("patch_outlines", ()):
        outlines = tables["patch_outlines"]
        own = outlines["category"].astype(str) == name[2:]
        return {"outlines": {key: column[own] for key, column in outlines.items()}}
    wanted = {
        "orientation": ("fractures", "arrows", "pinwheels"),
        "tangents": ("fractures", "pinwheels"),
        "direction": ("reversals", "pinwheels"),
        "ocular_dominance": ("pinwheels",),
    }.get(name, ())
    return {key: tables[key] for key in wanted if key in tables}


def result_panels(results: Sequence[Result]) -> list[Panel]:
    """Every map of one file's sheets, with like maps together."""
    like: dict[str, list[MapView]] = {}
    for result in results:
        for view in views_of(result):
            title = f"{result.sheet}: {view.title}" if len(results) > 1 else view.title
            like.setdefault(view.title, []).append(replace(view, title=title))
    return _filling_a_row([view for views in like.values() for view in views])


def side_by_side(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    """The leading map of each result."""
    leads = []
    for result, label in zip(results, labels, strict=True):
        views = views_of(result)
        lead = next((view for view in views if view.name == "orientation"), views[0])
        title = label if lead.name == "orientation" else f"{label}: {lead.title}"
        leads.append(replace(lead, title=title))
    return _filling_a_row(leads)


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
    panels = []
    for key in ("orientation", "ocular_dominance"):
        for index in picked.astype(int):
            frame = features.snapshots[steps[index]]
            if key in frame:
                title = f"{map_title(key)}, step {steps[index]:,}"
                view = MapView(key, title, Preview.of(sheet, frame[key]), sheet.length_unit)
                panels.append(map_panel(view, side=1.4, starts_row=index == 0))
    if panels:
        pictures.append(Picture(f"{name} development", panels, "The map as it developed."))
    if features.receptive_fields is not None and sheet.is_grid:
        corner = features.receptive_fields[:_RECEPTIVE_FIELDS_ACROSS, :_RECEPTIVE_FIELDS_ACROSS]
        rows, columns, height, width = corner.shape
        spaced = np.pad(corner, ((0, 0), (0, 0), (0, 1), (0, 1)), constant_values=np.nan)
        mosaic = spaced.transpose(0, 2, 1, 3).reshape(rows * (height + 1), columns * (width + 1))
        preview = Preview(mosaic, (0, columns, 0, rows), sheet.origin)
        view = MapView("receptive_fields", "receptive fields", preview, "units")
        caption = f"Input weights of {rows} × {columns} neighboring units; red is positive."
        pictures.append(Picture(f"{name} receptive fields", [map_panel(view, side=4.6)], caption))
    return pictures
