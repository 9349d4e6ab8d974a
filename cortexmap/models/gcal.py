"""Hebbian learning with gain control and adaptation, after Stevens, Law, Antolík & Bednar 2013.

Lengths are in the paper's sheet coordinates, in which the column spacing is about 0.25.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from ..core import Array, FeatureMap, wrapped
from .base import POLAR_FIELDS, Model, Plausible, Size, Stage, Steps, step_counts

if TYPE_CHECKING:
    from .projection import Projection

LGN_DENSITY = 24
BAR_LENGTH, BAR_WIDTH = 0.20624, 0.044194
BAR_WINDOW = 48
"""The cells a side in which a bar is drawn. Outside them it is under 2e-5."""
# Gaussians, each as its σ and the radius at which it is cut.
CENTER, SURROUND, GAIN_POOL = (0.036925, 0.375), (0.1477, 0.375), (0.125, 0.25)
AFFERENT, EXCITATORY, INHIBITORY = (0.27083, 0.27083), (0.025, 0.104), (0.075, 0.22917)
LGN_STRENGTH, GAIN_CONSTANT, GAIN_STRENGTH, AFFERENT_STRENGTH = 13.98, 0.11, 0.6, 1.5
SETTLING_STEPS = 16
FIRST_THRESHOLD, THRESHOLD_RATE, AVERAGING_RATE = 0.2, 0.01, 0.009
GRATING_FREQUENCY, GRATING_ORIENTATIONS = 2.4, 16
MAX_UNLEARNED = 0.1
"""A run has converged once the first random weights are this share of the median unit's."""
_ROUNDING = 1e-4


class Gcal(Model):
    """Orientation learned from bars, with gain control and adapting thresholds (Stevens et al.)."""

    name = "gcal"

    size: Size = 98
    steps: Steps = Field(default=10_000, description="Input patterns.")
    variant: Literal["gcal", "gcl", "al", "l"] = Field(
        default="gcal",
        description="gcal, gcl (gain control without adaptation), al (the reverse) or l (neither).",
    )
    contrast: Annotated[float, Plausible(0.3, 1)] = Field(
        default=1, ge=0.01, le=1, description="The bars' peak, of at most 1."
    )
    density: float = Field(
        default=49,
        ge=24,
        le=98,
        description="Units along a length of 1 in the paper's sheet, which is about four spacings.",
    )
    excitation: float = Field(default=1.7, ge=0, le=2, description="Lateral excitation's strength.")
    inhibition: Annotated[float, Plausible(1.3, 1.6)] = Field(
        default=1.4, ge=0, le=3, description="Lateral inhibition's strength."
    )
    afferent_rate: Annotated[float, Plausible(0.07, 0.2, log=True)] = Field(
        default=0.1, gt=0, le=1, description="The learning rate of the ON and OFF inputs."
    )
    inhibitory_rate: float = Field(
        default=0.3, ge=0, le=1, description="The learning rate of lateral inhibition."
    )
    target_activity: float = Field(
        default=0.024, gt=0, le=0.2, description="The mean activity that adaptation holds."
    )

    def features(self) -> tuple[str, ...]:
        return POLAR_FIELDS

    def memory(self) -> int:
        lateral = (2 * INHIBITORY[1] * self.density + 18) ** 2
        return int(self.size**2 * (8000 + 9 * lateral)) + 2**20

    @property
    def side(self) -> float:
        return self.size / self.density

    @property
    def lgn_size(self) -> int:
        """Cells along each side of the retina, and of the ON and OFF sheets."""
        return round(LGN_DENSITY * self.side)

    def develop(self, rng: np.random.Generator) -> Iterator[Stage]:
        afferent = self.connect(self.lgn_size, AFFERENT, rng, sheets=2)
        taps = self.excitatory_taps()
        inhibitory = self.connect(self.size, INHIBITORY, rng)
        threshold = np.full(self.size**2, FIRST_THRESHOLD, np.float32)
        average = np.full(self.size**2, self.target_activity)
        unlearned = np.ones(self.size**2)
        for start, stop in step_counts(self.steps, 20):
            for inputs in self.lgn(self.bars(rng, stop - start)):
                drive = AFFERENT_STRENGTH * afferent.respond(inputs) - threshold
                activity = inhibitory.settle(drive, taps, self.inhibition, SETTLING_STEPS)
                unlearned *= afferent.learn(inputs, activity, self.afferent_rate)
                inhibitory.learn(activity, activity, self.inhibitory_rate)
                if self.variant in ("gcal", "al"):
                    average += AVERAGING_RATE * (activity - average)
                    threshold += THRESHOLD_RATE * (average - self.target_activity)
            share = np.median(unlearned)
            shortfall = f"the first random weights are still {share:.0%} of a typical unit's"
            yield Stage(
                stop, lambda: self._tuning(afferent), shortfall if share > MAX_UNLEARNED else None
            )

    def bars(self, rng: np.random.Generator, count: int) -> Array:
        """(count, row, column) images, with one Gaussian bar for each unit of area."""
        draws = rng.random((3, max(round(self.side**2), 1), count, 1, 1), np.float32)
        size, window = self.lgn_size, min(self.lgn_size, BAR_WINDOW)
        cells = (np.arange(size, dtype=np.float32) + 0.5) / size
        near = np.arange(window) - window // 2
        images = np.zeros((count, size, size), np.float32)
        for center_x, center_y, turn in zip(*draws, strict=True):
            columns = ((center_x * size).astype(np.intp) + near) % size
            rows = ((center_y * size).astype(np.intp) + near[:, None]) % size
            x = self.side * wrapped(cells[columns] - center_x, 1)
            y = self.side * wrapped(cells[rows] - center_y, 1)
            cos, sin = np.cos(np.pi * turn), np.sin(np.pi * turn)
            square = np.square(x * (cos / BAR_LENGTH) + y * (sin / BAR_LENGTH))
            square += np.square(y * (cos / BAR_WIDTH) - x * (sin / BAR_WIDTH))
            places = (np.arange(count)[:, None, None] * size + rows) * size + columns
            bar = np.exp(-0.5 * np.minimum(square, 60))
            images.put(places, np.maximum(images.take(places), bar))
        return self.contrast * images

    def lgn(self, images: Array) -> Array:
        """For each image, the activity of the ON sheet and then the OFF sheet, flattened."""
        from scipy import fft

        shape = images.shape[1:]
        receptive_field = LGN_STRENGTH * (self._spectrum(*CENTER) - self._spectrum(*SURROUND))
        linear = fft.irfft2(fft.rfft2(images) * receptive_field, shape)
        activity = np.stack([linear, -linear], axis=1)
        activity *= activity > _ROUNDING * self.contrast
        if self.variant in ("gcal", "gcl"):
            # The pool sees the sheet's first response, when the divisor is the constant alone.
            pool = self._spectrum(*GAIN_POOL) * (GAIN_STRENGTH / GAIN_CONSTANT)
            activity /= GAIN_CONSTANT + fft.irfft2(fft.rfft2(activity) * pool, shape)
        return activity.reshape(len(images), -1)

    def excitatory_taps(self) -> Array:
        """The fixed excitation along one axis. It is cut so far out that corners do not matter."""
        sigma, radius = (length * self.density for length in EXCITATORY)
        taps = np.exp(-0.5 * (np.arange(-int(radius), int(radius) + 1) / sigma) ** 2)
        scaled: Array = taps * (math.sqrt(self.excitation) / taps.sum())
        return scaled.astype(np.float32)

    def connect(
        self, sources: int, gaussian: tuple[float, float], rng: np.random.Generator, sheets: int = 1
    ) -> "Projection":
        """Gaussian weights from sheets of `sources` cells a side, times uniform noise."""
        from .projection import Projection

        sigma, radius = (length * sources / self.side for length in gaussian)
        centers = (np.arange(self.size) + 0.5) * sources / self.size - 0.5
        first = np.ceil(centers - radius).astype(np.intp)
        window = np.arange((np.floor(centers + radius) - first).max() + 1)
        along = np.square((first - centers)[:, None] + window).astype(np.float32)
        shape = self.size, self.size, sheets, len(window), len(window)
        weights = np.ones(shape, np.float32)
        for row, down in zip(weights, along, strict=True):
            square = (down[:, None] + along[:, None])[:, None]
            row *= np.exp(-square / (2 * sigma**2)) * (square <= radius**2)
            row *= 1 - rng.random(row.shape, np.float32)
        return Projection(weights, first, sources)

    def _spectrum(self, sigma: float, radius: float) -> Array:
        """That of a cut Gaussian which sums to 1, on the retina's torus."""
        pitch = self.side / self.lgn_size
        # A cell exactly on the rim is inside, however it is rounded.
        reach = radius / pitch + 1e-6
        offsets = np.arange(-math.floor(reach), math.floor(reach) + 1)
        square = offsets[:, None] ** 2 + offsets**2
        kernel = np.exp(-0.5 * square * (pitch / sigma) ** 2) * (square <= reach**2)
        waves = np.cos(2 * np.pi * np.outer(np.fft.fftfreq(self.lgn_size), offsets))
        spectrum: Array = waves @ kernel @ waves[: self.lgn_size // 2 + 1].T / kernel.sum()
        return spectrum.astype(np.float32)

    def _tuning(self, afferent: "Projection") -> FeatureMap:
        """The vector mean, over orientations, of the ON − OFF weights' response to a grating."""
        weights = afferent.weights()
        fields = weights[:, :, 0] - weights[:, :, 1]
        angles = np.pi * np.arange(GRATING_ORIENTATIONS) / GRATING_ORIENTATIONS
        cells = np.arange(fields.shape[-1])[:, None] * (self.side / self.lgn_size)
        across = cells[:, None] * np.cos(angles) - cells * np.sin(angles)
        gratings = np.exp(2j * np.pi * GRATING_FREQUENCY * across).astype(np.complex64)
        responses = np.abs(np.tensordot(fields, gratings))
        polar = responses @ np.exp(2j * angles).astype(np.complex64) / responses.sum(axis=2)
        tuning = FeatureMap.from_polar(self.sheet(), polar)
        return FeatureMap(tuning.sheet, tuning.fields, fields, angles="degrees")
