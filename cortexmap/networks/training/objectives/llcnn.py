"""LLCNN: no loss of its own, but pooling over a range that shrinks."""

from ....core import Record
from ...llcnn import LLCNN
from .base import Objective


class LLCNNObjective(Objective):
    network: LLCNN

    def start_epoch(self, epoch: int) -> Record:
        self.network.set_range(self.recipe.range_at(epoch))
        return {"range": self.recipe.range_at(epoch)}
