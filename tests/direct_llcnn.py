"""The LLCNN written the slow way, with a window that slides over padded sheets."""

import math

import numpy as np
import torch
from torch.nn import functional


def direct_pooling(activity, previous, kernel, reach, centered=False):
    """Arrays are (batch, channels, height, width); `previous` may be None."""
    batch, channels, height, width = activity.shape
    rows = next(n for n in range(math.isqrt(channels), 0, -1) if channels % n == 0)
    columns = channels // rows
    size = {"mean": round(reach * rows) if reach <= 1 else int(reach)}.get(kernel, rows)
    size = max(3, size if size % 2 else size - 1)
    half = size // 2

    sheet = activity.reshape(batch, rows, columns, height, width)
    if previous is not None:
        for axis, (old, new) in enumerate(zip(previous.shape, activity.shape, strict=True)):
            previous = previous.take([i * old // new for i in range(new)], axis)
        sheet = np.concatenate([previous.reshape(sheet.shape), sheet], axis=1)
    margin = [(0, 0), (size, size), (size, size), (0, 0), (0, 0)]
    padded = np.pad(sheet, margin, "reflect" if kernel == "mexican-hat" else "constant")
    real = np.pad(np.ones_like(sheet), margin)
    top = size + sheet.shape[1] - rows - (half if previous is None or centered else size - 1)

    total, taps, weights = 0, 0, 0
    for down in range(size):
        for across in range(size):
            sigma = reach * rows if kernel == "gaussian" else reach
            q = ((down - half) ** 2 + (across - half) ** 2) / (2 * sigma**2)
            weight = {"mean": 1, "gaussian": math.exp(-q), "mexican-hat": (1 - q) * math.exp(-q)}
            left = size - half + across
            window = np.s_[:, top + down : top + down + rows, left : left + columns]
            total = total + weight[kernel] * padded[window]
            taps = taps + real[window]
            weights += abs(weight[kernel])
    return (total / (taps if kernel == "mean" else weights)).reshape(activity.shape)


def direct_forward(state, images, kernel, reach):
    """The logits and each pooled output, from a state dict under the authors' names."""
    pooled = {}

    def norm(name, x):
        keys = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(state[f"{name}.{key}"] for key in keys))

    def layer(name, second_norm, x, stride):
        weight = state[f"{name}.conv.weight"]
        y = norm(f"{name}.bn", functional.conv2d(x, weight, None, stride, weight.shape[-1] // 2))
        y = y.relu() if kernel == "gaussian" else y
        pooled[name] = torch.from_numpy(direct_pooling(y.numpy(), x.numpy(), kernel, reach))
        return norm(second_norm, pooled[name])

    x = functional.max_pool2d(layer("conv1", "bn1", images, 2).relu(), 3, 2, 1)
    for stage in (1, 2, 3, 4):
        for block in (0, 1):
            at, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            y = layer(f"{at}.conv1", f"{at}.bn1", x, stride).relu()
            y = layer(f"{at}.conv2", f"{at}.bn2", y, 1)
            if stride == 2:
                x = layer(f"{at}.downsample.0", f"{at}.downsample.1", x, 2)
            x = (x + y).relu()
    return x.mean((2, 3)) @ state["fc.weight"].T + state["fc.bias"], pooled
