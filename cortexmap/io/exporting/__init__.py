"""Maps and tables in other programs' formats."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path

from ...core import UsageError
from ..folders import check_folder, write_folder
from ..paths import Destination, PathLike, remove_leftovers
from .formats import write_csv, write_mat, write_npz, write_tiff
from .parts import Part

__all__ = ["Part", "writer_for"]

_WRITERS = {".mat": write_mat, ".npz": write_npz, ".tif": write_tiff, ".tiff": write_tiff}


def writer_for(
    output: PathLike, *, force: bool, inputs: Collection[PathLike] = ()
) -> Callable[[Iterable[Part]], Path]:
    """What writes parts to `output`, in the format of its name. Each is let go once written."""
    path = Path(output)
    if write := _WRITERS.get(path.suffix.lower()):
        destination = Destination(path, "replace" if force else "refuse", is_export=True)
        destination.spare(inputs)
        destination.check()
        remove_leftovers(path.parent)
        return lambda parts: destination.write(partial(write, parts))
    if re.fullmatch(r"\.[a-z][a-z0-9]{1,4}", path.suffix.lower()) and not path.is_dir():
        raise UsageError(
            f"An export cannot be written as {path.name}. Use .mat, .npz or .tif, or the name of a "
            "folder for CSV files."
        )
    check_folder(path, force=force)
    return lambda parts: write_folder(path, partial(write_csv, parts), force=force, inputs=inputs)
