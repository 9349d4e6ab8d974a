"""`cortexmap sample`."""

from pathlib import Path
from typing import Annotated

import typer

from ..options import Force, Json, Seed, new_app

app = new_app()


@app.command("sample")
def sample(
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder.")] = Path("sample"),
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a made-up imaging experiment, to try the tools on.

    It has single trials, their stimuli, a mask of vessels, a table of cells, and the true maps.
    """
    from cortexmap.analysis.sample import write_sample
    from cortexmap.io.folders import files_under

    from ..pipes import Printer

    folder = write_sample(output, seed=seed, force=force)
    Printer(as_json).print([{"kind": "sample", "file": str(folder), "files": files_under(folder)}])
