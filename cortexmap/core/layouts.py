"""How a layer's output becomes the units of a sheet, for `extract` and for imported activations.

Outputs may be NumPy arrays or torch tensors: only what the two share is used.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .errors import CortexmapError, UsageError
from .limits import MAX_UNITS, check_size
from .sheet import Sheet
from .types import Array

Axes = Literal["bchw", "bhwc", "bhw", "btc", "tbc", "bct"]
"""In order: batch, channel, height, width, token. An output of two axes is always "bc"."""
AXES_HELP = "bchw, bhwc, bhw (a sheet as it is), btc, tbc or bct (tokens)"
LAYOUT_HELP = (
    "channels: a grid of channels, each averaged over the image (the default). "
    "tiles: such a grid at every image position."
)
# A class token, a distillation token and registers.
MAX_EXTRA_TOKENS = 9


@dataclass(frozen=True, eq=False)
class Placement:
    """A sheet, and how an output with these `axes` fills it."""

    sheet: Sheet
    layout: Literal["channels", "tiles", "units"]
    axes: str
    notes: tuple[str, ...] = ()

    def units(self, output: Any) -> Any:
        """One output as (stimuli, units). It may be a view."""
        axes = self.axes
        if axes == "tbc":
            output, axes = output.swapaxes(0, 1), "btc"
        if self.layout == "channels":
            places = tuple(index for index, axis in enumerate(axes) if axis in "hwt")
            return output.mean(axis=places) if places else output
        if self.layout == "tiles":
            maps = _channels_last(output, axes)
            output = maps.reshape(*maps.shape[:3], *sheet_shape(maps.shape[3])).swapaxes(2, 3)
        return output.reshape(len(output), -1)


def sheet_shape(channels: int) -> tuple[int, int]:
    """The squarest (rows, columns) that holds exactly `channels` units."""
    rows = max(rows for rows in range(1, math.isqrt(channels) + 1) if channels % rows == 0)
    return rows, channels // rows


def axes_by_shape(shape: tuple[int, ...]) -> str | None:
    """The axes, if the shape alone shows them: of three sides, a square image gives two equal."""
    if len(shape) == 2:
        return "bc"
    if len(shape) != 4:
        return None
    _, first, middle, last = shape
    if (first != middle == last) or first == middle == last == 1:
        return "bchw"
    return "bhwc" if first == middle != last else None


def place(
    name: str,
    shape: tuple[int, ...],
    axes: str,
    *,
    tiles: bool = False,
    positions: Array | None = None,
    depth: int = 1,
    reach: float | None = None,
) -> Placement:
    """Lay out the layer `name`, or a stack of `depth` such layers with seams between them.

    `positions` are in mm, one for each channel or for each value of the output.
    """
    sides = {axis: side for axis, side in zip(axes, shape, strict=True) if axis != "b"}
    if positions is not None:
        return _at_positions(name, sides, axes, positions, depth)
    layout: Any = "units" if axes == "bhw" else "tiles" if tiles else "channels"
    rows, columns = (sides["h"], sides["w"]) if axes == "bhw" else sheet_shape(sides["c"])
    tiling = ""
    if layout == "tiles":
        side = _patches_a_side(sides.get("t", 1))
        height, width = sides.get("h", side), sides.get("w", side)
        tiling = _tiling(depth, [("h", height), ("c", rows), ("w", width), ("c", columns)])
        rows, columns = rows * height, columns * width
    check_size(f"The layer {name}", depth * rows * columns, MAX_UNITS, "units")
    sheet = Sheet.grid(
        (depth * rows, columns),
        origin="upper",
        seams=tuple(layer * rows - 0.5 for layer in range(1, depth)),
        lateral_range=None if tiles else reach,
        tiling=tiling,
    )
    lone = layout == "channels" and sides["c"] == 1 < math.prod(sides.values())
    note = f"{name} has one channel, and so one unit. If it is a sheet, give `layout='tiles'`."
    return Placement(sheet, layout, axes, (note,) * lone)


def _at_positions(
    name: str, sides: dict[str, int], axes: str, positions: Array, depth: int
) -> Placement:
    values = depth * math.prod(sides.values())
    channels = depth * sides["c"] if "c" in sides else values
    if len(positions) not in (channels, values):
        each_channel = f"for each channel ({channels:,}) or " * (channels != values)
        raise CortexmapError(
            f"There are {len(positions):,} positions for {name}, whose output has shape "
            f"{tuple(sides.values())}. Give one {each_channel}for each value ({values:,}), and "
            "check the input's size."
        )
    if len(positions) != values:
        return Placement(Sheet.scattered(*positions.T, length_unit="mm"), "channels", axes)
    notes: tuple[str, ...] = ()
    if axes.endswith("c") and values > channels > depth:
        # Both orders are in use. In the right one, the units of an image position lie together.
        as_stored = positions.reshape(depth, -1, sides["c"], 2)
        turned = positions.reshape(depth, sides["c"], -1, 2).swapaxes(1, 2)
        if turned.var(axis=2).mean() < as_stored.var(axis=2).mean() / 2:
            positions = turned.reshape(-1, 2)
            notes = (
                f"{name} has its channels last, but its positions were read channel by channel, "
                "as only that order keeps the units of one image position together.",
            )
    sheet = Sheet.scattered(
        *positions.T, length_unit="mm", tiling=_tiling(depth, list(sides.items()))
    )
    return Placement(
        sheet, "channels" if values == channels and "c" in sides else "units", axes, notes
    )


def _tiling(depth: int, sides: list[tuple[str, int]]) -> str:
    """As `Sheet.tiling` has it. It takes several channels at each of several places."""
    roles = [("channel" if axis == "c" else "place", side) for axis, side in sides]
    counts = (math.prod(n for role, n in roles if role == kind) for kind in ("channel", "place"))
    if min(counts) == 1:
        return ""
    return ", ".join(f"{role} {side}" for role, side in [("layer", depth), *roles] if side > 1)


def units_by_place(sheet: Sheet) -> Array:
    """The numbers of a tiled sheet's units, as (layers, places, channels)."""
    parts = [part.split() for part in sheet.tiling.split(",")]
    numbers = np.arange(sheet.size).reshape([int(side) for _, side in parts])
    groups = [
        [axis for axis, (role, _) in enumerate(parts) if role == kind]
        for kind in ("layer", "place", "channel")
    ]
    counts = [math.prod(numbers.shape[axis] for axis in group) for group in groups]
    return numbers.transpose([axis for group in groups for axis in group]).reshape(counts)


def _patches_a_side(tokens: int) -> int:
    side = math.isqrt(tokens)
    if tokens - side**2 > MAX_EXTRA_TOKENS:
        raise UsageError(
            f"A layer gives {tokens} tokens, which do not form a square of image patches. "
            "Use `layout='channels'`."
        )
    return side


def _channels_last(output: Any, axes: str) -> Any:
    """Features, tokens or maps as (stimuli, height, width, channels)."""
    if axes == "bc":
        return output[:, None, None]
    if axes == "bchw":
        return output.swapaxes(1, 2).swapaxes(2, 3)
    if axes == "bhwc":
        return output
    tokens = output.swapaxes(1, 2) if axes == "bct" else output
    side = _patches_a_side(tokens.shape[1])
    return tokens[:, -(side**2) :].reshape(len(tokens), side, side, -1)
