"""Distances on a flattened surface, as they are along the folded cortex."""

from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from ...core import Array, Sheet

_NEIGHBORS = 18
"""Two rings of a mesh. Paths along its edges alone would be up to 15% too long."""
_WORK, _SOURCES = 3_000_000, (16, 256)
_BIN_GROWTH = 1.3


def along_cortex(sheet: Sheet, distance: Array) -> Array:
    """The median length of the shortest paths on the folded mesh, at each flat distance.

    One factor would not do: near pairs are most numerous where flattening has squeezed the cortex.
    A curve that falls with the path has its own median there. Without a folded mesh, the
    distances are returned as they are.
    """
    if sheet.folded is None:
        return distance
    flat, folded = _median_paths(sheet)
    if flat.size < 2:
        return distance
    beyond = np.maximum(distance - flat[-1], 0) * folded[-1] / flat[-1]
    lengths: Array = np.interp(distance, flat, folded) + beyond
    return lengths


@lru_cache(maxsize=1)
def _median_paths(sheet: Sheet) -> tuple[Array, Array]:
    """Rising flat distances from 0, and the paths' median length at each."""
    from scipy.sparse.csgraph import dijkstra  # Slow to import, and only surfaces need it.

    assert sheet.positions is not None and sheet.folded is not None
    # Paths may cross masked units, as far as the region's bounding box reaches.
    low, high = sheet.corners[::-1].T
    boxed = ((sheet.positions >= low) & (sheet.positions <= high)).all(axis=1)
    nodes = np.flatnonzero(boxed & np.isfinite(sheet.folded).all(axis=1))
    places, folded, kept = sheet.positions[nodes], sheet.folded[nodes], sheet.mask[nodes]
    if kept.sum() < 2 or not sheet.unit_spacing > 0:
        return np.zeros(1), np.zeros(1)
    tree = KDTree(places)
    near = tree.query(places, min(_NEIGHBORS + 1, nodes.size))[1]
    steps = np.linalg.norm(folded[near] - folded[:, None], axis=2)
    ends = np.repeat(np.arange(nodes.size), near.shape[1]), near.ravel()
    graph = sparse.csr_array((steps.ravel(), ends), (nodes.size,) * 2)
    # Even steps through the tree's order spread the sources over the region.
    ordered = tree.indices[kept[tree.indices]]
    count = min(int(np.clip(_WORK // nodes.size, *_SOURCES)), ordered.size)
    sources = ordered[((np.arange(count) + 0.5) * ordered.size / count).astype(int)]
    paths = dijkstra(graph, directed=False, indices=sources)[:, kept]
    flat = np.hypot(*(axis[sources, None] - axis[kept] for axis in places.T))
    known = np.isfinite(paths) & (flat > 0)
    paths, flat = paths[known], flat[known]
    bins = (np.log(np.maximum(flat / sheet.unit_spacing, 1)) / np.log(_BIN_GROWTH)).astype(int)
    members = (bins == one for one in np.flatnonzero(np.bincount(bins)))
    medians = [[np.median(flat[inside]), np.median(paths[inside])] for inside in members]
    flat, paths = np.array([[0, 0], *medians]).T
    rising = np.append(True, paths[1:] > np.maximum.accumulate(paths)[:-1])
    return flat[rising], paths[rising]


def flat_room(sheet: Sheet, units: Array) -> Array:
    """In proportion to the flat area around each of the `units`: large where it was stretched."""
    assert sheet.positions is not None
    placed = sheet.positions[np.isfinite(sheet.positions).all(axis=1)]
    sixth = KDTree(placed).query(sheet.positions[units], [min(7, len(placed))])[0]
    room: Array = sixth[:, 0] ** 2
    return room
