"""`cortexmap export`."""

from pathlib import Path
from typing import Annotated

import typer

from ..options import Files, Force, Json, Seed, Sheets, new_app, split_names

app = new_app()


@app.command("export")
def export(
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help="A .mat, .npz or .tif file, or a folder for CSV files.",
            show_default=False,
        ),
    ],
    files: Files = None,
    sheets: Sheets = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write maps and tables for MATLAB, NumPy, ImageJ or a spreadsheet.

    Every field is at full resolution, as (row, column). Data that arrive without an analysis are
    analyzed first.
    """
    from cortexmap.analysis.exporting import Gathered
    from cortexmap.io.exporting import writer_for
    from cortexmap.io.reading import files_in

    from ..console import progress_bar, show_error
    from ..pipes import CUT_SHORT, Printer, read_inputs
    from ..wording import with_flags

    # A wrong name is refused before any input is awaited.
    writer_for(output, force=force)
    inputs = read_inputs(files)
    gathered = Gathered(inputs.records, sheets=split_names(sheets), seed=seed)
    gathered.errors += [CUT_SHORT] * inputs.cut_short
    write = writer_for(output, force=force, inputs=[*files_in(files or []), *gathered.inputs])
    with progress_bar("Exporting") as progress:
        path = write(gathered.parts(progress))
    Printer(as_json).print([{"kind": "export", "file": str(path), "complete": not gathered.errors}])
    if gathered.errors:
        show_error(with_flags(f"{path} is incomplete. {gathered.errors[0]}"))
        raise typer.Exit(1)
