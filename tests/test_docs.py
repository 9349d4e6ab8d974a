"""The manual's examples run as written, and its links lead somewhere."""

import json
import re
from pathlib import Path

import numpy as np
import pandas
import pytest
from PIL import Image

from cortexmap.core import wrapped

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def follow(shell, tmp_path):
    """Runs a page's bash and python blocks in order. A block marked sh needs the user's files."""

    def run(page):
        text = (ROOT / page).read_text()
        blocks = re.findall(r"^```(bash|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
        assert blocks
        for language, code in blocks:
            if named := re.match(r"# (\w+\.py)\n", code):
                (tmp_path / named[1]).write_text(code)
            elif language == "python":
                shell("python -W error -", stdin=code)
            else:
                shell(f"set -e\n{code}")
        for report in tmp_path.glob("*.html"):
            assert "incomplete" not in report.read_text()

    return run


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/api.md",
        "docs/export.md",
        "docs/extending.md",
        "docs/figures.md",
        "docs/formats.md",
    ],
)
def test_examples(follow, page):
    follow(page)


def test_the_network_tutorial(follow, tmp_path):
    rng = np.random.default_rng(0)
    for category, shape in (("coarse", (4, 4, 3)), ("fine", (32, 32, 3))):
        (tmp_path / "my_images" / category).mkdir(parents=True)
        for number in range(12):
            image = Image.fromarray(rng.integers(0, 256, shape, np.uint8))
            image.save(tmp_path / "my_images" / category / f"{number}.png")
    follow("docs/tutorial-network.md")
    page = (tmp_path / "network.html").read_text()
    assert "Comparison: trained.h5 stem" in page and ") is learned." in page


def test_the_imaging_tutorial(follow, tmp_path):
    follow("docs/tutorial-imaging.md")
    numbers = pandas.read_csv(tmp_path / "ferret-tables" / "measures.csv", index_col="measure")
    assert numbers["low"]["column_spacing"] < 0.84 < numbers["high"]["column_spacing"]
    with (
        np.load(tmp_path / "sample" / "truth.npz") as truth,
        np.load(tmp_path / "ferret.npz") as held,
    ):
        for name, period in ("orientation", 180), ("direction", 360):
            assert np.nanmedian(np.abs(wrapped(held[name] - truth[name], period))) < period / 15
    in_view = (tmp_path / "cells.html").read_text().partition("<details>")[0]
    assert all(f"field{n}: Among 400 cells, tuning clusters:" in in_view for n in (1, 2))
    assert (tmp_path / "figure.pdf").exists()


def test_the_models_tutorial(follow, tmp_path):
    follow("docs/tutorial-models.md")
    assert "The closest model is swindale" in (tmp_path / "ranked.html").read_text()
    fitted = json.loads((tmp_path / "fitted.jsonl").read_text())["tables"]["parameters"]
    row = fitted["name"].index("coupling")
    assert fitted["low"][row] < -3 < fitted["high"][row] < 0
    page = (tmp_path / "checked.html").read_text()
    assert "beside one example of the model at the fitted values" in page
    assert "so the model does not fit" in page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
