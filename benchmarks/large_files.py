"""`import` and `info` of large stacks: processor time and peak memory of the whole process.

    python benchmarks/large_files.py [--frames 10000]

It needs about 4 GB of free disk.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np
import tifffile
from harness import print_table, time_command

SIDE = 256


def frames(count: int, side: int = SIDE) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    return (rng.integers(0, 4096, (side, side), np.uint16) for _ in range(count))


def write_npy(path: Path, count: int) -> None:
    stack = np.lib.format.open_memmap(path, "w+", np.uint16, (count, SIDE, SIDE))
    for number, frame in enumerate(frames(count)):
        stack[number] = frame


def write_hdf5(path: Path, count: int) -> None:
    with h5py.File(path, "w") as file:
        stack = file.create_dataset("frames", (count, SIDE, SIDE), np.uint16)
        for number, frame in enumerate(frames(count)):
            stack[number] = frame


def write_pages(path: Path, count: int, side: int = SIDE) -> None:
    with tifffile.TiffWriter(path) as writer:
        for frame in frames(count, side):
            writer.write(frame)


def cost(line: str, folder: Path) -> list[float]:
    found = time_command(line, folder)
    return [found.cpu_seconds, round(found.peak_mib)]


def measure(name: str, count: int, side: int, write: Callable[[Path], None]) -> list[object]:
    with tempfile.TemporaryDirectory() as text:
        folder = Path(text)
        write(folder / name)
        costs = [n for verb in ("import", "info") for n in cost(f"cortexmap {verb} {name}", folder)]
    return [f"`{name}`", f"{count:,} × {side}²", *costs]


def rows(count: int) -> Iterator[list[object]]:
    yield measure("stack.npy", count, SIDE, lambda path: write_npy(path, count))
    yield measure("stack.h5", count, SIDE, lambda path: write_hdf5(path, count))
    yield measure("pages.tif", count, SIDE, lambda path: write_pages(path, count))
    for pages in (count // 2, 2 * count):
        yield measure("pages.tif", pages, 32, lambda path, n=pages: write_pages(path, n, 32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=10_000)
    header = ["file", "frames", "`import`, s", "peak, MiB", "`info`, s", "peak, MiB"]
    print_table(header, rows(parser.parse_args().frames))


if __name__ == "__main__":
    main()
