"""The untrained control: a network's architecture without anything that it learned."""

import copy
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ..core.labels import OF_A_RUN
from .devices import seeded
from .network import Network

_CALIBRATION_BATCHES = 4
_CALIBRATION_BATCH_SIZE = 16


def untrained_copy(network: Network, *, seed: int = 0) -> Network:
    """A copy with fresh weights, whose batch norms are calibrated on 1/f noise.

    Without calibration, pooling shrinks the signal at each layer until little is left. Noise
    makes the control one network, whichever stimuli it is shown later.
    """
    labels = {name: item for name, item in network.labels.items() if name not in OF_A_RUN}
    fresh = replace(
        network,
        name=f"{network.name} (untrained)",
        model=copy.deepcopy(network.model),
        seed=seed,
        weights_sha256=None,
        labels=labels | {"seed": str(seed)} if network.labels else {},
    )
    with seeded(seed), torch.no_grad():
        _redraw(fresh.model)
        _calibrate(fresh)
    return fresh


def _redraw(model: nn.Module) -> None:
    # Class tokens, position embeddings and the like have no initializer to call again.
    for weight in model.parameters():
        if weight.is_floating_point() and weight.numel():
            weight.normal_(float(weight.mean()), float(weight.std(correction=0)))
    for module in model.modules():
        for name in ("reset_parameters", "_reset_parameters"):
            if hasattr(module, name):
                getattr(module, name)()


def _calibrate(network: Network) -> None:
    norms = [module for module in network.model.modules() if isinstance(module, _BatchNorm)]
    for norm in norms:
        norm.momentum = None  # The plain mean over batches.
        norm.train()
    for _ in range(_CALIBRATION_BATCHES if norms else 0):
        network(_pink_noise(_CALIBRATION_BATCH_SIZE, network.input_size))
    network.model.eval()


def _pink_noise(count: int, size: int) -> Tensor:
    """Images with the 1/f spectrum, contrast and correlated colors of photographs."""
    white = torch.randn(count, 1, size, size) + 0.4 * torch.randn(count, 3, size, size)
    frequency = torch.hypot(torch.fft.fftfreq(size)[:, None], torch.fft.rfftfreq(size))
    spectrum = torch.fft.rfft2(white) / frequency.clamp(min=1 / size)
    pink: Tensor = torch.fft.irfft2(spectrum, s=(size, size))
    return (0.45 + 0.25 * pink / pink.std()).clamp(0, 1)
