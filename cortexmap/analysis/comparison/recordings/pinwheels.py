"""The pinwheels that two recordings share, and how far they moved."""

import numpy as np

from ....core import Array, Findings, Measure
from ....measures.agreement.overlay import Motion, interpolated
from ....measures.agreement.pinwheels import match
from ....measures.field.order import REACH
from ....measures.grid.units import periods
from .recording import Recording

SHIFTS = 48
_NAMES = "matched_pinwheel_share", "pinwheel_displacement"


def matched_pinwheels(first: Recording, second: Recording, motion: Motion | None) -> Findings:
    """Only pinwheels where both have a map count. Positions are on the first's sheet."""
    for which, recording in ("first", first), ("second", second):
        if reason := recording.subject.lacks("orientation"):
            withheld = Measure.withheld(f"in the {which} map, {reason}")
            return Findings(measures=dict.fromkeys(_NAMES, withheld))
    sheet, moved = first.sheet, motion or Motion()
    a, b = (one.subject.pinwheels or {} for one in (first, second))
    places = a["x"] + 1j * a["y"], moved.backward(b["x"] + 1j * b["y"])
    # Signs are as drawn, and the second is now drawn like the first.
    signs = a["sign"], b["sign"] * sheet.upward * second.sheet.upward
    wraps = not motion and second.sheet.periodic and sheet.extent == second.sheet.extent
    period = periods(sheet) if wraps else np.full(2, np.inf)
    reach = REACH * min(one.subject.scale("orientation") or np.inf for one in (first, second))

    def compared(shift: complex) -> tuple[list[Array], Array, Array, Array]:
        """Which pinwheels count, those that match, and their steps."""
        ones, others = places[0], places[1] + shift
        seen = [_is_mapped(second, moved.forward(ones - shift)), _is_mapped(first, others)]
        i, j, steps = match((ones, others), signs, reach, period)
        seen[0][i] = seen[1][j] = True
        return seen, i, j, steps

    seen, i, j, steps = compared(0)
    if not (count := sum(one.sum() for one in seen)):
        withheld = Measure.withheld("no pinwheel lies where both have a map")
        return Findings(measures=dict.fromkeys(_NAMES, withheld))
    shares, distances = [], []
    # Aligning matches unrelated pinwheels too, which shifts would not show.
    for number in range(0 if motion else SHIFTS):
        # From one to three wavelengths, on a spiral that turns by the golden angle.
        there, _, _, by_chance = compared(reach / REACH * (1 + number / 24) * np.exp(2.4j * number))
        shares.append([2 * by_chance.size, sum(one.sum() for one in there)])
        distances += np.abs(by_chance).tolist()
    hits, tries = np.sum(shares or [[0, 0]], axis=0)
    share = Measure(
        value=2 * i.size / count, chance=hits / tries if tries else None, unit="of the pinwheels"
    )
    displacement = Measure.withheld("no pinwheel has a match")
    if i.size:
        displacement = Measure(
            value=float(np.median(np.abs(steps))),
            chance=float(np.median(distances)) if distances else None,
            unit=sheet.length_unit,
        )
    seen[0][i] = seen[1][j] = False
    alone = np.concatenate([one[kept] for one, kept in zip(places, seen, strict=True)])
    matched = {"x": a["x"][i], "y": a["y"][i], "sign": signs[0][i]}
    matched |= {"dx": steps.real, "dy": steps.imag, "displacement": np.abs(steps)}
    unmatched = {"x": alone.real, "y": alone.imag}
    unmatched["sign"] = np.concatenate([signs[0][seen[0]], signs[1][seen[1]]])
    unmatched["map"] = np.repeat([1, 2], [one.sum() for one in seen])
    method = (
        "Pinwheels of one sign were matched if each was the other's nearest, within "
        f"{reach:.3g} {sheet.length_unit}."
    )
    return Findings(
        measures=dict(zip(_NAMES, (share, displacement), strict=True)),
        tables={"matched_pinwheels": matched, "unmatched_pinwheels": unmatched},
        settings={"pinwheels": {"reach": reach, "method": method}},
    )


def _is_mapped(recording: Recording, places: Array) -> Array:
    field = recording.subject.field("orientation")
    region = field.region
    rows, columns = region.to_pixels(*field.raster.gaps.close(places.real, places.imag))
    inside = np.where(region.weight > 0, np.float32(1), np.nan)
    mapped: Array = interpolated(inside, columns + 1j * rows)[1] >= 0.5
    return mapped
