"""All-TNN: the sum of the neighbor loss over six locally connected layers."""

import torch
from torch import Tensor

from ...all_tnn import AllTNN, LocallyConnected
from ...llcnn import LLCNNConfig
from ...losses import NeighborLoss
from .base import Objective


class AllTNNObjective(Objective):
    def build(self, config: LLCNNConfig, seed: int) -> AllTNN:
        return AllTNN(config, seed=seed)

    def spatial_loss(self, generator: torch.Generator) -> Tensor:
        layers = (part for part in self.network.modules() if isinstance(part, LocallyConnected))
        return torch.stack([NeighborLoss()(layer.weight, layer.bias) for layer in layers]).sum()
