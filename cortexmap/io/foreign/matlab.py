"""MATLAB files up to v7, and the unpacking of structs and cells."""

from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import numpy as np

from ...core import Array
from .formats import Source
from .variables import Variable

_NUMERIC = ("double", "single", "logical", "int", "uint")


def read_matlab(source: Source) -> Iterator[Variable]:
    from scipy.io.matlab import varmats_from_mat, whosmat

    # One stream a variable, because SciPy cannot list a file that holds a figure or other object.
    with source.path.open("rb") as file:
        streams = varmats_from_mat(file)
    for name, stream in streams:
        if name in ("None", ""):
            continue
        [(_, shape, matlab_class)] = whosmat(stream)
        if matlab_class.startswith(_NUMERIC):
            dtype = np.dtype(bool if matlab_class == "logical" else matlab_class)
            yield Variable(name, shape, dtype, partial(_load, stream, name))
        elif matlab_class in ("struct", "cell", "char"):
            # The format itself keeps such a variable under 4 GB.
            yield from unpack(name, _load(stream, name))


def _load(stream: IO[bytes], name: str) -> Any:
    from scipy.io.matlab import loadmat

    value = loadmat(stream, simplify_cells=True)[name]
    # A logical array may be sparse.
    return value.toarray() if hasattr(value, "toarray") else value


def unpack(name: str, value: Any) -> Iterator[Variable]:
    """The arrays inside a struct (a dict) or a cell array (a list). Like cells become one array."""
    if hasattr(value, "_fieldnames"):
        value = {field: getattr(value, field) for field in value._fieldnames}
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.ravel(order="F"))
    if isinstance(value, dict):
        for field, member in value.items():
            yield from unpack(f"{name}/{field}", member)
    elif isinstance(value, list):
        yield from _unpack_cells(name, value)
    elif (array := np.asarray(value)).dtype.kind in "biufcU":
        yield Variable.of(name, array)


def _unpack_cells(name: str, cells: list[Any]) -> Iterator[Variable]:
    if cells and all(isinstance(cell, dict) for cell in cells):
        # An array of structs, such as one for each neuron, is a table.
        for field in cells[0]:
            yield from _unpack_cells(f"{name}/{field}", [cell.get(field, ()) for cell in cells])
    elif (stack := _stacked(cells)) is not None:
        yield from unpack(name, stack)
    else:
        for number, cell in enumerate(cells, start=1):
            yield from unpack(f"{name}/{number}", cell)


def _stacked(cells: list[Any]) -> Array | None:
    if any(isinstance(cell, dict | list) for cell in cells):
        return None
    arrays = [np.squeeze(cell) for cell in cells]
    filled = [array for array in arrays if array.size]
    forms = {(array.shape, array.dtype.kind == "U") for array in filled}
    if len(forms) != 1 or any(array.dtype.kind not in "biufcU" for array in filled):
        return None
    [(shape, is_text)] = forms
    missing = np.full(shape, "" if is_text else np.nan)
    return np.stack([array if array.size else missing for array in arrays])
