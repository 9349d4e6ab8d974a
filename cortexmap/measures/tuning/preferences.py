"""What each unit prefers, from its responses to gratings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from ...core import (
    Array,
    DataLike,
    FeatureMap,
    Responses,
    Sheet,
    kind_of,
)
from ...core.converting import as_responses
from ..field import Field
from ..field.periodicity import MAX_P
from ..grid.rasterize import raster_of
from ..moments import narrow_runs
from ..repeats import of_rows
from . import opposites
from .curves import CurveReader, Curves
from .design import Design, Factor

TUNING_ALPHA = 0.05
MAX_UNEVENNESS = 3.0
"""The kurtosis of the units' vector sums past which their gains differ. A random map has 2."""


@dataclass(frozen=True, eq=False)
class Tuning:
    """Preferences and their strength. Arrays have the sheet's shape."""

    features: FeatureMap
    """NaN for dead units, and in each field for the units that are untuned to it."""
    selectivity: dict[str, Array]
    """From 0 to 1, by field. For orientation it is one minus the circular variance."""
    dead: Array
    """Unmasked units whose response never changes, or is always missing."""
    design: Design
    curves: Curves
    linear: FeatureMap
    """What filters are given. Every live unit has its orientation, tuned or not, since a choice
    of units would make noise look reliable. Its ``selectivity`` is free of any baseline."""
    noise: dict[str, Array]
    """By field, as `linear` is encoded: half the difference between two halves of the repeats."""
    common_error: float
    """The standard error that noise shared by all units gives the mean of exp(2iθ)."""
    common_p: float
    """The chance that this noise alone gives the units' vector sums their mean; 0 if unknown."""
    bounds: dict[str, Array]
    """By field, -1 or +1 where the lowest or highest level was the best, and else 0. Such a unit
    is NaN in `features`. In `linear` it has that level, which keeps the map's contours."""

    def halves(self, name: str) -> tuple[Array, Array] | None:
        """An encoded field from each half of the repeats; None if there are none."""
        if name not in self.noise:
            return None
        both = self.linear.encoded(name)
        return both + self.noise[name], both - self.noise[name]


def preference_maps(responses: DataLike) -> FeatureMap:
    """The preferred orientation, direction, spatial frequency, color and eye, where they vary.

    Parameters
    ----------
    responses : Responses or DataArray
        To gratings, with their ``orientation`` or ``direction`` of motion in degrees.

    Returns
    -------
    FeatureMap
        At full resolution, and NaN for a unit that is silent or untuned, or whose best spatial
        frequency is the lowest or highest of three or more.
    """
    return measure_tuning(as_responses(responses)).features


def measure_tuning(responses: Responses) -> Tuning:
    """`preference_maps`, with each feature's selectivity and the units that were left out.

    Parameters
    ----------
    responses : Responses
        To gratings, with their ``orientation`` or ``direction`` of motion in degrees.

    Returns
    -------
    Tuning
    """
    reader = CurveReader(responses, test_directions=True)
    for units, values in narrow_runs(responses):
        reader.read(units, values.copy())
    return _tuning(reader)


def preferences_in_parts(responses: Responses, parts: list[Array]) -> list[FeatureMap]:
    """The preferences in each set of rising rows, from one pass through the responses.

    No part is asked whether it tells opposite directions apart: that is for the whole to show.
    """
    readers = [CurveReader(of_rows(responses, rows), test_directions=False) for rows in parts]
    for units, values in narrow_runs(responses):
        for reader, rows in zip(readers, parts, strict=True):
            reader.read(units, values[rows])
    return [_tuning(reader).features for reader in readers]


def _tuning(reader: CurveReader) -> Tuning:
    responses, design, curves = reader.responses, reader.design, reader.curves()
    sheet = responses.sheet
    fields, selectivity, notes = {}, {}, [*responses.notes, *design.notes]
    if curves.had_drift:
        notes.append("The responses drift over the trials or differ by run. That was taken out.")
    linear: dict[str, Array] = {}
    noises, bounds, common = {}, {}, (0.0, 0.0)
    for name, factor in design.factors.items():
        preference = _READERS[name](factor, curves.by_factor[name], curves)
        tuned = defined = curves.alive & preference.defined
        if name == "direction" and (curves.direction_p or 0) > opposites.ALPHA:
            tuned = defined = np.zeros_like(defined)
        signal, noise = _signal_and_noise(name, factor, preference, curves)
        if preference.contrasts is not None and curves.noise is not None:
            weak = tuned & ~_beats_noise(preference.contrasts, factor, name, curves)
            if weak.any() and _has_structure(name, sheet, weak, signal, noise):
                notes.append(
                    f"{weak.sum():,} units show no {name.replace('_', ' ')} tuning one by one, "
                    "but agree with their neighbors, so they are kept."
                )
            else:
                tuned = tuned & ~weak
        valued = tuned
        if preference.bound is not None:
            bounds[name] = _on_sheet(preference.bound, tuned, sheet)
            valued = tuned & (preference.bound == 0)
        for field, values in preference.fields.items():
            fields[field] = _on_sheet(values, valued, sheet)
        selectivity[name] = _on_sheet(preference.selectivity, tuned, sheet)
        linear |= kind_of(name).decode(np.where(defined, signal, np.nan).reshape(sheet.shape))
        if noise is not None:
            noises[name] = noise.reshape(sheet.shape)
        if name == "orientation" and defined.any():
            common = _common_noise(factor, preference, curves, defined)
    features = FeatureMap(sheet, fields, notes=tuple(notes), angles="degrees")
    dead = sheet.mask & ~curves.alive.reshape(sheet.shape)
    filtered = FeatureMap(sheet, linear, angles="degrees")
    return Tuning(features, selectivity, dead, design, curves, filtered, noises, *common, bounds)


@dataclass(frozen=True, eq=False)
class _Preference:
    fields: dict[str, Array]
    selectivity: Array
    defined: Array
    signal: Array
    """The preference as a real or complex number that can be averaged."""
    contrasts: Array | None = None
    """(contrasts, levels): what must differ from zero in a tuned unit. None if all count."""
    bound: Array | None = None


def _angle(name: str, factor: Factor, curve: Array, curves: Curves) -> _Preference:
    kind = kind_of(name)
    assert kind.period and kind.strength
    phases = np.radians(360 / kind.period * factor.levels)
    gaps = np.diff(phases, append=phases[0] + 2 * np.pi)
    # Each orientation stands for the arc around it. Fitting a constant beside the cosine keeps a
    # baseline out of the preference, however unevenly the orientations were sampled.
    arcs = np.sqrt(gaps + np.roll(gaps, 1))
    basis = np.column_stack([np.ones_like(phases), np.cos(phases), np.sin(phases)])
    fit = (np.linalg.pinv(basis * arcs[:, None]) * arcs).astype(np.float32)
    mean, cosine, sine = fit @ curve
    strength = np.hypot(cosine, sine) / 2
    trough = curve.min(axis=0)
    floor = np.minimum(trough + curves.level, 0)
    # Signed maps share one floor, so that the map keeps its amplitude, which fades at pinwheels.
    shared_floor = np.minimum(floor, np.quantile(floor[curves.alive], 0.01))
    angle = np.arctan2(sine, cosine)
    return _Preference(
        {
            name: kind.wrap(np.degrees(angle) * (kind.period / 360)),
            kind.strength: _ratio(strength, mean + (curves.level - shared_floor)),
        },
        _ratio(strength, mean + (curves.level - floor)),
        strength > curves.resolution / 2,
        (cosine + 1j * sine) / 2,
        fit[1:],
    )


def _spatial_frequency(factor: Factor, curve: Array, curves: Curves) -> _Preference:
    octaves, units = factor.levels, np.arange(curve.shape[1])
    best = curve.argmax(axis=0)
    peak, bound = octaves[best], None
    # Two levels ask only which of them a unit prefers.
    if len(octaves) > 2:
        # The vertex of the parabola through the best level and its two neighbors.
        middle = np.clip(best, 1, len(octaves) - 2)
        before, here, after = (octaves[middle + step] for step in (-1, 0, 1))
        rise = (curve[middle, units] - curve[middle - 1, units]) / (here - before)
        fall = (curve[middle, units] - curve[middle + 1, units]) / (after - here)
        vertex = (before + here) / 2 + _ratio(rise, rise + fall) * (after - before) / 2
        peak = np.where(best == middle, vertex, peak)
        bound = best - middle
    depth = np.ptp(curve, axis=0)
    return _Preference(
        {"spatial_frequency": np.exp2(peak)},
        _contrast(curve.max(axis=0), curve.min(axis=0), curves.level),
        depth > curves.resolution,
        peak,
        np.diff(np.eye(len(octaves)), axis=0),
        bound,
    )


def _color(factor: Factor, curve: Array, curves: Curves) -> _Preference:
    return _balance("color", curve[1:].max(axis=0), curve[0], curves)


def _ocular_dominance(factor: Factor, curve: Array, curves: Curves) -> _Preference:
    return _balance("ocular_dominance", curve[1], curve[0], curves)


def _balance(name: str, first: Array, second: Array, curves: Curves) -> _Preference:
    """An index from -1 to 1. Equal responses are a preference too, so all units count."""
    floor = np.minimum(np.minimum(first, second) + curves.level, 0)
    level = curves.level - np.quantile(floor[curves.alive], 0.01)
    difference = np.where(np.abs(first - second) > curves.resolution, first - second, 0)
    index = np.sign(difference) * _contrast(first, second, level)
    return _Preference({name: index}, np.abs(index), curves.alive, index)


_READERS: dict[str, Callable[[Factor, Array, Curves], _Preference]] = {
    "orientation": partial(_angle, "orientation"),
    "direction": partial(_angle, "direction"),
    "spatial_frequency": _spatial_frequency,
    "color": _color,
    "ocular_dominance": _ocular_dominance,
}


def _contrast(first: Array, second: Array, level: Array) -> Array:
    return _ratio(np.abs(first - second), np.abs(first + level) + np.abs(second + level))


def _ratio(part: Array, whole: Array) -> Array:
    return np.clip(np.divide(part, whole, out=np.zeros_like(part), where=whole > 0), 0, 1)


def _on_sheet(values: Array, kept: Array, sheet: Sheet) -> Array:
    return np.where(kept, values, np.nan).astype(np.float32).reshape(sheet.shape)


def _beats_noise(contrasts: Array, factor: Factor, name: str, curves: Curves) -> Array:
    """The F test that the contrasts are all zero, against the variance among repeats."""
    weights = contrasts @ factor.weights
    variances, axes = np.linalg.eigh(weights @ weights.T)
    kept = variances > 1e-10 * variances.max()
    whitened = ((axes[:, kept] / np.sqrt(variances[kept])).T @ contrasts).astype(np.float32)
    explained = np.square(whitened @ curves.by_factor[name], dtype=float).mean(axis=0)
    critical = special.fdtri(kept.sum(), curves.noise_freedom, 1 - TUNING_ALPHA)
    beats: Array = explained > critical * curves.noise
    return beats


def _signal_and_noise(
    name: str, factor: Factor, preference: _Preference, curves: Curves
) -> tuple[Array, Array | None]:
    """The preference, and half the difference between those from two halves of the repeats."""
    signal, noise = preference.signal, None
    if (difference := curves.half_differences.get(name)) is not None:
        curve = curves.by_factor[name]
        first, second = (_READERS[name](factor, curve + by * difference, curves) for by in (1, -1))
        signal, noise = (first.signal + second.signal) / 2, (first.signal - second.signal) / 2
    if not (strength := kind_of(name).strength):
        return signal, noise
    if noise is not None:
        # One sample says little about the noise that all units share. It takes its usual size,
        # widened as an F test is where few repeats estimate that.
        widening = np.sqrt(special.fdtri(2, curves.noise_freedom, 1 - MAX_P) / -np.log(MAX_P))
        common = widening * _common_deviation(factor, preference, curves)
        noise += common - noise[curves.alive].mean()
    # Dividing by each unit's mean response takes out its gain, but puts in any baseline.
    raw, divided = np.abs(signal), preference.fields[strength]
    if _unevenness(raw[curves.alive]) <= max(_unevenness(divided[curves.alive]), MAX_UNEVENNESS):
        return signal, noise
    scale = np.divide(divided, raw, out=np.zeros_like(raw), where=raw > 0)
    return signal * scale, None if noise is None else noise * scale


def _unevenness(moduli: Array) -> float:
    squares = np.square(moduli, dtype=float)
    return float(np.mean(np.square(squares / squares.mean()))) if squares.any() else np.inf


def _common_deviation(factor: Factor, preference: _Preference, curves: Curves) -> float:
    """That of the mean of an angle's `signal` over all units, from trial to trial."""
    weights = np.asarray(preference.contrasts) @ factor.weights / 2
    return float(np.sqrt(curves.common_noise) * np.linalg.norm(weights))


def _common_noise(
    factor: Factor, preference: _Preference, curves: Curves, units: Array
) -> tuple[float, float]:
    """`Tuning.common_error` and `Tuning.common_p`."""
    if curves.noise is None or not curves.noise[curves.alive].any():
        return 0.0, 0.0
    # A unit's part in the shared noise goes with its own noise, and turns a weak unit most.
    parts = np.sqrt(curves.noise[units]) / np.sqrt(curves.noise[curves.alive]).mean()
    signal = preference.signal[units]
    modulus = np.maximum(np.abs(signal), np.finfo(np.float32).tiny, dtype=float)
    turning = np.mean(parts / (2 * modulus))
    # That is the slope for a small offset. Up to a large one, the mean slope can be twice that.
    secant = abs(np.mean(signal / modulus)) / (abs(signal.mean()) or 1)
    turning = np.clip(secant, turning, 2 * turning)
    deviation = _common_deviation(factor, preference, curves)
    ratio = abs(signal.mean()) ** 2 / deviation**2 if deviation else np.inf
    return float(turning * deviation), float(special.fdtrc(2, curves.noise_freedom, ratio))


def _has_structure(
    name: str, sheet: Sheet, units: Array, signal: Array, noise: Array | None
) -> bool:
    """Whether these units resemble their neighbors, and in the other half of the repeats too."""
    values = np.where(units, signal, np.nan).reshape(sheet.shape)
    noise = None if noise is None else noise.reshape(sheet.shape)
    return Field(raster_of(sheet, values, noise=noise), reverses=name == "direction").has_structure
