"""The measures of category maps, as in inferotemporal cortex."""

from ...stimuli.contrasts import Contrast
from .battery import analyze_it

__all__ = ["Contrast", "analyze_it"]
