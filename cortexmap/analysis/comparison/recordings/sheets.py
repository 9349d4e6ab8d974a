"""One sheet against another, field by field."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from ....core import (
    CortexmapError,
    Findings,
    Measure,
    Preview,
    Result,
    Sheet,
    SheetData,
    UsageError,
    kind_of,
)
from ....core.display import format_number, listing
from ....io import DataFile
from ....measures.agreement.alignment import MAX_TURN, MIN_OVERLAP, Search
from ....measures.agreement.overlay import Motion, places_of, same_places
from ....measures.agreement.similarity import Agreement
from .pinwheels import matched_pinwheels
from .recording import Layer, Recording
from .wording import findings_of, method_of

MIN_UNITS = 16


def with_second_file(result: Result, second: DataFile, sheet: str) -> Result:
    """`result`, which names its first file, with the second in its settings."""
    names = [str(result.file or "first"), second.name]
    short = [PurePath(name).name for name in names]
    result.settings["similarity"] |= {
        "with": second.to_record() | {"sheet": sheet},
        "names": short if short[0] != short[1] else names,
    }
    return result


def compare_sheets(
    first: SheetData, second: SheetData, align: bool, fields: Sequence[str], seed: int
) -> Result:
    second, notes = _in_one_frame(first.sheet, second, align)
    one, other, sheet = Recording(first, seed), Recording(second, seed), first.sheet
    shared = _shared_fields(one, other, [fields] if isinstance(fields, str) else fields, notes)
    notes += [f"The second map: {note}" for note in second.notes if note not in first.notes]
    result = Result(kind="similarity", length_unit=sheet.length_unit, notes=notes)
    searches = {
        name: Search((sheet, other.sheet), (a.values, b.values))
        for name, (a, b) in shared.items()
        if align
    }
    lead = next(iter(shared))
    motion = searches[lead].motion() if align else None
    for name, (a, b) in shared.items():
        if motion or not same_places(sheet, other.sheet):
            b = b.read_at(other.sheet, (motion or Motion()).forward(places_of(sheet)))
        found = _of_field(sheet, name, a, b, searches.get(name), one.subject.rng(name))
        if name == lead and (reason := found.measures["map_similarity"].reason):
            raise CortexmapError(f"The maps cannot be compared in {name}, as {reason}.")
        each = {f"{key}:{name}": item for key, item in found.measures.items() if len(shared) > 1}
        found.measures = (found.measures if name == lead else {}) | each
        result.add(found)
    if motion:
        result.measures |= _of_motion(motion, sheet)
    if "orientation" in shared:
        result.add(matched_pinwheels(one, other, motion))
    result.measures = dict(sorted(result.measures.items(), key=lambda item: ":" in item[0]))
    settings = {"fields": list(shared), "align": align, "names": ["first", "second"]}
    if motion:
        settings |= {"max_turn": MAX_TURN, "min_overlap": MIN_OVERLAP}
        settings["center"] = [motion.center.real, motion.center.imag]
    result.settings = {
        "seed": seed,
        "similarity": settings | {"method": method_of(result, sheet, lead, align)},
        **result.settings,
        "findings": findings_of(result, list(shared), align),
    }
    return result.place_fields(sheet)


def _in_one_frame(sheet: Sheet, data: SheetData, align: bool) -> tuple[SheetData, list[str]]:
    """`data` with lengths like those of `sheet`, and what was assumed."""
    other, notes = data.sheet, []
    grids = sheet.is_grid and other.is_grid
    if sheet.length_unit != other.length_unit:
        if not (grids and sheet.shape == other.shape):
            raise CortexmapError(
                f"The first map is in {sheet.length_unit} and the second in {other.length_unit}, "
                "so their places cannot be matched. Import both with their `pixel_size=`."
            )
        notes.append("Only one map has this scale. They were compared pixel for pixel.")
        other = replace(other, pixel_size=sheet.pixel_size, length_unit=sheet.length_unit)
        data = replace(data, sheet=other)
    sides = [np.ptp(one.corners, axis=1) for one in (sheet, other)]
    if grids and np.abs(sides[0] - sides[1]).max() > max(sheet.pixel_size, other.pixel_size):
        sizes = " and ".join(" x ".join(map(format_number, side[::-1])) for side in sides)
        if not align and sheet.length_unit != "mm":
            raise CortexmapError(
                f"The maps measure {sizes} {sheet.length_unit}. If their pixels differ in size, "
                "import both with their `pixel_size=`. If one is a part of the other, add "
                "`align=True`."
            )
        if not align:
            notes.append(
                f"The maps measure {sizes} mm, and their first pixels were taken for one place. "
                "If they are not, add `align=True`."
            )
    if sheet.origin != other.origin:
        notes.append("One map is drawn with y upward. They were compared by their x and y.")
    return data, notes


def _shared_fields(
    first: Recording, second: Recording, chosen: Sequence[str], notes: list[str]
) -> dict[str, tuple[Layer, Layer]]:
    ones, others = (
        {name: layer for name, layer in one.layers.items() if _varies(layer)}
        for one in (first, second)
    )
    shared = {name: (ones[name], others[name]) for name in ones if name in others}
    has = (
        f"The first map varies in {listing(ones) or 'nothing'}, and the second in "
        f"{listing(others) or 'nothing'}."
    )
    if set(chosen) - shared.keys():
        raise UsageError(f"`fields=` names {listing(chosen)}. {has}")
    if not shared and len(ones) == len(others) == 1:
        (one,), (other,) = ones, others
        if not (kind_of(one).short or kind_of(other).short):
            notes.append(f"The first map's {one} was compared with the second's {other}.")
            return {one: (ones[one], others[other])}
    if not shared:
        raise CortexmapError(f"The maps share no field. {has}")
    alone = [name for name in first.layers | second.layers if name not in shared]
    if alone and not chosen:
        notes.append(f"Left out, as they are constant or missing in one map: {listing(alone)}.")
    return {name: shared[name] for name in chosen or shared}


def _varies(layer: Layer) -> bool:
    known = layer.values[np.isfinite(layer.values)]
    return bool((known != known[:1]).any())


def _of_field(
    sheet: Sheet,
    name: str,
    first: Layer,
    second: Layer,
    search: Search | None,
    rng: np.random.Generator,
) -> Findings:
    both = Agreement(sheet, first.values, second.values)
    if both.units.size < MIN_UNITS or not both.varies:
        reason = (
            f"fewer than {MIN_UNITS} units have a value in both"
            if both.units.size < MIN_UNITS
            else "one map is constant where both have values"
        )
        return Findings(measures={"map_similarity": Measure.withheld(reason)})
    kind = kind_of(name)
    measures = {"map_similarity": both.measure(rng, search.judge(rng) if search else None)}
    if first.noise is None or second.noise is None:
        withheld = Measure.withheld("it needs repeated trials in both recordings")
        measures |= dict.fromkeys(("similarity_ceiling", "noise_free_correlation"), withheld)
    else:
        measures["similarity_ceiling"] = both.ceiling([first.halves, second.halves])
        one, other = first.linear or first, second.linear or second
        exact = Agreement(sheet, one.values, other.values)
        measures["noise_free_correlation"] = exact.without_noise([one.halves, other.halves])
    a, b = (kind.decode(one.values)[name] for one in (first, second))
    difference = kind.difference(kind.linear(b), kind.linear(a))
    typical = float(np.median(np.abs(difference[both.units])))
    unit = "octaves" if kind.in_octaves else kind.unit
    measures["median_difference"] = Measure(value=typical, unit=unit)
    share = both.units.size / np.isfinite(first.values).sum()
    measures["compared_share"] = Measure(value=float(share), unit="of the first's units")
    images = {f"first|{name}": a, f"second|{name}": b, f"difference_{name}": difference}
    return Findings(
        measures=measures,
        maps={key: Preview.of(sheet, image) for key, image in images.items()},
        fields={f"difference_{name}": difference.reshape(sheet.shape)},
    )


def _of_motion(motion: Motion, sheet: Sheet) -> dict[str, Measure]:
    return {
        "shift_x": Measure(value=motion.shift.real, unit=sheet.length_unit),
        "shift_y": Measure(value=motion.shift.imag, unit=sheet.length_unit),
        "rotation": Measure(value=float(np.degrees(motion.turn)) * sheet.upward, unit="degrees"),
    }
