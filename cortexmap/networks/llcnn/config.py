"""Everything but the weights that defines an LLCNN."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ...core.parameters import Parameters
from .kernels import PUBLISHED_RANGES, check_range

Kernel = Literal["gaussian", "mean", "mexican-hat", "none"]
Width = Annotated[int, Field(ge=1, le=4096)]
MAX_IMAGE_SIZE = 2048


class LLCNNConfig(Parameters):
    """The defaults are the paper's Gaussian network. The kernel "none" is the plain control."""

    kernel: Kernel = "gaussian"
    range: float | None = None
    """See `KernelPooling`. None is the paper's final range for the kernel."""
    continuous_padding: bool = True
    centered: bool = False
    widths: tuple[Width, ...] = Field(default=(64, 144, 256, 529), min_length=4, max_length=4)
    class_count: int = Field(default=1000, ge=1, le=200_000)
    classes: tuple[str, ...] = ()
    """The class names in the order of the logits, where they are known."""
    image_size: int = Field(default=224, ge=8, le=MAX_IMAGE_SIZE)
    """The side of the images that it was trained on. It runs at any size."""
    input_mean: float = 0.0
    input_std: float = Field(default=1.0, gt=0)
    """The network itself computes (image - input_mean) / input_std, from pixels in [0, 1]."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.classes and len(self.classes) != self.class_count:
            raise ValueError(f"{len(self.classes)} names were given for {self.class_count} classes")
        if self.kernel != "none" and self.range is not None:
            check_range(self.kernel, self.range)
        return self

    @property
    def final_range(self) -> float | None:
        """The range in use, which is None only for the plain control."""
        return None if self.kernel == "none" else self.range or PUBLISHED_RANGES[self.kernel]
