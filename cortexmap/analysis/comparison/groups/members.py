"""Who is in a group: what counts as one animal, which sheets meet, and who is paired with whom."""

import re
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import PurePath
from typing import Any, Literal

from ....core import CortexmapError, Record, Result, UsageError
from ....core.display import listing
from ....core.labels import CLOCKS, labels_in

SheetsAre = Literal["layers", "animals", "fields"]
PairBy = Literal["name", "seed", "order"]

_SUMMARIES = ("comparison", "fit", "groups", "claims", "figure")
_ALL = "all"


@dataclass
class Member:
    """One animal, seed or network: one piece of evidence, however many results it has."""

    name: str
    is_named: bool = True
    seed: str | None = None
    results: list[Result] = field(default_factory=list)


Group = dict[tuple[str, str], dict[Hashable, Member]]
"""By the kind of result and the sheet, and then by what tells the members apart."""


def gather(
    results: Sequence[Result], sheets: Sequence[str], sheets_are: SheetsAre
) -> tuple[Group, list[str]]:
    """The members of one group, and notes."""
    group: Group = {}
    results = [one for one in results if one.kind not in _SUMMARIES]
    results, notes = _last_checkpoints(
        [one for one in results if one.sheet in sheets or not sheets]
    )
    for result in results:
        sheet, seed = result.sheet or "sheet", seed_of(result.source)
        data: Hashable = result.fingerprint or result.path or result.file or id(result)
        key = data, seed, sheet if sheets_are == "animals" else ""
        members = group.setdefault((result.kind, sheet if sheets_are == "layers" else _ALL), {})
        name = " ".join(filter(None, [result.file, key[2]]))
        member = members.setdefault(key, Member(name or f"#{len(members) + 1}", bool(name), seed))
        alike = [one for one in member.results if one.sheet == result.sheet]
        if alike and alike[0].file != result.file:
            notes.append(f"{result.file} holds the same data as {alike[0].file}, and counts once.")
        if any(one.measures == result.measures for one in alike):
            continue
        if alike:
            notes.append(f"{member.name} has several analyses, which count once, by their mean.")
        member.results.append(result)
    return group, notes


def seed_of(source: Record) -> str | None:
    """That of the training run, or else that of the simulation."""
    seed = labels_in(source).get("seed", source.get("seed"))
    return None if seed is None else str(seed)


def _last_checkpoints(results: Sequence[Result]) -> tuple[list[Result], list[str]]:
    """A training run is one piece of evidence, however many of its steps were saved."""
    runs: dict[Hashable, list[tuple[float, Result]]] = {}
    for result in results:
        labels = result.labels
        clocks = [labels.pop(name) for name in CLOCKS if name in labels]
        if clocks and clocks[0].isdecimal() and "seed" in labels:
            run = result.kind, result.sheet, frozenset(labels.items())
            runs.setdefault(run, []).append((int(clocks[0]), result))
    earlier = {
        id(result): str(result.file)
        for run in runs.values()
        for step, result in run
        if step < max(step for step, _ in run)
    }
    names = listing(dict.fromkeys(earlier.values()))
    notes = [f"A training run counts once, by its last step. Left out: {names}."] if names else []
    return [result for result in results if id(result) not in earlier], notes


def shared_sheets(
    first: Group, second: Group
) -> tuple[dict[str, tuple[list[Member], list[Member]]], list[str]]:
    """The two groups' members by a label for each sheet, and notes.

    Sheets meet by name, unless each group has only one.
    """
    keys = [(key, key) for key in first if key in second]
    if len(first) == len(second) == 1 and next(iter(first))[0] == next(iter(second))[0]:
        keys = list(zip(first, second, strict=True))
    if not keys:
        a, b = (listing(map(" ".join, group)) or "nothing" for group in (first, second))
        raise CortexmapError(
            f"The groups share no sheet: the first has {a}, and the second has {b}. Analyze both "
            "in the same way. If each sheet is an animal, say `sheets_are='animals'`; if a file's "
            "sheets are one animal's fields of view, say `sheets_are='fields'`."
        )
    mixed = len({one[0] for one, _ in keys}) > 1
    met = {
        f"{one[0]} " * mixed + " and ".join(dict.fromkeys([one[1], other[1]])): (
            list(first[one].values()),
            list(second[other].values()),
        )
        for one, other in keys
    }
    used = {key for both in keys for key in both}
    alone = [" ".join(key) for key in first | second if key not in used]
    notes = [f"Left out, as only one group has them: {listing(alone)}."] if alone else []
    twice = (
        first[one][key].name for one, other in keys for key in first[one] if key in second[other]
    )
    if names := list(dict.fromkeys(twice)):
        notes.append(f"Both groups hold the data of {listing(names)}.")
    return met, notes


def partners(first: Sequence[Member], second: Sequence[Member], by: PairBy | None) -> list[int]:
    """For each member of `first`, the index of its partner in `second`.

    Left to itself, it goes by names and by seeds, which must not disagree. Members that have
    neither go by their order.
    """
    groups = first, second
    named = all(member.is_named for group in groups for member in group)
    seeded = all(member.seed is not None for group in groups for member in group)
    keys: dict[str, Callable[[Sequence[Member]], Sequence[Any]]] = {
        "name": lambda group: _distinctions([member.name for member in group]),
        "seed": lambda group: [member.seed for member in group],
        "order": lambda group: range(len(group)),
    }
    ways = [by] if by else [way for way, known in (("name", named), ("seed", seeded)) if known]
    if len(first) == len(second) == 1:
        return [0]
    found, lonely = [], []
    for way in ways or ["order"]:
        ones, others = (list(keys[way](group)) for group in groups)
        alone = [
            member.name
            for group, own, theirs in ((first, ones, others), (second, others, ones))
            for member, key in zip(group, own, strict=True)
            if own.count(key) != 1 or theirs.count(key) != 1
        ]
        if alone:
            lonely.append(alone)
        else:
            found.append([others.index(key) for key in ones])
    if not found:
        fewest = min(lonely, key=len)
        raise UsageError(
            f"Pairs were matched by {' and by '.join(ways) or 'order'}, and these have no one "
            f"partner: {listing(fewest)}. Leave them out, or name the files alike, "
            "as pre/F1.h5 and post/F1.h5, or list both groups in one order with `pair_by='order'`."
        )
    if found[0] != found[-1]:
        raise UsageError(
            "The files' names and their seeds give different pairs. Choose with `pair_by='name'` "
            "or `pair_by='seed'`."
        )
    return found[0]


def _distinctions(names: Sequence[str]) -> list[tuple[str, ...]]:
    """Each name's words and numbers, less those that all start or end with."""
    parts = [re.findall(r"\d+|[^\W\d_]+", name.lower()) for name in names]
    for _ in "start", "end":
        shared = _shared_length(parts)
        parts = [words[shared:][::-1] for words in parts]
    return [tuple(word.lstrip("0") or "0" for word in words) for words in parts]


def group_names(first: Group, second: Group) -> tuple[str, str]:
    """Each group's folder, or its one file, where that tells the groups apart."""
    names = []
    for group in first, second:
        members = [member for sheet in group.values() for member in sheet.values()]
        files = {str(member.results[0].file or "") for member in members}
        start = min(files)[: _shared_length(files)]
        names.append(PurePath(start).stem if len(files) == 1 else PurePath(f"{start}*").parent.name)
    one, other = names
    return (one, other) if one and other and one != other else ("first", "second")


def _shared_length(sequences: Collection[Sequence[str]]) -> int:
    columns = zip(*sequences, strict=False)
    return len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
