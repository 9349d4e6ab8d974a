"""Comparisons of what a pipe carries: records that name files, and analyses of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ...core import CortexmapError, Record, Responses, Result, SheetData
from ...io import error_record
from ..files import analyze_file, analyze_sheet, choose_sheets, read_in
from ..jobs import Failure, run_jobs
from ..v1 import analyze_v1
from .comparing import compare
from .references import References

DATA_KINDS = ("file", "map", "responses")


@dataclass
class Task:
    """One file to compare."""

    file: str
    whole: bool = False
    """Whether a record named the file, and not only some of its sheets."""
    analyses: dict[str, Record] = field(default_factory=dict)


def tasks_in(records: Sequence[Record]) -> list[Task]:
    """One task for each file that a data record or a V1 analysis names."""
    tasks: dict[str, Task] = {}
    for record in records:
        file = record.get("file")
        if record["kind"] not in (*DATA_KINDS, "v1"):
            continue
        if not isinstance(file, str):
            raise CortexmapError(
                f"A {record['kind']!r} record arrived that names no file, and a comparison needs "
                "the map itself. Analyze a file, or call compare from Python."
            )
        task = tasks.setdefault(file, Task(file))
        if record["kind"] == "v1" and isinstance(record.get("sheet"), str):
            task.analyses[record["sheet"]] = record
        else:
            task.whole = True
    return list(tasks.values())


def compare_task(
    task: Task, *, references: References, sheets: Sequence[str], seed: int, folder: Path
) -> list[Record]:
    """A comparison, or an error record, for each sheet. `folder` is where relative names start."""
    contents = read_in(folder, task.file)
    names = choose_sheets(contents, sheets or ([] if task.whole else list(task.analyses)))
    records = []
    for name in names:
        analysis = Result.from_record(task.analyses[name]) if name in task.analyses else None
        if analysis and analysis.source and analysis.source != contents.provenance.to_record():
            raise CortexmapError(
                f"{task.file} has changed since it was analyzed. Analyze it again."
            )
        battery = partial(compare, against=references, analysis=analysis, seed=seed)
        try:
            records.append(analyze_sheet(contents, name, battery, task.file).to_record())
        except CortexmapError as error:
            if len(names) == 1:
                raise
            records.append(error_record(str(error), task.file, name))
    return records


def analyze_as_fits(data: SheetData, *, seed: int = 0) -> Result:
    """The IT battery for responses to categories of images, and otherwise the V1 battery."""
    if (
        isinstance(data, Responses)
        and "category" in data.stimuli
        and "orientation" not in data.stimuli
    ):
        from ..it import analyze_it

        return analyze_it(data, seed=seed)
    return analyze_v1(data, seed=seed)


def analyses_in(
    records: Sequence[Record],
    *,
    sheets: Sequence[str] = (),
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
) -> list[Record]:
    """The records, followed by an analysis, or an error, for each file that came without one."""
    analyzed = {record.get("file") for record in records if "measures" in record}
    named = (str(record.get("file")) for record in records if record["kind"] in DATA_KINDS)
    files = [file for file in dict.fromkeys(named) if file not in analyzed]
    work = partial(analyze_file, battery=partial(analyze_as_fits, seed=seed), sheets=sheets)
    paths = [Path(file).resolve() for file in files]
    added: list[Record] = []
    for file, outcome in zip(
        files, run_jobs(work, paths, jobs=jobs, scheduler=scheduler), strict=True
    ):
        if isinstance(outcome, Failure):
            added.append(error_record(str(outcome.error), file))
        else:
            added += [result.to_record() | {"file": file} for result in outcome]
    return [*records, *added]
