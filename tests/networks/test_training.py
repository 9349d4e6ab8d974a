import json
import shutil
import socket
import subprocess

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from small_networks import small_llcnn
from striped_images import write_stripes

from cortexmap.core import CortexmapError, UsageError
from cortexmap.networks.devices import Ranks
from cortexmap.networks.llcnn import load_llcnn
from cortexmap.networks.training.batches import Batches, augment
from cortexmap.networks.training.dataset import read_image_set
from cortexmap.networks.training.files import Checkpoint
from cortexmap.networks.training.loop import train
from cortexmap.networks.training.recipe import Recipe
from cortexmap.networks.training.step import Stepper, orthogonalize
from cortexmap.stimuli.images import load_fitted

SMALL = {"widths": "16,16,16,16", "image_size": 24, "epochs": 3}
SMALL_OPTIONS = "--widths 16,16,16,16 --image-size 24 --device cpu"


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    root = tmp_path_factory.mktemp("my stripes")
    write_stripes(root / "train")
    write_stripes(root / "val", per_class=11, seed=1)
    return root


class Stop(Exception):
    pass


def run(folder, output, recipe=None, **options):
    return train(folder, output, recipe=recipe or Recipe(**SMALL), device="cpu", **options)


def interrupt(folder, output, recipe=None):
    def in_second_epoch(done, total):
        if done > total / 2:
            raise Stop

    with pytest.raises(Stop):
        run(folder, output, recipe, progress=in_second_epoch)


def same_weights(first, second):
    one, other = load_llcnn(first).state_dict(), load_llcnn(second).state_dict()
    return all(torch.equal(one[name], other[name]) for name in one)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_it_learns_and_the_file_classifies_new_images(stripes, tmp_path, precision):
    recipe = Recipe(**SMALL | {"epochs": 15})
    done = run(stripes, tmp_path / "net", recipe, precision=precision)
    assert [record["epoch"] for record in done.epochs] == list(range(1, 16))
    assert done.epochs[-1]["val_accuracy"] > 0.9
    network = load_llcnn(done.path)
    assert network.config.classes == ("across", "down")
    assert network.config.range == recipe.range < done.epochs[0]["range"]
    pixels = np.stack([load_fitted(path, 24) for path in sorted(stripes.glob("val/*/*"))])
    guesses = network(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255).argmax(1).numpy()
    assert np.mean(guesses == np.repeat([0, 1], 11)) > 0.9
    assert [path.name for path in tmp_path.iterdir()] == ["net"]


@pytest.mark.parametrize(("preset", "kernel"), [("cpu", "mexican-hat"), ("imagenet", "mean")])
def test_an_interrupted_run_ends_as_an_unbroken_one(stripes, tmp_path, preset, kernel):
    recipe = Recipe.of(preset, kernel=kernel, **SMALL | {"learning_rate": 0.01})
    whole = run(stripes, tmp_path / "whole", recipe)
    interrupt(stripes, tmp_path / "broken", recipe)
    steps = []
    resumed = run(stripes, tmp_path / "broken", recipe, progress=lambda done, _: steps.append(done))
    assert steps[0] == 4
    assert same_weights(whole.path, resumed.path)
    assert [r["train_loss"] for r in whole.epochs] == [r["train_loss"] for r in resumed.epochs]


def test_a_killed_command_resumes_to_the_same_weights(stripes, tmp_path, shell, shell_environment):
    line = f"exec cortexmap train '{stripes}' -o killed {SMALL_OPTIONS} --epochs 8"
    environment = shell_environment | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    with subprocess.Popen(
        ["bash", "-c", line], cwd=tmp_path, env=environment, stdout=subprocess.PIPE
    ) as process:
        assert json.loads(process.stdout.readline())["more"]
        process.kill()
    assert not (tmp_path / "killed").exists()
    done = shell(f"OMP_NUM_THREADS={torch.get_num_threads()} {line}")
    assert "Resuming after epoch" in done.stderr
    assert [record["epoch"] for record in done.records] == list(range(1, 9))
    assert "more" not in done.records[-1]
    whole = run(stripes, tmp_path / "whole", Recipe(**SMALL | {"epochs": 8}))
    assert same_weights(whole.path, tmp_path / "killed")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["killed", "whole"]


def test_two_ranks_train_one_network(stripes, tmp_path, shell):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    done = shell(
        f"python -m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 "
        f"--master-port {port} --no-python cortexmap train "
        f"'{stripes}' -o net {SMALL_OPTIONS} --epochs 15"
    )
    assert [record["epoch"] for record in done.records] == list(range(1, 16))
    assert done.records[-1]["val_accuracy"] > 0.9
    # The ranks' shares of the validation add up only if both hold the saved network.
    network = load_llcnn(tmp_path / "net").requires_grad_(False)
    batches = Batches(
        read_image_set(stripes), Recipe(**SMALL), Ranks(torch.device("cpu")), seed=0, workers=0
    )
    images, labels = next(batches.validation())
    loss = torch.nn.functional.cross_entropy(network(images), labels)
    assert done.records[-1]["val_loss"] == pytest.approx(float(loss), rel=0.01)


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:This process .* fork")
def test_crops_depend_on_the_seed_but_not_on_workers_or_ranks(stripes):
    def sums(epoch=1, seed=0, workers=0, rank=0, count=1):
        ranks = Ranks(torch.device("cpu"), rank, count)
        batches = Batches(
            read_image_set(stripes), Recipe(**SMALL), ranks, seed=seed, workers=workers
        )
        list(batches.validation())
        return [
            float(image.double().sum()) for images, _ in batches.training(epoch) for image in images
        ]

    alone = sums()
    assert len(set(alone)) == 48
    assert sums(workers=1) == alone
    assert sorted(sums(rank=0, count=2) + sums(rank=1, count=2)) == sorted(alone)
    assert len(set(alone) & set(sums(seed=1) + sums(epoch=2))) < 10


def test_finished_and_changed_runs_are_never_replaced(stripes, tmp_path):
    recipe = Recipe(**SMALL | {"epochs": 1, "kernel": "none"})
    first = run(stripes, tmp_path, recipe)
    assert run(stripes, tmp_path, recipe, seed=1).path.name == "llcnn-2.safetensors"
    assert not same_weights(first.path, tmp_path / "llcnn-2.safetensors")
    assert run(stripes, first.path, recipe, resume=True) == first
    with pytest.raises(UsageError, match="`force=True`"):
        run(stripes, first.path, recipe, seed=1, resume=True)
    interrupt(stripes, tmp_path / "net")
    with pytest.raises(UsageError, match="other options"):
        run(stripes, tmp_path / "net", seed=1, resume=True)
    next(tmp_path.glob("*.checkpoint")).write_bytes(b"cut")
    with pytest.raises(CortexmapError, match=r"checkpoint .* is damaged"):
        run(stripes, tmp_path / "net")


@pytest.mark.parametrize("filled", [True, False])
def test_a_kill_while_the_weights_are_written_is_recovered(stripes, tmp_path, monkeypatch, filled):
    recipe = Recipe(**SMALL | {"epochs": 1})
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "remove", lambda _: None)
        whole = run(stripes, tmp_path / "net", recipe).path.read_bytes()
    (tmp_path / ".net.0123abcd.part").touch()
    (tmp_path / "net").write_bytes(whole if filled else b"")
    assert run(stripes, tmp_path / "net", recipe).path.read_bytes() == whole
    assert [path.name for path in tmp_path.iterdir()] == ["net"]


def test_divergence_stops_it(stripes, tmp_path):
    with pytest.raises(CortexmapError, match=r"diverged in epoch 1.*`learning_rate=`"):
        run(stripes, tmp_path / "net", Recipe.of("imagenet", learning_rate=1e4, **SMALL))
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:This process .* fork")
@pytest.mark.parametrize("workers", [0, 1])
def test_a_corrupt_image_is_named(stripes, tmp_path, workers):
    folder = shutil.copytree(stripes, tmp_path / "images")
    (folder / "train/down/7.png").write_bytes((folder / "train/down/7.png").read_bytes()[:300])
    with pytest.raises(CortexmapError, match=r"^The image .*down/7\.png cannot be decoded"):
        run(folder, tmp_path / "net", workers=workers)


@pytest.mark.parametrize(("per_class", "held"), [(1, 0), (2, 2), (30, 6)])
def test_a_tiny_folder_trains_with_a_part_held_out(tmp_path, per_class, held):
    folder = write_stripes(tmp_path / "images", per_class=per_class, classes=("train", "vélo"))
    images = read_image_set(folder)
    assert images.classes == ("train", "vélo")
    assert (len(images.validation), len(images.training)) == (held, 2 * per_class - held)
    assert not set(images.validation.names) & set(images.training.names)
    done = run(folder, tmp_path / "net", Recipe(**SMALL | {"epochs": 1}))
    assert ("val_accuracy" in done.epochs[0]) == bool(held)


def test_folders_without_classes_are_explained(stripes, tmp_path):
    with pytest.raises(CortexmapError, match="no class's folder"):
        read_image_set(stripes / "train/down")
    with pytest.raises(CortexmapError, match="has one class"):
        read_image_set(write_stripes(tmp_path / "one", per_class=1, classes=("a",)))
    with pytest.raises(CortexmapError, match="class 'a', which the training images lack"):
        read_image_set(stripes, validation=tmp_path / "one")


@pytest.mark.parametrize(("kernel", "floor"), [("gaussian", 34), ("mean", 52), ("mexican-hat", 39)])
def test_the_imagenet_preset_has_the_authors_schedules(kernel, floor):
    recipe = Recipe.of("imagenet", kernel=kernel)
    assert recipe.range_at(floor - 1) > recipe.range_at(floor) == recipe.range
    factors = [recipe.rate_factor(epoch * 7, 700) for epoch in (0, 39, 40, 79, 80, 99)]
    assert factors == pytest.approx([1, 1, 0.1, 0.1, 0.01, 0.01])


@given(st.integers(1, 300), st.floats(0, 9))
def test_schedules_stay_in_bounds(epochs, decay):
    recipe = Recipe(epochs=epochs, decay=decay)
    ranges = [recipe.range_at(epoch) for epoch in range(epochs)]
    assert ranges == sorted(ranges, reverse=True)
    assert ranges[-1] == recipe.range
    assert all(0 < recipe.rate_factor(step, epochs) <= 1 for step in range(epochs))


@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 99))
def test_any_image_can_be_cropped(width, height, seed):
    image = Image.new("RGB", (width, height), (9, 99, 199))
    crop = augment(image, Recipe(rotation=90, **SMALL), np.random.default_rng(seed))
    assert crop.size == (24, 24)
    assert crop.getpixel((12, 12)) == pytest.approx((9, 99, 199), abs=1)


@pytest.mark.parametrize("shape", [(2, 8, 30), (2, 30, 8)])
def test_orthogonalizing_keeps_the_singular_vectors_and_evens_the_values(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    core = left.mT @ orthogonalize(matrices) @ right.mT
    values = core.diagonal(dim1=1, dim2=2)
    np.testing.assert_allclose(core, torch.diag_embed(values), atol=1e-4)
    assert 0.6 < values.min() < values.max() < 1.25


@pytest.mark.parametrize("instructions", ["AVX2", "ALL"])
def test_narrow_stages_have_the_gradients_of_double_precision(shell, instructions):
    # In a process of its own, as the fault was a crash, and only with some instructions.
    script = """
import torch
from cortexmap.networks.llcnn import LLCNN, LLCNNConfig
images, gradients = torch.rand(6, 3, 32, 32, generator=torch.Generator().manual_seed(0)), []
for dtype in torch.float32, torch.float64:
    network = LLCNN(LLCNNConfig(widths=(4, 9, 16, 16), class_count=2)).to(dtype).eval()
    network(images.to(dtype)).sum().backward()
    gradients.append([weight.grad.double() for weight in network.parameters()])
for single, double in zip(*gradients):
    assert (single - double).norm() <= 1e-3 * double.norm()
"""
    shell(f"ONEDNN_MAX_CPU_ISA={instructions} python -", stdin=script)


def test_float32_never_asks_for_autocast(monkeypatch):
    # Older torch raises for it on MPS, even when it is switched off.
    monkeypatch.setattr(torch, "autocast", None)
    stepper = Stepper(small_llcnn(), Recipe(), torch.float32)
    loss, right = stepper(torch.rand(4, 3, 24, 24), torch.zeros(4, dtype=torch.long))
    assert loss > 0 and 0 <= right <= 4
