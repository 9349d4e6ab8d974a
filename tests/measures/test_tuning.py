from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortexmap.analysis.v1 import analyze_v1
from cortexmap.core import CortexmapError, Responses, Sheet
from cortexmap.measures.tuning import measure_tuning, preference_maps

EIGHT = np.arange(8) * 22.5


def crossed(**levels):
    rows = list(product(*levels.values()))
    return {name: np.array([row[i] for row in rows]) for i, name in enumerate(levels)}


def cosine(shown, preferred):
    return np.cos(np.radians(2 * (shown[:, None] - np.ravel(preferred))))


def error(found, planted):
    return np.abs((found - planted + 90) % 180 - 90)


def on_a_line(values, stimuli):
    return Responses(Sheet.grid((1, values.shape[1])), values, stimuli)


@given(
    st.sampled_from([EIGHT, np.arange(12) * 30.0, np.array([0, 10, 20, 30, 90, 150, 200.0])]),
    st.sampled_from([-5, 0, 1, 1000]),
)
def test_orientation_ignores_the_sampling_and_the_baseline(shown, baseline):
    planted = np.arange(0, 180, 7.0)
    features = preference_maps(on_a_line(baseline + cosine(shown, planted), {"orientation": shown}))
    assert error(features.fields["orientation"], planted).max() < 0.05
    assert 0 < features.fields["selectivity"].min() <= features.fields["selectivity"].max() <= 1


def test_circular_variance_is_the_textbook_one_after_blanks_come_off():
    tuned = np.exp(np.linspace(0.2, 4, 9) * cosine(EIGHT, np.arange(9) * 20))
    shown = np.r_[EIGHT, np.nan]
    tuning = measure_tuning(on_a_line(np.vstack([tuned, np.zeros(9)]) + 7, {"orientation": shown}))
    expected = np.abs(np.exp(2j * np.radians(EIGHT)) @ tuned) / tuned.sum(axis=0)
    np.testing.assert_allclose(tuning.selectivity["orientation"][0], expected, atol=1e-5)


def test_frequency_color_and_eye_come_back_from_an_unbalanced_design():
    rng = np.random.default_rng(0)
    stimuli = crossed(
        orientation=EIGHT,
        spatial_frequency=[1, 2, 3, 6, 16.0],
        color=["red-cyan", "bw"],
        eye=["right", "left"],
    )
    kept = rng.permutation(160)[:120]
    stimuli = {name: column[kept] for name, column in stimuli.items()}
    angle, octave, color, eye = rng.uniform([0, 1, -1, -1], [180, 2.5, 1, 1], (50, 4)).T
    values = (
        30
        + cosine(stimuli["orientation"], angle)
        - (np.log2(stimuli["spatial_frequency"])[:, None] - octave) ** 2
        + np.outer(stimuli["color"] == "red-cyan", color)
        + np.outer(stimuli["eye"] == "right", eye)
    )
    fields = preference_maps(on_a_line(values, stimuli)).fields
    assert error(fields["orientation"], angle).max() < 0.01
    np.testing.assert_allclose(np.log2(fields["spatial_frequency"][0]), octave, atol=1e-3)
    assert np.corrcoef(fields["color"][0], color)[0, 1] > 0.99
    assert np.corrcoef(fields["ocular_dominance"][0], eye)[0, 1] > 0.99


def test_dead_and_flat_units_are_left_out():
    stimuli = crossed(orientation=EIGHT, color=[0, 1])
    values = np.zeros((16, 5))
    values[:, 1], values[:, 2], values[:, 3] = 3.3, np.nan, 1 + stimuli["color"]
    values[:, 4:] = 1 + cosine(stimuli["orientation"], 40)
    values[3, 4] = np.inf
    tuning = measure_tuning(on_a_line(values, stimuli))
    assert tuning.dead[0].tolist() == [True, True, True, False, False]
    assert tuning.features.valid("orientation")[0].tolist() == [False] * 4 + [True]
    assert tuning.features.fields["color"][0, 3] == pytest.approx(1 / 3)
    assert error(tuning.features.fields["orientation"][0, 4], 40) < 5


def test_linear_units_are_tuned_by_their_amplitude_over_phase():
    stimuli = crossed(orientation=EIGHT, phase=np.arange(5) * 72.0)
    planted = np.arange(0, 180, 15.0)
    linear = np.exp(cosine(stimuli["orientation"], planted))
    linear *= np.cos(np.radians(stimuli["phase"])[:, None] + np.arange(12))
    tuning = measure_tuning(on_a_line(np.hstack([linear + 5, np.maximum(linear, 0)]), stimuli))
    assert error(tuning.features.fields["orientation"], np.tile(planted, 2)).max() < 0.1
    assert tuning.curves.phase_locked.tolist() == [True] * 12 + [False] * 12


def test_signed_single_condition_images_keep_the_maps_amplitude():
    amplitude = np.linspace(0.01, 1, 100)
    values = 1e-4 * amplitude * cosine(EIGHT, np.arange(100) * 7.0)
    selectivity = preference_maps(on_a_line(values, {"orientation": EIGHT})).fields["selectivity"]
    assert np.corrcoef(selectivity[0], amplitude)[0, 1] > 0.999


def test_images_in_the_same_run_are_neither_blanks_nor_repeats():
    gratings = 2 + cosine(EIGHT, [30, 100])
    images = 50 * np.random.default_rng(0).random((20, 2))
    stimuli = {
        "orientation": np.r_[EIGHT, np.full(20, np.nan)],
        "category": np.repeat(["", "cats"], [8, 20]),
    }
    fields = preference_maps(on_a_line(np.vstack([gratings, images]), stimuli)).fields
    np.testing.assert_allclose(fields["orientation"][0], [30, 100], atol=0.01)
    np.testing.assert_allclose(fields["selectivity"], 0.25, atol=1e-4)


def test_cells_that_hold_only_noise_are_untuned_even_inside_a_map():
    rng = np.random.default_rng(1)
    x, y = rng.random((2, 3000))
    shown = np.tile(EIGHT, 6)
    tuned = np.arange(3000) < 2000
    values = 3 * tuned * cosine(shown, 360 * x) + rng.normal(size=(48, 3000))
    valid = preference_maps(Responses(Sheet.scattered(x, y), values, {"orientation": shown})).valid(
        "orientation"
    )
    assert valid[tuned].all()
    assert valid[~tuned].mean() == pytest.approx(0.05, abs=0.02)


def test_noisy_pixels_that_form_a_map_are_all_kept():
    rng = np.random.default_rng(2)
    sheet, shown = Sheet.grid((64, 64)), np.tile(EIGHT, 4)
    values = 0.2 * cosine(shown, 8 * sheet.x) + rng.normal(size=(32, sheet.size))
    features = preference_maps(Responses(sheet, values, {"orientation": shown}))
    assert features.valid("orientation").all()
    assert "agree with their neighbors" in features.notes[0]


@pytest.mark.parametrize(
    ("stimuli", "message"),
    [
        ({}, "no labels"),
        ({"orientation": np.array([0, 90, 180, 90])}, "three or more"),
        ({"orientation": np.array(["0", "45", "up", "90"])}, "must hold numbers"),
        ({"eye": np.array(["left", "right", "third", ""])}, "'third'"),
    ],
)
def test_stimuli_that_give_no_preference_are_refused(stimuli, message):
    with pytest.raises(CortexmapError, match=message):
        preference_maps(on_a_line(np.eye(4), stimuli))


@pytest.mark.parametrize(
    ("column", "grating", "blank"),
    [("contrast", 1, 0), ("spatial_frequency", 2, 0), ("category", "grating", "Blank")],
)
def test_a_blank_with_a_filled_in_orientation_is_still_a_blank(column, grating, blank):
    planted = np.arange(0, 180, 7.0)
    values = 5 + np.vstack([1 + cosine(EIGHT, planted), 0 * planted])
    stimuli = {"orientation": np.append(EIGHT, 0), column: np.array([grating] * 8 + [blank])}
    tuning = measure_tuning(on_a_line(values, stimuli))
    assert error(tuning.features.fields["orientation"], planted).max() < 0.05
    np.testing.assert_allclose(tuning.selectivity["orientation"], 0.5, atol=1e-3)
    assert "count as blanks" in tuning.features.notes[0]


def tuned_to_octaves(sheet, octaves, angles, shown=range(6)):
    stimuli = crossed(orientation=EIGHT, spatial_frequency=np.exp2(shown))
    gap = np.log2(stimuli["spatial_frequency"])[:, None] - np.ravel(octaves)
    return Responses(
        sheet, np.exp(-(gap**2) / 4) * (1 + cosine(stimuli["orientation"], angles)), stimuli
    )


def test_the_ends_of_the_frequencies_shown_are_bounds():
    sheet, octaves = Sheet.grid((1, 4)), [-2, 1.2, 3.7, 9]
    tuning = measure_tuning(tuned_to_octaves(sheet, octaves, np.zeros(4)))
    found = np.log2(tuning.features.fields["spatial_frequency"][0])
    np.testing.assert_allclose(found, [np.nan, 1.2, 3.7, np.nan], atol=0.1)
    assert tuning.bounds["spatial_frequency"].tolist() == [[-1, 0, 0, 1]]
    low_or_high = preference_maps(tuned_to_octaves(sheet, octaves, np.zeros(4), shown=[1, 4]))
    assert low_or_high.fields["spatial_frequency"].tolist() == [[2, 2, 16, 16]]


@pytest.mark.parametrize(("middle", "share"), [(3.8, 1 / 3), (5.2, 2 / 3)])
def test_a_frequency_map_is_measured_only_if_its_median_is_inside_the_range(middle, share):
    sheet = Sheet.grid((64, 64))
    octaves, angles = middle + 1.4 * np.sin(sheet.x * 2 * np.pi / 15.3), sheet.y * 180 / 16
    measures = analyze_v1(tuned_to_octaves(sheet, octaves, angles)).measures
    assert measures["sf_at_highest"].value == pytest.approx(share, abs=0.04)
    assert measures["sf_at_lowest"].value == 0
    if share < 0.5:
        assert measures["sf_crossing_angle"].value > 87
        assert measures["sf_spacing"].value == pytest.approx(15.3, rel=0.05)
    else:
        for name in "sf_crossing_angle", "sf_spacing", "spatial_frequency_smoothness":
            assert "highest spatial frequency" in measures[name].reason
