"""How a layer's output becomes the units of a sheet."""

import math
from dataclasses import dataclass
from typing import Literal, Self

from torch import Tensor

from ..core import Array, CortexmapError, Sheet, UsageError
from ..core.limits import MAX_UNITS, check_size
from .llcnn import sheet_shape

# A class token, a distillation token and registers.
_MAX_EXTRA_TOKENS = 9


@dataclass(frozen=True, eq=False)
class Readout:
    """A sheet, and the modules whose outputs fill it, one after another."""

    modules: tuple[str, ...]
    sheet: Sheet
    layout: Literal["channels", "tiles", "units"]

    @classmethod
    def on_grid(
        cls, modules: tuple[str, ...], output: Tensor, *, tiles: bool, reach: float | None = None
    ) -> Self:
        """For modules that each give something like `output`, stacked with seams between."""
        rows, columns = sheet_shape(channel_means(output).shape[1])
        if tiles:
            height, width = _image_maps(output).shape[2:]
            rows, columns = rows * height, columns * width
        check_size(f"The layer {modules[0]}", len(modules) * rows * columns, MAX_UNITS, "units")
        sheet = Sheet.grid(
            (len(modules) * rows, columns),
            origin="upper",
            seams=tuple(depth * rows - 0.5 for depth in range(1, len(modules))),
            lateral_range=None if tiles else reach,
        )
        return cls(modules, sheet, "tiles" if tiles else "channels")

    @classmethod
    def at_positions(cls, modules: tuple[str, ...], output: Tensor, positions: Array) -> Self:
        """For positions in mm: one for each channel, or one for each value of the output."""
        channels = len(modules) * channel_means(output).shape[1]
        values = len(modules) * output[0].numel()
        if len(positions) not in (channels, values):
            raise CortexmapError(
                f"There are {len(positions):,} positions for {modules[0]}, whose output has shape "
                f"{tuple(output.shape[1:])}. Give one for each channel ({channels:,}) or for each "
                f"value ({values:,}), and check --size."
            )
        sheet = Sheet.scattered(*positions.T, length_unit="mm")
        return cls(modules, sheet, "channels" if len(positions) == channels else "units")

    def units(self, output: Tensor) -> Tensor:
        """One module's output as (stimuli, units). It is a copy, safe from in-place ReLUs."""
        if self.layout == "channels":
            return channel_means(output)
        if self.layout == "tiles":
            maps = _image_maps(output)
            output = maps.unflatten(1, sheet_shape(maps.shape[1])).permute(0, 3, 1, 4, 2)
        return output.new_empty(output.shape).copy_(output).flatten(1)


def channel_means(output: Tensor) -> Tensor:
    """(stimuli, channels): the mean over image positions or over all tokens."""
    if output.ndim == 3:
        return output.mean(dim=1)
    return _image_maps(output).mean(dim=(2, 3))


def _image_maps(output: Tensor) -> Tensor:
    """Features, tokens or maps as (stimuli, channels, height, width)."""
    if output.ndim == 2:
        return output[:, :, None, None]
    if output.ndim == 3:
        tokens = output.shape[1]
        side = math.isqrt(tokens)
        if tokens - side**2 > _MAX_EXTRA_TOKENS:
            raise UsageError(
                f"A layer gives {tokens} tokens, which do not form a square of image patches. "
                "Use --layout channels."
            )
        patches = output[:, -(side**2) :]
        return patches.reshape(len(output), side, side, -1).permute(0, 3, 1, 2)
    # The input is square, so the two equal sides are the image's: Swin puts them first.
    channels_last = output.shape[1] == output.shape[2] != output.shape[3]
    return output.permute(0, 3, 1, 2) if channels_last else output
