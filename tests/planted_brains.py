"""Meshes, volumes and t maps whose answers are known."""

import nibabel
import numpy as np
from nibabel.gifti import GiftiDataArray, GiftiImage, GiftiLabel, GiftiLabelTable


def bump(x, y, center, sigma, height=8):
    """Above half its height it covers 2π ln 2 · σx · σy."""
    across, along = np.broadcast_to(sigma, 2)
    return height * np.exp(-(((x - center[0]) / across) ** 2 + ((y - center[1]) / along) ** 2) / 2)


def half_height_area(across, along):
    return 2 * np.pi * np.log(2) * across * along


def rolled_cortex(side=60, stretch=(1.5, 1.5), seed=0):
    """A sheet with vertices 1 mm apart, rolled into a pipe: (u, v), folded, flat, triangles.

    Rolling keeps every area. The flat mesh is `stretch` times too large along u and v, and its last
    vertex belongs to no triangle.
    """
    v, u = np.indices((side, side)).reshape(2, -1).astype(float)
    u, v = np.array([u, v]) + np.random.default_rng(seed).uniform(-0.2, 0.2, (2, u.size))
    corner = np.arange(side**2).reshape(side, side)[:-1, :-1].ravel()
    triangles = np.vstack([corner[:, None] + [0, 1, side], corner[:, None] + [1, side + 1, side]])
    folded = np.column_stack([12 * np.cos(u / 12), 12 * np.sin(u / 12), v])
    flat = np.column_stack([stretch[0] * u, stretch[1] * v, 0 * u])
    flat[-1] = 500
    return (u, v), folded, flat, triangles[(triangles < side**2 - 1).all(axis=1)]


def save_mesh(path, points, triangles):
    arrays = [
        GiftiDataArray(points.astype("f4"), "pointset"),
        GiftiDataArray(triangles.astype("i4"), "triangle"),
    ]
    nibabel.save(GiftiImage(darrays=arrays), path)


def save_values(path, intent="none", **arrays):
    stored = [
        GiftiDataArray(values.astype("f4"), intent, meta={"Name": name})
        for name, values in arrays.items()
    ]
    nibabel.save(GiftiImage(darrays=stored), path)


def save_labels(path, numbers, names):
    table = GiftiLabelTable()
    for key, name in enumerate(names):
        table.labels.append(GiftiLabel(key))
        table.labels[-1].label = name
    array = GiftiDataArray(numbers.astype("i4"), "label")
    nibabel.save(GiftiImage(darrays=[array], labeltable=table), path)


def save_meshes(folder, **options):
    """Writes flat.surf.gii and folded.surf.gii. Gives (u, v) and the options that name them."""
    places, folded, flat, triangles = rolled_cortex(**options)
    meshes = {"surface": folder / "flat.surf.gii", "folded": folder / "folded.surf.gii"}
    save_mesh(meshes["surface"], flat, triangles)
    save_mesh(meshes["folded"], folded, triangles)
    return places, meshes
