"""The similarity of two encoded fields on one sheet, its chance level and its ceiling."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core import Array, Measure, Sheet
from ...core.stats import Z_95
from ..grid.raster import Raster
from ..grid.rasterize import raster_of, tamed
from ..grid.units import positions_of
from ..repeats import numbered
from ..resampling import block_sums, jackknife, spatial_blocks
from .channels import with_signs_flipped
from .overlay import layout_parts, part_means
from .unrelated import Verdict, correlation, image_of, judge, working_pixel

DRAWS = 200, 2000


@dataclass(frozen=True, eq=False)
class Agreement:
    """`first` and `second` are flat, with NaN for no value. Units count by any `Sheet.areas`."""

    sheet: Sheet
    first: Array
    second: Array

    @cached_property
    def units(self) -> Array:
        """Those that have a value in both."""
        return np.flatnonzero(
            np.isfinite(self.first) & np.isfinite(self.second) & (self._areas > 0)
        )

    @property
    def varies(self) -> bool:
        """Whether each map has more than its layout's means."""
        return all(
            np.abs(self._own(one)).max() > 1e-5 * np.abs(one[self.units] * self._root).max()
            for one in (self.first, self.second)
        )

    def measure(self, rng: np.random.Generator, search: Verdict | None = None) -> Measure:
        """The similarity against unrelated maps, which had a `search` if these were aligned.

        A common bias, and the means of a layout's parts, go into chance. Only the rest is tested.
        """
        own = self._own(self.first), self._own(self.second)
        value, size = self._similarity(self.first, self.second)
        chance = float(value - np.vdot(*own).real / size)
        placed = [self._on_sheet(one) for one in own]
        rasters = [raster_of(self.sheet, one) for one in placed]
        step = int(np.ceil(working_pixel(*rasters) / rasters[0].pixel_size - 0.75))
        first, second = (one.coarsened(step) for one in rasters)
        # What a correlation of 1 between the coarse images would add to the similarity.
        scale = np.sqrt(_smooth_power(first, own[0]) * _smooth_power(second, own[1])) / size
        if self.sheet.seams and self.sheet.is_grid and not self.sheet.tiling:
            first, second = (self._evened(one).coarsened(step) for one in own)
        image = image_of(first)

        def score(images: Array) -> tuple[Array, Array, Array]:
            found = correlation(image, images)
            return np.abs(found), found, np.zeros(found.size, int)

        verdict = judge(image[None], second, score, rng, draws=DRAWS)
        flipped = with_signs_flipped(self.sheet, placed[0], placed[1], DRAWS[1], rng) / size
        reach = max(
            np.quantile(flipped, 0.95, axis=1).max(),
            scale * np.quantile(np.abs(verdict.correlations), 0.95),
            Z_95 * np.linalg.norm((own[0] * own[1].conj()).real) / size,
        )
        # On Fisher's scale, a step counts for more where chance is far from 0.
        value, reach = np.clip([value, reach / max(1 - chance**2, 1e-9)], -1, 1).tolist()
        low, high = (_along_fisher(value, end) for end in (-reach, reach))
        as_far = np.sum(flipped >= abs(value - chance) * (1 - 1e-5), axis=1).max()
        p = max(verdict.p, float(as_far + 1) / (DRAWS[1] + 1))
        if search:
            # Refining the best motion added to the real correlation, as it would to the others.
            scale = max(scale, (value - chance) / (search.real or np.inf))
            chance, p = min(chance + scale * search.correlations.mean(), 1), max(p, search.p)
        return Measure(value=value, low=low, high=high, chance=float(chance), p=p)

    def ceiling(self, halves: list[tuple[Array, Array]]) -> Measure:
        """The similarity that an unchanged map would show, given each one's halves of the trials.

        Each map's split-half similarity is stepped up to all its trials, as by Spearman and Brown.
        """
        alike = np.array([self._similarity(*two)[0] for two in halves])
        if not (alike > 0).all():
            return Measure.withheld("the halves of a recording's trials do not agree")
        return Measure(value=float(np.sqrt(np.prod(2 * alike / (1 + alike)))))

    def without_noise(self, halves: list[tuple[Array, Array]]) -> Measure:
        """The correlation that endless trials would give: 1 for an unchanged map."""
        pairs = [(self.first, self.second), *halves]
        products = [(self._own(one) * self._own(other).conj()).real for one, other in pairs]
        sums = block_sums(spatial_blocks(positions_of(self.sheet, self.units)), *products)
        found = jackknife(sums, lambda across, one, other: across / np.sqrt(one * other))
        if found.low is None or (sums.sum(axis=0)[1:] <= 0).any():
            return Measure.withheld("the halves of a recording's trials agree too little")
        return found

    def _similarity(self, first: Array, second: Array) -> tuple[float, float]:
        """Pearson's r or, for angles, the mean cosine weighted by both moduli; its divisor."""
        if np.iscomplexobj(first):
            first, second = (one[self.units] * self._root for one in (first, second))
            size = float(np.abs(first) @ np.abs(second))
        else:
            first, second = (self._own(one, whole=True) for one in (first, second))
            size = float(np.linalg.norm(first) * np.linalg.norm(second))
        return float(np.vdot(first, second).real / (size or np.nan)), size

    def _evened(self, own: Array) -> Raster:
        """Without what all stacks share: which layer leads, and what pooling does at its edges."""
        sheet, parts = self.sheet, self._parts
        left, right, low, high = sheet.extent
        borders, x, y = np.array([low, *sorted(sheet.seams), high]), sheet.x, sheet.y
        across = np.minimum(x - left, right - x)[self.units]
        along = np.abs(y[self.units, None] - borders).min(axis=1)
        inward = np.sort((np.array([across, along]) // sheet.unit_spacing).astype(int), axis=0)
        own = own - part_means(own, numbered(parts, *inward))
        strength = np.sqrt(part_means(np.abs(own) ** 2, numbered(parts, inward[0])))
        return raster_of(self.sheet, self._on_sheet(own / np.where(strength, strength, 1)))

    def _own(self, values: Array, *, whole: bool = False) -> Array:
        """At the `units`, less the mean of each part of the layout or of the `whole`, weighted."""
        values, areas = values[self.units], self._root**2
        if np.isrealobj(values):
            values = tamed(values, np.isfinite(values))
        parts = np.zeros_like(self._parts) if whole else self._parts
        means = part_means(values * areas, parts) / part_means(areas, parts)
        own: Array = (values - means) * self._root
        return own

    @cached_property
    def _root(self) -> Array:
        """A factor for each of the `units` that makes a product of two maps count by area."""
        areas = self._areas[self.units]
        root: Array = np.sqrt(areas / areas.mean(dtype=float), dtype=float)
        return root

    @property
    def _areas(self) -> Array:
        return np.ones(self.sheet.size) if self.sheet.areas is None else self.sheet.areas

    @cached_property
    def _parts(self) -> Array:
        return layout_parts(self.sheet)[self.units]

    def _on_sheet(self, values: Array) -> Array:
        image = np.full(self.sheet.size, np.nan, self.first.dtype)
        image[self.units] = values
        return image.reshape(self.sheet.shape)


def _smooth_power(coarse: Raster, values: Array) -> float:
    """The part of the values' power that `coarse` stands for, with what its pixels average away.

    Pixels twice as large lose four times as much, on a logarithmic scale.
    """
    rasters = coarse, coarse.coarsened(2)
    power, less = (np.sum(np.abs(one.values, dtype=float) ** 2 * one.weight) for one in rasters)
    return float(min(power * np.cbrt(power / (less or power or 1)), np.vdot(values, values).real))


def _along_fisher(value: float, step: float) -> float:
    """tanh(artanh `value` + artanh `step`), which stays between -1 and 1."""
    return (value + step) / (1 + value * step) if value * step > -1 else step
