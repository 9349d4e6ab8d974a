"""GIFTI, NIfTI and FreeSurfer's files, through nibabel."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ....core import Array, CortexmapError, UsageError
from ....core.limits import MAX_UNITS, check_size
from ..variables import Source, Variable

SUFFIXES = {
    "GIFTI": (".gii", ".gii.gz"),
    "NIfTI": (".nii", ".nii.gz"),
    "MGZ": (".mgz", ".mgh"),
    "FreeSurfer annotation": (".annot",),
    "FreeSurfer label": (".label",),
}
"""nibabel goes by a file's name."""
VERTEX, VOXEL = "mesh vertex", ("voxel i", "voxel j", "voxel k")
"""The names of the axes that units lie along. Such a variable's `unit` is the header's intent."""
_MILLIMETERS = {"meter": 1000, "micron": 0.001}


def stem_of(path: Path) -> str:
    """The name without the format's endings: ``faces`` for ``faces.func.gii``."""
    stem = path.name.removesuffix(".gz").rpartition(".")[0] or path.name
    return stem.removesuffix(".func").removesuffix(".shape").removesuffix(".label")


def read_gifti(source: Source) -> Iterator[Variable]:
    from nibabel.gifti.gifti import GiftiImage
    from nibabel.nifti1 import intent_codes

    image: Any = GiftiImage.from_filename(source.path)
    titles = [array.meta.get("Name", "") for array in image.darrays]
    for number, (array, title) in enumerate(zip(image.darrays, titles, strict=True)):
        intent, values = intent_codes.label[array.intent], array.data
        if title[:1] in ("", "#") or titles.count(title) > 1:
            title = stem_of(source.path) + f"_{number}" * (len(titles) > 1)
        if intent in ("pointset", "triangle"):
            yield Variable.of(intent, values)
        elif intent == "node index":
            raise CortexmapError("It lists only some vertices. Save a value for every vertex.")
        elif intent == "label":
            names = {
                label.key: getattr(label, "label", "") or "" for label in image.labeltable.labels
            }
            yield _labeled(title, values.ravel(), names)
        else:
            axes = ("volume", VERTEX)[-values.ndim :]
            yield Variable.of(title.replace("/", " "), values.T, dimensions=axes, unit=intent)


def header_of(path: Path) -> dict[str, str]:
    """What a GIFTI file says of itself and of its first array. Other formats say nothing."""
    from nibabel.gifti.gifti import GiftiImage

    if not path.name.lower().endswith(SUFFIXES["GIFTI"]):
        return {}
    image: Any = GiftiImage.from_filename(path)
    return {key: text for part in (image, *image.darrays[:1]) for key, text in part.meta.items()}


def read_image(source: Source) -> Iterator[Variable]:
    """A volume and its affine in mm, or the values of vertices, which FreeSurfer keeps alike."""
    import nibabel

    image: Any = nibabel.load(source.path)
    if isinstance(image, nibabel.Cifti2Image):
        raise CortexmapError(
            "It is CIFTI, which holds several structures. Save one hemisphere as GIFTI, with "
            "wb_command -cifti-separate."
        )
    shape = tuple(map(int, image.shape))
    if len(shape) > 4:
        raise CortexmapError(f"It has {len(shape)} axes, and at most 4 are read. Save a part.")
    shape += (1,) * (3 - len(shape))
    is_nifti, on_surface = isinstance(image, nibabel.Nifti1Image), shape[1:3] == (1, 1)
    dtype = np.result_type(image.get_data_dtype().newbyteorder("="), np.float32)
    yield Variable(
        stem_of(source.path),
        shape,
        dtype,
        lambda key: np.asarray(image.dataobj[key[: image.ndim]], dtype),
        dimensions=(*((VERTEX, "", "") if on_surface else VOXEL), "volume")[: len(shape)],
        unit=image.header.get_intent()[0] if is_nifti else "none",
    )
    if not on_surface:
        scale = _MILLIMETERS.get(image.header.get_xyzt_units()[0], 1) if is_nifti else 1
        yield Variable.of("affine", image.affine * [[scale], [scale], [scale], [1]])


def read_mesh(source: Source) -> list[Variable]:
    from nibabel.freesurfer.io import read_geometry

    points, triangles = read_geometry(source.path)
    return [Variable.of("pointset", points), Variable.of("triangle", triangles)]


def read_annotation(source: Source) -> list[Variable]:
    from nibabel.freesurfer.io import read_annot

    numbers, _, names = read_annot(source.path)
    titles = {number: bytes(name).decode(errors="replace") for number, name in enumerate(names)}
    return [_labeled(stem_of(source.path), numbers.clip(0), titles)]


def read_label(source: Source) -> list[Variable]:
    """The file lists vertices, so their number must come from elsewhere."""
    from nibabel.freesurfer.io import read_label as listed_in

    if not source.expected_rows:
        raise UsageError("It lists the vertices of a region. Give it as the `mask=` of a surface.")
    vertices, count = listed_in(source.path), max(source.expected_rows)
    check_size("The surface", count, MAX_UNITS, "vertices")
    if vertices.max() >= count:
        raise UsageError(f"It lists vertex {vertices.max():,}, but the surface has {count:,}.")
    inside = np.isin(np.arange(count), vertices)
    return [Variable.of(stem_of(source.path), inside, dimensions=(VERTEX,), unit="label")]


def _labeled(title: str, numbers: Array, names: dict[int, str]) -> Variable:
    def named() -> Array:
        present, index = np.unique(numbers, return_inverse=True)
        return np.array([names.get(number, "") for number in present.tolist()])[index]

    return Variable.of(title, numbers, dimensions=(VERTEX,), unit="label", typed=named)
