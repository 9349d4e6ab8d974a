"""Three ways to give units a sheet, each learned from one set of responses and applied to any."""

import math
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ...core import Array, CortexmapError, Responses, Sheet
from ...core.limits import MAX_ARRAY_BYTES, check_size
from ...core.stats import principal_axes
from ...measures.moments import Moments, unit_moments

SOM_COMPONENTS = 512
SOM_EPOCHS = 30
_MOST_ELONGATED = 4
_LEAST_DEVIATION = 0.1
"""Of the median one, or a unit that was nearly silent in learning would later swamp the rest."""


@dataclass(frozen=True, eq=False)
class Swapped:
    """The same units at other places.

    Parameters
    ----------
    sheet : Sheet
    units : ndarray of int
        For each place of `sheet`, row by row, the number of the unit that moved there; -1 for none.
    """

    sheet: Sheet
    units: Array

    def __call__(self, values: Array) -> Array:
        """(stimuli, units) responses as (stimuli, places)."""
        return np.where(self.units < 0, np.float32(np.nan), values.take(self.units, axis=1))


@dataclass(frozen=True, eq=False)
class Readout:
    """New units, each a weighted sum of the old ones' standardized responses.

    Parameters
    ----------
    sheet : Sheet
    moments : Moments
        The old units' means and deviations. One with a deviation of 0 is not read.
    factors : tuple of ndarray
        Their product is the weights, (old units that are read, places).
    """

    sheet: Sheet
    moments: Moments
    factors: tuple[Array, ...]

    def __call__(self, values: Array) -> Array:
        """(stimuli, units) responses as (stimuli, places)."""
        return reduce(np.matmul, self.factors, _standardized(values, self.moments))


def swap(learning: Responses, size: int | None, rng: np.random.Generator) -> Swapped:
    from ...core.swapping import swap_positions  # numba is slow to import.

    _moments(learning)
    old = learning.sheet
    units = np.flatnonzero(old.mask)
    if size is not None and size**2 < units.size:
        units = np.sort(rng.choice(units, size**2, replace=False))
    short, long = np.sort(np.diff(old.extent)[::2])
    if size is None and 0 < long <= _MOST_ELONGATED * short:
        sheet = replace(old, periodic=False, seams=(), lateral_range=None, tiling="")
    else:
        columns = math.ceil(math.sqrt(units.size))
        rows = math.ceil(units.size / columns)
        filled = np.arange(rows * columns).reshape(rows, columns) < units.size
        sheet = Sheet.grid(filled.shape, mask=filled)
    places = np.flatnonzero(sheet.mask)
    positions = np.column_stack([sheet.x[places], sheet.y[places]])
    order = swap_positions(np.asarray(learning.values)[:, units], positions, seed=rng)
    unit_at = np.full(sheet.size, -1)
    unit_at[places[order]] = units
    return Swapped(sheet, unit_at)


def som(learning: Responses, size: int, smoothing: float, rng: np.random.Generator) -> Readout:
    """Kohonen's batch rule, from the plane of the first two principal components."""
    moments = _moments(learning)
    features = _standardized(np.asarray(learning.values), moments)
    axes = principal_axes(features, SOM_COMPONENTS, rng)
    stimuli = features @ axes
    codes: Array = np.zeros((size, size, axes.shape[1]), np.float32)
    ramp = np.linspace(-2, 2, size)
    codes[..., 0], codes[..., 1] = ramp * stimuli[:, 0].std(), ramp[:, None] * stimuli[:, 1].std()
    codes = codes.reshape(size**2, -1)
    weighed = np.column_stack([stimuli, np.ones(len(stimuli))])
    for sigma in np.geomspace(max(size / 4, smoothing), smoothing, SOM_EPOCHS):
        half_squares = np.vecdot(codes, codes) / 2
        parts = np.array_split(stimuli, 1 + len(stimuli) // 512)
        winners = np.hstack([(part @ codes.T - half_squares).argmax(axis=1) for part in parts])
        sums = np.zeros((size**2, weighed.shape[1]))
        np.add.at(sums, winners, weighed)
        # A unit far from every winner needs the Gaussian's tail, and so double precision.
        kernel = _gaussian(size, size, sigma, floor=-300)
        sums = _blurred(sums, kernel, kernel)
        codes = (sums[:, :-1] / sums[:, -1:]).astype(np.float32)
    return Readout(Sheet.grid((size, size)), moments, (axes, codes.T))


def random(learning: Responses, grid: Sheet, smoothing: float, rng: np.random.Generator) -> Readout:
    """Independent normal weights, blurred over the `grid`. Its edges are like its middle."""
    moments = _moments(learning)
    count, margin = int(moments.alive.sum()), 2 * math.ceil(3 * smoothing)
    check_size("The readout", 4 * count * grid.size, MAX_ARRAY_BYTES, "bytes of weights")
    kernels = [_gaussian(side, side + margin, smoothing, floor=-20) for side in grid.shape]
    down, across = ((one / np.linalg.norm(one[0])).astype(np.float32) for one in kernels)
    weights, wider = np.empty((count, grid.size), np.float32), down.shape[1] * across.shape[1]
    for part in np.array_split(weights, min(1 + count * wider // 2**22, count)):
        part[:] = _blurred(rng.standard_normal((wider, len(part)), np.float32), down, across).T
    weights /= np.float32(np.sqrt(count))
    return Readout(grid, moments, (weights,))


def _moments(learning: Responses) -> Moments:
    moments = unit_moments(learning)
    alive = moments.alive
    if alive.sum() < 2:
        raise CortexmapError("Only one unit's responses vary, and a sheet needs two or more.")
    least = _LEAST_DEVIATION * np.median(moments.deviation[alive])
    return Moments(moments.mean, alive * np.maximum(moments.deviation, least))


def _standardized(values: Array, moments: Moments) -> Array:
    """A missing response counts as the mean."""
    alive = moments.alive
    scores = np.asarray(values, np.float32).compress(alive, axis=1)
    scores -= moments.mean[alive]
    scores /= moments.deviation[alive]
    scores[~np.isfinite(scores)] = 0
    return scores


def _gaussian(outputs: int, inputs: int, sigma: float, *, floor: float) -> Array:
    """Weights between two rows of units with one center. The `floor` keeps out slow denormals."""
    gaps = np.arange(outputs)[:, None] - np.arange(inputs) + (inputs - outputs) / 2
    weights: Array = np.exp(np.maximum(-((gaps / sigma) ** 2) / 2, floor))
    return weights


def _blurred(values: Array, down: Array, across: Array) -> Array:
    """(places of a grid, anything), mixed among its rows and then among its columns."""
    by_rows = (down @ values.reshape(down.shape[1], -1)).reshape(len(down), across.shape[1], -1)
    blurred: Array = across @ by_rows
    return blurred.reshape(len(down) * len(across), -1)
