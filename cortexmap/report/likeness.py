"""What a map resembles, in a sentence. A comparison's own section has the scores."""

import re

from ..core import Result
from ..core.stats import Z_95
from .contents import Received
from .document import joined, listed, sentences_of

_SCORE = re.compile(r" \(score [^()]*\)")
_DOUBTS = ("That is weak support:", "Besides,", "Too few maps")
_MAX_JOINED = 150
"""Characters."""


def comparison_of(result: Result, received: Received) -> Result | None:
    place = result.file, result.sheet
    return next((c for c in received.of_kind("comparison") if (c.file, c.sheet) == place), None)


def verdict(comparison: Result) -> list[str]:
    """One sentence, or none if nothing was compared."""
    stated = _stated(comparison)
    sure = [text for text in stated if not text.startswith(_DOUBTS)]
    kept = sure if len(" ".join(sure)) <= _MAX_JOINED else sure[:1]
    caution = ["See the warning below."] * (len(sure) < len(stated))
    return [joined([*kept, *caution])] if kept else []


def doubts(comparison: Result) -> list[str]:
    """What `verdict` leaves to the warnings."""
    return [
        f"The comparison with models is in doubt: {_reason(text)}"
        for text in _stated(comparison)
        if text.startswith(_DOUBTS)
    ]


def _reason(doubt: str) -> str:
    reason = doubt.removeprefix(_DOUBTS[0]).removeprefix(_DOUBTS[1]).strip()
    return reason[0].lower() + reason[1:]


def without_scores(text: str) -> str:
    return _SCORE.sub("", text)


def _stated(comparison: Result) -> list[str]:
    return sentences_of(without_scores(" ".join(comparison.settings.get("findings", [])[:1])))


def among_animals(comparison: Result) -> list[str]:
    """A sentence on the pinwheel density, unless the verdict is about that already."""
    table = comparison.tables.get("animals", {})
    if "ranking" not in comparison.tables or not table.keys() >= {"measure", "species", "z"}:
        return []
    rows = table["measure"] == "pinwheel_density"
    if not (judged := rows & (abs(table["z"]) >= 0)).any():
        return []
    inside = table["species"][judged & (abs(table["z"]) <= Z_95)].tolist()
    where = f"within the range of {len(inside)} of {judged.sum()} species ({listed(inside)})"
    if not inside:
        where = f"outside the range of {listed(table['species'][judged].tolist())}"
    if "as_published" not in table:
        return [f"That is {where}."]
    return [f"Measured as animals were, that is {table['as_published'][judged][0]:.2f}, {where}."]
