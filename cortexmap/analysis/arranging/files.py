"""Arranging every sheet of a file, with an account of how."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core import CortexmapError, Responses, UsageError
from ...core.display import listing
from ...io import Contents, DataFile, Destination, PathLike, Provenance, as_destination, read, write
from ...io.hdf5 import is_ours
from .sheets import Options, arrange


def arrange_file(
    path: PathLike | DataFile,
    output: PathLike | Destination,
    *,
    by: PathLike | DataFile | None = None,
    sheets: Sequence[str] = (),
    force: bool = False,
    resume: bool = False,
    **options: Any,
) -> Path:
    """`arrange` each sheet of a file of responses, and write them to another.

    Parameters
    ----------
    path : path
        A cortexmap file, or a lab's file that needs no import options.
    output : path
        The HDF5 file.
    by : path, optional
        The same sheets' responses to other stimuli.
    sheets : sequence of str
        Their names. Left out, all of them.
    force : bool
        Replace `output` if it exists.
    resume : bool
        Keep `output` if it was made from the same data with the same options.
    **options
        `method`, `size`, `smoothing` and `seed`, as for `arrange`.

    Returns
    -------
    Path
        The file that was written.
    """
    settings = Options(**options)
    file, measured = _opened(path)
    other, learning = (None, None) if by is None else _opened(by)
    names = ([sheets] if isinstance(sheets, str) else list(sheets)) or list(measured.sheets)
    if unknown := [name for name in names if name not in measured.sheets]:
        raise UsageError(
            f"There is no sheet {unknown[0]!r}. Choose from {listing(measured.sheets)}."
        )
    provenance = _provenance(measured.provenance, learning, settings)
    place = output.path if isinstance(output, Destination) else Path(output)
    provenance.parameters["arranged_from"] = [one.fingerprint for one in (file, other) if one]
    if resume and place.is_file() and is_ours(place) and _holds(read(place), provenance, names):
        return place
    destination = as_destination(output, force, [one.path for one in (file, other) if one])
    counterparts = _counterparts(learning, measured, names) if learning else {}
    arranged = {
        name: arrange(measured.sheets[name], by=counterparts.get(name), **settings.model_dump())
        for name in names
    }
    return write(destination, arranged, provenance)


def _opened(path: PathLike | DataFile) -> tuple[DataFile, Contents]:
    file, contents = (path if isinstance(path, DataFile) else DataFile.named(path)).read()
    if not any(isinstance(data, Responses) for data in contents.sheets.values()):
        raise CortexmapError(
            f"{file.name} holds maps, and `arrange()` needs responses, such as `extract()` writes."
        )
    return file, contents


def _holds(contents: Contents, provenance: Provenance, names: list[str]) -> bool:
    same_run = contents.provenance.to_record() == provenance.to_record()
    return same_run and set(contents.sheets) == set(names)


def _provenance(source: Provenance, learning: Contents | None, options: Options) -> Provenance:
    used, by = options.in_full(), "half of the stimuli"
    if learning:
        by = learning.provenance.parameters.get("stimuli", learning.provenance.name)
    added = {"size": used.size, "smoothing": used.smoothing, "by": by, "source_seed": source.seed}
    parameters = {f"arranged_{name}": item for name, item in added.items() if item is not None}
    now = Provenance()
    return replace(
        source,
        name=f"{source.name} ({options.method})".strip(),
        parameters={**source.parameters, "arrangement": options.method, **parameters},
        seed=options.seed,
        labels=source.labels and source.labels | {"arrangement": options.method},
        command=now.command,
        versions=now.versions,
    )


def _counterparts(learning: Contents, measured: Contents, names: list[str]) -> dict[str, Any]:
    """The sheet of `learning` for each name, provided that one network gave both files."""
    one, other = (_network_of(contents.provenance) for contents in (learning, measured))
    if one and other and one != other:
        raise CortexmapError(
            f"`by=` comes from {learning.provenance.name}, with other weights or options than the "
            f"responses of {measured.provenance.name}. Record both from one network."
        )
    if _arrangement_of(learning.provenance) != _arrangement_of(measured.provenance):
        raise CortexmapError(
            "`by=` or the responses were arranged already, so their units are not in one order. "
            "Give both as they were recorded."
        )
    # The name of an imported file's only sheet says nothing.
    is_imported = any("inferred" in one.provenance.parameters for one in (learning, measured))
    if len(learning.sheets) == len(measured.sheets) == 1 and is_imported:
        return dict(zip(names, learning.sheets.values(), strict=False))
    if missing := [name for name in names if name not in learning.sheets]:
        raise CortexmapError(
            f"`by=` has no sheet {missing[0]!r}, only {listing(learning.sheets)}. Record it there "
            "too, or choose with `sheets=`."
        )
    return learning.sheets


def _arrangement_of(source: Provenance) -> tuple[object, ...] | None:
    """Equal for two files whose units `arrange` put in one order."""
    if "arrangement" not in source.parameters:
        return None
    keys = "arrangement", "arranged_size", "arranged_smoothing"
    # The last fingerprint is that of the file that was learned from.
    learned = source.parameters.get("arranged_from", [])[-1:]
    return *map(source.parameters.get, keys), learned, source.seed


def _network_of(source: Provenance) -> tuple[object, ...] | None:
    """What tells a network's units from another's. None for data that name no network."""
    untrained, unpooled = (bool(source.parameters.get(name)) for name in ("untrained", "unpooled"))
    if untrained:
        return source.name, source.seed, unpooled
    return (source.weights_sha256, unpooled) if source.weights_sha256 else None
