"""A flat mesh's vertices as scattered units, with their areas on the folded mesh."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from ....core import Array, CortexmapError, UsageError
from ....core.mesh import vertex_areas
from ..formats import opened
from ..formats.neuroimaging import VERTEX
from ..options import ImportOptions
from ..variables import Variable, listing

_FLAT = 1e-3
"""The most that a flat mesh's thickness may be, as a share of its width."""


@dataclass(frozen=True, eq=False)
class Surface:
    mask: Array
    """False for a vertex that no flat triangle uses, as on the medial wall."""
    positions: list[Variable]
    folding: dict[str, Any]
    """What the sheet keeps of the folded mesh."""
    options: ClassVar[dict[str, Any]] = {"x": "flat x", "y": "flat y", "length_unit": "mm"}

    @classmethod
    def of(cls, variables: Sequence[Variable], options: ImportOptions, notes: list[str]) -> Self:
        if "pointset" in (variable.name for variable in variables):
            raise UsageError("It is a mesh. Import a file of values, with this as `surface=`.")
        if options.slice:
            raise UsageError("`slice=` is for a NIfTI or MGZ volume, and this is none.")
        if not (options.surface and options.folded):
            raise UsageError(
                "Values on vertices need two meshes: the flat one in `surface=` for their places, "
                "and the midthickness or white one in `folded=` for their areas, which flattening "
                "distorts."
            )
        (flat, triangles), (folded, _) = _mesh(options.surface, notes), _mesh(options.folded, notes)
        if len(flat) != len(folded):
            raise UsageError(
                f"`surface=` has {len(flat):,} vertices and `folded=` has {len(folded):,}. Give "
                "two meshes of one hemisphere."
            )
        used = np.isin(np.arange(len(flat)), triangles)
        spans = np.ptp(flat[used], axis=0)
        if spans.min() > _FLAT * spans.max():
            raise UsageError(
                f"{options.surface} is not flat: it is {spans.min():.3g} mm thick. Give the "
                "flattened mesh in `surface=`, and the folded one in `folded=`."
            )
        # The flat triangles leave out the cuts, whose cortex is on no flat map.
        areas = vertex_areas(folded, triangles)
        stretch = vertex_areas(flat, triangles).sum() / areas.sum()
        notes.append(
            f"The flat mesh uses {used.sum():,} of {used.size:,} vertices. Areas are those of "
            f"{options.folded.name}; the flat ones are {stretch:.2f} times as large."
        )
        x, y = np.where(used, np.delete(flat, 2 - spans[::-1].argmin(), axis=1).T, np.nan)
        positions = [Variable.of("flat x", x), Variable.of("flat y", y)]
        return cls(used, positions, {"areas": areas, "folded": folded})

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mask.shape

    def arrays(self, variables: Sequence[Variable]) -> list[Variable]:
        """Those with a value for each vertex, which becomes their last axis."""
        found = [item for item in variables if self.mask.size in item.axes and len(item.axes) < 3]
        if not found:
            raise UsageError(
                f"The surface has {self.mask.size:,} vertices, but the values number "
                f"{max((item.size for item in variables), default=0):,} ({listing(variables)}). "
                "Give files of one mesh."
            )
        return [item if item.axes[-1:] == self.shape else _turned(item) for item in found]


def _turned(item: Variable) -> Variable:
    shape, names = item.axes[::-1], ("volume", VERTEX)
    return replace(item, shape=shape, dimensions=names, read=lambda key: item.block(key[::-1]).T)


def _mesh(path: Path, notes: list[str]) -> tuple[Array, Array]:
    """(vertices, 3) in mm, and (triangles, 3) numbers of vertices."""
    with opened(path, notes) as variables:
        parts = {variable.name: variable for variable in variables}
        if not {"pointset", "triangle"} <= parts.keys():
            raise UsageError(f"It is no mesh: it holds {listing(variables)}. Give a .surf.gii.")
        points, triangles = (
            parts[name].values.reshape(parts[name].shape) for name in ("pointset", "triangle")
        )
        shaped = points.shape[1:] == triangles.shape[1:] == (3,) and triangles.size
        if not (shaped and 0 <= triangles.min() <= triangles.max() < len(points)):
            raise CortexmapError("Its triangles do not fit its vertices. Export the mesh again.")
        if not np.isfinite(points[triangles]).all():
            raise CortexmapError("Some of its vertices have no position. Export the mesh again.")
        return points.astype(float), triangles.astype(np.intp)
