"""Arranging one sheet's responses."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...core import Array, CortexmapError, DataLike, Responses, Sheet, Table
from ...core.converting import as_responses
from ...core.limits import MAX_ARRAY_BYTES, check_size
from ...core.parameters import Parameters
from . import methods
from .held_out import also_measured, learning_half

Method = Literal["swap", "som", "random"]
USUAL_SIZE = 48
SMOOTHING_SHARE = 1 / 24
MIN_STIMULI = 4
_NOTES = {
    "swap": "The units were swapped into place by their responses to {}.",
    "som": "The units are those of a self-organizing map, grown on {}.",
    "random": "The units are a smooth random readout, the control that has no organization. "
    "It took each input's mean and deviation from {}.",
}


class Options(Parameters):
    """Each field is an option of ``arrange``."""

    method: Method = Field(
        default="swap",
        description="swap moves the units. som grows a map over them. random is the control, "
        "a smooth random readout.",
    )
    size: int | None = Field(
        default=None,
        ge=2,
        le=512,
        description=f"The sheet's side in units: {USUAL_SIZE} for som and random. swap keeps the "
        "input's positions, or with this fills a square with at most so many of its units.",
    )
    smoothing: float | None = Field(
        default=None,
        ge=0.25,
        le=256,
        description="som and random: the σ in units of the last neighborhood or of the blur. "
        "Left out, 1/24 of the side, and at least 1.",
    )
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.method == "swap" and self.smoothing is not None:
            raise ValueError("`smoothing=` is for som and random, as swap blurs nothing")
        return self

    def in_full(self) -> Self:
        """With the size and the smoothing that are really used."""
        if self.method == "swap":
            return self
        size = self.size or USUAL_SIZE
        smoothing = self.smoothing or max(size * SMOOTHING_SHARE, 1)
        return self.model_copy(update={"size": size, "smoothing": smoothing})


def arrange(
    responses: DataLike,
    *,
    by: "DataLike | None" = None,
    method: Method = "swap",
    size: int | None = None,
    smoothing: float | None = None,
    seed: int = 0,
) -> Responses:
    """Give responses a sheet that is learned from other stimuli.

    Parameters
    ----------
    responses : Responses or DataArray
        For a file, use `arrange_file`.
    by : Responses or DataArray, optional
        The same units' responses to other stimuli, from which the sheet is learned. Left out, it
        is learned from half of the stimuli, and the result holds the other half.
    method : {"swap", "som", "random"}
        Move the units, grow a self-organizing map over them, or read them out with smooth random
        weights, which is the control.
    size : int, optional
        The sheet's side in units, 48 by default for "som" and "random". "swap" keeps the input's
        positions, or with this fills a square with at most so many of its units.
    smoothing : float, optional
        The sigma, in units, of the map's last neighborhood or of the random weights' blur. Left
        out, 1/24 of the side and at least 1.
    seed : int
        Seeds the method and the halves. With one seed, all methods keep the same half.

    Returns
    -------
    Responses
        On the new sheet, in memory.
    """
    Options(method=method, size=size, smoothing=smoothing, seed=seed)
    measured, notes = as_responses(responses), []
    if by is None:
        learning = measured
        used = learning_half(measured.stimuli, measured.stimulus_count, np.random.default_rng(seed))
        kept = ~used
    else:
        learning, kept = _in_memory(as_responses(by)), np.ones(measured.stimulus_count, bool)
        learning = _on_shared_units(learning, measured)
        used = ~also_measured(learning, measured)
        if not used.all():
            notes.append(f"{np.sum(~used):,} stimuli of `by=` are measured too, and were not used.")
    if used.sum() < MIN_STIMULI:
        raise CortexmapError(
            f"A sheet needs {MIN_STIMULI} or more stimuli to learn from, besides those that are "
            f"measured, and there are {used.sum()}. "
            + ("Leave `by=` out to use half of them, or give" if notes else "Give")
            + " `by=` the same units' responses to other stimuli."
        )
    arrangement = learn_arrangement(
        _in_memory(learning, used), method=method, size=size, smoothing=smoothing, seed=seed
    )
    sheet = arrangement.sheet
    check_size("The arranged sheet", 4 * int(kept.sum()) * sheet.size, MAX_ARRAY_BYTES, "bytes")
    batches = measured.by_stimuli(2**25)
    values = np.vstack([arrangement(batch[kept[rows]]) for rows, batch in batches])
    source = f"{used.sum():,} other stimuli" + ", the half that is left out" * (by is None)
    notes.append(_NOTES[method].format(source))
    if lost := int(measured.sheet.mask.sum() - learning.sheet.mask.sum()):
        notes.append(f"{lost:,} units are masked in `by=`, and were left out.")
    if method != "random" and _orientations(learning.stimuli) & _orientations(measured.stimuli):
        notes.append(
            "The sheet was learned from gratings of the orientations that are measured, so any "
            "orientation map is built in. To learn whether one emerges, give `by=` photographs."
        )
    if method == "swap" and sheet.mask.sum() < learning.sheet.mask.sum():
        notes.append(f"`size=` kept {sheet.mask.sum():,} of the units, drawn at random.")
    return Responses(sheet, values, _rows(measured.stimuli, kept), [*measured.notes, *notes])


def learn_arrangement(
    by: DataLike,
    *,
    method: Method = "swap",
    size: int | None = None,
    smoothing: float | None = None,
    seed: int = 0,
) -> methods.Swapped | methods.Readout:
    """The sheet that `arrange` learns, to inspect or to apply to several sets of responses.

    Parameters
    ----------
    by : Responses or DataArray
        All of its stimuli are learned from.
    method, size, smoothing, seed
        As for `arrange`.

    Returns
    -------
    Swapped or Readout
        Call it on (stimuli, units) responses for those on its ``sheet``. After "swap", ``units``
        says which unit lies at each place. The others have the ``factors`` of their weights.
    """
    options = Options(method=method, size=size, smoothing=smoothing, seed=seed).in_full()
    learning, rng = _in_memory(as_responses(by)), np.random.default_rng([seed, 1])
    if method == "swap":
        return methods.swap(learning, size, rng)
    assert options.size and options.smoothing
    if method == "som":
        return methods.som(learning, options.size, options.smoothing, rng)
    return methods.random(learning, Sheet.grid((options.size,) * 2), options.smoothing, rng)


def _in_memory(responses: Responses, kept: Array | None = None) -> Responses:
    """With only the rows that are `kept`."""
    kept = np.ones(responses.stimulus_count, bool) if kept is None else kept
    if isinstance(responses.values, np.ndarray) and kept.all():
        return responses
    needed = 4 * int(kept.sum()) * responses.sheet.size
    check_size("The set of responses to learn from", needed, MAX_ARRAY_BYTES, "bytes")
    values = np.vstack([batch[kept[rows]] for rows, batch in responses.by_stimuli()])
    return Responses(responses.sheet, values, _rows(responses.stimuli, kept))


def _rows(table: Table, kept: Array) -> Table:
    return {name: column[kept] for name, column in table.items()}


def _orientations(stimuli: Table) -> set[str]:
    return set(stimuli.get("orientation", np.empty(0)).astype(str).tolist()) - {"", "nan"}


def _on_shared_units(learning: Responses, measured: Responses) -> Responses:
    """`learning` with the masks of both, or a masked unit's values would enter the new sheet."""
    one, other = learning.sheet, measured.sheet
    if one.shape != other.shape or not np.allclose(
        [one.x, one.y], [other.x, other.y], equal_nan=True
    ):
        raise CortexmapError(
            f"`by=` has other units ({one}) than the responses ({other}). Record both from the "
            "same layers, with the same options."
        )
    return replace(learning, sheet=replace(one, mask=one.mask & other.mask))
