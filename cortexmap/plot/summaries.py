"""Two groups, a network's lesions, and the images that a patch prefers."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from ..core import Array, Result, Table, UsageError
from ..core.display import listing, words
from .style import GRAY, INK, PALETTE, drawing, on_two_lines
from .views import as_result

_MAX_LABELS = 40
_GAP, _MISSING = 2, 230


def _table(result: Result, name: str, call: str) -> Table:
    if name not in as_result(result).tables:
        raise UsageError(f"The result has no table {name!r}. Give one from `{call}()`.")
    return result.tables[name]


def group_dots(
    result: Result, measure: str, sheet: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """A dot for each member of two groups and a bar at each mean. Lines join partners.

    Parameters
    ----------
    result : Result
        From `compare_groups`.
    measure : str
        One that was chosen, and so is in the table ``values``.
    sheet : str, optional
        Left out, the first that has the measure.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    table, groups = _table(result, "values", "compare_groups"), result.settings["groups"]
    if not (rows := table["measure"] == measure).any():
        raise UsageError(f"{measure!r} is none of: {listing(dict.fromkeys(table['measure']))}.")
    sheet = table["sheet"][rows][0] if sheet is None else sheet
    rows &= table["sheet"] == sheet
    samples = [table["value"][rows & (table["group"] == name)] for name in groups["names"]]
    # Side by side, so that equal values do not hide each other.
    places = [
        side + np.linspace(-0.16, 0.16, len(values) + 2)[1:-1]
        for side, values in enumerate(samples)
    ]
    labels = [
        f"{textwrap.fill(name, 14, max_lines=1, placeholder='…')}\nn = {len(values)}"
        for name, values in zip(groups["names"], samples, strict=True)
    ]
    tests = result.tables["differences"]
    unit = "".join(tests["unit"][(tests["measure"] == measure) & (tests["sheet"] == sheet)][:1])
    with drawing(ax) as ax:
        if groups["paired"]:
            ax.plot(places, samples, color=GRAY, lw=0.6)
        for side, (x, values) in enumerate(zip(places, samples, strict=True)):
            ax.plot(x, values, "o", color=PALETTE[side], markersize=4, alpha=0.85, mew=0)
            if values.size:
                ax.hlines(values.mean(), side - 0.26, side + 0.26, color=INK, lw=1.2)
        ax.set_xticks([0, 1], labels)
        ax.set_xlim(-0.55, 1.55)
        ax.set_ylabel(on_two_lines(words(measure) + f" ({unit})" * bool(unit)), labelpad=2)
    return ax


def lesion_effects(result: Result, *, ax: Axes | None = None) -> Axes:
    """Each class's accuracy with each patch silenced, less the mean with random sets of units.

    A dot marks an accuracy below that with every random set.

    Parameters
    ----------
    result : Result
        From `analyze_lesions`.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    by_class = _table(result, "accuracy_by_class", "analyze_lesions")
    grid = {key: column.reshape(by_class["lesion"][-1] + 1, -1) for key, column in by_class.items()}
    change = 100 * (grid["lesioned"] - grid["random"])
    reach = max(np.abs(change).max(), 1)
    with drawing(ax) as ax:
        image = ax.imshow(
            change, "RdBu", vmin=-reach, vmax=reach, aspect="auto", interpolation="none"
        )
        ax.figure.colorbar(image, ax=ax, label="change in accuracy (percentage points)", pad=0.02)
        rows, columns = np.nonzero(grid["lesioned"] < grid["random_least"])
        ax.plot(columns, rows, "ko", markersize=3, markeredgecolor="white", markeredgewidth=0.5)
        for axis, labels in (ax.xaxis, grid["class"][0]), (ax.yaxis, grid["category"][:, 0]):
            places = np.arange(0, len(labels), -(-len(labels) // _MAX_LABELS))
            axis.set_ticks(places, [str(label)[:16] for label in labels[places]])
        ax.tick_params(axis="x", rotation=90)
        ax.set(xlabel="class of the images", ylabel="patch silenced")
    return ax


def preferred_images(pictures: Sequence[Array | None], *, ax: Axes | None = None) -> Axes:
    """Thumbnails in a row, with a gap between the most and the least preferred half.

    Parameters
    ----------
    pictures : list
        Each (side, side, 3) bytes, or None for a gray square. The table ``patch_images`` names
        each patch's images in this order.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    shapes = {np.shape(picture) for picture in pictures if picture is not None} or {(64, 64, 3)}
    side = min(shapes)[0]
    if shapes != {(side, side, 3)}:
        raise UsageError(f"The pictures need one shape (side, side, 3), not {listing(shapes)}.")
    step, half = side + _GAP, len(pictures) // 2
    strip = np.full((side, len(pictures) * step + side // 4, 3), 255, np.uint8)
    for number, picture in enumerate(pictures):
        left = number * step + (number >= half) * side // 4
        strip[:, left : left + side] = _MISSING if picture is None else picture
    with drawing(ax) as ax:
        ax.imshow(strip, interpolation="none")
        ax.set_axis_off()
    return ax
