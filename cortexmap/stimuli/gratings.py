"""Full-field sine gratings."""

import itertools
from functools import partial

import numpy as np

from ..core import Array, UsageError
from ..core.limits import check_size
from .sets import Stimuli

# In pixels. Networks prefer periods down to 3, so the set must go on to near the Nyquist limit of
# 2 to show their peaks. At the limit itself, contrast would depend on phase.
SHORTEST_PERIOD = 2.2
LONGEST_PERIOD = 64
MIN_SIZE = 8
MAX_GRATINGS = 1_000_000


def gratings(
    size: int,
    *,
    orientations: int = 8,
    frequencies: int = 8,
    phases: int = 5,
    lowest_frequency: float | None = None,
    highest_frequency: float | None = None,
    contrast: float = 1,
    color: bool = True,
) -> Stimuli:
    """Every orientation × spatial frequency × phase, in black-white and in red-cyan.

    Parameters
    ----------
    size : int
        The side in pixels.
    orientations, frequencies, phases : int
        How many of each. Frequencies are evenly spaced in octaves.
    lowest_frequency, highest_frequency : float, optional
        In cycles per image. Left out, periods run from 64 px (or half the image) to 2.2 px.
    contrast : float
        Michelson contrast of the pixel values, up to 1.
    color : bool
        False leaves out the red-cyan gratings.

    Returns
    -------
    Stimuli
        Its table has angles in degrees, and frequencies in cycles per image.
    """
    if size < MIN_SIZE or min(orientations, frequencies, phases) < 1:
        raise UsageError(
            f"Gratings need at least {MIN_SIZE} pixels a side (the size is {size}) and at least "
            "one orientation, frequency and phase."
        )
    count = orientations * frequencies * phases * (1 + color)
    check_size("The set of gratings", count, MAX_GRATINGS, "pictures")
    if not 0 < contrast <= 1:
        raise UsageError(f"`contrast=` is {contrast}; it must be above 0 and at most 1.")
    factors = {
        "orientation": np.arange(orientations) * 180 / orientations,
        "spatial_frequency": _frequencies(size, frequencies, lowest_frequency, highest_frequency),
        "phase": np.arange(phases) * 360 / phases,
        "color": np.arange(1 + color),
    }
    rows = list(itertools.product(*factors.values()))
    table = dict(zip(factors, map(np.array, zip(*rows, strict=True)), strict=True))
    if contrast != 1:
        table["contrast"] = np.full(count, contrast)
    pictures = [partial(draw_grating, size, *row, contrast=contrast) for row in rows]
    chosen = orientations, frequencies, phases, lowest_frequency, highest_frequency, contrast, color
    options = zip((gratings.__kwdefaults__ or {}).items(), chosen, strict=True)
    design = {name: value for (name, usual), value in options if value != usual}
    return Stimuli("gratings", size, table, pictures, design)


def _frequencies(size: int, count: int, lowest: float | None, highest: float | None) -> Array:
    lowest = max(size / LONGEST_PERIOD, 2) if lowest is None else lowest
    highest = size / SHORTEST_PERIOD if highest is None else highest
    if not 0 < lowest <= highest < size / 2 or (count > 1 and lowest == highest):
        raise UsageError(
            f"`lowest_frequency=` is {lowest:.4g} and `highest_frequency=` {highest:.4g} cycles "
            f"per image. They must rise, from above 0 to below {size / 2:g}, which is all that "
            f"{size} pixels can show."
        )
    return np.geomspace(lowest, highest, count)


def draw_grating(
    size: int,
    orientation: float,
    frequency: float,
    phase: float = 0,
    color: int = 0,
    *,
    contrast: float = 1,
) -> Array:
    """(size, size, 3) bytes around mid-gray, with row 0 at the top.

    `orientation` runs along the bars, in degrees anticlockwise from horizontal. `frequency` is in
    cycles per image. At `phase` 0 a white or red bar crosses the center.
    """
    angle = np.radians(orientation)
    radians = (np.arange(size) - (size - 1) / 2) * (2 * np.pi * frequency / size)
    # Rows count downwards, so a bar that rises to the right keeps x·sin + row·cos constant.
    along_x = (radians * np.sin(angle) + np.radians(phase)).astype(np.float32)
    along_rows = (radians * np.cos(angle)).astype(np.float32)
    red = np.rint(127.5 + 127.5 * contrast * np.cos(along_x + along_rows[:, None])).astype(np.uint8)
    others = 255 - red if color else red
    return np.stack([red, others, others], axis=-1)
