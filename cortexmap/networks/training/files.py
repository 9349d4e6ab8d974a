"""A run's files beside its weights: the checkpoint, and the epochs that are kept."""

import glob
import hashlib
import json
from contextlib import suppress
from pathlib import Path

from torch import nn

from ...core import CortexmapError, Record
from ...io import Destination
from ...io.paths import remove_leftovers
from ..checkpoints import load_weights, read_checkpoint
from ..llcnn.weights import read_header, write_tensors
from .step import Optimizers

_FORMAT = "unfinished training"
_OPTIMIZER = "optimizer."


class Checkpoint:
    """A run's state after an epoch, in one atomic file beside the weights that it will become.

    Its name holds a hash of the run's `identity`, so only the same run ever resumes from it.
    """

    def __init__(self, weights: Path, identity: Record) -> None:
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        self.path = weights.with_name(f"{weights.name}.{digest[:8]}.checkpoint")
        self._weights = weights
        self._pattern = f"{glob.escape(weights.name)}.*.checkpoint"

    def others(self) -> list[Path]:
        """The checkpoints of runs with the same output but other settings or images."""
        return sorted(set(self.path.parent.glob(self._pattern)) - {self.path})

    def save(self, network: nn.Module, optimizers: Optimizers, history: list[Record]) -> None:
        state = {_OPTIMIZER + name: tensor for name, tensor in optimizers.state().items()}
        header = {"format": _FORMAT, "history": history}
        write_tensors(Destination(self.path, "replace"), network.state_dict() | state, header)

    def restore(self, network: nn.Module, optimizers: Optimizers) -> list[Record]:
        """Fill both in, and return the finished epochs: none, if there is no checkpoint."""
        if not self.path.exists():
            return []
        try:
            history, tensors = read_header(self.path)["history"], read_checkpoint(self.path)
            saved = [name for name in tensors if name.startswith(_OPTIMIZER)]
            optimizers.restore({name.removeprefix(_OPTIMIZER): tensors.pop(name) for name in saved})
            load_weights(network, tensors, what="this run")
        except (CortexmapError, KeyError) as error:
            raise CortexmapError(
                f"The checkpoint {self.path} is damaged. Delete it to start again."
            ) from error
        return list(history)

    def remove(self) -> None:
        """With any half-written copy of it, or of the weights, that a killed run left."""
        remove_leftovers(self.path.parent, finished=(self.path.name, self._weights.name))
        self.path.unlink(missing_ok=True)


def account_of(path: Path, identity: Record) -> Record | None:
    """The account of the training in a file of weights, if it is from the run with `identity`."""
    account: Record = read_header(path).get("training") or {}
    same = all(
        account.get(key) == identity.get(key) for key in {*identity, "start_from", "swap_by"}
    )
    return account if same else None


def kept_epochs(
    weights: Path, identity: Record, epochs: range, *, force: bool
) -> dict[int, Destination]:
    """Where these `epochs` go. Unless forced, they replace only this run's own earlier copies."""
    kept = {}
    for epoch in epochs:
        path = weights.with_stem(f"{weights.stem}-epoch{epoch:0{len(str(epochs.stop))}}")
        own = False
        with suppress(CortexmapError):
            own = account_of(path, identity) is not None
        kept[epoch] = Destination.choose(path, force=force or own)
    return kept
