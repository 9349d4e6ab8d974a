"""Keeping the stimuli that a sheet is learned from apart from those that it is measured on."""

import numpy as np
from scipy.spatial import KDTree

from ...core import Array, Responses, Table
from ...measures.repeats import (
    IMAGE_COLUMNS,
    first_of_each,
    images_of,
    lies_within,
    numbered,
    runs_of,
)

_LABELS = ("set", "category", "orientation", "spatial_frequency", "color", "eye")
_PROBED_UNITS = 64
_ROUNDING = 1e-3
"""In deviations. A network's responses to one image differ by less from batch to batch."""


def learning_half(stimuli: Table, count: int, rng: np.random.Generator) -> Array:
    """True for half of the rows, evenly from each category or condition.

    The repeats and copies of an image stay together. So does a run, unless its images recur in
    other runs, and a phase of gratings, so that every condition keeps the same phases.
    """
    group = images_of(stimuli, count)
    if "checksum" in stimuli:
        group = numbered(stimuli["checksum"], np.where(stimuli["checksum"] == "", group, -1))
    wholes = list(runs_of(stimuli).values())
    if "phase" in stimuli:
        phase = stimuli["phase"]
        wholes.append(numbered(phase, np.where(phase.astype(str) == "nan", group, -1)))
    group = next((one for one in wholes if one.any() and lies_within(group, one)), group)
    kind = numbered(np.zeros(count), *(stimuli[name] for name in _LABELS if name in stimuli))
    leading = rng.permutation(kind.max() + 1)[kind[first_of_each(group)]]
    learned = np.empty(leading.size, bool)
    learned[np.lexsort([rng.random(leading.size), leading])] = np.arange(leading.size) % 2 == 1
    return learned[group]


def also_measured(learning: Responses, measured: Responses) -> Array:
    """True for each row of `learning`, in memory, with an image or responses of `measured`."""
    shown = _identities(measured.stimuli, measured.stimulus_count)
    same = _same_responses(learning, measured)
    own = _identities(learning.stimuli, learning.stimulus_count)
    if kind := next((kind for kind in own if kind in shown), None):
        same |= np.isin(own[kind], shown[kind]) & (own[kind] != "")
    return same


def _identities(stimuli: Table, count: int) -> dict[str, Array]:
    """What tells each row's image from all others, the surest first. "" is for nothing."""
    found = {"checksum": stimuli["checksum"].astype(str)} if "checksum" in stimuli else {}
    category = stimuli.get("category", np.full(count, "")).astype(str)
    for name in (name for name in IMAGE_COLUMNS if name in stimuli):
        names = stimuli[name].astype(str)
        # A name that only repeats the category does not tell its images apart.
        if not lies_within(numbered(category), numbered(names)):
            found[name] = np.where(np.isin(names, ["", "nan"]), "", category + "/" + names)
    return found


def _same_responses(learning: Responses, measured: Responses) -> Array:
    values = np.asarray(learning.values)
    if not (known := np.isfinite(values)).all():
        values = np.where(known, values, 0)
    varied = np.flatnonzero(learning.sheet.mask.ravel() & (np.ptp(values, axis=0) > 0))
    units = varied[:: 1 + varied.size // _PROBED_UNITS]
    if units.size == 0:
        return np.zeros(len(values), bool)
    probes, spread = values[:, units], values[:, units].std(axis=0, dtype=float)
    others = np.vstack([rows[:, units] for _, rows in measured.by_stimuli()])
    tree = KDTree(np.where(np.isfinite(others), others, 0) / spread)
    gaps, nearest = tree.query(probes / spread, p=np.inf, distance_upper_bound=_ROUNDING)
    same: Array = np.isfinite(gaps)
    # Sparse responses can agree in the probed units by chance.
    for row in np.flatnonzero(same):
        other = measured.values[nearest[row] : nearest[row] + 1][0][varied]
        other = np.where(np.isfinite(other), other, 0)
        same[row] = np.allclose(values[row, varied], other, 0.01, _ROUNDING * spread.max())
    return same
