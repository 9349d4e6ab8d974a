"""Every number of a report as one tidy table."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import Any

from ..core import Record, plain
from .contents import Received

_FIRST = ("kind", "file", "sheet", "source", "seed", "measure", "value", "low", "high", "chance")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def to_csv(received: Received, alerts: Sequence[str]) -> bytes:
    """One row for each measure, and one for each row of a comparison's or a paper's tables."""
    rows = [{"kind": "error", "reason": alert} for alert in [*received.errors, *alerts]]
    rows += _rows(received)
    names = dict.fromkeys([*_FIRST, *(name for row in rows for name in row)])
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, names))
    writer.writerows([_inert(row.get(name)) for name in names] for row in rows)
    return text.getvalue().encode(errors="replace")


def _rows(received: Received) -> Iterator[Record]:
    for result in received.results:
        place = {"kind": result.kind, "file": result.file, "sheet": result.sheet}
        place |= {"source": result.source.get("name"), "seed": result.source.get("seed")}
        parameters = {
            f"parameter_{name}": value
            for name, value in (result.source.get("parameters") or {}).items()
            if isinstance(value, int | float | str)
        }
        for name, measure in result.measures.items():
            yield place | {"measure": name} | vars(measure) | parameters
        if result.kind in ("comparison", "groups", "claims"):
            for name, table in plain(result.tables).items():
                if "|" not in name:
                    for row in zip(*table.values(), strict=True):
                        yield place | {"table": name} | _apart(dict(zip(table, row, strict=True)))
    for epoch in received.epochs:
        for name, value in epoch.items():
            if isinstance(value, float):
                place = {key: epoch.get(key) for key in ("kind", "file", "epoch")}
                yield place | {"measure": name, "value": value}


def _apart(row: Record) -> Record:
    """An ensemble's range is not the value's interval, and a citation is not the map's source."""
    renamed = {"source": "reference"}
    if "mean" in row:
        renamed |= {name: f"ensemble_{name}" for name in ("mean", "low", "high")}
    return {renamed.get(name, name): value for name, value in row.items()}


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
