import gzip

import numpy as np
import pandas as pd
import pytest
from lab_files import degrees_of, imported, planted_polar

from cortexmap.core import CortexmapError, UsageError
from cortexmap.io.foreign import read_foreign

RNG = np.random.default_rng(0)
CELLS = pd.DataFrame(
    {
        "id": 864691135738006641 + np.arange(24),
        "x_um": RNG.uniform(0, 2500, 24).round(2),
        "y_um": RNG.uniform(-500, 500, 24).round(2),
        "pref_ori": np.arange(24) * 7.5,
        "layer": ["L2/3", "L4", "L5"] * 8,
    }
)
ANGLES = [0, 45, 90, 135]
TUNING = RNG.normal(size=(4, 24)).round(3)
MATRIX = degrees_of(planted_polar((12, 14), spacing=6)).round(2)


def written(folder, text, name="table.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        CELLS.to_csv(index=False),
        CELLS.to_csv(),
        CELLS.to_csv(index_label=False),
        CELLS.to_csv(index=False, sep=";", decimal=","),
        CELLS.to_csv(index=False, decimal=","),
        CELLS.to_csv(index=False, sep="\t", quoting=1),
        CELLS.to_string(index=False),
        CELLS.to_csv(index=False) + "Total,1,2,3000,\nExported on Monday\n",
        "Cell,Place,,Tuning,\n" + CELLS.to_csv(index=False),
        "id,x,y,angle,layer\n,um,um,deg,\n" + CELLS.to_csv(index=False, header=False),
        "\ufeff" + CELLS.to_csv(index=False, lineterminator="\r\n"),
        "Mouse 12, left hemisphere\n\n" + CELLS.to_csv(index=False) + ",,,,\n\n",
        "Mouse 12,,,,\n" + CELLS.to_csv(index=False).replace("-", "−"),
        "# made on Monday\n# " + CELLS.to_csv(index=False),
        CELLS.to_csv(index=False, float_format="{:,.2f}".format),
        CELLS.rename(columns={"x_um": " X (µm)", "y_um": "Y [µm] "}).to_csv(index=False),
    ],
    ids=lambda text: repr(text[:30]),
)
def test_one_table_as_people_save_it(tmp_path, text):
    features = imported(written(tmp_path, text))
    np.testing.assert_allclose(features.sheet.positions * 1000, CELLS[["x_um", "y_um"]])
    np.testing.assert_allclose(features.fields["orientation"], CELLS.pref_ori)
    assert (features.sheet.length_unit, features.sheet.origin) == ("mm", "lower")


@pytest.mark.parametrize(
    "options",
    [
        {"header": False, "index": False},
        {"header": False, "index": False, "sep": ";", "decimal": ","},
        {"header": False, "index": False, "sep": " ", "na_rep": "NaN"},
        {"index": False},
        {"header": [f"{12.92 * n:.1f}" for n in range(14)]},
        {},
        {"header": [f"V{n + 1}" for n in range(14)], "index": False, "na_rep": "NA"},
        {"header": [f"V{n + 1}" for n in range(14)]},
    ],
)
def test_one_matrix_as_people_save_it(tmp_path, options):
    matrix = MATRIX.copy()
    matrix[0] = matrix[5] = matrix[:, 0] = matrix[:, -1] = np.nan
    features = imported(written(tmp_path, pd.DataFrame(matrix).to_csv(**options)))
    np.testing.assert_allclose(features.fields["orientation"], matrix, rtol=1e-6)


def test_matrix_below_a_title(tmp_path):
    rows = pd.DataFrame(MATRIX).to_csv(header=False, index=False)
    features = imported(written(tmp_path, f"Ferret 3{',' * 13}\n{',' * 13}\n{rows}"))
    np.testing.assert_allclose(features.fields["orientation"], MATRIX, rtol=1e-6)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("layer == 'L4'", CELLS.layer == "L4"),
        ("layer=L2/3|L5, y_um > 0", (CELLS.layer != "L4") & (CELLS.y_um > 0)),
        ("id != 864691135738006642", CELLS.index != 1),
    ],
)
def test_row_filter(tmp_path, where, rows):
    features = imported(written(tmp_path, CELLS.to_csv()), where=where, angles="degrees")
    np.testing.assert_allclose(features.fields["orientation"], CELLS.pref_ori[rows])


def test_bin_numbers_need_a_step(tmp_path):
    path = written(tmp_path, CELLS.assign(pref_ori=np.arange(24) % 8).to_csv())
    with pytest.raises(UsageError, match=r"angle_step=22\.5"):
        imported(path)
    assert imported(path, angle_step=22.5).fields["orientation"][:3].tolist() == [0, 22.5, 45]


@pytest.mark.parametrize("responses", [None, "r0..r135", "r*", "r0,r45,r90,r135"])
def test_wide_table(tmp_path, responses):
    columns = {f"r{angle}": row for angle, row in zip(ANGLES, TUNING, strict=True)}
    table = CELLS.drop(columns="pref_ori").assign(**columns)
    read = imported(written(tmp_path, table.to_csv()), responses=responses)
    np.testing.assert_allclose(read.values, TUNING, rtol=1e-6)
    assert read.stimuli["orientation"].tolist() == ANGLES


def long_table():
    trials = [
        CELLS[["id", "x_um", "y_um"]].assign(angle=angle, shown=f"g{angle}", rate=row + error)
        for angle, row in zip(ANGLES, TUNING, strict=True)
        for error in (-1, 1)
    ]
    return pd.concat(trials).sample(frac=1, random_state=0)


def test_long_table_averages_repeats_and_masks_incomplete_cells(tmp_path):
    table = long_table()
    table = table[(table.id != CELLS.id[3]) | (table.angle != 45)]
    path = written(tmp_path, table.to_csv(index=False))
    with pytest.raises(UsageError, match="`responses="):
        imported(path)
    read = imported(path, responses="rate", cell="id")
    assert np.flatnonzero(~read.sheet.mask).tolist() == [3]
    np.testing.assert_allclose(np.delete(read.values, 3, 1), np.delete(TUNING, 3, 1), atol=1e-6)
    assert read.stimuli["orientation"].tolist() == ANGLES


@pytest.mark.parametrize("labels", [range(12), np.arange(12) // 4, [f"t{n}" for n in range(12)]])
def test_long_table_keeps_numbered_trials_in_their_order(tmp_path, labels):
    shown, values = np.tile([0, 1, 2, 3], 3), RNG.random((12, len(CELLS)))
    rows = [
        CELLS[["x_um", "y_um"]].assign(stimulus=code + 1, trial=label, rate=row)
        for code, label, row in zip(shown, labels, values, strict=True)
    ]
    path = written(tmp_path, pd.concat(rows).to_csv(index=False))
    stimuli = written(tmp_path, "orientation\n0\n45\n90\n135\n", "s.csv")
    read = imported(path, responses="rate", stimuli=stimuli)
    order = np.argsort(CELLS.x_um.to_numpy(), kind="stable")
    np.testing.assert_allclose(read.values, values[:, order], atol=1e-6)
    assert read.stimuli["orientation"].tolist() == (45 * shown).tolist()
    assert imported(path, responses="rate", stimuli=stimuli, trial="none").stimulus_count == 4


def test_long_table_joined_to_cells_and_stimuli(tmp_path):
    read = imported(
        written(tmp_path, long_table()[["id", "shown", "rate"]].to_csv(index=False)),
        responses="rate",
        condition="shown",
        cell="id=root",
        cell_table=written(tmp_path, CELLS[::-1].rename(columns={"id": "root"}).to_csv(), "c.csv"),
        stimuli=written(tmp_path, "shown,orientation\ng90,90\ng0,0\ng135,135\ng45,45\n", "s.csv"),
    )
    order = np.argsort(read.stimuli["orientation"])
    np.testing.assert_allclose(read.values[order], TUNING, atol=1e-6)
    np.testing.assert_allclose(read.sheet.x * 1000, CELLS.x_um)


@pytest.mark.parametrize("blank", ["", "blank", "NaN", '""'])
def test_blank_stimulus_in_a_table_of_one_column(tmp_path, blank):
    np.save(tmp_path / "stack.npy", RNG.random((5, 12, 14)))
    table = written(tmp_path, f"orientation\n0\n90\n{blank}\n180\n270\n")
    read = imported(tmp_path / "stack.npy", stimuli=table)
    np.testing.assert_array_equal(read.stimuli["orientation"], [0, 90, np.nan, 180, 270])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;y;orientation\n1,234;2;10\n3;4;170\n", "`decimal="),
        ("x,y,orientation\n1,2,10\n3,oops,170\n", "entry 2 is 'oops'"),
        ("x,y,orientation\n1,2,10\n3,4,170\n5,6,7,8\n2,2,2\n", "line 4"),
        ("x,y,orientation\n1,2,10\n3,4,170\n5,6", "cut short"),
        ("x,y,orientation\n", "no rows"),
        ("x,y,orientation,orientation\n1,2,10,3\n3,4,170,4\n", "could be"),
        ("a,b,c\n1,2,10\n3,4,170\n", "`x=`, `y=`"),
        ("1,2,3,4,5\n170,20,30\n10,20,30,40,50\n90,20,30,40,50\n", "line 2"),
    ],
)
def test_unclear_tables_get_a_message(tmp_path, text, message):
    with pytest.raises(CortexmapError, match=message):
        imported(written(tmp_path, text))


TITLED = CELLS.rename(columns={"x_um": "X (µm)", "y_um": "Y (µm)", "pref_ori": "Ori (°)"})


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, index=False)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv", lambda path: TITLED.to_csv(path, encoding="cp1252")),
        ("a.txt", lambda path: TITLED.to_csv(path, encoding="utf-16", sep="\t")),
        ("a.xls", lambda path: TITLED.to_csv(path, sep="\t")),
        ("a.csv.gz", lambda path: path.write_bytes(gzip.compress(TITLED.to_csv().encode()))),
        ("a.xlsx", lambda path: workbook(path, cells=TITLED)),
        ("a.xlsx", lambda path: workbook(path, about=pd.DataFrame({"by": ["me"]}), cells=TITLED)),
    ],
)
def test_one_table_in_each_container(tmp_path, name, save):
    save(tmp_path / name)
    features = imported(tmp_path / name)
    np.testing.assert_allclose(features.sheet.positions * 1000, CELLS[["x_um", "y_um"]])
    np.testing.assert_allclose(features.fields["orientation"], CELLS.pref_ori)


def test_workbook_with_a_sheet_of_stimuli(tmp_path):
    wide = CELLS[["x_um", "y_um"]].assign(**{f"s{n}": row for n, row in enumerate(TUNING)})
    workbook(tmp_path / "a.xlsx", day1=wide, shown=pd.DataFrame({"orientation": ANGLES}))
    read = imported(tmp_path / "a.xlsx", stimuli="shown")
    np.testing.assert_allclose(read.values, TUNING, rtol=1e-6)
    assert read.stimuli["orientation"].tolist() == ANGLES


def test_a_label_merged_over_rows_belongs_to_each(tmp_path):
    shown = pd.DataFrame({"category": ["face", "face", "tool", "tool"], "name": [*"abcd"], "n": 1})
    shown.set_index(["category", "name"]).to_excel(tmp_path / "s.xlsx", merge_cells=True)
    np.save(tmp_path / "stack.npy", RNG.random((4, 12, 14)))
    read = imported(tmp_path / "stack.npy", stimuli=tmp_path / "s.xlsx")
    assert read.stimuli["category"].tolist() == shown.category.tolist()


@pytest.mark.parametrize("column", ["id", "layer"])
@pytest.mark.parametrize("words", [["Mean", "SD"], ["Average:", "Std. Dev.", "Min", "Max", "n"]])
def test_rows_that_sum_up_are_no_cells(tmp_path, column, words):
    summary = pd.DataFrame({column: words, "x_um": 9.0, "y_um": 9.0, "pref_ori": 9.0})
    features = imported(written(tmp_path, pd.concat([CELLS, summary]).to_csv(index=False)))
    np.testing.assert_allclose(features.fields["orientation"], CELLS.pref_ori)
    assert f"'{words[0]}'" in " ".join(features.notes)


def test_a_subtotal_is_no_cell_but_a_label_that_repeats_is_no_subtotal(tmp_path):
    table = CELLS.assign(id=[f"c{n}" for n in range(24)], layer=["good", "poor", "average"] * 8)
    rows = pd.concat([table[:9], table[:1].assign(id="Mean"), table[9:]])
    features = imported(written(tmp_path, rows.to_csv(index=False)))
    np.testing.assert_allclose(features.fields["orientation"], CELLS.pref_ori)


def test_several_animals_get_a_sheet_each(tmp_path):
    path = written(tmp_path, CELLS.assign(animal=["01", "02"] * 12).to_csv(index=False))
    sheets = read_foreign(path).sheets
    assert list(sheets) == list(read_foreign(path, split="animal").sheets) == ["01", "02"]
    assert "`split='none'`" in " ".join(sheets["01"].notes)
    for second in (sheets["02"], imported(path, where="animal=02")):
        np.testing.assert_allclose(second.fields["orientation"], CELLS.pref_ori[1::2])
    assert imported(path, split="none").sheet.size == 24


def test_the_direction_of_y_is_said(tmp_path):
    path = written(tmp_path, CELLS.to_csv())
    assert "`origin='upper'`" in " ".join(imported(path).notes)
    assert "upward" not in " ".join(imported(path, origin="upper").notes)


def test_long_table_keeps_its_runs_and_obeys_its_blanks(tmp_path):
    gratings = long_table().drop(columns="shown").assign(blank=0)
    both = pd.concat([gratings, gratings[gratings.angle == 0].assign(blank=1, rate=-5)])
    runs = pd.concat([both.assign(run=run, rate=both.rate + run) for run in (1, 2)])
    read = imported(written(tmp_path, runs.to_csv(index=False)), responses="rate", cell="id")
    for run in (1, 2):
        rows = np.flatnonzero(read.stimuli["run"] == run)
        rows = rows[np.argsort(read.stimuli["orientation"][rows])]
        np.testing.assert_array_equal(read.stimuli["orientation"][rows], [*ANGLES, np.nan])
        np.testing.assert_allclose(read.values[rows] - run, [*TUNING, [-5] * 24], atol=1e-5)


def test_a_spreadsheet_error_is_not_taken_for_a_blank(tmp_path):
    workbook(tmp_path / "s.xlsx", shown=pd.DataFrame({"orientation": [0, 45, "#DIV/0!", 135]}))
    np.save(tmp_path / "stack.npy", RNG.random((4, 12, 14)))
    with pytest.raises(CortexmapError, match="entry 3 is '#DIV/0!'"):
        imported(tmp_path / "stack.npy", stimuli=tmp_path / "s.xlsx")


@pytest.mark.parametrize(
    ("serial", "closing"),
    [
        (False, ["Mean", "St. Dev.", "Std Error", "CV", "95% CI"]),
        (False, ["Mean (n=24)", "SD (n=24)"]),
        (True, ["Mittelwert", "Écart-type"]),
    ],
)
def test_summary_rows_as_people_name_them(tmp_path, serial, closing):
    cells = CELLS.assign(id=np.arange(24) if serial else [f"c{n}" for n in range(24)])
    text = cells.to_csv(index=False) + "".join(f"{name},5,5,5,\n" for name in closing)
    features = imported(written(tmp_path, text))
    np.testing.assert_allclose(features.fields["orientation"], CELLS.pref_ori)
    assert all(name in " ".join(features.notes) for name in closing)


def test_names_that_would_be_one_number_stay_apart(tmp_path):
    names = ["1.1", "1.10", "1.2", "2"]
    rows = CELLS.drop(columns="pref_ori").merge(pd.Series(names, name="category"), how="cross")
    path = written(tmp_path, rows.assign(response=TUNING.T.ravel()).to_csv(index=False))
    found = imported(path)
    assert found.stimuli["category"].tolist() == names
    np.testing.assert_allclose(found.values, TUNING[:, np.argsort(CELLS.x_um)], atol=1e-6)
    path = written(tmp_path, CELLS.assign(site=names * 6).to_csv(index=False))
    kept = imported(path, where="site=1.10", angles="degrees")
    np.testing.assert_allclose(kept.fields["orientation"], CELLS.pref_ori[1::4])


@pytest.mark.parametrize("name", ["mouse_num", "Subject Nr", "animalCode"])
def test_animals_under_other_titles_are_not_pooled(tmp_path, name):
    path = written(tmp_path, CELLS.assign(**{name: [1, 2] * 12}).to_csv(index=False))
    assert list(read_foreign(path).sheets) == ["1", "2"]


def test_fields_of_view_are_parted_where_they_overlap(tmp_path):
    rng, fov = np.random.default_rng(0), np.arange(80) % 2
    x, y, angles = rng.uniform(0, 180, (3, 80))
    cells = pd.DataFrame({"x": x, "y": y, "ori": angles, "FOV": fov + 1})

    def sheets(table, **options):
        return read_foreign(written(tmp_path, table.to_csv(index=False)), **options).sheets

    assert list(sheets(cells)) == ["1", "2"]
    both = cells.assign(mouse=np.repeat(["a", "b"], 40))
    for options in {}, {"split": "mouse"}, {"split": "mouse,FOV"}:
        found = sheets(both, **options)
        assert list(found) == ["a 1", "a 2", "b 1", "b 2"]
        np.testing.assert_allclose(found["b 1"].fields["orientation"], angles[40::2], rtol=1e-6)
    tiled = cells.assign(x=x + 170 * fov)
    assert "`split='FOV'`" in " ".join(sheets(tiled)["cortex"].notes)
    assert list(sheets(tiled, split="FOV")) == ["1", "2"]


def test_a_column_that_was_never_filled_in_does_not_block_the_rest(tmp_path):
    path = written(tmp_path, CELLS.assign(OSI=np.nan, sf=np.nan).to_csv(index=False))
    features = imported(path)
    assert list(features.fields) == ["orientation"]
    assert "Empty columns are left out: sf, OSI" in " ".join(features.notes)
    with pytest.raises(CortexmapError, match="OSI has no value"):
        imported(path, selectivity="OSI")
