"""The top of a report: the user's own map, large, and three sentences about it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..core import Result
from ..core.result import split_panel
from ..plot.sheets import legend_columns
from ..plot.views import MapView, map_title, patch_view, sharing_scales, views_of
from . import likeness
from .canvas import WIDTH
from .contents import Received, labels_of, pair_label, parameters_of
from .document import Block, Paragraph, Picture, Section, joined, sentences_of
from .map_panels import DOTS_CAPTION, MARKS_CAPTION, map_panel, result_panels
from .network_findings import network_findings
from .prose import at_most, of_one, over_runs

SENTENCES, _MAX_DOUBTS = 3, 6
_SIDES = (5.6, 4.6, 4.0, 3.5, 3.05)
"""In inches. The maps get the first at which they fit in a row."""
_LEADING = ("orientation", "ocular_dominance", "direction")
_UNCOMPARED = "To see which models and animals it resembles, add a comparison (cortexmap compare)."


@dataclass
class Opening:
    sentences: Sequence[str] = ()
    picture: Picture | None = None
    doubts: Sequence[str] = field(default_factory=list)
    """Warnings that qualify the sentences."""
    shown_whole: Result | None = None
    """The result, if the picture has all its maps."""
    has_rivals: bool = False
    """Whether other maps matter as much, unlike a network's control and further layers."""

    @property
    def blocks(self) -> list[Block]:
        return [*filter(None, [self.picture]), *map(Paragraph, self.sentences)]


def opening_of(
    received: Received, groups: Mapping[str, list[Result]], pairs: Sequence[Section]
) -> Opening:
    """It answers the most specific question. `pairs` are the sections on two things."""
    pictures = (block for one in pairs for block in one.blocks if isinstance(block, Picture))
    if claims := received.of_kind("claims"):
        # No claim that failed may be left out.
        return Opening([text for result in claims for text in _stated(result)])
    if compared := received.of_kind("groups"):
        dots = next((picture for picture in pictures if picture.name == "groups"), None)
        return Opening(_stated(compared[0])[:SENTENCES], dots)
    if recorded := received.of_kind("similarity"):
        first, *others = _stated(recorded[0])[:SENTENCES]
        picture = next(pictures)
        if len(picture.panels) > 3:
            picture = replace(picture, name="two recordings", panels=picture.panels[:3])
        return Opening([f"{pair_label(recorded[0])}: {first}", *others], picture)
    if fits := received.of_kind("fit"):
        return Opening(_of_fit(fits[0]), _subject_of(fits[0]))
    if brains := received.of_kind("brain"):
        sentences = sentences_of(" ".join(_stated(brains[0])))
        return Opening(sentences[:SENTENCES], _subject_of(brains[0]))
    return _of_maps(received, groups)


def _stated(result: Result) -> list[str]:
    return [str(text) for text in result.settings.get("findings", [])]


def _of_fit(fit: Result) -> list[str]:
    """The values, what is not determined, and the check with all its doubts."""
    text = likeness.without_scores(" ".join(_stated(fit)[:1]))
    values, mark, check = text.partition("Checked against fresh maps at these values: ")
    checked = [joined(["", *sentences_of(check)]).replace("; ", mark, 1)] if check else []
    return [*sentences_of(values), *checked, *_stated(fit)[1:]][:SENTENCES]


def _subject_of(comparison: Result) -> Picture | None:
    """The user's own maps, which lead those of a comparison."""
    (label,) = labels_of([comparison])
    owners = {key: split_panel(comparison, key)[0] for key in comparison.maps}
    first = next(iter(owners.values()), None)
    own = {key: comparison.maps[key] for key, owner in owners.items() if owner == first}
    views = [
        replace(view, title=f"{label}: {map_title(view.name)}")
        for view in views_of(replace(comparison, maps=own))
    ]
    return _picture(label, views[:3], "As it was sampled for the comparison.")


def _of_maps(received: Received, groups: Mapping[str, list[Result]]) -> Opening:
    comparisons = received.of_kind("comparison")
    if not groups:
        if not comparisons:
            return Opening()
        first, doubts = comparisons[0], _doubts(comparisons)
        sentences = [*likeness.verdict(first), *_stated(first)[1:]][:SENTENCES]
        return Opening(sentences, _subject_of(first), doubts, has_rivals=len(comparisons) > 1)
    label, runs = min(groups.items(), key=lambda item: _precedence(item[1][0]))
    if runs[0].kind == "it" and _is_network(runs[0]):
        # Categories are a matter for the last layer.
        place = runs[0].kind, runs[0].file
        label, runs = [one for one in groups.items() if (one[1][0].kind, one[1][0].file) == place][
            -1
        ]
    result, control = runs[0], None
    shown = {(run.file, run.sheet) for group in groups.values() for run in group}
    networks = [one for place, one in network_findings(received).items() if place in shown]
    if networks:
        result, control = networks[0].result, networks[0].control
    comparison = likeness.comparison_of(result, received)
    others = [group[0] for group in groups.values() if not _belongs_with(group[0], result)]
    if networks:
        sentences = list(networks[0].brief)
    elif runs[1:]:
        sentences, comparison = [f"{label}: {over_runs(runs) or of_one(result)}"], None
    else:
        sentences = _of_sheet(result, comparison)
        named = result.file or len(groups) > 1
        if named and not sentences[0].startswith(str(result.file or result.sheet)):
            sentences[0] = f"{label}: {sentences[0]}"
    # With several maps the scorecard is open, and it has every verdict.
    doubts = _doubts(comparisons if others else [*filter(None, [comparison])])
    picture, whole = _own_maps(result, control, labels_of([result])[0])
    return Opening(sentences, picture, doubts, result if whole else None, bool(others))


def _doubts(comparisons: Sequence[Result]) -> list[str]:
    labeled = zip(labels_of(comparisons), comparisons, strict=True)
    doubts = [
        f"{label}: " * (len(comparisons) > 1) + text
        for label, comparison in labeled
        for text in likeness.doubts(comparison)
    ]
    return at_most(doubts, _MAX_DOUBTS)


def _is_network(result: Result) -> bool:
    return "weights_sha256" in result.source or bool(parameters_of(result).get("untrained"))


def _precedence(result: Result) -> tuple[bool, bool, bool]:
    """Measured data before simulations and controls."""
    simulated = result.source.get("seed") is not None and not _is_network(result)
    return not result.maps, bool(parameters_of(result).get("untrained")), simulated


def _belongs_with(other: Result, result: Result) -> bool:
    if other.file == result.file:
        return other.sheet == result.sheet or (_is_network(result) and result.kind == "v1")
    variant = any(parameters_of(other).get(name) for name in ("untrained", "unpooled"))
    return variant and _is_network(result) and result.kind == "v1"


def _of_sheet(result: Result, comparison: Result | None) -> list[str]:
    sentences = sentences_of(of_one(result))
    if comparison:
        for index, text in enumerate(sentences):
            if text.startswith("There are") and "pinwheels" in text:
                sentences[index] = joined([text, *likeness.among_animals(comparison)])
        if verdict := likeness.verdict(comparison):
            return [*sentences[: SENTENCES - 1], *verdict]
    spacings = (result.measures.get(name) for name in ("column_spacing", "od_spacing"))
    if not comparison and any(one and one.value is not None for one in spacings):
        sentences.append(_UNCOMPARED)
    return sentences[:SENTENCES]


def _own_maps(result: Result, control: Result | None, label: str) -> tuple[Picture | None, bool]:
    """The picture, and whether it has all the result's maps."""
    views = _leading(result)
    whole = len(views) == len(result_panels([result])) and not control
    caption = maps_caption(result, [view.name for view in views[: 1 if control else None]])
    titled = [replace(view, title=f"{label}: {view.title}") for view in views]
    if control and titled:
        twins = [view for view in views_of(control) if view.name == views[0].name]
        titled[1:] = [replace(view, title="the same, untrained") for view in twins]
    return _picture(f"{label} {result.kind} maps" if whole else label, titled, caption), whole


def _leading(result: Result) -> list[MapView]:
    """Orientation with one more preference, or all patches with the t map of the strongest."""
    by_name = {view.name: view for view in views_of(result)}
    if preferences := [by_name[name] for name in _LEADING if name in by_name]:
        return preferences[:2]
    table = result.tables.get("patches", {})
    peaks = sorted(zip(table.get("peak_t", ()), table.get("category", ()), strict=False))
    strongest = [by_name[key] for _, name in peaks[-1:] if (key := f"t:{name}") in by_name]
    patches = patch_view(result)
    if patches and len(patches.categories) > 1 and legend_columns(patches):
        return [patches, *strongest]
    return list({view.name: view for view in [*strongest, *by_name.values()]}.values())[:3]


def _picture(name: str, views: Sequence[MapView], caption: str) -> Picture | None:
    for side in _SIDES:
        panels = [map_panel(view, side) for view in sharing_scales(views)]
        if sum(panel.width for panel in panels) <= WIDTH:
            break
    return Picture(name, panels, caption) if panels else None


def maps_caption(result: Result, names: Collection[str]) -> str:
    """What is drawn on those of the result's maps."""
    caption = MARKS_CAPTION if "pinwheels" in result.tables else ""
    if "patch_outlines" in result.tables:
        caption = "Black lines outline the patches."
    if "reversals" in result.tables and "direction" in names:
        caption += " On the direction map, black lines are reversals."
    if any(preview.dots is not None for preview in result.maps.values()):
        caption = f"{DOTS_CAPTION} {caption.replace(' dots ', ' stars ')}"
    if any(preview.seams for preview in result.maps.values()):
        caption += " White lines are the seams between stacked layers."
    return caption.strip()
