"""What a map shows: its values, its color scale and the marks that were found on it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core import Array, FeatureMap, Preview, Result, Sheet, Table, UsageError, kind_of
from ..core.display import listing, words
from ..core.fields import T_MAP
from ..core.preview import MAX_SIDE
from ..core.result import split_panel

Mapped = Result | FeatureMap
Limits = tuple[float, float]


@dataclass(frozen=True)
class MapView:
    """A map and what is drawn on it."""

    name: str
    title: str
    preview: Preview
    length_unit: str
    marks: Mapping[str, Table] = field(default_factory=dict)
    selectivity: Preview | None = None
    flat_scale: float = 1.0
    """On a flattened surface, the length of cortex in one length of the map, on average."""
    limits: Limits | None = None
    """Of the color scale. None for the map's own."""
    features: FeatureMap | None = None
    """The fields of which `preview` may be a thinned picture."""
    categories: Sequence[str] = ()
    """For a map of patches, in the order of their colors."""

    @property
    def is_thinned(self) -> bool:
        """Whether only a record's picture is at hand, and that has lost pixels."""
        is_field = self.name not in ("patches", "condition", "anatomy", "receptive_fields")
        return is_field and self.features is None and max(self.preview.values.shape) == MAX_SIDE

    def in_full(self) -> "MapView":
        """With every unit, where the fields are at hand."""
        name = {"polar": "orientation", "tangents": "orientation"}.get(self.name, self.name)
        name = T_MAP + self.categories[0] if self.categories else name
        if self.features is None or name not in self.features.fields:
            return self
        sheet, fields = self.features.sheet, self.features.fields
        if sheet.areas is not None and self.preview.dots is None and self.preview.values.size:
            return self  # A surface's picture fills the space between its vertices.
        weighted = name != self.name and "selectivity" in fields
        return replace(
            self,
            preview=whole_picture(sheet, kind_of(name).linear(fields[name])),
            selectivity=whole_picture(sheet, fields["selectivity"]) if weighted else None,
        )


def whole_picture(sheet: Sheet, values: Array) -> Preview:
    """Every unit: a pixel on a grid or a lattice, and otherwise a dot."""
    values = np.reshape(values, sheet.shape)
    values = np.where(sheet.mask & np.isfinite(values), values, np.nan).astype(np.float32)
    if sheet.is_grid:
        return Preview(values, sheet.extent, sheet.origin, sheet.seams)
    dots = np.array([sheet.x, sheet.y, values])[:, sheet.mask]
    start = dots[:2].min(axis=1, keepdims=True, initial=np.inf)
    gaps = [np.diff(np.unique(one)) for one in dots[:2]]
    if all(one.size for one in gaps):
        step = np.array([[one.min()] for one in gaps])
        exact = (dots[:2] - start) / step
        index = np.rint(exact)
        sides = index.max(axis=1, keepdims=True) + 1
        fits = sides.prod() <= 16 * dots.shape[1] and np.abs(exact - index).max() < 0.05
        if fits and np.unique(index, axis=1).shape == index.shape:
            image = np.full(sides[::-1, 0].astype(int), np.nan)
            image[tuple(index[::-1].astype(int))] = dots[2]
            bounds = np.hstack([start, start + sides * step]) - step / 2
            return Preview(image, tuple(bounds.ravel().tolist()), sheet.origin, sheet.seams)
    return Preview(np.empty((0, 0)), sheet.extent, sheet.origin, sheet.seams, dots)


def length_unit_of(data: Result | Sheet) -> str:
    """A network's sheet is counted in units, not in pixels."""
    if isinstance(data, Sheet):
        is_network = bool(data.seams or data.tiling or data.lateral_range)
    elif data.features and not data.source.get("name"):
        return length_unit_of(data.features.sheet)
    else:
        parameters = data.source.get("parameters") or {}
        is_network = "weights_sha256" in data.source or {"size", "stimuli"} <= parameters.keys()
    unit = data.length_unit or "px"
    return "units" if is_network and unit == "px" else unit


def map_title(name: str) -> str:
    return f"{name[2:]} (t)" if name.startswith(T_MAP) else words(name)


def views_of(result: Result) -> list[MapView]:
    """Every map of a result, with the marks of its panel."""
    return [
        _view(result, key, preview)
        for key, preview in result.maps.items()
        if not (
            key.endswith("selectivity") and key.replace("selectivity", "tangents") in result.maps
        )
    ]


def _view(result: Result, key: str, preview: Preview) -> MapView:
    panel, name = split_panel(result, key)
    prefix = panel and f"{panel}|"
    tables = {
        table_key.removeprefix(prefix): table
        for table_key, table in result.tables.items()
        if split_panel(result, table_key)[0] == panel and {"x", "y"} <= table.keys()
    }
    title = panel or map_title(name)
    if panel and name not in ("orientation", "tangents"):
        title = f"{panel}: {map_title(name)}"
    if (kind := kind_of(name)).in_octaves:
        preview = preview.changed(kind.linear)
    return MapView(
        name,
        title,
        preview,
        length_unit_of(result),
        _marks(name, tables),
        result.maps.get(f"{prefix}selectivity"),
        result.settings.get("flat_scale", 1.0),
        features=None if panel else result.features,
    )


def _marks(name: str, tables: dict[str, Table]) -> dict[str, Table]:
    if name.startswith(T_MAP) and "category" in tables.get("patch_outlines", ()):
        outlines = tables["patch_outlines"]
        own = outlines["category"].astype(str) == name[2:]
        return {"outlines": {key: column[own] for key, column in outlines.items()}}
    wanted = {
        "orientation": ("fractures", "arrows", "pinwheels"),
        "tangents": ("fractures", "pinwheels"),
        "direction": ("reversals", "pinwheels"),
        "ocular_dominance": ("pinwheels",),
    }.get(name, ())
    return {key: tables[key] for key in wanted if key in tables}


def as_result(data: Mapped) -> Result:
    if isinstance(data, FeatureMap):
        return Result(kind="map", length_unit=length_unit_of(data.sheet), features=data)
    if not isinstance(data, Result):
        raise UsageError(
            f"A map is drawn from a Result or a FeatureMap, not from a {type(data).__name__}. "
            "Analyze the data first, as with `analyze_v1()`."
        )
    return data


def view_of(data: Mapped, name: str | None, *, as_kind: str | None = None) -> MapView:
    """One field with every unit that is at hand. Left out, the first."""
    result = as_result(data)
    features = result.features
    names = list(dict.fromkeys([*result.maps, *(features.fields if features else ())]))
    name = name or next(iter(names), "")
    if name not in names:
        hint = "" if names else " With `topics=`, include 'maps'."
        raise UsageError(f"There is no map {name!r}. There are: {listing(names) or 'none'}.{hint}")
    preview = result.maps.get(name) or Preview(np.empty((0, 0)), (), "lower")
    view = _view(result, name, preview)
    return replace(view, name=as_kind or view.name).in_full()


def polar_view(orientation: MapView) -> MapView | None:
    """If the map has a selectivity."""
    if orientation.selectivity is None:
        return None
    marks = {name: table for name, table in orientation.marks.items() if name == "pinwheels"}
    return replace(orientation, name="polar", title="polar map", marks=marks)


def patch_view(result: Result) -> MapView | None:
    """If patches were looked for."""
    names = [name[2:] for name in result.maps if name.startswith(T_MAP)]
    outlines = result.tables.get("patch_outlines", {})
    if not names or not {"category", "line", "x", "y"} <= outlines.keys():
        return None
    view = _view(result, T_MAP + names[0], result.maps[T_MAP + names[0]])
    marks = {"patch_outlines": outlines}
    return replace(view, name="patches", title="patches", marks=marks, categories=names)


def limits_of(view: MapView) -> Limits:
    """The ends of the color scale. For a polar map, those of the brightness."""
    name, known = view.name, view.preview.known
    if view.limits:
        return view.limits
    if name == "polar" and view.selectivity is not None:
        known = view.selectivity.known
        # A few bright units must not leave the rest in the dark.
        return 0, (float(np.quantile(known, 0.99)) if known.size else 0) or 1
    if name == "tripartite":
        return -0.5, 2.5
    if period := kind_of(name.removeprefix("difference_")).period:
        return (-period / 2, period / 2) if name.startswith("difference_") else (0, period)
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
    if is_diverging(name) or kind_of(name).signed:
        reach = max(abs(low), abs(high)) or 1.0
        return -reach, reach
    return 0 if 0 < low < high / 20 else low, high


def is_diverging(name: str) -> bool:
    return name.startswith((T_MAP, "difference_")) or name == "receptive_fields"


def sharing_scales(views: Sequence[MapView]) -> list[MapView]:
    """Maps of one field get one color scale, and so do all t maps."""
    groups = [T_MAP if view.name.startswith(T_MAP) else view.name for view in views]
    ends: dict[str, list[float]] = {}
    for group, view in zip(groups, views, strict=True):
        ends.setdefault(group, []).extend(limits_of(view) if view.preview.known.size else ())
    return [
        replace(view, limits=(min(ends[group]), max(ends[group]))) if ends[group] else view
        for group, view in zip(groups, views, strict=True)
    ]


def shared_limits(data: Mapped | Iterable[Mapped], fields: str | Sequence[str]) -> Limits:
    """One color scale for maps that are to be compared, to give each as `limits=`.

    Parameters
    ----------
    data : Result, FeatureMap or a list of them
        The sheets.
    fields : str or list of str
        One field or several, or "polar" for the brightness of `polar_map`.

    Returns
    -------
    (float, float)
    """
    ends = [
        limits_of(
            view_of(one, "orientation", as_kind=name) if name == "polar" else view_of(one, name)
        )
        for one in ([data] if isinstance(data, Mapped) else data)
        for name in ([fields] if isinstance(fields, str) else fields)
    ]
    return float(np.min(ends)), float(np.max(ends))
