"""Whether there is a periodic map, where, and of what shape."""

import numpy as np
import pytest
from analytic_maps import Waves
from scipy.ndimage import gaussian_filter, uniform_filter

from cortexmap.analysis.v1 import analyze_v1
from cortexmap.core import FeatureMap, Sheet
from cortexmap.models import simulate

ROWS, COLUMNS = np.indices((160, 160))


def analyze(data):
    return analyze_v1(data, topics=["periodicity", "spacing", "pinwheels"])


def on_grid(polar, **options):
    return FeatureMap.from_polar(Sheet.grid(polar.shape, **options), polar)


def eyes(values, **options):
    return FeatureMap(Sheet.grid(values.shape, **options), {"ocular_dominance": values})


def white(rng, side):
    return rng.normal(size=(side, side)) + 1j * rng.normal(size=(side, side))


@pytest.fixture(scope="module")
def polar():
    return Waves.random(np.random.default_rng(0)).on_grid(np.arange(160) / 16)


@pytest.mark.parametrize("period", [10, 16, 32])
def test_a_crystal_on_a_torus_reads_true_and_its_interval_covers(period):
    x, y = (2 * np.pi * (index + 0.3) / period for index in (COLUMNS, ROWS))
    for crystal in (np.exp(1j * x), np.cos(x) + 1j * np.cos(y)):
        found = analyze(on_grid(crystal, periodic=True)).measures["column_spacing"]
        assert found.value == pytest.approx(period, rel=0.001)
        assert found.low < period < found.high


def test_open_edges_do_not_lengthen_a_small_maps_spacing():
    rng = np.random.default_rng(6)
    crops = (Waves.random(rng, width=0, count=200).on_grid(np.arange(48) / 12) for _ in range(20))
    found = [analyze(on_grid(crop)).measures["column_spacing"].value for crop in crops]
    assert np.mean(found) == pytest.approx(12, rel=0.003)


def test_noise_gets_neither_a_density_nor_a_count():
    rng = np.random.default_rng(1)
    inputs = [on_grid(white(rng, side)) for side in [8, 16, 32, 64, 128] * 20]
    for units, bias in ((200_704, 0), (25_088, 2), (500, 1)):
        angles = np.degrees(rng.vonmises(0, bias, units)) / 2 % 180
        inputs.append(FeatureMap(Sheet.scattered(*rng.random((2, units))), {"orientation": angles}))
    for data in inputs:
        result = analyze(data)
        assert "noise" in result.measures["pinwheel_density"].reason
        assert result.measures["pinwheel_count"].value is None
        assert "pinwheels" not in result.tables


@pytest.mark.parametrize(
    "smooth",
    [
        lambda noise: gaussian_filter(noise, 3),
        lambda noise: uniform_filter(noise, 7),
        lambda noise: np.kron(gaussian_filter(noise[:24, :24], 1), np.ones((4, 4))),
    ],
)
def test_smoothed_noise_gets_a_count_but_no_density(smooth):
    rng = np.random.default_rng(2)
    for _ in range(15):
        found = analyze(on_grid(smooth(white(rng, 96)))).measures
        assert found["pinwheel_count"].value > 10
        assert found["spectrum_shape"].label == "none"
        assert "not periodic" in found["pinwheel_density"].reason
        assert found["column_spacing"].value is None


def test_salt_and_pepper_that_was_enlarged_gets_no_count():
    blocks = np.kron(white(np.random.default_rng(2), 24), np.ones((4, 4)))
    assert analyze(on_grid(blocks)).measures["pinwheel_count"].value is None


def test_too_little_of_a_true_map_gets_no_density(polar):
    line = np.linspace(0, 30, 900)
    along_a_line = FeatureMap(Sheet.scattered(line, line), {"orientation": line * 180 % 180})
    for data in (
        on_grid(polar[:20, :20]),
        on_grid(polar[:32:4, :32:4]),
        on_grid(polar[:3]),
        along_a_line,
    ):
        assert analyze(data).measures["pinwheel_density"].value is None


@pytest.mark.parametrize("amplitude", [0.01, 0.7, 2])
def test_a_part_of_the_frame_that_is_noise_is_left_out(polar, amplitude):
    noise = amplitude * white(np.random.default_rng(3), 160)
    result = analyze(on_grid(np.where(ROWS < 100, polar, noise)))
    assert result.measures["mapped_share"].value == pytest.approx(100 / 160, abs=0.05)
    assert result.tables["pinwheels"]["y"].max() < 104
    assert result.measures["pinwheel_density"].value == pytest.approx(np.pi, rel=0.12)
    assert "left out" in result.notes[0]
    assert result.maps["mapped_region"].values[[10, 150], 80].tolist() == [1, 0]


def test_a_map_that_is_noisy_everywhere_is_kept_whole(polar):
    result = analyze(on_grid(polar + white(np.random.default_rng(4), 160)))
    assert result.measures["mapped_share"].value == 1


def test_a_saturated_map_on_a_strong_gradient_keeps_its_spacing(polar):
    for values in (
        np.sign(polar.real),
        polar.real + COLUMNS / 50 + (ROWS / 80) ** 2,
        polar.real + 1000,
    ):
        found = analyze(eyes(values, pixel_size=0.05)).measures
        assert found["od_spacing"].value == pytest.approx(0.8, rel=0.02)
        assert found["od_spectrum_shape"].label == "ring"


def test_irregular_bands_get_a_width_but_no_period():
    smooth = gaussian_filter(np.random.default_rng(5).normal(size=(400, 400)), 4)
    found = analyze(eyes(np.sign(smooth))).measures
    # By Rice's formula the borders have a length of 1 / (2√2 σ) in each unit of area.
    assert found["od_band_width"].value == pytest.approx(2 * np.sqrt(2) * 4, rel=0.08)
    assert "not periodic" in found["od_spacing"].reason
    assert analyze(eyes(smooth)).measures["od_band_width"].value is None


@pytest.mark.parametrize(("origin", "direction"), [("lower", 120), ("upper", 60)])
def test_parallel_bands_are_bilobed_with_their_direction_as_drawn(origin, direction):
    across = COLUMNS * np.cos(np.pi / 6) + ROWS * np.sin(np.pi / 6)
    found = analyze(eyes(np.cos(across * 2 * np.pi / 14), origin=origin)).measures
    assert found["od_spectrum_shape"].label == "bi-lobed"
    assert found["od_band_direction"].value == pytest.approx(direction, abs=1)


@pytest.mark.parametrize("model", ["ring", "rojer-schwartz"])
def test_an_even_rings_anisotropy_is_at_its_chance(model):
    runs = [analyze(simulate(model, seed=seed, size=96)).measures for seed in range(30)]
    lobes = [run["spectrum_anisotropy"] for run in runs]
    assert {run["spectrum_shape"].label for run in runs} == {"ring"}
    assert np.mean([one.value / one.chance for one in lobes]) == pytest.approx(1, abs=0.25)
