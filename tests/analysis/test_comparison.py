from dataclasses import replace

import numpy as np
import pytest
from measured_maps import blurred, power_law, white
from rankings import by_model
from scipy import ndimage

from cortexmap.analysis.comparison import (
    Ensemble,
    compare,
    load_references,
)
from cortexmap.analysis.v1 import signature
from cortexmap.core import CortexmapError, FeatureMap, Responses, Result, Sheet
from cortexmap.models import simulate


@pytest.fixture(scope="module")
def references():
    return load_references()


@pytest.fixture(scope="module")
def patterns():
    return load_references(["ring", "rojer-schwartz", "swindale"])


def part(features, rows, columns, **sheet):
    fields = {name: values[rows, columns] for name, values in features.fields.items()}
    return FeatureMap(Sheet.grid(next(iter(fields.values())).shape, **sheet), fields)


def test_curl_rules_out_rojer_schwartz(patterns):
    result = compare(simulate("ring", size=96), against=patterns)
    assert by_model(result, "ruled_out_by")["rojer-schwartz"].startswith("curl_share")
    assert "rojer-schwartz (z = +" in " ".join(result.settings["findings"])
    assert list(result.maps)[:2] == ["subject|orientation", "ring|orientation"]
    assert len({preview.values.shape for preview in result.maps.values()}) == 1
    assert Result.from_record(result.to_record()).tables["scorecard"]["p"].min() < 1e-4


def test_origin_units_and_resolution_do_not_change_the_verdict(patterns):
    grown = simulate("swindale", size=64, seed=1)
    original = compare(grown, against=patterns)
    flipped = part(grown, np.s_[::-1], np.s_[:], origin="upper", pixel_size=0.02)
    assert by_model(compare(flipped, against=patterns), "score") == pytest.approx(
        by_model(original, "score")
    )
    polar, dominance = (
        ndimage.zoom(values, 4, mode="grid-wrap", grid_mode=True)
        for values in (grown.polar(), grown.fields["ocular_dominance"])
    )
    disc = np.hypot(*np.mgrid[-128:128, -128:128]) < 135
    fine = FeatureMap.from_polar(
        Sheet.grid(disc.shape, mask=disc), polar, ocular_dominance=dominance
    )
    verdicts = by_model(compare(fine, against=patterns), "verdict")
    assert next(iter(verdicts)) == "swindale"
    assert verdicts["swindale"] != "ruled out"


@pytest.mark.parametrize(
    "options", [{"coupling": 0}, {"coupling": -3}, {"od_spacing": 16}], ids=str
)
def test_a_model_is_recognized_away_from_its_defaults(options, references):
    result = compare(simulate("swindale", seed=4, **options), against=references)
    assert result.tables["ranking"]["model"][0] == "swindale"
    assert by_model(result, "verdict")["swindale"] != "ruled out"


@pytest.mark.parametrize("name", ["ring", "swindale"])
def test_measuring_a_map_does_not_rule_out_its_model(name, patterns):
    polar, rng = simulate(name, size=128, seed=5).polar(), np.random.default_rng(5)
    for measured in (
        ndimage.gaussian_filter(polar, 1.5),
        polar * np.exp(0.5 * power_law(rng, 128, 4).real),
        polar / np.sqrt(np.abs(polar)),
        polar + 0.5 * blurred(rng, 128, 1),
        polar + 0.3 * power_law(rng, 128, 3),
    ):
        result = compare(FeatureMap.from_polar(Sheet.grid(polar.shape), measured), against=patterns)
        assert by_model(result, "verdict")[name] != "ruled out"
        assert by_model(result, "verdict")["rojer-schwartz"] == "ruled out"


def test_the_scale_of_selectivity_rules_nothing_out(patterns):
    grown = simulate("ring", size=96)
    steep = replace(grown, fields=grown.fields | {"selectivity": grown.fields["selectivity"] ** 4})
    result = compare(steep, against=patterns)
    card = result.tables["scorecard"]
    assert card["z"][card["measure"] == "selectivity_saturation"].max() < -4
    assert by_model(result, "verdict")["ring"] != "ruled out"


def test_a_model_gains_nothing_by_lacking_a_field():
    maps = [simulate("rojer-schwartz", size=96, seed=seed) for seed in range(1, 33)]

    def only(*names):
        kept = (FeatureMap(one.sheet, {name: one.fields[name] for name in names}) for one in maps)
        return Ensemble.of(names[0], kept)

    rivals = [Ensemble.of("both", maps), only("orientation"), only("ocular_dominance")]
    result = compare(simulate("rojer-schwartz", size=96, od_noise="independent"), against=rivals)
    assert by_model(result, "verdict")["both"] == "ruled out"
    assert by_model(result, "verdict")["orientation"] != "ruled out"
    assert result.tables["ranking"]["model"][-1] == "ocular_dominance"
    assert by_model(result, "verdict")["ocular_dominance"] == "undecided"
    assert (
        abs(by_model(result, "log_odds")["both"] - by_model(result, "log_odds")["orientation"]) < 3
    )
    assert "no model that fits has ocular dominance" in result.settings["findings"][0]


def test_noisy_scattered_units_are_compared_denoised(patterns):
    rng = np.random.default_rng(0)
    y, x = rng.uniform(0, 96, (2, 60_000))
    polar = ndimage.map_coordinates(simulate("ring", size=96).polar(), [y, x], mode="grid-wrap")
    angles = (np.angle(polar, deg=True) / 2 + rng.normal(0, 25, x.size)) % 180
    result = compare(FeatureMap(Sheet.scattered(x, y), {"orientation": angles}), against=patterns)
    assert by_model(result, "verdict")["ring"] != "ruled out"
    assert by_model(result, "verdict")["rojer-schwartz"] == "ruled out"
    assert any("denoised" in note for note in result.notes)


def test_small_coarse_sheets_seldom_rule_out_their_own_model():
    own = load_references("swindale")
    grown = simulate("swindale", size=192)
    corners = [(row, column) for row in range(0, 192, 48) for column in range(0, 192, 48)]
    sheets = (part(grown, np.s_[y : y + 48 : 2], np.s_[x : x + 28 : 2]) for y, x in corners)
    results = [compare(sheet, against=own) for sheet in sheets]
    assert sum(by_model(one, "verdict")["swindale"] == "ruled out" for one in results) <= 1
    assert "can decide little" in results[0].settings["findings"][0]


def test_responses_are_compared_on_gradient_angles_too(references):
    grown = part(simulate("ring", size=64), np.s_[::2], np.s_[:32:2])
    octaves = simulate("ring", size=64, seed=1).polar().real[::2, :32:2].ravel()
    angle, frequency = (a.ravel() for a in np.meshgrid(np.arange(0, 180, 22.5), np.arange(-3.0, 4)))
    tuning = np.cos(np.radians(2 * (angle[:, None] - grown.fields["orientation"].ravel())))
    values = (1.2 + tuning) * np.exp(-((frequency[:, None] - octaves / octaves.std()) ** 2) / 4)
    stimuli = {"orientation": angle, "spatial_frequency": 2**frequency}
    result = compare(Responses(grown.sheet, values, stimuli), against=references)
    card = result.tables["scorecard"]
    assert set(card["ensemble"][card["measure"] == "sf_crossing_angle"]) == {"som", "elastic-net"}
    assert "selectivity_saturation" not in card["measure"]
    assert by_model(result, "verdict")["ring"] != "ruled out"
    assert any("miller-od" in note for note in result.notes)


def test_no_model_fits_stripes_or_noise(patterns):
    y, x = np.mgrid[:64, :64]
    stripes = FeatureMap(Sheet.grid(x.shape), {"orientation": (11.0 * x + 3 * y) % 180})
    assert compare(stripes, against=patterns).settings["findings"][0].startswith("None of the 3")
    noise = replace(
        stripes, fields={"orientation": np.random.default_rng(0).uniform(0, 180, x.shape)}
    )
    result = compare(noise, against=patterns)
    assert set(by_model(result, "verdict").values()) <= {"ruled out", "undecided"}
    assert "noise" in result.settings["findings"][0]


def test_a_fit_that_blurred_noise_shares_is_called_weak(references):
    against = load_references(["miller", "ring"])
    white = np.random.default_rng(0).normal(size=(2, 96, 96))
    angles = np.degrees(np.arctan2(*ndimage.gaussian_filter(white, (0, 3, 3)))) / 2 % 180
    smooth = compare(FeatureMap(Sheet.grid((96, 96)), {"orientation": angles}), against=against)
    assert by_model(smooth, "verdict")["miller"] != "ruled out"
    among_all = compare(
        FeatureMap(Sheet.grid((96, 96)), {"orientation": angles}), against=references
    )
    assert by_model(among_all, "verdict")["blurred-noise"] != "ruled out"
    assert among_all.settings["findings"][0].startswith("Blurred noise fits")
    assert "weak support: blurred noise" in smooth.settings["findings"][0]
    periodic = compare(simulate("ring", size=96), against=against)
    assert "weak" not in periodic.settings["findings"][0]


def test_a_new_statistic_enters_the_scorecard(monkeypatch):
    added = signature.Statistic("bias", ("orientation",), lambda one: abs(one.polar.mean()))
    monkeypatch.setattr(signature, "STATISTICS", [*signature.STATISTICS, added])
    card = compare(simulate("ring", size=48), against="ring").tables["scorecard"]
    assert "bias" in card["measure"]


@pytest.mark.parametrize(
    "fields",
    [
        {"orientation": np.full((20, 20), 30.0)},
        {"orientation": np.full((20, 20), np.nan)},
        {"orientation": np.array([[10.0]])},
        {"orientation": np.arange(60.0)[None] * 9 % 180},
        {"color": np.arange(400.0).reshape(20, 20)},
    ],
)
def test_a_sheet_that_cannot_be_compared_is_refused(fields, patterns):
    with pytest.raises(CortexmapError):
        compare(FeatureMap(Sheet.grid(next(iter(fields.values())).shape), fields), against=patterns)


def test_a_constant_field_is_left_out_and_rules_nothing_out():
    grown = simulate("swindale", size=64)
    flat = replace(grown, fields=grown.fields | {"ocular_dominance": np.zeros((64, 64))})
    result = compare(flat, against="swindale")
    assert by_model(result, "verdict") == {"swindale": "fits"}
    assert "Fields left out of the comparison: ocular_dominance." in result.notes


def test_the_turning_of_a_learned_map_rules_out_filtered_noise(patterns):
    learned = load_references("som").ensembles[0].members[0].features
    card = compare(learned, against=patterns).tables["scorecard"]
    (p,) = card["p"][(card["ensemble"] == "ring") & (card["measure"] == "turning_spread")]
    assert p < 0.01


@pytest.mark.parametrize("name", ["ring", "swindale", "rojer-schwartz"])
def test_binned_or_smoothed_angles_do_not_rule_out_their_model(name, patterns):
    grown = simulate(name, size=128, seed=6)
    smoothed = ndimage.gaussian_filter(grown.encoded("orientation", weighted=False), 1.5)
    for angles in grown.fields["orientation"] // 22.5 * 22.5, np.angle(smoothed, deg=True) / 2:
        result = compare(FeatureMap(grown.sheet, {"orientation": angles % 180}), against=patterns)
        assert by_model(result, "verdict")[name] != "ruled out"


def test_white_noise_on_a_coarse_map_leaves_its_unit_of_length_and_its_model():
    grown, against = simulate("miller", size=32, seed=7), load_references("miller")
    polar, half = grown.polar(), compare(grown, against=against).measures["half_distance"].value
    for rng in np.random.default_rng(7).spawn(3):
        noisy = FeatureMap.from_polar(grown.sheet, polar + polar.std() / 2 * white(rng, (32, 32)))
        result = compare(noisy, against=against)
        assert result.measures["half_distance"].value == pytest.approx(half, rel=0.2)
        assert by_model(result, "verdict")["miller"] != "ruled out"
