"""Pinwheels: the zeros of q·exp(2iθ), with their sign and rotation."""

from dataclasses import replace

import numpy as np
from scipy import fft

from ...core import Array, Table
from ..grid.raster import Raster
from .spectrum import squared


def find_zeros(polar: Array, *, periodic: bool = False) -> Table:
    """The zeros of the bilinear interpolation of `polar`, in each quad that its phase winds on.

    Gives ``row``, ``column``, ``winding`` (with y as the row) and the derivatives ``along_x`` and
    ``along_y``.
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
    """The pinwheels of `polar`, which lies on `grid`, that are in the quads of `region`.

    Gives ``x``, ``y``, ``sign`` (+1 for a loop, -1 for a tri-radius) and ``rotation``: the angle α
    in degrees for which, near the center and as drawn, 2θ is about α + sign · bearing.
    """
    zeros = find_zeros(polar, periodic=grid.periodic)
    rows, columns = region.to_pixels(*grid.to_positions(zeros["row"], zeros["column"]))
    if region.periodic:
        rows, columns = (
            (index + 0.5) % side - 0.5
            for index, side in zip((rows, columns), region.shape, strict=True)
        )
    # A field of only two orientations vanishes along lines, where rounding makes false zeros.
    slopes = squared(zeros["along_x"]) + squared(zeros["along_y"])
    inside = np.abs(_cross(zeros["along_x"], zeros["along_y"])) > 1e-3 * slopes
    for row in np.add.outer([0, 1], np.floor(rows).astype(int)):
        for column in np.add.outer([0, 1], np.floor(columns).astype(int)):
            index = row % region.shape[0], column % region.shape[1]
            in_frame = (index[0] == row) & (index[1] == column)
            inside &= (region.weight[index] > 0) & (in_frame | region.periodic)
    x, y = region.to_positions(rows, columns)
    rotation = np.angle(zeros["along_x"] - 1j * zeros["winding"] * zeros["along_y"], deg=True)
    table = {"x": x, "y": y, "sign": zeros["winding"] * upward, "rotation": rotation}
    return {name: column[inside] for name, column in table.items()}


def count_between_pixels(polar: Array, grid: Raster, region: Raster) -> int:
    """The pinwheels of a filtered field on pixels half as wide, which part a pair in one quad."""
    margins = [(side - side // 2, side // 2) for side in polar.shape]
    finer = fft.ifft2(fft.ifftshift(np.pad(fft.fftshift(fft.fft2(polar)), margins)))
    halved = replace(grid, values=finer, pixel_size=grid.pixel_size / 2)
    return len(locate_pinwheels(finer, halved, region)["x"])


def searched_area(region: Raster) -> float:
    """The area in which `locate_pinwheels` looks: the quads with all four corners in `region`."""
    inside = np.pad(region.weight > 0, (0, int(region.periodic)), mode="wrap")
    pairs = inside[1:] & inside[:-1]
    return np.count_nonzero(pairs[:, 1:] & pairs[:, :-1]) * region.pixel_size**2


def random_field_density(polar: Array, grid: Raster) -> float:
    """Zeros for each unit of area in Gaussian noise with this field's mean and spectrum.

    It is Rice's formula, with the gradient's covariance taken where `grid` has data.
    """
    weight = grid.weight / grid.weight.sum()
    mean = (polar * weight).sum()
    largest = np.abs(polar - mean).max() or 1
    centered = (polar - mean) / largest
    variance = (squared(centered) * weight).sum()
    if variance == 0:
        return 0.0
    modes = fft.fft2(centered)
    along_y, along_x = (
        fft.fftfreq(side, grid.pixel_size).astype(np.float32) for side in grid.shape
    )
    by_x, by_y = fft.ifft2(modes * along_x), fft.ifft2(modes * along_y[:, None])
    xx, yy, xy = (
        float(((one * other.conj()).real * weight).sum() / variance)
        for one, other in ((by_x, by_x), (by_y, by_y), (by_x, by_y))
    )
    bias = abs(mean / largest) ** 2 / variance
    return float(2 * np.pi * np.sqrt(max(xx * yy - xy**2, 0)) * np.exp(-bias))


def _mixed(positive: Array) -> Array:
    """The quads whose four corners are not all alike."""
    across = positive[:, 1:] != positive[:, :-1]
    mixed: Array = across[1:] | across[:-1] | (positive[1:, 1:] != positive[:-1, 1:])
    return mixed


def _cross(first: Array, second: Array) -> Array:
    cross: Array = first.real * second.imag - first.imag * second.real
    return cross
