"""The table that says what each stimulus was."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ....core import Array, CortexmapError, Table, UsageError
from ..formats import opened
from ..motion import bar_and_motion, crossed, says_direction
from ..names import LABELS, find, label_by_name, named
from ..options import ImportOptions
from ..scales import frequencies, stimulus_angles
from ..variables import Roles, Variable, listing

_FIXED = (*LABELS, "direction", "blank", "contrast", "run", "block")
_QUANTITIES = ("phase", "color", "eye", "contrast", "direction")
"""Columns that the measures read as numbers, however they were typed."""


def listed_stimuli(variables: Sequence[Variable], options: ImportOptions) -> list[Variable]:
    """The data file's own lists, struct or sheet that `stimuli=` names, if it names no file."""
    if options.stimuli is None or options.stimuli.exists():
        return []
    text = options.stimuli.as_posix()
    if group := [item for item in variables if item.group == text and item.size > 1]:
        return group
    if options.stimuli.suffix and not named(variables, text):
        raise CortexmapError(f"{options.stimuli} does not exist.")
    return [find(variables, name, "`stimuli=`, which is no file,") for name in text.split(",")]


def read_stimulus_columns(
    roles: Roles, listed: list[Variable], options: ImportOptions, notes: list[str]
) -> Roles:
    """The columns of `stimuli=`, with the ones that have a fixed meaning under that name."""
    if options.stimuli is None or listed:
        return _by_label(listed)
    with opened(options.stimuli, notes, options.decimal, roles["responses"].axes) as variables:
        # A workbook may have further sheets.
        groups = {item.group for item in variables if label_by_name(item) in (*LABELS, "direction")}
        if len(groups) == 1 and groups != {""}:
            variables = [item for item in variables if item.group in groups]
        if any(len(item.axes) > 1 or item.title == "matrix" for item in variables):
            raise UsageError(
                f"A stimulus table needs a header, with names such as {', '.join(LABELS)}."
            )
        return _by_label([Variable.of(v.name, v.values, typed=v.typed) for v in variables])


def _by_label(variables: Sequence[Variable]) -> Roles:
    if len({item.axes for item in variables}) > 1 or any(len(v.axes) > 1 for v in variables):
        raise CortexmapError(f"The columns {listing(variables)} must be lists of one length.")
    columns: Roles = {}
    for variable in sorted(variables, key=lambda item: item.title not in _FIXED):
        label = label_by_name(variable)
        if variable.words[:1] == ["direction"]:
            label = "direction"
        columns[label if label and label not in columns else variable.title] = variable
    return columns


def with_lists_beside(columns: Roles, roles: Roles, notes: list[str]) -> Roles:
    """The data file's own lists describe the stimuli, or add their runs to a table that does."""
    lengths = [column.size for column in columns.values()] or roles["responses"].axes
    lists = {name: roles[name] for name in _FIXED if name in roles and roles[name].size in lengths}
    if not columns:
        return lists
    added = {
        name: lists.pop(name) for name in ("run", "block") if name in set(lists) - set(columns)
    }
    if lists:
        notes.append(f"The stimulus table takes the place of {listing(lists.values())}.")
    return columns | added


def labels_in_names(names: Sequence[str], options: ImportOptions) -> Roles:
    """The angles in column names such as ``ori_45`` or ``dir_45``, or else the names alone."""
    labels = {"name": Variable.of("name", np.array(names))}
    is_blank = np.array(["blank" in name.lower() for name in names])
    shown = [name for name, blank in zip(names, is_blank, strict=True) if not blank]
    numbers = [re.findall(r"(?:(?<!\w)-)?\d+(?:[.,]\d+)?", name) for name in shown]
    if len(shown) < 3 or any(len(found) != 1 for found in numbers):
        return labels
    values = np.full(len(names), np.nan)
    values[~is_blank] = [float(number.replace(",", ".")) for [number] in numbers]
    steps = np.diff(np.sort(values[~is_blank]))
    cycle = steps.mean() * len(shown)
    around = np.ptp(steps) <= 1 < steps.min() and min(abs(cycle - 180), abs(cycle - 360)) < 2
    if around or options.angles or options.angle_step:
        label = "direction" if says_direction(Variable.of(shown[0], values)) else "orientation"
        labels[label] = Variable.of("The number in the column names", values)
    return labels


def stimulus_table(columns: Roles, options: ImportOptions, notes: list[str]) -> tuple[Table, Array]:
    """The columns in our units, under names that a file can store, and which rows are blanks."""
    of_motion = "direction" in columns and "orientation" not in columns
    if of_motion:
        columns = {"orientation" if name == "direction" else name: v for name, v in columns.items()}
    flagged = _flagged(columns, options, notes)
    table = {}
    for name, column in columns.items():
        if name in (*LABELS, "direction") and flagged.any():
            column = _emptied(column, flagged, as_text=name == "category")
        reserved = name in ("stimulus", "cortex", ".")
        stored = f"{name}_label" if reserved else name.replace("/", " per ")
        table[stored] = np.atleast_1d(_in_our_units(name, column, options, notes))
    if "orientation" in table:
        angles = np.unique(table["orientation"][np.isfinite(table["orientation"])])
        shown = ", ".join(f"{angle:g}" for angle in angles[:16]) + (", ..." * (len(angles) > 16))
        notes.append(f"The stimuli have {len(angles)} angles, in degrees: {shown}.")
        column = columns["orientation"]
        table |= _bar_and_motion(table, column, of_motion or says_direction(column), options, notes)
    elif not set(table) & set(LABELS):
        notes.append(
            f"The stimuli have none of the labels {', '.join(LABELS)}, so preferences cannot be "
            "measured (`stimuli=`)."
        )
    return table, flagged | _unflagged_blanks(table)


def _bar_and_motion(
    table: Table, column: Variable, of_motion: bool, options: ImportOptions, notes: list[str]
) -> Table:
    """What the table's one or two columns of angles say of both."""
    angles = table["orientation"]
    levels = np.unique(angles[np.isfinite(angles)])
    goes_round = levels.size > 3 and np.diff(levels, append=levels[0] + 360).max() < 179
    if "direction" in table:
        if not _are_angles(Variable.of("", table["direction"])):
            return {}
        both = crossed(angles, table["direction"], options, notes)
    elif of_motion or goes_round or options.zero_direction:
        both = bar_and_motion(angles, column, options, notes, of_motion=of_motion)
    else:
        return {}
    bar, motion = np.round(both, 2) % 360
    return {"orientation": bar, "direction": motion}


def _are_angles(directions: Variable) -> bool:
    """Beside the orientation, a direction may be only the sign of the drift."""
    return directions.is_numeric and np.unique(directions.numbers()).size > 3


def _in_our_units(name: str, column: Variable, options: ImportOptions, notes: list[str]) -> Array:
    if name == "orientation":
        return stimulus_angles(column, options, notes)
    if name == "direction" and _are_angles(column):
        with suppress(UsageError):
            return stimulus_angles(column, options, [])
    if name == "spatial_frequency":
        return frequencies(column.numbers(), column, octaves=options.octaves)
    if name in _QUANTITIES:
        return column.values if column.is_numeric else column.values.astype(str)
    if name in ("category", "name") or not column.is_numeric:
        return column.labels()
    padded = column.typed and any(re.match(r"0\d", label) for label in set(column.labels().flat))
    return column.labels() if padded else column.identifiers()


def _flagged(columns: Roles, options: ImportOptions, notes: list[str]) -> Array:
    """The rows that a column named blank flags, or that have the code of `blank=`."""
    flagged = np.zeros(1, bool)
    if options.blank == "none":
        return flagged
    if options.blank:
        name, _, code = options.blank.rpartition("=")
        coded = [columns[role] for role in ("orientation", "category") if role in columns]
        if not name and not coded:
            raise UsageError("`blank=` needs a column of stimuli, as in `blank='condition=17'`.")
        column = find(list(columns.values()), name, "`blank=`") if name else coded[0]
        if column.is_numeric:
            flagged = np.isclose(
                column.numbers(), Variable.of("`blank=`", np.array(code)).numbers()
            )
        else:
            flagged = column.labels() == code
        if not flagged.any():
            raise UsageError(f"`blank=` is {code!r}, but no row of {column.name} has that value.")
    elif "blank" in columns:
        column = columns["blank"]
        labels = np.char.lower(column.labels())
        marked = np.isin(labels, ["x", "y", "blank"])
        numbers = Variable.of(column.name, np.where(marked | (labels == "n"), "", labels)).numbers()
        flagged = marked | (np.nan_to_num(numbers) != 0)
    elif found := _saying_blank(columns):
        column, flagged = found
    if flagged.any():
        notes.append(f"Stimuli that {column.name} marks as blanks: {flagged.sum():,} (`blank=`).")
    return np.atleast_1d(flagged)


def _saying_blank(columns: Roles) -> tuple[Variable, Array] | None:
    """A column such as ``stim_type`` that says "blank" in rows whose angle is a placeholder."""
    if "orientation" not in columns:
        return None
    for name, column in columns.items():
        if name not in LABELS and not column.is_numeric:
            rows = np.char.lower(column.labels()) == "blank"
            if np.unique(columns["orientation"].labels()[rows]).size == 1:
                return column, rows
    return None


def _emptied(column: Variable, rows: Array, *, as_text: bool) -> Variable:
    if column.is_numeric and not as_text:
        return Variable.of(column.name, np.where(rows, np.nan, column.numbers()))
    return Variable.of(
        column.name, np.where(rows, "", column.labels() if as_text else column.values)
    )


def _unflagged_blanks(table: Table) -> Array:
    blank = np.zeros(1, bool)
    category = np.char.lower(table.get("category", np.array([""])))
    if "orientation" in table:
        blank = np.isnan(table["orientation"]) & (category == "")
    return np.asarray(blank | (category == "blank") | (table.get("contrast", np.ones(1)) == 0))
