"""What a reader meets first, what is folded away, and the words that are used."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from cortexmap import Result, analyze_file, analyze_v1, compare, simulate, write_report
from cortexmap.analysis.v1.signature import STATISTICS
from cortexmap.report.contents import Received
from cortexmap.report.likeness import doubts, verdict
from cortexmap.report.names import rewording
from cortexmap.report.notes import needs_attention
from cortexmap.report.outline import outline


@pytest.fixture(scope="module")
def compared():
    features = simulate("rojer-schwartz", size=96)
    analysis = analyze_v1(features)
    comparison = compare(features, against=["ring", "swindale", "animals"], analysis=analysis)
    return [replace(one, file="my_map.h5", sheet="cortex") for one in (analysis, comparison)]


def sections_of(*results):
    document = outline(Received.sort(results), title=None, alerts=())
    return {section.title: section for section in document.sections}


def test_the_map_and_three_sentences_come_first_and_the_models_fold_away(compared):
    sections = sections_of(*compared)
    picture, spacing, pinwheels, model = next(iter(sections.values())).blocks
    assert picture.panels[0].width > 4
    assert spacing.text.startswith("my_map.h5: Orientation columns repeat every")
    assert f"There are {compared[0].measures['pinwheel_count'].value:.0f} pin" in pinwheels.text
    assert compared[1].tables["ranking"]["model"][0] in model.text and "score" not in model.text
    assert {name for name, one in sections.items() if not one.folded} <= {"Findings", "Warnings"}
    assert sections["Comparison: my_map.h5"].folded


def test_a_recording_comes_before_a_simulation_and_both_are_in_view(compared):
    simulated = replace(compared[0], file="model.h5", source={"name": "ring", "seed": 0})
    sections = sections_of(simulated, compared[0])
    assert sections["Findings"].blocks[1].text.startswith("my_map.h5")
    assert not sections["Maps side by side"].folded


def test_our_names_become_words_and_the_users_stay(compared):
    text = " ".join(outline(Received.sort(compared), title=None, alerts=()).texts())
    assert set(re.findall(r"\b\w+_\w+\b(?!\.\w)", text)) == set() and "my_map.h5" in text
    in_words = rewording(Received.sort(Result(kind="v1", sheet="curl_share")))
    assert [one.name for one in STATISTICS if "_" in in_words(one.name)] == ["curl_share"]
    assert in_words("by od_similarity_at_2") == "by OD similarity at 2 half distances"
    kept = "`stream_index=`, a/stream_index, stream_index.h5, lab:stream_index and my_index"
    assert in_words(kept) == kept


def test_sources_are_papers(compared):
    (papers,) = sections_of(*compared)["References"].blocks
    text = " ".join(papers.items)
    assert "Science 330:1113" in text and "(The model swindale.)" in text
    assert "Durbin" not in text and "et al." not in text


def test_only_what_needs_attention_is_a_warning(tmp_path):
    np.save(tmp_path / "map.npy", np.radians(simulate("ring", size=48).fields["orientation"]))
    (result,) = analyze_file(tmp_path / "map.npy")
    assert any("radians" in note for note in result.notes)
    assert "Warnings" not in sections_of(result)
    result.notes.append("The lamp flickered.")
    sections = sections_of(result)
    assert sections["Warnings"].blocks[0].items == ["The lamp flickered."]
    assert "radians" in " ".join(sections["Notes on the data"].blocks[0].items)
    bound = "Of 2,304 units, {} respond most to the lowest spatial frequency and 0 to the highest."
    assert [needs_attention(bound.format(count)) for count in ("5", "1,200")] == [False, True]


def test_a_short_verdict_keeps_its_doubts():
    stated = (
        "The map fits only ring (score 1.2; its own maps score about 1). That is weak support: "
        "a window of only 4.2 hypercolumns can decide little. Too few maps to judge: mine."
    )
    comparison = Result(kind="comparison", settings={"findings": [stated]})
    assert verdict(comparison) == ["The map fits only ring; see the warning below."]
    window, few = sections_of(comparison)["Warnings"].blocks[0].items
    assert [window, few] == doubts(comparison) and "4.2 hyper" in window and "mine" in few
    several = sections_of(*(replace(comparison, file=name) for name in "ab"))
    assert f"b: {window}" in several["Warnings"].blocks[0].items


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_prints_the_folded_sections(tmp_path):
    result = Result(kind="v1", settings={"long": {"method": "It was filtered. " * 1500}})
    page, printed = write_report(result, tmp_path / "a.html"), tmp_path / "a.pdf"
    assert re.search(r"<details>\s*<summary><h2>Methods", page.read_text())
    flags = "--headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync"
    places = f"--user-data-dir={tmp_path / 'profile'}", f"--print-to-pdf={printed}"
    command = ["chromium", *flags.split(), *places, page.as_uri()]
    subprocess.run(command, capture_output=True, timeout=120, check=True)
    assert len(re.findall(rb"/Type /Page\b", printed.read_bytes())) > 2
