"""Each format, read back with its own library."""

import csv
import json

import numpy as np
import pandas
import pytest
import scipy.io
import tifffile

import cortexmap
from cortexmap import FeatureMap, Measure, Responses, Result, Sheet, UsageError
from cortexmap.io.exporting import formats

ROWS, COLUMNS = np.indices((24, 340))
MASK = ~((ROWS < 3) & (COLUMNS < 7))
SHEET = Sheet.grid(MASK.shape, mask=MASK, pixel_size=12.5, length_unit="um", origin="upper")
# It is wider than a record's pictures, and has a pinwheel every 8 pixels from (200.3, 9.6).
POLAR = np.sin((COLUMNS - 200.3) * np.pi / 8) + 1j * np.sin((ROWS - 9.6) * np.pi / 8)
ANGLES = (np.angle(POLAR, deg=True) / 2 % 180).astype(np.float32)
STORED = np.where(MASK, ANGLES, np.nan)
LABELS = ["=1+1", "1.10", "007", "顔", "a,b", "@SUM(A1)"]


@pytest.fixture(scope="module")
def result():
    features = FeatureMap(SHEET, {"orientation": ANGLES})
    return cortexmap.analyze_v1(features, topics=["maps", "pinwheels"])


def worded(**fields):
    table = {"category": np.array(LABELS), "size": np.array([-1.5, np.nan, 0, 1, 2, 3])}
    found = Result(kind="custom", measures={"=A1": Measure(value=-2)}, fields=fields)
    found.tables = {"patches": table, "empty": {"x": np.zeros(0)}}
    found.source = {"labels": {"step": "010"}}
    return found.place_fields(SHEET)


def test_matlab(tmp_path, result):
    path = cortexmap.export(result, tmp_path / "a.mat")
    assert path.read_bytes().startswith(b"MATLAB 5.0")
    held = scipy.io.loadmat(path, simplify_cells=True)
    np.testing.assert_array_equal(held["orientation"], STORED)
    assert (held["pixel_size"], held["length_unit"], held["origin"]) == (0.0125, "mm", "upper")
    assert held["x"][200] == pytest.approx(2.5) and held["y"].size == 24
    pixels = (held["pinwheels"]["x"] + 1j * held["pinwheels"]["y"]) / held["pixel_size"]
    assert np.abs(pixels - 200.3 - 9.6j).min() < 0.3
    measures = dict(zip(held["measures"]["measure"], held["measures"]["value"], strict=True))
    assert measures["pinwheel_count"] == pixels.size


def test_numpy(tmp_path, result):
    with np.load(cortexmap.export(result, tmp_path / "a.npz")) as held:
        np.testing.assert_array_equal(held["orientation"], STORED)
        np.testing.assert_array_equal(held["mask"], MASK)
        np.testing.assert_allclose(held["x"], np.arange(340) * 0.0125)
        np.testing.assert_array_equal(held["pinwheels"]["y"], result.tables["pinwheels"]["y"])
        assert json.loads(held["about"].item())["complete"]


def test_imagej(tmp_path):
    path = cortexmap.export(worded(orientation=ANGLES, **{"t:顔": ROWS}), tmp_path / "a.tif")
    with tifffile.TiffFile(path) as file:
        np.testing.assert_array_equal(file.asarray(), [STORED, np.where(MASK, ROWS, np.nan)])
        assert file.series[0].axes == "CYX" and file.pages[0].resolution == (80, 80)
        assert file.imagej_metadata["unit"] == "mm"
        assert file.imagej_metadata["Labels"] == ["orientation", "t:顔"]


def test_a_folder(tmp_path, result):
    folder = cortexmap.export(result, tmp_path / "out")
    matrix = np.loadtxt(folder / "orientation.csv", np.float32, delimiter=",")
    np.testing.assert_array_equal(matrix, STORED)
    for name in result.tables:
        table = pandas.read_csv(folder / f"{name}.csv")
        pandas.testing.assert_frame_equal(table, result.to_dataframe(name))
    [about] = json.loads((folder / "about.json").read_text())["parts"].values()
    assert (about["pixel_size"], about["length_unit"]) == (0.0125, "mm")


def test_text_stays_text_and_names_stay_apart(tmp_path):
    names = ["t:a/b", "t:a b", "t:A b", "x", "end", "../up", "patches"]
    found = worded(**{name: ROWS + number for number, name in enumerate(names)})
    folder = cortexmap.export(found, tmp_path / "out")
    with (folder / "patches_2.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[:3] == [
        ["category", "size", "label_step"],
        ["'=1+1", "-1.5", "'010"],
        ["'1.10", "", "'010"],
    ]
    assert [row[0] for row in rows[3:]] == ["'007", "顔", "a,b", "'@SUM(A1)"]
    assert ",'=A1,-2," in (folder / "measures.csv").read_text()
    assert [one.name for one in tmp_path.iterdir()] == ["out"]

    held = scipy.io.loadmat(cortexmap.export(found, tmp_path / "a.mat"), simplify_cells=True)
    assert held["patches_2"]["category"].tolist() == LABELS
    renamed = json.loads(held["about"])["renamed"]
    stored = {old: new for new, old in renamed.items()} | {"patches": "patches"}
    assert [held[stored[name]][5, 0] for name in names] == list(range(5, 12))
    with np.load(cortexmap.export(found, tmp_path / "a.npz")) as arrays:
        assert arrays["t:a b"][5, 0] == 6 and arrays["patches_2"]["category"].tolist() == LABELS


def categories(path):
    rng, sheet = np.random.default_rng(1), Sheet.grid((20, 24), pixel_size=0.5, length_unit="mm")
    category = np.repeat(["faces", "places", "a,b"], 12)
    values = rng.standard_normal((category.size, sheet.size))
    values[np.ix_(category == "faces", np.hypot(sheet.x - 8, sheet.y - 3) < 2)] += 3
    return cortexmap.write(path, Responses(sheet, values, {"category": category}))


def test_records_get_the_maps_of_their_own_options(tmp_path, command):
    contrast = cortexmap.Contrast("mine", ("faces",), ("a,b",))
    found = cortexmap.analyze_it(categories(tmp_path / "it.h5"), contrasts=[contrast], fdr=0.2)
    command("export -o it.npz", stdin=json.dumps(found.to_record()))
    with np.load(tmp_path / "it.npz") as held:
        for name, values in found.fields.items():
            np.testing.assert_array_equal(held[name], values)
        assert held["patches"]["category"].tolist() == ["mine"] and "t:faces" not in held


def test_maps_that_cannot_be_those_of_the_record_are_left_out(tmp_path, command):
    record = cortexmap.analyze_it(categories(tmp_path / "it.h5"), topics=["patches"]).to_record()
    record["measures"]["patch_count"]["value"] += 1
    assert "patch_count was" in command("export -o a", stdin=json.dumps(record), status=1).stderr
    (tmp_path / "it.h5").unlink()
    with pytest.warns(UserWarning, match="does not exist"):
        cortexmap.export(record, tmp_path / "b")
    for folder in tmp_path / "a", tmp_path / "b":
        assert (folder / "patches.csv").exists() and not list(folder.glob("patch_faces*"))
        assert not json.loads((folder / "about.json").read_text())["complete"]


def test_each_animal_s_cells_keep_their_rows(tmp_path, command):
    x, y, angles = np.random.default_rng(0).uniform(0, 180, (3, 60))
    cells = pandas.DataFrame({"mouse": ["1", "b"] * 30, "x_um": x, "y_um": y, "ori": angles})
    cells.to_csv(tmp_path / "cells.csv", index=False)
    command("export cells.csv -o out")
    units = pandas.read_csv(tmp_path / "out" / "b" / "units.csv")
    expected = cells[1::2][["x_um", "y_um", "ori"]] / [1000, 1000, 1]
    np.testing.assert_allclose(units[["x", "y", "orientation"]], expected, rtol=1e-6)
    assert set(pandas.read_csv(tmp_path / "out" / "measures.csv")["part"]) == {"1", "b"}
    command("export cells.csv -o a.mat")
    held = scipy.io.loadmat(tmp_path / "a.mat", simplify_cells=True)
    np.testing.assert_allclose(held["x1"]["orientation"], angles[::2], rtol=1e-6)
    assert "scattered" in command("export cells.csv --sheets b -o a.tif", status=2).stderr
    assert not list(tmp_path.glob("*tif*"))


def test_a_difference_map_and_a_table_of_groups(tmp_path, command):
    features = cortexmap.simulate("ring", size=32, spacing=8)
    for name, turn in ("a", 0), ("b", 20):
        angles = (features.fields["orientation"] + turn) % 180
        cortexmap.write(
            tmp_path / f"{name}.h5", FeatureMap(features.sheet, {"orientation": angles})
        )
    command("export -o with.npz", stdin=command("compare a.h5 --with b.h5").stdout)
    with np.load(tmp_path / "with.npz") as held:
        np.testing.assert_allclose(held["difference_orientation"], np.full((32, 32), 20), atol=1e-3)
    command("export -o groups", stdin=command("compare a.h5 --versus b.h5").stdout)
    assert "n_first" in pandas.read_csv(tmp_path / "groups" / "differences.csv")
    assert (tmp_path / "groups" / "b" / "orientation.csv").exists()


@pytest.mark.parametrize("name", ["a.mat", "a.npz", "a.tif", "a"])
def test_an_export_is_whole_or_absent_and_replaces_only_by_force(tmp_path, monkeypatch, name):
    def everything():
        return {one: one.is_file() and one.read_bytes() for one in tmp_path.rglob("*")}

    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    for force in False, True:
        before = everything()
        with monkeypatch.context() as patch, pytest.raises(cortexmap.CortexmapError, match="space"):
            patch.setattr(formats, "_about", fail)
            cortexmap.export(worded(other=ROWS), tmp_path / name, force=force)
        assert everything() == before
        cortexmap.export(worded(one=ROWS), tmp_path / name, force=force)
    with pytest.raises(UsageError, match="force"):
        cortexmap.export(worded(one=ROWS), tmp_path / name)


def test_force_takes_away_an_earlier_export_and_nothing_else(tmp_path):
    (tmp_path / "mine.csv").write_text("kept")
    for field in "old", "new":
        cortexmap.export(worded(**{field: ROWS}), tmp_path, force=True)
    assert (tmp_path / "new.csv").exists() and not (tmp_path / "old.csv").exists()
    assert (tmp_path / "mine.csv").read_text() == "kept"


def test_the_lab_s_own_file_is_never_replaced(tmp_path, command):
    scipy.io.savemat(tmp_path / "lab.mat", {"ori": ANGLES[:, 180:220]})
    np.savetxt(tmp_path / "orientation.csv", ANGLES[:, 180:220], delimiter=",")
    for line, source in ("-o lab.mat", "lab.mat"), ("-o .", "orientation.csv"):
        before, record = (tmp_path / source).read_bytes(), command(f"import {source}").stdout
        assert "also an input" in command(f"export {line} --force", stdin=record, status=2).stderr
        assert (tmp_path / source).read_bytes() == before


@pytest.mark.parametrize(
    "line",
    [
        "simulate ring --size 32",
        "simulate ring --size 32 --seeds 0-1",
        "import a.npy",
        "extract",
        "arrange a.h5",
        "train images",
        "report a.h5",
        "compare a.h5 --with b.h5",
        "reproduce erwin",
        "reproduce llcnn",
        "sample",
    ],
)
def test_no_other_command_writes_under_matlab_s_name(tmp_path, command, line):
    assert "cortexmap export" in command(f"{line} -o out.MAT", status=2).stderr
    assert not list(tmp_path.iterdir())


def test_nor_does_python(tmp_path):
    with pytest.raises(UsageError, match="export"):
        cortexmap.write(tmp_path / "a.mat", FeatureMap(SHEET, {"orientation": ANGLES}))
    with pytest.raises(UsageError, match="folder"):
        cortexmap.export(worded(), tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("limit", "name"), [("MAX_MATLAB_BYTES", "a.mat"), ("MAX_TIFF_BYTES", "a.tif")]
)
def test_more_than_a_format_holds_is_refused(tmp_path, monkeypatch, limit, name):
    monkeypatch.setattr(formats, limit, 1000)
    with pytest.raises(cortexmap.CortexmapError, match=r"\.npz"):
        cortexmap.export([worded(one=ROWS), worded(one=ROWS)], tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_no_sheet_takes_the_name_of_another_or_of_a_file(tmp_path):
    names = ["about.json.h5", "measures.csv.h5", "b/a.h5", "b/a.npy", "b_a_2.h5"]
    features = FeatureMap(Sheet.grid((2, 2)), {"color": np.eye(2)})
    results = [Result(kind="custom", file=name, features=features) for name in names]
    folder = cortexmap.export(results, tmp_path / "out")
    assert len(json.loads((folder / "about.json").read_text())["parts"]) == 5
    assert len(list(folder.glob("*/color.csv"))) == 5
