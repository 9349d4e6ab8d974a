"""Areas on a mesh of triangles, and what a flattened sheet keeps of the folded one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .types import Array

AREA, FOLDED = "unit_area", ("folded_x", "folded_y", "folded_z")
"""The names of a sheet's `areas` and `folded` in files and in xarray."""


def folding_in(arrays: Mapping[Any, Any]) -> dict[str, Any]:
    """A sheet's `areas` and `folded`, from arrays with those names."""
    found = {"areas": np.asarray(arrays[AREA])} if AREA in arrays else {}
    if all(name in arrays for name in FOLDED):
        found["folded"] = np.column_stack([np.asarray(arrays[name]) for name in FOLDED])
    return found


def triangle_areas(points: Array, triangles: Array) -> Array:
    """For (vertices, 2 or 3) `points`, and (triangles, 3) numbers of them."""
    corners = np.pad(points, [(0, 0), (0, 3 - points.shape[1])])[triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas: Array = np.linalg.norm(normals, axis=1) / 2
    return areas


def vertex_areas(points: Array, triangles: Array) -> Array:
    """Each vertex has a third of each of its triangles."""
    thirds = np.repeat(triangle_areas(points, triangles) / 3, 3)
    return np.bincount(triangles.ravel(), thirds, len(points))
