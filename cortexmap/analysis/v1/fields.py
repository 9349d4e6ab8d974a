"""A sheet's fields: which of them are maps, why the others are not, and their pinwheels."""

from functools import cached_property

import numpy as np

from ...core import (
    FeatureMap,
    Responses,
    SheetData,
    Table,
    kind_of,
)
from ...measures.field.arrangement import Arrangement
from ...measures.field.impostors import no_longer_wraps
from ...measures.field.periodicity import MIN_PIXELS
from ...measures.field.pinwheels import searched_area
from ...measures.field.structure import Field
from ...measures.grid.raster import Raster
from ...measures.grid.rasterize import bins_of, field_raster
from ...measures.tiling import Tiles, Verdict
from ...measures.tuning import measure_tuning
from ...measures.tuning.preferences import Tuning
from ..batteries import Seeded


class Fields(Seeded):
    """The part of a `Subject` that works on each field at its own resolution."""

    def __init__(self, data: SheetData, seed: int = 0, *, spacing: float | None = None) -> None:
        self.data = data
        self.given_spacing = spacing
        self.seed = seed
        self._fields: dict[str, Field] = {}
        self._verdicts: dict[str, Verdict] = {}

    @property
    def responses(self) -> Responses | None:
        return self.data if isinstance(self.data, Responses) else None

    @cached_property
    def tuning(self) -> Tuning | None:
        """None for a map, and for responses without labels, which still have correlations."""
        responses = self.responses
        return measure_tuning(responses) if responses and responses.stimuli else None

    @cached_property
    def features(self) -> FeatureMap:
        """The map as given, or the units' preferences, with dead and untuned units NaN."""
        if isinstance(self.data, FeatureMap):
            return self.data
        return self.tuning.features if self.tuning else FeatureMap(self.data.sheet, {})

    def field(self, name: str) -> Field:
        """The structure of one of the `features`."""
        if name not in self._fields:
            noise = self.tuning.noise.get(name) if self.tuning else None
            raster = field_raster(self._linear, name, self._fine, noise)
            given = self.given_spacing if name == "orientation" else None
            self._fields[name] = Field(raster, given, reverses=name == "direction")
        return self._fields[name]

    def lacks(self, name: str) -> str | None:
        """Why `smooth` has no such field, as a measure's reason; None if it has."""
        words = name.replace("_", "-")
        if name not in self.features.fields:
            return f"the map has no {words} field"
        if not self.field(name).raster.weight.any():
            return f"no unit has a value in the {words} field"
        if name in self.unwrapped:
            return f"the {words} angles no longer wrap: they were blurred or resized as numbers"
        if kind_of(name).is_position:
            return None
        if reason := self.out_of_range(name) or self.by_layout(name):
            return reason
        if self.field(name).has_structure:
            return None
        if self.field(name).periodicity.shape == "patches":
            return f"the {words} field is alike only within scattered patches, such as cell bodies"
        if self.field(name).raster.support.sum() == 1:
            return f"the {words} field has a value at only one place"
        if self.field(name).periodicity.shape == "uniform":
            return f"the {words} field is the same everywhere"
        if self.field(name).spectrum.breadth < MIN_PIXELS * self._fine.pixel_size:
            return f"the {words} field is a line or speck, under {MIN_PIXELS:g} units across"
        if self.field(name).raster.noise is not None:
            return f"the halves of the trials share no spatial structure of {words}: it is noise"
        return f"the {words} field has too little spatial structure to tell from noise"

    def out_of_range(self, name: str) -> str | None:
        """Why there is no map, if the median unit's preference lies past the stimuli's range."""
        if self.tuning is None or (bounds := self.tuning.bounds.get(name)) is None:
            return None
        for side, end in (-1, "lowest"), (1, "highest"):
            if (share := np.sum(bounds == side) / max(np.isfinite(bounds).sum(), 1)) > 0.5:
                return (
                    f"{share:.0%} of the units respond most to the {end} {name.replace('_', ' ')} "
                    "that was shown, so their preference may lie beyond it"
                )
        return None

    @cached_property
    def tiles(self) -> Tiles | None:
        """None unless the units are a network's channels at each of several image positions."""
        return Tiles(self.data.sheet, self.rng("tiles")) if self.data.sheet.tiling else None

    def by_layout(self, name: str) -> str | None:
        """Why a field of a tiled sheet is no map, if all its structure is the layout's."""
        if self.tiles is None:
            return None
        if name not in self._verdicts:
            values = self._linear.encoded(name)
            self._verdicts[name] = self.tiles.judge(values, self.rng(f"tiles of {name}"))
        reason = self._verdicts[name].reason
        return reason and f"the {name.replace('_', '-')} field shows only the layout: {reason}"

    @cached_property
    def unwrapped(self) -> list[str]:
        """The fields of angles that were blurred or resized as if they were plain numbers."""
        features = self.features
        if self.responses or not features.sheet.is_grid:
            return []
        return [
            name
            for name, values in features.fields.items()
            if (period := kind_of(name).period)
            and no_longer_wraps(np.where(features.valid(name), values, np.nan), period)
            and self.field(name).has_structure
        ]

    @property
    def notes(self) -> list[str]:
        """What every result says, whichever topics run."""
        return [
            f"The {name} angles no longer wrap, as happens when they are blurred or resized as "
            "plain numbers. That destroys pinwheels, so the map's spacing and geometry are "
            "withheld. Go back to the original, and smooth or resize its complex form."
            for name in self.unwrapped
        ]

    def scale(self, name: str) -> float | None:
        """The typical wavelength of a field that is not noise, whether or not it is periodic."""
        return None if self.lacks(name) else self.field(name).periodicity.wavelength

    def field_spacing(self, name: str) -> float | None:
        """A field's column spacing in length units, or None if it is not a periodic map."""
        return None if self.lacks(name) else self.field(name).spacing

    @property
    def spacing(self) -> float | None:
        return self.field_spacing("orientation")

    @cached_property
    def pinwheels(self) -> Table | None:
        """``x``, ``y``, ``sign`` and ``rotation``; None without a smooth orientation field."""
        if self.lacks("orientation"):
            return None
        return self.field("orientation").pinwheels(upward=self.features.sheet.upward)

    @cached_property
    def arrangement(self) -> Arrangement | None:
        """The pinwheels in their region; None unless orientation is a periodic map."""
        field = None if self.spacing is None else self.field("orientation")
        if field is None or field.local_spacing is None or self.pinwheels is None:
            return None
        x, y = self._fine.gaps.close(self.pinwheels["x"], self.pinwheels["y"])
        points = self.pinwheels | {"x": x, "y": y}
        return Arrangement(points, field.local_spacing.grid, searched_area(field.region))

    @property
    def _linear(self) -> FeatureMap:
        """What is filtered: `Tuning.linear` for responses, and else the `features`."""
        return self.tuning.linear if self.tuning else self.features

    @cached_property
    def _fine(self) -> Raster:
        return bins_of(self.features.sheet)
