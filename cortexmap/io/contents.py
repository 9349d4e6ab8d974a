"""What a file holds: its sheets, and the account of what made them."""

import platform
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import __version__
from ..core import FeatureMap, Record, Sheet, SheetData, plain
from ..core.display import Summarized, listing
from .paths import PathLike

_LIBRARIES = ("numpy", "scipy", "h5py", "numba", "torch", "PIL")


def storable(text: str) -> str:
    """`text` as valid Unicode. A file's name need not be: Python keeps its odd bytes aside."""
    try:
        return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace").decode()


def _command() -> str:
    program, *arguments = sys.argv or ["python"]
    return storable(shlex.join([Path(program).name, *arguments]))


def _versions() -> dict[str, str]:
    loaded = [name for name in _LIBRARIES if name in sys.modules]
    versions = {name: str(sys.modules[name].__version__) for name in loaded}
    return {"cortexmap": __version__, "python": platform.python_version(), **versions}


@dataclass(frozen=True)
class Provenance:
    """What made a file."""

    name: str = ""
    """The model, the network or the imported file."""
    parameters: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None
    weights_sha256: str | None = None
    command: str = field(default_factory=_command)
    versions: dict[str, str] = field(default_factory=_versions)
    labels: dict[str, str] = field(default_factory=dict, kw_only=True)
    """What sets the file apart in a series, such as its step, seed or objective."""
    inputs: tuple[PathLike, ...] = field(default=(), compare=False, repr=False)
    """The files that were imported, which `write` will not replace. They are not stored."""

    def to_record(self) -> Record:
        """The part that travels in records, as their ``source``."""
        name, parameters = storable(self.name), plain(self.parameters)
        source = {"name": name, "parameters": parameters, "seed": self.seed}
        labels = {name: storable(str(value)) for name, value in self.labels.items()}
        source |= {"labels": labels} if labels else {}
        return source | ({"weights_sha256": self.weights_sha256} if self.weights_sha256 else {})


@dataclass(frozen=True, repr=False)
class Contents(Summarized):
    """The sheets of one file, by name."""

    sheets: dict[str, SheetData]
    provenance: Provenance = field(default_factory=Provenance)

    def _summary(self) -> dict[str, str]:
        sheets = (f"{name} ({type(data).__name__})" for name, data in self.sheets.items())
        return {"source": self.provenance.name, "sheets": listing(sheets)}

    def to_record(self, file: str | Path) -> Record:
        """The record that names `file` for the next command in a pipe."""
        maps = all(isinstance(data, FeatureMap) for data in self.sheets.values())
        notes = (note for data in self.sheets.values() for note in data.notes)
        return {
            "kind": "map" if maps else "responses",
            "file": str(file),
            "sheets": [{"name": name, **_summary(data)} for name, data in self.sheets.items()],
            "source": self.provenance.to_record(),
            "notes": list(dict.fromkeys(notes)),
        }


def _summary(data: SheetData) -> Record:
    if isinstance(data, FeatureMap):
        return describe_sheet(data.sheet) | {"fields": list(data.fields)}
    return describe_sheet(data.sheet) | {
        "stimuli": data.stimulus_count,
        "labels": list(data.stimuli),
    }


def describe_sheet(sheet: Sheet) -> Record:
    return {
        "shape": list(sheet.shape),
        "valid_units": int(sheet.mask.sum()),
        "unit_spacing": sheet.unit_spacing,
        "length_unit": sheet.length_unit,
        "periodic": sheet.periodic,
        "origin": sheet.origin,
    }
