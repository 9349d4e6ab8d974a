"""From a NETWORK argument to a probed `Network`. A new source is one entry of `SOURCES`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from torch import nn

from ...core import CortexmapError, Record, UsageError, plain
from ...core.layouts import Axes
from ...core.registry import Registry
from ...io import PathLike
from ...io.foreign.positions import read_positions
from ...io.paths import paths_in, require_file
from ..llcnn.pooling import PoolingKernel
from ..network import Network
from ..options import NETWORK_HELP, NetworkOptions
from ..probing import Probe, with_sheets
from ..untrained import untrained_copy
from . import hub, published, python

SOURCES: Registry[Callable[[str, NetworkOptions], Network]] = Registry(
    "cortexmap.sources",
    "network source",
    {
        "llcnn": published.load_llcnn_authors,
        "tdann": published.load_tdann,
        "toponets": published.load_toponets,
        "hf": hub.load,
        "python": python.load,
    },
)
_IN_FILES = ("llcnn", "tdann", "toponets")
_ONLY_FOR = {
    "kernel": ("llcnn",),
    "range": ("llcnn",),
    "weights_key": ("python", "toponets"),
    "drop": ("python",),
    "normalize": ("python",),
}


def load_network(
    spec: PathLike | nn.Module | None = None,
    *,
    layers: str | Sequence[str] | None = None,
    layout: Literal["channels", "tiles"] | None = None,
    axes: Axes | None = None,
    positions: PathLike | None = None,
    size: int | None = None,
    kernel: PoolingKernel | None = None,
    range: float | None = None,
    weights: PathLike | None = None,
    weights_key: str | None = None,
    drop: str | Sequence[str] | None = None,
    normalize: Literal["none", "imagenet", "clip"] | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    unpooled: bool = False,
    untrained: bool = False,
    seed: int = 0,
    sheets: bool = True,
) -> Network:
    """A network on the CPU, in evaluation mode, with its sheets laid out.

    Parameters
    ----------
    spec : str, path or torch.nn.Module, optional
        A file that `train` wrote, a prefixed name such as ``hf:timm/resnet18.a1_in1k``, or a model.
        Left out, the bundled network.
    layers : str or sequence of str, optional
        The modules to record, if not the network's usual ones. ``"IT@2"`` is the second run of
        a module that runs several times.
    layout : {"channels", "tiles"}, optional
        A grid of channels, each averaged over the image (the default), or such a grid at every
        image position.
    axes : {"bchw", "bhwc", "bhw", "btc", "tbc", "bct"}, optional
        The order of batch, channels, height, width and tokens in the layers' outputs, where that
        cannot be found. "bhw" is a sheet as it is.
    positions : path, optional
        A folder with each layer's unit positions in mm, or one such file.
    size : int, optional
        The input's side in pixels, if not the network's own.
    kernel, range : optional
        For ``llcnn:`` files, which do not store their pooling: see `KernelPooling`.
    weights : path, optional
        A state dict to load into your own model. For a network in a file, another such file.
    weights_key : str, optional
        Which of a checkpoint's sets of weights to take, such as "teacher" or "state_dict_ema".
    drop : str or sequence of str, optional
        Modules whose weights are left out, such as a spare head.
    normalize : {"none", "imagenet", "clip"}, optional
        Whether your own model gets pixels in [0, 1], or standardized ones.
    mean, std : float or three floats, optional
        Standardize pixels in [0, 1] with these, in place of the network's own.
    unpooled : bool
        Record an LLCNN's sheets before their pooling, where all smoothness is learned.
    untrained : bool
        Give the control: the same architecture with fresh weights.
    seed : int
        Draws the control's weights.
    sheets : bool
        False lays out no sheet, which is enough for attacks.

    Returns
    -------
    Network
        For `extract`, `record_responses`, `analyze_wiring` and `analyze_robustness`.
    """
    given = dict(locals())
    chosen = NetworkOptions(**{name: given[name] for name in NetworkOptions.model_fields})
    if not isinstance(spec, str | os.PathLike | nn.Module | None):
        raise UsageError(
            f"The network is a {type(spec).__name__}. Give a torch model, or one of: {NETWORK_HELP}"
        )
    if chosen.layout and chosen.positions:
        raise UsageError("`layout=` and `positions=` both say where units lie. Give only one.")
    statistics = chosen.statistics
    network = _open(spec, chosen)
    if chosen.unpooled:
        network = published.unpooled(network)
    network.model.cpu().float().eval()
    placed = read_positions(chosen.positions, chosen.layer_names)
    network = replace(
        network,
        input_size=chosen.size or network.input_size,
        statistics=statistics or network.statistics,
        parameters={**chosen.model_dump(exclude_defaults=True), **network.parameters},
        notes=(*network.notes, *placed.notes),
        files=(*network.files, *_files_named(spec, chosen)),
    )
    if not sheets:
        Probe(network)
    elif network.needs_positions and not (chosen.positions or chosen.layout):
        raise UsageError(
            f"{spec} does not say where its units lie. Give `positions=`, with the files "
            "(layer2.0.npz and so on) that it was trained with."
        )
    else:
        tiles = chosen.layout == "tiles" if chosen.layout else network.tiled
        by_layer = placed.by_layer if chosen.positions or chosen.layout else network.positions
        network = with_sheets(
            network, chosen.layer_names, tiles=tiles, positions=by_layer, axes=chosen.axes
        )
    return untrained_copy(network, seed=seed) if chosen.untrained else network


def describe_network(
    spec: PathLike | nn.Module | None = None,
    *,
    layers: str | Sequence[str] | None = None,
    layout: Literal["channels", "tiles"] | None = None,
    axes: Axes | None = None,
    positions: PathLike | None = None,
    size: int | None = None,
    kernel: PoolingKernel | None = None,
    range: float | None = None,
    weights: PathLike | None = None,
    weights_key: str | None = None,
    drop: str | Sequence[str] | None = None,
    normalize: Literal["none", "imagenet", "clip"] | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    unpooled: bool = False,
    untrained: bool = False,
    seed: int = 0,
) -> Record:
    """List a network's sheets and its preprocessing.

    Parameters
    ----------
    spec : str, path or torch.nn.Module, optional
        A file that `train` wrote, a prefixed name such as ``hf:timm/resnet18.a1_in1k``, or a model.
        Left out, the bundled network.
    layers, layout, axes, positions, size, kernel, range, weights, weights_key, drop
        As for `load_network`.
    normalize, mean, std, unpooled, untrained, seed
        Likewise.

    Returns
    -------
    dict
        A record of kind ``network``.
    """
    options: dict[str, Any] = {name: value for name, value in locals().items() if name != "spec"}
    notes = []
    is_tdann = not isinstance(spec, nn.Module) and _prefix(spec or "") == "tdann"
    if is_tdann and not (positions or layout):
        options["layout"] = "tiles"
        notes.append("The units are listed as tiles. Their true places need `positions=`.")
    network = load_network(spec, **options)
    mean, deviation = network.statistics or (None, None)
    sheets = [
        {
            "name": name,
            "shape": list(readout.sheet.shape),
            "units": readout.sheet.size,
            "layout": readout.layout,
            "axes": readout.axes,
            "length_unit": readout.sheet.length_unit,
            "lateral_range": readout.sheet.lateral_range,
            "modules": list(readout.modules),
        }
        for name, readout in network.readouts.items()
    ]
    record: Record = plain(
        {
            "kind": "network",
            "source": network.provenance().to_record(),
            "weights": sum(weight.numel() for weight in network.model.parameters()),
            "input_size": network.input_size,
            "input_mean": mean,
            "input_std": deviation,
            "sheets": sheets,
            "notes": [*network.notes, *notes],
        }
    )
    return record


def _files_named(spec: object, options: NetworkOptions) -> list[Path]:
    named = [Path(name).absolute() for name in paths_in([spec, options.model_dump()])]
    folders = [folder for folder in map(Path, paths_in(options.positions)) if folder.is_dir()]
    return [*named, *(file.absolute() for folder in folders for file in folder.glob("*.npz"))]


def _prefix(spec: PathLike) -> str | None:
    prefix, colon, _ = os.fspath(spec).partition(":")
    return prefix if colon else None


def _open(spec: PathLike | nn.Module | None, options: NetworkOptions) -> Network:
    prefix = "python" if isinstance(spec, nn.Module) else _prefix(spec or "")
    if options.weights is not None and prefix != "python":
        if prefix not in (None, *_IN_FILES):
            raise UsageError(f"`weights=` does not apply to a {prefix}: network. Leave it out.")
        if isinstance(spec, str | os.PathLike) and not prefix:
            require_file(spec)  # It may be a misspelled checkpoint.
        spec = f"{prefix}:{options.weights}" if prefix else options.weights
    for option, sources in _ONLY_FOR.items():
        if getattr(options, option) is not None and prefix not in sources:
            source = ": or ".join(sources)
            raise UsageError(f"`{option}=` applies only to a {source}: network. Leave it out.")
    if isinstance(spec, nn.Module):
        return python.wrap(spec, type(spec).__name__, options)
    if spec is None:
        return published.load_ours(None)
    if prefix and prefix in SOURCES:
        if not (rest := os.fspath(spec).partition(":")[2]):
            raise UsageError(f"Nothing follows {spec!r}. A network is one of: {NETWORK_HELP}")
        # A shell does not expand a tilde that follows a colon.
        return _from_source(prefix, os.path.expanduser(rest), options)  # noqa: PTH111
    if Path(spec).is_dir():
        raise UsageError(
            f"{spec} is a folder. Give images as `stimuli=`. A network is one of: {NETWORK_HELP}"
        )
    if not Path(spec).exists():
        failure = UsageError if prefix else CortexmapError
        raise failure(f"{spec} does not exist. A network is one of: {NETWORK_HELP}")
    return published.load_ours(spec)


def _from_source(prefix: str, target: str, options: NetworkOptions) -> Network:
    try:
        network = SOURCES[prefix](target, options)
        if not isinstance(network, Network):
            raise TypeError(f"it gave a {type(network).__name__}, and a Network is needed")
    except Exception as error:
        if isinstance(error, CortexmapError | OSError) or not SOURCES.package_of(prefix):
            raise
        raise SOURCES.failure(prefix, error) from error
    return network
