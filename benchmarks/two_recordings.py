"""Whether `compare --with` calls unrelated maps alike, finds related ones, and knows its ceiling.

python benchmarks/two_recordings.py [PART ...] [--seed N] [--pairs 200] [--half set|held-out]

The method was set on the families in `SET`, and on untrained networks of other seeds.
"""

import argparse
import secrets
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
from harness import print_table
from scipy import ndimage

import cortexmap
from cortexmap import FeatureMap, Sheet, compare_maps
from cortexmap.analysis.comparison.recordings import sheets
from cortexmap.core import Findings
from cortexmap.stimuli.gratings import gratings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from measured_maps import band_passed, blurred, power_law, ring_map, trials, vessels, white

SIZE = 96
Rng = np.random.Generator
Family = Callable[[Rng], tuple[FeatureMap, FeatureMap]]


def ring(width=0.1, spacing=16):
    return lambda rng: ring_map(rng, SIZE, spacing, width).polar


def smooth(kind, *args):
    return lambda rng: kind(rng, SIZE, *args)


def as_map(sheet, values, angles=False):
    if np.isrealobj(values):
        return FeatureMap(sheet, {"t:faces": values})
    if angles:
        return FeatureMap(sheet, {"orientation": np.angle(values, deg=True) / 2 % 180})
    return FeatureMap.from_polar(sheet, values)


def grids(source, *, shared=None, mask=None, angles=False, **sheet) -> Family:
    """`shared` gives what is done to both maps. Each has its own `mask`."""

    def make(rng):
        change = shared(rng) if shared else lambda values: values
        fields = [change(source(rng)) for _ in range(2)]
        frames = (Sheet.grid(one.shape, mask=mask and mask(rng), **sheet) for one in fields)
        return tuple(as_map(*one, angles) for one in zip(frames, fields, strict=True))

    return make


def cells(source, count, *, same=True, noise=0.5) -> Family:
    def make(rng):
        places = rng.uniform(0, SIZE - 1, (2, 2, count))
        maps = []
        for y, x in places[[0, 0 if same else 1]]:
            values = ndimage.map_coordinates(source(rng), [y, x], order=1)
            maps.append(as_map(Sheet.scattered(x, y), values + noise * white(rng, (count,)), True))
        return tuple(maps)

    return make


def patches(count, noise=1.0):
    def make(rng):
        y, x = np.mgrid[:SIZE, :SIZE]
        centers = rng.uniform(0, SIZE, (count, 2))
        bumps = sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / 50) for a, b in centers)
        return 8 * bumps + noise * 2**0.5 * blurred(rng, SIZE, 1).real

    return make


def window(rng):
    y, x = np.mgrid[:SIZE, :SIZE] - rng.uniform(0.4, 0.6, (2, 1, 1)) * SIZE
    return (np.hypot(x, y) < 0.45 * SIZE) & ~vessels(rng, SIZE, 3)


def lit(rng):
    gain = np.exp(0.7 * smooth(power_law, 4)(rng).real)
    return lambda values: values * gain


def vignetted(_):
    y, x = np.mgrid[:SIZE, :SIZE] / SIZE - 0.5
    return lambda values: values * np.exp(-(x**2 + y**2) / 0.125)


def oblique_stripes(rng):
    rows, columns = np.meshgrid(*[np.fft.fftfreq(2 * SIZE)] * 2)
    power = np.exp(-((rows - 0.045) ** 2 + (columns - 0.045) ** 2) / 0.015**2)
    return np.sign(np.fft.ifft2(power**0.5 * white(rng, power.shape)).real[:SIZE, :SIZE])


def tiled(sigma, edges="reflect"):
    """A convolution's 8 x 8 channels at 8 x 8 places, with an effect of the place itself."""
    by_place = np.kron(blurred(np.random.default_rng(0), 8, 1), np.ones((8, 8)))

    def source(rng):
        channels = ndimage.gaussian_filter(white(rng, (8, 8)), sigma, mode=edges)
        return np.tile(channels / channels.std(), (8, 8)) + by_place + 0.3 * white(rng, (64, 64))

    return grids(source, tiling="place 8, channel 8, place 8, channel 8")


def stacked(rng):
    """Four layers of 16 x 16 that resemble each other, each with a bias that all maps share."""
    common = blurred(rng, 16, 2)
    return np.vstack([common + blurred(rng, 16, 2) + 1j**layer for layer in range(4)])


def shifted_stack(rng):
    """Each layer is the last one moved by two rows, and pooled again with more input."""
    layers = [np.zeros((16, 16))]
    for _ in range(4):
        summed = np.roll(layers[-1], 2, axis=0) + white(rng, (16, 16))
        layers.append(ndimage.gaussian_filter(summed, 3, mode="constant"))
    return np.vstack(layers[1:])


@cache
def grown(model, seed):
    return cortexmap.simulate(model, size=64, seed=seed)


def simulated(model, pool=30) -> Family:
    def make(rng):
        maps = (grown(model, int(seed)) for seed in rng.choice(pool, 2, replace=False))
        return tuple(FeatureMap.from_polar(one.sheet, one.polar()) for one in maps)

    return make


SET = {
    "ring, 6 x 6 spacings": grids(ring()),
    "ring, 2 x 2 spacings": grids(ring(spacing=48)),
    "blurred noise": grids(smooth(blurred, 5)),
    "ring, own windows and vessels": grids(ring(), mask=window),
    "ring, shared uneven lighting": grids(ring(), shared=lit),
    "500 cells, the same in both": cells(ring(spacing=32), 500),
    "t maps with 2 patches": grids(patches(2)),
    "tiled layer": tiled(0),
    "pooled tiled layer": tiled(1.5),
    "pooled tiles with fading edges": tiled(2, "constant"),
    "oblique binary stripes": grids(oblique_stripes),
    "swindale, other seeds": simulated("swindale"),
}
HELD_OUT = {
    "narrow ring, 4%": grids(ring(0.04)),
    "wide band, 30%, angles alone": grids(ring(0.3), angles=True),
    "ring with a shared bias": grids(ring(), shared=lambda _: lambda values: values + 0.7),
    "band-passed noise, vignetted": grids(smooth(band_passed, 2, 6), shared=vignetted),
    "1/f³ noise, real": grids(lambda rng: smooth(power_law, 3)(rng).real),
    "binary stripes of any direction": grids(lambda rng: np.sign(ring(0.05)(rng).real)),
    "t maps with 6 patches, masked": grids(patches(6, 0.5), mask=window),
    "1,000 cells, others in each": cells(ring(0.2, 24), 1000, same=False),
    "200 salt-and-pepper cells": cells(ring(), 200, noise=100),
    "stacked, shifted and pooled": grids(shifted_stack, seams=(15.5, 31.5, 47.5)),
    "stacked layers": grids(stacked, seams=(15.5, 31.5, 47.5)),
}


def summary(name, found):
    value, chance, p, low, high = np.array(
        [[one.value, one.chance, one.p, one.low, one.high] for one in found]
    ).T
    shares = (f"{np.mean(hit):.1%}" for hit in (p < 0.05, (low <= chance) & (chance <= high)))
    return [name, len(found), f"{value.mean():.3f}", f"{chance.mean():.3f}", *shares]


def unrelated(families, rng_of, count, align=False) -> Iterator[list]:
    for name, make in families.items():
        rng = rng_of(name)
        pairs = (compare_maps(*make(rng), align=align, seed=seed) for seed in range(count))
        yield summary(name, [result.measures["map_similarity"] for result in pairs])


def networks(rng, count) -> Iterator[list]:
    """Untrained LLCNNs of other seeds share their layout, their pooling and their stimuli."""
    maps = []
    for seed in rng.integers(10**6, size=count).tolist():
        network = cortexmap.load_network(None, untrained=True, seed=seed)
        shown = gratings(network.input_size, frequencies=2, phases=2, color=False)
        layers = cortexmap.record_responses(network, shown)
        maps.append({name: cortexmap.preference_maps(one) for name, one in layers.items()})
    for name in maps[0]:
        pairs = (
            compare_maps(a[name], b[name], fields="orientation") for a, b in combinations(maps, 2)
        )
        yield summary(f"LLCNN {name}", [result.measures["map_similarity"] for result in pairs])


def related(rng, count) -> Iterator[list]:
    """The second map keeps a share of the first. For alignment it is also shifted and turned."""
    source, sheet = lambda: ring_map(rng, 2 * SIZE, 16).polar, Sheet.grid((SIZE, SIZE))
    y, x = np.mgrid[:SIZE, :SIZE] - (SIZE - 1) / 2
    for align, kept in (False, 0.1), (False, 0.2), (False, 0.3), (True, 0.4), (True, 0.9):
        hits, errors = [], []
        for _ in range(count // (4 if align else 1)):
            shift, turn = align * 10 * white(rng, (1,))[0], align * rng.uniform(-25, 25)
            whole = source()
            later = kept * whole + np.sqrt(1 - kept**2) * source()
            places = x + 1j * y, (x + 1j * y - shift) * np.exp(-1j * np.radians(turn))
            maps = (
                as_map(sheet, ndimage.map_coordinates(one, [at.imag + SIZE, at.real + SIZE]))
                for one, at in zip((whole, later), places, strict=True)
            )
            found = compare_maps(*maps, align=align).measures
            hits.append(found["map_similarity"].p < 0.05)
            if align:
                moved = complex(found["shift_x"].value, found["shift_y"].value)
                errors.append([abs(moved - shift), abs(found["rotation"].value - turn)])
        error = "{:.2f} px, {:.2f}°".format(*np.median(errors, axis=0)) if align else ""
        yield [kept, "yes" if align else "no", len(hits), f"{np.mean(hits):.0%}", error]


def ceilings(rng, count) -> Iterator[list]:
    white_noise, smooth_noise = (
        (lambda: rng.normal(size=(SIZE, SIZE))),
        lambda: blurred(rng, SIZE, 3).real,
    )
    for name, noise, levels, kept in (
        ("white, weak", white_noise, (0.3, 0.3), 1),
        ("white, strong", white_noise, (1, 1), 1),
        ("white, in one", white_noise, (0.1, 1), 1),
        ("smooth", smooth_noise, (1, 1), 1),
        ("smooth", smooth_noise, (1, 1), 0.8),
    ):
        rows = []
        for _ in range(count):
            first = ring()(rng)
            maps = first, kept * first + np.sqrt(1 - kept**2) * ring()(rng)
            sessions = [
                trials(0.3 * one, lambda level=level, noise=noise: level * noise())
                for one, level in zip(maps, levels, strict=True)
            ]
            result = compare_maps(*sessions)
            found, clean = result.measures, result.measures["noise_free_correlation"]
            changed = "maps differ by" in result.settings["findings"][0]
            rows.append(
                [
                    found["map_similarity"].value,
                    found["similarity_ceiling"].value,
                    clean.value,
                    changed,
                ]
            )
        *means, changed = np.mean(rows, axis=0)
        yield [name, kept, count, *(f"{one:.3f}" for one in means), f"{changed:.0%}"]


def main() -> None:
    parts = "unrelated", "aligned", "networks", "related", "ceiling"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--pairs", type=int, default=200)
    parser.add_argument("--half", choices=("set", "held-out"))
    parser.add_argument("--networks", type=int, default=9)
    options = parser.parse_args()
    print(f"Seed {options.seed}\n")
    # Pinwheels would take most of the time, and play no part here.
    sheets.matched_pinwheels = lambda *_: Findings()

    def rng_of(name):
        return np.random.default_rng([options.seed, zlib.crc32(name.encode())])

    families = {"set": SET, "held-out": HELD_OUT}.get(options.half, SET | HELD_OUT)
    header = ["pairs", "similarity", "chance", "p < 0.05", "interval holds chance"]
    count = options.pairs
    tables = {
        "unrelated": (["unrelated", *header], unrelated(families, rng_of, count)),
        "aligned": (["aligned", *header], unrelated(families, rng_of, count // 5, True)),
        "networks": (["other seeds", *header], networks(rng_of("networks"), options.networks)),
        "related": (
            ["true correlation", "aligned", "pairs", "found", "median error"],
            related(rng_of("related"), count // 2),
        ),
        "ceiling": (
            [
                "trial noise",
                "true correlation",
                "pairs",
                "similarity",
                "ceiling",
                "noise-free",
                "called changed",
            ],
            ceilings(rng_of("ceiling"), count // 5),
        ),
    }
    for part in options.parts:
        print_table(*tables[part])


if __name__ == "__main__":
    main()
