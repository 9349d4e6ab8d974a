"""Every unit's tuning curves and trial noise, from one pass through the responses."""

from dataclasses import dataclass

import numpy as np

from ..core import Array, Responses
from .centering import CACHED_VALUES, center
from .design import Design


@dataclass(frozen=True, eq=False)
class Curves:
    """Arrays whose last axis is the units."""

    by_factor: dict[str, Array]
    """(levels, units), as departures from `level`."""
    level: Array
    """The mean response, less the response to blanks if there are any."""
    resolution: Array
    """The smallest difference in a curve that is more than rounding."""
    alive: Array
    """Unmasked, and with a response that changes."""
    noise: Array | None
    """The variance among repeats of one stimulus; None without repeats."""
    noise_freedom: int
    phase_locked: Array
    """True where the curves are of the response's amplitude over phase, not of its mean."""


def tuning_curves(responses: Responses, design: Design) -> Curves:
    """Read the responses once, a run of units at a time."""
    size, count = responses.sheet.size, responses.stimulus_count
    blank = design.blank / max(design.blank.sum(), 1)
    weights = np.vstack([*(factor.weights for factor in design.factors.values()), blank])
    weights = weights.astype(np.float32)
    freedom = count - int(design.condition.max()) - 1
    curves = np.empty((len(weights), size), np.float32)
    mean, squares, noise = np.zeros((3, size), np.float32)
    phase_locked = np.zeros(size, bool)
    for units, values in responses.by_units(max(CACHED_VALUES, 2048 * min(count, 8192))):
        centering = center(values)
        mean[units], squares[units] = centering.mean, centering.squares
        curves[:, units] = weights @ values
        if freedom:
            noise[units] = _within_squares(values, design.condition) / freedom
    stops = np.cumsum([len(factor.levels) for factor in design.factors.values()])
    return Curves(
        by_factor=dict(zip(design.factors, np.split(curves, stops), strict=False)),
        level=-curves[-1] if design.blank.any() else mean,
        resolution=2e-7 * np.abs(mean) + 1e-5 * np.sqrt(squares / count),
        alive=responses.sheet.mask.ravel() & (squares > 0),
        noise=noise if freedom else None,
        noise_freedom=freedom,
        phase_locked=phase_locked,
    )


def _within_squares(values: Array, condition: Array) -> Array:
    squares = np.zeros(values.shape[1], np.float32)
    order = np.argsort(condition, kind="stable")
    for rows in np.split(order, np.cumsum(np.bincount(condition))[:-1]):
        if len(rows) > 1:
            repeats = values[rows]
            repeats -= repeats.mean(axis=0)
            squares += np.einsum("su,su->u", repeats, repeats)
    return squares
