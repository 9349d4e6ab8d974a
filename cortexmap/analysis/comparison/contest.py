"""A subject and one ensemble, measured like for like."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core import Array, FeatureMap
from ...measures.pattern import Pattern
from ..v1.signature import Statistic, statistics_for
from .ensemble import Ensemble
from .frame import Frame
from .inference import ALPHA, Placement, place
from .specimen import Specimen

MIN_DEFINED = 0.75
"""The share of an ensemble's windows in which a measure must have a value."""
MIN_RESOLUTION_TO_BLUR = 2.25
EFFECT_OF_BLUR = 0.015


@dataclass(frozen=True, eq=False)
class Contest:
    ensemble: Ensemble
    frame: Frame
    names: list[str]
    values: Array
    """The subject's, one for each of the measures in `names`."""
    placement: Placement
    undefined: list[str]
    """Measures that the windows were too small to give."""
    subject_window: FeatureMap
    example: FeatureMap

    @property
    def ruled_out_by(self) -> list[str]:
        """The strongest evidence comes first."""
        order = np.argsort(-np.abs(self.placement.z))
        return [self.names[index] for index in order if self.placement.p[index] < ALPHA]


class Judge:
    """Holds one subject in one frame, and measures it once for each set of shared fields."""

    def __init__(self, subject: Specimen, frame: Frame, *, strengths: bool) -> None:
        self.subject, self.frame, self.strengths = subject, frame, strengths
        self._measured: dict[frozenset[str], tuple[list[FeatureMap], Array]] = {}

    def contest(self, ensemble: Ensemble, rng: np.random.Generator) -> Contest | None:
        """None if no measure is defined for both."""
        fields = frozenset(ensemble.fields & set(self.subject.features.fields))
        statistics = [one for one in statistics_for(fields) if self._applies(one)]
        if fields not in self._measured:
            windows = self.frame.subject_windows(self.subject, fields)
            self._measured[fields] = windows, _measure(windows, statistics)
        windows, own = self._measured[fields]
        theirs = self.frame.ensemble_windows(ensemble, windows, rng)
        samples = _measure(theirs, statistics)
        usable = np.isfinite(own).any(axis=0) & (np.isfinite(samples).mean(axis=0) >= MIN_DEFINED)
        if not usable.any():
            return None
        names = np.array([one.name for one in statistics])
        values = np.nanmean(own[:, usable], axis=0)
        placement = place(
            values,
            samples[:, usable],
            independent=self.frame.independent_windows(ensemble),
            tolerances=np.array([self._tolerance(one) for one in statistics])[usable],
            rooted=np.array([one.of_counts for one in statistics])[usable],
        )
        kept, undefined = names[usable].tolist(), names[~usable].tolist()
        return Contest(
            ensemble, self.frame, kept, values, placement, undefined, windows[0], theirs[0]
        )

    def _applies(self, statistic: Statistic) -> bool:
        filtered_away = statistic.of_detail and self.subject.denoised
        return not filtered_away and (self.strengths or not statistic.of_strength)

    def _tolerance(self, statistic: Statistic) -> float:
        """Coarse pixels escape the blur that finer maps get, which weakens their preferences."""
        coarse = statistic.of_strength and self.frame.resolution < MIN_RESOLUTION_TO_BLUR
        return statistic.tolerance + coarse * EFFECT_OF_BLUR


def _measure(windows: Sequence[FeatureMap], statistics: Sequence[Statistic]) -> Array:
    patterns = map(Pattern, windows)
    return np.array([[one.measure(pattern) for one in statistics] for pattern in patterns])
