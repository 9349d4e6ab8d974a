"""The table that says what each stimulus was."""

import re
from collections.abc import Sequence

import numpy as np

from ...core import Array, CortexmapError, Table, UsageError
from .angles import stimulus_orientation
from .formats import opened
from .maps import frequencies
from .options import ImportOptions
from .roles import role_by_name
from .variables import Variable, listing

LABELS = ("orientation", "spatial_frequency", "color", "phase", "eye", "category")


def read_stimulus_columns(
    responses: Variable, options: ImportOptions, notes: list[str]
) -> dict[str, Variable]:
    """The columns of ``--stimuli``, with the ones that have a fixed meaning under that name."""
    if options.stimuli is None:
        return {}
    with opened(options.stimuli, notes, options.decimal, responses.axes) as variables:
        if any(len(item.axes) > 1 for item in variables) or [v.name for v in variables] == [
            "matrix"
        ]:
            raise UsageError(
                f"A stimulus table needs a header, with names such as {', '.join(LABELS)}."
            )
        columns = {}
        for variable in sorted(variables, key=lambda item: item.name not in LABELS):
            role = role_by_name(variable)
            name = role if role in LABELS and role not in columns else variable.name
            columns[name] = Variable.of(variable.name, variable.values)
        if len({column.size for column in columns.values()}) != 1:
            raise CortexmapError(f"The columns {listing(variables)} must have one length.")
    directions = [name for name, item in columns.items() if item.words[:1] == ["direction"]]
    if directions and "orientation" not in columns:
        columns["orientation"] = columns.pop(directions[0])
        notes.append(
            f"{directions[0]} is taken as the orientation. If it is the direction of motion, "
            "add --angle-offset 90."
        )
    return columns


def labels_in_names(names: Sequence[str], options: ImportOptions) -> dict[str, Variable]:
    """The orientations in column names such as ``ori_45``, or else the names themselves."""
    labels = {"name": Variable.of("name", np.array(names))}
    numbers = [re.findall(r"(?:(?<!\w)-)?\d+(?:\.\d+)?", name) for name in names]
    if len(names) < 3 or any(len(found) != 1 for found in numbers):
        return labels
    values = np.array([float(number) for [number] in numbers])
    steps = np.diff(np.sort(values))
    cycle = steps.mean() * len(values)
    around = np.ptp(steps) <= 1 < steps.min() and min(abs(cycle - 180), abs(cycle - 360)) < 2
    if around or options.angles or options.angle_step:
        labels["orientation"] = Variable.of("The number in the column names", values)
    return labels


def stimulus_table(columns: dict[str, Variable], options: ImportOptions, notes: list[str]) -> Table:
    """The columns in our units, under names that a file can store."""
    table = {}
    for name, column in columns.items():
        if name == "orientation":
            values = stimulus_orientation(column, options, notes)
        elif name == "spatial_frequency":
            values = frequencies(column.numbers(), column, octaves=options.octaves)
        elif name == "category" or not column.is_numeric:
            values = _labels(column)
        else:
            values = column.values
        stored = (
            f"{name}_label" if name in ("stimulus", "cortex", ".") else name.replace("/", " per ")
        )
        table[stored] = np.atleast_1d(values)
    if "orientation" in table:
        angles = np.unique(table["orientation"][np.isfinite(table["orientation"])])
        shown = ", ".join(f"{angle:g}" for angle in angles[:16]) + (", ..." * (len(angles) > 16))
        notes.append(f"The stimuli have {len(angles)} angles, in degrees: {shown}.")
    elif not set(table) & set(LABELS):
        notes.append(
            f"The stimuli have none of the labels {', '.join(LABELS)}, so preferences cannot be "
            "measured (--stimuli)."
        )
    return table


def _labels(column: Variable) -> Array:
    if column.dtype.kind != "f":
        return column.values.astype(str)
    return np.array(["" if np.isnan(value) else f"{value:g}" for value in column.values.flat])
