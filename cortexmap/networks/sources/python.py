"""Any torch model, made by the user's own function (``python:MODULE:FACTORY``)."""

import hashlib
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from types import ModuleType

import torch
from torch import nn

from ...core import CortexmapError, UsageError
from ..checkpoints import choose_weights, load_weights, state_sha256
from ..devices import seeded
from ..network import CLIP_STATISTICS, IMAGENET_STATISTICS, USUAL_SIZE, WHOLE_MODEL, Network
from ..options import NetworkOptions
from ..probing import Probe
from ..trained import Trained
from .published import from_trained

_STATISTICS = {"imagenet": IMAGENET_STATISTICS, "clip": CLIP_STATISTICS}


def load(target: str, options: NetworkOptions) -> Network:
    module, _, factory = target.rpartition(":")
    if not module or not factory:
        raise UsageError(
            f"python:{target} names no factory. Give python:MODULE:FACTORY or "
            "python:FILE.py:FACTORY, where FACTORY() returns a torch model."
        )
    # An installed command does not look in the working folder by itself.
    is_file = module.endswith(".py")
    folder = Path(module).parent if is_file else Path()
    if (place := str(folder.resolve())) not in sys.path:
        sys.path.insert(0, place)
    try:
        with redirect_stdout(sys.stderr), seeded(0):  # Records go to stdout.
            code = _run_file(module) if is_file else import_module(module)
            model = attrgetter(factory)(code)()
    except SystemExit as error:
        raise CortexmapError(
            f"python:{target} ended the program. If it reads the command line when imported, put "
            "that under `if __name__ == '__main__':`."
        ) from error
    except Exception as error:  # This is the user's code.
        raise CortexmapError(
            f"python:{target} failed ({type(error).__name__}: {error}). The module must be in "
            "the working folder or installed, and its factory must take no arguments."
        ) from error
    if not isinstance(model, nn.Module):
        raise CortexmapError(
            f"python:{target} returned a {type(model).__name__}; a torch.nn.Module is needed."
        )
    network = wrap(model, f"{Path(module).stem if is_file else module}.{factory}", options)
    return replace(network, files=(Path(code.__file__ or module).absolute(),))


def _run_file(path: str) -> ModuleType:
    """Under a name of its own, as another folder or package may have a module with this stem."""
    name = f"_factory_{hashlib.sha256(bytes(Path(path).resolve())).hexdigest()[:8]}"
    spec = spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def wrap(model: nn.Module, name: str, options: NetworkOptions) -> Network:
    if isinstance(model, torch.jit.ScriptModule):
        raise CortexmapError(
            f"{name} is TorchScript, whose layers cannot be recorded. Give the plain model."
        )
    if isinstance(model, nn.DataParallel):
        model = model.module
    if any(map(nn.parameter.is_lazy, model.parameters())):
        with seeded(0):  # Lazy layers draw their weights in their first pass.
            Probe(Network(name=name, model=model.eval(), input_size=options.size or USUAL_SIZE))
    network = (
        from_trained(model, name) if isinstance(model, Trained) else Network(name=name, model=model)
    )
    if options.weights is not None:
        network = _with_weights(network, options.weights, options)
    elif options.weights_key or options.drop:
        raise UsageError("`weights_key=` and `drop=` choose among `weights=`, which is not given.")
    notes = network.notes
    if not (options.normalize or options.statistics or isinstance(model, Trained)):
        notes += (
            "The model got pixels in [0, 1]. If it expects others, give `normalize='imagenet'`, "
            "or `mean=` and `std=`.",
        )
    return replace(
        network,
        statistics=_STATISTICS.get(options.normalize or "none"),
        weights_sha256=state_sha256(model),
        notes=notes,
    )


def _with_weights(network: Network, path: str, options: NetworkOptions) -> Network:
    model, drop = network.model, options.dropped
    chosen = choose_weights(path, model.state_dict().keys(), options.weights_key)
    load_weights(
        model,
        chosen.weights,
        what=f"{network.name} ({path})",
        drop=drop,
        advice="Check the factory and the file. `drop=` leaves out the modules of a spare head.",
    )
    dropped = tuple(f"{name}." for name in drop)
    unloaded = frozenset(
        name.rpartition(".")[0] or WHOLE_MODEL
        for name in model.state_dict()
        if f"{name}.".startswith(dropped)
    )
    return replace(
        network,
        unloaded=unloaded,
        classifies=not unloaded,
        parameters={**network.parameters, **({"weights_key": chosen.key} if chosen.key else {})},
        notes=chosen.notes,
    )
