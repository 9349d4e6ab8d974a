"""What Miller's two models share: linear Hebbian growth of two competing input populations."""

import itertools
from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from ..core import Array, FeatureMap
from .base import Model, Size, Stage, Steps
from .correlation_drive import Drive

SATURATED = 0.9
FIRST_CHANGE = 0.01
"""The standard deviation of the first step's change, which sets the learning rate."""

_ONE_CELL = (0, 1, 2)


class CorrelationBased(Model):
    """Weights are (population, input row, input column, row, column), inputs counted by offset."""

    step_limit = 2000

    size: Size
    steps: Steps | None = Field(
        default=None,
        description="Time steps. Left out, the run ends once 90% of synapses are saturated.",
    )
    arbor: int
    cross_correlation: float
    weight_limit: float

    @model_validator(mode="after")
    def _arbor_fits(self) -> Self:
        if self.arbor % 2 == 0 or self.arbor > self.size:
            raise ValueError(
                f"--arbor is {self.arbor}. It must be odd, and no more than --size ({self.size})"
            )
        return self

    @abstractmethod
    def arbor_function(self) -> Array:
        """(arbor, arbor): the density of synapses at each offset."""

    @abstractmethod
    def drive(self) -> Drive:
        """The model's interaction and correlation."""

    @abstractmethod
    def read(self, weights: Array) -> FeatureMap:
        """The map of these weights."""

    def constrain(self, change: Array, plastic: Array) -> None:
        """Take from `change` what would alter a cell's total. `plastic` is 0 at frozen synapses."""
        change -= plastic * ratio(change.sum(_ONE_CELL), plastic.sum(_ONE_CELL))

    def memory(self) -> int:
        return (130 * self.arbor**2 + 200) * self.size**2

    def develop(self, rng: np.random.Generator) -> Iterator[Stage]:
        arbor = self.arbor_function().astype(np.float32)[..., None, None]
        total, ceiling = 2 * arbor.sum(), self.weight_limit * arbor
        shape = 2, self.arbor, self.arbor, self.size, self.size
        weights = arbor * (0.8 + 0.4 * rng.random(shape, np.float32))
        weights *= total / weights.sum(_ONE_CELL)
        active = weights > 0
        synapses = np.count_nonzero(active)
        drive, rate = self.drive(), 0.0
        read = partial(self.read, weights)

        for step in itertools.count(1):
            plastic = arbor * active
            change = drive(weights + self.cross_correlation * weights[::-1])
            change *= plastic
            self.constrain(change, plastic)
            if step == 1:
                rate = FIRST_CHANGE / max(float(change[active].std()), 1e-6)
            change *= rate
            weights += change
            _saturate(weights, active, ceiling)
            # Saturation upsets each cell's total, and its active synapses make up for that.
            free = np.multiply(weights, active, out=change)
            missing = ratio(total - weights.sum(_ONE_CELL), free.sum(_ONE_CELL))
            free *= np.clip(missing, -0.2, 0.2)
            weights += free
            _saturate(weights, active, ceiling)
            frozen = 1 - np.count_nonzero(active) / synapses
            shortfall = f"{frozen:.0%} of synapses are saturated, of {SATURATED:.0%}"
            yield Stage(step, read, shortfall if frozen < SATURATED else None)


def dominance(weights: Array) -> Array:
    """The first population's excess over the second, as a share of each cell's total."""
    first, second = weights.sum(axis=(1, 2))
    return ratio(first - second, first + second)


def ratio(part: Array, whole: Array) -> Array:
    """0 where the whole is 0."""
    return np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)


def _saturate(weights: Array, active: Array, ceiling: Array) -> None:
    """A synapse that reaches either limit stays there."""
    np.maximum(weights, 0, out=weights)
    np.minimum(weights, ceiling, out=weights)
    active &= (weights > 0) & (weights < ceiling)
