import tarfile

import numpy as np
import pytest
import torch

from cortexmap.measures.tuning import preference_maps
from cortexmap.networks.extraction import record_responses
from cortexmap.networks.llcnn import bundled_path, load_llcnn
from cortexmap.networks.llcnn.weights import read_header
from cortexmap.networks.sources import load_network
from cortexmap.networks.training.recipe import Recipe
from cortexmap.stimuli.images import load_cropped


def test_it_is_small_and_the_cpu_preset_made_it():
    assert bundled_path().stat().st_size <= 15_000_000
    assert Recipe(**read_header(bundled_path())["training"]["recipe"]) == Recipe.of("cpu")
    assert load_llcnn(bundled_path()).config.range >= 0.06


def test_its_early_sheets_hold_every_orientation():
    for responses in record_responses(load_network(layers="layer1,layer2"), device="cpu").values():
        features = preference_maps(responses)
        angles = features.fields["orientation"][features.valid("orientation")]
        shares = np.bincount(np.rint(angles / 22.5).astype(int) % 8, minlength=8) / angles.size
        assert shares.min() > 0.03


def test_it_is_as_accurate_as_its_file_says(real_data, tmp_path):
    with tarfile.open(real_data / "images/imagenette/val.tar") as archive:
        members = sorted((one for one in archive if one.isfile()), key=lambda one: one.name)
        archive.extractall(tmp_path, members[::6], filter="data")
    network = load_llcnn(bundled_path()).requires_grad_(False)
    paths = [tmp_path / member.name for member in members[::6]]
    pixels = np.stack([load_cropped(path, network.config.image_size) for path in paths])
    batches = (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255).split(64)
    guesses = torch.cat([network(batch).argmax(1) for batch in batches])
    right = np.take(network.config.classes, guesses.numpy()) == [path.parent.name for path in paths]
    stated = read_header(bundled_path())["training"]["history"][-1]["val_accuracy"]
    assert stated >= 0.8
    assert right.mean() == pytest.approx(stated, abs=0.04)
