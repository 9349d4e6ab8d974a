"""TDANN: positions swapped by a trained network's tuning, then the relative loss in each block."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ....core import Record
from ....core.swapping import swap_positions
from ....stimuli.gratings import gratings
from ...extraction import record_responses
from ...losses import RelativeLoss
from ...network import Network
from ...probing import with_sheets
from ...tdann import AREAS, TDANN
from ...trained import Trained
from ..recipe import Recipe
from .base import Objective


class TDANNObjective(Objective):
    resnet = TDANN
    network: TDANN

    def __init__(self, recipe: Recipe, classes: tuple[str, ...], seed: int) -> None:
        super().__init__(recipe, classes, seed)
        self._outputs: dict[str, Tensor] = {}
        for name in AREAS:
            self.network.get_submodule(name).register_forward_hook(partial(self._keep, name))

    def _keep(self, name: str, block: nn.Module, _inputs: Any, output: Tensor) -> None:
        if block.training:
            self._outputs[name] = output

    def prepare(self, task_only: Callable[[], Trained], device: torch.device, seed: int) -> None:
        guide = Network(
            name="the task-only network",
            model=task_only().cpu().eval(),
            input_size=self.recipe.image_size,
        )
        shown = gratings(guide.input_size)
        for name, positions in self.network.positions.items():
            start, area = positions.cpu().numpy(), AREAS[name]
            block = with_sheets(guide, [name], tiles=False, positions={name: start})
            tuning = record_responses(block, shown, device=str(device))[name].values[:]
            order = swap_positions(
                tuning, start, neighborhood=area.tile, length_scale=area.scale, seed=seed
            )
            positions.copy_(torch.from_numpy(start[order]))

    def start_epoch(self, epoch: int) -> Record:
        self._losses = {
            name: RelativeLoss(positions / AREAS[name].scale, AREAS[name].tile / AREAS[name].scale)
            for name, positions in self.network.positions.items()
        }
        return {}

    def spatial_loss(self, generator: torch.Generator) -> Tensor:
        each = [
            loss(self._outputs.pop(name), loss.neighborhood(generator))
            for name, loss in self._losses.items()
        ]
        return torch.stack(each).sum()
