"""A network's sheet against brain maps, at one resolution."""

import numpy as np
import pytest
from planted_brains import bump, save_meshes, save_values
from scipy import ndimage

import cortexmap
from cortexmap import CortexmapError, FeatureMap, Responses, Sheet, compare_to_brain


def smooth(seed, side, sigma):
    noise = np.random.default_rng(seed).normal(size=(side, side))
    field = ndimage.gaussian_filter(noise, sigma, mode="wrap")
    return 3 * field / field.std()


def t_map(values, step, name="faces", unit="mm"):
    sheet = Sheet.grid(values.shape, pixel_size=step, length_unit=unit)
    return FeatureMap(sheet, {f"t:{name}": values})


def test_a_sheet_equals_the_scan_of_itself():
    fine = smooth(0, 120, 5) + 3 * smooth(1, 120, 0.01)
    voxels = fine.reshape(30, 4, 30, 4).mean(axis=(1, 3))
    measures = compare_to_brain(t_map(fine, 1, unit="px"), t_map(voxels, 3, "Face")).measures
    assert measures["resolution"].value == pytest.approx(3)
    assert measures["layout_gap"].value < 1e-6 and measures["layout_gap"].chance > 0.1
    for name in "half_distance", "patch_area", "patch_density":
        assert measures[name].value == pytest.approx(measures[f"brain_{name}"].value)


def test_the_blur_has_the_stated_width():
    """White noise under a Gaussian of full width w is correlated by half at w/√2."""
    brain = t_map(smooth(0, 100, np.sqrt(63) / 2.355), 1)
    network = t_map(smooth(1, 100, 0.01), 1)
    measures = compare_to_brain(network, brain, resolution="8mm").measures
    for half in measures["half_distance"].value, measures["half_distance"].chance:
        assert half == pytest.approx(np.sqrt(63 / 2), rel=0.1)


def test_a_finer_brain_is_brought_to_a_coarser_network():
    fine = smooth(0, 90, 5) + smooth(1, 90, 0.01)
    coarse = fine.reshape(30, 3, 30, 3).mean(axis=(1, 3))
    measures = compare_to_brain(t_map(coarse, 3), t_map(fine, 1)).measures
    assert measures["resolution"].value == pytest.approx(3) and measures["layout_gap"].value < 1e-6


def test_the_network_with_the_brains_scale_is_nearest():
    brains = [t_map(smooth(seed, 40, 2), 2.5) for seed in range(4)]
    gaps = {}
    for sigma in 1, 4, 12:
        measures = compare_to_brain(t_map(smooth(9, 80, sigma), 1, unit="px"), brains).measures
        gaps[sigma] = measures["layout_gap"].value
    assert gaps[4] < 1.5 * measures["layout_gap_between_brains"].value < min(gaps[1], gaps[12])


def test_responses_against_a_surface_through_the_commands(command, tmp_path):
    (u, v), _ = save_meshes(tmp_path, side=40)
    faces, places = bump(u, v, (12, 20), 5) - 0.01, bump(u, v, (28, 20), 5) - 0.01
    save_values(tmp_path / "lh.func.gii", "t test", faces=faces, places=places)
    command("import lh.func.gii --surface flat.surf.gii --folded folded.surf.gii -o lh.h5")
    y, x = np.indices((20, 20)) * 2
    gains = np.repeat([bump(x, y, (20, 10), 5), bump(x, y, (20, 30), 5), 0 * x], 40, axis=0)
    values = gains + np.random.default_rng(0).normal(0, 8, gains.shape)
    table = {"category": np.repeat(["face", "scenes", "tools"], 40)}
    cortexmap.write(tmp_path / "net.h5", Responses(Sheet.grid((20, 20)), values, table))
    assert "--resolution 3mm" in command("compare net.h5 --against lh.h5", status=2).stderr
    assert "--sheet-size is an option" in command("compare net.h5 --sheet-size 7", status=2).stderr
    compared = command("compare net.h5 --against lh.h5 --resolution 4mm")
    [record] = compared.records
    measures = {name: measure["value"] for name, measure in record["measures"].items()}
    assert measures["patch_area"] == pytest.approx(measures["brain_patch_area"], rel=0.15)
    assert measures["layout_gap"] < record["measures"]["layout_gap"]["chance"]
    assert record["tables"]["brain"]["category"][-1] == "face and scenes"
    command("report -o r.html", stdin=compared.stdout)
    assert "Against the brain: net.h5" in (tmp_path / "r.html").read_text()


def test_what_cannot_be_compared_is_refused():
    brain = t_map(smooth(0, 30, 2), 3)
    for network, against, message in [
        (t_map(smooth(0, 30, 2), 3, "tools"), brain, "are of faces, and the network has tools"),
        (brain, t_map(smooth(0, 30, 2), 1, unit="px"), "must be in mm"),
        (t_map(smooth(0, 4, 1), 1, unit="px"), brain, "too small to have a layout"),
        (smooth(0, 30, 2) * 50 % 180, brain, "neither t maps nor responses"),
    ]:
        with pytest.raises(CortexmapError, match=message):
            compare_to_brain(network, against)


def test_a_brain_counts_once_and_is_named_without_its_whole_path(tmp_path):
    files = [tmp_path / person / "lh.h5" for person in ("s1", "s2")]
    for seed, file in enumerate(files):
        file.parent.mkdir()
        cortexmap.write(file, t_map(smooth(seed, 20, 2), 3))
    result = compare_to_brain(t_map(smooth(2, 20, 2), 3), [*files, tmp_path / "s1"])
    assert result.settings["brain"]["against"] == ["s1/lh.h5", "s2/lh.h5"]


def test_a_map_without_values_or_without_differences_has_no_patch():
    t = smooth(0, 20, 2)
    brain = FeatureMap(t_map(t, 3).sheet, {"t:faces": 2 * t, "t:words": t * np.nan})
    network = FeatureMap(brain.sheet, {"t:faces": 0 * t, "t:words": t})
    result = compare_to_brain(network, brain)
    assert set(result.tables["brain"]["category"]) == {"faces"}
    assert result.measures["patch_density"].value == 0
