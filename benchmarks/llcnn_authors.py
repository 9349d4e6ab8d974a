"""The LLCNN authors' own model, from a clone of BashivanLab/LLCNN."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from torch import nn


def authors_llcnn(clone: str) -> nn.Module:
    """The paper's Gaussian network, with random weights."""
    # Their package is called `models`, and so is a script beside this one.
    package = sys.modules["authors_models"] = ModuleType("authors_models")
    package.__path__ = [str(Path(clone, "models"))]
    build = import_module("authors_models.resnet_imagenet_continuoustopo").ResNet18
    return build(1000, "gaussian", 1, 0.0, 0.23, continuous=True)
