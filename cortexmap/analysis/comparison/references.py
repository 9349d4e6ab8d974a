"""What a map is compared with: names, paths, and the maps of each model that ship with cortexmap.

To grow those again: python -m cortexmap.analysis.comparison data/model_maps/MODEL.npz
"""

import json
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from ...core import Array, FeatureMap, Sheet, UsageError, plain
from ...io import Destination, PathLike
from ...models import MODELS, configure, simulate
from ...models.base import Model
from .animals import animal_figures
from .ensemble import NOISE, Ensemble, read_ensembles
from .flaws import smoother
from .frame import MAX_RESOLUTION
from .specimen import Specimen

MAPS = 32
FIRST_SEED = 1_000_000
"""Far from the seeds that people try, so that no subject meets itself."""
MAX_SIDE = 64
SIZES = {"miller": 56, "gcal": 69}
"""Where the default sheet would make every model's window small, or take long to grow."""
WITH_MORE_FEATURES = {
    "som": {"sf_strength": 2, "color_strength": 2},
    "elastic-net": {"sf_strength": 1, "color_strength": 1},
}
"""Second ensembles, for subjects that have spatial frequency or color."""


def variants(name: str) -> list[Model]:
    """The model as each of its ensembles has it, but for the parameters that are drawn."""
    size = {"size": SIZES[name]} if name in SIZES else {}
    more = [WITH_MORE_FEATURES[name]] if name in WITH_MORE_FEATURES else []
    return [configure(name, **size, **options) for options in ({}, *more)]


def described(model: Model) -> dict[str, Any]:
    """Its parameters, with the ends of the range in place of each that is drawn."""
    ends = {name: [one.low, one.high] for name, one in model.ranges().items()}
    return dict(plain(model.model_dump() | ends))


def spread_over(names: Collection[str], count: int, seed: int = 0) -> list[dict[str, float]]:
    """Shares of each parameter's range, which fill the space more evenly than random ones."""
    from scipy.stats import qmc

    points = qmc.Halton(max(len(names), 1), seed=seed).random(count)
    return [dict(zip(names, point.tolist(), strict=False)) for point in points]


def model_ensembles(names: Collection[str] | None = None) -> list[Ensemble]:
    """The ensembles of these models, or of all. A model without shipped maps is grown now."""
    names = MODELS.own if names is None else names
    return [one for name in names for one in _shipped(name) or [grow(configure(name))]]


@cache
def _shipped(name: str) -> list[Ensemble]:
    if name == NOISE:
        return [blurred_noise()]
    file = resources.files("cortexmap.data") / "model_maps" / f"{name}.npz"
    if not file.is_file():
        return []
    with resources.as_file(file) as path:
        return read_bank(path)


def grow(model: Model, maps: int = MAPS) -> Ensemble:
    """Simulate over the plausible ranges, and keep as much of each map as a comparison can use."""
    draws = enumerate(spread_over(model.ranges(), maps), FIRST_SEED)
    grown = (Specimen.of(simulate(model.at(shares), seed=seed)) for seed, shares in draws)
    members = [reduced(one, MAX_SIDE) for one in grown if one.half_distances]
    if not members:
        raise UsageError(f"No run of {model.name} has orientation or ocular dominance that varies.")
    return Ensemble(model.name, members, described(model))


@cache
def blurred_noise() -> Ensemble:
    """The null hypothesis: each field is its own white noise under a Gaussian blur."""
    rng, side = np.random.default_rng(FIRST_SEED), 96
    # Noise blurred by σ has the autocorrelation exp(-r² / 4σ²), which halves at 2σ·√(ln 2).
    sigma = MAX_RESOLUTION / (2 * np.sqrt(np.log(2)))

    def noise(scale: float) -> Array:
        weights = smoother(side, sigma * scale)
        return np.asarray(weights @ rng.standard_normal((side, side), np.float32) @ weights.T)

    # Orientation gets more blur, as its similarity falls sooner than the complex field's.
    scales = np.geomspace(0.5, 2, MAPS)
    maps = (
        FeatureMap.from_polar(
            Sheet.grid((side, side)), noise(1.15) + 1j * noise(1.15), ocular_dominance=noise(scale)
        )
        for scale in scales
    )
    return Ensemble(NOISE, [Specimen.of_clean(one) for one in maps])


def write_bank(ensembles: Collection[Ensemble], path: PathLike) -> None:
    arrays: dict[str, Any] = {}
    index = []
    for number, ensemble in enumerate(ensembles):
        maps = []
        for count, member in enumerate(ensemble.members):
            packed, ranges = zip(*map(_pack, member.features.fields.values()), strict=True)
            arrays[f"{number}-{count}"] = np.array(packed)
            fields = dict(zip(member.features.fields, ranges, strict=True))
            maps.append({"fields": fields, "half_distances": member.half_distances})
        index.append({"name": ensemble.name, "parameters": ensemble.parameters, "maps": maps})
    arrays["index"] = np.frombuffer(json.dumps(index).encode(), np.uint8)

    def fill(temporary: Path) -> None:
        with temporary.open("wb") as file:
            np.savez_compressed(file, **arrays)

    Destination.choose(path, force=True).write(fill)


def read_bank(path: PathLike) -> list[Ensemble]:
    ensembles = []
    with np.load(path) as arrays:
        for number, entry in enumerate(json.loads(arrays["index"].tobytes())):
            members = []
            for count, one in enumerate(entry["maps"]):
                packed = arrays[f"{number}-{count}"]
                values = map(_unpack, packed, one["fields"].values())
                fields = dict(zip(one["fields"], values, strict=True))
                features = FeatureMap(Sheet.grid(packed.shape[1:]), fields, angles="degrees")
                members.append(Specimen(features, one["half_distances"], blurred=True))
            ensembles.append(Ensemble(entry["name"], members, entry["parameters"]))
    return ensembles


def reduced(specimen: Specimen, longest: int) -> Specimen:
    """Blurred, at the finest resolution of any frame, and at most `longest` samples a side."""
    ruler = next(iter(specimen.half_distances))
    step = max(specimen.half_distances[ruler] / MAX_RESOLUTION, 1)
    shape = tuple(min(int((side - 1) / step) + 1, longest) for side in specimen.shape)
    fields = specimen.features.fields
    window = specimen.window(ruler, step=step, corner=(0, 0), shape=shape, fields=fields)
    halves = {name: half / step for name, half in specimen.half_distances.items()}
    return Specimen(window, halves, blurred=True)


def _pack(values: Array) -> tuple[Array, tuple[float, float]]:
    """Bytes over the field's range, as differences along rows, which compress better."""
    low, high = float(values.min()), float(values.max())
    levels = np.rint((values - low) * (255 / ((high - low) or 1))).astype(np.uint8)
    return np.diff(levels, axis=1, prepend=np.uint8(0)), (low, high)


def _unpack(packed: Array, limits: tuple[float, float]) -> Array:
    levels = np.cumsum(packed, axis=1, dtype=np.uint8).astype(np.float32)
    return limits[0] + levels * ((limits[1] - limits[0]) / 255)


@dataclass(frozen=True)
class References:
    """Load them once with `load_references`, to compare many maps."""

    ensembles: Sequence[Ensemble]
    species: Sequence[str]


def load_references(against: PathLike | Sequence[PathLike | Ensemble] = ()) -> References:
    """Load what maps are compared with, once for many calls of `compare`.

    Parameters
    ----------
    against : str, path, Ensemble or a sequence of them
        Each is a model, a species, "models", "animals", an `Ensemble`, a file or a folder. With
        none, every model is used, and "blurred-noise" with them. Unless a species is named, every
        species is.

    Returns
    -------
    References
    """
    items = [against] if isinstance(against, str) or not isinstance(against, Iterable) else against
    known = list(dict.fromkeys(figure["species"] for figure in animal_figures()))
    models: list[str] = []
    species, own, paths = [], [], []
    for item in list(items) or ["models"]:
        if isinstance(item, Ensemble):
            own.append(item)
        elif not isinstance(item, str | os.PathLike):
            raise UsageError(
                f"`against=` holds a {type(item).__name__}. Give maps as Ensemble.of(name, maps)."
            )
        elif item in ("models", NOISE) or item in MODELS:
            models += [*MODELS.own, NOISE] if item == "models" else [str(item)]
        elif isinstance(item, str) and item.replace("-", " ") in ("animals", *known):
            species += known if item == "animals" else [item.replace("-", " ")]
        elif Path(item).exists():
            paths.append(item)
        else:
            raise UsageError(
                f"`against=` names {str(item)!r}, which is no model, species, file or folder. "
                f"The models are {', '.join(MODELS)} and {NOISE}. "
                f"The species are {', '.join(known)}."
            )
    shipped = model_ensembles(list(dict.fromkeys(models))) if models else []
    return References([*shipped, *own, *read_ensembles(paths, taken=models)], species or known)
