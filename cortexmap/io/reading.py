"""One way in for every file of maps or responses."""

from pathlib import Path

from ..core import CortexmapError
from .contents import Contents
from .destination import PathLike
from .hdf5_read import is_ours, read_ours


def read(path: PathLike) -> Contents:
    """The sheets of a cortexmap file, or of a lab's file that needs no import options."""
    require_file(path)
    if is_ours(path):
        return read_ours(path)
    # Their libraries are slow to import, and most runs never need them.
    from .foreign import read_foreign

    return read_foreign(path)


def require_file(path: PathLike) -> None:
    """Say plainly if `path` is missing, a folder or empty."""
    file = Path(path)
    if not file.exists():
        raise CortexmapError(f"{path} does not exist.")
    if file.is_dir():
        raise CortexmapError(f"{path} is a folder, and a file is needed. Name the files inside it.")
    if file.stat().st_size == 0:
        raise CortexmapError(f"{path} is empty (0 bytes). Make or copy it again.")
