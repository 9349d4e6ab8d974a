"""The ways to make a network topographic. A new one is a file here, and a name in `Recipe`."""

from .all_tnn import AllTNNObjective
from .base import Objective
from .llcnn import LLCNNObjective
from .tdann import TDANNObjective
from .topoloss import TopoLossObjective

OBJECTIVES: dict[str, type[Objective]] = {
    "llcnn": LLCNNObjective,
    "topoloss": TopoLossObjective,
    "tdann": TDANNObjective,
    "all-tnn": AllTNNObjective,
    "none": Objective,
}

__all__ = ["OBJECTIVES", "Objective"]
