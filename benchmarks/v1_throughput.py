"""`analyze v1` on many trials and on many files, beside only reading them, in processor time.

    python benchmarks/v1_throughput.py [--trials 2000] [--files 50]

The trials need 0.26 GB of disk and of memory for each thousand.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import print_table, time_command
from scipy import ndimage

from cortexmap import simulate
from cortexmap.core import Responses, Sheet
from cortexmap.io import read, write

SIDE, SMALL_SIDE, ORIENTATIONS = 256, 64, 8


def write_trials(path: Path, count: int) -> None:
    """In random order. Neighbors share noise, which takes the analysis one more pass."""
    rng = np.random.default_rng(0)
    preferred = simulate("ring", size=SIDE, seed=0).fields["orientation"]
    shown = rng.permutation(count) % ORIENTATIONS * (180 / ORIENTATIONS)
    frames = np.empty((count, SIDE, SIDE), np.float32)
    for frame, angle in zip(frames, shown, strict=True):
        noise = 5 * ndimage.uniform_filter(rng.standard_normal(frame.shape, np.float32), 5)
        frame[:] = np.cos(np.radians(2 * (preferred - angle))) + noise
    write(path, Responses(Sheet.grid((SIDE, SIDE)), frames, {"orientation": shown}))


def reading(path: Path) -> float:
    """The processor seconds of one pass that verifies the checksums and does nothing more."""
    start = time.process_time()
    for data in read(path).sheets.values():
        for _ in data.by_stimuli() if isinstance(data, Responses) else ():
            pass
    return time.process_time() - start


def many_trials(folder: Path, count: int) -> list[object]:
    write_trials(folder / "trials.h5", count)
    bare = float(np.median([reading(folder / "trials.h5") for _ in range(3)]))
    ours = time_command("cortexmap analyze v1 trials.h5", folder).cpu_seconds
    return [f"{count:,} trials of {SIDE}², whole process", ours, bare, ours / bare]


def many_files(folder: Path, count: int) -> list[object]:
    (folder / "maps").mkdir()
    paths = [folder / "maps" / f"{seed}.h5" for seed in range(count)]
    for seed, path in enumerate(paths):
        write(path, simulate("ring", size=SMALL_SIDE, seed=seed))
    bare = float(np.median([reading(path) for path in paths]))
    one, every = (
        time_command(f"cortexmap analyze v1 {name}", folder).cpu_seconds
        for name in ("maps/0.h5", "maps")
    )
    ours = (every - one) / (count - 1)
    return [f"each further one of {count} maps of {SMALL_SIDE}²", ours, bare, ours / bare]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--files", type=int, default=50)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        rows = [many_trials(Path(name), options.trials), many_files(Path(name), options.files)]
    print_table(["input", "`analyze v1`, CPU s", "only reading, CPU s", "ratio"], rows)


if __name__ == "__main__":
    main()
