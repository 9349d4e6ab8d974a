"""The sentences of a report: findings, warnings and methods."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from .. import __version__
from ..core import Measure, Result
from .contents import Received, labels_of
from .document import Block, Bullets, Paragraph, cell, words
from .measure_tables import amount, measured_names
from .sweeps import group_runs

_MAX_SENTENCES = 16
_MAX_NAMED = 3


def findings(received: Received) -> list[str]:
    """One item for each map or group of runs, after those of the summaries."""
    verdicts = {
        (result.file, result.sheet): str(stated[0])
        for result in received.of_kind("comparison")
        if (stated := result.settings.get("findings"))
    }
    sentences = []
    for label, runs in group_runs(received.analyses).items():
        place = runs[0].file, runs[0].sheet
        parts = [_over_runs(runs)] if runs[1:] else [_of_one(runs[0]), verdicts.pop(place, "")]
        if text := " ".join(parts).strip():
            named = text.startswith(str(runs[0].file or runs[0].sheet))
            sentences.append(text if named else f"{label}: {text}")
    if not received.analyses:
        sentences = [f"{file} {sheet}: {text}" for (file, sheet), text in verdicts.items()]
    summaries = received.of_kind("claims", "groups")
    opening = [str(text) for result in summaries for text in result.settings.get("findings", [])]
    return opening + _at_most(sentences, _MAX_SENTENCES)


def _of_one(result: Result) -> str:
    if stated := result.settings.get("findings"):
        return " ".join(map(str, stated))
    if result.kind == "v1" and (described := _describe_v1(result.measures)):
        return described
    if result.kind == "it" and (described := _describe_it(result)):
        return described
    names = measured_names([result])[:3]
    listed = "; ".join(f"{words(name)} {amount(result.measures[name])}" for name in names)
    return f"{listed}." if listed else "The data support no measure."


def _describe_v1(measures: Mapping[str, Measure]) -> str:
    known = {name: item for name, item in measures.items() if item.value is not None}
    sentences = []
    if "column_spacing" in known:
        sentences.append(f"Orientation columns repeat every {amount(known['column_spacing'])}.")
    if {"pinwheel_count", "pinwheel_density"} <= known.keys():
        count, density = cell(known["pinwheel_count"].value), amount(known["pinwheel_density"])
        sentences.append(f"There are {count} pinwheels, {density}.")
    elif "pinwheel_density" in measures and "od_spacing" not in known:
        reason = str(measures["pinwheel_density"].reason).rstrip(".")
        sentences.append(f"There is no pinwheel density, as {reason}.")
    if "od_spacing" in known:
        sentences.append(f"Eye columns repeat every {amount(known['od_spacing'])}.")
    if "column_spacing" not in known and "correlation_length" in known:
        sentences.append(f"Correlation falls off over {amount(known['correlation_length'])}.")
    return " ".join(sentences)


def _describe_it(result: Result) -> str:
    known = {name: item for name, item in result.measures.items() if item.value is not None}
    sentences = []
    if "patch_count" in known:
        counts = Counter(result.tables.get("patches", {}).get("category", []))
        listed = ", ".join(f"{category} {count}" for category, count in counts.items())
        sentences.append(f"Patches that beat chance: {listed or 'none'}.")
    if "correlation_length" in known:
        sentences.append(f"Correlation falls off over {amount(known['correlation_length'])}.")
    return " ".join(sentences)


def _over_runs(runs: Sequence[Result]) -> str:
    parts = []
    for name in measured_names(runs)[:3]:
        measures = [run.measures[name] for run in runs if name in run.measures]
        measured = [item for item in measures if item.value is not None]
        mean = np.array([item.value for item in measured], float).mean()
        parts.append(f"{words(name)} {cell(mean)} {measured[0].unit}".strip())
    return f"On average, {'; '.join(parts)}." if parts else ""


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
    said: set[str] = set()
    for kind in dict.fromkeys(result.kind for result in received.results):
        results = received.of_kind(kind)
        labeled = zip(labels_of(results), results, strict=True)
        files = {result.file: (label, result) for label, result in reversed(list(labeled))}
        unsaid = 0
        for number, (label, result) in enumerate(reversed(files.values())):
            topics = [item for item in result.settings.values() if isinstance(item, dict)]
            references |= dict.fromkeys(
                str(name) for topic in topics for name in topic.get("references", [])
            )
            texts = [str(topic["method"]) for topic in topics if "method" in topic]
            new = [text for text in texts if text not in said]
            if new and number < _MAX_NAMED:
                said.update(new)
                blocks.append(Paragraph(" ".join([f"{label}:", *new])))
            unsaid += bool(new) and number >= _MAX_NAMED
        if said and (unsaid or len(files) < len(results)):
            blocks.append(Paragraph(f"The other {kind} records hold their own scales in settings."))
    return blocks + ([Paragraph("References"), Bullets(sorted(references))] if references else [])


def _describe_source(result: Result) -> str:
    name, parameters = result.source.get("name"), result.source.get("parameters") or {}
    simple = {
        words(key): cell(value)
        for key, value in parameters.items()
        if isinstance(value, int | float | str)
    }
    details = ", ".join(f"{key} {value}" for key, value in simple.items())
    return f"Source: {name}{f' ({details})' if details else ''}." if name else ""
