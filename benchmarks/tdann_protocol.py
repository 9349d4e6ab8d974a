"""`--protocol tdann` beside TDANN's own code, on the same inputs.

    python benchmarks/tdann_protocol.py CLONE [--floc RESPONSES.h5]

CLONE is neuroailab/TDANN with its notebooks, and needs shapely and tqdm. RESPONSES.h5 adds a
network's last sheet. Smoothness is a random draw in both, so each is repeated with ten seeds.
"""

import argparse
import re
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from harness import print_table
from scipy import ndimage, stats
from scipy.spatial import Delaunay, KDTree
from tdann_peer import import_tdann

import cortexmap
from cortexmap import FeatureMap, Responses, Result, Sheet
from cortexmap.stimuli.contrasts import FLOC_DOMAINS

Rows = Iterator[list[object]]
SEEDS = range(10)
NAMES = {"Places": "scenes"}


def waves(places: np.ndarray, period: float, rng: np.random.Generator) -> np.ndarray:
    """A complex field of unit variance."""
    angles = rng.uniform(0, 2 * np.pi, 60)
    phases = places @ [np.cos(angles), np.sin(angles)] * 2 * np.pi / period
    return np.exp(1j * phases) @ (rng.normal(size=(60, 2)) @ [1, 1j]) / np.sqrt(120)


def scattered(count: int, side: float, rng: np.random.Generator) -> Sheet:
    places = rng.uniform(0, side, (2, count))
    places -= places.min(axis=1, keepdims=True)
    return Sheet.scattered(*places * side / places.max(axis=1, keepdims=True), length_unit="mm")


def in_mm(responses: Responses, side: float) -> Responses:
    """As TDANN's code needs it: in memory, on a square of its own size. It has no ties to break."""
    sheet, rng = responses.sheet, np.random.default_rng(0)
    places = np.array([sheet.x, sheet.y]) + rng.uniform(0, sheet.unit_spacing, (2, sheet.size))
    places -= places.min(axis=1, keepdims=True)
    square = Sheet.scattered(*places * side / places.max(axis=1, keepdims=True), length_unit="mm")
    return Responses(square, responses.values[:], responses.stimuli)


def planted_gratings(rng: np.random.Generator) -> Responses:
    """A quarter of TDANN's V1, as dense, with a twentieth of the units silent."""
    sheet = scattered(25_088, 18.375, rng)
    levels = np.meshgrid(np.arange(8) * 22.5, np.arange(1, 9), [0, 1])
    table = dict(
        zip(("orientation", "spatial_frequency", "color"), map(np.ravel, levels), strict=True)
    )
    doubled = np.angle(waves(sheet.positions, 3.5, rng)) + rng.normal(0, 0.4, sheet.size)
    tuning = np.cos(np.radians(2 * table["orientation"])[:, None] - doubled)
    values = np.exp(rng.gamma(2, 0.6, sheet.size) * tuning) + rng.normal(-0.5, 0.5, tuning.shape)
    return Responses(sheet, values.clip(0) * (rng.random(sheet.size) > 0.05), table)


def planted_floc(rng: np.random.Generator) -> Responses:
    sheet = scattered(10_000, 70, rng)
    domains = FLOC_DOMAINS.values()
    gains = [waves(sheet.positions, 40, rng).real for _ in domains]
    values = np.repeat(gains, 48, axis=0) + rng.normal(1, 1, (240, sheet.size))
    return Responses(sheet, values.clip(0), {"category": np.repeat(np.ravel(list(domains)), 24)})


def spread(values: Any) -> str:
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}"


def over_seeds(analyze: Any, name: str) -> str:
    return spread([analyze(seed=seed).measures[name].value for seed in SEEDS])


def v1_rows(tdann: Any, responses: Responses) -> Rows:
    analyze = partial(cortexmap.analyze_v1, responses, topics=[], protocol="tdann")
    start = time.process_time()
    ours = analyze()
    middle, table = time.process_time(), responses.stimuli
    labels = [table["orientation"], table["spatial_frequency"], table["color"], table["color"]]
    sine = tdann("datasets.sine_gratings").SineResponses(
        np.array(responses.values[:], float), np.column_stack(labels)
    )
    tissue = tdann("maps.v1_map").V1Map(responses.sheet.positions, sine, cache_id=None)
    detector = tdann("maps.pinwheel_detector").PinwheelDetector(tissue)
    count = sum(detector.count_pinwheels())
    yield ["CPU seconds, to pinwheels", time.process_time() - middle, middle - start]
    variance = sine.circular_variance
    kept = variance[np.isfinite(variance) & (sine._data.mean("image_idx").values > 1)]
    gap = np.nanmax(np.abs(variance - ours.fields["tdann_circular_variance"]))
    yield ["circular variance, largest difference in a unit", "", float(gap)]
    yield ["median circular variance", f"{np.median(kept):.5f}", value(ours, "circular_variance")]
    yield ["selective share", f"{np.mean(kept < 0.6):.5f}", value(ours, "selective_share")]
    gaps = np.abs(
        (tissue.orientation_preferences - ours.fields["tdann_orientation"] + 90) % 180 - 90
    )
    same = f"{np.mean(gaps < 0.01):.1%}, {np.mean(gaps < 3.7):.1%}"
    yield ["preferred orientations that are equal, and within one step", "", same]
    yield ["pinwheels", count, ours.measures["tdann_pinwheel_count"].value]
    score, scores = tdann("utils.spatial_utils").smoothness, []
    for seed in SEEDS if responses.sheet.size >= 4000 else ():
        tissue.rng = np.random.default_rng(seed)
        curves = tdann("analyses.sine_gratings").get_smoothness_curves(tissue)[1]
        scores.append(np.nanmean([score(curve) for curve in curves]))
    if scores:
        yield ["smoothness", spread(scores), over_seeds(analyze, "tdann_orientation_smoothness")]


def value(result: Result, name: str) -> str:
    return f"{result.measures[f'tdann_{name}'].value:.5f}"


def pinwheel_rows(tdann: Any, rng: np.random.Generator) -> Rows:
    """Their detector and ours on the same orientations, beside cortexmap's own density."""
    for what, count in ("map", 100_352), ("map", 25_088), ("noise", 100_352), ("noise", 200_704):
        sheet = scattered(count, 36.75, rng)
        degrees = np.angle(waves(sheet.positions, 3.5, rng), deg=True) / 2 % 180
        degrees = degrees if what == "map" else rng.uniform(0, 180, count)
        tissue = SimpleNamespace(positions=sheet.positions, get_preferences=lambda _, d=degrees: d)
        theirs = sum(tdann("maps.pinwheel_detector").PinwheelDetector(tissue).count_pinwheels())
        features = FeatureMap(sheet, {"orientation": degrees})
        found = cortexmap.analyze_v1(features, topics=["pinwheels"], protocol="tdann").measures
        numbers = (found[name].value for name in ("tdann_pinwheel_count", "tdann_pinwheel_density"))
        yield [what, f"{count:,}", theirs, *numbers, found["pinwheel_density"].value or "withheld"]


def from_notebook(clone: str, *names: str) -> dict[str, Any]:
    """Functions that exist only in the notebook of their figure 3."""
    text = (Path(clone) / "notebooks" / "F03_IT_Details.md").read_text()
    tdann = partial(import_tdann, clone)
    scope = {"np": np, "stats": stats, "floc": tdann("datasets.floc")}
    scope["spatial_utils"] = tdann("utils.spatial_utils")
    for name in names:
        exec(re.search(rf"(?s)def {name}\(.*?(?=```)", text)[0], scope)
    return scope


def name_of(contrast: Any) -> str:
    return NAMES.get(contrast.name, contrast.name.lower())


def patch_rows(theirs: list[Any], ours: Result, *, rows_first: bool = False) -> Rows:
    table = ours.tables["tdann_patches"]
    yield ["patches", len(theirs), len(table["area"])]
    yield [
        "mean area, mm²",
        f"{np.mean([one.area for one in theirs]):.5f}",
        value(ours, "patch_area"),
    ]
    centers = np.array([one.center[:: -1 if rows_first else 1] for one in theirs])
    gaps, nearest = KDTree(np.column_stack([table["x"], table["y"]])).query(centers)
    areas = np.abs(table["area"][nearest] - [one.area for one in theirs])
    yield [
        "largest difference in a patch's area, and center",
        "",
        f"{areas.max():.1g}, {gaps.max():.1g}",
    ]


def overlap_row(theirs: Any, contrasts: list[Any], ours: Result) -> list[object]:
    by_name, table = {name_of(one): one for one in contrasts}, ours.tables["tdann_overlap"]
    pairs = zip(table["category"], table["other"], strict=True)
    mean = np.mean([theirs(by_name[one], by_name[other]) for one, other in pairs])
    return ["mean overlap", f"{mean:.5f}", value(ours, "overlap")]


def it_rows(clone: str, responses: Responses) -> Rows:
    tdann = partial(import_tdann, clone)
    floc, it_map = tdann("datasets.floc"), tdann("maps.it_map")
    it_map.CACHE_DIR = Path(tempfile.mkdtemp())
    analyze = partial(cortexmap.analyze_it, responses, topics=[], protocol="tdann")
    start = time.process_time()
    ours, middle = analyze(), time.process_time()
    labels = np.array([floc.CATEGORIES.index(name) for name in responses.stimuli["category"]])
    tissue = it_map.ITMap(
        responses.sheet.positions, floc.fLocResponses(responses.values[:], labels)
    )
    for contrast in floc.DOMAIN_CONTRASTS:
        tissue.find_patches(contrast)
    yield ["CPU seconds, to patches", time.process_time() - middle, middle - start]
    gaps = [
        tissue.responses.selectivity(one.on_categories) - ours.fields[f"tdann_t:{name_of(one)}"]
        for one in floc.DOMAIN_CONTRASTS
    ]
    yield ["t, largest difference in a unit", "", float(np.abs(gaps).max())]
    yield from patch_rows(tissue.patches, ours)
    overlap = from_notebook(clone, "get_sel", "model_colocalization")["model_colocalization"]
    yield overlap_row(partial(overlap, tissue), floc.DOMAIN_CONTRASTS, ours)
    # Their seed is fixed, so one long run is cut into ten of 25 draws.
    edges, faces = np.linspace(0, 60, 10), floc.DOMAIN_CONTRASTS[-1]
    curves = tissue.category_smoothness(faces, num_samples=250, bin_edges=edges)[1]
    scores = np.reshape([tdann("utils.spatial_utils").smoothness(one) for one in curves], (10, 25))
    name = "tdann_selectivity_smoothness:faces"
    yield ["smoothness of faces", spread(scores.mean(axis=1)), over_seeds(analyze, name)]


def human_rows(clone: str, rng: np.random.Generator) -> Rows:
    nsd, floc = (import_tdann(clone, name) for name in ("maps.nsd_floc", "datasets.floc"))
    nsd.CACHE_DIR = Path(tempfile.mkdtemp())
    contrasts, data, fields = floc.DOMAIN_CONTRASTS[-3:], {}, {}
    for one in contrasts:
        image = ndimage.gaussian_filter(rng.normal(size=(140, 140)), 9) + rng.normal(
            0, 0.003, (140, 140)
        )
        fields[f"t:{name_of(one)}"] = image = 5 * image / image.std()
        data[name_of(one)] = nsd.ContrastData(name_of(one), image, image, one)
    scale = nsd.HemisphereTransformInfo(2, np.array([70, 70]))
    subject = nsd.Subject("planted", nsd.SubjectTransformInfo(scale, scale), data)
    features = FeatureMap(Sheet.grid((140, 140), pixel_size=0.5, length_unit="mm"), fields)
    analyze = partial(cortexmap.analyze_it, features, topics=[], protocol="tdann")
    ours = analyze()
    for one in contrasts:
        subject.find_patches("lh", one)
    yield from patch_rows(subject.lh_patches, ours, rows_first=True)
    overlap = from_notebook(clone, "human_colocalization")["human_colocalization"]
    yield overlap_row(lambda *two: overlap(subject, "lh", *map(name_of, two)), contrasts, ours)
    curves = subject.smoothness(contrasts[-1], "left_hemi", np.linspace(0, 60, 10), num_samples=250)
    score = import_tdann(clone, "utils.spatial_utils").smoothness
    scores = np.reshape([score(one) for one in curves[1]], (10, 25))
    name = "tdann_selectivity_smoothness:faces"
    yield ["smoothness of faces", spread(scores.mean(axis=1)), over_seeds(analyze, name)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone")
    parser.add_argument("--floc", help="responses to fLoc's folders")
    parser.add_argument("--only", help="the tables whose titles hold this word", default="")
    options, rng = parser.parse_args(), np.random.default_rng
    tdann = partial(import_tdann, options.clone)
    Delaunay.vertices = property(lambda self: self.simplices)  # Its name before scipy 1.11.
    macaque = partial(tdann("datasets.ringach_2002").load_ringach_data)
    variance, peak = macaque("orivar"), np.median(macaque("maxdc"))
    median, share = np.median(variance), np.mean(variance < 0.6)
    print(f"Macaque: peak {peak:.4f}, variance {median:.4f}, selective {share:.4f}\n")

    def stem() -> Responses:
        return in_mm(cortexmap.record_responses(cortexmap.load_network(layers=["stem"]))["stem"], 5)

    tables = {
        "V1, planted": lambda: v1_rows(tdann, planted_gratings(rng(0))),
        "V1, the bundled network's stem": lambda: v1_rows(tdann, stem()),
        "IT, planted": lambda: it_rows(options.clone, planted_floc(rng(0))),
        "IT, planted human t maps": lambda: human_rows(options.clone, rng(0)),
    }
    if options.floc:
        *_, last = cortexmap.read(options.floc).sheets.values()
        tables["IT, a network"] = lambda: it_rows(options.clone, in_mm(last, 70))
    for title, rows in tables.items():
        if options.only in title:
            print_table([title, "TDANN's code", "--protocol tdann"], rows())
    if options.only in "pinwheels":
        header = ["input", "units", "TDANN's count", "ours", "tdann_pinwheel_density", "default"]
        print_table(header, pinwheel_rows(tdann, rng(0)))


if __name__ == "__main__":
    main()
