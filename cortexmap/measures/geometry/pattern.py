"""A map on a grid with its geometry, each step worked out once and at the map's own scale."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ...core import ORIENTATION, Array, FeatureMap, Table, kind_of, strength_names
from ..field.pinwheels import find_zeros
from ..grid.lags import similarity_by_lag
from ..grid.smoothing import local_mean, taper
from .fractures import Fracture, fracture_quads, trace_fractures
from .gradients import (
    Slopes,
    border_distance,
    border_quads,
    centering,
    corners,
    crossing_angles,
    gradient,
    rank_correlation,
)
from .order import MIN_PARALLELISM, Curl, alignment, curl, stream_alignment
from .shift_test import Pairing
from .similarity import half_distance

# In half distances, of which a ring spectrum has about 4.6 to its column spacing.
FRACTURE_WIDTH = 0.4
HOMOGENEITY_SIGMA = 0.8
LINEAR_ZONE_SIGMA = 0.6
STREAM_SIGMA = 0.4
BORDER_SIGMA = 0.25
EDGE_TAPER = 2.3
BLOCK_SIDE = 5.0

MIN_ROUNDNESS = 0.1
"""About the ratio of the axes of a pinwheel's core."""


class Pattern:
    """Lengths are in pixels. Quads are those of `gradients`."""

    def __init__(
        self, features: FeatureMap, half_distance_of: Callable[[str], float] | None = None
    ) -> None:
        """`half_distance_of` gives a field's in length units, if it is known from elsewhere."""
        self._half_distance_of = half_distance_of
        self.features = features
        self.periodic = features.sheet.periodic
        self._similarities: dict[str, Array] = {}
        self._scales: dict[str, float] = {}
        self._slopes: dict[str, Slopes] = {}

    def unweighted(self) -> "Pattern":
        """The same map without the strengths of its angles."""
        fields = {n: one for n, one in self.features.fields.items() if n not in strength_names()}
        features = FeatureMap(self.features.sheet, fields, angles="degrees")
        bare = Pattern(features, self._half_distance_of)
        # These never were weighted, so the two can share them.
        bare._similarities, bare._scales = self._similarities, self._scales
        return bare

    def similarity(self, name: str) -> Array:
        if name not in self._similarities:
            values = self.features.encoded(name, weighted=False)
            self._similarities[name] = similarity_by_lag(values)
        return self._similarities[name]

    def scale(self, name: str = "orientation") -> float:
        """The field's half distance, or half the frame if its similarity never halves."""
        if name not in self._scales:
            if self._half_distance_of:
                half = self._half_distance_of(name) / self.features.sheet.pixel_size
            else:
                half = half_distance(self.similarity(name))
            self._scales[name] = half if np.isfinite(half) else max(self.features.sheet.shape) / 2
        return self._scales[name]

    def block_side(self, *names: str) -> float:
        """That of the blocks which an interval leaves out, for a measure of these fields."""
        return BLOCK_SIDE * max(map(self.scale, names or ["orientation"]))

    def field(self, name: str) -> Array:
        """NaN where it has no value."""
        values = self.features.fields[name]
        return np.where(self.features.valid(name), values, np.nan).astype(np.float32, copy=False)

    @cached_property
    def polar(self) -> Array:
        """q·exp(2iθ) with a greatest q of 1; NaN where it has no value."""
        polar = self.features.polar()
        polar *= 1 / (float(np.abs(polar).max()) or 1)
        return np.where(self.features.valid("orientation"), polar, np.nan)

    @cached_property
    def turning(self) -> Array:
        """The gradient of orientation, in degrees a pixel."""
        return gradient(
            self.field("orientation"), period=ORIENTATION.period, periodic=self.periodic
        )

    @cached_property
    def quads(self) -> Array:
        """The quads that have an orientation at each corner."""
        a, b, c, d = corners(self.features.valid("orientation"), periodic=self.periodic)
        quads: Array = a & b & c & d
        return quads

    @cached_property
    def singular(self) -> Array:
        """The quads around which orientation turns by 180°."""
        return (self.count_in_quads(self._zeros["row"], self._zeros["column"]) > 0) & self.quads

    @cached_property
    def _zeros(self) -> Table:
        return find_zeros(np.nan_to_num(self.polar), periodic=self.periodic)

    def count_in_quads(self, rows: Array, columns: Array) -> Array:
        """The number of these places in each quad."""
        counts = np.zeros(self.quads.shape, np.float32)
        index = np.floor(rows).astype(np.intp), np.floor(columns).astype(np.intp)
        flat = np.ravel_multi_index(index, counts.shape, mode="wrap" if self.periodic else "clip")
        np.add.at(counts.ravel(), flat, 1)
        return counts

    @property
    def fracture_width(self) -> float:
        return max(FRACTURE_WIDTH * self.scale(), 1)

    @cached_property
    def fracture_quads(self) -> Array:
        zeros = self._zeros
        x, y = zeros["along_x"], zeros["along_y"]
        # Noise scatters zeros along a jump of 90°. Stretched along the line, they have no core.
        is_round = np.abs((x.conj() * y).imag) > MIN_ROUNDNESS * (np.abs(x) ** 2 + np.abs(y) ** 2)
        cores = self.count_in_quads(zeros["row"][is_round], zeros["column"][is_round]) > 0
        orientation, width = self.field("orientation"), self.fracture_width
        return fracture_quads(orientation, cores & self.quads, width=width, periodic=self.periodic)

    def fractures(self) -> list[Fracture]:
        width = self.fracture_width
        return trace_fractures(
            self.fracture_quads,
            self.field("orientation"),
            width=width,
            min_length=max(2 * width, 3),
            periodic=self.periodic,
        )

    def homogeneity(self) -> Array:
        return alignment(self.polar, HOMOGENEITY_SIGMA * self.scale(), periodic=self.periodic)

    def linear_zones(self) -> Array:
        """The quads around which iso-orientation lines run parallel."""
        sigma = max(LINEAR_ZONE_SIGMA * self.scale(), 1)
        return alignment(self.turning, sigma, periodic=self.periodic) >= MIN_PARALLELISM

    def window(self) -> Array:
        """Weights that fall to 0 at the map's edges, which would leak into its spectrum."""
        valid = np.isfinite(self.polar)
        sigma = min(EDGE_TAPER * self.scale(), min(valid.shape) / 7)
        return taper(valid, sigma, periodic=self.periodic)

    def curl(self) -> Curl:
        return curl(np.nan_to_num(self.polar), self.window())

    def streams(self) -> Pairing:
        sigma, upward = max(STREAM_SIGMA * self.scale(), 1), self.features.sheet.upward
        return stream_alignment(self.polar, sigma=sigma, upward=upward, periodic=self.periodic)

    @cached_property
    def borders(self) -> Array:
        return border_quads(self.field("ocular_dominance"), periodic=self.periodic)

    def centering(self, pinwheels: Array) -> Pairing:
        """`pinwheels` counts them in each quad."""
        a, b, c, d = corners(self.features.valid("ocular_dominance"), periodic=self.periodic)
        valid = self.quads & a & b & c & d & self.borders.any()
        return centering(pinwheels, border_distance(self.borders, periodic=self.periodic), valid)

    def slopes(self, name: str) -> Slopes:
        """An angle counts alike everywhere, and a signed field only at its borders.

        Any other field counts by its steepness, as if it were followed along its contour lines.
        """
        if name not in self._slopes:
            self._slopes[name] = self._find_slopes(name)
        return self._slopes[name]

    def crossing(self, first: str, second: str) -> Pairing:
        return crossing_angles(self.slopes(first), self.slopes(second))

    def retinotopy_link(self) -> Pairing:
        """The rank correlation of orientation's rate of change with that of visual position."""
        sheet = self.features.sheet
        squares = np.zeros(self.quads.shape, np.float32)
        for name, side in zip(("retinotopy_y", "retinotopy_x"), sheet.shape, strict=True):
            period = side * sheet.pixel_size if self.periodic else None
            squares += (
                np.abs(gradient(self.field(name), period=period, periodic=self.periodic)) ** 2
            )
        if np.nanstd(squares) <= 1e-3 * np.nanmean(squares):
            # An even retinotopy varies by its rounding errors alone.
            squares[:] = 0
        return rank_correlation(np.abs(self.turning), squares)

    def _find_slopes(self, name: str) -> Slopes:
        kind = kind_of(name)
        if kind is ORIENTATION:
            return Slopes.of(self.turning)
        values = kind.linear(self.field(name))
        if kind.period:
            return Slopes.of(gradient(values, period=kind.period, periodic=self.periodic))
        if kind.signed:
            borders = border_quads(values, periodic=self.periodic)
            # Unsmoothed, the border of a two-valued map has only the directions of the grid.
            values = local_mean(values, BORDER_SIGMA * self.scale(name), periodic=self.periodic)
            return Slopes.of(gradient(values, periodic=self.periodic), borders)
        slope = gradient(values, periodic=self.periodic)
        steepness = np.nan_to_num(np.abs(slope))
        return Slopes.of(slope, steepness / (steepness.max(initial=0) or 1))
