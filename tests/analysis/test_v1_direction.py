"""Direction maps, against planted truth and against what is no map."""

import numpy as np
import pytest
from direction_maps import Planted
from scipy.spatial import KDTree

from cortexmap import FeatureMap, Responses, Sheet, analyze_v1, preference_maps, read_foreign
from cortexmap.core import CortexmapError, wrapped
from cortexmap.measures.geometry.reversals import motion_axes, trace_reversals

PLANTED = Planted.random(np.random.default_rng(3))
TOPICS = ["maps", "preferences", "pinwheels", "direction"]
SHOWN = np.arange(8) * 45.0


def tuned(shown, preferred=(10, 100, 200, 305), null=0.5):
    """Cells with a direction vector of (1 - null) / 4, over a mean of 2."""
    turn = np.radians(np.subtract.outer(shown, preferred))
    return 2 + np.cos(2 * turn) + (1 - null) * np.cos(turn)


def fields(values, **stimuli):
    sheet = Sheet.scattered(*np.random.default_rng(0).random((2, values.shape[1])))
    return preference_maps(Responses(sheet, values, stimuli)).fields


@pytest.mark.parametrize(
    "stimuli",
    [
        {"direction": SHOWN},
        {"orientation": SHOWN + 90},
        {"orientation": (SHOWN + 90) % 180, "direction": SHOWN},
    ],
)
def test_motion_is_at_right_angles_to_the_bar(stimuli):
    found = fields(tuned(SHOWN), **stimuli)
    np.testing.assert_allclose(found["direction"], [10, 100, 200, 305], atol=0.01)
    np.testing.assert_allclose(found["orientation"], [100, 10, 110, 35], atol=0.01)
    np.testing.assert_allclose(found["direction_selectivity"], 0.125, atol=1e-4)


@pytest.mark.parametrize(
    "shown", [np.arange(5) * 45, np.arange(5) * 72, np.r_[SHOWN, 20, 60], SHOWN[::2], SHOWN]
)
def test_tuning_to_orientation_never_passes_for_direction(shown):
    sharp = np.exp(4 * np.cos(2 * np.radians(np.subtract.outer(shown, [10, 100, 200, 305]))))
    assert np.isnan(fields(sharp, direction=shown).get("direction", np.nan)).all()


@pytest.mark.parametrize("signs", [[1, -1], ["left", "right"]])
def test_a_column_of_signs_is_no_direction(signs):
    found = fields(tuned(SHOWN), orientation=SHOWN % 180, direction=np.repeat(signs, 4))
    assert "direction" not in found


def test_directions_in_radians_are_refused():
    with pytest.raises(CortexmapError, match="radians"):
        fields(tuned(SHOWN), direction=np.radians(SHOWN))


@pytest.mark.parametrize(
    ("name", "options", "bar", "motion"),
    [
        ("direction", {"angle_offset": 90}, 90, 0),
        ("direction", {"angle_offset": -90}, 90, 0),
        ("direction", {"direction": "direction"}, 90, 0),
        ("direction", {"orientation": "direction"}, 90, 0),
        ("direction", {}, 90, 0),
        ("direction", {"angle_offset": 20}, 110, 20),
        ("direction", {"zero_direction": "up"}, 0, 90),
        ("direction", {"zero_direction": "right", "angle_offset": 90}, 0, 90),
        ("orientation", {"zero_direction": "left"}, 90, 180),
        ("orientation", {"angle_offset": -90}, 90, 0),
        ("orientation", {}, 0, -90),
    ],
)
def test_imported_stimuli_keep_their_meaning(tmp_path, name, options, bar, motion):
    preferred = np.array([10, 100, 200, 305])
    arrays = {"responses": tuned(SHOWN), "x": [0, 1, 3, 7], "y": [2, 0, 5, 1], name: SHOWN}
    np.savez(tmp_path / "a.npz", **arrays)
    found = preference_maps(read_foreign(tmp_path / "a.npz", **options).sheets["cortex"]).fields
    assert np.abs(wrapped(found["orientation"] - preferred - bar, 180)).max() < 0.01
    assert np.abs(wrapped(found["direction"] - preferred - motion, 360)).max() < 0.01


@pytest.mark.parametrize("as_map", [False, True])
@pytest.mark.parametrize(
    ("options", "motion"),
    [({"angle_offset": 90}, 0), ({"zero_direction": "right"}, 0), ({"zero_direction": "up"}, 90)],
)
def test_an_orientation_that_is_the_direction_folded_can_be_set_right(
    tmp_path, as_map, options, motion
):
    preferred = np.array([10, 100, 200, 355])
    angles, arrays = (preferred, {}) if as_map else (SHOWN, {"responses": tuned(SHOWN, preferred)})
    arrays |= {"x": [0, 1, 3, 7], "y": [2, 0, 5, 1]}
    np.savez(tmp_path / "a.npz", **arrays, direction=angles, orientation=angles % 180)
    assert "run along" in " ".join(read_foreign(tmp_path / "a.npz").sheets["cortex"].notes)
    data = read_foreign(tmp_path / "a.npz", **options).sheets["cortex"]
    found = (data if as_map else preference_maps(data)).fields
    assert np.abs(wrapped(found["orientation"] - preferred - motion - 90, 180)).max() < 0.01
    assert np.abs(wrapped(found["direction"] - preferred - motion, 360)).max() < 0.01


def test_an_offset_that_may_include_the_turn_to_the_bar_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", pref_dir=PLANTED.direction)
    with pytest.raises(CortexmapError, match="zero_direction"):
        read_foreign(tmp_path / "a.npz", angle_offset=67.5)


@pytest.mark.parametrize("repeats", [1, 4])
def test_blanks_take_no_part_in_correlations(repeats):
    rng = np.random.default_rng(0)
    shown = np.tile(np.r_[np.nan, SHOWN], repeats)
    values = np.nan_to_num(tuned(shown, rng.uniform(0, 360, 80)))
    values += 0.3 * rng.standard_normal(values.shape)
    sheet = Sheet.scattered(*rng.random((2, 80)))
    whole, gratings = (
        analyze_v1(Responses(sheet, values[rows], {"direction": shown[rows]}), topics=["distance"])
        for rows in (np.s_[:], shown >= 0)
    )
    for name, column in gratings.tables["correlation_by_distance"].items():
        np.testing.assert_allclose(whole.tables["correlation_by_distance"][name], column, atol=1e-4)
    assert abs(whole.measures["neighbor_correlation"].chance) < 0.05


def test_a_line_and_a_ring_are_traced():
    place = np.arange(60) + 1j * np.arange(60)[:, None]
    vectors = np.sqrt(place - 20.4 - 15.3j) * np.clip(np.abs(place - 40 - 40j) - 10.2, -1, 1)
    ring, line = trace_reversals(vectors, motion_axes(vectors, 1), min_length=3)
    assert ring.ends.size == 0 and ring.length == pytest.approx(2 * np.pi * 10.2, rel=0.02)
    assert abs(line.ends.item() - 20.4 - 15.3j) < 1 and line.length == pytest.approx(20.4, abs=1)


@pytest.mark.parametrize(
    ("noise", "gain", "least"), [(0.02, 0, 0.9), (0.3, 0, 0.6), (0.3, 0.1, 0.5)]
)
def test_reversals_are_found_and_end_at_pinwheels(noise, gain, least):
    trials = PLANTED.trials(np.random.default_rng(0), noise=noise, gain=gain)
    result = analyze_v1(trials, topics=TOPICS)
    lines, truth = result.tables["reversals"], PLANTED.crossings
    found = np.column_stack([lines["x"], lines["y"]])
    for some, others in (found, truth), (truth, found):
        assert np.mean(KDTree(others).query(some)[0] < 2) > 0.85
    assert result.measures["direction_to_bar_angle"].value > 75
    for name in "reversal_ends_at_pinwheels", "pinwheels_with_odd_reversals":
        share = result.measures[name]
        assert share.value > least and share.chance < 0.3 and share.p < 0.05


def test_one_mean_for_each_direction_gives_the_map():
    result = analyze_v1(PLANTED.trials(np.random.default_rng(0), noise=0.1, repeats=1))
    assert np.median(np.abs(wrapped(result.fields["direction"] - PLANTED.direction, 360))) < 12
    assert result.measures["reversal_ends_at_pinwheels"].value > 0.6


def test_lines_of_another_map_end_at_pinwheels_by_chance_alone():
    other = Planted.random(np.random.default_rng(4))
    features = FeatureMap.from_polar(Sheet.grid((96, 96)), other.polar, direction=PLANTED.direction)
    result = analyze_v1(features, topics=TOPICS)
    for name in "reversal_ends_at_pinwheels", "pinwheels_with_odd_reversals":
        assert result.measures[name].low < result.measures[name].chance + 0.05
    assert result.settings["direction"]["axis_from"] == "direction"
    assert "no steady angle" in " ".join(result.notes)


@pytest.mark.parametrize(
    "noise",
    [
        {},
        {"blur": 3},
        {"gain": 0.3, "noise": 0.05},
        {"repeats": 1, "blur": 2},
        {"repeats": 2},
        {"repeats": 1, "gain": 0.1, "noise": 0.2},
    ],
)
def test_no_preference_gives_no_direction_map(noise):
    trials = PLANTED.trials(np.random.default_rng(1), strength=0, **noise)
    result = analyze_v1(trials, topics=TOPICS)
    assert result.measures["pinwheel_count"].value and "reversals" not in result.tables
    assert "There is no direction map" in result.settings["findings"][0]
    assert "repeats" in noise or np.isnan(result.fields["direction"]).all()


def test_a_smooth_field_of_vortices_has_no_reversals():
    axis = np.arange(96) * np.pi / 16
    vectors = np.sin(axis + 0.3) + 1j * np.sin(axis[:, None] + 0.5)
    mask = np.hypot(*np.indices((96, 96)) - 48) < 44
    features = FeatureMap(
        Sheet.grid((96, 96), mask=mask), {"direction": np.angle(vectors, deg=True) % 360}
    )
    assert analyze_v1(features, topics=TOPICS).measures["reversal_count"].value == 0


def test_reversals_are_not_the_rims_of_cell_bodies():
    rng = np.random.default_rng(229)
    result = analyze_v1(Planted.random(rng).trials(rng, noise=0.02), topics=["direction"])
    assert result.measures["reversal_count"].value > 10


def test_an_imported_direction_map_stays_one(tmp_path):
    np.savez(tmp_path / "a.npz", pref_dir=PLANTED.direction)
    result = analyze_v1(read_foreign(tmp_path / "a.npz", direction="pref_dir").sheets["cortex"])
    np.testing.assert_allclose(result.fields["direction"], PLANTED.direction, atol=1e-3)
    assert result.measures["reversal_count"].value > 10
    assert "folded" in result.measures["reversal_ends_at_pinwheels"].reason


@pytest.mark.parametrize("flipped", [False, True])
def test_direction_clusters_only_beyond_orientation(flipped):
    rng = np.random.default_rng(2)
    x, y = rng.uniform(0, 48, (2, 700))
    heading = PLANTED.direction[y.astype(int), x.astype(int)]
    heading = heading + 180 * flipped * rng.integers(2, size=700)
    shown = np.tile(SHOWN, 4)
    values = tuned(shown, heading, null=0) + 0.5 * rng.standard_normal((32, 700))
    result = analyze_v1(Responses(Sheet.scattered(x, y), values, {"direction": shown}))
    near, half = (result.measures[f"direction_{name}"] for name in ("clustering", "half_distance"))
    sentence = result.settings["findings"][0]
    assert sentence.startswith("Among 700 cells, tuning clusters: ")
    if flipped:
        assert near.low < near.chance < near.high and half.value is None
        assert "Direction shows no clustering" in sentence and "reversals" not in result.tables
    else:
        assert near.value > 0.6 and 3 < half.value < 9 and "Direction clusters" in sentence
