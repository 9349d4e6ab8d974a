"""A class-per-folder image set that a network can learn in seconds."""

import numpy as np
from PIL import Image


def write_stripes(folder, *, per_class=24, classes=("across", "down"), seed=0):
    """Noisy stripes, horizontal and vertical by turns, with a tint for each pair of classes."""
    rng = np.random.default_rng(seed)
    for number, name in enumerate(classes):
        (folder / name).mkdir(parents=True)
        tint = np.random.default_rng(number // 2).uniform(-60, 60, 3)
        for index in range(per_class):
            wave = np.sin(np.arange(32) * rng.uniform(0.5, 0.9) + rng.uniform(0, 7))
            stripes = np.tile(wave, (32, 1)) if number % 2 else np.tile(wave, (32, 1)).T
            pixels = 128 + tint + 60 * stripes[..., None] + rng.normal(0, 10, (32, 32, 3))
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
                folder / name / f"{index}.png"
            )
    return folder
