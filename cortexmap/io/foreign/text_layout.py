"""How a text table is laid out: its delimiter, its header, and where its rows begin and end."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from ...core import CortexmapError
from .variables import NO_VALUE

NUMBER = re.compile(r"[-+−]?([\d.,]*\d[\d.,]*(e[-+]?\d+)?°?|inf)", re.IGNORECASE)
_NO_DELIMITER = "\x1f"
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 500_000
_SUMMARY = re.compile(r"(grand )?total|sum|mean|average", re.IGNORECASE)

Row = list[str]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    first_line: int
    """Of the data, counted from 0."""
    names: Row | None
    sample: list[Row]
    """The first rows of data."""

    @property
    def width(self) -> int:
        return len(self.names or self.sample[0])


def split(line: str, delimiter: str) -> Row:
    line = line.strip().replace("\t", " ") if delimiter == " " else line
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def find_layout(lines: list[str]) -> Layout:
    """From the first lines that have any content. A title above the header is passed over."""
    filled: dict[int, str] = {}
    for number, line in enumerate(lines):
        if line.strip(' \t,;|"') and not line.lower().startswith("sep="):
            # numpy.savetxt writes the header as a comment.
            filled[number] = line.removeprefix("# ")
            long_enough = len(filled) > 10 and len(filled) * len(line) > _SAMPLE_CHARACTERS
            if long_enough or len(filled) == _SAMPLE_LINES:
                break
    if not filled:
        raise CortexmapError("It has no rows. Make or copy it again.")
    delimiter, width = _delimiter(list(filled.values()))
    rows = {number: split(line, delimiter) for number, line in filled.items()}
    least = min(2, max(sum(map(bool, row)) for row in rows.values() if len(row) >= width))
    start = next(
        number
        for number, row in rows.items()
        if len(row) >= width - 1 and (_is_data(row) or sum(map(bool, row)) >= least)
    )
    (_, header), *below = [(number, row) for number, row in rows.items() if number >= start]
    sample = [row for _, row in below]
    if _is_data(header):
        # Rows of empty cells above the first value are masked pixels.
        if all(line.strip() == delimiter * (width - 1) for line in lines[:start]):
            start = 0
        return Layout(delimiter, start, None, [header, *sample])
    if len(sample) > 1 and _is_second_header(sample[0], sample[1]):
        (start, second), sample = below[0], sample[1:]
        header = _joined(header, second)
    if not sample:
        raise CortexmapError("It has a header but no rows. Make or copy it again.")
    if len(header) == width - 1:
        # Either R left its row names without a title, or the rows end in a delimiter.
        header = ["", *header] if any(row[-1] for row in sample) else [*header, ""]
    return Layout(delimiter, start + 1, header, sample)


def _delimiter(lines: list[str]) -> tuple[str, int]:
    """The first candidate that splits most lines, and the usual number of cells."""
    # As a column of numbers with decimal commas would be, under a title that has no comma.
    one_column = "," not in lines[0] and all(NUMBER.fullmatch(line.strip()) for line in lines[1:])
    # The comma comes late because it may be a decimal mark, and the space because titles have it.
    for delimiter in "\t;|," + " " * (len(lines[0].split()) > 1):
        widths = [len(split(line, delimiter)) for line in lines if delimiter in line]
        several = Counter(width for width in widths if width > 1)
        if 2 * several.total() > len(lines) - (delimiter != " ") and not one_column:
            return delimiter, max(several, key=lambda width: (several[width], width))
    return _NO_DELIMITER, 1


def _is_word(cell: str) -> bool:
    return cell.lower() not in NO_VALUE and not NUMBER.fullmatch(cell)


def _is_data(row: Row) -> bool:
    """Whether a first row is part of a matrix. One mistyped cell does not make it a header."""
    words = [cell for cell in row if _is_word(cell)]
    mistyped = len(words) == 1 and re.search(r"[\d#]", words[0]) and sum(map(bool, row)) > 4
    return not words or bool(mistyped)


def _is_second_header(row: Row, next_row: Row) -> bool:
    above_numbers = [
        cell for cell, below in zip(row, next_row, strict=False) if NUMBER.fullmatch(below)
    ]
    words = sum(_is_word(cell) or cell == "-" for cell in above_numbers)
    return words > len(above_numbers) / 2 and not any(map(NUMBER.fullmatch, row))


def _joined(first: Row, second: Row) -> Row:
    """Names from a header of two rows: titles of groups above names, or names above units."""
    if not all(first[1:]) or len(first) != len(second):
        return second
    units = [unit.strip("()[]-") for unit in second]
    return [f"{name} ({unit})" if unit else name for name, unit in zip(first, units, strict=True)]


def data_lines(lines: list[str], layout: Layout, notes: list[str]) -> list[str]:
    """The lines of data, without a footer. The last of `lines` is empty if the text is whole."""
    data = lines[layout.first_line : None if lines[-1] else -1]
    if lines[-1].strip() and 1 < len(split(lines[-1], layout.delimiter)) < layout.width:
        raise CortexmapError(
            f"It is cut short: the last line lacks some of the {layout.width} columns."
        )
    for index in reversed(range(len(data))):
        cells = [cell for cell in split(data[index], layout.delimiter) if cell]
        if not cells:
            continue
        is_remark = split(data[index], layout.delimiter) == cells[:1] and _is_word(cells[0])
        # In a table of one column, any word may be a label.
        if layout.width == 1 or not (is_remark or _SUMMARY.fullmatch(cells[0])):
            break
        notes.append(f"The closing line {data[index][:40]!r} is not data, and is left out.")
        del data[index:]
    return ["" if line.startswith("# ") else line for line in data]
