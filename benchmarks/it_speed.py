"""`analyze it` beside TDANN's own code, and the cost of preferences and measures by distance.

    python benchmarks/it_speed.py [--tdann CLONE] [--large]

TDANN's row needs shapely, xarray, tqdm and PyYAML to be importable, through PYTHONPATH if need be.
It computes five t maps and their patches; ours computes every measure.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import print_table, time_call, time_command
from planted_categories import planted_responses, random_ellipses
from tdann_peer import import_tdann, parse_options, tdann_command

from cortexmap.core import FeatureMap, Responses, Sheet
from cortexmap.io import read, write


def scattered(units: int, rng: np.random.Generator) -> Sheet:
    return Sheet.scattered(*rng.uniform(0, 70, (2, units)), length_unit="mm")


def analyze_it(folder: Path, tdann: str | None, large: bool) -> Iterator[list[object]]:
    rng = np.random.default_rng(0)
    sizes = [(144, 2500), (144, 25_088), (144, 250_880)] + [(24, 1_000_000)] * large
    for images, units in sizes:
        sheet = scattered(units, rng)
        responses = planted_responses(sheet, random_ellipses(sheet, rng), rng, images=images)
        responses.values[:] += 2
        write(folder / "it.h5", responses, force=True)
        del responses
        usual = units == 25_088
        ours = time_command("cortexmap analyze it it.h5", folder, repeats=3 if usual else 1)
        size = f"{10 * images:,} x {units:,}"
        yield ["cortexmap analyze it", size, ours.seconds, ours.peak_mib, ""]
        if tdann and usual:
            theirs = time_command(tdann_command(__file__, tdann, "it.h5"), folder)
            ratio = f"{theirs.seconds / ours.seconds:.1f}x"
            yield ["TDANN", size, theirs.seconds, theirs.peak_mib, ratio]


def run_tdann(clone: str, file: str) -> None:
    from scipy.spatial import Delaunay

    import_tdann(clone, "paths").CACHE_DIR = Path(tempfile.mkdtemp(dir="."))
    Delaunay.vertices = property(lambda self: self.simplices)  # Its name before scipy 1.11.
    floc, it_map = (import_tdann(clone, name) for name in ("datasets.floc", "maps.it_map"))
    responses = read(file).sheets["cortex"]
    labels = np.array([floc.CATEGORIES.index(name) for name in responses.stimuli["category"]])
    tissue = it_map.ITMap(
        responses.sheet.positions, floc.fLocResponses(responses.values[:], labels)
    )
    for contrast in floc.DOMAIN_CONTRASTS:
        tissue.find_patches(contrast, minimum_size=50)
    if not tissue.patches:
        raise RuntimeError("TDANN found none of the planted patches.")


def v1_topics(folder: Path, large: bool) -> Iterator[list[object]]:
    from cortexmap.analysis.v1 import analyze_v1

    rng = np.random.default_rng(1)
    for stimuli, units in [(640, 100_352)] + [(128, 1_000_000)] * large:
        sheet = scattered(units, rng)
        levels = np.meshgrid(
            np.arange(8) * 22.5, np.arange(1, 9), [0, 1], np.arange(stimuli // 128) * 72
        )
        names = ["orientation", "spatial_frequency", "color", "phase"]
        table = {name: level.ravel() for name, level in zip(names, levels, strict=True)}
        doubled = np.angle(waves(sheet.x, sheet.y, 7, rng)).astype(np.float32)
        values = np.cos(np.float32(np.radians(2 * table["orientation"]))[:, None] - doubled)
        values += rng.random(values.shape, np.float32)
        write(folder / "v1.h5", Responses(sheet, values, table), force=True)
        del values
        data = read(folder / "v1.h5").sheets["cortex"]
        seconds = time_call(
            lambda data=data: analyze_v1(data, topics=["preferences", "distance"]), repeats=1
        )
        yield [f"{stimuli} x {units:,} scattered", seconds]
    for side in [512] + [4096] * large:
        axis = np.arange(side, dtype=np.float32)
        data = FeatureMap.from_polar(Sheet.grid((side, side)), waves(axis, axis[:, None], 32, rng))
        seconds = time_call(
            lambda data=data: analyze_v1(data, topics=["preferences", "distance"]),
            repeats=1,
            warm_up=False,
        )
        yield [f"{side} x {side} map", seconds]


def waves(x: np.ndarray, y: np.ndarray, spacing: float, rng: np.random.Generator) -> np.ndarray:
    vectors = 2 * np.pi / spacing * np.exp(2j * np.pi * rng.random(24))
    return sum(np.exp(1j * (k.real * x + 9 * k.imag)) * np.exp(1j * k.imag * y) for k in vectors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="also a million units and 4096 x 4096")
    options = parse_options(parser, run_tdann)
    with tempfile.TemporaryDirectory() as folder:
        header = ["whole process", "images x units", "seconds", "peak MiB", "time over ours"]
        print_table(header, analyze_it(Path(folder), options.tdann, options.large))
        header = ["V1's preferences and distance topics, in process", "seconds"]
        print_table(header, v1_topics(Path(folder), options.large))


if __name__ == "__main__":
    main()
