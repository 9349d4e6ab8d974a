"""A whole training run, with its files, from start or checkpoint to finished weights."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from ...core import CortexmapError, Progress, Record, UsageError, no_progress
from ...core.display import Summarized
from ...io import Destination, PathLike
from ...io.paths import require_file
from ..checkpoints import file_sha256
from ..devices import Ranks, join_ranks
from ..tdann import TDANN
from ..trained import Trained, source_of_run
from .dataset import read_image_set
from .files import Checkpoint, account_of, kept_epochs
from .first_weights import load_alike
from .recipe import Recipe
from .step import Precision, choose_dtype
from .trainer import Trainer

DEFAULT_NAME = "llcnn.safetensors"


@dataclass(frozen=True, repr=False)
class Training(Summarized):
    """The finished weights, and one record of kind ``epoch`` for each epoch."""

    path: Path
    epochs: list[Record]

    def _summary(self) -> dict[str, str]:
        last = self.epochs[-1]
        accuracy = {name: f"{item:.1%}" for name, item in last.items() if "accuracy" in name}
        return {"path": str(self.path), "epochs": str(len(self.epochs)), **accuracy}


def _ignore(_: object) -> None:
    pass


def train(
    folder: PathLike,
    output: PathLike | None = None,
    *,
    recipe: Recipe | None = None,
    validation: PathLike | None = None,
    start_from: PathLike | None = None,
    swap_by: PathLike | None = None,
    keep_every: int | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: Precision = "auto",
    workers: int | None = None,
    resume: bool = False,
    force: bool = False,
    on_epoch: Callable[[Record], None] = _ignore,
    on_note: Callable[[str], None] = _ignore,
    progress: Progress = no_progress,
) -> Training:
    """Train a topographic network on an image folder, and write its weights.

    An interrupted run continues from its last epoch when it is called again. Under torchrun, every
    rank calls this and only the first calls back.

    Parameters
    ----------
    folder : path
        Holds a folder for each class, or ``train/`` and ``val/``.
    output : path, optional
        The safetensors file. Left out, a new name in the working folder.
    recipe : Recipe, optional
        The objective, the network and its schedule. Left out, the ``cpu`` preset.
    validation : path, optional
        Validation images by class. Left out, ``val/`` or a tenth of each class.
    start_from : path, optional
        Weights that `train` wrote, of the same kernel and widths. Left out, from scratch.
    swap_by : path, optional
        For ``tdann``: task-only weights, whose tuning arranges the positions. Left out,
        `start_from`, or else such a network is trained first.
    keep_every : int, optional
        Also write every Nth epoch's weights, as ``NAME-epochN`` beside `output`.
    seed : int
        Seeds the first weights, the order of the images and their crops.
    device : str
        "auto", "cpu", "cuda", "cuda:N" or "mps".
    precision : {"auto", "float32", "bfloat16"}
        "auto" is mixed precision where the hardware has bfloat16.
    workers : int, optional
        The processes that decode images. Left out, by the device.
    resume : bool
        Return a finished run as it is, and refuse a checkpoint with other settings.
    force : bool
        Replace `output` if it exists.
    on_epoch, on_note : callable
        Called with each epoch's record, and with each line of news.
    progress : callable
        Called with the work done and the total.

    Returns
    -------
    Training
        The weights' ``path``, and a record for each of the ``epochs``.
    """
    recipe = recipe or Recipe()
    if not isinstance(recipe, Recipe):
        raise UsageError("`recipe=` must be a Recipe, such as Recipe.of('cpu', epochs=5).")
    if swap_by is not None and recipe.objective != "tdann":
        raise UsageError(f"`swap_by=` is for the objective tdann, and not {recipe.objective}.")
    if keep_every is not None and not (isinstance(keep_every, int) and keep_every >= 1):
        raise UsageError(f"`keep_every=` is {keep_every!r}. Give a number of epochs, from 1.")
    images = read_image_set(folder, validation=validation)
    identity = {"recipe": recipe.in_use(), "seed": seed, "images": images.fingerprint()}
    named = {"start_from": start_from, "swap_by": swap_by}
    given = {option: path for option, path in named.items() if path is not None}
    for option, path in given.items():
        require_file(path)
        identity[option] = {"sha256": file_sha256(path)}
    name = f"{recipe.objective}.safetensors" if recipe.strength is not None else DEFAULT_NAME
    with join_ranks(device) as ranks:
        if not ranks.leads:
            on_epoch, on_note, progress = _ignore, _ignore, no_progress
        if finished := _finished(output, name, identity, resume=resume, force=force):
            on_note(f"{finished.path} is finished already.")
            for record in finished.epochs:
                on_epoch(record)
            return finished
        destination = _destination(output, name, force)
        path, every = destination.path, keep_every or recipe.epochs
        kept = kept_epochs(path, identity, range(every, recipe.epochs, every), force=force)
        for split in images.training, images.validation:
            destination.spare(map(split.path, range(len(split.names))))
        for one in destination, *kept.values():
            one.spare(given.values())
        checkpoint = Checkpoint(path, identity)
        preliminary = Checkpoint(path.with_stem(f"{path.stem}-task-only"), identity)
        _check_other_runs(checkpoint, resume, on_note)
        dtype = choose_dtype(precision, ranks.device)
        new_trainer = partial(Trainer, images, ranks=ranks, seed=seed, dtype=dtype, workers=workers)
        trainer = new_trainer(recipe)
        sources = {key: load_alike(file, trainer.network, key) for key, file in given.items()}
        if swap_by is not None and isinstance(sources.get("start_from"), TDANN):
            raise UsageError(f"{start_from} brings its own positions. Leave out `swap_by=`.")
        history = _restore(trainer, checkpoint, on_note)

        def task_only() -> Trained:
            if sources:
                return sources.get("swap_by") or sources["start_from"]
            on_note("The positions need a task-only network, so one is trained first.")
            first = new_trainer(recipe.task_only())
            done = _restore(first, preliminary, on_note)
            for metrics in _epochs(first, preliminary, done, progress):
                on_note(f"Task-only epoch {metrics['epoch']}: loss {metrics['train_loss']:.3f}")
            return first.network

        def keep(epoch: int) -> None:
            if epoch in kept:
                trainer.save(kept[epoch], account)

        if not history:
            trainer.prepare(sources.get("start_from"), task_only)
        account = identity | trainer.circumstances() | {"history": history}
        if missed := [e for e in kept if e <= len(history) and not kept[e].path.exists()]:
            on_note(f"Epoch {missed[-1]} is over already, so only later ones can be kept.")
        for metrics in _epochs(trainer, checkpoint, history, progress, keep):
            # The last record waits for the weights, which the next command may open at once.
            if metrics["epoch"] < recipe.epochs:
                on_epoch(_epoch_record(path, identity, metrics))
        if ranks.leads:
            path = trainer.save(destination, account)
            preliminary.remove()
            checkpoint.remove()
        on_epoch(_epoch_record(path, identity, history[-1]))
        return Training(path, [_epoch_record(path, identity, metrics) for metrics in history])


def _restore(
    trainer: Trainer, checkpoint: Checkpoint, on_note: Callable[[str], None]
) -> list[Record]:
    """The records of the epochs that are done, after which `trainer` now stands."""
    history = checkpoint.restore(trainer.network, trainer.stepper.optimizers)
    _check_ranks_agree(trainer.ranks, len(history), checkpoint)
    on_note(trainer.describe())
    if history:
        on_note(f"Resuming after epoch {len(history)}, from {checkpoint.path}.")
    return history


def _epochs(
    trainer: Trainer,
    checkpoint: Checkpoint,
    history: list[Record],
    progress: Progress,
    keep: Callable[[int], None] = _ignore,
) -> Iterator[Record]:
    """Every epoch's record. Those that `history` lacks are trained and added to it."""
    for epoch in range(trainer.recipe.epochs):
        if epoch == len(history):
            history.append(trainer.epoch(epoch, progress))
            if trainer.ranks.leads:
                # In this order, a kill between the two loses no kept epoch.
                keep(epoch + 1)
                checkpoint.save(trainer.network, trainer.stepper.optimizers, history)
        yield history[epoch]


def _epoch_record(path: Path, identity: Record, metrics: Record) -> Record:
    source = source_of_run(identity, metrics)
    return {"kind": "epoch", "file": str(path), **metrics, "source": source}


def _destination(output: PathLike | None, name: str, force: bool) -> Destination:
    """A default name is settled now, as every epoch's record gives it."""
    destination = Destination.choose(output, name, force=force)
    if destination.if_exists != "rename":
        return destination
    first = destination.path
    numbered = (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2))
    free = next(path for path in itertools.chain([first], numbered) if not path.exists())
    return Destination(free, "rename")


def _finished(
    output: PathLike | None, name: str, identity: Record, *, resume: bool, force: bool
) -> Training | None:
    """This run's weights, if `resume` asks or a kill came between writing them and tidying up."""
    path = Path(output or ".")
    path = path / name if path.is_dir() else path
    checkpoint = Checkpoint(path, identity)
    if not path.exists() or not (resume or (checkpoint.path.exists() and not force)):
        return None
    if checkpoint.path.exists() and path.stat().st_size == 0:
        path.unlink(missing_ok=True)  # The name was claimed, but never filled.
        return None
    if (account := account_of(path, identity)) is None:
        return None
    checkpoint.remove()
    return Training(
        path, [_epoch_record(path, identity, metrics) for metrics in account["history"]]
    )


def _check_other_runs(checkpoint: Checkpoint, resume: bool, on_note: Callable[[str], None]) -> None:
    if checkpoint.path.exists() or not (others := checkpoint.others()):
        return
    problem = f"{others[0]} is from a run with other options, another seed or other images."
    if resume:
        raise UsageError(f"{problem} Repeat that run, or leave out `resume=True`.")
    on_note(f"{problem} It is kept, and this run starts afresh.")


def _check_ranks_agree(ranks: Ranks, done: int, checkpoint: Checkpoint) -> None:
    votes = torch.tensor([done, done**2], device=ranks.device)
    if not torch.equal(ranks.sum(votes), votes * ranks.count):
        raise CortexmapError(
            f"Not every rank sees {checkpoint.path}. Write to a folder that all nodes share."
        )
