"""TDANN's selectivity, patches and overlap."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, KDTree

from ...core import Array
from ...core.mesh import triangle_areas
from ...core.stats import mean_ranks

SIGMA, ANCHORS, MODEL_THRESHOLD = 2.4, 100, 2
_JOINING = 1.0
"""In mm: a unit belongs to a patch if it lies this near to one of its anchors."""
_WIDEST_CIRCLE = 10.0


@dataclass(frozen=True)
class Hull:
    """An alpha shape's area and center."""

    area: float
    x: float
    y: float


def t_values(on: Array, off: Array) -> Array:
    """Welch's form, with variances divided by n. Rows are images. A constant unit gets 0."""
    error = np.sqrt(sum(side.var(axis=0) / len(side) for side in (on, off)))
    t: Array = (on.mean(axis=0) - off.mean(axis=0)) / np.where(error > 0, error, np.inf)
    return t


def smoothed_clusters(positions: Array, t: Array) -> Iterator[Array]:
    """The units of each connected region where a Gaussian mean of t reaches the threshold."""
    anchors = np.linspace(0, positions.max(), ANCHORS)
    sums, weight = np.zeros((2, ANCHORS, ANCHORS))
    for part in np.array_split(np.arange(t.size), t.size // 20_000 + 1):
        across, along = np.exp(
            -(((anchors[:, None] - positions[part].T[:, None]) / SIGMA) ** 2) / 2
        )
        sums += (along * t[part]) @ across.T
        weight += along @ across.T
    smooth = sums / np.where(weight > 1e-200, weight, np.inf)
    # Their code moves each row down by one, and the first to the top. It then takes the anchors
    # to lie 1/100 of the sheet apart, and not 1/99.
    labels, count = ndimage.label(np.roll(smooth, -1, 0) >= MODEL_THRESHOLD, np.ones((3, 3)))
    for label in range(1, count + 1):
        points = np.argwhere(labels == label)[:, ::-1] * positions.max() / ANCHORS
        distance = KDTree(points).query(positions, distance_upper_bound=_JOINING)[0]
        yield np.flatnonzero(np.isfinite(distance))


def hull_of(points: Array) -> Hull:
    """Delaunay's triangles whose circles are under 10 mm in radius, with any holes filled."""
    if len(points) < 3 or np.linalg.matrix_rank(points - points[0]) < 2:
        return Hull(0.0, np.nan, np.nan)
    mesh = Delaunay(points)
    corners, areas = points[mesh.simplices], triangle_areas(points, mesh.simplices)
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)
    # The outside is one more triangle, which Delaunay numbers -1.
    is_open = np.append(sides.prod(axis=1) >= 4 * areas * _WIDEST_CIRCLE, True)
    links = np.array([np.repeat(np.arange(areas.size), 3), mesh.neighbors.ravel() % is_open.size])
    links = links[:, is_open[links].all(axis=0)]
    graph = sparse.coo_array((np.ones(links.shape[1]), tuple(links)), (is_open.size,) * 2)
    labels = connected_components(graph, directed=False)[1]
    areas = areas * (labels[:-1] != labels[-1])
    x, y = areas @ corners.mean(axis=1) / (areas.sum() or np.nan)
    return Hull(float(areas.sum()), float(x), float(y))


def window_overlaps(positions: Array, selective: Array, width: float, least: int) -> Array:
    """(1 + Spearman's rho) / 2 between the rows' shares in squares that hold over `least` units.

    As many whole squares as fit are spread over the sheet, with gaps. NaN if a row is constant.
    """
    across, along = (
        ((values >= starts) & (values <= starts + width)).astype(float)
        for values in positions.T
        for starts in [np.linspace(0, values.max() - width, int(values.max() // width))[:, None]]
    )
    counts = along @ across.T
    full = counts > least
    if full.sum() < 3:
        return np.full((len(selective),) * 2, np.nan)
    ranks = [mean_ranks(((along * row) @ across.T)[full] / counts[full]) for row in selective]
    with np.errstate(invalid="ignore", divide="ignore"):
        overlaps: Array = (1 + np.atleast_2d(np.corrcoef(ranks))) / 2
    return overlaps
