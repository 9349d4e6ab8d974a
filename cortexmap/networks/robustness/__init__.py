"""`analyze robustness`: accuracy under adversarial attack. docs/wiring-robustness.md defines it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor

from ...core import Array, CortexmapError, Measure, Progress, Result, Table, UsageError, no_progress
from ...core.stats import binomial_interval
from ...io import PathLike
from ...stimuli.sets import Stimuli, image_folder
from ..devices import running_on
from ..extraction import choose_batch_size
from ..network import Network, as_images, require_network
from .attacks import Attack, Norm
from .class_labels import class_folders, class_indices

STANDARD_STEPS = 100
_MIN_STANDARD_CLASSES = 10
_UNIT = "share of images"


def analyze_robustness(
    network: Network,
    images: PathLike,
    *,
    epsilon: float = 1.0,
    curve: Sequence[float] = (),
    norm: Norm = "L2",
    quick: bool = False,
    steps: int = STANDARD_STEPS,
    count: int = 500,
    crop: bool = False,
    classes: PathLike | None = None,
    seed: int = 0,
    device: str = "auto",
    batch_size: int | None = None,
    progress: Progress = no_progress,
) -> Result:
    """Measure a network's accuracy on clean images and under AutoAttack.

    Parameters
    ----------
    network : Network
        From `load_network`.
    images : path
        Holds a folder for each class.
    epsilon : float
        The attack's budget, in pixels scaled to [0, 1]. With 0 and no `curve`, nothing is attacked.
    curve : sequence of float
        Further budgets.
    norm : {"L2", "Linf"}
        The budget's norm.
    quick : bool
        Run APGD alone, which gives an upper bound.
    steps : int
        The steps of the `quick` attack.
    count : int
        How many of the images are drawn.
    crop : bool
        Take each image's center, as training's validation does, instead of padding it.
    classes : path, optional
        A table of each folder's class number, if the network does not name its classes.
    seed : int
        Seeds the draw and the attack.
    device : str
        "auto", "cpu", "cuda", "cuda:N" or "mps".
    batch_size : int, optional
        Images at once. Left out, by the device and their size.
    progress : callable
        Called with the work done and the total.

    Returns
    -------
    Result
        Accuracies as shares of the images, with exact 95% intervals.
    """
    require_network(network)
    _check_request(network, [epsilon, *curve], norm, quick, steps, count)
    # The headline budget goes first, so that its figure does not depend on the curve.
    budgets = list(dict.fromkeys([epsilon, *sorted(filter(None, map(float, curve)), reverse=True)]))
    attack = Attack(network=network, norm=norm, quick=quick, steps=steps, seed=seed % 2**31)
    everything = image_folder(images, network.input_size, crop=crop)
    with running_on(device, network.model) as place:
        outputs = _check_model(attack, everything, place, attacked=any(budgets))
        indices, rule = class_indices(
            class_folders(everything), outputs, known=network.classes, file=classes
        )
        shown = replace(everything, table={"label": indices}).sample(count, seed=seed)
        labels, guesses, outcomes = shown.table["label"], [], []
        done = 0
        progress(done, len(shown))
        for pictures in shown.batches(choose_batch_size(batch_size, shown.size, place)):
            batch = as_images(pictures, place)
            truth = torch.from_numpy(labels[done : done + len(batch)]).to(place)
            guess = attack.predict(batch)
            guesses.append(guess.cpu().numpy())
            outcomes.append(_break_points(attack, batch, truth, guess == truth, budgets))
            done += len(batch)
            progress(done, len(shown))
    broken_at, sizes = np.concatenate(outcomes, axis=1)
    table = _accuracy_table(broken_at, sorted({0, *budgets}))
    shares = [np.bincount(item, minlength=outputs) / done for item in (labels, np.hstack(guesses))]
    settings = {
        "method": _method(attack, budgets, shown, rule, crop),
        "attack": "apgd-ce" if quick else "standard",
        "norm": norm,
        "epsilon": epsilon,
        "steps": steps,
        "image_size": shown.size,
        "crop": crop,
        "images": done,
        "largest_perturbation": float(sizes.max()),
        "seed": seed,
    }
    clean = _measure(table, 0, chance=float(shares[0] @ shares[1]))
    finding = f"{network.name} is right on {clean.value:.1%} of {done} clean images"
    robust, notes = Measure.withheld("ε is 0"), list(network.notes)
    if epsilon:
        robust = _measure(table, epsilon)
        finding += f" and on {robust.value:.1%} under attack at {norm} ε = {epsilon:g}"
        notes.append(_budget_note(attack, epsilon, shown.size))
    return Result(
        kind="robustness",
        sheet=network.name,
        source=network.provenance(stimuli=shown.name).to_record(),
        measures={"clean_accuracy": clean, "robust_accuracy": robust},
        tables={"accuracy_by_epsilon": table},
        settings={"robustness": settings, "findings": [f"{finding}."]},
        notes=notes,
    )


def _check_request(
    network: Network, budgets: list[float], norm: str, quick: bool, steps: int, count: int
) -> None:
    if not all(0 <= budget < math.inf for budget in budgets):
        raise UsageError(f"The budgets are {budgets}; `epsilon=` and `curve=` must be 0 or more.")
    if norm not in ("L2", "Linf") or min(steps, count) < 1:
        raise UsageError("`norm=` must be L2 or Linf, and `steps=` and `count=` at least 1.")
    if steps != STANDARD_STEPS and not quick:
        raise UsageError(
            "Standard AutoAttack has fixed steps. Give `steps=` only with `quick=True`."
        )
    if not network.classifies:
        raise CortexmapError(
            f"{network.name} has no classifier, so it has no accuracy. For TDANN, give the "
            "linear_eval checkpoint."
        )
    if any(budgets) and find_spec("pyautoattack") is None:
        raise CortexmapError("Attacks need an extra package: pip install pyautoattack==0.2.0")


def _check_model(attack: Attack, stimuli: Stimuli, device: torch.device, *, attacked: bool) -> int:
    """The number of classes, once the model is known to be one that can be attacked."""
    name = attack.network.name
    images = as_images(stimuli.pictures[0]()[None], device).requires_grad_()
    with torch.enable_grad():
        logits = attack.logits(images)
        reaches = logits.requires_grad and (
            torch.autograd.grad(logits.max(), images, allow_unused=True)[0] is not None
        )
    if attacked and not reaches:
        raise CortexmapError(
            f"No gradient reaches the input of {name}, so it would only seem robust. "
            "Remove any no_grad or detach from its forward pass."
        )
    if attacked and logits.shape[1] < _MIN_STANDARD_CLASSES and not attack.quick:
        raise CortexmapError(
            f"{name} has {logits.shape[1]} classes, and standard AutoAttack needs "
            f"{_MIN_STANDARD_CLASSES}. Use `quick=True`."
        )
    return logits.shape[1]


def _break_points(
    attack: Attack, images: Tensor, labels: Tensor, correct: Tensor, budgets: list[float]
) -> Array:
    """Two rows: the least budget known to break each image, and the norm that the first one used.

    An image that one budget broke is broken by every larger one, and one that withstood a budget
    is not attacked with a smaller.
    """
    broken_at = np.where(correct.cpu().numpy(), np.inf, 0)
    withstood, sizes = np.zeros((2, len(images)))
    for budget in budgets:
        rows = np.flatnonzero((withstood < budget) & (budget < broken_at))
        if rows.size:
            found = attack.break_sizes(images[rows], labels[rows], budget).numpy()
            fell = np.isfinite(found)
            broken_at[rows[fell]], withstood[rows[~fell]] = budget, budget
            if budget == budgets[0]:
                sizes[rows[fell]] = found[fell]
    return np.stack([broken_at, sizes])


def _accuracy_table(broken_at: Array, budgets: list[float]) -> Table:
    """With Clopper-Pearson intervals."""
    total, correct = len(broken_at), (broken_at > np.array(budgets)[:, None]).sum(axis=1)
    low, high = binomial_interval(correct, total)
    return {
        "epsilon": np.array(budgets, float),
        "accuracy": correct / total,
        "low": low,
        "high": high,
        "correct": correct,
        "images": np.full(len(budgets), total),
    }


def _measure(table: Table, budget: float, chance: float | None = None) -> Measure:
    row = table["epsilon"].tolist().index(budget)
    value, low, high = (float(table[name][row]) for name in ("accuracy", "low", "high"))
    return Measure(value=value, low=low, high=high, chance=chance, unit=_UNIT)


def _method(attack: Attack, budgets: list[float], images: Stimuli, rule: str, crop: bool) -> str:
    name = f"{attack.steps} steps of APGD-CE" if attack.quick else "standard AutoAttack"
    fitting = "center-cropped" if crop else "fitted whole"
    method = (
        f"Accuracy, with Clopper-Pearson intervals, was measured on {len(images)} images of "
        f"{images.name}, labeled by {rule} and {fitting} to {images.size} px."
    )
    if epsilons := ", ".join(f"{budget:g}" for budget in sorted(budgets) if budget):
        method += f" The attack was {name} ({attack.norm}, ε = {epsilons}, pixels in [0, 1])."
    return method


def _budget_note(attack: Attack, epsilon: float, size: int) -> str:
    levels = 255 * epsilon / (math.sqrt(3) * size if attack.norm == "L2" else 1)
    note = f"At {size} px, {attack.norm} ε = {epsilon:g} is up to {levels:.2g}/255 a pixel (RMS)."
    if attack.quick:
        note += " The quick attack gives an upper bound on standard AutoAttack's accuracy."
    return note
