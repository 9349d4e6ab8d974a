"""Panels of known size flowed across a figure.

Matplotlib's own layout draws a figure twice, and cannot mix tall sheets with square maps.
"""

import io
import textwrap
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from ..plot.style import GRAY, ILLEGIBLE, INK, fit_fonts, texts_on

WIDTH = 10.0
"""Inches, like every length on a canvas."""
DPI, PRINT_DPI = 150, 300

_STYLE: Any = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GRAY,
    # Finding a place for a title, even an empty one, is slow.
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.formatter.limits": (-3, 6),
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

    figure: Figure
    left: float
    bottom: float
    width: float
    height: float

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        """At inches from the panel's lower left corner."""
        inches = self.figure.dpi_scale_trans
        self.figure.text(self.left + x, self.bottom + y, text, transform=inches, **style)

    def title(self, text: str) -> None:
        lines = textwrap.wrap(text, int(self.width * 15))
        # A long title starts with a file's name, and ends with what tells the panels apart.
        lines = lines if len(lines) <= 2 else [f"…{lines[-2]}", lines[-1]]
        self.text(self.width / 2, self.height - 0.33, "\n".join(lines), ha="center", va="bottom")

    def axes(
        self, left: float = 0.68, bottom: float = 0.45, right: float = 0.12, top: float = 0.4
    ) -> Axes:
        """Within these margins, which by default leave room for a title and labels."""
        across, up = self.figure.get_size_inches()
        width, height = self.width - left - right, self.height - bottom - top
        x, y = self.left + left, self.bottom + bottom
        axes = self.figure.add_axes((x / across, y / up, width / across, height / up))
        axes.locator_params(nbins=4)
        return axes


@dataclass(frozen=True)
class Panel:
    width: float
    height: float
    draw: Callable[[Place], None]
    starts_row: bool = False
    name: str = ""
    """Names the panel's files. A panel without one, such as a legend, gets none."""
    alone: "Callable[[], Panel] | None" = None
    """The panel for a file of its own, if that has more: its own legend, or every pixel."""
    dpi: float = PRINT_DPI


@dataclass(frozen=True)
class Rendering:
    png: bytes
    svg: bytes | None
    height: float
    undrawn: frozenset[str] = frozenset()
    """The characters that no font could draw."""


def render(panels: Sequence[Panel]) -> Rendering:
    """Across a page."""
    with _style():
        return _rendering(_compose(panels, WIDTH), DPI, None)


def render_alone(panel: Panel) -> Rendering:
    """For print, and as SVG."""
    panel, svg = panel.alone() if panel.alone else panel, io.BytesIO()
    with _style():
        figure = _compose([panel], panel.width)
        # An SVG holds the text itself, for its viewer to draw.
        figure.savefig(svg, format="svg", dpi=panel.dpi, metadata={"Date": None})
        return _rendering(figure, panel.dpi, svg.getvalue())


def _rendering(figure: Figure, dpi: float, svg: bytes | None) -> Rendering:
    undrawn, png = set(), io.BytesIO()
    for text in [*figure.texts, *(text for axes in figure.axes for text in texts_on(axes))]:
        undrawn |= (missing := fit_fonts(text))
        text.set_text(with_codes(text.get_text(), missing))
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis) if undrawn):
        # Ticks take their text anew at each drawing.
        if isinstance(axis.get_major_locator(), FixedLocator):
            labels = [with_codes(text.get_text(), undrawn) for text in axis.get_ticklabels()]
            axis.set_ticklabels(labels)
    figure.savefig(png, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
    return Rendering(png.getvalue(), svg, figure.get_figheight(), frozenset(undrawn))


def with_codes(text: str, chars: Collection[str]) -> str:
    """`text` with those characters as codes: unlike boxes, these keep two names apart."""
    return "".join(ascii(char)[1:-1] if char in chars else char for char in text)


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", f"Glyph .* missing from|Matplotlib currently does not support|{ILLEGIBLE}"
        )
        yield


def _compose(panels: Sequence[Panel], width: float) -> Figure:
    rows: list[list[Panel]] = []
    for panel in panels:
        fits = rows and sum(item.width for item in rows[-1]) + panel.width <= width + 1e-6
        if panel.starts_row or not fits:
            rows.append([])
        rows[-1].append(panel)
    heights = [max(panel.height for panel in row) for row in rows]
    top = sum(heights)
    figure = Figure((width, top))
    for row, height in zip(rows, heights, strict=True):
        left = 0.0
        for panel in row:
            panel.draw(Place(figure, left, top - panel.height, panel.width, panel.height))
            left += panel.width
        top -= height
    return figure
