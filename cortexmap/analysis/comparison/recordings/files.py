"""Which files and sheets meet, and their differences as a file."""

from collections.abc import Sequence

from ....core import CortexmapError, Record, Result, UsageError
from ....core.display import listing
from ....io import Contents, DataFile, Destination, Provenance, write
from ....io.reading import data_record
from ...files import labeled, tasks_in
from ..groups.members import Member, PairBy, partners, seed_of
from .sheets import compare_sheets, with_second_file


def pairs_of(
    first: Sequence[Record], second: Sequence[Record], by: PairBy | None = None
) -> list[tuple[DataFile, DataFile]]:
    """The files that two sets of records name. A lone file meets each of the other set."""
    named = [[record for record in records if record.get("file")] for records in (first, second)]
    ones, others = ([task.file for task in tasks_in(records)] for records in named)
    if not (ones and others):
        failures = [str(one["message"]) for one in (*first, *second) if one["kind"] == "error"]
        raise CortexmapError(" ".join(["Each side needs a file of maps or responses.", *failures]))
    if min(len(ones), len(others)) == 1:
        return [(one, other) for one in ones for other in others]
    order = partners(list(map(_member, ones)), list(map(_member, others)), by)
    return [(one, others[index]) for one, index in zip(ones, order, strict=True)]


def _member(file: DataFile) -> Member:
    return Member(file.name, seed=seed_of(file.read()[1].provenance.to_record()))


def compare_files(
    first: DataFile,
    second: DataFile,
    *,
    sheets: Sequence[str] = (),
    align: bool = False,
    fields: Sequence[str] = (),
    seed: int = 0,
) -> list[Result]:
    """`compare_maps` for each sheet of two files. Sheets meet by name, unless each has only one."""
    (first, ones), (second, others) = first.read(), second.read()
    names = [[one for one in file.sheets if not sheets or one in sheets] for file in (ones, others)]
    met = [(name, name) for name in names[0] if name in names[1]]
    if len(names[0]) == len(names[1]) == 1:
        met = list(zip(*names, strict=True))
    if not met or set(sheets) - {*names[0], *names[1]}:
        raise UsageError(
            f"{first.name} has the sheets {listing(ones.sheets)}, and {second.name} has "
            f"{listing(others.sheets)}. Choose those that both have, or one of each, in `sheets=`."
        )
    alone = [name for name in (*names[0], *names[1]) if not any(name in two for two in met)]
    results = []
    for one, other in met:
        result = compare_sheets(ones.sheets[one], others.sheets[other], align, fields, seed)
        result.notes += [f"Left out, as only one file has them: {listing(alone)}."] * bool(alone)
        results.append(with_second_file(labeled(result, first, ones, one), second, other))
    return results


def write_differences(results: Sequence[Result], destination: Destination) -> Record:
    """One map for each sheet of one pair of files. Gives the record that names the file."""
    sheets = {str(one.sheet): one.features for one in results if one.features}
    settings = results[0].settings["similarity"]
    parameters = {"first": results[0].file, "second": settings["with"]["file"]}
    provenance = Provenance("difference", parameters | {"align": settings["align"]})
    return data_record(write(destination, sheets, provenance), Contents(dict(sheets), provenance))
