"""The grating experiment that a stimulus table describes."""

from dataclasses import dataclass

import numpy as np

from ...core import Array, CortexmapError, Table, wrapped
from ...core.feature_map import likelier_unit

MAX_LEVELS = 72
_SAME_ANGLE = 1.0
"""Degrees. A table may round its angles to whole numbers."""
_ACHROMATIC = {"0", "achromatic", "blackandwhite", "blackwhite", "bw", "false", "gray", "grey"}
_ACHROMATIC |= {"grayscale", "greyscale", "lum", "luminance", "no", "none"}
_EYES = {"left": -1, "l": -1, "ipsi": -1, "ipsilateral": -1}
_EYES |= {"right": 1, "r": 1, "contra": 1, "contralateral": 1}
_BOTH_EYES = {"", "b", "binocular", "blank", "both", "nan", "none"}


@dataclass(frozen=True, eq=False)
class Factor:
    """One property that the stimuli vary."""

    levels: Array
    """Degrees, octaves, -1 and 1 for the eyes, or 0 and up for color; rising."""
    weights: Array
    """(levels, stimuli): the tuning curve is ``weights @ responses``."""


@dataclass(frozen=True, eq=False)
class Design:
    """The factors of an experiment, by the name of the field that each gives."""

    factors: dict[str, Factor]
    blank: Array
    """True for each blank stimulus."""
    used: Array
    """True for each grating. Images that were shown in the same run are neither."""
    condition: Array
    """A number from 0 for each stimulus, shared by repeats."""
    grating: Array
    """The same, shared also by stimuli that differ in phase alone."""
    phase: Array
    """Degrees, or NaN."""
    direction: Array
    """That of motion in degrees; NaN unless the opposite direction was shown too."""
    axis: Array
    """Like `condition`, but shared also by opposite directions."""
    notes: tuple[str, ...]


def read_design(stimuli: Table, count: int) -> Design:
    """Find the factors, blanks and repeats among `count` stimuli."""
    notes: list[str] = []
    columns: dict[str, Array] = {
        name: _numbers(stimuli[name], name)
        for name in ("orientation", "spatial_frequency", "phase")
        if name in stimuli
    }
    motion = _motion(stimuli, columns, count, notes)
    used = np.ones(count, bool)
    if "orientation" in columns and np.isfinite(columns["orientation"]).any():
        used = np.isfinite(columns["orientation"])
        _require_degrees(columns["orientation"], "orientations")
    category = np.char.lower(stimuli.get("category", np.full(count, "")).astype(str))
    blank = ~used & np.isin(category, ["", "blank", "nan"])
    if "orientation" in columns and (marked := used & _marked_blank(stimuli, columns)).any():
        notes.append(
            "Stimuli of zero contrast or spatial frequency, or of the category 'blank', count as "
            f"blanks despite their orientation: {marked.sum():,}."
        )
        used, blank = used & ~marked, blank | marked
        for column in columns.values():
            column[marked] = np.nan
    if "color" in stimuli:
        columns["color"] = _colors(stimuli["color"], used, notes)
    if "eye" in stimuli:
        columns["ocular_dominance"] = _eyes(stimuli["eye"])
    phase = columns.pop("phase", np.full(count, np.nan))
    motion[~used] = np.nan
    grating = _distinct(np.where(used | blank, -1, np.arange(count)), *columns.values(), motion)
    condition = _distinct(grating, phase)

    if "orientation" in columns:
        columns["orientation"] = np.round(columns["orientation"] % 180, 3) % 180
    if "spatial_frequency" in columns:
        frequency = columns["spatial_frequency"]
        columns["spatial_frequency"] = np.log2(np.where(frequency > 0, frequency, np.nan))
    shown = {name: _coarsened(column[used]) for name, column in columns.items()}
    factors = _factors(shown, used, condition)
    if "orientation" in columns and len(_levels(shown["orientation"])) < 3:
        factors.pop("orientation", None)
        notes.append("A preferred orientation needs three or more orientations among the stimuli.")
    # Direction holds orientation within it, so each has a model of its own.
    motion, axis = _with_opposites(motion, notes)
    if np.isfinite(motion).any():
        others = {name: column for name, column in shown.items() if name != "orientation"}
        by_motion = _factors(others | {"direction": motion[used]}, used, condition)
        factors["direction"] = by_motion["direction"]
        axis = _distinct(axis, phase, *(columns[name] for name in others))
        if "direction" not in stimuli:
            notes.append(
                "The stimuli's orientations cover 360°, so each bar is taken to move toward its "
                "orientation less 90°. A stimulus column named direction can say otherwise."
            )
    return Design(factors, blank, used, condition, grating, phase, motion, axis, tuple(notes))


def _require_degrees(angles: Array, what: str) -> None:
    if len(levels := _levels(angles)) > 2 and likelier_unit(levels) == "radians":
        raise CortexmapError(
            f"The stimuli's {what} run from {levels[0]:.3g} to {levels[-1]:.3g}, as "
            "radians would, but degrees are needed. Convert them with numpy.degrees."
        )


def _motion(stimuli: Table, columns: dict[str, Array], count: int, notes: list[str]) -> Array:
    """Each stimulus's direction of motion. If `columns` lack the orientation, they gain it."""
    given = stimuli.get("direction", np.array([""]))
    stated = _numbers(given, "direction") if given.dtype.kind in "iuf" else np.full(count, np.nan)
    if "orientation" not in columns:
        if len(_levels(stated)) < 3:
            return np.full(count, np.nan)
        _require_degrees(stated, "directions")
        columns["orientation"] = stated + 90
    bar = columns["orientation"]
    turns = np.exp(2j * np.radians(stated - bar)[np.isfinite(bar)])
    if turns.size and np.all(np.abs(turns - turns[0]) < np.radians(4 * _SAME_ANGLE)):
        return np.asarray(np.round(stated % 360, 3) % 360)
    if "direction" in stimuli:
        notes.append(
            "The stimulus column direction is not used, as it is not in degrees at one angle to "
            "the orientation. For a direction map, give each stimulus's direction of motion there."
        )
    return np.asarray(np.round((bar - 90) % 360, 3) % 360)


def _with_opposites(motion: Array, notes: list[str]) -> tuple[Array, Array]:
    """The directions whose opposite was shown, if they go round the circle, and each one's axis.

    Without its opposite, a direction would let tuning to orientation pass for tuning to direction.
    """
    if len(_levels(motion)) > MAX_LEVELS:
        motion = np.round(motion, -1) % 360
    levels = _levels(motion)
    opposite = np.abs(wrapped(levels[:, None] + 180 - levels, 360)) <= _SAME_ANGLE
    paired = levels[opposite.any(axis=1)]
    if not paired.size or np.diff(paired, append=paired[0] + 360).max() > 90 + _SAME_ANGLE:
        if levels.size > 2 and np.diff(levels, append=levels[0] + 360).max() < 121:
            notes.append(
                "A preferred direction needs four or more directions around the circle, each "
                "with its opposite."
            )
        return np.full(motion.size, np.nan), np.zeros(motion.size, np.intp)
    axes = np.minimum(np.arange(levels.size), opposite.argmax(axis=1))
    axis = axes.take(np.searchsorted(levels, motion), mode="clip")
    return np.where(np.isin(motion, paired), motion, np.nan), axis


def _marked_blank(stimuli: Table, columns: dict[str, Array]) -> Array:
    """Blanks in a table that fills in an orientation, usually 0, for every trial."""
    orientation = columns["orientation"]
    marked = np.zeros(orientation.size, bool)
    if "category" in stimuli:
        marked |= np.char.lower(stimuli["category"].astype(str)) == "blank"
    if "contrast" in stimuli:
        marked |= stimuli["contrast"] == 0
    if "spatial_frequency" in columns:
        uniform = columns["spatial_frequency"] == 0
        # A 0 that comes at several orientations is more likely the number of a level.
        marked |= uniform & (len(_levels(orientation[uniform])) == 1)
    return marked & ~marked.all()


def _distinct(*columns: Array) -> Array:
    keys = np.nan_to_num(np.column_stack(columns), nan=np.inf)
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


def _factors(shown: dict[str, Array], used: Array, condition: Array) -> dict[str, Factor]:
    """Least-squares means of an additive model: in a balanced design, the plain means by level."""
    varied = {name: column for name, column in shown.items() if len(_levels(column)) > 1}
    if not varied:
        return {}
    dummies = {name: column[:, None] == _levels(column) for name, column in varied.items()}
    unlabeled = [np.isnan(column)[:, None] for column in varied.values()]
    # Each condition counts once, however often it was repeated.
    scale = 1 / np.sqrt(np.bincount(condition)[condition[used]])
    model = np.hstack([*dummies.values(), *unlabeled]) * scale[:, None]
    solution = np.linalg.pinv(model.T @ model, rcond=1e-10, hermitian=True) @ model.T * scale
    stops = np.cumsum([part.shape[1] for part in dummies.values()])
    effects = np.split(solution, stops)[:-1]
    overall = sum(effect.mean(axis=0) for effect in effects)
    factors = {}
    for (name, column), effect in zip(varied.items(), effects, strict=True):
        weights = np.zeros((len(effect), used.size))
        weights[:, used] = effect - effect.mean(axis=0) + overall
        factors[name] = Factor(_levels(column), weights)
    return factors


def _levels(column: Array) -> Array:
    return np.unique(column[np.isfinite(column)])


def _coarsened(column: Array) -> Array:
    """Values drawn from a continuum, as the means of `MAX_LEVELS` equal bins."""
    levels, known = _levels(column), np.isfinite(column)
    if len(levels) <= MAX_LEVELS:
        return column
    bins = np.digitize(column[known], np.linspace(levels[0], levels[-1], MAX_LEVELS + 1)[1:-1])
    coarse = column.copy()
    coarse[known] = np.bincount(bins, column[known])[bins] / np.bincount(bins)[bins]
    return coarse


def _numbers(column: Array, name: str) -> Array:
    if column.dtype.kind not in "biuf":
        text = np.char.lower(np.char.strip(column.astype(str)))
        column = np.where(np.isin(text, ["", "blank", "none"]), "nan", text)
    try:
        values = column.astype(float)
    except ValueError as error:
        raise CortexmapError(
            f"The stimulus column {name!r} must hold numbers, or nothing for a blank ({error})."
        ) from error
    return np.where(np.isfinite(values), values, np.nan)


def _colors(column: Array, shown: Array, notes: list[str]) -> Array:
    if column.dtype.kind in "biuf":
        return _numbers(column, "color")
    text = column.astype(str)
    labels = sorted(set(text[shown].tolist()) - {""}, key=lambda label: (_has_color(label), label))
    if len(labels) > 1 and _has_color(labels[0]):
        notes.append(f"No color label means black-and-white, so {labels[0]!r} is the reference.")
    number = {label: index for index, label in enumerate(labels)}
    return np.array([number.get(label, np.nan) for label in text.tolist()], float)


def _has_color(label: str) -> bool:
    return "".join(filter(str.isalnum, label.lower())) not in _ACHROMATIC


def _eyes(column: Array) -> Array:
    if column.dtype.kind in "biuf":
        values = _numbers(column, "eye")
        if len(levels := _levels(values)) > 2:
            raise CortexmapError(
                f"The stimulus column 'eye' holds {len(levels)} different numbers. "
                "Label each stimulus 'left', 'right' or 'both'."
            )
        return np.where(np.isnan(values), np.nan, 2.0 * np.searchsorted(levels, values) - 1)
    text = [label.strip().lower() for label in column.astype(str).tolist()]
    if unknown := set(text) - set(_EYES) - _BOTH_EYES:
        raise CortexmapError(
            f"The stimulus column 'eye' holds {min(unknown)!r}. "
            "Label each stimulus 'left', 'right' or 'both'."
        )
    return np.array([_EYES.get(label, np.nan) for label in text], float)
