"""The one resolution and window in which a subject and its ensembles are all measured."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from ...core import CortexmapError, FeatureMap, Sheet
from .ensemble import Ensemble
from .flaws import Flaws
from .specimen import Specimen

MAX_RESOLUTION = 2.5
"""Pixels to a half distance: about 12 to a column spacing."""
MAX_SIDE = 128
MIN_SIDE = 4
SUBJECT_WINDOWS = 9
ENSEMBLE_WINDOWS = 32
MIN_INDEPENDENT = 8
"""Windows that do not overlap. Fewer say too little about an ensemble's scatter."""
MIN_SHRUNK_SIDE = 6
"""In half distances: a window is not cut below this to find more of them."""
RUNGS = 8
"""To an octave, on the ladder of half distances."""


def _on_ladder(half_distance: float) -> float:
    """Within 4.4% of itself. Maps of one shape then share a few frames, and so their samples."""
    rung = round(RUNGS * np.log2(half_distance / MAX_RESOLUTION))
    return float(MAX_RESOLUTION * 2 ** (rung / RUNGS))


@dataclass(frozen=True)
class Frame:
    ruler: str
    """The field whose half distance is the unit of length."""
    resolution: float
    """Pixels to a half distance."""
    shape: tuple[int, ...]

    @classmethod
    def shared_by(cls, subject: Specimen, ensembles: Sequence[Ensemble], ruler: str) -> Self:
        """The coarsest of their resolutions, and the smallest of their extents.

        An ensemble's extent is its lower quartile, or one odd map would cost everyone's power.
        """
        halves = [[one.half_distances[ruler] for one in each.members] for each in ensembles]
        typical = (float(np.median(half)) for half in halves)
        resolution = _on_ladder(min(MAX_RESOLUTION, subject.half_distances[ruler], *typical))
        frame = cls(ruler, resolution, (MAX_SIDE, MAX_SIDE))
        extents = ([frame.extent_of(one) for one in each.members] for each in ensembles)
        quartiles = (np.quantile(each, 0.25, axis=0, method="lower") for each in extents)
        sides = np.array([frame.shape, frame.extent_of(subject), *quartiles]).min(axis=0)
        frame = replace(frame, shape=tuple(sides.tolist()))
        for ensemble in ensembles:
            while frame.independent_windows(ensemble) < MIN_INDEPENDENT:
                longest = max(frame.shape) - 1
                if longest < max(MIN_SHRUNK_SIDE * resolution, MIN_SIDE):
                    raise CortexmapError(
                        f"The ensemble {ensemble.name} has {len(ensemble.members)} small map(s), "
                        f"too little to show its scatter. Simulate {MIN_INDEPENDENT} or more, "
                        "each from its own seed."
                    )
                frame = replace(frame, shape=tuple(min(side, longest) for side in frame.shape))
        return frame

    @property
    def sides(self) -> tuple[float, ...]:
        """Rows and columns, in half distances."""
        return tuple(side / self.resolution for side in self.shape)

    def step_of(self, specimen: Specimen) -> float:
        return _on_ladder(specimen.half_distances[self.ruler]) / self.resolution

    def extent_of(self, specimen: Specimen) -> tuple[int, ...]:
        """The specimen's shape at this resolution."""
        return tuple(int((side - 1) / self.step_of(specimen)) + 1 for side in specimen.shape)

    def independent_windows(self, ensemble: Ensemble) -> int:
        tiles = (
            np.floor_divide(self.extent_of(one), self.shape).prod() for one in ensemble.members
        )
        return min(int(sum(tiles)), self._draws(ensemble))

    def subject_windows(self, subject: Specimen, fields: Collection[str]) -> list[FeatureMap]:
        """Windows spread over the subject, where its mask leaves the most units."""
        valid = subject.features.valid(self.ruler)
        step = self.step_of(subject)
        spans = [int(step * (side - 1)) + 1 for side in self.shape]
        starts = (
            np.linspace(0, room, min(round(room / span * 1.5) + 1, 12)).astype(int).tolist()
            if room > span / 3
            else [room // 2]
            for room, span in zip(self._room(subject), spans, strict=True)
        )
        corners = list(product(*starts))
        filled = np.array([valid[y : y + spans[0], x : x + spans[1]].mean() for y, x in corners])
        full = np.flatnonzero(filled >= 0.8 * filled.max())
        chosen = full[np.linspace(0, full.size - 1, min(full.size, SUBJECT_WINDOWS)).astype(int)]
        return [self._window(subject, corners[index], fields) for index in chosen]

    def ensemble_windows(
        self,
        ensemble: Ensemble,
        like: Sequence[FeatureMap],
        rng: np.random.Generator,
        *,
        flawed: bool,
    ) -> list[FeatureMap]:
        """Windows at random places, with the fields and the gaps of the subject's own."""
        windows, count = [], self._draws(ensemble)
        experiments = Flaws.draw(rng, self.resolution, count) if flawed else [None] * count
        for draw, flaws in enumerate(experiments):
            member, model = ensemble.members[draw % len(ensemble.members)], like[draw % len(like)]
            corner = tuple(rng.integers(0, self._room(member), endpoint=True).tolist())
            window = self._window(member, corner, model.fields, flaws)
            for name, values in window.fields.items():
                values[np.isnan(model.fields[name])] = np.nan
            windows.append(window)
        return windows

    def _draws(self, ensemble: Ensemble) -> int:
        return max(ENSEMBLE_WINDOWS, len(ensemble.members))

    def _room(self, specimen: Specimen) -> list[int]:
        spans = self.step_of(specimen) * (np.array(self.shape) - 1)
        return [max(int(room), 0) for room in np.array(specimen.shape) - 1 - spans]

    def _window(
        self,
        specimen: Specimen,
        corner: tuple[int, ...],
        fields: Collection[str],
        flaws: Flaws | None = None,
    ) -> FeatureMap:
        """What a small specimen cannot fill is a gap."""
        step = self.step_of(specimen)
        shape = tuple(map(min, self.shape, self.extent_of(specimen)))
        window = specimen.window(
            self.ruler, step=step, corner=corner, shape=shape, fields=fields, flaws=flaws
        )
        if shape == self.shape:
            return window
        margins = [(0, side - filled) for side, filled in zip(self.shape, shape, strict=True)]
        padded = {
            name: np.pad(values, margins, constant_values=np.nan)
            for name, values in window.fields.items()
        }
        return FeatureMap(Sheet.grid(self.shape), padded, angles="degrees")
