"""`arrange`: a sheet for any responses, learned from other stimuli. docs/arrange.md has more."""

from .files import arrange_file
from .sheets import Options, arrange, learn_arrangement

__all__ = ["Options", "arrange", "arrange_file", "learn_arrangement"]
