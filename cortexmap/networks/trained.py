"""The files that `train` writes, whichever family's network they hold."""

from typing import cast

from torch import nn

from ..core import Record
from ..core.labels import CLOCKS, as_labels
from ..io import PathLike
from .all_tnn import AllTNN
from .llcnn import LLCNN
from .llcnn.weights import FORMAT, load_one_of, read_header
from .tdann import TDANN

Trained = LLCNN | AllTNN
FAMILIES: dict[str, type[Trained]] = {FORMAT: LLCNN, "tdann-1": TDANN, "all-tnn-1": AllTNN}


def format_of(network: nn.Module) -> str:
    return next(name for name, family in FAMILIES.items() if type(network) is family)


def load_trained(path: PathLike) -> Trained:
    """Read the network that `train` wrote, for any objective.

    Parameters
    ----------
    path : path
        The safetensors file.

    Returns
    -------
    torch.nn.Module
        On the CPU and in evaluation mode. It takes (batch, 3, size, size) in [0, 1].
    """
    return cast(Trained, load_one_of(FAMILIES, path))


def source_of_run(account: Record, epoch: Record) -> Record:
    """The ``labels`` and ``parameters`` of a run after an `epoch`, for its records' source."""
    recipe = dict(account["recipe"])
    objective = recipe.pop("objective", "none" if recipe["kernel"] == "none" else "llcnn")
    labels = {"objective": objective, "seed": account["seed"]}
    labels |= {name: epoch[name] for name in CLOCKS if name in epoch}
    # With these too, only runs that differ in nothing but their seed are pooled.
    recipe |= {"images": account["images"][:8], "pretrained": "start_from" in account}
    return {"labels": as_labels(labels), "parameters": {"recipe": recipe}}


def source_of_weights(path: PathLike) -> Record:
    """`source_of_run` for a file. Both parts are empty unless `train` wrote it."""
    try:
        account = read_header(path)["training"]
        return source_of_run(account, account["history"][-1])
    except (LookupError, TypeError, ValueError):
        return {"labels": {}, "parameters": {}}
