"""Files to be read, and atomic writes that never replace a file unasked."""

import itertools
import os
import platform
import re
import secrets
import shutil
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from ..core import CortexmapError, UsageError

PathLike = str | os.PathLike[str]

_NAME_BYTES = 200
_PART = re.compile(r"\.(?P<name>.+)\.(?:(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-)?[0-9a-f]{8}\.part")
_HOST = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
_ABANDONED_SECONDS = 24 * 3600


def require_file(path: PathLike) -> None:
    """Say plainly if `path` is missing, a folder or empty."""
    file = Path(path)
    if not file.exists():
        raise CortexmapError(f"{path} does not exist.")
    if file.is_dir():
        raise CortexmapError(f"{path} is a folder, and a file is needed. Name the files inside it.")
    if file.stat().st_size == 0:
        raise CortexmapError(f"{path} is empty (0 bytes). Make or copy it again.")


def paths_in(value: object) -> Iterator[PathLike]:
    """Whatever in an argument may name a file: also a part of ``llcnn:a.pt`` or ``a.mat:mask``."""
    if isinstance(value, str):
        pieces = {value, *re.split("[:,=]", value)}
        for separator in ":=":
            pieces |= {value.partition(separator)[2], value.rpartition(separator)[0]}
        yield from (os.path.expanduser(piece.strip()) for piece in pieces if piece)  # noqa: PTH111
    elif isinstance(value, os.PathLike):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from paths_in(item)


def spare_inputs(output: PathLike, inputs: Iterable[PathLike]) -> None:
    """Refuse an `output` that is one of the `inputs`, under any name or link."""
    if not os.path.isfile(output):  # noqa: PTH113
        return
    for path in inputs:
        try:
            same = Path(output).samefile(path)
        except (OSError, ValueError):
            continue
        if same:
            alias = "" if Path(path) == Path(output) else f", as {path}"
            raise UsageError(
                f"{output} is also an input{alias}, and would be lost. Choose another name."
            )


def require_other_suffix(output: PathLike, suffixes: Collection[str] = (".mat",)) -> None:
    """Refuse a name that promises a format which only an export has."""
    if (suffix := Path(output).suffix.lower()) in suffixes:
        raise UsageError(
            f"{output} would not be a {suffix} file. Choose another name, and pass the result to "
            f"`export()` for a {suffix} file."
        )


def remove_leftovers(folder: Path, *, finished: Collection[str] = ()) -> None:
    """Delete the ``.part`` files of killed runs, and any of the files that are `finished`."""
    done = set(map(_shortened, finished))
    for part in folder.glob(".*.part"):
        with suppress(OSError):
            if (match := _PART.fullmatch(part.name)) and (
                match["name"] in done or _is_abandoned(part, match)
            ):
                shutil.rmtree(part) if part.is_dir() else part.unlink()


def _is_abandoned(part: Path, match: re.Match[str]) -> bool:
    import psutil

    # Whether another computer is still writing, only time can tell.
    gone = match["host"] == _HOST and not psutil.pid_exists(int(match["pid"]))
    return gone or time.time() - part.stat().st_mtime > _ABANDONED_SECONDS


def _shortened(name: str) -> str:
    """Leaves room for the rest of a temporary name."""
    encoded = os.fsencode(name)
    return name if len(encoded) <= _NAME_BYTES else f"{name[:40]}{zlib.crc32(encoded):08x}"


@dataclass(frozen=True)
class Destination:
    """A file to be written. Make it with `choose` before long work, so that refusals come early."""

    path: Path
    if_exists: Literal["refuse", "replace", "rename"] = "refuse"
    is_export: bool = False
    """Only then may the name end in ``.mat``."""

    def __post_init__(self) -> None:
        if not self.is_export:
            require_other_suffix(self.path)
        if not self.path.parent.exists():
            require_other_suffix(self.path.parent)

    @classmethod
    def choose(
        cls,
        output: PathLike | None,
        default: str = "",
        *,
        force: bool = False,
        inputs: Iterable[PathLike] = (),
    ) -> Self:
        """`output` if given. Otherwise, or inside it if it is a folder, the name `default`.

        A default name that is taken gets a number: ``ring.h5``, then ``ring-2.h5``. Not even
        `force` replaces one of the `inputs`.
        """
        if output is None or (default and Path(output).is_dir()):
            destination = cls(Path(output or "", default), "rename")
        else:
            destination = cls(Path(output), "replace" if force else "refuse")
        destination.spare(inputs)
        destination.check()
        remove_leftovers(destination.path.parent)
        return destination

    def spare(self, inputs: Iterable[PathLike]) -> None:
        """Refuse to replace any of `inputs`."""
        if self.if_exists != "rename":
            spare_inputs(self.path, inputs)

    def write(self, fill: Callable[[Path], object]) -> Path:
        """Have `fill` write a temporary file, move that into place, and return its final path."""
        temporary = self.temporary()
        try:
            fill(temporary)
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            return temporary.replace(self._claim())
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise CortexmapError(f"Could not write {self.path}: {cause}.") from error
        finally:
            temporary.unlink(missing_ok=True)

    def temporary(self) -> Path:
        """A hidden name beside the `path`, which `remove_leftovers` knows."""
        owner = f"{_HOST}-{os.getpid()}-{secrets.token_hex(4)}"
        return self.path.with_name(f".{_shortened(self.path.name)}.{owner}.part")

    def check(self) -> None:
        """Make the folder, and refuse a place that cannot or must not be written."""
        if self.if_exists != "rename" and self.path.exists():
            if not self.path.is_file():
                raise UsageError(f"{self.path} is not a regular file. Give a file's name.")
            if self.if_exists == "refuse":
                raise self._refusal()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CortexmapError(
                f"Could not make the folder {self.path.parent}: {error.strerror}."
            ) from error
        if not os.access(self.path.parent, os.W_OK):
            raise CortexmapError(
                f"The folder {self.path.parent.resolve()} is not writable. "
                "Choose another with `output=`."
            )

    def _claim(self) -> Path:
        if self.if_exists == "replace":
            return self.path
        path, numbers = self.path, itertools.count(2)
        while True:
            try:
                # Exclusive creation, so that two runs cannot take the same name.
                path.touch(exist_ok=False)
            except FileExistsError:
                if self.if_exists == "refuse":
                    raise self._refusal() from None
                path = self.path.with_stem(f"{self.path.stem}-{next(numbers)}")
            else:
                return path

    def _refusal(self) -> UsageError:
        return UsageError(
            f"{self.path} exists. Choose another name, or replace it with `force=True`."
        )


def as_destination(
    target: PathLike | Destination, force: bool = False, inputs: Iterable[PathLike] = ()
) -> Destination:
    """`target`, made sure to be none of the `inputs`."""
    if not isinstance(target, Destination):
        return Destination.choose(target, force=force, inputs=inputs)
    target.spare(inputs)
    return target
