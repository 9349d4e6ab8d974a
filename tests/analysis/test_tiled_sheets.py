"""A tiled layout's own period and retinotopy are no map. A map that is planted on it is one."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from cortexmap import FeatureMap, Responses, Sheet, analyze_it, analyze_v1, from_xarray, read, write
from cortexmap.analysis.comparison import compare, fit
from cortexmap.core import CortexmapError
from cortexmap.core.layouts import place, units_by_place
from cortexmap.measures.tiling import Tiles

TILED = place("layer", (1, 64, 6, 6), "bchw", tiles=True).sheet
BARE = replace(TILED, tiling="")
ANGLES = np.arange(8) * 22.5
CATEGORY = np.repeat(["faces", "houses"], 20)


def to_gratings(sheet, preferred):
    values = 1 + np.cos(np.radians(2 * (ANGLES[:, None] - preferred.ravel())))
    return Responses(sheet, values, {"orientation": ANGLES})


def ring(rng, period):
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(48)] * 2))
    noise = rng.normal(size=(48, 48)) + 1j * rng.normal(size=(48, 48))
    return np.angle(np.fft.ifft2(noise * (abs(frequency - 1 / period) < 0.02)), deg=True) / 2 % 180


@pytest.mark.parametrize("pooling", [1, 2])
def test_a_repeated_tile_has_no_spacing_however_smooth_it_is(pooling):
    rng = np.random.default_rng(0)
    tile = ndimage.gaussian_filter(rng.normal(size=(8, 8, 2)) @ [1, 1j], pooling, mode="wrap")
    preferred = np.tile(np.angle(tile - tile.mean(), deg=True) / 2, (6, 6))
    assert analyze_v1(to_gratings(BARE, preferred)).measures["column_spacing"].value
    measures = analyze_v1(to_gratings(TILED, preferred)).measures
    for name in "column_spacing", "pinwheel_density", "pinwheel_count":
        assert "repeats from tile to tile" in measures[name].reason
    assert measures["spectrum_shape"].label == "none"
    assert measures["correlation_length"].value is None


def test_copies_of_a_channel_count_once_in_the_intervals_of_tuning():
    runs = []
    for rng in map(np.random.default_rng, range(40)):
        preferred, depth = (np.tile(rng.uniform(0, top, (8, 8)), (6, 6)) for top in (180, 1))
        data = to_gratings(TILED, preferred)
        data = replace(data, values=1 + (data.values - 1) * depth.ravel())
        runs.append(analyze_v1(data, topics=["preferences"]).measures)
    for name, truth in ("circular_variance", 0.75), ("cardinal_share", 0.5):
        assert sum(one[name].low < truth < one[name].high for one in runs) >= 35
    assert sum(one["orientation_bias"].p < 0.05 for one in runs) <= 5


def test_no_model_is_judged_by_the_layout():
    rng = np.random.default_rng(0)
    repeated = np.tile(ring(rng, 8)[:8, :8], (6, 6))
    result = compare(to_gratings(TILED, repeated), against=["ring", "macaque"])
    assert result.settings["findings"][0].startswith("There is no map beyond the layout")
    assert not {"ranking", "scorecard"} & result.tables.keys()
    with pytest.raises(CortexmapError, match="no map beyond the layout"):
        fit(to_gratings(TILED, repeated), "ring")
    fields = {"orientation": ring(rng, 12), "spatial_frequency": 1 + repeated}
    result = compare(FeatureMap(TILED, fields, angles="degrees"), against="som")
    assert result.settings["comparison"]["ensembles"]["som"]["fields"] == ["orientation"]


@pytest.mark.parametrize("period", [7, 8, 9, 12])
def test_a_locally_connected_map_is_measured_as_on_a_bare_grid(period):
    preferred = ring(np.random.default_rng(period), period)
    tiled, bare = (analyze_v1(to_gratings(one, preferred)).measures for one in (TILED, BARE))
    assert tiled["column_spacing"].value == pytest.approx(period, rel=0.1)
    for name in "column_spacing", "pinwheel_density", "correlation_length":
        assert tiled[name].value == bare[name].value


@pytest.mark.parametrize("arranged", [True, False])
def test_scattered_copies_of_channels_are_a_map_only_if_they_were_arranged(arranged):
    """As in TDANN: a convolution's units move within their retinotopic window."""
    rng, (row, column) = np.random.default_rng(0), np.indices((8, 8))
    x, y = (start[..., None] + rng.random((8, 8, 64)) for start in (column, row))
    if arranged:
        order = np.argsort((x / 2.3 + y / 3.1) % 1, axis=2)
        x, y = (np.take_along_axis(one, order, axis=2) for one in (x, y))
    sheet = place("layer", (1, 8, 8, 64), "bhwc", positions=np.c_[x.ravel(), y.ravel()]).sheet
    tiles = Tiles(sheet, rng)
    verdict = tiles.judge(np.tile(np.exp(2j * np.pi * np.arange(64) / 64), 64), rng)
    assert not tiles.is_regular and (verdict.reason is None) == arranged


def to_images(sheet, selective, rng):
    values = rng.normal(size=(CATEGORY.size, sheet.size))
    values[CATEGORY == "faces"] += selective.ravel()
    return Responses(sheet, values, {"category": CATEGORY})


def test_retinotopy_is_no_patch_and_its_correlation_is_chance():
    rng = np.random.default_rng(0)
    center = np.exp(-np.sum((np.indices((6, 6)) - 2.5) ** 2, axis=0) / 3)
    selective = np.kron(center, rng.uniform(1, 4, (8, 8)))
    assert analyze_it(to_images(BARE, selective, rng)).measures["patch_count"].value
    result = analyze_it(to_images(TILED, selective, rng))
    assert result.measures["patch_count"].value == 0
    assert any("retinotopy" in note for note in result.notes)
    assert "retinotopy" in result.measures["correlation_length"].reason
    for name in "neighbor_correlation", "morans_i:faces":
        measure = result.measures[name]
        assert measure.chance == pytest.approx(measure.value, rel=0.1) and measure.p > 0.002
    curve = result.tables["correlation_by_distance"]
    np.testing.assert_allclose(curve["chance"][:20], curve["mean"][:20], atol=0.02)


def test_a_patch_that_cuts_across_tiles_is_kept():
    disc = np.hypot(TILED.x - 21, TILED.y - 27) < 9
    table = analyze_it(to_images(TILED, 1.5 * disc, np.random.default_rng(0))).tables["patches"]
    assert table["category"].tolist() == ["faces"]
    assert (table["x"][0], table["y"][0]) == pytest.approx((21, 27), abs=1)


@pytest.mark.parametrize("axes", ["bchw", "bhwc"])
def test_the_tiling_names_each_units_place_and_channel(axes):
    layer, height, width, channel = np.indices((2, 3, 3, 6))
    codes = (100 * layer + 10 * (3 * height + width) + channel).astype(float)
    outputs = codes if axes == "bhwc" else codes.transpose(0, 3, 1, 2)
    for options in {"tiles": True}, {"positions": np.zeros((108, 2))}:
        placement = place("layer", outputs.shape, axes, depth=2, **options)
        units = placement.units(outputs).ravel()
        assert np.array_equal(units[units_by_place(placement.sheet)], codes.reshape(2, 9, 6))


def test_the_tiling_is_stored_and_checked(tmp_path):
    responses = to_gratings(TILED, np.zeros(TILED.size))
    for data in responses, FeatureMap(TILED, {"color": np.ones(TILED.shape)}):
        stored = read(write(tmp_path / "a.h5", data, force=True)).sheets["cortex"]
        assert stored.sheet.tiling == from_xarray(data.to_xarray()).sheet.tiling == TILED.tiling
    assert not replace(TILED, mask=TILED.mask[:10]).tiling
    with pytest.raises(CortexmapError, match="must read like"):
        Sheet.grid((4, 4), tiling="4 x 4")
