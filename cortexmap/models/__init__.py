"""The classical models of map formation: parameters and a seed in, a `FeatureMap` out."""

from .base import Model, Stage
from .registry import MODELS, configure
from .running import simulate

__all__ = ["MODELS", "Model", "Stage", "configure", "simulate"]
