"""Pinwheels: where they are, how many, how dense, and how the loops are turned."""

from dataclasses import replace

import numpy as np

from ...core import Array, Findings, Measure, Table
from ...core.stats import Z_95, bounded, student_margin
from ...measures.field.arrangement import density
from ...measures.field.denoising import SOFTNESS
from ...measures.field.order import map_quality
from ...measures.field.pinwheels import count_between_pixels, random_field_density, searched_area
from ...measures.field.structure import Field
from ...measures.geometry.similarity import density_log_error, half_distance
from ...measures.resampling import block_mean, spatial_blocks
from .spacing import lacks_period
from .subject import Subject

CUTOFFS = (0.2, 0.25, 0.32, 0.4, 0.5, 0.6, 0.7, 0.8)
"""For the count against filter scale, as shares of the field's wavelength."""
MIN_LOOPS = 10
MAX_BIAS = MAX_DOUBT = 0.1
"""Of the power, and of the count: more than this gets a note."""
MIN_PINWHEELS, MIN_HALF_DISTANCE = 5, 1.5
"""For pinwheels per squared half distance. The second is in unit spacings."""
_MAX_MARGIN = 10
_DENSITIES = ("pinwheel_density", "singularity_density")
_COUNTS = ("pinwheel_count", "loop_count", "triradius_count")


def pinwheels(subject: Subject) -> Findings:
    """A smooth sheet gets its singularities, but only a periodic map their number a hypercolumn."""
    table = subject.pinwheels
    if table is None:
        withheld = Measure.withheld(str(subject.lacks("orientation")))
        return Findings(measures=dict.fromkeys((*_COUNTS, *_DENSITIES, "map_quality"), withheld))
    field, loops = subject.field("orientation"), table["sign"] > 0
    counts = len(loops), int(loops.sum()), int((~loops).sum())
    findings = Findings(
        measures={name: Measure(value=count) for name, count in zip(_COUNTS, counts, strict=True)},
        tables={"pinwheels": table, "pinwheels_by_filter": _count_by_filter(field)},
    )
    findings.measures |= _density(subject, field)
    findings.measures["map_quality"] = map_quality(findings.measures["pinwheel_density"])
    findings.measures["singularity_density"] = _singularity_density(subject, field, table)
    findings.add(_rotations({name: column[loops] for name, column in table.items()}, field))
    if subject.spacing and (bias := _bias(field)) > MAX_BIAS:
        findings.notes.append(
            f"A common bias toward one orientation holds {bias:.0%} of the map's power, which "
            "lowers the pinwheel density and its chance level. If it is an artifact, subtract it."
        )
    findings.notes += _doubts(field)
    findings.settings["pinwheels"] = _settings(field, subject.features.sheet.length_unit)
    return findings


def _settings(field: Field, unit: str) -> dict[str, object]:
    cutoff, weighed = field.detail.cutoff, field.weighed
    witness = "the fitted spectrum" if field.raster.noise is None else "the halves of the trials"
    purified = (
        f" A second filter kept the root of the map's share of the power, as given by {witness}."
    )
    return {
        "filter_cutoff": cutoff,
        "filter_softness": SOFTNESS,
        "pixel_size": field.detail.raster.pixel_size,
        "colored_noise_removed": weighed.is_purified,
        "possible_counts": [min(weighed.counts), max(weighed.counts)],
        "method": (
            "Pinwheels are the zeros of q·exp(2iθ) after a Fermi low-pass filter at a wavelength "
            f"of {cutoff:.3g} {unit}, where the power sinks into the white noise."
            f"{purified * weighed.is_purified} Sign +1 is a loop, about which orientation turns "
            "the same way as the path, and −1 a tri-radius."
        ),
        "references": [],
    }


def _doubts(field: Field) -> list[str]:
    counted, other = field.weighed.counts[0], field.weighed.counts[-1]
    if field.raster.noise is not None or abs(other - counted) <= MAX_DOUBT * counted:
        return []
    if field.band is None and not field.weighed.is_purified:
        return []
    doubtful = "outside the map's band" if field.band else "at scales finer than the map's"
    reading = (
        f"Power {doubtful} was taken for noise. If it is the map's own"
        if field.weighed.is_purified
        else f"If all power {doubtful} is noise"
    )
    return [
        f"{reading}, there are {other:,} pinwheels and not {counted:,}. The density's interval "
        "spans both; repeated trials would decide."
    ]


def _density(subject: Subject, field: Field) -> dict[str, Measure]:
    """The interval adds the spacing's error, and spans every count that the data allow."""
    arrangement = subject.arrangement
    if arrangement is None:
        return {"pinwheel_density": Measure.withheld(str(lacks_period(subject, "orientation")))}
    hypercolumns = float(arrangement.hypercolumns.sum())
    if hypercolumns == 0:
        return {"pinwheel_density": Measure.withheld("no four neighboring units have a value")}
    chance = random_field_density(field.denoised.values, field.denoised.raster)
    measure = density(
        arrangement, chance=chance * arrangement.area / hypercolumns, unit="per hypercolumn"
    )
    if measure.value is not None and measure.high is not None:
        error = field.band.error if field.band else 0
        margin = np.hypot(measure.high - measure.value, 2 * Z_95 * error * measure.value)
        low, high = (end(field.weighed.counts) / hypercolumns for end in (min, max))
        if field.raster.noise is None and (bias := _bias(field)) < 0.9:
            # One map cannot tell a bias from an offset. By Rice's formula, this undoes it.
            high = max(high, min(measure.value * np.exp(bias / (1 - bias)), np.pi))
        above = margin * (high / measure.value if measure.value else 1)
        measure = replace(measure, low=max(float(low - margin), 0), high=float(high + above))
    area = Measure(value=hypercolumns, unit="squared spacings")
    return {"pinwheel_density": measure, "hypercolumns": area}


def _singularity_density(subject: Subject, field: Field, table: Table) -> Measure:
    """Pinwheels per squared half distance, a length that needs no period.

    Both are of the filtered field, as noise would shorten the half distance of the raw one.
    """
    pattern, count = subject.pattern, len(table["x"])
    if count < MIN_PINWHEELS:
        return Measure.withheld(f"there are fewer than {MIN_PINWHEELS} pinwheels")
    similarity = pattern.similarity("orientation")
    half = half_distance(similarity) * pattern.features.sheet.pixel_size
    if not np.isfinite(half):
        return Measure.withheld("orientation similarity does not fall to one half on the sheet")
    if half < MIN_HALF_DISTANCE * subject.grid.sheet.pixel_size:
        return Measure.withheld(
            f"orientation similarity halves within {MIN_HALF_DISTANCE} unit spacings, so pinwheels "
            "would be missed"
        )
    if reason := subject.obstacle("orientation"):
        return Measure.withheld(reason)
    counts = pattern.count_in_quads(*subject.to_pixels(table["x"], table["y"]))
    values = pattern.features.encoded("orientation", weighted=False)
    margin = np.exp(student_margin(*density_log_error(values, similarity, counts, pattern.quads)))
    if not margin < _MAX_MARGIN:
        return Measure.withheld("the pinwheels lie in too few parts of the sheet for an interval")
    each = half**2 / searched_area(field.region)
    low, high = min(field.weighed.counts) * each / margin, max(field.weighed.counts) * each * margin
    if field.band is None and not field.weighed.is_purified:
        # A wide spectrum has many close pairs, and a coarse sheet hides some inside its quads.
        weighed = field.weighed
        finest = weighed.values if weighed.restored is None else weighed.restored
        most = count_between_pixels(finest, field.detail.raster, field.region)
        high = max(high, most * each * margin)
    return Measure(value=count * each, low=low, high=high, unit="per half distance²")


def _bias(field: Field) -> float:
    """The share of the filtered field's power that is in its mean."""
    values, weight = field.denoised.values.astype(complex), field.denoised.raster.weight
    mean, power = (np.average(one, weights=weight) for one in (values, np.abs(values) ** 2))
    return float(abs(mean) ** 2 / (power or 1))


def _count_by_filter(field: Field) -> Table:
    cutoffs = np.multiply(CUTOFFS, field.periodicity.wavelength)
    counts = [len(field.pinwheels(values=one)["x"]) for one in field.detail.at_cutoffs(cutoffs)]
    return {"filter_wavelength": cutoffs, "pinwheels": np.array(counts)}


def _rotations(loops: Table, field: Field) -> Findings:
    """A gradient field has no loop with a rotation within 45° of ±90°; a random field has half."""
    rotation: Array = loops["rotation"]
    if len(rotation) < MIN_LOOPS:
        reason = f"there are fewer than {MIN_LOOPS} loops"
        return Findings(measures={"vortex_share": Measure.withheld(reason)})
    blocks = spatial_blocks((loops["y"], loops["x"]), 2 * field.periodicity.wavelength)
    vortex = np.abs(np.abs(rotation) - 90) < 45
    share = block_mean(vortex, blocks, chance=0.5, unit="of the loops")
    counts, edges = np.histogram(rotation % 360, np.arange(0, 361, 30))
    histogram = {
        "angle": edges[:-1] + 15,
        "share": counts / counts.sum(),
        "chance": np.full(12, 1 / 12),
    }
    return Findings(
        measures={"vortex_share": bounded(share, 0, 1)}, tables={"loop_rotation": histogram}
    )
