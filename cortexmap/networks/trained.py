"""The files that `train` writes, whichever family's network they hold."""

from torch import nn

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
    return load_one_of(FAMILIES, path)


def labels_of_run(path: PathLike) -> dict[str, str]:
    """The objective, seed, epoch and step of the run that wrote a file, as far as it says."""
    account = read_header(path).get("training")
    if not isinstance(account, dict) or not {"recipe", "seed", "history"} <= set(account):
        return {}
    recipe, last = account["recipe"], account["history"][-1]
    objective = recipe.get("objective", "none" if recipe["kernel"] == "none" else "llcnn")
    labels = {"objective": objective, "seed": account["seed"], "epoch": last["epoch"]}
    labels |= {"step": last["step"]} if "step" in last else {}
    return {name: str(value) for name, value in labels.items()}
