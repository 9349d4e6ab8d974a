"""What the trainer asks of an objective. As it stands here it is ``none``: the task alone."""

from collections.abc import Callable

import torch
from torch import Tensor

from ....core import Record
from ...llcnn import LLCNN, LLCNNConfig
from ...trained import Trained
from ..recipe import Recipe

_PIXEL_MEAN, _PIXEL_STD = 0.45, 0.25


def network_config(recipe: Recipe, classes: tuple[str, ...]) -> LLCNNConfig:
    """The network that `recipe` trains, at its final range."""
    return LLCNNConfig(
        kernel=recipe.kernel,
        range=None if recipe.kernel == "none" else recipe.range,
        continuous_padding=recipe.continuous_padding,
        centered=recipe.centered,
        widths=recipe.stage_widths,
        stem_side=recipe.stem_side,
        stem_range=recipe.stem_range,
        class_count=len(classes),
        classes=classes,
        image_size=recipe.image_size,
        input_mean=_PIXEL_MEAN if recipe.standardize else 0,
        input_std=_PIXEL_STD if recipe.standardize else 1,
    )


class Objective:
    """A network, and what is added to its cross-entropy."""

    resnet: type[LLCNN] = LLCNN

    def __init__(self, recipe: Recipe, classes: tuple[str, ...], seed: int) -> None:
        self.recipe = recipe
        self.network = self.build(network_config(recipe, classes), seed)

    def build(self, config: LLCNNConfig, seed: int) -> Trained:
        gain, bias = self.recipe.residual_gain, self.recipe.norm_bias
        return self.resnet(config, seed=seed, residual_gain=gain, norm_bias=bias)

    def prepare(self, task_only: Callable[[], Trained], device: torch.device, seed: int) -> None:
        """Once, before a new network's first epoch. `task_only` gives one trained on the task."""

    def start_epoch(self, epoch: int) -> Record:
        """Set up `epoch`, counted from 0, and return what its record should say of that."""
        return {}

    def spatial_loss(self, generator: torch.Generator) -> Tensor | None:
        """After a forward pass, the term that the recipe's strength multiplies."""
        return None
