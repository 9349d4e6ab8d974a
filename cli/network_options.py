"""What the commands that run a network share."""

from typing import Annotated

import typer

Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
BatchSize = Annotated[
    int | None, typer.Option(min=1, help="Images at once.", show_default="by device and size")
]
