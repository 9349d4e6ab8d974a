"""Where a network runs."""

import re

import torch

from ..core import CortexmapError, UsageError


def choose_device(name: str = "auto") -> torch.device:
    """The device called `name`. ``auto`` prefers CUDA, then Apple's MPS, then the CPU."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise UsageError(f"--device is {name!r}. Choose auto, cpu, cuda, cuda:N or mps.")
    if name == "auto":
        name = next(kind for kind in ("cuda", "mps", "cpu") if _count(kind))
    device = torch.device(name)
    if (device.index or 0) >= (count := _count(device.type)):
        raise CortexmapError(
            f"--device is {name}, but torch {torch.__version__} sees {count} "
            f"{device.type.upper()} devices here. Use --device auto."
        )
    return device


def _count(kind: str) -> int:
    if kind == "cuda":
        return torch.cuda.device_count() if torch.cuda.is_available() else 0
    return int(kind == "cpu" or torch.backends.mps.is_available())
