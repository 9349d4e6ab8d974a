"""Swapping recovers a planted order, ends where no swap gains, and stays local when told to."""

from itertools import combinations

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from cortexmap.core import UsageError
from cortexmap.core.swapping import swap_positions


def grid(side):
    return np.argwhere(np.ones((side, side))).astype(float)


def smooth_responses(side, stimuli=200):
    noise = np.random.default_rng(0).standard_normal((stimuli, side, side))
    return gaussian_filter(noise, (0, 3, 3)).reshape(stimuli, -1)


def neighbor_correlation(responses, positions):
    return np.corrcoef(responses.T)[cdist(positions, positions) == 1].mean()


def test_a_shuffled_sheet_is_made_smooth_again():
    responses, positions = smooth_responses(32), grid(32)
    shuffled = np.random.default_rng(1).permutation(positions)
    order = swap_positions(responses, shuffled)
    assert sorted(order) == list(range(32**2))
    assert neighbor_correlation(responses, shuffled) < 0.2
    planted = neighbor_correlation(responses, positions)
    assert neighbor_correlation(responses, shuffled[order]) > 0.95 * planted
    assert np.array_equal(order, swap_positions(responses, shuffled))


def test_no_swap_is_left_that_lowers_the_relative_loss():
    rng = np.random.default_rng(2)
    responses, positions = rng.standard_normal((12, 30)), rng.uniform(0, 5, (30, 2))
    pairs = np.triu_indices(30, 1)

    def loss(order):
        closeness = 1 / (1 + cdist(positions[order], positions[order]))
        return (1 - np.corrcoef(np.corrcoef(responses.T)[pairs], closeness[pairs])[0, 1]) / 2

    order = swap_positions(responses, positions, length_scale=1, sweeps=200)
    for a, b in combinations(range(30), 2):
        swapped = order.copy()
        swapped[[a, b]] = order[[b, a]]
        assert loss(swapped) > loss(order) - 1e-6


def test_a_neighborhood_keeps_each_swap_local_and_the_coarse_order():
    positions = grid(48)
    responses = np.random.default_rng(3).permutation(smooth_responses(48), axis=1)
    moved = positions[swap_positions(responses, positions, neighborhood=6, sweeps=1)]
    assert 0 < np.abs(moved - positions).max() < 6
    moved = positions[swap_positions(responses, positions, neighborhood=6)]
    assert np.corrcoef(moved[:, 0], positions[:, 0])[0, 1] > 0.85
    assert neighbor_correlation(responses, moved) > 0.3 + neighbor_correlation(responses, positions)


def test_dead_units_do_no_harm_and_bad_input_is_refused():
    responses, positions = smooth_responses(12, 40), grid(12)
    responses[:, 0], responses[3, 1] = 0.1, np.nan
    shuffled = np.random.default_rng(4).permutation(positions)
    moved = shuffled[swap_positions(responses, shuffled)]
    assert neighbor_correlation(responses[:, 2:], moved[2:]) > 0.9
    with pytest.raises(UsageError, match=r"\(stimuli, units\)"):
        swap_positions(responses.T, positions)
    with pytest.raises(UsageError, match="positive"):
        swap_positions(responses, positions, neighborhood=0)
