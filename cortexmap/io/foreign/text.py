"""Delimited text: a table with named columns, or a bare matrix of numbers."""

import csv
import io
import re
import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from ...core import Array, CortexmapError, UsageError
from ...core.limits import check_size
from .formats import Source
from .variables import Variable

MAX_TEXT_BYTES = 2**30
_SAMPLE_LINES = 200
_NUMBER = re.compile(r"[-+−]?([\d.,]*\d[\d.,]*(e[-+]?\d+)?°?|inf)|nan|na|", re.IGNORECASE)
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:[{0} \u00a0\u202f']\d{{3}})+(?:[{1}]\d*)?"


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    first_line: int
    """Of the data, counted from 0."""
    names: list[str] | None
    sample: list[list[str]]


def read_text(source: Source) -> list[Variable]:
    check_size("The table", source.path.stat().st_size, MAX_TEXT_BYTES, "bytes")
    try:
        text = source.path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise CortexmapError(
            f"It is not UTF-8 text (byte {error.start + 1}). Save it as 'CSV UTF-8'."
        ) from None
    if "\0" in text:
        raise CortexmapError("It is not UTF-8 text (it has null bytes). Save it as 'CSV UTF-8'.")
    layout = _layout(text)
    decimal = {"point": ".", "comma": ","}.get(source.decimal or "") or _decimal_mark(layout.sample)
    if decimal == "," and not source.decimal:
        source.notes.append(f"Commas in {source.path.name} are read as decimal marks (--decimal).")
    columns = _columns(text, layout, decimal)
    if layout.names is None or _only_numbered(layout.names):
        return [_matrix(columns, layout, source.notes)]
    names = [name or f"column{number}" for number, name in enumerate(layout.names, start=1)]
    return [Variable.of(name, column) for name, column in zip(names, columns, strict=True)]


def _split(line: str, delimiter: str) -> list[str]:
    line = line.strip().replace("\t", " ") if delimiter == " " else line
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _layout(text: str) -> _Layout:
    """Finds the delimiter and the header below any title, from the first lines."""
    lines = [line.rstrip("\n") for line in islice(io.StringIO(text[:2_000_000]), _SAMPLE_LINES)]
    filled = {
        number: line.removeprefix("#")
        for number, line in enumerate(lines)
        if line.strip(' \t,;|"') and not line.lower().startswith("sep=")
    }
    if not filled:
        raise CortexmapError("It has no rows. Make or copy it again.")
    delimiter, rows, width = ",", {number: _split(line, "\0") for number, line in filled.items()}, 1
    # The comma comes late because it may be a decimal mark, and the space because titles have it.
    for candidate in "\t;|, ":
        split = {number: _split(line, candidate) for number, line in filled.items()}
        widths = Counter(map(len, split.values()))
        usual = max(widths, key=lambda length: (widths[length] * min(length, 2), length))
        if usual > 1 and 2 * sum(len(row) > 1 for row in split.values()) >= len(split):
            delimiter, rows, width = candidate, split, usual
            break
    used = max(sum(map(bool, row)) for row in rows.values() if len(row) == width)
    start = next(
        number
        for number, row in rows.items()
        if len(row) >= width - 1 and (_is_numbers(row) or sum(map(bool, row)) >= min(used, 2))
    )
    first, below = rows[start], [row for number, row in rows.items() if number > start]
    if _is_numbers(first):
        return _Layout(delimiter, start, None, [first, *below])
    if len(first) == width - 1:
        # Either the rows end in a delimiter, or R left its row names without a title.
        first = ["", *first] if any(row[-1] for row in below) else [*first, ""]
    return _Layout(delimiter, start + 1, first, below)


def _is_numbers(row: list[str]) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in row)


def _decimal_mark(sample: list[list[str]]) -> str:
    cells = {cell for row in sample for cell in row[:200] if _NUMBER.fullmatch(cell)}
    commas = {cell for cell in cells if cell.rfind(",") > cell.rfind(".")}
    if any(not re.fullmatch(_GROUPED.format(",", "."), cell) for cell in commas):
        return ","
    if commas and not any("." in cell for cell in cells):
        raise UsageError(
            f"The comma in {min(commas)!r} may mark decimals or thousands. "
            "Say which with --decimal comma or --decimal point."
        )
    return "."


def _columns(text: str, layout: _Layout, decimal: str) -> list[Array]:
    import pandas as pd

    if not layout.sample:
        raise CortexmapError("It has a header but no rows. Make or copy it again.")
    width = len(layout.names or layout.sample[0])
    last = text[text.rfind("\n") + 1 :]
    if last.strip() and 1 < len(_split(last, layout.delimiter)) < width:
        raise CortexmapError(f"It is cut short: the last line lacks some of the {width} columns.")
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                io.BytesIO(_data_lines(text, layout.first_line)),
                sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
                names=range(width),
                index_col=False,
                decimal=decimal,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=["", "NaN", "nan", "NA", "N/A", "#N/A", "NULL"],
                skip_blank_lines=True,
                low_memory=False,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        cause = str(error).rpartition("C error: ")[2].strip().rstrip(".")
        raise CortexmapError(
            f"Its rows do not all have {width} columns ({cause}). Keep one table in the file."
        ) from None
    # In a table, a row of empty cells is padding. In a matrix it is a masked row of pixels.
    frame = frame.dropna(how="all") if layout.names else frame
    return [_column(frame[index], decimal) for index in frame]


def _data_lines(text: str, first_line: int) -> bytes:
    """The text with its title, header and comments blanked, so that lines keep their numbers."""
    data = "\n" * first_line + text.split("\n", first_line)[-1]
    return re.sub(r"\n# .*", "\n", data).encode()


def _column(series: Any, decimal: str) -> Array:
    """Numbers if every cell is one, however it is typed, and otherwise text."""
    import pandas as pd

    if series.dtype.kind in "biuf":
        return np.asarray(series)
    codes, distinct = pd.factorize(series.astype(object).where(series.notna(), ""))
    texts = [str(cell).strip() for cell in distinct]
    plain = [_plain_number(cell, decimal) for cell in texts]
    try:
        return np.array([float(cell or "nan") for cell in plain])[codes]
    except ValueError:
        # Numbers stay usable where a few cells hold words, such as "blank".
        mixed = [
            new if _NUMBER.fullmatch(new) else old for old, new in zip(texts, plain, strict=True)
        ]
        return np.array([cell[:256] for cell in mixed], dtype=str)[codes]


def _plain_number(cell: str, decimal: str) -> str:
    cell = cell.replace("−", "-").removesuffix("°")
    if re.fullmatch(_GROUPED.format("," if decimal == "." else ".", decimal), cell):
        cell = re.sub(rf"[^-+\d{decimal}]", "", cell)
    # Python would read 1_2 as a number.
    return cell.replace(decimal, ".").replace("_", " ")


def _only_numbered(names: list[str]) -> bool:
    """Whether a header only counts the columns, as R's V1, V2, ... does."""
    parts = [re.fullmatch(r"(\D+)(\d+)", name) for name in names[1:] if name]
    if len(parts) < 4 or not all(parts) or not re.fullmatch(r"|\D+[01]", names[0]):
        return False
    numbers = np.array([int(part[2]) for part in parts if part])
    return len({part[1] for part in parts if part}) == 1 and _counts(numbers, (0, 1, 2))


def _counts(values: Array, starts: tuple[int, ...] = (0, 1)) -> bool:
    return len(values) > 3 and values[0] in starts and bool((np.diff(values) == 1).all())


def _matrix(columns: list[Array], layout: _Layout, notes: list[str]) -> Variable:
    matrix = np.column_stack(
        [Variable.of(f"Column {n}", column).numbers() for n, column in enumerate(columns, start=1)]
    )
    if all(row[-1] == "" for row in layout.sample) and np.isnan(matrix[:, -1]).all():
        matrix = matrix[:, :-1]
    corner_is_empty = not (layout.names or layout.sample[0])[0]
    counting = [_counts(row[int(corner_is_empty) :]) for row in matrix[:2]]
    if not layout.names and counting == [True, False]:
        notes.append("The first row only numbers the columns, and is left out.")
        matrix = matrix[1:]
    if corner_is_empty and _counts(matrix[:, 0]):
        notes.append("The first column only numbers the rows, and is left out.")
        matrix = matrix[:, 1:]
    return Variable.of("matrix", matrix)
