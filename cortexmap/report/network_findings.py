"""A network in brief: whether it has a map, how much is learned, and what it resembles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core import Result
from ..core.stats import Z_95, standard_error
from .contents import Received, labels_of, parameters_of
from .document import joined
from .likeness import among_animals, comparison_of, verdict

_SMOOTHNESS = "orientation_smoothness"
_VARIANCE = "median_circular_variance"
# Options that choose what is recorded of one network.
_VARIANTS = ("untrained", "unpooled", "layers")
_UNCOMPARED = "Telling what it resembles needs a comparison, which is not among the inputs."
_UNCONTROLLED = (
    "Telling what was learned needs the untrained control, which is not among the inputs."
)


@dataclass(frozen=True)
class NetworkFindings:
    result: Result
    control: Result | None
    """The same sheet, untrained."""
    brief: Sequence[str]
    """A sentence each: the map, what was learned, and what it resembles."""
    text: str


def network_findings(received: Received) -> dict[tuple[str | None, str | None], NetworkFindings]:
    """By file and sheet, for the first sheet with a map of each trained network."""
    analyses = [one for one in received.of_kind("v1") if _value(one, _SMOOTHNESS) is not None]
    files: dict[str | None, list[Result]] = {}
    for one in analyses:
        unpooled_twin = parameters_of(one).get("unpooled") and _twin(one, analyses)
        if "weights_sha256" in one.source and not unpooled_twin:
            files.setdefault(one.file, []).append(one)
    labels = {id(one): label for one, label in zip(analyses, labels_of(analyses), strict=True)}
    items = {}
    for sheets in files.values():
        mapped = [one for one in sheets if _value(one, "pinwheel_count") is not None]
        first = (mapped or sheets)[0]
        items[first.file, first.sheet] = _findings(
            first, labels[id(first)], mapped[1:], analyses, comparison_of(first, received)
        )
    return items


def _findings(
    result: Result,
    label: str,
    others: Sequence[Result],
    analyses: Sequence[Result],
    comparison: Result | None,
) -> NetworkFindings:
    unpooled = bool(parameters_of(result).get("unpooled"))
    control = _twin(result, analyses, untrained=True, unpooled=unpooled)
    presence, learning = _presence(result, label), _learning(result, control, analyses)
    also = ", ".join(str(one.sheet) for one in others)
    text = [presence, *[f"Also smooth: {also}."] * bool(also), *learning]
    before, after = control and _value(control, _VARIANCE), _value(result, _VARIANCE)
    if before is not None and after is not None:
        text.append(f"Training took its median circular variance from {before:.2f} to {after:.2f}.")
    has_map = _value(result, "pinwheel_count") is not None
    likenesses = [_UNCOMPARED] * has_map
    brief = [presence, joined(learning), *likenesses]
    if comparison:
        # Without a map, the verdict only gives the reason again.
        settings = comparison.settings
        likenesses = [*settings.get("findings", [])[:1] * has_map, *settings.get("likenesses", [])]
        brief[0] = joined([presence, *among_animals(comparison)])
        brief[2:] = verdict(comparison) if has_map else likenesses[:1]
    text += dict.fromkeys(map(str, likenesses))
    return NetworkFindings(result, control, brief, " ".join(text))


def _presence(result: Result, label: str) -> str:
    count = result.measures.get("pinwheel_count")
    if count is None:
        return f"{label} was not searched for a map."
    if count.value is None:
        return f"{label} has no orientation map, as {str(count.reason).rstrip('.')}."
    density = _value(result, "pinwheel_density")
    return (
        f"{label} has a {'smooth' if density is None else 'periodic'} orientation map, with "
        f"{count.value:,.0f} pinwheel{'s' * (count.value != 1)}"
        + (" and no measurable period." if density is None else f", {density:.2f} per hypercolumn.")
    )


def _learning(result: Result, control: Result | None, analyses: Sequence[Result]) -> list[str]:
    sentences = [f"Its smoothness is {_against(result, control)}."] if control else []
    trained, fresh = (
        _twin(result, analyses, untrained=one, unpooled=True) for one in (False, True)
    )
    if trained and fresh and not parameters_of(result).get("unpooled"):
        sentences.append(f"Before pooling, its smoothness is {_against(trained, fresh)}.")
    return sentences or [_UNCONTROLLED]


def _against(trained: Result, control: Result) -> str:
    first, second = trained.measures[_SMOOTHNESS], control.measures[_SMOOTHNESS]
    assert first.value is not None and second.value is not None
    both = f"{first.value:.2f}, against {second.value:.2f} untrained"
    gain = first.value - second.value
    margin = Z_95 * np.hypot(standard_error(first), standard_error(second))
    if not gain > margin:
        return f"{both}, so none of it is shown to be learned"
    return f"{both}, so {gain:.2f} ({gain - margin:.2f} to {gain + margin:.2f}) is learned"


def _twin(
    result: Result, analyses: Sequence[Result], *, untrained: bool = False, unpooled: bool = False
) -> Result | None:
    """The same sheet of the same network, under the same stimuli, in another variant."""
    for other in analyses:
        variant = [bool(parameters_of(other).get(name)) for name in ("untrained", "unpooled")]
        fits = other.source.get("weights_sha256") in (None, result.source.get("weights_sha256"))
        if variant == [untrained, unpooled] and fits and _build(other) == _build(result):
            return other
    return None


def _build(result: Result) -> tuple[object, ...]:
    name = str(result.source.get("name")).removesuffix(" (untrained)").removesuffix(" (unpooled)")
    options = {key: item for key, item in parameters_of(result).items() if key not in _VARIANTS}
    return name, result.sheet, options


def _value(result: Result, name: str) -> float | None:
    return result.measures[name].value if name in result.measures else None
