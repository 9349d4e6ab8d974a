"""Labeled sets of pictures, each drawn only when it is needed."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..core import Array, Table
from ..core.display import Summarized, listing
from .contrasts import FLOC_CATEGORIES
from .images import find_images, load_cropped, load_fitted


@dataclass(frozen=True, eq=False, repr=False)
class Stimuli(Summarized):
    """Square pictures and a table with one row for each."""

    name: str
    size: int
    table: Table
    pictures: Sequence[Callable[[], Array]]
    """Each returns (size, size, 3) bytes."""
    design: Mapping[str, object] = field(default_factory=dict)
    """The options that set these apart from the usual stimuli of their name."""

    def __len__(self) -> int:
        return len(self.pictures)

    def files(self) -> Iterator[Path]:
        """The image files that the pictures are read from."""
        return filter(None, self.paths())

    def paths(self) -> list[Path | None]:
        """Each stimulus's file, or None for one that is drawn."""
        firsts = (next(iter(getattr(draw, "args", ())), None) for draw in self.pictures)
        return [item if isinstance(item, Path) else None for item in firsts]

    def _summary(self) -> dict[str, str]:
        pictures = f"{len(self):,} of {self.size} px"
        return {"name": self.name, "pictures": pictures, "labels": listing(self.table)}

    def sample(self, count: int, *, seed: int = 0) -> "Stimuli":
        """At most `count` of the stimuli, drawn without replacement and kept in order."""
        return self.take(np.sort(np.random.default_rng(seed).permutation(len(self))[:count]))

    def take(self, rows: Array) -> "Stimuli":
        table = {name: column[rows] for name, column in self.table.items()}
        return replace(self, table=table, pictures=[self.pictures[row] for row in rows])

    def batches(self, batch_size: int, *, threads: int = 1, ahead: bool = True) -> Iterator[Array]:
        """(batch, size, size, 3) bytes, in order. With `ahead`, the next is drawn during use."""
        pool = ThreadPoolExecutor(threads)

        def submit(start: int) -> list[Future[Array]]:
            return [pool.submit(draw) for draw in self.pictures[start : start + batch_size]]

        try:
            following: list[Future[Array]] = []
            for start in range(0, len(self), batch_size):
                current = following or submit(start)
                following = submit(start + batch_size) if ahead else []
                yield np.stack([picture.result() for picture in current])
        finally:
            pool.shutdown(cancel_futures=True)


def image_folder(
    folder: str | os.PathLike[str], size: int, *, name: str = "", crop: bool = False
) -> Stimuli:
    """Every image under `folder`. Its ``category`` is the folder that it lies in.

    A last folder that all share, as in ``cats/images`` and ``dogs/images``, is passed over. In
    one flat folder of fLoc's images, such as ``adult-1.jpg``, the names give the categories.
    """
    root = Path(folder)
    files = find_images(root)
    own_name = root.resolve().name
    places = [Path(file).parent for file in files]
    while len(distinct := set(places)) > 1 and len({place.name for place in distinct}) == 1:
        places = [place.parent for place in places]
    categories = [place.name or own_name for place in places]
    prefixes = [Path(file).name.partition("-")[0] for file in files]
    if len(distinct) == 1 and set(prefixes) <= FLOC_CATEGORIES and len(set(prefixes)) > 1:
        categories = prefixes
    table = {"category": _text(categories), "name": _text(files)}
    pictures = [partial(load_cropped if crop else load_fitted, root / file, size) for file in files]
    return Stimuli(name or str(_text([own_name])[0]), size, table, pictures)


def join(sets: Sequence[Stimuli]) -> Stimuli:
    """The sets end to end, with a ``set`` column. A label that a set lacks is NaN or ""."""
    if len(sets) == 1:
        return sets[0]
    blanks = {
        name: "" if column.dtype.kind == "U" else np.nan
        for each in sets
        for name, column in each.table.items()
    }
    table = {
        name: np.concatenate([each.table.get(name, np.full(len(each), blank)) for each in sets])
        for name, blank in blanks.items()
    }
    table["set"] = np.repeat([each.name for each in sets], [len(each) for each in sets])
    pictures = [picture for each in sets for picture in each.pictures]
    design = {name: value for each in sets for name, value in each.design.items()}
    return Stimuli("+".join(each.name for each in sets), sets[0].size, table, pictures, design)


def _text(names: list[str]) -> Array:
    # A file's name may be any bytes, but HDF5 and JSON take only valid Unicode.
    return np.array([os.fsencode(name).decode(errors="replace") for name in names])
