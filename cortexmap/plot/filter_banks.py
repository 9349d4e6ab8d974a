"""Each unit's filter or receptive field, at its place on the sheet."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..core import Array, FeatureMap, Preview, Sheet, UsageError
from ..core.arrays import as_numbers
from ..core.layouts import sheet_shape
from .sheets import draw_map, frame
from .style import drawing
from .views import MapView


def filters(
    weights: FeatureMap | ArrayLike,
    sheet: Sheet | None = None,
    *,
    window: tuple[slice, slice] = np.s_[:, :],
    ax: Axes | None = None,
) -> Axes:
    """A first layer's filters, or a model's receptive fields, each at its unit's place.

    Filters of one channel share a scale, with red positive. Those of three are shown in color,
    each scaled by its own largest weight, with gray for 0.

    Parameters
    ----------
    weights : array_like or FeatureMap
        A convolution's (units, channels, height, width) with 1 or 3 channels and the image's top
        row first, or a simulated map with `receptive_fields`.
    sheet : Sheet, optional
        A grid for a convolution's units. Left out, the one on which `extract` lays channels.
    window : (slice, slice)
        The rows and columns of the sheet to show, such as ``np.s_[:12, :12]``.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    view = filter_view(weights, sheet, window)
    with drawing(ax) as ax:
        if (preview := view.preview).values.ndim == 2:
            draw_map(view, ax)
        else:
            place = {"extent": preview.extent, "origin": preview.origin}
            ax.imshow(np.nan_to_num(preview.values, nan=1), interpolation="none", **place)  # type: ignore[arg-type]
            frame(view, ax)
    return ax


def filter_view(
    weights: FeatureMap | ArrayLike, sheet: Sheet | None, window: tuple[slice, slice]
) -> MapView:
    sheet, tiles = _on_sheet(weights, sheet)
    rows, columns = (np.arange(side)[part] for side, part in zip(sheet.shape, window, strict=True))
    if not (rows.size and columns.size) or any(part.step not in (None, 1) for part in window):
        raise UsageError(f"`window=` needs a run of rows and of columns within {sheet.shape}.")
    tiles = tiles[window].astype(np.float32)
    if tiles.shape[-1] == 3:
        reach = np.abs(tiles).max(axis=(2, 3, 4), keepdims=True)
        tiles = 0.5 + 0.5 * tiles / np.where(reach > 0, reach, 1)
    tiles[~sheet.mask[window]] = np.nan
    spaced = np.pad(tiles, [(0, 0), (0, 0), (0, 1), (0, 1), (0, 0)], constant_values=np.nan)
    mosaic = spaced.swapaxes(1, 2).reshape(rows.size * spaced.shape[2], -1, tiles.shape[-1])
    edges = np.array([columns[0], columns[-1] + 1, rows[0], rows[-1] + 1]) - 0.5
    image = mosaic if tiles.shape[-1] == 3 else mosaic[..., 0]
    preview = Preview(image, tuple((edges * sheet.pixel_size).tolist()), sheet.origin)
    unit = "units" if sheet.length_unit == "px" else sheet.length_unit
    return MapView("receptive_fields", "receptive fields", preview, unit)


def _on_sheet(weights: FeatureMap | ArrayLike, sheet: Sheet | None) -> tuple[Sheet, Array]:
    """As (rows, columns, height, width, channels), with the sheet's origin."""
    if isinstance(weights, FeatureMap):
        if weights.receptive_fields is None or not weights.sheet.is_grid:
            raise UsageError("The map has no receptive fields on a grid.")
        return weights.sheet, weights.receptive_fields[..., None]
    tiles = as_numbers(weights, "The array of weights")
    if tiles.ndim != 4 or tiles.shape[1] not in (1, 3):
        raise UsageError(
            f"The weights have shape {tiles.shape}, and a first layer's are needed: "
            "(units, 1 or 3 channels, height, width)."
        )
    sheet = sheet or Sheet.grid(sheet_shape(len(tiles)), origin="upper")
    if not sheet.is_grid or sheet.size != len(tiles):
        raise UsageError(f"{len(tiles):,} filters need a grid of as many units, not: {sheet}.")
    tiles = np.moveaxis(tiles, 1, -1)[:, :: -sheet.upward]
    return sheet, tiles.reshape(*sheet.shape, *tiles.shape[1:])
