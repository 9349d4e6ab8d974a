"""`cortexmap analyze it`."""

from functools import partial
from typing import Annotated

import typer

from ..options import Files, Jobs, Json, Scheduler, Seed, Sheets, new_app, split_names

app = new_app()

Contrasts = Annotated[
    list[str] | None,
    typer.Option(
        "--contrast",
        metavar="NAME=A,B/C,D",
        help="Categories A and B against C and D, or against the rest if there is no slash. "
        "Repeat it for more; they replace the usual contrasts.",
        show_default="each category against the rest",
    ),
]
Rate = Annotated[float, typer.Option(help="The false discovery rate among selective units.")]


@app.command("it")
def it(
    files: Files = None,
    contrasts: Contrasts = None,
    fdr: Rate = 0.05,
    sheets: Sheets = None,
    seed: Seed = 0,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Measure category maps: selectivity, patches, streams.

    Takes responses to images. fLoc's folders become five domains, Konkle & Caramazza's four give
    animacy and size, and any other folder is a category of its own.
    """
    from cortexmap.analysis.it import Contrast, analyze_it

    from ..batch import print_analyses
    from ..pipes import read_inputs

    chosen = [Contrast.parse(text) for text in contrasts or ()]
    print_analyses(
        partial(analyze_it, contrasts=chosen, fdr=fdr, seed=seed),
        read_inputs(files),
        sheets=split_names(sheets),
        as_json=as_json,
        jobs=jobs,
        scheduler=scheduler,
    )
