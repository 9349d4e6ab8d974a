"""TDANN's network: a plain ResNet18 whose blocks' units each have a place on a sheet."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..core import Array
from .llcnn import LLCNN, LLCNNConfig

_JITTER = 0.3
_PUBLISHED_PLACES = 56
"""The image positions a side in the first stage, at the authors' 224 px."""


@dataclass(frozen=True)
class Area:
    """A block's sheet as published. Lengths are in mm of human cortex."""

    stage: int
    side: float
    scale: float
    """The authors trained at a macaque's size, with every length divided by this."""

    @property
    def overlap(self) -> float:
        return 0.1 * 2.0**self.stage

    @property
    def tile(self) -> float:
        """The width that one image position's units cover, which is also a neighborhood's."""
        places = _PUBLISHED_PLACES / 2.0**self.stage
        return self.side / (places - places * self.overlap + self.overlap)


AREAS = {
    "layer1.0": Area(0, 2.4, 0.6),
    "layer1.1": Area(0, 2.4, 0.6),
    "layer2.0": Area(1, 36.75, 1.5),
    "layer2.1": Area(1, 36.75, 1.5),
    "layer3.0": Area(2, 35, 1.75),
    "layer3.1": Area(2, 22.4, 1.4),
    "layer4.0": Area(3, 70, 7),
    "layer4.1": Area(3, 70, 7),
}


def retinotopic_positions(
    area: Area, channels: int, places: int, rng: np.random.Generator
) -> Array:
    """(channels * places * places, 2) in mm: each unit at random in its image position's tile.

    Tiles keep their published width, so a smaller image gives a smaller piece of the sheet.
    """
    corners = np.arange(places) * area.tile * (1 - area.overlap)
    within = rng.uniform(0, area.tile, (channels, places, places, 2))
    tiled = (np.stack(np.meshgrid(corners, corners), axis=-1) + within).reshape(-1, 2)
    jittered = tiled + rng.normal(0, _JITTER, tiled.shape)
    squeeze = np.ptp(tiled, axis=0) / np.ptp(jittered, axis=0)
    positions: Array = (jittered - jittered.min(axis=0)) * squeeze
    return positions


class TDANN(LLCNN):
    """Its positions are buffers, so they are saved and restored with the weights."""

    def __init__(self, config: LLCNNConfig, *, seed: int = 0, **start: float) -> None:
        super().__init__(config, seed=seed, **start)
        rng = np.random.default_rng(seed)
        for name, area in AREAS.items():
            places = math.ceil(config.image_size / 4 / 2**area.stage)
            positions = retinotopic_positions(area, config.widths[area.stage], places, rng)
            self.get_submodule(name).register_buffer("positions", torch.tensor(positions).float())

    @property
    def positions(self) -> dict[str, Tensor]:
        """Each block's (units, 2) in mm, in the order of its flattened output."""
        return {name: self.get_buffer(f"{name}.positions") for name in AREAS}
