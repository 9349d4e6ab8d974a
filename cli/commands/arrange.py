"""`cortexmap arrange`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from cortexmap.analysis.arranging import Options, arrange_file
from cortexmap.analysis.files import Task, tasks_in
from cortexmap.core import Record, UsageError
from cortexmap.io import DataFile, Destination, data_record, read

from ..options import (
    Files,
    Force,
    Json,
    Output,
    Seed,
    Sheets,
    given,
    new_app,
    split_names,
    with_options_of,
)
from ..pipes import Printer, print_runs, read_inputs

app = new_app()


@app.command("arrange")
@with_options_of(Options, skip=("seed",))
def arrange_command(
    files: Files = None,
    by: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The same units' responses to other stimuli, from which the sheet is learned.",
            show_default="half of the stimuli, and the other half is written",
        ),
    ] = None,
    sheets: Sheets = None,
    seed: Seed = 0,
    output: Output = None,
    force: Force = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="With -o, keep the files that are finished.")
    ] = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Give any responses a sheet, learned from other stimuli than those measured.

    Example: cortexmap arrange floc.h5 --by photographs.h5 --method som | cortexmap analyze it
    """
    settings = Options(seed=seed, **given(options))
    if resume and output is None:
        raise UsageError("--resume needs -o, the place of the finished files.")
    learning = by and DataFile.named(by).find()
    inputs = read_inputs(files)
    tasks = tasks_in(inputs.records, sheets=split_names(sheets))
    stems = Counter[str]()

    def work(task: Task) -> list[Record]:
        stem = f"{task.file.path.stem}-{settings.method}"
        stems[stem] += 1
        name = f"{stem}.h5" if stems[stem] == 1 else f"{stem}-{stems[stem]}.h5"
        if output and (len(tasks) > 1 or (resume and output.is_dir())):
            target: Path | Destination = output / name
        else:
            target = output if output and resume else Destination.choose(output, name, force=force)
        chosen = {"by": learning, "sheets": task.sheets, **settings.model_dump()}
        path = arrange_file(task.file, target, force=force, resume=resume, **chosen)
        return [data_record(path, read(path))]

    printer = Printer(as_json)
    errors = [record for record in inputs.records if record["kind"] == "error"]
    printer.print(errors, more=bool(tasks) or inputs.cut_short)
    print_runs(
        work,
        tasks,
        printer,
        name_of=lambda task: task.file.name,
        description="Arranging",
        more=inputs.cut_short,
    )
    printer.finish()
