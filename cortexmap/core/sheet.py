"""Where the units are."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .arrays import as_numbers, dimension_named, in_order
from .bins import spacing_of
from .display import Summarized, format_number
from .errors import CortexmapError
from .mesh import AREA, FOLDED
from .types import Array, Origin

MILLIMETERS = {"nm": 1e-6, "um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1000.0}
LENGTH_SPELLINGS = {
    "um": r"[uµμ]m|microns?|micromet(?:er|re)s?",
    "mm": r"mm|millimet(?:er|re)s?",
    "px": r"px|pix|pixels?",
    "nm": r"nm|nanomet(?:er|re)s?",
    "cm": r"cm|centimet(?:er|re)s?",
    "m": r"m|met(?:er|re)s?",
}
_TILING_AXIS = r"(layer|place|channel) \d+"


def unit_named(word: str) -> str | None:
    """The short name of the length unit that `word` spells, if it spells one."""
    spellings = LENGTH_SPELLINGS.items()
    return next((unit for unit, forms in spellings if re.fullmatch(forms, word.lower())), None)


@dataclass(frozen=True, eq=False, repr=False)
class Sheet(Summarized):
    """Units on a grid or scattered over a plane. Build one with `grid` or `scattered`.

    On a grid, units are numbered row by row, x = column * `pixel_size` and y = row * `pixel_size`.

    Parameters
    ----------
    mask : ndarray of bool
        True for a valid unit; (rows, columns) on a grid and (units,) otherwise.
    positions : ndarray, optional
        (units, 2) as x, y; None on a grid.
    pixel_size : float
        The side of a grid's pixel, in `length_unit`.
    length_unit : str
        Of every length given here. Lengths in nm, um, cm or m are converted to mm. Any other
        name, such as "px", is kept.
    periodic : bool
        Whether opposite edges of `extent` join.
    origin : {"lower", "upper"}
        Whether the smallest y is drawn at the bottom, or at the top as in a picture.
    seams : sequence of float
        The y of each line at which stacked layers meet; depth grows with y.
    lateral_range : float, optional
        The reach of lateral connections, where the source defines one.
    tiling : str
        For a network's channels at each of several image positions, the axes that the units'
        numbers run over, slowest first: ``"channel 128, place 28, place 28"``. A stack starts with
        ``layer``. A sheet that is cut to another number of units loses it.
    areas : ndarray, optional
        For scattered units, the area of cortex that each stands for, in `length_unit` squared.
        A flattened surface needs them, as its positions are stretched.
    folded : ndarray, optional
        For such a surface, (units, 3) positions in the head, which give patches their true shape.
    """

    mask: Array
    positions: Array | None = None
    pixel_size: float = 1.0
    length_unit: str = "px"
    periodic: bool = False
    origin: Origin = "lower"
    seams: tuple[float, ...] = ()
    lateral_range: float | None = None
    tiling: str = ""
    areas: Array | None = None
    folded: Array | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.pixel_size, Real) and 0 < self.pixel_size < np.inf):
            raise CortexmapError(
                f"The pixel size is {self.pixel_size!r}; it must be positive, and a number: "
                "its unit goes in `length_unit=`."
            )
        if self.origin not in ("upper", "lower"):
            raise CortexmapError(f"The origin is {self.origin!r}; it must be 'upper' or 'lower'.")
        # The class is frozen, so its values are settled through its dictionary.
        vars(self).update(mask=_as_mask(self.mask), periodic=bool(self.periodic))
        self._to_millimeters()
        if not re.fullmatch(rf"({_TILING_AXIS}(, {_TILING_AXIS})*)?", str(self.tiling)):
            raise CortexmapError(
                f"The tiling is {self.tiling!r}; it must read like 'channel 64, place 49'."
            )
        if math.prod(map(int, re.findall(r"\d+", self.tiling))) != self.size:
            vars(self)["tiling"] = ""
        if self.positions is None and self.mask.ndim != 2:
            raise CortexmapError(f"A grid needs rows and columns, but its shape is {self.shape}.")
        if self.positions is not None and self.positions.shape != (*self.shape, 2):
            raise CortexmapError(
                f"There are {len(self.positions)} positions, but the mask has shape {self.shape}."
            )
        if self.areas is not None and (
            self.is_grid or self.areas.shape != self.shape or not (self.areas[self.mask] >= 0).all()
        ):
            raise CortexmapError("`areas=` needs scattered units, and 0 or more for each of them.")
        if self.folded is not None and (self.is_grid or self.folded.shape != (self.size, 3)):
            raise CortexmapError("`folded=` needs scattered units, and x, y and z for each.")

    def _to_millimeters(self) -> None:
        """The unit is renamed too, so a copy or a stored sheet is not converted again."""
        unit = unit_named(str(self.length_unit).strip()) or str(self.length_unit)
        scale, reach = MILLIMETERS.get(unit, 1), self.lateral_range
        vars(self).update(
            length_unit="mm" if unit in MILLIMETERS else unit,
            seams=tuple((np.ravel(self.seams) * float(scale)).tolist()),
            lateral_range=None if reach is None else float(reach) * scale,
        )
        for name, power in ("areas", 2), ("folded", 1):
            if (values := getattr(self, name)) is not None:
                vars(self)[name] = as_numbers(values, f"`{name}=`") * float(scale) ** power
        if self.positions is None:
            vars(self)["pixel_size"] = float(self.pixel_size) * scale
        else:
            positions = as_numbers(self.positions, "The array of positions")
            vars(self)["positions"] = positions if scale == 1 else positions * scale

    @classmethod
    def grid(
        cls,
        shape: Sequence[int],
        *,
        mask: ArrayLike | None = None,
        pixel_size: float = 1.0,
        length_unit: str = "px",
        periodic: bool = False,
        origin: Origin = "lower",
        seams: Sequence[float] = (),
        lateral_range: float | None = None,
        tiling: str = "",
    ) -> Self:
        """Units on square pixels.

        Parameters
        ----------
        shape : (int, int)
            Rows and columns.
        mask : array_like, optional
            True for a valid unit. NaN and masked entries count as False.
        pixel_size, length_unit, periodic, origin, seams, lateral_range, tiling
            As for `Sheet`. For a camera's picture: ``length_unit="um", origin="upper"``.

        Returns
        -------
        Sheet
        """
        sides = tuple(shape) if np.iterable(shape) else ()
        if len(sides) != 2 or not all(isinstance(side, Integral) and side >= 0 for side in sides):
            raise CortexmapError(
                "A grid needs rows and columns, such as image.shape, but its shape is "
                f"{' '.join(str(shape).split())[:40]}."
            )
        options = pixel_size, length_unit, periodic, origin, tuple(seams), lateral_range, tiling
        whole = cls(np.ones(sides, bool), None, *options)
        return whole if mask is None else cls(whole.aligned(mask, "The mask"), None, *options)

    @classmethod
    def scattered(
        cls,
        x: ArrayLike,
        y: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        length_unit: str = "px",
        periodic: bool = False,
        origin: Origin = "lower",
        seams: Sequence[float] = (),
        lateral_range: float | None = None,
        tiling: str = "",
        areas: Any = None,
        folded: Any = None,
    ) -> Self:
        """Units at any positions. One without a finite position is masked.

        Parameters
        ----------
        x, y : array_like
            One position for each unit, in `length_unit`.
        mask : array_like, optional
            True for a valid unit. NaN and masked entries count as False.
        length_unit, periodic, origin, seams, lateral_range, tiling, areas, folded
            As for `Sheet`.

        Returns
        -------
        Sheet
        """
        x, y = as_numbers(x, "x").ravel(), as_numbers(y, "y").ravel()
        if x.size != y.size:
            raise CortexmapError(
                f"There are {x.size} x but {y.size} y positions; give one of each."
            )
        positions = np.column_stack([x, y]).astype(np.float64)
        placed: Any = np.isfinite(positions).all(axis=1)
        if mask is not None:
            placed &= _as_mask(cls(placed, positions).aligned(mask, "The mask"))
        options = length_unit, periodic, origin, tuple(seams), lateral_range, tiling
        return cls(placed, positions, 1.0, *options, areas, folded)

    @property
    def is_grid(self) -> bool:
        return self.positions is None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a field on this sheet."""
        return self.mask.shape

    @property
    def size(self) -> int:
        """The number of units, masked ones included."""
        return self.mask.size

    @property
    def x(self) -> Array:
        """One position for each unit, flat."""
        if self.positions is not None:
            return self.positions[:, 0]
        return np.tile(np.arange(self.shape[1]) * float(self.pixel_size), self.shape[0])

    @property
    def y(self) -> Array:
        """One position for each unit, flat."""
        if self.positions is not None:
            return self.positions[:, 1]
        return np.repeat(np.arange(self.shape[0]) * float(self.pixel_size), self.shape[1])

    @property
    def upward(self) -> int:
        """+1 if y grows upwards as drawn, else -1. It turns d/dy into a derivative as drawn."""
        return 1 if self.origin == "lower" else -1

    @cached_property
    def extent(self) -> tuple[float, float, float, float]:
        """Least x, greatest x, least y, greatest y: of the pixels' edges, or of the positions."""
        if self.positions is None:
            rows, columns = self.shape
            step = self.pixel_size
            return -step / 2, (columns - 0.5) * step, -step / 2, (rows - 0.5) * step
        if not self.mask.any():
            return 0.0, 0.0, 0.0, 0.0
        x, y = self.x[self.mask], self.y[self.mask]
        return float(x.min()), float(x.max()), float(y.min()), float(y.max())

    def imshow_options(self) -> dict[str, Any]:
        """The ``extent`` and ``origin`` with which matplotlib draws a grid's field in its place."""
        left, right, low, high = self.extent
        return {"extent": (left, right, *(low, high)[:: self.upward]), "origin": self.origin}

    @property
    def corners(self) -> Array:
        """`extent` as two places: [[least y, greatest y], [least x, greatest x]]."""
        return np.reshape(self.extent, (2, 2))[::-1]

    @cached_property
    def unit_spacing(self) -> float:
        """The pixel size, or the spacing of scattered units where there are units."""
        if self.is_grid:
            return self.pixel_size
        return spacing_of(np.array([self.y[self.mask], self.x[self.mask]]))

    def aligned(self, values: Any, what: str) -> Array:
        """One number for each unit, as an array of `shape`. A DataArray's dimensions are minded."""
        array = as_numbers(self.ordered(values, what), what)
        if array.shape != self.shape:
            raise CortexmapError(f"{what} has shape {array.shape}, but the sheet has {self.shape}.")
        return array

    def ordered(self, values: Any, what: str, *leading: str) -> Any:
        """A DataArray with y and x last, if its coordinates run as the sheet's. Others as is."""
        for axis in "yx":
            name = dimension_named(values, axis)
            steps = np.diff(values[name].values * 1.0) if name is not None else np.ones(1)
            drawn_downward = axis == "y" and self.origin == "upper" and (steps < 0).all()
            if not ((steps > 0).all() or drawn_downward):
                raise CortexmapError(
                    f"{what} has a coordinate {name} that does not rise, as the sheet's does. Sort "
                    f"it with .sortby({name!r}), or let cortexmap.from_xarray make the sheet."
                )
        return in_order(values, (*leading, "y", "x"))

    def coordinates(self, dimensions: tuple[str, ...]) -> dict[str, Any]:
        """For xarray, along the `dimensions` (y, x) or (unit)."""
        unit = {"units": self.length_unit}
        if len(dimensions) == 1:
            places = {"x": (dimensions, self.x, unit), "y": (dimensions, self.y, unit)}
            places |= {name: (dimensions, values, {}) for name, values in self.folding().items()}
            return places | {"mask": (dimensions, self.mask.ravel())}
        y, x = (np.arange(side) * self.pixel_size for side in self.shape)
        return {"y": ("y", y, unit), "x": ("x", x, unit), "mask": (dimensions, self.mask)}

    def folding(self) -> dict[str, Array]:
        """`areas` and `folded` as columns, if it has them."""
        columns = {} if self.folded is None else dict(zip(FOLDED, self.folded.T, strict=True))
        return columns if self.areas is None else {AREA: self.areas} | columns

    def attributes(self) -> dict[str, Any]:
        """What `coordinates` leave unsaid, in types that netCDF can store."""
        optional = {
            "seams": list(self.seams),
            "lateral_range": self.lateral_range,
            "tiling": self.tiling,
        }
        known = {name: item for name, item in optional.items() if item}
        return {"origin": self.origin, "periodic": int(self.periodic), **known}

    def __str__(self) -> str:
        return ", ".join(f"{name} {text}" for name, text in self._rows())

    def _summary(self) -> dict[str, str]:
        left, right, low, high = self.extent
        width, height = format_number(right - left), format_number(high - low)
        masked = self.size - int(self.mask.sum())
        return {
            "grid" if self.is_grid else "units": " x ".join(f"{side:,}" for side in self.shape),
            "masked": f"{masked:,}" if masked else "",
            "extent": f"{width} x {height} {self.length_unit}",
            "origin": self.origin,
            "edges": "periodic" if self.periodic else "",
        }


def require_sheet(sheet: object) -> None:
    if not isinstance(sheet, Sheet):
        raise CortexmapError(
            f"The first argument is a {type(sheet).__name__}, and a Sheet is needed, to say where "
            "the units are. Make it with Sheet.grid(shape) or Sheet.scattered(x, y)."
        )


def _as_mask(mask: Any) -> Array:
    values = as_numbers(mask, "The mask")
    return values if values.dtype == bool else (values != 0) & ~np.isnan(values)
