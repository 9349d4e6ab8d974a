"""One map laid over another. A place is the complex number x + iy."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ...core import Array, Sheet
from ...core.layouts import units_by_place
from ..repeats import numbered


@dataclass(frozen=True)
class Motion:
    """Where the first map's places lie in the second: turned about a center, then shifted."""

    shift: complex = 0
    turn: float = 0
    """In radians, from x toward y."""
    center: complex = 0

    def forward(self, places: Array) -> Array:
        moved: Array = (places - self.center) * np.exp(1j * self.turn) + self.center + self.shift
        return moved

    def backward(self, places: Array) -> Array:
        moved: Array = (places - self.shift - self.center) * np.exp(-1j * self.turn) + self.center
        return moved


def places_of(sheet: Sheet) -> Array:
    """Flat, and NaN for a masked unit."""
    return np.where(sheet.mask.ravel(), sheet.x + 1j * sheet.y, np.nan)


def same_places(first: Sheet, second: Sheet) -> bool:
    return first.size == second.size and all(
        np.allclose(one, other, rtol=0, atol=1e-3 * first.unit_spacing, equal_nan=True)
        for one, other in ((first.x, second.x), (first.y, second.y))
    )


def read_at(sheet: Sheet, values: Array, places: Array) -> Array:
    """Encoded `values` at other places, and NaN where the sheet has none near.

    A grid is interpolated linearly. Scattered units give the nearest one within their spacing.
    """
    found = np.full(places.shape, np.nan, values.dtype)
    known, wanted = np.isfinite(values).ravel() & sheet.mask.ravel(), np.isfinite(places)
    if sheet.is_grid:
        image = np.where(known, values.ravel(), np.nan).reshape(sheet.shape)
        read, weight = interpolated(image, places[wanted] / sheet.pixel_size)
        found[wanted] = np.where(weight >= 0.5, read, np.nan)
    elif known.any():
        tree = KDTree(points_of(places_of(sheet)[known]))
        _, unit = tree.query(points_of(places[wanted]), distance_upper_bound=sheet.unit_spacing)
        found[wanted] = np.append(values[known], np.nan)[unit]
    return found


def interpolated(image: Array, pixels: Array) -> tuple[Array, Array]:
    """At column + i·row: the linear mean of the pixels that have a value, and their weight."""
    known = np.isfinite(image)
    total, weight = (
        ndimage.map_coordinates(one, [pixels.imag, pixels.real], order=1, mode="grid-constant")
        for one in (np.where(known, image, 0), known.astype(np.float32))
    )
    return total / np.maximum(weight, 1e-9), weight


def points_of(places: Array) -> Array:
    return np.column_stack([places.real, places.imag])


def layout_parts(sheet: Sheet) -> Array:
    """A number for each unit, shared within a stacked layer, or within one tile of channels."""
    if sheet.tiling:
        units = units_by_place(sheet)
        return np.asarray(units.ravel().argsort() // units.shape[2])
    return np.searchsorted(np.sort(sheet.seams), np.nan_to_num(sheet.y))


def part_means(values: Array, parts: Array) -> Array:
    """For each unit, the mean of the finite values in its part."""
    known, parts = np.isfinite(values), numbered(parts)
    sums = np.zeros(parts.max() + 1, np.result_type(values, np.float64))
    np.add.at(sums, parts[known], values[known])
    means: Array = (sums / np.maximum(np.bincount(parts, known), 1))[parts]
    return means
