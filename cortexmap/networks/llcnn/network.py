"""A ResNet18 with kernel pooling after every convolution, under the authors' parameter names."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from ...core.parameters import Parameters
from ..devices import seeded
from .pooling import PUBLISHED_RANGES, KernelPooling, check_range, sheet_shape
from .stem import Stem

Kernel = Literal["gaussian", "mean", "mexican-hat", "none"]
Width = Annotated[int, Field(ge=1, le=4096)]
MAX_IMAGE_SIZE = 2048
_VECTOR_CHANNELS = 16
STAGES = ("layer1", "layer2", "layer3", "layer4")


class LLCNNConfig(Parameters):
    """Everything but the weights. The defaults are the paper's Gaussian network.

    Parameters
    ----------
    kernel : {"gaussian", "mean", "mexican-hat", "none"}
        "none" is the plain control.
    range, centered
        See `KernelPooling`. A range of None is the paper's final one for the kernel.
    continuous_padding : bool
        Whether pooling reaches into the previous layer's sheet.
    widths : tuple of int
        The channels of the four stages.
    stem_side : int, optional
        The side in units of a wide first sheet, ``stem``. Left out, the paper's first layer.
    stem_range : float
        The sigma of that sheet's Gaussian pooling, in units.
    class_count : int
        The number of logits.
    classes : tuple of str
        The class names in the order of the logits, where they are known.
    image_size : int
        The side in pixels of the images that it was trained on. It runs at any size.
    input_mean, input_std : float
        The network itself computes (image - input_mean) / input_std, from pixels in [0, 1].
    """

    kernel: Kernel = "gaussian"
    range: float | None = None
    continuous_padding: bool = True
    centered: bool = False
    widths: tuple[Width, ...] = Field(default=(64, 144, 256, 529), min_length=4, max_length=4)
    stem_side: int | None = Field(default=None, ge=8, le=128)
    stem_range: float = Field(default=1.2, gt=0)
    class_count: int = Field(default=1000, ge=1, le=200_000)
    classes: tuple[str, ...] = ()
    image_size: int = Field(default=224, ge=8, le=MAX_IMAGE_SIZE)
    input_mean: float = 0.0
    input_std: float = Field(default=1.0, gt=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.classes and len(self.classes) != self.class_count:
            raise ValueError(f"{len(self.classes)} names were given for {self.class_count} classes")
        if self.kernel != "none" and self.range is not None:
            check_range(self.kernel, self.range)
        return self

    @property
    def final_range(self) -> float | None:
        """The range in use, which is None only for the plain control."""
        return None if self.kernel == "none" else self.range or PUBLISHED_RANGES[self.kernel]

    @property
    def stem_reach(self) -> float | None:
        """The stem's sigma, which is None for the plain control."""
        return None if self.kernel == "none" else self.stem_range


@dataclass(frozen=True)
class SheetStack:
    """One stage's sheet: the outputs of `modules`, each of `shape`, stacked shallow to deep."""

    modules: tuple[str, ...]
    shape: tuple[int, int]
    reach: float | None
    """The lateral range in unit spacings; None where nothing is pooled."""


class PooledConv(nn.Module):
    """Convolution, batch norm, a ReLU for the Gaussian kernel alone, then pooling."""

    def __init__(
        self, config: LLCNNConfig, inputs: int, outputs: int, size: int, stride: int = 1
    ) -> None:
        super().__init__()
        # oneDNN's weight gradient of a strided 1 x 1 convolution overruns its buffer when there are
        # few channels. Skipping the pixels beforehand gives the same layer.
        self.skip = stride if size == 1 and inputs < _VECTOR_CHANNELS else 1
        stride //= self.skip
        self.conv = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
        self.bn = nn.BatchNorm2d(outputs)
        self.unpooled = nn.ReLU(inplace=True) if config.kernel == "gaussian" else nn.Identity()
        self.pool = None
        if config.kernel != "none":
            self.pool = KernelPooling(
                outputs,
                kernel=config.kernel,
                range=config.range,
                previous_channels=inputs if config.continuous_padding else None,
                centered=config.centered,
            )

    def forward(self, inputs: Tensor) -> Tensor:
        drive = self.bn(self.conv(inputs[:, :, :: self.skip, :: self.skip]))
        activity: Tensor = self.unpooled(drive)
        if self.pool is not None:
            activity = self.pool(activity, None if self.pool.previous is None else inputs)
        return activity


def _second_norm(config: LLCNNConfig, channels: int) -> nn.Module:
    """Without pooling there is nothing between the two norms, so the control has only one."""
    return nn.Identity() if config.kernel == "none" else nn.BatchNorm2d(channels)


class Block(nn.Module):
    def __init__(self, config: LLCNNConfig, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1 = PooledConv(config, inputs, outputs, 3, stride)
        self.bn1 = _second_norm(config, outputs)
        self.conv2 = PooledConv(config, outputs, outputs, 3)
        self.bn2 = _second_norm(config, outputs)
        self.downsample: nn.Module = nn.Identity()
        if stride != 1:
            self.downsample = nn.Sequential(
                PooledConv(config, inputs, outputs, 1, stride), _second_norm(config, outputs)
            )

    def forward(self, inputs: Tensor) -> Tensor:
        return self.drive(inputs).relu_()

    def drive(self, inputs: Tensor, *, rectify: bool = True) -> Tensor:
        """The sum before the last ReLU. Without `rectify` and pooling it is linear in `inputs`."""
        hidden = self.bn1(self.conv1(inputs))
        outputs: Tensor = self.bn2(self.conv2(hidden.relu_() if rectify else hidden))
        return outputs.add_(self.downsample(inputs))


class LLCNN(nn.Module):
    """The locally-laterally connected network: (batch, 3, height, width) in [0, 1] to logits.

    Parameters
    ----------
    config : LLCNNConfig, optional
        Left out, the paper's Gaussian network.
    seed : int
        It alone decides the initial weights, and torch's global generator is left as it was.
    residual_gain, norm_bias : float
        A small gain starts each block near its shortcut, and a positive bias starts most ReLUs
        open. Without them, pooling lets a few images swamp the deep layers at first.
    """

    def __init__(
        self,
        config: LLCNNConfig | None = None,
        *,
        seed: int = 0,
        residual_gain: float = 1,
        norm_bias: float = 0,
    ) -> None:
        super().__init__()
        self.config = config = config or LLCNNConfig()
        first, second, third, fourth = config.widths
        with seeded(seed):
            self.stem = None
            if config.stem_side is None:
                self.conv1 = PooledConv(config, 3, first, 7, stride=2)
            else:
                self.stem = Stem(config.stem_side, config.stem_reach, first)
            self.bn1 = nn.BatchNorm2d(first) if self.stem else _second_norm(config, first)
            self.layer1 = self._stage(first, first, stride=1)
            self.layer2 = self._stage(first, second, stride=2)
            self.layer3 = self._stage(second, third, stride=2)
            self.layer4 = self._stage(third, fourth, stride=2)
            self.fc = nn.Linear(fourth, config.class_count)
            for module in self.modules():
                if isinstance(module, PooledConv):
                    nn.init.kaiming_normal_(module.conv.weight, mode="fan_out", nonlinearity="relu")
                elif isinstance(module, nn.BatchNorm2d):
                    nn.init.constant_(module.bias, norm_bias)
        for block in (module for module in self.modules() if isinstance(module, Block)):
            last = block.bn2 if isinstance(block.bn2, nn.BatchNorm2d) else block.conv2.bn
            nn.init.constant_(last.weight, residual_gain)
            nn.init.zeros_(last.bias)
        # Pooling mixes channels at each position, so they should be adjacent in memory.
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _stage(self, inputs: int, outputs: int, stride: int) -> nn.Sequential:
        return nn.Sequential(
            Block(self.config, inputs, outputs, stride), Block(self.config, outputs, outputs)
        )

    def forward(self, images: Tensor) -> Tensor:
        images = images.contiguous(memory_format=torch.channels_last)
        images = (images - self.config.input_mean) / self.config.input_std
        if self.stem:
            hidden = self.bn1(self.stem(images)).relu_()
        else:
            # The maximum commutes with the ReLU, which then has a quarter of the work.
            hidden = functional.max_pool2d(self.bn1(self.conv1(images)), 3, 2, padding=1).relu_()
        hidden = self.layer4(self.layer3(self.layer2(self.layer1(hidden))))
        logits: Tensor = self.fc(hidden.mean(dim=(2, 3)))
        return logits

    def set_range(self, range: float) -> None:
        """Change the range of every pooling but the stem's, and of `config`."""
        for module in self.modules():
            if isinstance(module, KernelPooling):
                module.set_range(range)
        self.config = self.config.model_copy(update={"range": range})

    def sheets(self, *, unpooled: bool = False) -> dict[str, SheetStack]:
        """The modules to hook for each sheet, after its pooling or, if `unpooled`, before it."""
        stacks = {}
        if side := self.config.stem_side:
            stacks["stem"] = (
                SheetStack(("stem.unpooled",), (side, side), None)
                if unpooled
                else SheetStack(("stem.pool",), (side, side), self.config.stem_reach)
            )
        for stage, width in zip(STAGES, self.config.widths, strict=True):
            names = tuple(f"{stage}.{block}.conv{conv}" for block in (0, 1) for conv in (1, 2))
            pool = self.get_submodule(names[0]).pool
            reach = pool.reach if isinstance(pool, KernelPooling) else None
            if unpooled:
                names, reach = tuple(f"{name}.unpooled" for name in names), None
            stacks[stage] = SheetStack(names, sheet_shape(width), reach)
        return stacks
