"""Each spatial loss against a plain version of its definition, in value and in gradient."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from cortexmap import NeighborLoss, RelativeLoss, TopoLoss, UsageError
from cortexmap.core.layouts import sheet_shape
from cortexmap.networks.all_tnn import AllTNN, LocallyConnected
from cortexmap.networks.llcnn import LLCNNConfig
from cortexmap.networks.tdann import AREAS, retinotopic_positions

FORMATS = st.sampled_from([torch.contiguous_format, torch.channels_last])


def drawn(*shape, seed=0, memory_format=torch.contiguous_format):
    values = torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    return (values + 0.3).contiguous(memory_format=memory_format).requires_grad_()


def assert_same(ours, plain, *inputs):
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(3 * loss, inputs) for loss in (ours, plain)))


def plain_topoloss(weight, shrink):
    image = weight.flatten(1).T.reshape(1, -1, *sheet_shape(len(weight)))
    small = functional.interpolate(image, scale_factor=[1 / f for f in shrink], mode="bilinear")
    blurred = functional.interpolate(small, size=image.shape[2:], mode="bilinear")
    return 1 - functional.cosine_similarity(image, blurred).mean()


@given(st.sampled_from([16, 32, 49, 60]), st.tuples(st.floats(1, 4), st.floats(1, 4)), FORMATS)
def test_topoloss(units, shrink, memory_format):
    weights = drawn(units, 3, 2, 2, memory_format=memory_format), drawn(25, 7, seed=1)
    plain = sum(plain_topoloss(weight, shrink) for weight in weights) / 2
    assert_same(TopoLoss(shrink)(weights), plain, *weights)


@given(st.integers(1, 3), st.integers(1, 3), st.sampled_from([4, 6, 9]), st.booleans())
def test_neighbor_loss(rows, columns, channels, periodic):
    weight, bias = drawn(rows, columns, channels, 5), drawn(rows, columns, channels, seed=1)
    down, across = sheet_shape(channels)
    height, width = rows * down, columns * across

    def unit(y, x):
        place = y // down % rows, x // across % columns, y % down * across + x % across
        return torch.cat([weight[place], bias[place][None]])

    def mean_cosine(dy, dx):
        ys, xs = range(height - dy * (not periodic)), range(width - dx * (not periodic))
        pairs = [(unit(y, x), unit(y + dy, x + dx)) for y, x in itertools.product(ys, xs)]
        return functional.cosine_similarity(*map(torch.stack, zip(*pairs, strict=True))).mean()

    plain = (1 - (mean_cosine(1, 0) + mean_cosine(0, 1)) / 2) / 2
    assert_same(NeighborLoss(periodic=periodic)(weight, bias), plain, weight, bias)


@given(st.integers(3, 9), st.integers(0, 99), FORMATS)
def test_relative_loss(batch, seed, memory_format):
    output = drawn(batch, 5, 3, 4, seed=seed, memory_format=memory_format)
    positions = drawn(60, 2, seed=seed + 1).detach()
    loss = RelativeLoss(positions, 2.0)
    units = loss.neighborhood(torch.Generator().manual_seed(seed))
    pairs = tuple(torch.triu_indices(len(units), len(units), 1))
    correlations = torch.corrcoef(output.flatten(1)[:, units].T)[pairs]
    closeness = 1 / (1 + torch.pdist(positions[units]))
    plain = (1 - torch.corrcoef(torch.stack([correlations, closeness]))[0, 1]) / 2
    assert_same(loss(output, units), plain, output)


def test_a_neighborhood_is_a_square_of_25_to_500_units():
    positions = torch.cartesian_prod(torch.arange(60.0), torch.arange(60.0))
    generator = torch.Generator().manual_seed(0)
    for width, count, extent in (0.5, 25, 4), (8, 81, 8), (40, 500, 40):
        found = [RelativeLoss(positions, width).neighborhood(generator) for _ in range(9)]
        assert max(len(units.unique()) for units in found) == count
        assert min(map(len, found)) >= 25
        assert (
            np.median([np.ptp(positions[units].numpy(), axis=0).max() for units in found]) == extent
        )


def test_silent_units_give_finite_gradients():
    for loss, values in (
        (TopoLoss(2), drawn(16, 4)),
        (NeighborLoss(), drawn(2, 2, 4, 3)),
        (RelativeLoss(drawn(30, 2).detach(), 9), drawn(4, 30)),
    ):
        for mask in values.detach().mean(0) > 0.3, torch.tensor(False):
            (gradient,) = torch.autograd.grad(loss(silenced := values * mask), silenced)
            assert gradient.isfinite().all()


def test_autocast_changes_nothing():
    weight = drawn(16, 40).float()
    for loss in TopoLoss(2), lambda w: NeighborLoss()(w.view(2, 2, 4, 40)):
        with torch.autocast("cpu", torch.bfloat16):
            mixed = loss(weight)
        assert mixed == loss(weight)


def test_misfits_are_explained():
    with pytest.raises(UsageError, match="sheet of 1 × 17"):
        TopoLoss()(drawn(17, 4))
    with pytest.raises(UsageError, match="rows, columns, channels, inputs"):
        NeighborLoss()(drawn(16, 4))
    with pytest.raises(UsageError, match="all 30 positions"):
        RelativeLoss(np.ones((30, 2)), 1)(drawn(4, 31))


@pytest.mark.parametrize(("stride", "padding"), [(1, 1), (3, 0)])
def test_a_locally_connected_layer_is_one_convolution_for_each_position(stride, padding):
    layer = LocallyConnected(2, 4, 9, 3, stride=stride, padding=padding).double()
    layer.bias.data = drawn(*layer.bias.shape).detach()
    images = drawn(3, 2, 9, 9)
    for row, column in (0, 0), (1, 2):
        kernel = layer.weight[row, column].view(4, 3, 3, 2).permute(0, 3, 1, 2)
        shared = functional.conv2d(images, kernel, layer.bias[row, column], stride, padding)
        torch.testing.assert_close(layer(images)[..., row, column], shared[..., row, column])


def test_all_tnn_has_the_published_sheets_and_treats_each_image_alone():
    with torch.device("meta"):
        full = AllTNN(LLCNNConfig(kernel="none", widths=(64, 81, 256, 2500), image_size=150))
    layers = [part for part in full.modules() if isinstance(part, LocallyConnected)]
    assert [part.side * part.bias.shape[2] ** 0.5 for part in layers] == [
        384,
        198,
        180,
        128,
        96,
        50,
    ]
    small = AllTNN(LLCNNConfig(kernel="none", widths=(4, 4, 9, 9), image_size=17)).double()
    images = drawn(3, 3, 17, 17)
    torch.testing.assert_close(small(images)[1:2], small(images[1:2]))


def test_retinotopic_positions_have_the_published_extent_and_neighborhoods():
    widths = [AREAS[name].tile for name in ("layer1.0", "layer2.0", "layer3.0", "layer4.1")]
    assert widths == pytest.approx([0.0475, 1.626, 3.977, 31.818], rel=1e-3)
    positions = retinotopic_positions(AREAS["layer2.0"], 16, 28, np.random.default_rng(0))
    assert np.ptp(positions, axis=0) == pytest.approx(36.75, rel=0.01)
    row, column = np.divmod(np.arange(len(positions)) % 28**2, 28)
    assert np.corrcoef(positions.T, [column, row])[[0, 1], [2, 3]].min() > 0.99
