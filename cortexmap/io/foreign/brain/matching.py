"""Files that have the right number of vertices, and still do not belong together."""

import re
from collections.abc import Iterable
from pathlib import Path

from ....core import UsageError
from ..formats.neuroimaging import header_of

_SIDE = re.compile(r"(?:^|[._-])(?:([lr])h|hemi-([LR]))(?=[._-])|\.([LR])\.|Cortex([LR])")
_NOT_ANATOMICAL = re.compile(r"inflated|spher", re.IGNORECASE)


def require_matching(files: Iterable[Path], folded: Path) -> None:
    """The `files` must be of one hemisphere, and the `folded` mesh as it lies in the head.

    A GIFTI header is believed before a name.
    """
    sides: dict[str, str] = {}
    for file in dict.fromkeys([*files, folded]):
        header = header_of(file)
        match = _SIDE.search(header.get("AnatomicalStructurePrimary", "")) or _SIDE.search(
            file.name
        )
        if match:
            sides.setdefault("".join(filter(None, match.groups())).upper(), file.name)
        if file == folded and _NOT_ANATOMICAL.search(f"{header.get('GeometricType')} {file.name}"):
            raise UsageError(
                f"{file.name} is inflated or a sphere, so its areas are not the cortex's. Give the "
                "midthickness or white mesh in `folded=`."
            )
    if len(sides) > 1:
        raise UsageError(
            f"{sides['L']} is of the left hemisphere, and {sides['R']} of the right. Import each "
            "hemisphere with its own meshes and labels."
        )
