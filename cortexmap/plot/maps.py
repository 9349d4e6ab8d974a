"""Maps of a result or of a `FeatureMap`."""

import warnings
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..core import Result, UsageError
from ..core.arrays import as_numbers
from ..core.preview import MAX_SIDE
from .sheets import draw_map, draw_marks, frame
from .style import drawing
from .views import Limits, Mapped, MapView, as_result, patch_view, polar_view, view_of


def field_map(
    data: Mapped,
    field: str | None = None,
    *,
    limits: Limits | None = None,
    marks: bool = True,
    key: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """One field in its own colors, with a scale bar.

    Parameters
    ----------
    data : Result or FeatureMap
        A result read from a record has only pictures of up to 320 pixels a side.
    field : str, optional
        Such as "orientation" or "t:faces". Left out, the first.
    limits : (float, float), optional
        The ends of the color scale, in the field's unit or for spatial frequency its log₂.
        See `shared_limits`.
    marks : bool
        Whether to draw a result's pinwheels (+1 white, -1 black), fractures and outlines.
    key : bool
        Whether to draw the color key.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    return shown(view_of(data, field), ax, limits=limits, marks=marks, key=key)


def polar_map(
    data: Mapped,
    *,
    limits: Limits | None = None,
    marks: bool = True,
    key: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Orientation as hue, and selectivity as brightness.

    Parameters
    ----------
    data, marks, key, ax
        As for `field_map`.
    limits : (float, float), optional
        The selectivities that are black and fully bright. Left out, 0 and the 99th percentile.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if (view := polar_view(view_of(data, "orientation", as_kind="polar"))) is None:
        raise UsageError("A polar map needs the field 'selectivity'. Use `field_map()`.")
    return shown(view, ax, limits=limits, marks=marks, key=key)


def orientation_bars(data: Mapped, *, marks: bool = True, ax: Axes | None = None) -> Axes:
    """Bars at the preferred orientation, as long as the selectivity, up to 48 across a grid.

    Parameters
    ----------
    data, marks, ax
        As for `field_map`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    return shown(view_of(data, "orientation", as_kind="tangents"), ax, marks=marks)


def patch_map(result: Result, *, key: bool = True, ax: Axes | None = None) -> Axes:
    """Every category's patches on one sheet. Overlaps show through.

    Parameters
    ----------
    result : Result
        From `analyze_it`.
    key, ax
        As for `field_map`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if (view := patch_view(as_result(result))) is None:
        raise UsageError("The result has no outlines of patches. Give one from `analyze_it()`.")
    return shown(view.in_full(), ax, key=key)


def pinwheels(
    result: Result,
    image: ArrayLike | None = None,
    *,
    extent: tuple[float, float, float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Pinwheels (+1 white, -1 black) over an anatomical image, such as the blood vessels.

    Parameters
    ----------
    result : Result
        From `analyze_v1`.
    image : array_like, optional
        (rows, columns) in gray or (rows, columns, 3) in color, with its rows in the order of the
        map's. It may have another resolution. Left out, the marks go over whatever `ax` holds.
    extent : (float, float, float, float), optional
        The image's least x, greatest x, least y and greatest y, in the result's length unit.
        Left out, it covers the sheet.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if "pinwheels" not in as_result(result).tables:
        raise UsageError("The result has no pinwheels. Its `pinwheel_count` gives any reason.")
    view = replace(view_of(result, "orientation"), marks={"pinwheels": result.tables["pinwheels"]})
    pixels = None if image is None else as_numbers(image, "The image")
    left, right, low, high = extent or view.preview.bounds
    if pixels is not None:
        if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)):
            raise UsageError(f"The image has shape {pixels.shape}. Give (rows, columns[, 3]).")
        rows, columns = pixels.shape[:2]
        if extent is None and abs(np.log(columns / rows * (high - low) / (right - left))) > 0.05:
            raise UsageError(
                f"The image is {columns} by {rows} pixels, and the sheet {right - left:.3g} by "
                f"{high - low:.3g} {view.length_unit}. Say where it lies with `extent=`."
            )
    with drawing(ax) as ax:
        if pixels is not None:
            upper = view.preview.origin == "upper"
            ax.imshow(
                pixels if pixels.ndim == 2 else pixels / (np.nanmax(pixels) or 1),
                "gray",
                origin="upper" if upper else "lower",
                extent=(left, right, high, low) if upper else (left, right, low, high),
                interpolation="none",
            )
        if pixels is not None or not ax.has_data():
            frame(view, ax)
        draw_marks(view, ax)
    return ax


def shown(
    view: MapView,
    ax: Axes | None,
    *,
    limits: Limits | None = None,
    marks: bool = True,
    key: bool = True,
) -> Axes:
    if limits is not None and not (np.shape(limits) == (2,) and limits[0] < limits[1]):
        raise UsageError(f"`limits=` is {limits!r}. Give a low and a higher number.")
    if view.is_thinned:
        warnings.warn(
            f"A record's map has at most {MAX_SIDE} pixels a side. For every pixel, draw the "
            "result of the analysis itself.",
            stacklevel=3,
        )
    limits = view.limits if limits is None else (limits[0], limits[1])
    with drawing(ax) as ax:
        draw_map(replace(view, limits=limits, marks=view.marks if marks else {}), ax, key=key)
        ax.set_title(view.title)
    return ax
