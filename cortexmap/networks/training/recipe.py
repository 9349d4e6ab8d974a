"""What to train and how: the options of `train`, its presets and its schedules."""

import math
import re
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from ...core import UsageError
from ...core.layouts import sheet_shape
from ...core.parameters import Parameters, documented

Preset = Literal["cpu", "imagenet"]
_POOLING = ("range", "start_range", "decay", "continuous_padding", "centered", "stem_side")
_STRENGTHS = {"topoloss": 10.0, "tdann": 0.25, "all-tnn": 10.0}
# Below this, layer4 strides over one pixel, where torch's bfloat16 gradient on a CPU is garbage.
MIN_IMAGE_SIZE = 17


@documented
class Recipe(Parameters):
    """What `train` trains, and how. The defaults are the ``cpu`` preset."""

    objective: Literal["llcnn", "topoloss", "tdann", "all-tnn", "none"] = Field(
        default="llcnn", description="What makes the network topographic; none is the control."
    )
    strength: float | None = Field(
        default=None,
        ge=0,
        description="The spatial loss's weight. Left out, 10 for topoloss and all-tnn, and 0.25 "
        "for tdann.",
    )
    shrink: float = Field(
        default=3, ge=1, description="topoloss: the factor that its blur shrinks a sheet by."
    )
    kernel: Literal["gaussian", "mean", "mexican-hat", "none"] = Field(
        default="gaussian", description="llcnn: the pooling kernel; none is the plain control."
    )
    range: float = Field(
        default=0.06,
        gt=0,
        description="The final lateral range: a share of the sheet's side, or units for the "
        "Mexican hat. Each kernel has its own default.",
    )
    start_range: float = Field(default=0.09, gt=0, description="The range in the first epoch.")
    decay: float = Field(
        default=1.0, ge=0, description="The range shrinks by exp(-decay) over 90% of the epochs."
    )
    continuous_padding: bool = Field(
        default=True, description="Pool into the previous layer's sheet."
    )
    centered: bool = Field(
        default=False, description="Center the window, which the authors do not."
    )
    widths: str = Field(default="64,144,256,324", description="The channels of the four stages.")
    stem_side: int | None = Field(
        default=None,
        ge=8,
        le=128,
        description="Start with a wide sheet, stem, of this many units a side. It is learned "
        "first, without labels.",
    )
    stem_range: float = Field(
        default=1.2, gt=0, description="The sigma of the stem's Gaussian pooling, in units."
    )
    image_size: int = Field(
        default=64, ge=MIN_IMAGE_SIZE, le=2048, description="The side of the input in pixels."
    )
    standardize: bool = Field(
        default=True, description="Center and scale pixels inside the network."
    )
    residual_gain: float = Field(
        default=0.1,
        ge=0,
        le=1,
        description="The gain that each block's residual branch starts with.",
    )
    norm_bias: float = Field(
        default=0, description="The norms' first bias. Try 1.5 if a wide range is slow to learn."
    )
    epochs: int = Field(default=30, ge=1, le=100_000, description="Passes over the images.")
    batch_size: int = Field(
        default=256, ge=2, description="The most images in a step, over all ranks."
    )
    optimizer: Literal["muon", "sgd"] = Field(
        default="muon", description="Muon for convolutions with AdamW for the rest, or SGD."
    )
    learning_rate: float = Field(default=0.04, gt=0, le=1e6, description="The peak learning rate.")
    schedule: Literal["linear", "steps"] = Field(
        default="linear", description="Warm up and fall to zero, or divide by 10 at 40% and at 80%."
    )
    momentum: float = Field(default=0.8, gt=0, lt=1, description="The optimizer's momentum.")
    weight_decay: float = Field(default=0.05, ge=0, description="The optimizer's weight decay.")
    label_smoothing: float = Field(default=0.1, ge=0, lt=1, description="Softens the targets.")
    min_crop: float = Field(
        default=0.35, gt=0, le=1, description="The least area that a crop keeps."
    )
    rotation: float = Field(
        default=30, ge=0, le=180, description="The largest random turn, in degrees."
    )
    flip: bool = Field(default=True, description="Mirror half of the images.")
    half_weights: bool = Field(default=True, description="Store the convolutions as float16.")

    @field_validator("widths", mode="before")
    @classmethod
    def _join(cls, widths: Any) -> Any:
        return ",".join(map(str, widths)) if isinstance(widths, list | tuple) else widths

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, options: dict[str, Any]) -> dict[str, Any]:
        """Only an LLCNN pools, and without a kernel it is the control."""
        objective = str(options.get("objective", "llcnn"))
        if objective == "llcnn":
            return options | ({"objective": "none"} if options.get("kernel") == "none" else {})
        usual = {"strength": _STRENGTHS.get(objective)} if options.get("strength") is None else {}
        return {"kernel": "none"} | options | usual

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not re.fullmatch(r"( *[1-9]\d* *,){3} *[1-9]\d* *", self.widths):
            raise ValueError(f"`widths=` is {self.widths!r}. Give four counts, as 64,144,256,529")
        if self.kernel == "mean" and max(self.start_range, self.range) > 1:
            raise ValueError("The mean kernel's ranges are shares of the sheet's side, up to 1")
        for name in sorted(self._unused()):
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"`{name}=` is not for the objective {self.objective}. Drop it")
        if self.objective != "llcnn" and self.kernel != "none":
            raise ValueError(f"`kernel=` is not for the objective {self.objective}. Drop it")
        sides = (sheet_shape(width)[0] for width in self.stage_widths)
        if self.objective == "topoloss" and min(sides) < self.shrink:
            raise ValueError(
                f"`shrink=` is {self.shrink:g}, and `widths=` {self.widths} make a sheet with "
                "fewer rows than that. Choose square widths"
            )
        return self

    @classmethod
    def of(cls, preset: str = "cpu", **changes: Any) -> Self:
        """A preset, as it is for the chosen objective and kernel, with `changes` on top.

        Parameters
        ----------
        preset : {"cpu", "imagenet"}
            A small run, or the paper's.
        **changes
            Any of the recipe's options.

        Returns
        -------
        Recipe
        """
        if preset not in _PRESETS:
            raise UsageError(f"`preset=` is {preset!r}. Choose from {', '.join(_PRESETS)}.")
        objective = changes.get("objective", "llcnn")
        variant = changes.get("kernel", "gaussian") if objective == "llcnn" else objective
        return cls(**_PRESETS[preset] | _VARIANTS[preset].get(variant, {}) | changes)

    def in_use(self) -> dict[str, Any]:
        """The options that bear on the run, by which its files are recognized."""
        unused = self._unused() | (set() if self.stem_side else {"stem_side", "stem_range"})
        # Without a spatial loss the kernel says it all, as in files from before there was a choice.
        return self.model_dump(exclude=unused | ({"objective"} if self.strength is None else set()))

    def _unused(self) -> set[str]:
        if self.objective not in _STRENGTHS:
            return {"strength", "shrink"}
        return {*_POOLING} if self.objective == "topoloss" else {*_POOLING, "shrink"}

    def task_only(self) -> "Recipe":
        """The same run without its spatial loss."""
        return Recipe(
            objective="none", **self.model_dump(exclude={"objective", "strength", "shrink"})
        )

    @property
    def stage_widths(self) -> tuple[int, ...]:
        return tuple(map(int, self.widths.split(",")))

    def range_at(self, epoch: int) -> float:
        """The range during `epoch`, counted from 0. The last epoch always has the final one."""
        if epoch >= self.epochs - 1:
            return self.range
        shrunk = self.start_range * math.exp(-self.decay * epoch / (0.9 * self.epochs))
        return max(shrunk, self.range)

    def rate_factor(self, step: int, steps: int) -> float:
        """The share of the peak learning rate at `step`, counted from 0, of `steps` in all."""
        if self.schedule == "steps":
            return 0.1 ** (5 * step // (2 * steps))
        warm_up = 0.1 * steps
        return min((step + 1) / warm_up, (steps - step) / (steps - warm_up), 1)


_PRESETS: dict[str, dict[str, Any]] = {
    "cpu": {},
    "imagenet": {
        "widths": "64,144,256,529",
        "image_size": 224,
        "standardize": False,
        "residual_gain": 1,
        "norm_bias": 0,
        "epochs": 100,
        "batch_size": 100,
        "optimizer": "sgd",
        "learning_rate": 0.1,
        "schedule": "steps",
        "momentum": 0.9,
        "weight_decay": 1e-5,
        "label_smoothing": 0,
        "min_crop": 0.08,
        "rotation": 0,
        "half_weights": False,
    },
}
_VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "cpu": {
        "mean": {"range": 0.1, "start_range": 0.3, "decay": 4},
        "mexican-hat": {"range": 1.0, "start_range": 1.5},
        "all-tnn": {"widths": "36,64,100,324"},
    },
    "imagenet": {
        "gaussian": {"range": 0.23, "start_range": 1, "decay": 4},
        "mean": {"range": 0.1, "start_range": 1, "decay": 4},
        "mexican-hat": {"range": 5, "start_range": 10, "decay": 1.6},
        "topoloss": {"widths": "64,128,256,512"},
        "tdann": {"widths": "64,128,256,512"},
        "all-tnn": {"widths": "64,81,256,2500", "image_size": 150},
    },
}
