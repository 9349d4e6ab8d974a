"""The battery for V1-like maps."""

from .battery import TOPICS, analyze_v1
from .subject import Subject

__all__ = ["TOPICS", "Subject", "analyze_v1"]
