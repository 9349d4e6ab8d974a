"""A folder of files that appears whole, and never costs the user a file of their own."""

import json
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from ..core import CortexmapError, UsageError
from .paths import Destination, PathLike, require_other_suffix, spare_inputs

ABOUT = "about.json"
"""Lists the ``files`` that were written, so that the next write can take those away."""


def check_folder(folder: Path, *, force: bool) -> None:
    """Refuse what `write_folder` would, before any long work."""
    require_other_suffix(folder)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, and a folder is needed. Choose another name.")
    if not force and _holds_files(folder):
        raise UsageError(
            f"{folder} is not empty. Choose another name, or write into it with `force=True`."
        )


def write_folder(
    folder: Path, fill: Callable[[Path], object], *, force: bool, inputs: Collection[PathLike] = ()
) -> Path:
    """Have `fill` write into a hidden folder, and move that into place.

    A folder that holds anything needs `force`. Its files are then replaced one by one.
    """
    check_folder(folder, force=force)
    exists = folder.is_dir()
    # Inside a folder that exists, since its parent may be another disk, or not the user's.
    staged = Destination.choose(folder / ABOUT if exists else folder, force=True).temporary()
    try:
        staged.mkdir()
        fill(staged)
        if exists:
            _move_into(folder, staged, inputs)
        else:
            staged.rename(folder)
    except OSError as error:
        raise CortexmapError(f"Could not write {folder}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    return folder


def files_under(folder: Path) -> list[str]:
    """Their paths inside it."""
    return sorted(one.relative_to(folder).as_posix() for one in folder.rglob("*") if one.is_file())


def _holds_files(folder: Path) -> bool:
    return folder.is_dir() and any(one.suffix != ".part" for one in folder.iterdir())


def _move_into(folder: Path, staged: Path, inputs: Collection[PathLike]) -> None:
    new, earlier = files_under(staged), set()
    with suppress(OSError, ValueError, KeyError, TypeError):
        about = json.loads((folder / ABOUT).read_bytes())
        earlier = set(about["files"]) & set(files_under(folder)) if about["cortexmap"] else set()
    for name in {*new, *earlier}:
        spare_inputs(folder / name, inputs)
    for name in new:
        (folder / name).parent.mkdir(exist_ok=True)
        (staged / name).replace(folder / name)
    for name in earlier - set(new):
        (folder / name).unlink()
        with suppress(OSError):
            (folder / name).parent.rmdir()
