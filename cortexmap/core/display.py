"""Numbers as text, and the short summaries that a prompt or a notebook shows."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import islice
from textwrap import shorten

_MAX_NAMES = 12
_MAX_LINE = 160
_ACRONYMS = {"od": "OD", "sf": "SF", "tdann": "TDANN", "fdr": "FDR", "morans": "Moran's", "i": "I"}


def format_number(value: float) -> str:
    """Three significant digits, but every digit of a count or of a number in the thousands."""
    if isinstance(value, int) or 999.5 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value + 0:.3g}"


def words(name: str) -> str:
    """A measure's or a column's name for reading. What follows a colon is the user's label."""
    ours, colon, label = name.partition(":")
    text = " ".join(_ACRONYMS.get(word, word) for word in ours.split("_"))
    return f"{text}: {label}" if colon else text


def listing(names: Iterable[object]) -> str:
    """The first few names, and a count of the rest."""
    names = list(names)
    more = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(map(str, islice(names, _MAX_NAMES))) + more


def html_table(rows: Iterable[Sequence[str]], caption: str = "") -> str:
    """Rows that each start with their name. Text stays text."""
    left = 'style="text-align: left"'
    lines = (
        f"<tr><th {left}>{escape(name)}</th>"
        + "".join(f"<td {left}>{escape(text)}</td>" for text in texts)
        + "</tr>"
        for name, *texts in rows
    )
    title = f"<caption {left}><b>{escape(caption)}</b></caption>" if caption else ""
    return f"<table>{title}{''.join(lines)}</table>"


class Summarized:
    """Gives a class short reprs, as text and as HTML. A dataclass needs ``repr=False``."""

    def _summary(self) -> Mapping[str, str]:
        """What to show, by name. An empty text is left out."""
        raise NotImplementedError

    def _rows(self) -> list[tuple[str, str]]:
        return [(name, text) for name, text in self._summary().items() if text]

    def __repr__(self) -> str:
        lines = (f"  {shorten(f'{name}: {text}', _MAX_LINE)}" for name, text in self._rows())
        return "\n".join([f"<{type(self).__name__}>", *lines])

    def _repr_html_(self) -> str:
        return html_table(self._rows(), type(self).__name__)
