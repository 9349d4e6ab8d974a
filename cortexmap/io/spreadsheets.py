"""CSV whose text stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_REWRITTEN = re.compile(
    rf"""[=+\-@\t\r\n\uff1d\uff0b\uff0d\uff20].*  # a formula
    | 0\d[\d.]* | \d*\.(\d*0)? | [\d.]+e[-+]?\d+ | \d{{12,}} | [\d.]+% | \d+(,\d+)+  # lost digits
    | \d+([-/:]\d+)+ | \d+\.\d+\.\d+ | {_MONTH}[- ]?\d+ | \d+[- ]?{_MONTH}  # a date or a time
    | true | false""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
"""Text that a spreadsheet would run, or turn into something else."""


def csv_bytes(rows: Iterable[Iterable[Any]]) -> bytes:
    """None is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    # Without a byte order mark, Excel reads anything past ASCII in a local encoding.
    content = text.getvalue()
    return content.encode("ascii" if content.isascii() else "utf-8-sig", errors="replace")


def _inert(value: Any) -> Any:
    """A spreadsheet leaves text alone if an apostrophe comes first."""
    return (
        f"'{value}" if isinstance(value, str) and _REWRITTEN.fullmatch(value.strip(" ")) else value
    )
