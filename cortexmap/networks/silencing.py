"""A classifier's guesses with some units of one sheet silenced."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..core import Array, CortexmapError
from .network import Network, Readout, first_tensor


def logits_of(network: Network, images: Tensor) -> Tensor:
    """(images, classes), or an error that says why there are none."""
    logits = first_tensor(network(images))
    if logits is None or logits.ndim != 2 or logits.shape[1] < 2:
        raise CortexmapError(
            f"{network.name} does not give (images, classes) logits, so it has no "
            "accuracy. Give a model that ends in its classifier."
        )
    if not logits.isfinite().all():
        raise CortexmapError(f"{network.name} gave NaN or infinity. Check its weights.")
    return logits


class Silencer:
    """Sets units to 0 where they are recorded. A channel is silenced at every image position."""

    def __init__(self, network: Network, sheet: str) -> None:
        self._network, self._readout = network, network.readouts[sheet]
        self._owners: dict[str, Tensor] = {}

    @torch.no_grad()
    def guesses(self, images: Tensor, lesions: Sequence[Array]) -> Array:
        """(1 + lesions, images) classes, first with none. A lesion is True for its flat units."""
        intact, before = self._intact(images)
        with _replaying(before):
            faithful = torch.equal(logits_of(self._network, images), intact)
        # A module that keeps a state, or changes its input, cannot be skipped.
        with _replaying(before if faithful else {}):
            logits = [intact, *(self._lesioned(images, lesion) for lesion in lesions)]
        return torch.stack(logits).argmax(dim=2).cpu().numpy()

    def _intact(self, images: Tensor) -> tuple[Tensor, dict[nn.Module, Tensor]]:
        """The logits, and the outputs of the largest modules that no lesion can reach."""
        modules, sites = self._network.modules, self._readout.modules
        parents = {
            name.rsplit(".", cut)[0] for name in sites for cut in range(1, name.count(".") + 1)
        }
        beside = [name for name in modules if name.rpartition(".")[0] in {"", *parents}]
        outputs: dict[str, Tensor] = {}
        runs = Counter[str]()

        def keep(name: str, _inputs: Any, output: Any) -> None:
            if isinstance(output, Tensor) and not any(runs[site] for site in sites):
                outputs[name] = output.clone()
            runs[name] += 1

        with self._network.watching(beside, keep):
            logits = logits_of(self._network, images)
        return logits, {modules[name]: one for name, one in outputs.items() if runs[name] == 1}

    def _lesioned(self, images: Tensor, lesion: Array) -> Tensor:
        sites, runs = self._readout.modules, Counter[str]()

        def silence(name: str, units: Array, _module: nn.Module, _inputs: Any, output: Any) -> Any:
            runs[name] += 1
            tensor = first_tensor(output)
            if tensor is None or runs[name] != self._readout.step + 1:
                return output
            if name not in self._owners:
                self._owners[name] = _owners(self._readout, tensor)
            silent = torch.from_numpy(np.append(units, False))[self._owners[name]].to(tensor.device)
            if tensor is output:
                return tensor.masked_fill(silent, 0)
            tensor.masked_fill_(silent, 0)
            return output

        modules = self._network.modules
        with ExitStack() as hooks:
            for name, units in zip(sites, np.split(lesion, len(sites)), strict=True):
                hooks.enter_context(
                    modules[name].register_forward_hook(partial(silence, name, units))
                )
            return logits_of(self._network, images)


def _owners(readout: Readout, output: Tensor) -> Tensor:
    """For each value of one image's output, the unit that reads it, or -1: a unit's gradient."""
    shape = output.narrow(readout.axes.index("b"), 0, 1).shape
    with torch.enable_grad():
        values = torch.zeros(shape, dtype=torch.float64, requires_grad=True)
        units = readout.units(values)
        numbers = torch.arange(units.numel(), dtype=torch.float64)[None]
        numbered, read = (
            torch.autograd.grad(units, values, weights, retain_graph=True)[0]
            for weights in (numbers, torch.ones_like(numbers))
        )
    return torch.where(read > 0, numbered / read, -1).round().long()


@contextmanager
def _replaying(outputs: dict[nn.Module, Tensor]) -> Iterator[None]:
    """These modules give their stored outputs without running. Their hooks still do."""
    with ExitStack() as restore:
        for module, output in outputs.items():
            own = vars(module)
            if "forward" not in own:
                restore.callback(own.pop, "forward")
                own["forward"] = lambda *_, output=output, **__: output.clone()
        yield
