"""The direction map: its angle to the bars, its reversal lines, and where they end."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from ...core import Array, Findings, Measure, Table, wrapped
from ...core.stats import bounded
from ...measures.geometry.gradients import corners
from ...measures.geometry.pattern import BLOCK_SIDE, Pattern
from ...measures.geometry.reversals import Reversal, least_smoothed, motion_axes, trace_reversals
from ...measures.geometry.shift_test import Pairing
from ...measures.resampling import block_ratio
from ...measures.tuning import opposites
from ..by_distance import withheld
from .fractures import MAX_POINTS
from .subject import PIXELS_PER_HALF_DISTANCE, Subject

# In half distances of orientation, of which a column spacing has about five.
AXIS_SIGMA = 0.4
MIN_LENGTH = 0.5
REACH = 0.7
"""Within this distance, a line ends at a pinwheel."""
SIDE = 0.3
"""The turn across a line is read this far to either side."""
LINE_NOISE, AXIS_NOISE = 0.03, 0.25
"""The shares of the power that filters may leave to noise. Axes are averaged again afterwards."""
MIN_COUNT = 5
ALIGNED_ALPHA = 0.05
FOLDED = "the orientations are the directions folded, so every line must end at a pinwheel"
UNALIGNED = "the directions lie at no steady angle to the orientations, and may be smooth noise"
_OF_LINES = ("reversal_count", "reversal_density")
_OF_ENDS = ("reversal_ends_at_pinwheels", "pinwheels_with_odd_reversals")


def direction(subject: Subject) -> Findings:
    """Nothing, unless the sheet has a field of directions."""
    if "direction" not in subject.features.fields:
        return Findings()
    reason, findings = subject.obstacle("direction"), Findings()
    if subject.tuning and (p := subject.tuning.curves.direction_p) is not None:
        findings.settings["opposite_directions"] = {
            "p": p,
            "method": "Units were given a direction only if the sheet told opposite directions "
            f"apart (p ≤ {opposites.ALPHA:g}, from {opposites.SWAPS} swaps of their trials).",
        }
        if p > opposites.ALPHA:
            reason = f"the responses to opposite directions do not differ (p = {p:.2g})"
    if reason:
        findings.add(withheld(("direction_to_bar_angle", *_OF_LINES, *_OF_ENDS), reason))
        return findings

    found = _Directions(subject)
    # The core of a vortex, about which direction turns smoothly, leaves a short line too.
    half, by_orientation = found.half, False
    lines = [
        line
        for line in found.own_lines
        if line.turning_length(found.vectors, max(SIDE * half, 1)) >= MIN_LENGTH * half
    ]
    if reason := subject.obstacle("direction", "orientation"):
        findings.add(withheld(("direction_to_bar_angle", *_OF_ENDS), reason))
    else:
        # Without the swaps, only the bars can speak for these directions.
        untested = subject.tuning is not None and subject.tuning.curves.direction_p is None
        findings.add(_against_bars(found, found.beyond_bars() if untested else found.vectors))
        findings.add(_ends(found))
        if by_orientation := (findings.measures["direction_to_bar_angle"].p or 1) <= ALIGNED_ALPHA:
            # Orientation is the stronger signal, and shows the axis where direction fades.
            turn = np.nansum(found.axes * np.exp(-1j * np.angle(found.bars)))
            lines = found.traced(found.bars * turn)
        elif untested:
            findings.add(withheld((*_OF_LINES, *_OF_ENDS), UNALIGNED))
            return replace(findings, tables={})
    findings.add(_lines(found, lines))
    pixel, unit = found.grid.pixel_size, subject.features.sheet.length_unit
    scale = half * pixel
    findings.settings["direction"] = {
        "sigma": found.sigma * pixel,
        "axis_sigma": found.axis_sigma * pixel,
        "min_length": MIN_LENGTH * scale,
        "reach": REACH * scale,
        "axis_from": "orientation" if by_orientation else "direction",
        "method": "Reversal lines are where the direction vectors (Gaussian σ "
        f"{found.sigma * pixel:.3g} {unit}) change sign along their axis"
        f"{', which was read from the orientation map' * by_orientation}. To test where they end, "
        f"the axis came from the directions alone, and an end within {REACH * scale:.3g} {unit} "
        "of a pinwheel counted as at it. Chance is from shifting one map over the other.",
    }
    return findings


class _Directions:
    """The direction map on a grid that is just fine enough. Lengths are in its pixels."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        ruler = "direction" if subject.obstacle("orientation") else "orientation"
        half = Pattern(subject.smooth).scale(ruler) * subject.smooth.sheet.pixel_size
        self.grid = subject.field("direction").raster.no_finer_than(half / PIXELS_PER_HALF_DISTANCE)
        self.half = half / self.grid.pixel_size
        self.block_side = BLOCK_SIDE * self.half
        rng = subject.rng("direction noise")
        vectors, self.sigma = least_smoothed(self.grid, self.half, LINE_NOISE, rng)
        self.vectors = self._inside("direction", vectors)
        rough, sigma = least_smoothed(self.grid, self.half, AXIS_NOISE, rng)
        self.axis_sigma = max(AXIS_SIGMA * self.half, 2 * sigma)
        rough = self._inside("direction", rough)
        self.axes = motion_axes(rough, self.axis_sigma, periodic=self.grid.periodic)
        self.own_lines = self.traced(self.axes)

    @cached_property
    def bars(self) -> Array:
        """Orientation's filtered q·exp(2iθ)."""
        denoised = self.subject.field("orientation").denoised
        return self._inside("orientation", denoised.raster.resample(denoised.values, self.grid))

    def beyond_bars(self) -> Array:
        """The vectors less all that the orientation map predicts of them, pixel by pixel.

        A frame that is a little too bright adds its single-condition map to the vectors. A true
        direction is no function of the orientation, which leaves it two ways to point.
        """
        known = np.isfinite(self.vectors) & np.isfinite(self.bars)
        polar = self.bars[known].astype(complex) / (np.abs(self.bars[known]).max(initial=0) or 1)
        sharp = polar * np.exp(1j * np.angle(polar))
        basis = np.column_stack([polar**0, polar.real, polar.imag, sharp.real, sharp.imag])
        left = np.full(known.shape, np.nan, complex)
        left[known] = self.vectors[known] - basis @ np.linalg.lstsq(basis, self.vectors[known])[0]
        return left

    def traced(self, axes: Array) -> list[Reversal]:
        return trace_reversals(self.vectors, axes, min_length=MIN_LENGTH * self.half)

    def quads(self, image: Array) -> Array:
        return np.asarray(np.all(corners(np.isfinite(image), periodic=self.grid.periodic), axis=0))

    def in_quads(self, places: Array, weights: Array | None = None) -> Array:
        """The number of these places in each quad, or the sum of their weights."""
        rows, columns = np.add(self.grid.shape, self.grid.periodic)
        edges = np.arange(rows), np.arange(columns)
        return np.asarray(np.histogram2d(places.imag, places.real, edges, weights=weights)[0])

    def positions(self, places: Array) -> Table:
        x, y = self.grid.gaps.reopen(*self.grid.to_positions(places.imag, places.real))
        return {"x": x, "y": y}

    def _inside(self, name: str, image: Array) -> Array:
        region = self.subject.field(name).region
        return np.where(region.resample(region.weight, self.grid) >= 0.5, image, np.nan)


def _lines(found: _Directions, lines: list[Reversal]) -> Findings:
    starts, stops = (
        np.concatenate([[], *(line.points[part] for line in lines)])
        for part in (np.s_[:-1], np.s_[1:])
    )
    lengths = found.in_quads((starts + stops) / 2, np.abs(stops - starts)) * found.half
    quads = found.quads(found.vectors)
    density = block_ratio(lengths, quads, found.block_side, unit="per half distance")
    sizes = np.array([line.points.size for line in lines], int)
    kept = lines[: np.searchsorted(np.cumsum(sizes), MAX_POINTS) + 1]
    number = np.repeat(np.arange(len(kept)), sizes[: len(kept)])
    points = found.positions(np.concatenate([[], *(line.points for line in kept)]))
    each = np.array([line.length for line in kept]) * found.grid.pixel_size
    note = f"The table of reversals holds the longest {len(kept):,} of {len(lines):,} lines."
    return Findings(
        measures={
            "reversal_count": Measure(value=len(lines)),
            "reversal_density": bounded(density, 0),
        },
        tables={"reversals": {"line": number, **points, "length": each[number]}},
        notes=[note] * (len(kept) < len(lines)),
    )


def _against_bars(found: _Directions, vectors: Array) -> Findings:
    """The angle between motion and bar, which tells a wrong convention, and noise, from a map."""
    pairing = Pairing(
        np.angle(vectors, deg=True),
        np.angle(found.bars, deg=True) / 2,
        lambda motion, bar: np.abs(wrapped(motion - bar, 180)),
        np.nan_to_num(np.abs(vectors)),
        np.isfinite(found.bars).astype(np.float32),
    )
    test = pairing.shifted(found.subject.rng("direction"))
    angle = pairing.measure(test, found.block_side, "degrees")
    findings = Findings(measures={"direction_to_bar_angle": bounded(angle, 0, 90)})
    if test.p > ALIGNED_ALPHA:
        findings.notes.append(f"{UNALIGNED.capitalize()}. In cortex they cross the bars.")
    elif pairing.mean < 45:
        findings.notes.append(
            "The directions run along the bars, so one of the two fields is 90° off. Import "
            "them again, and say where direction 0 points with `zero_direction=`."
        )
    return findings


def _ends(found: _Directions) -> Findings:
    """Of the lines that were traced without orientation, which would force them onto pinwheels."""
    subject, grid, pinwheels = found.subject, found.grid, found.subject.pinwheels
    assert pinwheels is not None
    ends = np.concatenate([[], *(line.ends for line in found.own_lines)])
    findings = Findings(tables={"reversal_ends": found.positions(ends)})
    if _is_one_map(subject):
        findings.add(withheld(_OF_ENDS, FOLDED))
        return findings
    reach = REACH * found.half
    span = np.arange(-int(reach), int(reach) + 1)
    disc = (np.hypot(span, span[:, None]) <= reach).astype(np.float32)
    rows, columns = grid.to_pixels(*grid.gaps.close(pinwheels["x"], pinwheels["y"]))
    valid = found.quads(found.vectors) & found.quads(found.bars)
    stops, centers = (found.in_quads(one) * valid for one in (ends, columns + 1j * rows))
    near_stops, near_centers = (
        ndimage.convolve(one, disc, mode=grid.edge_mode) for one in (stops, centers)
    )
    # Two pinwheels in one disc need an even number of lines, so only lone ones are asked.
    cases = (
        (stops, near_centers > 0, "lines end inside the map"),
        (centers * (near_centers == 1), near_stops % 2 == 1, "pinwheels stand alone"),
    )
    for name, (counts, hit, what) in zip(_OF_ENDS, cases, strict=True):
        if counts.sum() < MIN_COUNT:
            findings.measures[name] = Measure.withheld(f"fewer than {MIN_COUNT} {what}")
            continue
        hits, weight = hit.astype(np.float32), valid.astype(np.float32)
        pairing = Pairing(counts, hits, lambda _, there: there, counts, weight)
        share = pairing.measure(pairing.shifted(subject.rng(name)), found.block_side)
        findings.measures[name] = bounded(share, 0, 1)
    return findings


def _is_one_map(subject: Subject) -> bool:
    features = subject.features
    both = features.valid("direction") & features.valid("orientation")
    turns = features.fields["direction"][both] - features.fields["orientation"][both]
    return not subject.responses and bool(np.all(np.abs(wrapped(turns - turns[:1], 180)) < 0.01))
