"""A report's methods, from the settings that were used, and the papers that it cites."""

import csv
from collections.abc import Iterable
from importlib import resources
from typing import Any

from .. import __version__
from ..core import Result
from .contents import Received, labels_of
from .document import Block, Bullets, Paragraph, cell, listed, words
from .prose import at_most

_MAX_FILES = 3


def methods(received: Received) -> list[Block]:
    """What each topic says that it did, with the settings that it used."""
    sources = dict.fromkeys(filter(None, map(_describe_source, received.analyses)))
    blocks: list[Block] = [
        Paragraph(" ".join([f"Written by cortexmap {__version__}.", *at_most(list(sources), 6)]))
    ]
    said: set[str] = set()
    for kind in dict.fromkeys(result.kind for result in received.results):
        results = received.of_kind(kind)
        labeled = zip(labels_of(results), results, strict=True)
        files = {result.file: (label, result) for label, result in reversed(list(labeled))}
        unsaid = 0
        for number, (label, result) in enumerate(reversed(files.values())):
            texts = [_cited(topic) for topic in _topics(result) if "method" in topic]
            new = [text for text in texts if text not in said]
            if new and number < _MAX_FILES:
                said.update(new)
                blocks += [
                    Paragraph(f"{label}, {kind.upper() if len(kind) <= 2 else kind}:"),
                    Bullets(new),
                ]
            unsaid += bool(new) and number >= _MAX_FILES
        if said and (unsaid or len(files) < len(results)):
            blocks.append(Paragraph(f"The other {kind} records hold their own scales in settings."))
    return blocks


def _topics(result: Result) -> list[dict[str, Any]]:
    return [item for item in result.settings.values() if isinstance(item, dict)]


def _cited(topic: dict[str, Any]) -> str:
    names = "; ".join(map(str, topic.get("references", [])))
    return f"{topic['method']} See {names}." if names else str(topic["method"])


def _describe_source(result: Result) -> str:
    name, parameters = result.source.get("name"), result.source.get("parameters") or {}
    simple = {
        words(key): cell(value)
        for key, value in parameters.items()
        if isinstance(value, int | float | str)
    }
    details = ", ".join(f"{key} {value}" for key, value in simple.items())
    return f"Source: {name}{f' ({details})' if details else ''}." if name else ""


def references(received: Received, texts: Iterable[str]) -> list[str]:
    """The papers that the `texts` or the records cite, and those of the models in the records.

    A citation that data/papers.csv lacks, such as a plugin's, stands as it was given.
    """
    results = received.results
    given = {
        str(name)
        for result in results
        for topic in _topics(result)
        for name in topic.get("references", [])
    }
    models = {
        str(name) for one in results for name in one.tables.get("ranking", {}).get("model", ())
    }
    models |= {str(one.settings.get("model", one.source.get("name"))) for one in results}
    text = "\n".join([*texts, *given])
    table = (resources.files("cortexmap.data") / "papers.csv").read_text(encoding="utf-8")
    papers = []
    for row in csv.DictReader(table.splitlines()):
        own = [name for name in row["models"].split() if name in models]
        if own or row["cited_as"] in text:
            given = {name for name in given if row["cited_as"] not in name}
            papers.append(row["paper"] + f" (The model {listed(own)}.)" * bool(own))
    return sorted([*papers, *given])
