"""A made-up imaging experiment, in the files that a lab would have."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from ..core import Array
from ..io import PathLike
from ..io.folders import write_folder
from ..io.spreadsheets import csv_bytes

SIDE, PIXEL_SIZE = 160, 0.03
"""Pixels, and mm."""
SPACING = 0.84
"""Of the orientation columns, in mm."""
DIRECTIONS, REPEATS = 8, 8
FIELDS, CELLS, FIELD_SIDE = 2, 400, 25
"""Two-photon fields of view, the cells in each, and its side in the camera's pixels."""


def write_sample(output: PathLike = "sample", *, seed: int = 0, force: bool = False) -> Path:
    """Write sample data for the imaging tutorial. They are synthetic, so the truth is known.

    Parameters
    ----------
    output
        A folder. It gets ``trials.tif`` (reflectance, at 30 µm a pixel), ``stimuli.csv``,
        ``vessels.png``, ``cells.csv`` (two fields of view) and ``truth.npz``.
    seed
        Another seed gives another animal.
    force
        Whether to write into a folder that is not empty.

    Returns
    -------
    Path
        The folder.
    """
    return write_folder(Path(output), partial(_fill, np.random.default_rng(seed)), force=force)


def _fill(rng: np.random.Generator, folder: Path) -> None:
    import tifffile
    from PIL import Image

    polar, push = _ring_noise(rng, SPACING), _ring_noise(rng, 1.5 * SPACING)
    across = 1j * np.exp(0.5j * np.angle(polar))
    vectors = (push * across.conj()).real * across * np.sqrt(np.abs(polar))
    conditions = np.r_[np.arange(DIRECTIONS) * 360 / DIRECTIONS, np.nan]
    shown = np.concatenate([rng.permutation(conditions) for _ in range(REPEATS)])
    turn = np.exp(-1j * np.radians(np.nan_to_num(shown)))[:, None, None]
    tuned = 3 - (polar * turn**2).real + 0.6 * (vectors * turn).real
    activity = np.where(np.isnan(shown)[:, None, None], 0, tuned)

    y, x = np.indices(polar.shape)
    vessels = np.abs(x - 50 - 12 * np.sin(y / 25)) < 2
    vessels |= (np.abs(y - 110 - 0.2 * x + 8 * np.sin(x / 20)) < 1.5) & (x > 40)
    slow = ndimage.gaussian_filter(rng.standard_normal(activity.shape), (0, 20, 20))
    noise = 0.5 * rng.standard_normal(activity.shape) + 0.2 * slow / slow.std()
    noise += 3 * vessels * rng.standard_normal(turn.shape)
    # Active cortex reflects less light.
    tifffile.imwrite(folder / "trials.tif", (-1e-4 * (activity + noise)).astype(np.float32))
    Image.fromarray(vessels).save(folder / "vessels.png")
    angles = ("blank" if np.isnan(angle) else angle for angle in shown.tolist())
    trials = ((row // conditions.size + 1, angle) for row, angle in enumerate(angles))
    (folder / "stimuli.csv").write_bytes(csv_bytes([("run", "direction"), *trials]))

    orientation, direction = np.angle(polar, deg=True) / 2 % 180, np.angle(vectors, deg=True) % 360
    np.savez(folder / "truth.npz", orientation=orientation, direction=direction)
    cells: list[tuple[object, ...]] = [("field", "x_um", "y_um", "pref_ori")]
    for number in range(FIELDS):
        places = rng.uniform(0, FIELD_SIDE, (2, CELLS))
        local = ndimage.map_coordinates(
            polar, places + rng.uniform(0, SIDE - FIELD_SIDE - 1, (2, 1))
        )
        preferred = (np.angle(local, deg=True) / 2 + rng.normal(0, 15, CELLS)) % 180
        rows = np.column_stack([*(1000 * PIXEL_SIZE * places[::-1]), preferred]).round(1)
        cells += [(f"field{number + 1}", *row) for row in rows.tolist()]
    (folder / "cells.csv").write_bytes(csv_bytes(cells))


def _ring_noise(rng: np.random.Generator, wavelength: float) -> Array:
    """Complex, with a variance of 1 and edges that do not join."""
    along = np.fft.fftfreq(2 * SIDE, PIXEL_SIZE) * wavelength
    gain = np.exp(-np.square((np.hypot(along, along[:, None]) - 1) / 0.16))
    field = np.fft.ifft2(gain * (rng.standard_normal((*gain.shape, 2)) @ [1, 1j]))[:SIDE, :SIDE]
    return np.asarray(field / field.std())
