"""ResNets of any depth under the standard parameter names, shaped by the weights to be loaded."""

import itertools
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...core import CortexmapError
from ..checkpoints import load_weights

STAGES = ("layer1", "layer2", "layer3", "layer4")
Weights = Mapping[str, Tensor]


class BlurredConv(nn.Module):
    """A strided convolution behind a fixed 3 x 3 blur of each channel, against aliasing."""

    blur_filter: Tensor

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv
        self.register_buffer("blur_filter", torch.zeros(conv.in_channels, 1, 3, 3))

    def forward(self, inputs: Tensor) -> Tensor:
        blurred = functional.conv2d(inputs, self.blur_filter, padding=1, groups=inputs.shape[1])
        outputs: Tensor = self.conv(blurred)
        return outputs


class ResidualBlock(nn.Module):
    """Two convolutions, or a bottleneck of three. The first 3 x 3 one takes the stride."""

    def __init__(self, weights: Weights, name: str, stride: int) -> None:
        super().__init__()
        self.depth = 3 if f"{name}.bn3.weight" in weights else 2
        for number in range(1, self.depth + 1):
            own_stride = stride if number == self.depth - 1 else 1
            self.add_module(f"conv{number}", _conv(weights, f"{name}.conv{number}", own_stride))
            self.add_module(f"bn{number}", _norm(weights, f"{name}.bn{number}"))
        self.downsample: nn.Module = nn.Identity()
        if f"{name}.downsample.1.weight" in weights:
            self.downsample = nn.Sequential(
                _conv(weights, f"{name}.downsample.0", stride),
                _norm(weights, f"{name}.downsample.1"),
            )

    def forward(self, inputs: Tensor) -> Tensor:
        return self.drive(inputs).relu_()

    def drive(self, inputs: Tensor, *, rectify: bool = True) -> Tensor:
        """The sum before the last ReLU. Without `rectify` it is linear in `inputs`."""
        hidden = inputs
        for number in range(1, self.depth + 1):
            hidden = self.get_submodule(f"bn{number}")(self.get_submodule(f"conv{number}")(hidden))
            if rectify and number < self.depth:
                hidden = hidden.relu_()
        return hidden.add_(self.downsample(inputs))


class ResNet(nn.Module):
    """Standardized images to logits, or to pooled features if `weights` have no classifier."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.conv1 = _conv(weights, "conv1", stride=2)
        self.bn1 = _norm(weights, "bn1")
        self.relu = nn.ReLU(inplace=True)
        self.maxpool = nn.MaxPool2d(3, 2, padding=1)
        for stage in STAGES:
            self.add_module(stage, _stage(weights, stage, stride=1 if stage == STAGES[0] else 2))
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.fc: nn.Module = nn.Identity()
        if "fc.weight" in weights:
            classes, features = weights["fc.weight"].shape
            self.fc = nn.Linear(features, classes)

    def forward(self, images: Tensor) -> Tensor:
        hidden = images.contiguous(memory_format=torch.channels_last)
        *trunk, classifier = self.children()
        for layer in trunk:
            hidden = layer(hidden)
        logits: Tensor = classifier(hidden.flatten(1))
        return logits


def load_resnet(weights: Weights, origin: str) -> ResNet:
    """The ResNet that `weights` describe. `origin` names them in messages."""
    try:
        # Layers draw initial weights, which should not move the caller's random numbers.
        with torch.random.fork_rng(devices=[]):
            model = ResNet(weights)
    except (KeyError, ValueError) as error:
        raise CortexmapError(
            f"{origin} is not a standard ResNet ({type(error).__name__}: {error}). Check the "
            "prefix before its name; any other model can be given as python:MODULE:FACTORY."
        ) from error
    load_weights(model, weights, what=f"a standard ResNet ({origin})")
    model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return model.eval()


def _stage(weights: Weights, stage: str, stride: int) -> nn.Sequential:
    later = (f"{stage}.{index}" for index in itertools.count(1))
    present = itertools.takewhile(lambda name: f"{name}.bn1.weight" in weights, later)
    blocks = [ResidualBlock(weights, name, 1) for name in present]
    return nn.Sequential(ResidualBlock(weights, f"{stage}.0", stride), *blocks)


def _conv(weights: Weights, name: str, stride: int) -> nn.Module:
    blurred = f"{name}.blur_filter" in weights
    outputs, inputs, size, _ = weights[f"{name}.conv.weight" if blurred else f"{name}.weight"].shape
    conv = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    return BlurredConv(conv) if blurred else conv


def _norm(weights: Weights, name: str) -> nn.Module:
    return nn.BatchNorm2d(len(weights[f"{name}.weight"]))
