"""What a subject is compared with, from names and paths."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core import UsageError
from ...io import PathLike
from ...models import MODELS
from .animals import animal_figures
from .bank import model_ensembles
from .ensemble import Ensemble, read_ensembles


@dataclass(frozen=True)
class References:
    """Load them once with `load_references`, to compare many maps."""

    ensembles: Sequence[Ensemble]
    species: Sequence[str]


def load_references(against: PathLike | Sequence[PathLike | Ensemble] = ()) -> References:
    """Each item is a model, a species, "models", "animals", an `Ensemble`, a file or a folder.

    With no item, every model is used. Unless a species is named, every species is.
    """
    items = [against] if isinstance(against, str | os.PathLike) else against
    known = list(dict.fromkeys(figure["species"] for figure in animal_figures()))
    models: list[str] = []
    species, own, paths = [], [], []
    for item in items or ["models"]:
        if isinstance(item, Ensemble):
            own.append(item)
        elif item == "models" or item in MODELS:
            models += list(MODELS) if item == "models" else [str(item)]
        elif isinstance(item, str) and item.replace("-", " ") in ("animals", *known):
            species += known if item == "animals" else [item.replace("-", " ")]
        elif Path(item).exists():
            paths.append(item)
        else:
            raise UsageError(
                f"--against names {str(item)!r}, which is no model, species, file or folder. "
                f"The models are {', '.join(MODELS)}. The species are {', '.join(known)}."
            )
    shipped = model_ensembles(list(dict.fromkeys(models))) if models else []
    return References([*shipped, *own, *read_ensembles(paths, taken=models)], species or known)
