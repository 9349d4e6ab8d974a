"""The notes in records: those that need attention, and those that only say what was done."""

import re

from .contents import Received, labels_of
from .prose import at_most

_MAX_NAMED, _MAX_NOTES = 3, 48
# Records hold their notes as text. One that is not known here is a warning, so none is overlooked.
_INFORMATION = re.compile(
    "|".join(
        (
            # What a file says, or the user did. A guess about the data is not among these.
            r"Read .+",
            r"The file was read as it is\. .+",
            r"Not imported: .+",
            r"Kept [\d,]+ of [\d,]+ rows, where .+",
            r".+: read as (degrees|radians) \([^()]+\)\.",
            r".+ is complex: read as .+",
            r".+ has [\d,]+ stimuli along axis .+",
            r"The stimuli have \d+ angles, .+",
            r"The rows give [\d,]+ cells' responses .+",
            r"Stimuli that .+ marks as blanks: .+",
            r"(Pixels are|Positions are in) .+, as .+ says .+",
            r"The positions form a .+ grid .+",
            r"The file says that its origin is .+",
            r"No scale is known, so lengths are in pixels .+",
            r"MATLAB v7\.3 stores axes in reverse; .+",
            r"The axes of .+ are put in the order .+",
            r"The (first|last) (row|column) (only|is empty).+",
            r"The x and y of an ROI are .+",
            r"suite2p's stat/med gives .+",
            r"The flat mesh uses .+",
            r"Lengths are along the cortex, .+",
            # What a method always does with such data.
            r"The units (were swapped into place|are those of a self-organizing map).+",
            r"The table of (fractures|reversals) holds the longest .+",
            r"Not compared, for want of a shared feature: .+",
            r"Compared without .+",
            r"Fields left out of the comparison: .+",
            r"Left out where the window is too small to give them: .+",
            r"The distribution of selectivity was left out, .+",
            r"The map is noisy or scattered, so it was denoised .+",
            r"No animal figure applies: .+",
            r"Paired: .+",
        )
    )
)
_BOUNDED = re.compile(r"Of ([\d,]+) units, ([\d,]+) respond most to the lowest \D+([\d,]+) to the")
_FEW = 0.1


def needs_attention(note: str) -> bool:
    note = note.removeprefix("The second map: ")
    if bounded := _BOUNDED.match(note):
        units, *at_the_ends = (int(count.replace(",", "")) for count in bounded.groups())
        return sum(at_the_ends) > _FEW * units
    return not _INFORMATION.fullmatch(note)


def sorted_notes(received: Received) -> tuple[list[str], list[str]]:
    """The warnings and the rest: each distinct note once, with the results that it applies to."""
    results = [result for result in received.results if result.kind != "figure"]
    places: dict[str, list[str]] = {}
    labels = labels_of(results)
    for label, result in zip(labels, results, strict=True):
        for note in result.notes:
            places.setdefault(str(note), []).append(label)
    for record in received.files:
        for note in record.get("notes", []):
            places.setdefault(str(note), [record["file"]])
    several = len({*labels, *(name for names in places.values() for name in names)}) > 1
    warnings: list[str] = []
    information: list[str] = []
    for note, names in places.items():
        distinct = list(dict.fromkeys(names))
        others = len(distinct) - _MAX_NAMED
        named = ", ".join(distinct[:_MAX_NAMED]) + f" and {others} more" * (others > 0)
        (warnings if needs_attention(note) else information).append(f"{named}: " * several + note)
    return at_most(warnings, _MAX_NOTES), at_most(information, _MAX_NOTES)
