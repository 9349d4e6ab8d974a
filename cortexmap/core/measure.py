"""One number, with its interval and its chance level."""

import math
from dataclasses import dataclass
from typing import Self

from .display import format_number, html_table
from .types import Record, plain


@dataclass(frozen=True, kw_only=True, repr=False)
class Measure:
    """One number, or the reason that the data cannot support it. ``str`` gives it as text.

    Parameters
    ----------
    value : float or None
        In `unit`. A number that is not finite becomes None, here and below.
    low, high : float, optional
        The ends of a 95% interval.
    chance : float, optional
        The same measure on the data's own null.
    unit : str
        Such as "mm", "degrees" or "per hypercolumn".
    p : float, optional
        The probability under that null of a value at least as extreme.
    label : str, optional
        The value's reading in a word, such as "ring".
    reason : str, optional
        Why there is no value.
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    chance: float | None = None
    unit: str = ""
    p: float | None = None
    label: str | None = None
    reason: str | None = None

    def __post_init__(self) -> None:
        for name in ("value", "low", "high", "chance", "p"):
            if (number := getattr(self, name)) is not None and not math.isfinite(number):
                object.__setattr__(self, name, None)
        if self.value is None and self.reason is None:
            object.__setattr__(self, "reason", "it is undefined for these data")

    @classmethod
    def withheld(cls, reason: str) -> Self:
        """A measure without a value.

        Parameters
        ----------
        reason : str
            Why, in words that can follow "Not measured, as".

        Returns
        -------
        Measure
        """
        return cls(value=None, reason=reason)

    def __str__(self) -> str:
        """Such as "1.43 mm (1.41 to 1.45)"."""
        if self.value is None:
            return f"none: {self.reason}"
        text = f"{format_number(self.value)} {self.unit}".strip().replace(" °", "°")
        text = f"{self.label}, {text}" if self.label else text
        if self.low is None or self.high is None:
            return text
        return f"{text} ({format_number(self.low)} to {format_number(self.high)})"

    def __repr__(self) -> str:
        return f"<Measure {'; '.join(filter(None, [str(self), self.against_chance()]))}>"

    def _repr_html_(self) -> str:
        return html_table([("Measure", str(self), self.against_chance())])

    def against_chance(self) -> str:
        """Such as "chance 0.71, p 0.003"."""
        numbers = {"chance": self.chance, "p": self.p}.items()
        return ", ".join(f"{name} {format_number(x)}" for name, x in numbers if x is not None)

    def to_record(self) -> Record:
        if self.value is None:
            return {"value": None, "reason": self.reason}
        optional = ("p", "label", "reason")
        items = plain(vars(self)).items()
        return {key: item for key, item in items if item is not None or key not in optional}
