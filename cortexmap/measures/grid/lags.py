"""How alike an image is to itself, moved along its rows and columns."""

import numpy as np
from scipy import fft

from ...core import Array

MAX_LINES = 256
"""Rows, and columns, that are read. More would only refine a mean of thousands of pairs."""


def similarity_by_lag(values: Array) -> Array:
    """The autocorrelation along rows and columns, at 0, 1, 2... pixels, with the mean removed.

    A lag without a pair of values is NaN, and so is every lag of a constant field.
    """
    longest = max(values.shape)
    sums, pairs = np.zeros(longest), np.zeros(longest)
    known = values[np.isfinite(values)]
    if known.size == 0 or (known == known[0]).all():
        return np.full(longest, np.nan)
    mean = known.mean(dtype=np.result_type(known, np.float64))
    for lines in (values, values.T):
        lines = lines[np.isfinite(lines).any(axis=1)]
        lines = lines[:: -(-len(lines) // MAX_LINES)]
        valid = np.isfinite(lines)
        sums[: lines.shape[1]] += _lagged_sums(np.where(valid, lines - mean, 0))
        pairs[: lines.shape[1]] += _pairs(valid)
    covariance = sums / np.where(pairs > 0, pairs, np.nan)
    similarity: Array = covariance / (covariance[0] or np.nan)
    return similarity


def _lagged_sums(lines: Array) -> Array:
    length = lines.shape[1]
    spectrum = fft.fft(lines, fft.next_fast_len(2 * length), axis=1)
    sums: Array = fft.ifft((spectrum.real**2 + spectrum.imag**2).sum(axis=0))[:length].real
    return sums


def _pairs(valid: Array) -> Array:
    """At each lag, the pairs of valid pixels along the lines."""
    if valid.all():
        return len(valid) * np.arange(valid.shape[1], 0, -1)
    pairs: Array = np.rint(_lagged_sums(valid))
    return pairs
