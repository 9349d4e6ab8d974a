import argparse
import json
import pickle
import sys
import tarfile
import types
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from small_networks import (
    resnet_outputs,
    resnet_weights,
    small_llcnn,
    write_noise_images,
    write_positions,
    write_tdann,
)

from cortexmap.core import CortexmapError, UsageError
from cortexmap.io.foreign.positions import read_positions
from cortexmap.networks.checkpoints import read_checkpoint
from cortexmap.networks.devices import running_on
from cortexmap.networks.extraction import record_responses
from cortexmap.networks.llcnn import save_llcnn
from cortexmap.networks.network import as_images
from cortexmap.networks.sources import describe_network, load_network
from cortexmap.stimuli.sets import image_folder

IMAGES = torch.rand(3, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("version", "factor"), [(None, 1.5), ("1\n", 1.5), ("2\n", 1)])
def test_tdann_units_keep_their_order_and_scale(tmp_path, version, factor):
    weights, folder = resnet_weights(), tmp_path / "positions"
    stored = write_positions(folder, "layer2.0", (16, 4, 4), side=36.75 / factor)
    if version:
        (folder / "version.txt").write_text(version)
    network = load_network(write_tdann(tmp_path / "a.torch", weights), positions=folder, size=32)
    sheet = network.sheets["layer2.0"]
    close(
        network.respond(IMAGES)["layer2.0"], resnet_outputs(weights, IMAGES)["layer2.0"].flatten(1)
    )
    np.testing.assert_allclose(sheet.positions, stored * factor)
    assert sheet.length_unit == "mm" and not network.classifies
    assert len(network.notes) == (factor != 1)


def test_tdann_positions_that_are_missing_or_wrong(tmp_path):
    spec, folder = write_tdann(tmp_path / "a.torch", resnet_weights()), tmp_path / "positions"
    with pytest.raises(UsageError, match="`positions=`"):
        load_network(spec)
    listed = {sheet["name"]: sheet["units"] for sheet in describe_network(spec, size=32)["sheets"]}
    assert len(listed) == 8 and listed["layer2.0"] == 16 * 4 * 4
    write_positions(folder, "layer4.1", (32, 1, 1), side=70)
    assert "where TDANN's spans 70" in load_network(spec, positions=folder, size=32).notes[-1]
    with pytest.raises(UsageError, match=r"no positions for layer3\.0"):
        load_network(spec, positions=folder, layers="layer3.0", size=32)
    write_positions(folder, "layer4.1", (32, 7, 7), side=10)
    with pytest.raises(CortexmapError, match="1,568 positions"):
        load_network(spec, positions=folder, size=32)


def test_tdanns_linear_evaluation_head_gives_the_logits(tmp_path):
    weights = resnet_weights()
    names = ("running_mean", "running_var", "weight", "bias")
    norm = {name: weights[f"layer4.0.bn1.{name}"] for name in names}
    heads = {f"0.channel_bn.{name}": tensor for name, tensor in norm.items()}
    heads |= {f"0.clf.clf.0.{name}": weights[f"fc.{name}"] for name in ("weight", "bias")}
    network = load_network(write_tdann(tmp_path / "a.torch", weights, heads), sheets=False, size=32)
    features = resnet_outputs(weights, IMAGES)["layer4.1"].mean(dim=(2, 3))
    features = torch.nn.functional.batch_norm(features, *norm.values())
    close(network(IMAGES), features @ weights["fc.weight"].T + weights["fc.bias"])


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_tdanns_pickled_positions_are_read_without_its_code(tmp_path, monkeypatch, protocol):
    name = "spacetorch.models.positions"
    layer = type("LayerPositions", (), {"__module__": name})()
    layer.dims, layer.neighborhood_width = (5, 1, 1), np.float64(2)
    layer.coordinates = np.random.default_rng(0).uniform(0, 10, (2, 5)).T
    with monkeypatch.context() as patch:
        for module in ("spacetorch", "spacetorch.models", name):
            patch.setitem(sys.modules, module, types.SimpleNamespace(LayerPositions=type(layer)))
        (tmp_path / "layer4.1.pkl").write_bytes(pickle.dumps(layer, protocol))
    found = read_positions(str(tmp_path), []).by_layer["layer4.1"]
    np.testing.assert_allclose(found, 7 * layer.coordinates)


@pytest.mark.parametrize("suffix", [".npy", ".csv"])
def test_plain_positions_place_channels_and_are_never_rescaled(tmp_path, suffix):
    weights, points = resnet_weights(), np.random.default_rng(0).random((16, 2))
    torch.save(weights, tmp_path / "a.pt")
    np.save(tmp_path / "mine.npy", points)
    np.savetxt(tmp_path / "mine.csv", points, delimiter=", ", header="x, y", comments="")
    options = {"positions": tmp_path / f"mine{suffix}", "layers": "layer2.0", "size": 32}
    network = load_network(f"toponets:{tmp_path / 'a.pt'}", **options)
    np.testing.assert_allclose(network.sheets["layer2.0"].positions, points)
    expected = resnet_outputs(weights, IMAGES)["layer2.0"].mean(dim=(2, 3))
    close(network.respond(IMAGES)["layer2.0"], expected)


@pytest.mark.parametrize("bottleneck", [False, True])
def test_toponets_blur_their_strided_convolutions(tmp_path, bottleneck):
    weights = resnet_weights(bottleneck=bottleneck, blur=True)
    torch.save(weights, tmp_path / "all_topo_tau_1.0.pt")
    spec, expected = f"toponets:{tmp_path / 'all_topo_tau_1.0.pt'}", resnet_outputs(weights, IMAGES)
    assert list(load_network(spec, size=32).sheets) == [f"layer{n}.1.conv2" for n in (1, 2, 3, 4)]
    network = load_network(spec, layers="layer2.0.conv1,layer3.0.conv2,layer4.1", size=32)
    for name, values in network.respond(IMAGES).items():
        close(values, expected[name].mean(dim=(2, 3)))
    assert network.sheets["layer3.0.conv2"].shape == (4, 6)


@pytest.mark.parametrize("bottleneck", [False, True])
def test_folding_norms_changes_neither_the_responses_nor_the_model(tmp_path, bottleneck):
    weights, images = resnet_weights(bottleneck=bottleneck), write_noise_images(tmp_path, 3, 32)
    torch.save(weights, tmp_path / "a.pt")
    network = load_network(
        f"toponets:{tmp_path / 'a.pt'}", layers="layer2.0.conv1,layer4.1", size=32
    )
    before, expected = network.modules, resnet_outputs(weights, images)
    for name, data in record_responses(network, tmp_path).items():
        close(torch.from_numpy(data.values), expected[name].mean(dim=(2, 3)))
    assert network.modules == before


def test_llcnn_files_of_both_kinds_give_the_same_responses(tmp_path):
    model = small_llcnn(kernel="mean", range=0.5)
    state = {f"module.{name}": tensor for name, tensor in model.state_dict().items()}
    extras = {"best_acc1": np.float32(1), "history": np.ones(2), "args": argparse.Namespace(lr=1)}
    torch.save({"state_dict": state, "folder": tmp_path, **extras}, tmp_path / "theirs.pt")
    ours = save_llcnn(model, tmp_path / "ours.safetensors")
    theirs = load_network(f"llcnn:{tmp_path / 'theirs.pt'}", kernel="mean", range=0.5, size=16)
    close(theirs.respond(IMAGES), load_network(ours).respond(IMAGES))
    assert not theirs.notes
    assert "`kernel=`" in load_network(f"llcnn:{tmp_path / 'theirs.pt'}", size=16).notes[0]


def test_the_bundled_network_lists_its_stem_and_four_stacked_sheets():
    stem, *sheets = describe_network()["sheets"]
    assert stem["name"] == "stem" and min(stem["shape"]) >= 32
    assert [sheet["name"] for sheet in sheets] == ["layer1", "layer2", "layer3", "layer4"]
    assert all(sheet["shape"][0] == 4 * sheet["shape"][1] for sheet in sheets)


def test_a_hub_folder_brings_its_own_preprocessing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    weights = resnet_weights()
    save_file(weights, tmp_path / "model.safetensors")
    preprocessing = {"input_size": [3, 32, 32], "mean": [0.5] * 3, "std": [0.1] * 3}
    config = {"architecture": "resnet18", "pretrained_cfg": preprocessing}
    (tmp_path / "config.json").write_text(json.dumps(config))
    network = load_network(f"hf:{tmp_path}")
    assert network.input_size == 32
    close(network(IMAGES), network.model((IMAGES - 0.5) / 0.1))
    config["model_args"] = {"in_chans": 3, "num_classes": 3, "global_pool": "avg"}
    for labels, second in (["dog", "cat", "eel"], "cat"), ({"2": "eel", "0": "dog"}, "output 1"):
        (tmp_path / "config.json").write_text(json.dumps(config | {"label_names": labels}))
        assert load_network(f"hf:{tmp_path}").classes == ("dog", second, "eel")
    for change in {"architecture": "resnet50d"}, {"model_args": {"global_pool": "max"}}:
        (tmp_path / "config.json").write_text(json.dumps(config | change))
        with pytest.raises(CortexmapError, match="pip install timm"):
            load_network(f"hf:{tmp_path}")


def test_a_real_hub_model_recognizes_imagenet(real_data, tmp_path):
    try:
        network = load_network("hf:timm/resnet18.a1_in1k")
    except CortexmapError as error:
        if "could not be fetched" not in str(error):
            raise
        pytest.skip(f"the Hugging Face Hub cannot be reached: {error}")
    with tarfile.open(real_data / "images/imagenet_sample/imagenet_sample_1000.tar") as archive:
        files = sorted((item for item in archive if item.isfile()), key=lambda item: item.name)
        archive.extractall(tmp_path, files[::25], filter="data")
    with torch.no_grad():
        logits = network(as_images(next(image_folder(tmp_path, 224).batches(40)), "cpu"))
    assert (logits.argmax(dim=1) == torch.arange(0, 1000, 25)).float().mean() > 0.6


def test_a_python_factory_takes_weights_and_normalization(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    code = "import torch\nbuild = lambda: torch.nn.Conv2d(3, 1, 1, bias=False)\nwrong = dict\n"
    (tmp_path / "red_filter.py").write_text(code)
    torch.save({"model": {"weight": torch.eye(3)[:1, :, None, None]}}, tmp_path / "red.pt")
    spec = f"python:{tmp_path / 'red_filter.py'}"
    network = load_network(f"{spec}:build", weights=tmp_path / "red.pt", normalize="imagenet")
    close(network.respond(IMAGES)["output"][:, 0], (IMAGES[:, 0].mean(dim=(1, 2)) - 0.485) / 0.229)
    for factory, message in [("wrong", "returned a dict"), ("absent", "no attribute 'absent'")]:
        with pytest.raises(CortexmapError, match=message):
            load_network(f"{spec}:{factory}")


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("timm:resnet18", {}, "A network is one of"),
        (".", {}, "Give images as `stimuli=`"),
        ("hf:", {}, "Nothing follows"),
        ("hf:not a name", {}, "OWNER/MODEL"),
        ("python:module", {}, "names no factory"),
        (None, {"kernel": "mean"}, "only to a llcnn: network"),
        (None, {"layout": "tiles", "positions": "."}, "only one"),
        (None, {"layers": "layer5"}, "nearest .* layer4"),
    ],
)
def test_wrong_calls(spec, options, message):
    with pytest.raises(UsageError, match=message):
        load_network(spec, **options)


@pytest.mark.parametrize("prefix", ["", "llcnn:", "tdann:", "toponets:"])
def test_wrong_and_damaged_files_get_a_message(tmp_path, prefix):
    path = tmp_path / "a.pt"
    torch.save({"weight": torch.ones(300)}, path)
    whole = path.read_bytes()
    for content in (whole, whole[:600], b"", b"<html>Sign in</html>", b"\0" * 8 + b"{"):
        path.write_bytes(content)
        with pytest.raises(CortexmapError, match=r"a\.pt"):
            load_network(f"{prefix}{path}")


def test_weights_that_do_not_fit_are_listed(tmp_path):
    weights = resnet_weights() | {"extra": torch.ones(1), "fc.bias": torch.full((10,), torch.nan)}
    del weights["bn1.bias"]
    torch.save(weights, tmp_path / "a.pt")
    with pytest.raises(CortexmapError, match=r"missing.*bn1\.bias.*unexpected.*not a number"):
        load_network(f"toponets:{tmp_path / 'a.pt'}")


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_file_runs_code(tmp_path):
    payload = Touch(tmp_path / "ran")
    torch.save({"weight": payload}, tmp_path / "a.pt")
    with pytest.raises(CortexmapError, match="could run code"):
        read_checkpoint(tmp_path / "a.pt")
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(payload))
    np.savez(tmp_path / "a.npz", coordinates=np.array([payload]))
    for name in ("a.pkl", "a.npz"):
        with pytest.raises(CortexmapError, match="cannot be read as positions"):
            read_positions(str(tmp_path / name), [])
    assert not payload.path.exists()


def test_an_old_torch_reads_no_pickle(tmp_path, monkeypatch):
    torch.save({}, tmp_path / "a.pt")
    monkeypatch.setattr(torch, "__version__", "2.9.1")
    with pytest.raises(CortexmapError, match=r"Upgrade torch to 2\.10"):
        read_checkpoint(tmp_path / "a.pt")


def test_factory_files_with_one_name_stay_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for width in (4, 9):
        file = tmp_path / str(width) / "json.py"
        file.parent.mkdir()
        file.write_text(f"import torch\nbuild = lambda: torch.nn.Conv2d(3, {width}, 1)\n")
        assert load_network(f"python:{file}:build", size=8).sheets["output"].size == width


def test_a_wrapped_half_precision_model_takes_prefixed_weights_with_a_mask(tmp_path):
    model = torch.nn.Conv2d(3, 1, 1, bias=False).half()
    model.register_buffer("mask", torch.tensor([-torch.inf]))
    state = {"model.weight": torch.eye(3)[:1, :, None, None], "model.mask": model.mask}
    torch.save({"state_dict": state}, tmp_path / "a.ckpt")
    network = load_network(torch.nn.DataParallel(model), weights=tmp_path / "a.ckpt", size=32)
    close(network.respond(IMAGES)["output"][:, 0], IMAGES[:, 0].mean(dim=(1, 2)))


@pytest.mark.parametrize(
    ("header", "row"),
    [("", "{x} {y}"), ("# x,y", "{x},{y}"), ("Y\tX", "{y}\t{x}"), (',"x","y"', "7,{x},{y}")],
)
def test_positions_in_text_are_found_by_their_headings(tmp_path, header, row):
    rows = [row.format(x=x, y=y) for x, y in [(1, 2.5), (-3, 4e-3)]]
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    assert read_positions(str(tmp_path), []).by_layer["a"].tolist() == [[1, 2.5], [-3, 4e-3]]


def test_a_version_file_marks_bare_coordinates_as_tdanns(tmp_path):
    np.savez(tmp_path / "layer4.1.npz", coordinates=10 * np.eye(2))
    assert read_positions(str(tmp_path), []).by_layer["layer4.1"].max() == 10
    (tmp_path / "version.txt").write_text("1")
    assert read_positions(str(tmp_path), []).by_layer["layer4.1"].max() == 70


def test_lazy_layers_get_repeatable_weights():
    first, again = (load_network(torch.nn.LazyConv2d(4, 1), size=8) for _ in range(2))
    assert first.weights_sha256 == again.weights_sha256
    assert first.sheets["output"].size == 4


def test_a_script_that_exits_when_imported_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "script.py").write_text("raise SystemExit(2)")
    with pytest.raises(CortexmapError, match=r"script\.py:build ended the program"):
        load_network(f"python:{tmp_path / 'script.py'}:build")


@pytest.mark.parametrize("zipped", [True, False])
def test_a_newer_pickle_protocol_is_not_called_damage(tmp_path, zipped):
    for protocol in 3, 4, 5:
        options = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": zipped}
        torch.save({"weight": IMAGES}, tmp_path / f"{protocol}.pt", **options)
    close(read_checkpoint(tmp_path / "3.pt")["weight"], IMAGES)
    for protocol in 4, 5:
        with pytest.raises(CortexmapError, match=f"protocol {protocol}.*save it again"):
            read_checkpoint(tmp_path / f"{protocol}.pt")


def test_a_path_pickled_by_python_3_13_is_skipped(tmp_path):
    file = tmp_path / "a.pt"
    torch.save({"weight": IMAGES, "folder": tmp_path}, file, _use_new_zipfile_serialization=False)
    file.write_bytes(file.read_bytes().replace(b"cpathlib\n", b"cpathlib._local\n"))
    assert b"pathlib._local" in file.read_bytes()
    close(read_checkpoint(file)["weight"], IMAGES)


@pytest.mark.parametrize(
    "command",
    [
        "extract",
        "analyze wiring",
        "analyze robustness --stimuli .",
        "train .",
        "info hf:a/b",
        "reproduce llcnn",
    ],
)
def test_without_torch_a_command_says_what_to_install(shell, tmp_path, command):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError('none', name='torch')")
    assert "pip install torch" in shell(f"PYTHONPATH=. cortexmap {command}", status=1).stderr


@pytest.mark.parametrize(("channels", "factor"), [(512, 7), (1024, 1), (2048, 1)])
def test_only_the_positions_of_tdanns_resnet18_are_rescaled(tmp_path, channels, factor):
    stored = write_positions(tmp_path / "positions", "layer4.1", (channels, 7, 7), side=10)
    found = read_positions(str(tmp_path / "positions"), []).by_layer["layer4.1"]
    np.testing.assert_allclose(found, stored * factor)


def test_another_architecture_of_the_llcnn_authors_is_refused(tmp_path):
    state = small_llcnn().state_dict()
    for architecture in "resnet18contopo", "resnet18contopo_":
        torch.save({"arch": architecture, "state_dict": state}, tmp_path / architecture)
    assert load_network(f"llcnn:{tmp_path / 'resnet18contopo'}", size=16).sheets
    with pytest.raises(CortexmapError, match="holds a resnet18contopo_"):
        load_network(f"llcnn:{tmp_path / 'resnet18contopo_'}")


@pytest.mark.skipif(not hasattr(torch.backends.cudnn, "conv"), reason="torch before 2.9")
def test_a_callers_reduced_precision_is_set_aside_and_put_back(request):
    operations = torch.backends.cudnn.conv, torch.backends.cuda.matmul
    for operation, precision in zip(operations, ("ieee", "tf32"), strict=True):
        before = operation.fp32_precision
        request.addfinalizer(partial(setattr, operation, "fp32_precision", before))
        operation.fp32_precision = precision
    with running_on("cpu", torch.nn.Identity()):
        assert [operation.fp32_precision for operation in operations] == ["ieee", "ieee"]
    assert [operation.fp32_precision for operation in operations] == ["ieee", "tf32"]
