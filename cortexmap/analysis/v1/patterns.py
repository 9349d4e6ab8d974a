"""What the topics on a map's geometry share: its `Pattern`, and intervals from blocks of it."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ...core import Array, Measure
from ...measures.pairing import Pairing, ShiftTest
from ...measures.pattern import Pattern
from ...measures.raster import sum_blocks
from ...measures.resampling import jackknife
from .subject import Subject

BLOCK_SIDE = 5
"""In half distances: about one column spacing."""
MIN_CELLS = 16
MAX_NOISE_SHARE = 0.05
MIN_SPACING_TO_DENOISE = 8
"""Pixels. On a coarser grid, noise cannot be told from the map."""

_patterns: WeakKeyDictionary[Subject, Pattern] = WeakKeyDictionary()


def pattern_of(subject: Subject) -> Pattern:
    """The geometry of `subject.smooth`, which lives as long as the subject does."""
    if subject not in _patterns:
        _patterns[subject] = Pattern(subject.smooth)
    return _patterns[subject]


def needs_denoising(subject: Subject, name: str, similarity: Array) -> bool:
    """Whether a periodic field carries white noise, which lifts lag 0 above the next two's line.

    `similarity` is that of the field in `subject.grid`.
    """
    if similarity.size < 3 or not 1 - (2 * similarity[1] - similarity[2]) > MAX_NOISE_SHARE:
        return False
    spacing = subject.field_spacing(name) or 0
    return spacing >= MIN_SPACING_TO_DENOISE * subject.grid.sheet.pixel_size


def obstacle(subject: Subject, *names: str) -> str | None:
    """Why the geometry of these fields together cannot be measured; None if it can."""
    for name in names:
        if reason := subject.lacks(name):
            return reason
    shared = np.all([subject.smooth.valid(name) for name in names], axis=0)
    if (shared[1:, 1:] & shared[:-1, 1:] & shared[1:, :-1] & shared[:-1, :-1]).sum() < MIN_CELLS:
        return "too few neighboring units have a value"
    return None


def block_ratio(totals: Array, weights: Array, scale: float, **options: Any) -> Measure:
    """Σ totals / Σ weights, with an interval from leaving out blocks. `scale` is in pixels."""
    short = min(weights.shape)
    step = -(-short // max(round(short / (BLOCK_SIDE * scale)), 1))
    sums = np.column_stack(
        [sum_blocks(image.astype(np.float32), step).ravel() for image in (totals, weights)]
    )
    return jackknife(sums[sums[:, 1] > 0].astype(np.float64), np.divide, **options)


def paired_measure(pairing: Pairing, test: ShiftTest, scale: float, unit: str = "") -> Measure:
    """A pairing's mean, with its interval and its chance level."""
    totals = pairing.scores * pairing.weights
    return block_ratio(totals, pairing.weights, scale, chance=test.chance, p=test.p, unit=unit)


def bounded(measure: Measure, least: float, most: float = np.inf) -> Measure:
    """The measure with its interval cut to the values that it can take."""
    if measure.low is None or measure.high is None:
        return measure
    return replace(measure, low=max(measure.low, least), high=min(measure.high, most))
