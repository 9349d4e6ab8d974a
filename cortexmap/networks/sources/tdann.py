"""TDANN's VISSL checkpoints (``tdann:FILE``), read with plain torch."""

from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from ...core import CortexmapError
from ..checkpoints import file_sha256, read_checkpoint
from ..network import IMAGENET_STATISTICS, Network
from ..options import NetworkOptions
from .resnet import STAGES, load_resnet

_TRUNK = "base_model."
_NORM_EPSILON = 1e-5


def load(path: str, options: NetworkOptions) -> Network:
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
