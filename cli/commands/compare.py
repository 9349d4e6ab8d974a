"""`cortexmap compare`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..options import Files, Force, Jobs, Json, Scheduler, Seed, Sheets, given, new_app, split_names

if TYPE_CHECKING:
    from cortexmap.core import Record
    from cortexmap.io import DataFile, Destination

    from ..pipes import Printer

app = new_app()

_GROUPS, _MAPS = "Two groups", "Two recordings of one place"
_BRAIN = "A network against brain maps"


def _option(panel: str, text: str, *flags: str, **more: Any) -> Any:
    more.setdefault("show_default", False)
    return typer.Option(*flags, help=text, rich_help_panel=panel, **more)


Against = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME,...",
        help="Models, species, or files and folders of your own maps. 'models' is all of them. "
        "For an IT sheet, files and folders of brain maps.",
        show_default="every model and species",
    ),
]
Versus = Annotated[
    list[str] | None,
    _option(_GROUPS, "The second group: files, folders or saved records.", metavar="FILE,..."),
]
Paired = Annotated[bool, _option(_GROUPS, "Each animal is in both groups.", "--paired")]
PairBy = Annotated[
    Literal["name", "seed", "order"] | None,
    _option(_GROUPS, "How partners are found.", show_default="names and seeds"),
]
Measures = Annotated[
    str | None,
    _option(_GROUPS, "Test these.", metavar="A,B", show_default="a few primary ones"),
]
Names = Annotated[
    str | None,
    _option(_GROUPS, "What the groups are called.", metavar="A,B", show_default="their folders"),
]
SheetsAre = Annotated[
    Literal["layers", "animals", "fields"] | None,
    _option(
        _GROUPS,
        "A file's sheets are compared one by one, or are each an animal, or are averaged.",
        show_default="layers",
    ),
]
With = Annotated[
    list[str] | None,
    _option(_MAPS, "The second recording. Many are paired by name.", "--with", metavar="FILE,..."),
]
Align = Annotated[bool, _option(_MAPS, "Shift and turn the second to fit first.", "--align")]
Fields = Annotated[
    str | None,
    _option(_MAPS, "Such as orientation or t:faces.", metavar="A,B", show_default="all shared"),
]
Output = Annotated[Path | None, _option(_MAPS, "Write the difference maps.", "--output", "-o")]
Resolution = Annotated[
    str | None,
    _option(
        _BRAIN,
        "The brain maps' voxel size and smoothing, added in squares. A surface needs it.",
        metavar="3mm",
        show_default="a slice's voxels",
    ),
]
SheetSize = Annotated[
    str | None,
    _option(
        _BRAIN,
        "The side that the network's sheet stands for.",
        metavar="70mm",
        show_default="its own, or the brain's",
    ),
]
Threshold = Annotated[
    float | None, _option(_BRAIN, "The t above which the brain is selective.", show_default="4")
]


@app.command("compare")
def compare(
    files: Files = None,
    against: Against = None,
    versus: Versus = None,
    paired: Paired = False,
    pair_by: PairBy = None,
    measures: Measures = None,
    names: Names = None,
    sheets_are: SheetsAre = None,
    others: With = None,
    align: Align = False,
    fields: Fields = None,
    output: Output = None,
    force: Force = False,
    resolution: Resolution = None,
    sheet_size: SheetSize = None,
    threshold: Threshold = None,
    sheets: Sheets = None,
    seed: Seed = 0,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Set maps against models, animals or each other.

    Ranks the models by how like their maps each sheet is, and says which it rules out and why.
    With --versus it tests whether two groups differ, and with --with whether one map changed.
    Records that arrive are passed on.
    """
    from cortexmap.analysis.comparison.brain import are_brains
    from cortexmap.core import UsageError
    from cortexmap.io import Destination

    from ..pipes import Printer

    if sum(map(bool, (against, versus, others))) > 1:
        raise UsageError(
            "--against ranks models, --versus compares two groups, and --with two recordings. "
            "Give only one."
        )
    of_groups = {"paired": paired, "measures": measures, "names": names, "sheets-are": sheets_are}
    brains = _items(against) if against and are_brains(_items(against)) else []
    of_brains = {"resolution": resolution, "sheet_size": sheet_size, "threshold": threshold}
    for mode, is_on, options in (
        ("--against BRAIN_MAPS", brains, of_brains),
        ("--versus", versus, of_groups),
        ("--with", others, {"align": align, "fields": fields, "output": output}),
        ("--versus or --with", versus or others, {"pair-by": pair_by}),
    ):
        if not is_on and (stray := [name for name, value in options.items() if value]):
            raise UsageError(
                f"`{stray[0].replace('-', '_')}=` is an option of {mode}, which was not given."
            )
    printer, workers = Printer(as_json), {"jobs": jobs, "scheduler": scheduler}
    shared: dict[str, Any] = {"sheets": split_names(sheets), "seed": seed}
    if versus:
        arguments = files or [], [Path(item) for item in _items(versus)]
        chosen = {"measures": split_names(measures), "sheets_are": sheets_are or "layers"}
        chosen |= {"names": split_names(names) or _names_of(arguments)}
        _groups(arguments, printer, workers | shared, paired=paired, pair_by=pair_by, **chosen)
    elif others:
        arguments = files or [], [Path(item) for item in _items(others)]
        destination = Destination.choose(output, "", force=force) if output else None
        shared |= {"align": align, "fields": split_names(fields)}
        _recordings(arguments, printer, workers, pair_by, destination, **shared)
    elif brains:
        _brains(files or [], brains, given(of_brains), printer, workers, **shared)
    else:
        _ranking(files or [], _items(against or []), printer, workers, **shared)
    printer.finish()


def _items(options: Sequence[str]) -> list[str]:
    """A path may hold a comma."""
    lists = ([text] if Path(text).exists() else split_names(text) for text in options)
    return [item for items in lists for item in items]


def pass_on(records: "Sequence[Record]", printer: "Printer", *, more: bool) -> None:
    """A terminal gets only the errors, as the rest would bury the comparison."""
    kept = (record for record in records if printer.as_json or record["kind"] == "error")
    printer.print([record for record in kept if record["kind"] != "file"], more=more)


def _ranking(
    paths: Sequence[Path],
    against: Sequence[str],
    printer: "Printer",
    workers: dict[str, Any],
    *,
    sheets: Sequence[str],
    seed: int,
) -> None:
    from cortexmap.analysis import comparison
    from cortexmap.analysis.files import DATA_KINDS, tasks_in
    from cortexmap.core import CortexmapError

    from ..pipes import print_tasks, read_inputs

    references = comparison.load_references(against)
    inputs = read_inputs(paths)
    mapped = [record for record in inputs.records if record["kind"] in (*DATA_KINDS, "v1")]
    tasks = tasks_in(mapped, sheets=sheets, building_on="v1")
    pass_on(inputs.records, printer, more=bool(tasks) or inputs.cut_short)
    if not tasks and not printer.failed:
        kinds = ", ".join(dict.fromkeys(record["kind"] for record in inputs.records))
        raise CortexmapError(
            f"Only {kinds} records arrived, and models are compared with V1 maps. "
            "To compare two groups of analyses, give the second with --versus. To compare an IT "
            "sheet with the brain, give imported maps in --against."
        )
    work = partial(comparison.compare, against=references, seed=seed)
    print_tasks(work, tasks, printer, description="Comparing", more=inputs.cut_short, **workers)


def _brains(
    paths: Sequence[Path],
    brains: Sequence[str],
    options: dict[str, Any],
    printer: "Printer",
    workers: dict[str, Any],
    *,
    sheets: Sequence[str],
    seed: int,
) -> None:
    from cortexmap.analysis.comparison.brain import BrainOptions
    from cortexmap.analysis.files import tasks_in

    from ..pipes import print_tasks, read_inputs

    BrainOptions(**options)
    inputs = read_inputs(paths)
    named = [record for record in inputs.records if record.get("file")]
    tasks = tasks_in(named, sheets=sheets, building_on="it")
    pass_on(inputs.records, printer, more=bool(tasks) or inputs.cut_short)
    places = [Path(item).absolute() for item in brains]
    work = partial(_against_brains, brain=places, seed=seed, **options)
    print_tasks(work, tasks, printer, description="Comparing", more=inputs.cut_short, **workers)


def _against_brains(data: Any, *, analysis: object = None, **options: Any) -> Any:
    """An earlier `analysis` only chooses the sheet: its t maps are of another resolution."""
    from cortexmap.analysis.comparison import compare_to_brain

    return compare_to_brain(data, **options)


def _names_of(arguments: Sequence[Sequence[Path]]) -> list[str]:
    """Two groups that are each one folder or one file go by those names."""
    places = [paths[0].resolve() for paths in arguments if len(paths) == 1 and paths[0].exists()]
    names = [place.name if place.is_dir() else place.stem for place in places]
    return names if len(set(names)) == 2 and not any(map(Path.is_fifo, places)) else []


def _groups(
    arguments: Sequence[Sequence[Path]], printer: "Printer", shared: dict[str, Any], **options: Any
) -> None:
    from cortexmap.analysis.comparison import compare_groups
    from cortexmap.analysis.files import with_analyses
    from cortexmap.core import Result
    from cortexmap.core.differences import readable_differences

    from ..pipes import read_inputs

    inputs, groups, failed = [read_inputs(paths) for paths in arguments], [], []
    for group in inputs:
        records = with_analyses(group.records, **shared)
        pass_on(records, printer, more=True)
        groups.append([Result.from_record(record) for record in records if "measures" in record])
        failed += [str(record["file"]) for record in records if record["kind"] == "error"]
    result = compare_groups(*groups, sheets=shared["sheets"], **options)
    if failed:
        result.notes.append(f"Left out, as they failed: {', '.join(dict.fromkeys(failed))}.")
    if not printer.as_json:
        result = replace(result, tables=readable_differences(result, mean="{} "))
        # The notes name those of the tested rows, with the reasons.
        for table in result.tables.values():
            table.pop("left out", None)
    printer.print([result.to_record()], more=any(group.cut_short for group in inputs))


def _recordings(
    arguments: Sequence[Sequence[Path]],
    printer: "Printer",
    workers: dict[str, Any],
    pair_by: Any,
    destination: "Destination | None",
    **options: Any,
) -> None:
    from cortexmap.analysis.comparison.recordings.files import pairs_of
    from cortexmap.core import UsageError

    from ..pipes import print_runs, read_inputs

    inputs = [read_inputs(paths) for paths in arguments]
    pairs = pairs_of(inputs[0].records, inputs[1].records, pair_by)
    if destination and len(pairs) > 1:
        raise UsageError(f"-o takes the differences of one pair, and there are {len(pairs)}.")
    for group in inputs:
        pass_on(group.records, printer, more=True)
    print_runs(
        partial(_compare_pair, destination=destination, **options),
        pairs,
        printer,
        name_of=lambda pair: pair[0].name,
        description="Comparing",
        more=any(group.cut_short for group in inputs),
        **workers,
    )


def _compare_pair(
    pair: "tuple[DataFile, DataFile]", *, destination: "Destination | None", **options: Any
) -> "list[Record]":
    from cortexmap.analysis.comparison.recordings.files import compare_files, write_differences

    if destination:
        destination.spare(file.path for file in pair)
    results = compare_files(*pair, **options)
    written = [write_differences(results, destination)] if destination else []
    return [*(result.to_record() for result in results), *written]
