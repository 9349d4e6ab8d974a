"""Pinwheels: the zeros of q·exp(2iθ), with their sign and rotation."""

import numpy as np

from ..core import Array, Table
from .raster import Raster


def find_zeros(polar: Array, *, periodic: bool = False) -> Table:
    """The zeros of the bilinear interpolation of `polar`, one for each cell that its phase winds on.

    Gives ``row`` and ``column``, and the derivatives ``along_rows`` and ``along_columns`` there.
    """
    if periodic:
        polar = np.pad(polar, (0, 1), mode="wrap")
    # The phase can wind only where both parts change sign.
    rows, columns = np.nonzero(_mixed(polar.real > 0) & _mixed(polar.imag > 0))
    ring = np.array(
        [polar[rows + down, columns + right] for down, right in ((0, 0), (0, 1), (1, 1), (1, 0))],
        np.complex128,
    )
    winding = np.rint(np.angle(np.roll(ring, -1, axis=0) * ring.conj()).sum(axis=0) / (2 * np.pi))
    wound = winding != 0
    first, second, third, fourth = ring[:, wound]
    by_u, by_v, twist = second - first, fourth - first, first - second + third - fourth
    u = v = np.full(len(first), 0.5)
    for _ in range(5):
        along_u, along_v = by_u + twist * v, by_v + twist * u
        value = first + by_u * u + along_v * v
        jacobian = _cross(along_u, along_v)
        jacobian[jacobian == 0] = np.inf
        u = np.clip(u - _cross(value, along_v) / jacobian, 0, 1)
        v = np.clip(v - _cross(along_u, value) / jacobian, 0, 1)
    return {
        "row": rows[wound] + v,
        "column": columns[wound] + u,
        "winding": np.sign(winding[wound]).astype(int),
        "along_x": by_u + twist * v,
        "along_y": by_v + twist * u,
    }


def locate_pinwheels(polar: Array, grid: Raster, region: Raster, *, upward: int = 1) -> Table:
    """The pinwheels of `polar`, which lies on `grid`, between the pixels of `region` with weight."""
    zeros = find_zeros(polar, periodic=grid.periodic)
    x, y = grid.to_positions(zeros["row"], zeros["column"])
    rows, columns = region.to_pixels(x, y)
    if region.periodic:
        rows, columns = (
            (rows + 0.5) % region.shape[0] - 0.5,
            (columns + 0.5) % region.shape[1] - 0.5,
        )
        x, y = region.to_positions(rows, columns)
    inside = np.ones(len(x), bool)
    for row in (np.floor(rows), np.floor(rows) + 1):
        for column in (np.floor(columns), np.floor(columns) + 1):
            index = row.astype(int) % region.shape[0], column.astype(int) % region.shape[1]
            in_frame = (index[0] == row) & (index[1] == column)
            inside &= (region.weight[index] > 0) & (in_frame | region.periodic)
    sign = zeros["winding"] * upward
    rotation = np.angle(zeros["along_x"] - 1j * sign * upward * zeros["along_y"], deg=True)
    table = {"x": x, "y": y, "sign": sign, "rotation": rotation}
    return {name: column[inside] for name, column in table.items()}


def _mixed(positive: Array) -> Array:
    """The cells whose four corners are not all alike."""
    across = positive[:, 1:] != positive[:, :-1]
    mixed: Array = across[1:] | across[:-1] | (positive[1:, 1:] != positive[:-1, 1:])
    return mixed


def _cross(first: Array, second: Array) -> Array:
    cross: Array = first.real * second.imag - first.imag * second.real
    return cross
