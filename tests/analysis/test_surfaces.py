"""However a cortex was flattened, its lengths and patches are those that it has in the head."""

import numpy as np
import pytest
from planted_brains import bump, rolled_cortex
from scipy import ndimage

from cortexmap import FeatureMap, Responses, Sheet, analyze_it, analyze_v1
from cortexmap.core.mesh import vertex_areas
from cortexmap.plot.views import views_of

(U, V), FOLDED, _, TRIANGLES = rolled_cortex(side=40)
TRUE = Sheet.scattered(U, V, length_unit="mm")


def flattened(x, y):
    areas = vertex_areas(FOLDED, TRIANGLES)
    return Sheet.scattered(x, y, length_unit="mm", areas=areas, folded=FOLDED)


def test_a_correlation_length_is_along_the_cortex():
    noise = np.random.default_rng(0).normal(size=(40, 40, 40))
    values = ndimage.gaussian_filter(noise, (0, 2, 2)).reshape(40, -1)
    true, *others = (
        analyze_it(Responses(sheet, values), topics=["correlations"])
        for sheet in (TRUE, flattened(1.6 * U, 1.6 * V), flattened(U + U**2 / 60, 1.4 * V))
    )
    expected = true.measures["correlation_length"].value
    for result in others:
        assert result.measures["correlation_length"].value == pytest.approx(expected, rel=0.08)


def test_v1_has_true_lengths_and_flat_places():
    waves = np.cos(2 * np.pi * U / 12) + 1j * np.cos(2 * np.pi * V / 12)
    true, flat = (
        analyze_v1(FeatureMap.from_polar(sheet, waves), topics=["maps", "spacing", "pinwheels"])
        for sheet in (TRUE, flattened(2 * U, 2 * V))
    )
    assert flat.measures["column_spacing"].value == pytest.approx(12, rel=0.05)
    places = [np.sort(result.tables["pinwheels"]["x"]) for result in (true, flat)]
    assert places[0].size and places[1] == pytest.approx(2 * places[0], abs=0.3)
    assert np.array_equal(flat.features.sheet.x, 2 * U)
    view = views_of(flat)[0]
    assert view.preview.bounds[1] == pytest.approx(2 * U.max())
    assert view.flat_scale == pytest.approx(0.5, rel=0.02)


def test_a_patch_is_found_where_flattening_has_thinned_the_vertices():
    sheet = flattened(U + 3 * np.maximum(U - 26, 0), V)
    disc = bump(U, V, (33, 20), 4, 1) > 0.5
    values = np.random.default_rng(0).normal(size=(60, U.size))
    values[:20] += 3 * disc
    responses = Responses(sheet, values, {"category": np.repeat(list("abc"), 20)})
    patches = analyze_it(responses, topics=["patches"]).tables["patches"]
    assert patches["area"] == pytest.approx([disc.sum()], rel=0.15)
    assert patches["x"] == pytest.approx([54], abs=2)
