"""`cortexmap report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..options import Files, Force, Json, new_app

if TYPE_CHECKING:
    from cortexmap.core import Record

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
        Path | None, typer.Option(metavar="FOLDER", help="Save each figure here as SVG and PNG.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="The report's heading.")] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Write the findings, maps, curves and measures of everything received as one report.

    Data files and responses that arrive without an analysis are analyzed first.
    """
    from cortexmap.io import Destination
    from cortexmap.io.records import describe_error
    from cortexmap.report import report_format, write_report

    from ..console import show_error
    from ..pipes import CUT_SHORT, Printer, read_inputs

    destination = Destination.choose(output, "report.html", force=force)
    report_format(destination.path)
    inputs = read_inputs(files)
    records = _with_analyses(inputs.records)
    alerts = [CUT_SHORT] if inputs.cut_short else []
    path = write_report(
        records, destination, title=title, figures=figures, alerts=alerts, force=force
    )
    errors = [describe_error(record) for record in records if record["kind"] == "error"]
    complete = not (errors or alerts)
    Printer(json).print([{"kind": "report", "file": str(path), "complete": complete}])
    if errors:
        show_error(f"{path} is marked incomplete. {errors[0]}")
        raise typer.Exit(1)


def _with_analyses(records: "list[Record]") -> "list[Record]":
    analyzed = {record.get("file") for record in records if "measures" in record}
    completed = []
    for record in records:
        file = record.get("file")
        if record["kind"] in ("file", "responses") and file and file not in analyzed:
            from cortexmap.analysis.batteries import analyze_all

            completed += [result.to_record() for result in analyze_all(str(file))]
        else:
            completed.append(record)
    return completed
