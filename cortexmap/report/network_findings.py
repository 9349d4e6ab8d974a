"""A network in brief: whether it has a map, how much is learned, and what it resembles."""

from collections.abc import Sequence

import numpy as np

from ..core import Result
from ..core.stats import Z_95, standard_error
from .contents import Received, labels_of, parameters_of

_SMOOTHNESS = "orientation_smoothness"
_VARIANCE = "median_circular_variance"
# Options that choose what is recorded of one network.
_VARIANTS = ("untrained", "unpooled", "layers")


def network_findings(received: Received) -> dict[tuple[str | None, str | None], str]:
    """The text by file and sheet, for the first sheet with a map of each trained network."""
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
        sentences = [_presence(first, labels[id(first)], mapped[1:]), *_learning(first, analyses)]
        items[first.file, first.sheet] = " ".join(sentences + _likenesses(first, received))
    return items


def _presence(result: Result, label: str, others: Sequence[Result]) -> str:
    count = result.measures.get("pinwheel_count")
    if count is None:
        return f"{label} was not searched for a map."
    if count.value is None:
        return f"{label} has no orientation map, as {str(count.reason).rstrip('.')}."
    periodic = _value(result, "pinwheel_density") is not None
    also = ", ".join(str(one.sheet) for one in others)
    return (
        f"{label} has a {'periodic' if periodic else 'smooth'} orientation map, with "
        f"{count.value:,.0f} pinwheel{'s' * (count.value != 1)}"
        f"{'' if periodic else ' and no measurable period'}."
        + (f" Also smooth: {also}." if also else "")
    )


def _learning(result: Result, analyses: Sequence[Result]) -> list[str]:
    unpooled = bool(parameters_of(result).get("unpooled"))
    sentences = []
    if control := _twin(result, analyses, untrained=True, unpooled=unpooled):
        sentences.append(f"Its smoothness is {_against(result, control)}.")
        if None not in (_value(result, _VARIANCE), _value(control, _VARIANCE)):
            before, after = _value(control, _VARIANCE), _value(result, _VARIANCE)
            sentences.append(
                f"Training took its median circular variance from {before:.2f} to {after:.2f}."
            )
    trained, fresh = (
        _twin(result, analyses, untrained=one, unpooled=True) for one in (False, True)
    )
    if trained and fresh and not unpooled:
        sentences.insert(1, f"Before pooling, its smoothness is {_against(trained, fresh)}.")
    return sentences or [
        "Telling what was learned needs the untrained control, which is not among the inputs."
    ]


def _against(trained: Result, control: Result) -> str:
    first, second = trained.measures[_SMOOTHNESS], control.measures[_SMOOTHNESS]
    assert first.value is not None and second.value is not None
    both = f"{first.value:.2f}, against {second.value:.2f} untrained"
    gain = first.value - second.value
    margin = Z_95 * np.hypot(standard_error(first), standard_error(second))
    if not gain > margin:
        return f"{both}, so none of it is shown to be learned"
    return f"{both}, so {gain:.2f} ({gain - margin:.2f} to {gain + margin:.2f}) is learned"


def _likenesses(result: Result, received: Received) -> list[str]:
    has_map = _value(result, "pinwheel_count") is not None
    for comparison in received.of_kind("comparison"):
        if (comparison.file, comparison.sheet) == (result.file, result.sheet):
            settings = comparison.settings
            # Without a map, the verdict only gives the reason again.
            said = [*settings.get("findings", [])[:1] * has_map, *settings.get("likenesses", [])]
            return list(dict.fromkeys(map(str, said)))
    unknown = "Telling what it resembles needs a comparison, which is not among the inputs."
    return [unknown] * has_map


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
