"""Which way a grating moves, and which way its bars lie."""

import numpy as np

from ...core import Array, UsageError
from .options import ImportOptions
from .variables import Variable

_HEADINGS = {"right": 0, "up": 90, "left": 180, "down": 270}


def says_direction(variable: Variable) -> bool:
    return bool({"dir", "dirs", "direction", "directions"} & set(variable.words))


def bar_and_motion(
    drawn: Array, variable: Variable, options: ImportOptions, notes: list[str], *, of_motion: bool
) -> tuple[Array, Array]:
    """Both angles from one, which the options have already turned. Neither is wrapped."""
    turn = _quarter_turn(options)
    if not (of_motion or turn or options.zero_direction):
        notes.append(
            f"{variable.name} goes round the circle, and is taken as the angle of a bar that moves "
            "toward that angle less 90°. If it is the direction of motion, say where its 0 points, "
            "as in `zero_direction='right'`."
        )
        return drawn, drawn - 90
    offset = options.angle_offset
    if not (turn or options.zero_direction) and 45 <= offset % 180 < 135:
        raise UsageError(
            f"{variable.name} is the direction of motion, and `angle_offset={offset:g}` may or may "
            "not include the 90° from there to the bar. Give an offset without them, and say "
            "where 0 points, as in `zero_direction='right'`."
        )
    zero = options.zero_direction or "right"
    notes.append(
        f"{variable.name} is the direction of motion, with 0 pointing {zero} (`zero_direction=`). "
        f"The bars lie across it{', which is all that `angle_offset=` says here' * bool(turn)}."
    )
    motion = drawn - turn + _HEADINGS[zero]
    return motion + 90, motion


def crossed(
    bar: Array, motion: Array, options: ImportOptions, notes: list[str]
) -> tuple[Array, Array]:
    """Both angles, where a file has both. A lab's orientation is often its direction folded."""
    agreement = np.cos(2 * np.radians(bar - motion))
    along = np.nansum(agreement) > np.isfinite(agreement).sum() / 2
    if options.zero_direction:
        heading = _HEADINGS[options.zero_direction]
        return bar + along * (heading + 90), motion + heading
    if along and not _quarter_turn(options):
        notes.append(
            "The orientations run along the directions, and are kept as given, though a bar lies "
            "across its motion. To set them right, say where direction 0 points, as in "
            "`zero_direction='right'`."
        )
    return bar, motion - along * _quarter_turn(options)


def _quarter_turn(options: ImportOptions) -> float:
    """An offset of ±90° leads from the motion to the bar, so directions do not take it."""
    is_one = options.angle_offset % 180 == 90 and not options.zero_direction
    return options.angle_offset if is_one else 0
