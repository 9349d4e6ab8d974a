"""What sets an orientation map apart from filtered noise: its waves, and its development."""

from dataclasses import replace

import numpy as np

from ...core import Array, FeatureMap, Findings, Measure, Table
from ...core.stats import bounded
from ...measures.field.denoising import denoise
from ...measures.field.order import BAND, REACH, active_modes, agreement, chance_agreement, survival
from ...measures.field.pinwheels import locate_pinwheels
from ...measures.field.spectrum import Spectrum, anisotropy
from ...measures.field.structure import Field
from ...measures.grid.rasterize import field_raster
from ...measures.resampling import block_mean, spatial_blocks
from .spacing import MAX_P, lacks_period
from .subject import Subject

FOLDS = {"fourfold": 4, "sixfold": 6}
LATTICE = 0.5
"""A spectrum is named for an order that exceeds every lower one by this much."""
MAX_SNAPSHOTS = 12


def modes(subject: Subject) -> Findings:
    """How many waves make up the ring, and whether they lie on a square or hexagonal lattice."""
    if reason := lacks_period(subject, "orientation"):
        names = ("active_modes", *(f"{word}_order" for word in FOLDS))
        return Findings(measures=dict.fromkeys(names, Measure.withheld(reason)))
    field = subject.field("orientation")
    wavelength = field.periodicity.wavelength
    measures = {"active_modes": active_modes(field.detail.raster, wavelength)}
    # Stripes have every order.
    lower = anisotropy(field.spectrum, wavelength).value
    for word, folds in FOLDS.items():
        order = anisotropy(field.spectrum, wavelength, folds)
        label = word if order.value > lower + LATTICE and order.p < MAX_P else None
        measure = Measure(value=order.value, chance=order.chance, p=order.p, label=label)
        measures[f"{word}_order"], lower = measure, max(lower, order.value)
    method = (
        f"Of the power P at {BAND[0]:g}–{BAND[1]:g} times the map's frequency, the number of "
        "active modes is (ΣP)²/ΣP², over that of one plane wave in the same window, and the n-fold "
        "order is |ΣP·exp(inφ)|/ΣP. Chance is Gaussian noise with the same radial spectrum."
    )
    return Findings(measures=measures, settings={"modes": {"method": method, "references": []}})


def development(subject: Subject) -> Findings:
    """Each earlier snapshot against the last. A map without snapshots gets nothing."""
    features = subject.features
    steps = sorted(step for step, frame in features.snapshots.items() if "orientation" in frame)
    if len(steps) < 2:
        return Findings()
    picked = np.linspace(0, len(steps) - 1, min(len(steps), MAX_SNAPSHOTS)).round().astype(int)
    frames = {
        steps[index]: FeatureMap(features.sheet, features.snapshots[steps[index]], angles="degrees")
        for index in picked
    }
    findings = _stability(frames)
    if reason := subject.lacks("orientation"):
        findings.measures["pinwheel_survival"] = Measure.withheld(reason)
    else:
        findings.add(_survival(frames, subject.field("orientation")))
    findings.settings["development"] = {
        "steps": list(frames),
        "method": (
            "Stability is 1 − |Δθ|/45° between a snapshot and the last, averaged over units and "
            "earlier snapshots (Stevens et al. 2013). A pinwheel survived if the last snapshot had "
            f"one of its sign within {REACH:g} wavelengths."
        ),
        "references": [],
    }
    return findings


def _stability(frames: dict[int, FeatureMap]) -> Findings:
    *steps, final = frames
    sheet = frames[final].sheet
    valid = np.all([frame.valid("orientation") for frame in frames.values()], axis=0)
    if not valid.any():
        reason = "no unit has an orientation in every snapshot"
        return Findings(measures={"stability": Measure.withheld(reason)})
    blocks = spatial_blocks((sheet.y[valid.ravel()], sheet.x[valid.ravel()]))
    *earlier, last = (frame.fields["orientation"][valid] for frame in frames.values())
    values = [agreement(one, last) for one in earlier]
    chances = [chance_agreement(one, last) for one in earlier]

    def mean(by_unit: Array, chance: float) -> Measure:
        return bounded(block_mean(by_unit, blocks, chance=chance), -1, 1)

    by_step = dict(zip(steps, map(mean, values, chances), strict=True))
    return Findings(
        measures={"stability": mean(np.mean(values, axis=0), float(np.mean(chances)))},
        tables={"stability_by_step": _curve("stability", by_step)},
    )


def _survival(frames: dict[int, FeatureMap], field: Field) -> Findings:
    wavelength, found = field.periodicity.wavelength, {}
    for step, frame in frames.items():
        raster = field_raster(frame, "orientation")
        if np.isfinite(raster.largest):
            coarse = raster.no_finer_than(field.denoised_pixel_size)
            smooth = denoise(coarse, Spectrum.of(raster), wavelength)
            found[step] = locate_pinwheels(smooth.values, smooth.raster, field.region)
    last = found.pop(max(frames), None)
    by_step = {
        step: survival(one, last, field.region, wavelength)
        for step, one in found.items()
        if last is not None and len(one["x"])
    }
    if not by_step:
        reason = "no earlier snapshot has a pinwheel to follow"
        return Findings(measures={"pinwheel_survival": Measure.withheld(reason)})
    first = min(by_step)
    return Findings(
        measures={"pinwheel_survival": replace(by_step[first], label=f"from step {first:,}")},
        tables={"pinwheel_survival_by_step": _curve("survival", by_step)},
    )


def _curve(name: str, by_step: dict[int, Measure]) -> Table:
    columns = {name: "value", "low": "low", "high": "high", "chance": "chance"}
    return {"step": np.array(list(by_step))} | {
        column: np.array([getattr(one, key) for one in by_step.values()], float)
        for column, key in columns.items()
    }
