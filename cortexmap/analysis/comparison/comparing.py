"""One sheet against every ensemble that shares a feature with it, and against animals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core import (
    CortexmapError,
    DataLike,
    Findings,
    Measure,
    Preview,
    Result,
    SheetData,
    Table,
    table_of,
)
from ...io import PathLike
from ..files import analyze_one
from ..surfaces import at_true_size
from ..v1 import TOPICS, Subject
from ..v1.battery import subject_of
from . import verdicts
from .animals import against_animals, as_published, beside_the_macaque
from .ensemble import NOISE, Ensemble, closest_variants
from .frame import MIN_SIDE, Frame
from .references import References, blurred_noise, load_references
from .scoring import ALPHA, Contest, Judge, ranked
from .specimen import RULERS, Specimen

EXAMPLES = 3
CONTROL = "control"
MAX_BIAS = 0.28
"""The orientation bias at which a Gaussian field has lost a tenth of its pinwheels."""
_SINGULARITIES = "singularity_density"


def compare(
    data: DataLike,
    *,
    against: References | PathLike | Sequence[PathLike | Ensemble] = (),
    analysis: Result | None = None,
    seed: int = 0,
) -> Result:
    """Rank models by how like their maps `data` is, and place it among animals.

    Parameters
    ----------
    data : FeatureMap, Responses, array_like, DataFrame, Dataset or path
        One sheet. A bare array is orientation in degrees with row 0 at the top, or q·exp(2iθ).
        A DataFrame has a row for each cell, with ``x``, ``y`` and the fields.
    against : str, path, Ensemble or a sequence of them, or References
        As for `load_references`. Left out, every model and species.
    analysis : Result, optional
        ``analyze_v1(data)``, if you have it.
    seed : int
        Seeds the choice of windows and the chance levels.

    Returns
    -------
    Result
        Its table ``ranking`` has the best model first. A tiled sheet with no map beyond its layout
        has no ranking.
    """
    references = against if isinstance(against, References) else load_references(against)
    return analyze_one(data, lambda sheet: _compare(sheet, references, analysis, seed))


def _compare(data: SheetData, references: References, analysis: Result | None, seed: int) -> Result:
    subject = subject_of(at_true_size(data)[0], seed)
    result = Result(kind="comparison", length_unit=data.sheet.length_unit)
    if reason := _only_layout(subject):
        result.settings["findings"] = [f"{reason} No model is ranked or ruled out."]
    elif references.ensembles:
        result.add(against_ensembles(subject, references.ensembles))
    sentences = result.settings.get("findings", [])
    analysis = _with_spacing(subject, analysis)
    published = as_published(analysis, subject) if references.species else {}
    result.add(against_animals(analysis, references.species, published))
    likenesses = [
        *_without_period(analysis, result),
        *beside_the_macaque(analysis, references.species),
    ]
    result.settings["likenesses"] = likenesses
    result.settings["findings"] = list(
        dict.fromkeys(sentences + result.settings.get("findings", []) + likenesses)
    )
    topics = (result.settings.get(name) for name in ("comparison", "animals"))
    result.settings |= {"seed": seed, "methods": [topic["method"] for topic in topics if topic]}
    return result


def _only_layout(subject: Subject) -> str | None:
    reason = "orientation" in subject.features.fields and subject.by_layout("orientation")
    return f"There is no map beyond the layout, as {reason}." if reason else None


def _without_period(analysis: Result, result: Result) -> list[str]:
    """For a map with no density a hypercolumn, add the table of that per squared half distance."""
    tables = result.tables
    sources = [
        (tables.get("animals"), "species"),
        (tables.get("scorecard"), "ensemble"),
        (tables.pop(CONTROL, None), "ensemble"),
    ]
    own, periodic = (analysis.measures.get(name) for name in (_SINGULARITIES, "pinwheel_density"))
    if own is None or own.value is None or (periodic and periodic.value is not None):
        return []
    columns = "value", "mean", "low", "high"
    groups = [
        [
            (str(table[label][row]), *(table[name][row] for name in columns))
            for row in np.flatnonzero(table["measure"] == _SINGULARITIES)
        ]
        if table
        else []
        for table, label in sources
    ]
    groups[1] = [row for row in groups[1] if row[0] != NOISE]
    if not any(groups):
        return []
    tables[_SINGULARITIES] = table_of(("beside", *columns), [row for one in groups for row in one])
    means = ({str(row[0]): float(row[2]) for row in one} for one in groups)
    return [verdicts.singularities(own, *means)]


def _with_spacing(subject: Subject, analysis: Result | None) -> Result:
    """The analysis, or the measures that animals have figures for if it was run without them."""
    measures = analysis.measures if analysis else {}
    known = (measures.get(name) for name in ("pinwheel_density", "od_spacing", "od_band_width"))
    if analysis and any(measure and measure.value is not None for measure in known):
        return analysis
    found = Result(kind="v1", length_unit=subject.data.sheet.length_unit)
    for topic in "preferences", "spacing", "pinwheels", "layout":
        found.add(TOPICS[topic](subject))
    return found


def comparable(subject: Subject) -> Specimen:
    """The subject as a specimen, or an error if it has no unit of length."""
    if reason := _only_layout(subject):
        raise CortexmapError(f"{reason} Measure a map within one tile with `layout='channels'`.")
    specimen = Specimen.of(subject)
    if not specimen.half_distances:
        raise CortexmapError(
            "A comparison with models needs orientation or ocular dominance that varies over an "
            f"area, and none of this sheet's fields ({', '.join(subject.features.fields)}) does. "
            "Check the data, or give `against='animals'`."
        )
    return specimen


def against_ensembles(subject: Subject, ensembles: Sequence[Ensemble]) -> Findings:
    """The ranking, the scorecard and the verdict."""
    specimen = comparable(subject)
    chosen, refusals = [], {}
    for ensemble in closest_variants(ensembles, specimen.features.fields):
        try:
            chosen.append(_as_evidence(ensemble, specimen))
        except CortexmapError as error:
            refusals[ensemble.name] = str(error)
    if not any(one.ruler_with(specimen) for one in chosen):
        raise CortexmapError(
            " ".join(refusals.values())
            or f"The sheet has {' and '.join(specimen.half_distances)}, and the maps of "
            f"{', '.join(one.name for one in chosen)} do not. Name other models in `against=`."
        )
    contests: list[Contest] = []
    for ruler in RULERS:
        rivals = [one for one in chosen if one.ruler_with(specimen) == ruler]
        frame = Frame.shared_by(specimen, rivals, ruler) if rivals else None
        if frame is None or min(frame.shape) < MIN_SIDE:
            continue
        judge = Judge(specimen, frame, strengths=subject.responses is None, seed=subject.seed)
        contests += filter(None, map(judge.contest, rivals))
    if not contests:
        raise CortexmapError(
            f"The sheet, {' × '.join(map(str, specimen.shape))} with "
            f"{', '.join(specimen.features.fields)}, shares no window of {MIN_SIDE} × {MIN_SIDE} "
            f"samples with {', '.join(one.name for one in chosen)}. Give a larger map."
        )
    findings = _findings(subject, specimen, contests, chosen)
    if refusals:
        findings.settings["findings"][0] += f" Too few maps to judge: {', '.join(refusals)}."
        findings.notes.extend(f"Not compared: {reason}" for reason in refusals.values())
    return findings


def _as_evidence(ensemble: Ensemble, subject: Specimen) -> Ensemble:
    """The ensemble without the subject, which a folder may hold. Refused if too little is left."""
    others = [one for one in ensemble.members if one.half_distances != subject.half_distances]
    if not others:
        raise CortexmapError(f"{ensemble.name} holds only the subject itself. Give other maps.")
    ensemble = replace(ensemble, members=others)
    if ruler := ensemble.ruler_with(subject):
        # Tried alone, so that one which is too small does not shrink the others' window first.
        Frame.shared_by(subject, [ensemble], ruler)
    return ensemble


def _findings(
    subject: Subject, specimen: Specimen, contests: list[Contest], chosen: list[Ensemble]
) -> Findings:
    contests, odds = ranked(contests)
    frame = contests[0].frame
    sheet = specimen.features.sheet
    half = specimen.half_distances[frame.ruler] * sheet.pixel_size
    noise = subject.lacks(frame.ruler)
    control = _control(subject, specimen, contests)
    blurred = control is not None and not control.ruled_out_by
    unfit = noise or _biased(subject, contests)
    sentences = verdicts.sentences(contests, frame, noise=unfit, fits_blurred_noise=blurred)
    settings = {
        "alpha": ALPHA,
        "fits_blurred_noise": blurred,
        "ensembles": {one.ensemble.name: _described(one) for one in contests},
        "method": verdicts.method(frame),
    }
    ranking = verdicts.ranking(contests, odds, unfit)
    tables = {"ranking": ranking, "scorecard": _scorecard(contests)}
    if control and not noise:
        tables[CONTROL] = _scorecard([control])
    return Findings(
        measures={
            "half_distance": Measure(value=half, unit=sheet.length_unit),
            "window_area": Measure(value=float(np.prod(frame.sides)), unit="half distances²"),
        },
        tables=tables,
        settings={"comparison": settings, "findings": sentences},
        notes=verdicts.left_out(subject, specimen, contests, chosen),
        maps=_pictures([one for one in contests if one.frame is frame][:EXAMPLES], half),
    )


def _biased(subject: Subject, contests: Sequence[Contest]) -> str | None:
    """No measure tests the bias itself, so the model that varies most would be left standing."""
    bias = TOPICS["preferences"](subject).measures.get("orientation_bias")
    least = bias and (bias.value if bias.low is None else bias.low)
    if not (bias and least and least > MAX_BIAS):
        return None
    for one in contests:
        for member in one.ensemble.members if one.frame.ruler == "orientation" else ():
            if abs(np.nanmean(member.features.encoded("orientation", weighted=False))) > least:
                return None
    return f"its orientation bias, {bias.value:.2f}, is beyond that of all their maps"


def _control(subject: Subject, specimen: Specimen, contests: Sequence[Contest]) -> Contest | None:
    """The contest with blurred noise, which is held even if that is not to be ranked."""
    if held := [one for one in contests if one.ensemble.name == NOISE]:
        return held[0]
    first, noise = contests[0].frame, blurred_noise()
    rivals = [one.ensemble for one in contests if one.frame == first]
    frame = Frame.shared_by(specimen, [*rivals, noise], first.ruler)
    return Judge(specimen, frame, strengths=False, seed=subject.seed).contest(noise)


def _described(contest: Contest) -> dict[str, object]:
    frame, ensemble = contest.frame, contest.ensemble
    return {
        "parameters": ensemble.parameters,
        "maps": len(ensemble.members),
        "state": contest.state,
        "independent_windows": frame.independent_windows(ensemble),
        "fields": list(contest.example.fields),
        "unit_of_length": f"the half distance of {frame.ruler}",
        "resolution": frame.resolution,
        "window": frame.shape,
    }


def _scorecard(contests: Sequence[Contest]) -> Table:
    rows = []
    for one in contests:
        at = one.standing
        columns = one.names, one.values, at.mean, at.low, at.high, at.z, at.p
        rows += [(one.ensemble.name, *row) for row in zip(*columns, strict=True)]
    return table_of(("ensemble", "measure", "value", "mean", "low", "high", "z", "p"), rows)


def _pictures(contests: Sequence[Contest], half: float) -> dict[str, Preview]:
    """Windows as they were compared, all on the subject's scale."""
    frame = contests[0].frame
    windows = {"subject": contests[0].subject_window}
    windows |= {one.ensemble.name.replace("|", "/"): one.example for one in contests}
    return {
        f"{title}|{frame.ruler}": Preview.of(
            replace(window.sheet, pixel_size=half / frame.resolution), window.fields[frame.ruler]
        )
        for title, window in windows.items()
    }
