"""`cortexmap analyze v1`."""

from functools import partial
from typing import Annotated

import typer

from ..options import Files, Jobs, Json, Scheduler, Seed, Sheets, new_app, split_names

app = new_app()

Topics = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="Only these topics, such as pinwheels.", show_default="all"),
]


@app.command("v1")
def v1(
    files: Files = None,
    sheets: Sheets = None,
    topics: Topics = None,
    seed: Seed = 0,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Measure orientation maps: spacing, pinwheels, fractures, ocular dominance.

    Takes maps or responses to gratings. Filters and scales are chosen from the data, and a measure
    that the data cannot support is withheld with the reason.
    """
    from cortexmap.analysis.v1.battery import analyze_v1, choose_topics

    from ..batch import print_analyses
    from ..pipes import read_inputs

    chosen = choose_topics(split_names(topics) or None)
    print_analyses(
        partial(analyze_v1, seed=seed, topics=chosen),
        read_inputs(files),
        sheets=split_names(sheets),
        as_json=as_json,
        jobs=jobs,
        scheduler=scheduler,
    )
