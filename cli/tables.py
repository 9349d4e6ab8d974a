"""Records as readable tables, for a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cortexmap.core import Record
from cortexmap.core.display import format_number

from .console import printable

MAX_ROWS = 40
_SHOWN_APART = {"kind", "file", "sheet", "measures", "tables", "notes"}
_ONLY_IN_JSON = {
    "settings",
    "maps",
    "length_unit",
    "inferred",
    "scorecard",
    "patch_images",
    "recipe",
}


def show_record(record: Record) -> None:
    """Show any record by its shape, so that a new measure or kind needs no code here."""
    console = Console(highlight=False)
    places = [str(record[key]) for key in ("file", "sheet") if record.get(key)]
    if other := record.get("settings", {}).get("similarity", {}).get("with"):
        places.append(f"with {other['file']}")
    console.print(Text(printable("  ·  ".join([record["kind"], *places])), style="bold"))
    for key, value in record.items():
        if key in _SHOWN_APART | _ONLY_IN_JSON or value in (None, "", [], {}):
            continue
        if isinstance(value, list) and all(isinstance(row, Mapping) for row in value):
            names = list(dict.fromkeys(name for row in value for name in row))
            console.print(_table(names, ([row.get(name) for name in names] for row in value)))
        else:
            console.print(Text(f"{key.replace('_', ' ')}: {_cell(value)}"))
    _show_measures(console, record.get("measures", {}))
    for name, columns in record.get("tables", {}).items():
        if name not in _ONLY_IN_JSON:
            _show_text_table(console, name, columns)
    for note in record.get("notes", []):
        console.print(Text(printable(note), style="yellow"))
    # Last, where the eye is when the output stops.
    for finding in record.get("settings", {}).get("findings", []):
        console.print(Text(printable(finding), style="bold"))
    console.print()


def _show_measures(console: Console, measures: Mapping[str, Record]) -> None:
    rows = []
    withheld: dict[str, list[str]] = {}
    for name, measure in measures.items():
        if measure["value"] is None:
            withheld.setdefault(measure.get("reason", ""), []).append(name)
            continue
        bounds = measure.get("low"), measure.get("high")
        interval = None if None in bounds else " to ".join(map(_cell, bounds))
        unit = measure.get("label") or measure.get("unit")
        rows.append([name, measure["value"], interval, measure.get("chance"), unit])
    if rows:
        console.print(_table(["measure", "value", "95% interval", "chance", "unit"], rows))
    for reason, names in withheld.items():
        console.print(Text(printable(f"Not measured, as {reason}: {', '.join(names)}"), "dim"))


def _show_text_table(console: Console, name: str, columns: Mapping[str, list[Any]]) -> None:
    """Tables of numbers alone are curves and marks, which only a report can show well."""
    has_text = any(isinstance(item, str) for column in columns.values() for item in column[:1])
    if not has_text or {"line", "group"} & columns.keys():
        return
    rows = list(zip(*columns.values(), strict=False))
    console.print(Text(printable(name.replace("_", " ")), style="italic"))
    console.print(_table(list(columns), rows[:MAX_ROWS]))
    if len(rows) > MAX_ROWS:
        console.print(Text(f"{len(rows) - MAX_ROWS} more rows: see --json", style="dim"))


def _table(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for name in names:
        table.add_column(Text(printable(name.replace("_", " "))), overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(item)) for item in row))
    return table


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return format_number(value)
    if isinstance(value, Mapping):
        items = ((key, _cell(item)) for key, item in value.items() if key not in _ONLY_IN_JSON)
        return ", ".join(printable(f"{key} {item}") for key, item in items if item)
    if isinstance(value, list):
        separator = " × " if all(isinstance(item, int) for item in value) else ", "
        return separator.join(map(_cell, value))
    return printable(str(value))
