"""Two groups of analyses side by side: animals, seeds or networks."""

from collections.abc import Iterable, Sequence
from typing import get_args

from ....core import Result, UsageError, table_of
from ....core.display import format_number, listing
from ....measures.two_samples import ALPHA
from .members import PairBy, SheetsAre, gather, group_names, partners, shared_sheets
from .rows import COLUMNS, Row, rows_of

MAX_DETECTABLE = 4
"""In standard deviations. A test that would miss half of all such differences can tell little."""
MAX_NAMED = 6


def compare_groups(
    first: Sequence[Result],
    second: Sequence[Result],
    *,
    paired: bool = False,
    measures: Sequence[str] = (),
    names: Sequence[str] = (),
    sheets: Sequence[str] = (),
    sheets_are: SheetsAre = "layers",
    pair_by: PairBy | None = None,
) -> Result:
    """How two groups differ, second minus first, with each animal or seed counted once.

    Parameters
    ----------
    first, second : sequence of Result
        Such as one result for each animal or seed.
    paired : bool
        Whether each member of `first` has a partner in `second`, as before and after.
    measures : sequence of str
        The measures to test. Left out, a few primary ones are tested and the rest described.
    names : (str, str), optional
        What the groups are called. Left out, their folders' names.
    sheets : sequence of str
        Only these sheets. Left out, all.
    sheets_are : {"layers", "animals", "fields"}
        A file's sheets are compared one by one, or are each an animal, or are averaged.
    pair_by : {"name", "seed", "order"}, optional
        How partners are found; it implies `paired`. Left out, by the files' names and seeds, and
        by order for results that have neither.

    Returns
    -------
    Result
        Its table ``differences`` has each measure in its own unit, and ``values`` has each
        member's value of the measures that were chosen. docs/groups.md defines the columns.
    """
    measures, names, sheets = (
        [one] if isinstance(one, str) else list(one) for one in (measures, names, sheets)
    )
    _check(names, sheets_are, pair_by)
    (ones, notes), (others, more) = (
        gather(_as_results(group), sheets, sheets_are) for group in (first, second)
    )
    met, unmet = shared_sheets(ones, others)
    notes += more + unmet
    names, paired = names or list(group_names(ones, others)), paired or bool(pair_by)
    if paired:
        met = {sheet: (a, [b[i] for i in partners(a, b, pair_by)]) for sheet, (a, b) in met.items()}
    rows = rows_of(met, measures, paired, notes)
    tested = [row for row in rows if row.is_chosen and row.difference]
    notes += [note for row in rows if row.is_chosen for note in row.omissions()]
    sizes = [max(len(groups[side]) for groups in met.values()) for side in (0, 1)]
    method = _method(tested, paired, bool(measures))
    settings = {"names": names, "files": sizes, "paired": paired, "tests": len(tested)}
    findings = _findings(rows, tested, names, sizes)
    if paired:
        pairs = [[a.name, b.name] for a, b in zip(*next(iter(met.values())), strict=True)]
        settings["pairs"] = pairs
        notes.append(f"Paired: {listing(map(' with '.join, pairs))}.")
    values = [dot for row in rows if row.is_chosen for dot in row.dots(names)]
    return Result(
        kind="groups",
        tables={
            "differences": table_of(COLUMNS, [row.cells(len(tested)) for row in rows]),
            "values": table_of(("sheet", "measure", "group", "member", "value"), values),
        },
        settings={
            "groups": settings | {"method": method},
            "findings": findings,
            "methods": [method],
        },
        notes=list(dict.fromkeys(notes)),
    )


def _method(tested: Sequence[Row], paired: bool, were_chosen: bool) -> str:
    test = (
        "Student's paired t"
        if paired
        else "the wider of two intervals: Student's with a pooled variance, and one in which each "
        "group's standard error has its own degrees of freedom"
    )
    names = ", ".join(dict.fromkeys(row.name for row in tested)) or "none"
    return (
        f"Each animal or seed counted once. The groups were compared by {test}, widened toward "
        "any skewness of the difference by the Cornish-Fisher expansion. The tested measures were "
        f"{'chosen by name' if were_chosen else 'the primary ones'} ({names}). Their p-values and "
        f"95% intervals have Bonferroni's correction for {len(tested)} tests. Any other measure "
        "was described, with an uncorrected interval."
    )


def _findings(
    rows: Sequence[Row], tested: Sequence[Row], names: Sequence[str], sizes: Sequence[int]
) -> list[str]:
    between = f"{names[0]} (n = {sizes[0]}) and {names[1]} (n = {sizes[1]})"
    if min(sizes) == 1:
        advice = "To see whether one map changed, set it against the other with `compare_maps()`."
        if max(sizes) == 1 and len({row.sheet for row in rows}) > 1:
            advice += " If each sheet is an animal, say `sheets_are='animals'`."
        return [f"Nothing was tested between {between}: a group of one has no scatter. {advice}"]
    if not tested:
        return [
            f"Nothing was tested between {between}: no chosen measure has two or more values in "
            "each group, and some scatter. Name others with `measures=`."
        ]
    count = len(tested)
    ranked = sorted(tested, key=lambda row: row.p(count))
    found = sum(row.p(count) < ALPHA for row in tested)
    least = min(row.detectable(count) for row in tested)
    of = f"{count} tested measure{'s' * (count > 1)}"
    if found:
        opening = f"Of {of}, {found} differ{'s' * (found == 1)} between {between}."
    elif least > MAX_DETECTABLE:
        opening = (
            f"The groups {between} are too small to tell: it would take a difference of about "
            f"{least:.0f} standard deviations."
        )
    else:
        opening = (
            f"No difference between {between} was established in {of}. The intervals say how "
            "large one could still be."
        )
    several = len({row.sheet for row in rows}) > 1
    return [opening, *(_sentence(row, count, several) for row in ranked[:MAX_NAMED])]


def _sentence(row: Row, tests: int, with_sheet: bool) -> str:
    (a, b), p, (low, high) = row.means, row.p(tests), row.interval(tests)
    n, m = map(len, row.samples)
    amount = f"{format_number(a)} to {format_number(b)} {row.unit}".strip()
    return (
        f"{row.sheet}: "
        * with_sheet
        + f"{row.name} {'differs' if p < ALPHA else 'is undecided'}: {amount}, a change of "
        f"{format_number(b - a)} ({format_number(low)} to {format_number(high)}; "
        f"p = {p:.2g}; {f'{n} pairs' if row.paired else f'n = {n} and {m}'})."
    )


def _check(names: Sequence[str], sheets_are: str, pair_by: str | None) -> None:
    if names and not len(names) == len(set(names)) == 2:
        raise UsageError(f"`names=` is {', '.join(names)}. Give two different names.")
    for option, value, choices in (
        ("sheets_are", sheets_are, get_args(SheetsAre)),
        ("pair_by", pair_by or "name", get_args(PairBy)),
    ):
        if value not in choices:
            raise UsageError(f"`{option}=` is {value!r}. Choose from {', '.join(choices)}.")


def _as_results(group: Iterable[Result] | Result) -> list[Result]:
    results = list(group) if isinstance(group, Iterable) else [group]
    if not all(isinstance(result, Result) for result in results):
        raise UsageError("Each group is a list of results, as from analyze_v1 or analyze_file.")
    return results
