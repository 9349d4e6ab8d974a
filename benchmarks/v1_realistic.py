"""How `analyze v1` does, with its defaults, on planted maps as a lab would measure them.

python benchmarks/v1_realistic.py [--seed N] [--maps 100] [--half set|held-out]

The methods were set on the first half of the conditions. The second half played no part in that.
"""

import argparse
import secrets
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import print_table
from scipy import ndimage

from cortexmap.analysis.v1 import analyze_v1
from cortexmap.core import FeatureMap, Measure, Sheet, SheetData
from cortexmap.measures.field.denoising import fermi
from cortexmap.measures.field.pinwheels import find_zeros

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import measured_maps as made
from measured_maps import Planted, band_passed, blurred, power_law, ring_map, white

Rng = np.random.Generator
Condition = Callable[[Rng], tuple[SheetData, Planted | None]]


def ring(*args, **options):
    return lambda rng: ring_map(rng, *args, **options)


def noise(kind, *args):
    """Complex, of unit power, for a frame of any size."""
    return lambda rng, size: kind(rng, size, *args)


def plain(rng, size):
    return white(rng, (size, size))


def slow_background(rng, size):
    return ring_map(rng, size, size, 0.3).polar + 0.6


def single(source, kind=plain, power=0.0, *, then=None, angles=False, vessels=0) -> Condition:
    """One map, with noise of this `power`, and `then` filtered."""

    def make(rng):
        planted = source(rng)
        size = len(planted.polar)
        seen = planted.plus(np.sqrt(power) * kind(rng, size))
        seen = replace(seen, polar=then(seen.polar)) if then else seen
        mask = ~made.vessels(rng, size, vessels) if vessels else None
        return seen.features(angles_only=angles, mask=mask), planted

    return make


def repeated(source, kind, power, *, flicker=0.0, resting=None, **design) -> Condition:
    """Trials whose noise leaves this `power` in the mean map. Without a `source`, noise alone."""

    def make(rng):
        planted = source(rng) if source else None
        polar = planted.polar if planted else np.zeros((96, 96))
        size, count = len(polar), design.get("repeats", 4) * design.get("orientations", 8)

        def frame():
            colored = np.sqrt(power * count / 2) * kind(rng, size).real
            return (
                colored + flicker * rng.normal() + (0.3 * plain(rng, size).real if planted else 0)
            )

        rest = resting(rng, size) if resting else 1.0
        return made.trials(polar, frame, resting=rest, **design), planted

    return make


def no_map(image, *, angles=False) -> Condition:
    return lambda rng: (Planted(image(rng), 1, 1).features(angles_only=angles), None)


def unwrapped(change) -> Condition:
    def make(rng):
        angles = change(ring_map(rng, 96, 16).features().fields["orientation"])
        return FeatureMap(Sheet.grid(angles.shape), {"orientation": angles % 180}), None

    return make


def smoothed(sigma):
    return lambda image: ndimage.gaussian_filter(image, sigma)


def boxed(side):
    return lambda image: ndimage.uniform_filter(image, side)


def sharply_cut(rng, size, wavelength):
    return made.with_spectrum(rng, 1.0 * (made.radii(2 * size) < 1 / wavelength), size)


def dark_vessels(rng, size):
    return 10 - 6 * made.vessels(rng, size, 3)


def model(name):
    return lambda rng: made.model_map(rng, name)


USUAL, SMALL, FERRET = ring(160, 20, 0.1), ring(112, 18, 0.1), ring(112, 32, 0.2)
OTHER, COARSE = ring(168, 26, 0.16, profile="lognormal"), ring(110, 13, 0.12, profile="flat")
MAPS: dict[str, dict[str, Condition]] = {
    "set": {
        "clean": single(USUAL),
        "white noise 4, then smoothed by 1 px": single(USUAL, plain, 4, then=smoothed(1)),
        "blurred by 1 px, 1": single(USUAL, noise(blurred, 1), 1),
        "blurred by 2 px, 0.25": single(USUAL, noise(blurred, 2), 0.25),
        "the same, angles only": single(USUAL, noise(blurred, 2), 0.25, angles=True),
        "1/f, 1": single(USUAL, noise(power_law, 1), 1),
        "1/f³, 1": single(USUAL, noise(power_law, 3), 1),
        "true fine structure, 10%": single(ring(160, 20, 0.15, tail=0.1)),
        "ring 30% wide": single(ring(160, 20, 0.3)),
        "spacing drifts 2-fold": single(made.drifting_map),
        "stretched by 1.6": single(ring(stretch=1.6)),
        "12 hypercolumns, angles only": single(FERRET, angles=True),
        "the same, slow background": single(FERRET, slow_background, 1 / 16, angles=True),
        "vessels of 0.31 Λ masked": single(ring(192, 32), vessels=10),
        "Swindale, blurred by 1 px, 0.25": single(model("swindale"), noise(blurred, 1), 0.25),
        "SOM, blurred by 2 px, 0.25": single(model("som"), noise(blurred, 2), 0.25),
        "trials: blurred by 1 px, 1": repeated(SMALL, noise(blurred, 1), 1),
        "trials: 1/f³, 1": repeated(SMALL, noise(power_law, 3), 1),
        "trials: band-passed, 2": repeated(SMALL, noise(band_passed, 2, 6), 2),
        "trials: blurred by 25 px, 3": repeated(SMALL, noise(blurred, 25), 3),
        "trials: flicker": repeated(SMALL, plain, 0.125, flicker=1.7),
        "trials: vessels at rest": repeated(SMALL, plain, 0.125, resting=dark_vessels),
    },
    "held-out": {
        "skewed ring, clean": single(OTHER),
        "skewed, white 2, then a box of 5 px": single(OTHER, plain, 2, then=boxed(5)),
        "skewed, blurred by 3 px, 0.5": single(OTHER, noise(blurred, 3), 0.5),
        "skewed, 1/f^2.5, 0.5": single(OTHER, noise(power_law, 2.5), 0.5),
        "flat ring, white 1, then smoothed by 0.8 px": single(COARSE, plain, 1, then=smoothed(0.8)),
        "flat, blurred by 1 px, 0.5, angles only": single(
            COARSE, noise(blurred, 1), 0.5, angles=True
        ),
        "flat, 1/f^1.5, 0.7": single(COARSE, noise(power_law, 1.5), 0.7),
        "skewed ring 25% wide": single(ring(168, 21, 0.25, profile="lognormal")),
        "ring 15% wide, drifts 1.7-fold": single(
            lambda rng: made.drifting_map(rng, 180, 18, 0.15, 1.7)
        ),
        "skewed, stretched by 1.4": single(ring(168, 24, 0.15, profile="lognormal", stretch=1.4)),
        "14 hypercolumns, skewed, angles only": single(
            ring(150, 40, 0.18, profile="lognormal"), angles=True
        ),
        "the same, slow background": single(
            ring(150, 40, 0.18, profile="lognormal"), slow_background, 0.05, angles=True
        ),
        "vessels of 0.15 Λ masked, angles only": single(OTHER, vessels=4, angles=True),
        "Swindale, 1/f², 0.5": single(model("swindale"), noise(power_law, 2), 0.5),
        "Swindale, white 2, then smoothed by 1 px": single(
            model("swindale"), plain, 2, then=smoothed(1)
        ),
        "SOM, 1/f², 0.25, angles only": single(
            model("som"), noise(power_law, 2), 0.25, angles=True
        ),
        "elastic net, blurred by 1 px, 0.25": single(model("elastic-net"), noise(blurred, 1), 0.25),
        "trials (6 × 6): blurred by 1.5 px, 0.5": repeated(
            COARSE, noise(blurred, 1.5), 0.5, repeats=6, orientations=6
        ),
        "trials (3 × 8): 1/f², 1": repeated(COARSE, noise(power_law, 2), 1, repeats=3),
        "trials: Swindale, band-passed, 0.5": repeated(
            model("swindale"), noise(band_passed, 1, 8), 0.5
        ),
        "trials (2 × 12): flicker": repeated(
            COARSE, plain, 0.3, flicker=2.5, repeats=2, orientations=12
        ),
        "trials: signed baseline": repeated(
            COARSE, plain, 0.3, resting=lambda rng, size: 4 * blurred(rng, size, 5).real
        ),
    },
}
NO_MAPS: dict[str, dict[str, Condition]] = {
    "set": {
        "trials of noise blurred by 2 px": repeated(None, noise(blurred, 2), 1),
        "trials of noise blurred by 12 px": repeated(None, noise(blurred, 12), 1),
        "trials of band-passed noise": repeated(None, noise(band_passed, 2, 6), 1),
        "cell bodies on 29% of the frame": no_map(
            lambda rng: made.cell_bodies(rng, 192, 250, 4), angles=True
        ),
        "cell bodies on 70% of the frame": no_map(lambda rng: made.packed_cells(rng, 160, 4, 0)),
        "cell bodies on 40%, smoothed by 1 px": no_map(
            lambda rng: smoothed(1)(made.packed_cells(rng, 160, 4, 3))
        ),
        "noise blurred by 1–3 px, enlarged as blocks": no_map(
            lambda rng: np.kron(blurred(rng, 40, rng.uniform(1, 3)), np.ones((4, 4)))
        ),
        "noise cut off sharply at 12–30 px": no_map(
            lambda rng: sharply_cut(rng, 128, rng.uniform(12, 30))
        ),
        "noise blurred by 2–10 px": no_map(
            lambda rng: blurred(rng, 112, rng.uniform(2, 10)), angles=True
        ),
        "angles blurred by 1 px as numbers": unwrapped(smoothed(1)),
    },
    "held-out": {
        "trials (3 × 6) of 1/f^1.5 noise": repeated(
            None, noise(power_law, 1.5), 1, repeats=3, orientations=6
        ),
        "trials (2 × 8) of noise blurred by 5 px": repeated(None, noise(blurred, 5), 1, repeats=2),
        "trials (8 × 4) of band-passed noise": repeated(
            None, noise(band_passed, 3, 4), 1, repeats=8, orientations=4
        ),
        "cell bodies on 20% of the frame": no_map(
            lambda rng: made.cell_bodies(rng, 200, 80, 6, 0.1)
        ),
        "noise under a box of 5–15 px": no_map(
            lambda rng: boxed(int(rng.integers(5, 16)))(plain(rng, 140))
        ),
        "hollow cell bodies, under a box of 3 px": no_map(
            lambda rng: boxed(3)(made.packed_cells(rng, 200, 6, 2, 0.4, hollow=0.4)), angles=True
        ),
        "overlapping cell bodies, smoothed by 1.5 px": no_map(
            lambda rng: smoothed(1.5)(made.cell_bodies(rng, 220, 200, 6, 0.5))
        ),
        "noise under a Fermi filter at 10–25 px": no_map(
            lambda rng: made.with_spectrum(
                rng, fermi(made.radii(256), rng.uniform(10, 25)) ** 2, 140
            ),
            angles=True,
        ),
        "angles enlarged 3 times as numbers": unwrapped(
            lambda image: ndimage.zoom(image, 3, order=1)
        ),
    },
}
FEW, FEWER = ring(72, 32, 0.15), ring(96, 60, 0.15)
OTHER_FEW = ring(100, 50, 0.2, profile="lognormal")
SMALL_MAPS: dict[str, dict[str, Condition]] = {
    "set": {
        "5 hypercolumns, clean": single(FEW),
        "5 hypercolumns, white 4, then smoothed by 1 px": single(FEW, plain, 4, then=smoothed(1)),
        "5 hypercolumns, blurred by 2 px, 0.25": single(FEW, noise(blurred, 2), 0.25),
        "2.5 hypercolumns, blurred by 1 px, 1": single(FEWER, noise(blurred, 1), 1),
        "2.5 hypercolumns, blurred by 2 px, 0.25, angles only": single(
            FEWER, noise(blurred, 2), 0.25, angles=True
        ),
    },
    "held-out": {
        "4 hypercolumns, skewed, angles only": single(OTHER_FEW, angles=True),
        "the same, white 2, then a box of 5 px": single(
            OTHER_FEW, plain, 2, then=boxed(5), angles=True
        ),
        "4 hypercolumns, skewed, blurred by 3 px, 0.5": single(OTHER_FEW, noise(blurred, 3), 0.5),
        "4 hypercolumns, skewed, 1/f^1.5, 0.5": single(OTHER_FEW, noise(power_law, 1.5), 0.5),
    },
}


def runs(name: str, make: Condition, seed: int, count: int) -> Iterator[tuple[dict, Planted]]:
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    for _ in range(count):
        data, planted = make(rng)
        topics = ["spacing", "pinwheels"] + ["preferences"] * name.startswith("trials")
        yield analyze_v1(data, topics=topics).measures, planted


def judged(found: Measure, truth: float) -> tuple[float, float]:
    if found.value is None or found.low is None:
        return np.nan, np.nan
    return found.value / truth - 1, found.low <= truth <= found.high


def accuracy(name: str, make: Condition, seed: int, count: int) -> list[str]:
    rows, biased = [], []
    for measures, planted in runs(name, make, seed, count):
        spacing = judged(measures["column_spacing"], planted.spacing)
        rows.append((*spacing, *judged(measures["pinwheel_density"], planted.density)))
        if "orientation_bias" in measures:
            biased.append(measures["orientation_bias"].p < 0.05)
    spacing, spacing_covered, density, covered = np.nanmean(rows, axis=0)
    measured = np.isfinite(rows).all(axis=1).mean()
    return [
        *(name, f"{measured:.0%}", f"{spacing:+.1%}", f"{spacing_covered:.0%}"),
        *(f"{density:+.1%}", f"{covered:.0%}", f"{np.mean(biased):.0%}" if biased else ""),
    ]


def false_maps(name: str, make: Condition, seed: int, count: int) -> list[str]:
    given = [
        [measures[key].value is not None for key in ("pinwheel_count", "pinwheel_density")]
        for measures, _ in runs(name, make, seed, count)
    ]
    return [name, *(f"{share:.0%}" for share in np.mean(given, axis=0))]


def counted(name: str, make: Condition, seed: int, count: int) -> list[str]:
    found, true = np.transpose(
        [
            (value, len(find_zeros(planted.polar, periodic=False)["row"]))
            for measures, planted in runs(name, make, seed, count)
            if (value := measures["pinwheel_count"].value) is not None
        ]
    )
    return [
        *(name, f"{found.size / count:.0%}", f"{true.mean():.1f}"),
        f"{found.sum() / true.sum() - 1:+.1%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: fresh")
    parser.add_argument("--maps", type=int, default=100, help="for each row")
    parser.add_argument("--half", choices=list(MAPS), help="default: both")
    options = parser.parse_args()
    print(f"Seed {options.seed}, {options.maps} maps a row.\n")
    columns = ["measured", "spacing: bias", "covered", "density: bias", "covered", "false bias"]
    for half in [options.half] if options.half else MAPS:
        for conditions, row, header in (
            (MAPS, accuracy, columns),
            (SMALL_MAPS, counted, ["given a count", "true count", "bias"]),
            (NO_MAPS, false_maps, ["given a count", "given a density"]),
        ):
            rows = (row(*one, options.seed, options.maps) for one in conditions[half].items())
            print_table([half, *header], rows)


if __name__ == "__main__":
    main()
