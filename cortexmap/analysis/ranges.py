"""Lists and ranges of values, as typed on the command line."""

import re
from decimal import Decimal
from typing import Any

from ..core import UsageError

MAX_VALUES = 100_000
_NUMBER = r"[-+]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d{1,2})?"
_FORMS = "Write a list as 1,2,5, whole numbers as 0-19, or start:stop:step as 0.1:0.5:0.1."


def parse_values(text: str, option: str) -> list[Any]:
    """The values of "1,2,5", "0-19" or "0.1:0.5:0.1", or of a mix. A range includes its end."""
    values: list[Any] = []
    for part in (part.strip() for part in text.split(",")):
        if whole := re.fullmatch(r"(\d{1,30})-(\d{1,30})", part):
            values += _count(Decimal(whole[1]), Decimal(whole[2]), Decimal(1), part, option)
        elif stepped := re.fullmatch(f"({_NUMBER}):({_NUMBER}):({_NUMBER})", part):
            start, stop, step = map(Decimal, stepped.groups())
            values += _count(start, stop, step, part, option)
        elif re.fullmatch(_NUMBER, part):
            values.append(_number(Decimal(part)))
        elif not part or ":" in part or re.fullmatch(f"{_NUMBER}-{_NUMBER}", part):
            raise UsageError(f"{option} is {text!r}, which is not a list or a range. {_FORMS}")
        else:
            values.append(part)
    return values


def _count(start: Decimal, stop: Decimal, step: Decimal, part: str, option: str) -> list[Any]:
    steps = (stop - start) / step if step else -1
    if steps < 0:
        raise UsageError(f"{option} has the range {part}, which never reaches its end. {_FORMS}")
    if steps >= MAX_VALUES:
        raise UsageError(f"{option} has the range {part}, with more than {MAX_VALUES:,} values.")
    # In decimal, so that three steps of 0.1 give the same run as a typed 0.3.
    return [_number(start + index * step) for index in range(int(steps) + 1)]


def _number(value: Decimal) -> int | float:
    return int(value) if value == int(value) else float(value)
