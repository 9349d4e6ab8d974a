"""Axes, steps, checkpoints and preprocessing: each is read right, or refused by name."""

import numpy as np
import pytest
import torch
from small_networks import conv_stack, seeded
from torch import nn

from cortexmap.core import CortexmapError, UsageError
from cortexmap.networks.sources import load_network
from cortexmap.networks.wiring import analyze_wiring

IMAGES = torch.rand(3, 3, 8, 8, generator=torch.Generator().manual_seed(0))
FORMS = {
    "bchw": lambda maps: maps,
    "bhwc": lambda maps: maps.permute(0, 2, 3, 1),
    "btc": lambda maps: maps.flatten(2).mT,
    "tbc": lambda maps: maps.flatten(2).permute(2, 0, 1),
    "bct": lambda maps: maps.flatten(2),
    "bhw": lambda maps: nn.functional.pixel_shuffle(maps, 2)[:, 0],
}


class Formed(nn.Module):
    """4 x 4 maps of `channels`, in one of the forms. Without modules, they leave no other trace."""

    def __init__(self, form, channels=4, fixed_size=False):
        super().__init__()
        self.form, self.fixed_size = form, fixed_size
        self.weight = nn.Parameter(seeded(lambda: torch.randn(channels, 3, 2, 2)))

    def forward(self, images):
        assert images.shape[-1] == 8 or not self.fixed_size
        return FORMS[self.form](nn.functional.conv2d(images, self.weight, stride=2))


def recorded(model, **options):
    return next(iter(load_network(model, size=8, **options).respond(IMAGES).values()))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("layout", ["channels", "tiles"])
def test_a_second_size_shows_the_axes_and_without_one_they_are_asked_for(form, layout):
    maps = Formed("bchw")(IMAGES)
    tiled = layout == "tiles" or form == "bhw"
    expected = FORMS["bhw"](maps).flatten(1) if tiled else maps.mean(dim=(2, 3))
    torch.testing.assert_close(recorded(Formed(form), layout=layout), expected)
    fixed = Formed(form, fixed_size=True)
    with pytest.raises(UsageError, match="Give `axes=`"):
        recorded(fixed, layout=layout)
    torch.testing.assert_close(recorded(fixed, layout=layout, axes=form), expected)


def test_a_transformer_of_one_size_shows_its_axes_by_its_layers():
    block = seeded(lambda: nn.Sequential(nn.LayerNorm(6), nn.Linear(6, 6), nn.GELU()))
    model = nn.Sequential(Formed("btc", 6, fixed_size=True), block)
    torch.testing.assert_close(recorded(model, layers="1"), model(IMAGES).mean(dim=1))


def test_flattened_maps_are_no_sheet_but_features_after_them_are():
    convolved = seeded(lambda: nn.Sequential(nn.Conv2d(3, 4, 2, 2), nn.ReLU(), nn.Flatten()))
    model = nn.Sequential(convolved, nn.Dropout(), seeded(lambda: nn.Linear(64, 64)))
    for layer in "0", "0.2", "1":
        with pytest.raises(UsageError, match=r"output of '0\.1', flattened"):
            load_network(model, size=8, layers=layer)
    assert list(load_network(model, size=8).sheets) == ["0.0", "2"]
    pooled = nn.Sequential(convolved[0], nn.AdaptiveAvgPool2d(1), nn.Flatten())
    assert recorded(pooled, layers="2").shape == (3, 4)


def test_a_sheet_in_one_channel_is_not_averaged_away_in_silence():
    assert "one channel" in " ".join(load_network(Formed("bchw", 1), size=8).notes)


def test_axes_that_do_not_fit_are_refused():
    with pytest.raises(UsageError, match="fits none of the layers"):
        recorded(conv_stack(4), axes="bhwc")
    with pytest.raises(UsageError, match="which is not tbc"):
        recorded(Formed("btc"), axes="tbc")


@pytest.mark.parametrize("order", ["hwc", "chw"])
def test_positions_of_a_channels_last_layer_are_taken_in_either_order(tmp_path, order):
    h, w, c = np.indices((4, 4, 6))
    xy = np.stack([3 * w + c % 3, 2 * h + c // 3], axis=-1)
    np.save(tmp_path / "a.npy", (xy if order == "hwc" else xy.transpose(2, 0, 1, 3)).reshape(-1, 2))
    network = load_network(Formed("bhwc", 6), size=8, layers="output", positions=tmp_path / "a.npy")
    assert np.array_equal(network.sheets["output"].positions, xy.reshape(-1, 2))
    assert any("channel by channel" in note for note in network.notes) == (order == "chw")


class Doubling(nn.Module):
    def __init__(self):
        super().__init__()
        self.area = nn.Identity()

    def forward(self, images):
        for _ in range(3):
            images = self.area(2 * images)
        return images


def test_each_step_of_a_recurrent_layer_can_be_recorded():
    steps = load_network(Doubling(), size=8, layers="area@3,area@1").respond(IMAGES)
    torch.testing.assert_close(steps["area@1"], 2 * IMAGES.mean(dim=(2, 3)))
    torch.testing.assert_close(steps["area@3"], 8 * IMAGES.mean(dim=(2, 3)))
    for layer in "area", "area@0", "area@4":
        with pytest.raises(UsageError, match="from area@1 to area@3"):
            load_network(Doubling(), size=8, layers=layer)


def filled(value, prefix="", channels=(4,)):
    state = conv_stack(*channels).state_dict()
    return {prefix + name: torch.full_like(weight, value) for name, weight in state.items()}


@pytest.mark.parametrize(
    ("checkpoint", "default", "other"),
    [
        ({"state_dict": filled(1), "state_dict_ema": filled(2)}, "state_dict", "state_dict_ema"),
        ({"state_dict": filled(1, "model.") | filled(2, "ema.")}, "state_dict.model", "ema"),
        (filled(1) | filled(2, "ema.module."), "top", "ema"),
        ({"student": filled(1, "module.net."), "teacher": filled(2, "net.")}, None, "teacher"),
    ],
)
def test_the_weights_taken_are_named_and_can_be_chosen(tmp_path, checkpoint, default, other):
    torch.save(checkpoint | {"optimizer": {"state": filled(3)}}, tmp_path / "a.pt")
    options = {"size": 8, "weights": tmp_path / "a.pt"}
    if default:
        network = load_network(conv_stack(4), **options)
        assert (network.model[0].weight == 1).all()
        assert f"{default} was taken" in network.notes[0] and other in network.notes[0]
    else:
        with pytest.raises(UsageError, match=r"`weights_key=` one of: student.*teacher"):
            load_network(conv_stack(4), **options)
    assert (load_network(conv_stack(4), weights_key=other, **options).model[0].weight == 2).all()
    with pytest.raises(UsageError, match="no single set called 'best'"):
        load_network(conv_stack(4), weights_key="best", **options)


def test_a_spare_head_is_dropped_only_when_asked_and_never_recorded(tmp_path):
    torch.save(filled(1, "_orig_mod.", (4, 5)), tmp_path / "a.pt")
    options = {"size": 8, "weights": tmp_path / "a.pt"}
    for channels in (4,), (4, 9):
        with pytest.raises(CortexmapError, match=r"1\.weight.*`drop=`"):
            load_network(conv_stack(*channels), **options)
        network = load_network(conv_stack(*channels), drop="1", **options)
        assert (network.model[0].weight == 1).all() and list(network.sheets) == ["0"]
    with pytest.raises(UsageError, match="weights were not loaded"):
        load_network(conv_stack(4, 9), drop="1", layers="output", **options)
    with pytest.raises(UsageError, match="names fc, which has no weights"):
        load_network(conv_stack(4), drop="fc", **options)


def test_any_mean_and_deviation():
    means = IMAGES.mean(dim=(2, 3))
    found = recorded(nn.Identity(), mean=0.5, std=[0.5, 0.25, 0.25])
    torch.testing.assert_close(found, (means - 0.5) / torch.tensor([0.5, 0.25, 0.25]))
    clip = recorded(nn.Identity(), normalize="clip")
    torch.testing.assert_close(clip[:, 0], (means[:, 0] - 0.48145466) / 0.26862954)
    for mean, deviation in (0.5, None), (124, 58), ("0.5,0.5", 1), ("half", 1), (0.5, 0):
        with pytest.raises(UsageError, match="one number or three"):
            recorded(nn.Identity(), mean=mean, std=deviation)


def test_wiring_finds_the_weights_behind_recorded_relus():
    convs = conv_stack(32, 36, 49)
    model = nn.Sequential(*(part for conv in convs for part in (conv, nn.ReLU())))
    by_relus, by_convs = (
        analyze_wiring(load_network(model, size=8, layers=layers), count=2)
        for layers in ("1,3,5", "0,2,4")
    )
    assert by_relus.tables["weight_length_by_layer"]["layer"].tolist() == ["2", "4"]
    assert by_relus.measures["weight_length"] == by_convs.measures["weight_length"]
