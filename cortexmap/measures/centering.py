"""Responses as departures from each unit's mean, which keeps float32 accurate on a baseline."""

from dataclasses import dataclass

import numpy as np

from ..core import Array

CACHED_VALUES = 1_000_000
"""A chunk of responses that stays in the processor's cache through several passes."""


@dataclass(frozen=True, eq=False)
class Centering:
    """What `center` found, for each unit."""

    mean: Array
    squares: Array
    """The sum of squared departures; exactly 0 for a unit that never changes or has no value."""
    missing: Array | None
    """(stimuli, units), true where there was no finite response; None if there always was."""


def center(values: Array) -> Centering:
    """Subtract each column's mean in place. A missing response counts as the mean."""
    missing = None
    average = np.full(len(values), 1 / max(len(values), 1), np.float32)
    with np.errstate(invalid="ignore"):
        complete = np.isfinite(average @ values).all()
    if not complete:
        missing = ~np.isfinite(values)
        values[missing] = 0
        known = np.maximum(len(values) - missing.sum(axis=0), 1)
        np.copyto(values, values.sum(axis=0, dtype=float) / known, where=missing, casting="unsafe")
    # Taking the first row off first makes a constant unit exactly zero.
    first = values[0].copy()
    values -= first
    rest = average @ values
    values -= rest
    squares = np.einsum("su,su->u", values, values).astype(float)
    return Centering(first.astype(float) + rest, squares, missing)
