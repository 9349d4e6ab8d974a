"""`cortexmap analyze robustness`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cortexmap.core import UsageError
from cortexmap.networks.options import NetworkOptions

from ..console import show_note
from ..network_options import BatchSize, Classes, Crop, Device, Networks, print_network_analyses
from ..options import Json, Seed, new_app, split_names, with_options_of

app = new_app()


@app.command("robustness")
@with_options_of(NetworkOptions, skip=("layers", "layout", "axes"))
def robustness(
    images: Annotated[
        Path,
        typer.Option("--stimuli", "--images", metavar="FOLDER", help="A folder for each class."),
    ],
    networks: Networks = None,
    epsilon: Annotated[
        float,
        typer.Option(
            "--epsilon", "--eps", help="The budget, for pixels from 0 to 1. 0 is no attack."
        ),
    ] = 1.0,
    curve: Annotated[
        str | None, typer.Option(metavar="A,B", help="Further budgets, for a curve over ε.")
    ] = None,
    norm: Annotated[Literal["L2", "Linf"], typer.Option(help="The budget's norm.")] = "L2",
    quick: Annotated[bool, typer.Option("--quick", help="APGD alone: an upper bound.")] = False,
    steps: Annotated[int, typer.Option(help="The steps of --quick.")] = 100,
    count: Annotated[int, typer.Option(help="How many of the images to draw.")] = 500,
    crop: Crop = False,
    classes: Classes = None,
    device: Device = "auto",
    batch_size: BatchSize = None,
    seed: Seed = 0,
    as_json: Json = False,
    **options: Any,
) -> None:
    """A network's accuracy on clean images and under AutoAttack.

    Example: cortexmap analyze robustness --stimuli imagenette/val --quick --curve 0.25,0.5,2
    """
    try:
        budgets = [float(text) for text in split_names(curve)]
    except ValueError:
        raise UsageError(f"--curve is {curve!r}. Give numbers, such as 0.25,0.5,2.") from None
    from cortexmap.networks.robustness import analyze_robustness

    if not quick and any([epsilon, *budgets]):
        show_note(
            "Standard AutoAttack takes about 7,000 passes for each image that withstands it. "
            "On a CPU, start with --quick or a small --count."
        )
    analyze = partial(
        analyze_robustness,
        images=images,
        epsilon=epsilon,
        curve=budgets,
        norm=norm,
        quick=quick,
        steps=steps,
        count=count,
        crop=crop,
        classes=classes,
        device=device,
        batch_size=batch_size,
    )
    options["sheets"] = False
    print_network_analyses(analyze, networks, options, seed=seed, as_json=as_json)
