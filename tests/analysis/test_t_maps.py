"""Patches in finished t maps, on planted surfaces and on real ones."""

import nibabel
import numpy as np
import pandas as pd
import pytest
from planted_brains import bump, half_height_area, save_meshes, save_values
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components

import cortexmap
from cortexmap import CortexmapError, FeatureMap, Responses, Sheet, UsageError, analyze_it
from cortexmap.measures.categories.tissue import Tissue

Y, X = np.indices((64, 64))
GRID = Sheet.grid((64, 64), length_unit="mm")


def test_a_table_of_t_values_goes_through_the_commands(command, tmp_path):
    t = bump(X, Y, (20, 30), 5) + np.random.default_rng(1).normal(size=X.shape)
    table = pd.DataFrame({"x_mm": X.ravel(), "y_mm": Y.ravel(), "t_faces": t.ravel()})
    table.to_csv(tmp_path / "t.csv", index=False)
    analyzed = command("analyze it", stdin=command("import t.csv --responses t_faces").stdout)
    patches = analyzed.records[0]["tables"]["patches"]
    assert patches["category"] == ["faces"]
    assert patches["x"] + patches["y"] == pytest.approx([20, 30], abs=0.7)
    assert patches["area"] == pytest.approx([half_height_area(5, 5)], rel=0.12)
    [same] = command("compare t.csv --with t.h5").records
    assert same["measures"]["map_similarity"]["value"] == pytest.approx(1)


def test_a_surfaces_patches_have_their_folded_areas_and_shapes(tmp_path):
    (u, v), meshes = save_meshes(tmp_path, stretch=(2, 1.125))
    t = bump(u, v, (15, 30), (4, 8)) + bump(u, v, (45, 20), 5) - 1e-3
    save_values(tmp_path / "t.func.gii", "t test", faces=t)
    result = analyze_it(cortexmap.read_foreign(tmp_path / "t.func.gii", **meshes))
    patches = result.to_dataframe("patches").sort_values("x")
    areas = [half_height_area(4, 8), half_height_area(5, 5)]
    assert list(patches.area) == pytest.approx(areas, rel=0.04)
    assert list(patches.x) == pytest.approx([30, 90], abs=0.5)
    assert list(patches.elongation) == pytest.approx([2, 1], abs=0.08)
    assert result.measures["selective_share"].value == pytest.approx(sum(areas) / 59**2, rel=0.04)
    assert result.settings["flat_scale"] == pytest.approx(1 / 1.5, rel=0.02)


def test_responses_on_a_surface_have_folded_areas_too():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 60, (2, 1500))
    values = rng.normal(size=(40, 1500)) + np.outer(np.arange(40) < 20, bump(x, y, (30, 30), 8, 3))
    table, areas = {"category": np.repeat(["a", "b"], 20)}, []
    for folded in None, np.full(1500, 3600 / 1500 / 2):
        sheet = Sheet.scattered(x, y, areas=folded, length_unit="mm")
        found = analyze_it(Responses(sheet, values, table), topics=["patches"]).tables["patches"]
        areas.append(found["area"][found["category"] == "a"].max())
    assert areas[1] == pytest.approx(areas[0] / 2, rel=0.15)


def test_scattered_units_cover_their_area_and_no_link_jumps_a_gap():
    x, y = np.random.default_rng(0).uniform(0, 60, (2, 4000))
    assert Tissue(Sheet.scattered(x, y)).area == pytest.approx(3600, rel=0.04)
    masked, absent = np.abs(x - 30) > 2, np.abs(x - 30) > 4
    for sheet in Sheet.scattered(x, y, mask=masked), Sheet.scattered(x[absent], y[absent]):
        tissue = Tissue(sheet)
        assert len(tissue.regions(np.ones(tissue.units.size, bool), 100)[0]) == 2


def test_a_grids_regions_are_those_of_an_image():
    inside = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=X.shape), 1) > 0.2
    labels = ndimage.label(inside, np.ones((3, 3)))[0]
    areas = [region.area for region in Tissue(GRID).regions(inside.ravel())[0]]
    assert sorted(areas) == sorted(np.bincount(labels.ravel())[1:])


@pytest.mark.parametrize("threshold", [2.5, 4])
def test_noise_of_any_smoothness_seldom_has_a_patch(threshold):
    rng, hits = np.random.default_rng(0), []
    for sigma in np.repeat([0.01, 1, 2, 4, 8], 16):
        impulse = ndimage.gaussian_filter(1.0 * (X + Y == 0), sigma, mode="wrap")
        t = ndimage.gaussian_filter(rng.normal(size=X.shape), sigma, mode="wrap")
        features = FeatureMap(GRID, {"t:noise": t / np.linalg.norm(impulse)})
        result = analyze_it(features, threshold=threshold, topics=["patches"])
        hits.append(result.measures["patch_count"].value > 0)
    assert np.mean(hits) <= 0.05


def test_options_and_overlap():
    features = FeatureMap(GRID, {"t:a": bump(X, Y, (20, 30), 5), "t:b": bump(X, Y, (26, 30), 5)})
    result = analyze_it(features, threshold=2, min_area=50)
    assert result.measures["patch_area"].value == pytest.approx(2 * half_height_area(5, 5), 0.03)
    angle = np.arccos(3 / np.sqrt(50 * np.log(4)))
    lens = (2 * angle - np.sin(2 * angle)) / np.pi
    assert result.measures["category_overlap"].value == pytest.approx(lens, abs=0.02)
    assert analyze_it(features, min_area=200).measures["patch_count"].value == 0
    with pytest.raises(UsageError, match="`contrasts=` needs responses"):
        analyze_it(features, contrasts=["a=a"])
    with pytest.raises(UsageError, match="`threshold=` is for a t map"):
        analyze_it(Responses(GRID, np.zeros((4, 64, 64))), threshold=3)
    with pytest.raises(CortexmapError, match="10 or more units"):
        analyze_it(FeatureMap(GRID, {"t:a": np.where(X + Y < 2, 1.0, np.nan)}))


def test_a_real_surface_has_the_patches_of_its_own_mesh(real_data):
    folder = real_data / "brain"
    flat, folded = (folder / f"fs_LR.32k.L.{kind}.surf.gii" for kind in ("flat", "midthickness"))
    file = folder / "derived_verbs_nouns.L.func.gii"
    features = cortexmap.read_foreign(file, surface=flat, folded=folded).sheets["cortex"]
    result = analyze_it(features, topics=["patches"])
    above = features.fields["t:verbs-nouns"] > 4
    triangles = nibabel.load(flat).agg_data("triangle")
    links = np.array([triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()])
    links = links[:, above[links].all(axis=0)]
    graph = sparse.coo_array((np.ones(links.shape[1]), tuple(links)), (above.size,) * 2)
    areas = np.bincount(connected_components(graph)[1], features.sheet.areas * above)
    expected = np.sort(areas[areas >= result.settings["patches"]["min_area"]])
    assert np.sort(result.tables["patches"]["area"]) == pytest.approx(expected, rel=0.05)


def test_haxbys_slice_as_nifti_has_its_pair_of_house_patches(real_data, tmp_path):
    voxels = pd.read_csv(real_data / "brain/haxby_voxels.csv")
    (xs, i), (ys, j) = (np.unique(voxels[axis], return_inverse=True) for axis in "xy")
    volume = np.full((xs.size, ys.size, 1, 96), np.nan, "f4")
    volume[i, j, 0] = voxels.filter(like="r_")
    affine = np.diag([xs[1] - xs[0], ys[1] - ys[0], 3.75, 1])
    nibabel.save(nibabel.Nifti1Image(volume, affine), tmp_path / "blocks.nii.gz")
    stimuli = real_data / "brain/haxby_stimuli.csv"
    responses = cortexmap.read_foreign(tmp_path / "blocks.nii.gz", stimuli=stimuli)
    tested = analyze_it(responses, topics=["patches", "categories"])
    t = np.nan_to_num(tested.fields["t:house"]).reshape(ys.size, xs.size).T[..., None]
    nibabel.save(nibabel.Nifti1Image(t, affine), tmp_path / "house_tstat.nii")
    by_threshold = analyze_it(tmp_path / "house_tstat.nii").to_dataframe("patches")[:2]
    by_shuffles = tested.to_dataframe("patches").query("category == 'house'")[:2]
    assert list(by_threshold.peak_t) == pytest.approx(list(by_shuffles.peak_t))
    assert list(by_threshold.x) == pytest.approx(list(by_shuffles.x), abs=4)
