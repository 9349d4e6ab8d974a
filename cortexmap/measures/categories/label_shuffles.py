"""Contrast maps under shuffled stimulus labels: their highest peaks, and how smooth they are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...core import Array, Responses
from ..correlation import smoothness
from ..grid.smoothing import Blur
from ..moments import in_batches, z_score_batches
from ..pair_sample import BinnedPairs
from ..repeats import numbered
from .clustering import Neighbors, morans_i_of_each
from .observations import PROBED_PLACES, Observations
from .t_maps import Selectivity

PERMUTATIONS = 199
KEPT_SHUFFLES = 8
TILE = 4
"""Variances are pooled over squares of this many bins a side, about as wide as the blur."""
MAP_SHUFFLES = 32
_IMAGES_A_SIDE = 50
_LINKS = 40_000
_PAIRS_IN_A_BIN = 8_000


@dataclass(frozen=True, eq=False)
class LabelTest:
    """Scores are Welch's t of the smoothed responses, with the design effect allowed for."""

    scores: Array
    """(contrasts, rows, columns), on the blur's bins."""
    maxima: Array
    """For each shuffle, its highest score anywhere in any contrast."""
    shuffled: Array
    """(maps, rows, columns): the bins' sums in the first `KEPT_SHUFFLES` of each contrast."""

    def p(self, score: float) -> float:
        """Corrected for every place and contrast that was searched."""
        return float((1 + np.sum(self.maxima >= score * (1 - 1e-5))) / (1 + self.maxima.size))

    def critical(self, alpha: float) -> float:
        """The score above which `p` is at most `alpha`."""
        allowed = max(int(alpha * (1 + self.maxima.size) + 1e-9), 1)
        return float(np.sort(self.maxima)[-allowed]) / (1 - 1e-5)


def shuffle_labels(
    patterns: Iterator[Array], observations: Observations, blur: Blur, rng: np.random.Generator
) -> LabelTest:
    """`patterns` holds the standardized responses to each row of the stimulus table.

    The units are pooled into bins and smoothed first, and then all shuffles are matrix products.
    """
    shuffles = np.empty((len(observations.sides), PERMUTATIONS, observations.run.size), np.int8)
    families = observations.families()
    for family in families:
        shuffles[family] = observations.shuffles(family, PERMUTATIONS, rng)
    kept = observations.row_weights(np.concatenate(shuffles[:, :KEPT_SHUFFLES])[:40])
    places = _tiled_places(blur)
    smooth = np.empty((observations.of_row.size, places.size), np.float32)
    examples = np.zeros((len(kept), *blur.bins.shape), np.float32)
    for rows, batch in in_batches(map(blur.bins.quick_total, patterns)):
        examples += np.tensordot(kept[:, rows], batch, 1)
        smooth[rows] = blur.coarse(batch).reshape(len(batch), -1).take(places.ravel(), axis=1)
    effects = observations.design_effects(smooth[:, :: 1 + places.size // PROBED_PLACES])
    smooth = observations.means(smooth)
    scores = np.zeros((len(shuffles), np.prod(blur.bins.shape)), np.float32)
    maxima = np.zeros(PERMUTATIONS)
    for family in families:
        used = np.flatnonzero(observations.sides[family[0]])
        whole = len(families) == 1 and used.size == len(smooth)
        maps = _StandardMaps((smooth if whole else smooth[used]).reshape(used.size, *places.shape))
        for index in family:
            difference, error = maps.welch(observations.sides[[index]][:, used] == 1)
            t = difference[0] / (error[0] * np.sqrt(effects[index].ratio))
            scores[index, places] = _normal_deviate(t, effects[index].freedom)
        maps.even_out(numbered(*observations.sides[family][:, used]))
        for index in family:
            difference, error = maps.welch(shuffles[index][:, used] == 1)
            highest = np.max(difference.max(axis=1) / error, axis=1)
            maxima = np.maximum(maxima, highest / np.sqrt(observations.shrinkage))
    return LabelTest(scores.reshape(-1, *blur.bins.shape), maxima, examples)


def textures(
    responses: Responses,
    selectivity: Selectivity,
    observations: Observations,
    neighbors: Neighbors,
    bins: BinnedPairs,
    rng: np.random.Generator,
) -> Array:
    """(contrasts, 2, 1 + `MAP_SHUFFLES`): Moran's I and smoothness, with the true labels first.

    All are taken alike: on differences of mean standardized responses, and on one sample of pairs.
    """
    links = np.array([neighbors.center, neighbors.other])
    links = links[:, rng.choice(links.shape[1], min(links.shape[1], _LINKS), replace=False)]
    pairs = [links, *bins.drawn(_PAIRS_IN_A_BIN, rng)]
    needed = np.zeros(responses.sheet.size, bool)
    needed[np.hstack(pairs)] = True
    scores = np.full((len(observations.sides), 2, 1 + MAP_SHUFFLES), np.nan)
    if not needed.any():
        return scores
    number = np.cumsum(needed) - 1
    links, *pairs = (number[some] for some in pairs)
    moments = replace(selectivity.moments, deviation=selectivity.moments.deviation * needed)
    for family in observations.families():
        weights = _shuffled_weights(observations, family, rng)
        rows = np.flatnonzero(weights.any(axis=0))
        batches = z_score_batches(responses, moments, rows)
        shuffled = sum(weights[:, rows[part]] @ batch for part, batch in batches)
        true = np.nan_to_num(selectivity.difference[family][:, needed])
        maps = np.ascontiguousarray(np.vstack([shuffled, true]).T)
        gaps = [np.abs(maps[first] - maps[second]).mean(axis=0) for first, second in pairs]
        curves = np.reshape(gaps, (len(gaps), maps.shape[1])).T
        both = np.array([morans_i_of_each(maps, *links), [smoothness(one) for one in curves]])
        scores[family, :, 0] = both[:, MAP_SHUFFLES:].T
        scores[family, :, 1:] = both[:, :MAP_SHUFFLES]
    return scores


def _shuffled_weights(observations: Observations, family: Array, rng: np.random.Generator) -> Array:
    """(`MAP_SHUFFLES`, rows): each makes a difference of means under shuffled labels.

    Both scores ignore a map's scale. So contrasts on one set of images take turns, and a sample
    of the images shows their texture as well as all would.
    """
    turn = np.arange(MAP_SHUFFLES)
    sides = observations.shuffles(family, MAP_SHUFFLES, rng)[turn % family.size, turn]
    fewest = min(np.sum(sides == side, axis=1).min() for side in (1, -1))
    return observations.row_weights(sides * (rng.random(sides.shape[1]) < _IMAGES_A_SIDE / fewest))


def _tiled_places(blur: Blur) -> Array:
    """(places in a tile, tiles): the flat numbers of the bins. A tile with gaps repeats its own."""
    rows, columns = np.nonzero(np.isfinite(blur.noise_gain))
    width = blur.bins.shape[1]
    tile = rows // TILE * width + columns // TILE
    _, counts = np.unique(tile, return_counts=True)
    picked = np.cumsum(counts) - counts + np.arange(TILE**2)[:, None] % counts
    places: Array = (rows * width + columns)[np.argsort(tile, kind="stable")][picked]
    return places


class _StandardMaps:
    """(observations, places in a tile, tiles), standardized in place at each place."""

    def __init__(self, maps: Array) -> None:
        self._maps = maps
        self._standardize()

    def _standardize(self) -> None:
        maps = self._maps
        maps -= maps.mean(axis=0)
        spread = np.sqrt(np.einsum("opt,opt->pt", maps, maps) / len(maps))
        maps /= np.where(spread > 1e-6, spread, np.inf)
        self._varied = np.sum(spread > 1e-6, axis=0, dtype=np.float32) + np.float32(1e-6)
        self._squares = np.einsum("opt,opt->ot", maps, maps) / self._varied

    def even_out(self, kind: Array) -> None:
        """Give each kind one variance. Shuffles that mix scales have too light a tail of t."""
        variance = np.bincount(kind, self._squares.mean(axis=1)) / np.bincount(kind)
        self._maps /= np.sqrt(np.maximum(variance, 1e-6), dtype=np.float32)[kind, None, None]
        self._standardize()

    def welch(self, on: Array) -> tuple[Array, Array]:
        """For each row of `on`, each place's difference of means and each tile's standard error."""
        first = int(on[0].sum())
        second = on.shape[1] - first
        chosen = on.astype(np.float32)
        # The other side's sums are minus these, as the mean is 0.
        sums = np.tensordot(chosen, self._maps, 1)
        squared_sums = np.einsum("spt,spt->st", sums, sums) / self._varied
        squares = chosen @ self._squares
        variance = sum(
            np.maximum(part - squared_sums / count, 1e-5 * count) / (count * (count - 1))
            for part, count in ((squares, first), (self._squares.sum(axis=0) - squares, second))
        )
        # With few images, the highest t would be wherever the variance came out lowest by chance.
        usual = np.average(variance, axis=1, weights=self._varied)
        sums *= 1 / first + 1 / second
        return sums, np.sqrt(np.maximum(variance, usual[:, None]))


def _normal_deviate(t: Array, freedom: float) -> Array:
    """Wallace's approximation to the z that is as rare as Student's t."""
    if np.isinf(freedom):
        return t
    deviates: Array = np.sign(t) * np.sqrt(max(freedom - 0.5, 0.5) * np.log1p(t**2 / freedom))
    return deviates
