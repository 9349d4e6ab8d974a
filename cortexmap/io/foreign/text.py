"""Delimited text: a table with named columns, or a bare matrix of numbers."""

import io
import re
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from ...core import Array, CortexmapError, UsageError
from ...core.limits import check_size
from .formats import Source
from .text_layout import NUMBER, Layout, data_lines, find_layout, split
from .variables import Variable

MAX_TEXT_BYTES = 2**30
_LONGEST_LABEL = 256
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:[{0} \u00a0\u202f']\d{{3}})+(?:[{1}]\d*)?"
"""A number with thousands, given their mark and the decimal mark."""


def read_text(source: Source) -> list[Variable]:
    check_size("The table", source.path.stat().st_size, MAX_TEXT_BYTES, "bytes")
    try:
        lines = source.path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise CortexmapError(
            f"It is not UTF-8 text (byte {error.start + 1}). Save it as 'CSV UTF-8'."
        ) from None
    if "\0" in lines[0] + lines[-1]:
        raise CortexmapError("It is not UTF-8 text (it has null bytes). Save it as 'CSV UTF-8'.")
    layout = find_layout(lines)
    decimal = {"point": ".", "comma": ","}.get(source.decimal or "") or _decimal_mark(layout)
    if decimal == "," and not source.decimal:
        source.notes.append(f"Commas in {source.path.name} are read as decimal marks (--decimal).")
    lines = data_lines(lines, layout, source.notes)
    frame = _parse(lines, layout, decimal)
    if layout.names is None or _only_numbered(layout.names):
        _require_full_rows(lines, layout)
        return [_matrix(frame, layout, decimal, source.notes)]
    frame = _without_padding(frame, source.expected_rows)
    return [
        Variable.of(name or f"column{index + 1}", _column(frame[index], decimal))
        for index, name in enumerate(layout.names)
        if name or frame[index].notna().any()
    ]


def _decimal_mark(layout: Layout) -> str:
    cells = {cell for row in layout.sample for cell in row if "," in cell or "." in cell}
    numbers = set(filter(NUMBER.fullmatch, cells))
    commas = {cell for cell in numbers if cell.rfind(",") > cell.rfind(".")}
    if any(not re.fullmatch(_GROUPED.format(",", "."), cell) for cell in commas):
        # A list such as "1,2" may stand in one column of a table that has decimal points.
        return "," if 2 * len(commas) > len(numbers) else "."
    if commas and commas == numbers:
        raise UsageError(
            f"The comma in {min(commas)!r} may mark decimals or thousands. "
            "Say which with --decimal comma or --decimal point."
        )
    return "."


def _parse(lines: list[str], layout: Layout, decimal: str) -> Any:
    # A blank line is an empty cell only in a table of one column.
    rows = lines if layout.width > 1 else [line.strip() or '""' for line in lines]
    # Blank lines stand in for the header, so that messages have the file's line numbers.
    text = "\n".join([""] * layout.first_line + rows).encode()
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            return pd.read_csv(
                io.BytesIO(text),
                sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
                names=range(layout.width),
                index_col=False,
                decimal=decimal,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=["", "NaN", "nan", "NA", "N/A", "#N/A", "NULL"],
                low_memory=False,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        cause = str(error).rpartition("C error: ")[2].strip().rstrip(".")
        raise CortexmapError(
            f"Its rows do not all have {layout.width} columns ({cause}). Keep one table in it."
        ) from None


def _without_padding(frame: Any, expected_rows: Collection[int]) -> Any:
    """Empty rows are padding, unless the count shows that they stand for blank stimuli."""
    filled = np.flatnonzero(frame.notna().any(axis=1))
    if len(filled) and len(filled) not in expected_rows:
        for count in range(filled[-1] + 1, len(frame) + 1):
            if count in expected_rows:
                return frame.iloc[:count]
    return frame.iloc[filled]


def _column(series: Any, decimal: str) -> Array:
    """Numbers if every cell is one, however it is typed, and otherwise text."""
    if series.dtype.kind in "biuf":
        return np.asarray(series)
    codes, distinct = pd.factorize(series.astype(object).where(series.notna(), ""))
    texts = [str(cell).strip()[:_LONGEST_LABEL] for cell in distinct]
    # Numbers stay usable where a few cells hold words, such as "blank".
    cells = [_plain_number(text, decimal) or text for text in texts]
    try:
        values = np.array([float(cell.replace("_", " ") or "nan") for cell in cells])
    except ValueError:
        values = np.array(cells, dtype=str)
    return np.asarray(values[codes])


def _plain_number(cell: str, decimal: str) -> str | None:
    cell = cell.replace("−", "-").removesuffix("°")
    if re.fullmatch(_GROUPED.format("," if decimal == "." else ".", decimal), cell):
        cell = re.sub(rf"[^-+\d{decimal}]", "", cell)
    return cell.replace(decimal, ".") if NUMBER.fullmatch(cell) else None


def _only_numbered(names: list[str]) -> bool:
    """Whether a header only counts the columns, as R's V1, V2, ... does."""
    parts = [re.fullmatch(r"(\D+)(\d+)", name) for name in (names if names[0] else names[1:])]
    stems = {part and part[1] for part in parts}
    return len(stems) == 1 and _counts(np.array([int(part[2]) for part in parts if part]))


def _counts(values: Array) -> bool:
    return len(values) > 3 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _even(values: Array) -> bool:
    steps = np.diff(values)
    return len(steps) > 2 and steps[0] != 0 and bool(np.allclose(steps, steps[0], rtol=0.05))


def _require_full_rows(lines: list[str], layout: Layout) -> None:
    """A row that lacks a cell would shift the pixels after it."""
    for number, line in enumerate(lines, start=layout.first_line + 1):
        if layout.delimiter == " ":
            count = len(line.split())
        else:
            count = (
                len(split(line, layout.delimiter))
                if '"' in line
                else line.count(layout.delimiter) + 1
            )
        if line.strip() and count != layout.width:
            raise CortexmapError(
                f"The matrix has {layout.width} columns, but line {number} has {count}. "
                "Write NaN for a missing value."
            )


def _matrix(frame: Any, layout: Layout, decimal: str, notes: list[str]) -> Variable:
    matrix = np.array(
        [Variable.of(f"Column {n + 1}", _column(frame[n], decimal)).numbers() for n in frame]
    ).T.reshape(len(frame), -1)
    untitled = not (layout.names or layout.sample[0])[0]
    # Beside an empty corner, the titles may be coordinates.
    counting = [_even(row[1:]) if untitled else _counts(row) for row in matrix[:2]]
    if not layout.names and counting == [True, False]:
        notes.append("The first row only numbers the columns, and is left out.")
        matrix = matrix[1:]
    elif not layout.names:
        untitled = False
    if untitled:
        notes.append("The first column only names the rows, and is left out.")
        matrix = matrix[:, 1:]
    empty_rows, empty_columns = (np.isnan(matrix).all(axis=axis) for axis in (1, 0))
    ends_in_delimiter = all(row[-1] == "" for row in layout.sample)
    if ends_in_delimiter and not layout.names and empty_columns[-1] and empty_columns.sum() == 1:
        notes.append("The last column is empty, and is left out.")
        matrix = matrix[:, :-1]
    if empty_rows.any():
        notes.append(f"Rows without a value count as masked pixels: {empty_rows.sum():,}.")
    return Variable.of("matrix", matrix)
