"""A map against the published figures for animals."""

import csv
from collections.abc import Collection, Mapping
from importlib import resources

import numpy as np

from ...core import Findings, Result, table_of
from ...core.stats import Z_95, standard_error
from ..v1 import Subject

# Density scatters as SCATTER · (density / hypercolumns) ** EXPONENT: the Wolf lab's fit.
SCATTER, EXPONENT = 1.05, 0.4
_POWERS = {"column_spacing": 1, "pinwheel_density": 2}
_POWERS |= dict.fromkeys(("neighbor_distance", "same_sign_distance", "opposite_sign_distance"), -1)
"""How each measure goes with the column spacing."""
_COLUMNS = ("species", "measure", "value", "as_published", "mean", "low", "high", "z", "source")
_METHOD = (
    "For animals, the subject was measured again as they were: its column spacing by the peak of "
    "Morlet wavelets, and its eye columns by twice their width. "
    "Animal ranges hold 95% of single maps. For pinwheel density, their standard deviation is the "
    f"larger of the species' own and {SCATTER}·(density / area)^{EXPONENT}, the scatter expected "
    "in the subject's area in hypercolumns. For the others, the subject's own error is added."
)


def animal_figures() -> list[dict[str, str]]:
    """The rows of data/animals.csv."""
    text = (resources.files("cortexmap.data") / "animals.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


def as_published(analysis: Result, subject: Subject) -> dict[str, float]:
    """Those of its measures that would differ if they were taken as the animals' were."""
    values = {name: one.value for name, one in analysis.measures.items() if one.value is not None}
    published = {}
    if "od_band_width" in values:
        published["od_spacing"] = 2 * values["od_band_width"]
    spacing = analysis.measures.get("column_spacing")
    if subject.spacing and not (spacing and spacing.label == "given"):
        ratio = np.nan_to_num(
            subject.field("orientation").wavelet_spacing() / subject.spacing, nan=1
        )
        published |= {n: values[n] * ratio**power for n, power in _POWERS.items() if n in values}
    return published


def against_animals(
    analysis: Result, species: Collection[str], published: Mapping[str, float] | None = None
) -> Findings:
    """Each measure of a V1 `analysis` for which these species have a figure in the same unit.

    Where a measure is among those taken as `published`, that value is judged.
    """
    values = {name: one.value for name, one in analysis.measures.items() if one.value is not None}
    density, count = values.get("pinwheel_density"), values.get("pinwheel_count")
    judged = values | dict(published or {})
    area = (
        count / judged["pinwheel_density"]
        if count and density
        else values.get("hypercolumns", np.nan)
    )
    rows = []
    for figure in animal_figures():
        name, mean = figure["measure"], float(figure["mean"])
        unscaled = figure["unit"] == "mm" and analysis.length_unit != "mm"
        if figure["species"] not in species or name not in judged or unscaled:
            continue
        spread = float(figure["sd"] or "nan")
        if name == "pinwheel_density":
            spread = np.fmax(spread, SCATTER * (mean / area) ** EXPONENT)
        else:
            spread = np.hypot(spread, np.nan_to_num(standard_error(analysis.measures[name])))
        low, high, z = mean - Z_95 * spread, mean + Z_95 * spread, (judged[name] - mean) / spread
        low = np.maximum(low, 0)
        own = values.get(name, np.nan), judged[name]
        rows.append((figure["species"], name, *own, mean, low, high, z, figure["source"]))
    if not rows:
        reason = "they need a pinwheel density, or a column spacing in mm"
        return Findings(notes=[f"No animal figure applies: {reason}."])
    table = table_of(_COLUMNS, rows)
    references = ["Kaschube et al. 2010", "Stevens et al. 2013", "Jung et al. 2022"]
    settings = {"hypercolumns": area, "method": _METHOD, "references": references}
    sentences = []
    if density is not None:
        scores = {row[0]: row[7] for row in rows if row[1] == "pinwheel_density"}
        sentences = [_sentence(density, judged["pinwheel_density"], area, scores)] if scores else []
    return Findings(
        tables={"animals": table}, settings={"animals": settings, "findings": sentences}
    )


def beside_the_macaque(analysis: Result, species: Collection[str]) -> list[str]:
    """The units' tuning and preferences, where there are responses to gratings."""
    names = "median_circular_variance", "orientation_bias", "cardinal_share"
    if "macaque" not in species or not analysis.measures.keys() >= set(names):
        return []
    means = {row["measure"]: row["mean"] for row in animal_figures() if row["species"] == "macaque"}
    variance, bias, cardinal = (
        f"{analysis.measures[name].value:.2f} (macaque {means[name]})" for name in names
    )
    return [
        f"Its median circular variance is {variance}, its orientation bias {bias}, and the share "
        f"of units that prefer horizontal or vertical {cardinal}."
    ]


def _sentence(density: float, judged: float, area: float, scores: dict[str, float]) -> str:
    inside = [name for name, z in scores.items() if abs(z) <= Z_95]
    outside = [f"{name} (z = {z:+.1f})" for name, z in scores.items() if abs(z) > Z_95]
    parts = [f"within the range of single maps for {', '.join(inside)}"] if inside else []
    parts += [f"outside {'it' if inside else 'the range'} for {', '.join(outside)}"] * bool(outside)
    # The area is in the hypercolumns of the judged density, so it stands beside that one.
    stated = f"{judged:.2f} over {area:.0f} hypercolumns"
    if f"{judged:.2f}" != f"{density:.2f}":
        stated = f"{density:.2f} ({stated} by the wavelets used for animals)"
    return f"Its pinwheel density, {stated}, is {', and '.join(parts) or 'not comparable'}."
