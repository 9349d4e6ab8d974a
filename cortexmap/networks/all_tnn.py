"""All-TNN's network: six locally connected layers, in which no two units share weights."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core import UsageError
from .devices import seeded
from .llcnn import LLCNNConfig

LAYERS = tuple(f"layer{number}" for number in range(1, 7))
UNPADDED_SIZE = 150
"""The authors' images, which are the smallest that their unpadded layers fit."""
MAX_WEIGHTS = 2**29
"""In a layer. Training takes about 30 bytes for each."""
_POOLED = LAYERS[::2]


class LocallyConnected(nn.Module):
    """A convolution with weights of its own at each position of square images.

    ``weight`` is (rows, columns, outputs, size * size * inputs), and ``bias`` (rows, columns,
    outputs). It takes and gives (batch, channels, height, width).

    Parameters
    ----------
    inputs, outputs : int
        The channels.
    side : int
        The input's height and width.
    size, stride, padding : int
        As in a convolution.
    """

    def __init__(
        self, inputs: int, outputs: int, side: int, size: int, *, stride: int = 1, padding: int = 0
    ) -> None:
        super().__init__()
        self.size, self.stride, self.padding = size, stride, padding
        self.side = (side + 2 * padding - size) // stride + 1
        if (count := self.side**2 * outputs * size**2 * inputs) > MAX_WEIGHTS:
            raise UsageError(
                f"A locally connected layer would have {count:,} weights, and the limit is "
                f"{MAX_WEIGHTS:,}. Use smaller images or fewer channels."
            )
        self.weight = nn.Parameter(torch.empty(self.side, self.side, outputs, size**2 * inputs))
        self.bias = nn.Parameter(torch.empty(self.side, self.side, outputs))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(self.weight.shape[3])
        nn.init.uniform_(self.weight, -bound, bound)
        nn.init.zeros_(self.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        # With the batch last in memory, the windows are gathered from whole rows.
        padded = functional.pad(inputs.permute(2, 3, 1, 0), (0, 0, 0, 0, *[self.padding] * 4))
        places = torch.arange(len(padded) ** 2, device=inputs.device).view(len(padded), -1)
        windows = places.unfold(0, self.size, self.stride).unfold(1, self.size, self.stride)
        patches = padded.flatten(0, 1).contiguous().index_select(0, windows.flatten())
        weight, bias = self.weight.flatten(0, 1), self.bias.flatten(0, 1)[..., None]
        drive: Tensor = torch.baddbmm(bias, weight, patches.view(len(weight), -1, len(inputs)))
        return drive.view(self.side, self.side, -1, len(inputs)).permute(3, 2, 0, 1)


class _Layer(nn.Module):
    def __init__(self, local: LocallyConnected) -> None:
        super().__init__()
        self.local = local

    def forward(self, inputs: Tensor) -> Tensor:
        drive = self.local(inputs).permute(2, 3, 1, 0)
        # With units as rows and images as columns, a batch norm is the layer norm.
        normalized = functional.batch_norm(drive.flatten(0, 2), None, None, training=True)
        return normalized.relu_().view_as(drive).permute(3, 2, 0, 1)


def _max_pooled(hidden: Tensor) -> Tensor:
    """Images and channels go as one axis, which keeps the batch last in memory."""
    joined = hidden.permute(2, 3, 1, 0).flatten(2)[None].permute(0, 3, 1, 2)
    pooled = functional.max_pool2d(joined, 2, ceil_mode=True)[0]
    return pooled.reshape(-1, len(hidden), *pooled.shape[1:]).transpose(0, 1)


class AllTNN(nn.Module):
    """(batch, 3, size, size) in [0, 1] to logits, at the `config`'s image size alone.

    Four widths a, b, c, d give layers of a, b, b, c, c and d channels.
    """

    def __init__(self, config: LLCNNConfig, *, seed: int = 0) -> None:
        super().__init__()
        self.config = config
        a, b, c, d = config.widths
        inputs, side, padding = 3, config.image_size, int(config.image_size < UNPADDED_SIZE)
        with seeded(seed):
            for name, outputs in zip(LAYERS, (a, b, b, c, c, d), strict=True):
                if name == LAYERS[0]:
                    local = LocallyConnected(inputs, outputs, side, 7, stride=3)
                elif name == LAYERS[-1]:
                    local = LocallyConnected(inputs, outputs, side, min(side, 3))
                else:
                    local = LocallyConnected(inputs, outputs, side, 3, padding=padding)
                self.add_module(name, _Layer(local))
                inputs, side = outputs, math.ceil(local.side / 2) if name in _POOLED else local.side
            self.fc = nn.Linear(inputs * side**2, config.class_count)

    def forward(self, images: Tensor) -> Tensor:
        size = self.config.image_size
        if images.shape[2:] != (size, size):
            raise ValueError(f"a locally connected network takes only its own {size} px")
        hidden = (images - self.config.input_mean) / self.config.input_std
        for name in LAYERS:
            hidden = self.get_submodule(name)(hidden)
            if name in _POOLED:
                hidden = _max_pooled(hidden)
        logits: Tensor = self.fc(hidden.flatten(1))
        return logits
