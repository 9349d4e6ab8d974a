import numpy as np
import pytest

from cortexmap.analysis.comparison.scoring import place
from cortexmap.core.stats import holm


def test_members_are_ruled_out_as_often_as_alpha_says():
    rng = np.random.default_rng(0)
    options = {"independent": 12, "floors": 0, "rooted": False, "tested": True}
    places = [place(one[0], one[1:], **options) for one in rng.normal(size=(2000, 13, 6))]
    assert np.mean([one.p.min() < 0.05 for one in places]) == pytest.approx(0.05, abs=0.015)


def test_a_measure_that_repeats_another_adds_little_to_the_score():
    samples = np.random.default_rng(0).normal(size=(500, 2))
    options = {"independent": 500, "floors": 0, "rooted": False, "tested": True}
    apart, twice = (place(np.full(2, 3.0), one, **options) for one in (samples, samples[:, [0, 0]]))
    assert twice.score == pytest.approx(apart.score / np.sqrt(2), rel=0.1)


def test_holm():
    corrected = holm(np.array([0.04, np.nan, 0.01, 0.03]))
    assert corrected == pytest.approx([0.06, np.nan, 0.03, 0.06], nan_ok=True)
