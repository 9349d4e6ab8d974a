"""Round patches planted in the head, measured on a real flattened surface.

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

from cortexmap import FeatureMap, Sheet, analyze_it
from cortexmap.core.mesh import vertex_areas

RADIUS, PATCHES = 6.0, 100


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
    rows = []
    for name, one in {"flat positions alone": sheet, "with the folded mesh": true}.items():
        table = analyze_it(FeatureMap(one, fields), topics=["patches"]).tables["patches"]
        columns = table["area"] / (np.pi * RADIUS**2), table["elongation"]
        texts = (
            "{1:.2f} ({0:.2f} to {2:.2f})".format(*np.percentile(c, [5, 50, 95])) for c in columns
        )
        rows.append([name, len(table["area"]), *texts])
    print_table(["measured by", "patches", "area over a disk's", "elongation"], rows)


if __name__ == "__main__":
    main()
