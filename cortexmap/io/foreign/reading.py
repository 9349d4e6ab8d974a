"""A lab's file as sheets."""

import os
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from ...core import Origin, Responses, SheetData, UsageError
from ...core.layouts import Axes
from ..contents import Contents, Provenance
from ..paths import PathLike, paths_in
from .activations import are_activations, build_layers
from .brain import flattened, is_brain
from .brain.matching import require_matching
from .formats import TENSORS, format_of, naming, read_variables
from .geometry import split_positions
from .maps import build_map
from .masks import mask_terms
from .names import find
from .options import ImportOptions
from .responses import build_responses
from .roles import assign_roles
from .stacks import StreamedMatrix
from .tables import join_cells, keep_rows
from .tables.sheets import may_hold_sheets, named_columns, sheet_columns, split_rows
from .tables.stimuli import listed_stimuli, read_stimulus_columns
from .variables import Source, Variable


def read_foreign(
    path: PathLike,
    *,
    orientation: str | None = None,
    selectivity: str | None = None,
    direction: str | None = None,
    ocular_dominance: str | None = None,
    spatial_frequency: str | None = None,
    color: str | None = None,
    field: Mapping[str, str] | Sequence[str] | None = None,
    mask: PathLike | Sequence[PathLike] | None = None,
    x: str | None = None,
    y: str | None = None,
    positions: PathLike | None = None,
    responses: str | None = None,
    kind: str | None = None,
    t_map: Mapping[str, PathLike] | Sequence[str] | None = None,
    surface: PathLike | None = None,
    folded: PathLike | None = None,
    slice: str | None = None,
    layers: str | Sequence[str] | None = None,
    layout: Literal["channels", "tiles"] | None = None,
    axes: Axes | None = None,
    stimuli: PathLike | None = None,
    blank: str | float | None = None,
    stimulus_axis: int | None = None,
    trial_axis: int | None = None,
    negate: bool | None = None,
    where: str | None = None,
    split: str | None = None,
    cell: str | None = None,
    cell_table: PathLike | None = None,
    condition: str | None = None,
    trial: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    angles: Literal["degrees", "radians", "turns"] | None = None,
    angle_step: float | None = None,
    full_circle: Literal["directions", "doubled"] | None = None,
    clockwise: bool = False,
    angle_offset: float = 0,
    zero_direction: Literal["right", "up", "left", "down"] | None = None,
    binocular: float | None = None,
    octaves: bool = False,
    key: PathLike | None = None,
    background: str | float | None = None,
    pixel_size: str | float | None = None,
    length_unit: str | None = None,
    periodic: bool = False,
    origin: Origin | None = None,
) -> Contents:
    """Read the map or the responses in a lab's file.

    What the data make clear is inferred, and listed in each sheet's ``notes``.

    Parameters
    ----------
    path
        A NumPy, MATLAB, HDF5, netCDF, NWB, TIFF, torch, GIFTI, NIfTI or MGZ file, a picture, a
        table or a workbook.
    orientation, selectivity, direction, ocular_dominance, spatial_frequency, color
        The array or column that holds this field, or a part such as ``"maps[:, :, 0]"``. Left
        out, it is found by its name; ``"none"`` turns that off, as for every name below.
    field
        The same for any declared field, as in ``{"retinotopy_x": "azimuth"}``.
    mask
        One or more arrays, pictures or ImageJ ROIs, nonzero where units count. ``"~name"``
        inverts one, and ``"name=3"`` takes one label of it. A unit must pass all.
    x, y, positions
        The units' positions: two arrays or columns, or one array of pairs.
    responses
        A stack of images, a matrix, or columns (``"a,b,c"``, ``"a..c"`` or ``"r_*"``).
    kind
        What a lone array or picture holds: ``"responses"``, ``"t"``, or a field's name.
    t_map
        Finished t maps, as ``"t_faces"`` or ``{"faces": "column"}``. Each becomes a field such as
        ``t:faces``. For a surface or a volume, a further file may stand for the column.
    surface, folded
        For values on vertices: the flat mesh, which places them, and the folded one, which gives
        their areas. `mask` may then be a label file, as in ``"parcels.label.gii=FFC|V8"``.
    slice
        One slice of a volume, as ``"k=12"``: the voxel axis i, j or k, counted from 0.
    layers, layout, axes
        For a network's activations: the arrays, each of which becomes a sheet, and their layout
        and axes as for `load_network`. `positions` may then name a file or a folder.
    stimuli
        A table with a row for each stimulus, or the names of lists or a sheet in `path`.
    blank
        The code of a blank stimulus, or ``"column=code"``.
    stimulus_axis, trial_axis
        The axes of the responses that run over stimuli and over repeated trials, from 0.
    negate
        True for a signal that falls with activity. False keeps the sign of responses that lie
        below the blank, which are otherwise refused. True also turns a t map's contrast around.
    where
        The rows to keep, as in ``"layer=L2|L3, snr>2"``.
    split
        Columns, such as ``"animal,field"``, whose values each become a sheet. Animals, and fields
        of view that overlap, are split unasked, unless this is ``"none"``.
    cell, condition, trial
        The columns that name each row's cell, stimulus and trial.
    cell_table
        A second table with a row for each cell, joined by `cell` (``"here=there"``), or else
        in the order of an array's axis.
    decimal
        A table's decimal mark.
    angles, angle_step
        The unit of the stored angles, or the degrees in one stored unit.
    full_circle
        What a map's orientations are if they span 360°.
    clockwise, angle_offset
        Whether the angles grow clockwise as drawn, and the degrees to add after that.
    zero_direction
        Says that the angles are directions of motion, and where 0 points as drawn. Those whose
        name says "direction" are taken so unasked, with 0 to the right.
    binocular
        The stored ocular dominance of a binocular unit.
    octaves
        Whether spatial frequencies are stored as their log2.
    key
        A picture's colors from 0° to 180°: a colormap, a list, a color bar or a table.
    background
        The value or color that marks the outside.
    pixel_size
        A pixel's side with its unit, as in ``"12.9um"``, or ``"25x50um"`` for width and height.
    length_unit
        The unit of `x` and `y`: um, mm, cm, m or px.
    periodic
        Whether opposite edges join.
    origin
        Where y = 0 is drawn: by default "upper" for images, and "lower" for listed units.

    Returns
    -------
    Contents
        The sheet ``cortex``, or those of `split`: each a `FeatureMap` or `Responses`, with angles
        in degrees and lengths in mm where a scale is known. Large responses stay in the file
        until they are sliced or written.

    Raises
    ------
    UsageError
        If the data allow two readings. The message names the argument that settles it.
    CortexmapError
        If the file cannot be read.

    Examples
    --------
    >>> features = read_foreign("ferret.mat", pixel_size="12.9um").sheets["cortex"]
    """
    options = ImportOptions(**{name: value for name, value in locals().items() if name != "path"})
    stated = options.model_dump(mode="json", exclude_defaults=True)
    source = Source(Path(path), [], options.decimal)
    with naming(source.path), source.open_files:
        variables, from_torch = read_variables(source), format_of(source.path) in TENSORS
        is_network = are_activations(variables, options, from_torch=from_torch)
        sheets = (build_layers if is_network else interpret)(variables, options, source.notes)
        # The file stays open for as long as any sheet that streams from it is kept.
        weakref.finalize(source, source.open_files.pop_all().close)
        for name, data in sheets.items():
            if isinstance(data, Responses) and isinstance(data.values, StreamedMatrix):
                values = replace(data.values, filename=source.path.absolute(), source=source)
                sheets[name] = replace(data, values=values)
    inferred = list(dict.fromkeys(note for data in sheets.values() for note in data.notes))
    name = os.fsencode(source.path.name).decode(errors="replace")
    masks = [term[0] for term in mask_terms(options)]
    masks += [text.partition("=")[2] for text in options.t_map or ()]
    inputs = tuple(Path(file).absolute() for file in paths_in([source.path, stated, masks]))
    if options.folded:
        require_matching(filter(Path.is_file, inputs), options.folded.absolute())
    return Contents(sheets, Provenance(name, stated | {"inferred": inferred}, inputs=inputs))


def interpret(
    variables: Sequence[Variable], options: ImportOptions, notes: list[str], *, glance: bool = False
) -> dict[str, SheetData]:
    """The sheets that the variables describe, each with `notes` and what was inferred of it."""
    folding: dict[str, Any] = {}
    if is_brain(variables, options):
        variables, options, folding = flattened(variables, options, notes)
    listed = listed_stimuli(variables, options)
    variables = [variable for variable in variables if variable not in listed]
    if options.cell_table:
        variables = join_cells(variables, options, notes)
    if options.where:
        variables = keep_rows(variables, options.where, notes)

    def sheet(variables: Sequence[Variable], notes: list[str]) -> SheetData:
        roles = split_positions(assign_roles(variables, options, notes))
        data: SheetData
        if "responses" in roles:
            columns = read_stimulus_columns(roles, listed, options, notes)
            data = build_responses(roles, columns, variables, options, notes, glance=glance)
        elif options.stimuli:
            raise UsageError("`stimuli=` labels responses, but a map was found. Give `responses=`.")
        else:
            data = build_map(roles, variables, options, notes)
        placed = replace(data.sheet, **folding) if folding else data.sheet
        return replace(data, sheet=placed, notes=tuple(notes))

    by = [] if options.split in (None, "none") else named_columns(variables, str(options.split))
    if options.split != "none" and may_hold_sheets(variables):
        # What was asked for comes first, and may still leave animals or fields together.
        parts = [rows for _, rows in split_rows(variables, by)] if by else [variables]
        for rows in parts:
            roles = split_positions(assign_roles(rows, options, []))
            if further := sheet_columns(rows, roles, notes):
                by += [find(variables, one.name, "`split=`") for one in further]
                break
    if not by:
        return {"cortex": sheet(variables, list(notes))}
    return {name: sheet(rows, list(notes)) for name, rows in split_rows(variables, by)}
