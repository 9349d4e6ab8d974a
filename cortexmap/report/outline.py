"""What a report says, and in which order. Long inputs are summarized, so that it stays short."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from ..core import CortexmapError, FeatureMap, Preview, Record, Result
from ..io import DataFile
from ..io.contents import storable
from ..io.hdf5 import is_ours
from ..plot.curves import is_text
from . import prose
from .brain import brain_sections
from .contents import Received, group_runs, labels_of
from .curve_panels import (
    CURVES_CAPTION,
    ENSEMBLES_CAPTION,
    curve_panel,
    ensemble_panels,
    result_curves,
    sweep_pictures,
)
from .document import (
    FINDINGS,
    MAX_ROWS,
    WARNINGS,
    Block,
    Bullets,
    Document,
    Paragraph,
    Picture,
    Section,
    TextTable,
    reworded,
    words,
)
from .lesions import lesion_blocks
from .map_panels import MARKS_CAPTION, development, result_panels, side_by_side
from .methods import methods, references
from .names import rewording
from .notes import sorted_notes
from .opening import Opening, maps_caption, opening_of
from .pairs import groups_section, recording_sections
from .patch_images import PATCH_IMAGES, Thumbnails, preferred_blocks
from .prose import all_measures, rankings, scorecard
from .responses import response_blocks
from .series import series

_MAX_SIDE_BY_SIDE = 12
_MAX_DETAILED = 6
_MAX_SHEETS_ACROSS = 4


def outline(
    received: Received,
    *,
    thumbnails: Thumbnails | None = None,
    title: str | None,
    alerts: Sequence[str],
    measures: Sequence[str] = (),
) -> Document:
    """A map's file that cannot be read joins the errors of `received`."""
    analyses, thumbnails = received.analyses, thumbnails or Thumbnails()
    groups = group_runs(analyses)
    pairs = [
        *map(groups_section, received.of_kind("groups")),
        *recording_sections(received.of_kind("similarity")),
    ]
    opening = opening_of(received, groups, pairs)
    doubts, information = sorted_notes(received)
    alone, grouped = not opening.has_rivals, bool(received.of_kind("groups"))
    further = _bullets(_further(received, opening))
    # What the user asked for stays open: a series, a sweep, a fit, a paper's claims, several maps.
    sections = [
        Section(FINDINGS, opening.blocks),
        Section(WARNINGS, _bullets([*opening.doubts, *doubts])),
        Section("Claims", [*chain(*map(_text_tables, received.of_kind("claims")))]),
        Section("Series", series(received, measures)),
        *chain(*(_after(opening, section) for section in pairs)),
        *(_figure(result) for result in received.of_kind("figure")),
        *_comparisons(received.of_kind("fit"), folded=False),
        *brain_sections(received.of_kind("brain")),
        Section("Parameter sweeps", sweep_pictures(analyses)[:_MAX_DETAILED], folded=grouped),
        Section("Training", _training(received.epochs)),
        Section("Maps side by side", _overview(groups), folded=alone and not grouped),
        Section("Scorecard", _scorecards(received), folded=alone),
        Section("All findings", further, folded=alone),
        *_details([runs[0] for runs in groups.values()], received, thumbnails, opening),
        *_comparisons(received.of_kind("comparison"), folded=True),
        *_unanalyzed(received),
    ]
    if received.errors and not any(one.blocks for one in sections if one.title != WARNINGS):
        raise CortexmapError(f"There is nothing to report. {received.errors[0]}")
    sections.append(Section("Methods", methods(received), folded=True))
    in_words = rewording(received)
    sections = [
        replace(section, blocks=[reworded(block, in_words) for block in section.blocks])
        for section in sections
    ]
    # These quote the names in the user's file, which may be the same as ours.
    notes = [note if ": Read " in f": {note}" else in_words(note) for note in information]
    sections.insert(-1, Section("Notes on the data", _bullets(notes), folded=True))
    cited = references(received, Document("", (), sections).texts())
    sections.append(Section("References", _bullets(cited), folded=True))
    shown = sorted((one for one in sections if one.blocks), key=lambda one: one.folded)
    return Document(storable(title or "Cortical map report"), [*received.errors, *alerts], shown)


def _after(opening: Opening, section: Section) -> list[Section]:
    """Of a section on two groups or recordings, only a leading table stays open."""
    blocks = [block for block in section.blocks if block is not opening.picture]
    cut = next((n + 1 for n, block in enumerate(blocks) if isinstance(block, TextTable)), 0)
    if any(isinstance(block, Paragraph) for block in blocks):
        return [Section(section.title, blocks, folded=True)]
    further = Section(f"{section.title}, in the measures not tested", blocks[cut:], folded=True)
    return [Section(section.title, blocks[:cut]), further]


def _further(received: Received, opening: Opening) -> list[str]:
    """The findings in full, unless the opening has said them all."""
    findings, said = prose.findings(received), " ".join(opening.sentences)
    return [] if all(text in said for text in findings) else findings


def _bullets(items: Sequence[str]) -> list[Block]:
    return [Bullets(items)] if items else []


def _text_tables(result: Result, label: str = "") -> list[Block]:
    return [
        TextTable.of(table, f"{label}: {words(name)}" if label else words(name))
        for name, table in result.tables.items()
        if is_text(table) and name != PATCH_IMAGES
    ]


def _scorecards(received: Received) -> list[Block]:
    blocks: list[Block] = []
    for kind in dict.fromkeys(result.kind for result in received.analyses):
        groups = list(group_runs(received.of_kind(kind)).items())
        blocks.append(scorecard(dict(groups[:MAX_ROWS])))
        if len(groups) > MAX_ROWS:
            blocks.append(Paragraph(f"{len(groups) - MAX_ROWS} more rows are in a CSV report."))
    comparisons = received.of_kind("comparison")
    ranked = [item for item in comparisons if len(item.tables.get("ranking", {}).get("model", []))]
    if len(ranked) > _MAX_SIDE_BY_SIDE:
        firsts = Counter(str(item.tables["ranking"]["model"][0]) for item in ranked)
        rows = [[model, str(count)] for model, count in firsts.most_common()]
        blocks.append(TextTable(["model", "maps for which it ranks first"], rows))
    elif ranked:
        blocks.append(rankings(ranked, labels_of(ranked)))
    return blocks


def _overview(groups: dict[str, list[Result]]) -> list[Block]:
    mapped = {label: runs[0] for label, runs in groups.items() if runs[0].maps}
    if len(mapped) < 2:
        return []
    shown = dict(list(mapped.items())[:_MAX_SIDE_BY_SIDE])
    caption = MARKS_CAPTION if any(item.kind == "v1" for item in shown.values()) else ""
    if any(one.dots is not None for item in shown.values() for one in item.maps.values()):
        caption += " Among cells, pinwheels are stars." * bool(caption)
    if len(shown) < len(mapped):
        caption += f" The first {len(shown)} of {len(mapped)} are shown."
    return [Picture("maps", side_by_side(list(shown.values()), list(shown)), caption)]


def _figure(result: Result) -> Section:
    title = str(result.sheet or "Figure")
    panels = [*result_panels([result]), *result_curves([result])]
    pictures = [Picture(title, panels, " ".join(result.notes))] if panels else []
    return Section(title, [*pictures, *_text_tables(result)])


def _comparisons(comparisons: Sequence[Result], *, folded: bool) -> list[Section]:
    sections = []
    detailed = comparisons[: _MAX_DETAILED if len(comparisons) <= _MAX_DETAILED else 2]
    for label, result in zip(labels_of(detailed), detailed, strict=True):
        tables = {
            name: TextTable.of(table, words(name))
            for name, table in result.tables.items()
            if name != "scorecard" and is_text(table)
        }
        blocks: list[Block] = [Paragraph(" ".join(map(str, result.settings.get("findings", []))))]
        blocks += [tables.pop(name) for name in ("ranking", "parameters") if name in tables]
        shown = "the model at the fitted values" if result.kind == "fit" else "each leading model"
        if panels := result_panels([result]):
            caption = f"The map beside one example of {shown}, sampled like it."
            blocks.append(Picture(f"{label} and models", panels, caption))
        if panels := ensemble_panels(result):
            blocks.append(Picture(f"{label} against ensembles", panels, ENSEMBLES_CAPTION))
        title = f"Fit of {result.settings.get('model')}" if result.kind == "fit" else "Comparison"
        blocks += tables.values()
        if not folded:
            sections.append(Section(f"{title}: {label}", blocks[1:3]))
            title, blocks = "Check of the fit", [blocks[0], *blocks[3:]]
        sections.append(Section(f"{title}: {label}", blocks, folded=True))
    return sections


def _training(epochs: Sequence[Record]) -> list[Block]:
    runs: dict[str, list[Record]] = {}
    files = {str(record.get("file")) for record in epochs}
    short = len({Path(file).name for file in files}) == len(files)
    for record in epochs:
        file = str(record.get("file"))
        runs.setdefault(Path(file).name if short else file, []).append(record)
    items = (item for record in epochs for item in record.items())
    names = dict.fromkeys(name for name, value in items if isinstance(value, float))
    panels = [
        curve_panel(
            words(name),
            {
                file: {
                    key: np.array([row.get(key) for row in run], float) for key in ("epoch", name)
                }
                for file, run in runs.items()
            },
        )
        for name in names
    ]
    return [Picture("training", panels, "One point for each epoch.")] if panels else []


def _details(
    results: Sequence[Result], received: Received, thumbnails: Thumbnails, opening: Opening
) -> list[Section]:
    files: dict[tuple[str, str | None], list[Result]] = {}
    for result in results:
        files.setdefault((result.kind, result.file), []).append(result)
    parts = [
        sheets[start : start + _MAX_SHEETS_ACROSS]
        for sheets in files.values()
        for start in range(0, len(sheets), _MAX_SHEETS_ACROSS)
    ]
    parts = parts[: _MAX_DETAILED if len(parts) <= 2 * _MAX_DETAILED else 2]
    sections = [_detail(sheets, received, thumbnails, opening) for sheets in parts]
    if left_out := len(received.analyses) - sum(map(len, parts)):
        text = f"{left_out} more results are not shown in full. A CSV report lists every measure."
        sections.append(Section("Further results", [Paragraph(text)], folded=True))
    return sections


def _detail(
    results: Sequence[Result], received: Received, thumbnails: Thumbnails, opening: Opening
) -> Section:
    first, several = results[0], len(results) > 1
    name = _short(first.file, received) if first.file else str(first.sheet or "map")
    kind = first.kind.upper() if len(first.kind) <= 2 else first.kind.capitalize()
    blocks: list[Block] = []
    maps = result_panels(results)
    if maps and (several or first is not opening.shown_whole):
        blocks.append(Picture(f"{name} {first.kind} maps", maps, maps_caption(first, first.maps)))
    blocks += preferred_blocks(name, results, thumbnails)
    blocks += lesion_blocks(results)
    earliest = next(result for result in received.analyses if result.file == first.file)
    if first is earliest and first.file:
        blocks += response_blocks(name, first, received.data[first.file])
    if first is earliest and first.file and first.source.get("seed") is not None and not several:
        # The result stands without its file, which may have gone or changed.
        with suppress(CortexmapError):
            for features in _stored_maps(received.data[first.file]):
                blocks += development(name, features)
    if curves := result_curves(results):
        blocks.append(Picture(f"{name} {first.kind} curves", curves, CURVES_CAPTION))
    blocks += all_measures(results)
    for result in results:
        blocks += _text_tables(result, str(result.sheet) * several)
    # Without a map, as for wiring, the measures are what there is to see.
    folded = bool(maps or received.of_kind("claims", "groups"))
    return Section(f"{kind} in full: {name}", blocks, folded)


def _short(file: str, received: Received) -> str:
    """The file's name, with its folder only if another shares that."""
    name = Path(file).name
    return name if sum(Path(other).name == name for other in received.data) == 1 else file


def _stored_maps(file: DataFile) -> list[FeatureMap]:
    if not is_ours(file.find().path):
        return []
    return [data for data in file.read()[1].sheets.values() if isinstance(data, FeatureMap)]


def _unanalyzed(received: Received) -> list[Section]:
    analyzed = {result.file for result in received.results}
    maps = (record["file"] for record in received.files if record["kind"] == "map")
    files = [file for file in dict.fromkeys(maps) if file not in analyzed]
    sections = []
    for file in files[:_MAX_DETAILED]:
        name = _short(file, received)
        try:
            stored = _stored_maps(received.data[file])
        except CortexmapError as error:
            received.errors.append(storable(str(error)))
            continue
        blocks: list[Block] = []
        for features in stored:
            sheet = features.sheet
            previews = {key: Preview.of(sheet, values) for key, values in features.fields.items()}
            drawn = Result(kind="map", length_unit=sheet.length_unit, maps=previews)
            caption = "For its measures, pipe the map through cortexmap analyze v1."
            if all(key.startswith("difference_") for key in previews):
                caption = "The second map minus the first."
            blocks.append(Picture(name, result_panels([drawn]), caption))
            blocks += development(name, features)
        sections.append(Section(f"Map: {name}", blocks))
    if len(files) > _MAX_DETAILED:
        text = f"{len(files) - _MAX_DETAILED} more maps are not shown."
        sections.append(Section("Further maps", [Paragraph(text)]))
    return sections
