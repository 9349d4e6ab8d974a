"""Results to take away: every map at full resolution, and every table."""

import math
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...core import CortexmapError, Record, Result, SheetData
from ...core.preview import MAX_SIDE
from ...io import PathLike
from ...io.exporting import writer_for
from ...io.reading import files_in
from ...io.records import holds_records, read_records
from ..batteries import BATTERIES
from .gathering import Gathered

__all__ = ["Gathered", "export", "with_features"]

_MAX_RECOMPUTED = 24
"""A report draws no more sheets than this."""

Exportable = Result | SheetData | Record | PathLike | Iterable["Exportable"]


def export(
    results: Exportable,
    output: PathLike,
    *,
    sheets: Sequence[str] = (),
    seed: int = 0,
    force: bool = False,
) -> Path:
    """Write maps and tables for MATLAB, NumPy, ImageJ or a spreadsheet.

    Parameters
    ----------
    results
        Results, maps, responses, records or files, alone or in lists. Data without a result are
        analyzed first. A record holds no maps, so those are computed again from its file.
    output
        A ``.mat``, ``.npz`` or ``.tif`` file, or a folder for CSV files. Each field is
        (row, column), with x = column × pixel size. docs/export.md has the layouts.
    sheets
        Only these sheets. Left out, all.
    seed
        Seeds the analysis of data that come without one.
    force
        Whether to replace what exists. A file that the data come from is never replaced.

    Returns
    -------
    Path
        The export. If a part of it failed, there is a warning, and ``about`` says so.

    Examples
    --------
    >>> export(analyze_v1("ferret.h5"), "ferret.mat")
    """
    files: list[PathLike] = []
    chosen = [sheets] if isinstance(sheets, str) else sheets
    gathered = Gathered(list(_flattened(results, files)), sheets=chosen, seed=seed)
    path = writer_for(output, force=force, inputs=[*files, *gathered.inputs])(gathered.parts())
    if gathered.errors:
        warnings.warn(f"{path} is incomplete. {gathered.errors[0]}", stacklevel=2)
    return path


def with_features(records: Iterable[Record]) -> list[Record]:
    """For a report's figures, records whose pictures lack units get their maps computed again.

    Parameters
    ----------
    records
        As from `read_records`.

    Returns
    -------
    list of dict
        For `write_report`. One whose file has gone or changed stays as it was.
    """
    records = list(records)
    thinned = [index for index, record in enumerate(records) if _lacks_units(record)]
    for index in thinned[:_MAX_RECOMPUTED]:
        records[index] = records[index] | {"features": Gathered([records[index]]).features()}
    return records


def _lacks_units(record: Record) -> bool:
    """Units off a grid are binned, and their picture does not end half a pixel before 0."""
    with suppress(CortexmapError):  # The report says what is wrong with a damaged record.
        for one in Result.from_record(record).maps.values() if record["kind"] in BATTERIES else ():
            (left, right, *_), shape = one.bounds, one.values.shape
            on_grid = math.isclose(2 * left * shape[1], left - right)
            if one.dots is None and (not on_grid or max(shape) == MAX_SIDE):
                return True
    return False


def _flattened(item: object, files: list[PathLike]) -> Iterator[Result | SheetData | Record]:
    if isinstance(item, Result | SheetData) or (isinstance(item, dict) and "kind" in item):
        yield item
    elif isinstance(item, str | os.PathLike):
        for file in files_in([item]):
            files.append(file)
            named = [{"kind": "file", "file": str(file)}]
            yield from read_records(file) if holds_records(file) else named
    elif isinstance(item, Iterable) and not hasattr(item, "__array__"):
        for part in item.values() if isinstance(item, dict) else item:
            yield from _flattened(part, files)
    else:
        raise CortexmapError(
            f"An export is made of results, maps or files, not of a {type(item).__name__}. "
            "Analyze the data first, as with `analyze_v1()`."
        )
