"""The one geometry of every wiring measure: layers of unit area, laid edge to edge."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core import Array, Sheet
from .llcnn import sheet_shape

LENGTH_UNIT = "sheet sides"


@dataclass(frozen=True, eq=False)
class Tissue:
    """One layer's units, centered on the origin and scaled to cover an area of 1."""

    positions: Array
    height: float

    @classmethod
    def of(cls, sheet: Sheet, units: slice = slice(None)) -> Self:
        positions = np.column_stack([sheet.x[units], sheet.y[units]])
        low, high = positions.min(axis=0), positions.max(axis=0)
        # A unit covers half a spacing on each side of its center.
        width, height = high - low + (sheet.unit_spacing or 1)
        side = np.sqrt(width * height)
        return cls((positions - (low + high) / 2) / side, float(height / side))

    @classmethod
    def of_channels(cls, channels: int) -> Self:
        return cls.of(Sheet.grid(sheet_shape(channels)))

    def before(self, following: "Tissue") -> Array:
        """The positions once this layer is moved up, to share an edge with the `following` one."""
        moved: Array = self.positions - np.array([0, (self.height + following.height) / 2])
        return moved
