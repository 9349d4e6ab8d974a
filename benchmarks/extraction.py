"""Extraction beside bare forward passes, and its memory beside TDANN's extractor.

    python benchmarks/extraction.py [--llcnn CLONE] [--tdann CLONE] [--device cuda] [--large]

Everything is float32 at 224 px. Our rows include decoding JPEGs and writing the file; the bare
passes get a tensor that is already on the device.
"""

import argparse
import statistics
import tempfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from harness import print_table, time_call, time_command
from llcnn_authors import authors_llcnn
from PIL import Image
from tdann_peer import import_tdann, parse_options, tdann_command
from torch import nn

from cortexmap.networks.checkpoints import read_checkpoint
from cortexmap.networks.devices import running_on
from cortexmap.networks.extraction import choose_batch_size, extract
from cortexmap.networks.llcnn import LLCNN, LLCNNConfig
from cortexmap.networks.sources import load_network
from cortexmap.networks.sources.resnet import load_resnet
from cortexmap.stimuli.images import find_images, load_fitted

SIZE = 224
BLOCKS = [f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)]
OURS, BARE, AUTHORS = "our extract", "our bare forward pass", "authors' bare forward pass"


def write_images(folder: Path, count: int) -> Path:
    """Textured JPEGs, of about a photograph's file size."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    for index in range(count):
        coarse = Image.fromarray(rng.integers(0, 256, (SIZE // 4, SIZE // 4, 3), np.uint8))
        coarse.resize((SIZE, SIZE)).save(folder / f"{index}.jpg")
    return folder


def forward_passes(model: nn.Module, count: int, device: torch.device) -> Callable[[], object]:
    batch = choose_batch_size(None, SIZE, device)
    images = torch.rand(batch, 3, SIZE, SIZE, device=device)
    model.to(device).eval()
    # Reading the last result waits for a GPU.
    return torch.no_grad()(lambda: [model(images) for _ in range(count // batch)][-1].cpu())


def speed(folder: Path, device_name: str, llcnn: str | None) -> None:
    with running_on(device_name, nn.Identity()) as device:
        count = 128 if device.type == "cpu" else 2560
        images, network = write_images(folder / "speed", count), load_network(LLCNN())
        work = {
            OURS: lambda: extract(network, images, folder / "a.h5", device=device_name, force=True),
            BARE: forward_passes(LLCNN(), count, device),
        }
        if llcnn:
            work[AUTHORS] = forward_passes(authors_llcnn(llcnn), count, device)
        # Taking turns spreads any drift of the machine over all. The first round warms up.
        rounds = [
            {name: time_call(call, repeats=1, warm_up=False) for name, call in work.items()}
            for _ in range(4)
        ][1:]
    cost = {name: statistics.median(times[name] for times in rounds) for name in work}
    threads = torch.get_num_threads()
    place = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{threads} threads"
    print(f"The paper's Gaussian LLCNN, {count} images, {place}, torch {torch.__version__}.\n")
    print_table(
        ["work", "ms/image", "× our bare pass", "× as fast as authors'"],
        (
            [name, 1000 * time / count, time / cost[BARE], cost[AUTHORS] / time if llcnn else ""]
            for name, time in cost.items()
        ),
    )


def memory(folder: Path, device: str, tdann: str | None, counts: list[int]) -> None:
    plain = LLCNN(LLCNNConfig(kernel="none", widths=(64, 128, 256, 512))).state_dict()
    torch.save({standard_name(key): item for key, item in plain.items()}, folder / "resnet18.pt")
    ours = f"cortexmap extract toponets:resnet18.pt --layers {','.join(BLOCKS)} --layout tiles"
    rows = []
    for count in counts:
        write_images(folder / str(count), count)
        lines = {"cortexmap": f"{ours} --stimuli {count} --device {device} -o b.h5 --force"}
        if tdann and count == 640:
            lines["TDANN, which writes no file"] = tdann_command(__file__, tdann, str(count))
        for name, line in lines.items():
            cost = time_command(line, folder)
            rows.append([name, count, cost.seconds, cost.peak_mib])
    print("Every unit of a ResNet18's eight blocks (752,640 an image), as a whole process.\n")
    print_table(["extractor", "images", "seconds", "peak MiB"], rows)


def standard_name(key: str) -> str:
    """The plain control's parameter, as a standard ResNet names it."""
    for ours, standard in [(f"conv{n}.bn.", f"bn{n}.") for n in (1, 2)] + [("0.bn.", "1.")]:
        key = key.replace(ours, standard)
    return key.replace(".conv.", ".")


class Pictures(torch.utils.data.Dataset):
    def __init__(self, folder: str) -> None:
        self.paths = [Path(folder, name) for name in find_images(folder)]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        pixels = torch.from_numpy(load_fitted(self.paths[index], SIZE))
        return pixels.permute(2, 0, 1).contiguous() / 255, 0


def run_tdann(clone: str, images: str) -> None:
    *trunk, _ = load_resnet(read_checkpoint("resnet18.pt"), "resnet18.pt").named_children()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = nn.Sequential(OrderedDict(trunk)).to(device, memory_format=torch.contiguous_format)
    extractor = import_tdann(clone, "feature_extractor")
    extractor.get_features_from_layer(model, Pictures(images), BLOCKS, verbose=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llcnn", help="a clone of BashivanLab/LLCNN")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", choices=["speed", "memory"])
    parser.add_argument("--large", action="store_true", help="also 6,400 images: a 19 GB file")
    options = parse_options(parser, run_tdann)
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "memory":
            speed(Path(folder), options.device, options.llcnn)
        if options.only != "speed":
            counts = [64, 640, 6400] if options.large else [64, 640]
            memory(Path(folder), options.device, options.tdann, counts)


if __name__ == "__main__":
    main()
