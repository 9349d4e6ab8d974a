"""Planted maps, and writers for the formats that labs keep them in."""

import h5py
import numpy as np

from cortexmap.io.foreign import read_foreign


def planted_polar(shape=(60, 80), spacing=16, seed=0):
    """A smooth complex map with pinwheels and a modulus of at most 1."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(shape)
    waves = [
        np.exp(2j * np.pi * ((columns * np.cos(a) + rows * np.sin(a)) / spacing + rng.random()))
        for a in rng.uniform(0, 2 * np.pi, 24)
    ]
    polar = np.sum(waves, axis=0)
    return polar / np.abs(polar).max()


def degrees_of(polar):
    return np.angle(polar, deg=True) / 2 % 180


def disc(shape=(60, 80), radius=0.42):
    rows, columns = np.indices(shape)
    return np.hypot(rows / shape[0] - 0.5, columns / shape[1] - 0.5) < radius


def angle_error(first, second):
    return np.abs((first - second + 90) % 180 - 90)


def imported(path, **options):
    return read_foreign(path, **options).sheets["cortex"]


def saved(folder, array=None, **arrays):
    """An .npy file of the lone array, or an .npz file of the named ones."""
    if array is not None:
        np.save(folder / "map.npy", array)
        return folder / "map.npy"
    np.savez(folder / "map.npz", **arrays)
    return folder / "map.npz"


def save_matlab_73(path, variables):
    """Dicts as structs and lists as cell arrays, laid out as MATLAB does it."""

    def put(group, name, value):
        if isinstance(value, dict):
            item, matlab_class = group.create_group(name), "struct"
            for field, member in value.items():
                put(item, field, member)
        elif isinstance(value, list):
            store = group.file.require_group("#refs#")
            cells = [[put(store, f"c{len(store)}", cell).ref] for cell in value]
            item = group.create_dataset(name, data=cells, dtype=h5py.ref_dtype)
            matlab_class = "cell"
        elif isinstance(value, str):
            item = group.create_dataset(name, data=np.array([[ord(c)] for c in value], np.uint16))
            matlab_class = "char"
        else:
            array = np.ascontiguousarray(np.atleast_2d(value).T)
            if np.iscomplexobj(array):
                array = array.view([("real", float), ("imag", float)])
            item, matlab_class = group.create_dataset(name, data=array), "double"
        item.attrs["MATLAB_class"] = np.bytes_(matlab_class)
        return item

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
