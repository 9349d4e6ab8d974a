"""`analyze v1` beside TDANN's own code, and how its cost grows.

    python benchmarks/v1_speed.py [--tdann CLONE] [--large]

TDANN's rows need shapely, xarray, tqdm and PyYAML to be importable, through PYTHONPATH if need be.
It computes preferences, pinwheels and one curve by distance; ours computes every measure.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import print_table, time_call, time_command
from tdann_peer import import_tdann, parse_options, tdann_command

from cortexmap.core import FeatureMap, Responses, Sheet
from cortexmap.io import read, write
from cortexmap.measures.field import find_pinwheels, spacing_map

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from analytic_maps import Waves, grating_responses

SIDE, SPACING = 10.5, 3.5
"""TDANN's V1: its side in spacings, and its spacing in mm."""


def pixel_map(waves: Waves, side: int, spacing: int) -> FeatureMap:
    return FeatureMap.from_polar(Sheet.grid((side, side)), waves.on_grid(np.arange(side) / spacing))


def whole_process(folder: Path, waves: Waves, tdann: str | None, large: bool) -> Iterator[list]:
    def ours(name: str, data: FeatureMap | Responses, repeats: int = 1) -> list:
        write(folder / "v1.h5", data, force=True)
        cost = time_command("cortexmap analyze v1 v1.h5", folder, repeats=repeats)
        return ["cortexmap analyze v1", name, cost.seconds, cost.peak_mib, ""]

    rng = np.random.default_rng(1)
    planted = waves.scattered_map(rng, SIDE, 100_352, scatter=10)
    sheet = Sheet.scattered(*(SPACING * planted.sheet.positions.T), length_unit="mm")
    responses = grating_responses(FeatureMap(sheet, planted.fields), rng, frequencies=8, phases=5)
    yield (row := ours("640 gratings x 100,352 units", responses, repeats=3))
    if tdann:
        theirs = time_command(tdann_command(__file__, tdann, "v1.h5"), folder)
        yield ["TDANN", row[1], theirs.seconds, theirs.peak_mib, f"{theirs.seconds / row[2]:.1f}x"]
    piped = time_command("cortexmap simulate ring | cortexmap analyze v1", folder, repeats=3)
    yield ["simulate ring | analyze v1", "256 x 256", piped.seconds, piped.peak_mib, ""]
    for side in (512, 1024, 2048, 4096) if large else (512, 1024):
        yield ours(f"{side} x {side}, spacing 32", pixel_map(waves, side, 32))
    if large:
        yield ours("1,000,000 scattered units", waves.scattered_map(rng, 30, 1_000_000))


def in_process(waves: Waves, tdann: str | None, spacing: int) -> Iterator[list]:
    data = pixel_map(waves, 512, spacing)
    ours = time_call(lambda: find_pinwheels(data), repeats=15)
    yield ["find_pinwheels, with its test and filter", len(find_pinwheels(data)["x"]), ours, ""]
    if tdann:
        detector_class = import_tdann(tdann, "maps.pinwheel_detector").PinwheelDetector
        # Its constructor would smooth, which a pixel map does not need.
        detector = object.__new__(detector_class)
        detector.smoothed, detector.var = (
            data.fields["orientation"].astype(float),
            np.zeros((512, 512)),
        )

        def detect() -> int:
            detector._get_winding_numbers()
            return sum(detector.count_pinwheels())

        theirs = time_call(detect, repeats=1, warm_up=False)
        found = sum(map(len, detector.centers))
        yield ["TDANN's detector, without smoothing", found, theirs, f"{theirs / ours:.0f}x"]
    yield ["spacing_map, every pixel", "", time_call(lambda: spacing_map(data), repeats=5), ""]


def run_tdann(clone: str, file: str) -> None:
    gratings, v1_map, pinwheels = (
        import_tdann(clone, name)
        for name in ("datasets.sine_gratings", "maps.v1_map", "maps.pinwheel_detector")
    )
    data = read(file).sheets["cortex"]
    columns = ("orientation", "spatial_frequency", "phase", "color")
    labels = np.column_stack([data.stimuli[name] for name in columns])
    responses = gratings.SineResponses(data.values[:], labels)
    tissue = v1_map.V1Map(data.sheet.positions, responses, cache_id=None)
    for feature in ("sfs", "colors"):
        responses.get_preferences(feature)
    if not sum(pinwheels.PinwheelDetector(tissue).count_pinwheels()):
        raise RuntimeError("TDANN found none of the planted pinwheels.")
    tissue.set_unit_mask_by_ptp_percentile("angles", 75)
    for shuffle in (False, True):
        tissue.metric_difference_over_distance(3.3, num_samples=20, num_bins=9, shuffle=shuffle)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="up to 4096 x 4096 and 10^6 units")
    options = parse_options(parser, run_tdann)
    waves = Waves.random(np.random.default_rng(0), count=300)
    for spacing in (32, 16):
        header = [f"512 x 512, spacing {spacing}", "pinwheels", "seconds", "time over ours"]
        print_table(header, in_process(waves, options.tdann, spacing))
    with tempfile.TemporaryDirectory() as folder:
        header = ["whole process", "input", "seconds", "peak MiB", "time over ours"]
        print_table(header, whole_process(Path(folder), waves, options.tdann, options.large))


if __name__ == "__main__":
    main()
