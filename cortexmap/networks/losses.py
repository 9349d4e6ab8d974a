"""Three families' spatial losses, for any training loop. docs/training.md defines them."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from ..core import UsageError
from ..core.layouts import sheet_shape

MIN_NEIGHBORS, MAX_NEIGHBORS = 25, 500
# The least length of a unit's weights, in each of the authors' libraries.
_TOPOLOSS_FLOOR, _ALL_TNN_FLOOR = 1e-8, 1e-6
# Each row and the one before it, then the pair that closes the torus.
_NEIGHBORS = (slice(1, None), slice(-1)), (slice(1), slice(-1, None))


class TopoLoss(nn.Module):
    """TopoNets' loss: how far each unit's weights are from those of the blurred sheet.

    Call it on a layer's weight, (units, ...), or on several. The units lie row by row on the
    squarest grid that holds them. The result is 1 minus their mean cosine, from 0 to 2, and
    for several layers the mean of those.

    Parameters
    ----------
    shrink : float or two floats
        The blur shrinks the sheet by this factor (rows, columns) and enlarges it again.
    """

    def __init__(self, shrink: float | tuple[float, float] = 3) -> None:
        super().__init__()
        self.shrink = (shrink, shrink) if isinstance(shrink, int | float) else tuple(shrink)
        if len(self.shrink) != 2 or not min(self.shrink) >= 1:
            raise UsageError(f"`shrink=` is {shrink}. Give one factor or two, each at least 1.")

    def forward(self, weights: Tensor | Iterable[Tensor]) -> Tensor:
        layers = [weights] if isinstance(weights, Tensor) else weights
        return torch.stack([self._of_layer(weight) for weight in layers]).mean()

    def _of_layer(self, weight: Tensor) -> Tensor:
        rows, columns = sheet_shape(len(weight))
        if weight.ndim < 2 or rows < self.shrink[0] or columns < self.shrink[1]:
            raise UsageError(
                f"A weight of shape {tuple(weight.shape)} makes a sheet of {rows} × {columns} "
                f"units, and `shrink=` is {max(self.shrink):g}. Each unit needs a row of weights, "
                "and each side at least that many units: choose a square width."
            )
        # A cosine ignores the order of the inputs, so channels-last weights need no copy.
        inputs = weight if weight.is_contiguous() else weight.movedim(1, -1)
        sheet = _precise(inputs).reshape(rows, columns, -1)
        down, across = (
            _blur(side, factor, sheet.dtype, sheet.device)
            for side, factor in zip((rows, columns), self.shrink, strict=True)
        )
        with _no_autocast(sheet):
            return 1 - _with_gradient(_cosine_with_blur, sheet, down=down, across=across)


@lru_cache(maxsize=64)
def _blur(side: int, factor: float, dtype: torch.dtype, device: torch.device) -> Tensor:
    """(side, side): linear shrinking and enlarging along one axis, as a matrix."""
    impulses = torch.eye(side, dtype=torch.float64)[None]
    small = functional.interpolate(impulses, scale_factor=1 / factor, mode="linear")
    matrix: Tensor = functional.interpolate(small, size=side, mode="linear")[0].T
    return matrix.to(dtype).to(device)


def _cosine_with_blur(sheet: Tensor, *, down: Tensor, across: Tensor) -> tuple[Tensor, ...]:
    scratch = across @ sheet
    blurred = (down @ scratch.flatten(1)).view_as(sheet)
    own, other = (_lengths(item).clamp(min=_TOPOLOSS_FLOOR) for item in (sheet, blurred))
    cosines = torch.mul(sheet, blurred, out=scratch).sum(dim=2, keepdim=True) / (own * other)
    share = 1 / cosines.numel()
    # The gradient has a part through the blur, and a direct one.
    torch.mul(sheet, share / (own * other), out=scratch)
    scratch.addcmul_(blurred, -share * cosines / other**2)
    gradient = blurred.mul_(share / (own * other)).addcmul_(sheet, -share * cosines / own**2)
    gradient.flatten(1).addmm_(down.T, (across.T @ scratch).flatten(1))
    return cosines.mean(), gradient


class NeighborLoss(nn.Module):
    """All-TNN's loss: how far each unit's weights and bias are from its neighbors'.

    Call it on the ``weight``, (rows, columns, channels, inputs), and the ``bias``, (rows, columns,
    channels) or None, of a `LocallyConnected` layer. Each image position's channels form a tile
    of the sheet. The result is (1 − c) / 2, from 0 to 1, where c is the mean cosine with the
    unit below and the unit to the right.

    Parameters
    ----------
    periodic : bool
        Whether opposite edges of the sheet are neighbors, as the authors have it.
    """

    def __init__(self, *, periodic: bool = True) -> None:
        super().__init__()
        self.periodic = periodic

    def forward(self, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        bias = weight.new_zeros(weight.shape[:-1]) if bias is None else bias
        if weight.ndim != 4 or bias.shape != weight.shape[:3]:
            raise UsageError(
                f"The weight has shape {tuple(weight.shape)} and the bias {tuple(bias.shape)}. "
                "Give (rows, columns, channels, inputs) and (rows, columns, channels)."
            )
        tile = sheet_shape(weight.shape[2])
        if not self.periodic and min(weight.shape[0] * tile[0], weight.shape[1] * tile[1]) < 2:
            raise UsageError("The sheet is one unit wide. Choose a square number of channels.")
        tiled = (
            _precise(item).unflatten(2, tile).transpose(1, 2) for item in (weight, bias[..., None])
        )
        return (1 - _with_gradient(_cosine_with_neighbors, *tiled, periodic=self.periodic)) / 2


def _cosine_with_neighbors(weight: Tensor, bias: Tensor, *, periodic: bool) -> tuple[Tensor, ...]:
    tiled = torch.cat([weight, bias], dim=-1)
    units = tiled.flatten(2, 3).flatten(0, 1)
    lengths = _lengths(units).clamp(min=_ALL_TNN_FLOOR)
    units /= lengths
    # Each unit's neighbors, summed with the shares that their pairs have in the mean.
    pull = torch.zeros_like(units)
    for own, sums in (units, pull), (units.transpose(0, 1), pull.transpose(0, 1)):
        share = 1 / (2 * (len(own) - (not periodic)) * own.shape[1])
        for first, second in _NEIGHBORS[: 1 + periodic]:
            sums[first].add_(own[second], alpha=share)
            sums[second].add_(own[first], alpha=share)
    with _no_autocast(units):
        along = (units[..., None, :] @ pull[..., None])[..., 0]
    gradient = pull.addcmul_(units, -along).div_(lengths).view_as(tiled)
    return along.sum() / 2, gradient[..., :-1], gradient[..., -1:]


class RelativeLoss(nn.Module):
    """TDANN's loss: how little the units of a neighborhood correlate by their closeness.

    Call it on a layer's output, (batch, ...), whose values after the batch are the units. Over
    the pairs of one neighborhood, the result is (1 − Pearson(r, 1 / (1 + distance))) / 2, with r
    their correlation across the batch. It runs from 0 to 1, and is 0.5 without topography.

    Parameters
    ----------
    positions : array
        (units, 2), in the order of ``output.flatten(1)``. The loss depends on their unit: TDANN's
        is mm of macaque cortex.
    width : float
        The side of a square neighborhood, in the same unit.
    """

    positions: Tensor

    def __init__(self, positions: ArrayLike | Tensor, width: float) -> None:
        super().__init__()
        self.register_buffer("positions", _precise(torch.as_tensor(positions)), persistent=False)
        self.width = width
        shape = tuple(self.positions.shape)
        if shape[1:] != (2,) or shape[0] < 3 or not self.positions.isfinite().all():
            raise UsageError(f"The positions have shape {shape}. Give finite (units, 2), from 3.")
        if not width > 0:
            raise UsageError(f"`width=` is {width}; it must be positive.")

    def neighborhood(self, generator: torch.Generator | None = None) -> Tensor:
        """The numbers of up to 500 units in the square around a random one, or its 25 nearest."""
        center = self.positions[torch.randint(len(self.positions), (), generator=generator)]
        offsets = torch.maximum(*(self.positions - center).abs_().unbind(1))
        inside = (offsets <= self.width / 2).nonzero()[:, 0]
        if len(inside) < MIN_NEIGHBORS:
            return offsets.topk(min(MIN_NEIGHBORS, len(offsets)), largest=False).indices
        return inside[torch.randperm(len(inside), generator=generator)[:MAX_NEIGHBORS]]

    def forward(self, output: Tensor, units: Tensor | None = None) -> Tensor:
        """The loss among `units`. Left out, torch's global generator draws a `neighborhood`."""
        if len(output) < 2 or output[0].numel() != len(self.positions):
            raise UsageError(
                f"The output has shape {tuple(output.shape)}. A batch of at least 2 is needed, "
                f"each with a value for all {len(self.positions):,} positions."
            )
        units = self.neighborhood() if units is None else units
        responses = _precise(_picked(output, units))
        places = self.positions[units].to(responses.dtype)
        across, down = (axis[:, None] - axis for axis in places.T.contiguous())
        closeness = across.square_().addcmul_(down, down).sqrt_().add_(1).reciprocal_()
        with _no_autocast(responses):
            return (1 - _with_gradient(_agreement, responses, closeness=closeness)) / 2


def _picked(output: Tensor, units: Tensor) -> Tensor:
    """(batch, units), taken where they lie: flattening would copy a whole channels-last layer."""
    if not output.is_contiguous():
        channels, places = output.shape[1], output[0, 0].numel()
        output, units = output.movedim(1, -1), units % places * channels + units // places
    return output.flatten(1).gather(1, units.expand(len(output), -1))


def _agreement(responses: Tensor, *, closeness: Tensor) -> tuple[Tensor, ...]:
    """Pearson's r over pairs, between their correlation and their `closeness`."""
    centered = responses - responses.mean(dim=0)
    scale = _inverse(centered.square().sum(dim=0).sqrt())  # A silent unit correlates with none.
    scores = centered.mul_(scale)
    correlations, closeness = _centered_pairs(scores.T @ scores), _centered_pairs(closeness)
    own, other = (_inverse(item.square().sum().sqrt()) for item in (correlations, closeness))
    agreement = (correlations * closeness).sum() * own * other
    pull = scores @ closeness.mul_(2 * own * other).addcmul_(correlations, -2 * agreement * own**2)
    return agreement, pull.addcmul_(scores, -(scores * pull).sum(dim=0)).mul_(scale)


def _centered_pairs(matrix: Tensor) -> Tensor:
    """In place: less the mean over distinct pairs, with zeros on the diagonal."""
    mean = matrix.fill_diagonal_(0).sum() / (len(matrix) * (len(matrix) - 1))
    return matrix.sub_(mean).fill_diagonal_(0)


def _inverse(values: Tensor) -> Tensor:
    return torch.where(values == 0, 0, 1 / values)


def _lengths(vectors: Tensor) -> Tensor:
    lengths: Tensor = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True)
    return lengths


def _precise(values: Tensor) -> Tensor:
    return values if values.dtype == torch.float64 else values.float()


def _no_autocast(values: Tensor) -> AbstractContextManager[Any]:
    # Older torch refuses autocast on MPS, even when it is switched off.
    kind = values.device.type
    return nullcontext() if kind == "mps" else torch.autocast(kind, enabled=False)


class _KnownGradient(torch.autograd.Function):
    """Written out, a gradient takes far fewer passes over the weights than autograd's."""

    @staticmethod
    def forward(ctx: Any, function: Any, constants: dict[str, Any], *inputs: Tensor) -> Any:
        value, *gradients = function(*inputs, **constants)
        ctx.save_for_backward(*gradients)
        return value

    @staticmethod
    def backward(ctx: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise UsageError("The spatial losses have first derivatives only.")
        return None, None, *(gradient * factor for gradient in ctx.saved_tensors)


def _with_gradient(function: Any, *inputs: Tensor, **constants: Any) -> Tensor:
    """The first result of `function`, whose others are its gradients for the `inputs`."""
    apply: Callable[..., Tensor] = _KnownGradient.apply
    return apply(function, constants, *inputs)
