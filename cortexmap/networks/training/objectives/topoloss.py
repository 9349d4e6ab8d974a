"""TopoLoss: the mean of its loss over the convolutions that make the sheets."""

import torch
from torch import Tensor

from ...llcnn import LLCNN
from ...losses import TopoLoss
from .base import Objective


class TopoLossObjective(Objective):
    network: LLCNN

    def spatial_loss(self, generator: torch.Generator) -> Tensor:
        layers = (name for stack in self.network.sheets().values() for name in stack.modules)
        weights = [self.network.get_parameter(f"{name}.conv.weight") for name in layers]
        loss: Tensor = TopoLoss(self.recipe.shrink)(weights)
        return loss
