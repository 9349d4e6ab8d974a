"""Measure and compare cortical maps from networks, developmental models and animals."""

__version__ = "0.1.0"
