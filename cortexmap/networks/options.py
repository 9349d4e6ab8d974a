"""How to load a network. This stands apart so that the help need not import torch."""

from typing import Any, Literal

from pydantic import Field, field_validator

from ..core import UsageError
from ..core.layouts import AXES_HELP, LAYOUT_HELP, Axes
from ..core.parameters import Parameters

NETWORK_HELP = (
    "A file from train, llcnn:FILE, tdann:FILE, toponets:FILE, hf:NAME or python:MODULE:FACTORY."
)


class NetworkOptions(Parameters):
    """The options of `load_network`, which every command on a network shares."""

    layers: str | None = Field(
        default=None,
        description="The layers to record, as A,B. A@2 is the second run of a recurrent layer. "
        "`info NETWORK` lists the usual ones.",
    )
    layout: Literal["channels", "tiles"] | None = Field(default=None, description=LAYOUT_HELP)
    axes: Axes | None = Field(
        default=None, description=f"The layers' axes, if they cannot be found: {AXES_HELP}."
    )
    positions: str | None = Field(
        default=None,
        description="A folder with each layer's unit positions in mm, or one such file.",
    )
    size: int | None = Field(
        default=None,
        ge=8,
        le=2048,
        description="The input's side in pixels, if not the network's own.",
    )
    kernel: Literal["gaussian", "mean", "mexican-hat"] | None = Field(
        default=None, description="llcnn: the pooling kernel, which those files do not store."
    )
    range: float | None = Field(
        default=None, gt=0, description="llcnn: the kernel's range, if not the paper's final one."
    )
    weights: str | None = Field(
        default=None,
        description="A state dict for a python: model, or another file for a network that is one.",
    )
    weights_key: str | None = Field(
        default=None,
        description="python:, toponets: which of a checkpoint's sets of weights, such as teacher.",
    )
    drop: str | None = Field(
        default=None, description="python: modules whose weights are left out, such as fc,head."
    )
    normalize: Literal["none", "imagenet", "clip"] | None = Field(
        default=None,
        description="python: give the model pixels in [0, 1], or standardize them first.",
    )
    mean: str | None = Field(
        default=None, description="Subtracted from pixels in [0, 1]: one number, or R,G,B."
    )
    std: str | None = Field(default=None, description="What they are then divided by, likewise.")
    unpooled: bool = Field(
        default=False, description="Record an LLCNN's sheets before their pooling."
    )
    untrained: bool = Field(
        default=False, description="The control: the same architecture with fresh weights."
    )

    @field_validator("layers", "drop", "mean", "std", mode="before")
    @classmethod
    def _join(cls, items: Any) -> Any:
        listed = hasattr(items, "__iter__") and not isinstance(items, str)
        if listed or isinstance(items, int | float):
            return ",".join(map(str, items if listed else [items]))
        return items

    @property
    def layer_names(self) -> list[str]:
        return _split(self.layers)

    @property
    def dropped(self) -> list[str]:
        return _split(self.drop)

    @property
    def statistics(self) -> tuple[tuple[float, ...], tuple[float, ...]] | None:
        """`mean` and `std` for each color, if they are given."""
        if self.mean is None and self.std is None:
            return None
        mean, deviation = _for_each_color(self.mean), _for_each_color(self.std)
        fits = all(0 <= one <= 1 for one in mean) and all(0 < one <= 1 for one in deviation)
        if self.normalize or not (fits and len(mean) == len(deviation) == 3):
            raise UsageError(
                f"`mean=` is {self.mean or 'missing'} and `std=` {self.std or 'missing'}. Give "
                "both, without `normalize=`, each as one number or three, for pixels in [0, 1]: "
                "divide those for bytes by 255."
            )
        return mean, deviation


def _split(text: str | None) -> list[str]:
    names = (name.strip() for name in (text or "").split(","))
    return list(dict.fromkeys(filter(None, names)))


def _for_each_color(text: str | None) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, (text or "").split(",")))
    except ValueError:
        return ()
    return numbers * 3 if len(numbers) == 1 else numbers
