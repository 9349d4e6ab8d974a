"""Weight-based wiring: the mean length of a layer's connections, each weighted by its strength.

Every wiring measure has one geometry: layers of unit area, laid edge to edge.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ...core import Array, Sheet
from ...core.layouts import sheet_shape
from ..llcnn import PooledConv
from ..llcnn.network import Block
from ..network import WHOLE_MODEL, Network
from ..probing import Probe
from ..sources.resnet import ResidualBlock

LENGTH_UNIT = "sheet sides"
MIN_CHANNELS = 16
SAMPLED_UNITS = 128
_CHUNK_VALUES = 2**22


@dataclass(frozen=True, eq=False)
class Tissue:
    """One layer's units, centered on the origin and scaled to cover an area of 1."""

    positions: Array
    height: float

    @classmethod
    def of(cls, sheet: Sheet, units: slice = slice(None)) -> Self:
        positions = np.column_stack([sheet.x[units], sheet.y[units]])
        low, high = positions.min(axis=0), positions.max(axis=0)
        # A unit covers half a spacing on each side of its center.
        width, height = high - low + (sheet.unit_spacing or 1)
        side = np.sqrt(width * height)
        return cls((positions - (low + high) / 2) / side, float(height / side))

    @classmethod
    def of_channels(cls, channels: int) -> Self:
        return cls.of(Sheet.grid(sheet_shape(channels)))

    def before(self, following: "Tissue") -> Array:
        """The positions once this layer is moved up, to share an edge with the `following` one."""
        moved: Array = self.positions - np.array([0, (self.height + following.height) / 2])
        return moved


@dataclass(frozen=True)
class Length:
    """A mean length, and its expectation once each sheet's positions are shuffled."""

    value: float
    chance: float
    standard_error: float = 0.0
    """Zero where every connection was counted."""


@torch.no_grad()
def channel_lengths(network: Network) -> dict[str, dict[str, Length]]:
    """For each layer of weights between two grids of channels, its lengths by measure."""
    layers = {
        name: _layer_lengths(layer, _gain(norm, _channels(layer)[0]))
        for name, layer, norm in _weight_layers(network)
    }
    # A layer that is pruned away, or whose gain is zero, has no wire to average over.
    return {name: item for name, item in layers.items() if np.isfinite(item["weight_length"].value)}


def unit_lengths(network: Network, rng: np.random.Generator) -> dict[str, dict[str, Length]]:
    """The same from each residual block to the next, where a unit is a channel at one position.

    The units inside a block have no place on a sheet, so its layers are composed into one.
    """
    blocks = [
        name
        for name, item in network.modules.items()
        if isinstance(item, ResidualBlock) or (isinstance(item, Block) and not item.conv1.pool)
    ]
    placed = {name for name, item in network.readouts.items() if item.layout != "channels"}
    pairs = [pair for pair in itertools.pairwise(blocks) if placed.issuperset(pair)]
    probe = Probe(network)
    return {
        target: _block_lengths(network, source, target, (probe.call(source).shape or ())[1:], rng)
        for source, target in pairs
    }


def _weight_layers(network: Network) -> Iterator[tuple[str, nn.Module, nn.Module | None]]:
    """Each layer that joins two sheets, with the layer or norm that runs next after it."""
    listed = dict(_parts(network.model, ""))
    probe = Probe(network)
    parts = [(name, listed[name]) for name in probe.calls if name in listed]
    layers = [
        (name, layer, following)
        for (name, layer), (_, following) in itertools.pairwise([*parts, ("", None)])
        if isinstance(layer, PooledConv | nn.Conv2d | nn.Linear)
    ]
    if "layers" in network.parameters and WHOLE_MODEL not in network.readouts:
        chosen = set(_behind_sheets(network, probe, [name for name, _, _ in layers]))
        layers = [item for item in layers if item[0] in chosen]
    elif len(layers) > 1 and network.classifies and isinstance(layers[-1][1], nn.Linear):
        layers.pop()  # Classes lie on no sheet.
    return (item for item in layers if min(_channels(item[1])) >= MIN_CHANNELS)


def _behind_sheets(network: Network, probe: Probe, layers: list[str]) -> Iterator[str]:
    """The `layers` inside each recorded module or, as for a ReLU, the last that ran before it."""
    for sheet, readout in network.readouts.items():
        prefixes = tuple(f"{name}." for name in (sheet, *readout.modules))
        inside = [name for name in layers if f"{name}.".startswith(prefixes)]
        recorded = probe.order.index(probe.calls[readout.modules[0]][readout.step])
        before = [call.module for call in probe.order[:recorded] if call.module in layers]
        yield from inside or before[-1:]


def _parts(module: nn.Module, name: str) -> Iterator[tuple[str, nn.Module]]:
    if isinstance(module, PooledConv | nn.Conv2d | nn.Linear | _BatchNorm):
        yield name or WHOLE_MODEL, module
        return
    for child_name, child in module.named_children():
        yield from _parts(child, f"{name}.{child_name}".lstrip("."))


def _channels(layer: nn.Module) -> tuple[int, int]:
    """Outputs and inputs."""
    layer = layer.conv if isinstance(layer, PooledConv) else layer
    outputs, inputs = _weight(layer).shape[:2]
    return outputs, inputs * getattr(layer, "groups", 1)


def _weight(layer: nn.Module) -> Tensor:
    """Under pruning or weight normalization it is computed, and is no parameter."""
    assert isinstance(layer.weight, Tensor)
    return layer.weight


def _gain(norm: nn.Module | None, channels: int) -> Tensor:
    """What a batch norm multiplies each channel by; 1 for anything else."""
    if (
        not isinstance(norm, _BatchNorm)
        or norm.running_var is None
        or norm.num_features != channels
    ):
        return torch.ones(channels)
    gain: Tensor = (norm.weight if norm.affine else 1) / (norm.running_var + norm.eps).sqrt()
    return gain


def _taps(layer: nn.Module) -> Tensor:
    """(outputs, inputs, image offsets), with zeros between a grouped convolution's groups."""
    weight = _weight(layer)
    weight = weight.reshape(*weight.shape[:2], -1)
    if (groups := getattr(layer, "groups", 1)) == 1:
        return weight
    return torch.stack([torch.block_diag(*tap.chunk(groups)) for tap in weight.unbind(2)], dim=2)


def _layer_lengths(layer: nn.Module, gain: Tensor) -> dict[str, Length]:
    pool = layer.pool if isinstance(layer, PooledConv) else None
    if isinstance(layer, PooledConv):
        direct = _taps(layer.conv) * _gain(layer.bn, len(gain))[:, None, None]
    else:
        direct = _taps(layer)
    target, source = (Tissue.of_channels(count) for count in direct.shape[:2])
    adjacent = source.before(target)
    lengths = {}
    effective = direct
    if pool is not None:
        effective = torch.tensordot(pool.own, direct, dims=1)
        if pool.previous is not None:
            effective[:, :, effective.shape[2] // 2] += pool.previous
        lengths["feedforward_length"] = _mean_length(direct.norm(dim=2), target, adjacent)
        lengths["lateral_length"] = _lateral_length(pool.own, pool.previous, target, adjacent)
    strength = effective.norm(dim=2) * gain.abs()[:, None]
    unspecific = torch.outer(strength.sum(dim=1), strength.sum(dim=0) / strength.sum())
    return {
        "weight_length": _mean_length(strength, target, adjacent),
        "strength_matched_length": _mean_length(unspecific, target, adjacent),
        "aligned_weight_length": _mean_length(strength, target, source.positions),
        **lengths,
    }


def _distances(targets: Array, sources: Array) -> Tensor:
    return torch.cdist(torch.from_numpy(targets), torch.from_numpy(sources))


def _mean_length(strength: Tensor, target: Tissue, sources: Array) -> Length:
    weighted = plain = torch.zeros((), dtype=torch.float64)
    step = max(_CHUNK_VALUES // len(sources), 1)
    for start in range(0, len(strength), step):
        distances = _distances(target.positions[start : start + step], sources)
        weighted = weighted + (strength[start : start + step] * distances).sum()
        plain = plain + distances.sum()
    return Length(float(weighted / strength.sum()), float(plain / strength.numel()))


def _lateral_length(own: Tensor, previous: Tensor | None, target: Tissue, sources: Array) -> Length:
    """Over the pooling's taps. A unit's tap on itself is no wire."""
    others = ~torch.eye(len(own), dtype=torch.bool)
    parts = [(own[others].abs(), _distances(target.positions, target.positions)[others])]
    if previous is not None:
        parts.append((previous.abs(), _distances(target.positions, sources)))
    total = sum(strength.sum() for strength, _ in parts)
    value = sum((strength * distances).sum() for strength, distances in parts) / total
    chance = sum(strength.sum() * distances.mean() for strength, distances in parts) / total
    return Length(float(value), float(chance))


def _block_lengths(
    network: Network, source: str, target: str, shape: tuple[int, ...], rng: np.random.Generator
) -> dict[str, Length]:
    """From a sample of target units. A unit's gradient lists its effective input weights."""
    block, sender, receiver = network.modules[target], *map(network.readouts.get, (source, target))
    assert isinstance(block, ResidualBlock | Block) and sender and receiver
    units = rng.permutation(receiver.sheet.size)[:SAMPLED_UNITS]
    origin, tissue = Tissue.of(sender.sheet), Tissue.of(receiver.sheet)
    places = {"weight_length": origin.before(tissue), "aligned_weight_length": origin.positions}
    sums: dict[str, list[Tensor]] = {name: [] for name in places}
    for chunk in np.array_split(units, -(-len(units) // 8)):
        with torch.enable_grad():
            inputs = torch.zeros(len(chunk), *shape, requires_grad=True)
            drive = receiver.units(block.drive(inputs, rectify=False))
            (gradient,) = torch.autograd.grad(drive[np.arange(len(chunk)), chunk].sum(), inputs)
        strength = sender.units(gradient).abs()
        for name, sources in places.items():
            distances = _distances(tissue.positions[chunk], sources)
            columns = strength.sum(dim=1), (strength * distances).sum(dim=1), distances.mean(dim=1)
            sums[name].append(torch.stack(columns))
    return {name: _ratio_estimate(*torch.cat(parts, dim=1)) for name, parts in sums.items()}


def _ratio_estimate(strength: Tensor, weighted: Tensor, plain: Tensor) -> Length:
    value = weighted.sum() / strength.sum()
    error = (weighted - value * strength).std() / strength.mean() / len(strength) ** 0.5
    # Chance on the same units, so that where they happen to lie cancels in the comparison.
    return Length(float(value), float((strength * plain).sum() / strength.sum()), float(error))
