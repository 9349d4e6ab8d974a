"""Responses as departures from each unit's mean, which keeps float32 accurate on a baseline."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from ..core import Array, CortexmapError, Responses

Part = TypeVar("Part")
_CACHED_VALUES = 1_000_000
_READ_VALUES = 8_000_000
_HELD_VALUES = 2**26


@dataclass(frozen=True, eq=False)
class Moments:
    """Each unit's mean, and its standard deviation over stimuli."""

    mean: Array
    deviation: Array
    """Exactly 0 for a unit that is masked, never changes or has no value."""
    scores: Array | None = None
    """The standardized responses of all units, if they were kept to save reading them again."""

    @property
    def alive(self) -> Array:
        alive: Array = self.deviation > 0
        return alive


@dataclass(frozen=True, eq=False)
class UnitChunk:
    """A run of units, with their responses less their means. A missing response is the mean."""

    units: slice
    values: Array
    missing: Array | None
    """(stimuli, units), true where there was no finite response; None if there always was."""


class CenteredReader:
    """One pass through the responses, by units. `moments` is complete when the pass ends."""

    def __init__(self, responses: Responses, *, hold: bool = False) -> None:
        """With `hold`, responses that are few enough and complete are kept in `moments`."""
        self._responses, shape = responses, responses.values.shape
        held = np.empty(shape, np.float32) if hold and np.prod(shape) <= _HELD_VALUES else None
        self.moments = Moments(np.zeros(shape[1]), np.zeros(shape[1]), held)

    def __iter__(self) -> Iterator[UnitChunk]:
        for units, values in narrow_runs(self._responses):
            yield self.center(units, values.copy())
        self.require_alive()

    def center(self, units: slice, values: Array) -> UnitChunk:
        """One step of the pass, for a caller that reads the `values` itself. They are changed."""
        missing = _fill_missing(values)
        # Taking the first row off first makes a constant unit exactly zero.
        first = values[0].copy()
        values -= first
        rest = _column_means(values)
        values -= rest
        self.moments.mean[units] = first.astype(float) + rest
        deviation = root_mean_squares(values) * self._responses.sheet.mask.ravel()[units]
        self.moments.deviation[units] = deviation
        if missing is not None and missing[:, deviation > 0].any():
            self.moments = replace(self.moments, scores=None)
        if self.moments.scores is not None:
            scale = (1 / np.where(deviation > 0, deviation, np.inf)).astype(np.float32)
            np.multiply(values, scale, out=self.moments.scores[:, units])
        return UnitChunk(units, values, missing)

    def require_alive(self) -> None:
        if not self.moments.alive.any():
            raise CortexmapError(
                f"None of the {self.moments.alive.size:,} units is valid: each is masked, not a "
                "number or constant. Check the responses and their mask."
            )


def narrow_runs(responses: Responses) -> Iterator[tuple[slice, Array]]:
    """Runs of units, with views of their responses.

    Disks give wide runs fastest, and the processor's cache holds only narrow ones.
    """
    if (count := responses.stimulus_count) < 2:
        raise CortexmapError(f"There are responses to {count} stimuli; at least 2 are needed.")
    width = max(_CACHED_VALUES // count, 256)
    for units, wide in _read_ahead(responses, responses.by_units(_READ_VALUES // 2)):
        for start in range(0, wide.shape[1], width):
            values = wide[:, start : start + width]
            yield slice(units.start + start, units.start + start + values.shape[1]), values


def unit_moments(responses: Responses, *, hold: bool = False) -> Moments:
    """The moments alone, for a caller that has no other use for the pass."""
    reader = CenteredReader(responses, hold=hold)
    for _ in reader:
        pass
    return reader.moments


def z_scores(
    responses: Responses, moments: Moments, stimuli: Iterable[int], *, missing: float = 0
) -> Iterator[Array]:
    """For each of these stimuli, the standardized responses of the units that are alive.

    They may be views of `moments`, and must not be changed.
    """
    units = slice(None) if moments.alive.all() else np.flatnonzero(moments.alive)
    if moments.scores is not None:
        yield from (moments.scores[row][units] for row in stimuli)
        return
    mean, scale = moments.mean[units], (1 / moments.deviation[units]).astype(np.float32)
    coarse = mean.astype(np.float32)
    remainder = (mean - coarse).astype(np.float32)
    most = max(_CACHED_VALUES // responses.sheet.size, 1)
    runs = (np.asarray(responses.values[run], np.float32) for run in _as_slices(stimuli, most))
    for values in _read_ahead(responses, chain.from_iterable(runs), most):
        scores = values[units] - coarse
        scores -= remainder
        scores *= scale
        complete = np.isfinite(np.vdot(scores, scores))
        yield scores if complete else np.where(np.isfinite(scores), scores, np.float32(missing))


def z_score_batches(
    responses: Responses, moments: Moments, stimuli: Iterable[int], size: int = 64
) -> Iterator[tuple[slice, Array]]:
    """`z_scores` as (at most `size`, units) arrays, each with its place among the `stimuli`."""
    return in_batches(z_scores(responses, moments, stimuli), size)


def in_batches(patterns: Iterator[Array], size: int = 64) -> Iterator[tuple[slice, Array]]:
    start = 0
    while batch := list(islice(patterns, size)):
        yield slice(start, start + len(batch)), np.array(batch, np.float32)
        start += len(batch)


def _as_slices(rows: Iterable[int], longest: int) -> Iterator[slice]:
    """The same rows in the same order. Those that follow each other are read faster together."""
    numbers = np.fromiter(rows, np.intp)
    for run in np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1):
        for start in run[::longest].tolist():
            yield slice(start, min(start + longest, int(run[-1]) + 1))


def _read_ahead(responses: Responses, parts: Iterator[Part], count: int = 1) -> Iterator[Part]:
    """Verifying stored responses takes as long as using them, so a thread keeps `count` ahead."""
    if isinstance(responses.values, np.ndarray):
        yield from parts
        return
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(list, islice(parts, count))
        while batch := coming.result():
            coming = reader.submit(list, islice(parts, count))
            yield from batch


def _column_means(values: Array) -> Array:
    means: Array = np.full(len(values), 1 / len(values), np.float32) @ values
    return means


def root_mean_squares(values: Array) -> Array:
    """Of each column of a float32 matrix."""
    with np.errstate(over="ignore"):
        squares = np.einsum("su,su->u", values, values).astype(float)
    # Responses in very small or very large units have squares outside float32's range.
    extreme = np.flatnonzero((squares < 1e-30) | (squares > 1e30))
    squares[extreme] = np.square(values[:, extreme], dtype=float).sum(axis=0)
    roots: Array = np.sqrt(squares / len(values))
    return roots


def _fill_missing(values: Array) -> Array | None:
    with np.errstate(invalid="ignore"):
        if np.isfinite(_column_means(values)).all():
            return None
    missing: Array = ~np.isfinite(values)
    values[missing] = 0
    known = np.maximum(len(values) - missing.sum(axis=0), 1)
    np.copyto(values, values.sum(axis=0, dtype=float) / known, where=missing, casting="unsafe")
    return missing
