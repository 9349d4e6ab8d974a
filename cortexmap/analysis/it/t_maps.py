"""Finished t maps. They have no stimuli to shuffle, so their patches are found by a threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

from ...core import Array, CortexmapError, FeatureMap, Findings, Measure, SheetData, Table, table_of
from ...core.fields import T_MAP
from ...core.limits import check_size
from ...core.stats import bounded, mean_of
from ...measures.categories.clustering import Neighbors, morans_i
from ...measures.categories.tissue import Region, Tissue
from ...measures.pair_sample import sample_pairs
from ...measures.resampling import block_mean, spatial_blocks
from ..batteries import Seeded
from ..by_distance import (
    absolute_differences,
    curve_table,
    grouped,
    smoothness_bins,
    smoothness_score,
    withheld,
)
from .categories import SMOOTHNESS_REACH, mean_over_contrasts
from .patches import outline_table

THRESHOLD = 4.0
"""TDANN's, for human maps."""
LEAST_UNITS = 10
FALSE_PATCHES = 0.05
MAX_UNITS = 4_000_000

Patches = Sequence[tuple[str, Region]]
"""Each with its contrast's name."""


def t_fields(data: SheetData) -> dict[str, Array]:
    """A map's t values by contrast, flat; none for responses."""
    fields = data.fields.items() if isinstance(data, FeatureMap) else ()
    return {name[len(T_MAP) :]: t.ravel() for name, t in fields if name.startswith(T_MAP)}


class TMaps(Seeded):
    """What the topics receive. Each of `t` has a value or NaN for each of the tissue's units."""

    def __init__(
        self,
        data: SheetData,
        seed: int = 0,
        threshold: float | None = None,
        min_area: float | None = None,
    ) -> None:
        fields, self.seed = t_fields(data), seed
        known = data.sheet.mask.ravel() & np.isfinite(list(fields.values())).any(axis=0)
        if known.sum() < LEAST_UNITS:
            raise CortexmapError(
                f"A t map needs {LEAST_UNITS} or more units with a value, and there are "
                f"{known.sum()}. Check `mask=` of `read_foreign()`."
            )
        check_size("The t map", known.size, MAX_UNITS, "units")
        self.sheet = replace(data.sheet, mask=known.reshape(data.sheet.shape), periodic=False)
        self.tissue = Tissue(self.sheet)
        if not self.tissue.scale > 0:
            raise CortexmapError("The units of the t map cover no area. Check `x=` and `y=`.")
        self.t = {name: np.where(np.isfinite(t), t, np.nan)[known] for name, t in fields.items()}
        self.threshold = THRESHOLD if threshold is None else threshold
        self.min_area = least_area(self.tissue, self.threshold) if min_area is None else min_area
        self.notes = ["The sheet's edges are not joined for a t map."] * data.sheet.periodic

    def flat(self, values: Array) -> Array:
        """One value for each unit of the sheet, from one for each of the tissue."""
        field = np.full(self.sheet.size, np.nan, np.float32)
        field[self.tissue.units] = values
        return field


def least_area(tissue: Tissue, threshold: float) -> float:
    """That of `LEAST_UNITS`, or more if normal noise of some smoothness would often reach it.

    Noise puts an area A above the threshold, in regions whose areas are about exponential. If
    their mean is m, then A/m · exp(-a/m) of them exceed a, which is at most A/(e·a) for any m.
    """
    by_noise = tissue.area * special.ndtr(-threshold) / (np.exp(1) * FALSE_PATCHES)
    return max(LEAST_UNITS * tissue.spacing**2, float(by_noise))


def patches(maps: TMaps) -> Findings:
    """The connected regions above the threshold, highest peak first within each contrast."""
    tissue, unit = maps.tissue, maps.sheet.length_unit
    found: list[tuple[str, Region]] = []
    findings, small = Findings(), []
    for name, t in maps.t.items():
        regions, smaller = tissue.regions(t > maps.threshold, maps.min_area)
        rows = np.full(t.size, np.nan)
        for region in sorted(regions, key=lambda region: -t[region.members].max()):
            rows[region.members] = len(found)
            found.append((name, region))
        findings.fields[f"patch:{name}"] = maps.flat(rows).reshape(maps.sheet.shape)
        small += [f"{name} {smaller}"] * bool(smaller)
    if small:
        findings.notes.append(
            f"Regions under {maps.min_area:.3g} {unit}² are left out (`min_area=`): "
            f"{', '.join(small)}."
        )
    findings.measures = {"patch_count": Measure(value=len(found), unit="patches")}
    findings.tables = patch_tables(tissue, maps.t, found)
    for shape, label, least in ("area", f"{unit}²", 0), ("elongation", "", 1):
        values = findings.tables["patches"][shape]
        findings.measures[f"patch_{shape}"] = (
            bounded(mean_of(values, unit=label), least)
            if found
            else Measure.withheld("no region above the threshold is large enough")
        )
    findings.measures["region_area"] = Measure(value=tissue.area, unit=f"{unit}²")
    folded = " Areas and shapes are those of the folded mesh." * (maps.sheet.areas is not None)
    findings.settings["patches"] = {
        "method": f"A patch is a connected region of at least {maps.min_area:.3g} {unit}² where t "
        f"is above {maps.threshold:g}. The map was not smoothed.{folded} Elongation is the ratio "
        "of the axes of the ellipse with the patch's second moments.",
        "threshold": maps.threshold,
        "min_area": maps.min_area,
    }
    return findings


def patch_tables(tissue: Tissue, t: Mapping[str, Array], found: Patches) -> dict[str, Table]:
    """``patches`` and ``patch_outlines``."""
    table = {"category": np.array([name for name, _ in found], str)}
    for column in ("x", "y", "area", "elongation"):
        table[column] = np.array([getattr(region, column) for _, region in found], float)
    table["peak_t"] = np.array([t[name][region.members].max() for name, region in found], float)
    lines = [(name, line) for name, region in found for line in tissue.outlines(region)]
    return {"patches": table, "patch_outlines": outline_table(lines)}


def categories(maps: TMaps) -> Findings:
    """Measures named ``MEASURE:CONTRAST``, and their means over the contrasts."""
    tissue, findings, rng = maps.tissue, Findings(), maps.rng("smoothness")
    blocks = spatial_blocks(tissue.places)
    center, other = np.hstack([tissue.links, tissue.links[::-1]])
    neighbors = Neighbors(center, other, blocks[center])
    pairs = sample_pairs(maps.sheet, tissue.units, maps.rng("pairs"))
    reach = SMOOTHNESS_REACH * np.sqrt(tissue.area)
    bins = smoothness_bins(pairs, reach)
    each: dict[str, dict[str, Measure]] = {}
    curves: dict[str, Table] = {}
    for name, t in maps.t.items():
        selective = np.where(np.isnan(t), np.nan, t > maps.threshold)
        findings.maps[T_MAP + name] = tissue.picture(t)
        for key, values in (T_MAP + name, t), (f"selective:{name}", selective):
            findings.fields[key] = maps.flat(values).reshape(maps.sheet.shape)
        differences = absolute_differences(pairs, maps.flat(t))
        share = block_mean(
            t > maps.threshold,
            blocks,
            weights=tissue.areas * np.isfinite(t),
            chance=float(special.ndtr(-maps.threshold)),
        )
        each[name] = {
            "selective_share": bounded(share, 0, 1),
            "morans_i": morans_i(t, neighbors),
            "selectivity_smoothness": smoothness_score(bins, differences, rng),
        }
        curve = curve_table(bins.distance, bins.means(differences))
        curves[name] = {"distance": curve["distance"], "mean": curve["mean"]}
    for kind in next(iter(each.values())):
        findings.measures[kind] = mean_over_contrasts([one[kind] for one in each.values()])
    for name, measures in each.items():
        findings.measures |= {f"{kind}:{name}": measure for kind, measure in measures.items()}
    findings.tables["selectivity_difference_by_distance"] = grouped(curves)
    findings.settings["selectivity"] = {
        "method": f"The selective share is that of the area with t above {maps.threshold:g}. "
        "Moran's I links the units that touch. Smoothness is (largest - first) / largest of the "
        f"mean absolute difference in t, over equal bins up to {reach:.3g} "
        f"{maps.sheet.length_unit}. Chance for both is shuffled positions, which any blur beats.",
        "references": ["Margalit et al. 2023 (TDANN's code)"],
    }
    return findings


def overlap(maps: TMaps) -> Findings:
    """Dice's coefficient between the areas above the threshold, for each pair of contrasts."""
    rows: list[tuple[Any, ...]] = []
    for (one, first), (other, second) in combinations(maps.t.items(), 2):
        areas = maps.tissue.areas * np.isfinite(first + second)
        above, also = first > maps.threshold, second > maps.threshold
        if (a := areas @ above) and (b := areas @ also):
            shared = areas @ (above & also), a * b / areas.sum()
            rows.append((one, other, *(2 * area / (a + b) for area in shared)))
    if not rows:
        return withheld(("category_overlap",), "fewer than two contrasts pass the threshold")
    table = table_of(("category", "other", "dice", "chance"), rows)
    value, chance = (float(table[column].mean()) for column in ("dice", "chance"))
    method = "Overlap is Dice's coefficient between two contrasts' areas above the threshold."
    return Findings(
        measures={"category_overlap": Measure(value=value, chance=chance, unit="Dice")},
        tables={"overlap": table},
        settings={"overlap": {"method": method}},
    )


TOPICS = {"patches": patches, "categories": categories, "overlap": overlap}
