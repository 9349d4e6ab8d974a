"""`analyze lesions`: accuracy by class without a patch. docs/lesions.md defines it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike

from ..core import (
    Array,
    CortexmapError,
    Measure,
    Progress,
    Result,
    Sheet,
    Table,
    UsageError,
    no_progress,
)
from ..core.stats import binomial_interval, mean_of, student_tail
from ..io import PathLike
from ..networks.devices import running_on
from ..networks.extraction import choose_batch_size, norms_folded, record_responses
from ..networks.network import Network, as_images, require_network
from ..networks.robustness.class_labels import class_folders, class_indices
from ..networks.silencing import Silencer, logits_of
from ..stimuli.choosing import StimulusSource, load_stimuli
from ..stimuli.files import checksum_of
from ..stimuli.sets import Stimuli, image_folder
from .arranging.methods import Swapped, swap
from .it import Contrast, analyze_it

MAX_LOCALIZER_IMAGES = 2000
_CHOICES = 10_000
_UNIT = "share of images"


def analyze_lesions(
    network: Network,
    images: PathLike,
    *,
    localizer: StimulusSource | None = None,
    contrasts: Iterable[Contrast | str] = (),
    patches: int = 1,
    arrange_by: StimulusSource | None = None,
    lesions: Mapping[str, ArrayLike] | None = None,
    control: Literal["scattered", "compact"] = "scattered",
    draws: int = 19,
    count: int = 500,
    crop: bool = False,
    classes: PathLike | None = None,
    seed: int = 0,
    device: str = "auto",
    batch_size: int | None = None,
    progress: Progress = no_progress,
) -> Result:
    """Measure accuracy by class with each patch silenced, and with random sets of as many units.

    Parameters
    ----------
    network : Network
        From `load_network`. Its last sheet is lesioned; choose it there, with ``layers=``.
    images : path
        Holds a folder for each class.
    localizer : str or path, optional
        ``"floc"`` or a folder, on which the patches are found. Left out, the other `images`.
    contrasts : iterable of str or Contrast, optional
        As for `analyze_it`.
    patches : int
        How many of each category's patches are lesioned, highest t first.
    arrange_by : str or path, optional
        Stimuli by which the units are first swapped into order, for a network without topography.
    lesions : dict of array_like, optional
        Your own sets of units instead of patches: by name, masks of the sheet's shape.
    control : {"scattered", "compact"}
        Whether a random set's units lie anywhere in their layers, or around one random place.
    draws : int
        The random sets for each patch. No single patch's p is below 1/(`draws` + 1).
    count : int
        How many of the images are classified. It is at most half if the others are the localizer.
    crop, classes, device, batch_size, progress
        As for `analyze_robustness`.
    seed : int
        Seeds the draws and the search for patches.

    Returns
    -------
    Result
        Accuracies and effects as shares of the images. An effect is the accuracy with random sets
        less that with the patch silenced, so it is positive where the patch matters more.
    """
    require_network(network)
    if min(patches, draws, count) < 1 or control not in ("scattered", "compact"):
        raise UsageError(
            "`patches=`, `draws=` and `count=` must be 1 or more, `control=` scattered or compact."
        )
    if not (network.classifies and network.readouts):
        raise CortexmapError(f"{network.name} needs a classifier and a sheet to be lesioned.")
    name, readout = list(network.readouts.items())[-1]
    network, size = replace(network, readouts={name: readout}), network.input_size
    everything = image_folder(images, size, crop=crop)
    folders = class_folders(everything)
    with running_on(device, network.model) as place, torch.no_grad():
        outputs = logits_of(network, as_images(everything.pictures[0]()[None], place)).shape[1]
    labels, rule = class_indices(folders, outputs, known=network.classes, file=classes)
    everything = replace(
        everything, table=everything.table | {"category": folders, "label": labels}
    )
    shared = localizer is None and lesions is None
    shown = everything.sample(min(count, len(everything) // 2 or 1) if shared else count, seed=seed)

    result = Result(kind="lesions", sheet=name, length_unit=readout.sheet.length_unit)
    layout = Swapped(readout.sheet, np.arange(readout.sheet.size))
    rng = np.random.default_rng([seed, 1])
    if arrange_by is not None:
        learning = _without(load_stimuli(arrange_by, size), shown)
        layout = swap(record_responses(network, learning, device=device)[name], None, rng)
    if lesions is None:
        locating = _without(
            everything if localizer is None else load_stimuli(localizer, size), shown
        )
        locating = locating.sample(MAX_LOCALIZER_IMAGES, seed=seed)
        responses = record_responses(network, locating, device=device)[name]
        responses = replace(responses, sheet=layout.sheet, values=layout(responses.values[:]))
        found = analyze_it(responses, contrasts=contrasts, seed=seed, topics=["patches"])
        table, masks = _strongest(found, patches)
        result.settings, result.notes = {"patches": found.settings.get("patches", {})}, found.notes
    else:
        table = {"category": np.array(list(lesions), str)}
        masks = [layout.sheet.aligned(mask, "A lesion").ravel() > 0 for mask in lesions.values()]
    if not masks:
        raise CortexmapError(
            f"{name} has no patch to lesion. If the network has no topography, give `arrange_by=` "
            "a folder of other images."
        )
    sets = _Sets(layout, len(readout.modules), readout.sheet.size, control == "compact", rng)
    silenced = [units for mask in masks for units in sets.beside(mask, draws)]

    guesses, silencer = [], Silencer(network, name)
    with running_on(device, network.model) as place, norms_folded(network):
        step = batch_size or 4 * choose_batch_size(None, size, place)
        for pictures in shown.batches(choose_batch_size(step, size, place)):
            guesses.append(silencer.guesses(as_images(pictures, place), silenced))
            progress(min(len(guesses) * step, len(shown)), len(shown))
    right = np.hstack(guesses) == shown.table["label"]
    table["units"] = np.array([mask.sum() for mask in masks])
    _summarize(result, table, right[0], right[1:].reshape(len(masks), draws + 1, -1), shown, rng)
    method = (
        f"Each patch's units were set to 0, and accuracy was measured on {len(shown)} images of "
        f"{shown.name}, labeled by {rule}. The same was done for {draws} {control} random sets "
        "with as many units in each layer. Intervals are over images. A patch's p is its rank "
        "among its random sets, and a mean effect's is the higher of its rank among choices of one "
        "set a patch and of Student's t over images, both one-sided."
    )
    result.settings |= {
        "lesions": {"method": method, "draws": draws, "control": control},
        "seed": seed,
    }
    result.source = network.provenance(stimuli=shown.name).to_record()
    result.notes += network.notes
    return result


def _without(stimuli: Stimuli, tested: Stimuli) -> Stimuli:
    """A patch that was found on the tested images would seem to matter more for them."""
    sizes = {file.stat().st_size for file in tested.files()}
    taken = set(map(checksum_of, tested.files()))

    def is_tested(file: Path | None) -> bool:
        return bool(file and file.stat().st_size in sizes and checksum_of(file) in taken)

    kept = [row for row, file in enumerate(stimuli.paths()) if not is_tested(file)]
    if not kept:
        raise CortexmapError(f"Every image of {stimuli.name} is classified too. Lower `count=`.")
    return stimuli.take(np.array(kept))


def _strongest(found: Result, count: int) -> tuple[Table, list[Array]]:
    """Each category's patches with the highest t, and their flat masks."""
    table = found.tables.get("patches", {"category": np.empty(0)})
    rows = []
    for category in dict.fromkeys(table["category"].tolist()):
        own = np.flatnonzero(table["category"] == category)
        rows += own[np.argsort(-table["peak_t"][own])][:count].tolist()
    masks = [found.fields[f"patch:{table['category'][row]}"].ravel() == row for row in rows]
    return {key: table[key][rows] for key in ("category", "x", "y", "peak_t") if rows}, masks


@dataclass(frozen=True)
class _Sets:
    """Turns places on the sheet into masks over the network's units."""

    layout: Swapped
    layers: int
    size: int
    compact: bool
    rng: np.random.Generator

    def beside(self, mask: Array, draws: int) -> list[Array]:
        """The units at these places, and then random sets with as many in each layer."""
        sheet: Sheet = self.layout.sheet
        places = np.flatnonzero(sheet.mask.ravel() & (self.layout.units >= 0))
        units, points = self.layout.units[places], sheet.x[places] + 1j * sheet.y[places]
        layer = units * self.layers // self.size
        sets = np.zeros((draws + 1, self.size), bool)
        sets[0, units[mask[places]]] = True
        for number, count in enumerate(np.bincount(layer[mask[places]])):
            own = np.flatnonzero(layer == number)
            for drawn in sets[1:]:
                order = self.rng.permutation(own)
                if self.compact:
                    order = order[np.argsort(abs(points[order] - points[order[0]]), kind="stable")]
                drawn[units[order[:count]]] = True
        return list(sets)


def _summarize(
    result: Result,
    table: Table,
    intact: Array,
    right: Array,
    shown: Stimuli,
    rng: np.random.Generator,
) -> None:
    """`right` is (patches, the patch and then its random sets, images)."""
    names, of_image = np.unique(shown.table["category"], return_inverse=True)
    counts = np.bincount(of_image)
    by_class = right @ (of_image[:, None] == np.arange(names.size)).astype(float) / counts
    result.tables["lesions"] = table | _beside_random(right.mean(axis=2))
    result.tables["accuracy_by_class"] = {
        "lesion": np.repeat(np.arange(len(right)), names.size),
        "category": np.repeat(table["category"], names.size),
        "class": np.tile(names, len(right)),
        "images": np.tile(counts, len(right)),
        "intact": np.tile(np.bincount(of_image, intact) / counts, len(right)),
    } | _beside_random(by_class.swapaxes(1, 2).reshape(-1, right.shape[1]))
    low, high = map(float, binomial_interval(intact.sum(), intact.size))
    own = table["category"][:, None] == shown.table["category"]
    result.measures = {
        "clean_accuracy": Measure(value=float(intact.mean()), low=low, high=high, unit=_UNIT),
        "lesion_effect": _effect(right, np.ones_like(own), rng),
        "own_class_effect": _effect(right, own, rng),
        "other_class_effect": _effect(right, ~own & own.any(axis=1, keepdims=True), rng),
    }
    scopes = {
        "lesion": "overall",
        "own_class": "for its own class",
        "other_class": "for the others",
    }
    effects = {words: result.measures[f"{key}_effect"].value for key, words in scopes.items()}
    parts = [
        f"{-100 * value:+z.1f} {words}" for words, value in effects.items() if value is not None
    ]
    result.settings["findings"] = [
        f"Accuracy is {intact.mean():.1%}. Against random sets, silencing a patch changes it by "
        f"these points, on average over {len(right)}: {', '.join(parts)}."
    ]


def _beside_random(accuracy: Array) -> Table:
    """From (rows, the patch and then its random sets)."""
    lesioned, random = accuracy[:, 0], accuracy[:, 1:]
    return {
        "lesioned": lesioned,
        "random": random.mean(axis=1),
        "random_least": random.min(axis=1),
        "p": np.mean(accuracy <= lesioned[:, None] + 1e-12, axis=1),
    }


def _effect(right: Array, counted: Array, rng: np.random.Generator) -> Measure:
    """Over the (patches, images) that are `counted`."""
    if not (used := counted.any(axis=0)).any():
        return Measure.withheld("no patch's category is one of the classes")
    parts = (right * counted[:, None])[..., used] / counted.sum(axis=0)[used]
    by_image, by_set = parts.sum(axis=0), parts.mean(axis=2)
    # Each patch's random sets are its own, so any choice of one set a patch is a draw of chance.
    # The first choice is that of the patches themselves.
    by_set = by_set[counted.any(axis=1)]
    count, sets = by_set.shape
    if sets**count <= _CHOICES:
        choices = np.indices([sets] * count).reshape(count, -1)
    else:
        choices = rng.integers(sets, size=(count, _CHOICES)) * (np.arange(_CHOICES) > 0)
    p = float(_beside_random(np.take_along_axis(by_set, choices, 1).sum(axis=0)[None])["p"][0])
    # That holds for these very images. An effect must also be more than the luck of their draw.
    effects = by_image[1:].mean(axis=0) - by_image[0]
    freedom = max(effects.size - 1, 1)
    t = effects.mean() * np.sqrt(freedom) / max(effects.std(), 1e-12) * (effects.size > 1)
    return mean_of(effects, chance=0.0, p=max(p, student_tail(t, freedom)), unit=_UNIT)
