"""The responses behind a map of orientation: an image of each condition, and tuning curves."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..core import Array, CortexmapError, Responses, Result
from ..io import DataFile
from ..io.hdf5 import is_ours
from ..plot import tuning_curves
from ..plot.responses import Conditions
from ..plot.views import MapView, length_unit_of, whole_picture
from .canvas import WIDTH, Panel, Place
from .document import Block, Picture
from .map_panels import map_panel

_MAX_BYTES = 200e6
"""A larger file would take longer to read than the rest of the report takes."""
_IMAGES = _UNITS = 4
_CAPTION = (
    "Mean responses to single orientations, each less the mean over all, on one scale. The tuning "
    "curves are of well-tuned units with different preferences."
)


def response_blocks(name: str, result: Result, file: DataFile) -> list[Block]:
    """Nothing if the file has gone or changed, is large, or holds no such responses."""
    if result.kind != "v1" or "orientation" not in result.settings.get("preferences", {}).get(
        "levels", ()
    ):
        return []
    with suppress(CortexmapError):
        place = next((one for one in file.places if one.is_file()), None)
        if place and place.stat().st_size <= _MAX_BYTES and is_ours(place):
            responses = file.read()[1].sheets.get(str(result.sheet))
            if isinstance(responses, Responses):
                title = name if result.sheet == "cortex" else f"{name} {result.sheet}"
                caption = f"{title}. {_CAPTION}"
                return [Picture(f"{title} responses", _panels(result, responses), caption)]
    return []


def _panels(result: Result, responses: Responses) -> list[Panel]:
    conditions, unit = Conditions.of(responses, "orientation"), length_unit_of(result)
    picked = np.unique(np.arange(_IMAGES) * len(conditions.levels) // _IMAGES)
    panels = [map_panel(view) for view in conditions.views(unit, picked)]
    if {"x", "y"} <= (found := result.tables.get("pinwheels", {})).keys() and unit != "units":
        # In raw frames, this is the picture of the blood vessels, which a mask would hide.
        sheet = responses.sheet
        sheet = replace(sheet, mask=np.ones_like(sheet.mask)) if sheet.is_grid else sheet
        mean = whole_picture(sheet, conditions.means.mean(axis=0))
        view = MapView("anatomy", "pinwheels on the mean image", mean, unit, {"pinwheels": found})
        panels.append(map_panel(replace(view, flat_scale=result.settings.get("flat_scale", 1.0))))
    if units := _well_tuned(conditions):
        by = (
            "direction"
            if "direction" in result.maps and "direction" in responses.stimuli
            else "orientation"
        )

        def draw(place: Place) -> None:
            replace(place, width=place.width - 1.2).title("tuning curves")
            tuning_curves(responses, units, by=by, ax=place.axes(right=1.3))

        panels.append(Panel(WIDTH / 2, 2.9, draw, name="tuning curves"))
    return panels


def _well_tuned(conditions: Conditions) -> list[int]:
    """For each of a few preferences, the unit at the 90th percentile of the tuning's depth."""
    means = conditions.means - conditions.means.mean(axis=0)
    vectors: Array = np.exp(2j * np.radians(conditions.levels)) @ means
    units = np.flatnonzero(conditions.sheet.mask.ravel() & (np.abs(vectors) > 0))
    units = units[np.argsort(np.abs(vectors[units]))]
    classes = np.rint(np.angle(vectors[units]) / (2 * np.pi) * _UNITS) % _UNITS
    alike = (units[classes == one] for one in np.unique(classes))
    return [int(some[int(0.9 * len(some))]) for some in alike]
