"""The measures by which maps are compared: cheap, free of units, and defined on any window.

To add one to every comparison, add a `Statistic` to `STATISTICS`.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core import Array
from ...measures.field.order import active_modes
from ...measures.field.spectrum import Spectrum, anisotropy
from ...measures.geometry.pattern import Pattern
from ...measures.grid.raster import Raster
from .geometry import crossing_pairs, other_preferences

LAGS = (2, 3, 4)
"""In half distances. A ring's similarity is least near 3, and has risen to 0 again by 4."""
SPACING = 4.6
"""Of a ring spectrum, in half distances."""


@dataclass(frozen=True)
class Statistic:
    """One number by which `compare` tells maps apart, taken from a window of a map.

    Parameters
    ----------
    name : str
        Its row in the scorecard.
    fields : tuple of str
        Those that it needs. It sees a selectivity only if it names it.
    measure : callable
        From a `Pattern` to the number; NaN where a window does not define it.
    tolerance : float
        Scatter to add to every ensemble's. None is needed for resampling, blur or noise, whose
        effect is simulated.
    of_strength : bool
        Whether it depends on the scale on which the strength of a preference is given. It then
        helps to rank the models, but rules none out.
    of_detail : bool
        Whether it reads detail that white noise fakes and denoising removes.
    of_counts : bool
        Whether it counts rare things. Its square root is then tested, whose scatter is even.
    """

    name: str
    fields: tuple[str, ...]
    measure: Callable[[Pattern], float]
    tolerance: float = 0
    of_strength: bool = False
    of_detail: bool = False
    of_counts: bool = False


def statistics_for(fields: Collection[str]) -> list[Statistic]:
    return [one for one in STATISTICS if set(one.fields) <= set(fields)]


def _ratio(total: float, weight: float) -> float:
    return float(total / weight) if weight else np.nan


def _similarity(name: str, lag: float, pattern: Pattern) -> float:
    curve = pattern.similarity(name)
    # Beyond two thirds of the window, too few pairs are left.
    curve = curve[: 2 * curve.size // 3 + 1]
    return float(np.interp(lag * pattern.scale(name), np.arange(curve.size), curve, right=np.nan))


def _singularities(pattern: Pattern) -> float:
    return _ratio(pattern.singular.sum() * pattern.scale() ** 2, pattern.quads.sum())


def _fractures(pattern: Pattern) -> float:
    return _ratio(pattern.fracture_quads.sum(), pattern.quads.sum())


def _linear_zones(pattern: Pattern) -> float:
    return _ratio(pattern.linear_zones().sum(), pattern.quads.sum())


def _turning_spread(pattern: Pattern) -> float:
    """How unevenly orientation changes: the standard deviation of log(1 + rate / mean rate).

    The logarithm tames the pinwheels, and the 1 the terraces of a map with few angles.
    """
    rates = np.abs(pattern.turning[pattern.quads])
    return float(np.log1p(rates / rates.mean()).std()) if rates.any() else np.nan


def _of_band(measure: Callable[[Raster, float], float], pattern: Pattern) -> float:
    """Of the waves near the spacing that a ring would have. NaN if the window cannot hold it."""
    valid, wavelength = np.isfinite(pattern.polar), SPACING * pattern.scale()
    raster = Raster(np.nan_to_num(pattern.polar), valid.astype(np.float32))
    fits = 2 < wavelength < min(valid.shape) and np.isfinite(raster.largest)
    return measure(raster, wavelength) if fits else np.nan


def _modes(raster: Raster, wavelength: float) -> float:
    found = active_modes(raster, wavelength)
    return float(np.log2(found.value / found.chance)) if found.value and found.chance else np.nan


def _sixfold(raster: Raster, wavelength: float) -> float:
    return float(anisotropy(Spectrum.of(raster), wavelength, folds=6).value)


def _saturation(name: str, pattern: Pattern) -> float:
    """Mean |value| over its root mean square: 1 if every unit's preference is equally strong."""
    strengths: Array = np.abs(pattern.features.fields[name][pattern.features.valid(name)])
    return _ratio(
        strengths.sum(), np.sqrt(strengths.size * np.square(strengths, dtype=float).sum())
    )


def _scale_ratio(name: str, pattern: Pattern) -> float:
    return float(np.log2(pattern.scale(name) / pattern.scale()))


def _crossing(pair: tuple[str, str], pattern: Pattern) -> float:
    return pattern.crossing(*pair).mean


def _statistics() -> Iterator[Statistic]:
    angle, polar, eyes = ("orientation",), ("orientation", "selectivity"), ("ocular_dominance",)
    for name, short in ("orientation", "orientation"), ("ocular_dominance", "od"):
        for lag in LAGS:
            measure = partial(_similarity, name, lag)
            yield Statistic(f"{short}_similarity_at_{lag}", (name,), measure)
    yield Statistic("singularity_density", angle, _singularities, of_counts=True)
    yield Statistic("fracture_share", angle, _fractures, of_detail=True, of_counts=True)
    yield Statistic("linear_zone_share", angle, _linear_zones, of_counts=True)
    yield Statistic("turning_spread", angle, _turning_spread, of_detail=True)
    yield Statistic("curl_share", angle, lambda pattern: pattern.curl().share)
    yield Statistic("active_modes_octaves", angle, partial(_of_band, _modes))
    yield Statistic("sixfold_order", angle, partial(_of_band, _sixfold))
    yield Statistic("stream_index", polar, lambda pattern: pattern.streams().mean, of_strength=True)
    for name, fields in ("selectivity", polar), ("od", eyes):
        measure = partial(_saturation, fields[-1])
        yield Statistic(f"{name}_saturation", fields, measure, of_strength=True, of_detail=True)
    yield Statistic("od_centering", angle + eyes, lambda p: p.centering(p.singular).mean)
    for name, short in other_preferences().items():
        yield Statistic(f"{short}_scale_octaves", (*angle, name), partial(_scale_ratio, name))
    for name, pair in crossing_pairs().items():
        yield Statistic(name, pair, partial(_crossing, pair))


STATISTICS = list(_statistics())
FIELDS = tuple(dict.fromkeys(name for statistic in STATISTICS for name in statistic.fields))
