"""AutoAttack on one batch, with every adversarial image checked independently of the attack."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from ...core import CortexmapError
from ..network import Network
from ..silencing import logits_of

Norm = Literal["L2", "Linf"]
# float32 rounding of the perturbed pixels, as a share of the budget and per pixel.
_RELATIVE_SLACK, _PIXEL_SLACK = 1e-4, 1e-7


@dataclass(frozen=True, kw_only=True)
class Attack:
    """Standard AutoAttack or, if `quick`, its first stage alone: APGD on the cross-entropy."""

    network: Network
    norm: Norm
    quick: bool
    steps: int
    seed: int

    def logits(self, images: Tensor) -> Tensor:
        return logits_of(self.network, images)

    def predict(self, images: Tensor) -> Tensor:
        with torch.no_grad():
            return self.logits(images).argmax(dim=1)

    def break_sizes(self, images: Tensor, labels: Tensor, epsilon: float) -> Tensor:
        """The norm of a perturbation that makes each image wrong; infinity if none was found."""
        adversarial = self._perturb(images, labels, epsilon)
        # MPS has no float64.
        change = (adversarial - images).flatten(1).cpu().double()
        sizes = change.norm(dim=1) if self.norm == "L2" else change.abs().amax(dim=1)
        slack = _PIXEL_SLACK * (change.shape[1] ** 0.5 if self.norm == "L2" else 1)
        within = sizes <= epsilon * (1 + _RELATIVE_SLACK) + slack
        if not (within.all() and adversarial.min() >= 0 and adversarial.max() <= 1):
            raise CortexmapError(
                f"The attack broke its budget: a perturbation of {float(sizes.max()):.6g} where ε "
                f"is {epsilon:g}, with pixels from {float(adversarial.min()):.3g} to "
                f"{float(adversarial.max()):.3g}. No accuracy is reported."
            )
        broken: Tensor = sizes.masked_fill((self.predict(adversarial) == labels).cpu(), torch.inf)
        return broken

    def _perturb(self, images: Tensor, labels: Tensor, epsilon: float) -> Tensor:
        from pyautoattack import AutoAttack

        attack = AutoAttack(
            self.logits, norm=self.norm, eps=epsilon, seed=self.seed, device=images.device
        )
        if self.quick:
            attack.attacks_to_run, attack.apgd.n_iter = ["apgd-ce"], self.steps
        # AutoAttack reseeds torch's global generators.
        gpus = [images.device] if images.is_cuda else []
        with torch.random.fork_rng(devices=gpus):
            adversarial, _ = attack.run_standard_evaluation(images, labels, batch_size=len(images))
        return torch.as_tensor(adversarial).detach()
