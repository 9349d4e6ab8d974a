from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, stats

from cortexmap.analysis.v1 import analyze_v1
from cortexmap.core import FeatureMap, Sheet
from cortexmap.measures.geometry.fractures import trace_fractures
from cortexmap.measures.geometry.gradients import rank_correlation
from cortexmap.measures.geometry.pattern import Pattern
from cortexmap.measures.geometry.similarity import half_distance
from cortexmap.measures.grid.lags import similarity_by_lag
from cortexmap.models import simulate

TOPICS = ("fractures", "geometry", "eyes", "crossings")
Y, X = np.mgrid[:128, :128].astype(float)


def analyze(features, topics=TOPICS):
    return analyze_v1(features, topics=topics)


def values(features):
    measures = analyze(features).measures
    return {name: one.value for name, one in measures.items() if one.value is not None}


def on_grid(periodic=False, **fields):
    shape = next(iter(fields.values())).shape
    return FeatureMap(Sheet.grid(shape, periodic=periodic), fields)


def ring(seed, size=96):
    return simulate("ring", size=size, seed=seed).polar()


def cropped(features, side):
    fields = {name: field[:side, :side] for name, field in features.fields.items()}
    return on_grid(**fields)


@pytest.fixture(scope="module")
def coupled():
    grown = simulate("swindale", size=96)
    fields = grown.fields | {"spatial_frequency": np.exp2(ring(1).real), "color": ring(2).real}
    return replace(grown, fields=fields)


def test_similarity_is_the_plain_sum_over_pairs():
    rng = np.random.default_rng(0)
    field = np.where(rng.random((9, 13)) < 0.8, rng.normal(size=(9, 13)), np.nan)
    centered = field - np.nanmean(field)
    for lag in range(1, 8):
        pairs = centered[lag:] * centered[:-lag], centered[:, lag:] * centered[:, :-lag]
        plain = np.nanmean(np.concatenate([part.ravel() for part in pairs])) / np.nanvar(field)
        assert similarity_by_lag(field)[lag] == pytest.approx(plain)


def test_half_distance_of_a_diagonal_wave_is_a_sixth_of_its_period_along_the_axes():
    assert half_distance(similarity_by_lag(np.cos((X + Y) * np.pi / 16))) == pytest.approx(
        32 / 6, rel=0.02
    )


def test_rank_correlation_is_spearmans():
    first, noise = np.random.default_rng(0).integers(0, 9, (2, 20, 20)).astype(float)
    expected = stats.spearmanr(first.ravel(), (first + noise).ravel()).statistic
    assert rank_correlation(first, first + noise).mean == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("angle", [0, 30, 65, 90])
@pytest.mark.parametrize("name", ["od", "sf", "color"])
def test_planted_crossing_angle(name, angle):
    wave = np.sin((X * np.cos(np.radians(angle)) + Y * np.sin(np.radians(angle))) * np.pi / 12)
    field = {
        "od": {"ocular_dominance": np.sign(wave)},
        "sf": {"spatial_frequency": np.exp2(wave)},
        "color": {"color": wave},
    }[name]
    result = analyze(on_grid(orientation=X * 6 % 180, **field), ["crossings"])
    assert result.measures[f"{name}_crossing_angle"].value == pytest.approx(angle, abs=2.5)
    histogram = result.tables[f"{name}_crossing_angles"]
    assert histogram["share"].sum() == pytest.approx(1)
    assert abs(histogram["angle"][histogram["share"].argmax()] - angle) <= 5


def test_every_pair_of_features_is_crossed(coupled):
    names = {name for name in values(coupled) if name.endswith("crossing_angle")}
    assert len(names) == 6


def test_independent_maps_are_at_chance_and_intervals_cover_it():
    truths = {"od_centering": 1, "od_crossing_angle": 45, "stream_index": 0}
    covered, significant = [], []
    for seed in range(30):
        whole = FeatureMap.from_polar(
            Sheet.grid((96, 96)), ring(seed), ocular_dominance=ring(100 + seed).real
        )
        measures = analyze(cropped(whole, 80), ["eyes", "crossings", "geometry"]).measures
        covered += [measures[name].low < x < measures[name].high for name, x in truths.items()]
        significant += [measures[name].p <= 0.05 for name in (*truths, "curl_share")]
    assert 0.88 <= np.mean(covered) < 1
    assert 0 < np.mean(significant) <= 0.11


def test_pinwheels_planted_on_band_centers_and_on_borders():
    polar = np.cos((X + 0.5) * np.pi / 16) + 1j * np.cos((Y + 0.5) * np.pi / 16)
    for shift, expected in (0, 2), (8, 0):
        bands = np.sin((X + 0.5 + shift) * np.pi / 16)
        sheet = Sheet.grid(X.shape, periodic=True)
        found = values(FeatureMap.from_polar(sheet, polar, ocular_dominance=bands))
        assert found["od_centering"] == pytest.approx(expected, abs=0.15)


def test_coupling_is_significant(coupled):
    measures = analyze(coupled).measures
    assert measures["od_centering"].low > 1.2
    assert measures["od_crossing_angle"].low > 48
    assert measures["od_centering"].p < 0.01


@given(zero=st.floats(0, 180), clockwise=st.booleans(), side=st.sampled_from([64, 81]))
def test_a_gradient_has_no_curl_under_any_convention(zero, clockwise, side):
    fields = simulate("rojer-schwartz", size=96).fields
    turned = (zero + fields["orientation"] * (-1 if clockwise else 1)) % 180
    features = cropped(on_grid(orientation=turned, selectivity=fields["selectivity"]), side)
    curl = analyze(features, ["geometry"]).measures["curl_share"]
    assert curl.value < 0.03
    assert curl.p < 0.01


def test_a_ring_has_the_curl_of_chance():
    curl = analyze(simulate("ring", size=256), ["geometry"]).measures["curl_share"]
    assert curl.value == pytest.approx(0.5, abs=0.05)
    assert curl.low < curl.chance < curl.high


@pytest.mark.parametrize("origin", ["lower", "upper"])
@pytest.mark.parametrize(("turn", "expected"), [(1, 1), (-1, -1)])
def test_planted_streams(origin, turn, expected):
    surface = ring(0, 128).real
    down, right = np.gradient(surface)
    along = -turn * (right + 1j * down) ** 2 * np.exp(-8 * (surface / surface.std()) ** 2)
    polar = along if origin == "lower" else along[::-1]
    features = FeatureMap.from_polar(Sheet.grid(X.shape, origin=origin), polar)
    assert values(features)["stream_index"] == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize("sign", [-1, 1])
def test_planted_link_to_retinotopy(sign):
    phase = X * np.pi / 16
    features = on_grid(
        periodic=True,
        orientation=(X * 180 / 32 + 15 * np.sin(phase)) % 180,
        retinotopy_x=(X + 40 + sign * 2 * np.sin(phase)) % 128,
        retinotopy_y=Y,
    )
    assert values(features)["retinotopy_link"] == pytest.approx(sign, abs=0.1)
    even = replace(features, fields=features.fields | {"retinotopy_x": X * 1.0})
    assert "same everywhere" in analyze(even).measures["retinotopy_link"].reason


@pytest.mark.parametrize("jump", [70, 90])
@pytest.mark.parametrize("slope", [0, 0.4])
def test_a_planted_fracture_is_traced(jump, slope):
    across = Y - 63.5 - slope * (X - 63.5)
    along = (X + slope * Y) / np.hypot(1, slope)
    result = analyze(on_grid(orientation=(along * 7.3 + jump * (across > 0)) % 180))
    table, measures = result.tables["fractures"], result.measures
    assert np.abs(table["y"] - 63.5 - slope * (table["x"] - 63.5)).max() < 2
    total = measures["fracture_count"].value * measures["fracture_length"].value
    assert total == pytest.approx(127 * np.hypot(1, slope), rel=0.12)
    assert measures["fracture_jump"].value == pytest.approx(jump, abs=7)


def test_fractures_need_no_selectivity_and_lie_on_the_users_pixels():
    grown = simulate("ring", size=256, spacing=64)
    whole, angles = analyze(grown), analyze(on_grid(True, orientation=grown.fields["orientation"]))
    density = whole.measures["fracture_density"].value
    assert angles.measures["fracture_density"].value == pytest.approx(density, rel=0.25)
    rows, columns = (np.rint(whole.tables["fractures"][axis]).astype(int) % 256 for axis in "yx")
    selectivity = grown.fields["selectivity"]
    assert selectivity[rows, columns].mean() < 0.25 * selectivity.mean()


def test_millers_streams_survive_the_battery():
    assert values(simulate("miller", correlation_width=0.305))["stream_index"] > 0.8


def test_pinwheels_alone_are_not_fractures():
    polar = np.cos((X + 0.3) * np.pi / 16) + 1j * np.cos((Y + 0.3) * np.pi / 16)
    result = analyze(FeatureMap.from_polar(Sheet.grid(X.shape, periodic=True), polar))
    assert result.measures["fracture_count"].value == 0
    assert result.measures["fracture_jump"].reason == "there is no fracture"


def test_a_line_is_followed_across_a_periodic_edge():
    cells, orientation = np.zeros((12, 12), bool), np.zeros((12, 12))
    cells[3, :4] = cells[3, -3:] = True
    orientation[4:] = 60
    for periodic, lengths in (True, [7]), (False, [4, 3]):
        lines = trace_fractures(cells, orientation, width=1, min_length=2, periodic=periodic)
        assert [line.length for line in lines] == pytest.approx(lengths)
        assert lines[0].jump == pytest.approx(60)


def test_a_plane_wave_is_one_linear_zone_of_known_homogeneity():
    result = analyze(on_grid(periodic=True, orientation=(X + Y) * 180 / 32 % 180))
    sigma, wavenumber = result.settings["fractures"]["homogeneity_sigma"], np.sqrt(2) * np.pi / 16
    assert result.measures["linear_zone_share"].value == 1
    expected = np.exp(-((sigma * wavenumber) ** 2) / 2)
    assert result.measures["local_homogeneity"].value == pytest.approx(expected, abs=0.02)


@settings(max_examples=10)
@given(
    turns=st.integers(0, 3),
    mirror=st.booleans(),
    upper=st.booleans(),
    pixel=st.sampled_from([0.013, 1.0, 40.0]),
    gain=st.sampled_from([1e-4, 1.0, 1e4]),
)
def test_measures_follow_rotation_mirroring_and_units(coupled, turns, mirror, upper, pixel, gain):
    # With y upwards, rot90 turns a map clockwise. A transposition is a turn and a mirror.
    original = cropped(coupled, 72)
    fields = {name: np.rot90(field, turns) for name, field in original.fields.items()}
    fields["orientation"] = (fields["orientation"] - 90 * turns) % 180
    if mirror:
        fields = {name: field[:, ::-1] for name, field in fields.items()}
        fields["orientation"] = -fields["orientation"] % 180
    fields = {name: field[::-1] if upper else field for name, field in fields.items()}
    fields |= {name: fields[name] * gain for name in fields if name != "orientation"}
    sheet = Sheet.grid((72, 72), pixel_size=pixel, origin="upper" if upper else "lower")
    before, after = values(original), values(FeatureMap(sheet, fields))
    after["fracture_length"] /= pixel
    assert before.keys() == after.keys()
    for name, value in before.items():
        # Tracing breaks ties by position, and filters treat the padded edges unequally.
        loose = 0.35 if name.startswith("fracture") else 0.02
        assert after[name] == pytest.approx(value, rel=loose, abs=0.01), name


def test_masks_finer_pixels_and_scattered_units_give_the_same_answers(coupled):
    rng = np.random.default_rng(0)
    expected = values(coupled)

    def at(sheet, rows, columns):
        def sample(field):
            return ndimage.map_coordinates(field, [rows, columns], mode="grid-wrap")

        dominance = sample(coupled.fields["ocular_dominance"])
        return FeatureMap.from_polar(sheet, sample(coupled.polar()), ocular_dominance=dominance)

    rows, columns = np.mgrid[:288, :288] / 3
    y, x = rng.uniform(0, 96, (2, 40_000))
    disc = Sheet.grid(rows.shape, mask=np.hypot(rows - 48, columns - 48) < 52)
    for features in at(disc, rows, columns), at(Sheet.scattered(x, y), y, x):
        found = values(features)
        for name in "od_centering", "od_crossing_angle", "local_homogeneity", "curl_share":
            assert found[name] == pytest.approx(expected[name], rel=0.12), name


def test_noise_is_withheld_with_a_reason():
    angle, *others = np.random.default_rng(0).random((4, 96, 96))
    names = "selectivity", "ocular_dominance", "spatial_frequency"
    noise = on_grid(orientation=180 * angle, **dict(zip(names, others, strict=True)))
    measures = analyze(noise).measures
    assert all(measure.value is None for measure in measures.values())
    for name in "curl_share", "od_centering", "sf_crossing_angle", "fracture_density":
        assert "noise" in measures[name].reason


@pytest.mark.parametrize("shape", [(1, 1), (1, 60), (2, 60), (5, 5), (8, 8), (40, 10)])
def test_small_sheets_give_a_value_or_a_reason(coupled, shape):
    fields = {name: field[: shape[0], : shape[1]] for name, field in coupled.fields.items()}
    for measure in analyze(on_grid(**fields)).measures.values():
        assert (measure.value is None) != (measure.reason is None)


def test_one_eye_has_no_borders(coupled):
    fields = coupled.fields | {"ocular_dominance": coupled.fields["ocular_dominance"] + 3}
    measures = analyze(replace(coupled, fields=fields)).measures
    assert "never changes sign" in measures["od_centering"].reason
    assert measures["od_crossing_angle"].value is None


def test_singular_quads_have_the_density_of_a_ring():
    pattern = Pattern(simulate("ring", size=256))
    assert pattern.singular.sum() / 16**2 == pytest.approx(3.2, rel=0.08)


@pytest.mark.parametrize("field", ["top", "bottom"])
def test_macaque_frequency_and_orientation_lean_to_right_angles(real_data, field):
    arrays = np.load(real_data / "maps/nauhaus2012_macaque/derived_fig2abcd.npz")
    with arrays:
        pair = on_grid(
            orientation=arrays[f"ori_deg_{field}"], spatial_frequency=arrays[f"sf_cpd_{field}"]
        )
    angle = analyze(pair, ["crossings"]).measures["sf_crossing_angle"]
    assert 48 < angle.value < 62
    assert angle.chance == pytest.approx(45, abs=4)
