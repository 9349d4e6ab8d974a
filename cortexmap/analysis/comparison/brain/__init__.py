"""A network's IT sheet against maps of brains, at one resolution. See docs/brain.md."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from ....core import (
    CortexmapError,
    DataLike,
    Responses,
    Result,
    SheetData,
    UsageError,
    as_sheet_data,
)
from ....core.display import listing
from ....core.parameters import Parameters
from ....core.sheet import MILLIMETERS
from ....io import PathLike, read
from ....io.reading import files_in
from ...batteries import has_tuning
from ...files import analyze_one
from ...it.t_maps import THRESHOLD
from .findings import Compared, result_of
from .resolution import Scan, alike
from .sides import Side, has_categories, layout_of, share_above

SHUFFLES = 3
_LEAST_SIDE = 6
"""In steps of the common resolution."""
_MOST_DISTANCES = 30


class BrainOptions(Parameters):
    """As for `compare_to_brain`."""

    resolution: float | None = Field(default=None, gt=0)
    sheet_size: float | None = Field(default=None, gt=0)
    threshold: float = Field(default=THRESHOLD, gt=0)

    @field_validator("resolution", "sheet_size", mode="before")
    @classmethod
    def _in_millimeters(cls, given: object) -> object:
        if not isinstance(given, str):
            return given
        # The importer is slow to load.
        from ....io.foreign.names import parse_pixel_size

        length, _, unit = parse_pixel_size(given)
        if unit == "px":
            raise ValueError("a length on the cortex is needed, such as 3mm")
        return length * MILLIMETERS[unit or "mm"]


def compare_to_brain(
    network: DataLike,
    brain: "DataLike | Sequence[DataLike]",
    *,
    resolution: float | str | None = None,
    sheet_size: float | str | None = None,
    threshold: float = THRESHOLD,
    seed: int = 0,
) -> Result:
    """Set the layout of a network's category maps against that of brains, at one resolution.

    Parameters
    ----------
    network : Responses, FeatureMap or path
        One sheet, with responses to categories of images or with t maps.
    brain : FeatureMap, Responses, path, or a list of them
        Likewise, in mm. Each sheet of a file or folder is one hemisphere or person.
    resolution : float or str, optional
        Of the brain maps, in mm: their voxel size and the full width of any smoothing, added in
        squares. A surface needs it. Left out, it is the size of a slice's voxels.
    sheet_size : float or str, optional
        The side of a square with the area that the network's sheet stands for, in mm. Left out,
        a sheet in mm keeps its size, and any other gets the brain maps' mean area.
    threshold : float, default 4
        The t above which a brain's unit is selective. The network gets the same share of them.
    seed : int
        Seeds the shuffles and the samples of pairs.

    Returns
    -------
    Result
        Of kind ``brain``, in mm. Its table ``brain`` has each measure of the network, of its
        shuffled units and of the brains.
    """
    lengths: dict[str, Any] = {"resolution": resolution, "sheet_size": sheet_size}
    options = BrainOptions(threshold=threshold, **lengths)
    brains = _read_brains(brain if isinstance(brain, list | tuple) else [brain])
    return analyze_one(network, partial(_compared, brains=brains, options=options, seed=seed))


def are_brains(items: Sequence[PathLike]) -> bool:
    """Whether what `against=` names are category maps, and not models or maps of V1."""
    with suppress(CortexmapError):
        if items and all(Path(item).exists() for item in items):
            sheets = read(next(files_in(items))).sheets.values()
            return any(has_categories(data) and not _has_gratings(data) for data in sheets)
    return False


def _has_gratings(data: SheetData) -> bool:
    return has_tuning(data) if isinstance(data, Responses) else "orientation" in data.fields


def _read_brains(items: Sequence[Any]) -> dict[str, SheetData]:
    """Every sheet, by a short name. A file that is given twice is one brain."""
    brains: dict[str, SheetData] = {}
    paths = [item for item in items if isinstance(item, str | os.PathLike)]
    files = list({file.resolve(): file.absolute() for file in files_in(paths)}.values())
    depth = 1
    while len({file.parts[-depth:] for file in files}) < len(files):
        depth += 1
    for file in files:
        name = "/".join(file.parts[-depth:])
        for sheet, data in read(file).sheets.items():
            brains[name if sheet == "cortex" else f"{name} {sheet}"] = data
    for item in items:
        if not isinstance(item, str | os.PathLike):
            brains[f"brain {len(brains) + 1}"] = as_sheet_data(item)
    if not brains:
        raise UsageError("No map of a brain was given.")
    return brains


def _compared(
    data: SheetData, *, brains: dict[str, SheetData], options: BrainOptions, seed: int
) -> Result:
    people = {name: _brain(one, name, options) for name, one in brains.items()}
    network, notes = Side(data, "The network's sheet"), []
    area = float(np.mean([one.tissue.area for one in people.values()]))
    if options.sheet_size or data.sheet.length_unit != "mm":
        network = network.scaled(options.sheet_size or np.sqrt(area))
        notes += [
            f"The network's sheet has no scale, so it was given the brain maps' area, {area:,.0f} "
            "mm² (`sheet_size=`). Every length of it follows from that."
        ] * (not options.sheet_size)
    keys = _shared(network, people, notes)
    scans = [Scan.of(one.tissue, options.resolution) for one in people.values()]
    # Selectivity is judged where the threshold applies: in the maps as they came.
    shares = [
        {
            key: share_above(one.tissue, t, options.threshold)
            for key, t in one.t_maps(keys, scan).items()
        }
        for one, scan in zip(people.values(), scans, strict=True)
    ]
    keys = [key for key in keys if any(key in one for one in shares)]
    mean_shares = {key: float(np.mean([one[key] for one in shares if key in one])) for key in keys}
    own, *scans = alike([Scan.of(network.tissue), *scans])
    resolution = max(scan.resolution for scan in (own, *scans))
    side = min(np.sqrt(scan.tissue.area) for scan in (own, *scans))
    if side < _LEAST_SIDE * resolution:
        raise CortexmapError(
            f"At their common resolution of {resolution:.3g} mm, one map is {side:.3g} mm a side, "
            "which is too small to have a layout. Check `resolution=` and `sheet_size=`, or take "
            "a sheet with more units."
        )
    step = max(*(scan.tissue.spacing for scan in (own, *scans)), side / 2 / _MOST_DISTANCES)
    distances, rng = np.arange(1, side / 2 / step) * step, np.random.default_rng(seed)
    least = (2 * resolution) ** 2
    measure = partial(layout_of, least_area=least, distances=distances, rng=rng)
    layout, *shuffled = (
        measure(own.tissue, network.t_maps(keys, own, shuffle), mean_shares)
        for shuffle in [None, *[rng] * SHUFFLES]
    )
    if not layout.t:
        raise CortexmapError("No shared category has enough images or runs for a t value.")
    of_brains = {
        name: (scan.tissue, measure(scan.tissue, one.t_maps(layout.t, scan), share))
        for (name, one), scan, share in zip(people.items(), scans, shares, strict=True)
    }
    names = {key: network.names[key] for key in layout.t}
    settings = {"resolution": resolution, "threshold": options.threshold, "min_area": least}
    settings |= {"sheet_size": float(np.sqrt(network.tissue.area))}
    result = result_of(
        Compared(names, (own.tissue, layout), shuffled, of_brains, distances), settings
    )
    result.settings["seed"], result.notes = seed, notes + result.notes
    return result


def _brain(data: SheetData, name: str, options: BrainOptions) -> Side:
    if data.sheet.length_unit != "mm":
        raise CortexmapError(
            f"{name} is in {data.sheet.length_unit}, and a brain's map must be in mm. Import it "
            "with `pixel_size=` or `length_unit=`."
        )
    side = Side(data, name)
    if not (options.resolution or side.tissue.is_lattice):
        raise UsageError(
            f"The vertices of {name} do not show how sharp its map is. Give the voxel size, with "
            "the width of any smoothing added in squares, as in `resolution='3mm'`."
        )
    return side


def _shared(network: Side, people: dict[str, Side], notes: list[str]) -> list[str]:
    names = {key: name for one in people.values() for key, name in one.names.items()}
    keys = [key for key in names if key in network.names]
    if not keys:
        raise CortexmapError(
            f"The brain maps are of {listing(names.values())}, and the network has "
            f"{listing(network.names.values())}. Import a map under one of those names, as in "
            "`t_map='NAME=ARRAY'`."
        )
    if alone := [name for key, name in names.items() if key not in keys]:
        notes.append(f"Left out, as the network has no such category: {listing(alone)}.")
    return keys
