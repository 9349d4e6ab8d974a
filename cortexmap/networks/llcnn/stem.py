"""A first sheet that is wide enough to hold a map, in place of the ResNet's first layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .pooling import NEGLIGIBLE

FILTER_SIZE = 11
STRIDE = 4
"""That of the ResNet's first convolution and max pooling together."""
COMPONENTS = 40
_CPU_IMAGES = 8
"""So few at once that the sheet's activity stays in the cache."""


class StemPooling(nn.Module):
    """The Gaussian mean of each unit's neighbors, on a square sheet along axis 1.

    It pools rows and then columns, as a matrix over so many channels would be slow.
    """

    weights: Tensor
    """(side, side): the weight of each row in each pooled row, and the same for columns."""

    def __init__(self, side: int, sigma: float) -> None:
        super().__init__()
        places = torch.arange(side) / sigma
        weights = torch.exp(-((places[:, None] - places) ** 2) / 2)
        weights[weights < NEGLIGIBLE**0.5] = 0
        self.register_buffer("weights", weights / weights.sum(1, keepdim=True), persistent=False)

    def forward(self, activity: Tensor) -> Tensor:
        return _mix_rows_and_columns(activity, self.weights)

    def folded_into(self, weight: Tensor) -> Tensor:
        """Weights on the unpooled units that give what `weight` does on the pooled ones."""
        return _mix_rows_and_columns(weight, self.weights.T)


def _mix_rows_and_columns(values: Tensor, matrix: Tensor) -> Tensor:
    sheets = values.movedim(1, -1).unflatten(-1, matrix.shape)
    mixed: Tensor = matrix @ (sheets @ matrix.T)
    return mixed.flatten(-2).movedim(-1, 1)


class Stem(nn.Module):
    """`side` x `side` rectified filters, their pooling, and a projection to `outputs` channels.

    Each filter is a weighted sum of a few shared `components`, which saves most of the work.
    A `sigma` of None, for the plain control, leaves the pooling out.
    """

    def __init__(self, side: int, sigma: float | None, outputs: int) -> None:
        super().__init__()
        self.components = nn.Conv2d(3, COMPONENTS, FILTER_SIZE, STRIDE, FILTER_SIZE // 2)
        self.filters = nn.Conv2d(COMPONENTS, side**2, 1)
        self.unpooled = nn.ReLU(inplace=True)
        self.pool = nn.Identity() if sigma is None else StemPooling(side, sigma)
        self.project = nn.Conv2d(side**2, outputs, 1, bias=False)

    def kernels(self) -> Tensor:
        """Each unit's whole filter, as (units, 3, height, width)."""
        return torch.einsum("uk,kchw->uchw", self.filters.weight.flatten(1), self.components.weight)

    def forward(self, images: Tensor) -> Tensor:
        components = self.components(images)
        if any(part._forward_hooks for part in self.children()):
            recorded: Tensor = self.project(self.pool(self.unpooled(self.filters(components))))
            return recorded
        # Where nothing records the sheet, its pooling is done once, on the weights that read it.
        weight: Tensor = self.project.weight
        if isinstance(self.pool, StemPooling):
            weight = self.pool.folded_into(weight)
        parts = components.split(_CPU_IMAGES if images.device.type == "cpu" else len(images))
        return torch.cat([functional.conv2d(self.filters(part).relu_(), weight) for part in parts])
