"""Round patches and smooth responses planted in the head, measured on a real flattened surface.

    python benchmarks/surface_patches.py FLAT.surf.gii FOLDED.surf.gii

A patch is the vertices within a distance along the folded mesh, so its truth owes nothing to the
flat one. Paths may cut across pairs of triangles, which makes them nearly straight.
"""

import sys
from dataclasses import replace

import nibabel
import numpy as np
from harness import print_table
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from cortexmap import FeatureMap, Responses, Sheet, analyze_it
from cortexmap.core.mesh import vertex_areas
from cortexmap.measures.correlation import halving_distance

RADIUS, PATCHES = 6.0, 100
REGIONS, REGION_RADIUS, SOURCES, STIMULI = 12, 30.0, 200, 100


def half_distances(
    sheets: dict[str, Sheet], links: sparse.csr_array, paths: sparse.csr_array
) -> None:
    """Where the correlation of noise, smoothed along the folded mesh, falls to 0.5."""
    rng, used = np.random.default_rng(2), next(iter(sheets.values())).mask
    values = rng.standard_normal((used.size, STIMULI))
    for _ in range(20):
        values = (links @ values + values) / (links.sum(axis=1) + 1)[:, None]
    scores = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    centers = rng.choice(np.flatnonzero(used), REGIONS)
    ratios = []
    for mask in [used, *np.isfinite(dijkstra(paths, indices=centers, limit=REGION_RADIUS))]:
        sources = rng.choice(np.flatnonzero(mask), SOURCES)
        lengths = dijkstra(paths, indices=sources, limit=15)[:, mask]
        near = np.isfinite(lengths)
        bins, r = lengths[near].astype(int), (scores[sources] @ scores[mask].T)[near] / STIMULI
        means = (np.bincount(bins, one) / np.bincount(bins) for one in (lengths[near], r))
        truth = halving_distance(*means, 0)
        for sheet in sheets.values():
            result = analyze_it(
                Responses(replace(sheet, mask=mask), scores.T), topics=["correlations"]
            )
            table = result.tables["correlation_by_distance"]
            ratios.append(halving_distance(table["distance"], table["mean"], 0) / truth)
    rows = [
        [
            name,
            f"{whole:.2f}",
            "{1:.2f} ({0:.2f} to {2:.2f})".format(*np.percentile(parts, [0, 50, 100])),
        ]
        for name, (whole, *parts) in zip(
            sheets, np.reshape(ratios, (-1, len(sheets))).T, strict=True
        )
    ]
    print_table(["half distance over the true one", "hemisphere", "regions"], rows)


def main() -> None:
    (flat, triangles), (folded, _) = (nibabel.load(file).agg_data() for file in sys.argv[1:3])
    ends = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    links = sparse.csr_array((np.ones(triangles.size), ends), (len(flat),) * 2)
    links = links + links.T
    rim = np.unique((links == 1).nonzero()[0])
    first, second = (links @ links).nonzero()
    lengths = np.linalg.norm(folded[first] - folded[second], axis=1)
    paths = sparse.csr_array((lengths, (first, second)), links.shape)
    inland = dijkstra(paths, indices=rim, min_only=True)
    used = np.isfinite(inland)
    centers = np.random.default_rng(0).choice(np.flatnonzero(used & (inland > RADIUS)), PATCHES)
    distances = dijkstra(paths, indices=centers, limit=RADIUS)
    fields = {f"t:{n}": 8.0 * np.isfinite(row) for n, row in enumerate(distances)}
    x, y = np.where(used, flat[:, :2].T, np.nan)
    sheet = Sheet.scattered(x, y, length_unit="mm")
    true = replace(sheet, areas=vertex_areas(folded, triangles), folded=folded)
    rows, sheets = [], {"flat positions alone": sheet, "with the folded mesh": true}
    for name, one in sheets.items():
        table = analyze_it(FeatureMap(one, fields), topics=["patches"]).tables["patches"]
        columns = table["area"] / (np.pi * RADIUS**2), table["elongation"]
        texts = (
            "{1:.2f} ({0:.2f} to {2:.2f})".format(*np.percentile(c, [5, 50, 95])) for c in columns
        )
        rows.append([name, len(table["area"]), *texts])
    print_table(["measured by", "patches", "area over a disk's", "elongation"], rows)
    half_distances(sheets, links, paths)


if __name__ == "__main__":
    main()
