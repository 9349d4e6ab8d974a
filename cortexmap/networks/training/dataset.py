"""A class-per-folder image set, split for training and validation."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core import Array, CortexmapError
from ...io import PathLike
from ...stimuli.images import find_images

HELD_OUT_SHARE = 0.1
_VALIDATION_NAMES = ("val", "valid", "validation")


@dataclass(frozen=True, eq=False)
class LabeledImages:
    root: Path
    names: Array
    """Paths under `root`. One array, as workers would each copy a list of a million strings."""
    labels: Array

    def __len__(self) -> int:
        return len(self.labels)

    def path(self, index: int) -> Path:
        name: bytes = self.names[index]
        return self.root / name.decode(errors="surrogateescape")

    def subset(self, chosen: Array) -> "LabeledImages":
        return LabeledImages(self.root, self.names[chosen], self.labels[chosen])


@dataclass(frozen=True, eq=False)
class ImageSet:
    classes: tuple[str, ...]
    training: LabeledImages
    validation: LabeledImages
    held_out: bool
    """Whether the validation images were taken from the training folder."""

    def fingerprint(self) -> str:
        """Changes with the images' names and classes, but not with the folder's place."""
        digest = hashlib.sha256()
        for images in (self.training, self.validation):
            digest.update(images.names.tobytes())
        return digest.hexdigest()


def read_image_set(folder: PathLike, *, validation: PathLike | None = None) -> ImageSet:
    """The images of ``folder/CLASS/``, or of ``folder/train/CLASS/`` and ``folder/val/CLASS/``.

    With no validation folder, a tenth of each class is held out: the same for every seed.
    """
    root = Path(folder)
    if (root / "train").is_dir() and _has_class_folders(root / "train"):
        validation = validation or validation_folder(root)
        root = root / "train"
    classes, images = _labeled(root)
    if len(classes) < 2:
        raise CortexmapError(
            f"{root} has one class ({classes[0]}), and training needs at least two. "
            "Give a folder that holds one folder of images for each class."
        )
    if validation is not None:
        return ImageSet(classes, images, _labeled(Path(validation), classes)[1], held_out=False)
    held = _hold_out(images.labels)
    return ImageSet(classes, images.subset(~held), images.subset(held), held_out=True)


def validation_folder(folder: PathLike) -> Path | None:
    """The validation split inside `folder`, if it has one."""
    return next(filter(Path.is_dir, (Path(folder, name) for name in _VALIDATION_NAMES)), None)


def _has_class_folders(folder: Path) -> bool:
    """Tells a training split from a class that shows trains."""
    return any(path.is_dir() and not path.name.startswith(".") for path in folder.iterdir())


def _labeled(root: Path, classes: tuple[str, ...] = ()) -> tuple[tuple[str, ...], LabeledImages]:
    names = find_images(root)
    if loose := next((name for name in names if "/" not in name), None):
        raise CortexmapError(
            f"{root / loose} is in no class's folder. Put each image in a folder that is named "
            f"for its class, directly under {root}."
        )
    folders = [name.partition("/")[0] for name in names]
    classes = classes or tuple(sorted(set(folders)))
    numbers = {name: number for number, name in enumerate(classes)}
    if unknown := set(folders) - set(numbers):
        raise CortexmapError(
            f"{root} has the class {min(unknown)!r}, which the training images lack. "
            "Name the folders alike."
        )
    encoded = np.array([name.encode(errors="surrogateescape") for name in names])
    return classes, LabeledImages(root, encoded, np.array([numbers[name] for name in folders]))


def _hold_out(labels: Array) -> Array:
    held = np.zeros(len(labels), bool)
    rng = np.random.default_rng(0)
    by_class = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    for members in by_class:
        count = min(max(round(HELD_OUT_SHARE * len(members)), 1), len(members) - 1)
        held[rng.choice(members, count, replace=False)] = True
    return held
