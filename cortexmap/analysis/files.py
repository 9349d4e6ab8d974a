"""A battery applied to every sheet of a file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ..core import Result, SheetData, UsageError
from ..io import Contents, PathLike, read

Battery = Callable[[SheetData], Result]


def analyze_file(path: PathLike, battery: Battery, *, sheets: Sequence[str] = ()) -> list[Result]:
    """One result for each of the `sheets`, or for every sheet if none is named."""
    contents = read(path)
    names = choose_sheets(contents, sheets)
    return [analyze_sheet(contents, name, battery, str(path)) for name in names]


def read_in(folder: Path, file: str) -> Contents:
    """A file that was named from `folder`, since a cluster's workers run in another."""
    # Where it can be, the name is kept as typed, for messages.
    return read(file if folder == Path.cwd() else folder / file)


def choose_sheets(contents: Contents, wanted: Sequence[str]) -> list[str]:
    for name in wanted:
        if name not in contents.sheets:
            raise UsageError(
                f"There is no sheet {name!r}. Choose from {', '.join(contents.sheets)}."
            )
    return list(wanted or contents.sheets)


def analyze_sheet(contents: Contents, name: str, battery: Battery, file: str) -> Result:
    """The battery's result, labeled with where the data came from."""
    data = contents.sheets[name]
    result = battery(data)
    notes = list(dict.fromkeys([*data.notes, *result.notes]))
    return replace(
        result, file=file, sheet=name, source=contents.provenance.to_record(), notes=notes
    )
