"""Planted maps as a lab would measure them: with smooth noise, trials, vessels and drift.

Lengths are in pixels. Each generator takes a random generator first.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import fft, ndimage, spatial

import cortexmap
from cortexmap.core import FeatureMap, Responses, Sheet
from cortexmap.measures.field.pinwheels import find_zeros

PROFILES = {
    "gaussian": lambda f, width: np.exp(-0.5 * ((f - 1) / width) ** 2),
    "lognormal": lambda f, width: np.exp(-0.5 * (np.log(f) / width) ** 2) / f,
    "flat": lambda f, width: 1.0 * (np.abs(f - 1) < np.sqrt(3) * width),
}
"""The power at each wavenumber, summed around its circle."""


@dataclass(frozen=True)
class Planted:
    polar: np.ndarray
    """q·exp(2iθ), of unit power."""
    spacing: float
    density: float
    """That of the process, for each squared spacing."""

    def plus(self, noise):
        return replace(self, polar=self.polar + noise)

    def features(self, *, angles_only=False, mask=None):
        features = FeatureMap.from_polar(Sheet.grid(self.polar.shape, mask=mask), self.polar)
        angles = FeatureMap(features.sheet, {"orientation": features.fields["orientation"]})
        return angles if angles_only else features


def white(rng, shape):
    return (rng.standard_normal((*shape, 2), np.float32) / np.float32(np.sqrt(2))).view("c8")[
        ..., 0
    ]


def radii(size, stretch=1.0):
    along = fft.fftfreq(size)
    return np.maximum(np.hypot(along * stretch**0.5, along[:, None] / stretch**0.5), 1e-9)


def with_spectrum(rng, power, size):
    """A corner of a larger field, so that its edges are open."""
    gain = np.sqrt(power / power.mean()).astype(np.float32)
    return fft.ifft2(white(rng, power.shape) * gain, norm="ortho")[:size, :size]


def ring_map(rng, size=160, spacing=20, width=0.1, *, profile="gaussian", stretch=1.0, tail=0.0):
    """A Gaussian map. `tail` is the share of its power in true fine structure, falling as f⁻⁵."""
    f = radii(fft.next_fast_len(size + 4 * round(spacing)), stretch) * spacing
    power = PROFILES[profile](f, width) / np.maximum(f, 0.1)
    power[0, 0] = 0
    mean = np.average(f, weights=power)
    fine = np.where((f > 1) & (f < 4), np.maximum(f, 1) ** -5, 0)
    power = (1 - tail) * power / power.sum() + tail * fine / fine.sum()
    density = np.pi * np.average(f**2, weights=power) / mean**2
    return Planted(with_spectrum(rng, power, size), spacing / mean, density)


def drifting_map(rng, size=160, spacing=20, width=0.1, ratio=2.0):
    """Under z → log(1 + az) / a, which keeps angles, the spacing grows `ratio` times along x."""
    source = ring_map(rng, 2 * size, spacing, width)
    growth = 2 * (ratio - 1) / (ratio + 1) / size
    y, x = np.indices((size, size)) - size / 2
    scale = 1 + growth * (x + 1j * y)
    place = np.log(scale) / growth + size * (1 + 1j)
    polar = ndimage.map_coordinates(source.polar, [place.imag, place.real])
    return Planted(polar, source.spacing * np.abs(scale).mean(), source.density)


@cache
def _grown(model, seed):
    """Its own mean wavenumber within twice that, and its own zeros, are the truth."""
    polar = cortexmap.simulate(model, seed=seed).polar()
    power, f = np.abs(fft.fft2(polar - polar.mean())) ** 2, radii(len(polar))
    mean = np.average(f, weights=power**2)
    for _ in range(5):
        mean = np.average(f, weights=power * (np.abs(f / mean - 1) < 0.5))
    density = len(find_zeros(polar, periodic=True)["row"]) / polar.size / mean**2
    return Planted(polar / np.sqrt(np.mean(np.abs(polar) ** 2)), 1 / mean, density)


def model_map(rng, model, seeds=10):
    """One of a few runs of a model, moved round its torus and then cut open."""
    grown = _grown(model, int(rng.integers(seeds)))
    return replace(
        grown, polar=np.roll(grown.polar, rng.integers(len(grown.polar), size=2), (0, 1))
    )


def blurred(rng, size, sigma):
    f = radii(fft.next_fast_len(size + round(6 * sigma) + 1))
    return with_spectrum(rng, np.exp(-((2 * np.pi * sigma * f) ** 2)), size)


def band_passed(rng, size, fine, coarse):
    f = radii(fft.next_fast_len(size + round(4 * coarse)))
    gains = [np.exp(-2 * (np.pi * sigma * f) ** 2) for sigma in (fine, coarse)]
    return with_spectrum(rng, (gains[0] - gains[1]) ** 2, size)


def power_law(rng, size, exponent):
    """With unit variance within the frame."""
    noise = with_spectrum(rng, np.maximum(radii(2 * size), 1 / size) ** -exponent, size)
    return (noise - noise.mean()) / noise.std()


def vessels(rng, size, width, count=6):
    """True on wavy lines that cross the frame."""
    y, x = np.indices((size, size)) - size / 2
    covered = np.zeros((size, size), bool)
    for _ in range(count):
        turned = (x + 1j * y) * np.exp(2j * np.pi * rng.random())
        course = size * (
            rng.uniform(-0.4, 0.4) + 0.05 * np.sin(8 * turned.real / size + rng.random() * 7)
        )
        covered |= np.abs(turned.imag - course) < width / 2
    return covered


def cell_bodies(rng, size, count, radius, background=0.25):
    """Discs of random orientation, on noise with this share of their amplitude."""
    y, x = np.indices((size, size))
    polar = background * white(rng, (size, size))
    for row, column in rng.uniform(0, size, (count, 2)):
        polar[np.hypot(y - row, x - column) < radius] += np.exp(2j * np.pi * rng.random())
    return polar


def packed_cells(rng, size, radius, gap, background=0.25, *, hollow=0.0):
    """Cells of unequal strength that never overlap. A `hollow` share of the radius is nucleus."""
    along = np.arange(-1, size / (2 * radius + gap) + 1)
    places = np.stack(np.meshgrid(along, along), -1).reshape(-1, 2)
    places = (places + rng.uniform(-0.4, 0.4, places.shape)) * (2 * radius + gap)
    distance, cell = spatial.KDTree(places).query(np.indices((size, size)).T)
    tuning = np.exp(2j * np.pi * rng.random(len(places)) + 0.3 * rng.normal(size=len(places)))
    inside = (distance < radius) & (distance >= hollow * radius)
    return tuning[cell] * inside + background * white(rng, (size, size))


def trials(polar, frame, *, repeats=4, orientations=8, resting=1.0):
    """Cosine tuning plus a real `frame()` of noise in each trial.

    A frame of variance v leaves noise of power 4 v / (repeats · orientations) in the map.
    """
    shown = np.tile(np.arange(orientations) * 180 / orientations, repeats)
    tuned = [(polar * np.exp(-2j * np.radians(angle))).real for angle in shown]
    values = np.array([resting + image + frame() for image in tuned], np.float32)
    sheet = Sheet.grid(polar.shape)
    return Responses(sheet, values.reshape(len(shown), -1), {"orientation": shown})
