"""A network's responses to stimuli, streamed to a file a batch at a time."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ..core import Array, CortexmapError, Progress, Responses, UsageError, no_progress, plain
from ..core.labels import as_labels
from ..core.limits import MAX_ARRAY_BYTES, check_size
from ..io import Destination, PathLike, Provenance, as_destination, write_batches
from ..io.hdf5 import is_ours, read_outline
from ..stimuli.choosing import StimulusSource, load_stimuli
from ..stimuli.files import table_with_files
from ..stimuli.sets import Stimuli
from .devices import running_on
from .llcnn import PooledConv
from .network import Network, as_images, require_network
from .sources.resnet import ResidualBlock, ResNet

# On a CPU small batches are the fastest, because a layer's output then stays in the cache.
_BATCH_PIXELS = {"cpu": 8 * 224**2, "accelerator": 128 * 224**2}
_MAX_BATCH_VALUES = 2**25
_MAX_DECODERS = 8
# Only in our own modules is a norm known to be the sole reader of a convolution.
_PAIRS: dict[type[nn.Module], list[tuple[str, str]]] = {
    PooledConv: [("conv", "bn")],
    ResNet: [("conv1", "bn1")],
    ResidualBlock: [("conv1", "bn1"), ("conv2", "bn2"), ("conv3", "bn3")],
}


def extract(
    network: Network,
    stimuli: StimulusSource | Sequence[StimulusSource],
    output: PathLike | Destination,
    *,
    labels: Mapping[str, object] | None = None,
    device: str = "auto",
    batch_size: int | None = None,
    resume: bool = False,
    force: bool = False,
    progress: Progress = no_progress,
) -> Path:
    """Write every sheet's responses to a file, a batch at a time.

    Parameters
    ----------
    network : Network
        From `load_network`.
    stimuli : str, path, Stimuli or a sequence of them
        ``"gratings"``, ``"floc"`` or a folder with a subfolder for each category. Several are
        joined.
    output : path
        The HDF5 file.
    labels : dict, optional
        Such as ``{"step": 500, "seed": 1}``. They are stored as text, and reach every record of
        the file. Weights from `train` bring their own, which these add to or replace.
    device : str
        "auto", "cpu", "cuda", "cuda:N" or "mps".
    batch_size : int, optional
        Images at once. Left out, by the device and their size.
    resume : bool
        Leave `output` as it is if it holds these very responses.
    force : bool
        Replace `output` if it exists.
    progress : callable
        Called with the work done and the total.

    Returns
    -------
    Path
        The file that was written.
    """
    require_network(network)
    network = replace(network, labels={**network.labels, **as_labels(labels or {})})
    shown = load_stimuli(stimuli, network.input_size)
    provenance = network.provenance(stimuli=shown.name, **shown.design)
    path = output.path if isinstance(output, Destination) else Path(output)
    if resume and _holds(path, provenance, shown):
        return path
    destination = as_destination(output, force)
    destination.spare([*network.files, *shown.files()])
    needed, free = output_bytes(network, shown), shutil.disk_usage(destination.path.parent).free
    if needed > free:
        raise CortexmapError(
            f"{destination.path} would take {needed / 1e9:,.1f} GB, but its disk has "
            f"{free / 1e9:,.1f} GB free. Choose fewer `layers=`, or another place with `output=`."
        )
    return write_batches(
        destination,
        network.sheets,
        table_with_files(shown),
        _response_batches(network, shown, device, batch_size, progress),
        provenance,
        notes=network.notes,
    )


def _holds(path: Path, provenance: Provenance, stimuli: Stimuli) -> bool:
    if not (path.is_file() and is_ours(path)):
        return False
    stored = read_outline(path, budget=0)
    same_source = stored.provenance.to_record() == provenance.to_record()
    return same_source and plain(stored.stimuli) == plain(stimuli.table)


def record_responses(
    network: Network,
    stimuli: StimulusSource | Sequence[StimulusSource] = "gratings",
    *,
    device: str = "auto",
    batch_size: int | None = None,
    progress: Progress = no_progress,
) -> dict[str, Responses]:
    """Every sheet's responses in memory, ready for a battery.

    Parameters
    ----------
    network : Network
        From `load_network`.
    stimuli : str, path, Stimuli or a sequence of them
        ``"gratings"``, ``"floc"`` or a folder with a subfolder for each category. Several are
        joined.
    device : str
        "auto", "cpu", "cuda", "cuda:N" or "mps".
    batch_size : int, optional
        Images at once. Left out, by the device and their size.
    progress : callable
        Called with the work done and the total.

    Returns
    -------
    dict of Responses
        By sheet.
    """
    require_network(network)
    shown = load_stimuli(stimuli, network.input_size)
    check_size("The set of responses", output_bytes(network, shown), MAX_ARRAY_BYTES, "bytes")
    batches = list(_response_batches(network, shown, device, batch_size, progress))
    table = table_with_files(shown)
    return {
        name: Responses(
            sheet, np.concatenate([batch[name] for batch in batches]), table, network.notes
        )
        for name, sheet in network.sheets.items()
    }


def output_bytes(network: Network, stimuli: Stimuli) -> int:
    """The size of the responses, as float32."""
    return 4 * len(stimuli) * _unit_count(network)


def choose_batch_size(requested: int | None, size: int, device: torch.device) -> int:
    """`requested`, or as many images of `size` pixels a side as suit the device."""
    if requested is not None and requested < 1:
        raise UsageError(f"`batch_size=` is {requested}; it must be at least 1.")
    pixels = _BATCH_PIXELS["cpu" if device.type == "cpu" else "accelerator"]
    return requested or min(max(pixels // size**2, 1), 512)


def _unit_count(network: Network) -> int:
    return sum(sheet.size for sheet in network.sheets.values())


def _response_batches(
    network: Network, stimuli: Stimuli, device_name: str, batch_size: int | None, progress: Progress
) -> Iterator[dict[str, Array]]:
    if not network.readouts:
        raise UsageError(
            f"{network.name} was loaded without sheets, so there is nothing to record."
        )
    with running_on(device_name, network.model) as device, norms_folded(network):
        step = choose_batch_size(batch_size, stimuli.size, device)
        step = batch_size or max(min(step, _MAX_BATCH_VALUES // _unit_count(network)), 1)
        decoders = min(joblib.cpu_count(), _MAX_DECODERS)
        done = 0
        progress(done, len(stimuli))
        # On a CPU, a decoder that takes a core during a pass stalls all of torch's threads.
        for pictures in stimuli.batches(step, threads=decoders, ahead=device.type != "cpu"):
            with torch.no_grad():
                responses = network.respond(as_images(pictures, device))
            batch = {name: values.cpu().numpy() for name, values in responses.items()}
            _check_finite(batch, stimuli, done)
            yield batch
            done += len(pictures)
            progress(done, len(stimuli))


def _check_finite(batch: dict[str, Array], stimuli: Stimuli, start: int) -> None:
    for sheet, values in batch.items():
        finite = np.isfinite(values).all(axis=1)
        if not finite.all():
            row = start + int(finite.argmin())
            labels = ", ".join(f"{name} {column[row]}" for name, column in stimuli.table.items())
            raise CortexmapError(
                f"{sheet} gave NaN or infinity for stimulus {row} ({labels}). "
                "Check the network's weights and preprocessing."
            )


@contextmanager
def norms_folded(network: Network) -> Iterator[None]:
    """Fold batch norms into the convolutions before them, which saves a pass over each layer.

    A pair that is itself recorded is left alone, and the model is put back afterwards.
    """
    modules = network.modules
    recorded = {modules[name] for readout in network.readouts.values() for name in readout.modules}
    with ExitStack() as restore:
        for parent in modules.values():
            for names in _PAIRS.get(type(parent), ()):
                conv, norm = (getattr(parent, name, None) for name in names)
                if recorded & {conv, norm}:
                    continue
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    folded = fuse_conv_bn_eval(conv, norm), nn.Identity()
                    for name, module in zip(names, folded, strict=True):
                        restore.callback(setattr, parent, name, getattr(parent, name))
                        setattr(parent, name, module)
        yield
