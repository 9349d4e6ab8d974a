"""Which of a classifier's outputs is right for each folder of images."""

import re
from collections.abc import Sequence
from itertools import groupby, zip_longest
from pathlib import Path

import numpy as np

from ...core import Array, CortexmapError
from ...io import PathLike
from ...io.foreign.formats import read_rows
from ...stimuli.sets import Stimuli

_WHOLE = re.compile(r"\d+([.,]0*)?")
_FOLDER_TITLE = re.compile(r"(class(es)?|folders?|names?|labels?|category|synset|wnid|[ _])+", re.I)
_INDEX_TITLES = (r"index|idx|logit|output", r"(^|[ _])(class|label|target|id|number)$")
"""The plainer titles come first."""


def class_folders(images: Stimuli) -> Array:
    """Each image's top folder, or the set's name for one that lies in none."""
    names = images.table["name"].tolist()
    return np.array([name.split("/")[0] if "/" in name else images.name for name in names])


def class_indices(
    categories: Array, outputs: int, *, known: Sequence[str] = (), file: PathLike | None = None
) -> tuple[Array, str]:
    """Each image's class, and in words how that was decided.

    By a `file`, by the names that the network knows, by folders named with numbers, or by the
    folders' sorted order if there is one for each output.
    """
    folders, rows = np.unique(categories, return_inverse=True)
    names: list[str] = folders.tolist()
    if file is not None:
        index, rule = _read_classes(Path(file), set(names), outputs), f"the file {file}"
    elif known:
        index, rule = _numbered(known), "the network's own class names"
    elif all(name.isdecimal() and int(name) < outputs for name in names):
        index, rule = {name: int(name) for name in names}, "the folders' numbers"
    elif len(names) == outputs:
        index, rule = _numbered(names), "the folders' sorted order"
    else:
        raise CortexmapError(
            f"The images lie in {len(names)} folders, but the network has {outputs} classes and "
            "does not name them. Give `classes=` a file with a line 'FOLDER INDEX' for each folder."
        )
    if unknown := [name for name in names if not 0 <= index.get(name, -1) < outputs]:
        raise CortexmapError(
            f"By {rule}, {len(unknown)} folders, such as {unknown[0]!r}, are none of the network's "
            f"{outputs} classes. Name each folder after its class ({', '.join(list(index)[:3])}, "
            "...), or give `classes=` a file with a line 'FOLDER INDEX' for each."
        )
    return np.array([index[name] for name in names])[rows], rule


def _numbered(names: Sequence[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names)}


def _read_classes(file: Path, folders: set[str], outputs: int) -> dict[str, int]:
    """A table of folders and their indices, or one folder a line in the order of the classes."""
    rows = read_rows(file)
    if not any(entry for row in rows for entry in row[1:]):
        lines = [row[0] for row in rows]
        if folders & set(lines):
            return _without_repeats(file, _in_order(file, lines, folders, outputs), folders)
        rows = [_split_at_numbers(line) for line in lines]
    columns = list(zip_longest(*rows, fillvalue=""))
    names = max(columns, key=lambda column: len(folders & set(column)), default=())
    indices = _index_column(file, columns, names, folders)
    pairs = [
        (name, int(re.split("[.,]", index)[0]))
        for name, index in zip(names, indices, strict=True)
        if _WHOLE.fullmatch(index)
    ]
    return _without_repeats(file, pairs, folders)


def _split_at_numbers(line: str) -> list[str]:
    """Spaces part a name from a number, but not the words of one name."""
    runs = groupby(line.split(), lambda word: bool(_WHOLE.fullmatch(word)))
    return [entry for whole, run in runs for entry in (run if whole else [" ".join(run)])]


def _in_order(
    file: Path, lines: list[str], folders: set[str], outputs: int
) -> list[tuple[str, int]]:
    above = lines[: min(lines.index(name) for name in folders & set(lines))]
    titles = [number for number, line in enumerate(above[:3]) if _FOLDER_TITLE.fullmatch(line)]
    if (
        titles
        and len(lines) - titles[-1] - 1 <= outputs
        and (titles[0] == 0 or len(lines) != outputs)
    ):
        lines = lines[titles[-1] + 1 :]
    elif above and len(lines) != outputs:
        raise CortexmapError(
            f"{file} has {len(lines)} lines for {outputs} classes, so {lines[0]!r} may be a title "
            "or the first class. List every class and nothing else, or write 'FOLDER INDEX'."
        )
    return [(name, number) for number, name in enumerate(lines)]


def _index_column(
    file: Path, columns: list[tuple[str, ...]], names: tuple[str, ...], folders: set[str]
) -> tuple[str, ...]:
    """The column of whole numbers that is titled as the index, or that follows the folders."""
    wanted = [row for row, name in enumerate(names) if name in folders]
    others = [column for column in columns if column is not names]
    whole = [item for item in others if all(_WHOLE.fullmatch(item[row]) for row in wanted)]
    if not wanted:
        raise CortexmapError(f"{file} names none of the folders, such as {min(folders)!r}.")
    first = wanted[0]
    while first and any(_WHOLE.fullmatch(column[first - 1]) for column in whole):
        first -= 1
    if (
        first
        and sum(bool(column[first - 1]) for column in columns) + (not columns[0][first - 1]) > 1
    ):
        titled = (
            [column for column in whole if re.search(title, column[first - 1], re.IGNORECASE)]
            for title in _INDEX_TITLES
        )
        whole = next(filter(None, titled), [])
    elif len(whole) > 1:
        whole = [column for column in columns[columns.index(names) + 1 :][:1] if column in whole]
    if len(whole) != 1:
        raise CortexmapError(
            f"{file} has several columns, but not exactly one that gives each folder's index as a "
            "whole number from 0. Keep two columns, titled folder and index."
        )
    return whole[0]


def _without_repeats(file: Path, pairs: list[tuple[str, int]], folders: set[str]) -> dict[str, int]:
    index = dict(pairs)
    if twice := [name for name, number in pairs if name in folders and index[name] != number]:
        raise CortexmapError(f"{file} gives {twice[0]!r} two indices. Keep one.")
    return index
