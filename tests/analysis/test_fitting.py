import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from cortexmap import CortexmapError, FeatureMap, Sheet, UsageError, fit, prepare_fit, simulate
from cortexmap.analysis.comparison import simulations
from cortexmap.analysis.comparison.forest import Forest
from cortexmap.models import MODELS, configure
from cortexmap.report import write_report


@pytest.fixture(scope="module")
def rings():
    return prepare_fit(configure("ring", size=96), runs=80)


def rows(result):
    table = result.tables["parameters"]
    return {row[0]: dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)}


@pytest.mark.parametrize("name", MODELS)
def test_a_plausible_range_holds_the_default_and_every_corner_is_allowed(name):
    model, ranges = configure(name), MODELS[name].ranges()
    assert ranges
    for parameter, plausible in ranges.items():
        assert plausible.low <= getattr(model, parameter) <= plausible.high
    for corner in np.ndindex((2,) * len(ranges)):
        model.at(dict(zip(ranges, corner, strict=True)))


def test_the_forest_finds_a_known_posterior():
    rng = np.random.default_rng(0)
    truth = rng.uniform(0, 1, (1, 600))
    summaries = np.stack([truth + rng.normal(0, 0.05, 600), rng.normal(size=(1, 600))], axis=-1)
    forest = Forest.train(summaries, truth, seed=0)
    assert forest.estimate(np.array([0.5, 0])) == pytest.approx([0.5, 0.402, 0.598], abs=0.04)
    assert forest.errors == pytest.approx([0.05], rel=0.2)
    assert 0.88 < forest.coverage < 0.99


def test_few_runs_still_cover_a_parameter_that_the_map_does_not_show():
    rng = np.random.default_rng(0)
    truth = (rng.permutation(40)[None] + 0.5) / 40
    forest = Forest.train(rng.normal(size=(1, 40, 3)), truth, seed=0, shares=True)
    assert forest.coverage >= 0.9
    assert forest.estimate(np.zeros(3))[1:].tolist() == [0, 1]


def test_the_two_states_of_a_run_do_not_give_each_other_away():
    rng = np.random.default_rng(0)
    summaries, truth = (np.tile(rng.random(shape), 2).T for shape in [(3, 200, 1), (200, 1)])
    forest = Forest.train(summaries, truth, seed=0)
    assert forest.errors.min() > 0.27


def test_planted_parameters_are_recovered_in_the_sheets_unit(rings):
    grown = simulate("ring", size=160, spacing=24, bandwidth=0.35, seed=1)
    result = fit(
        replace(grown, sheet=Sheet.grid((160, 160), pixel_size=0.02, length_unit="mm")), rings
    )
    spacing, bandwidth = rows(result).values()
    assert spacing["unit"] == "mm"
    assert spacing["determined"]
    assert spacing["low"] < 0.48 < spacing["high"]
    assert 0.1 < bandwidth["low"] < 0.35 < bandwidth["high"]
    assert result.tables["check"]["verdict"].tolist() == ["fits"]
    assert list(result.maps) == ["subject|orientation", "ring|orientation"]
    json.dumps(result.to_record(), allow_nan=False)


def test_a_wrong_model_is_told_so_in_a_report_that_gives_the_method(rings, tmp_path):
    result = fit(simulate("rojer-schwartz", size=160), rings)
    assert result.tables["check"]["verdict"].tolist() == ["ruled out"]
    write_report(result, tmp_path / "fit.md")
    page = (tmp_path / "fit.md").read_text().replace("\\", "")
    assert "differ from it in curl share" in page
    assert "Parameters were estimated from 80 runs of ring" in page


def test_blur_leaves_the_truth_in_the_interval(rings):
    polar = ndimage.gaussian_filter(simulate("ring", size=160).polar(), 1.5)
    found = rows(fit(FeatureMap.from_polar(Sheet.grid(polar.shape), polar), rings))
    assert found["bandwidth"]["low"] < 0.15 < found["bandwidth"]["high"]
    assert found["spacing"]["low"] < 16 < found["spacing"]["high"]


def test_what_the_map_cannot_show_is_undetermined():
    grown = simulate("swindale", size=48, coupling=0)
    angles = FeatureMap(grown.sheet, {"orientation": grown.fields["orientation"]})
    model = configure("swindale", size=48, coupling=0)
    result = fit(angles, model, parameters=["od-spacing"], runs=60)
    assert not rows(result)["od_spacing"]["determined"]
    assert "does not determine od_spacing" in result.settings["findings"][0]


def test_the_cost_is_stated_before_a_long_run(monkeypatch):
    monkeypatch.setattr(simulations, "_TIMED_FOR", 0)
    monkeypatch.setattr(simulations, "_LONG", 0)
    events = []
    options = {"announce": events.append, "progress": lambda done, total: events.append(done)}
    prepare_fit(configure("ring", size=32), runs=40, **options)
    assert events[0].startswith("40 runs of ring will take roughly")
    assert events[1:] == list(range(1, 41))


def test_a_slow_start_is_not_charged_to_every_run(monkeypatch):
    clock = iter([0, 5, 5, 6])
    monkeypatch.setattr(simulations, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    said = []
    prepare_fit(configure("ring", size=32), runs=40, announce=said.append)
    assert "roughly 40 s, and each map's check 16 s more" in said[0]


def test_wrong_calls_are_refused(rings):
    with pytest.raises(UsageError, match=r"'size'.*spacing, bandwidth"):
        prepare_fit("ring", parameters=["size"])
    with pytest.raises(UsageError, match="`runs=` is 3"):
        prepare_fit("ring", runs=3)
    with pytest.raises(UsageError, match="made already"):
        fit(simulate("ring", size=32), rings, seed=1)
    eyes = simulate("rojer-schwartz", size=64).fields["ocular_dominance"]
    with pytest.raises(CortexmapError, match="Fit another model"):
        fit(FeatureMap(Sheet.grid(eyes.shape), {"ocular_dominance": eyes}), rings)
