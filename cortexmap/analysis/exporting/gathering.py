"""Records sorted by their sheet, with the maps that they lack computed again."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import PurePath

import numpy as np

from ... import __version__
from ...core import CortexmapError, FeatureMap, Record, Result, SheetData, Table, UsageError, plain
from ...core.display import listing
from ...core.labels import label_columns
from ...core.result import table_from_record
from ...core.types import Progress, no_progress
from ...io import DataFile, PathLike
from ...io.contents import storable
from ...io.exporting import Part
from ...io.exporting.parts import Names
from ...io.reading import files_behind
from ...io.records import describe_error
from ..batteries import BATTERIES, analyze_as_suited
from ..files import DATA_KINDS, labeled, tasks_in


@dataclass
class _Place:
    """One sheet, or one pair of sheets that were compared."""

    file: DataFile | None = None
    sheet: str = ""
    other: str = ""
    results: list[Result] = field(default_factory=list)
    data: SheetData | None = None
    is_analyzed: bool = True


class Gathered:
    """What an export received. `errors` is complete once `parts` has ended."""

    def __init__(
        self,
        items: Sequence[Result | SheetData | Record],
        *,
        sheets: Sequence[str] = (),
        seed: int = 0,
    ) -> None:
        self.errors: list[str] = []
        self.inputs: list[PathLike] = []
        self._seed, self._sheets = seed, sheets
        self._places: dict[object, _Place] = {}
        self._summaries: list[Result] = []
        self._epochs: list[Record] = []
        self._unread: list[Record] = []
        # A file's sheets follow each other, and finding it means reading it all.
        self._read = lru_cache(2)(DataFile.read)
        for item in items:
            if isinstance(item, SheetData):
                self._places[id(item)] = _Place(data=item, is_analyzed=False)
                continue
            record = item if isinstance(item, dict) else replace(item, maps={}).to_record()
            self.inputs += files_behind(record)
            try:
                self._add(record, item.features if isinstance(item, Result) else None)
            except CortexmapError as error:
                self.errors.append(describe_error(record | {"message": error}))

    def _add(self, record: Record, features: FeatureMap | None) -> None:
        if record["kind"] == "error":
            self.errors.append(describe_error(record))
        elif record["kind"] == "epoch":
            self._epochs.append(record)
        elif record["kind"] in DATA_KINDS:
            self._unread.append(record)
        elif "measures" not in record:
            raise CortexmapError(f"A record of kind {record['kind']!r} holds nothing to export.")
        elif features is None and not record.get("file"):
            self._summaries.append(Result.from_record(record | {"maps": {}}))
        else:
            result = replace(Result.from_record(record | {"maps": {}}), features=features)
            file, second = DataFile.of(record) if result.file else None, _second_of(result)
            self.inputs += files_behind(second)
            key = (file.key, result.sheet, str(second)) if file else id(result)
            place = _Place(file, result.sheet or "", PurePath(second.get("file", "")).stem)
            self._places.setdefault(key, place).results.append(result)

    def parts(self, progress: Progress = no_progress) -> Iterator[Part]:
        """A lone sheet is at the top level. Several have a part each, before the top level."""
        places = self._chosen()
        top, measures, about = Part(), [], {}
        for done, (place, name) in enumerate(zip(places, _names(places), strict=True)):
            progress(done, len(places))
            part = Part(name) if places[1:] else top
            results = self._fill(part, place)
            rows = _measures(results)
            measures += [{"part": name, **row} for row in rows] if part.name else rows
            about[name] = _about(results) | {"fields": list(part.fields)} | _scale(part)
            if part.name and (results or part.fields):
                part.tables["measures"] = _table(rows)
                yield part
        if not (
            self._summaries
            or self._epochs
            or measures
            or any(one["fields"] for one in about.values())
        ):
            raise CortexmapError(" ".join(["There is nothing to export.", *self.errors[:1]]))
        _add_tables(top, self._summaries)
        top.tables["measures"] = _table(measures + _measures(self._summaries))
        top.tables["epochs"] = _table([_numbers(one) for one in self._epochs])
        top.about = {"cortexmap": __version__, "complete": not self.errors, "errors": self.errors}
        top.about |= {"parts": about} | _about(self._summaries)
        yield top

    def features(self) -> FeatureMap | None:
        """Those of the first result. None if its file has gone, or now gives other numbers."""
        for place in self._places.values():
            with suppress(CortexmapError):
                return self._computed_again(place.results[0], place)
        return None

    def _chosen(self) -> list[_Place]:
        """With the sheets of the files that came without an analysis."""
        analyzed = {
            place.file.path
            for place in self._places.values()
            if place.file and any(one.kind in BATTERIES for one in place.results)
        }
        for task in tasks_in(self._unread):
            if task.file.path in analyzed:
                continue
            try:
                file, contents = self._read(task.file)
            except CortexmapError as error:
                self.errors.append(describe_error({"file": task.file.name, "message": error}))
                continue
            for name in contents.sheets:
                place = self._places.setdefault((file.key, name, "{}"), _Place(task.file, name))
                place.is_analyzed = False
        places = list(self._places.values())
        for place in places:
            # These name a file of maps, and hold none.
            if place.results and {one.kind for one in place.results} <= {"comparison", "fit"}:
                place.is_analyzed = False
        present = dict.fromkeys(place.sheet for place in places)
        if missing := [name for name in self._sheets if name not in present]:
            raise UsageError(f"There is no sheet {missing[0]!r}. Choose from {listing(present)}.")
        return [place for place in places if not self._sheets or place.sheet in self._sheets]

    def _fill(self, part: Part, place: _Place) -> list[Result]:
        """A failure costs the maps that it concerns, and no table that arrived."""
        results = list(place.results)
        try:
            if not place.is_analyzed:
                results = [*self._analyzed(part, place), *results]
            for result in results:
                _add_fields(part, result.features or self._computed_again(result, place))
        except CortexmapError as error:
            where = {"file": place.file and place.file.name, "sheet": place.sheet}
            self.errors.append(describe_error(where | {"message": error}))
        _add_tables(part, results)
        return results

    def _analyzed(self, part: Part, place: _Place) -> list[Result]:
        data = place.data or self._data(place)
        if isinstance(data, FeatureMap):
            _add_fields(part, data)
            if not any(BATTERIES[name].applies_to(data) for name in BATTERIES):
                return []
        results = analyze_as_suited(data, seed=self._seed)
        if place.file is None:
            return results
        return [labeled(one, *self._read(place.file), place.sheet) for one in results]

    def _data(self, place: _Place) -> SheetData:
        assert place.file is not None
        sheets = self._read(place.file)[1].sheets
        if place.sheet not in sheets:
            raise CortexmapError(f"There is no sheet {place.sheet!r}.")
        return sheets[place.sheet]

    def _computed_again(self, result: Result, place: _Place) -> FeatureMap | None:
        """The same analysis, which must give the same numbers."""
        seed, call = result.settings.get("seed", 0), result.settings.get("call", {})
        if result.kind in BATTERIES and place.is_analyzed:
            options = {"topics": call.get("topics"), **call.get("options", {})}
            again = BATTERIES[result.kind](self._data(place), seed=seed, **options)
        elif second := _second_of(result):
            again = self._compared_again(result, place, second)
        else:
            return None
        for name, measure in result.measures.items():
            was, now = measure.value, getattr(again.measures.get(name), "value", None)
            if was != now and not (
                was and now and math.isclose(was, now, rel_tol=1e-3, abs_tol=1e-5)
            ):
                raise CortexmapError(
                    f"Its maps are left out, as they would not be those of the record: {name} was "
                    f"{was}, and is now {now}. Analyze the file again, or export the file itself."
                )
        return again.features

    def _compared_again(self, result: Result, place: _Place, second: Record) -> Result:
        from ..comparison.recordings.sheets import compare_sheets

        settings, seed = result.settings["similarity"], result.settings["seed"]
        both = self._data(place), self._data(_Place(DataFile.of(second), second["sheet"]))
        # Two maps of one field each meet whatever those are called, and then none can be named.
        with suppress(UsageError):
            return compare_sheets(*both, settings["align"], settings["fields"], seed)
        return compare_sheets(*both, settings["align"], (), seed)


def _second_of(result: Result) -> Record:
    """The other file of `compare_maps`."""
    return dict(result.settings.get("similarity", {}).get("with", {}))


def _names(places: Sequence[_Place]) -> list[str]:
    """The shortest of the file, its folder and the sheet that tells the places apart."""
    paths = {place.file.path for place in places if place.file}
    stems = Counter(path.stem for path in paths)
    sheets = {place.sheet for place in places}
    names, free = [], Names(str, {})
    for place in places:
        words = [place.sheet * (len(sheets) > 1), place.other and f"with_{place.other}"]
        if place.file and (len(paths) > 1 or not words[0]):
            path = place.file.path
            words = [path.parent.name * (stems[path.stem] > 1), path.stem, *words]
        name = storable("_".join(filter(None, words))) or "sheet"
        names.append(free(name))
    return names


def _add_fields(part: Part, features: FeatureMap | None) -> None:
    """A second analysis of the sheet adds the fields that differ, under longer names."""
    if features is None:
        return
    part.sheet = part.sheet or features.sheet
    for name, values in features.fields.items():
        while name in part.fields and not np.array_equal(part.fields[name], values, equal_nan=True):
            name = f"{name}_2"
        part.fields[name] = values


def _add_tables(part: Part, results: Sequence[Result]) -> None:
    for result in results:
        labels = label_columns(result.source)
        for name, table in result.tables.items():
            while name in part.tables or name in ("measures", "epochs"):
                name = f"{result.kind}_{name}"
            rows = len(next(iter(table.values()), ()))
            part.tables[name] = table | {key: np.full(rows, text) for key, text in labels.items()}


def _measures(results: Sequence[Result]) -> list[Record]:
    return [
        {"kind": one.kind, "file": one.file or "", "sheet": one.sheet or "", "measure": name}
        | vars(measure)
        | {"label": measure.label or "", "reason": measure.reason or ""}
        | label_columns(one.source)
        for one in results
        for name, measure in one.measures.items()
    ]


def _numbers(epoch: Record) -> Record:
    kept = {
        key: item for key, item in epoch.items() if isinstance(item, int | float) or key == "file"
    }
    return kept | label_columns(epoch.get("source"))


def _table(rows: Sequence[Record]) -> Table:
    names = dict.fromkeys(name for row in rows for name in row)
    return table_from_record({name: plain([row.get(name) for row in rows]) for name in names})


def _about(results: Sequence[Result]) -> Record:
    keys = ("kind", "file", "sheet", "length_unit", "labels", "source", "settings", "notes")
    return {"results": [{key: getattr(one, key) for key in keys} for one in results]}


def _scale(part: Part) -> Record:
    geometry = part.geometry()
    return {
        key: geometry[key] for key in ("pixel_size", "length_unit", "origin") if key in geometry
    }
