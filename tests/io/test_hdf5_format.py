import h5py
import numpy as np
import pytest
import xarray
from stored_examples import assert_same_sheets, example_sheets

from cortexmap.core import CortexmapError, FeatureMap, Responses, Sheet
from cortexmap.io import Provenance, read, write, write_batches


@pytest.fixture
def stored(tmp_path):
    provenance = Provenance("ring", {"size": 3}, seed=2**63 - 1, weights_sha256="abc")
    return write(tmp_path / "carte é 1.h5", example_sheets(), provenance)


def test_everything_written_is_read_back(stored):
    contents = read(stored)
    assert_same_sheets(contents.sheets, example_sheets())
    assert contents.provenance.to_record() == {
        "name": "ring",
        "parameters": {"size": 3},
        "seed": 2**63 - 1,
        "weights_sha256": "abc",
    }
    assert contents.provenance.versions["numpy"] == np.__version__


def test_xarray_sees_named_dimensions(stored):
    with xarray.open_datatree(stored, engine="h5netcdf") as tree:
        assert tree["layer1.0"]["responses"].dims == ("stimulus", "unit")
        assert tree["layer1.0"]["x"].dims == ("unit",)
        assert tree["name"].values.tolist() == ["façade.png", ""]
        assert tree["cortex"]["orientation"].sel(x=0.5, y=0.25) == 15 * 6


def test_only_types_that_matlab_reads_are_stored(tmp_path):
    fields = {"color": np.ones((2, 2), np.float16), "flag": np.ones((2, 2), bool)}
    path = write(tmp_path / "a.h5", FeatureMap(Sheet.grid((2, 2)), fields))
    with h5py.File(path) as file:
        assert {str(item.dtype) for item in file["cortex"].values()} <= {
            "float32",
            "float64",
            "uint8",
        }


def test_batches_stream_to_the_same_file(tmp_path):
    expected = {"layer1.0": example_sheets()["layer1.0"]}
    data = expected["layer1.0"]
    arguments = {"layer1.0": data.sheet}, data.stimuli
    batches = [{"layer1.0": data.values[:1]}, {"layer1.0": data.values[1:]}]
    path = write_batches(tmp_path / "a.h5", *arguments, batches, Provenance())
    assert_same_sheets(read(path).sheets, expected)
    with pytest.raises(CortexmapError, match="table has 2"):
        write_batches(tmp_path / "short.h5", *arguments, batches[:1], Provenance())
    assert [item.name for item in tmp_path.iterdir()] == ["a.h5"]


def test_sheets_with_different_stimuli_are_not_mixed(tmp_path):
    sheet = Sheet.grid((1, 1))
    sheets = {
        name: Responses(sheet, np.ones((1, 1)), {"orientation": np.array([angle])})
        for name, angle in (("a", 0), ("b", 90))
    }
    with pytest.raises(CortexmapError, match="share their stimuli"):
        write(tmp_path / "a.h5", sheets)


def test_a_newer_version_is_refused(stored):
    with h5py.File(stored, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(CortexmapError, match=r"version 99.*Upgrade"):
        read(stored)


@pytest.mark.parametrize(("share", "message"), [(0, "empty"), (0.01, "cut short"), (0.9, "cut")])
def test_a_truncated_file_is_named(stored, share, message):
    content = stored.read_bytes()
    stored.write_bytes(content[: int(share * len(content))])
    with pytest.raises(CortexmapError, match=message):
        read(stored)


def test_a_missing_part_is_named(stored):
    with h5py.File(stored, "r+") as file:
        del file["cortex/mask"]
    with pytest.raises(CortexmapError, match=r"damaged.*mask"):
        read(stored)


@pytest.mark.parametrize("way", ["link", "raw storage", "virtual"])
def test_data_in_other_files_are_not_followed(stored, tmp_path, way):
    other = str(tmp_path / "other.h5")
    with h5py.File(other, "w") as file:
        file["private"] = np.ones((3, 4))
    with h5py.File(stored, "r+") as file:
        if way == "link":
            file["cortex/color"] = h5py.ExternalLink(other, "private")
        elif way == "raw storage":
            file.create_dataset("cortex/color", (3, 4), "u1", external=[(other, 0, 12)])
        else:
            layout = h5py.VirtualLayout((3, 4), "f8")
            layout[:] = h5py.VirtualSource(other, "private", (3, 4))
            file.create_virtual_dataset("cortex/color", layout)
    with pytest.raises(CortexmapError, match="not followed"):
        read(stored)


@pytest.mark.parametrize("name", ["mask", "orientation"])
def test_sizes_are_checked_from_the_header(stored, name):
    with h5py.File(stored, "r+") as file:
        del file["cortex"][name]
        file["cortex"].create_dataset(name, (10**6, 10**6), "f4", chunks=(64, 64))
    with pytest.raises(CortexmapError, match="the limit is"):
        read(stored)


@pytest.mark.parametrize("limit_kib", [2, 60, 300])
def test_a_disk_that_fills_up_gives_a_message_and_no_file(shell, tmp_path, limit_kib):
    script = """
import numpy as np
from cortexmap.core import CortexmapError, Responses, Sheet
from cortexmap.io import write
try:
    write("a.h5", Responses(Sheet.grid((20, 20)), np.ones((300, 400))))
except CortexmapError as error:
    print(error)
"""
    done = shell(f"ulimit -f {limit_kib}; python -", stdin=script)
    assert done.stdout == "Could not write a.h5: File too large.\n"
    assert not list(tmp_path.iterdir())
