"""Every unit's tuning curves and trial noise, from one pass through the responses."""

from dataclasses import dataclass

import numpy as np

from ...core import Array, CortexmapError, Responses
from ..moments import CenteredReader, Moments
from ..repeats import rows_of_each
from .design import Design, read_design
from .opposites import Opposites
from .trials import Trials

_PHASE_LOCKED = 3
"""A response that is never negative has a first harmonic of at most twice its mean."""


@dataclass(frozen=True, eq=False)
class Curves:
    """Arrays whose last axis is the units."""

    by_factor: dict[str, Array]
    """(levels, units), as departures from `level`."""
    level: Array
    """The mean response, less the response to blanks if there are any."""
    resolution: Array
    """The smallest difference in a curve that is more than rounding."""
    moments: Moments
    noise: Array | None
    """The variance among repeats of one stimulus; None without repeats."""
    noise_freedom: int
    half_differences: dict[str, Array]
    """Like `by_factor`: half the difference between two halves of the repeats. Empty without."""
    common_noise: float
    """The variance among repeats of the mean over all units, as from a flickering light."""
    had_drift: bool
    """Whether a drift over the trials, or the runs' offsets, were taken out."""
    phase_locked: Array
    """True where the curves are of the response's amplitude over phase, not of its mean."""
    direction_p: float | None
    """That of the swaps of opposite directions' trials; None without enough of them."""

    @property
    def alive(self) -> Array:
        return self.moments.alive


class CurveReader:
    """Give `read` each run of units in turn, so that several readers can share one pass."""

    def __init__(self, responses: Responses, *, test_directions: bool) -> None:
        design = _design_of(responses)
        self.responses, self.design, size = responses, design, responses.sheet.size
        weights = np.vstack([one.weights for one in design.factors.values()]).astype(np.float32)
        self._weights, self._cycles = weights, _cycles(design)
        self._curves = np.empty((len(weights), size), np.float32)
        self._blank, self._locked = np.zeros(size, np.float32), np.zeros(size, bool)
        repeated = design.condition.max() + 1 < responses.stimulus_count
        self._trials = Trials(design, responses.stimuli, weights, size) if repeated else None
        tested = test_directions and "direction" in design.factors
        # As recorded, and with any drift taken out.
        self._swaps = [Opposites(design, responses.sheet) for _ in range(2 * tested)]
        self._reader = CenteredReader(responses)

    def read(self, units: slice, values: Array) -> None:
        """The (stimuli, units) `values` are changed."""
        run, blank = self._reader.center(units, values), self.design.blank
        deviation = self._reader.moments.deviation[units]
        if self._swaps:
            self._swaps[0].read(run)
        if self._trials:
            self._trials.fill(run)
        self._curves[:, units] = self._weights @ run.values
        self._blank[units] = run.values[blank].sum(axis=0) / max(blank.sum(), 1)
        if self._cycles:
            self._locked[units] = _use_amplitudes(
                self._curves[:, units], run.values, deviation, self._weights, self._cycles
            )
        if self._trials:
            self._trials.read(run, deviation > 0)
        if self._swaps:
            self._swaps[1].read(run)

    def curves(self) -> Curves:
        """Once every unit was read."""
        self._reader.require_alive()
        design, trials, swaps, locked = self.design, self._trials, self._swaps, self._locked
        drift, moments = trials.drift if trials else None, self._reader.moments
        curves = self._curves if drift is None else self._curves - drift * ~locked
        level = -self._blank if design.blank.any() else moments.mean.astype(np.float32)
        cuts = np.cumsum([len(factor.levels) for factor in design.factors.values()])[:-1]
        halves = np.split(trials.half_difference, cuts) if trials and trials.has_halves else []
        return Curves(
            by_factor=dict(zip(design.factors, np.split(curves, cuts), strict=True)),
            level=np.where(locked, 0, level),
            resolution=2e-7 * np.abs(moments.mean) + 1e-5 * moments.deviation,
            moments=moments,
            noise=trials.noise if trials else None,
            noise_freedom=trials.freedom if trials else 0,
            half_differences=dict(zip(design.factors, halves, strict=False)),
            common_noise=trials.common_noise if trials else 0,
            had_drift=drift is not None,
            phase_locked=locked,
            direction_p=swaps[drift is not None].p() if swaps and not locked.any() else None,
        )


def _design_of(responses: Responses) -> Design:
    design = read_design(responses.stimuli, responses.stimulus_count)
    if not design.factors:
        raise CortexmapError(
            "Preferences need stimuli that vary in orientation (three or more), spatial_frequency, "
            f"color or eye, and these have {', '.join(responses.stimuli) or 'no labels'}. Extract "
            "with `stimuli='gratings'`, import with a table in `stimuli=`, or use `analyze_it()`."
        )
    return design


def _cycles(design: Design) -> list[tuple[Array, Array]]:
    """For each grating, its rows and the fit of a sinusoid over phase; none with too few phases."""
    cycles = []
    for rows in rows_of_each(design.grating):
        phase = np.radians(design.phase[rows])
        if np.isfinite(phase).all() and len(np.unique(phase)) > 2:
            basis = np.column_stack([np.ones_like(phase), np.cos(phase), np.sin(phase)])
            cycles.append((rows, np.linalg.pinv(basis)[1:].astype(np.float32)))
    covered = sum(len(rows) for rows, _ in cycles)
    return cycles if covered >= 0.9 * design.used.sum() else []


def _use_amplitudes(
    curves: Array,
    values: Array,
    deviation: Array,
    weights: Array,
    cycles: list[tuple[Array, Array]],
) -> Array:
    """Replace, in place, the curves of linear units, whose mean over phase shows no tuning."""
    locked = np.zeros(values.shape[1], bool)
    # Only a curve that is flatter than noise would leave it is worth a closer look.
    flat = 0.5 * np.linalg.norm(weights - weights.mean(axis=0)) / np.sqrt(len(weights))
    spread = curves.std(axis=0, dtype=float)
    units = np.flatnonzero(spread < flat * deviation)
    if units.size == 0:
        return locked
    values = values[:, units]
    amplitudes = np.array([np.hypot(*(fit @ values[rows])) for rows, fit in cycles])
    by_phase = np.column_stack([weights[:, rows].sum(axis=1) for rows, _ in cycles]) @ amplitudes
    better = by_phase.std(axis=0, dtype=float) > _PHASE_LOCKED * spread[units]
    curves[:, units[better]] = by_phase[:, better]
    locked[units[better]] = True
    return locked
