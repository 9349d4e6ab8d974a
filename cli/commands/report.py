"""`cortexmap report`."""

from pathlib import Path
from typing import Annotated

import typer

from ..options import Files, Force, Json, new_app, split_names

_ANALYZED_FIRST = ("file", "responses")
"""A simulated map is drawn as it is."""

app = new_app()


@app.command("report")
def report(
    files: Files = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A .html, .pdf, .md or .csv file.", show_default="report.html"
        ),
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Save each panel here as SVG and PNG.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="The report's heading.")] = None,
    measures: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Set these side by side, by condition and step."),
    ] = None,
    images: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="The stimuli's folder, if it has moved since extract."),
    ] = None,
    no_images: Annotated[
        bool, typer.Option("--no-images", help="Name each patch's preferred images, and show none.")
    ] = False,
    force: Force = False,
    json: Json = False,
) -> None:
    """Write the findings, maps, curves and measures of everything received as one report.

    Data files and responses that arrive without an analysis are analyzed first.
    """
    from cortexmap.io import Destination
    from cortexmap.io.reading import files_in
    from cortexmap.report import report_format, write_received
    from cortexmap.report.contents import Received

    from ..console import show_error
    from ..pipes import CUT_SHORT, Printer, read_inputs
    from ..wording import record_with_flags

    destination = Destination.choose(output, "report.html", force=force)
    report_format(destination.path)
    inputs = read_inputs(files)
    records = inputs.records
    if any(record["kind"] in _ANALYZED_FIRST for record in records):
        from cortexmap.analysis.files import with_analyses

        records = with_analyses(records, kinds=_ANALYZED_FIRST)
    records = [record_with_flags(record) for record in records if record["kind"] != "file"]
    alerts = [CUT_SHORT] if inputs.cut_short else []
    if figures:
        from cortexmap.analysis.exporting import with_features

        records = with_features(records)
    received = Received.sort(records)
    received.inputs += files_in(files or [])
    path = write_received(
        received,
        destination,
        title=title,
        figures=figures,
        measures=split_names(measures),
        images=not no_images and (images or True),
        alerts=alerts,
        force=force,
    )
    errors = received.errors
    complete = not (errors or alerts)
    Printer(json).print([{"kind": "report", "file": str(path), "complete": complete}])
    if errors:
        show_error(f"{path} is marked incomplete. {errors[0]}")
        raise typer.Exit(1)
