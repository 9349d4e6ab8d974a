"""The runs over a model's plausible ranges from which `fit` learns."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from ...core import Array, CortexmapError, Progress, UsageError, no_progress
from ...core.display import Summarized
from ...models import configure, simulate
from ...models.base import Model
from ..jobs import Failure, run_jobs, worker_count
from .ensemble import Ensemble
from .forest import Forest
from .frame import MAX_SIDE
from .references import FIRST_SEED, reduced, spread_over
from .specimen import Specimen

RUNS = 256
MIN_RUNS, MAX_RUNS = 40, 4096
FRESH_MAPS = 16
"""Those at the fitted values, which check each fit."""
SIZES = {"swindale": 96, "gcal": 69}
"""Where a sheet smaller than the default tells nearly as much, and much sooner."""
_TIMED_FOR = 0.5
"""Seconds of runs in this process, from which the cost of the rest is judged."""
_LONG = 10.0

Run = tuple[Specimen, float]
"""A map, and the side of its pixel in the model's units."""


@dataclass(frozen=True, eq=False, repr=False)
class Simulations(Summarized):
    """Make them once with `prepare_fit`, to fit many maps."""

    model: Model
    names: Sequence[str]
    """The parameters to fit."""
    shares: Sequence[dict[str, float]]
    """For each run, the place of each drawn parameter in its range."""
    ensemble: Ensemble
    pixels: Array
    """For each run, the side of its pixel in the model's units."""
    lost: int
    """Runs that failed or gave no map."""
    seed: int
    jobs: int
    scheduler: str | None
    forests: dict[tuple[str, bool, bytes], Forest] = field(default_factory=dict)
    """By what they estimate, and a digest of what they learned from."""

    def _summary(self) -> dict[str, str]:
        names = ", ".join(self.names)
        return {"model": self.model.name, "runs": str(len(self.shares)), "parameters": names}


def prepare_fit(
    model: str | Model,
    *,
    parameters: Sequence[str] = (),
    runs: int = RUNS,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress = no_progress,
    announce: Callable[[str], None] = lambda text: None,
) -> Simulations:
    """Run a model over its plausible ranges, once for many calls of `fit`.

    Parameters
    ----------
    model : str or Model
        A name, or ``configure(name, ...)`` to choose the values of what is not fitted.
    parameters : sequence of str
        Those to fit. Left out, all that have a plausible range or are lengths.
    runs : int
        The number of simulations, from 40 to 4,096.
    seed : int
        Seeds the parameters, the runs, the windows and the forests.
    jobs : int
        Runs at once; -1 for one a core.
    scheduler : str, optional
        The address of a Dask scheduler.
    progress : callable
        Called with the runs done and the total.
    announce : callable
        Called with a sentence on the cost, before a run of more than ten seconds.

    Returns
    -------
    Simulations
    """
    if isinstance(model, str):
        model = configure(model, **({"size": SIZES[model]} if model in SIZES else {}))
    names = _chosen(model, [parameters] if isinstance(parameters, str) else parameters)
    if not isinstance(runs, int) or not MIN_RUNS <= runs <= MAX_RUNS:
        raise UsageError(f"`runs=` is {runs!r}. Give a whole number from {MIN_RUNS} to {MAX_RUNS}.")
    shares = spread_over([name for name in model.ranges() if name in names], runs, seed)
    work = list(zip(map(model.at, shares), run_seeds(seed, 0, runs), strict=True))
    timed, each = _time_first(work, jobs)
    if each * (runs - len(timed)) > _LONG:
        announce(_cost(model.name, runs, each, jobs, scheduler))
    rest = run_jobs(run_once, work[len(timed) :], jobs=jobs, scheduler=scheduler)
    kept = {}
    for number, outcome in enumerate(chain(timed, rest)):
        progress(number + 1, runs)
        if isinstance(outcome, Failure):
            reason = outcome.error
        else:
            kept[number] = outcome
    if len(kept) < MIN_RUNS:
        raise CortexmapError(
            f"Only {len(kept)} of {runs} runs of {model.name} gave a map. {reason}"
        )
    members, pixels = zip(*kept.values(), strict=True)
    return Simulations(
        model,
        names,
        [shares[number] for number in kept],
        Ensemble(model.name, members),
        np.array(pixels),
        runs - len(kept),
        seed,
        jobs,
        scheduler,
    )


def _time_first(work: Sequence[tuple[Model, int]], jobs: int) -> tuple[list[Run | Failure], float]:
    """The first few runs, and the seconds that each takes."""
    done: list[Run | Failure] = []
    seconds: list[float] = []
    for run in work:
        start = time.perf_counter()
        done += run_jobs(run_once, [run], jobs=jobs)
        seconds.append(time.perf_counter() - start)
        # The very first also imports and compiles, so it counts only if there is no time for more.
        if sum(seconds[1:]) > _TIMED_FOR or seconds[0] > _LONG:
            break
    return done, float(np.mean(seconds[1:] or seconds))


def run_seeds(seed: int, stream: int, count: int) -> list[int]:
    """Far from those that people try, so that no subject meets itself."""
    seeds: list[int] = np.random.default_rng([seed, stream]).integers(2**62, size=count).tolist()
    return [FIRST_SEED + one for one in seeds]


def run_once(run: tuple[Model, int]) -> Run:
    grown = Specimen.of(simulate(run[0], seed=run[1]))
    if not grown.half_distances:
        raise CortexmapError("Neither orientation nor ocular dominance varies.")
    kept, ruler = reduced(grown, MAX_SIDE), next(iter(grown.half_distances))
    step = grown.half_distances[ruler] / kept.half_distances[ruler]
    return kept, step * grown.features.sheet.pixel_size


def _chosen(model: Model, parameters: Sequence[str]) -> list[str]:
    known = [name for name in type(model).model_fields if name in (*model.ranges(), *model.lengths)]
    if not known:
        raise UsageError(f"{model.name} has nothing to fit: no parameter has a Plausible range.")
    asked = [name.replace("-", "_") for name in parameters]
    if unknown := [name for name in asked if name not in known]:
        raise UsageError(
            f"`parameters=` names {', '.join(map(repr, unknown))}, which cannot be fitted. "
            f"Those of {model.name} that can are {', '.join(known)}."
        )
    return list(dict.fromkeys(asked)) or known


def _cost(name: str, runs: int, each: float, jobs: int, scheduler: str | None) -> str:
    each /= 1 if scheduler else worker_count(jobs)
    times = (count * each for count in (runs, FRESH_MAPS))
    first, check = (f"{one:.0f} s" if one < 120 else f"{one / 60:.0f} minutes" for one in times)
    cost = f"{runs} runs of {name} will take roughly {first}, and each map's check {check} more"
    if scheduler:
        return f"{cost}, divided among the workers."
    return f"{cost}. To be quicker, raise `jobs=`."
