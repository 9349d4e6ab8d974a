import json
from itertools import product

import pytest

from cortexmap.core import wrapped
from cortexmap.io import Provenance, read, write
from cortexmap.models import configure, simulate


def save(path, model, seed, **parameters):
    model = configure(model, size=48, **parameters)
    path.parent.mkdir(exist_ok=True)
    provenance = Provenance(model.name, model.model_dump(), seed)
    write(path, simulate(model, seed=seed), provenance)


@pytest.fixture
def sweep(tmp_path):
    for seed in range(9):
        for spacing in 8, 12:
            save(tmp_path / "my runs" / f"{spacing}-{seed}.h5", "ring", seed, spacing=spacing)
        save(tmp_path / "gradient" / f"{seed}.h5", "rojer-schwartz", seed, spacing=8)


def test_a_pipe_keeps_its_records_and_ends_in_a_ranking(shell):
    records = shell(
        "cortexmap simulate swindale | cortexmap analyze v1 | cortexmap compare"
    ).records
    assert [record["kind"] for record in records][-2:] == ["v1", "comparison"]
    assert [bool(record.get("more")) for record in records][-2:] == [True, False]
    comparison = records[-1]
    assert comparison["tables"]["ranking"]["model"][0] == "swindale"
    assert comparison["source"]["name"] == "swindale"
    density = records[-2]["measures"]["pinwheel_density"]["value"]
    assert comparison["tables"]["animals"]["value"][0] == density


@pytest.mark.usefixtures("sweep")
def test_own_simulations_are_ensembles_and_workers_change_nothing(shell):
    line = "cortexmap compare gradient/0.h5 'my runs/8-0.h5' --against 'my runs,gradient,ferret'"
    first, second = shell(line).records
    assert first["tables"]["ranking"]["model"][0] == "rojer-schwartz"
    assert set(second["tables"]["ranking"]["model"][:2]) == {
        "ring (spacing=8.0)",
        "ring (spacing=12.0)",
    }
    assert second["settings"]["comparison"]["ensembles"]["ring (spacing=8.0)"]["maps"] == 8
    assert set(first["tables"]["animals"]["species"]) == {"ferret"}
    assert shell(f"{line} --jobs 2").records == [first, second]


@pytest.mark.usefixtures("sweep")
def test_groups(shell):
    line = "cortexmap compare my\\ runs/8-*.h5 --versus gradient --measures curl_share --paired"
    *analyses, groups = shell(line).records
    assert groups["settings"]["groups"]["names"] == ["my runs", "gradient"]
    assert len(analyses) == 18
    table = groups["tables"]["differences"]
    row = table["measure"].index("curl_share")
    assert table["low"][row] < table["high"][row] < -0.3
    assert table["p"][row] < 1e-4


def test_two_recordings_and_their_difference(command, tmp_path):
    for folder, seed in product(("pre", "post"), (0, 1)):
        save(tmp_path / folder / f"{seed}.h5", "ring", seed, spacing=12)
    found, written = command("compare pre/0.h5 --with post/1.h5 -o change.h5").records
    assert found["settings"]["similarity"]["names"] == ["0.h5", "1.h5"]
    first, second, change = (
        read(name).sheets["cortex"].fields for name in ("pre/0.h5", "post/1.h5", written["file"])
    )
    expected = wrapped(second["orientation"] - first["orientation"], 180)
    assert change["difference_orientation"] == pytest.approx(expected, abs=0.01)
    each = command("compare pre --with post").records
    assert [one["measures"]["map_similarity"]["value"] for one in each] == pytest.approx([1, 1])
    for wrong, message in (
        ("--with post -o both.h5", "one pair"),
        ("--with post --paired", "option of --versus"),
        ("--with post --versus post", "only one"),
    ):
        assert message in command(f"compare pre {wrong}", status=2).stderr


def test_failures_and_a_cut_stream_are_passed_on(shell, tmp_path):
    save(tmp_path / "é map.h5", "ring", 0)
    arrived = [
        {"kind": "error", "file": "lost.h5", "message": "It failed."},
        {"kind": "map", "file": "missing.h5"},
        {"kind": "map", "file": "é map.h5", "more": True},
    ]
    stdin = "".join(json.dumps(record) + "\n" for record in arrived)
    records = shell("cortexmap compare --against ring", stdin=stdin, status=1).records
    assert [record["kind"] for record in records] == ["error", "map", "map", "error", "comparison"]
    assert records[-1]["more"]


def test_wrong_calls_are_explained(shell):
    assert "no model, species" in shell("cortexmap compare --against rink", status=2).stderr
    stdin = '{"kind": "it", "file": "a.h5", "measures": {}}\n'
    assert "--versus" in shell("cortexmap compare", stdin=stdin, status=1).stderr
