"""Measure and compare cortical maps from networks, developmental models and animals.

Each name here is imported at its first use, so that torch is loaded only for work on networks.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_NAMES_BY_MODULE = {
    "core": "CortexmapError FeatureMap Measure Responses Result Sheet UsageError",
    "io": "read read_records write",
    "io.foreign": "describe_file read_foreign",
    "models": "simulate",
    "measures.tuning": "preference_maps",
    "networks.extraction": "extract record_responses",
    "networks.llcnn": "KernelPooling",
    "networks.robustness": "analyze_robustness",
    "networks.sources": "describe_network load_network",
    "networks.training.loop": "train",
    "networks.wiring": "analyze_wiring",
    "analysis.comparison": "compare compare_groups",
    "analysis.experiments.erwin": "reproduce_erwin",
    "analysis.experiments.llcnn": "reproduce_llcnn",
    "analysis.files": "analyze_file",
    "analysis.it": "analyze_it",
    "analysis.sweeps": "sweep",
    "analysis.v1": "analyze_v1",
    "report": "write_report",
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
