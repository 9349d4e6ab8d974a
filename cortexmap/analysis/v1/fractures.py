"""Where orientation jumps, where it changes evenly, and how homogeneous it is."""

from dataclasses import replace

import numpy as np

from ...core import Array, FeatureMap, Findings, Measure, Table
from ...measures.fractures import MIN_JUMP, Fracture
from ...measures.homogeneity import MIN_PARALLELISM, phase_scrambled
from ...measures.pattern import HOMOGENEITY_SIGMA, LINEAR_ZONE_SIGMA, Pattern
from ...measures.resampling import block_labels, block_mean
from .patterns import BLOCK_SIDE, block_ratio, bounded, obstacle, pattern_of
from .subject import Subject

MEASURES = (
    "fracture_count",
    "fracture_density",
    "fracture_length",
    "fracture_jump",
    "linear_zone_share",
    "local_homogeneity",
)
MAX_POINTS = 20_000
"""Of the lines in a record. The measures count every line."""
NULL_SIDE = 192
MAX_SURROGATES = 8


def fractures(subject: Subject) -> Findings:
    if reason := obstacle(subject, "orientation"):
        return Findings(measures={name: Measure.withheld(reason) for name in MEASURES})
    pattern = pattern_of(subject)
    lines = pattern.fractures()
    pixel = subject.smooth.sheet.pixel_size
    homogeneity = pattern.homogeneity()
    surrogates = _surrogates(pattern, subject.rng("fractures"))
    null = [_shares(one, one.fractures(), one.homogeneity()) for one in surrogates]
    measures = {"fracture_count": Measure(value=len(lines))}
    for name, (totals, weights) in _shares(pattern, lines, homogeneity).items():
        sums = np.sum([[image.sum() for image in one[name]] for one in null], axis=0)
        measure = block_ratio(
            totals, weights, pattern.scale(), chance=sums[0] / (sums[1] or np.nan)
        )
        measures[name] = bounded(measure, 0, np.inf if name == "fracture_density" else 1)
    measures["fracture_density"] = replace(measures["fracture_density"], unit="per half distance")
    lengths, jumps = [line.length * pixel for line in lines], [line.jump for line in lines]
    unit = subject.smooth.sheet.length_unit
    measures["fracture_length"] = bounded(_line_mean(pattern, lines, lengths, unit), 0)
    measures["fracture_jump"] = bounded(_line_mean(pattern, lines, jumps, "degrees"), 0, 90)
    table = _table(subject, lines)
    drawn = len(np.unique(table["line"]))
    note = f"The table of fractures holds the longest {drawn:,} of {len(lines):,} lines."
    return Findings(
        measures={name: measures[name] for name in MEASURES},
        tables={"fractures": table},
        maps={"local_homogeneity": subject.preview(homogeneity)},
        settings={"fractures": _settings(pattern)},
        notes=[note] if drawn < len(lines) else [],
    )


def _shares(
    pattern: Pattern, lines: list[Fracture], homogeneity: Array
) -> dict[str, tuple[Array, Array]]:
    """For each measure that is a mean over the map, its totals and weights place by place."""
    length = np.zeros(pattern.cells.shape, np.float32)
    for line in lines:
        middle = line.points[line.points.size // 2]
        length[int(middle.imag % length.shape[0]), int(middle.real % length.shape[1])] += (
            line.length
        )
    return {
        "fracture_density": (length * pattern.scale(), pattern.cells),
        "linear_zone_share": (pattern.linear_zones(), pattern.cells),
        "local_homogeneity": (np.nan_to_num(homogeneity), np.isfinite(homogeneity)),
    }


def _surrogates(pattern: Pattern, rng: np.random.Generator) -> list[Pattern]:
    """Phase-scrambled copies of the map, or of its middle if it is large."""
    valid = np.isfinite(pattern.polar)
    side = max(NULL_SIDE, int(4 * BLOCK_SIDE * pattern.scale()))
    rows = np.flatnonzero(valid.any(axis=1))
    row = rows[rows.size // 2]
    column = np.flatnonzero(valid[row])[valid[row].sum() // 2]
    top, left = np.maximum(np.minimum([row, column], np.array(valid.shape) - side // 2), side // 2)
    box = np.s_[top - side // 2 : top + side // 2, left - side // 2 : left + side // 2]
    sheet = replace(pattern.features.sheet, mask=valid[box], periodic=False)
    polar = np.nan_to_num(pattern.polar[box])
    window = Pattern(FeatureMap.from_polar(sheet, polar)).window()
    count = int(np.clip(NULL_SIDE**2 // polar.size, 1, MAX_SURROGATES))
    scrambled = (phase_scrambled(polar, window, rng) for _ in range(count))
    return [Pattern(FeatureMap.from_polar(sheet, one)) for one in scrambled]


def _line_mean(pattern: Pattern, lines: list[Fracture], values: list[float], unit: str) -> Measure:
    if not lines:
        return Measure.withheld("there is no fracture")
    starts = np.array([line.points[0] for line in lines])
    labels = block_labels(starts.real, starts.imag, side=BLOCK_SIDE * pattern.scale())
    return block_mean(np.array(values), labels, unit=unit)


def _table(subject: Subject, lines: list[Fracture]) -> Table:
    """Each point carries its line's length and jump."""
    sizes = np.array([line.points.size for line in lines], int)
    lines = lines[: np.searchsorted(np.cumsum(sizes), MAX_POINTS) + 1]
    number = np.repeat(np.arange(len(lines)), sizes[: len(lines)])
    points = np.concatenate([[], *(line.points for line in lines)])
    x, y = subject.to_positions(points.imag, points.real)
    lengths = np.array([line.length for line in lines]) * subject.smooth.sheet.pixel_size
    jumps = np.array([line.jump for line in lines])
    return {"line": number, "x": x, "y": y, "length": lengths[number], "jump": jumps[number]}


def _settings(pattern: Pattern) -> dict[str, object]:
    sheet = pattern.features.sheet
    half, width = pattern.scale() * sheet.pixel_size, pattern.fracture_width * sheet.pixel_size
    zone = max(LINEAR_ZONE_SIGMA * half, sheet.pixel_size)
    return {
        "half_distance": half,
        "width": width,
        "min_jump": MIN_JUMP,
        "homogeneity_sigma": HOMOGENEITY_SIGMA * half,
        "linear_zone_sigma": zone,
        "method": f"Fractures were traced along ridges where orientation changed by {MIN_JUMP:g}° "
        f"or more within {width:.3g} {sheet.length_unit}, outside that distance from a pinwheel. "
        "Linear zones are where the directions of the orientation gradient had a mean resultant of "
        f"{MIN_PARALLELISM} or more (Gaussian σ {zone:.3g} {sheet.length_unit}), and local "
        f"homogeneity is that of doubled orientations (σ {HOMOGENEITY_SIGMA * half:.3g} "
        f"{sheet.length_unit}). Their chance levels come from phase-scrambled maps.",
        "references": ["Erwin, Obermayer & Schulten"],
    }
