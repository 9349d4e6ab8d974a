"""The sections that set two things side by side: two groups, and two recordings of one place."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from ..core import Result, Table
from ..core.differences import readable_differences
from .canvas import GRAY, INK, PALETTE, WIDTH, Panel, Place
from .contents import pair_label
from .document import Block, Paragraph, Picture, Section, TextTable, cell, words
from .map_panels import map_panel, map_title, views_of
from .prose import all_measures

_MAX_DOT_PANELS = 20
_MAX_RECORDINGS = 6
_MAX_FIELDS = 6
_SIDE = 3.0


def group_dots(result: Result, measure: str, sheet: str | None = None, *, ax: Axes) -> Axes:
    """A dot for each member of two groups and a bar at each mean. Lines join partners.

    Parameters
    ----------
    result : Result
        From `compare_groups`.
    measure : str
        One that was chosen, and so is in the table ``values``.
    sheet : str, optional
        Left out, the first that has the measure.
    ax : matplotlib.axes.Axes
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    table, groups = result.tables["values"], result.settings["groups"]
    rows = table["measure"] == measure
    rows &= table["sheet"] == (sheet or next(iter(table["sheet"][rows]), ""))
    samples = [table["value"][rows & (table["group"] == name)] for name in groups["names"]]
    # Side by side, so that equal values do not hide each other.
    places = [
        side + np.linspace(-0.16, 0.16, len(values) + 2)[1:-1]
        for side, values in enumerate(samples)
    ]
    if groups["paired"]:
        ax.plot(places, samples, color=GRAY, lw=0.6)
    for side, (x, values) in enumerate(zip(places, samples, strict=True)):
        ax.plot(x, values, "o", color=PALETTE[side], markersize=4, alpha=0.85, mew=0)
        if values.size:
            ax.hlines(values.mean(), side - 0.26, side + 0.26, color=INK, lw=1.2)
    labels = [
        f"{textwrap.fill(name, 14, max_lines=1, placeholder='…')}\nn = {len(values)}"
        for name, values in zip(groups["names"], samples, strict=True)
    ]
    ax.set_xticks([0, 1], labels)
    ax.set_xlim(-0.55, 1.55)
    return ax


def groups_section(result: Result) -> Section:
    tables = readable_differences(result).items()
    blocks: list[Block] = [TextTable.of(_in_words(table), caption) for caption, table in tables]
    table, groups = result.tables["differences"], result.settings["groups"]
    several = len(set(table["sheet"].tolist())) > 1

    def draw(row: int, place: Place) -> None:
        sheet, measure, p = (table[name][row] for name in ("sheet", "measure", "p"))
        verdict = f"p = {p:.2g}" if np.isfinite(p) else "not tested"
        place.title(f"{sheet}: " * several + f"{words(measure)}, {verdict}")
        group_dots(result, measure, sheet, ax=place.axes()).set_ylabel(table["unit"][row])

    if "role" in table and (rows := np.flatnonzero(table["role"] != "described")).size:
        width = WIDTH / np.clip(rows.size, 3, 5)
        panels = [Panel(width, 2.5, partial(draw, row)) for row in rows[:_MAX_DOT_PANELS]]
        caption = "A dot for each animal or seed, and a bar at the mean."
        caption += " Lines join partners." * groups["paired"]
        blocks.insert(0, Picture("groups", panels, caption))
    return Section(f"Groups: {' and '.join(groups['names'])}", blocks)


def _in_words(table: Table) -> Table:
    return table | {"measure": np.array([words(name) for name in table["measure"].tolist()])}


def recording_sections(results: Sequence[Result]) -> list[Section]:
    """The first few in full, after a table of all."""
    sections = [_recordings(result) for result in results[:_MAX_RECORDINGS]]
    if len(results) > 1:
        rows = []
        for result in results:
            found, ceiling = (result.measures[k] for k in ("map_similarity", "similarity_ceiling"))
            field = map_title(result.settings["similarity"]["fields"][0])
            numbers = found.value, found.chance, found.p, ceiling.value
            rows.append([pair_label(result), field, *map(cell, numbers)])
        table = TextTable(["", "field", "similarity", "chance", "p", "ceiling"], rows)
        sections.insert(0, Section("Similarities", [table]))
    return sections


def _recordings(result: Result) -> Section:
    settings, label = result.settings["similarity"], pair_label(result)
    first, second = settings["names"]
    titles = first, f"{second}{', aligned' * settings['align']}", "difference"
    marks = _pinwheel_marks(result)
    panels = []
    views = views_of(result)[: 3 * _MAX_FIELDS]
    for number, view in enumerate(views):
        field, column = view.name.removeprefix("difference_"), number % 3
        scale = " (log₂)" * (view.title.endswith("(log₂)"))
        title = f"{titles[column]}: {map_title(field)}{scale}"
        view = replace(view, title=title, marks=marks[column] if field == "orientation" else {})
        if column < 2:
            both = [one.preview.known for one in views[number - column :][:2]]
            view = replace(view, color_range=np.concatenate(both))
        panels.append(map_panel(view, _SIDE, starts_row=column == 0))
    caption = "The second map is shown at the first's units. The difference is second minus first."
    if any(marks):
        caption += (
            " White dots are loops and black dots tri-radii, where both have a map. On the "
            "difference, a black line joins the two places of each matched pinwheel."
        )
    blocks: list[Block] = [Paragraph(" ".join(result.settings["findings"]))]
    blocks += [Picture(label, panels, caption), *all_measures([result])]
    return Section(f"Two recordings: {label}", blocks)


def _pinwheel_marks(result: Result) -> list[dict[str, Table]]:
    """For the first map, the second and their difference."""
    if "matched_pinwheels" not in result.tables:
        return [{}, {}, {}]
    here, alone = result.tables["matched_pinwheels"], result.tables["unmatched_pinwheels"]
    there = here | {axis: here[axis] + here[f"d{axis}"] for axis in "xy"}
    marks: list[dict[str, Table]] = []
    for number, matched in enumerate((here, there), start=1):
        own = alone["map"] == number
        every = {key: np.append(matched[key], alone[key][own]) for key in ("x", "y", "sign")}
        marks.append({"pinwheels": every})
    steps = {axis: np.column_stack([here[axis], there[axis]]).ravel() for axis in "xy"}
    steps["line"] = np.arange(len(steps["x"])) // 2
    return [*marks, {"steps": steps}]
