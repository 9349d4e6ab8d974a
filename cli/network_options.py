"""What the commands that run a network share."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from cortexmap.core import Record, Result
from cortexmap.networks.options import NETWORK_HELP

from .console import progress_bar
from .options import given

Device = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
BatchSize = Annotated[
    int | None, typer.Option(min=1, help="Images at once.", show_default="by device and size")
]
Crop = Annotated[
    bool, typer.Option("--crop", help="Crop the center, as validation does, and do not pad.")
]
Classes = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Lines of 'FOLDER INDEX', if the network has no names."),
]
Networks = Annotated[
    list[str] | None,
    typer.Argument(metavar="[NETWORK]...", help=NETWORK_HELP, show_default="the bundled LLCNN"),
]


def print_network_analyses(
    analyze: Callable[..., Result],
    specs: list[str] | None,
    options: dict[str, Any],
    *,
    seed: int,
    as_json: bool,
) -> None:
    """Load each network, call ``analyze(network, seed=, progress=)`` and print its record."""
    from cortexmap.networks.sources import load_network

    from .pipes import Printer, print_runs

    chosen: list[str | None] = [*specs] if specs else [None]

    def work(spec: str | None) -> list[Record]:
        # A user's model may print, and stdout carries the records.
        with redirect_stdout(sys.stderr):
            network = load_network(spec, seed=seed, **given(options))
            with progress_bar(network.name) as progress:
                result = analyze(network, seed=seed, progress=progress)
        # Several files may share a stem, such as weights.safetensors in two folders.
        return [result.to_record() | ({"sheet": spec} if len(chosen) > 1 else {})]

    printer = Printer(as_json)
    print_runs(work, chosen, printer, name_of=lambda spec: spec, description="Networks")
    printer.finish()
