"""The user's names reach the page as typed, and a record that lacks a column still gives one."""

import codecs
import csv
import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.font_manager import fontManager

from cortexmap import Measure, Responses, Result, Sheet, analyze_it, read_records, write_report
from cortexmap.plot import style
from cortexmap.plot.views import views_of
from cortexmap.report import canvas
from cortexmap.report.contents import Received
from cortexmap.report.outline import outline

FIXTURES = Path(__file__).parent.parent / "fixtures"


def analysis(*names):
    sheet, category = Sheet.grid((16, 16)), np.repeat(names, 12)
    values = np.random.default_rng(0).normal(size=(category.size, sheet.size))
    values[:12, np.hypot(sheet.x - 8, sheet.y - 8) < 4] += 3
    return analyze_it(Responses(sheet, values, {"category": category}))


def test_bars_and_underscores_stay_in_a_name():
    result = analysis("a|b", "big_od")
    first, second = views_of(result)
    assert (first.name, first.title, second.title) == ("t:a|b", "a|b (t)", "big_od (t)")
    assert len(first.marks["outlines"]["x"]) > 0
    texts = set(outline(Received.sort(result), title=None, alerts=()).texts())
    assert {"Moran's I: a|b", "Moran's I: big_od"} <= texts


def test_a_script_that_cannot_be_drawn_is_named_in_a_warning(tmp_path):
    with pytest.warns(UserWarning, match=r"\\u091a for च"):
        page = write_report(analysis("चेहरा", "tools"), tmp_path / "a.html", figures=tmp_path)
    assert "cannot be drawn" in page.read_text("utf-8")
    assert "चेहरा (t)" in "".join(path.read_text("utf-8") for path in tmp_path.glob("*.svg"))
    with pytest.warns(UserWarning, match="顔"):
        write_report(Result(kind="v1"), tmp_path / "a.pdf", title="顔")


def test_an_installed_font_draws_what_ours_lacks(monkeypatch):
    # Of the fonts that Matplotlib ships, only STIX has this Japanese letter.
    panel = canvas.Panel(2, 1, lambda place: place.title("の"))
    for fonts, undrawn in (fontManager.ttflist, set()), ([], {"の"}):
        style._family_with.cache_clear()
        monkeypatch.setattr(style, "fontManager", type("Fonts", (), {"ttflist": fonts}))
        assert canvas.render([panel]).undrawn == undrawn
    style._family_with.cache_clear()


def test_a_spreadsheet_gets_text_as_text(tmp_path):
    guarded = ["1.10", "007", "1e5", "MARCH1", "3-4", "12:30", "TRUE", "123456789012345678"]
    plain = ["layer1.0", "0", "12", "1.5", "marker1", "顔"]
    measures = {"area": Measure(value=-1.0)}
    results = [Result(kind="it", sheet=name, measures=measures) for name in guarded + plain]
    path = write_report(results, tmp_path / "a.csv")
    assert path.read_bytes().startswith(codecs.BOM_UTF8)
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    assert [row["sheet"] for row in rows] == [f"'{name}" for name in guarded] + plain
    assert write_report(results[0], tmp_path / "b.csv").read_bytes().startswith(b"kind,")


def test_any_column_may_be_missing(monkeypatch):
    monkeypatch.setattr(canvas.Figure, "savefig", lambda *_, **__: None)
    records = [*read_records(FIXTURES / "records-v1.jsonl")[1:], analysis("a", "b").to_record()]
    for record in records:
        # Each round takes one more column from every table at once.
        for index in range(max(map(len, record["tables"].values()))):
            cut = json.loads(json.dumps(record))
            for table in cut["tables"].values():
                table.pop(list(table)[index % len(table)])
            document = outline(Received.sort(cut), title=None, alerts=())
            assert [canvas.render(picture.panels) for picture in document.pictures()]
