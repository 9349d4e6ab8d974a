import runpy
import sys

import numpy as np
import pytest
from rankings import by_model

from cortexmap.analysis.comparison import (
    Ensemble,
    compare,
    load_references,
    sampling,
)
from cortexmap.analysis.comparison.frame import Frame
from cortexmap.analysis.comparison.references import (
    described,
    grow,
    model_ensembles,
    read_bank,
    variants,
    write_bank,
)
from cortexmap.core import CortexmapError, Result, UsageError
from cortexmap.models import MODELS, configure, simulate

REGROW = "Run: python -m cortexmap.analysis.comparison data/model_maps/MODEL.npz"


@pytest.fixture(scope="module")
def references():
    return load_references()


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


def test_the_documented_command_grows_a_bank(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["comparison", str(tmp_path / "ring.npz"), "--maps", "2"])
    monkeypatch.delitem(sys.modules, "cortexmap.analysis.comparison.__main__", raising=False)
    runpy.run_module("cortexmap.analysis.comparison", run_name="__main__")
    assert [(one.name, len(one.members)) for one in read_bank(tmp_path / "ring.npz")] == [
        ("ring", 2)
    ]


def test_an_unusable_ensemble_costs_only_itself():
    subject = simulate("ring", size=64)
    small = Ensemble.of("small", [simulate("ring", size=24, seed=1)])
    result = compare(subject, against=["ring", small, Ensemble.of("same", [subject])])
    assert by_model(result, "score") == by_model(compare(subject, against="ring"), "score")
    assert sum(note.startswith("Not compared: ") for note in result.notes) == 2
    assert result.settings["findings"][0].endswith("Too few maps to judge: small, same.")
    with pytest.raises(CortexmapError, match="has orientation, and the maps of miller-od do not"):
        compare(subject, against="miller-od")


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


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(UsageError, match=r"'swindle'.*swindale.*ferret"):
        load_references(["swindle"])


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
