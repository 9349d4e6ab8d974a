"""Mean responses to each condition: as images, and as single units' curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from ..core import Array, Responses, Sheet, UsageError, kind_of
from ..core.display import listing, words
from .maps import shown
from .style import distinct_colors, drawing
from .views import Limits, MapView, length_unit_of, whole_picture

_MAX_LEVELS = 360


@dataclass(frozen=True)
class Conditions:
    """The mean response to each level of one stimulus column."""

    sheet: Sheet
    by: str
    levels: Array
    means: Array
    """(levels, units)."""

    @classmethod
    def of(cls, responses: Responses, by: str) -> Self:
        """One pass through the responses. Missing ones are left out."""
        levels, members = levels_of(responses, by)
        means = np.empty((len(levels), responses.sheet.size), np.float32)
        for units, values in responses.by_units():
            means[:, units] = _means(members, values)
        return cls(responses.sheet, by, levels, means)

    def views(self, length_unit: str, rows: Array) -> list[MapView]:
        """Those levels, each less the mean of all, on one scale that leaves out the farthest 1%."""
        images = self.means - self.means.mean(axis=0)
        sizes = np.abs(images[:, self.sheet.mask.ravel()])
        sizes = sizes[np.isfinite(sizes)]
        reach = (float(np.quantile(sizes, 0.99)) if sizes.size else 0) or 1
        return [
            MapView(
                "condition",
                f"{words(self.by)} {level:g}" + "°" * bool(kind_of(self.by).period)
                if isinstance(level, int | float)
                else level,
                whole_picture(self.sheet, image),
                length_unit,
                limits=(-reach, reach),
            )
            for level, image in zip(self.levels[rows].tolist(), images[rows], strict=True)
        ]


def levels_of(responses: Responses, by: str) -> tuple[Array, Array]:
    """The levels, and (levels, stimuli) that is True where a stimulus has one. Blanks have none."""
    if not isinstance(responses, Responses):
        raise UsageError(f"This figure needs Responses, not a {type(responses).__name__}.")
    stimuli = responses.stimuli
    if by == "orientation" and by not in stimuli and "direction" in stimuli:
        stimuli = stimuli | {by: stimuli["direction"] + 90}
    if by not in stimuli:
        raise UsageError(f"`by=` is {by!r}, but the stimuli have: {listing(stimuli) or 'nothing'}.")
    column = stimuli[by]
    if column.dtype.kind in "iufb":
        column = column.astype(float)
        if period := kind_of(by).period:
            column = np.round(column % period, 3) % period
        used = np.isfinite(column)
    else:
        column = column.astype(str)
        used = column != ""
    if by in ("orientation", "direction", "spatial_frequency", "phase"):
        for name in {"contrast", "spatial_frequency"} & stimuli.keys():
            used &= stimuli[name] != 0
        if "category" in stimuli:
            used &= np.char.lower(stimuli["category"].astype(str)) != "blank"
    levels = np.unique(column[used])
    if not 1 < len(levels) <= _MAX_LEVELS:
        raise UsageError(
            f"The stimuli's {by} has {len(levels)} levels; 2 to {_MAX_LEVELS} are drawn."
        )
    return levels, (column == levels[:, None]) & used


def _means(members: Array, values: Array) -> Array:
    known, weights = np.isfinite(values), members.astype(np.float32)
    if known.all():
        return np.asarray(weights @ values / weights.sum(axis=1, keepdims=True))
    counts = weights @ known
    return np.asarray(weights @ np.where(known, values, 0) / np.where(counts, counts, np.nan))


def single_condition(
    responses: Responses,
    level: float | str,
    *,
    by: str = "orientation",
    limits: Limits | None = None,
    key: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The mean response to one condition, less the mean of all (the "cocktail blank").

    Parameters
    ----------
    responses : Responses
        Averaged over repeats and over the other stimulus columns.
    level : float or str
        The condition, such as 45 (degrees) or "faces". Opposite directions are one orientation.
    by : str
        The stimulus column.
    limits : (float, float), optional
        Black and white. Left out, all conditions share a scale that holds 99% of their values.
    key, ax
        As for `field_map`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    levels = levels_of(responses, by)[0]
    numeric = levels.dtype.kind == "f" and not isinstance(level, str)
    if not (found := np.isclose(levels, level, 1e-4) if numeric else levels == level).any():
        raise UsageError(f"No stimulus has the {by} {level!r}. There are: {listing(levels)}.")
    views = Conditions.of(responses, by).views(length_unit_of(responses.sheet), found)
    return shown(views[0], ax, limits=limits, key=key)


def tuning_curves(
    responses: Responses,
    units: int | Sequence[int],
    *,
    by: str = "orientation",
    ax: Axes | None = None,
) -> Axes:
    """Units' mean responses to each level of a stimulus column.

    Bars are standard errors over the stimuli of a level, which may differ in other columns too.

    Parameters
    ----------
    responses : Responses
        Drawn as they are, with no baseline taken off.
    units : int or list of int
        Their columns in `responses`. On a grid, row * columns + column.
    by : str
        The stimulus column.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    (levels, members), sheet = levels_of(responses, by), responses.sheet
    chosen = np.ravel(units)
    if chosen.dtype.kind not in "iu" or not ((chosen >= 0) & (chosen < sheet.size)).all():
        raise UsageError(f"The units are {units!r}. Give whole numbers from 0 to {sheet.size - 1}.")
    values = np.column_stack([responses.values[:, unit] for unit in chosen.tolist()]).astype(float)
    means, counts = _means(members, values), members.astype(int) @ np.isfinite(values)
    spread = _means(members, (values - members.T @ np.nan_to_num(means)) ** 2)
    errors = np.sqrt(spread / np.where(counts > 1, counts - 1, np.nan))
    period, numeric = kind_of(by).period, levels.dtype.kind == "f"
    x = levels if numeric else np.arange(len(levels))
    with drawing(ax) as ax:
        for unit, mean, error, color in zip(
            chosen, means.T, errors.T, distinct_colors(chosen.size), strict=True
        ):
            label = f"({sheet.x[unit]:.3g}, {sheet.y[unit]:.3g})"
            ax.plot(x, mean, "o-" if numeric else "o", color=color, markersize=3, label=label)
            ax.vlines(x, mean - error, mean + error, color=color, lw=0.8)
        if not numeric:
            ax.set_xticks(x, levels, rotation=45, ha="right", parse_math=False)
        elif period:
            ax.set_xticks(np.arange(4) * period / 4)
        elif kind_of(by).in_octaves:
            ax.set_xscale("log", base=2)
            ax.xaxis.set_major_formatter("{x:g}")
        ax.set_xlabel(words(by) + " (°)" * bool(period))
        ax.set_ylabel("response (mean ± SEM)")
        beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        ax.legend(title="unit at (x, y)", fontsize="small", title_fontsize="small", **beside)
    return ax
