import runpy
import sys
from dataclasses import replace

import numpy as np
import pytest
from measured_maps import blurred, power_law
from scipy import ndimage

from cortexmap.analysis.comparison import (
    Ensemble,
    compare,
    load_references,
    sampling,
)
from cortexmap.analysis.comparison.animals import against_animals, animal_figures
from cortexmap.analysis.comparison.frame import Frame
from cortexmap.analysis.comparison.references import (
    described,
    grow,
    model_ensembles,
    read_bank,
    variants,
    write_bank,
)
from cortexmap.analysis.comparison.scoring import place
from cortexmap.analysis.v1 import signature
from cortexmap.core import CortexmapError, FeatureMap, Measure, Responses, Result, Sheet, UsageError
from cortexmap.core.stats import holm
from cortexmap.io import read
from cortexmap.models import MODELS, configure, simulate

REGROW = "Run: python -m cortexmap.analysis.comparison data/model_maps/MODEL.npz"


@pytest.fixture(scope="module")
def references():
    return load_references()


@pytest.fixture(scope="module")
def patterns():
    return load_references(["ring", "rojer-schwartz", "swindale"])


def by_model(result, column):
    ranking = result.tables["ranking"]
    return dict(zip(ranking["model"].tolist(), ranking[column].tolist(), strict=True))


def part(features, rows, columns, **sheet):
    fields = {name: values[rows, columns] for name, values in features.fields.items()}
    return FeatureMap(Sheet.grid(next(iter(fields.values())).shape, **sheet), fields)


def test_the_bank_was_grown_with_todays_models_and_defaults():
    stored = [(one.name, one.parameters) for one in model_ensembles()]
    current = [(name, described(model)) for name in MODELS for model in variants(name)]
    assert stored == current, REGROW


@pytest.mark.parametrize("name", MODELS)
def test_a_fresh_map_is_ranked_with_its_own_model(name, references):
    quicker = {"size": 56, "density": 32, "steps": 6000} if name == "gcal" else {}
    features = simulate(name, seed=3, **quicker)
    result = compare(features, against=references, analysis=Result(kind="v1"))
    assert by_model(result, "verdict")[name] != "ruled out", REGROW
    # Chaotic runs differ between processors, and about one map in fifty is ranked second.
    assert list(by_model(result, "score")).index(name) <= name.startswith("som"), REGROW
    if "orientation" in configure(name).features():
        assert "ruled out" in by_model(result, "verdict").values()


def test_the_bank_keeps_maps_to_a_byte(tmp_path):
    grown = grow(configure("rojer-schwartz", size=64), 2)
    write_bank([grown], tmp_path / "bank.npz")
    (stored,) = read_bank(tmp_path / "bank.npz")
    assert stored.parameters["size"] == 64
    for before, after in zip(grown.members, stored.members, strict=True):
        assert after.half_distances == before.half_distances
        for name, values in before.features.fields.items():
            assert np.abs(after.features.fields[name] - values).max() <= np.ptp(values) / 500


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


def test_further_maps_of_one_shape_reuse_the_samples_and_get_the_same_answer(monkeypatch):
    against, sampled = load_references("ring"), []
    first, second = (simulate("ring", size=128, seed=seed) for seed in (1, 2))
    windows = Frame.ensemble_windows
    monkeypatch.setattr(
        Frame, "ensemble_windows", lambda *a, **k: sampled.append(1) or windows(*a, **k)
    )
    monkeypatch.setattr(sampling, "_kept", {})
    alone = compare(second, against=against).to_record()
    monkeypatch.setattr(sampling, "_kept", {})
    compare(first, against=against)
    assert sampled
    sampled.clear()
    assert compare(second, against=against).to_record() == alone
    assert not sampled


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


def test_an_unusable_ensemble_costs_only_itself():
    subject = simulate("ring", size=64)
    small = Ensemble.of("small", [simulate("ring", size=24, seed=1)])
    result = compare(subject, against=["ring", small, Ensemble.of("same", [subject])])
    assert by_model(result, "score") == by_model(compare(subject, against="ring"), "score")
    assert sum(note.startswith("Not compared: ") for note in result.notes) == 2
    assert result.settings["findings"][0].endswith("Too few maps to judge: small, same.")
    with pytest.raises(CortexmapError, match="has orientation, and the maps of miller-od do not"):
        compare(subject, against="miller-od")


def test_the_documented_command_grows_a_bank(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["comparison", str(tmp_path / "ring.npz"), "--maps", "2"])
    monkeypatch.delitem(sys.modules, "cortexmap.analysis.comparison.__main__", raising=False)
    runpy.run_module("cortexmap.analysis.comparison", run_name="__main__")
    assert [(one.name, len(one.members)) for one in read_bank(tmp_path / "ring.npz")] == [
        ("ring", 2)
    ]


def test_twin_ensembles_cannot_be_told_apart():
    twins = [
        Ensemble.of(name, (simulate("ring", size=48, seed=seed) for seed in seeds))
        for name, seeds in (("a", range(1, 13)), ("b", range(13, 25)))
    ]
    result = compare(simulate("ring", size=48), against=twins)
    assert set(by_model(result, "verdict").values()) == {"cannot tell apart"}


def test_one_large_map_is_an_ensemble_and_one_small_map_is_not():
    subject = simulate("ring", size=96)
    large = Ensemble.of("large", [simulate("ring", size=192, seed=1)])
    used = compare(subject, against=[large]).settings["comparison"]["ensembles"]["large"]
    assert used["independent_windows"] >= 8
    with pytest.raises(CortexmapError, match="Simulate 8 or more"):
        compare(subject, against=[Ensemble.of("small", [simulate("ring", size=32, seed=1)])])
    with pytest.raises(CortexmapError, match="only the subject itself"):
        compare(subject, against=[Ensemble.of("same", [subject])])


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


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(UsageError, match=r"'swindle'.*swindale.*ferret"):
        load_references(["swindle"])


def test_members_are_ruled_out_as_often_as_alpha_says():
    rng = np.random.default_rng(0)
    options = {"independent": 12, "floors": 0, "rooted": False, "tested": True}
    places = [place(one[0], one[1:], **options) for one in rng.normal(size=(2000, 13, 6))]
    assert np.mean([one.p.min() < 0.05 for one in places]) == pytest.approx(0.05, abs=0.015)


def test_a_measure_that_repeats_another_adds_little_to_the_score():
    samples = np.random.default_rng(0).normal(size=(500, 2))
    options = {"independent": 500, "floors": 0, "rooted": False, "tested": True}
    apart, twice = (place(np.full(2, 3.0), one, **options) for one in (samples, samples[:, [0, 0]]))
    assert twice.score == pytest.approx(apart.score / np.sqrt(2), rel=0.1)


def test_holm():
    corrected = holm(np.array([0.04, np.nan, 0.01, 0.03]))
    assert corrected == pytest.approx([0.06, np.nan, 0.03, 0.06], nan_ok=True)


def analysis(sheet="cortex", kind="v1", length_unit="mm", **values):
    measures = {name: Measure(value=value) for name, value in values.items()}
    return Result(kind=kind, sheet=sheet, length_unit=length_unit, measures=measures)


def test_one_map_is_judged_by_the_scatter_of_its_area():
    def z(area, **more):
        found = analysis(
            pinwheel_density=4.2, pinwheel_count=4.2 * area, column_spacing=0.7, **more
        )
        table = against_animals(found, ["ferret"]).tables["animals"]
        return dict(zip(table["measure"], table["z"], strict=True))

    assert z(12.5)["pinwheel_density"] == pytest.approx(1.05 / 0.6, rel=0.02)
    assert z(1000)["pinwheel_density"] == pytest.approx(1.05 / 0.32)
    assert z(12.5)["column_spacing"] == pytest.approx(-2, abs=0.05)
    assert "column_spacing" not in z(12.5, length_unit="px")
    assert all(figure["source"] for figure in animal_figures())


def test_the_ferret_rules_out_rojer_schwartz_by_curl(real_data, references):
    ferret = read(real_data / "maps/smith2018_ferret/OP_MAP.mat").sheets["cortex"]
    result = compare(ferret, against=references)
    assert by_model(result, "ruled_out_by")["rojer-schwartz"].startswith("curl_share")
    animals = result.tables["animals"]
    (row,) = np.flatnonzero(
        (animals["species"] == "ferret") & (animals["measure"] == "pinwheel_density")
    )
    assert 0.5 < (animals["high"][row] - animals["mean"][row]) / 1.96 < 0.7


def test_the_ferrets_three_files_get_one_verdict(real_data, references):
    names = "OP_MAP.mat", "derived_fig2a.npz", "fig2a_polar_lossless.png"
    results = [
        compare(real_data / "maps/smith2018_ferret" / one, against=references) for one in names
    ]
    angles, *others = (by_model(one, "verdict") for one in results)
    assert others == [angles, angles]
