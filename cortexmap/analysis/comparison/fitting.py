"""A model's parameters from one map, and a check of fresh maps at those values."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...core import (
    Array,
    CortexmapError,
    DataLike,
    Findings,
    Measure,
    Result,
    SheetData,
    UsageError,
    plain,
    table_of,
)
from ...core.display import format_number
from ...measures.geometry.pattern import Pattern
from ...models.base import Model
from ..files import analyze_one
from ..jobs import Failure, run_jobs
from ..surfaces import at_true_size
from ..v1 import Subject
from ..v1.battery import subject_of
from ..v1.signature import Statistic
from .comparing import CONTROL, against_ensembles, comparable
from .ensemble import Ensemble
from .forest import FOLDS, TREES, Forest
from .frame import MIN_SIDE, Frame
from .references import described
from .scoring import Judge
from .simulations import FRESH_MAPS, Simulations, prepare_fit, run_once, run_seeds
from .specimen import RULERS, Specimen
from .verdicts import listed

MAX_WIDTH = 0.7
"""As a share of the range. Knowing nothing gives an interval of 0.95."""
MAX_RATIO = 2
"""Of the ends of the interval, for a length without a range."""


def _log_scale(name: str, pattern: Pattern) -> float:
    return float(np.log(pattern.scale(name)))


_SCALES = {name: Statistic("scale", (name,), partial(_log_scale, name)) for name in RULERS}


class Row(NamedTuple):
    name: str
    value: float
    low: float
    high: float
    unit: str
    determined: bool
    error: float
    error_with_flaws: float
    coverage: float


def fit(data: DataLike, model: str | Model | Simulations, **options: Any) -> Result:
    """Estimate a model's parameters from one map, and check the model at those values.

    Parameters
    ----------
    data : FeatureMap, Responses, array_like, DataFrame, Dataset or path
        One sheet, as for `compare`.
    model : str, Model or Simulations
        Such as "swindale". For several maps, give what `prepare_fit` returns.
    **options
        Those of `prepare_fit`, such as ``parameters``, ``seed`` and ``jobs``.

    Returns
    -------
    Result
        Its table ``parameters`` has each ``value``, with the 95% interval ``low`` to ``high``.
        Lengths are in the sheet's unit.
    """
    if isinstance(model, Simulations) and options:
        raise UsageError(f"The simulations are made already. Give {[*options]} to `prepare_fit()`.")

    def fit_sheet(sheet: SheetData) -> Result:
        # A sheet that cannot be fitted is refused before any run.
        comparable(subject := subject_of(at_true_size(sheet)[0], options.get("seed", 0)))
        runs = model if isinstance(model, Simulations) else prepare_fit(model, **options)
        subject.seed = runs.seed
        return _fit(subject, runs)

    return analyze_one(data, fit_sheet)


def estimates(subject: Subject, runs: Simulations) -> tuple[list[Row], Model]:
    """Each parameter, and the model at those values but at its own scale."""
    estimator = _Estimator(subject, comparable(subject), runs)
    rows = [estimator.row(name) for name in runs.names]
    if subject.lacks(estimator.frame.ruler):
        rows = [row._replace(determined=False) for row in rows]
    return rows, runs.model.at({name: estimator.share(name)[0][0] for name in runs.shares[0]})


def _fit(subject: Subject, runs: Simulations) -> Result:
    rows, fitted = estimates(subject, runs)
    check = _check(subject, fitted, runs)
    coverage = float(np.mean([row.coverage for row in rows]))
    result = Result(kind="fit", length_unit=subject.data.sheet.length_unit)
    result.tables["parameters"] = table_of(Row._fields, rows)
    result.measures["held_out_coverage"] = Measure(value=coverage)
    result.add(replace(check, settings={}))
    if runs.lost:
        result.notes.append(f"{runs.lost} runs failed or gave no map, and were left out.")
    result.settings |= {
        "model": fitted.name,
        "runs": len(runs.shares),
        "ranges": {name: described(runs.model)[name] for name in runs.shares[0]},
        "checked_at": plain(fitted.model_dump()),
        "fit": {"method": _method(runs)},
        "comparison": check.settings["comparison"],
        "findings": _sentences(rows, check, runs),
        "methods": [_method(runs), check.settings["comparison"]["method"]],
        "seed": runs.seed,
    }
    return result


class _Estimator:
    """The subject and the simulations, summarized in one frame."""

    def __init__(self, subject: Subject, specimen: Specimen, runs: Simulations) -> None:
        self.specimen, self.runs = specimen, runs
        if (ruler := runs.ensemble.ruler_with(specimen)) is None:
            raise CortexmapError(
                f"The sheet has {' and '.join(specimen.half_distances)}, and the maps of "
                f"{runs.model.name} do not. Fit another model."
            )
        self.frame = Frame.shared_by(specimen, [runs.ensemble], ruler)
        judge = Judge(specimen, self.frame, strengths=subject.responses is None, seed=runs.seed)
        large = min(self.frame.shape) >= MIN_SIDE
        found = judge.evidence(runs.ensemble, more=[_SCALES[ruler]]) if large else None
        if found is None or len(found.statistics) < 2:
            shape = " × ".join(map(str, specimen.shape))
            raise CortexmapError(f"The sheet, {shape}, is too small to fit. Give a larger map.")
        samples = found.samples[:, : len(runs.shares)]
        # The scale is no summary: a subject's is set by the frame, whatever its flaws.
        self.own, self.own_scale = found.values[0, :-1], found.values[0, -1]
        self.summaries, self.scales = samples[..., :-1], samples[..., -1]

    def row(self, name: str) -> Row:
        model, ranges = self.runs.model, self.runs.model.ranges()
        if name in ranges:
            shares, forest = self.share(name)
            value, low, high = map(ranges[name].at, shares)
            unit, determined = "", shares[2] - shares[1] <= MAX_WIDTH
        if name in model.lengths:
            (value, low, high), forest = self._length(name)
            unit = self.specimen.features.sheet.length_unit
            determined = determined if name in ranges else high / low <= MAX_RATIO
        clean, flawed = forest.errors
        return Row(name, value, low, high, unit, bool(determined), clean, flawed, forest.coverage)

    def share(self, name: str) -> tuple[Array, Forest]:
        """The parameter's place in its range, with the interval."""
        targets = np.array([one[name] for one in self.runs.shares])
        forest = self._forest(name, targets, shares=True)
        return forest.estimate(self.own), forest

    def _length(self, name: str) -> tuple[Array, Forest]:
        """In the subject's unit. What is learned is its ratio to a window's half distance."""
        runs = self.runs
        lengths = np.array([getattr(runs.model.at(one), name) for one in runs.shares])
        steps = runs.pixels * [self.frame.step_of(one) for one in runs.ensemble.members]
        forest = self._forest(name, np.log(lengths / steps) - self.scales)
        step = self.frame.step_of(self.specimen) * self.specimen.features.sheet.pixel_size
        return step * np.exp(forest.estimate(self.own) + self.own_scale), forest

    def _forest(self, name: str, targets: Array, *, shares: bool = False) -> Forest:
        key = name, shares, hashlib.sha256(self.summaries.tobytes()).digest()
        if key not in self.runs.forests:
            targets = np.broadcast_to(targets, self.scales.shape)
            self.runs.forests[key] = Forest.train(
                self.summaries, targets, self.runs.seed, shares=shares
            )
        return self.runs.forests[key]


def _check(subject: Subject, fitted: Model, runs: Simulations) -> Findings:
    """Even a wrong model has a posterior, so fresh maps at the fitted values meet the subject."""
    work = [(fitted, seed) for seed in run_seeds(runs.seed, 1, FRESH_MAPS)]
    outcomes = list(run_jobs(run_once, work, jobs=runs.jobs, scheduler=runs.scheduler))
    fresh = [one[0] for one in outcomes if not isinstance(one, Failure)]
    if not fresh:
        raise next(one.error for one in outcomes if isinstance(one, Failure))
    ensemble = Ensemble(fitted.name, fresh, plain(fitted.model_dump()))
    findings = against_ensembles(subject, [ensemble])
    findings.tables.pop(CONTROL, None)
    check = findings.tables.pop("ranking")
    findings.tables["check"] = {name: one for name, one in check.items() if name != "log_odds"}
    return findings


def _sentences(rows: Sequence[Row], check: Findings, runs: Simulations) -> list[str]:
    """The first is the whole verdict, as a report may quote no other."""
    known = [
        f"{row.name} {' '.join(filter(None, [format_number(row.value), row.unit]))} "
        f"({format_number(row.low)} to {format_number(row.high)})"
        for row in rows
        if row.determined
    ]
    said = [f"Fitting {runs.model.name} gives {listed(known)}."] if known else []
    if unknown := [row.name for row in rows if not row.determined]:
        said.append(f"The map does not determine {listed(unknown, 'or')}.")
    if measures := check.tables["check"]["ruled_out_by"][0]:
        said.append(
            f"Fresh maps at the fitted values differ from it in {listed(measures.split(', '))}, "
            "so the model does not fit, and its parameters mean little."
        )
    else:
        said.append(f"Checked against fresh maps at these values: {check.settings['findings'][0]}")
    coverage = f"{np.mean([row.coverage for row in rows]):.0%}"
    return [" ".join(said), f"On held-out simulations, {coverage} of the intervals held the truth."]


def _method(runs: Simulations) -> str:
    return (
        f"Parameters were estimated from {len(runs.shares)} runs of {runs.model.name}, spread over "
        "their plausible ranges by a Halton sequence. Each run was summarized like the map, as "
        "grown and with random blur, noise, lighting and scaling. For each parameter, quantile "
        f"regression forests ({FOLDS} folds of {TREES} trees) gave the posterior mean and 95% "
        "interval, and each fold's unseen runs gave the error and coverage. "
        f"{FRESH_MAPS} fresh maps at the fitted values were then compared with the map."
    )
