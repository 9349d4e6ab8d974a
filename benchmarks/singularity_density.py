"""Pinwheels per squared half distance on random fields, against theory: bias and coverage."""

import numpy as np
from scipy import optimize, special

import cortexmap

MAPS = 40
CASES = (48, 2, ""), (48, 5, ""), (128, 2, ""), (128, 4, ""), (128, 4, "noisy")
CASES += (128, 2, "angles alone"), (128, 4, "angles alone")
# A Gaussian field's angles are half alike where the field itself has this correlation.
RHO = optimize.brentq(lambda r: np.pi / 4 * r * special.hyp2f1(0.5, 0.5, 2, r**2) - 0.5, 0.1, 0.9)
POWERS = {
    "ring": lambda k: np.exp(-(((k - 1) / 0.1) ** 2) / 2),
    "blurred noise": lambda k: np.exp(-(k**2)),
    "wide noise": lambda k: np.exp(-3 * k),
}


def theory(power):
    """The half distance, and by Rice's formula the zeros in its square."""
    k = np.linspace(0, 8, 4000)
    weights = k * power(k)
    half = optimize.brentq(lambda r: np.average(special.j0(k * r), weights=weights) - RHO, 0.1, 3)
    return half, np.average(k**2, weights=weights) / (4 * np.pi) * half**2


def measured(power, side, half, spoiled, seed):
    """On a window of a larger field, whose half distance is `half` pixels."""
    frequencies = 2 * np.pi * np.fft.fftfreq(2 * side) * half / theory(power)[0]
    white = np.random.default_rng(seed).normal(size=(4, 2 * side, 2 * side))
    amplitude = np.sqrt(power(np.hypot(frequencies[:, None], frequencies)))
    field = np.fft.ifft2((white[0] + 1j * white[1]) * amplitude)[:side, :side]
    if spoiled == "noisy":
        field += 0.5 * field.std() * (white[2] + 1j * white[3])[:side, :side] / np.sqrt(2)
    if spoiled == "angles alone":
        field = np.angle(field, deg=True) / 2 % 180
    return cortexmap.analyze_v1(field, topics=["pinwheels"]).measures["singularity_density"]


if __name__ == "__main__":
    print("| field | side, half distance | theory | mean | given | covered |\n" + "|---" * 6 + "|")
    for name, power in POWERS.items():
        truth = theory(power)[1]
        for side, half, spoiled in CASES:
            found = [measured(power, side, half, spoiled, seed) for seed in range(MAPS)]
            found = [one for one in found if one.value is not None]
            mean = np.mean([one.value for one in found])
            covered = sum(one.low <= truth <= one.high for one in found)
            row = name, f"{side}, {half} {spoiled}", f"{truth:.3f}", f"{mean:.3f}"
            print("|", " | ".join([*row, str(len(found)), str(covered)]), "|")
