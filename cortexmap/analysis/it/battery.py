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
    UsageError,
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
from ..tdann_protocol import Protocol, protocol_option
from . import t_maps, tdann
from .categories import animacy, categories, overlap
from .organization import dimension, organization
from .patches import patches
from .study import Study
from .t_maps import TMaps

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
    threshold: float | None = Field(
        default=None,
        gt=0,
        description="For a t map, the t above which patches lie: 4 unless given.",
    )
    min_area: float | None = Field(
        default=None,
        ge=0,
        description="For a t map, the least area of a patch, in mm² or the sheet's own unit. "
        "Unless given, that of 10 units, or more where noise would reach that.",
    )
    protocol: Protocol | None = protocol_option()

    @field_validator("contrasts", mode="before")
    @classmethod
    def _parse(cls, given: Any) -> list[Any]:
        listed = [given] if isinstance(given, str | Contrast) else given
        listed = [Contrast(**one) if isinstance(one, dict) else one for one in listed]
        return [Contrast.parse(one) if isinstance(one, str) else one for one in listed]


def _applies_to(data: SheetData) -> bool:
    """Responses to images without categories still have their correlations."""
    if not isinstance(data, Responses):
        return bool(t_maps.t_fields(data))
    return "category" in varied_columns(data) or not has_tuning(data)


def _prepare(data: SheetData, options: Options, seed: int) -> Study | TMaps:
    if t_maps.t_fields(data):
        if given := [name for name in ("contrasts", "fdr") if _is_given(options, name)]:
            raise UsageError(f"`{given[0]}=` needs responses. A t map has `threshold=`.")
        return TMaps(data, seed, options.threshold, options.min_area)
    if not isinstance(data, Responses):
        raise CortexmapError(
            f"This is a map, but {_NEEDS}, or a `t_map=`. For other maps, use `analyze_v1()`."
        )
    if given := [name for name in ("threshold", "min_area") if _is_given(options, name)]:
        raise UsageError(f"`{given[0]}=` is for a t map. Responses are tested by shuffled labels.")
    labels = labels_of(data)
    chosen = choose_contrasts(labels.tolist(), options.contrasts)
    if not chosen and "orientation" in data.stimuli:
        raise CortexmapError(f"The stimuli are gratings, but {_NEEDS}. Or use `analyze_v1()`.")
    notes = [] if chosen else [f"Only what needs no categories is measured. For more, {_NEEDS}."]
    chosen, sides = _testable(chosen, labels, notes) if chosen else ([], np.empty((0, labels.size)))
    study = _with_enough_runs(Study(data, chosen, sides, seed, options.fdr), notes)
    study.notes += notes
    _require_units(study.moments)
    return study


def _is_given(options: Options, name: str) -> bool:
    return bool(getattr(options, name) != Options.model_fields[name].default)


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


_TOPICS: dict[str, Topic] = {
    "patches": _of_contrasts(patches, ("patch_count",)),
    "categories": _of_contrasts(categories),
    "overlap": _of_contrasts(overlap),
    "animacy": _of_contrasts(animacy),
    "organization": organization,
    "correlations": correlations,
    "dimension": dimension,
}


def _or_t_maps(of_responses: Topic, of_t_maps: Topic | None) -> Topic:
    """The topic that suits the data. Some have nothing to say of a t map."""
    of_t_maps = of_t_maps or (lambda _: Findings())
    return lambda study: (of_t_maps if isinstance(study, TMaps) else of_responses)(study)


IT = Battery(
    name="it",
    description="Measure category maps: selectivity, patches, streams.\n\n"
    "Takes responses to images. fLoc's folders become five domains, Konkle & Caramazza's four "
    "give animacy and size, and any other folder is a category of its own. A finished t map "
    "gets its patches by a threshold.",
    applies_to=_applies_to,
    topics={name: _or_t_maps(topic, t_maps.TOPICS.get(name)) for name, topic in _TOPICS.items()},
    options=Options,
    prepare=_prepare,
    protocols={"tdann": _or_t_maps(tdann.of_responses, tdann.of_t_maps)},
)
TOPICS = IT.all_topics


def analyze_it(
    data: DataLike,
    *,
    contrasts: Iterable[Contrast | str] = (),
    fdr: float = 0.05,
    threshold: float | None = None,
    min_area: float | None = None,
    protocol: Protocol | None = None,
    seed: int = 0,
    topics: Collection[str] | None = None,
) -> Result:
    """Measure the category selectivity in responses to images, and find its patches.

    Parameters
    ----------
    data : Responses, FeatureMap, DataArray or path
        Its stimulus table labels each row with a ``category``. Rows with one ``run`` or
        ``block`` are not taken as independent, and rows with one ``name`` or ``image`` are
        repeats. Without categories, only the correlations, the long-range order and the dimension
        are measured.
        A map must have finished t maps, as fields named ``t:NAME``: see docs/brain.md.
    contrasts : iterable of str or Contrast, optional
        ``"NAME=A,B/C,D"`` sets A and B against C and D, and ``"NAME=A,B"`` against the rest.
        They replace the usual contrasts, which set each category against the rest.
    fdr : float, default 0.05
        The false discovery rate among selective units, between 0 and 1.
    threshold, min_area : float, optional
        For a t map: the t above which patches lie, by default 4, and their least area in the
        sheet's length unit squared.
    protocol : {"tdann"}, optional
        Adds measures named ``tdann_...``, by TDANN's own definitions: docs/protocol-tdann.md.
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
        For a map without t values, for gratings, for fewer than three units that respond, or if
        no contrast has two images on each side.
    """
    options: dict[str, Any] = {"threshold": threshold, "min_area": min_area, "protocol": protocol}
    battery = partial(IT, seed=seed, topics=topics, contrasts=contrasts, fdr=fdr, **options)
    return analyze_one(data, battery)


def labels_of(responses: Responses) -> Array:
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
