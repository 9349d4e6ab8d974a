"""TDANN's definitions, against theory and plain versions. A benchmark runs their own code."""

import numpy as np
import pytest
from planted_brains import bump, half_height_area
from scipy import optimize, stats

import cortexmap
from cortexmap import CortexmapError, FeatureMap, Responses, Sheet, analyze_it, analyze_v1
from cortexmap.measures.tdann.categories import hull_of, t_values, window_overlaps
from cortexmap.measures.tdann.orientation import fitted_preferences
from cortexmap.measures.tdann.smoothness import mean_score

ANGLES = np.arange(8) * 22.5


def by_tdann(data, analyze=analyze_v1, **options):
    return analyze(data, topics=[], protocol="tdann", **options).measures


def lattice(count, side=14):
    """Four pinwheels in each hypercolumn of 3.5 mm."""
    x, y = np.random.default_rng(0).uniform(0, side, (2, count))
    polar = np.cos(2 * np.pi * x / 3.5) + 1j * np.cos(2 * np.pi * y / 3.5)
    return FeatureMap.from_polar(Sheet.scattered(x, y, length_unit="mm"), polar)


def test_pinwheels_are_found_only_at_tdanns_density_of_units():
    clean = by_tdann(lattice(15_000, 14))
    # The outermost pinwheels lie under a box from the edge.
    assert 36 <= clean["tdann_pinwheel_count"].value <= 64
    assert clean["tdann_pinwheel_count"].chance == 0
    density = clean["tdann_pinwheel_count"].value / 16
    assert clean["tdann_pinwheel_density"].value == pytest.approx(density, rel=0.01)
    assert by_tdann(lattice(3000))["tdann_pinwheel_count"].value == 0
    assert by_tdann(lattice(30_000))["tdann_pinwheel_density"].chance > 2


def test_a_given_spacing_scales_every_length():
    features = lattice(15_000)
    small = Sheet.scattered(*features.sheet.positions.T / 7, length_unit="mm")
    shrunk = FeatureMap(small, features.fields)
    assert "`spacing=`" in by_tdann(shrunk)["tdann_pinwheel_density"].reason
    for name in "tdann_pinwheel_density", "tdann_orientation_smoothness":
        expected = by_tdann(features)[name].value
        assert by_tdann(shrunk, spacing=0.5)[name].value == pytest.approx(expected)


def test_circular_variance_of_a_raised_cosine():
    features = lattice(600)
    tuning = np.cos(2 * np.radians(ANGLES[:, None] - features.fields["orientation"]))
    depth = np.where(np.arange(600) < 200, 1, 0.5)
    measures = by_tdann(Responses(features.sheet, 1 + depth * tuning, {"orientation": ANGLES}))
    assert measures["tdann_circular_variance"].value == pytest.approx(0.75, abs=1e-4)
    assert measures["tdann_selective_share"].value == pytest.approx(1 / 3)


def test_the_fit_finds_the_peak_of_least_squares():
    rng, dense = np.random.default_rng(0), np.linspace(0, 180, 50)
    truth = rng.uniform(0, 180, 30)
    curves = np.exp(np.cos(2 * np.radians(ANGLES[:, None] - truth))) + rng.random((8, 30))

    def von_mises(angles, height, peak, width):
        return height * np.exp(width * np.cos(2 * np.radians(angles - peak)))

    peaks = [
        optimize.curve_fit(von_mises, dense, np.interp(dense, ANGLES, one, period=180), (1, at, 1))
        for one, at in zip(curves.T, truth, strict=True)
    ]
    gaps = (fitted_preferences(ANGLES, curves) - [fit[0][1] for fit in peaks] + 90) % 180 - 90
    assert np.abs(gaps).max() < 0.55 * dense[1]


def test_the_pieces():
    rng = np.random.default_rng(0)
    on, off = rng.normal(size=(2, 12, 5))
    assert t_values(on, off) == pytest.approx(stats.ttest_ind(on, off)[0] * np.sqrt(12 / 11))
    assert mean_score(np.array([[1, 4, np.nan, 8], [np.nan, 1, 2, 3], [1, 2, 2, 1]])) == 0.625
    y, x = np.indices((61, 61)).reshape(2, -1)
    points = np.column_stack([x, y]).astype(float)
    hole = (np.abs(points - 30) < 20).all(axis=1)
    assert hull_of(points[~hole]).area == pytest.approx(3600)
    assert hull_of(points[np.abs(x - 30) >= 20]).area == pytest.approx(1200)
    assert hull_of(points[x == 3]).area == 0
    overlaps = window_overlaps(points, np.array([x < 30, x < 30, x >= 30]), 7, 5)
    assert overlaps[0] == pytest.approx([1, 1, 0])


def test_a_models_patch_and_a_humans():
    y, x = np.indices((70, 70))
    rng = np.random.default_rng(0)
    sheet = Sheet.grid((70, 70), length_unit="mm")
    # With 32 images a side, t is four times the difference.
    values = rng.normal(2, 1, (64, 70, 70))
    values[:32] += bump(x, y, (25, 40), 8, 1)
    responses = Responses(sheet, values, {"category": np.repeat(["faces", "other"], 32)})
    result = analyze_it(responses, topics=[], protocol="tdann")
    [patch] = result.to_dataframe("tdann_patches").itertuples()
    variance = 8**2 + 2.4**2
    radius = np.sqrt(2 * variance * np.log(2 * 8**2 / variance * 32 / 31))
    assert np.pi * radius**2 < patch.area < np.pi * (radius + 1) ** 2
    assert (patch.x, patch.y) == pytest.approx((25 * 0.99, 40 * 0.99 - 0.69), abs=0.5)
    fields = {"t:a": bump(x, y, (20, 20), 8), "t:b": bump(x, y, (50, 50), 4)}
    human = by_tdann(FeatureMap(sheet, fields), analyze_it)
    assert human["tdann_patch_count"].value == 1
    assert human["tdann_patch_area"].value == pytest.approx(half_height_area(8, 8), rel=0.08)


def test_our_own_numbers_stay_and_theirs_are_marked(command, tmp_path):
    cortexmap.write(tmp_path / "map.h5", lattice(3000))
    line = "analyze v1 map.h5 --topics distance"
    [ours], [both] = command(line).records, command(f"{line} --protocol tdann").records
    for part in "measures", "tables":
        assert {k: v for k, v in both[part].items() if not k.startswith("tdann_")} == ours[part]
    assert "finds pinwheels in noise" in " ".join(both["notes"])
    assert all(both["tables"]["tdann_references"]["source"])
    command(f"{line} --protocol other", status=2)


def test_directions_count_as_their_orientations():
    sheet, angles = Sheet.grid((8, 8)), np.arange(12) * 30.0
    values = np.random.default_rng(0).random((12, 64))
    first, second = (
        analyze_v1(Responses(sheet, values, table), protocol="tdann", topics=[])
        for table in ({"direction": angles - 90}, {"orientation": angles})
    )
    assert np.array_equal(*(one.fields["tdann_orientation"] for one in (first, second)))


def test_microns_that_were_taken_for_millimeters_are_refused():
    sheet = Sheet.grid((8, 8), pixel_size=9000, length_unit="mm")
    with pytest.raises(CortexmapError, match="63,000 mm long"):
        analyze_it(FeatureMap(sheet, {"t:a": np.eye(8)}), protocol="tdann", topics=[])
