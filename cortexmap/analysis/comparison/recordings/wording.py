"""The comparison of two recordings in sentences."""

from collections.abc import Sequence

from ....core import Measure, Result, Sheet, kind_of
from ....core.fields import T_MAP
from ....measures.agreement.alignment import MAX_TURN, MIN_OVERLAP
from ....measures.two_samples import ALPHA

MAX_FIELDS = 6
LEAST_EXCESS = 0.01
"""Nearer than this to chance, maps are nearly all bias, and the rest is not worth a claim."""
UNCHANGED = 0.98
"""Interpolation and a change of gain alone can lower a noise-free correlation this far."""


def findings_of(result: Result, fields: Sequence[str], aligned: bool) -> list[str]:
    """A verdict for each field, with the pinwheels and the alignment after the first."""
    measures = result.measures
    endings = [f":{name}" * (len(fields) > 1) for name in fields]
    first, *others = (
        _verdict(name, {key.removesuffix(end): one for key, one in own}, aligned)
        for name, end in zip(fields, endings, strict=True)
        for own in [[item for item in measures.items() if item[0].endswith(end)]]
    )
    sentences = [first]
    if (share := measures.get("matched_pinwheel_share")) and share.value is not None:
        chance = "" if share.chance is None else f" (chance {share.chance:.0%})"
        moved = measures["pinwheel_displacement"]
        apart = "" if moved.value is None else f", a median of {moved} apart"
        sentences.append(f"Of the pinwheels, {share.value:.0%} have a match{chance}{apart}.")
    if aligned:
        sentences.append(
            f"The second map fits best shifted by {measures['shift_x']} in x and "
            f"{measures['shift_y']} in y, and turned by {measures['rotation']}."
        )
    return sentences + others[: MAX_FIELDS - 1]


def _verdict(name: str, measures: dict[str, Measure], aligned: bool) -> str:
    found = measures["map_similarity"]
    maps = f"The maps of {name[2:] if name.startswith(T_MAP) else kind_of(name).words}"
    if found.value is None or found.chance is None or found.p is None:
        return f"{maps} were not compared, as {found.reason}."
    verdict = "are not shown to be more alike than unrelated ones"
    if found.p < ALPHA and abs(found.value - found.chance) >= LEAST_EXCESS:
        verdict = (
            f"are {'more' if found.value > found.chance else 'less'} alike than unrelated ones"
        )
    sentence = (
        f"{maps} {verdict}: similarity {found.value:.2f}, against {round(found.chance, 2) + 0:.2f} "
        f"by chance{' after the same alignment' * aligned} (p = {found.p:.2g})."
    )
    ceiling, clean = measures["similarity_ceiling"], measures["noise_free_correlation"]
    if ceiling.value is None or clean.high is None:
        return sentence
    change = "differ" if clean.high < UNCHANGED else "are not shown to differ"
    return (
        f"{sentence} The trials allow {ceiling.value:.2f}, and the maps {change} by more than "
        f"their noise: without it they would correlate by {clean}."
    )


def method_of(result: Result, sheet: Sheet, lead: str, aligned: bool) -> str:
    what = (
        "the mean cosine of their difference in angle (doubled for orientation), weighted by the "
        "product of their selectivities where known"
        if kind_of(lead).period
        else "Pearson's r"
    )
    sentences = [
        f"The similarity of two maps is {what}, over the units that have a value in both. Its "
        "chance level and p come from unrelated maps, of which the strictest kind counts: "
        "noise with the second map's autocorrelation, and that map shifted, turned and mirrored."
    ]
    if sheet.areas is not None:
        sentences.append("Each vertex counted by its area.")
    if sheet.tiling or sheet.seams:
        sentences.append(
            "The maps also had to beat random signs for the waves on the grid of channels, with "
            "its repeats in tiles and layers counted once."
        )
    if aligned:
        sentences.append(
            f"The maps were aligned over turns of up to {MAX_TURN}° and all shifts that keep "
            f"{MIN_OVERLAP:.0%} of the overlap, and so was each unrelated map."
        )
    if result.measures["similarity_ceiling"].value is not None:
        sentences.append(
            "The ceiling is the geometric mean of the two split-half similarities, each stepped "
            "up to all trials by the Spearman-Brown formula."
        )
    return " ".join(sentences)
