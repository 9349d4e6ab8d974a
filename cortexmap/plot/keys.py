"""A map's scale bar and color key, which hang below its axes.

Matplotlib's colorbar needs axes of its own, and would double the time that a report takes.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Colormap
from matplotlib.lines import Line2D
from matplotlib.offsetbox import AnchoredOffsetbox, AuxTransformBox
from matplotlib.transforms import ScaledTranslation, Transform

from ..core import Array
from .style import GRAY, INK

_KEY, _LABELS = -0.31, -0.41
"""Inches from the lower edge of the map."""
_SIZE = 6.5


def bars(centers: Array, degrees: Array, lengths: Array | float) -> list[Array]:
    """Line segments about complex `centers`."""
    ends = centers[:, None] + np.outer(lengths * np.exp(1j * np.radians(degrees)), [-0.5, 0.5])
    return _points(ends)


def scale_bar(ax: Axes, span: float, unit: str, stretch: float = 1) -> None:
    """About a third of `span`. It stays true if the axes are zoomed."""
    if span <= 0:
        return
    span *= stretch
    decade = 10 ** np.floor(np.log10(span / 3))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= span / 2.99)
    bar = AuxTransformBox(ax.transData)
    bar.add_artist(Line2D([0, length / stretch], [0, 0], color=INK, lw=2, solid_capstyle="butt"))
    place: Any = {"bbox_to_anchor": (0, -0.1), "bbox_transform": _below(ax, 0)}
    place |= {"pad": 0, "borderpad": 0}
    box = ax.add_artist(AnchoredOffsetbox("center left", child=bar, frameon=False, **place))
    place = {"xycoords": box, "textcoords": "offset points", "annotation_clip": False}
    unit = "unit" if (length, unit) == (1, "units") else unit
    ax.annotate(f"{length:g} {unit}", (1, 0.5), (4, 0), size=_SIZE, va="center", **place)


def angle_key(ax: Axes, colors: Colormap, period: float, note: str = "") -> None:
    """Bars for orientation, and arrows for direction."""
    half, turns = _half_width(ax), np.arange(8) / 8
    centers, length = np.linspace(-half, half, 8) + 1j * _KEY, min(half / 3.8, 0.16)
    shape = [-0.5, 0.5] if period == 180 else [-0.5, 0.5, 0.15 + 0.25j, 0.5, 0.15 - 0.25j]
    lines = centers[:, None] + np.outer(length * np.exp(1j * np.radians(turns * period)), shape)
    style: dict[str, Any] = {"lw": 2.2 if period == 180 else 1.3, "joinstyle": "round"}
    _add(ax, LineCollection(_points(lines), colors=colors(turns), **style))
    for x, text in (-half, "0°"), (centers[4].real, f"{period / 2:g}°"):
        _label(ax, x, _LABELS, text)
    if note:
        _label(ax, 0, _LABELS - 0.12, note)


def strip_key(ax: Axes, colors: Colormap, low: float, high: float, unit: str) -> None:
    half = _half_width(ax)
    # Each step covers the rest of the strip, so that no viewer shows lines between them.
    steps = [
        [(x, _KEY - 0.04), (half, _KEY - 0.04), (half, _KEY + 0.04), (x, _KEY + 0.04)]
        for x in np.linspace(-half, half, 65)[:-1]
    ]
    _add(ax, PolyCollection(steps, facecolors=colors(np.linspace(0, 1, 64)), lw=0))
    _add(ax, PolyCollection(steps[:1], facecolors="none", edgecolors=GRAY, lw=0.4))
    for x, value in (-half + 0.08, low), (half - 0.08, high):
        _label(ax, x, _LABELS, f"{value:.3g}".replace("-", "−") + "°" * (unit == "°"))
    if unit not in ("", "°"):
        _label(ax, 0, _LABELS - 0.12 * (len(unit) > 12 * half), unit)


def name_key(ax: Axes, colors: Mapping[str, str]) -> None:
    for line, (name, color) in enumerate(colors.items()):
        _label(ax, 0, _KEY + 0.11 * (1 - line), name, color=color, weight="bold")


def _points(lines: Array) -> list[Array]:
    return list(np.stack([lines.real, lines.imag], axis=-1))


def _below(ax: Axes, share: float = 0.5) -> Transform:
    """Inches from a point on the lower edge."""
    edge = ScaledTranslation(share, 0, ax.transAxes)  # type: ignore[arg-type]
    return ax.figure.dpi_scale_trans + edge


def _half_width(ax: Axes) -> float:
    ax.apply_aspect()
    return float(np.clip(0.45 * ax.bbox.width / ax.figure.dpi, 0.42, 0.75))


def _add(ax: Axes, key: LineCollection | PolyCollection) -> None:
    key.set(transform=_below(ax), clip_on=False, in_layout=False)
    ax.add_collection(key, autolim=False)


def _label(ax: Axes, x: float, y: float, text: str, **style: Any) -> None:
    ax.text(x, y, text, size=_SIZE, ha="center", va="top", transform=_below(ax), **style)
