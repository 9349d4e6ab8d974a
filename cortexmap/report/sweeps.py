"""Runs of one model: grouped over seeds, and drawn against the parameter that was swept."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import Result, Table
from .contents import labels_of
from .curve_panels import curve_panel
from .document import Picture, words
from .measure_tables import measured_names, units_of

_MAX_MEASURES = 12


def _by_model(results: Sequence[Result]) -> list[list[Result]]:
    """Seeded runs of one source together, and every other result alone."""
    models: dict[object, list[Result]] = {}
    for index, result in enumerate(results):
        simulated = result.source.get("seed") is not None and "weights_sha256" not in result.source
        key = (result.kind, str(result.source.get("name")), result.sheet) if simulated else index
        models.setdefault(key, []).append(result)
    return list(models.values())


def _parameters(result: Result) -> dict[str, Any]:
    return dict(result.source.get("parameters") or {})


def _swept(runs: Sequence[Result]) -> list[str]:
    every = [_parameters(run) for run in runs]
    return [name for name in every[0] if len({str(item.get(name)) for item in every}) > 1]


def _setting(run: Result, names: Sequence[str]) -> str:
    return ", ".join(f"{words(name)} {_parameters(run).get(name)}" for name in names)


def group_runs(results: Sequence[Result]) -> dict[str, list[Result]]:
    """Results that differ only in their seed, under one label."""
    labels = {id(result): label for result, label in zip(results, labels_of(results), strict=True)}
    groups: dict[str, list[Result]] = {}
    for runs in _by_model(results):
        swept = _swept(runs)
        settings: dict[str, list[Result]] = {}
        for run in runs:
            settings.setdefault(_setting(run, swept), []).append(run)
        for setting, alike in settings.items():
            label = labels[id(alike[0])]
            if len(runs) > 1:
                count = f"{len(alike)} runs" if len(alike) > 1 else ""
                label = ", ".join(filter(None, [str(runs[0].source.get("name")), setting, count]))
            while label in groups:
                label += f" ({alike[0].kind})"
            groups[label] = alike
    return groups


def sweep_pictures(results: Sequence[Result]) -> list[Picture]:
    """The leading measures against each numeric parameter that varies among a model's runs."""
    pictures = []
    for runs in _by_model(results):
        swept, model = _swept(runs), runs[0].source.get("name")
        for parameter in swept:
            if not all(isinstance(_parameters(run).get(parameter), int | float) for run in runs):
                continue
            others = [name for name in swept if name != parameter]
            lines: dict[str, list[Result]] = {}
            for run in runs:
                lines.setdefault(_setting(run, others), []).append(run)
            if all(len(_swept(line)) == 0 for line in lines.values()):
                continue
            panels = [
                curve_panel(
                    words(name),
                    {label: _curve(line, parameter, name) for label, line in lines.items()},
                )
                for name in measured_names(runs)[:_MAX_MEASURES]
            ]
            caption = (
                f"{model} against {words(parameter)}: the mean over seeds. "
                "The band runs from the least to the greatest value."
            )
            pictures += [Picture(f"{model} by {parameter}", panels, caption)] if panels else []
    return pictures


def _curve(runs: Sequence[Result], parameter: str, name: str) -> Table:
    settings = np.array([_parameters(run)[parameter] for run in runs], float)
    values = np.array([getattr(run.measures.get(name), "value", None) for run in runs], float)
    steps = np.unique(settings)
    samples = [values[(settings == step) & np.isfinite(values)] for step in steps]
    mean, low, high = np.transpose(
        [(item.mean(), item.min(), item.max()) if item.size else [np.nan] * 3 for item in samples]
    )
    unit = ", ".join(units_of(runs, name)) or "value"
    return {parameter: steps, unit: mean, "low": low, "high": high}
