"""A row of the table of differences: one measure of one sheet, in both groups."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....core import Array, CortexmapError, Measure, UsageError, wrapped
from ....core.display import listing
from ....measures.two_samples import ALPHA, Difference, Scale
from .members import Member

PRIMARY = {
    "v1": (
        "column_spacing",
        "pinwheel_density",
        "od_spacing",
        "orientation_smoothness",
        "circular_variance",
    ),
    "it": ("patch_count", "patch_area", "selective_share", "neighbor_correlation"),
    "wiring": ("weight_length", "activity_length"),
    "robustness": ("clean_accuracy", "robust_accuracy"),
    "similarity": ("map_similarity",),
}
"""By the kind of result, what is tested unless the user chooses."""
_DIRECTIONS = ("band_direction",)
"""The endings of measures that repeat every 180°."""
_AT_MOST_ONE = ("accuracy", "correlation", "share", "similarity", "smoothness", "circular_variance")
"""The endings of measures that cannot exceed 1."""
_SIGNED = ("correlation", "similarity", "smoothness", *_DIRECTIONS)
"""The endings of measures that are not bounded by 0, even where all values are positive."""
COLUMNS = (
    *("sheet", "measure", "first", "second", "difference", "low", "high", "p"),
    *("n_first", "n_second", "unit", "role", "left_out"),
)


@dataclass(frozen=True)
class Row:
    """One measure of one sheet."""

    sheet: str
    name: str
    unit: str
    members: tuple[list[Member], list[Member]]
    paired: bool
    is_chosen: bool

    @cached_property
    def values(self) -> list[Array]:
        """For each member of each group; NaN without a value, or without a partner's."""
        values = [np.array([_value(one, self.name) for one in group]) for group in self.members]
        if self.paired:
            values = [np.where(np.isfinite(sum(values)), one, np.nan) for one in values]
        return _unwrapped(values, self.paired) if self.name.endswith(_DIRECTIONS) else values

    @cached_property
    def samples(self) -> list[Array]:
        return [values[np.isfinite(values)] for values in self.values]

    @property
    def means(self) -> list[float]:
        return [float(sample.mean()) if sample.size else np.nan for sample in self.samples]

    @cached_property
    def difference(self) -> Difference | None:
        """None if there is no scatter to judge it by."""
        if min(sample.size for sample in self.samples) < 2:
            return None
        test = Difference.paired if self.paired else Difference.unpaired
        difference = test(self.samples[0], self.samples[1], self._scale())
        return difference if difference.margin() > 1e-10 * np.abs(self.means).max() else None

    def interval(self, tests: int) -> tuple[float, float]:
        """Those of the tested rows hold all together, so that they agree with the corrected p."""
        if self.difference is None:
            return np.nan, np.nan
        low, high = self.difference.interval(ALPHA / (tests if self.is_chosen else 1))
        return float(low), float(high)

    def p(self, tests: int) -> float:
        return float(self.difference.p(tests)) if self.is_chosen and self.difference else np.nan

    def detectable(self, tests: int) -> float:
        """The margin, in standard deviations, if each sample scatters by one."""
        samples = [np.arange(one.size) / np.arange(one.size).std(ddof=1) for one in self.samples]
        if self.paired:
            return float(Difference.paired(0 * samples[0], samples[1]).margin(ALPHA / tests))
        return float(Difference.unpaired(*samples).margin(ALPHA / tests))

    def cells(self, tests: int) -> tuple[object, ...]:
        a, b = self.means
        role = "described" if not self.is_chosen else "tested" if self.difference else "untestable"
        left_out = ", ".join(member.name for member in self._left_out())
        numbers = a, b, b - a, *self.interval(tests), self.p(tests), *map(len, self.samples)
        return self.sheet, self.name, *numbers, self.unit, role, left_out

    def dots(self, names: Sequence[str]) -> list[tuple[object, ...]]:
        return [
            (self.sheet, self.name, name, member.name, value)
            for name, members, values in zip(names, self.members, self.values, strict=True)
            for member, value in zip(members, values, strict=True)
            if np.isfinite(value)
        ]

    def omissions(self) -> list[str]:
        reasons: dict[str, list[str]] = {}
        for member in self._left_out():
            measure = member.results[0].measures.get(self.name, Measure.withheld("it is missing"))
            reason = (
                "the partner has no value" if _measures([member], self.name) else measure.reason
            )
            reasons.setdefault(str(reason).rstrip("."), []).append(member.name)
        return [
            f"{self.sheet}: {self.name} leaves out {listing(names)}, as {reason}."
            for reason, names in reasons.items()
        ]

    def _scale(self) -> Scale:
        found = _measures([*self.members[0], *self.members[1]], self.name)
        name, values = self.name.split(":")[0], np.concatenate(self.samples)
        return Scale(
            is_count=all(isinstance(measure.value, int | np.integer) for measure in found),
            least=0 if values.min() >= 0 and not name.endswith(_SIGNED) else -np.inf,
            most=1 if values.max() <= 1 and name.endswith(_AT_MOST_ONE) else np.inf,
        )

    def _left_out(self) -> list[Member]:
        every = zip([*self.members[0], *self.members[1]], np.concatenate(self.values), strict=True)
        return [member for member, value in every if np.isnan(value)]


def rows_of(
    met: dict[str, tuple[list[Member], list[Member]]],
    chosen: Sequence[str],
    paired: bool,
    notes: list[str],
) -> list[Row]:
    """The chosen measures first."""
    rows = []
    known: dict[str, None] = {}
    for sheet, members in met.items():
        everyone = [*members[0], *members[1]]
        results = [result for member in everyone for result in member.results]
        names = dict.fromkeys(name for result in results for name in result.measures)
        known |= names
        wanted, mixed = chosen or PRIMARY.get(results[0].kind, ()), []
        for name in dict.fromkeys(chosen or [*wanted, *names]):
            units = {measure.unit for measure in _measures(everyone, name)}
            if len(units) > 1:
                mixed.append(name)
            elif units or (chosen and name in names):
                rows.append(Row(sheet, name, "".join(units), members, paired, name in wanted))
        if mixed:
            scales = sorted({str(result.length_unit) for result in results})
            notes.append(
                f"{sheet}: left out, as the files' units differ ({', '.join(scales)}): "
                f"{listing(mixed)}. Import every file with its `pixel_size=`."
            )
    for name in chosen:
        if name not in known:
            close = difflib.get_close_matches(name, known) or known
            raise UsageError(f"No result has a measure {name!r}. There are {listing(close)}.")
    if not any(all(map(len, row.samples)) for row in rows):
        reasons = [*notes, *(note for row in rows[:1] for note in row.omissions())]
        what = " or ".join(chosen) or "any measure"
        raise CortexmapError(
            " ".join([f"The groups do not both have a value of {what}.", *reasons])
        )
    return sorted(rows, key=lambda row: not row.is_chosen)


def _measures(members: Sequence[Member], name: str) -> list[Measure]:
    found = (result.measures.get(name) for member in members for result in member.results)
    return [measure for measure in found if measure and measure.value is not None]


def _value(member: Member, name: str) -> float:
    values = np.array([measure.value for measure in _measures([member], name)], float)
    if not values.size:
        return np.nan
    return _mean_direction(values) if name.endswith(_DIRECTIONS) else float(values.mean())


def _mean_direction(degrees: Array) -> float:
    return float(np.angle(np.nansum(np.exp(2j * np.radians(degrees))), deg=True) / 2 % 180)


def _unwrapped(groups: Sequence[Array], paired: bool) -> list[Array]:
    """Directions moved by half turns, so that 179° and 1° lie 2° apart, within groups or across."""
    first, second = groups
    one, other = np.unwrap([_mean_direction(first), _mean_direction(second)], period=180)
    first = one + wrapped(first - one, 180)
    around = first if paired else other
    return [first, around + wrapped(second - around, 180)]
