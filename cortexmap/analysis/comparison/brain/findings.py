"""The layouts of a network and of brains, as a record."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from ....core import Array, Measure, Result, table_of
from ....core.display import format_number, listing
from ....core.fields import T_MAP
from ....core.stats import bounded, mean_of
from ....measures.categories.tissue import Tissue
from ...by_distance import grouped
from ...it.t_maps import patch_tables
from .sides import Layout

_UNITS = {
    "half_distance": "mm",
    "patch_density": "per 1000 mm²",
    "patch_area": "mm²",
    "patch_elongation": "",
    "map_correlation": "r",
}
_BRAINS_DRAWN, _CONTRASTS_DRAWN = 2, 5


@dataclass(frozen=True, eq=False)
class Compared:
    names: dict[str, str]
    """The network's name for each contrast's key."""
    network: tuple[Tissue, Layout]
    shuffled: list[Layout]
    brains: dict[str, tuple[Tissue, Layout]]
    distances: Array


def result_of(compared: Compared, settings: dict[str, float]) -> Result:
    layout, brains = compared.network[1], [one for _, one in compared.brains.values() if one.t]
    result = Result(kind="brain", length_unit="mm")
    gaps = np.array([_gap(layout, one) for one in brains])
    chance = _mean([_gap(control, one) for control in compared.shuffled for one in brains])
    result.measures["layout_gap"] = bounded(mean_of(gaps, chance=chance), 0)
    pairs = [_gap(*two) for two in combinations(brains, 2)]
    result.measures["layout_gap_between_brains"] = (
        Measure(value=_mean(pairs)) if pairs else Measure.withheld("there is one brain map")
    )
    rows = _rows(compared, brains)
    for name in list(_UNITS)[:-1]:
        both = [row for row in rows if row["measure"] == name and row["brain_maps"]]
        both = [row for row in both if np.isfinite(row["network"])]
        for prefix, column in ("", "network"), ("brain_", "brain"):
            control = None if prefix else _mean([row["shuffled"] for row in both])
            result.measures[prefix + name] = (
                Measure(
                    value=_mean([row[column] for row in both]), chance=control, unit=_UNITS[name]
                )
                if both
                else Measure.withheld("no category has it in both the network and a brain")
            )
    result.measures["resolution"] = Measure(value=settings["resolution"], unit="mm")
    result.tables["brain"] = table_of(list(rows[0]), [list(row.values()) for row in rows])
    _add_pictures(result, compared, brains)
    if patchless := [row["category"] for row in rows if _has_no_share(row)]:
        result.notes.append(
            f"No brain map passes t = {settings['threshold']:g} for {listing(patchless)}, so no "
            "patches of those are compared (`threshold=`)."
        )
    result.notes.append(
        "A brain's map has noise, which shortens its half distance and breaks up its patches, and "
        "a network's has none. Compare the network with how much the brains differ."
    )
    details: dict[str, Any] = {"method": _method(settings), "against": list(compared.brains)}
    result.settings = {"brain": details | settings, "findings": _sentences(result, len(brains))}
    return result


def _has_no_share(row: dict[str, Any]) -> bool:
    return row["measure"] == "patch_density" and not row["brain_maps"]


def _mean(values: Sequence[float]) -> float:
    known = [value for value in values if np.isfinite(value)]
    return float(np.mean(known)) if known else np.nan


def _gap(one: Layout, other: Layout) -> float:
    """The root mean square difference of their correlation curves, averaged over contrasts."""
    shared = (key for key in one.curves if key in other.curves)
    return _mean([np.sqrt(np.mean((one.curves[key] - other.curves[key]) ** 2)) for key in shared])


def _rows(compared: Compared, brains: Sequence[Layout]) -> list[dict[str, Any]]:
    rows = []
    numbers = compared.network[1].numbers
    for measure, keys in sorted(numbers, key=lambda entry: list(_UNITS).index(entry[0])):
        entry = measure, keys
        values = [one.numbers.get(entry, np.nan) for one in brains]
        values = [value for value in values if np.isfinite(value)]
        rows.append(
            {
                "measure": measure,
                "category": " and ".join(compared.names[key] for key in keys),
                "network": numbers[entry],
                "shuffled": _mean([one.numbers.get(entry, np.nan) for one in compared.shuffled]),
                "brain": _mean(values),
                "brain_least": min(values, default=np.nan),
                "brain_most": max(values, default=np.nan),
                "brain_maps": len(values),
                "unit": _UNITS[measure],
            }
        )
    return rows


def _add_pictures(result: Result, compared: Compared, brains: Sequence[Layout]) -> None:
    """The maps as they were compared, and a panel of curves for each contrast."""
    names = dict(list(compared.names.items())[:_CONTRASTS_DRAWN])
    panels = {"network": compared.network} | dict(list(compared.brains.items())[:_BRAINS_DRAWN])
    for panel, (tissue, layout) in panels.items():
        t = {names[key]: values for key, values in layout.t.items() if key in names}
        patches = [(names[key], region) for key, region in layout.patches if key in names]
        result.maps |= {f"{panel}|{T_MAP}{name}": tissue.picture(one) for name, one in t.items()}
        outlines = patch_tables(tissue, t, patches)["patch_outlines"]
        result.tables[f"{panel}|patch_outlines"] = outlines
    lines = {"network": [compared.network[1]], "brain": brains, "shuffled": compared.shuffled}
    for key, name in names.items():
        curves = {}
        for label, layouts in lines.items():
            each = np.array([one.curves[key] for one in layouts if key in one.curves])
            curves[label] = {"distance": compared.distances, "correlation": each.mean(axis=0)}
            curves[label] |= {"low": each.min(axis=0), "high": each.max(axis=0)}
        result.tables[f"{name}|t_correlation"] = grouped(curves)


def _sentences(result: Result, count: int) -> list[str]:
    value = {
        name: format_number(one.value)
        for name, one in result.measures.items()
        if one.value is not None
    }
    sentences = []
    if (gap := result.measures["layout_gap"]).value is not None and gap.chance is not None:
        between = value.get("layout_gap_between_brains")
        sentences.append(
            f"At a resolution of {value['resolution']} mm, the network's correlation by distance "
            f"is {value['layout_gap']} from that of {count} brain map{'s' * (count > 1)}, and "
            f"{format_number(gap.chance)} with its units shuffled."
            + f" Two brain maps are {between} apart on average."
            * bool(between)
        )
    for name, words in ("half_distance", "Correlation halves at"), ("patch_area", "A patch has"):
        if name in value:
            own, brain = (f"{value[side + name]} {_UNITS[name]}" for side in ("", "brain_"))
            sentences.append(f"{words} {own} in the network, and {brain} in the brain.")
    return [" ".join(sentences)]


def _method(settings: dict[str, float]) -> str:
    return (
        f"The network's sheet counts as {settings['sheet_size']:.3g} mm a side. The finer maps "
        "were averaged into voxels as large as the coarsest one's units, and blurred by a Gaussian "
        f"to a full width of {settings['resolution']:.3g} mm. Responses were averaged before their "
        "t was taken. Patches are connected regions of at least "
        f"{settings['min_area']:.3g} mm² within the highest part of a map, whose share is the one "
        f"that the brain had above t = {settings['threshold']:g}. So the layout is compared, and "
        "not the strength of selectivity. The gap is the root mean square difference between two "
        "curves of a t map's correlation by distance, up to half the smaller map's side. Chance "
        "is the network with its units shuffled before the same blur."
    )
