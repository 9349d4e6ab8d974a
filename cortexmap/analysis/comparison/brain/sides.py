"""A network or a brain as t maps, and what is measured of their layout."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import combinations
from typing import SupportsFloat

import numpy as np

from ....core import Array, CortexmapError, Responses, SheetData
from ....measures.categories.tissue import Region, Tissue
from ....measures.correlation import halving_distance
from ....measures.pair_sample import sample_pairs
from ....stimuli.contrasts import Contrast, choose_contrasts
from ...batteries import varied_columns
from ...it.battery import IT, labels_of
from ...it.t_maps import TMaps, t_fields
from ...surfaces import at_true_size
from .resolution import Scan

_SYNONYMS = {"place": "scene", "word": "character"}


def key_of(name: str) -> str:
    """Alike for ``Faces`` and ``face``, and for NSD's ``places`` and fLoc's ``scenes``."""
    singular = re.sub(r"s$", "", re.sub(r"ies$", "y", name.strip().lower()))
    return _SYNONYMS.get(singular, singular)


def has_categories(data: SheetData) -> bool:
    return (
        "category" in varied_columns(data) if isinstance(data, Responses) else bool(t_fields(data))
    )


class Side:
    """`names` has the name of each t map that it can give, by `key_of`."""

    def __init__(self, data: SheetData, what: str) -> None:
        if not has_categories(data):
            raise CortexmapError(
                f"{what} has neither t maps nor responses to categories of images. Give "
                "`extract()` the stimuli floc, or give `read_foreign()` a `t_map=`."
            )
        self.data = data = at_true_size(data)[0]
        if isinstance(data, Responses):
            labels = labels_of(data).tolist()
            # Of two names with one key, the later wins: a usual contrast over a single folder.
            names = [*sorted(set(labels) - {""}), *(one.name for one in choose_contrasts(labels))]
            self.tissue = Tissue(replace(data.sheet, periodic=False))
        else:
            maps = TMaps(data)
            names = [name for name, t in maps.t.items() if np.isfinite(t).any()]
            self.tissue = maps.tissue
        self.names = {key_of(name): name for name in names}

    def scaled(self, side: float) -> "Side":
        """In mm, with the area of a square of this `side`."""
        sheet, factor = self.data.sheet, side / np.sqrt(self.tissue.area)
        sheet = replace(
            sheet,
            length_unit="mm",
            pixel_size=sheet.pixel_size * factor,
            positions=None if sheet.positions is None else sheet.positions * factor,
            areas=None if sheet.areas is None else sheet.areas * factor**2,
            folded=None if sheet.folded is None else sheet.folded * factor,
            seams=tuple(seam * factor for seam in sheet.seams),
        )
        return Side(replace(self.data, sheet=sheet), "")

    def t_maps(
        self, keys: Collection[str], scan: Scan, shuffle: np.random.Generator | None = None
    ) -> dict[str, Array]:
        """At the units of `scan`. Responses are averaged before their t is taken, as in a voxel."""
        names = {key: self.names[key] for key in keys if key in self.names}
        units = self.tissue.units if shuffle is None else shuffle.permutation(self.tissue.units)
        if not isinstance(self.data, Responses):
            fields = t_fields(self.data)
            return {key: scan(fields[name][None, units])[0] for key, name in names.items()}
        sheet = replace(scan.tissue.sheet, tiling="")
        values = np.zeros((self.data.stimulus_count, sheet.size), np.float32)
        for rows, chunk in self.data.by_stimuli():
            values[rows, scan.tissue.units] = scan(chunk[:, units])
        labels = labels_of(self.data).tolist()
        usual = {one.name: one for one in choose_contrasts(labels)}
        contrasts = [usual.get(name) or Contrast(name, (name,)) for name in names.values()]
        assert IT.prepare
        study = IT.prepare(
            Responses(sheet, values, self.data.stimuli), IT.options(contrasts=contrasts), 0
        )
        return {
            key: study.t[name][scan.tissue.units]
            for key, name in names.items()
            if name in study.names
        }


def share_above(tissue: Tissue, t: Array, threshold: float) -> float:
    return float(tissue.areas @ (t > threshold) / (tissue.areas @ np.isfinite(t) or np.nan))


@dataclass(frozen=True, eq=False)
class Layout:
    """What does not depend on the size of the t values."""

    t: dict[str, Array]
    patches: list[tuple[str, Region]]
    curves: dict[str, Array]
    """For each contrast, its correlation at the given distances."""
    numbers: dict[tuple[str, tuple[str, ...]], float]
    """By measure, and by one contrast or two."""


def layout_of(
    tissue: Tissue,
    t: dict[str, Array],
    shares: dict[str, float],
    least_area: float,
    distances: Array,
    rng: np.random.Generator,
) -> Layout:
    """Patches lie in the highest `shares` of each map. `distances` are even steps in mm."""
    layout = Layout(t, [], {}, {})
    pairs = sample_pairs(tissue.sheet, tissue.units, rng)
    bins = pairs.binned(distances + distances[0] / 4)
    for key, values in t.items():
        flat = np.full(tissue.sheet.size, np.nan)
        flat[tissue.units] = values - np.nanmean(values)
        first, second = flat[pairs.first], flat[pairs.second]
        variance = bins.means((first**2 + second**2) / 2).mean
        curve = bins.means(first * second).mean / np.where(variance > 0, variance, np.nan)
        known = np.isfinite(curve)
        x, y = np.append(0, bins.distance[known]), np.append(1, curve[known])
        layout.curves[key] = np.interp(distances, x, y) if known.any() else distances * np.nan
        regions = tissue.regions(_highest(tissue, values, shares[key]), least_area)[0]
        layout.patches.extend((key, region) for region in regions)
        found: dict[str, SupportsFloat] = {
            "half_distance": halving_distance(x[1:], y[1:], 0),
            "patch_density": 1000 * len(regions) / tissue.area if shares[key] else np.nan,
            "patch_area": np.mean([one.area for one in regions] or np.nan),
            "patch_elongation": np.mean([one.elongation for one in regions] or np.nan),
        }
        layout.numbers.update({(name, (key,)): float(value) for name, value in found.items()})
    for one, other in combinations(t, 2):
        known = np.isfinite(t[one] + t[other])
        if known.sum() > 2 and np.ptp(t[one][known]) and np.ptp(t[other][known]):
            correlation = np.corrcoef(t[one][known], t[other][known])[0, 1]
            layout.numbers["map_correlation", (one, other)] = float(correlation)
    return layout


def _highest(tissue: Tissue, values: Array, share: float) -> Array:
    """True for the units with the highest values, which cover this share of the area."""
    order = np.argsort(-values)[: np.isfinite(values).sum()]
    areas = tissue.areas[order]
    inside = np.zeros(values.size, bool)
    inside[order] = np.cumsum(areas) - areas / 2 < share * areas.sum()
    # Among equal values, the order of the units would draw a patch.
    inside &= values > np.fmax.reduce(values[~inside], initial=-np.inf)
    return inside
