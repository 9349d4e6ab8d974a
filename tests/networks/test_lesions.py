"""Lesions in a network whose patches are built in, and the images that those patches prefer."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from small_networks import small_llcnn
from torch import nn

import cortexmap
from cortexmap import CortexmapError, analyze_lesions, load_network
from cortexmap.analysis.lesions import _effect
from cortexmap.networks.silencing import Silencer
from cortexmap.report.contents import Received
from cortexmap.report.patch_images import Thumbnails

COLORS = ["0-red", "1-green", "2-blue"]


def color_network(order=slice(None)):
    """Each color has a disc of units on a 16 x 16 sheet, and its logit reads that disc alone."""
    y, x = np.indices((16, 16)).reshape(2, -1)
    discs = np.array([np.hypot(x - a, y - b) < 3 for a, b in ((4, 4), (11, 5), (7, 12))])[:, order]
    sheet, head = nn.Linear(12, 256, bias=False), nn.Linear(256, 3, bias=False)
    # The other units read the differences between corners, which no class has.
    noise = np.random.default_rng(0).standard_normal((256, 3, 4))
    weights = noise - noise.mean(axis=2, keepdims=True) + discs.T[..., None]
    sheet.weight.data = torch.tensor(weights.reshape(256, 12), dtype=torch.float32)
    head.weight.data = torch.tensor(discs, dtype=torch.float32)
    model = nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Flatten(), sheet, head)
    return load_network(model, layers="2", size=8, normalize="none"), discs


@pytest.fixture
def images(tmp_path):
    rng = np.random.default_rng(1)
    for number, color in enumerate(COLORS):
        (tmp_path / "images" / color).mkdir(parents=True)
        for index in range(40):
            pixels = rng.integers(0, 120, (8, 8, 3)) + 100 * np.eye(3)[number]
            Image.fromarray(pixels.astype(np.uint8)).save(
                tmp_path / "images" / color / f"{index}.png"
            )
    return tmp_path / "images"


@pytest.mark.parametrize("control", ["scattered", "compact"])
def test_a_patch_costs_its_own_class_alone(images, tmp_path, control):
    result = analyze_lesions(color_network()[0], images, control=control)
    table = result.tables["accuracy_by_class"]
    own = table["category"] == table["class"]
    assert table["images"].sum() == 3 * 60 and (table["intact"] == 1).all()
    assert (table["lesioned"] == ~own).all() and table["random"].min() > 0.5
    assert result.measures["own_class_effect"].p < 0.001 < 0.05 <= table["p"].min()
    assert result.measures["other_class_effect"].value <= 0
    if control == "scattered":
        assert "for its own class" in cortexmap.write_report(result, tmp_path / "r.md").read_text()
        assert list((tmp_path / "r-figures").glob("*lesions.png"))


def test_an_effect_on_one_image_is_not_significant():
    right = np.ones((4, 20, 50), bool)
    right[:, 0, 0] = False
    assert _effect(right, np.ones((4, 50), bool), np.random.default_rng(0)).p > 0.1


def test_a_copy_of_a_classified_image_locates_no_patch(images, tmp_path):
    copies = shutil.copytree(images, tmp_path / "copies")
    with pytest.raises(CortexmapError, match="Every image of copies is classified too"):
        analyze_lesions(color_network()[0], images, localizer=copies)


def test_a_network_without_topography_is_arranged_first(images):
    network, discs = color_network(np.random.default_rng(2).permutation(256))
    with pytest.raises(CortexmapError, match="no patch to lesion"):
        analyze_lesions(network, images)
    arranged = analyze_lesions(network, images, arrange_by=images, draws=3)
    assert arranged.measures["own_class_effect"].value > 0.9
    own = analyze_lesions(network, images, lesions={"mine": discs[1].reshape(16, 16)}, draws=3)
    assert own.tables["accuracy_by_class"]["lesioned"].tolist() == [1, 0, 1]
    assert own.measures["own_class_effect"].value is None


@pytest.mark.parametrize("options", [{"layers": "layer3"}, {"layers": "layer2", "layout": "tiles"}])
def test_exactly_the_chosen_units_are_silenced(options):
    network = load_network(small_llcnn(), **options)
    ((name, readout),) = network.readouts.items()
    lesion = np.random.default_rng(3).random(readout.sheet.size) < 0.3
    batch = torch.rand(3, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    outputs, logits = [], []

    def keep(_module, inputs):
        outputs.append(inputs[0].clone())

    follower = network.modules[readout.modules[0].replace("conv1", "bn1")]
    with (
        follower.register_forward_pre_hook(keep),
        network.watching(["output"], lambda *a: logits.append(a[2])),
    ):
        Silencer(network, name).guesses(batch, [lesion])
    intact, _, lesioned = (readout.units(one).numpy() for one in outputs)
    first = lesion[: intact.shape[1]]
    assert not lesioned[:, first].any() and np.array_equal(lesioned[:, ~first], intact[:, ~first])
    assert torch.equal(logits[0], logits[1]) and not torch.allclose(logits[0], logits[2])
    assert all("forward" not in vars(module) for module in network.modules.values())


def test_a_report_shows_only_the_very_images_that_were_recorded(images, tmp_path, command):
    cortexmap.extract(color_network()[0], "images", "colors.h5")
    done = command("analyze it colors.h5 --topics patches")
    (result,) = Received.sort(done.records).results
    row = {key: str(column[0]) for key, column in result.tables["patch_images"].items()}
    assert row["file"].startswith("images/0-red/")
    assert Thumbnails().of(row, result).mean(axis=(0, 1)).argmax() == 0
    assert Thumbnails(wanted=False).of(row, result) is None
    assert Thumbnails().of(row | {"checksum": ""}, result) is None
    command("report -o shown.md", stdin=done.stdout)
    assert list((tmp_path / "shown-figures").glob("*preferred-images.png"))

    moved = images.rename(tmp_path / "moved")
    command("report -o lost.md", stdin=done.stdout)
    assert "were not found" in (tmp_path / "lost.md").read_text()
    assert Thumbnails(moved).of(row, result) is not None
    outside = {"name": f"../{row['name']}", "checksum": ""}
    assert Thumbnails(moved / "1-green").of(outside, result) is None
    Image.new("RGB", (8, 8)).save(moved / row["name"])
    assert Thumbnails(moved).of(row, result) is None
