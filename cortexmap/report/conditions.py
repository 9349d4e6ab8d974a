"""Labeled results, sorted into conditions whose members differ only in their step and seed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..core import Record, Result
from ..core.labels import CLOCKS
from .document import words

# These name one run's own files or sheets, and so make no other condition.
_NO_SETTING = ("weights", "positions", "layers", "arranged_from", "arranged_source_seed")
# These analyses of a whole network record their options in place of a call.
_OPTIONS = {
    "activity_wiring": ("stimuli", "count", "radius", "active_share"),
    "robustness": ("attack", "norm", "epsilon", "steps", "crop"),
    "lesions": ("control",),
}


@dataclass(frozen=True, eq=False)
class Condition:
    """One kind of result for one sheet, at any number of steps and seeds."""

    name: str
    sheet: str
    clock: str | None
    """The label that counts the steps, if every result has a number for it."""
    results: Sequence[Result]

    def by_step(self) -> dict[float, list[Result]]:
        """In order. Without a clock, all are at step 0."""
        steps: dict[float, list[Result]] = {}
        for result in self.results:
            steps.setdefault(_number(result, self.clock) or 0, []).append(result)
        return dict(sorted(steps.items()))

    @property
    def last(self) -> list[Result]:
        """Each seed's result at the last step."""
        return list(self.by_step().values())[-1]

    @property
    def end(self) -> str:
        """Such as "step 400, 2 seeds"."""
        labels, count = self.last[0].labels, len(self.last)
        parts = [f"{self.clock} {labels[self.clock]}"] if self.clock else []
        parts += [f"seed {labels['seed']}"] if count == 1 and "seed" in labels else []
        return ", ".join(parts + [f"{count} seeds"] * (count > 1))


def conditions_of(results: Sequence[Result]) -> list[Condition]:
    """Results are pooled only if their labels and settings agree, and their seeds differ."""
    # A result that arrived twice is one run.
    runs = {repr((one.kind, one.sheet, one.source, one.measures)): one for one in results}
    naming = [_naming(result) for result in runs.values()]
    names = list(dict.fromkeys(name for labels in naming for name in labels))
    varying = _varying(naming) or names
    alike: dict[tuple[str, str, str], list[Result]] = {}
    recipes: dict[str, list[Record]] = {}
    for result, labels in zip(runs.values(), naming, strict=True):
        # The first label speaks for itself, unless it is a number.
        bare = [key for key in varying[:1] if _number(result, key) is None]
        name = ", ".join(
            f"{key} " * (key not in bare) + labels[key] for key in varying if key in labels
        )
        # A result without a file is of a whole network, and has that in place of a sheet.
        sheet = str(result.sheet or "") if result.file else ""
        alike.setdefault((result.kind, name, sheet), []).append(result)
        if recipe := (result.source.get("parameters") or {}).get("recipe"):
            recipes.setdefault(name, []).append(recipe)
    return [
        Condition(", ".join(filter(None, [name, setting])), sheet, _clock(members), members)
        for (_, name, sheet), same_labels in alike.items()
        for setting, members in _by_setting(same_labels, _varying(recipes.get(name, [])))
    ]


def _naming(result: Result) -> dict[str, str]:
    """The labels that name its condition. A step that is no number is one of them."""
    counting = ["seed", *(name for name in CLOCKS if _number(result, name) is not None)]
    named = {name: value for name, value in result.labels.items() if name not in counting}
    return named if result.labels else {"file": str(result.file or result.sheet)}


def _by_setting(results: Sequence[Result], named: list[str]) -> Iterator[tuple[str, list[Result]]]:
    """The `named` settings vary between kinds or sheets, which a table joins by their name."""
    every = list(map(_settings, results))
    varying = list(dict.fromkeys(named + _varying(every)))
    alike: dict[str, list[Result]] = {}
    for result, settings in zip(results, every, strict=True):
        parts = (f"{words(name)} {settings[name]}" for name in varying if name in settings)
        alike.setdefault(", ".join(parts), []).append(result)
    for setting, members in alike.items():
        clock = _clock(members)
        places = {(_number(one, clock), one.labels.get("seed")) for one in members}
        if len(places) == len(members):
            yield setting, members
        else:  # Two share a step and a seed, so nothing says that they are repeats.
            for one in members:
                yield ", ".join(filter(None, [setting, str(one.file or one.sheet)])), [one]


def _settings(result: Result) -> dict[str, Any]:
    """A recipe comes last, as it holds the final range, and a checkpoint that of its own epoch."""
    settings = dict(result.source.get("parameters") or {})
    settings |= settings.pop("recipe", None) or {}
    settings |= _analysis_options(result)
    return {name: value for name, value in settings.items() if name not in _NO_SETTING}


def _analysis_options(result: Result) -> Record:
    """What the user chose. The rest of a result's settings follow from each run's own data."""
    call = result.settings.get("call") or {}
    options = dict(call.get("options") or {})
    if topics := call.get("topics"):
        options["topics"] = "+".join(topics)
    for topic, names in _OPTIONS.items():
        used = result.settings.get(topic) or {}
        options |= {name: used[name] for name in names if name in used}
    return options


def _varying(rows: Sequence[dict[str, Any]]) -> list[str]:
    names = dict.fromkeys(name for row in rows for name in row)
    return [name for name in names if len({str(row.get(name)) for row in rows}) > 1]


def _clock(results: Sequence[Result]) -> str | None:
    counted = (name for name in CLOCKS if all(_number(one, name) is not None for one in results))
    return next(counted, None)


def _number(result: Result, label: str | None) -> float | None:
    try:
        number = float(result.labels[label or ""])
    except (KeyError, ValueError):
        return None
    return number if math.isfinite(number) else None
