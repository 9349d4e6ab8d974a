"""Every measure of a V1-like map, topic by topic."""

from collections.abc import Collection
from functools import partial

import numpy as np
from pydantic import Field

from ...core import (
    CortexmapError,
    DataLike,
    Findings,
    Preview,
    Responses,
    Result,
    Sheet,
    SheetData,
    UsageError,
    preference_names,
)
from ...core.parameters import Parameters
from ...core.result import FIXED_MEASURES
from ...core.sheet import MILLIMETERS
from ...measures.field.periodicity import MIN_PIXELS
from ..batteries import Battery, has_tuning
from ..files import analyze_one
from ..tdann_protocol import Protocol, protocol_option
from .arrangement import arrangement
from .direction import direction
from .distance import distance
from .fractures import fractures
from .geometry import crossings, eyes, geometry
from .order import development, modes
from .pinwheels import pinwheels
from .preferences import preferences
from .spacing import periodicity, spacing
from .subject import Subject
from .summary import summary
from .tdann import tdann


def maps(subject: Subject) -> Findings:
    """A picture of each field as it arrived, before any filter."""
    sheet, fields = subject.features.sheet, subject.features.fields
    pictures = {name: Preview.of(sheet, values) for name, values in fields.items()}
    return Findings(maps=pictures, fields=dict(fields))


class Options(Parameters):
    """Each field is an option of ``analyze v1``."""

    spacing: float | str | None = Field(
        default=None,
        description="The column spacing, if you know it: a length such as 0.87mm, or a number in "
        "the sheet's own unit. It is then used and not measured.",
    )
    protocol: Protocol | None = protocol_option()


_TOPICS = {
    "maps": maps,
    "preferences": preferences,
    "distance": distance,
    "periodicity": periodicity,
    "spacing": spacing,
    "pinwheels": pinwheels,
    "layout": arrangement,
    "modes": modes,
    "development": development,
    "fractures": fractures,
    "direction": direction,
    "geometry": geometry,
    "eyes": eyes,
    "crossings": crossings,
}


def _applies_to(data: SheetData) -> bool:
    if isinstance(data, Responses):
        return has_tuning(data)
    return any(name in data.fields for name in preference_names())


def _given_spacing(given: float | str | None, sheet: Sheet) -> float | None:
    if given is None:
        return None
    # The importer is slow to load, and few runs need it.
    from ...io.foreign.names import parse_pixel_size

    try:
        length, _, unit = parse_pixel_size(str(given))
    except ValueError:
        raise UsageError(f"`spacing=` is {given!r}. Give a length, such as 0.87mm or 24.") from None
    if unit in MILLIMETERS and sheet.length_unit == "mm":
        length *= MILLIMETERS[unit]
    elif unit not in (None, sheet.length_unit):
        raise UsageError(
            f"`spacing=` is in {unit}, but the sheet's lengths are in {sheet.length_unit}. Give it "
            f"in {sheet.length_unit}, or import the data with their scale in `pixel_size=`."
        )
    least, most = MIN_PIXELS * sheet.unit_spacing, 2 * float(np.ptp(sheet.corners, axis=1).max())
    if not least <= length <= most:
        raise UsageError(
            f"`spacing=` is {length:g} {sheet.length_unit}, but this sheet can show only spacings "
            f"from {least:.3g} to {most:.3g} {sheet.length_unit}. Check its unit."
        )
    return length


def subject_of(data: SheetData, seed: int = 0, spacing: float | str | None = None) -> Subject:
    """Data that hold no V1 map are refused."""
    subject = Subject(data, seed, spacing=_given_spacing(spacing, data.sheet))
    _require_v1_data(subject)
    return subject


V1 = Battery(
    name="v1",
    description="Measure orientation maps: spacing, pinwheels, fractures, ocular dominance.\n\n"
    "Takes maps or responses to gratings. Filters and scales are chosen from the data, and a "
    "measure that the data cannot support is withheld with the reason.",
    applies_to=_applies_to,
    topics=_TOPICS,
    options=Options,
    prepare=lambda data, options, seed: subject_of(data, seed, options.spacing),
    promised=FIXED_MEASURES,
    summary=summary,
    protocols={"tdann": tdann},
)
TOPICS = V1.all_topics


def analyze_v1(
    data: DataLike,
    *,
    seed: int = 0,
    topics: Collection[str] | None = None,
    spacing: float | str | None = None,
    protocol: Protocol | None = None,
) -> Result:
    """Measure a map, or the preferences in responses to gratings.

    Parameters
    ----------
    data : FeatureMap, Responses, array_like, DataFrame, Dataset or path
        One sheet. A bare array is orientation in degrees with row 0 at the top, or q·exp(2iθ).
        A DataFrame has a row for each cell, with ``x``, ``y`` and the fields.
    seed : int
        Seeds the chance levels and the samples of pairs.
    topics : collection of str, optional
        A subset of `TOPICS`. A topic's findings do not depend on which others run.
    spacing : float or str, optional
        The column spacing, if it is known: in the sheet's unit, or a length such as ``"0.87mm"``.
    protocol : {"tdann"}, optional
        Adds measures named ``tdann_...``, by TDANN's own definitions: docs/protocol-tdann.md.

    Returns
    -------
    Result
        With lengths in the sheet's unit and angles in degrees. docs/measures-v1.md defines each.
    """
    battery = partial(V1, seed=seed, topics=topics, spacing=spacing, protocol=protocol)
    return analyze_one(data, battery)


def _require_v1_data(subject: Subject) -> None:
    """Labeled responses without gratings are refused as their preferences are measured."""
    data = subject.data
    if isinstance(data, Responses) and not data.stimuli:
        if _any_unit_varies(data):
            return
        raise CortexmapError(
            f"None of the {data.sheet.size:,} units is valid: each is masked, not a number or the "
            "same for every stimulus. Check the data and their mask."
        )
    fields = subject.features.fields
    names = [name for name in preference_names() if name in fields]
    if not names:
        raise CortexmapError(
            f"The map holds {', '.join(fields) or 'no field'}, but `analyze_v1()` needs one of "
            f"{', '.join(preference_names())}. Rename the fields, or tell `read_foreign()` which."
        )
    if not any(subject.field(name).raster.weight.any() for name in names):
        raise CortexmapError(
            f"None of the {data.sheet.size:,} units is valid: each is masked, not a number, "
            "silent or untuned. Check the data and their mask."
        )


def _any_unit_varies(responses: Responses) -> bool:
    placed = responses.sheet.mask.ravel()
    return any(
        ((chunk > chunk[:1]) | (chunk < chunk[:1]))[:, placed[units]].any()
        for units, chunk in responses.by_units()
    )
