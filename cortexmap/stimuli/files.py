"""Which file each stimulus came from, so that a report can show it and know it for the same."""

import hashlib
import os
from pathlib import Path

import numpy as np

from ..core import Table
from .sets import Stimuli

_DIGITS = 16


def checksum_of(path: Path) -> str:
    """The start of the file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]


def table_with_files(stimuli: Stimuli) -> Table:
    """Its table, with each image's ``file`` and ``checksum``, which are "" for a drawn stimulus.

    A path stays as the user gave it, but with ~ for the home folder, which often bears a name.
    """
    # A file that cannot be read fails by name when it is drawn.
    files = [path if path and os.access(path, os.R_OK) else None for path in stimuli.paths()]
    if not any(files):
        return stimuli.table
    return stimuli.table | {
        "file": np.array([_without_home(file) if file else "" for file in files]),
        "checksum": np.array([checksum_of(file) if file else "" for file in files]),
    }


def _without_home(path: Path) -> str:
    if path.is_relative_to(Path.home()):
        path = "~" / path.relative_to(Path.home())
    return os.fsencode(path.as_posix()).decode(errors="replace")
