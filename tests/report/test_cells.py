"""A field of cells: its first sentence, and its dots."""

import re

import numpy as np
import pytest
from matplotlib.figure import Figure

from cortexmap import FeatureMap, Sheet, analyze_v1, plot, write_report
from cortexmap.core import Preview

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(0, 0.6, (2, 300))
SHEET = Sheet.scattered(X, Y, length_unit="mm")


@pytest.mark.parametrize(
    ("angles", "said"),
    [
        (X * 300, r"tuning clusters: .* within 0\.\d+ mm"),
        (RNG.uniform(0, 180, 300), "no clustering"),
    ],
)
def test_the_first_sentence_is_about_clustering(tmp_path, angles, said):
    result = analyze_v1(FeatureMap(SHEET, {"orientation": angles}), topics=["distance", "maps"])
    text = write_report(result, tmp_path / "cells.md").read_text()
    first = text.split("## Findings\n\n")[1].split("\n\n")[2]
    assert "Among 300 cells" in first and re.search(said, first)


def test_each_cell_is_a_dot_at_its_place():
    angles = np.where(X > 0.1, X * 300, np.nan)
    result = analyze_v1(FeatureMap(SHEET, {"orientation": angles}), topics=["maps"])
    canvas = plot.field_map(result.from_record(result.to_record()), ax=Figure().subplots())
    rings, dots = (one for one in canvas.collections if len(one.get_offsets()) > 8)
    assert not canvas.images and len(rings.get_offsets()) == np.sum(X <= 0.1)
    np.testing.assert_allclose(dots.get_offsets(), SHEET.positions[X > 0.1], atol=1e-5)
    np.testing.assert_allclose(dots.get_array(), angles[X > 0.1], atol=0.4)


def test_a_lattice_stays_an_image():
    x, y = np.indices((12, 12)).reshape(2, -1)
    assert Preview.of(Sheet.scattered(x, y), x * 1.0).dots is None
