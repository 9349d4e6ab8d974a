"""How many independent directions a population's responses span."""

import numpy as np

from ..core import Measure, Responses
from ..core.stats import student_margin
from .moments import Moments, z_score_batches

EXACT_WORK = 10**10
"""Stimuli² × units. With more, products between stimuli are sampled."""
_GROUP_VALUES = 2**24


def effective_dimension(
    responses: Responses, moments: Moments, rng: np.random.Generator
) -> Measure:
    """(Σλ)²/Σλ², over the eigenvalues of the units' covariance. Chance is for independent units.

    Σλ² is also the sum of the squared products between the stimuli's centered patterns. Those are
    taken within random groups of stimuli, of which there is only one unless the input is large.
    """
    count, deviation = responses.stimulus_count, moments.deviation[moments.alive]
    weights = (deviation / np.linalg.norm(deviation) / np.sqrt(count)).astype(np.float32)
    exact = count**2 * deviation.size <= EXACT_WORK and count <= 4096
    size = count if exact else int(np.clip(_GROUP_VALUES // deviation.size, 8, 64))
    own, means, pairs = 0.0, [], []
    for _, patterns in z_score_batches(responses, moments, rng.permutation(count), size):
        patterns *= weights
        squares = np.square(patterns @ patterns.T, dtype=float)
        own += squares.trace()
        if len(squares) > 1:
            pairs.append(squares.size - len(squares))
            means.append((squares.sum() - squares.trace()) / pairs[-1])
    between = count * (count - 1) * np.average(means, weights=pairs)
    alone = np.sum((deviation / np.linalg.norm(deviation)) ** 4)
    value, chance = float(1 / (own + between)), float(1 / (alone + (1 - alone) / (count - 1)))
    if len(means) < 2:
        return Measure(value=value, chance=chance, unit="dimensions")
    spread = np.sqrt(np.cov(means, aweights=pairs) / len(means)) * count * (count - 1)
    factor = float(np.exp(student_margin(spread * value, len(means) - 1)))
    low, high = value / factor, value * factor
    return Measure(value=value, low=low, high=high, chance=chance, unit="dimensions")
