"""Which units count: by masks as people draw them, and by a constant that stands for "no value"."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...core import Array, UsageError
from .formats import ROI, format_of, naming, opened
from .formats.images import draw_rois
from .names import find, named
from .options import ImportOptions
from .variables import Roles, Variable, listing, shape_text

_SAMPLE = 250_000
_FEW = 64
"""Among so few values, the constant is likely to be a real one as well."""
_CLEARLY, _PERHAPS = 8, 2.5
"""How many times more common than any other value the constant is."""


def mask_terms(options: ImportOptions) -> list[tuple[str, list[str], bool]]:
    """Each mask's name, the labels that are wanted of it, and whether it is inverted."""
    texts = [
        term.strip()
        for text in options.mask or ()
        for term in ([text] if is_file(text) else re.split(r",(?![^[]*\])", text))
    ]
    terms = []
    for text in texts:
        whole = text.removeprefix("~")
        name, _, labels = (whole, "", "") if is_file(whole) else whole.partition("=")
        terms.append((name, labels.split("|") if labels else [], whole != text))
    return [term for term in terms if term[0] != "none"]


def is_file(text: str) -> bool:
    path = Path(text.removeprefix("~")[:255])
    return bool(path.suffix) and path.is_file()


def _is_roi(name: str) -> bool:
    with naming(Path(name)):
        return is_file(name) and format_of(Path(name)) == ROI


def named_mask(variables: Sequence[Variable], options: ImportOptions, notes: list[str]) -> Roles:
    """The units that pass every array and picture of `mask=`. ImageJ's regions are drawn later."""
    masks = []
    for name, labels, inverted in mask_terms(options):
        if _is_roi(name):
            continue
        if is_file(name):
            with opened(Path(name), notes) as others:
                arrays = [other for other in others if other.axes]
                mask = arrays[0] if len(arrays) == 1 else find(others, "mask", "`mask=`")
                inside = _inside(mask, labels, name, notes)
            masks.append(Variable.of(Path(name).name, inside ^ inverted))
        else:
            if Path(name).suffix and not named(variables, name) and not name.endswith("]"):
                raise UsageError(f"`mask=` names {name!r}, which is neither a file nor an array.")
            mask = find(variables, name, "`mask=`")
            inside = _inside(mask, labels, name, notes) ^ inverted
            masks.append(Variable.of(mask.name, inside, made_from=mask.made_from))
    if len({mask.axes for mask in masks}) > 1:
        raise UsageError(f"The masks must have one shape, but they are {listing(masks)}.")
    if not masks:
        return {}
    passed = np.logical_and.reduce([mask.values for mask in masks])
    sources = tuple(name for mask in masks for name in (mask.name, *mask.made_from))
    return {"mask": Variable.of(masks[0].name, passed, made_from=sources)}


def _inside(mask: Variable, labels: list[str], name: str, notes: list[str]) -> Array:
    if mask.is_picture and not labels:
        return _painted(mask.values, name, notes)
    if not labels:
        return nonzero(mask)
    values = mask.values
    if mask.is_picture:
        # A label is a number in the palette, a gray level, or a color.
        colors = values[..., :3].astype(np.uint32) @ np.array([2**16, 2**8, 1], np.uint32)
        values = mask.typed() if mask.typed else colors
        wanted = [_picture_label(label, by_palette=bool(mask.typed)) for label in labels]
    else:
        given = Variable.of("A label of `mask=`", np.array(labels))
        wanted = list(np.ravel(given.numbers() if mask.is_numeric else given.values))
    if not (inside := np.isin(values, wanted)).any():
        raise UsageError(f"{name} has nothing with the label {' or '.join(labels)}.")
    return inside


def _picture_label(label: str, *, by_palette: bool) -> int:
    if label.isdecimal():
        return int(label) * (1 if by_palette else 0x010101)
    if by_palette or not re.fullmatch(r"#[0-9a-fA-F]{6}", label):
        raise UsageError(f"{label!r} is not a label of this picture. Give a number, such as 3.")
    return int(label[1:], 16)


def _painted(picture: Array, name: str, notes: list[str]) -> Array:
    if picture.shape[2] == 4 and (picture[..., 3] < 128).any():
        notes.append(f"{name} is a painted layer: its opaque pixels count.")
        return np.asarray(picture[..., 3] > 127)
    tone = picture[..., :3].sum(axis=-1, dtype=np.int16)
    darkest, lightest = tone.min(), tone.max()
    if darkest == lightest:
        return np.asarray(tone > 0)
    between = ((tone > darkest) & (tone < lightest))[1:, 1:]
    flat = (tone[1:, 1:] == tone[:-1, 1:]) & (tone[1:, 1:] == tone[1:, :-1])
    # Tones between the two are soft edges, unless they fill regions, as further labels do.
    has_labels = 2 * (between & flat).sum() > between.sum() and darkest == 0
    return np.asarray(tone > (darkest if has_labels else (darkest + lightest) / 2))


def nonzero(mask: Variable) -> Array:
    values = mask.numbers()
    # suite2p keeps each ROI's probability of being a cell beside the verdict.
    is_verdict = mask.words == ["iscell"] and mask.axes[1:] == (2,)
    return np.asarray(np.nan_to_num(values[:, 0] if is_verdict else values) != 0)


def read_mask(roles: Roles, shape: tuple[int, ...], options: ImportOptions) -> Array:
    """True for each unit that every mask lets count."""
    inside = np.ones(shape, bool)
    if mask := roles.get("mask"):
        if mask.axes != shape:
            raise UsageError(
                f"The mask {mask.name} is {shape_text(mask.axes)}, but the units are "
                f"{shape_text(shape)}. Name another with `mask=`, or give `mask='none'`."
            )
        inside &= nonzero(mask)
    for name, labels, inverted in mask_terms(options):
        if _is_roi(name):
            with naming(Path(name)):
                inside &= draw_rois(Path(name), labels, shape) ^ inverted
    return inside


def without_background(
    values: Array, name: str, options: ImportOptions, notes: list[str], *, only_zero: bool = False
) -> Array:
    """`values` with NaN for the constant that `background=` gives, or that plainly is one.

    Set `only_zero` for a quantity that may saturate, and so be constant over real regions.
    """
    if options.background == "none":
        return values
    if options.background is not None:
        try:
            return np.where(values == float(options.background), np.nan, values)
        except ValueError:
            raise UsageError(
                f"`background=` is {options.background!r}, but {name} needs a number or none."
            ) from None
    sample = values[np.isfinite(values)]
    distinct, counts = np.unique(sample[:: 1 + sample.size // _SAMPLE], return_counts=True)
    if only_zero and set(distinct.tolist()) == {-1, 0, 1} and _fills_border(values == 0):
        notes.append(f"The zeros of {name} are taken as background, and masked (`background=`).")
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
            f"{share}, which may be a placeholder. Choose the tuned cells with `where=`, mask the "
            f"value with `background={constant:.6g}`, or keep it with `background='none'`."
        )
    if most < _CLEARLY * runner_up:
        if values.ndim != 2 or not _fills_border(outside):
            return values
        raise UsageError(
            f"{share}, along much of the border. Mask it with `background={constant:.6g}` or "
            "`mask=`, or keep it with `background='none'`."
        )
    if values.ndim == 2 and runner_up > 2:
        # In rounded data, real pixels have the value too, but only in small groups.
        outside = _large_regions(outside, runner_up * sample.size / counts.sum() / 4)
    notes.append(f"{share}: taken as background, and masked (`background='none'` keeps it).")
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
