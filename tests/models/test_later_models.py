"""What theory says that moire, long-range and gcal must show, and their fast forms."""

import numpy as np
import pytest

from cortexmap.analysis.v1 import analyze_v1
from cortexmap.core import UsageError
from cortexmap.measures.field.pinwheels import find_zeros
from cortexmap.models import configure, gcal, simulate
from cortexmap.models.moire import pooled
from cortexmap.models.projection import Projection, blurred


def measured(features, *topics):
    return analyze_v1(features, topics=["spacing", "pinwheels", *topics])


@pytest.mark.parametrize(("ratio", "degrees"), [(8 / 7, 0), (1, 7), (1.1, -5)])
def test_moire_has_the_predicted_spacing_and_six_waves(ratio, degrees):
    features = simulate("moire", spacing_ratio=ratio, rotation=degrees, jitter=0)
    found = measured(features, "modes").measures
    period = 3 * ratio / np.sqrt((ratio - 1) ** 2 + 2 * (1 - np.cos(np.radians(degrees))) * ratio)
    assert found["column_spacing"].value == pytest.approx(np.sqrt(3) / 2 * period, rel=0.01)
    assert found["pinwheel_density"].value == pytest.approx(2 * np.sqrt(3), rel=0.04)
    assert found["active_modes"].value == pytest.approx(6, rel=0.05)
    assert found["sixfold_order"].label == "sixfold"


def test_moire_pools_cells_as_the_plain_sum_does():
    cells = np.random.default_rng(0).uniform(0, 20, 60).view(complex)
    offsets = cells[:, None, None] - (np.arange(20) + 1j * np.arange(20)[:, None])
    weights = np.exp(-(np.abs(offsets) ** 2) / (2 * 1.7**2)) * (np.abs(offsets) < 3 * 1.7)
    total, moment = pooled(cells, 1.7, 20)
    assert total == pytest.approx(weights.sum(axis=0), abs=1e-5)
    assert moment == pytest.approx((weights * offsets).sum(axis=0), abs=1e-5)


def test_long_range_keeps_pi_pinwheels_and_short_range_loses_them():
    def density(features):
        return len(find_zeros(features.polar(), periodic=True)["row"]) / 20**2

    maps = [simulate("long-range", size=160, spacing=8, steps=200, seed=seed) for seed in range(6)]
    assert np.mean([density(one) for one in maps]) == pytest.approx(np.pi, abs=0.1)
    # Many waves that suppress each other by g share a power of 1/g.
    assert np.mean(maps[0].fields["selectivity"] ** 2) == pytest.approx(1 / 0.98, rel=0.02)
    assert not maps[0].notes
    for local in {"interaction_range": 0.1}, {"cross_suppression": 2}:
        assert density(simulate("long-range", size=160, spacing=8, steps=200, **local)) < 1


def test_a_runaway_is_an_error_that_names_the_fix():
    with pytest.raises(UsageError, match="Raise `cross_suppression=`"):
        simulate("long-range", size=96, spacing=6, cross_suppression=0.95, growth_rate=0.3)


def dense(weights, first, sources):
    """(target, source). A window that laps a small torus connects a pair more than once."""
    size, _, sheets, window, _ = weights.shape
    index = (first[:, None] + np.arange(window)) % sources
    matrix = np.zeros((size, size, sheets, sources, sources))
    for row, column, down, across in np.ndindex(size, size, window, window):
        place = row, column, slice(None), index[row, down], index[column, across]
        matrix[place] += weights[row, column, :, down, across]
    return matrix.reshape(size**2, -1)


@pytest.mark.parametrize(("size", "sources", "window"), [(19, 19, 7), (20, 9, 4), (5, 3, 7)])
def test_a_projection_learns_as_dense_weights_do(size, sources, window):
    rng = np.random.default_rng(0)
    first = np.arange(size) * sources // size - window // 2
    weights = rng.random((size, size, 2, window, window), np.float32)
    weights[..., 0, 0] = 0
    projection = Projection(weights, first, sources)
    matrix, connected = dense(weights, first, sources), dense(weights > 0, first, sources)
    matrix /= matrix.sum(axis=1, keepdims=True)
    # Enough, at this rate, for the sums to be folded into the weights.
    for _ in range(40):
        pre, post = (rng.standard_normal(n, np.float32).clip(0) for n in matrix.shape[::-1])
        assert projection.respond(pre) == pytest.approx(matrix @ pre, rel=1e-4, abs=1e-7)
        projection.learn(pre, post, 20)
        matrix += 20 / (window**2 - 1) * np.outer(post, pre) * connected
        matrix /= matrix.sum(axis=1, keepdims=True)
    assert dense(projection.weights(), first, sources) == pytest.approx(matrix, abs=1e-5)


@pytest.mark.parametrize("size", [4, 23])
def test_the_blur_is_scipys(size):
    from scipy.ndimage import correlate

    image = np.random.default_rng(0).random((size, size), np.float32)
    taps = configure("gcal").excitatory_taps()
    expected = correlate(image, np.outer(taps, taps), mode="wrap")
    assert blurred(image.ravel(), taps, size) == pytest.approx(expected.ravel(), rel=1e-5)


def test_settling_follows_the_papers_equation():
    model, rng = configure("gcal", size=24, density=24), np.random.default_rng(0)
    inhibitory, taps = model.connect(24, gcal.INHIBITORY, rng), model.excitatory_taps()
    drive, activity = rng.standard_normal(24**2, np.float32), np.zeros(24**2, np.float32)
    for _ in range(16):
        lateral = blurred(activity, taps, 24) - 1.4 * inhibitory.respond(activity)
        activity = np.maximum(drive + lateral, 0)
    assert inhibitory.settle(drive, taps, 1.4, 16) == pytest.approx(activity, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(("variant", "low", "high"), [("gcl", 1, 1.3), ("al", 3.99, 4.01)])
def test_gain_control_discounts_contrast(variant, low, high):
    model = configure("gcal", variant=variant)
    bars = model.bars(np.random.default_rng(0), 4)
    assert low < model.lgn(bars).max() / model.lgn(bars / 4).max() < high


def test_gcal_learns_the_angle_that_it_is_shown(monkeypatch):
    def stripes(self, rng, count):
        cells = np.arange(self.lgn_size) / self.lgn_size
        # Constant along x = 2y, which rises at 26.6° with row 0 at the bottom.
        phase = 2 * cells[:, None] - cells + rng.random((count, 1, 1))
        return (np.cos(np.pi * phase) ** 16).astype(np.float32)

    monkeypatch.setattr(gcal.Gcal, "bars", stripes)
    features = simulate("gcal", size=24, density=24, steps=600, afferent_rate=1)
    assert np.median(features.fields["orientation"]) == pytest.approx(26.6, abs=3)


def test_gcal_settles_into_a_map_with_about_pi_pinwheels():
    features = simulate("gcal", size=56, density=28, steps=6000, snapshots=6)
    result = measured(features, "development")
    assert result.measures["pinwheel_density"].value == pytest.approx(np.pi, abs=0.5)
    stability = result.tables["stability_by_step"]["stability"]
    assert (np.diff(stability) > 0).all()
    assert stability[-1] > 0.8
