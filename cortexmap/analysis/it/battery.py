"""Every measure of a category map, topic by topic."""

from collections.abc import Collection, Iterable
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from pydantic import Field, InstanceOf, field_validator

from ...core import (
    Array,
    CortexmapError,
    DataLike,
    Findings,
    Measure,
    Responses,
    Result,
    SheetData,
)
from ...core.parameters import Parameters
from ...measures.correlation import correlation_by_distance
from ...measures.moments import Moments
from ...measures.repeats import images_of
from ...measures.tiling import sampled_responses
from ...stimuli.contrasts import Contrast, choose_contrasts
from ..batteries import Battery, Topic, has_tuning, varied_columns
from ..by_distance import against_layout, response_findings, withheld
from ..files import analyze_one
from .categories import animacy, categories, overlap
from .organization import dimension, organization
from .patches import patches
from .study import Study

MAX_CONTRASTS = 100
MIN_UNITS = 3
_NEEDS = (
    "`analyze_it()` needs responses to images in categories. Give `extract()` the stimuli floc or "
    "a folder of images, or give `read_foreign()` a stimulus table with a category column"
)


class Options(Parameters):
    """Each field is an option of ``analyze it``."""

    contrasts: tuple[InstanceOf[Contrast], ...] = Field(
        default=(),
        description="Categories A and B against C and D, or against the rest if there is no slash. "
        "Repeat it for more; they replace the usual contrasts, each category against the rest.",
        json_schema_extra={"metavar": "NAME=A,B/C,D"},
    )
    fdr: float = Field(
        default=0.05, gt=0, lt=1, description="The false discovery rate among selective units."
    )

    @field_validator("contrasts", mode="before")
    @classmethod
    def _parse(cls, given: Any) -> list[Any]:
        listed = [given] if isinstance(given, str | Contrast) else given
        listed = [Contrast(**one) if isinstance(one, dict) else one for one in listed]
        return [Contrast.parse(one) if isinstance(one, str) else one for one in listed]


def _applies_to(data: SheetData) -> bool:
    """Responses to images without categories still have their correlations."""
    if not isinstance(data, Responses):
        return False
    return "category" in varied_columns(data) or not has_tuning(data)


def _prepare(data: SheetData, options: Options, seed: int) -> Study:
    if not isinstance(data, Responses):
        raise CortexmapError(f"This is a map, but {_NEEDS}. For maps, use `analyze_v1()`.")
    labels = _labels(data)
    chosen = choose_contrasts(labels.tolist(), options.contrasts)
    if not chosen and "orientation" in data.stimuli:
        raise CortexmapError(f"The stimuli are gratings, but {_NEEDS}. Or use `analyze_v1()`.")
    notes = [] if chosen else [f"Only what needs no categories is measured. For more, {_NEEDS}."]
    chosen, sides = _testable(chosen, labels, notes) if chosen else ([], np.empty((0, labels.size)))
    study = _with_enough_runs(Study(data, chosen, sides, seed, options.fdr), notes)
    study.notes += notes
    _require_units(study.moments)
    return study


def correlations(study: Study) -> Findings:
    """How alike the units' responses are by distance. This needs no categories."""
    dead = int(study.sheet.mask.sum() - study.moments.alive.sum())
    findings = Findings(measures={"dead_units": Measure(value=dead, unit="units")})
    responses = study.responses
    image = images_of(responses.stimuli, responses.stimulus_count)
    curve = correlation_by_distance(
        responses, stimulus=image, moments=study.moments, seed=study.seed
    )
    findings.add(response_findings(curve, study.sheet.length_unit))
    if (tiles := study.tiles) is None:
        return findings
    rng = study.rng("correlation")
    verdict = tiles.judge(sampled_responses(responses, study.moments, rng), rng)
    shuffled, moments = tiles.shuffled(responses, study.moments)
    by_layout = correlation_by_distance(shuffled, stimulus=image, moments=moments, seed=rng)
    return against_layout(findings, by_layout, verdict)


def _of_contrasts(topic: Topic, promised: tuple[str, ...] = ()) -> Topic:
    """`topic`, for stimuli that have categories to contrast."""
    return lambda study: topic(study) if study.contrasts else withheld(promised, study.untested)


IT = Battery(
    name="it",
    description="Measure category maps: selectivity, patches, streams.\n\n"
    "Takes responses to images. fLoc's folders become five domains, Konkle & Caramazza's four "
    "give animacy and size, and any other folder is a category of its own.",
    applies_to=_applies_to,
    topics={
        "patches": _of_contrasts(patches, ("patch_count",)),
        "categories": _of_contrasts(categories),
        "overlap": _of_contrasts(overlap),
        "animacy": _of_contrasts(animacy),
        "organization": organization,
        "correlations": correlations,
        "dimension": dimension,
    },
    options=Options,
    prepare=_prepare,
)
TOPICS = IT.all_topics


def analyze_it(
    data: DataLike,
    *,
    contrasts: Iterable[Contrast | str] = (),
    fdr: float = 0.05,
    seed: int = 0,
    topics: Collection[str] | None = None,
) -> Result:
    """Measure the category selectivity in responses to images, and find its patches.

    Parameters
    ----------
    data : Responses, DataArray or path
        Its stimulus table labels each row with a ``category``. Rows with one ``run`` or
        ``block`` are not taken as independent, and rows with one ``name`` or ``image`` are
        repeats. Without categories, only the correlations, the long-range order and the dimension
        are measured.
    contrasts : iterable of str or Contrast, optional
        ``"NAME=A,B/C,D"`` sets A and B against C and D, and ``"NAME=A,B"`` against the rest.
        They replace the usual contrasts, which set each category against the rest.
    fdr : float, default 0.05
        The false discovery rate among selective units, between 0 and 1.
    seed : int, default 0
        Seeds the shuffles, folds and samples.
    topics : collection of str, optional
        A subset of `TOPICS`. A topic's findings do not depend on which others run.

    Returns
    -------
    Result
        Lengths and areas are in the sheet's `length_unit`. Its `fields` have the sheet's shape,
        with NaN for a masked or constant unit: ``t:CONTRAST`` is Welch's t,
        ``selective:CONTRAST`` is 1 or 0, and ``patch:CONTRAST`` is the unit's row in the table
        ``patches``, counted from 0, or NaN outside that contrast's patches.

    Raises
    ------
    CortexmapError
        For a map, for gratings, for fewer than three units that respond, or if no contrast has
        two images on each side.
    """
    return analyze_one(data, partial(IT, seed=seed, topics=topics, contrasts=contrasts, fdr=fdr))


def _labels(responses: Responses) -> Array:
    column = responses.stimuli.get("category", np.full(responses.stimulus_count, ""))
    if column.dtype.kind == "f":
        return np.array([f"{label:.15g}" if np.isfinite(label) else "" for label in column])
    return column.astype(str)


def _testable(
    contrasts: list[Contrast], labels: Array, notes: list[str]
) -> tuple[list[Contrast], Array]:
    """The contrasts with two or more images a side, and the side of each image in each."""
    if len(contrasts) > MAX_CONTRASTS:
        raise CortexmapError(
            f"There are {len(contrasts):,} contrasts, and the limit is {MAX_CONTRASTS}. "
            "Choose some, or group the categories, with `contrasts=NAME=A,B`."
        )
    sides = np.array(
        [np.isin(labels, one.on).astype(np.int8) - np.isin(labels, one.off) for one in contrasts]
    )
    enough = _two_a_side(sides)
    few = ", ".join(one.name for one, kept in zip(contrasts, enough, strict=True) if not kept)
    if not enough.any():
        raise CortexmapError(
            f"A t-value needs two or more images on each side, and no contrast has them ({few}). "
            "Add images, or group the categories with `contrasts=NAME=A,B`."
        )
    if few:
        notes.append(f"Left out, as a t-value needs two or more images on each side: {few}.")
    return [one for one, kept in zip(contrasts, enough, strict=True) if kept], sides[enough]


def _with_enough_runs(study: Study, notes: list[str]) -> Study:
    """Without the contrasts that have a side in one run, or made of one image's repeats."""
    while study.contrasts and not (enough := _two_a_side(study.observations.sides)).all():
        few = ", ".join(compress(study.names, ~enough))
        reason = f"too few {study.observations.noun} to test, with only one on a side"
        notes.append(f"Left out, as there are {reason}: {few}.")
        kept = list(compress(study.contrasts, enough))
        study = Study(study.responses, kept, study.sides[enough], study.seed, study.fdr)
        study.untested = f"there are {reason}"
    return study


def _two_a_side(sides: Array) -> Array:
    enough: Array = np.minimum(np.sum(sides == 1, axis=1), np.sum(sides == -1, axis=1)) > 1
    return enough


def _require_units(moments: Moments) -> None:
    if (count := moments.alive.sum()) < MIN_UNITS:
        raise CortexmapError(
            f"A map needs {MIN_UNITS} or more units whose responses vary, and there are {count}."
        )
