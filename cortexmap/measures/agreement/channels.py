"""How well two sheets of a network's channels agree by chance.

A convolution repeats in every tile, and a residual network in every layer of a stack, so the
evidence is only that of one grid of channels. Pooling leaves that grid few independent parts.
"""

import re

import numpy as np
from scipy import fft

from ...core import Array, Sheet
from ...core.layouts import units_by_place

SHARES = 24
"""Terms under one such share of the total take their sign together. Where the waves do not quite
suit the edges, the small terms only echo the large ones."""


def with_signs_flipped(
    sheet: Sheet, first: Array, second: Array, draws: int, rng: np.random.Generator
) -> Array:
    """(4, draws): how far from 0 two centered maps' sum of products lies if they are unrelated.

    The sum has a term for each wave on the grid of channels. Where the waves are independent,
    each term is as likely to be positive as negative, however few of them matter. Each row has
    another set of `_waves`. Other sheets than tiles and stacks get zeros.
    """
    sums = np.zeros((4, draws))
    layers, sides = _layers(sheet)
    maps = np.nan_to_num(np.array([first.ravel(), second.ravel()]))
    for units in layers:
        grids = maps[:, units].reshape(2, -1, *sides)
        grids = np.hstack([grids.real, grids.imag]) if np.iscomplexobj(grids) else grids
        for row, (one, other) in zip(sums, _waves(grids), strict=True):
            terms = _merged(np.sum(one * other, axis=0, dtype=float).ravel())
            drawn = rng.choice([-1.0, 1.0], (draws, terms.size)) @ terms
            # Sorted, the layers' draws add up as if the layers were copies of one another.
            row += np.sort(np.abs(drawn))
    return sums


def _merged(terms: Array) -> Array:
    terms = terms[np.argsort(-np.abs(terms))]
    sizes = np.abs(terms)
    before = (np.cumsum(sizes) - sizes) / (sizes.sum() or 1)
    return np.bincount(np.minimum(before * SHARES, SHARES - 1).astype(int), terms)


def _waves(grids: Array) -> list[Array]:
    """The independent parts without pooling, and for edges that mirror, fade or wrap around."""
    options = {"axes": range(2, grids.ndim), "norm": "ortho"}
    around = fft.fftn(grids, **options)
    mirrored, faded = fft.dctn(grids, **options), fft.dstn(grids, type=1, **options)
    return [grids, mirrored, faded, around.real - around.imag]


def _layers(sheet: Sheet) -> tuple[list[Array], list[int]]:
    """Each layer's units as (tiles, channels), and the sides of the channels' grid."""
    if sheet.tiling:
        sides = [int(side) for side in re.findall(r"channel (\d+)", sheet.tiling)]
        return list(units_by_place(sheet)), sides
    count = len(sheet.seams) + 1
    if not (sheet.is_grid and count > 1 and sheet.shape[0] % count == 0):
        return [], []
    layers = np.arange(sheet.size).reshape(count, 1, -1)
    return list(layers), [sheet.shape[0] // count, sheet.shape[1]]
