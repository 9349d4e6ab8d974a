"""Small models and checkpoint files for the tests of extraction, wiring and robustness."""

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

from cortexmap.networks.llcnn import LLCNN, LLCNNConfig


def resnet_weights(*, widths=(16, 16, 24, 32), bottleneck=False, blur=False, classes=10, seed=0):
    """Random weights of a narrow ResNet with two blocks a stage, under the standard names."""
    generator, weights = torch.Generator().manual_seed(seed), {}

    def draw(*shape):
        return torch.randn(*shape, generator=generator)

    def add(conv, norm, outputs, inputs, size, stride):
        if blur and stride > 1 and inputs >= 16:
            taps = torch.outer(*[torch.tensor([1.0, 2, 1])] * 2) / 16
            weights[f"{conv}.blur_filter"] = taps.repeat(inputs, 1, 1, 1)
            conv += ".conv"
        weights[f"{conv}.weight"] = draw(outputs, inputs, size, size) / (size * inputs**0.5)
        weights[f"{norm}.weight"] = 1 + 0.2 * draw(outputs)
        weights[f"{norm}.bias"] = 0.2 * draw(outputs)
        weights[f"{norm}.running_mean"] = 0.2 * draw(outputs)
        weights[f"{norm}.running_var"] = (0.2 * draw(outputs)).exp()

    add("conv1", "bn1", inputs := widths[0], 3, 7, 2)
    for stage, width in enumerate(widths, start=1):
        for block in (0, 1):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            convs = [(width, inputs, 3, stride), (width, width, 3, 1)]
            if bottleneck:
                convs = [(width, inputs, 1, 1), (width, width, 3, stride), (2 * width, width, 1, 1)]
            for number, conv in enumerate(convs, start=1):
                add(f"{name}.conv{number}", f"{name}.bn{number}", *conv)
            outputs = convs[-1][0]
            if stride > 1 or inputs != outputs:
                add(f"{name}.downsample.0", f"{name}.downsample.1", outputs, inputs, 1, stride)
            inputs = outputs
    if classes:
        weights |= {"fc.weight": draw(classes, inputs), "fc.bias": draw(classes)}
    return weights


def resnet_outputs(weights, images):
    """Every block's and convolution's output for pixels in [0, 1], computed without modules."""
    outputs = {}

    def layer(values, conv, norm, stride):
        key = conv
        if f"{conv}.blur_filter" in weights:
            blur, key = weights[f"{conv}.blur_filter"], f"{conv}.conv"
            values = functional.conv2d(values, blur, padding=1, groups=len(blur))
        kernel = weights[f"{key}.weight"]
        outputs[conv] = functional.conv2d(values, kernel, None, stride, kernel.shape[-1] // 2)
        names = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(outputs[conv], *(weights[f"{norm}.{key}"] for key in names))

    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    values = layer((images - mean) / deviation, "conv1", "bn1", 2).relu()
    values = functional.max_pool2d(values, 3, 2, 1)
    for name in (f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)):
        stride = 2 if name in ("layer2.0", "layer3.0", "layer4.0") else 1
        strides = (1, stride, 1) if f"{name}.bn3.weight" in weights else (stride, 1)
        hidden = values
        for number, step in enumerate(strides, start=1):
            hidden = hidden.relu() if number > 1 else hidden
            hidden = layer(hidden, f"{name}.conv{number}", f"{name}.bn{number}", step)
        if f"{name}.downsample.1.weight" in weights:
            values = layer(values, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        outputs[name] = values = (hidden + values).relu()
    return outputs


def write_tdann(path, weights, heads=None):
    """A checkpoint nested as VISSL nests it, with the trunk's layers listed twice."""
    trunk = {
        prefix + key: tensor
        for key, tensor in weights.items()
        for prefix in ("base_model.", "_feature_blocks.")
        if not key.startswith("fc.")
    }
    model = {"trunk": trunk, "heads": heads or {}}
    state = {"base_model": {"model": model}, "losses": [np.float64(0.5)]}
    torch.save({"phase_idx": 199, "classy_state_dict": state}, path)
    return f"tdann:{path}"


def write_positions(folder, name, dims, side, seed=0):
    """One of TDANN's position files. Returns the coordinates as stored."""
    folder.mkdir(exist_ok=True)
    coordinates = np.random.default_rng(seed).uniform(0, side, (int(np.prod(dims)), 2))
    np.savez(
        folder / f"{name}.npz",
        name=name,
        dims=dims,
        coordinates=coordinates,
        neighborhood_indices=np.zeros((2, 3), int),
        neighborhood_width=1.0,
    )
    return coordinates


def small_llcnn(**options):
    settings = {"widths": (36, 36, 49, 64), "class_count": 10, "image_size": 16} | options
    return LLCNN(LLCNNConfig(**settings)).eval()


def seeded(build, seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return build()


def conv_stack(*channels):
    """1 x 1 convolutions named "0", "1", ... from RGB through `channels`."""
    pairs = zip((3, *channels), channels, strict=False)
    return seeded(lambda: nn.Sequential(*(nn.Conv2d(*pair, 1, bias=False) for pair in pairs)))


def write_noise_images(folder, count, size, seed=0):
    """PNG files that need no resizing. Returns them as a batch in [0, 1]."""
    folder.mkdir(parents=True, exist_ok=True)
    pictures = np.random.default_rng(seed).integers(0, 256, (count, size, size, 3), np.uint8)
    for index, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{index:03}.png")
    return torch.from_numpy(pictures).permute(0, 3, 1, 2).contiguous() / 255
