"""A map drawn on axes in its sheet's coordinates."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap, ListedColormap, to_rgba
from matplotlib.patches import Patch, PathPatch, Rectangle
from matplotlib.path import Path

from ..core import ORIENTATION, Array, Preview, Table, kind_of
from ..core.fields import T_MAP
from ..core.preview import MAX_DOTS
from . import keys
from .style import INK, PALETTE, area_of, colors_of, distinct_colors
from .views import MapView, is_diverging, limits_of

NO_UNIT = "#e6e8ec"
_NO_UNIT_IN_GRAY = "#d7e6f2"
"""Where gray is a value, the outside needs a hue."""
_NO_UNIT_IN_THE_DARK = "#3c4048"
"""Untuned units have no value, and must not shine where a polar map is darkest."""
_ZONES = {"big objects": PALETTE[0], "animals": PALETTE[3], "small objects": PALETTE[4]}
_COVERED = 0.4
"""The share of the map that cells would cover if no dots overlapped."""
_LEGEND_ROWS = 14


def draw_map(view: MapView, ax: Axes, *, key: bool = True) -> None:
    """All but the title."""
    frame(view, ax)
    draw = {"tangents": _tangents, "polar": _polar, "patches": _patches}.get(view.name, _field)
    draw(view, ax, key)
    if seams := [[(x, y) for x in view.preview.bounds[:2]] for y in view.preview.seams]:
        ax.add_collection(LineCollection(seams, colors="white", lw=1.3), autolim=False)
    draw_marks(view, ax)


def bounds_of(preview: Preview) -> tuple[float, ...]:
    """With room for the outermost dots, and some width even for units in one line."""
    left, right, low, high = preview.bounds
    margin = 0 if preview.dots is None and left < right and low < high else 0.02
    margin *= max(right - left, high - low) or 1
    return left - margin, right + margin, low - margin, high + margin


def frame(view: MapView, ax: Axes) -> None:
    """The sheet the right way up, with a scale bar in place of ticks."""
    left, right, low, high = bounds_of(view.preview)
    ax.set_xlim(left, right)
    ax.set_ylim((high, low) if view.preview.origin == "upper" else (low, high))
    ax.set_aspect("equal")
    ax.set_axis_off()
    span = view.preview.bounds[1] - view.preview.bounds[0]
    keys.scale_bar(ax, span, view.length_unit, view.flat_scale)


def _colors(name: str) -> Colormap:
    if name == "tripartite":
        return ListedColormap(list(_ZONES.values()))
    if name.startswith("difference_") and kind_of(name.partition("_")[2]).period:
        return matplotlib.colormaps["twilight_shifted"]
    if name in ("condition", "anatomy"):
        return matplotlib.colormaps["gray"]
    return matplotlib.colormaps["RdBu_r"] if is_diverging(name) else colors_of(kind_of(name))


def _unit(view: MapView) -> str:
    kind = kind_of(view.name.removeprefix("difference_"))
    if kind.period or kind.in_octaves:
        return "°" if kind.period else "octaves"
    units = {"local_spacing": view.length_unit, "receptive_fields": "weight"}
    units |= {"condition": "response", "anatomy": ""}
    return "t" if kind.name.startswith(T_MAP) else units.get(view.name, "")


def _field(view: MapView, ax: Axes, key: bool) -> None:
    colors, (low, high), preview = _colors(view.name), limits_of(view), view.preview
    outside = _NO_UNIT_IN_GRAY if colors.name == "gray" else NO_UNIT
    style: dict[str, Any] = {"cmap": colors.with_extremes(bad=outside), "vmin": low, "vmax": high}
    period = kind_of(view.name).period
    values = _values(preview)
    _paint(preview, values % period if period else values, ax, outside, **style)
    if not key:
        return
    if period:
        keys.angle_key(ax, colors, period)
    elif view.name == "tripartite":
        keys.name_key(ax, _ZONES)
    elif kind_of(view.name).in_octaves:
        keys.strip_key(ax, colors, 2**low, 2**high, "log scale")
    else:
        keys.strip_key(ax, colors, low, high, _unit(view))


def _values(preview: Preview) -> Array:
    return preview.values if preview.dots is None else preview.dots[2]


def _paint(preview: Preview, colors: Array, ax: Axes, outside: str, **style: Any) -> None:
    """`colors` has a number or RGBA for each pixel or dot."""
    if preview.dots is None:
        left, right, low, high = bounds_of(preview)
        extent = (left, right, high, low) if preview.origin == "upper" else (left, right, low, high)
        # With no interpolation, an SVG or a PDF holds the very pixels.
        style |= {"origin": preview.origin, "extent": extent, "interpolation": "none"}
        ax.imshow(colors, **style)
        return
    x, y, values = preview.dots
    known, many = np.isfinite(values), x.size > MAX_DOTS
    ground = "#f4f5f7" if outside == NO_UNIT else outside
    ax.add_artist(Rectangle((0, 0), 1, 1, transform=ax.transAxes, color=ground, lw=0, zorder=0))
    size = min((4 if many else _COVERED) * area_of(ax) * 72**2 / max(x.size, 1), 40)
    ring: dict[str, Any] = {"facecolors": "none", "edgecolors": "#b4bac4", "lw": 0.4}
    ax.scatter(x[~known], y[~known], 0.6 * size, rasterized=many, **ring)
    ax.scatter(x[known], y[known], size, colors[known], lw=0, rasterized=many, **style)


def _polar(view: MapView, ax: Axes, key: bool) -> None:
    assert view.selectivity is not None
    colors, (low, high), angles = colors_of(ORIENTATION), limits_of(view), _values(view.preview)
    brightness = np.clip((np.nan_to_num(_values(view.selectivity)) - low) / (high - low), 0, 1)
    shades = colors(np.nan_to_num(angles) % 180 / 180)
    shades[..., :3] *= brightness[..., None]
    shades[np.isnan(angles)] = to_rgba(_NO_UNIT_IN_THE_DARK)
    _paint(view.preview, shades, ax, NO_UNIT)
    if key:
        keys.angle_key(ax, colors, 180, f"selectivity {low:.2g} (black) to {high:.2g}")


def _tangents(view: MapView, ax: Axes, _key: bool) -> None:
    preview = view.preview
    picked: Any = ...

    left, right, low, high = preview.bounds
    if preview.dots is None:
        rows, columns = preview.values.shape
        step, pixel = -(-max(rows, columns) // 48), (right - left) / columns
        row, column = picked = tuple(np.mgrid[step // 2 : rows : step, step // 2 : columns : step])
        centers = left + (column + 0.5) * pixel + 1j * (low + (row + 0.5) * (high - low) / rows)
        length = 0.9 * step * pixel
    else:
        centers = preview.dots[0] + 1j * preview.dots[1]
        length = 0.9 * max(right - left, high - low) / np.sqrt(centers.size)
    degrees = _values(preview)[picked] * (-1 if preview.origin == "upper" else 1)
    lengths = np.full(centers.shape, length)
    if view.selectivity is not None:
        strength = np.nan_to_num(_values(view.selectivity)[picked])
        lengths *= 1.2 * strength / (strength.max() or 1)
    shown = np.isfinite(degrees)
    bars = keys.bars(centers[shown], degrees[shown], lengths[shown])
    ax.add_collection(LineCollection(bars, colors=INK, lw=0.8), autolim=False)


def _patches(view: MapView, ax: Axes, key: bool) -> None:
    ground = np.where(np.isfinite(_values(view.preview)), 0, np.nan)
    _paint(view.preview, ground, ax, NO_UNIT, cmap=ListedColormap([NO_UNIT]))
    table, handles = view.marks["patch_outlines"], {}
    for name, color in zip(view.categories, distinct_colors(len(view.categories)), strict=True):
        own = table["category"].astype(str) == name
        if own.any():
            # A hole's outline runs the other way round, and so stays unfilled.
            lines = _lines({label: column[own] for label, column in table.items()})
            outline = Path.make_compound_path(*(Path(line, closed=True) for line in lines))
            style: dict[str, Any] = {"facecolor": (color, 0.5), "edgecolor": color, "lw": 0.9}
            ax.add_artist(PathPatch(outline, label=name, **style))
            handles[name] = Patch(**style)
    if key and handles:
        style = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False, "fontsize": 7}
        style |= {"handlelength": 1, "ncols": legend_columns(view)}
        ax.legend(list(handles.values()), list(handles), **style)


def legend_columns(view: MapView) -> int:
    """Beside a map of patches."""
    named = set(view.marks.get("patch_outlines", {}).get("category", ()))
    return -(-len(named) // _LEGEND_ROWS)


def _lines(table: Table) -> list[Array]:
    breaks = np.flatnonzero(table["line"][1:] != table["line"][:-1]) + 1
    return np.split(np.column_stack([table["x"], table["y"]]), breaks)


def draw_marks(view: MapView, ax: Axes) -> None:
    for name, table in view.marks.items():
        if name == "patch_outlines" or not (count := len(table["x"])):
            continue
        if "line" in table:
            ax.add_collection(LineCollection(_lines(table), colors="black", lw=0.9), autolim=False)
        elif name == "pinwheels":
            size, are_cells = (
                np.clip(500 * area_of(ax) / count, 2, 22),
                view.preview.dots is not None,
            )
            sign = np.nan_to_num(table.get("sign", np.zeros(count)))
            faces = np.select([sign > 0, sign < 0], ["white", "black"], "gray").tolist()
            ax.scatter(
                table["x"],
                table["y"],
                s=4 * size if are_cells else size,
                marker="*" if are_cells else "o",
                c=faces,
                edgecolors=np.where(sign > 0, "black", "white").tolist(),
                lw=0.4,
                zorder=3,
            )
