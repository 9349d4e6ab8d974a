"""The records that a report received, sorted by what they hold."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from ..core import CortexmapError, FeatureMap, Record, Result
from ..core.result import FIXED_MEASURES, SUMMARIES
from ..io import DataFile, PathLike
from ..io.contents import storable
from ..io.paths import paths_in
from ..io.reading import files_behind
from ..io.records import describe_error, holds_records, read_records
from .conditions import conditions_of
from .document import words

Reportable = Result | Record | PathLike | Iterable["Reportable"]

_NAMING_FILES = ("file", "source", "notes", "message", "sheet", "settings")


@dataclass
class Received:
    results: list[Result] = field(default_factory=list)
    files: list[Record] = field(default_factory=list)
    """Records that only name a file."""
    epochs: list[Record] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    data: dict[str, DataFile] = field(default_factory=dict)
    """Each file, by the name that it has in this report."""
    inputs: list[PathLike] = field(default_factory=list)
    """Every file that the records came from or lead to."""

    @classmethod
    def sort(cls, records: Reportable) -> "Received":
        received = cls()
        arrived = list(_flattened(records, received.inputs))
        files = [DataFile.of(item) if _names_data(item) else None for item in arrived]
        names = _distinct_names([file for file in files if file])
        for record, file in zip(arrived, files, strict=True):
            if file:
                received.inputs += files_behind(record)
                received.data.setdefault(names[file.key], file)
                record = record | {"file": names[file.key]}
            record = record | {key: _valid(record[key]) for key in _NAMING_FILES if key in record}
            received.inputs += paths_in(record.get("file"))
            try:
                received._add(record)
            except CortexmapError as error:
                received.errors.append(describe_error(record | {"message": error}))
        if not (received.results or received.files or received.epochs):
            cause = received.errors[0] if received.errors else "No record was given."
            raise CortexmapError(f"There is nothing to report. {cause}")
        return received

    def _add(self, record: Record) -> None:
        if record["kind"] == "error":
            self.errors.append(describe_error(record))
        elif record["kind"] == "epoch":
            self.epochs.append(record)
        elif "measures" in record:
            self.results.append(result := Result.from_record(record))
            if isinstance(features := record.get("features"), FeatureMap):
                result.features = features
        elif isinstance(record.get("file"), str):
            self.files.append(record)
        else:
            raise CortexmapError(
                f"A record of kind {record['kind']!r} has neither measures nor a file. "
                "Pipe in the output of a cortexmap command."
            )

    def of_kind(self, *kinds: str) -> list[Result]:
        return [result for result in self.results if result.kind in kinds]

    @property
    def analyses(self) -> list[Result]:
        """The results that describe one sheet or network."""
        return [result for result in self.results if result.kind not in SUMMARIES]


def _names_data(record: Record) -> bool:
    return record["kind"] != "error" and isinstance(record.get("file"), str)


def _distinct_names(files: Sequence[DataFile]) -> dict[object, str]:
    """Files go by the user's words, or by more of their paths where two share those."""
    first = {file.key: file for file in reversed(files)}
    namesakes: dict[str, list[DataFile]] = {}
    for file in first.values():
        namesakes.setdefault(file.name, []).append(file)
    names: dict[object, str] = {}
    for alike in namesakes.values():
        paths = {file.path for file in alike}
        depth = 1
        while len({path.parts[-depth:] for path in paths}) < len(paths):
            depth += 1
        for file in alike:
            name = str(PurePath(*file.path.parts[-depth:])) if len(paths) > 1 else file.name
            versions = {other.fingerprint for other in alike if other.path == file.path} - {None}
            version = f" ({str(file.fingerprint)[:6]})" if len(versions) > 1 else ""
            names[file.key] = storable(name) + version
    return names


def _valid(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _valid(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_valid, value))
    return storable(value) if isinstance(value, str) else value


def _flattened(item: object, inputs: list[PathLike]) -> Iterator[Record]:
    if isinstance(item, Result):
        # Through the record, so that a call and a pipe give the same page.
        yield item.to_record() | {"features": item.features}
    elif isinstance(item, dict) and "kind" in item:
        yield item
    elif isinstance(item, str | os.PathLike):
        if not holds_records(Path(item)):
            raise CortexmapError(f"{item} holds no saved records. Report on analyze_file(path).")
        inputs.append(item)
        yield from read_records(item)
    elif isinstance(item, Iterable) and not hasattr(item, "__array__"):
        for part in item.values() if isinstance(item, dict) else item:
            yield from _flattened(part, inputs)
    else:
        raise CortexmapError(
            f"A report is made of results, not of a {type(item).__name__}. Analyze the data "
            "first, as with `analyze_v1()`."
        )


def labels_of(results: Sequence[Result]) -> list[str]:
    """The shortest names that tell the results' files and sheets apart."""
    files = {result.file or "" for result in results}
    names = Counter(PurePath(file).name for file in files)
    labels = []
    for result in results:
        name = PurePath(result.file or "").name
        parts = [name if names[name] == 1 else result.file]
        if result.sheet != "cortex" or not result.file:
            parts.append(result.sheet)
        labels.append(" ".join(str(part) for part in parts if part) or result.kind)
    return labels


def pair_label(result: Result) -> str:
    """For two recordings, such as "day1.h5 with day2.h5"."""
    label = " with ".join(result.settings["similarity"]["names"])
    return label if result.sheet in (None, "cortex") else f"{label}, {result.sheet}"


def measured_names(results: Sequence[Result]) -> list[str]:
    """The measures that have a value in some result, the headline ones first."""
    pairs = (item for result in results for item in result.measures.items())
    names = dict.fromkeys(name for name, measure in pairs if measure.value is not None)
    headline = [name for name in FIXED_MEASURES if name in names]
    return headline + [name for name in names if name not in FIXED_MEASURES]


def units_of(results: Sequence[Result], name: str) -> list[str]:
    measures = (result.measures.get(name) for result in results)
    return list(dict.fromkeys(item.unit for item in measures if item and item.value is not None))


def by_model(results: Sequence[Result]) -> list[list[Result]]:
    """Seeded runs of one source together, and every other result alone."""
    models: dict[object, list[Result]] = {}
    for index, result in enumerate(results):
        simulated = result.source.get("seed") is not None and "weights_sha256" not in result.source
        key = (result.kind, str(result.source.get("name")), result.sheet) if simulated else index
        models.setdefault(key, []).append(result)
    return list(models.values())


def parameters_of(result: Result) -> dict[str, Any]:
    return dict(result.source.get("parameters") or {})


def swept_in(runs: Sequence[Result]) -> list[str]:
    every = [parameters_of(run) for run in runs]
    return [name for name in every[0] if len({str(item.get(name)) for item in every}) > 1]


def setting_of(run: Result, names: Sequence[str]) -> str:
    return ", ".join(f"{words(name)} {parameters_of(run).get(name)}" for name in names)


def group_runs(results: Sequence[Result]) -> dict[str, list[Result]]:
    """Results that differ only in their seed, under one label. Of a series, the last step."""
    labels = {id(result): label for result, label in zip(results, labels_of(results), strict=True)}
    groups: dict[str, list[Result]] = {}
    for condition in conditions_of([result for result in results if result.labels]):
        label = ", ".join(filter(None, [condition.name, condition.end]))
        alone = len(condition.results) == 1
        sheet = f"{condition.sheet}: " * bool(condition.sheet)
        label = f"{labels[id(condition.last[0])]} ({label})" if alone else sheet + label
        while label in groups:
            label += f" ({condition.last[0].kind})"
        groups[label] = condition.last
    for runs in by_model([result for result in results if not result.labels]):
        swept = swept_in(runs)
        settings: dict[str, list[Result]] = {}
        for run in runs:
            settings.setdefault(setting_of(run, swept), []).append(run)
        for setting, alike in settings.items():
            label = labels[id(alike[0])]
            if len(runs) > 1:
                count = f"{len(alike)} runs" if len(alike) > 1 else ""
                label = ", ".join(filter(None, [str(runs[0].source.get("name")), setting, count]))
            while label in groups:
                label += f" ({alike[0].kind})"
            groups[label] = alike
    return groups
