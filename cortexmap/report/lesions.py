"""What silencing each patch costs each class."""

from collections.abc import Sequence
from functools import partial

from ..core import Result
from ..plot import lesion_effects
from .canvas import WIDTH, Panel, Place
from .document import Block, Picture

_COLUMNS = {"lesion", "category", "class", "lesioned", "random", "random_least"}
_CAPTION = (
    "Accuracy with the patch silenced, less the mean with random sets of as many units. "
    "A dot marks an accuracy below that with every random set."
)


def lesion_blocks(results: Sequence[Result]) -> list[Block]:
    return [
        Picture(
            f"{result.sheet} lesions",
            [Panel(0.7 * WIDTH, 4.5, partial(_draw, result), name="accuracy")],
            _CAPTION,
        )
        for result in results
        if set(result.tables.get("accuracy_by_class", {})) >= _COLUMNS
    ]


def _draw(result: Result, place: Place) -> None:
    lesion_effects(result, ax=place.axes(1.3, 1.15, 0.15, 0.1))
