"""The manual's examples run as written, and its links lead somewhere."""

import json
import re
import shlex
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas
import pytest
from PIL import Image

from cortexmap.core import wrapped

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIALS = {name: ROOT / f"docs/tutorial-{name}.md" for name in ("network", "imaging", "models")}


def blocks_of(page):
    """All but those marked sh or py, which need files, a download or minutes."""
    return re.findall(r"^```(bash|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def follow(shell, command, tmp_path, monkeypatch):
    """Runs a page's blocks in order: in this process, which is far quicker, unless `apart`."""
    monkeypatch.syspath_prepend(tmp_path)

    def run_line(line):
        pipeline, _, saved = line.partition(" > ")
        stages = [shlex.split(stage, comments=True) for stage in pipeline.split(" | ")]
        if any(stage[:1] != ["cortexmap"] for stage in stages):
            shell(line)
            return
        printed = ""
        for stage in stages:
            printed = command(shlex.join(stage[1:]), stdin=printed).stdout
        if saved:
            (tmp_path / shlex.split(saved)[0]).write_text(printed)

    def run(page, *, apart=False):
        for language, code in blocks_of(page):
            if named := re.match(r"# (\w+\.py)\n", code):
                (tmp_path / named[1]).write_text(code)
            elif apart and language == "python":
                shell("python -W error -", stdin=code)
            elif apart:
                shell(f"set -e\n{code}")
            elif language == "python":
                with plt.rc_context():
                    exec(compile(code, page.name, "exec"), {"__name__": "__main__"})
            else:
                for line in re.sub(r"\\\n|(?<=\|)\n", " ", code).splitlines():
                    run_line(line)
        for report in tmp_path.glob("*.html"):
            assert "incomplete" not in report.read_text()

    yield run
    plt.close("all")
    sys.modules.pop("my_lab", None)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks_of(page) and page not in TUTORIALS.values()],
    ids=lambda page: page.name,
)
def test_examples(follow, page):
    # The README shows that real pipes work, and extensions would stay registered.
    follow(page, apart=page.name in ("README.md", "extending.md"))


def test_the_network_tutorial(follow, tmp_path):
    rng = np.random.default_rng(0)
    for category, shape in (("coarse", (4, 4, 3)), ("fine", (32, 32, 3))):
        (tmp_path / "my_images" / category).mkdir(parents=True)
        for number in range(12):
            image = Image.fromarray(rng.integers(0, 256, shape, np.uint8))
            image.save(tmp_path / "my_images" / category / f"{number}.png")
    follow(TUTORIALS["network"])
    page = (tmp_path / "network.html").read_text()
    assert "Comparison: trained.h5 stem" in page and ") is learned." in page


def test_the_imaging_tutorial(follow, tmp_path):
    follow(TUTORIALS["imaging"])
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
    follow(TUTORIALS["models"])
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
