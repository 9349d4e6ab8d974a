"""Units as pieces of cortex: the area of each, which of them touch, and the regions they form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, KDTree
from skimage.measure import find_contours

from ...core import Array, Preview, Sheet
from ...core.bins import Bins
from ...core.mesh import vertex_areas
from ...core.preview import MAX_SIDE
from ..grid.units import lattice_bins, positions_of

LONGEST_LINK = 2.0
"""As a multiple of the distance to the sixth neighbor. A longer link spans a gap or a cut."""


@dataclass(frozen=True, eq=False)
class Region:
    """Connected units. `x` and `y` are their center on the sheet."""

    members: Array
    """Indices into the tissue's units."""
    x: float
    y: float
    area: float
    elongation: float


class Tissue:
    """The unmasked units of a sheet, in their order. Its edges count as open."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.units = sheet, np.flatnonzero(sheet.mask)
        self.places = positions_of(sheet, self.units)
        lattice = lattice_bins(sheet, self.units)
        # Cells at whole pixels lie on a lattice too, but leave most of it empty.
        is_full = lattice and lattice.step.prod() > sheet.unit_spacing**2 / 2
        self.is_lattice = bool(lattice and is_full and lattice.total().max() == 1)
        if lattice and self.is_lattice:
            self.links, self.flat_areas = _on_lattice(lattice)
            self._cell = np.broadcast_to(lattice.step / 2, (self.units.size, 2))
        else:
            self.links, self.flat_areas, reach = _triangulated(sheet)
            self._cell = np.column_stack([reach, reach])
        self.areas: Array = self.flat_areas if sheet.areas is None else sheet.areas[self.units]
        self.area = float(self.areas.sum())
        self.scale = float(np.sqrt(self.area / (self.flat_areas.sum() or np.nan)))
        """The length of cortex in one length of the sheet, on average. Flattening changes it."""

    @property
    def spacing(self) -> float:
        """The side of a square with a unit's mean area."""
        return float(np.sqrt(self.area / self.units.size))

    def regions(self, inside: Array, least_area: float = 0) -> tuple[list[Region], int]:
        """Those of the units `inside` with `least_area` or more, and how many are smaller."""
        first, second = self.links[:, inside[self.links].all(axis=0)]
        graph = sparse.coo_array((np.ones(first.size), (first, second)), (inside.size,) * 2)
        labels = connected_components(graph, directed=False)[1]
        areas = np.bincount(labels, self.areas * inside)
        # Rounding must not lose a region of exactly the least area.
        kept = np.flatnonzero((areas >= least_area * (1 - 1e-9)) & (areas > 0))
        regions = [self.region(np.flatnonzero(labels == label)) for label in kept]
        return regions, int(np.count_nonzero(areas)) - len(regions)

    def region(self, members: Array) -> Region:
        """On a flattened surface, with the area and the shape that it has in the head."""
        places, weights = self.places[:, members], self.flat_areas[members] + 1e-12
        y, x = np.average(places, axis=1, weights=weights)
        # Each unit has second moments of its own, which keep a thin region's elongation finite.
        moments = np.cov(places, aweights=weights, bias=True) + np.eye(2) * weights.mean() / 12
        short, long = np.sort(np.linalg.eigvals(self._metric(members) @ moments).real)
        area = float(self.areas[members].sum())
        return Region(members, float(x), float(y), area, float(np.sqrt(long / short)))

    def _metric(self, members: Array) -> Array:
        """The G for which a step d among these units is √(dᵀ G d) long in the head, on average."""
        if self.sheet.folded is None:
            return np.eye(2)
        first, second = self.links[:, np.isin(self.links, members).any(axis=0)]
        y, x = self.places[:, first] - self.places[:, second]
        steps = self.sheet.folded[self.units[first]] - self.sheet.folded[self.units[second]]
        squares = np.column_stack([y**2, 2 * x * y, x**2, np.sum(steps**2, axis=1)])
        squares /= (x**2 + y**2 + 1e-12)[:, None]
        yy, xy, xx = np.linalg.lstsq(squares[:, :3], squares[:, 3])[0]
        return np.array([[yy, xy], [xy, xx]]) if yy > 0 and yy * xx > xy**2 else np.eye(2)

    def picture(self, values: Array) -> Preview:
        """Each pixel shows its nearest unit, so a stretched surface has no holes."""
        bounds = tuple(self.corners[::-1].ravel().tolist())
        image = np.append(values, np.nan)[self._nearest].astype(np.float32)
        return Preview(image, bounds, self.sheet.origin, self.sheet.seams)

    def outlines(self, region: Region) -> list[Array]:
        """Closed lines around it and its holes in the `picture`, as (points, 2) of y, x."""
        inside = np.pad(np.isin(self._nearest, region.members), 2).astype(float)
        soft = ndimage.gaussian_filter(inside, 0.7)
        lines = find_contours(soft, 0.5)
        pixels = self._pixels
        return [
            pixels.start + (np.vstack([one[:-1:2], one[:1]]) - 2) * pixels.step for one in lines
        ]

    @cached_property
    def corners(self) -> Array:
        """As `Sheet.corners`, with room for the outermost units' own extent."""
        margin = np.median(self._cell, axis=0)
        return np.column_stack([self.places.min(axis=1) - margin, self.places.max(axis=1) + margin])

    @cached_property
    def _pixels(self) -> Bins:
        side = max(self.spacing / self.scale / 4, np.ptp(self.corners, axis=1).max() / MAX_SIDE)
        return Bins.tiling(self.places, side, corners=self.corners)

    @cached_property
    def _nearest(self) -> Array:
        """An image of indices into the units, with their count where there is none."""
        pixels = self._pixels
        centers = pixels.start + np.indices(pixels.shape).reshape(2, -1).T * pixels.step
        nearest = KDTree(self.places.T).query(centers)[1]
        offsets = np.abs(centers - self.places.T[nearest])
        covered = (offsets <= self._cell[nearest] * (1 + 1e-6)).all(axis=1)
        return np.where(covered, nearest, self.units.size).reshape(pixels.shape)


def _on_lattice(lattice: Bins) -> tuple[Array, Array]:
    """(2, links) between units that share a side or a corner, and the units' areas."""
    count = lattice.index.size
    numbers = np.full(lattice.shape, -1)
    numbers.flat[lattice.index] = np.arange(count)
    numbers = np.pad(numbers, 1, constant_values=-1)
    shifts = (0, 1), (1, 0), (1, 1), (1, -1)
    pairs = [[numbers.ravel(), np.roll(numbers, shift, (0, 1)).ravel()] for shift in shifts]
    links = np.hstack(pairs)
    return links[:, (links >= 0).all(axis=0)], np.full(count, lattice.step.prod())


def _triangulated(sheet: Sheet) -> tuple[Array, Array, Array]:
    """Delaunay's links, the units' areas, and how far each is drawn.

    Masked units take part, so that no link jumps over them.
    """
    placed = np.flatnonzero(np.isfinite(sheet.x + sheet.y))
    points = positions_of(sheet, placed).T
    # Joggling keeps units that share a position or lie on a line.
    triangles = Delaunay(points - points.mean(axis=0), qhull_options="QJ").simplices
    local = KDTree(points).query(points, min(7, len(points)))[0][:, -1]
    sides = np.linalg.norm(points[triangles] - points[np.roll(triangles, 1, axis=1)], axis=2)
    triangles = triangles[sides.max(axis=1) <= LONGEST_LINK * local[triangles].mean(axis=1)]
    kept = sheet.mask[placed]
    ends = np.sort([triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()], axis=0)
    ends = (np.cumsum(kept) - 1)[ends[:, kept[ends].all(axis=0)]]
    links = np.array(np.divmod(np.unique(ends[0] * kept.size + ends[1]), kept.size))
    return links, vertex_areas(points, triangles)[kept], 0.6 * local[kept]
