"""Organization against a smooth random readout, the effective dimension, and preferred images."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from cortexmap import Responses, Sheet, analyze_it
from cortexmap.measures import dimension

SHEET = Sheet.grid((24, 24), mask=np.hypot(*(np.indices((24, 24)) - 11.5)) < 12)
CATEGORY = np.repeat(list("abcd"), 30)


def readout(rng, *, gradients=0.0, noise=0.0):
    inputs = rng.standard_normal((120, 20)) + np.repeat(rng.standard_normal((4, 20)), 30, axis=0)
    weights = gaussian_filter(rng.standard_normal((20, 36, 36)), (0, 1.5, 1.5))[:, 6:30, 6:30]
    weights /= weights.std()
    weights[:2] += gradients * (np.indices((24, 24)) - 11.5) / 7
    values = np.tensordot(inputs, weights, 1) / 6 + noise * rng.standard_normal((120, 24, 24))
    return Responses(SHEET, values, {"category": CATEGORY})


def patches(rng):
    values = rng.standard_normal((120, SHEET.size))
    for name, x, y in zip("abcd", (7, 7, 16, 16), (7, 16, 7, 16), strict=True):
        values[np.ix_(name == CATEGORY, np.hypot(SHEET.x - x, SHEET.y - y) < 3)] += 1.5
    return Responses(SHEET, values, {"category": CATEGORY, "name": np.arange(120) // 2})


def organization(responses):
    return analyze_it(responses, topics=["organization"]).measures


def test_a_noisy_random_readout_is_at_chance():
    rng = np.random.default_rng(0)
    found = [organization(readout(rng, noise=1)) for _ in range(12)]
    for name in "long_range_order", "category_gathering":
        assert np.median([one[name].value for one in found]) == pytest.approx(1, abs=0.25)
        assert sum(one[name].low < 1 < one[name].high for one in found) >= 10


def test_each_measure_finds_its_own_kind_of_order():
    rng = np.random.default_rng(1)
    found = organization(readout(rng, gradients=4, noise=0.5))
    assert found["long_range_order"].p < 0.01 < found["category_gathering"].p
    assert organization(patches(rng))["category_gathering"].p < 0.01


def test_smooth_noise_has_no_order_and_a_tiny_or_tiled_sheet_gets_a_reason():
    noise = gaussian_filter(np.random.default_rng(2).standard_normal((120, 24, 24)), (0, 2, 2))
    assert (organization(Responses(SHEET, noise))["long_range_order"].p or 1) > 0.05
    tiny = Responses(Sheet.grid((6, 6)), noise[:, :6, :6])
    assert "too few units" in organization(tiny)["long_range_order"].reason
    tiled = Responses(Sheet.grid((24, 24), tiling="place 4, channel 6, place 4, channel 6"), noise)
    assert "retinotopy" in organization(tiled)["category_gathering"].reason


def test_the_effective_dimension_is_that_of_the_eigenvalues(monkeypatch):
    rng = np.random.default_rng(3)
    mixing = rng.standard_normal((50, SHEET.size)) / np.arange(1, 51)[:, None] ** 0.5
    values = 100 + rng.standard_normal((640, 50)) @ mixing * rng.lognormal(size=SHEET.size)
    variances = np.linalg.eigvalsh(np.cov(values[:, SHEET.mask.ravel()].T))
    truth = variances.sum() ** 2 / np.sum(variances**2)

    def measured(values):
        result = analyze_it(Responses(SHEET, values), topics=["dimension"])
        return result.measures["effective_dimension"]

    assert measured(values).value == pytest.approx(truth, rel=1e-4)
    independent = measured(rng.standard_normal(values.shape) * rng.uniform(1, 3, SHEET.size))
    assert independent.value == pytest.approx(independent.chance, rel=0.02)
    monkeypatch.setattr(dimension, "EXACT_WORK", 0)
    sampled = measured(values)
    assert sampled.low < truth < sampled.high < 1.2 * truth


def test_a_patchs_preferred_images_are_the_extremes_of_its_mean_response():
    responses = patches(np.random.default_rng(4))
    result = analyze_it(responses, topics=["patches"])
    table, values = result.tables["patch_images"], responses.values
    scores = (values - values.mean(axis=0)) / values.std(axis=0)
    assert sorted(result.tables["patches"]["category"]) == list("abcd")
    for number, category in enumerate(result.tables["patches"]["category"]):
        inside = result.fields[f"patch:{category}"].ravel() == number
        by_image = scores[:, inside].mean(axis=1).reshape(60, 2).mean(axis=1)
        order = np.argsort(-by_image)[np.r_[:5, -5:0]]
        rows = table["patch"] == number
        assert table["name"][rows].tolist() == list(map(str, order))
        assert table["response"][rows] == pytest.approx(by_image[order], abs=1e-5)
        assert set(table["category"][rows][:5]) == {category}
