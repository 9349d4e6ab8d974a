"""Sheets brought to one resolution: the finer are averaged into voxels, then blurred."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from ....core import Array, Sheet
from ....core.bins import Bins
from ....core.limits import check_size
from ....measures.categories.tissue import Tissue

LEAST_POOLING = 1.5
"""Voxels that are not this many unit spacings wide would often be empty."""
_SIGMA = 1 / np.sqrt(8 * np.log(2))
_MOST_WEIGHTS = 50_000_000


@dataclass(frozen=True, eq=False)
class Scan:
    """How the units of a sheet add up to those of `tissue`."""

    tissue: Tissue
    weights: sparse.csr_array
    """(the units of `tissue`, the unmasked units of the sheet)."""
    resolution: float
    """The full width at half maximum of all blurs so far, in mm. They add in squares."""

    @classmethod
    def of(cls, tissue: Tissue, resolution: float | None = None) -> Self:
        weights = sparse.diags_array(tissue.areas, format="csr")
        return cls(tissue, weights, max(resolution or 0, tissue.spacing))

    def in_voxels(self, side: float) -> Self:
        tissue = self.tissue
        if side < LEAST_POOLING * tissue.spacing:
            return self
        bins = Bins.tiling(tissue.places, side, corners=tissue.corners)
        filled, voxel = np.unique(bins.index, return_inverse=True)
        y, x = (bins.start + np.column_stack(np.divmod(filled, bins.shape[1])) * bins.step).T
        areas = np.bincount(voxel, tissue.areas)
        sheet = Sheet.scattered(x, y, areas=areas, length_unit="mm", origin=tissue.sheet.origin)
        members = sparse.csr_array((np.ones(voxel.size), (voxel, np.arange(voxel.size))))
        if (folded := tissue.sheet.folded) is not None:
            sheet = replace(
                sheet, folded=members @ folded[tissue.units] / np.bincount(voxel)[:, None]
            )
        resolution = float(np.sqrt(self.resolution**2 - tissue.spacing**2 + side**2))
        return type(self)(Tissue(sheet), members @ self.weights, resolution)

    def blurred_to(self, resolution: float) -> Self:
        tissue = self.tissue
        sigma = _SIGMA * np.sqrt(max(resolution**2 - self.resolution**2, 0))
        if sigma < tissue.spacing / 4:
            return self
        neighbors = min(np.pi * (3.5 * sigma / tissue.spacing) ** 2, tissue.units.size)
        check_size("The blur", int(neighbors * tissue.units.size), _MOST_WEIGHTS, "weights")
        tree = KDTree(tissue.places.T / sigma)
        near = tree.sparse_distance_matrix(tree, 3.5, output_type="ndarray")
        kernel = sparse.csr_array((np.exp(-(near["v"] ** 2) / 2), (near["i"], near["j"])))
        return replace(self, weights=kernel @ self.weights, resolution=resolution)

    def __call__(self, values: Array) -> Array:
        """Weighted means of (rows, the sheet's unmasked units), leaving out NaN."""
        known = np.isfinite(values.T)
        weights = self.weights @ (known[:, :1] if known.all() else known)
        sums = self.weights @ np.where(known, values.T, 0)
        means: Array = (sums / np.where(weights > 0, weights, np.nan)).T
        return means


def alike(scans: Sequence[Scan]) -> list[Scan]:
    """Each with the spacing of the coarsest, and then the resolution of the most blurred."""
    side = max(scan.tissue.spacing for scan in scans)
    pooled = [scan.in_voxels(side) for scan in scans]
    resolution = max(scan.resolution for scan in pooled)
    return [scan.blurred_to(resolution) for scan in pooled]
