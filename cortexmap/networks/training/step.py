"""One training step, at full or mixed precision."""

from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from .optimizers import Optimizers
from .recipe import Recipe

Precision = Literal["auto", "float32", "bfloat16"]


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
    """Updates `network` by cross-entropy. Weights stay float32, whatever `dtype` computes."""

    def __init__(self, network: nn.Module, recipe: Recipe, dtype: torch.dtype) -> None:
        self.network, self.recipe, self.dtype = network, recipe, dtype
        self.optimizers = Optimizers(network, recipe, dtype)

    def __call__(self, images: Tensor, labels: Tensor, rate_factor: float = 1) -> Tensor:
        """The batch's summed loss and its number of right answers, from before the update."""
        mixed = self.dtype != torch.float32
        with torch.autocast(images.device.type, torch.bfloat16, enabled=mixed):
            logits = self.network(images).float()
        loss = functional.cross_entropy(logits, labels, label_smoothing=self.recipe.label_smoothing)
        loss.backward()
        self.optimizers.step(rate_factor)
        return torch.stack([loss.detach() * len(labels), (logits.argmax(1) == labels).sum()])
