"""What silencing each patch costs each class."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from ..core import Result, Table
from .canvas import WIDTH, Panel, Place
from .document import Block, Picture

_COLUMNS = {"lesion", "category", "class", "lesioned", "random", "random_least"}
_MAX_LABELS = 40
_CAPTION = (
    "Accuracy with the patch silenced, less the mean with random sets of as many units. "
    "A dot marks an accuracy below that with every random set."
)


def draw_lesions(by_class: Table, *, ax: Axes) -> None:
    """The table ``accuracy_by_class``, with a row for each lesion and a column for each class."""
    grid = {key: column.reshape(by_class["lesion"][-1] + 1, -1) for key, column in by_class.items()}
    change = 100 * (grid["lesioned"] - grid["random"])
    reach = max(np.abs(change).max(), 1)
    image = ax.imshow(change, "RdBu", vmin=-reach, vmax=reach, aspect="auto", interpolation="none")
    ax.figure.colorbar(image, ax=ax, label="percentage points", pad=0.02)
    ax.plot(*np.nonzero(grid["lesioned"] < grid["random_least"])[::-1], "k.", markersize=3)
    for axis, labels in (ax.xaxis, grid["class"][0]), (ax.yaxis, grid["category"][:, 0]):
        places = np.arange(0, len(labels), -(-len(labels) // _MAX_LABELS))
        axis.set_ticks(places, [str(label)[:16] for label in labels[places]])
    ax.tick_params(axis="x", rotation=90)
    ax.set(xlabel="class of the images", ylabel="patch silenced")


def lesion_blocks(results: Sequence[Result]) -> list[Block]:
    return [
        Picture(
            f"{result.sheet} lesions", [Panel(0.7 * WIDTH, 4.5, partial(_draw, table))], _CAPTION
        )
        for result in results
        if set(table := result.tables.get("accuracy_by_class", {})) >= _COLUMNS
    ]


def _draw(table: Table, place: Place) -> None:
    inset = {key: getattr(place, key) + 0.7 for key in ("left", "bottom")}
    draw_lesions(table, ax=replace(place, **inset, width=place.width - 0.7, height=4.1).axes())
