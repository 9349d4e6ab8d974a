"""The kinds of field that a map can hold. Each is declared here, once."""

from dataclasses import dataclass

import numpy as np

from .types import Array


@dataclass(frozen=True, kw_only=True)
class FieldKind:
    """How one named field is averaged, differenced, drawn and recognized on import."""

    name: str
    unit: str = ""
    period: float | None = None
    """In degrees, for an angle. It is then averaged as a point on a circle."""
    in_octaves: bool = False
    """Whether the values are positive, and averaged and differenced as their logarithms."""
    signed: bool = False
    """Whether 0 divides two opposite preferences."""
    strength: str | None = None
    """The field that weights an angle when it is averaged, if the map has it."""
    is_position: bool = False
    """A place in the visual field. It may wrap with the sheet, so it is never averaged."""
    short: str | None = None
    """Set for a preference that the V1 battery measures: its prefix, as in ``od_spacing``."""
    colors: str = "viridis"
    """A colormap of matplotlib, or one of colorcet's that starts with ``CET_``."""
    aliases: tuple[str, ...] = ()
    """Other names in a lab's file: in lower case, with no spaces, and without words like "map"."""

    @property
    def words(self) -> str:
        """The name as it stands in a sentence."""
        return self.name.replace("_", " ")

    def linear(self, values: Array) -> Array:
        """On the scale where differences are taken. NaN where a value is impossible."""
        return np.log2(np.where(values > 0, values, np.nan)) if self.in_octaves else values

    def difference(self, first: Array, second: Array) -> Array:
        """`first` less `second`, both `linear`; for angles, the shortest way round."""
        return wrapped(first - second, self.period)

    def encode(self, values: Array) -> Array:
        """In single precision and a form that can be averaged: an angle is a complex unit."""
        values = self.linear(values).astype(np.float32, copy=False)
        if self.period is None:
            return values
        phase = values * np.float32(2 * np.pi / self.period)
        phasors = np.empty(values.shape, np.complex64)
        phasors.real, phasors.imag = np.cos(phase), np.sin(phase)
        return phasors

    def decode(self, means: Array) -> dict[str, Array]:
        """The field, and an angle's `strength`, from means of what `encode` gave."""
        if self.period is None:
            return {self.name: np.exp2(means) if self.in_octaves else means}
        means = np.where(np.isfinite(means), means, np.nan)
        fields = {self.name: self.wrap(np.angle(means, deg=True) * (self.period / 360))}
        return fields | ({self.strength: np.abs(means).astype(np.float32)} if self.strength else {})

    def wrap(self, degrees: Array) -> Array:
        """Finite or NaN angles as float32, from 0 up to the `period`."""
        assert self.period is not None
        # Many times faster than np.mod.
        angles = np.asarray(degrees - self.period * np.floor(degrees / self.period), np.float32)
        # Next to a multiple of the period, rounding can land on either side of the range.
        return np.where((angles >= self.period) | (angles < 0), np.float32(0), angles)


_DECLARED = (
    # An HSV wheel has bright bands that read as fractures. CET_C6 changes evenly.
    FieldKind(
        name="orientation",
        unit="degrees",
        period=180,
        strength="selectivity",
        short="orientation",
        colors="CET_C6",
        aliases=("orientations", "ori", "op", "opm", "theta", "angle", "angles"),
    ),
    FieldKind(name="selectivity", aliases=("orientationselectivity", "osi")),
    FieldKind(
        name="ocular_dominance", signed=True, short="od", colors="gray", aliases=("od", "odi")
    ),
    FieldKind(name="spatial_frequency", in_octaves=True, short="sf", aliases=("sf",)),
    FieldKind(name="color", short="color", aliases=("colour",)),
    FieldKind(
        name="direction",
        unit="degrees",
        period=360,
        strength="direction_selectivity",
        short="direction",
        colors="CET_C6",
        aliases=("directions", "dir"),
    ),
    FieldKind(name="direction_selectivity", aliases=("dsi",)),
    FieldKind(name="retinotopy_x", is_position=True),
    FieldKind(name="retinotopy_y", is_position=True),
)
FIELD_KINDS = {kind.name: kind for kind in _DECLARED}
ORIENTATION = FIELD_KINDS["orientation"]
T_MAP = "t:"
"""Starts the name of a field that holds a contrast's t values, as in ``t:faces``."""


def kind_of(name: str) -> FieldKind:
    """The declared kind. Any other name is a plain number."""
    return FIELD_KINDS.get(name) or FieldKind(name=name)


def preference_names() -> list[str]:
    """The fields that the V1 battery measures."""
    return [name for name, kind in FIELD_KINDS.items() if kind.short]


def strength_names() -> list[str]:
    """The fields that only weight an angle."""
    return [kind.strength for kind in FIELD_KINDS.values() if kind.strength]


def wrapped(difference: Array, period: float | None) -> Array:
    """The shortest way round, for values that repeat after `period`."""
    if period is None:
        return difference
    shortest: Array = difference - period * np.rint(difference / period)
    return shortest
