"""Labels from `extract` to a report, which pools seeds and nothing else."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import torch

from cortexmap import Measure, Result, UsageError, read, write_report
from cortexmap.networks.devices import seeded
from cortexmap.report.conditions import conditions_of
from cortexmap.report.contents import Received, group_runs
from cortexmap.report.outline import _training
from cortexmap.report.series import _colors, _curve, series

FACTORY = """
import torch
def build():
    return torch.nn.Sequential(torch.nn.Conv2d(3, 36, 3), torch.nn.ReLU())
"""
QUICK = "--size 16 --layers 1 --orientations 4 --frequencies 1 --phases 1 --no-color"


def result(value, *, parameters=None, name=None, **labels):
    source = {"labels": {key: str(item) for key, item in labels.items()}}
    return Result(
        kind="v1",
        file=name or f"{value}.h5",
        sheet="layer1",
        source=source | {"parameters": parameters or {}},
        measures={"smoothness": Measure(value=value, chance=0.5)},
    )


@pytest.fixture
def runs():
    return [
        result(step / 100 + seed + offset, objective=objective, seed=seed, step=step)
        for objective, offset in (("a", 0), ("b", 10))
        for step in (1000, 200)
        for seed in (0, 1)
    ]


def test_seeds_are_pooled_along_the_steps_in_order(runs):
    first, second = conditions_of([*runs, runs[0]])
    assert (first.name, second.name, first.end) == ("a", "b", "step 1000, 2 seeds")
    curve = _curve(second, "smoothness", "step", (0, 0))
    expected = [[200, 1000], [12.5, 20.5], [12, 20], [13, 21], [0.5, 0.5]]
    np.testing.assert_allclose(list(curve.values()), expected)
    assert [len(group) for group in group_runs(runs).values()] == [2, 2]


def test_only_repeats_are_pooled():
    recipes = [{"recipe": {"strength": strength}} for strength in (1, 10)]
    stronger = [result(seed, seed=seed, parameters=recipes[seed]) for seed in (0, 1)]
    assert [one.name for one in conditions_of(stronger)] == ["strength 1", "strength 10"]
    namesakes = [result(value, objective="a", seed=0, name=f"{value}/x.h5") for value in (1, 2)]
    assert len({one.name for one in conditions_of(namesakes)}) == 2
    assert [
        one.name for one in conditions_of([result(1, step="early"), result(2, step="late")])
    ] == [
        "early",
        "late",
    ]


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"call": {"options": {"threshold": 4}, "topics": None}}, "a, threshold 4"),
        ({"robustness": {"epsilon": 2}}, "a, epsilon 2"),
        ({"activity_wiring": {"stimuli": "floc"}}, "a, stimuli floc"),
    ],
)
def test_another_analysis_is_another_condition(runs, settings, name):
    other = replace(runs[1], settings=settings)
    assert [one.name for one in conditions_of([runs[0], other])] == ["a", name]


def test_what_an_analysis_found_parts_no_seeds(runs):
    found = [{"robustness": {"epsilon": 2, "largest_perturbation": size}} for size in (1.9, 2)]
    assert len(conditions_of([replace(runs[i], settings=found[i]) for i in (0, 1)])) == 1


def test_a_row_joins_no_two_recipes():
    weak, strong = (
        result(strength, objective="a", seed=0, parameters={"recipe": {"strength": strength}})
        for strength in (1, 10)
    )
    names = [one.name for one in conditions_of([replace(weak, kind="it"), strong])]
    assert names == ["a, strength 1", "a, strength 10"]


def test_every_line_has_its_own_color():
    assert all(len(set(_colors(count))) >= count for count in (3, 9, 40))


def test_namesakes_in_two_folders_are_two_training_curves(monkeypatch):
    monkeypatch.setitem(_training.__globals__, "curve_panel", lambda _, lines: list(lines))
    epochs = [{"file": file, "epoch": 1, "train_loss": 0.5} for file in ("a/net", "b/net")]
    assert _training(epochs)[0].panels == [["a/net", "b/net"]]


def test_a_label_may_be_longer_than_a_file_name(command):
    line = f"extract --label seed=1,2 note={'x' * 300}"
    assert "2 values for 1" in command(line, status=2).stderr


def test_chosen_measures_make_one_table_and_one_figure(runs, tmp_path):
    epochs = [
        {"kind": "epoch", "file": "w", "val_accuracy": run.measures["smoothness"].value / 100}
        | {"source": run.source}
        for run in runs[:4]
    ]
    records = [*runs, *epochs, result(3.0, objective="<b>fixed")]
    table, picture = series(Received.sort(records), ["val_accuracy", "smoothness"])
    assert [[text.split("\n")[0] for text in row] for row in table.rows] == [
        ["a", "0.105 ± 0.00707", "10.5 ± 0.707"],
        ["b", "–", "20.5 ± 0.707"],
        ["<b>fixed", "–", "3"],
    ]
    assert len(picture.panels) == 3
    page = write_report(records, tmp_path / "a.html", measures="smoothness").read_text()
    assert "&lt;b&gt;fixed" in page and "<b>fixed" not in page
    with pytest.raises(UsageError, match="Nearest: smoothness"):
        write_report(records, tmp_path / "b.html", measures="smoothnes")


def test_labels_travel_from_many_checkpoints_to_a_csv(command, tmp_path):
    (tmp_path / "series_net.py").write_text(FACTORY)
    for step in 1000, 200:
        with seeded(step):
            model = torch.nn.Sequential(torch.nn.Conv2d(3, 36, 3))
        torch.save(model.state_dict(), tmp_path / f"at_{step}.pt")
    line = (
        "extract --weights at_1000.pt at_200.pt python:series_net.py:build -o out "
        f"--label step={{number}} rate=0.10 note==A1,b --label seed=3,4 {QUICK}"
    )
    written = command(line)
    labels = {"step": "200", "rate": "0.10", "note": "=A1,b", "seed": "4"}
    assert read(tmp_path / "out/at_200-gratings.h5").provenance.labels == labels
    design = {"orientations": 4, "frequencies": 1, "phases": 1, "color": False}
    parameters = written.records[0]["source"]["parameters"]
    assert design.items() <= parameters.items() and "contrast" not in parameters
    analyzed = command("analyze v1 --topics preferences", stdin=written.stdout)
    assert Result.from_record(analyzed.records[1]).to_dataframe()["label_rate"].iloc[0] == "0.10"
    command("report -o all.csv", stdin=analyzed.stdout)
    *_, last = csv.DictReader((tmp_path / "all.csv").read_text().splitlines())
    assert [last[f"label_{name}"] for name in labels] == ["200", "'0.10", "'=A1,b", "4"]

    assert "exists" in command(line, status=1).stderr
    (tmp_path / "out/at_200-gratings.h5").unlink()
    kept = (tmp_path / "out/at_1000-gratings.h5").stat().st_mtime_ns
    assert len(command(f"{line} --resume").records) == 2
    assert (tmp_path / "out/at_1000-gratings.h5").stat().st_mtime_ns == kept
    assert "exists" in command(f"{line} --resume --contrast 0.5", status=1).stderr
    assert "3 values for 2" in command(f"{line} --label seed=5", status=2).stderr
    assert "does not exist" in command("extract --weights at_200.pt at_20.pt", status=1).stderr
