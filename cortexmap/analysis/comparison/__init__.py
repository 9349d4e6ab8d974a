"""A map against models and animals, and one group of analyses against another."""

from .comparing import compare
from .ensemble import Ensemble
from .groups import compare_groups
from .references import References, load_references

__all__ = ["Ensemble", "References", "compare", "compare_groups", "load_references"]
