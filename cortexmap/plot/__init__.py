"""One function a figure. Each draws on `ax=`, or on new axes, and returns them.

A map's axes are in the sheet's own x and y, so a table's positions can be drawn straight on it.
"""

from .curves import curve, model_ranges
from .filter_banks import filters
from .maps import field_map, orientation_bars, patch_map, pinwheels, polar_map
from .responses import single_condition, tuning_curves
from .summaries import group_dots, lesion_effects, preferred_images
from .views import shared_limits

__all__ = [
    "curve",
    "field_map",
    "filters",
    "group_dots",
    "lesion_effects",
    "model_ranges",
    "orientation_bars",
    "patch_map",
    "pinwheels",
    "polar_map",
    "preferred_images",
    "shared_limits",
    "single_condition",
    "tuning_curves",
]
