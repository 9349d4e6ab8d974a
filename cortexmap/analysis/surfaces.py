"""A flattened surface is measured at the size of its cortex, and reported at its own places."""

from dataclasses import replace

import numpy as np

from ..core import Result, Sheet, SheetData


def at_true_size(data: SheetData) -> tuple[SheetData, float]:
    """With flat positions that cover the folded area, and the factor by which they were scaled."""
    sheet = data.sheet
    if sheet.areas is None or sheet.positions is None or sheet.mask.sum() < 3:
        return data, 1.0
    from ..measures.categories.tissue import Tissue  # Slow to import, and only surfaces need it.

    if not (scale := Tissue(sheet).scale) > 0:
        return data, 1.0
    return replace(data, sheet=replace(sheet, positions=sheet.positions * scale)), scale


def back_on(sheet: Sheet, result: Result, scale: float) -> Result:
    """Puts the places in a result of `at_true_size` back on the flat mesh. Lengths stay true."""
    for table in result.tables.values():
        table |= {axis: table[axis] / scale for axis in "xy" if {"x", "y"} <= table.keys()}
    for name, preview in result.maps.items():
        bounds = tuple(bound / scale for bound in preview.bounds)
        dots = None if preview.dots is None else preview.dots / np.array([[scale], [scale], [1]])
        result.maps[name] = replace(preview, bounds=bounds, dots=dots)
    result.settings["flat_scale"] = scale
    result.notes.append(
        "Lengths are along the cortex, and x and y are the flat mesh's, on which 1 "
        f"{sheet.length_unit} is {scale:.3g} {sheet.length_unit} of cortex on average."
    )
    return result.place_fields(sheet)
