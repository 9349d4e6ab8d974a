"""An LLCNN's training step beside a plain ResNet18's and the authors' own.

    python benchmarks/training.py [--llcnn CLONE_OF_THEIR_REPOSITORY] [--device cuda --batch 100]

A step is the forward pass, the backward pass and SGD, at 224 px with 1,000 classes.
"""

import argparse
import statistics
from collections.abc import Callable

import torch
from harness import print_table, time_call
from llcnn_authors import authors_llcnn
from torch import nn

from cortexmap.networks.devices import choose_device
from cortexmap.networks.llcnn import LLCNN, LLCNNConfig
from cortexmap.networks.training.recipe import Recipe
from cortexmap.networks.training.step import Stepper

PLAIN = "plain ResNet18"
PLAIN_LAST = "plain ResNet18, channels last"
AUTHORS = "authors' LLCNN"


def plain_resnet18(memory_format: torch.memory_format) -> nn.Module:
    """The standard widths and order of operations."""
    parts = LLCNN(LLCNNConfig(kernel="none", widths=(64, 128, 256, 512)))
    stem = parts.conv1, nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, padding=1)
    stages = parts.layer1, parts.layer2, parts.layer3, parts.layer4
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), parts.fc
    return nn.Sequential(*stem, *stages, *head).to(memory_format=memory_format)


def step_of(
    network: nn.Module, dtype: torch.dtype, device: torch.device, batch: int, steps: int
) -> Callable[[], object]:
    stepper = Stepper(network.to(device), Recipe.of("imagenet"), dtype)
    images = torch.rand(batch, 3, 224, 224, device=device)
    labels = torch.randint(1000, (batch,), device=device)
    # Reading the last result waits for a GPU.
    return lambda: [stepper(images, labels, 0.01) for _ in range(steps)][-1].tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llcnn", help="a clone of BashivanLab/LLCNN")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    device = choose_device(options.device)

    full, mixed = torch.float32, torch.bfloat16
    networks = {
        (PLAIN, full): plain_resnet18(torch.contiguous_format),
        (PLAIN_LAST, full): plain_resnet18(torch.channels_last),
        ("our LLCNN", full): LLCNN(),
        ("our LLCNN", mixed): LLCNN(),
    }
    if options.llcnn:
        networks[AUTHORS, full] = authors_llcnn(options.llcnn)

    count = 1 if device.type == "cpu" else 5
    steps = {
        key: step_of(network, key[1], device, options.batch, count)
        for key, network in networks.items()
    }
    # Taking turns spreads any drift of the machine over all. The first round warms up.
    rounds = [
        {key: time_call(step, repeats=1, warm_up=False) for key, step in steps.items()}
        for _ in range(options.rounds + 1)
    ][1:]
    cost = {key: statistics.median(times[key] for times in rounds) for key in steps}

    threads = torch.get_num_threads()
    place = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{threads} threads"
    print(f"Gaussian kernel, batch {options.batch}, {place}, torch {torch.__version__}.\n")
    print_table(
        [
            "network",
            "precision",
            "ms/image",
            "× plain",
            "× plain, channels last",
            "× as fast as authors'",
        ],
        (
            [
                name,
                "float32" if dtype == full else "mixed (bfloat16)",
                1000 * seconds / (count * options.batch),
                seconds / cost[PLAIN, full],
                seconds / cost[PLAIN_LAST, full],
                cost[AUTHORS, full] / seconds if options.llcnn else "",
            ]
            for (name, dtype), seconds in cost.items()
        ),
    )


if __name__ == "__main__":
    main()
