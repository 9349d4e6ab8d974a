"""A network's saved activations, laid out on sheets as `extract` lays them out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core import Array, CortexmapError, Responses, SheetData, Table, UsageError
from ...core.layouts import AXES_HELP, Placement, axes_by_shape, place
from .names import find, label_by_name, named
from .options import ImportOptions
from .positions import read_positions
from .responses import HELD_VALUES
from .stacks import StreamedMatrix, runs_of
from .tables.stimuli import listed_stimuli, read_stimulus_columns, stimulus_table
from .variables import Key, Variable, listing

_OPTIONS = {"layers", "layout", "axes", "positions", "responses", "stimuli", "blank", "decimal"}
_OPTIONS |= {"angles", "angle_step", "clockwise", "angle_offset", "zero_direction", "octaves"}


def are_activations(
    variables: Sequence[Variable], options: ImportOptions, *, from_torch: bool
) -> bool:
    """Whether the options say so. In a file of tensors, a stimulus table alone is enough."""
    placed = options.positions or options.x or options.stimulus_axis is not None
    positions = options.positions
    in_a_file = positions and Path(positions).exists() and not named(variables, positions)
    stated = options.layers or options.layout or options.axes or in_a_file
    return bool(stated or (from_torch and options.stimuli and not placed))


def build_layers(
    variables: Sequence[Variable], options: ImportOptions, notes: list[str]
) -> dict[str, SheetData]:
    """A sheet for each array of `layers=`, or else for each that has a row for every stimulus."""
    if others := sorted(set(options.model_dump(exclude_defaults=True)) - _OPTIONS):
        raise UsageError(f"`{others[0]}=` does not apply to a network's activations. Leave it out.")
    if options.layout and options.positions:
        raise UsageError("`layout=` and `positions=` both say where units lie. Give only one.")
    layers = _named(variables, options) or [item for item in variables if _could_be_a_layer(item)]
    if not layers:
        raise UsageError(
            f"Activations are (stimuli, units) or (stimuli, channels, height, width), but the file "
            f"holds {listing(variables)}."
        )
    table = _stimuli(variables, layers, options, notes)
    counts = [_rows(layer, options) for layer in layers]
    count = len(next(iter(table.values()))) if table else counts[0]
    unfit = [layer for layer, rows in zip(layers, counts, strict=True) if rows != count]
    if unfit and (len(unfit) == len(layers) or not table or options.layers or options.responses):
        raise UsageError(
            f"There are {count:,} stimuli, which is not the first axis of {listing(unfit)}. Check "
            "`stimuli=`, and name the arrays with `layers=`."
        )
    if unfit:
        notes.append(f"Left out, as they have no row for each stimulus: {listing(unfit)}.")
    kept = {layer.name.replace("/", "."): layer for layer in layers if layer not in unfit}
    placed = read_positions(options.positions, list(kept))
    sheets: dict[str, SheetData] = {}
    for name, layer in kept.items():
        if options.positions and name not in placed.by_layer:
            raise UsageError(
                f"`positions=` has no file for {name}. It has them for "
                f"{', '.join(placed.by_layer)}. Choose among the arrays with `layers=`."
            )
        if (shape := placed.shapes.get(name)) and layer.shape[1:] == (math.prod(shape),):
            layer = _unflattened(layer, shape)
        axes = "bchw" if layer.shape[1:] == shape else _axes(layer, options)
        placement = place(
            name,
            layer.shape,
            axes,
            tiles=options.layout == "tiles",
            positions=placed.by_layer.get(name),
        )
        where = "at positions in mm" if options.positions else f"with the layout {placement.layout}"
        reading = f"{layer} was read as {placement.axes}, {where}."
        own = (*notes, *placed.notes, reading, *placement.notes)
        sheets[name] = Responses(placement.sheet, _values(layer, placement, count), table, own)
    return sheets


def _named(variables: Sequence[Variable], options: ImportOptions) -> list[Variable]:
    names = (name.strip() for name in (options.layers or options.responses or "").split(","))
    layers = [find(variables, name, "`layers=`") for name in dict.fromkeys(names) if name]
    if odd := [layer for layer in layers if not _could_be_a_layer(layer)]:
        raise UsageError(f"A layer is real numbers with 2 to 4 axes, and {listing(odd)} is not.")
    return layers


def _could_be_a_layer(variable: Variable) -> bool:
    shaped = 2 <= len(variable.shape) <= 4 and len(variable.axes) > 1 and variable.size > 0
    return shaped and variable.dtype.kind in "iuf"


def _rows(layer: Variable, options: ImportOptions) -> int:
    return layer.shape[options.axes == "tbc" and len(layer.shape) == 3]


def _stimuli(
    variables: Sequence[Variable], layers: list[Variable], options: ImportOptions, notes: list[str]
) -> Table:
    """The table of `stimuli=`, or else the file's own lists with names such as ``category``."""
    if options.stimuli is None:
        lists = (item for item in variables if item.axes == (_rows(layers[0], options),))
        columns = {label: item for item in lists if (label := label_by_name(item))}
    else:
        listed = listed_stimuli(variables, options)
        columns = read_stimulus_columns({"responses": layers[0]}, listed, options, notes)
    return stimulus_table(columns, options, notes)[0]


def _unflattened(layer: Variable, shape: tuple[int, ...]) -> Variable:
    """With its channels and image positions apart again, so that the sheet knows its tiles."""

    def read(key: Key) -> Array:
        return layer.read((key[0], slice(None))).reshape(-1, *shape)[:, *key[1:]]

    return replace(layer, shape=(layer.shape[0], *shape), read=read, dimensions=())


def _axes(layer: Variable, options: ImportOptions) -> str:
    if options.axes and len(options.axes) == len(layer.shape):
        return options.axes
    if axes := axes_by_shape(layer.shape):
        return axes
    if len(layer.shape) == 4 and len(set(layer.shape[1:])) > 1:
        return "bchw"  # Maps that are not square, in torch's order.
    raise UsageError(f"The shape of {layer} does not show its axes. Give `axes=`: {AXES_HELP}.")


def _values(layer: Variable, placement: Placement, count: int) -> Array | StreamedMatrix:
    """In memory if small. Either way the layer is read a few stimuli at a time if it can be."""
    if not layer.streams:
        whole = layer.values.reshape(layer.shape)
        layer = replace(layer, read=lambda key: whole[key])

    def rows(start: int, stop: int) -> Array:
        parts = []
        for first, last in runs_of(stop - start, layer.size // count):
            run = slice(start + first, start + last)
            key = tuple(run if axis == "b" else slice(None) for axis in placement.axes)
            parts.append(placement.units(np.asarray(layer.read(key), np.float32)))
        matrix = np.concatenate(parts)
        if not (finite := np.isfinite(matrix).all(axis=1)).all():
            raise CortexmapError(
                f"{layer.name} has NaN or infinity for stimulus {start + finite.argmin()}. Check "
                "the network's output; float16 overflows past 65,504."
            )
        return matrix

    values = StreamedMatrix((count, placement.sheet.size), rows)
    return values if count * placement.sheet.size > HELD_VALUES else values[:]
