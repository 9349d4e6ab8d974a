"""How often `analyze it` takes a smooth random readout for an organized sheet, and the reverse.

    python benchmarks/it_organization.py [--sheets 100] [--seed 0] [--rows first|second]

The first rows of each table are of kinds that the measures were worked out on. The second are not.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from harness import print_table
from planted_categories import planted_responses, random_ellipses
from scipy import ndimage, signal

from cortexmap import Responses, Sheet, analyze_it, arrange

CATEGORY = np.repeat(list("abcde"), 40)
ALPHA = 0.01
Maker = Callable[[np.random.Generator], Responses]


def features(rng: np.random.Generator, fall: float = 1.0, count: int = 128) -> np.ndarray:
    """Responses to the images, whose components' variances fall as a power of their rank."""
    latent = rng.standard_normal((CATEGORY.size, count))
    latent += 0.6 * np.repeat(rng.standard_normal((5, count)), 40, axis=0)
    return latent * np.arange(1, count + 1) ** (-fall / 2)


def gaussian(sigma: float, stretch: float = 1.0) -> Callable[..., np.ndarray]:
    return lambda x, y: np.exp(-(x**2 / stretch + y**2 * stretch) / (2 * sigma**2))


def readout(kernel, rng, *, shape=(40, 40), fall=1.0, after=None, keep=None) -> Responses:
    """Weights of noise under `kernel`. `after` alters the responses, and `keep` the sheet."""
    inputs, lags = features(rng, fall), np.arange(-15, 16)
    noise = rng.standard_normal((inputs.shape[1], shape[0] + 30, shape[1] + 30), np.float32)
    weights = signal.fftconvolve(noise, np.float32(kernel(lags, lags[:, None]))[None], "valid")
    values = np.tensordot(inputs, weights, 1)
    values = (after or (lambda values, _: values))(values / values.std(), rng)
    sheet, values = (keep or (lambda values, _: (Sheet.grid(shape), values)))(values, rng)
    return Responses(sheet, values, {"category": CATEGORY})


def noisy(scale: float, sigma: float = 0) -> Callable[..., np.ndarray]:
    def add(values, rng):
        noise = ndimage.gaussian_filter(rng.standard_normal(values.shape), (0, sigma, sigma))
        return values + scale * noise / noise.std()

    return add


def rectified(values, _):
    return np.maximum(values - 0.5, 0)


def saturating(values, rng):
    return np.tanh(values) * rng.lognormal(0, 1, values.shape[1:])


def holed(values, rng):
    y, x = np.indices(values.shape[1:]) - 19.5
    return Sheet.grid(x.shape, mask=(np.hypot(x, y) < 20) & (np.hypot(x - 6, y) > 5)), values


def scattered(values, rng):
    y, x = np.divmod(rng.choice(values[0].size, 1200, replace=False), values.shape[2])
    return Sheet.scattered(x + rng.random(x.size), y + rng.random(y.size)), values[:, y, x]


def stacked(rng: np.random.Generator) -> Responses:
    layers = [readout(gaussian(1.2), rng, shape=(16, 16)).values for _ in range(4)]
    sheet = Sheet.grid((64, 16), seams=(15.5, 31.5, 47.5))
    return Responses(sheet, np.hstack(layers), {"category": CATEGORY})


def planted(rng: np.random.Generator, sheet: Sheet | None = None, **options) -> Responses:
    sheet = sheet or Sheet.grid((40, 40))
    return planted_responses(sheet, random_ellipses(sheet, rng), rng, images=20, **options)


def arranged(method: str, rng: np.random.Generator, fall: float = 1.0, **options) -> Responses:
    """Of rectified mixtures of the components, learned from other images of other categories."""
    mixing, sheet = rng.standard_normal((128, 576)), Sheet.grid((24, 24))
    shown, *others = (np.maximum(features(rng, fall) @ mixing, 0) for _ in range(3))
    responses, by = Responses(sheet, shown, {"category": CATEGORY}), np.vstack(others)
    seed = int(rng.integers(2**31))
    return arrange(responses, by=Responses(sheet, by), method=method, seed=seed, **options)


def gradients(rng: np.random.Generator) -> Responses:
    """A readout in which the first two components also rise across the sheet."""
    inputs, (y, x) = features(rng), np.indices((40, 40)) / 11.5 - 1.7
    weights = ndimage.gaussian_filter(rng.standard_normal((128, 40, 40)), (0, 2, 2), mode="wrap")
    weights /= weights.std()
    weights[:2] += [x, y]
    return Responses(Sheet.grid((40, 40)), np.tensordot(inputs, weights, 1), {"category": CATEGORY})


def scattered_patches(rng: np.random.Generator) -> Responses:
    return planted(rng, Sheet.scattered(*rng.uniform(0, 40, (2, 1500))), effect=0.5)


NULL: dict[str, dict[str, Maker]] = {
    "first": {
        "`arrange --method random`": partial(arranged, "random"),
        "σ = 1": partial(readout, gaussian(1)),
        "σ = 4": partial(readout, gaussian(4)),
        "σ = 2, noise twice as strong": partial(readout, gaussian(2), after=noisy(2)),
        "σ = 2, rectified": partial(readout, gaussian(2), after=rectified),
    },
    "second": {
        "a disc of radius 3": partial(readout, lambda x, y: 1.0 * (np.hypot(x, y) <= 3)),
        "a Mexican hat": partial(readout, lambda *at: gaussian(2)(*at) - gaussian(4)(*at) / 5),
        "an exponential of length 1.5": partial(readout, lambda *at: np.exp(-np.hypot(*at) / 1.5)),
        "σ = 2, twice as long as wide": partial(readout, gaussian(2, 2)),
        "σ = 2, few dimensions": partial(readout, gaussian(2), fall=2),
        "σ = 2, many dimensions": partial(readout, gaussian(2), fall=0.5),
        "σ = 2, saturating, unequal gains": partial(readout, gaussian(2), after=saturating),
        "σ = 2, equal noise with σ = 4": partial(readout, gaussian(2), after=noisy(1, 4)),
        "σ = 3, equal noise with σ = 1": partial(readout, gaussian(3), after=noisy(1, 1)),
        "σ = 2, a round mask with a hole": partial(readout, gaussian(2), keep=holed),
        "σ = 3, scattered": partial(readout, gaussian(3), shape=(60, 60), keep=scattered),
        "σ = 1.2, a stack of four layers": stacked,
    },
}
ORGANIZED: dict[str, dict[str, Maker]] = {
    "first": {
        "a patch for each category": planted,
        "soft patches, smooth noise": partial(planted, soft=True, shared_noise=0.04),
        "`arrange --method swap`": partial(arranged, "swap"),
        "`arrange --method som`": partial(arranged, "som", size=32),
    },
    "second": {
        "weak patches, scattered": scattered_patches,
        "patches on a stack": partial(
            planted, sheet=Sheet.grid((72, 18), seams=(17.5, 35.5, 53.5))
        ),
        "two gradients in a readout": gradients,
        "`som`, many dimensions": partial(arranged, "som", size=32, fall=0.5),
        "`swap`, few dimensions": partial(arranged, "swap", fall=2),
    },
}


def row(name: str, make: Maker, sheets: int, seed: int) -> list[object]:
    values, p = np.empty((2, sheets, 2))
    for number in range(sheets):
        rng = np.random.default_rng([seed, number, *name.encode()])
        measures = analyze_it(make(rng), topics=["organization"], seed=number).measures.values()
        values[number], p[number] = np.array([(one.value, one.p) for one in measures], float).T
    medians = [
        np.median(one[np.isfinite(one)]) if np.isfinite(one).any() else "" for one in values.T
    ]
    passed = p <= ALPHA
    return [name, *medians, *passed.sum(axis=0), passed.any(axis=1).sum(), np.isnan(values).sum()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sheets", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", choices=["first", "second"])
    options = parser.parse_args()
    header = ["order", "gathering", "order passes", "gathering passes", "either", "withheld"]
    tables = ("readout", NULL, options.sheets), ("organized", ORGANIZED, options.sheets // 5)
    for title, families, sheets in tables:
        for part in [options.rows] if options.rows else families:
            rows = (row(*family, sheets, options.seed) for family in families[part].items())
            print_table([f"{title}, {part} rows, of {sheets}", *header], rows)


if __name__ == "__main__":
    main()
