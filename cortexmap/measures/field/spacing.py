"""Column spacing at each place, by the mean wavenumber or by wavelets, and the width of bands."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, ndimage

from ...core import Array
from ..grid.raster import Raster, interpolate, sum_blocks
from ..grid.smoothing import local_sum
from .band import Band
from .denoising import Denoised
from .spectrum import frequencies, squared

WINDOW = 0.8
"""The standard deviation of the Gaussian window, in spacings: that of the published wavelets."""
WIDTH = 7.0
"""The wavelet's envelope has a standard deviation of WIDTH / k."""
DIRECTIONS = 16
SCALES = np.geomspace(0.55, 1.8, 13)
"""The wavelengths tried, in multiples of the spectrum's."""


@dataclass(frozen=True, eq=False)
class LocalSpacing:
    """The spacing at the pixels of `grid`, which are closer than the window can resolve."""

    grid: Raster
    """The spacing as values. A pixel's weight is the share of it that is in the map."""

    @property
    def mean(self) -> float:
        return float(self.grid.mean.real)

    @property
    def deviation(self) -> float:
        squares = (self.grid.values - self.mean) ** 2
        return float(np.sqrt(np.average(squares, weights=self.grid.weight)))

    def at(self, pixels: Raster) -> Array:
        """The spacing at every pixel of another raster; NaN far from any estimate."""
        weight = self.grid.resample(self.grid.weight, pixels)
        total = self.grid.resample(self.grid.weight * self.grid.values, pixels)
        spacing: Array = total / np.where(weight > 0, weight, np.nan)
        return spacing


def local_spacing(detail: Denoised, band: Band, grid: Raster) -> LocalSpacing:
    """One over the band's mean frequency in a window around each pixel of `grid`."""
    data, wavelength = detail.raster, 1 / band.frequency
    frequency = frequencies(data.shape, data.pixel_size / wavelength)
    modes = fft.fft2(detail.values - data.mean)
    modes *= np.sqrt(band.share(frequency / wavelength)).astype(np.float32) / np.abs(modes).max()
    values, rates = fft.ifft2(modes), fft.ifft2(modes * frequency)
    inside = data.taper(wavelength / 4)
    coarse = data.no_finer_than(wavelength / 4)
    step = round(coarse.pixel_size / data.pixel_size)
    power, moment = (
        sum_blocks(image * inside, step)
        for image in (squared(values), (values.conj() * rates).real)
    )
    # Only the variation is taken from here. The band's own mean is free of leakage and noise.
    moment *= power.sum() / moment.sum()
    sigma = WINDOW * wavelength / coarse.pixel_size
    near_power, near_moment = (
        coarse.resample(local_sum(image, sigma, periodic=data.periodic), grid)
        + np.float32(1e-6 * power.mean())
        for image in (power, moment)
    )
    spacing = wavelength * band.stretch * np.clip(near_power / near_moment, 0.25, 4)
    return LocalSpacing(replace(grid, values=spacing, weight=grid.weight / grid.weight.max()))


def band_width(values: Array, inside: Array, pixel_size: float, grain: float) -> float:
    """The mean width of a two-valued field's bands: area / length of the borders."""
    positive = values > np.quantile(values[inside], [0.02, 0.98]).mean()
    # Over one `grain`, a border that was drawn in steps has its true direction.
    smooth, length = ndimage.gaussian_filter(values, grain / pixel_size), 0.0
    for image, sign, valid in (smooth, positive, inside), (smooth.T, positive.T, inside.T):
        crossed = (sign[1:] != sign[:-1]) & valid[1:] & valid[:-1]
        across = np.diff(image, axis=0)[crossed]
        along = np.gradient(image[1:] + image[:-1], axis=1)[crossed] / 2
        # A border with normal n crosses |n_y| columns and |n_x| rows, and n_y² + n_x² is 1.
        length += float(np.abs(np.cos(np.arctan2(along, across))).sum())
    return int(inside.sum()) * pixel_size / max(length, 1)


def wavelet_spacing(raster: Raster, grid: Raster, wavelength: float) -> float:
    """The spacing as published for animals (Kaschube et al. 2010), which lies above ours.

    It is the mean over `grid` of the wavelength at which Morlet wavelets' modulus peaks.
    Places that peak at an end of `SCALES` are left out, and if that is everywhere it is NaN.
    """
    data = raster.no_finer_than(wavelength / 12).padded(2.5 * wavelength)
    side = max(data.shape) * data.pixel_size
    # Two samples a spacing hold every wavelet's passband. A small map affords more.
    samples = fft.next_fast_len(max(int(2 * side / wavelength), 32))
    shape = tuple(fft.next_fast_len(-(-samples * one // max(data.shape))) for one in data.shape)
    modes = fft.fft2(data.centered())
    coverage = fft.fft2(data.weight / data.weight.max())
    response = np.array(
        [_response(modes, coverage, shape, one * wavelength / data.pixel_size) for one in SCALES]
    )
    # Block means damp short wavelengths a little more than long ones.
    for size, power in ((data.pixel_size, -2), (raster.pixel_size, 2)):
        response *= np.maximum(np.sinc(size / (SCALES * wavelength)), 0.5)[:, None, None] ** power
    scale, found = _peak(_interpolated(response, data, grid))
    weight = grid.weight * found
    return float(np.average(scale, weights=weight)) * wavelength if weight.any() else np.nan


def _response(modes: Array, coverage: Array, shape: tuple[int, ...], wavelength: float) -> Array:
    """The squared mean modulus over direction, on a grid of `shape`; `wavelength` is in pixels."""
    angles = np.arange(2 * DIRECTIONS) * np.pi / DIRECTIONS
    centers = np.array([np.sin(angles), np.cos(angles)]) / wavelength
    width = 1 / (WIDTH * wavelength)
    # Opposite directions together take the real and imaginary parts alike, for any zero of angle.
    power = np.abs(_windowed(modes, shape, centers, width)).mean(axis=0) ** 2
    # Dividing by the norm of the part of the wavelet that lies on data makes noise flat in scale.
    covered = _windowed(coverage, shape, np.zeros((2, 1)), np.sqrt(2) * width)[0].real
    response: Array = power * wavelength**2 / np.maximum(covered, 1e-3 * covered.max())
    return response


def _windowed(modes: Array, shape: tuple[int, ...], centers: Array, width: float) -> Array:
    """The inverse FFT of `modes` under a Gaussian at each of the (2, n) `centers`, up to a phase.

    Only the modes near a center matter, so each transform is as small as `shape`.
    """
    indices, gains = [], []
    for center, side, count in zip(centers, modes.shape, shape, strict=True):
        index = np.rint(center * side).astype(np.intp)[:, None] + fft.ifftshift(
            np.arange(count) - count // 2
        )
        gain = np.exp(-0.5 * np.minimum(((index / side - center[:, None]) / width) ** 2, 40))
        indices.append(index % side)
        gains.append(gain.astype(np.float32))
    near = modes.take(indices[0][:, :, None] * modes.shape[1] + indices[1][:, None, :])
    near *= gains[0][:, :, None] * gains[1][:, None, :]
    transformed: Array = fft.ifft2(near, overwrite_x=True)
    return transformed


def _interpolated(response: Array, data: Raster, grid: Raster) -> Array:
    """The logarithm of `response`, which spans the frame of `data`, at the pixels of `grid`."""
    response = np.log(np.maximum(response, 1e-30)).astype(np.float32)
    for axis, index in enumerate(data.to_pixels(*grid.axes())):
        scaled = index * response.shape[axis + 1] / data.shape[axis]
        response = interpolate(response, scaled, axis + 1, periodic=True)
    return response


def _peak(response: Array) -> tuple[Array, Array]:
    """The scale at the top of a parabola through the highest three, and where that is inside."""
    best = response.argmax(axis=0)
    middle = np.clip(best, 1, len(SCALES) - 2)
    before, top, after = (
        np.take_along_axis(response, middle[None] + by, 0)[0] for by in (-1, 0, 1)
    )
    # The logarithm of the power is a parabola in the scale, not in the scale's logarithm.
    gaps, midpoints = np.diff(SCALES), (SCALES[1:] + SCALES[:-1]) / 2
    rise, fall = (top - before) / gaps[middle - 1], (top - after) / gaps[middle]
    share = np.clip(rise / np.maximum(rise + fall, 1e-9), 0, 1)
    return midpoints[middle - 1] * (1 - share) + midpoints[middle] * share, best == middle
