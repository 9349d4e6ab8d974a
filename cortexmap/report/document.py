"""A report's content, apart from the format that it is written in."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..core import Table
from ..core.display import format_number
from ..core.display import words as words
from .canvas import Panel

MAX_ROWS = 60
FINDINGS, WARNINGS = "Findings", "Warnings"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    """A cell's lines after the first are details, such as an interval."""
    caption: str = ""

    @classmethod
    def of(cls, table: Table, caption: str = "") -> "TextTable":
        """The first `MAX_ROWS` rows of `table`."""
        rows = list(zip(*table.values(), strict=True))
        if len(rows) > MAX_ROWS:
            caption += f" (the first {MAX_ROWS} of {len(rows)} rows)"
        cells = [[cell(item) for item in row] for row in rows[:MAX_ROWS]]
        return cls([words(name) for name in table], cells, caption)


@dataclass(frozen=True, eq=False)
class Picture:
    name: str
    """Names the figure's files."""
    panels: Sequence[Panel]
    caption: str


Block = Bullets | Paragraph | TextTable | Picture


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    folded: bool = False
    """Whether a browser shows only its title at first."""


@dataclass(frozen=True)
class Document:
    title: str
    alerts: Sequence[str] = ()
    """Why the report is incomplete."""
    sections: Sequence[Section] = field(default_factory=list)

    def texts(self) -> Iterator[str]:
        """Everything that is set in type, outside the pictures."""
        yield from (self.title, *self.alerts, *(section.title for section in self.sections))
        for block in (block for section in self.sections for block in section.blocks):
            if isinstance(block, TextTable):
                yield from (text for row in (block.header, *block.rows) for text in row)
            if isinstance(block, Bullets):
                yield from block.items
            else:
                yield block.text if isinstance(block, Paragraph) else block.caption

    def with_warning(self, text: str) -> "Document":
        """It ends the warnings, which follow the findings."""
        opening = [section for section in self.sections if section.title == FINDINGS]
        earlier = [block for one in self.sections if one.title == WARNINGS for block in one.blocks]
        rest = [section for section in self.sections if section.title not in (FINDINGS, WARNINGS)]
        warnings = Section(WARNINGS, [*earlier, Bullets([text])])
        return replace(self, sections=[*opening, warnings, *rest])

    def pictures(self) -> Iterator[Picture]:
        for section in self.sections:
            yield from (block for block in section.blocks if isinstance(block, Picture))


def reworded(block: Block, change: Callable[[str], str]) -> Block:
    if isinstance(block, Paragraph):
        return Paragraph(change(block.text))
    if isinstance(block, Bullets):
        return Bullets([change(item) for item in block.items])
    if isinstance(block, TextTable):
        return replace(block, rows=[[change(text) for text in row] for row in block.rows])
    return block


def sentences_of(text: str) -> list[str]:
    return [part for part in re.split(r"(?<=\.) +(?=[A-Z])", text.strip()) if part]


def joined(sentences: Sequence[str]) -> str:
    """As the clauses of one sentence."""
    first, *others = (sentence.removesuffix(".") for sentence in sentences)
    return "; ".join([first, *(text[:1].lower() + text[1:] for text in others)]) + "."


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def cell(value: Any) -> str:
    """Three significant digits for a number, and nothing for a missing one."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, float | np.floating):
        return "" if value is None else str(value)
    if not np.isfinite(value):
        return ""
    return format_number(float(value))
