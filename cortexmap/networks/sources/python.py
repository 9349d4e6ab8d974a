"""Any torch model, made by the user's own function (``python:MODULE:FACTORY``)."""

import hashlib
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import torch
from torch import nn

from ...core import CortexmapError, UsageError
from ..checkpoints import load_weights, read_checkpoint, weights_in
from ..llcnn import LLCNN
from ..network import IMAGENET_STATISTICS, Network
from ..options import NetworkOptions
from .lateral import from_llcnn


def load(target: str, options: NetworkOptions) -> Network:
    module, _, factory = target.rpartition(":")
    if not module or not factory:
        raise UsageError(
            f"python:{target} names no factory. Give python:MODULE:FACTORY or "
            "python:FILE.py:FACTORY, where FACTORY() returns a torch model."
        )
    # An installed command does not look in the working folder by itself.
    folder = Path(module).parent if module.endswith(".py") else Path()
    module = Path(module).stem if module.endswith(".py") else module
    if (place := str(folder.resolve())) not in sys.path:
        sys.path.insert(0, place)
    try:
        # Records go to stdout, and the seed makes a factory's random weights repeatable.
        with redirect_stdout(sys.stderr), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            model = getattr(import_module(module), factory)()
    except Exception as error:  # This is the user's code.
        raise CortexmapError(
            f"python:{target} failed ({type(error).__name__}: {error}). The module must be in "
            "the working folder or installed, and its factory must take no arguments."
        ) from error
    if not isinstance(model, nn.Module):
        raise CortexmapError(
            f"python:{target} returned a {type(model).__name__}; a torch.nn.Module is needed."
        )
    return wrap(model, f"{module}.{factory}", options)


def wrap(model: nn.Module, name: str, options: NetworkOptions) -> Network:
    if isinstance(model, torch.jit.ScriptModule):
        raise CortexmapError(
            f"{name} is TorchScript, whose layers cannot be recorded. Give the plain model."
        )
    if options.weights is not None:
        weights = weights_in(read_checkpoint(options.weights))
        load_weights(model, weights, what=f"{name} ({options.weights})")
    network = (
        from_llcnn(model, name) if isinstance(model, LLCNN) else Network(name=name, model=model)
    )
    notes: tuple[str, ...] = ()
    if options.normalize is None and not network.stacks:
        notes = ("The model got pixels in [0, 1]. Give --normalize imagenet if it expects that.",)
    return replace(
        network,
        statistics=IMAGENET_STATISTICS if options.normalize == "imagenet" else None,
        weights_sha256=_state_sha256(model),
        notes=notes,
    )


def _state_sha256(model: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in weights_in(model.state_dict()).items():
        digest.update(name.encode() + tensor.cpu().float().numpy().tobytes())
    return digest.hexdigest()
