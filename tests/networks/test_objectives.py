"""One trainer for every objective: each does its work, resumes, and leaves whole files."""

import socket

import numpy as np
import pytest
import torch
from striped_images import write_stripes

from cortexmap import (
    Recipe,
    RelativeLoss,
    UsageError,
    analyze_wiring,
    load_network,
    load_trained,
    record_responses,
    train,
)
from cortexmap.networks.tdann import AREAS, TDANN
from cortexmap.networks.training.objectives import tdann
from cortexmap.stimuli.gratings import gratings

SMALL = {"widths": "9,9,9,9", "image_size": 17, "epochs": 2}
SPATIAL = ["topoloss", "tdann", "all-tnn"]


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    return write_stripes(tmp_path_factory.mktemp("stripes"), per_class=9)


@pytest.fixture(autouse=True)
def few_gratings(monkeypatch):
    few = gratings(17, orientations=4, frequencies=2, phases=2)
    monkeypatch.setattr(tdann, "gratings", lambda size: few)
    return few


def run(folder, output, objective, changes=None, **options):
    recipe = Recipe.of(objective=objective, **SMALL | (changes or {}))
    return train(folder, output, recipe=recipe, device="cpu", precision="float32", **options)


def same_weights(first, second):
    one, other = load_trained(first).state_dict(), load_trained(second).state_dict()
    return all(torch.equal(one[name], other[name]) for name in one)


@pytest.mark.parametrize("objective", SPATIAL)
def test_the_spatial_loss_falls_only_where_it_counts(stripes, tmp_path, objective):
    last = [
        run(stripes, tmp_path / str(strength), objective, {"strength": strength, "epochs": 10})
        for strength in (0, 30)
    ]
    free, pressed = (done.epochs[-1]["spatial_loss"] for done in last)
    assert pressed < 0.9 * free


@pytest.mark.parametrize(("objective", "stop"), [*((name, 2) for name in SPATIAL), ("tdann", 4)])
def test_an_interrupted_run_ends_as_an_unbroken_one(stripes, tmp_path, objective, stop):
    # An epoch is one step here. For tdann, the first two are those of the task-only network.
    whole = run(stripes, tmp_path / "whole", objective, keep_every=1)
    calls = []

    def count(done, total):
        calls.append(done)
        if len(calls) == stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(stripes, tmp_path / "broken", objective, keep_every=1, progress=count)
    run(stripes, tmp_path / "broken", objective, keep_every=1, progress=count)
    assert len(calls) == 1 + 2 * (1 + (objective == "tdann"))
    assert same_weights(whole.path, tmp_path / "broken")
    assert same_weights(tmp_path / "whole-epoch1", tmp_path / "broken-epoch1")
    assert not same_weights(whole.path, tmp_path / "whole-epoch1")
    assert len(list(tmp_path.iterdir())) == 4


def test_tdann_swaps_its_positions_and_its_weights_carry_them(stripes, tmp_path, few_gratings):
    guide = run(stripes, tmp_path / "none", "none").path
    path = run(stripes, tmp_path / "net", "tdann", swap_by=guide).path
    model, name = load_trained(path), "layer2.0"
    start, swapped = TDANN(model.config).positions[name], model.positions[name]
    assert sorted(start.tolist()) == sorted(swapped.tolist())
    np.testing.assert_array_equal(load_network(path).sheets[name].x, swapped[:, 0])

    np.savez(tmp_path / f"{name}.npz", name=name, coordinates=swapped.numpy())
    tuned = load_network(guide, positions=tmp_path / f"{name}.npz")
    tuning = torch.from_numpy(record_responses(tuned, few_gratings)[name].values)
    before, after = (
        RelativeLoss(places / AREAS[name].scale, 99)(tuning, torch.arange(len(places)))
        for places in (start, swapped)
    )
    assert after < before - 0.1

    wiring = analyze_wiring(load_network(path, layers="layer1.0,layer1.1"), few_gratings, count=2)
    assert wiring.measures["weight_length"].value > 0

    tuned_on = run(stripes, tmp_path / "more", "tdann", seed=1, start_from=path).path
    assert torch.equal(load_trained(tuned_on).positions[name], swapped)


def test_all_tnn_lies_on_the_sheet_of_its_loss(stripes, tmp_path, few_gratings):
    path = run(stripes, tmp_path / "net", "all-tnn", {"epochs": 30, "strength": 100}).path
    responses = record_responses(load_network(path, layers="layer1"), few_gratings)["layer1"]
    assert responses.sheet.shape == (12, 12)
    tile = responses.values.reshape(-1, 12, 12)[:, 3:6, 3:6].reshape(-1, 9)
    correlations = np.corrcoef(tile.T)
    assert correlations[4, [1, 3, 5, 7]].mean() > correlations[[0, 2], [8, 6]].mean() + 0.2


def test_a_kept_epoch_replaces_no_other_file_and_has_its_own_range(stripes, tmp_path):
    (tmp_path / "net-epoch2.st").write_text("mine")
    with pytest.raises(UsageError, match=r"net-epoch2\.st exists"):
        run(stripes, tmp_path / "net.st", "llcnn", {"epochs": 3}, keep_every=2)
    done = run(stripes, tmp_path / "net.st", "llcnn", {"epochs": 3}, keep_every=2, force=True)
    kept = load_network(tmp_path / "net-epoch2.st")
    assert kept.parameters["range"] == done.epochs[1]["range"] != done.epochs[2]["range"]
    assert kept.labels == {"objective": "llcnn", "seed": "0", "step": "2", "epoch": "2"}
    assert kept.labels == done.epochs[1]["source"]["labels"]


def test_options_of_another_objective_are_refused(stripes, tmp_path):
    assert Recipe(kernel="none") == Recipe(objective="none")
    for options in {"kernel": "mean"}, {"stem_side": 8}, {"shrink": 2}:
        with pytest.raises(UsageError, match="not for the objective tdann"):
            Recipe.of(objective="tdann", **options)
    with pytest.raises(UsageError, match="`strength=` is not for the objective llcnn"):
        Recipe(strength=1)
    pooled = run(stripes, tmp_path / "pooled", "llcnn").path
    with pytest.raises(UsageError, match="has the kernel gaussian"):
        run(stripes, tmp_path / "net", "tdann", swap_by=pooled)
    with pytest.raises(UsageError, match="only one is locally connected"):
        run(stripes, tmp_path / "net", "all-tnn", start_from=pooled)


def test_two_ranks_keep_one_network_under_every_spatial_loss(stripes, tmp_path, shell):
    (tmp_path / "ranks.py").write_text(f"""
import torch
from cortexmap import Recipe
from cortexmap.networks.devices import join_ranks
from cortexmap.networks.training.dataset import read_image_set
from cortexmap.networks.training.trainer import Trainer
with join_ranks("cpu") as ranks:
    for objective in {SPATIAL}:
        recipe = Recipe.of(objective=objective, **{SMALL})
        trainer = Trainer(read_image_set({str(stripes)!r}), recipe, ranks, 0, torch.float32, 0)
        for epoch in range(2):
            assert 0 < trainer.epoch(epoch, lambda *_: None)["spatial_loss"] < 8
        for weight in trainer.network.parameters():
            assert torch.equal(ranks.sum(weight.detach()), 2 * weight)
""")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    ranks = f"MASTER_ADDR=127.0.0.1 MASTER_PORT={port} WORLD_SIZE=2"
    one = "RANK={0} LOCAL_RANK={0} python ranks.py"
    shell(f"export {ranks}; {one.format(1)} & {one.format(0)} && wait $!")
