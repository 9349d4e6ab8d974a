"""`cortexmap reproduce llcnn`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cortexmap.analysis.experiments.llcnn_plan import VARIANTS, Plan
from cortexmap.core import UsageError

from ..console import show_note
from ..options import Jobs, Json, Seed, given, new_app, with_options_of
from ..pipes import Printer

app = new_app()


@app.command("llcnn")
@with_options_of(Plan)
def reproduce_llcnn_command(
    images: Annotated[
        Path | None,
        typer.Argument(help="Holds train/ and val/. With --network, validation images or nothing."),
    ] = None,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="The folder for weights, measures and the report."),
    ] = Path("reproduce-llcnn"),
    network: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VARIANT=FILE",
            help="Use trained networks, and train none. FILE may be llcnn:FILE or bundled. "
            f"Variants: {', '.join(VARIANTS)}.",
        ),
    ] = None,
    seed: Seed = 0,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
    jobs: Jobs = 1,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Test the claims of Qian et al. on laterally connected networks, and redraw their figures.

    Training the six networks takes hours. After an interruption, the same command continues.
    """
    plan = Plan(**given(options))
    networks = {name: spec for name, _, spec in (item.partition("=") for item in network or ())}
    if not all(networks.values()) or len(networks) < len(network or ()):
        raise UsageError("Write --network VARIANT=FILE, once for each variant.")
    from cortexmap.analysis.experiments.llcnn import reproduce_llcnn
    from cortexmap.report import write_report

    done = reproduce_llcnn(
        images,
        output,
        plan=plan,
        networks=networks,
        seed=seed,
        device=device,
        jobs=jobs,
        on_note=show_note,
    )
    printer, records = Printer(as_json), done.to_records()
    printer.print(records if printer.as_json else [*done.errors, done.claims.to_record()])
    title = "Reproducing the LLCNN of Qian et al."
    report = write_report(records, output / "report.html", title=title, force=True)
    show_note(f"The report is in {report}.")
    printer.finish()
