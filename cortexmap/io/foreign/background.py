"""A constant that stands for "no value" in an array, such as zeros around the imaged region."""

import numpy as np

from ...core import Array, UsageError
from .options import ImportOptions

_SAMPLE = 250_000
_FEW = 64
"""Among so few values, the constant is likely to be a real one as well."""
_CLEARLY, _PERHAPS = 8, 2.5
"""How many times more common than any other value the constant is."""


def without_background(
    values: Array, name: str, options: ImportOptions, notes: list[str], *, only_zero: bool = False
) -> Array:
    """`values` with NaN for the constant that ``--background`` gives, or that plainly is one.

    Set `only_zero` for a quantity that may saturate, and so be constant over real regions.
    """
    if options.background == "none":
        return values
    if options.background is not None:
        try:
            return np.where(values == float(options.background), np.nan, values)
        except ValueError:
            raise UsageError(
                f"--background is {options.background!r}, but {name} needs a number or none."
            ) from None
    sample = values[np.isfinite(values)]
    distinct, counts = np.unique(sample[:: 1 + sample.size // _SAMPLE], return_counts=True)
    if only_zero and set(distinct.tolist()) == {-1, 0, 1} and _fills_border(values == 0):
        notes.append(f"The zeros of {name} are taken as background, and masked (--background).")
        return np.where(values == 0, np.nan, values)
    if len(distinct) < 3:
        return values
    runner_up, most = np.sort(counts)[-2:]
    constant = distinct[counts.argmax()]
    markers = (0,) if only_zero else (0, distinct[0], distinct[-1])
    if most < max(8, counts.sum() / 200, _PERHAPS * runner_up) or constant not in markers:
        return values
    outside = values == constant
    share = f"{outside.mean():.0%} of {name} is exactly {constant:.6g}"
    if values.ndim == 1 and most >= _CLEARLY * runner_up and len(distinct) <= _FEW:
        raise UsageError(
            f"{share}, which may be a placeholder. Choose the tuned cells with --where, mask the "
            f"value with --background {constant:.6g}, or keep it with --background none."
        )
    if most < _CLEARLY * runner_up:
        if values.ndim != 2 or not _fills_border(outside):
            return values
        raise UsageError(
            f"{share}, along much of the border. Mask it with --background {constant:.6g} or "
            "--mask, or keep it with --background none."
        )
    if values.ndim == 2 and runner_up > 2:
        # In rounded data, real pixels have the value too, but only in small groups.
        outside = _large_regions(outside, runner_up * sample.size / counts.sum() / 4)
    notes.append(f"{share}: taken as background, and masked (--background none keeps it).")
    return np.where(outside, np.nan, values)


def border_of(image: Array) -> Array:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _fills_border(region: Array) -> bool:
    return region.ndim == 2 and bool(border_of(region).mean() > 0.5)


def _large_regions(region: Array, least_size: float) -> Array:
    from scipy import ndimage

    labels, _ = ndimage.label(region)
    large: Array = (np.bincount(labels.ravel()) > least_size)[labels]
    return region & large


def reaching_border(region: Array) -> Array:
    """The parts of `region` that are joined to the image's border."""
    from scipy import ndimage

    labels, count = ndimage.label(region)
    reaches = np.zeros(count + 1, bool)
    reaches[border_of(labels)] = True
    joined: Array = region & reaches[labels]
    return joined
