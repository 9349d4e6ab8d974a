"""LLCNNs: the bundled one, those that `train` wrote, and the authors' (``llcnn:FILE``)."""

from dataclasses import replace
from pathlib import Path

from ...io import PathLike
from ..checkpoints import file_sha256
from ..llcnn import LLCNN, bundled_path, load_llcnn, load_published
from ..network import Network
from ..options import NetworkOptions


def load_ours(path: PathLike | None) -> Network:
    path = path or bundled_path()
    return replace(from_llcnn(load_llcnn(path), Path(path).stem), weights_sha256=file_sha256(path))


def load_authors(path: str, options: NetworkOptions) -> Network:
    model = load_published(path, kernel=options.kernel or "gaussian", range=options.range)
    notes: tuple[str, ...] = ()
    if options.kernel is None or options.range is None:
        notes = (
            f"The checkpoint does not store its pooling, so kernel {model.config.kernel} and range "
            f"{model.config.final_range} were used. If it had others, give --kernel and --range.",
        )
    network = from_llcnn(model, Path(path).stem)
    return replace(network, weights_sha256=file_sha256(path), notes=notes)


def from_llcnn(model: LLCNN, name: str) -> Network:
    config, stacks = model.config, model.sheets()
    return Network(
        name=name,
        model=model,
        input_size=config.image_size,
        classes=config.classes,
        usual_layers=tuple(stacks),
        stacks=stacks,
        parameters={"kernel": config.kernel, "range": config.final_range},
    )
