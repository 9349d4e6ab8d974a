"""`arrange` finds a planted order, invents none in noise, and never learns what it measures."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import cortexmap
from cortexmap import CortexmapError, Responses, Sheet, UsageError, arrange, learn_arrangement
from cortexmap.analysis.arranging.held_out import learning_half
from cortexmap.io import Provenance
from cortexmap.stimuli.gratings import gratings

UNITS = 256


def place_cells(seed, count=240):
    """Units in no order, each tuned to a point of a square from which the stimuli are drawn."""
    rng = np.random.default_rng(seed)
    preferred, shown = np.random.default_rng(0).random((UNITS, 2)), rng.random((count, 2))
    values = np.exp(-cdist(shown, preferred, "sqeuclidean") / 0.1)
    table = {"category": np.where(shown[:, 0] < 0.5, "left", "right"), "u": shown[:, 0]}
    return Responses(Sheet.grid((16, 16)), values, table | {"v": shown[:, 1]})


def correlation_at(responses, distance):
    places = np.column_stack([responses.sheet.x, responses.sheet.y])
    return np.corrcoef(responses.values.T)[cdist(places, places) == distance].mean()


def test_swap_only_moves_the_units_and_its_order_holds_for_other_stimuli():
    measured, by = place_cells(1), place_cells(2)
    arranged = arrange(measured, by=by)
    units = learn_arrangement(by).units
    assert sorted(units) == list(range(UNITS))
    assert np.array_equal(arranged.values, measured.values[:, units].astype(np.float32))
    assert correlation_at(measured, 1) < 0.2 < 0.9 < correlation_at(arranged, 1)


def test_a_sheet_learned_from_noise_has_no_order_in_the_other_half():
    values = np.random.default_rng(0).standard_normal((40, UNITS))
    arranged = arrange(Responses(Sheet.grid((16, 16)), values, {"number": np.arange(40)}))
    assert arranged.stimulus_count == 20 and abs(correlation_at(arranged, 1)) < 0.04
    kept = values[arranged.stimuli["number"]]
    assert np.allclose(np.sort(kept), np.sort(arranged.values))


def test_the_som_unfolds_the_space_of_the_stimuli():
    arranged = arrange(place_cells(1, 900), by=place_cells(2, 600), method="som", size=16)
    best = arranged.values.argmax(axis=0)
    preferred = np.column_stack([arranged.stimuli[name][best] for name in "uv"])
    places = np.column_stack([arranged.sheet.x, arranged.sheet.y])
    gaps = [cdist(points, points).ravel() for points in (preferred, places)]
    assert np.corrcoef(*gaps)[0, 1] > 0.9


def test_the_random_readout_has_the_correlation_of_blurred_noise():
    noise = Responses(Sheet.grid((20, 20)), np.random.default_rng(0).standard_normal((800, 400)))
    arranged = arrange(noise, method="random", size=24, smoothing=1.5)
    for distance in 1, 3, 9:
        expected = np.exp(-(distance**2) / (4 * 1.5**2))
        assert correlation_at(arranged, distance) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("method", ["swap", "som", "random"])
def test_masked_dead_and_missing_responses_do_no_harm(method):
    data, mask = place_cells(1, 60), np.arange(UNITS) > 2
    data.values[:, 0], data.values[:, 5], data.values[::7, 9] = np.nan, 3, np.nan
    row = Responses(Sheet.grid((1, UNITS), mask=mask[None]), data.values, data.stimuli)
    arranged = arrange(row, method=method, size=None if method == "swap" else 16)
    assert arranged.sheet.shape == (16, 16)
    assert arranged.sheet.mask.sum() == UNITS - 3 * (method == "swap")
    result = cortexmap.analyze_it(arranged, topics=["correlations"])
    assert result.measures["neighbor_correlation"].value > 0.5


def test_halves_keep_categories_even_and_repeats_runs_and_phases_together():
    def half(table):
        return learning_half(table, len(next(iter(table.values()))), np.random.default_rng(0))

    category = np.repeat(["a", "b", "c"], 16)
    name, run = np.arange(48) // 2, np.arange(48) % 4
    learned = half({"category": category, "name": name, "run": run})
    assert [learned[category == one].sum() for one in "abc"] == [8, 8, 8]
    assert not set(name[learned]) & set(name[~learned])
    learned = half({"category": category, "run": run})
    assert learned.sum() == 24 and not set(run[learned]) & set(run[~learned])
    table = gratings(32).table
    learned = half(table)
    assert learned.any() and not set(table["phase"][learned]) & set(table["phase"][~learned])


def test_stimuli_that_are_measured_are_not_learned_from():
    measured, by = place_cells(1), place_cells(2)
    both = Responses(by.sheet, np.vstack([measured.values[:50] * (1 + 1e-6), by.values]))
    arranged = arrange(measured, by=both, method="som", size=8)
    assert "50 stimuli of `by=` are measured too" in arranged.notes[0]
    assert np.allclose(arranged.values, arrange(measured, by=by, method="som", size=8).values)
    with pytest.raises(CortexmapError, match="besides those that are measured"):
        arrange(measured, by=measured)
    with pytest.raises(CortexmapError, match="other units"):
        arrange(measured, by=Responses(Sheet.grid((8, 32)), by.values))
    with pytest.raises(UsageError, match="swap blurs nothing"):
        arrange(measured, smoothing=2)


def test_the_command(command, tmp_path):
    for name, seed, weights in ("a", 1, "11"), ("b", 2, "11"), ("c", 3, "22"):
        source = Provenance("net", {"stimuli": name}, weights_sha256=weights)
        cortexmap.write(tmp_path / f"{name}.h5", {"layer": place_cells(seed)}, source)
    done = command("arrange a.h5 --by b.h5 --method som --size 12 --seed 4")
    (record,) = done.records
    assert (record["file"], record["sheets"][0]["shape"]) == ("a-som.h5", [12, 12])
    source = record["source"]
    assert (source["name"], source["seed"], source["weights_sha256"]) == ("net (som)", 4, "11")
    assert source["parameters"]["arranged_by"] == "b"
    (result,) = command("analyze it --topics correlations", stdin=done.stdout).records
    assert result["measures"]["neighbor_correlation"]["value"] > 0.9
    assert "one network" in command("arrange a.h5 --by c.h5", status=1).stderr
    assert (
        "also an input"
        in command("arrange -o a-som.h5 --force", stdin=done.stdout, status=2).stderr
    )

    several = "arrange a.h5 b.h5 --method random --size 8 -o runs"
    first = command(several).records
    assert [one["file"] for one in first] == ["runs/a-random.h5", "runs/b-random.h5"]
    assert first[0]["sheets"][0]["stimuli"] == 120
    written = (tmp_path / "runs/a-random.h5").stat().st_mtime_ns
    assert command(f"{several} --resume").records == first
    assert "exists" in command(f"{several} --resume --seed 1", status=1).stderr
    assert (tmp_path / "runs/a-random.h5").stat().st_mtime_ns == written


@pytest.mark.parametrize("column", ["checksum", "name"])
def test_a_second_recording_of_a_measured_image_is_not_learned_from(column):
    def recorded(seed, first):
        data = place_cells(seed, 40)
        return Responses(
            data.sheet, data.values, {column: np.arange(first, first + 40).astype(str)}
        )

    arranged = arrange(recorded(1, 0), by=recorded(2, 30), method="random", size=4)
    assert "10 stimuli of `by=` are measured too" in arranged.notes[0]


def test_copies_of_an_image_stay_in_one_half():
    checksum = (np.arange(40) // 2).astype(str)
    table = {"name": np.arange(40), "checksum": checksum}
    learned = learning_half(table, 40, np.random.default_rng(0))
    assert learned.sum() == 20 and not set(checksum[learned]) & set(checksum[~learned])


def test_measured_rows_are_recognized_when_every_unit_lacks_a_response():
    data = place_cells(1, 20)
    data.values[np.arange(UNITS) % 20, np.arange(UNITS)] = np.nan
    with pytest.raises(CortexmapError, match="besides those that are measured"):
        arrange(data, by=data, method="random")


@pytest.mark.parametrize("method", ["swap", "random"])
def test_a_unit_that_is_masked_only_when_measured_is_left_out(method):
    data = place_cells(1, 30)
    data.values[:, 7] = 1e9
    sheet = Sheet.grid((16, 16), mask=(np.arange(UNITS) != 7).reshape(16, 16))
    arranged = arrange(Responses(sheet, data.values), by=place_cells(2, 30), method=method)
    assert np.abs(arranged.values[:, arranged.sheet.mask.ravel()]).max() < 100


def test_a_sheet_learned_from_the_measured_orientations_says_so():
    data = place_cells(1, 32)
    table = {"orientation": np.arange(32) % 8 * 22.5, "phase": np.arange(32) // 8 * 90}
    arranged = arrange(Responses(data.sheet, data.values, table), method="som", size=4)
    assert "built in" in arranged.notes[-1]


def test_files_whose_units_do_not_match_are_refused(tmp_path):
    for name, layer, seed in ("a", "first", 1), ("b", "first", 2), ("c", "second", 3):
        cortexmap.write(tmp_path / f"{name}.h5", {layer: place_cells(seed, 20)})
    cortexmap.arrange_file(tmp_path / "b.h5", tmp_path / "moved.h5")
    for by, message in ("c.h5", "has no sheet 'first'"), ("moved.h5", "arranged already"):
        with pytest.raises(CortexmapError, match=message):
            cortexmap.arrange_file(tmp_path / "a.h5", tmp_path / "out.h5", by=tmp_path / by)
