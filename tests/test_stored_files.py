"""Files that a released version wrote open whole in every later one. Never regenerate them."""

from pathlib import Path

import pytest
import torch
from stored_examples import assert_same_sheets, example_sheets

import cortexmap
from cortexmap.io import Provenance
from cortexmap.networks.llcnn import load_llcnn

FIXTURES = Path(__file__).parent / "fixtures"


def test_sheets_of_version_1():
    contents = cortexmap.read(FIXTURES / "sheets-v1.h5")
    assert_same_sheets(contents.sheets, example_sheets())
    versions = contents.provenance.versions
    assert versions["cortexmap"] == "0.1.0"
    command = "cortexmap simulate ring"
    assert contents.provenance == Provenance("ring", {"size": 3}, 7, "abc", command, versions)


def test_weights_of_version_1():
    network = load_llcnn(FIXTURES / "weights-v1.safetensors")
    image = torch.linspace(0, 1, 3 * 32 * 32).reshape(1, 3, 32, 32)
    assert network(image)[0].tolist() == pytest.approx([2.63015, 2.48388, 4.15407], abs=1e-3)


def test_records_of_version_1(tmp_path):
    records = cortexmap.read_records(FIXTURES / "records-v1.jsonl")
    assert [record["kind"] for record in records] == ["map", "v1", "comparison"]
    for record in records[1:]:
        again = cortexmap.Result.from_record(record).to_record()
        assert (again["measures"], again["tables"]) == (record["measures"], record["tables"])
        assert again["maps"].keys() == record["maps"].keys()
    page = cortexmap.write_report(records, tmp_path / "report.html").read_text()
    assert "Orientation columns repeat every 7.5 px" in page
    assert "Comparison: map.h5" in page
