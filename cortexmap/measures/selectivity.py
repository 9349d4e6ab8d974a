"""Welch's t for contrasts between sets of images, from one pass through the responses."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..core import Array, Responses
from .centering import CenteredReader, Moments, Run


@dataclass(frozen=True, eq=False)
class Selectivity:
    """(contrasts, units) arrays, NaN for a unit that is masked or constant."""

    t: Array
    p: Array
    """Two-sided."""
    halves: Array
    """(2, contrasts, units): t from each half of the images; NaN with under 4 images on a side."""
    moments: Moments


def welch_t(
    responses: Responses, sides: Array, *, seed: int | np.random.Generator = 0
) -> Selectivity:
    """`sides` is (contrasts, stimuli): 1 for an image, -1 for one that it is set against, else 0.

    Missing responses are left out. The seed only splits the images into halves.
    """
    # Images that every contrast treats alike are summed together, in two halves.
    kind = np.unique(sides, axis=1, return_inverse=True)[1].ravel()
    order = np.lexsort([np.random.default_rng(seed).random(kind.size), kind])
    half = np.empty(kind.size, int)
    half[order] = np.arange(kind.size) % 2
    _, first, group = np.unique(2 * kind + half, return_index=True, return_inverse=True)
    members = [np.flatnonzero(group == number) for number in range(first.size)]
    parts = np.array([np.ones(first.size, bool), half[first] == 0, half[first] == 1])
    on, off = (parts[:, None] & (sides[:, first] == side) for side in (1, -1))

    t = np.empty((3, len(sides), responses.sheet.size), np.float32)
    p = np.empty_like(t[0])
    reader = CenteredReader(responses)
    for run in reader:
        sums = np.stack([_sums(run, rows) for rows in members], axis=1)
        deviation = reader.moments.deviation[run.units]
        t[..., run.units], freedom = _welch(on, off, sums, deviation)
        p[:, run.units] = 2 * special.stdtr(freedom[0], -np.abs(t[0, :, run.units]))
    return Selectivity(t[0], p, t[1:], reader.moments)


def _sums(run: Run, rows: Array) -> Array:
    """The count, the sum and the sum of squares of each unit's known responses."""
    values = run.values[rows].astype(float)
    count = np.full(values.shape[1], len(rows))
    if run.missing is not None:
        values[run.missing[rows]] = 0
        count -= run.missing[rows].sum(axis=0)
    return np.array([count, np.ones(len(rows)) @ values, np.einsum("su,su->u", values, values)])


def _welch(on: Array, off: Array, sums: Array, deviation: Array) -> tuple[Array, Array]:
    """t and its degrees of freedom."""
    means, errors, freedoms = [], [], []
    # Responses with no noise at all get a very large t, and not an infinite one.
    least = np.where(deviation > 0, 1e-12 * deviation**2, np.nan)
    for side in (on, off):
        count, total, squares = (side.astype(float) @ part for part in sums)
        count[count < 2] = np.nan
        means.append(total / count)
        errors.append(np.maximum(squares - total * means[-1], least) / (count - 1) / count)
        freedoms.append(count - 1)
    error = errors[0] + errors[1]
    freedom = 1 / ((errors[0] / error) ** 2 / freedoms[0] + (errors[1] / error) ** 2 / freedoms[1])
    return (means[0] - means[1]) / np.sqrt(error), freedom


def discoveries(p: Array, rate: float) -> Array:
    """Where Benjamini and Hochberg's procedure rejects the null. NaN counts as not tested."""
    ranked = np.sort(p[np.isfinite(p)])
    passed = ranked[ranked <= rate * np.arange(1, ranked.size + 1) / max(ranked.size, 1)]
    found: Array = p <= (passed[-1] if passed.size else -1)
    return found
