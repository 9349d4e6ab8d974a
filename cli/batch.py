"""Many runs behind one command, each printing its records as it ends."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from cortexmap.analysis.files import Battery, analyze_sheet, choose_sheets, read_in
from cortexmap.analysis.jobs import Failure, run_jobs
from cortexmap.core import CortexmapError, Record
from cortexmap.io import error_record

from .console import progress_bar
from .pipes import Inputs, Printer

Item = TypeVar("Item")


def print_runs(
    work: Callable[[Item], list[Record]],
    items: Sequence[Item],
    printer: Printer,
    *,
    name_of: Callable[[Item], str | None],
    description: str,
    jobs: int = 1,
    scheduler: str | None = None,
    more: bool = False,
) -> None:
    """Print the records of ``work(item)`` for each item, or an error record under its name."""
    with progress_bar(description) as progress:
        outcomes = run_jobs(work, items, jobs=jobs, scheduler=scheduler)
        for done, (outcome, item) in enumerate(zip(outcomes, items, strict=True), start=1):
            if not isinstance(outcome, Failure):
                records = outcome
            elif len(items) == 1:
                raise outcome.error
            else:
                records = [error_record(str(outcome.error), name_of(item))]
            printer.print(records, more=more or done < len(items))
            # On a terminal the tables show the progress, and a bar would be drawn over them.
            if printer.as_json and done < len(items):
                progress(done, len(items))


def print_analyses(
    battery: Battery,
    inputs: Inputs,
    *,
    sheets: Sequence[str],
    as_json: bool,
    jobs: int,
    scheduler: str | None,
) -> None:
    """Apply a battery to each file that `inputs` name. Errors from upstream are passed on."""
    # Several records may name one file, such as those of an earlier analysis.
    unique = {
        index if record["kind"] == "error" else str(record.get("file")): record
        for index, record in enumerate(inputs.records)
    }
    printer = Printer(as_json)
    print_runs(
        partial(_analyze, battery, sheets, Path.cwd()),
        list(unique.values()),
        printer,
        name_of=lambda record: record.get("file"),
        description="Analyzing",
        jobs=jobs,
        scheduler=scheduler,
        more=inputs.cut_short,
    )
    printer.finish()


def _analyze(battery: Battery, sheets: Sequence[str], folder: Path, record: Record) -> list[Record]:
    if record["kind"] == "error":
        return [record]
    file = record.get("file")
    if not isinstance(file, str):
        raise CortexmapError(f"A {record['kind']!r} record arrived that names no file to analyze.")
    contents = read_in(folder, file)
    names = choose_sheets(contents, sheets)
    records = []
    for name in names:
        try:
            records.append(analyze_sheet(contents, name, battery, file).to_record())
        except CortexmapError as error:
            if len(names) == 1:
                raise
            records.append(error_record(str(error), file, name))
    if all(record["kind"] == "error" for record in records):
        reason = records[0]["message"] if records else "It holds no sheet."
        raise CortexmapError(f"No sheet of {file} could be analyzed. {reason}")
    return records
