"""`cortexmap simulate MODEL`: one command for each registered model."""

from typing import Annotated, Any

import typer

from cortexmap.analysis.ranges import parse_values
from cortexmap.core import Record, UsageError
from cortexmap.models import MODELS, Model

from ..console import progress_bar
from ..options import Force, Jobs, Json, Scheduler, given, new_app, with_options_of

app = new_app()

_SWEEPS = (
    "Any parameter takes a list (8,12,16), whole numbers (8-16) or start:stop:step "
    "(0.1:0.5:0.1), and every combination is run."
)


@app.callback(no_args_is_help=True, subcommand_metavar="MODEL")
def _simulate() -> None:
    """Grow a map with one of the classical models. `simulate MODEL --help` lists its options."""


def _add_command(model: type[Model]) -> None:
    @app.command(model.name, help=model.__doc__, epilog=_SWEEPS)
    @with_options_of(model, as_text=True)
    def command(
        seed: Annotated[
            int | None, typer.Option(help="Seeds every random choice.", show_default="0")
        ] = None,
        seeds: Annotated[
            str | None, typer.Option(metavar="0-19", help="One run for each of these seeds.")
        ] = None,
        snapshots: Annotated[
            int, typer.Option(metavar="N", help="Also keep the map at N steps along the way.")
        ] = 0,
        output: Annotated[
            str | None,
            typer.Option(
                "--output",
                "-o",
                metavar="PATH",
                help="The file, or with --seeds or lists a folder.",
                show_default="a new name",
            ),
        ] = None,
        resume: Annotated[
            bool, typer.Option("--resume", help="Keep finished runs with the same parameters.")
        ] = False,
        force: Force = False,
        jobs: Jobs = 1,
        scheduler: Scheduler = None,
        json: Json = False,
        **options: Any,
    ) -> None:
        from cortexmap.analysis.sweeps import check_room, perform, plan_runs

        from ..batch import print_runs
        from ..pipes import Printer

        if seed is not None and seeds is not None:
            raise UsageError("Both --seed and --seeds were given. Give one.")
        parameters = {
            name: parse_values(text, "--" + name.replace("_", "-"))
            if isinstance(text, str)
            else text
            for name, text in given(options).items()
        }
        name = output or ""
        runs = plan_runs(
            model.name,
            parameters,
            [seed or 0] if seeds is None else parse_values(seeds, "--seeds"),
            output=output,
            snapshots=snapshots,
            resume=resume,
            force=force,
            lone_file=name.endswith(".h5") or (seeds is None and not name.endswith("/")),
        )
        check_room(runs, jobs=jobs, scheduler=scheduler)
        # Workers cannot draw on this terminal.
        in_process = scheduler is None and (jobs == 1 or len(runs) == 1)
        printer = Printer(json)
        own_bar = in_process and (len(runs) == 1 or not printer.as_json)

        def work(run: Any) -> list[Record]:
            if not own_bar:
                return [perform(run)]
            with progress_bar(run.file.name) as progress:
                return [perform(run, progress)]

        print_runs(
            work,
            runs,
            printer,
            name_of=lambda run: str(run.file),
            description="Simulating",
            jobs=jobs,
            scheduler=scheduler,
        )
        printer.finish()


for _model in MODELS.values():
    _add_command(_model)
