"""What a smooth map with no column spacing is told, from its analysis to its report."""

from dataclasses import replace

import numpy as np
import pytest
from lab_files import imported
from scipy import ndimage

from cortexmap import Responses, Sheet, analyze_v1, compare, simulate
from cortexmap.analysis.comparison.animals import animal_figures
from cortexmap.measures.field.pinwheels import count_between_pixels, find_zeros
from cortexmap.measures.grid.raster import Raster
from cortexmap.report.contents import Received
from cortexmap.report.outline import outline
from cortexmap.report.prose import findings

ANGLES = np.arange(8) * 22.5
# By Rice's formula, with the angles half alike where the field's correlation is 0.603.
BLURRED_NOISE = -np.log(0.603) / np.pi


def blurred(side, sigma, seed=0):
    white = np.random.default_rng(seed).normal(size=(2, side, side))
    real, imaginary = ndimage.gaussian_filter(white, (0, sigma, sigma))
    return real + 1j * imaginary


def responses(polar, depth=0.8):
    """Cosine tuning curves, whose circular variance is 1 - depth / 2."""
    curves = 1 + depth * np.cos(np.radians(2 * ANGLES)[:, None] - np.angle(polar).ravel())
    return Responses(Sheet.grid(polar.shape), curves, {"orientation": ANGLES})


def singularities(data):
    return analyze_v1(data, topics=["pinwheels"]).measures["singularity_density"]


def test_blurred_noise_has_the_density_of_theory():
    found = [singularities(blurred(96, 2.5, seed)) for seed in range(12)]
    assert np.mean([one.value for one in found]) == pytest.approx(BLURRED_NOISE, rel=0.08)
    assert sum(one.low < BLURRED_NOISE < one.high for one in found) >= 10
    assert max(one.high / one.low for one in found) < 2


def test_the_possible_counts_reach_the_close_pairs_that_a_filter_of_angles_merges():
    field = blurred(127, 2.5)
    true = len(find_zeros(field)["row"])
    result = analyze_v1(np.angle(field, deg=True) / 2 % 180, topics=["pinwheels"])
    fewest, most = result.settings["pinwheels"]["possible_counts"]
    assert fewest < 0.96 * true and most == pytest.approx(true, rel=0.03)


@pytest.mark.parametrize("side", [64, 65])
def test_pairs_inside_one_quad_are_counted_for_the_interval(side):
    white = np.random.default_rng(0).normal(size=(2 * side, 2 * side, 2)) @ [1, 1j]
    fine = ndimage.gaussian_filter(white, 3, mode="wrap")
    coarse = Raster(fine[::2, ::2], np.ones((side, side)), periodic=True)
    true, seen = (len(find_zeros(one, periodic=True)["row"]) for one in (fine, coarse.values))
    assert seen < 0.98 * true
    assert count_between_pixels(coarse.values, coarse, coarse) == pytest.approx(true, abs=2)


@pytest.mark.parametrize(
    ("side", "sigma", "reason"),
    [(64, 0, "from noise"), (64, 0.8, "would be missed"), (48, 10, "fewer than 5")],
)
def test_noise_and_too_few_or_too_close_pinwheels_get_none(side, sigma, reason):
    assert reason in singularities(blurred(side, sigma)).reason


@pytest.mark.parametrize(
    ("species", "file", "options"),
    [
        ("ferret", "smith2018_ferret/OP_MAP.mat", {}),
        ("macaque", "nauhaus2012_macaque/derived_fig2abcd.npz", {"orientation": "ori_deg_bottom"}),
    ],
)
def test_the_animals_figures_are_what_their_maps_give(real_data, species, file, options):
    rows = {(row["species"], row["measure"]): row for row in animal_figures()}
    stated = float(rows[species, "singularity_density"]["mean"])
    found = singularities(imported(real_data / "maps" / file, **options))
    assert found.value == pytest.approx(stated, rel=0.05)


def test_the_median_variance_and_the_cardinal_share_are_those_planted():
    doubled = np.where(np.arange(1600).reshape(40, 40) % 4, 0, np.pi / 2)
    depth = np.random.default_rng(0).uniform(0.2, 1, 1600) ** 2  # None so flat as to be untuned.
    measures = analyze_v1(responses(np.exp(1j * doubled), depth), topics=["preferences"]).measures
    median = measures["median_circular_variance"]
    assert median.value == pytest.approx(1 - np.median(depth) / 2, abs=1e-4)
    assert median.value - 0.03 < median.low < 1 - 0.6**2 / 2 < median.high < median.value + 0.03
    assert measures["cardinal_share"].value == 0.75


@pytest.fixture(scope="module")
def smooth():
    data = responses(blurred(48, 2.5))
    analysis = analyze_v1(data)
    return analysis, compare(data, against=["ring", "miller"], analysis=analysis)


def test_it_is_set_beside_animals_models_and_noise(smooth):
    analysis, comparison = smooth
    table = comparison.tables["singularity_density"]
    assert set(table["beside"]) == {"ferret", "macaque", "ring", "miller", "blurred-noise"}
    assert table["value"][0] == analysis.measures["singularity_density"].value
    assert table["mean"][-1] == pytest.approx(BLURRED_NOISE, rel=0.1)
    said = " ".join(comparison.settings["findings"])
    assert "pinwheels per squared half distance, beside 0.12 in one ferret map" in said
    assert "median circular variance is 0.60 (macaque 0.605)" in said


def test_no_model_fits_a_map_that_one_orientation_dominates():
    """As in an untrained network's, where the pixels favor one."""
    field = blurred(48, 1.5)
    result = compare(responses(field / field.std() + 0.7), against=["ring", "blurred-noise"])
    assert "can be said to fit, as its orientation bias" in result.settings["findings"][0]
    assert set(result.tables["ranking"]["verdict"]) <= {"undecided", "ruled out"}


def test_a_periodic_map_needs_no_such_table():
    result = compare(simulate("ring", size=64), against="ring")
    assert set(result.tables) == {"ranking", "scorecard", "animals"}


def of_network(result, name="net", **options):
    suffixes = "".join(f" ({key})" for key in ("unpooled", "untrained") if key in options)
    source = {"name": name + suffixes, "parameters": options, "seed": None}
    source |= {} if "untrained" in options else {"weights_sha256": name}
    return replace(result, file=f"{name}{suffixes}.h5", sheet="stem", source=source)


def test_a_networks_report_opens_with_its_map_its_learning_and_its_likeness(smooth):
    analysis, comparison = smooth
    noise = analyze_v1(responses(blurred(48, 0), depth=0.1))
    trained = [of_network(analysis), of_network(comparison)]

    def opening(*results):
        return findings(Received.sort(results))[0]

    said = opening(of_network(noise, untrained=True), *trained)
    assert said.startswith("net.h5 stem has a smooth orientation map")
    gain = np.subtract(*(one.measures["orientation_smoothness"].value for one in (analysis, noise)))
    assert f"so {gain:.2f} (" in said and "variance from 0.95 to 0.60" in said
    assert comparison.settings["findings"][0] in said and "ferret" in said

    received = Received.sort([of_network(noise, untrained=True), *trained])
    picture, *sentences = outline(received, title=None, alerts=()).sections[0].blocks
    has_map, learned, resembles = (block.text for block in sentences)
    assert len(picture.panels) == 2 and has_map.startswith("net.h5 stem has a smooth")
    assert f"so {gain:.2f} (" in learned and comparison.tables["ranking"]["model"][0] in resembles

    pooling_alone = [of_network(analysis, untrained=True), of_network(noise, unpooled=True)]
    said = opening(*trained, *pooling_alone, of_network(noise, unpooled=True, untrained=True))
    assert said.count("none of it is shown to be learned") == 2 and "Before pooling" in said

    for wrong in (
        of_network(noise, "other", untrained=True),
        of_network(noise, untrained=True, size=9),
    ):
        assert "needs the untrained control" in opening(*trained, wrong)
    said = opening(of_network(noise), of_network(comparison))
    assert "has no orientation map" in said and comparison.settings["findings"][0] not in said
