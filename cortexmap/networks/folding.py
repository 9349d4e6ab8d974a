"""Batch norms folded into the convolutions before them, which saves a pass over each layer."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from .llcnn import PooledConv
from .network import Network
from .sources.resnet import ResidualBlock, ResNet

# Only in our own modules is a norm known to be the sole reader of a convolution.
_PAIRS: dict[type[nn.Module], list[tuple[str, str]]] = {
    PooledConv: [("conv", "bn")],
    ResNet: [("conv1", "bn1")],
    ResidualBlock: [("conv1", "bn1"), ("conv2", "bn2"), ("conv3", "bn3")],
}


@contextmanager
def norms_folded(network: Network) -> Iterator[None]:
    """Fold every pair that is not itself recorded, and put the model back afterwards."""
    modules = network.modules
    recorded = {modules[name] for readout in network.readouts.values() for name in readout.modules}
    with ExitStack() as restore:
        for parent in modules.values():
            for names in _PAIRS.get(type(parent), ()):
                conv, norm = (getattr(parent, name, None) for name in names)
                if recorded & {conv, norm}:
                    continue
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    folded = fuse_conv_bn_eval(conv, norm), nn.Identity()
                    for name, module in zip(names, folded, strict=True):
                        restore.callback(setattr, parent, name, getattr(parent, name))
                        setattr(parent, name, module)
        yield
