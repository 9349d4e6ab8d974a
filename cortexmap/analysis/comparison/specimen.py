"""A map made ready for comparison, and windows cut from it at any resolution."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from ...core import Array, FeatureMap, Sheet, SheetData, kind_of, strength_names
from ...measures.geometry.pattern import Pattern
from ...measures.geometry.similarity import half_distance
from ..v1.signature import FIELDS
from ..v1.subject import MAX_NOISE_SHARE, Subject
from .flaws import Flaws

RULERS = ("orientation", "ocular_dominance")
"""The fields whose half distance can be the unit of length, in order of preference."""
BLUR = 0.2
"""In half distances. Every map gets it once, so that detail finer than any model's is ignored."""
_LOBES = 3
_LEAST_SIGNAL = 0.5
"""As a share of the variance. A field with less is more noise than map."""


@dataclass(frozen=True, eq=False)
class Specimen:
    """A map on a grid, with y upwards."""

    features: FeatureMap
    half_distances: dict[str, float]
    """In pixels, for each of `RULERS` that has one."""
    blurred: bool = False
    noisy: bool = False
    """Whether its finest detail is white noise, or was filtered away with that."""

    @classmethod
    def of(cls, data: SheetData | Subject) -> Self:
        subject = data if isinstance(data, Subject) else Subject(data)
        rulers = [name for name in RULERS if name in subject.features.fields]
        denoised = any(map(subject.needs_denoising, rulers))
        features = subject.smooth if denoised else subject.grid
        halves, rough = {}, False
        for name in filter(features.fields.__contains__, rulers):
            pattern = subject.least_filtered(name)
            # White noise can halve it, and the map would get far less blur than the models' do.
            signal = _signal_share(pattern.similarity(name))
            half = half_distance(pattern.similarity(name) / signal)
            halves[name] = half * pattern.features.sheet.pixel_size / features.sheet.pixel_size
            rough |= signal < 1 - MAX_NOISE_SHARE
        names = subject.features.fields
        own = [name for name in names if name in strength_names() or not subject.by_layout(name)]
        return cls(_upright(features, own), _known(halves), noisy=denoised or rough)

    @classmethod
    def of_clean(cls, features: FeatureMap) -> Self:
        """A map that is known to be upright, whole and in no need of denoising."""
        pattern = Pattern(features)
        halves = {n: half_distance(pattern.similarity(n)) for n in RULERS if n in features.fields}
        return cls(features, _known(halves))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.features.sheet.shape

    @cached_property
    def digest(self) -> bytes:
        """Of everything that its windows depend on."""
        fields = self.features.fields
        described = [*fields], self.shape, self.half_distances, self.blurred
        digest = hashlib.sha256(repr(described).encode())
        for values in self.features.sheet.mask, *fields.values():
            digest.update(values.tobytes())
        return digest.digest()

    def window(
        self,
        ruler: str,
        *,
        step: float,
        corner: tuple[int, ...],
        shape: tuple[int, ...],
        fields: Collection[str],
        flaws: Flaws | None = None,
    ) -> FeatureMap:
        """`shape` samples of `fields`, `step` pixels apart, from the pixel at `corner` on."""
        blur = np.hypot(0 if self.blurred else BLUR, flaws.blur if flaws else 0)
        blur *= self.half_distances[ruler]
        (rows, down), (columns, across) = (
            _sampler(start + step * np.arange(count), side, blur)
            for start, count, side in zip(corner, shape, self.shape, strict=True)
        )
        # Flaws act on the signal, so on a selectivity even if the subject's was not kept.
        strengths = {kind_of(name).strength for name in fields} if flaws else set()
        part = {
            name: values[rows, columns]
            for name, values in self.features.fields.items()
            if name in fields or name in strengths
        }
        source = FeatureMap(Sheet(self.features.sheet.mask[rows, columns]), part, angles="degrees")
        sampled: dict[str, Array] = {}
        for name in sorted(part.keys() - strength_names()):
            values = source.encoded(name, weighted=not flaws or flaws.weighted)
            valid = np.isfinite(values)
            values = down @ np.where(valid, values, 0) @ across.T
            if not valid.all():
                weight = down @ valid.astype(np.float32) @ across.T
                values = np.where(weight > 0.5, values / np.maximum(weight, 0.5), np.nan)
            if flaws:
                values = flaws.spoil(values, kind_of(name), BLUR)
            sampled |= kind_of(name).decode(values)
        return FeatureMap(
            Sheet.grid(shape), {name: sampled[name] for name in sorted(fields)}, angles="degrees"
        )


def _signal_share(similarity: Array) -> float:
    """White noise lifts lag 0 above the line through the next two."""
    if similarity.size < 3 or not similarity[1] > similarity[2] > 0:
        return 1
    return float(np.clip(2 * similarity[1] - similarity[2], _LEAST_SIGNAL, 1))


def _known(halves: dict[str, float]) -> dict[str, float]:
    return {name: half for name, half in halves.items() if np.isfinite(half)}


def _upright(features: FeatureMap, given: Collection[str]) -> FeatureMap:
    """The box around the valid units, as drawn, with those `given` fields that can be compared.

    Binning and filtering make up a selectivity for a map that had none.
    """
    names = [name for name in FIELDS if name in given and name in features.fields]
    names = [name for name in names if _varies(features, name)]
    if "orientation" not in names:
        names = [name for name in names if name != "selectivity"]
    sheet = features.sheet
    valid = np.any([features.valid(name) for name in names] or [np.ones(sheet.shape)], axis=0)
    rows, columns = (np.flatnonzero(valid.any(axis=axis)) for axis in (1, 0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return FeatureMap(
        Sheet(valid[box][:: sheet.upward], None, sheet.pixel_size, sheet.length_unit),
        {name: features.fields[name][box][:: sheet.upward] for name in names},
        angles="degrees",
    )


def _varies(features: FeatureMap, name: str) -> bool:
    known = features.fields[name][features.valid(name)]
    return bool(known.size and known.max() > known.min())


def _sampler(positions: Array, length: int, blur: float) -> tuple[slice, Array]:
    """The pixels needed along one axis, and the weights that blur and then interpolate them."""
    reach = _LOBES + int(4 * blur)
    needed = slice(max(int(positions[0]) - reach, 0), min(int(positions[-1]) + reach + 2, length))
    offsets = np.arange(needed.start, needed.stop) - positions[:, None]
    weights = np.sinc(offsets) * np.sinc(offsets / _LOBES) * (np.abs(offsets) < _LOBES)
    if blur:
        weights = ndimage.gaussian_filter1d(weights, blur, axis=1, mode="constant")
    return needed, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
