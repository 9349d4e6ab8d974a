"""A field of cells, and a direction map, in a sentence each."""

from ...core import Measure, Result
from ...core.display import format_number
from ..by_distance import DECAY_ALPHA
from .direction import FOLDED, UNALIGNED
from .direction_clustering import CLUSTERING_ALPHA

WEAK = 0.1
"""Of the way from chance to a correlation of 1."""


def summary(result: Result) -> str:
    """What a report says besides spacing and pinwheels."""
    known = {name: one for name, one in result.measures.items() if one.value is not None}
    cells = result.settings.get("cells")
    sentences = [_of_cells(known, cells)] if cells and "neighbor_correlation" in known else []
    return " ".join([*sentences, *_of_direction(result.measures, known)])


def _of_cells(known: dict[str, Measure], count: int) -> str:
    near, opening = known["neighbor_correlation"], f"Among {count:,} cells, tuning"
    numbers, p = f"neighbors correlate by {_against(near)}", near.p or 1
    if p > 0.05:
        return f"{opening} shows no clustering: {numbers} (p = {p:.2g})."
    if p > DECAY_ALPHA:
        return f"{opening} may cluster: {numbers} (p = {p:.2g}), too little to give a distance."
    reach = "over a distance that this field cannot resolve"
    if half := known.get("similarity_half_distance"):
        reach = f"and the likeness of their orientations halves within {half}"
    elif length := known.get("correlation_length"):
        reach = f"and the excess falls to 1/e within {length}"
    if (near.value or 0) - (near.chance or 0) >= WEAK * (1 - (near.chance or 0)):
        return f"{opening} clusters: {numbers}, {reach}."
    return f"{opening} clusters weakly: {numbers}, {reach}. Neuropil can give as much."


def _of_direction(measures: dict[str, Measure], known: dict[str, Measure]) -> list[str]:
    if "reversal_count" in measures and measures["reversal_count"].reason == UNALIGNED:
        return [f"There is no direction map, as {UNALIGNED}."]
    sentences = []
    if near := known.get("direction_clustering"):
        verb = "clusters" if (near.p or 1) <= CLUSTERING_ALPHA else "shows no clustering"
        half = known.get("direction_half_distance")
        sentences.append(
            f"Direction {verb}: the mean cosine between neighbors is {_against(near)}"
            f"{f', and halves within {half}' if half else ''}."
        )
    if count := known.get("reversal_count"):
        text = f"The direction map has {count} reversal line{'s' * (count.value != 1)}"
        ends = measures["reversal_ends_at_pinwheels"]
        if ends.value is not None and ends.chance is not None:
            text += (
                f". Traced without the orientation map, {ends.value:.0%} of their ends lie at "
                f"pinwheels, against {ends.chance:.0%} by chance; noise lowers that share"
            )
        elif ends.reason == FOLDED:
            text += f"; {FOLDED}"
        sentences.append(f"{text}.")
    elif "reversal_count" in measures and not near:
        sentences.append(f"There is no direction map, as {measures['reversal_count'].reason}.")
    return sentences


def _against(measure: Measure) -> str:
    return f"{measure}, against {format_number(round(measure.chance or 0, 3))} for any two"
