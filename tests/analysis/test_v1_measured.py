"""Planted maps under the noise, masks and mishaps of a real measurement."""

from dataclasses import replace

import measured_maps as made
import numpy as np
import pytest
from analytic_maps import f1_score
from hypothesis import given, settings
from hypothesis import strategies as st
from measured_maps import band_passed, blurred, power_law, ring_map, trials, white
from scipy import ndimage

from cortexmap.analysis.v1 import Subject, analyze_v1
from cortexmap.core import FeatureMap, Responses, Sheet, UsageError
from cortexmap.io import write
from cortexmap.measures.field import find_pinwheels
from cortexmap.measures.field.impostors import mosaic_share, patch_lag
from cortexmap.measures.field.pinwheels import find_zeros
from cortexmap.measures.grid.rasterize import field_raster

SIZE, SPACING = 128, 16


def analyze(data, *topics, **options):
    return analyze_v1(data, topics=["spacing", "pinwheels", *topics], **options)


def count_of(planted):
    return len(find_zeros(planted.polar)["row"])


def angles(values):
    return FeatureMap(Sheet.grid(values.shape), {"orientation": values % 180})


NOISES = {
    "blurred": lambda rng, size=SIZE: blurred(rng, size, 1),
    "much blurred": lambda rng, size=SIZE: 0.6 * blurred(rng, size, 2),
    "1/f": lambda rng, size=SIZE: power_law(rng, size, 1),
    "1/f³": lambda rng, size=SIZE: power_law(rng, size, 3),
}


@pytest.mark.parametrize("angles_only", [False, True])
@pytest.mark.parametrize("noise", NOISES)
def test_colored_noise_leaves_the_count_and_the_spacing(noise, angles_only):
    rng, ratios = np.random.default_rng(1), []
    for _ in range(8):
        planted = ring_map(rng, SIZE, SPACING)
        seen = planted.plus(0.7 * NOISES[noise](rng)).features(angles_only=angles_only)
        found = analyze(seen).measures
        assert found["column_spacing"].value == pytest.approx(SPACING, rel=0.03)
        ratios.append(found["pinwheel_count"].value / count_of(planted))
    assert np.mean(ratios) == pytest.approx(1, abs=0.07)


def test_the_interval_spans_noise_and_fine_structure_alike():
    rng = np.random.default_rng(2)
    planted = ring_map(rng, SIZE, SPACING)
    rough = planted.plus(0.3 * blurred(rng, SIZE, 1.5))
    result = analyze(rough.features())
    density, area = (result.measures[name] for name in ("pinwheel_density", "hypercolumns"))
    assert (
        density.low < count_of(planted) / area.value < count_of(rough) / area.value < density.high
    )
    assert "repeated trials would decide" in result.notes[0]
    clean = analyze(planted.features())
    assert not clean.notes
    assert not clean.settings["pinwheels"]["colored_noise_removed"]


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: ring_map(rng, SIZE, SPACING, 0.3),
        lambda rng: ring_map(rng, SIZE, SPACING, 0.2, profile="lognormal"),
        lambda rng: ring_map(rng, SIZE, SPACING, stretch=1.6),
        lambda rng: made.drifting_map(rng, SIZE, SPACING),
    ],
)
def test_wide_stretched_and_drifting_maps_read_true(make):
    rng, errors = np.random.default_rng(3), []
    for _ in range(8):
        planted = make(rng)
        found = analyze(planted.features()).measures
        truths = ("column_spacing", planted.spacing), ("pinwheel_density", planted.density)
        errors.append([found[name].value / truth - 1 for name, truth in truths])
    assert (np.abs(np.mean(errors, axis=0)) < [0.02, 0.05]).all()


def test_a_map_of_twelve_hypercolumns_gets_its_spacing():
    rng, found = np.random.default_rng(4), []
    for _ in range(20):
        planted = ring_map(rng, 84, 24, 0.2)
        uneven = planted.plus(0.25 * ring_map(rng, 84, 84, 0.3).polar + 0.15)
        found.append([Subject(one.features(angles_only=True)).spacing for one in (planted, uneven)])
    found = np.array(found, float)
    assert (np.isfinite(found).mean(axis=0) >= [0.9, 0.75]).all()
    assert np.nanmean(found, axis=0) == pytest.approx(24, rel=0.03)


FRAMES = {
    "blurred": lambda rng: 4 * blurred(rng, 96, 1).real,
    "band-passed": lambda rng: 4 * band_passed(rng, 96, 2, 6).real,
    "slow": lambda rng: 6 * blurred(rng, 96, 20).real + white(rng, (96, 96)).real,
    "flicker": lambda rng: 2 * rng.normal() + white(rng, (96, 96)).real,
}


@pytest.mark.parametrize("noise", FRAMES)
def test_the_halves_of_the_trials_set_the_filter(noise):
    rng, ratios = np.random.default_rng(5), []
    for _ in range(5):
        planted = ring_map(rng, 96, 14)
        found = analyze(trials(planted.polar, lambda: FRAMES[noise](rng)), "preferences").measures
        ratios.append(found["pinwheel_count"].value / count_of(planted))
        assert found["pinwheel_density"].high < 4.5
        assert found["orientation_bias"].low < found["orientation_bias"].chance
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("noise", FRAMES)
def test_trials_of_noise_alone_give_no_map(noise):
    rng = np.random.default_rng(6)
    for _ in range(6):
        result = analyze(trials(np.zeros((96, 96)), lambda: FRAMES[noise](rng)), "preferences")
        assert "halves of the trials" in result.measures["pinwheel_count"].reason
        assert result.measures["column_spacing"].value is None
        assert not any("agree" in note for note in result.notes)


@pytest.mark.parametrize("repeats", [2, 4, 5])
def test_split_half_reliability_is_that_of_theory(repeats):
    rng = np.random.default_rng(repeats)
    planted = ring_map(rng, 96, 14)
    data = trials(planted.polar, lambda: 2 * rng.normal(size=(96, 96)), repeats=repeats)
    signal, half_noise = planted.polar.var(), 2 * 4 * 2**2 / (8 * repeats)
    found = analyze(data, "preferences").measures["split_half_reliability"]
    assert found.value == pytest.approx(signal / (signal + half_noise), abs=0.02)
    once = analyze(trials(planted.polar, lambda: 0, repeats=1), "preferences")
    assert "repeated" in once.measures["split_half_reliability"].reason


def test_repeats_within_one_run_stay_in_one_half():
    rng = np.random.default_rng(7)
    per_run = trials(np.zeros((96, 96)), lambda: band_passed(rng, 96, 2, 6).real)
    values = np.repeat(per_run.values, 2, axis=0) + 0.1 * rng.normal(size=(64, 96**2))
    shown = {"orientation": np.repeat(per_run.stimuli["orientation"], 2)}
    assert analyze(Responses(per_run.sheet, values, shown)).measures["pinwheel_count"].value
    grouped = Responses(per_run.sheet, values, shown | {"run": np.arange(64) // 16})
    assert analyze(grouped).measures["pinwheel_count"].value is None


def spoiled(rng, data, how):
    values, shown = data.values.copy(), dict(data.stimuli)
    count, pattern = len(values), lambda: band_passed(rng, 96, 1, 3).real.ravel()
    if how == "missing frames":
        values[rng.permutation(count)[: count // 5]] = np.nan
    if how == "drift":
        values += 12 * np.linspace(0, 1, count)[:, None] * pattern()
    if how == "runs":
        shown["run"] = np.arange(count) // 8
        values += 20 * np.array([pattern() for _ in range(count // 8)])[shown["run"]]
    kept = np.ones(count, bool)
    kept[[3, 12, -2]] = how not in ("runs", "lost trials")
    return Responses(data.sheet, values[kept], {name: one[kept] for name, one in shown.items()})


@pytest.mark.parametrize(
    ("how", "repeats"),
    [("missing frames", 4), ("drift", 2), ("drift", 4), ("runs", 4), ("lost trials", 2)],
)
def test_mishaps_of_a_session_neither_make_a_map_nor_spoil_one(how, repeats):
    rng, ratios = np.random.default_rng(16), []
    for _ in range(8):
        planted = ring_map(rng, 96, 14)
        mapped, empty = (
            trials(gain * planted.polar, lambda: FRAMES["band-passed"](rng) / 3, repeats=repeats)
            for gain in (1, 0)
        )
        assert analyze(spoiled(rng, empty, how)).measures["pinwheel_count"].value is None
        found = analyze(spoiled(rng, mapped, how)).measures["pinwheel_count"].value
        ratios.append(found / count_of(planted))
    assert np.mean(ratios) == pytest.approx(1, abs=0.07)


def test_a_regular_mask_lends_the_map_no_period():
    planted = ring_map(np.random.default_rng(17), 96, 60)
    found = analyze(planted.features(mask=np.indices((96, 96))[1] % 8 > 1)).measures
    assert found["column_spacing"].value is None
    assert found["pinwheel_count"].value <= count_of(planted)


def test_a_thin_ring_between_the_modes_of_a_small_torus():
    modes = white(np.random.default_rng(18), (64, 64)) * (np.abs(made.radii(64) * 20 - 1) < 0.02)
    found = analyze(FeatureMap.from_polar(Sheet.grid((64, 64), periodic=True), np.fft.ifft2(modes)))
    assert found.measures["column_spacing"].value == pytest.approx(64 / np.sqrt(10), rel=0.005)


def test_a_map_that_shows_only_in_its_cell_bodies_keeps_its_count():
    rng = np.random.default_rng(19)
    planted = ring_map(rng, 160, 90)
    bodies = np.abs(made.cell_bodies(rng, 160, 170, 4, background=0)) > 0
    assert analyze(planted.features(mask=bodies)).measures["pinwheel_count"].value is not None


def test_a_reliable_bias_is_kept():
    rng = np.random.default_rng(8)
    planted = ring_map(rng, 96, 14).plus(0.8)
    found = analyze(
        trials(planted.polar, lambda: FRAMES["blurred"](rng) / 2), "preferences"
    ).measures
    assert found["pinwheel_count"].value == pytest.approx(count_of(planted), rel=0.12)
    assert found["orientation_bias"].p < 0.01


@pytest.mark.parametrize("repeats", [1, 2])
def test_a_resting_image_moves_no_pinwheel(repeats):
    rng = np.random.default_rng(9)
    planted = ring_map(rng, 96, 14)
    true = find_pinwheels(planted.features())
    for resting in 10 - 6 * made.vessels(rng, 96, 3), 4 * blurred(rng, 96, 5).real:
        data = trials(
            planted.polar,
            lambda: 0.01 * rng.normal(size=(96, 96)),
            repeats=repeats,
            resting=resting,
        )
        assert f1_score(analyze(data).tables["pinwheels"], true, within=1) > 0.98


def test_the_units_gains_are_divided_out():
    rng = np.random.default_rng(10)
    planted = ring_map(rng, 96, 14)
    data = trials(planted.polar, lambda: 0, repeats=1, resting=3)
    data = replace(data, values=data.values * rng.lognormal(0, 1.5, 96**2))
    assert f1_score(analyze(data).tables["pinwheels"], find_pinwheels(planted.features()), 1) > 0.98


@settings(max_examples=12)
@given(st.integers(0, 1000), st.floats(1, 8))
def test_no_pinwheel_lies_under_a_vessel_mask(seed, width):
    rng = np.random.default_rng(seed)
    planted, covered = ring_map(rng, 144, 24), made.vessels(rng, 144, width, count=4)
    found = find_pinwheels(planted.features(mask=~covered))
    labels = ndimage.label(covered, np.ones((3, 3)))[0]
    long = (np.bincount(labels.ravel()) > 30)[labels] & covered
    assert not long[tuple(np.rint(found[name]).astype(int) for name in "yx")].any()
    assert 0.5 * count_of(planted) < len(found["x"]) <= count_of(planted)


@pytest.mark.parametrize("background", ["noise", "masked"])
def test_an_image_of_cell_bodies_gets_no_count(background):
    polar = made.cell_bodies(np.random.default_rng(11), 160, 170, 4)
    mask = np.abs(polar) > 0.6 if background == "masked" else None
    found = analyze(made.Planted(polar, 1, 1).features(angles_only=True, mask=mask)).measures
    assert "cell bodies" in found["pinwheel_count"].reason


@pytest.mark.parametrize(("gap", "blur"), [(0, 0), (0, 1), (3, 1), (8, 1.5)])
def test_crowded_or_smoothed_cell_bodies_get_no_count(gap, blur):
    polar = ndimage.gaussian_filter(made.packed_cells(np.random.default_rng(21), 160, 5, gap), blur)
    found = analyze(made.Planted(polar, 1, 1).features()).measures
    assert "cell bodies" in found["pinwheel_count"].reason


@pytest.mark.parametrize("noise", [0, 1])
def test_a_gaussian_field_is_no_mosaic_and_flat_tiles_are_one(noise):
    rng = np.random.default_rng(22)
    smooth = made.blurred(rng, 256, 2) + noise * made.white(rng, (256, 256))
    tiles = np.kron(made.white(rng, (32, 32)), np.ones((8, 8)))
    maps = [made.Planted(one, 1, 1).features() for one in (smooth, tiles)]
    rasters = [field_raster(one, "orientation") for one in maps]
    shares = [mosaic_share(one, patch_lag(one)).value for one in rasters]
    assert shares == pytest.approx([0, 1], abs=0.15)


@pytest.mark.parametrize("factor", [4, 5.4])
def test_pixels_that_were_enlarged_as_blocks_are_no_ring(factor):
    small = made.blurred(np.random.default_rng(23), 40, 1.5)
    large = ndimage.zoom(small, factor, order=0, grid_mode=True, mode="nearest")
    before, after = (analyze(made.Planted(one, 1, 1).features()).measures for one in (small, large))
    assert after["column_spacing"].value is None
    assert after["pinwheel_count"].value == pytest.approx(before["pinwheel_count"].value, rel=0.1)


def test_fine_noise_stays_out_of_the_count_of_a_map_too_small_for_a_ring():
    rng = np.random.default_rng(24)
    maps = [ring_map(rng, 72, 32, 0.15) for _ in range(8)]
    found = [analyze(one.plus(0.7 * made.blurred(rng, 72, 1.5)).features()) for one in maps]
    counts = [one.measures["pinwheel_count"].value for one in found]
    assert sum(counts) == pytest.approx(sum(map(count_of, maps)), rel=0.15)
    assert all(any("taken for noise" in note for note in one.notes) for one in found)


def test_colored_noise_does_not_shorten_the_half_distance():
    rng = np.random.default_rng(25)
    planted = ring_map(rng, 128, 20)
    clean, noisy = (
        analyze(one.features(), "distance").measures["similarity_half_distance"].value
        for one in (planted, planted.plus(0.7 * made.blurred(rng, 128, 1.5)))
    )
    assert noisy == pytest.approx(clean, rel=0.05)


def test_a_few_large_features_are_no_bias():
    rng = np.random.default_rng(27)
    fields = (made.Planted(made.blurred(rng, 32, 5), 1, 1).features() for _ in range(30))
    found = [analyze_v1(one, topics=["preferences"]).measures["orientation_bias"] for one in fields]
    assert all(one.value for one in found)
    assert sum(one.p is not None and one.p < 0.05 for one in found) <= 3


def test_noise_that_turns_the_whole_frame_is_no_bias():
    rng = np.random.default_rng(26)
    runs = (trials(np.zeros((16, 16)), lambda: made.blurred(rng, 16, 10).real) for _ in range(30))
    found = (
        analyze_v1(one, topics=["preferences"]).measures.get("orientation_bias") for one in runs
    )
    assert sum(one is not None and one.p is not None and one.p < 0.05 for one in found) <= 3


@pytest.mark.parametrize("start", [0, -90])
@pytest.mark.parametrize(
    "change",
    [
        lambda image: ndimage.gaussian_filter(image, 1),
        lambda image: ndimage.gaussian_filter(image, 2),
        lambda image: ndimage.uniform_filter(image, 3),
        lambda image: ndimage.zoom(image, 4, order=1),
    ],
)
def test_angles_that_were_smoothed_as_numbers_are_recognized(change, start):
    true = ring_map(np.random.default_rng(12), 96, 16).features().fields["orientation"]
    result = analyze(angles(change((true - start) % 180 + start)))
    assert "no longer wrap" in result.measures["pinwheel_count"].reason
    assert "no longer wrap" in result.notes[0]


@settings(max_examples=25)
@given(st.integers(0, 1000), st.floats(0, 2), st.sampled_from([0, 45, 90]), st.floats(0, 0.4))
def test_biased_maps_are_not_taken_for_those(seed, bias, toward, cardinal):
    polar = ring_map(np.random.default_rng(seed), 64, 12).polar + bias * np.exp(
        2j * np.radians(toward)
    )
    phase = np.angle(polar)
    assert not Subject(angles(np.degrees(phase - cardinal * np.sin(2 * phase)) / 2)).unwrapped
    assert not Subject(angles(np.indices((50, 50))[1] * 3.6)).unwrapped


@pytest.mark.parametrize("apart", [(900, 0), (5000, 5000), (-1e6, 3e5)])
def test_far_fields_of_view_are_each_measured(apart):
    rng = np.random.default_rng(13)
    (x, y), field = rng.uniform(0, 95, (2, 8000)), np.arange(8000) % 2
    maps = [ring_map(rng, 96, 20) for _ in range(2)]
    polar = np.choose(field, [ndimage.map_coordinates(one.polar, [y, x]) for one in maps])
    sheet = Sheet.scattered(x + field * apart[0], y + field * apart[1])
    result = analyze_v1(FeatureMap.from_polar(sheet, polar))
    zeros = [find_zeros(one.polar) for one in maps]
    true = {
        name: np.concatenate([one[axis] + number * by for number, one in enumerate(zeros)])
        for name, axis, by in (("x", "column", apart[0]), ("y", "row", apart[1]))
    }
    assert f1_score(result.tables["pinwheels"], true, within=4) > 0.9
    assert result.measures["column_spacing"].value == pytest.approx(20, rel=0.03)
    assert np.isfinite(result.features.fields["local_spacing"]).mean() > 0.95


def test_a_known_spacing_is_used_and_recorded(shell, tmp_path):
    small = ring_map(np.random.default_rng(14), 48, 24)
    data = FeatureMap.from_polar(
        Sheet.grid((48, 48), pixel_size=0.025, length_unit="mm"), small.polar
    )
    assert analyze(data).measures["pinwheel_density"].value is None
    write(tmp_path / "small.h5", data)
    (record,) = shell("cortexmap analyze v1 small.h5 --spacing 600um").records
    found = record["measures"]
    assert found["column_spacing"] | {"value": 0.6, "low": None, "label": "given"} == pytest.approx(
        found["column_spacing"]
    )
    assert found["pinwheel_density"]["value"] == pytest.approx(
        count_of(small) * (24 / 47) ** 2, rel=0.1
    )
    assert record["settings"]["spacing"]["given"] == pytest.approx(0.6)
    assert "was given" in " ".join(record["notes"])
    for wrong, message in (600, "Check its unit"), ("24px", "are in mm"), ("wide", "Give a length"):
        with pytest.raises(UsageError, match=message):
            analyze(data, spacing=wrong)
    noise = made.Planted(white(np.random.default_rng(0), (48, 48)), 1, 1).features()
    assert analyze(noise, spacing=24).measures["pinwheel_density"].value is None


def test_clean_eye_bands_are_smooth_within_their_own_period():
    bands = np.sign(ring_map(np.random.default_rng(15), 160, 16, 0.25).polar.real)
    found = analyze_v1(FeatureMap(Sheet.grid(bands.shape), {"ocular_dominance": bands})).measures
    assert found["od_spacing"].value == pytest.approx(16, rel=0.05)
    assert found["od_band_width"].value == pytest.approx(16 / np.pi * np.sqrt(2), rel=0.08)
    assert found["ocular_dominance_smoothness"].low > 0.5
