"""Each patch's most and least preferred images, as thumbnails of the files that were shown."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from ..core import Array, CortexmapError, Result, Table, UsageError
from ..io import PathLike
from ..plot import preferred_images
from ..stimuli.files import checksum_of
from ..stimuli.images import load_fitted
from .canvas import WIDTH, Panel, Place
from .document import Block, Paragraph, Picture, TextTable, cell

PATCH_IMAGES = "patch_images"
_COLUMNS = {
    PATCH_IMAGES: ("patch", "stimulus", "category", "name"),
    "patches": ("category", "x", "y", "peak_t"),
}
SIDE = 64
"""Of a thumbnail, in pixels."""
MAX_PATCHES = 48
_IN_A_PICTURE = 24


@dataclass
class Thumbnails:
    """Finds an image where it was read, if its bytes are still the same, or else in `folder`."""

    folder: Path | None = None
    wanted: bool = True
    shown: set[Path] = field(default_factory=set)

    @classmethod
    def asked_for(cls, images: PathLike | bool) -> "Thumbnails":
        if isinstance(images, bool):
            return cls(wanted=images)
        if not Path(images).is_dir():
            raise UsageError(
                f"`images=` is {images}, which is no folder. Give that of the stimuli."
            )
        return cls(Path(images))

    def of(self, row: dict[str, str], result: Result) -> Array | None:
        """(`SIDE`, `SIDE`, 3) bytes, or None."""
        places, checksum = [], row.get("checksum")
        name = Path(row["name"])
        if self.folder and not name.is_absolute() and ".." not in name.parts:
            places.append(self.folder / name)
        # Without a checksum, a record from someone else could name any picture on this computer.
        if checksum and (file := os.path.expanduser(row.get("file", ""))):  # noqa: PTH111
            places += [Path(file), Path(result.path or "").parent / file]
        for place in places if self.wanted else ():
            with suppress(CortexmapError, OSError, ValueError):
                if place.is_file() and (not checksum or checksum == checksum_of(place)):
                    picture = load_fitted(place, SIDE)
                    self.shown.add(place)
                    return picture
        return None


def preferred_blocks(name: str, results: Sequence[Result], thumbnails: Thumbnails) -> list[Block]:
    """Pictures of the patches of these sheets, or a table of names if no image is at hand."""
    patches = sorted(
        (rank, number, index)
        for index, result in enumerate(results)
        if all(set(needed) <= set(result.tables.get(key, ())) for key, needed in _COLUMNS.items())
        for number, rank in enumerate(_ranks_in_category(result.tables["patches"]))
    )
    panels, names, found = [], [], []
    for _, number, index in sorted(patches[:MAX_PATCHES], key=lambda item: item[::-1]):
        result, table = results[index], results[index].tables[PATCH_IMAGES]
        rows = [
            {key: str(column[row]) for key, column in table.items()}
            for row in np.flatnonzero(table["patch"] == number)
        ]
        pictures = [thumbnails.of(row, result) for row in rows]
        found += [picture is not None for picture in pictures]
        title = f"{result.sheet}: " * (len(results) > 1) + _title(result.tables["patches"], number)
        panels.append(Panel(WIDTH / 2, 0.78, partial(_draw, title, pictures), name=title))
        labels = [row["name"] or f"{row['category']} (row {row['stimulus']})" for row in rows]
        half = len(labels) // 2
        names.append([title, ", ".join(labels[:half][:3]), ", ".join(labels[half:][::-1][:3])])
    if not names:
        return []
    caption = "Each patch's most and least preferred images, among those that located it."
    if len(patches) > len(names):
        caption += f" These are each category's strongest, {len(names)} of {len(patches)} patches."
    if not any(found):
        blocks: list[Block] = [TextTable(["patch", "most", "least"], names, caption)]
        advice = "The images were not found, or have changed. Give the report their folder."
        return blocks + [Paragraph(advice)] * thumbnails.wanted
    caption += " The response falls from left to right."
    caption += " A gray square is an image that has gone or changed." * (not all(found))
    return [
        Picture(f"{name} preferred images", panels[start : start + _IN_A_PICTURE], caption)
        for start in range(0, len(panels), _IN_A_PICTURE)
    ]


def _ranks_in_category(patches: Table) -> list[int]:
    """0 for each category's patch with the highest t."""
    category, t = patches["category"], patches["peak_t"]
    ranks: list[int] = np.sum((category[:, None] == category) & (t[:, None] < t), axis=1).tolist()
    return ranks


def _title(patches: Table, number: int) -> str:
    category, x, y, t = (cell(patches[key][number]) for key in ("category", "x", "y", "peak_t"))
    return f"{category} at ({x}, {y}), t = {t}"


def _draw(title: str, pictures: Sequence[Array | None], place: Place) -> None:
    place.text(0.1, 0.58, title[-75:])
    preferred_images(pictures, ax=place.axes(0.1, 0.06, 0.2, 0.26)).set_anchor("W")
