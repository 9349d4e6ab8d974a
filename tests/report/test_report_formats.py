import csv
import html
import io
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from cortexmap.core import ORIENTATION, CortexmapError, Measure, Preview, Result, Sheet, UsageError
from cortexmap.io import error_record
from cortexmap.plot.style import colors_of
from cortexmap.report import write_report
from cortexmap.report.canvas import render
from cortexmap.report.map_panels import MapView, map_panel

HOSTILE = "=1+1 <script>document.title='ran'</script> [a](b) | $\\frac{$ é"


def result(name="map.h5", value=3.25, seed=None, **parameters):
    sheet = Sheet.grid((8, 8))
    return Result(
        kind="v1",
        file=name,
        sheet="cortex",
        length_unit="px",
        source={"name": "model", "seed": seed, "parameters": parameters},
        measures={
            "novel_measure": Measure(value=value, low=value - 1, high=value + 1, unit="furlongs"),
            "od_spacing": Measure.withheld("there is one eye"),
        },
        tables={"novel_curve": {"distance": np.arange(3.0), "mean": np.array([1, np.nan, 0])}},
        settings={"novel": {"method": "It was filtered at 7 px.", "references": ["Doe 1999"]}},
        maps={"orientation": Preview.of(sheet, np.linspace(0, 179, 64))},
    )


def test_a_new_measure_and_table_need_no_code(tmp_path):
    page = write_report([result()], tmp_path / "a.html", figures=tmp_path / "figures").read_text()
    for text in ("novel measure", "(2.25 to 4.25)", "there is one eye", "at 7 px", "Doe 1999"):
        assert text in page
    assert "incomplete" not in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert sorted(path.suffix for path in (tmp_path / "figures").iterdir()) == [
        *[".png"] * 4,
        *[".svg"] * 2,
    ]
    assert "novel curve" in next((tmp_path / "figures").glob("*novel-curve.svg")).read_text()


@pytest.mark.parametrize("origin", ["upper", "lower"])
def test_a_mark_lands_on_its_pixel_and_the_origin_decides_where(origin):
    angles = np.zeros((9, 9))
    angles[1, 6] = 90
    preview = Preview.of(Sheet.grid((9, 9), pixel_size=0.5, origin=origin), angles)

    def drawn(marks):
        view = MapView("orientation", "", preview, "mm", marks)
        png = render([map_panel(view)]).png
        return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), float) / 255

    bare = drawn({})
    marked = drawn({"pinwheels": {"x": np.array([3.0]), "y": np.array([0.5]), "sign": np.ones(1)}})
    row, column = np.argwhere((bare != marked).any(axis=2)).mean(axis=0).astype(int)
    np.testing.assert_allclose(bare[row, column], colors_of(ORIENTATION)(0.5)[:3], atol=0.01)
    assert (row < len(bare) / 3) == (origin == "upper")


def test_labels_stay_text_in_markdown_and_spreadsheets(tmp_path):
    records = [result(HOSTILE.replace("/", ""))]
    markdown = write_report(records, tmp_path / "my report.md").read_text()
    assert r"\<script\>" in markdown
    assert r"\[a\](b) \|" in markdown
    links = re.findall(r"\]\((my%20report-figures/.*png)\)", markdown)
    assert len(links) == 2
    assert all((tmp_path / link.replace("%20", " ")).is_file() for link in links)

    with write_report([result(HOSTILE, -2.0)], tmp_path / "a.csv").open(
        newline="", encoding="utf-8-sig"
    ) as file:
        first, second = csv.DictReader(file)
    assert (first["file"], first["value"], first["low"]) == (f"'{HOSTILE}", "-2.0", "-3.0")
    assert (second["value"], second["reason"]) == ("", "there is one eye")


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_labels_stay_text_in_a_browser(tmp_path):
    hostile = result()
    hostile.sheet = HOSTILE
    page = write_report([hostile, result()], tmp_path / "a.html")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>Cortical map report</title>" in dom
    assert "<script" not in dom
    assert html.escape(HOSTILE, quote=False) in dom
    assert dom.count("<img") == page.read_text().count("<img") > 0


def test_a_pdf_holds_the_figures(tmp_path):
    content = write_report([result()], tmp_path / "a.PDF", title=HOSTILE).read_bytes()
    assert content.startswith(b"%PDF")
    assert content.count(b"/Subtype /Image") >= 2


@pytest.mark.parametrize("suffix", [".html", ".md", ".csv"])
def test_a_failure_upstream_comes_first(tmp_path, suffix):
    records = [result(), error_record("It is damaged.", "other.h5")]
    text = write_report(records, tmp_path / f"a{suffix}").read_text()
    assert text.index("other.h5: It is damaged.") < text.index("novel")
    with pytest.raises(CortexmapError, match="nothing to report"):
        write_report(records[1:], tmp_path / f"b{suffix}")


def test_two_hundred_records_give_a_short_page_with_their_sweep(tmp_path):
    records = [
        result(f"{rate}-{seed}.h5", rate + seed % 2, seed, rate=rate, size=8)
        for rate in (1, 2, 3, 4)
        for seed in range(50)
    ]
    page = write_report(records, tmp_path / "a.html").read_text()
    assert "model, rate 3, 50 runs" in page
    assert "3.5 ± 0.505" in page
    assert 'alt="model by rate"' in page
    assert page.count("<img") <= 12
    assert page.count("<tr>") < 30


def test_nothing_is_replaced_or_half_written(tmp_path):
    with pytest.raises(UsageError, match=r"\.pdf"):
        write_report([result()], tmp_path / "a.docx")
    write_report([result()], tmp_path / "a.csv", figures=tmp_path / "figures")
    with pytest.raises(UsageError, match="force=True"):
        write_report([result()], tmp_path / "b.csv", figures=tmp_path / "figures")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "figures"]
