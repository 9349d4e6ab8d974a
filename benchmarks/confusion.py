"""How often `compare` ranks the model that made a map first, and how often it rules it out.

Each map has its own seed, and parameters drawn at random from the model's plausible ranges.
Usage: python benchmarks/confusion.py [--maps 12] [--first-seed 700] [--jobs 2]
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from harness import print_table
from scipy import ndimage

from cortexmap.analysis.comparison import References, compare
from cortexmap.analysis.comparison.ensemble import NOISE
from cortexmap.analysis.comparison.references import model_ensembles
from cortexmap.analysis.jobs import Failure, run_jobs
from cortexmap.core import Array, FeatureMap, Result, Sheet, kind_of
from cortexmap.measures.geometry.pattern import Pattern
from cortexmap.models import MODELS, configure, simulate
from cortexmap.models.base import Model

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import measured_maps as lab

CLEAN = "clean"
SLOW = {"gcal": 69}
"""These are grown at a smaller size, and a third as often."""
FIELDS = "orientation", "ocular_dominance"

Verdicts = dict[str, str]
"""For each model, best first."""
Trial = tuple[str, Verdicts]


def drawn(model: str, seed: int) -> Model:
    ranges = MODELS[model].ranges()
    shares = np.random.default_rng(seed).random(len(ranges))
    size = {"size": SLOW[model]} if model in SLOW else {}
    return configure(model, **size).at(dict(zip(ranges, shares, strict=True)))


def grown(model: str, seed: int) -> FeatureMap:
    return simulate(drawn(model, seed), seed=seed)


def subjects(clean: FeatureMap, seed: int) -> Iterator[tuple[str, FeatureMap]]:
    """Lengths are in half distances, h. A column spacing is about 4.6 h."""
    rng, size = np.random.default_rng(seed), clean.sheet.shape[0]
    names = [name for name in FIELDS if name in clean.fields]
    half = Pattern(clean).scale(names[0])

    def changed(change: Callable[[Array], Array], mask: Array | None = None) -> FeatureMap:
        fields: dict[str, Array] = {}
        for name in names:
            values = change(clean.encoded(name))
            fields |= kind_of(name).decode(values if kind_of(name).period else values.real)
        return FeatureMap(Sheet.grid((size, size), mask=mask), fields, angles="degrees")

    def noisy(power: float, noise: Callable[[], Array]) -> FeatureMap:
        """A real field keeps half of complex noise's power."""
        return changed(
            lambda one: one + one.std() * np.sqrt(power * (1 + np.isrealobj(one))) * noise()
        )

    yield CLEAN, clean
    yield "blurred by 0.45 h", changed(lambda one: ndimage.gaussian_filter(one, 0.45 * half))
    light = np.exp(0.35 * np.sqrt(2) * lab.power_law(rng, size, 4).real)
    yield "unevenly lit, log s.d. 0.35", changed(lambda one: one * light)
    disc = np.hypot(*np.indices((size, size)) - size / 2) < 0.55 * size
    # One mask for each size, as every new one costs a new sample of each ensemble.
    vessels = lab.vessels(np.random.default_rng(size), size, size / 50, count=3)
    yield "masked", changed(lambda one: one, disc & ~vessels)
    yield "noise 0.25, blurred by 0.3 h", noisy(0.25, lambda: lab.blurred(rng, size, 0.3 * half))
    yield "noise 0.25, 1/f³", noisy(0.25, lambda: lab.power_law(rng, size, 3))
    yield "noise 0.25, white", noisy(0.25, lambda: lab.white(rng, (size, size)))
    if "orientation" in names:
        angles, side = clean.fields["orientation"], round(10 * half)
        yield "orientation alone", FeatureMap(clean.sheet, {"orientation": angles})
        small = FeatureMap(Sheet.grid((side, side)), {"orientation": angles[:side, :side]})
        yield "orientation alone, 10 h × 10 h", small


@cache
def references() -> References:
    return References(model_ensembles([*MODELS, NOISE]), species=[])


def judge(run: tuple[str, int]) -> dict[str, Verdicts]:
    found = {}
    for name, subject in subjects(grown(*run), run[1]):
        ranking = compare(subject, against=references(), analysis=Result(kind="v1")).tables[
            "ranking"
        ]
        found[name] = dict(zip(ranking["model"].tolist(), ranking["verdict"].tolist(), strict=True))
    return found


def rates(trials: Sequence[Trial]) -> list[str]:
    first = [next(iter(said)) == maker for maker, said in trials]
    wrongly = [said[maker] == "ruled out" for maker, said in trials]
    rivals = [said[one] == "ruled out" for maker, said in trials for one in said if one != maker]
    return [f"{np.mean(hits):.0%}" for hits in (first, wrongly, rivals)]


def print_matrix(trials: Sequence[Trial], picked: Callable[[Verdicts], list[str]]) -> None:
    names, rows = [*MODELS, NOISE], []
    for maker in dict.fromkeys(maker for maker, _ in trials):
        counts = Counter(name for one, said in trials if one == maker for name in picked(said))
        rows.append([maker, *(counts[name] or "" for name in names)])
    print_table(["made by", *names], rows)


def show(trials: dict[str, list[Trial]]) -> None:
    print("Clean maps: ranked first")
    print_matrix(trials[CLEAN], lambda said: [*said][:1])
    print("Clean maps: ruled out")
    print_matrix(trials[CLEAN], lambda said: [name for name in said if said[name] == "ruled out"])
    header = ["subject", "maps", "own model first", "own model ruled out", "others ruled out"]
    print_table(header, ([name, len(found), *rates(found)] for name, found in trials.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--maps", type=int, default=12, help="for each model")
    parser.add_argument("--first-seed", type=int, default=700)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    counts = {name: -(-options.maps // (3 if name in SLOW else 1)) for name in MODELS}
    runs = [(name, options.first_seed + i) for name in MODELS for i in range(counts[name])]
    trials: dict[str, list[Trial]] = {}
    for run, outcome in zip(runs, run_jobs(judge, runs, jobs=options.jobs), strict=True):
        if isinstance(outcome, Failure):
            raise outcome.error
        for name, said in outcome.items():
            trials.setdefault(name, []).append((run[0], said))
    show(trials)


if __name__ == "__main__":
    main()
