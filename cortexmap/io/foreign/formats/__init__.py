"""Any lab file as a list of variables. A format's library is imported only for that format."""

import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np

from ....core import Array, CortexmapError, UsageError
from ...paths import require_file
from ...tensors import Inert, read_tensors
from ..variables import Key, Source, Variable, members, read_raw, reading_library
from . import columns, hdf5, images, matlab, neuroimaging, text

ROI = "ImageJ ROI"
TENSORS = ("torch", "safetensors")
_SIGNATURES = {
    "NumPy": (b"\x93NUMPY",),
    "MATLAB v5": (b"MATLAB",),
    "Octave text": (b"# Created by Octave",),
    "netCDF-3": (b"CDF\x01", b"CDF\x02"),
    "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "picture": (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF"),
    "workbook": (b"\xd0\xcf\x11\xe0",),
    ROI: (b"Iout",),
    "FreeSurfer mesh": (b"\xff\xff\xfe",),
}
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", ".asc", ".mat", ".xls")


def format_of(path: Path) -> str:
    """The file's format, by its first bytes where the format has a signature."""
    require_file(path)
    with path.open("rb") as file:
        start = file.read(128)
    if h5py.is_hdf5(path):
        return "MATLAB v7.3" if start.startswith(b"MATLAB") else "HDF5"
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _format_of_archive(path)
    for name, signatures in _SIGNATURES.items():
        if start.startswith(signatures):
            return name
    for name, suffixes in neuroimaging.SUFFIXES.items():
        if path.name.lower().endswith(suffixes):
            return name
    if start[4:9] == b"\0\0\0\0{":
        return "safetensors"
    if start.startswith(b"\x80") and path.suffix in (".pt", ".pth"):
        return "torch"
    if start.startswith(b"\x80"):
        raise CortexmapError(
            "It is a pickle, which could run code and is never opened. "
            "Save the arrays with numpy.savez."
        )
    suffix = text.suffix_of(path)
    if suffix == ".mat" and b"\0" in start:
        return "MATLAB v4" if b"\0" in start[:4] else "MATLAB v5"
    if suffix == ".bmp":
        return "picture"
    if suffix in _TEXT_SUFFIXES:
        return "text table"
    raise CortexmapError(
        f"It starts with {start[:8]!r}, which shows no format that can be read. Save it as .npy, "
        ".npz, .mat, HDF5, netCDF, TIFF, PNG, JPEG, GIFTI, NIfTI, MGZ, a workbook, or a table "
        "named .csv."
    )


def _format_of_archive(path: Path) -> str:
    with reading_library(), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if any(name.endswith(".npy") for name in names):
        return "NumPy archive"
    if any(name.endswith("/data.pkl") for name in names):
        return "torch"
    if any(name.endswith(".roi") for name in names):
        return ROI
    if any(name.startswith("xl/") or name == "content.xml" for name in names):
        return "workbook"
    raise CortexmapError(
        "It is a zip archive, but neither NumPy's, torch's, ImageJ's nor a workbook. Unpack it."
    )


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Errors inside the block name the file."""
    try:
        yield
    except CortexmapError as error:
        if not str(error).startswith(str(path)):
            error.args = (f"{path}: {error}",)
        raise


def read_variables(source: Source) -> list[Variable]:
    """The file's variables, which can be read until the source's open files are closed."""
    reader = _READERS[format_of(source.path)]
    with reading_library():
        return list(reader(source))


@contextmanager
def opened(
    path: Path, notes: list[str], decimal: str | None = None, expected_rows: Collection[int] = ()
) -> Iterator[list[Variable]]:
    """The file's variables, which can be read inside the block. Errors there name the file."""
    source = Source(path, notes, decimal, expected_rows)
    with naming(path), source.open_files:
        yield read_variables(source)


def read_table(path: Path) -> list[Variable]:
    """The columns, or the one matrix, of a workbook or of delimited text with any name."""
    with naming(path), reading_library():
        read = columns.read_workbook if _is_workbook(path) else columns.read_text
        return read(Source(path, []))


def read_rows(path: Path) -> list[list[str]]:
    """The entries of such a table, row by row, with any title and header. Spaces split nothing."""
    with naming(path), reading_library():
        if _is_workbook(path):
            return text.rows_of(next(iter(columns.sheets_as_lines(path).values()), []), "\t")
        return text.rows_of(text.read_lines(path), text.MARKS)


def _is_workbook(path: Path) -> bool:
    require_file(path)
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", *_SIGNATURES["workbook"])


def _read_npy(source: Source) -> list[Variable]:
    with source.path.open("rb") as stream:
        shape, fortran, dtype = _header(stream)
        offset = stream.tell()
    if dtype.hasobject and source.path.name in ("stat.npy", "ops.npy"):
        raise CortexmapError(
            "It holds pickled Python objects, which could run code and are never opened. Import "
            "suite2p's Fall.mat, which has the same cells: its setting save_mat writes one."
        )
    if dtype.hasobject or not shape or 0 in shape:
        return _archived("array", lambda: source.path.open("rb"))

    def read(key: Key) -> Array:
        if fortran:
            return read_raw(source.path, offset, shape[::-1], dtype, key[::-1]).T
        return read_raw(source.path, offset, shape, dtype, key)

    return members(Variable("array", shape, dtype, read))


def _read_npz(source: Source) -> Iterator[Variable]:
    archive = source.open_files.enter_context(zipfile.ZipFile(source.path))
    for name in archive.namelist():
        if name.endswith(".npy"):
            yield from _archived(name.removesuffix(".npy"), partial(archive.open, name))


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    npy = np.lib.format
    first_version = npy.read_magic(stream) == (1, 0)
    return (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(stream)


def _archived(name: str, open_stream: Callable[[], IO[bytes]]) -> list[Variable]:
    with open_stream() as stream:
        shape, _, dtype = _header(stream)

    def load() -> Array:
        if dtype.hasobject:
            raise CortexmapError(
                f"{name} holds pickled Python objects, which could run code and are never opened. "
                "Save plain arrays of numbers or strings with numpy.savez."
            )
        with open_stream() as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    return members(Variable.whole(name, shape, dtype, load))


def _read_tensors(source: Source) -> Iterator[Variable]:
    held = read_tensors(source.path)
    yield from _tensor_variables("" if isinstance(held, Mapping) else "array", held)


def _tensor_variables(name: str, item: Any) -> Iterator[Variable]:
    """Tensors, arrays and lists of labels, in dictionaries of any depth."""
    if isinstance(item, Mapping):
        for key, inner in item.items():
            yield from _tensor_variables(f"{name}/{key}".lstrip("/"), inner)
    elif isinstance(item, Inert):
        with suppress(AttributeError, TypeError, ValueError):  # Such as a path, or objects.
            yield Variable.of(name, item.as_array())
    elif hasattr(item, "detach"):
        # NumPy has no bfloat16.
        tensor = item.float() if "bfloat" in str(item.dtype) else item
        yield Variable.of(name, tensor.numpy(force=True))
    elif isinstance(item, list | tuple):
        if all(isinstance(entry, str | int | float) for entry in item):
            yield Variable.of(name, np.array(item))
        else:
            yield from _tensor_variables(name, dict(enumerate(item)))


def _refuse_roi(source: Source) -> list[Variable]:
    raise UsageError("It holds regions drawn in ImageJ. Give it as the `mask=` of an image.")


_READERS: dict[str, Callable[[Source], Iterable[Variable]]] = {
    "NumPy": _read_npy,
    "NumPy archive": _read_npz,
    "MATLAB v4": matlab.read_version_4,
    "MATLAB v5": matlab.read_version_5,
    "MATLAB v7.3": matlab.read_version_73,
    "Octave text": matlab.read_octave,
    "HDF5": hdf5.read_hdf5,
    "netCDF-3": partial(hdf5.read_netcdf, engine="scipy"),
    "TIFF": images.read_tiff,
    "picture": images.read_picture,
    **dict.fromkeys(TENSORS, _read_tensors),
    "text table": columns.read_text,
    "workbook": columns.read_workbook,
    ROI: _refuse_roi,
    "GIFTI": neuroimaging.read_gifti,
    **dict.fromkeys(("NIfTI", "MGZ"), neuroimaging.read_image),
    "FreeSurfer mesh": neuroimaging.read_mesh,
    "FreeSurfer annotation": neuroimaging.read_annotation,
    "FreeSurfer label": neuroimaging.read_label,
}
