"""Pinwheels and spacing against exact zeros and theory."""

import numpy as np
import pytest
from analytic_maps import Waves, f1_score, grating_responses

from cortexmap.analysis.v1 import analyze_v1
from cortexmap.core import FeatureMap, Sheet
from cortexmap.measures.field import find_pinwheels
from cortexmap.models import simulate

SIDE = 10.5
ROWS, COLUMNS = np.indices((120, 120))


def analyze(data):
    return analyze_v1(data, topics=["periodicity", "spacing", "pinwheels", "layout"])


def on_grid(polar, **options):
    return FeatureMap.from_polar(Sheet.grid(polar.shape, **options), polar)


@pytest.fixture(scope="module")
def fields():
    waves = [Waves.random(np.random.default_rng(seed)) for seed in range(3)]
    return [(one, one.zeros(SIDE)) for one in waves]


@pytest.fixture(scope="module")
def polar(fields):
    return fields[0][0].on_grid(np.arange(120) / 12)


@pytest.mark.parametrize(
    ("units", "noise", "least"),
    [(0, 0, 0.99), (0, 1, 0.93), (100_352, 0, 0.96), (100_352, 40, 0.91), (25_088, 0, 0.94)],
)
def test_the_exact_zeros_and_the_spacing_are_found(fields, units, noise, least):
    rng, scores = np.random.default_rng(9), []
    for waves, zeros in fields:
        if units:
            result = analyze(waves.scattered_map(rng, SIDE, units, scatter=noise))
        else:
            result = analyze(waves.pixel_map(rng, SIDE, noise=noise))
        scores.append(f1_score(result.tables["pinwheels"], zeros))
        assert result.measures["column_spacing"].value == pytest.approx(waves.spacing, rel=0.02)
    assert np.mean(scores) >= least


def test_positions_are_exact_to_a_small_part_of_a_pixel(fields):
    waves, zeros = fields[0]
    found = find_pinwheels(waves.pixel_map(np.random.default_rng(0), SIDE))
    gaps = np.hypot(*(found[name][:, None] - zeros[name] for name in "xy")).min(axis=1)
    assert np.median(gaps) * 24 < 0.05


def test_responses_to_gratings_give_the_planted_pinwheels(fields):
    (waves, zeros), rng = fields[1], np.random.default_rng(1)
    result = analyze(grating_responses(waves.scattered_map(rng, SIDE, 25_088), rng))
    assert f1_score(result.tables["pinwheels"], zeros) > 0.94
    assert result.measures["sf_spacing"].value is None


def test_intervals_cover_the_truth_without_being_loose():
    rng, scores = np.random.default_rng(5), []
    for _ in range(40):
        waves = Waves.random(rng)
        found = analyze_v1(waves.pixel_map(rng, 8, pixels=12), topics=["spacing", "pinwheels"])
        pairs = ("column_spacing", waves.spacing), ("pinwheel_density", waves.density)
        measures = [(found.measures[name], truth) for name, truth in pairs]
        scores.append([(one.value - truth) / (one.high - one.value) for one, truth in measures])
    assert ((np.abs(scores) < 1).mean(axis=0) >= 0.85).all()
    assert (np.std(scores, axis=0) > 0.3).all()


def test_the_allowance_for_merged_pairs_stays_small_in_noise(fields):
    rng, widths = np.random.default_rng(3), []
    for waves, _ in fields:
        found = analyze(waves.scattered_map(rng, SIDE, 100_352, scatter=40))
        density = found.measures["pinwheel_density"]
        assert density.low <= density.value < density.high
        widths.append((density.high - density.low) / density.value)
    assert np.mean(widths) < 0.25


@pytest.mark.parametrize(("origin", "sign"), [("lower", 1), ("upper", -1)])
def test_a_lone_singularity_is_listed_but_has_no_density(origin, sign):
    polar = (COLUMNS - 50.3 + 1j * (ROWS - 70.6)) * np.exp(1j * np.radians(40))
    result = analyze(on_grid(polar, origin=origin, pixel_size=2))
    found = result.tables["pinwheels"]
    assert found["sign"].tolist() == [sign]
    assert (found["x"][0], found["y"][0]) == pytest.approx((100.6, 141.2), abs=1)
    assert found["rotation"][0] == pytest.approx(40, abs=3)
    assert result.measures["pinwheel_count"].value == 1
    assert "too few" in result.measures["pinwheel_density"].reason


@pytest.mark.parametrize(
    ("model", "density", "vortices"), [("ring", np.pi, 0.5), ("rojer-schwartz", 3.628, 0)]
)
def test_thin_rings_have_the_densities_of_theory(model, density, vortices):
    runs = [analyze(simulate(model, seed=seed, bandwidth=0.05)).measures for seed in range(3)]

    def mean(name, part="value"):
        return np.mean([getattr(run[name], part) for run in runs])

    assert mean("pinwheel_density") == pytest.approx(density, rel=0.04)
    assert mean("pinwheel_density", "chance") == pytest.approx(np.pi, rel=0.02)
    assert mean("column_spacing") == pytest.approx(16, rel=0.01)
    assert mean("vortex_share") == pytest.approx(vortices, abs=0.05 if vortices else 0.002)
    assert mean("loop_count") == mean("triradius_count")


def test_a_square_lattice_has_its_exact_geometry():
    polar = np.cos((COLUMNS + 0.3) * np.pi / 6) + 1j * np.cos((ROWS + 0.4) * np.pi / 6)
    found = analyze(on_grid(polar, periodic=True)).measures
    assert found["pinwheel_count"].value == 400
    assert found["pinwheel_density"].value == pytest.approx(4, rel=0.03)
    assert found["opposite_sign_distance"].value == pytest.approx(0.5, rel=0.02)
    assert found["same_sign_distance"].value == pytest.approx(np.sqrt(0.5), rel=0.02)
    assert found["opposite_neighbor_share"].value == 1
    assert found["neighbor_distance"].chance == pytest.approx(0.25, rel=0.06)
    assert found["density_variability"].value < 0.2 * found["density_variability"].chance


def test_stripes_and_a_two_valued_map_have_a_spacing_but_no_pinwheels(polar):
    for flat in (np.exp(1j * COLUMNS * np.pi / 6), polar.real + 0j):
        found = analyze(on_grid(flat)).measures
        assert found["column_spacing"].value == pytest.approx(12, rel=0.02)
        assert found["pinwheel_density"].value == 0


def test_an_orientation_bias_lowers_density_and_chance_alike_and_is_noted(polar):
    result = analyze(on_grid(polar + 0.7))
    density = result.measures["pinwheel_density"]
    assert density.chance == pytest.approx(np.pi * np.exp(-0.49 / polar.var()), rel=0.05)
    assert density.low < density.chance < density.high
    assert "bias" in result.notes[0]
    assert not analyze(on_grid(polar)).notes


def test_the_count_against_filter_scale_shows_the_noise(fields):
    result = analyze(fields[0][0].pixel_map(np.random.default_rng(2), SIDE, noise=3))
    counts = result.tables["pinwheels_by_filter"]["pinwheels"]
    assert counts[0] > 1.5 * counts[-2]
    assert result.measures["pinwheel_count"].value == pytest.approx(counts[-2], rel=0.05)
    assert result.settings["pinwheels"]["filter_cutoff"] > 0.55


def test_dead_units_specks_and_a_hot_pixel_leave_the_count_alone(fields):
    (waves, zeros), rng = fields[2], np.random.default_rng(3)
    polar = waves.on_grid(np.arange(421) / 40)
    for row, column in rng.integers(0, 418, (500, 2)):
        polar[row : row + 3, column : column + 3] = 3 * np.exp(2j * np.pi * rng.random())
    polar[200, 200] = 1e6
    found = find_pinwheels(on_grid(polar, mask=rng.random(polar.shape) > 0.3, pixel_size=1 / 40))
    assert f1_score(found, zeros) > 0.96


def test_a_stray_unit_does_not_hide_the_map(polar):
    sheet = Sheet.scattered(np.append(COLUMNS, 1e7), np.append(ROWS, 0))
    found = find_pinwheels(FeatureMap.from_polar(sheet, np.append(polar, 1)))
    assert f1_score(found, find_pinwheels(on_grid(polar)), within=1) == 1


def test_a_mask_limits_both_the_count_and_the_area(polar):
    whole = analyze(on_grid(polar))
    part = analyze(on_grid(polar, mask=np.hypot(ROWS - 60, COLUMNS - 60) < 45))
    table = whole.tables["pinwheels"]
    inside = np.hypot(table["x"] - 60, table["y"] - 60) < 44.4
    assert f1_score(part.tables["pinwheels"], {k: v[inside] for k, v in table.items()}, 2) > 0.97
    assert part.measures["hypercolumns"].value == pytest.approx(np.pi * (44.4 / 12) ** 2, rel=0.03)


@pytest.mark.parametrize("rows", [24, 60])
def test_a_lone_pinwheel_in_a_strip_is_in_its_place(rows):
    offset = np.arange(340) - 100.3 + 1j * (np.arange(rows)[:, None] - rows / 2 - 0.3)
    found = find_pinwheels(np.tanh(np.abs(offset) / 15) * np.exp(1j * np.angle(offset)))
    np.testing.assert_allclose([found["x"], found["y"]], [[100.3], [rows / 2 + 0.3]], atol=1)
