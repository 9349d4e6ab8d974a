"""A map against models and animals, a fitted model, and groups or maps against each other."""

from .brain import compare_to_brain
from .comparing import compare
from .ensemble import Ensemble
from .fitting import fit
from .groups import compare_groups
from .recordings import compare_maps
from .references import References, load_references
from .simulations import Simulations, prepare_fit

__all__ = [
    "Ensemble",
    "References",
    "Simulations",
    "compare",
    "compare_groups",
    "compare_maps",
    "compare_to_brain",
    "fit",
    "load_references",
    "prepare_fit",
]
