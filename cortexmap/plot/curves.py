"""Tables as curves, by the rules of `Findings`, and a map's place among the models."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, MultipleLocator

from ..core import Result, Table, UsageError, kind_of
from ..core.display import listing, words
from ..core.result import split_panel
from .style import ACCENT, GRAY, PALETTE, distinct_colors, drawing, on_two_lines
from .views import as_result, length_unit_of

Ranges = dict[str, tuple[str, float, float, float, float]]
"""By ensemble or species: its color, low, mean and high, and the map's value."""

_AXIS_UNITS = {"distance": "{}", "wavelength": "{}", "frequency": "cycles/{}", "angle": "°"}
_AXIS_UNITS |= {"area": "{}²"}
_AXES = {
    "correlation_by_distance": ("", "correlation (r)"),
    "noise_correlation_by_distance": ("", "noise correlation (r)"),
    "selectivity_difference_by_distance": ("", "difference in t"),
    "preferred_orientations": ("preferred orientation (°)", "share of units"),
    "lateral_orientation_differences": ("difference in orientation (°)", "share of pairs"),
    "loop_rotation": ("rotation (°)", "share of loops"),
    "neighbor_distances": ("distance (column spacings)", "share of pinwheels"),
    "density_variability": ("window (hypercolumns)", "SD of pinwheels per hypercolumn"),
    "pinwheels_by_filter": ("", "pinwheel count"),
    "pinwheel_survival_by_step": ("", "share of pinwheels that survive"),
    "accuracy_by_epsilon": ("attack's budget ε", "accuracy (share correct)"),
}
"""Where a table's columns do not say what they hold."""


def is_text(table: Table) -> bool:
    columns = (column for name, column in table.items() if name != "group")
    return "line" not in table and any(column.dtype.kind == "U" for column in columns)


def is_curve(table: Table) -> bool:
    numbers = [column for name, column in table.items() if name != "group"]
    marks = {"x", "y"} <= table.keys()
    return len(numbers) > 1 and len(numbers[0]) > 0 and not marks and not is_text(table)


def by_group(table: Table) -> dict[str, Table]:
    groups = table["group"].astype(str)
    return {
        group: {name: column[groups == group] for name, column in table.items() if name != "group"}
        for group in dict.fromkeys(groups.tolist())
    }


def axis_labels(name: str, table: Table, length_unit: str | None) -> tuple[str, str]:
    """What the first two columns of the table `name` show, with their units."""
    x, y = [column for column in table if column != "group"][:2]
    unit = length_unit and _AXIS_UNITS.get(x.rpartition("_")[2], "").format(length_unit)
    across = words(x) + (f" ({unit.replace('/units', '/unit')})" if unit else "")
    subject = name.partition("_by_")[0]
    up = words(subject if y == "mean" and subject else y)
    if y == "mean" and subject.endswith("_difference"):
        kind = kind_of(subject.removesuffix("_difference"))
        up = "difference" + " (°)" * bool(kind.period) + " (octaves)" * kind.in_octaves
        up = up.replace("difference", f"difference in {kind.words}")
    if name.endswith("crossing_angles"):
        across, up = "crossing angle (°)", "share of the map"
    known = _AXES.get(name, ("", ""))
    return known[0] or across, known[1] or up


def curve(
    results: Result | Sequence[Result] | Mapping[str, Result], table: str, *, ax: Axes | None = None
) -> Axes:
    """A table's second column against its first.

    Bands are 95% intervals, dashed lines chance, and dotted lines fits.

    Parameters
    ----------
    results : Result, or a list or dict of them
        A line for each, named by its key or else by its sheet. They need one length unit.
    table : str
        Such as "correlation_by_distance" or "power_spectrum".
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(results, Mapping):
        every = list(map(as_result, results if isinstance(results, Sequence) else [results]))
        names = [str(one.sheet or "") for one in every]
        if len(set(names)) < len(names):
            names = [f"{number}: {one.file or one.sheet}" for number, one in enumerate(every, 1)]
        results = dict(zip(names, every, strict=True))
    lines, labels = {}, set()
    for label, result in results.items():
        curves = {name: one for name, one in as_result(result).tables.items() if is_curve(one)}
        if table not in curves:
            raise UsageError(
                f"There is no curve {table!r}. There are: {listing(curves) or 'none'}."
            )
        found = curves[table]
        labels.add(axis_labels(split_panel(result, table)[1], found, length_unit_of(result)))
        for group, line in (by_group(found) if "group" in found else {"": found}).items():
            lines[", ".join(filter(None, [label * (len(results) > 1), group]))] = line
    if len(labels) != 1:
        raise UsageError(f"The curves need one x axis, and have: {listing(x for x, _ in labels)}.")
    with drawing(ax) as ax:
        draw_curves(lines, labels.pop(), ax, legend={} if len(lines) > 1 else None)
    return ax


def draw_curves(
    lines: Mapping[str, Table],
    labels: tuple[str, str],
    ax: Axes,
    *,
    colors: Mapping[str, str] | None = None,
    legend: Mapping[str, Any] | None = None,
) -> None:
    """One line for each table, by its label. `legend` holds options for one, or is None."""
    handles = []
    for (label, table), spare in zip(lines.items(), distinct_colors(len(lines)), strict=True):
        color = (colors or {}).get(label, spare)
        _draw_curve(ax, table, color, alone=len(lines) == 1)
        handles.append(Line2D([], [], color=color))
    ax.set_xlabel(labels[0], labelpad=2)
    ax.set_ylabel(on_two_lines(labels[1]), labelpad=2)
    if legend is not None:
        style: dict[str, Any] = {"fontsize": "small", "handlelength": 1, "labelspacing": 0.2}
        ax.legend(
            handles,
            [textwrap.fill(label, 44, max_lines=2) for label in lines],
            frameon=False,
            **(style | dict(legend)),
        )


def _draw_curve(ax: Axes, table: Table, color: str, *, alone: bool) -> None:
    (x_name, x), (y_name, y) = list(table.items())[:2]
    if (x_name, y_name) == ("angle", "share") and len(x) > 1:
        if alone:
            ax.bar(x, y, 0.9 * np.diff(x).min(), color=color, alpha=0.55)
        else:
            ax.plot(x, y, color=color, drawstyle="steps-mid")
        ax.update_datalim([(x[0], 0)])
        ax.xaxis.set_major_locator(
            MultipleLocator(45 * np.ceil(x.max() / 190) if x.max() > 100 else 30)
        )
    else:
        ax.plot(x, y, color=color, marker="o" if len(x) <= 20 else "", markersize=2.5)
    if {"low", "high"} <= table.keys():
        ax.fill_between(x, table["low"], table["high"], color=color, alpha=0.18, lw=0)
    if "chance" in table:
        ax.plot(x, table["chance"], color=GRAY if alone else color, ls="--", lw=0.8)
    if "fit" in table:
        ax.plot(x, table["fit"], color="black" if alone else color, ls=":", lw=1)


def ranges_in(comparison: Result) -> tuple[dict[str, Ranges], list[str]]:
    """By measure, and the order of the models and species."""
    rows: dict[str, Ranges] = {}
    order = [str(name) for name in comparison.tables.get("ranking", {}).get("model", [])]
    for name, label, color in (("scorecard", "ensemble", 0), ("animals", "species", 2)):
        table = comparison.tables.get(name, {})
        keys = "measure", label, "low", "mean", "high", "value"
        if not table.keys() >= set(keys):
            continue
        columns = (table[key] for key in keys)
        for measure, group, low, mean, high, value in zip(*columns, strict=True):
            if not np.isnan(low):
                rows.setdefault(measure, {})[group] = PALETTE[color], low, mean, high, value
                order += [] if group in order else [group]
    return rows, order


def range_label(measure: str) -> str:
    """With its unit, where a comparison's measure has one."""
    if measure.endswith("_octaves"):
        return f"{words(measure.removesuffix('_octaves'))} (octaves)"
    per_area = measure == "pinwheel_density"
    return words(measure) + " (°)" * measure.endswith("_angle") + " (per hypercolumn)" * per_area


def model_ranges(comparison: Result, measure: str, *, ax: Axes | None = None) -> Axes:
    """One measure of the map (orange) among single maps of each model (blue) and species (green).

    Bars hold 95% of those maps, with a tick at their mean.

    Parameters
    ----------
    comparison : Result
        From `compare`.
    measure : str
        One of its table ``scorecard`` or ``animals``.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    rows, order = ranges_in(as_result(comparison))
    if measure not in rows:
        raise UsageError(f"There is no range of {measure!r}. There are: {listing(rows) or 'none'}.")
    with drawing(ax) as ax:
        draw_ranges(rows[measure], [name for name in order if name in rows[measure]], ax)
        ax.set_xlabel(range_label(measure))
    return ax


def draw_ranges(rows: Ranges, groups: Sequence[str], ax: Axes, *, labeled: bool = True) -> None:
    y, colors = [groups.index(group) for group in rows], [row[0] for row in rows.values()]
    low, mean, high, value = numbers = np.array([row[1:] for row in rows.values()], float).T
    least, most = np.nanmin(numbers), np.nanmax(numbers)
    margin = 0.05 * (most - least) or 0.5
    ax.set_xlim(least - margin, most + margin)
    ax.set_ylim(len(groups) - 0.3, -0.6)
    ax.hlines(y, low, high, colors=colors, lw=5, alpha=0.35)
    ax.vlines(mean, np.subtract(y, 0.24), np.add(y, 0.24), colors=colors, lw=1)
    ax.plot(value, y, "D", color=ACCENT, markersize=3)
    ax.xaxis.set_major_locator(MaxNLocator(3))
    # Text is many times quicker to make than ticks, and a report has up to a hundred of these.
    ax.yaxis.set_visible(False)
    ax.spines[["left", "top", "right"]].set_visible(False)
    for row, group in enumerate(groups if labeled else ()):
        place = {"ha": "right", "va": "center", "transform": ax.get_yaxis_transform()}
        ax.text(-0.03, row, group[-24:], size="small", **place)  # type: ignore[arg-type]
