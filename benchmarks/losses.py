"""Our spatial losses beside their authors' code, in value, gradient and CPU time.

    python benchmarks/losses.py [--tdann CLONE] [--all-tnn CLONE --tensorflow PYTHON]

`topoloss` (0.0.2) is compared if it can be imported. All-TNN needs TensorFlow 2.12, so PYTHON is an
interpreter that has it. A time is that of the value and its gradient, on one thread.
"""

import argparse
import importlib.util
import math
import runpy
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from harness import print_table
from tdann_peer import import_tdann
from torch import nn

from cortexmap.networks.all_tnn import AllTNN, LocallyConnected
from cortexmap.networks.llcnn import LLCNNConfig
from cortexmap.networks.losses import NeighborLoss, RelativeLoss, TopoLoss
from cortexmap.networks.tdann import AREAS, retinotopic_positions

ROUNDS = 7
ALL_TNN = """
import sys, time, types
import numpy as np, tensorflow as tf
clone, file, rounds = sys.argv[1:]
tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
for name in "all_tnn", "all_tnn.models", "all_tnn.models.model_helper":
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [f"{clone}/{name.replace('.', '/')}"]
from all_tnn.models.model_helper.tnn_helper_functions import compute_weights_cosine_distance
given = np.load(file)
kernel, bias = tf.Variable(given["kernel"]), tf.Variable(given["bias"])
size = (int(given["size"]),) * 2
@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = compute_weights_cosine_distance(kernel, bias, size, True)
    return loss, tape.gradient(loss, [kernel, bias])[0]
seconds = []
for _ in range(int(rounds) + 1):
    start = time.process_time()
    value, gradient = step()
    seconds.append(time.process_time() - start)
np.savez(file, value=value, gradient=gradient, seconds=np.median(seconds[1:]))
"""


def measure(loss, inputs):
    """The value, the first input's gradient and the median CPU seconds."""
    seconds = []
    for _ in range(ROUNDS + 1):
        start = time.process_time()
        value = loss()
        gradient = torch.autograd.grad(value, inputs)[0]
        seconds.append(time.process_time() - start)
    return float(value.detach()), gradient.numpy(), float(np.median(seconds[1:]))


def row(name, ours, theirs):
    error = np.abs(ours[1] - theirs[1]).max() / np.abs(theirs[1]).max()
    times = 1000 * ours[2], 1000 * theirs[2], ours[2] / theirs[2]
    return [name, ours[0], f"{abs(ours[0] - theirs[0]):.0e}", f"{error:.0e}", *times]


def topoloss_row(name, layer, shrink):
    import topoloss

    model = nn.Sequential(layer)
    theirs = topoloss.TopoLoss([topoloss.LaplacianPyramid("0", shrink, shrink)])
    return row(
        f"TopoLoss, {name}, shrink {shrink}",
        measure(lambda: TopoLoss(shrink)(layer.weight), layer.weight),
        measure(lambda: theirs.compute(model), layer.weight),
    )


def tdann_row(theirs, name, shape, memory_format, *, alone=False):
    area = AREAS[name]
    places = retinotopic_positions(area, *shape[:2], np.random.default_rng(0)) / area.scale
    loss = RelativeLoss(places.astype(np.float32), area.tile / area.scale)
    units = loss.neighborhood()
    output = torch.randn(128, *shape).relu().contiguous(memory_format=memory_format)
    layout = "channels last" if memory_format == torch.channels_last else "channels first"
    if alone:
        loss, output = RelativeLoss(loss.positions[units], loss.width), output.flatten(1)[:, units]
        units, layout = torch.arange(len(units)), "those units alone"
    output.requires_grad_()
    return row(
        f"TDANN, {len(units)} units of {name}, {layout}",
        measure(lambda: loss(output, units), output),
        measure(lambda: theirs(output, loss.positions, units[None]), output),
    )


def all_tnn_row(name, layer, options):
    nn.init.normal_(layer.bias, std=0.1)
    # Neighbors share a part, or the loss would be 0.5 under any layout.
    layer.weight.data += torch.cumsum(layer.weight.data, dim=2) / math.sqrt(layer.weight.shape[2])
    value, gradient, seconds = measure(
        lambda: NeighborLoss()(layer.weight, layer.bias), [layer.weight, layer.bias]
    )

    def as_keras(weight):
        return weight.reshape(-1, *weight.shape[2:]).swapaxes(1, 2)

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "layer.npz")
        kernel, bias = as_keras(layer.weight.detach().numpy()), layer.bias.detach().numpy()
        np.savez(file, kernel=kernel, bias=bias, size=layer.size)
        command = [options.tensorflow, "-c", ALL_TNN, options.all_tnn, str(file), str(ROUNDS)]
        subprocess.run(command, check=True)
        theirs = [np.load(file)[key] for key in ("value", "gradient", "seconds")]
    return row(f"All-TNN, {name}", (value, as_keras(gradient), seconds), [*theirs[:2], +theirs[2]])


def rows(options):
    if importlib.util.find_spec("topoloss"):
        yield topoloss_row("64 × 64 × 3 × 3", nn.Conv2d(64, 64, 3), 3)
        yield topoloss_row("512 × 512 × 3 × 3", nn.Conv2d(512, 512, 3), 3)
        yield topoloss_row("3,072 × 768", nn.Linear(768, 3072), 8)
    if options.tdann:
        import_tdann(options.tdann, "utils.torch_utils")
        # The file alone, as its package needs VISSL.
        file = Path(options.tdann, "spacetorch/losses/losses_torch.py")
        theirs = runpy.run_path(str(file))["spatial_correlation_loss"]
        for name, shape in ("layer2.0", (128, 28, 28)), ("layer4.1", (512, 7, 7)):
            yield tdann_row(theirs, name, shape, torch.channels_last)
            yield tdann_row(theirs, name, shape, torch.contiguous_format)
        yield tdann_row(theirs, name, shape, torch.contiguous_format, alone=True)
    if options.all_tnn:
        config = LLCNNConfig(kernel="none", widths=(64, 81, 256, 2500), image_size=150)
        layers = [part for part in AllTNN(config).modules() if isinstance(part, LocallyConnected)]
        for number in 1, 4, 6:
            yield all_tnn_row(f"layer{number}", layers[number - 1], options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tdann", help="a clone of neuroailab/TDANN")
    parser.add_argument("--all-tnn", help="a clone of KietzmannLab/All-TNN")
    parser.add_argument("--tensorflow", default="python", help="a Python with TensorFlow 2.12")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    errors = ["value's error", "gradient's relative error"]
    header = ["loss", "value", *errors, "our ms", "their ms", "ours / theirs"]
    print_table(header, rows(parser.parse_args()))


if __name__ == "__main__":
    main()
