"""The IT measures by TDANN's definitions: for models on responses, and for humans on t maps."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np

from ...core import Array, CortexmapError, Findings, Measure, Sheet, table_of
from ...measures.tdann.categories import (
    MODEL_THRESHOLD,
    SIGMA,
    hull_of,
    smoothed_clusters,
    t_values,
    window_overlaps,
)
from ..batteries import Seeded
from ..by_distance import withheld
from ..tdann_protocol import labeled, positions_in, scale_to, smoothness_of
from .categories import mean_over_contrasts
from .study import Study
from .t_maps import TMaps

SIDE, REACH = 70.0, 60.0
LEAST_AREA, MOST_AREA = 100.0, 4500.0
"""In mm and mm²."""
SELECTIVE_T, LEAST_RESPONSE, LEAST_UNITS = 4, 0.5, 10
DRAWS = 25, 500
_LONGEST = 3000
_SHARED = (
    f"A patch's area is that of an alpha shape around its units. A unit is selective at t > "
    f"{SELECTIVE_T}. Smoothness is (largest - first) / largest of the differences in t in 9 bins "
    f"up to {REACH:g} mm, over {DRAWS[0]} draws of {DRAWS[1]} units, against shuffled positions. "
    "Overlap is (1 + Spearman's rho) / 2 between the shares of selective units in squares of "
)


def of_responses(study: Study) -> Findings:
    if not study.contrasts:
        return labeled(withheld(("patch_count",), study.untested), "nothing was measured.")
    sheet, findings = study.sheet, Findings()
    sides = dict(zip(study.names, study.sides, strict=True))
    sides = {name: one for name, one in sides.items() if name in study.distinct}
    shown = study.sides.any(axis=0)
    rows = np.hstack(
        [
            [
                *(t_values(chunk[one > 0], chunk[one < 0]) for one in sides.values()),
                chunk[shown].mean(0),
            ]
            for _, chunk in study.responses.by_units()
        ]
    ).astype(float)
    units = np.flatnonzero(sheet.mask.ravel() & np.isfinite(rows).all(axis=0))
    if not units.size:
        return labeled(
            withheld(("patch_count",), "each unit lacks a response"), "nothing was measured."
        )
    *maps, mean = rows[:, units]
    t, scale = dict(zip(sides, maps, strict=True)), scale_to(SIDE, sheet, findings.notes)
    positions = _positions(sheet, units, scale)
    clusters = (
        (name, members)
        for name, values in t.items()
        for members in smoothed_clusters(positions, values)
        if members.size >= LEAST_UNITS
    )
    findings.add(_patches(sheet, units, scale, t, clusters, MOST_AREA))
    findings.add(_of_maps(study, positions, t, mean > LEAST_RESPONSE, (7, 5)))
    for name, values in t.items():
        findings.fields[f"t:{name}"] = np.full(sheet.shape, np.nan, np.float32)
        findings.fields[f"t:{name}"].flat[units] = values
    method = (
        "t has Welch's form with variances divided by n, and takes every row as independent. A "
        f"patch is a region of {LEAST_AREA:g} to {MOST_AREA:,g} mm² where t, smoothed by a "
        f"Gaussian of sigma {SIGMA} mm, reaches {MODEL_THRESHOLD}. {_SHARED}7 mm. Smoothness keeps "
        f"the units whose mean response is above {LEAST_RESPONSE}."
    )
    return labeled(findings, method, mm_per_length=scale)


def of_t_maps(maps: TMaps) -> Findings:
    tissue, findings = maps.tissue, Findings()
    scale = scale_to(SIDE, maps.sheet, findings.notes) * tissue.scale
    clusters = (
        (name, region.members)
        for name, values in maps.t.items()
        for region in tissue.regions(values > SELECTIVE_T)[0]
    )
    positions = _positions(maps.sheet, tissue.units, scale)
    findings.add(_patches(maps.sheet, tissue.units, scale, maps.t, clusters, np.inf))
    findings.add(_of_maps(maps, positions, maps.t, np.True_, (10, 10)))
    method = (
        f"as for their human maps, a patch is a connected region of {LEAST_AREA:g} mm² or more "
        f"where t is above {SELECTIVE_T}. {_SHARED}10 mm."
    )
    return labeled(findings, method, mm_per_length=scale)


def _positions(sheet: Sheet, units: Array, scale: float) -> Array:
    positions = positions_in(sheet, units, scale)[0]
    if positions.max() > _LONGEST:
        raise CortexmapError(
            f"The sheet is {positions.max():,.0f} mm long, and TDANN's definitions are for one of "
            f"about {SIDE:g} mm. Import it with the right `length_unit=`, or leave out `protocol=`."
        )
    return positions


def _patches(
    sheet: Sheet,
    units: Array,
    scale: float,
    t: dict[str, Array],
    clusters: Iterable[tuple[str, Array]],
    most_area: float,
) -> Findings:
    """Places are the sheet's own, and areas are in TDANN's mm²."""
    positions, (left, low) = positions_in(sheet, units, scale)
    rows = [
        (name, left + hull.x / scale, low + hull.y / scale, hull.area, t[name][members].max())
        for name, members in clusters
        if LEAST_AREA <= (hull := hull_of(positions[members])).area <= most_area
    ]
    table = table_of(("category", "x", "y", "area", "peak_t"), rows)
    measures = {
        "patch_count": Measure(value=len(rows), unit="patches"),
        "patches_per_category": Measure(value=len(rows) / len(t), unit="patches"),
        "patch_area": Measure(value=float(table["area"].mean()), unit="mm²")
        if rows
        else Measure.withheld("no region is a patch by TDANN's definition"),
    }
    return Findings(measures=measures, tables={"patches": table})


def _of_maps(
    seeded: Seeded, positions: Array, t: dict[str, Array], active: Any, windows: tuple[float, int]
) -> Findings:
    """`windows` are the width of the squares for overlap, and the units that each must exceed."""
    rng, findings = seeded.rng("tdann"), Findings()
    each = {
        "selective_share": {
            name: Measure(
                value=float(np.sum(values > SELECTIVE_T) / max(np.isfinite(values).sum(), 1))
            )
            for name, values in t.items()
        },
        "selectivity_smoothness": {
            name: smoothness_of(positions, np.where(active, values, np.nan), REACH, DRAWS, rng)
            for name, values in t.items()
        },
    }
    for kind, measures in each.items():
        findings.measures[kind] = mean_over_contrasts(list(measures.values()))
        findings.measures |= {f"{kind}:{name}": measure for name, measure in measures.items()}
    overlaps = window_overlaps(positions, np.array(list(t.values())) > SELECTIVE_T, *windows)
    rows = [
        (one, other, overlaps[first, second])
        for (first, one), (second, other) in combinations(enumerate(t), 2)
        if np.isfinite(overlaps[first, second])
    ]
    if rows:
        table = findings.tables["overlap"] = table_of(("category", "other", "overlap"), rows)
        findings.measures["overlap"] = Measure(value=float(table["overlap"].mean()), chance=0.5)
    else:
        findings.add(withheld(("overlap",), "fewer than two contrasts vary over TDANN's squares"))
    return findings
