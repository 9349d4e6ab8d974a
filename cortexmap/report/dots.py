"""Cells as dots, each at its own place."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..core import Preview

CAPTION = "Each colored dot is a cell, and a gray ring one without a value."
_COVERED = 0.4
"""The share of the map that the dots would cover if none overlapped."""


def draw_dots(preview: Preview, *, ax: Axes, area: float, **style: Any) -> None:
    """`area` is the map's, in square inches. `style` is that of ``scatter``."""
    assert preview.dots is not None
    x, y, values = preview.dots
    known = np.isfinite(values)
    size = min(_COVERED * area * 72**2 / max(x.size, 1), 40)
    ring: dict[str, Any] = {"facecolors": "none", "edgecolors": "#b4bac4", "lw": 0.4}
    ax.scatter(x[~known], y[~known], 0.6 * size, transform=style.get("transform"), **ring)
    ax.scatter(x[known], y[known], size, values[known], lw=0, **style)
