"""Models from the Hugging Face Hub (``hf:NAME``), or from a copy in a folder.

timm's plain ResNets are built in. Every other model is built by its own library.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from ...core import CortexmapError, UsageError
from ...io.tensors import pickles_are_safe
from ..checkpoints import file_sha256, read_checkpoint, state_sha256
from ..devices import seeded
from ..network import Network
from ..options import NetworkOptions
from .resnet import STAGES, load_resnet

# Variants such as resnet50_gn or resnet50d differ in ways that their weights do not all show.
_PLAIN_RESNET = re.compile(r"resnet(18|26|34|50|101|152|200)|wide_resnet(50|101)_2")
_USUAL = {"in_chans": 3, "global_pool": "avg", "num_classes": None}
"""The arguments that timm saves with every model. The weights show the number of classes."""
_USUAL_SHEETS = 4
_NOT_IN_READING_ORDER = ("hiera", "yolos")
"""Hiera reorders its patches, and YOLOS has tokens of objects after them."""


def load(name: str, options: NetworkOptions) -> Network:
    description = _fetch(name, "config.json")
    with _building(name):
        config = json.loads(description.read_bytes())
        kind = str(config.get("architecture") or config.get("model_type"))
        if options.layout == "tiles" and kind.startswith(_NOT_IN_READING_ORDER):
            raise UsageError(
                f"The tokens of hf:{name} are not its image patches in reading order, so they "
                "cannot be tiled. Use `layout='channels'`."
            )
        if "architecture" in config and "pretrained_cfg" in config:
            return _from_timm(name, config)
        if "model_type" in config:
            return _from_transformers(name)
        raise ValueError("its config.json is neither timm's nor transformers'")


@contextmanager
def _building(name: str) -> Iterator[None]:
    try:
        with seeded(0):  # Layers draw initial weights.
            yield
    except CortexmapError:
        raise
    except Exception as error:  # The libraries raise nearly anything.
        cause = " ".join(str(error).split())[:300]
        raise CortexmapError(
            f"hf:{name} could not be built as a model of images ({type(error).__name__}: {cause}). "
            "Check the name, or build it yourself and give it as python:MODULE:FACTORY."
        ) from error


def _library(package: str, name: str) -> Any:
    try:
        return import_module(package)
    except Exception as error:  # Beside a torchvision of another build, timm raises RuntimeError.
        raise CortexmapError(
            f"hf:{name} needs {package}, which does not import here ({type(error).__name__}: "
            f"{error}). Install it with: pip install {package}"
        ) from error


def _from_timm(name: str, config: dict[str, Any]) -> Network:
    preprocessing, path = config["pretrained_cfg"], _fetch(name, "model.safetensors")
    mean, deviation = (tuple(map(float, preprocessing[key])) for key in ("mean", "std"))
    changes = dict(config.get("model_args") or {}, num_classes=None)
    if _PLAIN_RESNET.fullmatch(config["architecture"]) and _USUAL | changes == _USUAL:
        weights = read_checkpoint(path)
        model: Any = load_resnet(weights, f"hf:{name}")
        layers, classifies = list(STAGES), "fc.weight" in weights
    else:
        source = f"local-dir:{name}" if Path(name).is_dir() else f"hf-hub:{name}"
        model = _library("timm", name).create_model(source, pretrained=True)
        listed = [item["module"] for item in getattr(model, "feature_info", ())]
        # Some models list names that they do not have.
        layers = listed if dict(model.named_modules()).keys() >= set(listed) else []
        classifies = bool(model.num_classes)
    return Network(
        name=name,
        model=model,
        input_size=int(preprocessing["input_size"][-1]),
        statistics=(mean, deviation),
        classes=_class_names(config.get("label_names") or ()),
        classifies=classifies,
        usual_layers=_spread(model, layers or _blocks(model)),
        weights_sha256=file_sha256(path),
    )


def _from_transformers(name: str) -> Network:
    transformers = _library("transformers", name)
    repository, revision = (name, None) if Path(name).is_dir() else _with_revision(name)
    source = {"revision": revision, "trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(repository, **source)
    if getattr(config, "mask_ratio", None) is not None and config.model_type.endswith("mae"):
        raise ValueError("it hides and shuffles its patches at random")
    processor = transformers.AutoImageProcessor.from_pretrained(repository, **source)
    architecture = (config.architectures or [""])[0]
    builder = getattr(transformers, architecture, transformers.AutoModel)
    whole, loading = builder.from_pretrained(
        repository,
        dtype=torch.float32,
        use_safetensors=None if pickles_are_safe() else True,
        output_loading_info=True,
        **source,
    )
    model = _image_part(whole)
    size, statistics, reverses_colors = _preprocessing(processor)
    if reverses_colors:
        model.register_forward_pre_hook(_blue_first)
    missing = {
        whole.get_submodule(key.rpartition(".")[0])
        for key in loading["missing_keys"]
        if "num_batches_tracked" not in key
    }
    classifies = "ForImageClassification" in architecture and not missing
    return Network(
        name=name,
        model=model,
        input_size=size,
        statistics=statistics,
        classes=_class_names(config.id2label) if classifies else (),
        classifies=classifies,
        usual_layers=_spread(model, _blocks(model)),
        unloaded=frozenset(key for key, module in model.named_modules() if module in missing),
        weights_sha256=state_sha256(model),
    )


def _image_part(model: Any) -> nn.Module:
    """The model, or its part that sees images if it also takes or writes text, as CLIP does."""
    if hasattr(model.config, "text_config"):
        model = model.vision_model
    elif model.config.model_type == "vision-encoder-decoder":
        model = model.encoder
    if getattr(model, "main_input_name", "pixel_values") != "pixel_values":
        raise ValueError(f"it takes {model.main_input_name}")
    assert isinstance(model, nn.Module)
    return model


def _preprocessing(processor: Any) -> tuple[int, tuple[tuple[float, ...], tuple[float, ...]], bool]:
    """The size, the mean and SD, and whether blue comes first, from what becomes of plain colors.

    Processors spell these in many ways, and leave their defaults out of their files.
    """
    plain = [Image.new("RGB", (256, 256), color) for color in ("black", "white", "red")]
    pixels = processor(plain, return_tensors="pt")["pixel_values"].double()
    _, _, height, width = pixels.shape
    if height != width:
        raise ValueError(f"it takes images of {height} x {width} pixels, and ours are square")
    black, white, red = pixels[:, :, height // 2, width // 2]
    reverses = bool(red[0] == black[0])
    if reverses:
        black, white = black.flip(0), white.flip(0)
    deviation = 1 / (white - black)
    mean, deviation = (item.round(decimals=6).tolist() for item in (-black * deviation, deviation))
    return height, (tuple(mean), tuple(deviation)), reverses


def _blue_first(_model: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return inputs[0].flip(1)


def _blocks(model: nn.Module) -> list[str]:
    """The members of the list of stages or blocks that holds the most weights."""
    lists = {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, nn.ModuleList | nn.Sequential) and name and len(module) > 1
    }
    if not lists:
        return []
    name = max(lists, key=lambda name: sum(item.numel() for item in lists[name].parameters()))
    return [f"{name}.{member}" for member, _ in lists[name].named_children()]


def _spread(model: nn.Module, layers: Sequence[str]) -> tuple[str, ...]:
    """The last of each quarter of the `layers`. A list never runs, so its last member stands in."""
    count = min(len(layers), _USUAL_SHEETS)
    names = (layers[-(-len(layers) * part // count) - 1] for part in range(1, count + 1))
    stages = ((name, model.get_submodule(name)) for name in names)
    return tuple(
        f"{name}.{len(stage) - 1}" if isinstance(stage, nn.ModuleList) else name
        for name, stage in stages
    )


def _class_names(labels: Any) -> tuple[str, ...]:
    """A list, or where some outputs may have no name, a dictionary by number."""
    if isinstance(labels, dict):
        named = {int(number): label for number, label in labels.items()}
        labels = [named.get(number, f"output {number}") for number in range(max(named) + 1)]
    return tuple(map(str, labels))


def _with_revision(name: str) -> tuple[str, str | None]:
    repository, _, revision = name.partition("@")
    return repository, revision or None


def _fetch(name: str, file: str) -> Path:
    if Path(name, file).is_file():
        return Path(name, file)
    if Path(name).is_dir():
        raise CortexmapError(f"The folder {name} has no {file}, which hf: needs.")
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HFValidationError

    repository, revision = _with_revision(name)
    try:
        return Path(hf_hub_download(repository, file, revision=revision))
    except HFValidationError as error:
        raise UsageError(
            f"{name!r} is neither OWNER/MODEL on the Hub nor a folder that holds {file}."
        ) from error
    except Exception as error:  # The hub's errors share no base, and vary with its HTTP library.
        raise CortexmapError(
            f"{file} of {name} could not be fetched from the Hugging Face Hub "
            f"({type(error).__name__}). Check the name and the connection, or put the model's "
            "files in a folder and give hf:FOLDER."
        ) from error
