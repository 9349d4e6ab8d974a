"""The sentences of a report: findings, warnings and methods."""

from collections.abc import Mapping, Sequence

import numpy as np

from .. import __version__
from ..core import Measure, Result
from .contents import Received, labels_of
from .document import Block, Bullets, Paragraph, cell, words
from .measure_tables import estimate, measured_names
from .sweeps import group_runs

_MAX_SENTENCES = 16
_MAX_NAMED = 3


def findings(received: Received) -> list[str]:
    sentences = []
    for label, runs in group_runs(received.analyses).items():
        if text := (_over_runs(runs) if len(runs) > 1 else _of_one(runs[0])):
            sentences.append(f"{label}: {text}")
    verdicts = received.of_kind("comparison")
    compared = [
        f"{label}: {' '.join(map(str, stated))}"
        for label, result in zip(labels_of(verdicts), verdicts, strict=True)
        if (stated := result.settings.get("findings"))
    ]
    summaries = received.of_kind("claims", "groups")
    opening = [str(text) for result in summaries for text in result.settings.get("findings", [])]
    return opening + _at_most(sentences, _MAX_SENTENCES // 2) + _at_most(compared, 6)


def _of_one(result: Result) -> str:
    if stated := result.settings.get("findings"):
        return " ".join(map(str, stated))
    if result.kind == "v1" and (described := _describe_v1(result.measures)):
        return described
    names = measured_names([result])[:3]
    return "; ".join(f"{words(name)} {_amount(result.measures[name])}" for name in names) + "."


def _describe_v1(measures: Mapping[str, Measure]) -> str:
    known = {name: item for name, item in measures.items() if item.value is not None}
    sentences = []
    if "column_spacing" in known:
        sentences.append(f"Orientation columns repeat every {_amount(known['column_spacing'])}.")
    if {"pinwheel_count", "pinwheel_density"} <= known.keys():
        count, density = cell(known["pinwheel_count"].value), _amount(known["pinwheel_density"])
        sentences.append(f"There are {count} pinwheels, {density}.")
    elif "pinwheel_density" in measures and "od_spacing" not in known:
        reason = str(measures["pinwheel_density"].reason).rstrip(".")
        sentences.append(f"No pinwheel density is given, as {reason}.")
    if "od_spacing" in known:
        sentences.append(f"Eye columns repeat every {_amount(known['od_spacing'])}.")
    if "column_spacing" not in known and "correlation_length" in known:
        sentences.append(f"Correlation falls off over {_amount(known['correlation_length'])}.")
    return " ".join(sentences)


def _over_runs(runs: Sequence[Result]) -> str:
    parts = []
    for name in measured_names(runs)[:3]:
        measures = [run.measures[name] for run in runs if name in run.measures]
        measured = [item for item in measures if item.value is not None]
        mean = np.array([item.value for item in measured], float).mean()
        parts.append(f"{words(name)} {cell(mean)} {measured[0].unit}".strip())
    return f"On average, {'; '.join(parts)}." if parts else ""


def _amount(measure: Measure) -> str:
    value, bracket, interval = estimate(measure).partition(" (")
    return f"{value} {measure.unit}".strip() + bracket + interval


def _at_most(sentences: list[str], count: int) -> list[str]:
    if len(sentences) <= count:
        return sentences
    return [*sentences[:count], f"… and {len(sentences) - count} more."]


def warnings(received: Received) -> list[str]:
    """Each distinct note once, with the results that it applies to."""
    results = [result for result in received.results if result.kind != "figure"]
    places: dict[str, list[str]] = {}
    for label, result in zip(labels_of(results), results, strict=True):
        for note in result.notes:
            places.setdefault(str(note), []).append(label)
    for record in received.files:
        for note in record.get("notes", []):
            places.setdefault(str(note), [record["file"]])
    sentences = []
    for note, labels in places.items():
        distinct = list(dict.fromkeys(labels))
        named = ", ".join(distinct[:_MAX_NAMED])
        others = len(distinct) - _MAX_NAMED
        sentences.append(f"{named}{f' and {others} more' if others > 0 else ''}: {note}")
    return _at_most(sentences, 3 * _MAX_SENTENCES)


def methods(received: Received) -> list[Block]:
    """What each topic says that it did, with the settings that it used."""
    sources = dict.fromkeys(filter(None, map(_describe_source, received.analyses)))
    blocks: list[Block] = [
        Paragraph(" ".join([f"Written by cortexmap {__version__}.", *_at_most(list(sources), 6)]))
    ]
    references: dict[str, None] = {}
    for kind in dict.fromkeys(result.kind for result in received.results):
        results = received.of_kind(kind)
        variants: dict[str, dict[str, list[str]]] = {}
        for label, result in zip(labels_of(results), results, strict=True):
            for topic, settings in result.settings.items():
                if isinstance(settings, dict) and "method" in settings:
                    variants.setdefault(topic, {}).setdefault(settings["method"], []).append(label)
                    references |= dict.fromkeys(settings.get("references", []))
        if variants:
            blocks.append(Paragraph(" ".join(map(_method, variants.values()))))
    return blocks + ([Bullets(sorted(map(str, references)))] if references else [])


def _method(variants: dict[str, list[str]]) -> str:
    text, labels = next(iter(variants.items()))
    if len(variants) == 1:
        return str(text)
    return f"{text} (Values for {labels[0]}; each record's settings hold its own.)"


def _describe_source(result: Result) -> str:
    name, parameters = result.source.get("name"), result.source.get("parameters") or {}
    simple = {
        words(key): cell(value)
        for key, value in parameters.items()
        if isinstance(value, int | float | str)
    }
    details = ", ".join(f"{key} {value}" for key, value in simple.items())
    return f"Source: {name}{f' ({details})' if details else ''}." if name else ""
