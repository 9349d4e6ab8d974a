"""How many units are tuned, how sharply, and to which orientations."""

from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from ...core import Array, FeatureMap, Findings, Measure, Sheet
from ...core.layouts import units_by_place
from ...core.stats import MIN_REPLICATES, bounded, jackknife_error, with_interval
from ...measures.grid.units import positions_of
from ...measures.resampling import block_sums, jackknife, share_of, spatial_blocks
from ...measures.tuning.preferences import TUNING_ALPHA, Tuning
from ..by_distance import withheld
from .subject import Subject

SELECTIVE_VARIANCE = 0.6
"""TDANN's bound on the circular variance of a selective unit."""
_ANGLE_BINS = 12
_CHANNEL_BLOCKS = 16
_ENOUGH_UNITS = 2_000_000
_UNTUNED = {
    "orientation": "untuned_units",
    "direction": "direction_untuned_units",
    "spatial_frequency": "sf_untuned_units",
}
_TUNING_MEASURES = ("dead_units", "untuned_units", "circular_variance", "selective_share")


def preferences(subject: Subject) -> Findings:
    """Counts of the units that were left out, each feature's selectivity, and orientation bias."""
    findings = withheld(_TUNING_MEASURES, "there are no responses to gratings of many orientations")
    findings.measures["split_half_reliability"] = _reliability(subject.tuning)
    if subject.tuning and {"orientation", "direction"} <= subject.tuning.noise.keys():
        findings.measures["direction_reliability"] = _reliability(subject.tuning, "direction")
    has_angles = "orientation" in subject.features.fields
    # Blocks that are smaller than the map's own features would not be independent.
    scale = (has_angles and subject.scale("orientation")) or 0
    if subject.tuning is not None:
        findings.add(_tuning(subject.tuning, scale / 2))
    if has_angles and subject.features.valid("orientation").any():
        findings.add(_distribution(subject.features, subject.tuning, scale))
    return findings


def _reliability(tuning: Tuning | None, name: str = "orientation") -> Measure:
    """The correlation of the maps from two halves of the repeats: of `name`, if it varied."""
    if tuning is None or not tuning.noise:
        return Measure.withheld("there are no responses to repeated gratings")
    name = name if name in tuning.noise else next(iter(tuning.noise))
    halves = np.reshape(tuning.halves(name) or (), (2, -1))
    units = np.flatnonzero(np.isfinite(halves).all(axis=0))
    if units.size < 2:
        return Measure.withheld("fewer than two units have a preference")
    first, second = (one - one.mean() for one in halves[:, units].astype(complex))
    products = [(a * b.conj()).real for a, b in ((first, second), (first, first), (second, second))]
    sums = block_sums(_blocks(tuning.features.sheet, units, products[0]), *products)
    return bounded(jackknife(sums, lambda both, a, b: both / np.sqrt(a * b), chance=0), -1, 1)


def _tuning(tuning: Tuning, least_block: float) -> Findings:
    sheet, curves = tuning.features.sheet, tuning.curves
    findings = Findings(notes=list(tuning.features.notes))
    findings.measures["dead_units"] = Measure(value=int(tuning.dead.sum()), unit="units")
    for name, selectivity in tuning.selectivity.items():
        units = np.flatnonzero(np.isfinite(selectivity))
        if name in _UNTUNED:
            untuned = int(curves.alive.sum()) - units.size
            findings.measures[_UNTUNED[name]] = Measure(value=untuned, unit="units")
        if units.size == 0:
            findings.add(withheld((f"{name}_selectivity",), "no unit is tuned"))
            continue
        findings.fields[f"{name}_tuning_strength"] = selectivity
        values = selectivity.ravel()[units]
        blocks = _blocks(sheet, units, values, least=least_block)
        findings.measures[f"{name}_selectivity"] = share_of(values, blocks)
        if name == "orientation":
            findings.measures["circular_variance"] = share_of(1 - values, blocks)
            findings.measures["median_circular_variance"] = _median(1 - values, blocks)
            findings.measures["selective_share"] = share_of(1 - values < SELECTIVE_VARIANCE, blocks)
    if (bounds := tuning.bounds.get("spatial_frequency")) is not None:
        findings.add(_bounds(bounds, sheet))
    if locked := int(curves.phase_locked.sum()):
        findings.notes.append(
            f"{locked:,} units follow the gratings' phase with no change in their mean, so their "
            "tuning is that of their amplitude over phase."
        )
    findings.settings["preferences"] = {
        "method": _method(tuning),
        "levels": {name: len(factor.levels) for name, factor in tuning.design.factors.items()},
        "blanks": int(tuning.design.blank.sum()),
        "repeats": curves.noise is not None,
    }
    return findings


def _bounds(bounds: Array, sheet: Sheet) -> Findings:
    """The units whose preferred spatial frequency is known only to lie at an end or beyond it."""
    units = np.flatnonzero(np.isfinite(bounds))
    if units.size == 0:
        return Findings()
    sides = bounds.ravel()[units]
    blocks = _blocks(sheet, units, sides)
    shares = {"sf_at_lowest": sides < 0, "sf_at_highest": sides > 0}
    note = (
        f"Of {units.size:,} units, {np.sum(sides < 0):,} respond most to the lowest spatial "
        f"frequency and {np.sum(sides > 0):,} to the highest. For them that is a bound, and no "
        "value."
    )
    return Findings(
        measures={name: share_of(at_end, blocks) for name, at_end in shares.items()},
        fields={"spatial_frequency_bound": bounds},
        notes=[note] if sides.any() else [],
    )


def _median(values: Array, blocks: Array) -> Measure:
    """The interval of the share of units below the median, read back as quantiles."""
    median = float(np.median(values))
    below = share_of(values < median, blocks)
    if below.high is None or below.low is None:
        return Measure(value=median)
    margin = (below.high - below.low) / 2
    low, high = np.quantile(values, [0.5 - margin, 0.5 + margin]).tolist()
    return Measure(value=median, low=low, high=high)


def _method(tuning: Tuning) -> str:
    factors = tuning.design.factors
    names = ", ".join(name.replace("_", " ") for name in factors)
    text = f"Tuning curves ({names}) are the mean responses over the other stimulus properties"
    text += ", less the response to blanks." if tuning.design.blank.any() else "."
    if "orientation" in factors:
        text += (
            " The preferred orientation is the peak of a cosine fitted to the responses at "
            f"{len(factors['orientation'].levels)} orientations."
        )
    if "direction" in factors:
        text += f" So is the preferred direction, at {len(factors['direction'].levels)} directions."
    if tuning.curves.noise is None:
        return f"{text} With no repeated stimuli, only units with a flat curve count as untuned."
    return (
        f"{text} Units that failed an F test against their trial noise (p > {TUNING_ALPHA}) were "
        "left out, unless such units agreed with their neighbors in the other half of the repeats."
    )


def _distribution(features: FeatureMap, tuning: Tuning | None, least_block: float) -> Findings:
    units = np.flatnonzero(features.valid("orientation"))
    angles = features.fields["orientation"].ravel()[units]
    # Bins are centered on 0 and 90 degrees, where real and pixelated maps have their peaks.
    classes = np.rint(angles * (_ANGLE_BINS / 180)).astype(np.intp) % _ANGLE_BINS
    table = {
        "angle": np.arange(_ANGLE_BINS) * 180 / _ANGLE_BINS,
        "share": np.bincount(classes, minlength=_ANGLE_BINS) / units.size,
    }
    step = 1 + units.size // _ENOUGH_UNITS
    units, doubled = units[::step], np.radians(2 * angles[::step])
    blocks = _blocks(features.sheet, units, np.cos(doubled), np.sin(doubled), least=least_block)
    cardinal = replace(share_of(np.cos(2 * doubled) > 0, blocks), chance=0.5)
    return Findings(
        measures={"orientation_bias": _bias(doubled, blocks, tuning), "cardinal_share": cardinal},
        tables={"preferred_orientations": table},
    )


def _bias(doubled: Array, blocks: Array, tuning: Tuning | None) -> Measure:
    x, y, count = block_sums(blocks, np.cos(doubled), np.sin(doubled), np.ones(doubled.size)).T
    value = float(np.hypot(x.sum(), y.sum()) / doubled.size)
    if count.size < MIN_REPLICATES:
        return Measure(value=value)
    others = np.hypot(x.sum() - x, y.sum() - y) / np.maximum(doubled.size - count, 1)
    # By chance each block's preferences are turned at random, and the trials' noise turns them all.
    by_trials = tuning.common_error**2 if tuning else 0
    variance = float(np.sum(x**2 + y**2)) / doubled.size**2 + by_trials
    error = np.sqrt(jackknife_error(others) ** 2 + by_trials / 2)
    chance, ratio = np.sqrt(np.pi / 4 * variance), value**2 / (variance or 1)
    # Few repeats estimate the trials' part poorly, which turns Rayleigh's test into an F test.
    known = (
        tuning.curves.noise_freedom * (variance / by_trials) ** 2 if tuning and by_trials else 1e9
    )
    p = float(fdtrc(2, min(known, 1e9), ratio))
    # Noise that turns all units together is no bias, however far it turns them.
    p = max(p, tuning.common_p) if tuning else p
    return bounded(with_interval(value, error, others.size - 1, chance=chance, p=p), 0, 1)


def _blocks(sheet: Sheet, units: Array, *values: Array, least: float = 0) -> Array:
    """Areas, or on a tiled sheet runs of channels if the `values` differ more between those.

    A convolution repeats each channel in every area, so areas would agree however few there are.
    """
    areas = spatial_blocks(positions_of(sheet, units), least=least)
    if not sheet.tiling:
        return areas
    numbers, channel = units_by_place(sheet), np.empty(sheet.size, np.intp)
    layers, _, channels = numbers.shape
    channel[numbers] = np.arange(layers * channels).reshape(layers, 1, channels)

    def scatter(blocks: Array) -> float:
        return float(np.square(block_sums(blocks, *(one - one.mean() for one in values))).sum())

    return max(areas, channel[units] * _CHANNEL_BLOCKS // (layers * channels), key=scatter)
