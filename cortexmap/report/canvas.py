"""Panels of known size flowed across a figure.

Matplotlib's own layout draws a figure twice, and cannot mix tall sheets with square maps.
"""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

WIDTH = 10.0
"""Inches, like every length on a canvas."""
DPI = 150
INK, GRAY, ACCENT = "#1c2430", "#8a93a0", "#d55e00"
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#1c2430")

_STYLE: Any = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GRAY,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "text.color": INK,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "svg.fonttype": "none",
    "svg.hashsalt": "cortexmap",
    # A "$" in a user's label is text.
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Place:
    """One panel's part of a figure."""

    canvas: Axes
    """Covers the figure, in inches. Drawing on it is much faster than making axes."""
    left: float
    bottom: float
    width: float
    height: float

    def title(self, text: str) -> None:
        lines = textwrap.wrap(text, int(self.width * 15))
        # A long title starts with a file's name, and ends with what tells the panels apart.
        lines = lines if len(lines) <= 2 else [f"…{lines[-2]}", lines[-1]]
        center, baseline = self.left + self.width / 2, self.bottom + self.height - 0.33
        self.canvas.text(center, baseline, "\n".join(lines), ha="center", va="bottom")

    def axes(self) -> Axes:
        """Axes with room for a title and labels."""
        figure_height = self.canvas.get_ylim()[1]
        axes = self.canvas.figure.add_axes(
            (
                (self.left + 0.58) / WIDTH,
                (self.bottom + 0.45) / figure_height,
                (self.width - 0.73) / WIDTH,
                (self.height - 0.85) / figure_height,
            )
        )
        axes.locator_params(nbins=4)
        return axes


@dataclass(frozen=True)
class Panel:
    width: float
    height: float
    draw: Callable[[Place], None]
    starts_row: bool = False


@dataclass(frozen=True)
class Rendering:
    png: bytes
    svg: bytes | None
    height: float


def render(panels: Sequence[Panel], *, with_svg: bool = False) -> Rendering:
    with _style():
        figure = _compose(panels)
        png, svg = io.BytesIO(), io.BytesIO()
        figure.savefig(png, format="png", dpi=DPI, pil_kwargs={"compress_level": 3})
        if with_svg:
            figure.savefig(svg, format="svg", metadata={"Date": None})
    return Rendering(png.getvalue(), svg.getvalue() or None, figure.get_figheight())


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def _compose(panels: Sequence[Panel]) -> Figure:
    rows: list[list[Panel]] = []
    for panel in panels:
        fits = rows and sum(item.width for item in rows[-1]) + panel.width <= WIDTH + 1e-6
        if panel.starts_row or not fits:
            rows.append([])
        rows[-1].append(panel)
    heights = [max(panel.height for panel in row) for row in rows]
    top = sum(heights)
    figure = Figure((WIDTH, top))
    canvas = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(0, top), autoscale_on=False)
    canvas.set_axis_off()
    for row, height in zip(rows, heights, strict=True):
        left = 0.0
        for panel in row:
            panel.draw(Place(canvas, left, top - panel.height, panel.width, panel.height))
            left += panel.width
        top -= height
    return figure
