"""``hf:`` against the libraries' own preprocessing and activations, on tiny saved models."""

import json
import sys

import pytest
import torch
from PIL import Image
from small_networks import seeded, write_noise_images

from cortexmap.core import CortexmapError
from cortexmap.networks.extraction import record_responses
from cortexmap.networks.sources import load_network

transformers = pytest.importorskip("transformers")

SMALL = {"hidden_size": 12, "num_attention_heads": 2, "intermediate_size": 12}
VIT = SMALL | {"num_hidden_layers": 8, "image_size": 32, "patch_size": 8}
SQUARE = {"height": 32, "width": 32}
CROPPED = {"size": {"shortest_edge": 32}, "crop_size": SQUARE}
STAGES = {"embedding_size": 8, "hidden_sizes": [8, 12, 16], "depths": [1, 2, 1]}
SWIN = {"image_size": 32, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1], "window_size": 4}
# The class, its configuration, its processor, and which of its hidden states are the sheets.
MODELS = {
    "ResNetForImageClassification": (STAGES, "Bit", CROPPED, [1, 2, 3]),
    "ViTForImageClassification": (VIT, "ViT", {"size": SQUARE}, [2, 4, 6, 8]),
    "Dinov2Model": (VIT, "MobileViT", CROPPED, [2, 4, 6, 8]),  # That processor puts blue first.
    "SwinModel": (SWIN, "ViT", {"size": SQUARE, "image_std": [0.2, 0.3, 0.4]}, [1, 2]),
    "CLIPModel": ({"vision_config": VIT, "text_config": SMALL}, "CLIP", CROPPED, [2, 4, 6, 8]),
}


def saved(folder, name, settings, processor="ViT", preprocessing=None):
    builder = getattr(transformers, name)
    model = seeded(lambda: builder(builder.config_class(**settings))).eval()
    model.save_pretrained(folder)
    processor = getattr(transformers, f"{processor}ImageProcessorPil")(**preprocessing or {})
    processor.save_pretrained(folder)
    return model, processor


@pytest.mark.parametrize("name", MODELS)
def test_activations_equal_transformers_own(tmp_path, name):
    *recipe, states = MODELS[name]
    model, processor = saved(tmp_path / "model", name, *recipe)
    write_noise_images(tmp_path / "noise", 3, 32)
    pictures = [Image.open(file).copy() for file in sorted((tmp_path / "noise").iterdir())]
    pixels = processor(pictures, return_tensors="pt")["pixel_values"]
    with torch.no_grad():
        own = getattr(model, "vision_model", model)(pixels, output_hidden_states=True)
    network = load_network(f"hf:{tmp_path / 'model'}")
    sheets = record_responses(network, tmp_path / "noise")
    for data, state in zip(sheets.values(), states, strict=True):
        hidden = own.hidden_states[state]
        expected = hidden.mean(dim=(2, 3) if hidden.ndim == 4 else 1)
        torch.testing.assert_close(torch.from_numpy(data.values), expected, rtol=1e-4, atol=1e-4)
    assert network.classifies == ("Classification" in name) == bool(network.classes)


def test_layers_that_the_checkpoint_lacks_are_not_recorded(tmp_path):
    saved(tmp_path, "ViTModel", VIT | {"num_hidden_layers": 2}, "ViT", {"size": SQUARE})
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(CortexmapError, match="weights were not loaded"):
        load_network(f"hf:{tmp_path}")


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [("BertModel", SMALL | {"vocab_size": 9}, "input_ids"), ("ViTMAEModel", VIT, "at random")],
)
def test_models_that_would_be_misread_are_refused(tmp_path, name, settings, message):
    saved(tmp_path, name, settings)
    with pytest.raises(CortexmapError, match=message):
        load_network(f"hf:{tmp_path}")


@pytest.mark.parametrize("config", [{"model_type": "yolos"}, {"architecture": "hiera_tiny_224"}])
def test_tokens_in_another_order_are_not_tiled(tmp_path, config):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(CortexmapError, match="cannot be tiled"):
        load_network(f"hf:{tmp_path}", layout="tiles")


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"model_type": "vit"}')
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(CortexmapError, match="pip install transformers"):
        load_network(f"hf:{tmp_path}")


@pytest.mark.parametrize("architecture", ["test_convnext", "test_vit", "coat_lite_tiny"])
def test_activations_equal_timms_own(tmp_path, architecture):
    timm = pytest.importorskip("timm")
    model = seeded(lambda: timm.create_model(architecture)).eval()
    timm.models._hub.save_for_hf(model, tmp_path, safe_serialization=True)
    config = timm.data.resolve_data_config(model=model)
    pixels = seeded(lambda: torch.rand(2, *config["input_size"]))
    mean, deviation = (torch.tensor(config[key])[:, None, None] for key in ("mean", "std"))
    network, own = load_network(f"hf:{tmp_path}"), []
    for name in network.sheets:
        model.get_submodule(name).register_forward_hook(lambda *call: own.append(call[2].clone()))
    with torch.no_grad():
        model((pixels - mean) / deviation)
        for found, output in zip(network.respond(pixels).values(), own, strict=True):
            torch.testing.assert_close(found, output.mean(dim=(2, 3) if output.ndim == 4 else 1))
