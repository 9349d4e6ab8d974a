"""The sheet under study, with the steps that several topics share, each done once."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...core import (
    Array,
    FeatureMap,
    Findings,
    Preview,
    Responses,
    Sheet,
    SheetData,
    Table,
    kind_of,
    strength_names,
)
from ...measures.field.arrangement import Arrangement
from ...measures.field.impostors import no_longer_wraps
from ...measures.field.periodicity import MIN_PIXELS
from ...measures.field.pinwheels import searched_area
from ...measures.field.structure import Field
from ...measures.geometry.gradients import corners
from ...measures.geometry.pattern import Pattern
from ...measures.geometry.similarity import half_distance
from ...measures.grid.raster import Raster
from ...measures.grid.rasterize import bins_of, field_raster
from ...measures.tiling import Tiles, Verdict
from ...measures.tuning import measure_tuning
from ...measures.tuning.preferences import Tuning
from ..batteries import Seeded

PIXELS_PER_HALF_DISTANCE = 5
MAX_NOISE_SHARE = 0.05
# In pixels, for a periodic map and for any other. On a coarser grid, noise is like the map.
MIN_SPACING_TO_DENOISE = 8
MIN_SCALE_TO_DENOISE = 64
MIN_QUADS = 16


class Subject(Seeded):
    """What every topic of the V1 battery receives.

    Parameters
    ----------
    data : FeatureMap or Responses
        One sheet.
    seed : int
        Seeds every topic's `rng`.
    spacing : float, optional
        The column spacing in the sheet's length unit, if it is known.
    """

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
            self._fields[name] = Field(
                raster, self.given_spacing if name == "orientation" else None
            )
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

    @cached_property
    def grid(self) -> FeatureMap:
        """`features` on a grid: as they are, or binned if the units are scattered."""
        if self.features.sheet.is_grid:
            return self._linear
        rasters = {name: self.field(name).raster for name in self._names}
        images = {
            name: np.where(one.weight > 0, one.values, np.nan) for name, one in rasters.items()
        }
        return self._as_map(self._fine, images)

    @cached_property
    def smooth(self) -> FeatureMap:
        """The denoised fields, on a grid no finer than they need, whose first pixel is at `offset`.

        A field that is noise is left out, and each is NaN outside the region where it is a map.
        """
        images = {}
        for name in self._names:
            if self.lacks(name):
                continue
            field = self.field(name)
            if kind_of(name).is_position:
                images[name] = self._sampled(field.raster)
                continue
            values = field.denoised.raster.resample(field.denoised.values, self._coarse)
            inside = field.region.resample(field.region.weight, self._coarse) >= 0.5
            images[name] = np.where(inside, values, np.nan)
        return self._as_map(self._coarse, images)

    @cached_property
    def pattern(self) -> Pattern:
        """The geometry of `smooth`."""
        return Pattern(self.smooth, self.half_distance)

    @cached_property
    def detail(self) -> tuple[Pattern, tuple[float, float]]:
        """The orientation map with its finest detail, and the position of its first pixel.

        A filter widens fractures and ridges of selectivity, so a clean grid is only thinned out.
        """
        sheet, half = self.features.sheet, self._unfiltered.scale()
        if not sheet.is_grid or half < 1 or self.needs_denoising("orientation"):
            return self.pattern, self.offset
        step = max(min(int(half / PIXELS_PER_HALF_DISTANCE), min(sheet.shape) // 32), 1)
        while sheet.periodic and math.gcd(*sheet.shape) % step:
            step -= 1
        y, x = (np.arange(0, side, step) * sheet.pixel_size for side in sheet.shape)
        inside = self.smooth.valid("orientation")
        for axis, index in enumerate(self.to_pixels(x, y)):
            inside = inside.take(np.rint(index).astype(np.intp), axis, mode="clip")
        mask = sheet.mask[::step, ::step] & inside
        thinned = replace(sheet, mask=mask, pixel_size=sheet.pixel_size * step)
        fields = {name: values[::step, ::step] for name, values in self.grid.fields.items()}
        return Pattern(FeatureMap(thinned, fields, angles="degrees"), self.half_distance), (0, 0)

    def half_distance(self, name: str = "orientation") -> float:
        """In length units, the distance at which a field's similarity halves; NaN if never."""
        return _half_distance(self.least_filtered(name), name)

    def least_filtered(self, name: str) -> Pattern:
        """The geometry of `grid`, or of `smooth` if the field needs denoising."""
        return self.pattern if self.needs_denoising(name) else self._unfiltered

    def needs_denoising(self, name: str) -> bool:
        """Whether a finely sampled field is rough from scattered positions or from noise."""
        curve, sheet = self._unfiltered.similarity(name), self.grid.sheet
        # Noise lifts lag 0 above the line through the next two.
        noisy = curve.size > 2 and 1 - (2 * curve[1] - curve[2]) > MAX_NOISE_SHARE
        if self.features.sheet.is_grid and not noisy and not self._has_colored_noise(name):
            return False
        spacing, scale = self.field_spacing(name) or 0, self.scale(name) or 0
        broad = min(scale / sheet.pixel_size, *sheet.shape) >= MIN_SCALE_TO_DENOISE
        return broad or spacing / sheet.pixel_size >= MIN_SPACING_TO_DENOISE

    def _has_colored_noise(self, name: str) -> bool:
        """Whether such noise was found, and moves the half distance."""
        if self.lacks(name) or self.field(name).raster.is_real:
            return False
        if not self.field(name).weighed.is_purified:
            return False
        raw, filtered = (_half_distance(one, name) for one in (self._unfiltered, self.pattern))
        return abs(raw - filtered) > MAX_NOISE_SHARE * filtered

    def obstacle(self, *names: str) -> str | None:
        """Why the geometry of these fields together cannot be measured; None if it can."""
        for name in names:
            if reason := self.lacks(name):
                return reason
        shared = np.all([self.smooth.valid(name) for name in names], axis=0)
        if np.all(corners(shared), axis=0).sum() < MIN_QUADS:
            return "too few neighboring units have a value"
        return None

    @cached_property
    def _unfiltered(self) -> Pattern:
        return Pattern(self.grid)

    @property
    def offset(self) -> tuple[float, float]:
        return self._coarse.offset

    def to_pixels(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Positions on the sheet as fractional rows and columns of `smooth`."""
        return self._coarse.to_pixels(*self._fine.gaps.close(x, y))

    def to_positions(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """Fractional rows and columns of `smooth` as x and y on the sheet."""
        return self._fine.gaps.reopen(*self._coarse.to_positions(rows, columns))

    def computed(self, name: str, image: Array, grid: Raster | None = None) -> Findings:
        """An image on `grid`, by default that of `smooth`, as a field and as a picture."""
        grid, sheet = grid or self._coarse, self.features.sheet
        places = self._fine.axes() if sheet.is_grid else self._fine.gaps.close(sheet.x, sheet.y)
        rows, columns = (
            np.rint(np.nan_to_num(index)).astype(np.intp).clip(0, side - 1)
            for index, side in zip(grid.to_pixels(*places), grid.shape, strict=True)
        )
        image = image.astype(np.float32)
        at_units = image[rows][:, columns] if sheet.is_grid else image[rows, columns]
        at_units[~sheet.mask] = np.nan
        return Findings(maps={name: Preview.of(sheet, at_units)}, fields={name: at_units})

    @property
    def _linear(self) -> FeatureMap:
        """What is filtered: `Tuning.linear` for responses, and else the `features`."""
        return self.tuning.linear if self.tuning else self.features

    @property
    def _names(self) -> list[str]:
        """A strength travels with its angle, as the modulus of one complex field."""
        return [name for name in self.features.fields if name not in strength_names()]

    @cached_property
    def _fine(self) -> Raster:
        return bins_of(self.features.sheet)

    @cached_property
    def _coarse(self) -> Raster:
        filtered = [
            name for name in self._names if not kind_of(name).is_position and not self.lacks(name)
        ]
        sizes = [self.field(name).denoised_pixel_size for name in filtered]
        return self._fine.coarsened(
            round(min(sizes, default=self._fine.pixel_size) / self._fine.pixel_size)
        )

    def _sampled(self, raster: Raster) -> Array:
        """Retinotopy may wrap, so it is picked from one pixel and not averaged."""
        rows, columns = raster.to_pixels(*self._coarse.axes())
        image = np.where(raster.weight > 0, raster.values, np.nan)
        picked: Array = image.take((rows + 0.25).astype(int), 0, mode="clip")
        return picked.take((columns + 0.25).astype(int), 1, mode="clip")

    def _as_map(self, grid: Raster, images: dict[str, Array]) -> FeatureMap:
        fields: dict[str, Array] = {}
        for name, image in images.items():
            fields |= kind_of(name).decode(image)
        mask = np.zeros(grid.shape, bool)
        for image in images.values():
            mask |= np.isfinite(image)
        return FeatureMap(self._sheet(grid, mask), fields, angles="degrees")

    def _sheet(self, grid: Raster, mask: Array) -> Sheet:
        sheet = self.features.sheet
        seams = tuple(seam - grid.offset[1] for seam in sheet.seams)
        return replace(sheet, mask=mask, positions=None, pixel_size=grid.pixel_size, seams=seams)


def _half_distance(pattern: Pattern, name: str) -> float:
    return half_distance(pattern.similarity(name)) * pattern.features.sheet.pixel_size
