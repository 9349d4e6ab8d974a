"""One training step, at full or mixed precision, and its optimizers.

Pooling damps most directions of a layer's output, and Muon evens them out.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import SGD, AdamW, Optimizer

from .recipe import Recipe

Precision = Literal["auto", "float32", "bfloat16"]
# Jordan et al.'s quintic, which drives every singular value to about 1 in five steps.
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_STEPS = 5
_ADAMW_RATE_SHARE = 0.1


def choose_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """``auto`` is bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if precision != "auto":
        mixed = precision == "bfloat16"
    elif device.type == "cuda":
        mixed = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        listing = Path("/proc/cpuinfo")
        mixed = device.type == "cpu" and listing.exists() and "avx512_bf16" in listing.read_text()
    return torch.bfloat16 if mixed else torch.float32


class Stepper:
    """Updates `network`. Weights stay float32, whatever `dtype` computes."""

    def __init__(self, network: nn.Module, recipe: Recipe, dtype: torch.dtype) -> None:
        self.network, self.recipe, self.dtype = network, recipe, dtype
        self.optimizers = Optimizers(network, recipe, dtype)

    def __call__(
        self,
        images: Tensor,
        labels: Tensor,
        rate_factor: float = 1,
        spatial_loss: Callable[[], Tensor | None] = lambda: None,
    ) -> Tensor:
        """Sums over the batch, before the update: cross-entropy, hits and any spatial loss."""
        mixed = self.dtype != torch.float32
        # Older torch refuses autocast on MPS, even when it is switched off.
        with torch.autocast(images.device.type, torch.bfloat16) if mixed else nullcontext():
            logits = self.network(images).float()
        loss = functional.cross_entropy(logits, labels, label_smoothing=self.recipe.label_smoothing)
        sums = [loss.detach() * len(labels), (logits.argmax(1) == labels).sum()]
        if (spatial := spatial_loss()) is not None:
            sums.append(spatial.detach() * len(labels))
            loss = loss + (self.recipe.strength or 0) * spatial
        loss.backward()
        self.optimizers.step(rate_factor)
        return torch.stack(sums)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Each of (count, rows, columns) with its singular vectors kept and its values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    x: Tensor = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(Optimizer):
    """Nesterov momentum, orthogonalized over a convolution's filters.

    torch's own takes only matrices, and always computes in bfloat16, which most CPUs lack.
    """

    def __init__(self, weights: Iterable[Tensor], recipe: Recipe, dtype: torch.dtype) -> None:
        by_shape = defaultdict(list)
        for weight in weights:
            by_shape[weight.shape].append(weight)
        super().__init__([{"params": alike} for alike in by_shape.values()], {"lr": 0.0})
        self.recipe, self.dtype = recipe, dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        momentum = self.recipe.momentum
        for group in self.param_groups:
            weights = group["params"]
            # Channels last, as the weights lie in memory.
            gradients = torch.stack([weight.grad.permute(0, 2, 3, 1) for weight in weights])
            state = self.state[weights[0]]
            if not state:
                state["velocity"] = torch.zeros_like(gradients)
            velocity = state["velocity"].lerp_(gradients, 1 - momentum)
            directions = gradients.lerp_(velocity, momentum).flatten(2).to(self.dtype)
            updates = orthogonalize(directions).reshape(gradients.shape).permute(0, 1, 4, 2, 3)
            for weight, update in zip(weights, updates, strict=True):
                weight.mul_(1 - group["lr"] * self.recipe.weight_decay)
                weight.sub_(update, alpha=group["lr"])


class Optimizers:
    """The recipe's optimizers, stepped as one."""

    def __init__(self, network: nn.Module, recipe: Recipe, dtype: torch.dtype) -> None:
        rate = recipe.learning_rate
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        self._peak_rates: dict[Optimizer, float]
        if recipe.optimizer == "sgd":
            sgd = SGD(weights, momentum=recipe.momentum, weight_decay=recipe.weight_decay)
            self._peak_rates = {sgd: rate}
        else:
            convolutions = {item.weight for item in network.modules() if type(item) is nn.Conv2d}
            filters = [weight for weight in weights if weight in convolutions]
            self._peak_rates = {Muon(filters, recipe, dtype): rate} if filters else {}
            others = [weight for weight in weights if weight not in convolutions]
            # A network without convolutions is all AdamW's, and that step is bound by memory.
            adamw = AdamW(others, weight_decay=0, fused=None if filters else True)
            self._peak_rates[adamw] = rate * _ADAMW_RATE_SHARE

    def step(self, rate_factor: float) -> None:
        for optimizer, peak in self._peak_rates.items():
            for group in optimizer.param_groups:
                group["lr"] = peak * rate_factor
            optimizer.step()
            optimizer.zero_grad()

    def state(self) -> dict[str, Tensor]:
        """Flat, as ``optimizer.weight.name``, for a safetensors file."""
        return {
            f"{number}.{weight}.{name}": tensor
            for number, optimizer in enumerate(self._peak_rates)
            for weight, tensors in optimizer.state_dict()["state"].items()
            for name, tensor in tensors.items()
        }

    def restore(self, flat: dict[str, Tensor]) -> None:
        states: dict[int, dict[int, dict[str, Tensor]]] = defaultdict(lambda: defaultdict(dict))
        for key, tensor in flat.items():
            number, weight, name = key.split(".")
            states[int(number)][int(weight)][name] = tensor
        for index, optimizer in enumerate(self._peak_rates):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(states[index])})
