"""One slice of a volume, as an image."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ....core import Array, CortexmapError, UsageError
from ..formats.neuroimaging import VOXEL
from ..options import ImportOptions
from ..variables import Key, Variable, shape_text

_MOST_SHEAR = 0.05
"""The cosine between a slice's axes. It changes a length by half as much at most."""
_TOWARD = (("left", "right"), ("back", "front"), ("bottom", "top"))


@dataclass(frozen=True, eq=False)
class Slice:
    """Of the two voxel axes that remain, the first is x and the second y."""

    voxels: tuple[int, ...]
    affine: Array
    axis: int
    index: int
    positions: ClassVar[list[Variable]] = []
    folding: ClassVar[dict[str, Any]] = {}

    @classmethod
    def of(cls, variables: Sequence[Variable], options: ImportOptions, notes: list[str]) -> Self:
        if options.surface or options.folded:
            raise UsageError(
                "It is a volume, which has no vertices. Project it onto the surface first, or "
                "leave out `surface=` and `folded=` and take a `slice=`."
            )
        voxels, affine = variables[0].shape[:3], variables[1].values
        only = f"{'ijk'[voxels.index(1)]}=0" if 1 in voxels else ""
        match = re.fullmatch(r"\s*([ijk])\s*=\s*(\d+)\s*", options.slice or only)
        if not match or (index := int(match[2])) >= voxels[axis := "ijk".index(match[1])]:
            raise UsageError(
                f"The volume has {shape_text(voxels)} voxels along i, j and k, and a map is one "
                f"slice. Choose it, counting from 0, as in `slice='k={voxels[2] // 2}'`."
            )
        steps = np.delete(affine[:3, :3], axis, axis=1).T
        lengths = np.linalg.norm(steps, axis=1)
        if not abs(steps[0] @ steps[1]) < _MOST_SHEAR * lengths.prod():
            raise CortexmapError(
                "By its affine, the voxels of this slice are not rectangles, so its lengths and "
                "areas would be wrong. Resample the volume to upright voxels."
            )
        x, y = (
            _TOWARD[most][int(step[most] > 0)] for step in steps for most in [abs(step).argmax()]
        )
        sides = " × ".join(f"{side:.4g}" for side in lengths)
        notes.append(
            f"The slice {'ijk'[axis]}={index} has voxels of {sides} mm. From its first voxel, x "
            f"runs to the head's {x} and y to its {y}. A slice's areas are not the cortex's."
        )
        return cls(voxels, affine, axis, index)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(np.delete(self.voxels, self.axis)[::-1].tolist())

    @property
    def mask(self) -> Array:
        return np.ones(self.shape, bool)

    @property
    def options(self) -> dict[str, Any]:
        width, height = np.delete(np.linalg.norm(self.affine[:3, :3], axis=0), self.axis)
        return {"pixel_size": f"{width:.7g}x{height:.7g}mm"}

    def arrays(self, variables: Sequence[Variable]) -> list[Variable]:
        """The slice as (y, x) or (volume, y, x). Any other file must hold such images already."""
        volume = variables[0]
        if volume.dimensions[:3] != VOXEL:
            images = [item for item in variables if item.axes == self.shape]
            if not images:
                raise UsageError(f"The slice is {shape_text(self.shape)}, and no array here is.")
            return images
        if volume.shape[:3] != self.voxels or abs(variables[1].values - self.affine).max() > 0.01:
            raise UsageError(
                "Its voxels lie elsewhere than those of the imported volume. Resample it to them."
            )
        shape = (*volume.shape[3:], *self.shape)

        def read(key: Key) -> Array:
            within = [key[-1], key[-2]]
            within.insert(self.axis, slice(self.index, self.index + 1))
            lengths = [len(range(side)[part]) for side, part in zip(shape, key, strict=True)]
            return volume.read((*within, *key[:-2])).T.reshape(lengths)

        names = ("volume", "y", "x")[-len(shape) :]
        return [replace(volume, shape=shape, dimensions=names, read=read)]
