"""`cortexmap analyze wiring`."""

from functools import partial
from typing import Annotated, Any

import typer

from cortexmap.networks.options import NetworkOptions

from ..network_options import Device, Networks, print_network_analyses
from ..options import Json, Seed, new_app, with_options_of

app = new_app()


@app.command("wiring")
@with_options_of(NetworkOptions)
def wiring(
    networks: Networks = None,
    stimuli: Annotated[
        list[str] | None,
        typer.Option(
            metavar="gratings|floc|FOLDER",
            help="For the activity-based length. TDANN used photographs.",
            show_default="gratings",
        ),
    ] = None,
    count: Annotated[int, typer.Option(help="How many of the stimuli to draw.")] = 50,
    active_share: Annotated[float, typer.Option(help="The share of units that are active.")] = 0.01,
    radius: Annotated[
        float, typer.Option(help="A fiber's reach, in sheet sides.", show_default="1/7")
    ] = 1 / 7,
    device: Device = "auto",
    seed: Seed = 0,
    as_json: Json = False,
    **options: Any,
) -> None:
    """The length of a network's connections, from its weights and from its activity.

    Lengths are in sheet sides, and chance is the same network with its positions shuffled.
    """
    from cortexmap.networks.wiring import analyze_wiring

    analyze = partial(
        analyze_wiring,
        stimuli=stimuli or "gratings",
        count=count,
        active_share=active_share,
        radius=radius,
        device=device,
    )
    print_network_analyses(analyze, networks, options, seed=seed, as_json=as_json)
