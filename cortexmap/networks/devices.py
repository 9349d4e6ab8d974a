"""Where a network runs: on which device, and in one process or many under torchrun."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from ..core import CortexmapError, UsageError

_SETTLE_SECONDS = 0.2


def choose_device(name: str = "auto") -> torch.device:
    """The device called `name`. ``auto`` prefers CUDA, then Apple's MPS, then the CPU."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise UsageError(f"`device=` is {name!r}. Choose auto, cpu, cuda, cuda:N or mps.")
    if name == "auto":
        name = next(kind for kind in ("cuda", "mps", "cpu") if _count(kind))
    device = torch.device(name)
    if (device.index or 0) >= (count := _count(device.type)):
        raise CortexmapError(
            f"`device=` is {name}, but torch {torch.__version__} sees {count} "
            f"{device.type.upper()} devices here. Use `device='auto'`."
        )
    return device


@contextmanager
def running_on(name: str, model: torch.nn.Module) -> Iterator[torch.device]:
    """Lend `model` to a device, frozen, and in full float32 so that it agrees with a CPU."""
    device = choose_device(name)
    trainable = [weight for weight in model.parameters() if weight.requires_grad]
    try:
        model.requires_grad_(False).eval()
        with repeatable(full_precision=True):
            model.to(device)
            yield device
    except torch.cuda.OutOfMemoryError as error:
        raise CortexmapError(
            f"{device} ran out of memory. Give a smaller `batch_size=`."
        ) from error
    finally:
        model.cpu()
        for weight in trainable:
            weight.requires_grad_()


@contextmanager
def repeatable(*, full_precision: bool) -> Iterator[None]:
    """Use cuDNN's deterministic algorithms, and leave the caller's settings as they were.

    Without `full_precision`, a GPU may round the inputs of float32 products to ten bits.
    """
    backends: Any = torch.backends
    changes: list[tuple[Any, str, Any]] = [
        (backends.cudnn, "deterministic", True),
        (backends.cudnn, "benchmark", False),
    ]
    if full_precision and hasattr(backends.cudnn, "conv"):
        # Once a caller has used these, torch refuses to read the older switches.
        operations = [backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul]
        operations += [backends.mkldnn.conv, backends.mkldnn.matmul]
        changes += [(operation, "fp32_precision", "ieee") for operation in operations]
    elif full_precision:
        changes += [
            (owner, "allow_tf32", False) for owner in (backends.cudnn, backends.cuda.matmul)
        ]
    with ExitStack() as restore:
        for owner, name, value in changes:
            restore.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw the CPU's random numbers from `seed`, and leave the caller's as they were."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def _count(kind: str) -> int:
    if kind == "cuda":
        return torch.cuda.device_count() if torch.cuda.is_available() else 0
    return int(kind == "cpu" or torch.backends.mps.is_available())


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    count: int = 1
    local_count: int = 1
    """The ranks on this machine."""

    @property
    def leads(self) -> bool:
        """Only the first rank writes and reports."""
        return self.rank == 0

    def sum(self, tensor: Tensor) -> Tensor:
        """Over all ranks, each of which must call it."""
        if self.count > 1:
            tensor = tensor.clone()
            distributed.all_reduce(tensor)
        return tensor

    def share_gradients(self, network: nn.Module) -> nn.Module:
        if self.count == 1:
            return network
        return DistributedDataParallel(network, broadcast_buffers=False)

    def average_norms(self, network: nn.Module) -> None:
        """Each rank normalizes its own batches, so their running statistics drift apart."""
        for name, buffer in network.named_buffers():
            if name.endswith(("running_mean", "running_var")):
                buffer.copy_(self.sum(buffer) / self.count)


@contextmanager
def join_ranks(device_name: str) -> Iterator[Ranks]:
    """Join torchrun's process group, if there is one, with one GPU for each local rank."""
    device = choose_device(device_name)
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or "LOCAL_RANK" not in os.environ:
        yield Ranks(device)
        return
    if device.type == "mps":
        raise CortexmapError("Several ranks cannot share MPS. Use `device='cpu'`, or one process.")
    if device.type == "cuda":
        device = choose_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        local_count = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        yield Ranks(device, distributed.get_rank(), distributed.get_world_size(), local_count)
    finally:
        distributed.destroy_process_group()
        # gloo's threads need the GIL to free their last tensors. If the network is freed first
        # the rank hangs, and if Python exits first it aborts. torch has no call that waits.
        time.sleep(_SETTLE_SECONDS)
