"""The ResNets of TopoNets (``toponets:FILE``)."""

from pathlib import Path

from ..checkpoints import file_sha256, read_checkpoint, weights_in
from ..network import IMAGENET_STATISTICS, Network
from ..options import NetworkOptions
from .resnet import STAGES, load_resnet


def load(path: str, options: NetworkOptions) -> Network:
    weights = weights_in(read_checkpoint(path))
    model = load_resnet(weights, path)
    # Their loss smooths each convolution's weights, so a block's sum is not the sheet.
    last_blocks = (
        f"{stage}.{len(list(model.get_submodule(stage).children())) - 1}" for stage in STAGES
    )
    return Network(
        name=Path(path).stem,
        model=model,
        statistics=IMAGENET_STATISTICS,
        classifies="fc.weight" in weights,
        usual_layers=tuple(f"{block}.conv2" for block in last_blocks),
        weights_sha256=file_sha256(path),
        notes=("The file does not store its preprocessing; ImageNet's mean and SD were used.",),
    )
