"""A network beside maps of brains."""

from collections.abc import Sequence

import numpy as np

from ..core import Result
from ..plot.views import sharing_scales, views_of
from .canvas import WIDTH
from .contents import labels_of
from .curve_panels import result_curves
from .document import Block, Paragraph, Picture, Section, TextTable, words
from .map_panels import map_panel

_MOST_SHOWN = 6
_MAPS = (
    "The t maps at their common resolution, on one color scale, each with its scale bar. Black "
    "lines outline the patches, within the same share of each map's area."
)
_CURVES = "Lines are means. Bands run from the least to the greatest brain map, or shuffle."


def brain_sections(results: Sequence[Result]) -> list[Section]:
    sections = []
    for label, result in list(zip(labels_of(results), results, strict=True))[:_MOST_SHOWN]:
        views = sharing_scales(views_of(result))
        side = min(2.6, WIDTH / len({view.name for view in views}) - 0.26)
        # A row for the network, and one for each brain map.
        owners = [key.partition("|t:")[0] for key in result.maps]
        panels = [
            map_panel(view, side, starts_row=owners.index(owner) == index)
            for index, (view, owner) in enumerate(zip(views, owners, strict=True))
        ]
        table = result.tables["brain"]
        table = table | {"measure": np.array([words(name) for name in table["measure"]])}
        blocks: list[Block] = [
            Paragraph(" ".join(map(str, result.settings.get("findings", [])))),
            Picture(f"{label} and brains", panels, _MAPS),
            Picture(f"{label} and brains by distance", result_curves([result]), _CURVES),
            TextTable.of(
                table, "The network, its shuffled units, and the brain maps' mean and range"
            ),
        ]
        sections.append(Section(f"Against the brain: {label}", blocks))
    return sections
