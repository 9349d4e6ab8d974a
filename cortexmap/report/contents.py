"""The records that a report received, sorted by what they hold."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from ..core import CortexmapError, Record, Result
from ..io.records import describe_error

_SUMMARIES = ("comparison", "groups", "claims", "figure")


@dataclass
class Received:
    results: list[Result] = field(default_factory=list)
    files: list[Record] = field(default_factory=list)
    """Records that only name a file."""
    epochs: list[Record] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @classmethod
    def sort(cls, records: Iterable[Record | Result]) -> "Received":
        received = cls()
        for record in records:
            if isinstance(record, Result):
                # Through the record, so that a call and a pipe give the same report.
                received.results.append(Result.from_record(record.to_record()))
            elif record["kind"] == "error":
                received.errors.append(describe_error(record))
            elif record["kind"] == "epoch":
                received.epochs.append(record)
            elif "measures" in record:
                received.results.append(Result.from_record(record))
            elif isinstance(record.get("file"), str):
                received.files.append(record)
            else:
                raise CortexmapError(
                    f"A record of kind {record['kind']!r} has neither measures nor a file, "
                    "so there is nothing to report. Pipe in the output of a cortexmap command."
                )
        if not (received.results or received.files or received.epochs):
            cause = received.errors[0] if received.errors else "No record was given."
            raise CortexmapError(f"There is nothing to report. {cause}")
        return received

    def of_kind(self, *kinds: str) -> list[Result]:
        return [result for result in self.results if result.kind in kinds]

    @property
    def analyses(self) -> list[Result]:
        """The results that describe one sheet or network."""
        return [result for result in self.results if result.kind not in _SUMMARIES]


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
