"""One trial pass that finds a model's layers, their shapes and their axes before any long work."""

import difflib
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import nn

from ..core import Array, CortexmapError, UsageError
from ..core.layouts import AXES_HELP, MAX_EXTRA_TOKENS, axes_by_shape, place
from .network import WHOLE_MODEL, Network, Readout, first_tensor

_BATCH = 2
# By exact type, since subclasses such as LayerNorm2d move the channels.
_CHANNELS_FIRST = (nn.Conv2d, nn.BatchNorm2d, nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d)
_CHANNELS_LAST = (nn.Linear, nn.LayerNorm)
# The axes, by which of them change with the input's size.
_BY_CHANGE = {
    "..xx": "bchw",
    ".xx.": "bhwc",
    ".xx": "bhw",
    ".x.": "btc",
    "x..": "tbc",
    "..x": "bct",
}


@dataclass(frozen=True)
class Call:
    """One run of a module."""

    module: str
    step: int
    """How often the module had run before."""
    shape: tuple[int, ...] | None
    """None if it gave no tensor."""


class Probe:
    """What each module gave for a batch of gray images."""

    def __init__(self, network: Network) -> None:
        self.network, self.modules = network, network.modules
        self.order: list[Call] = []
        """Every call, in the order that they ended."""
        self.calls: dict[str, list[Call]] = defaultdict(list)
        size = network.input_size
        try:
            self._run(size, self.order)
        except Exception as error:  # The model is the user's code.
            raise CortexmapError(
                f"{network.name} failed on a float32 batch of shape {(_BATCH, 3, size, size)} "
                f"({type(error).__name__}: {error}). If it needs another size, give `size=`."
            ) from error
        for call in self.order:
            self.calls[call.module].append(call)

    def _run(self, size: int, calls: list[Call]) -> None:
        counts: dict[str, int] = defaultdict(int)

        def note(name: str, _inputs: Any, output: Any) -> None:
            tensor = first_tensor(output)
            calls.append(Call(name, counts[name], None if tensor is None else tuple(tensor.shape)))
            counts[name] += 1

        with torch.no_grad(), self.network.watching(self.modules, note):
            self.network(torch.full((_BATCH, 3, size, size), 0.5))

    @cached_property
    def _at_another_size(self) -> dict[tuple[str, int], tuple[int, ...] | None]:
        size = self.network.input_size
        calls: list[Call] = []
        # Many models take one size only. The layers before the failure are evidence all the same.
        with suppress(Exception):
            self._run(size // 2 if size >= 128 else size * 2, calls)
        return {(call.module, call.step): call.shape for call in calls}

    def _split(self, layer: str) -> tuple[str, int | None]:
        """A module's name and the step that follows it after @, counted from 1."""
        module, at, step = layer.rpartition("@")
        has_step = at and step.isdecimal() and layer not in self.modules
        return (module, int(step)) if has_step else (layer, None)

    def problem(self, layer: str) -> str | None:
        """Why `layer` cannot be recorded, if it cannot."""
        module, step = self._split(layer)
        if module not in self.modules:
            return "does not exist"
        count = len(calls := self.calls.get(module, []))
        if not (count == 1 if step is None else 1 <= step <= count):
            steps = f"; choose a step, from {module}@1 to {module}@{count}" * (count > 1)
            return f"runs {count} time{'s' * (count != 1)} in a forward pass{steps}"
        shape = calls[(step or 1) - 1].shape
        if shape is None:
            return "gives no tensor"
        batches = shape[:2] if len(shape) == 3 else shape[:1]
        if not 2 <= len(shape) <= 4 or _BATCH not in batches or 0 in shape:
            return f"gives shape {shape} for {_BATCH} images"
        if self.network.unloaded:
            before = self.order[: self.order.index(calls[(step or 1) - 1]) + 1]
            if unloaded := [call.module for call in before if call.module in self.network.unloaded]:
                return f"comes at or after {unloaded[0]}, whose weights were not loaded"
        return None

    def call(self, layer: str) -> Call:
        """The layer's run, or an error that names the nearest layers that can be recorded."""
        if (problem := self.problem(layer)) is None:
            module, step = self._split(layer)
            return self.calls[module][(step or 1) - 1]
        usable = [*self.network.stacks, *(name for name in self.calls if not self.problem(name))]
        nearest = difflib.get_close_matches(layer, dict.fromkeys(usable), n=4, cutoff=0)
        raise UsageError(
            f"The layer {layer!r} {problem}. The nearest that can be recorded: "
            f"{', '.join(nearest) or 'none'}."
        )

    def flattened(self, call: Call) -> Call | None:
        """The run whose maps or tokens this one only lists in a row, if it does."""
        for earlier in reversed(self.order[: self.order.index(call) + 1]):
            shape = earlier.shape
            if shape is None or call.shape is None or math.prod(shape) != math.prod(call.shape):
                return None
            if len(shape) > 2:
                return earlier if len(call.shape) == 2 and max(shape[1:]) < call.shape[1] else None
            own = self.modules[earlier.module].parameters(recurse=False)
            if any(weight.ndim > 1 for weight in own):
                return None
        return None

    def axes(self, call: Call, given: str | None) -> str:
        """What the axes of a call's output are: as `given` if that fits, else from evidence."""
        shape = call.shape
        assert shape is not None
        if len(shape) == 2:
            return "bc"
        if len(shape) == 4 and type(self.modules[call.module]) in _CHANNELS_FIRST:
            return "bchw"
        if given and len(given) == len(shape):
            found: str | None = given
        else:
            found = self._axes_by_layer(call) or self._axes_by_size(call) or axes_by_shape(shape)
        if found is None or shape[found.index("b")] != _BATCH:
            raise UsageError(
                f"The layer {call.module!r} gives shape {shape} for {_BATCH} images, "
                + (f"which is not {found}" if found else "and nothing shows what its axes are")
                + f". Give `axes=`: {AXES_HELP}."
            )
        return found

    def _axes_by_layer(self, call: Call) -> str | None:
        """From the last of torch's own layers that ran, if its output can still be recognized."""
        earlier = reversed(self.order[: self.order.index(call) + 1])
        known = _CHANNELS_FIRST + _CHANNELS_LAST
        last = next((item for item in earlier if type(self.modules[item.module]) in known), None)
        if last is None or last.shape is None or call.shape is None:
            return None
        shape, source = call.shape, last.shape
        # Two equal sides may have been swapped since.
        kept = last == call or (shape == source and shape[1] != shape[-1])
        if type(self.modules[last.module]) in _CHANNELS_LAST:
            tokens = "btc" if shape[0] == _BATCH else "tbc"
            return None if not kept else "bhwc" if len(shape) == 4 else tokens
        if len(shape) == 3 and len(source) == 4 and shape[2] == source[1] != shape[1]:
            tokens = "btc" if shape[0] == _BATCH else "tbc"
            extra = shape[tokens.index("t")] - source[2] * source[3]
            return tokens if 0 <= extra <= MAX_EXTRA_TOKENS else None
        return "bchw" if kept and len(shape) == 4 else None

    def _axes_by_size(self, call: Call) -> str | None:
        other = self._at_another_size.get((call.module, call.step))
        if call.shape is None or other is None or len(other) != len(call.shape):
            return None
        pairs = zip(call.shape, other, strict=True)
        return _BY_CHANGE.get("".join("." if one == two else "x" for one, two in pairs))

    def top_layers(self) -> list[str]:
        """The outermost modules that have weights and can be recorded, in the order they ran."""
        found = set(self._outermost(self.network.model, ""))
        return [name for name in self.calls if name in found] or [WHOLE_MODEL]

    def _outermost(self, parent: nn.Module, prefix: str) -> Iterator[str]:
        for name, module in parent.named_children():
            if self.problem(prefix + name) or self.flattened(self.call(prefix + name)):
                yield from self._outermost(module, f"{prefix}{name}.")
            elif any(weight.ndim > 1 for weight in module.parameters()):
                yield prefix + name


def with_sheets(
    network: Network,
    layers: list[str],
    *,
    tiles: bool,
    positions: Mapping[str, Array],
    axes: str | None = None,
) -> Network:
    """`network` with a sheet for each of the `layers`, or for its usual ones."""
    probe = Probe(network)
    readouts = {}
    for layer in layers or list(positions) or network.usual_layers or probe.top_layers():
        stack = network.stacks.get(layer)
        call = probe.call(stack.modules[0] if stack else layer)
        modules = stack.modules if stack else (call.module,)
        if positions and layer not in positions:
            raise UsageError(
                f"There are no positions for {layer}, only for {', '.join(positions)}. "
                "Choose among those with `layers=`."
            )
        if not positions and (source := probe.flattened(call)):
            raise UsageError(
                f"The layer {layer!r} is the output of {source.module!r}, flattened. On a grid, "
                "one channel's image positions would be neighbors and look like a map. Give "
                f"`layers=` {source.module} in its place."
            )
        assert call.shape is not None
        placement = place(
            layer,
            call.shape,
            probe.axes(call, axes),
            tiles=tiles,
            positions=positions.get(layer),
            depth=len(modules),
            reach=stack.reach if stack else None,
        )
        readouts[layer] = Readout(**vars(placement), modules=modules, step=call.step)
    if axes and all(readout.axes != axes for readout in readouts.values()):
        found = ", ".join(f"{name} is {readout.axes}" for name, readout in readouts.items())
        raise UsageError(f"`axes=` is {axes}, which fits none of the layers: {found}.")
    placing = (note for readout in readouts.values() for note in readout.notes)
    notes = (*network.notes, *placing, *_linear_layer_note(probe, readouts))
    return replace(network, readouts=readouts, notes=notes)


def _linear_layer_note(probe: Probe, readouts: Mapping[str, Readout]) -> Iterator[str]:
    first = next(iter(probe.calls))
    averaged = first in readouts and readouts[first].layout == "channels"
    if averaged and type(probe.modules[first]) is nn.Conv2d:
        yield (
            f"The layer {first!r} is linear in the pixels, so its mean over an image shows little "
            "but the mean color. For its tuning, give `layers=` the ReLU or block that follows it."
        )
