"""Areas on a mesh of triangles."""

import numpy as np

from .types import Array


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
