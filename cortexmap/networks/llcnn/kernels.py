"""Pooling on a sheet of channels, written out as matrices over the channels."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...core import Array, UsageError

PoolingKernel = Literal["gaussian", "mean", "mexican-hat"]

PUBLISHED_RANGES = {"gaussian": 0.23, "mean": 0.1, "mexican-hat": 5.0}
"""The final range of each of the paper's three networks."""

# Weights far below float32's precision change nothing, but their products are denormal and slow.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class PoolingMatrices:
    """``pooled = own @ sheet + previous @ previous_sheet``, with both sheets flat."""

    own: Array
    previous: Array


def sheet_shape(channels: int) -> tuple[int, int]:
    """The squarest (rows, columns) that holds exactly `channels` units."""
    rows = max(rows for rows in range(1, math.isqrt(channels) + 1) if channels % rows == 0)
    return rows, channels // rows


def check_range(kernel: str, range: float) -> None:
    if kernel not in PUBLISHED_RANGES:
        raise UsageError(f"The kernel is {kernel!r}. Choose from {', '.join(PUBLISHED_RANGES)}.")
    if not 0 < range < math.inf:
        raise UsageError(f"The range is {range}; it must be positive.")
    if kernel == "mean" and range > 1 and (range % 2 != 1 or range > 99):
        raise UsageError(
            f"The mean kernel's range is {range}. Give a share of the sheet's side, up to 1, "
            "or an odd number of units, up to 99."
        )


def window_size(kernel: PoolingKernel, range: float, side: int) -> int:
    """The window's width in units. Only the mean's follows the range."""
    if kernel == "mean" and range > 1:
        return int(range)
    size = round(range * side) if kernel == "mean" else side
    return max(3, size - 1 + size % 2)


def reach(kernel: PoolingKernel, range: float, side: int) -> float:
    """The range in unit spacings: sigma, or half the width of the mean's window."""
    if kernel == "mean":
        return window_size(kernel, range, side) / 2
    return range * side if kernel == "gaussian" else range


def window_weights(kernel: PoolingKernel, range: float, side: int) -> Array:
    """The square window, with absolute values that sum to 1."""
    size = window_size(kernel, range, side)
    offsets = (np.arange(size) - size // 2) / reach(kernel, range, side)
    q = np.add.outer(offsets**2, offsets**2) / 2
    shapes = {"mean": np.ones_like(q), "gaussian": np.exp(-q), "mexican-hat": (1 - q) * np.exp(-q)}
    weights: Array = shapes[kernel] / np.abs(shapes[kernel]).sum()
    return np.where(np.abs(weights) < _NEGLIGIBLE, 0, weights)


def pooling_matrices(
    channels: int, *, kernel: PoolingKernel, range: float, continuous: bool, centered: bool
) -> PoolingMatrices:
    """The pooling of a sheet that, if `continuous`, lies below a previous one of the same shape.

    The window ends at the unit's own row unless it is `centered`. Without a previous sheet it
    is always centered.
    """
    check_range(kernel, range)
    rows, columns = sheet_shape(channels)
    weights = window_weights(kernel, range, rows)
    size, reflect = len(weights), kernel == "mexican-hat"
    above = rows if continuous else 0
    back = size - 1 if continuous and not centered else size // 2
    row_taps = _taps(above + np.arange(rows) - back, size, above + rows, reflect)
    column_taps = _taps(np.arange(columns) - size // 2, size, columns, reflect)
    matrix = np.einsum("ab,ari,bcj->rcij", weights, row_taps, column_taps, optimize=True)
    matrix = matrix.reshape(channels, -1)
    if kernel == "mean":
        matrix = matrix / matrix.sum(axis=1, keepdims=True)
    previous = matrix[:, :channels] if continuous else np.zeros((channels, channels))
    return PoolingMatrices(matrix[:, -channels:], previous)


def _taps(starts: Array, size: int, length: int, reflect: bool) -> Array:
    """(tap, output, source): 1 where a window's tap falls on a source, along one axis."""
    sources = np.add.outer(np.arange(size), starts)
    if reflect:
        period = max(2 * length - 2, 1)
        sources = np.minimum(sources % period, -sources % period)
    taps: Array = (sources[..., None] == np.arange(length)).astype(float)
    return taps
