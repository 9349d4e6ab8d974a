"""A map and one ensemble measured like for like, and the order of such contests."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from ...core import Array, FeatureMap
from ...core.stats import holm, student_margin, student_p
from ..v1.signature import FIELDS, Statistic, statistics_for
from .ensemble import Ensemble
from .frame import Frame
from .sampling import STATES, measure, sample
from .specimen import RULERS, Specimen

ALPHA = 0.01
"""A corrected p below this rules a model out."""
MIN_DEFINED = 0.75
"""The share of an ensemble's windows in which a measure must have a value."""
TAILS = 4
"""Student's degrees of freedom in a likelihood: few, as maps over a range are far from normal."""


@dataclass(frozen=True, eq=False)
class Standing:
    """One entry for each measure, and one `score` for them all."""

    mean: Array
    low: Array
    high: Array
    """`low` and `high` bound 95% of single windows."""
    z: Array
    p: Array
    """Corrected for the number of tests, and 1 for a measure that is not tested."""
    costs: Array
    """Minus the log likelihood of each measure, given those before it, up to a constant."""
    score: float
    """The Mahalanobis distance per measure: about 1 for a member, and more for a stranger."""


def place(
    values: Array,
    samples: Array,
    *,
    independent: int,
    floors: Array,
    rooted: Array,
    tested: Array,
) -> Standing:
    """`samples` is (windows, measures), NaN where undefined, from `independent` separate areas.

    The measures marked in `rooted` are tested as square roots. `floors` are then added to the
    standard deviations in quadrature.
    """
    plain_mean = np.nanmean(samples, axis=0)
    values, samples = _evened(values, rooted), _evened(samples, rooted)
    mean = np.nanmean(samples, axis=0)
    spread = np.hypot(np.nanstd(samples, axis=0, ddof=1), floors)
    z = (values - mean) / spread
    # The mean and the spread are themselves estimates, so a new member follows Student's t.
    widening, freedom = np.sqrt(1 + 1 / independent), independent - 1
    p = np.nan_to_num(holm(np.where(tested, student_p(z / widening, freedom), np.nan)), nan=1)
    reach = student_margin(widening * spread, freedom)
    standard = np.nan_to_num((samples - mean) / spread)
    correlation = standard.T @ standard / (len(samples) - 1)
    # With few windows to a measure, raw correlations would invent directions without scatter.
    correlation *= independent / (independent + values.size)
    np.fill_diagonal(correlation, 1)
    factor = np.linalg.cholesky(correlation)
    surprises = np.linalg.solve(factor, z) ** 2
    costs = (TAILS + 1) / 2 * np.log1p(surprises / TAILS) + np.log(spread * np.diag(factor))
    ends = mean - reach, mean + reach
    low, high = (np.where(rooted, np.maximum(end, 0) ** 2, end) for end in ends)
    return Standing(plain_mean, low, high, z, p, costs, float(np.sqrt(surprises.mean())))


def _evened(values: Array, rooted: Array) -> Array:
    return np.where(rooted, np.sqrt(np.abs(values)), values)


@dataclass(frozen=True, eq=False)
class Contest:
    ensemble: Ensemble
    frame: Frame
    names: list[str]
    values: Array
    """The subject's, one for each of the measures in `names`."""
    standing: Standing
    state: str
    """Of `STATES`, the one in which the ensemble is more like the subject."""
    undefined: list[str]
    """Measures that the windows were too small to give."""
    subject_window: FeatureMap
    example: FeatureMap

    @property
    def ruled_out_by(self) -> list[str]:
        """The strongest evidence comes first."""
        order = np.argsort(-np.abs(self.standing.z))
        return [self.names[index] for index in order if self.standing.p[index] < ALPHA]


@dataclass(frozen=True, eq=False)
class Evidence:
    """The statistics that both a subject and an ensemble define."""

    statistics: list[Statistic]
    values: Array
    """The subject's: (state, statistic)."""
    samples: Array
    """As in `Samples`."""
    undefined: list[str]
    subject_window: FeatureMap
    examples: list[FeatureMap]


class Judge:
    """Holds one subject in one frame, and measures it once for each set of shared fields."""

    def __init__(self, subject: Specimen, frame: Frame, *, strengths: bool, seed: int) -> None:
        self.subject, self.frame, self.strengths, self.seed = subject, frame, strengths, seed
        self._measured: dict[frozenset[str], tuple[list[FeatureMap], Array]] = {}

    def evidence(self, ensemble: Ensemble, more: Sequence[Statistic] = ()) -> Evidence | None:
        """None if no measure is defined for both. Those in `more` are taken too, and come last."""
        fields = frozenset(ensemble.fields & set(self.subject.features.fields))
        # In this order, the costs of those that all rivals face do not depend on the others.
        statistics = sorted(
            filter(self._applies, statistics_for(fields)),
            key=lambda one: (one.of_strength, one.fields != (self.frame.ruler,)),
        )
        statistics += more
        if fields not in self._measured:
            self._measured[fields] = self._measure(fields, statistics)
        windows, own = self._measured[fields]
        samples = sample(ensemble, self.frame, windows, statistics, self.seed)
        defined = np.isfinite(samples.values).mean(axis=1).min(axis=0) >= MIN_DEFINED
        usable = np.isfinite(own).any(axis=1).all(axis=0) & defined
        if not usable.any():
            return None
        return Evidence(
            list(compress(statistics, usable)),
            np.nanmean(own[..., usable], axis=1),
            samples.values[..., usable],
            [one.name for one in compress(statistics, ~usable)],
            windows[0],
            samples.examples,
        )

    def contest(self, ensemble: Ensemble) -> Contest | None:
        """The ensemble is ruled out only if it is in both states."""
        if (found := self.evidence(ensemble)) is None:
            return None
        independent = self.frame.independent_windows(ensemble)
        rooted = np.array([one.of_counts for one in found.statistics])
        tested = np.array([not one.of_strength for one in found.statistics])
        standings = [
            place(
                values,
                samples,
                independent=independent,
                floors=self._floors(found, rooted, independent),
                rooted=rooted,
                tested=tested,
            )
            for values, samples in zip(found.values, found.samples, strict=True)
        ]
        best = min(standings, key=lambda one: (one.p.min() < ALPHA, one.costs.sum()))
        state = standings.index(best)
        return Contest(
            ensemble,
            self.frame,
            [one.name for one in found.statistics],
            found.values[state],
            best,
            STATES[state],
            found.undefined,
            found.subject_window,
            found.examples[state],
        )

    def _measure(
        self, fields: frozenset[str], statistics: Sequence[Statistic]
    ) -> tuple[list[FeatureMap], Array]:
        """The subject's windows, and their values as (state, window, statistic).

        A blur is weighted by selectivity, which lets its scale into the angles. So to meet maps
        as measured, the angles are taken again without it.
        """
        windows = self.frame.subject_windows(self.subject, fields)
        values = np.array([measure(windows, statistics)] * len(STATES))
        if "selectivity" in fields:
            bare = self.frame.subject_windows(self.subject, fields - {"selectivity"})
            free = ["selectivity" not in one.fields for one in statistics]
            values[-1][:, free] = measure(bare, list(compress(statistics, free)))
        return windows, values

    def _applies(self, statistic: Statistic) -> bool:
        lost = statistic.of_detail and self.subject.noisy
        return not lost and (self.strengths or not statistic.of_strength)

    def _floors(self, found: Evidence, rooted: Array, independent: int) -> Array:
        """The scatter that these few windows could have missed.

        That is one more window as scattered as a measured one, and for counts one more event.
        """
        flawed = _evened(found.samples[-1], rooted)
        mean, unseen = np.nanmean(flawed, axis=0), np.nanvar(flawed, axis=0) / independent
        event = 1 / max(found.subject_window.valid(self.frame.ruler).sum(), 1)
        step = np.where(rooted, np.sqrt(mean**2 + event) - mean, np.finfo(np.float32).eps)
        declared = np.array([one.tolerance for one in found.statistics])
        floors: Array = np.sqrt(unseen + step**2 + declared**2)
        return floors


def ranked(contests: Collection[Contest]) -> tuple[list[Contest], list[float]]:
    """Best first, and the log odds of each against the first: NaN if it lacks the first's ruler.

    No model gains by lacking a field. Those that lack the ruler come last, and a rejection
    counts here only if it rests on a measure that all the rivals face.
    """
    order: list[Contest] = []
    odds: list[float] = []
    for ruler in RULERS:
        if not (rivals := [one for one in contests if one.frame.ruler == ruler]):
            continue
        common = set.intersection(*(set(one.names) for one in rivals))
        costs = _total_costs(rivals)
        rejected = np.array([bool(common & {*one.ruled_out_by}) for one in rivals])
        places = np.lexsort((costs, rejected))
        odds += [np.nan if order else costs[places[0]] - costs[index] for index in places]
        order += [rivals[index] for index in places]
    return order, odds


def _total_costs(rivals: Sequence[Contest]) -> Array:
    """For a measure that it does not face, a model pays the median of those that do.

    So does a model that needs flaws for the strength of preferences, whose scale is then unknown.
    """
    costs = [dict(zip(one.names, one.standing.costs, strict=True)) for one in rivals]
    names = dict.fromkeys(name for one in rivals for name in one.names)
    table = np.array([[one.get(name, np.nan) for name in names] for one in costs])
    scaled = {one.name for one in statistics_for(FIELDS) if one.of_strength}
    moot = np.outer([one.state != STATES[0] for one in rivals], [name in scaled for name in names])
    totals: Array = np.where(np.isnan(table) | moot, np.nanmedian(table, axis=0), table).sum(axis=1)
    return totals
