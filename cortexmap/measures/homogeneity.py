"""How alike directions are within a neighborhood: local homogeneity and linear zones."""

import numpy as np
from scipy import fft, ndimage

from ..core import Array

MIN_PARALLELISM = 0.9
"""A linear zone's gradients then scatter by about 25° or less."""


def local_mean(values: Array, sigma: float, *, periodic: bool = False) -> Array:
    """The Gaussian-weighted mean of the values around each pixel; NaN where `values` is."""
    valid = np.isfinite(values)
    mode = "wrap" if periodic else "constant"
    total, weight = (
        ndimage.gaussian_filter(image, sigma, mode=mode, truncate=3)
        for image in (np.where(valid, values, 0), valid.astype(np.float32))
    )
    return np.where(valid, total / np.maximum(weight, 1e-12), np.nan)


def alignment(vectors: Array, sigma: float, *, periodic: bool = False) -> Array:
    """The length of the local mean of the complex `vectors`, each scaled to length 1.

    For exp(2iθ) it is the local homogeneity index, and for the gradient of θ the parallelism of
    the iso-orientation lines.
    """
    length = np.abs(vectors)
    directions = vectors * (1 / np.maximum(length, 1e-30))
    aligned: Array = np.abs(local_mean(directions, sigma, periodic=periodic))
    return aligned


def phase_scrambled(polar: Array, window: Array, rng: np.random.Generator) -> Array:
    """A field with random phases, and the mean and power spectrum of `polar` under `window`."""
    mean = (polar * window).sum() / window.sum()
    phases = np.exp(2j * np.pi * rng.random(polar.shape, np.float32))
    varying = fft.ifft2(fft.fft2((polar - mean) * window) * phases)
    scrambled: Array = mean + varying / np.sqrt(np.square(window).mean())
    return scrambled
