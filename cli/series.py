"""`extract`'s many checkpoints, and their labels."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from cortexmap.core import UsageError
from cortexmap.core.labels import NAME, OF_A_RUN, as_labels

_FROM_NAME = "{number}"


class TakesLists(TyperCommand):
    """Reads ``--weights A B`` as ``--weights A --weights B``, and ``--label`` likewise."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled: list[str] = []
        for word in args:
            if len(spelled) >= 2 and _continues(spelled[-2], word):
                spelled.append(spelled[-2])
            spelled.append(word)
        return super().parse_args(ctx, spelled)


def _continues(option: str, word: str) -> bool:
    """A NETWORK may follow too: it is no file after weights, and no NAME=VALUE after a label."""
    name, equals, _ = word.partition("=")
    if option == "--label":
        # pathlib raises for text that is too long to be a file's name.
        return bool(equals and NAME.fullmatch(name)) and not os.path.exists(word)  # noqa: PTH110
    return option == "--weights" and not word.startswith("-") and Path(word).is_file()


def labels_for(files: Sequence[str], typed: Sequence[str]) -> list[dict[str, str]]:
    """Each file's labels. A name has one value for all, or as many as there are files."""
    values: dict[str, list[str]] = {}
    for text in typed:
        name, equals, value = text.partition("=")
        if not equals:
            raise UsageError(f"The label {text!r} has no value. Give NAME=VALUE, such as seed=1.")
        values.setdefault(name, []).extend(value.split(",") if name in OF_A_RUN else [value])
    for name, given in values.items():
        if name in OF_A_RUN and given == [_FROM_NAME]:
            values[name] = list(map(_last_number, files))
        elif len(given) not in (1, len(files)):
            raise UsageError(
                f"The label {name} has {len(given)} values for {len(files)} checkpoints. Give one "
                "for all, or one for each."
            )
    return [
        as_labels({name: given[index % len(given)] for name, given in values.items()})
        for index in range(len(files))
    ]


def _last_number(file: str) -> str:
    if not (numbers := re.findall(r"[0-9]+", Path(file).stem)):
        raise UsageError(f"{_FROM_NAME} needs a number in each file's name, and {file} has none.")
    return str(int(numbers[-1]))


def distinct_stems(files: Sequence[str]) -> list[str]:
    """The files' names without their endings, after as many folders as tell them apart."""
    paths = [Path(file.rpartition(":")[2]).absolute() for file in files]
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        stems = [file_stem(" ".join([*path.parts[-depth:-1], path.stem])) for path in paths]
        if len({stem.casefold() for stem in stems}) == len(stems):
            return stems
    return [f"{file_stem(path.stem)}-{number}" for number, path in enumerate(paths, start=1)]


def file_stem(text: str) -> str:
    return re.sub(r"[^\w.+]+", "-", text)[:100].strip("-.")
