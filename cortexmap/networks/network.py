"""A model with its preprocessing, and how its layers' outputs become the units of sheets."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..core import Array, CortexmapError, Sheet, UsageError
from ..core.display import Summarized, listing
from ..core.layouts import Placement
from ..io import Provenance
from .llcnn import SheetStack

WHOLE_MODEL = "output"
"""The layer name of the model itself."""
USUAL_SIZE = 224
IMAGENET_STATISTICS = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
CLIP_STATISTICS = ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711))


@dataclass(frozen=True, eq=False, kw_only=True)
class Readout(Placement):
    """A sheet, and the modules whose outputs fill it, one after another."""

    modules: tuple[str, ...]
    step: int = 0
    """Which of a module's runs in one pass, from 0."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Network(Summarized):
    """What every source gives. Call it on (batch, 3, height, width) pixels in [0, 1]."""

    name: str
    model: nn.Module
    input_size: int = USUAL_SIZE
    statistics: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    """The mean and standard deviation of each color, if `model` wants standardized pixels."""
    classes: tuple[str, ...] = ()
    """The class names in the order of the logits, where they are known."""
    classifies: bool = True
    needs_positions: bool = False
    """Whether the units were trained at positions that are kept in other files."""
    positions: Mapping[str, Array] = field(default_factory=dict)
    """Each layer's (units, 2) in mm, if the weights carry them."""
    tiled: bool = False
    """Whether it was trained with a tile of channels at every image position."""
    usual_layers: tuple[str, ...] = ()
    stacks: Mapping[str, SheetStack] = field(default_factory=dict)
    """Sheets that are made of several layers."""
    readouts: Mapping[str, Readout] = field(default_factory=dict)
    unloaded: frozenset[str] = frozenset()
    """The modules that got no weights. Nothing at or after them can be recorded."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    seed: int | None = None
    weights_sha256: str | None = None
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    """Those that it may have been read from, which no output replaces."""

    def __call__(self, images: Tensor) -> Any:
        if self.statistics is not None:
            mean, deviation = images.new_tensor(self.statistics)[:, :, None, None]
            images = (images - mean) / deviation
        return self.model(images)

    @property
    def sheets(self) -> dict[str, Sheet]:
        return {name: readout.sheet for name, readout in self.readouts.items()}

    @property
    def modules(self) -> dict[str, nn.Module]:
        return {name or WHOLE_MODEL: module for name, module in self.model.named_modules()}

    def _summary(self) -> dict[str, str]:
        return {
            "name": self.name,
            "input": f"{self.input_size} px",
            "sheets": listing(f"{name} ({item.size:,})" for name, item in self.sheets.items()),
            "notes": " ".join(self.notes),
        }

    def provenance(self, **settings: Any) -> Provenance:
        parameters = {**self.parameters, "size": self.input_size, **settings}
        labels = dict(self.labels)
        return Provenance(self.name, parameters, self.seed, self.weights_sha256, labels=labels)

    def respond(self, images: Tensor) -> dict[str, Tensor]:
        """Every sheet's (stimuli, units) responses, from one pass that ends at the last of them."""
        owners = [(name, item) for item in self.readouts.values() for name in item.modules]
        parts: dict[tuple[str, Readout], Tensor] = {}
        runs: Counter[str] = Counter()

        def keep(name: str, _inputs: Any, output: Any) -> None:
            tensor = first_tensor(output)
            assert tensor is not None  # The probe has seen it.
            for module, readout in owners:
                if module == name and readout.step == runs[name]:
                    parts[name, readout] = _own_copy(readout.units(tensor.float()), tensor)
            runs[name] += 1
            if len(parts) == len(owners):
                raise _AllRecorded

        with self.watching({name for name, _ in owners}, keep), suppress(_AllRecorded):
            self(images)
        if len(parts) < len(owners):
            raise CortexmapError(f"{self.name} skipped one of its recorded layers on some images.")
        return {
            sheet: _joined([parts[name, readout] for name in readout.modules])
            for sheet, readout in self.readouts.items()
        }

    @contextmanager
    def watching(
        self, layers: Iterable[str], callback: Callable[[str, Any, Any], None]
    ) -> Iterator[None]:
        """Call ``callback(layer, inputs, output)`` whenever one of the `layers` has run."""

        def hook(name: str, _module: nn.Module, inputs: Any, output: Any) -> None:
            callback(name, inputs, output)

        modules = self.modules
        with ExitStack() as hooks:
            for name in layers:
                hooks.enter_context(modules[name].register_forward_hook(partial(hook, name)))
            yield


class _AllRecorded(BaseException):
    """Ends a forward pass early. It is no `Exception`, so that a model's own handlers let it by."""


def _own_copy(units: Tensor, output: Tensor) -> Tensor:
    """Safe from an in-place ReLU that follows."""
    shared = units.untyped_storage().data_ptr() == output.untyped_storage().data_ptr()
    return units.clone() if shared else units


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)


def require_network(network: object) -> None:
    if not isinstance(network, Network):
        raise UsageError(
            f"The network is a {type(network).__name__}. Pass it through load_network first, "
            "which finds its layers and its input's size."
        )


def first_tensor(output: Any) -> Tensor | None:
    """The tensor in a module's output, which may be a tuple, a list or a dictionary."""
    if isinstance(output, Mapping):
        output = list(output.values())
    if isinstance(output, list | tuple):
        return next((found for item in output if (found := first_tensor(item)) is not None), None)
    return output if isinstance(output, Tensor) else None


def as_images(pictures: Array, device: torch.device) -> Tensor:
    """(batch, size, size, 3) bytes as a network's input."""
    pixels = torch.from_numpy(pictures).to(device).permute(0, 3, 1, 2)
    return pixels.contiguous().float().div_(255)
