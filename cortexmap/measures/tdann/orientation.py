"""TDANN's preferred orientations and pinwheels."""

import numpy as np
from scipy import ndimage, sparse

from ...core import Array
from ...core.fields import wrapped

HYPERCOLUMN = 3.5
BOX, STRIDE = 1.5, 0.45
"""In mm, like the `HYPERCOLUMN`."""
LEAST_WINDING, MOST_SCATTER, LEAST_BOXES = 0.3, 0.3, 2
_PERIOD = 179
"""Their circular means wrap here, and not at 180."""
_DENSE = np.linspace(0, 180, 50)
_SILENT = _DENSE[32]
"""Where their fit starts, and so where it leaves a unit that never responds."""
_RING = (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)


def circular_variance(angles: Array, curves: Array) -> Array:
    """For (angles, units) mean responses that are not negative; NaN for a silent unit."""
    total = curves.sum(axis=0)
    vector = np.exp(2j * np.radians(angles)) @ curves
    variance: Array = 1 - np.abs(vector) / np.where(total > 0, total, np.nan)
    return variance


def fitted_preferences(angles: Array, curves: Array) -> Array:
    """The peak of the von Mises curve without a baseline that fits best, on 50 angles.

    They fit each unit's interpolated curve by descent. Trying every peak with many widths finds
    the same least squares in one product.
    """
    interpolation = np.array(
        [np.interp(_DENSE, angles, one, period=180) for one in np.eye(len(angles))]
    )
    widths = np.geomspace(0.003, 50, 40)
    cosines = np.cos(2 * np.radians(_DENSE[:-1, None, None] - _DENSE))
    shapes = np.exp(widths[:, None] * (cosines - 1)).reshape(-1, _DENSE.size)
    weights = interpolation @ (shapes / np.linalg.norm(shapes, axis=1, keepdims=True)).T
    parts = np.array_split(curves.T, curves.shape[1] // 256 + 1)
    best = np.concatenate([(part @ weights).argmax(axis=1) for part in parts])
    peaks: Array = np.where(curves.any(axis=0), _DENSE[best // widths.size], _SILENT)
    return peaks


class PinwheelBoxes:
    """The overlapping squares in which they average orientations."""

    def __init__(self, positions: Array) -> None:
        spans = positions.max(axis=0)
        starts = [np.linspace(0, span - BOX, int((span - BOX) / STRIDE)) for span in spans]
        self._centers = [start + BOX / 2 for start in starts]
        self._columns, self._rows = (
            _members(start, values) for start, values in zip(starts, positions.T, strict=True)
        )
        self.counts = self._sums(np.ones(len(positions)))
        self.hypercolumns = float(spans.prod() * np.mean(self.counts > 0)) / HYPERCOLUMN**2
        """Empty boxes, as outside a mask, are no part of the area."""

    def _sums(self, values: Array) -> Array:
        """With the greatest y in row 0, as they have it: their open loop is not symmetric."""
        sums: Array = (self._rows.multiply(values) @ self._columns.T).toarray()[::-1]
        return sums

    def pinwheels(self, degrees: Array) -> Array:
        """(pinwheels, 2) as x, y."""
        counts = np.where(self.counts > 0, self.counts, np.nan)
        sums = self._sums(np.exp(2j * np.pi * degrees / _PERIOD))
        mean = np.angle(sums) % (2 * np.pi) * _PERIOD / (2 * np.pi) + 0 * counts
        length = (np.abs(sums) / counts).clip(1e-12, 1)
        # Divided by the count and not by its root, so dense noise passes.
        scatter = np.sqrt(-2 * np.log(length)) * _PERIOD / (2 * np.pi) / counts
        ring = [np.roll(mean, (-down, -right), (0, 1))[1:-1, 1:-1] for down, right in _RING]
        # Seven steps: the loop is not closed.
        winding = np.pad(wrapped(np.diff(ring, axis=0), 180).sum(axis=0) / 360, 1)
        centers = []
        for sign in 1, -1:
            passing = (sign * winding > LEAST_WINDING) & (scatter < MOST_SCATTER)
            labels = ndimage.label(passing, np.ones((3, 3)))[0]
            large = np.flatnonzero(np.bincount(labels[passing]) >= LEAST_BOXES)
            centers += ndimage.center_of_mass(passing, labels, large)
        rows, columns = np.reshape(centers, (-1, 2)).T
        x, y = self._centers[0], self._centers[1][::-1]
        return np.column_stack(
            [np.interp(columns, np.arange(x.size), x), np.interp(rows, np.arange(y.size), y)]
        )


def _members(starts: Array, values: Array) -> sparse.csr_array:
    """(boxes, units): 1 where a unit lies in a box's range along one axis, ends included."""
    order = np.argsort(values)
    first = np.searchsorted(values[order], starts, "left")
    after = np.searchsorted(values[order], starts + BOX, "right")
    units = np.concatenate([order[one:other] for one, other in zip(first, after, strict=True)])
    pointers = np.append(0, np.cumsum(after - first))
    return sparse.csr_array((np.ones(units.size), units, pointers), (starts.size, values.size))
