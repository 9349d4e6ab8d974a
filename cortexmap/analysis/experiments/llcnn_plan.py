"""Which networks the LLCNN paper's claims need, and at what scale they are trained and attacked."""

from typing import Any, Literal

from pydantic import Field

from ...core.parameters import Parameters, documented
from ...networks.training.recipe import MIN_IMAGE_SIZE, Recipe

MAIN, NARROW, SLOW, PLAIN = "gaussian", "narrow", "slow-decay", "plain"
UNTRAINED, TDANN, RANDOM = "untrained", "tdann", "random"
VARIANTS: dict[str, dict[str, Any]] = {
    MAIN: {"kernel": "gaussian"},
    NARROW: {"kernel": "gaussian", "range": 0.1},
    SLOW: {"kernel": "gaussian", "decay": 2},
    "mean": {"kernel": "mean"},
    "mexican-hat": {"kernel": "mexican-hat"},
    PLAIN: {"kernel": "none"},
}
"""Each one's changes to the paper's recipe."""

PAPER_SIZE = 224
# From a bias of 0, the paper's wide ranges would spend much of a short run at chance.
_SMALL: dict[str, Any] = {"epochs": 30, "norm_bias": 1.5}
_FROM_THE_PAPER = {"kernel", "range", "start_range", "decay", "widths"}


@documented
class Plan(Parameters):
    """The options of `reproduce_llcnn`."""

    scale: Literal["small", "paper"] = Field(
        default="small",
        description="small: the paper's networks, trained as train's cpu preset does, under APGD. "
        "paper: the imagenet preset, under standard AutoAttack.",
    )
    epochs: int | None = Field(
        default=None, ge=1, description="Of each training, if not the scale's."
    )
    image_size: int | None = Field(
        default=None, ge=MIN_IMAGE_SIZE, description="In training, if not the scale's."
    )
    widths: str | None = Field(
        default=None, description="The four stages' channels, if not the paper's."
    )
    attack: Literal["quick", "standard"] | None = Field(
        default=None, description="APGD alone or all of AutoAttack, if not the scale's."
    )
    attack_images: int = Field(
        default=500, ge=1, description="How many validation images are attacked."
    )
    floc: str = Field(default="floc", description="A folder of fLoc's images; floc downloads them.")
    animacy: str | None = Field(default=None, description="Konkle & Caramazza's four folders.")
    no_mans_land: str | None = Field(default=None, description="One folder of Bao et al.'s images.")
    tdann: str | None = Field(
        default=None, description="TDANN's linear_eval checkpoint, to compare with."
    )
    positions: str | None = Field(default=None, description="The folder of TDANN's unit positions.")
    classes: str | None = Field(
        default=None,
        description="Lines of 'FOLDER INDEX', for networks that do not name their classes.",
    )

    @property
    def quick_attack(self) -> bool:
        return self.attack == "quick" if self.attack else self.scale == "small"

    def recipe(self, variant: str) -> Recipe:
        paper = Recipe.of("imagenet", **VARIANTS[variant])
        sizes = self.model_dump(include={"epochs", "image_size", "widths"}, exclude_none=True)
        if self.scale == "paper":
            return Recipe(**paper.model_dump() | sizes)
        network = paper.model_dump(include=_FROM_THE_PAPER)
        return Recipe(**network | _SMALL | sizes)
