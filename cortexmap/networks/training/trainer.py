"""Epochs of training and validation."""

import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ... import __version__
from ...core import CortexmapError, Progress, Record
from ...io import Destination
from ..devices import Ranks, repeatable
from ..llcnn import LLCNN
from ..llcnn.weights import save_as
from ..trained import Trained, format_of
from .batches import Batches
from .dataset import ImageSet
from .first_weights import copy_weights, learn_stem, sample_patches
from .objectives import OBJECTIVES
from .recipe import Recipe
from .step import Stepper

# Reading the loss makes a GPU wait, so it is not read at every step.
_STEPS_BETWEEN_CHECKS = 20
_NORM_MOMENTUM = 0.1
_DIVERGED = 50
"""A mean loss this many times that of guessing counts as diverged."""


class Trainer:
    """The network, its optimizers and its images, on one rank."""

    def __init__(
        self,
        images: ImageSet,
        recipe: Recipe,
        ranks: Ranks,
        seed: int,
        dtype: torch.dtype,
        workers: int | None,
    ) -> None:
        self.images, self.recipe, self.ranks = images, recipe, ranks
        self.seed = seed
        self.objective = OBJECTIVES[recipe.objective](recipe, images.classes, seed)
        self.network = self.objective.network.to(ranks.device)
        self._stem = self.network.stem if isinstance(self.network, LLCNN) else None
        if self._stem:
            self._stem.requires_grad_(False).project.requires_grad_(True)
        self._norms = [part for part in self.network.modules() if isinstance(part, nn.BatchNorm2d)]
        self.stepper = Stepper(ranks.share_gradients(self.network), recipe, dtype)
        self.batches = Batches(images, recipe, ranks, seed=seed, workers=workers)

    def prepare(self, source: Trained | None, task_only: Callable[[], Trained]) -> None:
        """Before the first epoch, copy any `source`, and learn the stem or positions it lacks."""
        config, device = self.network.config, self.ranks.device
        has_first_layer = source is not None and copy_weights(source, self.network)
        if self._stem and not has_first_layer:
            patches = sample_patches(self.images, self.recipe, self.ranks, self.seed)
            standardized = (patches - config.input_mean) / config.input_std
            learn_stem(self._stem.cpu(), standardized, self.seed)
        if type(source) is not type(self.network):
            self.objective.prepare(task_only, device, self.seed)
        # Each rank has prepared by itself, and all must go on with one network.
        for weight in self.network.to(device).state_dict().values():
            weight.copy_(self.ranks.sum(weight * self.ranks.leads))

    def describe(self) -> str:
        source = (
            "held out from them" if self.images.held_out else f"in {self.images.validation.root}"
        )
        how = self.circumstances()
        return (
            f"Training on {how['training_images']:,} images of {len(self.images.classes)} classes, "
            f"and validating on {how['validation_images']:,} {source}: {self.recipe.epochs} × "
            f"{self.batches.steps} steps, in {how['precision']} on {how['device']}."
        )

    def circumstances(self) -> Record:
        device = self.ranks.device
        return {
            "training_images": len(self.images.training),
            "validation_images": len(self.images.validation),
            "precision": str(self.stepper.dtype).removeprefix("torch."),
            "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
            "ranks": self.ranks.count,
            "versions": {"cortexmap": __version__, "torch": str(torch.__version__)},
        }

    def epoch(self, epoch: int, progress: Progress) -> Record:
        start = time.perf_counter()
        metrics: Record = {"epoch": epoch + 1, "step": (epoch + 1) * self.batches.steps}
        metrics |= self.objective.start_epoch(epoch)
        try:
            with repeatable(full_precision=False):
                metrics |= self._learn(epoch, progress)
                self.ranks.average_norms(self.network)
            with repeatable(full_precision=True):
                metrics |= self._validate()
        except torch.cuda.OutOfMemoryError as error:
            raise CortexmapError(
                f"{self.ranks.device} ran out of memory. Lower `batch_size=` from "
                f"{self.recipe.batch_size}."
            ) from error
        return metrics | {"seconds": round(time.perf_counter() - start, 2)}

    def save(self, destination: Destination, account: Record) -> Path:
        """Write the network as it is after the last epoch in the `account`."""
        self.objective.start_epoch(len(account["history"]) - 1)  # A resumed run may have had none.
        half = self.recipe.half_weights
        return save_as(format_of(self.network), self.network, destination, account, half=half)

    def _learn(self, epoch: int, progress: Progress) -> Record:
        self.network.train()
        steps, count = self.batches.steps, len(self.images.training)
        all_steps = steps * self.recipe.epochs
        totals = torch.zeros((), device=self.ranks.device)
        # Drawn anew for each epoch, so that a resumed run draws the same.
        entropy = np.random.SeedSequence([self.seed, epoch, self.ranks.rank]).generate_state(1)
        generator = torch.Generator().manual_seed(int(entropy[0]))
        spatial_loss = partial(self.objective.spatial_loss, generator)
        for done, (images, labels) in enumerate(self.batches.training(epoch), start=1):
            step = epoch * steps + done - 1
            factor = self.recipe.rate_factor(step, all_steps)
            self._set_norm_momentum(step)
            totals = totals + self.stepper(images, labels, factor, spatial_loss)
            if done % _STEPS_BETWEEN_CHECKS == 0 or done == steps:
                loss, right, *spatial = self.ranks.sum(totals).tolist()
                self._check_loss(loss / (count * done / steps), epoch)
            progress(step + 1, all_steps)
        return {
            "learning_rate": factor * self.recipe.learning_rate,
            "train_loss": loss / count,
            "train_accuracy": right / count,
        } | ({"spatial_loss": spatial[0] / count} if spatial else {})

    def _set_norm_momentum(self, step: int) -> None:
        """A plain mean at first, or the initial variance of 1 would silence a short run."""
        for norm in self._norms:
            norm.momentum = max(1 / (step + 1), _NORM_MOMENTUM)

    @torch.no_grad()
    def _validate(self) -> Record:
        """In float32, as the finished network will be used."""
        if not (count := len(self.images.validation)):
            return {}
        self.network.eval()
        totals = torch.zeros(2, device=self.ranks.device)
        for images, labels in self.batches.validation():
            logits = self.network(images)
            totals[0] += functional.cross_entropy(logits, labels, reduction="sum")
            totals[1] += (logits.argmax(1) == labels).sum()
        loss, right = self.ranks.sum(totals).tolist()
        return {
            "val_loss": loss / count if math.isfinite(loss) else None,
            "val_accuracy": right / count,
        }

    def _check_loss(self, loss: float, epoch: int) -> None:
        guessing = math.log(len(self.images.classes))
        if not loss < _DIVERGED * guessing:
            raise CortexmapError(
                f"Training diverged in epoch {epoch + 1}: the loss is {loss:.3g}, where guessing "
                f"gives {guessing:.3g}. Lower `learning_rate=` from {self.recipe.learning_rate:g}."
            )
