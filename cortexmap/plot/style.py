"""What all figures share: their colors, their axes, and names that stay legible."""

import textwrap
import unicodedata
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import colorcet
import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

from ..core import FieldKind, UsageError

FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
INK, GRAY, ACCENT = "#1c2430", "#8a93a0", "#d55e00"
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#1c2430")
ILLEGIBLE = "The figure's fonts may not draw"
_LABEL = 28
_OWN_FONT = (str(FONTS / "DejaVuSans.ttf"),)


def colors_of(kind: FieldKind) -> Colormap:
    if kind.colors.startswith("CET_"):
        return ListedColormap(getattr(colorcet, kind.colors))
    return matplotlib.colormaps[kind.colors]


def distinct_colors(count: int) -> list[str]:
    every = PALETTE if count <= len(PALETTE) else colorcet.b_glasbey_category10
    return [every[number % len(every)] for number in range(count)]


@contextmanager
def drawing(ax: Axes | None) -> Iterator[Axes]:
    """The axes for one figure. A "$" in a name stays text, and a lacking letter gets a warning."""
    if ax is None:
        from matplotlib import pyplot  # A report needs no window.

        ax = pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise UsageError(f"`ax=` is a {type(ax).__name__}. Give one of Matplotlib's Axes.")
    with matplotlib.rc_context({"text.parse_math": False}):
        yield ax
    for text in texts_on(ax):
        text.set_parse_math(False)
    if missing := {char for text in texts_on(ax) for char in fit_fonts(text)}:
        warnings.warn(
            f"{ILLEGIBLE} {' '.join(sorted(missing))}. Name a font that has them in "
            "matplotlib.rcParams['font.family'], or save as SVG with 'svg.fonttype' set to 'none'.",
            stacklevel=4,
        )


def on_two_lines(label: str) -> str:
    """For an upright axis: a long label breaks before its unit."""
    name, bracket, unit = label.rpartition(" (")
    if bracket and len(label) > _LABEL >= len(name):
        return f"{name}\n({unit}"
    return textwrap.fill(label, _LABEL)


def area_of(ax: Axes) -> float:
    """In square inches."""
    ax.apply_aspect()
    return float(ax.bbox.width * ax.bbox.height / ax.figure.dpi**2)


def texts_on(ax: Axes) -> Iterator[Text]:
    """All but the ticks that are numbers, which are slow to make."""
    legend = ax.get_legend()
    yield from (*ax.texts, ax.title, ax.xaxis.label, ax.yaxis.label)
    yield from legend.get_texts() if legend else ()
    for axis in ax.xaxis, ax.yaxis:
        if isinstance(axis.get_major_locator(), FixedLocator):
            yield from axis.get_ticklabels()


def lacking(text: str, font_files: Sequence[str] = _OWN_FONT) -> set[str]:
    """What the fonts lack, or might be set in the wrong direction."""
    return {
        char
        for char in set(text)
        if not char.isascii()
        and (
            not any(ord(char) in _characters(file) for file in font_files)
            or unicodedata.bidirectional(char) in ("R", "AL")
        )
    }


def fit_fonts(text: Text) -> set[str]:
    """Add this computer's fonts where they help, and give the characters that remain."""
    if text.get_text().isascii():
        return set()
    own = text.get_fontfamily()
    missing = lacking(text.get_text(), [findfont(FontProperties(family=[one])) for one in own])
    families = {char: family for char in missing if (family := _family_with(char))}
    text.set_fontfamily([*own, *sorted(set(families.values()))])
    return missing - families.keys()


@cache
def _family_with(char: str) -> str | None:
    """Only for Chinese, Japanese and Korean. Other scripts join letters, which needs more."""
    if unicodedata.east_asian_width(char) not in ("W", "F", "H"):
        return None
    for font in sorted(fontManager.ttflist, key=lambda font: font.name):
        # That font has a box for everything.
        if "Last Resort" not in font.name and ord(char) in _characters(font.fname):
            return font.name
    return None


@cache
def _characters(font_file: str) -> Collection[int]:
    try:
        return frozenset(get_font(font_file).get_charmap())
    except (OSError, RuntimeError):
        return ()
