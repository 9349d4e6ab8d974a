"""The one loop over files and their sheets, for analyses and comparisons alike."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from ..core import CortexmapError, DataLike, Record, Result, SheetData, UsageError, as_sheet_data
from ..core.converting import only_sheet
from ..io import Contents, DataFile, PathLike, error_record
from .batteries import BATTERIES, analyze_as_suited
from .jobs import Failure, run_jobs

Analysis = Callable[..., Result | list[Result]]
"""Takes one sheet's data: a battery, or any function like it."""

DATA_KINDS = ("file", "map", "responses")


@dataclass
class Task:
    """One file to go through."""

    file: DataFile
    sheets: list[str] = field(default_factory=list)
    """Left empty, every sheet."""
    analyses: dict[str, Record] = field(default_factory=dict)
    """Earlier results by sheet, each handed on as ``analysis=``."""


def analyze_file(
    path: PathLike, battery: Analysis | str = analyze_as_suited, *, sheets: Sequence[str] = ()
) -> list[Result]:
    """Apply a battery to the sheets of a file.

    Parameters
    ----------
    path
        A cortexmap file, or a lab's file that needs no import options.
    battery
        Such as `analyze_v1`, or its name, "v1". Left out, each sheet gets every one that applies.
    sheets
        The names of the sheets. Left out, all of them.

    Returns
    -------
    list of Result
        Each labeled with its file and sheet.
    """
    if isinstance(battery, str):
        BATTERIES.require(battery)
        battery = BATTERIES[battery]
    task = Task(DataFile.named(path), [sheets] if isinstance(sheets, str) else list(sheets))
    results = []
    for _, outcome in _outcomes(battery, task):
        if isinstance(outcome, CortexmapError):
            raise outcome
        results.append(outcome)
    return results


def analyze_one(data: DataLike, analysis: Callable[[SheetData], Result]) -> Result:
    """The analysis of one sheet, given as a user holds it or as a file that has no other."""
    if not isinstance(data, str | os.PathLike):
        return analysis(as_sheet_data(data))
    file, contents = DataFile.named(data).read()
    sheet = only_sheet(contents.sheets, os.fspath(data))
    return labeled(analysis(contents.sheets[sheet]), file, contents, sheet)


def run_task(battery: Analysis, task: Task) -> list[Record]:
    """A record for each result, and an error record for a sheet that failed among others."""
    outcomes = list(_outcomes(battery, task))
    errors = [outcome for _, outcome in outcomes if isinstance(outcome, CortexmapError)]
    if len(errors) == len(outcomes) == 1:
        raise errors[0]
    if len(errors) == len(outcomes):
        reason = errors[0] if errors else "It holds no sheet."
        raise CortexmapError(f"No sheet of {task.file.name} could be analyzed. {reason}")
    return [
        outcome.to_record()
        if isinstance(outcome, Result)
        else error_record(str(outcome), task.file.name, sheet)
        for sheet, outcome in outcomes
    ]


def _outcomes(battery: Analysis, task: Task) -> Iterator[tuple[str, Result | CortexmapError]]:
    file, contents = task.file.read()
    for name in task.sheets:
        if name not in contents.sheets:
            raise UsageError(
                f"There is no sheet {name!r}. Choose from {', '.join(contents.sheets)}."
            )
    for name in task.sheets or contents.sheets:
        data, earlier = contents.sheets[name], task.analyses.get(name)
        # The first release measured in any unit, and such a sheet now opens in mm.
        fits = earlier and earlier.get("length_unit") == data.sheet.length_unit
        handed_on = {"analysis": Result.from_record(earlier)} if earlier and fits else {}
        try:
            found = battery(data, **handed_on)
        except CortexmapError as error:
            yield name, error
            continue
        for result in found if isinstance(found, list) else [found]:
            yield name, labeled(result, file, contents, name)


def labeled(result: Result, file: DataFile, contents: Contents, sheet: str) -> Result:
    notes = list(dict.fromkeys([*contents.sheets[sheet].notes, *result.notes]))
    if contents.provenance.inputs:
        notes.append("The file was read as it is. The options for that belong to `read_foreign()`.")
    source = contents.provenance.to_record()
    return replace(result, sheet=sheet, source=source, notes=notes, **file.to_record())


def tasks_in(
    records: Sequence[Record], *, sheets: Sequence[str] = (), building_on: str | None = None
) -> list[Task]:
    """One task for each file that the records name, however often. Errors name none.

    Results of the kind `building_on` are handed on, and if only they name a file, its other
    sheets are left out.
    """
    tasks: dict[object, Task] = {}
    whole = set()
    for record, file in _files_named([item for item in records if item["kind"] != "error"]):
        task = tasks.setdefault(file.key, Task(file, list(sheets)))
        if record["kind"] == building_on and isinstance(record.get("sheet"), str):
            task.analyses[record["sheet"]] = record
        else:
            whole.add(file.key)
    for key in tasks.keys() - whole:
        tasks[key].sheets = list(sheets or tasks[key].analyses)
    return list(tasks.values())


def _files_named(records: Sequence[Record]) -> Iterator[tuple[Record, DataFile]]:
    """A file that is named both with and without a fingerprint gets one, so that it counts once."""
    files = [DataFile.of(record) for record in records]
    fingerprinted = {file.path for file in files if file.fingerprint}
    for record, file in zip(records, files, strict=True):
        if not file.fingerprint and file.path in fingerprinted:
            with suppress(CortexmapError):
                file = file.find()
        yield record, file


def with_analyses(
    records: Sequence[Record],
    *,
    kinds: Collection[str] = DATA_KINDS,
    sheets: Sequence[str] = (),
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
) -> list[Record]:
    """The records, then results or an error for each file of these `kinds` that came without."""
    measured = [record for record in records if "measures" in record and record.get("file")]
    files = list(_files_named([*measured, *(item for item in records if item["kind"] in kinds)]))
    analyzed = {file.key for record, file in files if "measures" in record}
    waiting = [record for record, file in files if file.key not in analyzed]
    tasks = tasks_in(waiting, sheets=sheets)
    work = partial(run_task, partial(analyze_as_suited, seed=seed))
    added: list[Record] = []
    outcomes = run_jobs(work, tasks, jobs=jobs, scheduler=scheduler)
    for task, outcome in zip(tasks, outcomes, strict=True):
        if isinstance(outcome, Failure):
            added.append(error_record(str(outcome.error), task.file.name))
        else:
            added += outcome
    return [*records, *added]
