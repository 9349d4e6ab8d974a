"""LLCNN weights on disk: our safetensors files, and the authors' checkpoints."""

import json
from collections.abc import Callable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import safetensors
import safetensors.torch
from torch import Tensor, nn

from ...core import CortexmapError, Record, UsageError
from ...io import Destination, PathLike, as_destination
from ...io.paths import require_file
from ..checkpoints import load_weights, read_checkpoint, weights_in
from .network import LLCNN, STAGES, Kernel, LLCNNConfig

FORMAT = "llcnn-1"
# One key, because safetensors writes several in no fixed order.
_HEADER_KEY = "cortexmap"
_Model = TypeVar("_Model", bound=nn.Module)


def bundled_path() -> Path:
    """The network that comes with cortexmap."""
    return Path(str(files("cortexmap.data") / "llcnn-imagenette.safetensors"))


def save_llcnn(
    network: LLCNN,
    output: PathLike | Destination,
    *,
    training: Record | None = None,
    half: bool = False,
    force: bool = False,
) -> Path:
    """Write a network's weights and configuration.

    Parameters
    ----------
    network : LLCNN
        On any device.
    output : path
        The safetensors file.
    training : dict, optional
        An account of the training, stored with them.
    half : bool
        Store the convolutions as float16, which halves the file.
    force : bool
        Replace `output` if it exists.

    Returns
    -------
    Path
        The file that was written.
    """
    if type(network) is not LLCNN:
        raise UsageError(f"The network is a {type(network).__name__}, and an LLCNN is needed.")
    return save_as(FORMAT, network, as_destination(output, force), training, half=half)


def save_as(
    format: str, network: Any, destination: Destination, training: Record | None, *, half: bool
) -> Path:
    """Write any network that has a ``config``."""
    tensors = {
        name: tensor.half() if half and tensor.ndim == 4 else tensor
        for name, tensor in network.state_dict().items()
    }
    header = {"format": format, "config": network.config.model_dump(), "training": training}
    return write_tensors(destination, tensors, header)


def load_llcnn(path: PathLike) -> LLCNN:
    """Read a network that `save_llcnn` or `train` wrote.

    Parameters
    ----------
    path : path
        The safetensors file.

    Returns
    -------
    LLCNN
        On the CPU and in evaluation mode.
    """
    return load_one_of({FORMAT: LLCNN}, path)


def load_one_of(families: Mapping[str, Callable[[LLCNNConfig], _Model]], path: PathLike) -> _Model:
    """Read a network with the class that `families` has for its format."""
    header = read_header(path)
    held = str(header.get("format"))
    if held not in families or not isinstance(header.get("config"), dict):
        raise CortexmapError(
            f"{path} holds {held!r}, but finished weights ({', '.join(families)}) are needed. "
            "Let the training finish, or update cortexmap if a newer one wrote the file."
            + " `load_trained()` reads the network of any objective."
            * (len(families) == 1)
        )
    try:
        config = LLCNNConfig(**header["config"])
    except UsageError as error:
        raise CortexmapError(f"The configuration inside {path} is damaged. {error}") from error
    network = families[held](config)
    what = f"the {type(network).__name__} that {path} describes"
    load_weights(network, safetensors.torch.load_file(path), what=what)
    return network.eval()


def load_published(
    path: PathLike, *, kernel: Kernel = "gaussian", range: float | None = None
) -> LLCNN:
    """One of the authors' ``resnet18contopo`` checkpoints.

    Parameters
    ----------
    path : path
        The checkpoint.
    kernel, range
        As for `KernelPooling`. The files store neither, and a wrong one cannot be detected.

    Returns
    -------
    LLCNN
        On the CPU and in evaluation mode.
    """
    checkpoint = read_checkpoint(path)
    # Their resnet18contopo_ has the same weights by name, but pools differently.
    if (architecture := checkpoint.get("arch", "resnet18contopo")) != "resnet18contopo":
        raise CortexmapError(
            f"{path} holds a {architecture}, and of the LLCNN authors' networks only "
            "resnet18contopo is built in. Give theirs as python:MODULE:FACTORY."
        )
    state = weights_in(checkpoint)
    try:
        widths = tuple(len(state[f"{stage}.0.conv1.conv.weight"]) for stage in STAGES)
        class_count = len(state["fc.weight"])
    except KeyError as error:
        raise CortexmapError(
            f"{path} has no {error.args[0]}, so it is not one of the LLCNN authors' "
            "resnet18contopo checkpoints. Check the prefix before the file's name."
        ) from None
    config = LLCNNConfig(kernel=kernel, range=range, widths=widths, class_count=class_count)
    network = LLCNN(config)
    load_weights(network, state, what=f"an LLCNN with the kernel {kernel} ({path})")
    return network.eval()


def write_tensors(destination: Destination, tensors: Mapping[str, Tensor], header: Record) -> Path:
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    content = safetensors.torch.save(packed, {_HEADER_KEY: json.dumps(header)})
    return destination.write(lambda temporary: temporary.write_bytes(content))


def read_header(path: PathLike) -> Record:
    """What `write_tensors` stored beside the tensors."""
    require_file(path)
    try:
        with safetensors.safe_open(path, "pt") as file:
            return dict(json.loads((file.metadata() or {})[_HEADER_KEY]))
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise CortexmapError(
            f"{path} is not a whole file from `train()`. Another lab's "
            "checkpoint needs its prefix, such as llcnn:FILE."
        ) from error
