"""Topographic networks in files: ours, and ``llcnn:``, ``tdann:`` and ``toponets:`` checkpoints."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from ...core import CortexmapError, UsageError
from ...io import PathLike
from ..all_tnn import LAYERS, AllTNN
from ..checkpoints import choose_weights, file_sha256, read_checkpoint
from ..llcnn import LLCNN, bundled_path, load_published
from ..network import IMAGENET_STATISTICS, Network
from ..options import NetworkOptions
from ..tdann import TDANN
from ..trained import Trained, load_trained, source_of_weights
from .resnet import STAGES, load_resnet

_TRUNK = "base_model."
_NORM_EPSILON = 1e-5


def load_ours(path: PathLike | None) -> Network:
    file = path or bundled_path()
    network = from_trained(load_trained(file), Path(file).stem)
    if path:  # The bundled network is no member of a user's series.
        run = source_of_weights(path)
        parameters = {**network.parameters, **run["parameters"]}
        network = replace(network, labels=run["labels"], parameters=parameters)
    return replace(network, weights_sha256=file_sha256(file))


def load_llcnn_authors(path: str, options: NetworkOptions) -> Network:
    model = load_published(path, kernel=options.kernel or "gaussian", range=options.range)
    notes: tuple[str, ...] = ()
    if options.kernel is None or options.range is None:
        notes = (
            f"The checkpoint does not store its pooling, so kernel {model.config.kernel} and range "
            f"{model.config.final_range} were used. If it had others, give `kernel=` and `range=`.",
        )
    network = from_trained(model, Path(path).stem)
    return replace(network, weights_sha256=file_sha256(path), notes=notes)


def from_trained(model: Trained, name: str) -> Network:
    config = model.config
    network = Network(name=name, model=model, input_size=config.image_size, classes=config.classes)
    if isinstance(model, AllTNN):
        return replace(network, usual_layers=LAYERS, tiled=True)
    if isinstance(model, TDANN):
        positions = {layer: item.cpu().numpy() for layer, item in model.positions.items()}
        return replace(network, usual_layers=tuple(positions), positions=positions)
    stacks = model.sheets()
    return replace(
        network,
        usual_layers=tuple(stacks),
        stacks=stacks,
        parameters={"kernel": config.kernel, "range": config.final_range},
    )


def unpooled(network: Network) -> Network:
    if not isinstance(network.model, LLCNN) or network.positions:
        raise UsageError(f"`unpooled=True` is for an LLCNN, which {network.name} is not.")
    stacks = network.model.sheets(unpooled=True)
    return replace(network, name=f"{network.name} (unpooled)", stacks=stacks)


def load_tdann(path: str, options: NetworkOptions) -> Network:
    """One of TDANN's VISSL checkpoints, read with plain torch."""
    checkpoint = read_checkpoint(path)
    try:
        parts = checkpoint["classy_state_dict"]["base_model"]["model"]
        # The trunk lists its layers twice, and its own classifier is never trained.
        weights = {
            key.removeprefix(_TRUNK): tensor
            for key, tensor in parts["trunk"].items()
            if key.startswith(_TRUNK) and not key.startswith(f"{_TRUNK}fc.")
        }
        weights |= _classifier(parts.get("heads") or {})
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise CortexmapError(
            f"{path} has no trunk under classy_state_dict, so it is not a TDANN checkpoint. "
            "Check the prefix before the file's name."
        ) from error
    return Network(
        name=Path(path).stem,
        model=load_resnet(weights, path),
        statistics=IMAGENET_STATISTICS,
        classifies="fc.weight" in weights,
        needs_positions=True,
        usual_layers=tuple(f"{stage}.{block}" for stage in STAGES for block in (0, 1)),
        weights_sha256=file_sha256(path),
    )


def _classifier(heads: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A linear head as one layer. SimCLR's projection head, which has two, classifies nothing."""
    if set(heads) == {"0.clf.0.weight", "0.clf.0.bias"}:
        return {"fc.weight": heads["0.clf.0.weight"], "fc.bias": heads["0.clf.0.bias"]}
    layers = {key for key in heads if not key.startswith("0.channel_bn.")}
    if layers != {"0.clf.clf.0.weight", "0.clf.clf.0.bias"}:
        return {}
    # A linear evaluation puts a batch norm first, which folds into the weights.
    gain, shift, mean, variance = (
        heads[f"0.channel_bn.{name}"] for name in ("weight", "bias", "running_mean", "running_var")
    )
    scale, weight = gain / (variance + _NORM_EPSILON).sqrt(), heads["0.clf.clf.0.weight"]
    bias = heads["0.clf.clf.0.bias"] + weight @ (shift - mean * scale)
    return {"fc.weight": weight * scale, "fc.bias": bias}


def load_toponets(path: str, options: NetworkOptions) -> Network:
    chosen = choose_weights(path, {"layer1.0.bn1.weight"}, options.weights_key)
    weights = chosen.weights
    model = load_resnet(weights, path)
    # Their loss smooths each convolution's weights, so a block's sum is not the sheet.
    last_blocks = (
        f"{stage}.{len(list(model.get_submodule(stage).children())) - 1}" for stage in STAGES
    )
    assumed = "The file does not store its preprocessing; ImageNet's mean and SD were used."
    return Network(
        name=Path(path).stem,
        model=model,
        statistics=IMAGENET_STATISTICS,
        classifies="fc.weight" in weights,
        usual_layers=tuple(f"{block}.conv2" for block in last_blocks),
        weights_sha256=file_sha256(path),
        notes=chosen.notes + (() if options.statistics else (assumed,)),
    )
