"""What a sheet offers to be compared: its fields, however they were recorded."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ....core import (
    Array,
    CortexmapError,
    FeatureMap,
    Responses,
    Sheet,
    SheetData,
    kind_of,
    strength_names,
)
from ....core.fields import T_MAP
from ....measures.agreement.overlay import read_at
from ....measures.grid.rasterize import EXTREME
from ....measures.repeats import IMAGE_COLUMNS, images_of, is_repeated, runs_of
from ...batteries import has_tuning, varied_columns
from ...it.battery import IT
from ...it.study import Study
from ...v1.subject import Subject


@dataclass(frozen=True, eq=False)
class Layer:
    """One field, flat and as `FeatureMap.encoded` has it."""

    values: Array
    noise: Array | None = None
    """Half the difference between two halves of the trials."""
    is_weighted: bool = True
    """False for angles that have no selectivity, whose modulus stays 1."""
    linear: "Layer | None" = None
    """For a t map, its differences of means, whose noise the halves show exactly."""

    @property
    def halves(self) -> tuple[Array, Array]:
        assert self.noise is not None
        return self.values + self.noise, self.values - self.noise

    def read_at(self, sheet: Sheet, places: Array) -> "Layer":
        values = read_at(sheet, self.values, places)
        if not self.is_weighted:
            values *= 1 / np.maximum(np.abs(values), 1e-9)
        noise = None if self.noise is None else read_at(sheet, self.noise, places)
        linear = self.linear and self.linear.read_at(sheet, places)
        return replace(self, values=values, noise=noise, linear=linear)


class Recording:
    """A map's own fields, the preferences in responses to gratings, or categories' t maps."""

    def __init__(self, data: SheetData, seed: int) -> None:
        self.data, self.sheet, self.seed = data, data.sheet, seed
        self.subject = Subject(data, seed)

    @cached_property
    def layers(self) -> dict[str, Layer]:
        data = self.data
        if isinstance(data, FeatureMap):
            return _layers(data, {})
        layers: dict[str, Layer] = {}
        if has_tuning(data) and (tuning := self.subject.tuning):
            layers |= _layers(tuning.linear, tuning.noise)
        if "category" in varied_columns(data):
            layers |= self._t_maps(data)
        if not layers:
            raise CortexmapError(
                "Responses make a map only if their stimuli are gratings or categories, and these "
                f"are labeled by {', '.join(data.stimuli) or 'nothing'}. Import them with a table "
                "in `stimuli=`."
            )
        return layers

    def _t_maps(self, responses: Responses) -> dict[str, Layer]:
        assert IT.prepare
        study, stimuli = IT.prepare(responses, IT.options(), self.seed), responses.stimuli
        # Images that were each shown once, as to a network, are no trials: both maps may have
        # the same ones, and then they share this error.
        are_trials = (
            runs_of(stimuli)
            or not stimuli.keys() & set(IMAGE_COLUMNS)
            or is_repeated(images_of(stimuli, responses.stimulus_count))
        )
        return {
            T_MAP + name: _with_noise(study, index) if are_trials else Layer(study.t[name])
            for index, name in enumerate(study.names)
        }


def _with_noise(study: Study, index: int) -> Layer:
    """The halves of a t map share one estimated denominator, and miss what its error does.

    To first order, that widens the noise, and adds some in proportion to t.
    """
    found = study.selectivity
    t, noise, freedom = (
        found.t[index],
        found.noise[index],
        float(np.nanmedian(found.freedom[index])),
    )
    variance, share = 1 + 2 / freedom, 1 / (2 * freedom)
    signs = study.rng("signs").choice(np.array([-1, 1], np.float32), t.size)
    whole = (variance * (1 - share)) ** 0.5 * noise + share**0.5 * signs * t
    difference = found.difference[index] * study.moments.deviation
    return Layer(t, whole, linear=Layer(difference, noise * difference / np.where(t, t, np.inf)))


def _layers(features: FeatureMap, noise: dict[str, Array]) -> dict[str, Layer]:
    layers = {}
    for name in sorted(features.fields, key=lambda name: name != "orientation"):
        kind = kind_of(name)
        if name in strength_names() or kind.is_position:
            continue
        values = features.encoded(name).ravel()
        error = np.nan_to_num(noise[name].ravel()) if name in noise else None
        if kind.period and (size := np.nan_to_num(np.abs(values))).any():
            # A hot pixel must not outweigh the map, and a unit without strength has no angle.
            most = EXTREME * np.quantile(size[size > 0], 0.99)
            scale = np.where(size > 0, most / np.maximum(size, most), np.nan).astype(np.float32)
            values, error = values * scale, None if error is None else error * scale
        layers[name] = Layer(values, error, not kind.period or kind.strength in features.fields)
    return layers
