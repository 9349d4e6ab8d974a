"""The sections that set two things side by side: two groups, and two recordings of one place."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..core import Result, Table
from ..core.differences import readable_differences
from ..plot import group_dots
from ..plot.views import map_title, sharing_scales, views_of
from .canvas import WIDTH, Panel, Place
from .contents import pair_label
from .document import Block, Paragraph, Picture, Section, TextTable, cell, words
from .map_panels import map_panel
from .prose import all_measures

_MAX_DOT_PANELS = 20
_MAX_RECORDINGS = 6
_MAX_FIELDS = 6
_SIDE = 3.0


def groups_section(result: Result) -> Section:
    tables = readable_differences(result).items()
    blocks: list[Block] = [TextTable.of(_in_words(table), caption) for caption, table in tables]
    table, groups = result.tables["differences"], result.settings["groups"]
    several = len(set(table["sheet"].tolist())) > 1

    def draw(row: int, place: Place) -> None:
        sheet, measure, p = (table[name][row] for name in ("sheet", "measure", "p"))
        verdict = f"p = {p:.2g}" if np.isfinite(p) else "not tested"
        place.title(f"{sheet}: " * several + f"{words(measure)}, {verdict}")
        group_dots(result, measure, sheet, ax=place.axes())

    if "role" in table and (rows := np.flatnonzero(table["role"] != "described")).size:
        width = WIDTH / np.clip(rows.size, 3, 5)
        panels = [
            Panel(width, 2.5, partial(draw, row), name=table["measure"][row])
            for row in rows[:_MAX_DOT_PANELS]
        ]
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
    views = sharing_scales(views_of(result)[: 3 * _MAX_FIELDS])
    for number, view in enumerate(views):
        field, column = view.name.removeprefix("difference_"), number % 3
        title = f"{titles[column]}: {map_title(field)}"
        view = replace(view, title=title, marks=marks[column] if field == "orientation" else {})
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
