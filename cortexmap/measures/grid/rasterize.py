"""A map's fields as rasters: a grid as it is, and scattered units in square bins."""

from dataclasses import replace

import numpy as np

from ...core import Array, FeatureMap, Sheet
from ...core.bins import Bins
from .raster import Raster
from .units import NO_GAPS, Gaps, lattice_bins

MAX_BINS_PER_UNIT = 16
EXTREME = 3.0
"""Deviations are cut to this multiple of their 99th percentile."""
STRAY = 2.0
"""A unit is left out if it lies this many times the others' span away from them."""


def bins_of(sheet: Sheet) -> Raster:
    """An empty raster over the sheet, with about one position in each pixel."""
    if sheet.is_grid:
        return _empty(sheet.shape, sheet.pixel_size, (0.0, 0.0), sheet.periodic)
    if not sheet.mask.any():
        return _empty((1, 1), 1.0, (0.0, 0.0), sheet.periodic)
    places = np.array([sheet.x[sheet.mask], sheet.y[sheet.mask]])
    low, high = np.quantile(places, [0.01, 0.99], axis=1, keepdims=True)
    reach = STRAY * (high - low).max() or np.inf
    places = places[:, ((places >= low - reach) & (places <= high + reach)).all(axis=0)]
    gaps = NO_GAPS if sheet.periodic else Gaps.among(places[0], places[1], sheet.unit_spacing)
    places = np.array(gaps.close(*places))
    if gaps or places.shape[1] < sheet.mask.sum():
        sheet = Sheet.scattered(*places, periodic=sheet.periodic)
    start, span = places.min(axis=1), np.ptp(places, axis=1)
    lattice = lattice_bins(sheet, np.arange(1))
    most = MAX_BINS_PER_UNIT * places.shape[1]
    pixel = float(lattice.step.max()) if lattice else sheet.unit_spacing
    pixel = max(pixel, float(np.sqrt(span.prod() / most)), float(span.max() / most))
    # The outermost units are at the centers of the outermost bins, or on the seam of a torus.
    counts = np.maximum(
        np.rint(span / pixel).astype(int) + (bool(lattice) or not sheet.periodic), 1
    )
    left, bottom = (start + (span - (counts - 1) * pixel) / 2).tolist()
    empty = _empty(tuple(counts[::-1].tolist()), pixel, (left, bottom), sheet.periodic)
    return replace(empty, gaps=gaps)


def field_raster(
    features: FeatureMap, name: str, bins: Raster | None = None, noise: Array | None = None
) -> Raster:
    """A field in the form that can be averaged (`FeatureMap.encoded`), with any `Raster.noise`."""
    return raster_of(features.sheet, features.encoded(name), bins, noise)


def raster_of(
    sheet: Sheet, values: Array, bins: Raster | None = None, noise: Array | None = None
) -> Raster:
    """`values` and `noise` have the sheet's shape. NaN, or a complex 0, is no value."""
    valid = np.isfinite(values)
    if np.iscomplexobj(values):
        valid &= values != 0
    bins = bins or bins_of(sheet)

    def binned(image: Array) -> Raster:
        if not sheet.is_grid:
            return _binned(bins, sheet.x[valid], sheet.y[valid], tamed(image, valid)[valid])
        kept = tamed(image if valid.all() else np.where(valid, image, 0), valid)
        return replace(bins, values=kept, weight=valid.astype(np.float32))

    return replace(binned(values), noise=None if noise is None else binned(noise).values)


def tamed(values: Array, valid: Array) -> Array:
    """With the few values that would outweigh the whole map, such as hot pixels, pulled in."""
    step = valid.size // 5003 | 1
    sample = values.ravel()[::step][valid.ravel()[::step]]
    if not sample.size:
        return values
    center = 0 if np.iscomplexobj(values) else np.median(sample)
    limit = EXTREME * np.quantile(np.abs(sample - center), 0.99)
    size = np.abs(values - center)
    extreme = (size > limit) & valid
    if limit > 0 and extreme.any():
        values = values.copy()
        values[extreme] = center + (values[extreme] - center) * (limit / size[extreme])
    return values


def _binned(pixels: Raster, x: Array, y: Array, values: Array) -> Raster:
    rows, columns = pixels.to_pixels(*pixels.gaps.close(x, y))
    height, width = pixels.shape
    near = (rows >= -1.5) & (rows <= height + 0.5) & (columns >= -1.5) & (columns <= width + 0.5)
    bins = Bins(np.empty(0, np.intp), pixels.shape, np.ones(2), np.zeros(2))
    bins = bins.holding(np.array([rows[near], columns[near]]))
    weight = bins.total().astype(np.float32)
    means = bins.total(values[near]).astype(values.dtype) / np.maximum(weight, 1)
    return replace(pixels, values=means, weight=weight)


def _empty(
    shape: tuple[int, ...], pixel_size: float, offset: tuple[float, float], periodic: bool
) -> Raster:
    zeros = np.broadcast_to(np.float32(0), shape)
    return Raster(zeros, zeros, float(pixel_size), offset, periodic)
