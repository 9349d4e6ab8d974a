"""Axes, blanks, signs and labels of responses, and stacks that are too large to hold."""

import gc
import inspect
import itertools
import tracemalloc
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from lab_files import imported, planted_polar, save_matlab_73, saved

from cortexmap.core import CortexmapError, UsageError
from cortexmap.io import read, write
from cortexmap.io.foreign import ImportOptions, describe_file, read_foreign, responses, stacks
from cortexmap.io.foreign.names import find
from cortexmap.io.foreign.variables import Variable

POLAR = planted_polar((24, 24), spacing=12)
DIRECTIONS = np.arange(16) * 22.5
SHOWN = np.tile(np.r_[DIRECTIONS, np.nan], 3)
TUNED = np.nan_to_num(1 + 0.3 * (POLAR * np.exp(-2j * np.radians(SHOWN))[:, None, None]).real)
TRIALS = (TUNED + np.random.default_rng(0).normal(0, 0.3, TUNED.shape)).astype(np.float32)


def table(folder, **columns):
    pd.DataFrame(columns).to_csv(folder / "stimuli.csv", index=False)
    return folder / "stimuli.csv"


def test_the_signature_spells_out_and_documents_every_option():
    _, *parameters = inspect.signature(read_foreign).parameters.values()
    defaults = {name: field.default for name, field in ImportOptions.model_fields.items()}
    assert {item.name: item.default for item in parameters} == defaults
    lines = [line for line in inspect.getdoc(read_foreign).splitlines() if line[:1] != " "]
    assert set(defaults) <= {name for line in lines for name in line.split(", ")}


@pytest.mark.parametrize("baseline", [0, 1000])
def test_responses_below_the_blank_need_a_word_on_their_sign(tmp_path, baseline):
    path = saved(tmp_path, frames=baseline - TRIALS, direction=SHOWN)
    for reader in (read, read_foreign):
        with pytest.raises(UsageError, match=r"`negate=True`.*`negate=False`"):
            reader(path)
    stored = (baseline - TRIALS).reshape(51, -1)
    np.testing.assert_array_equal(imported(path, negate=True).values, -stored)
    np.testing.assert_array_equal(imported(path, negate=False).values, stored)


def test_responses_around_or_above_the_blank_raise_no_question(tmp_path):
    for seed in range(20):
        noise = np.random.default_rng(seed).normal(size=TRIALS.shape)
        assert imported(saved(tmp_path, frames=noise, direction=SHOWN)).stimulus_count == 51
    assert imported(saved(tmp_path, frames=TRIALS - 1000, direction=SHOWN)).stimulus_count == 51


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [("blank", 1, 0), ("is_blank", True, False), ("blank_sweep", "yes", "no"), ("Blank", "x", "")],
)
def test_a_column_that_flags_blanks_is_obeyed(tmp_path, name, yes, no):
    flags = {name: np.where(np.isnan(SHOWN), yes, no)}
    stimuli = table(tmp_path, direction=np.nan_to_num(SHOWN), **flags)
    angles = imported(saved(tmp_path, TRIALS), stimuli=stimuli).stimuli["direction"]
    np.testing.assert_array_equal(angles, SHOWN)


def test_condition_codes_with_a_code_for_the_blank(tmp_path):
    path, stimuli = saved(tmp_path, TRIALS), table(tmp_path, direction=np.tile(range(1, 18), 3))
    with pytest.raises(UsageError, match=r"`blank=17`, and `angle_step=22.5`") as refusal:
        imported(path, stimuli=stimuli)
    assert "21.1" not in str(refusal.value)
    with pytest.raises(UsageError, match="`blank=`"):
        imported(path, stimuli=stimuli, angle_step=22.5)
    coded = imported(path, stimuli=stimuli, blank=17, angle_step=22.5, angle_offset=-22.5)
    np.testing.assert_array_equal(coded.stimuli["direction"], SHOWN)
    stimuli = table(tmp_path, direction=np.nan_to_num(SHOWN), kind=np.where(SHOWN >= 0, "g", "off"))
    coded = imported(path, stimuli=stimuli, blank="kind=off")
    np.testing.assert_array_equal(coded.stimuli["direction"], SHOWN)


@pytest.mark.parametrize("empty", ["", '""'])
def test_the_axis_that_fits_the_table_with_its_blanks_wins(tmp_path, empty):
    stack = np.tile(TRIALS, (1, 2, 2))  # Each side is as long as the table without its blanks.
    rows = [empty if np.isnan(angle) else str(angle) for angle in SHOWN]
    (tmp_path / "s.csv").write_text("\n".join(["direction", *rows, ""]))
    found = imported(saved(tmp_path, stack), stimuli=tmp_path / "s.csv")
    np.testing.assert_array_equal(found.values, stack.reshape(51, -1))


@pytest.mark.parametrize(
    ("title", "labels"),
    [
        ("category,contrast", ["1440764,1", "1440765,1", ",1"]),
        ("category,contrast", ["1.1,1", "1.10,1", "007,1"]),
        ("category,contrast", ["NA,1", "null,1", "average,1"]),
        ("stimulus category", ["human face", "monkey face", "small tool"]),
        ("category", ["顔", "चेहरा", "a|b"]),
    ],
)
def test_labels_stay_as_typed(tmp_path, title, labels):
    (tmp_path / "s.csv").write_text("\n".join([title, *labels * 17, ""]), encoding="utf-8")
    found = imported(saved(tmp_path, TRIALS), stimuli=tmp_path / "s.csv")
    assert found.stimuli["category"].tolist() == [label.split(",")[0] for label in labels] * 17


@pytest.mark.parametrize("runs", [[1, 2, 3], ["01", "02", "03"], ["1.1", "1.10", "1.2"], [*"abc"]])
def test_runs_and_blocks_pass_through(tmp_path, runs):
    columns = {"direction": SHOWN, "run": np.repeat(runs, 17), "block": np.arange(51) // 3}
    outside = imported(saved(tmp_path, TRIALS), stimuli=table(tmp_path, **columns))
    inside = imported(saved(tmp_path, frames=TRIALS, **columns))
    both = imported(
        saved(tmp_path, frames=TRIALS, **columns), stimuli=table(tmp_path, orientation=SHOWN)
    )
    for found, name in itertools.product((outside, inside, both), ("run", "block")):
        assert found.stimuli[name].tolist() == columns[name].tolist()


@pytest.mark.parametrize("stimuli", [None, "stim_directions", "stim_directions,gain"])
def test_stimulus_lists_inside_the_data_file(tmp_path, stimuli):
    path = saved(tmp_path, stack=TRIALS, stim_directions=SHOWN, gain=np.arange(51))
    found = imported(path, stimuli=stimuli)
    np.testing.assert_array_equal(found.stimuli["direction"], SHOWN)
    assert ("gain" in found.stimuli) == ("gain" in str(stimuli))
    with pytest.raises(CortexmapError, match="does not exist"):
        imported(path, stimuli="absent.csv")


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (1, 0, 2, 3), (2, 3, 1, 0), (2, 3, 0, 1)])
def test_images_with_a_trial_axis(tmp_path, order):
    path = saved(tmp_path, TRIALS.reshape(3, 17, 24, 24).transpose(order))
    with pytest.raises(UsageError, match="`trial_axis=`"):
        imported(path)
    found = imported(path, stimuli=table(tmp_path, direction=SHOWN[:17]))
    np.testing.assert_array_equal(found.values, TRIALS.reshape(51, -1))
    np.testing.assert_array_equal(found.stimuli["direction"], SHOWN)
    assert found.stimuli["trial"].tolist() == [0] * 17 + [1] * 17 + [2] * 17


@pytest.mark.parametrize("cells", [20, 400])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_cells_by_directions_by_trials_is_never_an_image(tmp_path, order, cells):
    rng = np.random.default_rng(0)
    tuning = np.exp(4 * np.cos(np.radians(DIRECTIONS[:, None] - rng.uniform(0, 360, cells))) - 4)
    cube = (tuning + rng.normal(0, 0.2, (8, 16, cells))).astype(np.float32)
    stimuli = table(tmp_path, direction=DIRECTIONS)
    with pytest.raises(UsageError, match="trials"):
        imported(saved(tmp_path, cube.transpose(order)), stimuli=stimuli)
    x, y = rng.random((2, cells))
    found = imported(saved(tmp_path, dff=cube.transpose(order), x=x, y=y), stimuli=stimuli)
    np.testing.assert_array_equal(found.values, cube.reshape(128, cells))


def write_pages(path, stack, **options):
    with tifffile.TiffWriter(path) as writer:
        for page in stack:
            writer.write(page, **options)


def write_hdf5(path, stack):
    with h5py.File(path, "w") as file:
        file["frames"] = stack


WRITERS = {
    "a.npy": np.save,
    "fortran.npy": lambda path, stack: np.save(path, np.asfortranarray(stack)),
    "last.npy": lambda path, stack: np.save(path, np.moveaxis(stack, 0, 2).copy()),
    "a.h5": write_hdf5,
    "a.mat": lambda path, stack: save_matlab_73(path, {"frames": np.moveaxis(stack, 0, 2)}),
    "a.tif": tifffile.imwrite,
    "pages.tif": write_pages,
    "lzw.tif": lambda path, stack: write_pages(path, stack, compression="lzw"),
}


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(responses, "HELD_VALUES", 100)
    monkeypatch.setattr(stacks, "CHUNK_VALUES", 5 * 24 * 24)


@pytest.mark.parametrize("name", WRITERS)
def test_a_streamed_stack_is_the_same_as_a_held_one(tmp_path, small_chunks, name):
    stack = -TRIALS
    stack[7], stack[:, 3, 4], stack[9, 5, 5] = np.nan, np.nan, np.inf
    WRITERS[name](tmp_path / name, stack)
    found = imported(tmp_path / name, stimuli=table(tmp_path, direction=SHOWN), negate=True)
    gc.collect()
    expected = np.delete(np.where(np.isinf(stack), np.nan, -stack), 7, 0).reshape(50, -1)
    assert isinstance(found.values, stacks.StreamedMatrix)
    for key in (np.s_[:], np.s_[5:12], -1, np.s_[:, 10:20], np.s_[::7], np.s_[3, 2:9]):
        np.testing.assert_array_equal(found.values[key], expected[key])
    stored = read(write(tmp_path / "out.h5", found)).sheets["cortex"]
    np.testing.assert_array_equal(stored.values[:], expected)
    with pytest.raises(UsageError, match=r"input|\.mat file"):
        write(tmp_path / name, found, force=True)
    assert describe_file(tmp_path / name)["sheets"][0]["shape"] == [24, 24]


@pytest.mark.parametrize("name", ["a.npy", "a.h5", "pages.tif"])
def test_streaming_holds_little_of_a_stack(tmp_path, small_chunks, name):
    stack = np.zeros((200, 128, 128), np.float32)
    WRITERS[name](tmp_path / name, stack)
    imported(tmp_path / name, stimulus_axis=0)  # Loads the libraries.
    tracemalloc.start()
    found = imported(tmp_path / name, stimulus_axis=0)
    assert sum(len(rows) for _, rows in found.by_stimuli(50_000)) == 200
    assert sum(part.size for _, part in found.by_units(50_000)) == stack.size
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < stack.nbytes / 4


def test_a_slice_is_judged_by_its_own_size_and_units_by_the_header(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("frames", (10**8, 24, 24), "f4", chunks=(1, 24, 24))[:51] = TRIALS
        file.create_dataset("wide", (4, 9000, 9000), "u2", chunks=(1, 90, 90))
    found = imported(tmp_path / "a.h5", responses="frames[:51]")
    np.testing.assert_array_equal(found.values, TRIALS.reshape(51, -1))
    tracemalloc.start()
    with pytest.raises(CortexmapError, match="81,000,000 units"):
        imported(tmp_path / "a.h5", responses="wide")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7


@given(st.lists(st.one_of(st.slices(7), st.integers(-7, 6)), min_size=1, max_size=3))
def test_an_index_takes_what_numpy_takes(index):
    values = np.arange(343).reshape(7, 7, 7)
    texts = [
        f"{i.start}:{i.stop}:{i.step}".replace("None", "") if isinstance(i, slice) else str(i)
        for i in index
    ]
    arguments = [Variable.of("a", values)], f"a[{','.join(texts)}]", "`x=`"
    if values[tuple(index)].size:
        np.testing.assert_array_equal(find(*arguments).values, values[tuple(index)].squeeze())
    else:
        with pytest.raises(UsageError, match="not a part"):
            find(*arguments)


def test_a_table_of_cells_places_the_units_of_a_lone_array(tmp_path):
    x, y = np.random.default_rng(0).random((2, 576))
    cells = tmp_path / "cells.csv"
    pd.DataFrame({"x_mm": x, "y_mm": y}).to_csv(cells, index=False)
    path = saved(tmp_path, TRIALS.reshape(3, 17, 576).T)
    found = imported(path, cell_table=cells, stimuli=table(tmp_path, direction=SHOWN[:17]))
    np.testing.assert_array_equal(found.values, TRIALS.reshape(51, -1))
    np.testing.assert_allclose(found.sheet.y, y)
    with pytest.raises(UsageError, match="`cell=`"):
        imported(saved(tmp_path, TRIALS), cell_table=cells)


def test_a_stack_too_large_for_its_working_copy_is_refused(tmp_path, small_chunks, monkeypatch):
    found = imported(saved(tmp_path, TRIALS))
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=1000))
    with pytest.raises(CortexmapError, match="TMPDIR"):
        next(found.by_units())


@pytest.mark.parametrize(
    ("name", "words"), [("is_blank_trial", [0, 1]), ("stim_type", ["grating", "Blank"])]
)
def test_blanks_with_a_placeholder_for_their_angle(tmp_path, name, words):
    flags = np.array(words)[np.isnan(SHOWN).astype(int)]
    stimuli = table(tmp_path, direction=np.nan_to_num(SHOWN), **{name: flags})
    found = imported(saved(tmp_path, TRIALS), stimuli=stimuli)
    np.testing.assert_array_equal(found.stimuli["direction"], SHOWN)


def test_a_column_that_only_mentions_blanks_flags_none(tmp_path):
    before = np.where(np.arange(len(SHOWN)) % 5, "grating", "blank")
    stimuli = table(tmp_path, direction=SHOWN, previous=before, blank_seconds=2)
    found = imported(saved(tmp_path, TRIALS), stimuli=stimuli)
    np.testing.assert_array_equal(found.stimuli["direction"], SHOWN)


def test_labels_that_are_stored_as_bytes(tmp_path):
    names = ["Gesicht", "Häuser", "顔"] * 17
    encoded = [name.encode() for name in names]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["responses"] = TRIALS
        file["trials"] = np.array(encoded, [("category", h5py.string_dtype())])
    in_archive = imported(saved(tmp_path, responses=TRIALS, category=encoded))
    for found in in_archive, imported(tmp_path / "a.h5", stimuli="trials"):
        assert found.stimuli["category"].tolist() == names


def test_both_0_and_360_are_pointed_out(tmp_path):
    stimuli = table(tmp_path, direction=np.nan_to_num(SHOWN, nan=360))
    assert "code of a blank" in " ".join(imported(saved(tmp_path, TRIALS), stimuli=stimuli).notes)
    found = imported(saved(tmp_path, TRIALS), stimuli=stimuli, blank=360)
    np.testing.assert_array_equal(found.stimuli["direction"], SHOWN)
