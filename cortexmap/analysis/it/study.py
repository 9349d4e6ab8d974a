"""The responses under study, their contrasts, and the steps that several topics share."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...core import Array, Measure, Responses
from ...core.stats import discoveries
from ...measures.categories.clustering import Neighbors, find_neighbors, morans_i
from ...measures.categories.observations import Observations
from ...measures.categories.t_maps import Selectivity, welch_t
from ...measures.categories.tissue import Tissue
from ...measures.dimension import effective_dimension
from ...measures.grid.units import positions_of
from ...measures.moments import Moments, unit_moments
from ...measures.pair_sample import PairSample, sample_pairs
from ...measures.repeats import first_of_each
from ...measures.resampling import spatial_blocks
from ...measures.tiling import SHUFFLES, Tiles, Verdict
from ...stimuli.contrasts import Contrast
from ..batteries import Seeded

_SAMPLED_STIMULI, _SAMPLED_VALUES = (256, 2000), 2**26


class Study(Seeded):
    """What every topic of the IT battery receives. Maps are flat, with NaN for no value."""

    def __init__(
        self,
        responses: Responses,
        contrasts: list[Contrast],
        sides: Array,
        seed: int,
        fdr: float,
    ) -> None:
        self.responses, self.sheet = responses, responses.sheet
        self.contrasts, self.sides = contrasts, sides
        self.names = [contrast.name for contrast in contrasts]
        self.seed, self.fdr = seed, fdr
        self.untested = "the stimuli do not fall into two or more categories"
        """Why there are no contrasts, if there are none."""
        self.notes: list[str] = []
        self._dimension: Measure | None = None

    def dimension(
        self, rng: np.random.Generator, watch: Callable[[Array], object] | None = None
    ) -> Measure:
        """The effective dimension, read once unless a `watch` wants to see its stimuli."""
        if self._dimension is None or watch:
            # Fewer rows of a large sheet, which is slow to read.
            count = np.clip(_SAMPLED_VALUES // self.sheet.size, *_SAMPLED_STIMULI)
            sample = rng.permutation(self.responses.stimulus_count)[:count]
            self._dimension = effective_dimension(self.responses, self.moments, sample, watch)
        return self._dimension

    @cached_property
    def distinct(self) -> set[str]:
        """The contrasts that summaries count: ``animals``, say, only repeats ``animacy``."""
        keys = np.array([sides.tobytes() for sides in self.sides])
        return {self.names[first] for first in first_of_each(keys)}

    @cached_property
    def observations(self) -> Observations:
        return Observations.of(self.responses.stimuli, self.sides)

    @cached_property
    def selectivity(self) -> Selectivity:
        return welch_t(self.responses, self.observations, seed=self.rng("folds"))

    @cached_property
    def moments(self) -> Moments:
        if self.contrasts:
            return self.selectivity.moments
        return unit_moments(self.responses, hold=True)

    @cached_property
    def t(self) -> dict[str, Array]:
        return dict(zip(self.names, self.selectivity.t, strict=True))

    @cached_property
    def units(self) -> Array:
        """The flat numbers of the units that are unmasked and respond."""
        return np.flatnonzero(self.moments.alive)

    @cached_property
    def selective(self) -> dict[str, Array]:
        """Among `units`, those that prefer a contrast's images at the false discovery rate."""
        return {
            name: (discoveries(p, self.fdr) & (self.t[name] > 0))[self.units]
            for name, p in zip(self.names, self.selectivity.p, strict=True)
        }

    @cached_property
    def blocks(self) -> Array:
        """The spatial block of each of the `units`."""
        return spatial_blocks(positions_of(self.sheet, self.units))

    @cached_property
    def pairs(self) -> PairSample:
        return sample_pairs(self.sheet, self.units, self.rng("pairs"))

    @cached_property
    def neighbors(self) -> Neighbors:
        return find_neighbors(self.sheet, self.units, self.rng("neighbors"))

    @cached_property
    def morans_i(self) -> dict[str, Measure]:
        """Against shuffled positions alone."""
        return {name: morans_i(t, self.neighbors) for name, t in self.t.items()}

    @cached_property
    def tiles(self) -> Tiles | None:
        """None unless the units are a network's channels at each of several image positions."""
        return Tiles(self.sheet, self.rng("tiles")) if self.sheet.tiling else None

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """On a tiled sheet, whether each contrast's map is more than the layout."""
        if (tiles := self.tiles) is None:
            return {}
        # Together the contrasts pass by chance at most once in a hundred.
        rng, shuffles = self.rng("channels"), max(SHUFFLES, 100 * len(self.names))
        return {name: tiles.judge(t, rng, shuffles) for name, t in self.t.items()}

    @cached_property
    def tissue(self) -> Tissue:
        return Tissue(replace(self.sheet, mask=self.moments.alive.reshape(self.sheet.shape)))

    def on_sheet(self, values: Array) -> Array:
        """One value for each of the `units`, in the sheet's shape, with NaN for the others."""
        field = np.full(self.sheet.size, np.nan, np.float32)
        field[self.units] = values
        return field.reshape(self.sheet.shape)

    @property
    def side(self) -> float:
        """The side of a square with the area that the units cover."""
        return self.pairs.spacing * float(np.sqrt(self.sheet.mask.sum()))
