"""The choice of battery, for when the user names none."""

from ..core import Responses, Result, SheetData
from ..io import PathLike, read
from .files import Battery, analyze_sheet
from .it import analyze_it
from .v1 import analyze_v1


def analyze_all(path: PathLike) -> list[Result]:
    """Every sheet of a file through each battery that its data suit."""
    contents = read(path)
    return [
        analyze_sheet(contents, name, battery, str(path))
        for name, data in contents.sheets.items()
        for battery in _suited(data)
    ]


def _suited(data: SheetData) -> list[Battery]:
    if not isinstance(data, Responses):
        return [analyze_v1]
    batteries: list[Battery] = [analyze_v1] if "orientation" in data.stimuli else []
    categories = set(data.stimuli.get("category", ())) - {""}
    return [*batteries, analyze_it] if len(categories) > 1 or not batteries else batteries
