"""One writer for each format. Each takes the parts in turn, and the path to fill."""

import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...core import Array, CortexmapError, Table, UsageError, plain
from ..folders import ABOUT, files_under
from ..spreadsheets import csv_bytes
from .parts import GEOMETRY, Names, Part, as_file_name, as_identifier, as_key

MAX_MATLAB_BYTES = 2**31 - 2**20
"""Of one variable, which for several sheets is a whole sheet."""
MAX_TIFF_BYTES = 2**32 - 2**25


def _named(
    parts: Iterable[Part], allowed: Callable[[str], str], renamed: dict[str, str]
) -> Iterator[tuple[str, Part, dict[str, str], dict[str, Table]]]:
    """Each part's name, the part, its fields' old names by their new ones, and its tables."""
    reserved = (*GEOMETRY, "about", "measures", "units")
    top = Names(allowed, renamed, reserved)
    for part in parts:
        names = Names(allowed, renamed, reserved) if part.name else top
        fields = {names(name): name for name in part.fields}
        tables = {
            name if name == "measures" else names(name): table
            for name, table in part.tables.items()
            if table
        }
        yield part.name and top(part.name), part, fields, tables


def _about(part: Part, **more: Any) -> str:
    return json.dumps(plain(part.about | more), indent=1)


def write_mat(parts: Iterable[Part], path: Path) -> None:
    """Version 5, which MATLAB, Octave and SciPy read. A table is a struct of columns."""
    from scipy.io import savemat

    renamed: dict[str, str] = {}

    def struct(table: Table) -> dict[str, Array]:
        # Text becomes a cell array. MATLAB's integers would round whatever they are multiplied by.
        kinds, names = {"U": object, "i": float, "u": float}, Names(as_identifier, renamed)
        columns = {
            name: one.astype(kinds.get(one.dtype.kind, one.dtype)) for name, one in table.items()
        }
        return {names(name): one if one.ndim > 1 else one[:, None] for name, one in columns.items()}

    with path.open("wb") as file:
        for name, part, fields, tables in _named(parts, as_identifier, renamed):
            arrays = {new: part.masked(old) for new, old in fields.items()}
            size = sum(one.nbytes for one in arrays.values()) + (
                part.sheet.size if part.sheet else 0
            )
            if name and size > MAX_MATLAB_BYTES:
                raise CortexmapError(
                    f"The maps of {part.name} take {size / 2**30:.1f} GiB, and a MATLAB variable "
                    "holds 2. Export that sheet alone with `sheets=`, or use .npz."
                )
            items = arrays | part.geometry() | {key: struct(one) for key, one in tables.items()}
            items = {name: items} if name else items | {"about": _about(part, renamed=renamed)}
            # On an open file, each call adds its variables.
            savemat(file, items, long_field_names=True, oned_as="column")


def write_npz(parts: Iterable[Part], path: Path) -> None:
    """A table is a structured array, so nothing is pickled."""
    renamed: dict[str, str] = {}
    with zipfile.ZipFile(path, "w") as archive:

        def add(key: str, values: Any) -> None:
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(values), allow_pickle=False)

        for name, part, fields, tables in _named(parts, as_key, renamed):
            prefix = name and f"{name}/"
            for new, old in fields.items():
                add(prefix + new, part.masked(old))
            for key, values in part.geometry().items():
                add(prefix + key, values)
            for key, table in tables.items():
                dtype = [(title, one.dtype, one.shape[1:]) for title, one in table.items()]
                add(prefix + key, np.rec.fromarrays(list(table.values()), dtype))
            if not name:
                add("about", _about(part, renamed=renamed))


def write_csv(parts: Iterable[Part], top: Path) -> None:
    """A grid's field is a matrix with no header. Cells are the rows of one table."""
    renamed: dict[str, str] = {}
    for name, part, fields, tables in _named(parts, as_file_name, renamed):
        (folder := top / name).mkdir(exist_ok=True)
        if part.sheet and part.sheet.is_grid:
            for new, old in fields.items():
                _write_matrix(folder / f"{new}.csv", part.masked(old))
        elif part.sheet:
            places = {"unit": np.arange(part.sheet.size), "x": part.sheet.x, "y": part.sheet.y}
            titles = Names(str, renamed, places)
            places |= part.sheet.folding()
            tables["units"] = places | {titles(old): part.masked(old) for old in part.fields}
        for key, table in tables.items():
            rows = zip(*map(plain, table.values()), strict=True)
            (folder / f"{key}.csv").write_bytes(csv_bytes([list(table), *rows]))
        if not name:
            (top / ABOUT).write_text(_about(part, renamed=renamed, files=files_under(top)))


def _write_matrix(path: Path, values: Array) -> None:
    """With the digits that give back every bit, and NaN as MATLAB, R and ImageJ spell it."""
    line = ",".join(["%.9g" if values.dtype == np.float32 else "%.17g"] * values.shape[1]) + "\n"
    with path.open("w") as file:
        file.writelines((line % tuple(row.tolist())).replace("nan", "NaN") for row in values)


def write_tiff(parts: Iterable[Part], path: Path) -> None:
    """ImageJ's hyperstack, with a labeled channel for each field."""
    import tifffile

    images: dict[str, Array] = {}
    grid, about = None, ""
    for part in parts:
        about = _about(part)
        if not (part.fields and (sheet := part.sheet)):
            continue
        if not sheet.is_grid:
            raise UsageError(
                f"The units of {part.name or 'this sheet'} are scattered, and an image needs rows "
                "and columns. Export to .mat, .npz or a folder."
            )
        grid = grid or (sheet.shape, sheet.pixel_size, sheet.length_unit)
        if grid != (sheet.shape, sheet.pixel_size, sheet.length_unit):
            raise UsageError(
                f"The grid of {part.name} differs from the one before, and a TIFF has only one. "
                "Choose sheets with `sheets=`, or export to .mat, .npz or a folder."
            )
        prefix = part.name and f"{part.name}/"
        images |= {prefix + name: np.asarray(part.masked(name), np.float32) for name in part.fields}
        if sum(one.nbytes for one in images.values()) > MAX_TIFF_BYTES:
            raise UsageError("The maps take more than a TIFF's 4 GiB. Export fewer, or use .npz.")
    if grid is None:
        raise CortexmapError(
            "No map arrived, and a TIFF holds no tables. Use .mat, .npz or a folder."
        )
    shape, pixel_size, unit = grid
    known = (one[np.isfinite(one)] for one in images.values())
    ranges = [float(end(one)) if one.size else 0.0 for one in known for end in (np.min, np.max)]
    metadata = {
        "axes": "CYX",
        "mode": "grayscale",
        "unit": "pixel" if unit == "px" else re.sub(r"[^ -~]", "_", unit),
        "Labels": list(images),
        "Ranges": ranges,
        "Info": about,
    }
    tifffile.imwrite(
        path,
        iter(images.values()),
        shape=(len(images), *shape),
        dtype=np.float32,
        imagej=True,
        resolution=(1 / pixel_size, 1 / pixel_size),
        metadata=metadata,
    )
