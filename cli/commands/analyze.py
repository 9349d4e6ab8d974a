"""`cortexmap analyze NAME`: one command for each registered battery."""

from functools import partial
from typing import Annotated, Any

import typer

from cortexmap.analysis.batteries import BATTERIES, Battery

from ..options import (
    Files,
    Jobs,
    Json,
    Scheduler,
    Seed,
    Sheets,
    given,
    new_app,
    split_names,
    with_options_of,
)
from . import COMMANDS, in_module, lazy_group, plugin_summary

NETWORK_ANALYSES = ("wiring", "robustness", "lesions")
_SUMMARIES = {
    "v1": "Orientation maps: spacing, pinwheels, fractures, ocular dominance.",
    "it": "Category maps: selectivity, patches, streams.",
    "wiring": "The length of a network's connections.",
    "robustness": "A network's accuracy under adversarial attack.",
    "lesions": "A network's accuracy by class without each patch.",
}
"""So that the list of commands need not import them. Any other battery shows its description."""


def _command_of(battery: Battery) -> typer.Typer:
    app = new_app()

    @app.command(
        battery.name, help=battery.description, epilog=f"Topics: {', '.join(battery.all_topics)}."
    )
    @with_options_of(battery.options)
    def command(
        files: Files = None,
        sheets: Sheets = None,
        topics: Annotated[
            str | None, typer.Option(metavar="A,B", help="Only these topics.", show_default="all")
        ] = None,
        seed: Seed = 0,
        jobs: Jobs = 1,
        scheduler: Scheduler = None,
        as_json: Json = False,
        **options: Any,
    ) -> None:
        from cortexmap.analysis.files import tasks_in

        from ..pipes import Printer, print_tasks, read_inputs

        # A wrong call is refused before any input is awaited.
        chosen = battery.choose_topics(split_names(topics)) or None
        battery.options(**given(options))
        inputs = read_inputs(files)
        tasks = tasks_in(inputs.records, sheets=split_names(sheets))
        printer = Printer(as_json)
        errors = [record for record in inputs.records if record["kind"] == "error"]
        printer.print(errors, more=bool(tasks) or inputs.cut_short)
        print_tasks(
            partial(_analyze, battery.name, seed=seed, topics=chosen, **given(options)),
            tasks,
            printer,
            description="Analyzing",
            jobs=jobs,
            scheduler=scheduler,
            more=inputs.cut_short,
        )
        printer.finish()

    return app


def _analyze(name: str, /, *arguments: Any, **options: Any) -> Any:
    """Workers are sent the battery's name, and look it up for themselves."""
    return BATTERIES[name](*arguments, **options)


def _summary(name: str) -> str:
    return _SUMMARIES.get(name) or plugin_summary(BATTERIES, name) or BATTERIES[name].description


def _load(name: str) -> typer.Typer:
    if name in NETWORK_ANALYSES:
        return in_module(f"analyze_{name}")
    return _command_of(BATTERIES[name])


app = lazy_group([*BATTERIES, *NETWORK_ANALYSES], _summary, _load, help=COMMANDS["analyze"])
