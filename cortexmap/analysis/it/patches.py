"""The patches of each contrast that beat shuffled labels and shuffled positions."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ...core import Array, Findings, Measure, Table
from ...core.stats import from_replicates
from ...measures.categories.label_shuffles import PERMUTATIONS, LabelTest, shuffle_labels
from ...measures.categories.patches import Patch, describe_region, find_patches, outlines
from ...measures.grid.smoothing import ZOOM, Blur
from ...measures.moments import z_scores
from .preferred import preferred_images
from .study import Study

CLUSTERING_ALPHA = 0.001
PATCH_ALPHA = 0.01
NOISE_MARGIN = 5
"""In standard deviations: more than smoothed white noise rises anywhere on a sheet."""
OUTLINE_CONTRAST = 15
"""The smoothing is narrowed until the faintest patch is this many times its own scatter."""
MOST_SHARPENING = 4
_CORE = 0.8


@dataclass(frozen=True, eq=False)
class Found:
    """A patch that passed its tests."""

    category: str
    patch: Patch
    peak_t: float
    p: float
    lines: list[Array]
    sigma: float
    """Of the smoothing under which it was outlined."""
    units: Array
    """True for each of the study's units that lies in it."""


def patches(study: Study) -> Findings:
    """The patches, their outlines and preferred images, and their mean size and shape."""
    blur, responses = Blur(study.sheet, study.units), study.responses
    patterns = z_scores(responses, study.selectivity.moments, range(responses.stimulus_count))
    test = shuffle_labels(patterns, study.observations, blur, study.rng("labels"))
    findings, found, scattered = Findings(), [], []
    for index, name in enumerate(study.names):
        clustering = study.morans_i[name]
        is_clustered = clustering.p is not None and clustering.p <= CLUSTERING_ALPHA
        if is_clustered and study.tiles and (reason := study.verdicts[name].reason):
            findings.notes.append(
                f"The map of {name} has no patch, only the layout's retinotopy: {reason}."
            )
        elif is_clustered:
            found += _delineate(study, index, blur, test)
        elif study.selective[name].mean() > study.fdr:
            scattered.append(name)
    if scattered:
        findings.notes.append(
            f"The units that prefer {', '.join(scattered)} are no more clustered than with "
            "shuffled positions, so they form no patch."
        )
    counted = [one for one in found if one.category in study.distinct]
    by_chance = [_folded(patch, blur, study) for patch in _by_chance(test, blur)]
    findings.measures = _summaries(counted, by_chance, study.sheet.length_unit)
    # With few labelings the shuffles are likely to hit on the true one, which no patch can beat.
    ways, noun = study.observations.labelings, study.observations.noun
    if few := [name for index, name in enumerate(study.names) if ways(index) < 4 * PERMUTATIONS]:
        reason = f"too few {noun} to beat shuffled labels reliably: {', '.join(few)}"
        findings.notes.append(f"Patches may be missed, as there are {reason}. Add {noun}.")
        if few == study.names and not found:
            findings.measures["patch_count"] = Measure.withheld(f"there are {reason}")
    lines = [(one.category, line) for one in found for line in one.lines]
    findings.tables = {"patches": _patch_table(found), "patch_outlines": outline_table(lines)}
    if found:
        findings.tables["patch_images"] = preferred_images(study, [one.units for one in found])
    findings.fields = {f"patch:{name}": _membership(study, found, name) for name in study.names}
    findings.settings["patches"] = {
        "method": f"Each t map was smoothed with a Gaussian of sigma {blur.sigma:.3g} "
        f"{study.sheet.length_unit}, and a patch is the connected region above half the height of "
        f"a peak. It counts if Welch's t of the smoothed responses beats the highest of any "
        f"contrast under {PERMUTATIONS} shuffles of the labels among the {noun} "
        f"(p <= {PATCH_ALPHA}), stands {NOISE_MARGIN} standard "
        "deviations above the smoothed scatter between neighbors, and lies in a map with a "
        f"significant Moran's I (p <= {CLUSTERING_ALPHA}). Clear patches were outlined under less "
        "smoothing, as their table says. Elongation is the ratio of the axes of the ellipse with "
        "the patch's second moments.",
        "sigma": blur.sigma,
        "permutations": PERMUTATIONS,
        "alpha": PATCH_ALPHA,
        "critical_score": test.critical(PATCH_ALPHA),
    }
    return findings


def _delineate(study: Study, index: int, broad: Blur, test: LabelTest) -> list[Found]:
    """The patches of contrast number `index`. `test` lies on the bins of `broad`."""
    name, scores = study.names[index], test.scores[index]
    if test.p(scores.max()) > PATCH_ALPHA:
        return []
    t = np.nan_to_num(study.t[name][study.units])
    # Half the mean squared difference between neighbors is what no smooth map explains.
    scatter = t.std() * np.sqrt(max(1 - (study.morans_i[name].value or 0), 0))

    def patches_under(blur: Blur, least_peak: Array) -> list[Found]:
        """`least_peak` lies on the broad bins, and is infinite where no peak may be."""
        image = blur.fine(blur.bins.total(t).astype(np.float32))
        by_images = blur.coarse(blur.bins.total(study.selectivity.noise[index, study.units]))
        noise = np.fmax(scatter * blur.noise_gain, np.sqrt(np.nanmean(by_images**2)))
        seeds = image > blur.enlarged(least_peak, broad.bins)
        found, fine_scores = [], blur.enlarged(scores, broad.bins)
        for patch in find_patches(image, seeds, blur.enlarged(NOISE_MARGIN * noise), blur):
            inside = np.zeros(image.shape, bool)
            inside[patch.index(image.shape)] = True
            units = blur.at_units(inside)
            peak_t = float(t[units].max(initial=patch.height))
            # With few images, the place that beats the shuffles need not be the peak of t.
            if (p := test.p(fine_scores[inside].max())) <= PATCH_ALPHA:
                lines = outlines(inside, blur)
                found.append(
                    Found(name, _folded(patch, blur, study), peak_t, p, lines, blur.sigma, units)
                )
        return found

    smooth, spread = broad.coarse(broad.bins.total(t)), scatter * broad.noise_gain
    # The background's lowest tenth lies 1.28 deviations under its mean, and holds no patch.
    floor = max(np.nanquantile(smooth + 1.28 * spread, 0.1), 0) + NOISE_MARGIN * spread
    least_peak = np.broadcast_to(floor, smooth.shape)
    found = patches_under(broad, least_peak)
    if not found:
        return found
    # Smoothed scatter falls in proportion to sigma.
    faintest = min(one.patch.height / _scatter_within(one, study) for one in found)
    factor = OUTLINE_CONTRAST * float(np.nanmedian(broad.noise_gain)) / faintest
    sharp = broad.narrowed(max(factor, 1 / MOST_SHARPENING))
    if sharp is broad:
        return found
    # Less smoothing leaves more bumps of noise, so only the patches already found are searched.
    core = np.full(smooth.shape, np.inf)
    for one in found:
        core.ravel()[broad.bins.index[one.units]] = _CORE * one.patch.height
    # Beside dead units, the smooth map's peak may lie just past the last unit.
    core = ndimage.minimum_filter(core, 3)
    return patches_under(sharp, np.maximum(least_peak, core)) or found


def _folded(patch: Patch, blur: Blur, study: Study) -> Patch:
    """On a flattened surface, with the area and shape that its units have in the head."""
    if study.sheet.areas is None:
        return patch
    inside = np.zeros(np.multiply(blur.bins.shape, ZOOM), bool)
    inside[patch.index(inside.shape)] = True
    if not (members := np.flatnonzero(blur.at_units(inside))).size:
        return patch
    region = study.tissue.region(members)
    return replace(patch, area=region.area, elongation=region.elongation)


def _scatter_within(found: Found, study: Study) -> float:
    """The deviation in t that neighbors in the patch do not share. Noise alone gives 1."""
    t = np.full(study.sheet.size, np.nan)
    t[study.units[found.units]] = study.t[found.category][study.units[found.units]]
    steps = t[study.neighbors.center] - t[study.neighbors.other]
    steps = steps[np.isfinite(steps)]
    return max(float(np.sqrt(steps @ steps / (2 * max(steps.size, 1)))), 1.0)


def _membership(study: Study, found: list[Found], name: str) -> Array:
    """Each unit's row in the table of patches, counted from 0; NaN outside the contrast's."""
    rows = np.full(study.units.size, np.nan)
    for row, one in enumerate(found):
        if one.category == name:
            rows[one.units] = row
    return study.on_sheet(rows)


def _by_chance(test: LabelTest, blur: Blur) -> list[Patch]:
    """The region around the highest peak of maps under shuffled labels.

    They show what the sheet's outline and correlations make of any split of the images.
    """
    regions = []
    for sums in test.shuffled:
        image = np.nan_to_num(blur.fine(sums))
        peak = np.array(np.unravel_index(image.argmax(), image.shape))
        if image.max() > 0:
            regions.append(describe_region(image, peak, image.max() / 2, blur))
    return regions


def _summaries(found: list[Found], by_chance: list[Patch], unit: str) -> dict[str, Measure]:
    p = min((one.p for one in found), default=None)
    measures = {"patch_count": Measure(value=len(found), p=p, unit="patches")}
    shapes = {
        "area": (f"{unit}²", (0, np.inf)),
        "elongation": ("", (1, np.inf)),
        "axis_angle": ("degrees from the depth axis", (0, 90)),
    }
    for shape, (label, within) in shapes.items():
        if not found:
            measures[f"patch_{shape}"] = Measure.withheld("no patch beats chance")
            continue
        values = np.array([getattr(one.patch, shape) for one in found])
        others = (values.sum() - values) / max(values.size - 1, 1)
        null = [getattr(region, shape) for region in by_chance]
        measures[f"patch_{shape}"] = from_replicates(
            float(values.mean()),
            others,
            within=within,
            chance=float(np.mean(null)) if null else None,
            unit=label,
        )
    return measures


def _patch_table(found: list[Found]) -> Table:
    table = {"category": np.array([one.category for one in found], str)}
    for column in ("x", "y", "area", "elongation", "axis_angle"):
        table[column] = np.array([getattr(one.patch, column) for one in found])
    table["peak_t"] = np.array([one.peak_t for one in found])
    table["sigma"] = np.array([one.sigma for one in found])
    table["p"] = np.array([one.p for one in found])
    return table


def outline_table(lines: list[tuple[str, Array]]) -> Table:
    """From each line's category and its (points, 2) of y, x."""
    lengths = np.array([len(line) for _, line in lines], int)
    y, x = np.vstack([np.empty((0, 2)), *(line for _, line in lines)]).T
    categories = np.repeat(np.array([name for name, _ in lines], str), lengths)
    return {
        "category": categories,
        "line": np.repeat(np.arange(len(lines)), lengths),
        "x": x,
        "y": y,
    }
