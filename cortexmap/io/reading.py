"""One way in for every file of maps or responses, by its name or by a record that names it."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ..core import CortexmapError, Record, UsageError
from .contents import Contents
from .hdf5 import hash_contents, is_ours, read_ours
from .paths import PathLike, paths_in, require_file

RECORD_SUFFIXES = (".json", ".jsonl", ".ndjson")
_FINGERPRINT_DIGITS = 32


def read(path: PathLike) -> Contents:
    """Open a cortexmap file, or a lab's file that needs no import options.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    Contents
        Its ``sheets`` by name, and its ``provenance``. Responses stay on disk until sliced.
    """
    require_file(path)
    if is_ours(path):
        return read_ours(path)
    # Their libraries are slow to import, and most runs never need them.
    from .foreign import read_foreign

    try:
        return read_foreign(path)
    except UsageError as error:
        raise UsageError(f"{error} (These are options of `read_foreign()`.)") from None


def files_in(paths: Iterable[PathLike]) -> Iterator[Path]:
    """The paths, with each folder replaced by its HDF5 files, or else by its saved records."""
    for path in map(Path, paths):
        if not path.is_dir():
            yield path
            continue
        files = sorted(file for file in path.iterdir() if not file.name.startswith("."))
        found = [file for file in files if file.suffix.lower() == ".h5"]
        found = found or [file for file in files if file.suffix.lower() in RECORD_SUFFIXES]
        if not found:
            raise CortexmapError(f"The folder {path} holds no .h5 file and no saved records.")
        yield from found


def fingerprint_of(path: PathLike) -> str:
    """Names a file's data. In our own format, the command that wrote them is no part of it."""
    require_file(path)
    if is_ours(path):
        return hash_contents(path)[:_FINGERPRINT_DIGITS]
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_FINGERPRINT_DIGITS]


@dataclass(frozen=True)
class DataFile:
    """A file as a record names it: by the user's words, by its full path and by its content."""

    name: str
    path: Path
    fingerprint: str | None = None
    source: dict[str, Any] | None = field(default=None, compare=False)
    """What made the data. It is all that a record without a fingerprint knows of them."""
    folder: Path = field(default_factory=Path.cwd, compare=False)
    """Where the user works, which a cluster's workers do not know."""

    @classmethod
    def named(cls, path: PathLike) -> Self:
        """Whatever is at `path`."""
        return cls(str(path), Path(path).resolve())

    @classmethod
    def of(cls, record: Record) -> Self:
        """The file that `record` names."""
        name, path, fingerprint = map(record.get, ("file", "path", "fingerprint"))
        if not isinstance(name, str):
            raise CortexmapError(
                f"A {record.get('kind')!r} record arrived that names no file, and the data "
                "themselves are needed. Write them to a file, and give that."
            )
        return cls(
            name,
            Path(path if isinstance(path, str) else name).resolve(),
            fingerprint if isinstance(fingerprint, str) else None,
            record.get("source") if "measures" in record else None,
        )

    @property
    def key(self) -> tuple[Path, str | None]:
        """Equal for two records of the same data."""
        return self.path, self.fingerprint

    @property
    def places(self) -> list[Path]:
        """Where it was, and where it is if its folder has moved and the user with it."""
        return list(dict.fromkeys([self.path, (self.folder / self.name).resolve()]))

    def find(self) -> Self:
        """The file as it is now, provided that it holds the same data."""
        present = [place for place in self.places if place.exists()]
        for place in present:
            found = fingerprint_of(self._as_typed(place))
            if self.fingerprint in (None, found):
                return replace(self, path=place, fingerprint=found)
        if self.path in present:
            raise self._changed()
        raise CortexmapError(f"{self._as_typed(self.path)} does not exist.")

    def read(self) -> tuple[Self, Contents]:
        """What `find` gives, and its contents."""
        file = self.find()
        contents = read(self._as_typed(file.path))
        known_by_source = self.source and not self.fingerprint and is_ours(file.path)
        if known_by_source and self.source != contents.provenance.to_record():
            raise self._changed()
        return file, contents

    def to_record(self) -> Record:
        """The keys that name this file in a record."""
        return {"file": self.name, "path": str(self.path), "fingerprint": self.fingerprint}

    def _as_typed(self, place: Path) -> PathLike:
        """Messages use the user's words wherever those lead to the file."""
        return self.name if Path(self.name).resolve() == place else place

    def _changed(self) -> CortexmapError:
        return CortexmapError(
            f"{self._as_typed(self.path)} has changed since it was "
            f"{'analyzed' if self.source is not None else 'recorded'}. "
            "Analyze the file itself again."
        )


def files_behind(record: Record) -> list[Path]:
    """Where the record's file is, and where the lab's files that it came from are likely to be."""
    if not isinstance(record.get("file"), str):
        return []
    file, named = DataFile.of(record), paths_in(record.get("source"))
    folders = file.folder, file.path.parent
    return [*file.places, *(folder / name for name in named for folder in folders)]


def data_record(path: PathLike, contents: Contents) -> Record:
    """The record that hands a file, just written with `contents`, to the next command."""
    return contents.to_record(str(path)) | DataFile.named(path).find().to_record()
