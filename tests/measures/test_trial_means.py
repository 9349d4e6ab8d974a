"""Trials are summed as they are stored, and give what the whole matrix would."""

import numpy as np
import pytest

from cortexmap.core import Responses, Sheet
from cortexmap.measures import trial_means
from cortexmap.measures.correlation import correlation_by_distance
from cortexmap.measures.moments import unit_moments, z_scores
from cortexmap.measures.repeats import halves_of, of_rows, split_repeats
from cortexmap.measures.trial_means import TrialMeans
from cortexmap.measures.tuning.preferences import preference_maps, preferences_in_parts

STIMULI, REPEATS, SIDE = 7, 9, 6


class Logged:
    """A stored matrix that lists the slices that were read."""

    def __init__(self, values):
        self.values, self.shape, self.reads = values, values.shape, []

    def __getitem__(self, key):
        self.reads.append(key)
        return self.values[key].copy()


@pytest.fixture
def trials():
    rng = np.random.default_rng(0)
    stimulus = rng.permutation(np.repeat(np.arange(STIMULI), REPEATS))
    values = rng.normal(size=(STIMULI, SIDE**2))[stimulus]
    values += rng.normal(size=values.shape)
    values[rng.random(values.shape) < 0.05] = np.nan
    return Responses(Sheet.grid((SIDE, SIDE)), Logged(values.astype(np.float32))), stimulus


@pytest.mark.parametrize("held", [1, 3 * SIDE**2, 10**6])
def test_means_and_residuals_are_those_of_the_whole_matrix(trials, held, monkeypatch):
    monkeypatch.setattr(trial_means, "_HELD_MEANS", held)
    responses, stimulus = trials
    moments, half = unit_moments(responses), halves_of(stimulus, {})
    scores = (responses.values.values - moments.mean) / moments.deviation
    whole = np.array([np.nanmean(scores[stimulus == one], axis=0) for one in range(STIMULI)])
    residuals = np.nan_to_num(scores - whole[stimulus])
    halves = [
        [np.nanmean(scores[(stimulus == one) & (half == side)], axis=0) for one in (5, 2)]
        for side in (0, 1)
    ]
    means = TrialMeans(responses, moments, stimulus)
    found = dict(means.residuals())
    np.testing.assert_allclose([found[row] for row in range(stimulus.size)], residuals, atol=1e-5)
    np.testing.assert_allclose(means.halves(np.array([5, 2])), halves, atol=1e-5)
    noise = sum(batch.noise for batch in means.batches())
    np.testing.assert_allclose(noise, np.square(residuals).sum(axis=0), rtol=1e-5)


def test_shuffled_trials_are_read_twice_in_their_stored_order(trials):
    responses, stimulus = trials
    moments = unit_moments(responses)
    responses.values.reads.clear()
    assert correlation_by_distance(responses, stimulus=stimulus, moments=moments).noise
    assert responses.values.reads == [slice(0, stimulus.size)] * 2


@pytest.mark.parametrize("rows", [[], [4], [3, 4, 5, 1, 2, 2, 62, 0]])
def test_scores_come_in_the_order_asked_for(trials, rows):
    responses, _ = trials
    moments = unit_moments(responses)
    every = list(z_scores(responses, moments, range(responses.stimulus_count)))
    np.testing.assert_array_equal(
        list(z_scores(responses, moments, rows)), [every[n] for n in rows]
    )


def test_halves_share_one_pass_and_have_their_own_preferences(trials):
    stored, stimulus = trials
    responses = Responses(stored.sheet, stored.values, {"orientation": stimulus * 180 / STIMULI})
    halves = split_repeats(stimulus, responses.stimuli)
    together = preferences_in_parts(responses, halves)
    assert len(responses.values.reads) == 1
    for rows, features in zip(halves, together, strict=True):
        alone = preference_maps(of_rows(responses, rows)).fields["orientation"]
        assert np.isfinite(alone).any()
        np.testing.assert_allclose(features.fields["orientation"], alone, atol=1e-3)
