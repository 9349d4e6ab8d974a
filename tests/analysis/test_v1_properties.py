"""The same map, described another way, gives the same findings."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from analytic_maps import Waves, f1_score
from hypothesis import given
from hypothesis import strategies as st

from cortexmap.analysis.v1 import analyze_v1
from cortexmap.core import FeatureMap, Sheet

SEEDS = st.integers(0, 3)
SCALARS = ("pinwheel_density", "hypercolumns", "neighbor_distance", "spectrum_anisotropy")


def analyze(data):
    return analyze_v1(data, topics=["periodicity", "spacing", "pinwheels", "layout"])


def on_grid(polar, **options):
    return FeatureMap.from_polar(Sheet.grid(polar.shape, **options), polar)


@cache
def pixels(seed):
    rng = np.random.default_rng(seed)
    polar = Waves.random(rng).on_grid(np.arange(84) / 12)[:72] + 0.2 * rng.normal(size=(72, 84))
    polar[:20, :25] = np.nan
    return polar, analyze(on_grid(polar))


@cache
def scattered(seed):
    rng = np.random.default_rng(seed)
    data = Waves.random(rng).scattered_map(rng, 6, 12_000)
    return data, analyze(data)


def check(result, original, x, y, sign=1, *, scale=1, tolerance=0.002, least=1):
    spacing = original.measures["column_spacing"].value * scale
    expected = {"x": x, "y": y, "sign": sign * original.tables["pinwheels"]["sign"]}
    assert f1_score(result.tables["pinwheels"], expected, 10 * tolerance * spacing) >= least
    assert result.measures["column_spacing"].value == pytest.approx(spacing, rel=tolerance)
    for name in SCALARS if least == 1 else SCALARS[:1]:
        expected = original.measures[name].value
        assert result.measures[name].value == pytest.approx(expected, rel=10 * tolerance, abs=1e-6)


def places(result):
    return result.tables["pinwheels"]["x"], result.tables["pinwheels"]["y"]


@given(SEEDS, st.sampled_from(["transpose", "mirror", "turn", "mirror angles", "origin"]))
def test_pixels_follow_every_symmetry_of_the_grid(seed, change):
    polar, original = pixels(seed)
    x, y = places(original)
    data, expected = {
        "transpose": (on_grid(polar.T), (y, x, -1)),
        "mirror": (on_grid(polar[:, ::-1].conj()), (83 - x, y, 1)),
        "turn": (on_grid(-np.rot90(polar)), (y, 83 - x, 1)),
        "mirror angles": (on_grid(polar.conj()), (x, y, -1)),
        "origin": (on_grid(polar, origin="upper"), (x, y, -1)),
    }[change]
    check(analyze(data), original, *expected)


@given(SEEDS, st.floats(0, 180))
def test_a_shifted_zero_of_orientation_only_turns_the_pinwheels(seed, degrees):
    polar, original = pixels(seed)
    result = analyze(on_grid(polar * np.exp(2j * np.radians(degrees))))
    check(result, original, *places(original))
    turned = result.tables["pinwheels"]["rotation"] - original.tables["pinwheels"]["rotation"]
    assert np.cos(np.radians(turned - 2 * degrees)).min() > 0.999


@given(SEEDS, st.floats(-6, 6), st.floats(-20, 20))
def test_lengths_follow_the_unit_and_nothing_follows_the_gain(seed, log_size, log_gain):
    (polar, original), size = pixels(seed), 10**log_size
    result = analyze(on_grid(polar * 10**log_gain, pixel_size=size))
    check(result, original, *(size * one for one in places(original)), scale=size)


@given(SEEDS, st.integers(0, 99), st.floats(-3, 3), st.floats(-1000, 1000))
def test_scattered_units_may_be_reordered_rescaled_and_moved(seed, shuffle, log_size, shift):
    (data, original), size = scattered(seed), 10**log_size
    order = np.random.default_rng(shuffle).permutation(data.sheet.size)
    sheet = replace(data.sheet, positions=data.sheet.positions[order] * size + shift)
    result = analyze(FeatureMap(sheet, {"orientation": data.fields["orientation"][order]}))
    check(result, original, *(size * one + shift for one in places(original)), scale=size)


@given(SEEDS, st.floats(0, 360))
def test_scattered_units_may_be_turned_by_any_angle(seed, degrees):
    (data, original), turn = scattered(seed), np.exp(1j * np.radians(degrees))
    moved, (x, y) = (data.sheet.x + 1j * data.sheet.y) * turn, places(original)
    angles = (data.fields["orientation"] + degrees) % 180
    result = analyze(FeatureMap(Sheet.scattered(moved.real, moved.imag), {"orientation": angles}))
    expected = (x + 1j * y) * turn
    check(result, original, expected.real, expected.imag, tolerance=0.01, least=0.94)


@given(st.integers(0, 63), st.integers(0, 63))
def test_a_torus_has_no_edge(down, right):
    rng = np.random.default_rng(0)
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(64, 1 / 64)] * 2))
    polar = np.fft.ifft2(np.exp(2j * np.pi * rng.random((64, 64))) * (np.abs(frequency - 5) < 1))
    original = analyze(on_grid(polar, periodic=True))
    x, y = places(original)
    result = analyze(on_grid(np.roll(polar, (down, right), (0, 1)), periodic=True))
    moved = ((one + by + 0.5) % 64 - 0.5 for one, by in ((x, right), (y, down)))
    check(result, original, *moved, tolerance=0.004)
