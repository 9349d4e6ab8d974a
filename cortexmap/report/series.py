"""A series: each measure against the step with a line for each condition, and where they end."""

import difflib
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from ..core import Measure, Record, Result, Table, UsageError
from ..core.labels import labels_in
from ..plot.style import PALETTE
from .canvas import Panel
from .conditions import Condition, conditions_of
from .contents import Received, measured_names, units_of
from .curve_panels import curve_panel, legend_panel, measure_label
from .document import MAX_ROWS, Block, Paragraph, Picture, TextTable, cell
from .prose import pooled_estimate

_PANELS_A_PICTURE = 20
_MAX_PANELS = 160
_CAPTION = (
    "Lines are means over seeds, and bands run from the least seed to the greatest; for one seed "
    "they are 95% intervals. Dashed lines are chance. A condition without steps is a level line."
)


def series(received: Received, measures: Sequence[str]) -> list[Block]:
    """With `measures`, one table and one figure of those. Otherwise figures of all."""
    epochs = [_as_result(record) for record in received.epochs if labels_in(record.get("source"))]
    analyses = [result for result in received.analyses if result.labels or measures]
    conditions = conditions_of([*epochs, *analyses])
    if measures:
        _check_names(measures, [*epochs, *analyses])
        return [_table(conditions, measures), *_pictures(conditions, measures, "chosen measures")]
    # Single runs' epochs have a section of their own.
    stepped = [one for one in conditions if one.results[0].kind != "epoch" or len(one.last) > 1]
    blocks: list[Block] = []
    for title, members in _figures(stepped):
        if sum(len(block.panels) for block in blocks if isinstance(block, Picture)) > _MAX_PANELS:
            return [*blocks, Paragraph("More sheets are not drawn. A CSV report has them all.")]
        names = measured_names([result for one in members for result in one.results])
        blocks += _pictures(members, names, title)
    return blocks


def _as_result(epoch: Record) -> Result:
    found = {name: Measure(value=item) for name, item in epoch.items() if isinstance(item, float)}
    return Result(
        kind="epoch", sheet=str(epoch.get("file")), source=epoch["source"], measures=found
    )


def _check_names(measures: Sequence[str], results: Sequence[Result]) -> None:
    known = {name for result in results for name in result.measures}
    for name in (name for name in measures if name not in known):
        nearest = ", ".join(difflib.get_close_matches(name, known, cutoff=0)) or "none"
        raise UsageError(f"`measures=` names {name!r}, which no record has. Nearest: {nearest}.")


def _figures(conditions: Sequence[Condition]) -> Iterator[tuple[str, list[Condition]]]:
    """One for each kind of result, or for each sheet where the colors would run out."""
    for kind in dict.fromkeys(one.results[0].kind for one in conditions):
        members = [one for one in conditions if one.results[0].kind == kind]
        if len(members) <= len(PALETTE):
            yield kind, members
            continue
        for sheet in dict.fromkeys(one.sheet for one in members):
            yield f"{kind} {sheet}".strip(), [one for one in members if one.sheet == sheet]


def _columns(
    conditions: Sequence[Condition], names: Sequence[str]
) -> Iterator[tuple[str, str, list[Condition]]]:
    """A title, a measure and who has it. Other kinds and other units are other columns."""
    for name in names:
        columns: dict[tuple[str, str], list[Condition]] = {}
        having = [one for one in conditions if any(name in run.measures for run in one.results)]
        for one in having:
            kind = one.results[0].kind
            alike = [run for other in having for run in other.results if run.kind == kind]
            units = units_of(one.results, name) or units_of(alike, name) or [""]
            columns.setdefault((kind, units[0]), []).append(one)
        several = len({kind for kind, _ in columns}) > 1
        for (kind, unit), members in columns.items():
            yield f"{kind} " * several + measure_label(name, unit), name, members


def _table(conditions: Sequence[Condition], names: Sequence[str]) -> TextTable:
    columns = list(_columns(conditions, names))
    shown = [one for _, _, members in columns for one in members]
    rows = []
    for row in list(dict.fromkeys(one.name for one in conditions if one in shown))[:MAX_ROWS]:
        ends = dict.fromkeys(one.end for one in shown if one.name == row)
        cells = [
            "\n".join(_cell(one, name, len(ends) > 1) for one in members if one.name == row) or "–"
            for _, name, members in columns
        ]
        rows.append([_detailed(row, list(ends) if len(ends) == 1 else []), *cells])
    caption = "At the last step. For several seeds, the mean ± the standard deviation over them."
    return TextTable(["", *(title for title, _, _ in columns)], rows, caption)


def _cell(condition: Condition, name: str, with_end: bool) -> str:
    chance = _mean([getattr(run.measures.get(name), "chance", None) for run in condition.last])
    details = [condition.sheet, condition.end * with_end]
    details += [f"chance {cell(chance)}"] if np.isfinite(chance) else []
    return _detailed(pooled_estimate(condition.last, name, with_unit=False), details)


def _detailed(text: str, details: Sequence[str]) -> str:
    listed = ", ".join(filter(None, details))
    return f"{text}\n({listed})".strip() if listed else text


def _pictures(conditions: Sequence[Condition], names: Sequence[str], title: str) -> list[Block]:
    moving = [one for one in conditions if len(one.by_step()) > 1]
    if not moving:
        return []
    clock = str(moving[0].clock)
    steps = [step for one in moving if one.clock == clock for step in one.by_step()]
    drawn = [one for one in conditions if one.clock in (clock, None)]
    columns = list(_columns(drawn, names))
    # A sheet is named in the legend where a condition has several in one panel.
    by_sheet = any(len({one.name for one in members}) < len(members) for *_, members in columns)
    keys = {one: ", ".join(filter(None, [one.name, one.sheet * by_sheet])) for one in drawn}
    labels = list(dict.fromkeys(keys[one] for *_, members in columns for one in members))
    colors = dict(zip(labels, _colors(len(labels)), strict=False))
    panels: list[Panel] = []
    for heading, name, members in columns:
        lines = {keys[one]: _curve(one, name, clock, (min(steps), max(steps))) for one in members}
        if any(np.isfinite(line[""]).any() for line in lines.values()):
            panels.append(curve_panel(heading, lines, (clock, heading), colors, legend=False))
    legend = [legend_panel(colors)] if any(labels) else []
    left_out = len(conditions) - len(drawn)
    caption = _CAPTION + f" {left_out} without a {clock} are left out." * bool(left_out)
    return [
        Picture(f"{title} by {clock}", [*part, *legend], f"By {clock}: {title}. {caption}")
        for start in range(0, len(panels), _PANELS_A_PICTURE - 1)
        if (part := panels[start : start + _PANELS_A_PICTURE - 1])
    ]


def _colors(count: int) -> Sequence[str]:
    """One for each line, since only its color names it."""
    if count <= len(PALETTE):
        return PALETTE
    return [to_hex(color) for color in colormaps["turbo"].resampled(count)(range(count))]


def _curve(condition: Condition, name: str, clock: str, span: tuple[float, float]) -> Table:
    steps = condition.by_step() if condition.clock else dict.fromkeys(span, condition.last)
    rows = []
    for runs in steps.values():
        found = [run.measures[name] for run in runs if name in run.measures]
        found = [measure for measure in found if measure.value is not None]
        values = np.array([measure.value for measure in found], float)
        bounds = np.sort(values)[[0, -1]] if found else (None, None)
        low, high = (found[0].low, found[0].high) if len(found) == len(runs) == 1 else bounds
        rows.append((_mean(values), low, high, _mean([measure.chance for measure in found])))
    columns = zip(("", "low", "high", "chance"), np.array(rows, float).T, strict=True)
    return {clock: np.array(list(steps)), **dict(columns)}


def _mean(values: object) -> float:
    numbers = np.array(values, float)
    return float(np.nanmean(numbers)) if np.isfinite(numbers).any() else np.nan
