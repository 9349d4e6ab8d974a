"""How many independent directions a population's responses span."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core import Array, Measure, Responses
from .moments import Moments, z_score_batches
from .resampling import jackknife

EXACT_WORK = 10**10
"""Stimuli² × units. With more, products between stimuli are sampled."""
_GROUP_VALUES = 2**24


def effective_dimension(
    responses: Responses,
    moments: Moments,
    sample: Array,
    watch: Callable[[Array], object] | None = None,
) -> Measure:
    """(Σλ)²/Σλ², over the eigenvalues of the units' covariance. Chance is for independent units.

    Σλ² is also the sum of the squared products between the stimuli's centered patterns. For a
    large input, those are taken within groups of the `sample`: rows in a random order. `watch`
    sees each batch of standardized responses as it is read, which saves another measure a read.
    """
    count, deviation = responses.stimulus_count, moments.deviation[moments.alive]
    weights = deviation / np.linalg.norm(deviation)
    rows, size = np.arange(count), count
    if count**2 * deviation.size > EXACT_WORK or count > 4096:
        rows, size = (
            sample,
            int(np.clip(min(_GROUP_VALUES // weights.size, sample.size // 8), 2, 64)),
        )
    sums = []
    for _, patterns in z_score_batches(responses, moments, rows, size):
        if watch:
            watch(patterns)
        patterns *= weights.astype(np.float32)
        products, n = (patterns @ patterns.T).astype(float), len(patterns)
        own = np.sum(products.diagonal() ** 2)
        sums.append([n, products.trace(), own, n * (n - 1), np.sum(products**2) - own])

    def ratio(n: Array, trace: Array, own: Array, pairs: Array, between: Array) -> Array:
        value: Array = count * (trace / n) ** 2 / (own / n + (count - 1) * between / pairs)
        return value

    alone = np.sum(weights**4)
    chance = float(1 / (alone + (1 - alone) / (count - 1)))
    return replace(jackknife(np.array(sums), ratio), chance=chance, unit="dimensions")
