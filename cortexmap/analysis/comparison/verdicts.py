"""A comparison in words."""

from collections.abc import Sequence

import numpy as np

from ...core import Measure, Table, kind_of, table_of
from ..v1 import Subject
from .ensemble import NOISE, Ensemble
from .frame import Frame
from .scoring import ALPHA, Contest
from .specimen import Specimen

HYPERCOLUMN = 21.5
"""The squared column spacing of a ring spectrum, in squared half distances."""
SMALL_WINDOW = 8
"""In hypercolumns."""


def ranking(contests: Sequence[Contest], odds: Sequence[float], noise: str | None) -> Table:
    """`contests` are in order. `noise` is the reason that the subject is no map, if it is none."""
    frame = contests[0].frame
    standing = sum(not one.ruled_out_by for one in contests if one.frame == frame)
    fit = "undecided" if noise else "fits" if standing == 1 else "cannot tell apart"
    rows = [
        (
            one.ensemble.name,
            one.standing.score,
            one.standing.p.min(),
            log_odds,
            "ruled out" if one.ruled_out_by else fit if one.frame == frame else "undecided",
            ", ".join(one.ruled_out_by),
        )
        for one, log_odds in zip(contests, odds, strict=True)
    ]
    return table_of(("model", "score", "p", "log_odds", "verdict", "ruled_out_by"), rows)


def sentences(
    contests: Sequence[Contest], frame: Frame, *, noise: str | None, fits_blurred_noise: bool
) -> list[str]:
    """The first is the whole verdict, with its doubts, as a report may quote no other."""
    standing = [one for one in contests if not one.ruled_out_by]
    said = [_verdict(contests, frame, noise)]
    supported = not noise and any(one.frame == frame for one in standing)
    if supported and (doubts := _doubts(contests, fits_blurred_noise)):
        lead = "Besides," if contests[0].ensemble.name == NOISE else "That is weak support:"
        said[0] += f" {lead} {', and '.join(doubts)}."
    if partial := [one.ensemble.name for one in standing if one.frame != frame]:
        said.append(f"Ocular dominance alone was used to judge {listed(partial)}.")
    by_measure: dict[str, list[str]] = {}
    for one in contests:
        if one.ruled_out_by:
            z = one.standing.z[one.names.index(one.ruled_out_by[0])]
            by_measure.setdefault(one.ruled_out_by[0], []).append(
                f"{one.ensemble.name} (z = {z:+.1f})"
            )
    if by_measure:
        parts = [f"{listed(names)} by {measure}" for measure, names in by_measure.items()]
        said.append(f"It rules out {'; '.join(parts)}.")
    return [*said, "These verdicts hold for the parameter ranges used, and not beyond them."]


def _verdict(contests: Sequence[Contest], frame: Frame, noise: str | None) -> str:
    first = contests[0]
    rivals = [one for one in contests if one.frame == frame]
    standing = [one.ensemble.name for one in rivals if not one.ruled_out_by]
    score = f"score {first.standing.score:.2g}; its own maps score about 1"
    best = f"{first.ensemble.name} ({score})"
    others = [name for name in standing if name != first.ensemble.name]
    if noise:
        return f"No model can be said to fit, as {noise}. The least distant is {best}."
    if NOISE in standing:
        models = [name for name in standing if name != NOISE]
        also = f" It does not rule out {listed(models, 'or')} either." if models else ""
        if first.ensemble.name == NOISE:
            return f"Blurred noise fits the map best, so it is no evidence for any model.{also}"
        return (
            f"Blurred noise fits the map, so it is weak evidence for any model.{also} "
            f"The closest is {best}."
        )
    if len(rivals) == 1:
        return f"The map {'fits' if standing else 'does not fit'} {best}."
    if not standing:
        return f"None of the {len(rivals)} models fits. The least distant is {best}."
    if first.ruled_out_by:
        return (
            f"The closest model is {best}, but its {first.ruled_out_by[0]} rules it out. "
            f"The map does not rule out {listed(others, 'or')}."
        )
    if not others:
        return f"The map fits only {best}."
    return f"The closest model is {best}, but the map does not rule out {listed(others, 'or')}."


def _doubts(contests: Sequence[Contest], fits_blurred_noise: bool) -> list[str]:
    doubts, frame = [], contests[0].frame
    if fits_blurred_noise and all(one.ensemble.name != NOISE for one in contests):
        doubts.append(f"blurred noise fits its {kind_of(frame.ruler).words} too")
    faced = {name for one in contests for name in one.example.fields}
    standing = [one for one in contests if one.frame == frame and not one.ruled_out_by]
    met = {name for one in standing for name in one.example.fields} | {"selectivity"}
    if unmet := [kind_of(name).words for name in sorted(faced - met)]:
        doubts.append(f"no model that fits has {listed(unmet, 'or')}")
    area = float(np.prod(frame.sides)) / HYPERCOLUMN
    if area < SMALL_WINDOW:
        doubts.append(f"a window of only {area:.1f} hypercolumns can decide little")
    return doubts


def singularities(
    own: Measure, animals: dict[str, float], models: dict[str, float], noise: dict[str, float]
) -> str:
    """Each of the three has the mean pinwheels per squared half distance, by name."""
    assert own.low is not None and own.high is not None
    parts = [f"{mean:.2f} in one {name} map" for name, mean in animals.items()]
    if len(models) > 1:
        parts.append(f"{min(models.values()):.2f} to {max(models.values()):.2f} in the models")
    named = noise if len(models) > 1 else models | noise
    parts += [f"{mean:.2f} in {name}" for name, mean in named.items()]
    means = list((animals | models | noise).values())
    wide = len(means) > 1 and all(own.low <= mean <= own.high for mean in means)
    return (
        f"It has {own.value:.2f} ({own.low:.2f} to {own.high:.2f}) pinwheels per squared half "
        f"distance, beside {listed(parts)}{', which that interval cannot tell apart' * wide}."
    )


def left_out(
    subject: Subject, specimen: Specimen, contests: Sequence[Contest], chosen: Sequence[Ensemble]
) -> list[str]:
    notes = []
    ranked = {one.ensemble.name for one in contests}
    if absent := [one.name for one in chosen if one.name not in ranked]:
        notes.append(f"Not compared, for want of a shared feature: {listed(absent)}.")
    used = {name for one in contests for name in one.example.fields}
    if unused := [name for name in subject.features.fields if name not in used]:
        notes.append(f"Fields left out of the comparison: {listed(unused)}.")
    partial: dict[str, list[str]] = {}
    for one in contests:
        if lacking := sorted(used - set(one.example.fields) - {"selectivity"}):
            partial.setdefault(listed(lacking), []).append(one.ensemble.name)
    notes += [f"Compared without {fields}: {listed(names)}." for fields, names in partial.items()]
    if undefined := list(dict.fromkeys(name for one in contests for name in one.undefined)):
        notes.append(f"Left out where the window is too small to give them: {listed(undefined)}.")
    if subject.responses is not None:
        notes.append(
            "The distribution of selectivity was left out, as a tuning index is not on the scale "
            "of a model's selectivity."
        )
    if specimen.noisy:
        notes.append(
            "The map is noisy or scattered, so it was denoised if it is finely enough sampled, and "
            "compared without fractures, the spread of its turning and the distribution of "
            "selectivity, which noise and filters change."
        )
    return notes


def method(frame: Frame) -> str:
    rows, columns = frame.sides
    return (
        f"Maps were compared in windows of {columns:.1f} × {rows:.1f} half distances (the distance "
        f"at which the similarity of {frame.ruler.replace('_', ' ')} halves), sampled at "
        f"{frame.resolution:.2g} pixels to the half distance, with the subject's mask and only the "
        "fields that both had. Each ensemble was taken as grown, and again with random blur, "
        "noise, lighting and scaling. Each measure that does not depend on the scale of "
        "selectivity was tested against the ensemble's scatter with Student's t and Holm's "
        f"correction, and a corrected p below {ALPHA} in both states ruled a model out. Models "
        "were ranked by the likelihood of all the measures, with shrunken correlations. "
        "Gaussian-blurred noise went through the same tests."
    )


def listed(names: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else names[0]
