"""`cortexmap analyze lesions`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cortexmap.core import UsageError
from cortexmap.networks.options import NetworkOptions

from ..network_options import BatchSize, Classes, Crop, Device, Networks, print_network_analyses
from ..options import Json, Seed, new_app, split_names, with_options_of

app = new_app()


@app.command("lesions")
@with_options_of(NetworkOptions)
def lesions(
    images: Annotated[
        Path,
        typer.Option("--stimuli", "--images", metavar="FOLDER", help="A folder for each class."),
    ],
    networks: Networks = None,
    localizer: Annotated[
        str | None,
        typer.Option(
            metavar="floc|FOLDER",
            help="The images on which the patches are found.",
            show_default="those of --images that are not classified",
        ),
    ] = None,
    contrast: Annotated[
        list[str] | None, typer.Option(metavar="NAME=A,B/C,D", help="As for analyze it.")
    ] = None,
    patches: Annotated[int, typer.Option(help="How many of each category's, strongest first.")] = 1,
    arrange_by: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="First swap the units into order, by these images."),
    ] = None,
    control: Annotated[
        Literal["scattered", "compact"], typer.Option(help="How a random set's units lie.")
    ] = "scattered",
    draws: Annotated[int, typer.Option(help="Random sets for each patch.")] = 19,
    count: Annotated[int, typer.Option(help="How many of the images to classify.")] = 500,
    crop: Crop = False,
    classes: Classes = None,
    device: Device = "auto",
    batch_size: BatchSize = None,
    seed: Seed = 0,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Accuracy by class with each patch silenced, against random sets of as many units.

    It lesions the network's last sheet, or the one that --layers names.

    Example: cortexmap analyze lesions --images imagenette/val | cortexmap report
    """
    if len(split_names(options["layers"])) > 1:
        raise UsageError(f"--layers is {options['layers']}. Name one, and run again for the next.")
    from cortexmap.analysis.lesions import analyze_lesions

    analyze = partial(
        analyze_lesions,
        images=images,
        localizer=localizer,
        contrasts=contrast or (),
        patches=patches,
        arrange_by=arrange_by,
        control=control,
        draws=draws,
        count=count,
        crop=crop,
        classes=classes,
        device=device,
        batch_size=batch_size,
    )
    print_network_analyses(analyze, networks, options, seed=seed, as_json=as_json)
