"""Kernel pooling: local lateral connections between a layer's channels."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...core import UsageError
from .kernels import PUBLISHED_RANGES, PoolingKernel, pooling_matrices, reach, sheet_shape


class _MixChannels(torch.autograd.Function):
    """A fixed matrix over channels. Its gradient is the same operation with the transpose.

    On a CPU that is up to four times as fast as the gradient of a convolution.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(activity: Tensor, matrix: Tensor) -> Tensor:
        # Dilation changes nothing here, but keeps small batches on oneDNN, at thrice the speed.
        dilation = 2 if activity.device.type == "cpu" else 1
        return functional.conv2d(activity, matrix.contiguous()[:, :, None, None], dilation=dilation)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
        ctx.matrix = inputs[1]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _mix(gradient, ctx.matrix.T.to(gradient.dtype)), None


_mix: Callable[[Tensor, Tensor], Tensor] = _MixChannels.apply


class KernelPooling(nn.Module):
    """Lays a layer's channels on a sheet, and mixes neighbors at every image position.

    Channel c sits at row ``c // columns`` and column ``c % columns`` of `shape`. The module has
    nothing to learn and adds nothing to a state dict.

    `range` is the Gaussian's sigma or the mean's width, each as a share of the sheet's side, or
    the Mexican hat's sigma in units. It defaults to the paper's final value.

    Give `previous_channels` for continuous padding: `forward` then also takes the layer's input,
    which lies above the sheet. The window then ends at the unit's own row, as in the authors'
    code, unless it is `centered`.
    """

    own: Tensor
    """(channels, channels): the weight of each unit of the sheet in each pooled unit."""
    previous: Tensor | None
    """(channels, previous_channels): the same for the channels of the layer's input."""

    def __init__(
        self,
        channels: int,
        *,
        kernel: PoolingKernel = "gaussian",
        range: float | None = None,
        previous_channels: int | None = None,
        centered: bool = False,
    ) -> None:
        super().__init__()
        if channels < 1 or (previous_channels is not None and previous_channels < 1):
            raise UsageError("Kernel pooling needs at least one channel in each layer.")
        self.shape = sheet_shape(channels)
        self.kernel = kernel
        self.centered = centered
        previous = None if previous_channels is None else torch.empty(channels, previous_channels)
        self.register_buffer("own", torch.empty(channels, channels), persistent=False)
        self.register_buffer("previous", previous, persistent=False)
        self.set_range(PUBLISHED_RANGES.get(kernel, 1) if range is None else range)

    @property
    def reach(self) -> float:
        """The range in unit spacings: sigma, or half the width of the mean's window."""
        return reach(self.kernel, self.range, self.shape[0])

    def set_range(self, range: float) -> None:
        """Change the range, as training does between epochs."""
        channels = len(self.own)
        matrices = pooling_matrices(
            channels,
            kernel=self.kernel,
            range=range,
            continuous=self.previous is not None,
            centered=self.centered,
        )
        self.range = range
        self.own.copy_(torch.from_numpy(matrices.own))
        if self.previous is not None:
            # The input's channels are stretched over the previous sheet as a flat list.
            sources = torch.arange(channels) * self.previous.shape[1] // channels
            summed = torch.zeros(self.previous.shape, dtype=torch.float64)
            self.previous.copy_(summed.index_add_(1, sources, torch.from_numpy(matrices.previous)))

    def forward(self, activity: Tensor, previous: Tensor | None = None) -> Tensor:
        """Pool (batch, channels, height, width). `previous` may have another height and width."""
        if (previous is None) != (self.previous is None):
            raise UsageError(
                "Continuous padding needs both previous_channels, when the module is made, and "
                "the previous layer's activity, when it is called."
            )
        pooled = _mix(activity, self.own.to(activity.dtype))
        if previous is not None and self.previous is not None:
            if previous.shape[2:] != activity.shape[2:]:
                previous = functional.interpolate(previous, size=activity.shape[2:])
            pooled += _mix(previous.to(pooled.dtype), self.previous.to(pooled.dtype))
        return pooled

    def extra_repr(self) -> str:
        padding = "continuous" if self.previous is not None else "edges"
        return (
            f"{self.shape[0]}x{self.shape[1]}, kernel={self.kernel}, range={self.range:g}, "
            f"padding={padding}, centered={self.centered}"
        )
