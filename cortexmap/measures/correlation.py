"""The mean correlation between units by their distance, and numbers that sum up such curves."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..core import Array, FeatureMap, Responses
from .moments import Moments, unit_moments, z_scores
from .pairs import Pairs, pairs_by_distance
from .repeats import (
    first_of_each,
    images_of,
    is_repeated,
    lies_within,
    numbered,
    of_rows,
    rows_of_each,
    runs_of,
)
from .trial_means import TrialMeans

STIMULUS_GROUPS = 10
MAX_MAP_BINS = 2048**2
_PROBED_UNITS = 128
_ROUNDING = 1e-10
"""Less of a unit's variance than this is the error of single precision."""
MIN_FITTED_BINS = 4
SMOOTHNESS_BINS = 9


@dataclass(frozen=True, eq=False)
class Correlations:
    """The mean Pearson r in each bin of `pairs`."""

    pairs: Pairs
    mean: Array
    spread: float
    """The standard deviation of r among all pairs."""
    replicates: Array
    """(groups, bins): the means without each group of stimuli in turn. There may be no group."""
    flukes: Array | None = None
    """Only for a signal correlation, (groups, bins): as large as each group's error from noise."""
    fluke_spread: float = 0.0
    """The part of the `spread` that is due to noise."""
    noise: "Correlations | None" = None
    """Beside a signal correlation: that of the trials about their stimulus's mean, if they vary."""

    @property
    def overall(self) -> float:
        """The mean over all pairs, which is what every bin would hold with positions shuffled."""
        return float(np.average(self.mean, weights=self.pairs.count))


def correlation_by_distance(
    responses: Responses,
    *,
    stimulus: Array | None = None,
    moments: Moments | None = None,
    seed: int | np.random.Generator = 0,
) -> Correlations:
    """The mean correlation by distance, over every pair of units whose responses vary.

    Parameters
    ----------
    responses : Responses
    stimulus : array of int, optional
        A number for each row, shared by repeats. By default it is read from the stimulus table,
        and blanks among gratings are left out.
    moments : Moments, optional
        Those of an earlier pass, which saves reading the responses once more.
    seed : int or Generator
        It only groups stimuli for the intervals.

    Returns
    -------
    Correlations
        With distances in the sheet's length unit. Where most rows are repeats, its `mean` is the
        signal correlation: the r between different halves' means, stepped up to all repeats. Its
        `noise` is then the r of the trials about their means. Otherwise it is the r over all rows.
    """
    if stimulus is None:
        stimulus, blank = _stimulus_of_each(responses)
        if blank.any():
            # All units that respond share their rise from the blank, whatever their tuning.
            responses, stimulus = of_rows(responses, np.flatnonzero(~blank)), stimulus[~blank]
            # Trials are scaled afresh, so they need no further pass.
            moments = replace(moments, scores=None) if moments and is_repeated(stimulus) else None
    rng, count = np.random.default_rng(seed), responses.stimulus_count
    moments, stimulus = moments or unit_moments(responses), numbered(stimulus)
    run = next(iter(runs_of(responses.stimuli).values()), None)
    if is_repeated(stimulus):
        return _Trials(responses, moments, stimulus, run).correlations(rng)
    units = _Units(responses, moments.alive, rng)
    groups = _grouped(stimulus if run is None else run, rng, most=count // 2)
    return units.pearson(enumerate(z_scores(responses, moments, range(count))), groups, count)


def _stimulus_of_each(responses: Responses) -> tuple[Array, Array]:
    """A number for each row, and whether it is a blank among gratings."""
    # Here, so that `analyze it` starts without the tuning package and the filters that it needs.
    from .tuning.design import read_design

    stimuli, count = responses.stimuli, responses.stimulus_count
    if "orientation" in stimuli or "category" not in stimuli:
        design = read_design(stimuli, count)
        if design.factors:
            return design.condition, design.blank
    return images_of(stimuli, count), np.zeros(count, bool)


def _grouped(numbers: Array, rng: np.random.Generator, most: int = STIMULUS_GROUPS) -> list[Array]:
    """The rows in random groups, keeping those with one number together."""
    rows = rows_of_each(numbered(numbers))
    count = max(min(STIMULUS_GROUPS, len(rows), most), 1)
    groups = np.array_split(rng.permutation(len(rows)), count)
    return [np.concatenate([rows[one] for one in group]) for group in groups]


class _Units:
    """The pairs among some units, and a few of those units for the spread of r."""

    def __init__(self, responses: Responses, kept: Array, rng: np.random.Generator) -> None:
        self.count = int(kept.sum())
        self.pairs = pairs_by_distance(responses.sheet, np.flatnonzero(kept))
        self.probed = rng.choice(self.count, min(self.count, _PROBED_UNITS), replace=False)

    def pearson(
        self, patterns: Iterable[tuple[int, Array]], groups: list[Array], total: float
    ) -> Correlations:
        """From each row's pattern, and `groups` of rows. Each unit's squares sum to `total`."""
        group_of = {row: number for number, rows in enumerate(groups) for row in rows}
        probes, energy = [], np.zeros(len(groups))

        def watched() -> Iterator[tuple[int, Array]]:
            for row, scores in patterns:
                probes.append(scores[self.probed])
                energy[group_of[row]] += float(scores @ scores) / self.count
                yield group_of[row], scores

        sums = self.pairs.products_by_group(watched(), len(groups))
        mean, replicates = self.means(sums / total, energy / total)
        matrix = np.array(probes).T @ np.array(probes) / total
        return Correlations(self.pairs, mean, _spread(matrix), replicates)

    def means(self, sums: Array, shares: Array) -> tuple[Array, Array]:
        """From each group's sums of r, and its share of the variance: all, and all but each."""
        means = sums / self.pairs.count
        # Without a group, r is normalized by the variance that the others leave.
        left = np.where(shares < 0.999, 1 - shares, np.nan)
        return np.clip(means.sum(axis=0), -1, 1), (means.sum(axis=0) - means) / left[:, None]


def _spread(matrix: Array) -> float:
    among = matrix[np.triu_indices(len(matrix), 1)]
    return float(among.std()) if among.size else 0.0


class _Trials:
    """The signal and noise correlations of the responses to repeated stimuli."""

    def __init__(
        self, responses: Responses, moments: Moments, stimulus: Array, run: Array | None
    ) -> None:
        self._responses, self._moments, self._run = responses, moments, run
        self._means = TrialMeans(responses, moments, stimulus)
        self._rows = self._means.rows
        self._centers, self._squares = np.zeros((2, 2, moments.alive.sum()))
        self._products, self._noise = np.zeros((2, moments.alive.sum()))
        for batch in self._means.batches():
            self._centers += batch.halves.sum(axis=1, dtype=float) / len(self._rows)
            self._squares += np.einsum("hsu,hsu->hu", batch.halves, batch.halves, dtype=float)
            self._products += np.einsum("su,su->u", *batch.halves, dtype=float)
            self._noise += batch.noise
        self._squares -= len(self._rows) * self._centers**2
        self._products -= len(self._rows) * self._centers.prod(axis=0)

    def correlations(self, rng: np.random.Generator) -> Correlations:
        varies = self._squares.min(axis=0) > _ROUNDING * len(self._rows)
        noisy = self._noise > _ROUNDING * self._responses.stimulus_count
        units = self._units(varies, rng)
        if units.count < 2:
            signal = Correlations(units.pairs, np.empty(0), 0, np.empty((0, 0)), np.empty(0))
        else:
            signal = self._signal(units, varies, rng)
        if noisy.sum() < 2:
            return signal
        units = units if np.array_equal(noisy, varies) else self._units(noisy, rng)
        return replace(signal, noise=self._among_residuals(units, noisy, rng))

    def _signal(self, units: _Units, kept: Array, rng: np.random.Generator) -> Correlations:
        """The Pearson r of one unit's means in one half with another's in the other half."""
        lengths = np.sqrt(self._squares[:, kept])
        gain = _step_up(self._products[kept] / lengths.prod(axis=0), len(self._rows))
        owner = np.repeat(np.arange(len(self._rows)), [rows.size for rows in self._rows])
        together = np.arange(len(self._rows))
        if self._run is not None and lies_within(owner, run := self._run[np.hstack(self._rows)]):
            together = run[first_of_each(owner)]
        sums, flukes, shares, probes = [], [], [], []
        for group in _grouped(together, rng):
            halves = self._means.halves(group)
            halves -= self._centers[:, None]
            first, second = halves.compress(kept, axis=2) / lengths[:, None].astype(np.float32)
            one, other, both = map(units.pairs.products, (first, second, first + second))
            sums.append(gain * (both - one - other) / 2)
            # The halves would have equal products but for noise, which moves `sums` as much.
            flukes.append(gain * (one - other) / 2 / units.pairs.count)
            shares.append((np.vdot(first, first) + np.vdot(second, second)) / 2 / units.count)
            probes.append([first[:, units.probed], second[:, units.probed]])
        mean, replicates = units.means(np.array(sums), np.array(shares))
        first, second = np.concatenate(probes, axis=1)
        spread = gain * _spread(first.T @ second + second.T @ first) / 2
        by_noise = gain * _spread(first.T @ first - second.T @ second) / 2
        return Correlations(units.pairs, mean, spread, replicates, np.array(flukes), by_noise)

    def _among_residuals(
        self, units: _Units, kept: Array, rng: np.random.Generator
    ) -> Correlations:
        """Its intervals leave out groups of whole runs, or else of whole stimuli."""
        if self._run is None:
            stimuli = _grouped(np.arange(len(self._rows)), rng)
            groups = [np.hstack([self._rows[one] for one in group]) for group in stimuli]
        else:
            groups = _grouped(self._run, rng)
        scale = (1 / np.sqrt(self._noise[kept])).astype(np.float32)
        chosen = slice(None) if kept.all() else np.flatnonzero(kept)
        patterns = ((row, residual[chosen] * scale) for row, residual in self._means.residuals())
        return units.pearson(patterns, groups, 1)

    def _units(self, kept: Array, rng: np.random.Generator) -> _Units:
        on_sheet = self._moments.alive.copy()
        on_sheet[on_sheet] = kept
        return _Units(self._responses, on_sheet, rng)


def _step_up(reliability: Array, stimuli: int) -> float:
    """Spearman and Brown's factor from r among halves to r among the means of all repeats.

    It is one number for the sheet: a unit's own would be correlated with its neighbors' noise.
    Each unit's `reliability`, the r between its halves, is weighted by itself, as its signal is.
    """
    adjusted_squares = 1 - (1 - reliability**2) * (stimuli - 1) / max(stimuli - 2, 1)
    typical = adjusted_squares.sum() / reliability.sum() if reliability.sum() > 0 else 0
    return float(2 / (1 + np.clip(typical, 0, 1)))


def orientation_correlation(features: FeatureMap) -> Correlations:
    """The mean of cos 2Δθ: the Pearson r of units with cosine tuning and these preferences."""
    units = np.flatnonzero(features.valid("orientation"))
    doubled = features.fields["orientation"].ravel()[units].astype(np.float32)
    doubled *= np.float32(np.pi / 90)
    pairs = pairs_by_distance(features.sheet, units, max_bins=MAX_MAP_BINS)
    mean = pairs.products(wave(doubled) for wave in (np.cos, np.sin)) / pairs.count
    # Over all pairs, the mean of cos kΔ is the squared length of the mean of exp(ikθ).
    probed = doubled[:: 1 + units.size // 100_000]
    first, second = (abs(np.exp(1j * harmonic * probed).mean()) ** 2 for harmonic in (1, 2))
    spread = float(np.sqrt(max((1 + second) / 2 - first**2, 0)))
    return Correlations(pairs, np.clip(mean, -1, 1), spread, np.empty((0, mean.size)))


@dataclass(frozen=True)
class Exponential:
    """amplitude * exp(-distance / length) + offset."""

    amplitude: float
    length: float
    offset: float
    r_squared: float
    bounded: bool
    """False if the best length lay at an end of the range that the distances can resolve."""

    def __call__(self, distance: Array) -> Array:
        values: Array = self.amplitude * np.exp(-distance / self.length) + self.offset
        return values


def fit_exponential(distance: Array, values: Array) -> Exponential:
    """Least squares with equal weights, on rising distances.

    The offset stays above both 0 and the lowest value, or a curve that is still falling at its
    end would be given any length at all.
    """
    shortest, longest = np.diff(distance).min() / 4, 3 * distance[-1]
    shortest = max(shortest, distance[0] / 8)
    low, high, steps = shortest, longest, np.linspace(0, 1, 64)
    lowest = min(values.min(), 0)
    for _ in range(3):
        lengths = low * (high / low) ** steps
        shapes = np.exp(-distance / lengths[:, None])
        centered = shapes - shapes.mean(axis=1, keepdims=True)
        slope = centered @ values / np.square(centered).sum(axis=1)
        offset = np.maximum(values.mean() - slope * shapes.mean(axis=1), lowest)
        above = values - offset[:, None]
        amplitude = (shapes * above).sum(axis=1) / np.square(shapes).sum(axis=1)
        errors = np.square(above - amplitude[:, None] * shapes).sum(axis=1)
        best = int(errors.argmin())
        length = float(lengths[best])
        low, high = lengths[max(best - 1, 0)], lengths[min(best + 1, 63)]
    total = float(values.var() * values.size)
    return Exponential(
        amplitude=float(amplitude[best]),
        length=length,
        offset=float(offset[best]),
        r_squared=1 - float(errors[best]) / total if total else 0.0,
        bounded=1.01 * shortest < length < 0.99 * longest,
    )


def halving_distance(distance: Array, similarity: Array, chance: float) -> float:
    """Where similarity, 1 at no distance, first falls halfway to `chance`; NaN if it never does."""
    known = np.isfinite(similarity)
    distance, excess = np.r_[0, distance[known]], np.r_[1, similarity[known]] - (1 + chance) / 2
    below = np.flatnonzero(excess < 0)
    if below.size == 0 or not chance < 1 - 1e-6:
        return np.nan
    around = [below[0], below[0] - 1]
    return float(np.interp(0, excess[around], distance[around]))


def smoothness(difference: Array) -> float:
    """TDANN's score of a curve of differences: (largest - first) / largest, without NaNs."""
    known = difference[np.isfinite(difference)]
    if known.size < 2 or known.max() <= 0:
        return np.nan
    return float(1 - known[0] / known.max())
