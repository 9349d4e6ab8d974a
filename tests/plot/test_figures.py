"""Each figure shows a planted truth, in the sheet's coordinates."""

import base64
import io
import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from cortexmap import (
    FeatureMap,
    Responses,
    Result,
    Sheet,
    UsageError,
    analyze_it,
    analyze_v1,
    plot,
    write,
    write_report,
)
from cortexmap.report.canvas import _compose
from cortexmap.report.map_panels import result_panels


@pytest.fixture
def ax():
    return Figure((3, 3), layout="constrained").subplots()


def color_at(ax, x, y):
    """What is really drawn there."""
    output = io.BytesIO()
    ax.figure.savefig(output, format="png")
    column, up = ax.transData.transform((x, y))
    return np.asarray(Image.open(output).convert("RGB"), int)[-1 - int(up), int(column)]


@pytest.mark.parametrize("origin", ["upper", "lower"])
def test_a_polar_map_is_dark_where_no_unit_is_selective(ax, origin):
    sheet, selectivity = Sheet.grid((6, 9), pixel_size=0.5, origin=origin), np.ones((6, 9))
    selectivity[1, 6], selectivity[4, 2] = 0, 0.5
    features = FeatureMap(sheet, {"orientation": np.full((6, 9), 40), "selectivity": selectivity})
    plot.polar_map(features, ax=ax)
    assert ax.yaxis_inverted() == (origin == "upper")
    assert not color_at(ax, 3, 0.5).any()
    np.testing.assert_allclose(color_at(ax, 1, 2), color_at(ax, 3, 2) / 2, atol=1)


def test_a_lattice_keeps_every_unit(ax):
    x, y = np.indices((5, 4)).reshape(2, -1)[:, 1:]
    features = FeatureMap(Sheet.scattered(3.1 * x + 7, 3.75 * y), {"value": 10.0 * x + y})
    (image,) = plot.field_map(features, ax=ax).images
    np.testing.assert_array_equal(image.get_array()[y, x], 10 * x + y)
    np.testing.assert_allclose(image.get_extent(), [5.45, 20.95, -1.875, 13.125])


def test_pinwheels_lie_on_a_finer_image(ax):
    features = FeatureMap(Sheet.grid((10, 20), origin="upper"), {"orientation": np.ones((10, 20))})
    table = {"x": np.array([15.0]), "y": np.array([2.0]), "sign": np.array([-1])}
    result = Result(kind="v1", features=features, tables={"pinwheels": table})
    image = np.zeros((40, 80))
    image[:20, 40:] = 1
    plot.pinwheels(result, image, ax=ax)
    assert [color_at(ax, *place)[0] for place in ((15, 2), (12, 2), (12, 8))] == [0, 255, 0]
    with pytest.raises(UsageError, match="extent="):
        plot.pinwheels(result, image.T, ax=ax)


def gratings():
    shown = np.append(np.tile(np.arange(8) * 45.0, 2), np.nan)
    preferred = np.add.outer(np.arange(8) * 20.0, np.arange(12) * 15.0).ravel()
    values = np.nan_to_num(3 + np.cos(2 * np.radians(shown[:, None] - preferred)), nan=100)
    values[:16] += np.repeat([-0.5, 0.5], 8)[:, None]
    return Responses(Sheet.grid((8, 12)), values, {"orientation": shown}), preferred


def test_single_conditions_share_a_scale_and_leave_out_blanks():
    responses, preferred = gratings()
    images = [
        plot.single_condition(responses, level, ax=ax).images[0]
        for level, ax in zip((0, 45), Figure().subplots(2), strict=True)
    ]
    expected = np.cos(2 * np.radians(45 - preferred))
    np.testing.assert_allclose(images[1].get_array().ravel(), expected, atol=1e-5)
    assert images[0].get_clim() == images[1].get_clim()
    with pytest.raises(UsageError, match=r"135\.0"):
        plot.single_condition(responses, 30)


def test_a_tuning_curve_has_the_mean_and_its_error(ax):
    plot.tuning_curves(gratings()[0], 3, ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_xydata().T, [[0, 45, 90, 135], [3, 4, 3, 2]], 1e-5)
    error = np.std([-0.5, -0.5, 0.5, 0.5], ddof=1) / 2
    np.testing.assert_allclose(ax.collections[0].get_segments()[1][:, 1], [4 - error, 4 + error])
    assert ax.get_xlabel() == "orientation (°)"


@pytest.mark.parametrize("origin", ["upper", "lower"])
def test_a_filter_is_upright_at_its_unit(ax, origin):
    weights, sheet = np.zeros((6, 3, 3, 3)), Sheet.grid((2, 3), origin=origin)
    weights[5, :, 0] = np.array([1, -1, -1])[:, None]
    plot.filters(weights, sheet, ax=ax)
    top = {"upper": 0.6, "lower": 1.1}[origin]
    assert color_at(ax, 1.9, top).tolist() == [255, 0, 0]
    assert color_at(ax, 0.9, top).tolist() == [127] * 3


def test_patches_have_their_categories_colors_and_t_maps_one_scale(ax):
    sheet, category = Sheet.grid((24, 24)), np.repeat(["$a$", "_b", "c"], 12)
    values = np.random.default_rng(0).normal(size=(36, sheet.size))
    radius = np.hypot(sheet.x - 8, sheet.y - 8)
    values[:12, (radius < 7) & (radius > 3)] += 6
    values[12:24, np.hypot(sheet.x - 19, sheet.y - 19) < 3.5] += 3
    result = analyze_it(Responses(sheet, values, {"category": category}))
    legend = plot.patch_map(result, ax=ax).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["$a$", "_b"]
    ring, hole, disc, none = (color_at(ax, *at) for at in ((8, 3), (8, 8), (19, 19), (20, 3)))
    assert ring.argmax() == 2 and disc.argmax() == 0 and (hole == none).all()

    patches, *maps = _compose(result_panels([result]), 10).axes
    assert patches.get_legend() and len({one.images[0].get_clim() for one in maps}) == 1
    names = [f"t:{name}" for name in set(category)]
    assert maps[0].images[0].get_clim() == pytest.approx(plot.shared_limits(result, names))


def test_axes_say_what_they_show(ax):
    table = {"distance": np.arange(3.0), "mean": np.arange(3.0)}
    tables = {"orientation_difference_by_distance": table}
    network = Result(kind="v1", length_unit="px", tables=tables, source={"weights_sha256": "0"})
    plot.curve(network, *tables, ax=ax)
    assert ax.get_xlabel() == "distance (units)"
    assert " ".join(ax.get_ylabel().split()) == "difference in orientation (°)"
    with pytest.raises(UsageError, match="one x axis"):
        plot.curve([network, Result(kind="v1", length_unit="mm", tables=tables)], *tables)


def test_a_name_that_no_font_draws_is_told(ax):
    with pytest.warns(UserWarning, match="may not draw च"):
        plot.field_map(FeatureMap(Sheet.grid((2, 2)), {"t:च": np.eye(2)}), ax=ax)


def test_the_command_writes_a_panel_with_every_pixel(command, tmp_path):
    angles = np.random.default_rng(0).uniform(0, 180, (20, 700))
    write(tmp_path / "a.h5", FeatureMap(Sheet.grid(angles.shape), {"orientation": angles}))
    analyzed = command("analyze v1 a.h5 --topics maps")
    command("report --figures panels", stdin=analyzed.stdout)
    svg = next(tmp_path.glob("panels/*orientation.svg")).read_text()
    (image,) = re.findall(r'base64,([^"]*)"', svg)
    assert Image.open(io.BytesIO(base64.b64decode(image))).size == (700, 20)
    assert "orientation</text>" in svg
    with pytest.warns(UserWarning, match="320 pixels"):
        write_report(analyzed.records, tmp_path / "b.csv", figures=tmp_path / "thinned")


def test_a_report_shows_the_responses_while_their_file_is_there(tmp_path):
    path = write(tmp_path / "a.h5", gratings()[0])
    result = analyze_v1(path, topics=["preferences"])
    assert 'alt="a.h5 responses"' in write_report(result, tmp_path / "a.html").read_text()
    path.unlink()
    assert 'alt="a.h5 responses"' not in write_report(result, tmp_path / "b.html").read_text()
