"""Surfaces, slices and finished t maps are imported as they were planted."""

import nibabel
import numpy as np
import pandas as pd
import pytest
from planted_brains import bump, rolled_cortex, save_labels, save_meshes, save_values

import cortexmap
from cortexmap import CortexmapError, Sheet, UsageError, describe_file, read_foreign


def imported(path, **options):
    return read_foreign(path, **options).sheets["cortex"]


@pytest.fixture
def surface(tmp_path):
    (u, v), meshes = save_meshes(tmp_path, side=20)
    t = bump(u, v, (8, 12), 3) - 0.5
    save_values(tmp_path / "faces.func.gii", "t test", faces=t)
    return u, t, meshes


def test_a_surface_has_flat_places_and_folded_areas(surface, tmp_path):
    u, t, meshes = surface
    features = imported(tmp_path / "faces.func.gii", **meshes)
    sheet = features.sheet
    assert sheet.mask.sum() == 399 and not sheet.mask[-1] and sheet.length_unit == "mm"
    assert sheet.x[:-1] == pytest.approx(1.5 * u[:-1], abs=1e-4)
    assert features.fields["t:faces"][:-1] == pytest.approx(t[:-1], abs=1e-5)
    assert sheet.areas.sum() == pytest.approx(19**2, rel=0.02)
    stored = cortexmap.read(cortexmap.write(tmp_path / "a.h5", features)).sheets["cortex"]
    for copy in stored, cortexmap.from_xarray(features.to_xarray()):
        assert list(copy.fields) == ["t:faces"]
        assert np.array_equal(copy.sheet.areas, sheet.areas)
        assert np.array_equal(copy.sheet.folded, sheet.folded)


def test_areas_are_converted_and_checked():
    sheet = Sheet.scattered([0, 1000], [0, 0], areas=[1e6, 2e6], length_unit="um")
    assert sheet.areas == pytest.approx([1, 2])
    for areas in [1], [1, -1], [1, np.nan]:
        with pytest.raises(CortexmapError, match="areas="):
            Sheet.scattered([0, 1], [0, 0], areas=areas)


def test_freesurfers_files_give_the_same_sheet(surface, tmp_path):
    _, t, meshes = surface
    _, folded, _, triangles = rolled_cortex(side=20)
    nibabel.freesurfer.write_geometry(tmp_path / "lh.white", folded, triangles, "planted")
    for name, values in ("faces", t), ("places", -t):
        image = nibabel.MGHImage(values.astype("f4")[:, None, None], np.eye(4))
        nibabel.save(image, tmp_path / f"lh.floc{name}tval.mgz")
    options = meshes | {"folded": tmp_path / "lh.white"}
    further = [str(tmp_path / "lh.flocplacestval.mgz"), f"other={tmp_path / 'faces.func.gii'}"]
    features = imported(tmp_path / "lh.flocfacestval.mgz", t_map=further, **options)
    assert list(features.fields) == ["t:faces", "t:places", "t:other"]
    assert features.fields["t:places"][:-1] == pytest.approx(-t[:-1], abs=1e-5)
    expected = imported(tmp_path / "faces.func.gii", **meshes).sheet.areas
    assert features.sheet.areas == pytest.approx(expected, abs=1e-4)


def test_label_files_pick_the_region(surface, tmp_path):
    u, _, meshes = surface
    numbers, names = np.digitize(u, [4.5, 9.5, 14.5]), ["???", "L_FFC_ROI", "L_V8_ROI", "L_1_ROI"]
    save_labels(tmp_path / "a.label.gii", numbers, names)
    colors = np.column_stack([np.arange(1, 5), np.zeros((4, 3), int)])
    nibabel.freesurfer.write_annot(tmp_path / "lh.a.annot", numbers, colors, names)
    rows = "".join(f"{vertex} 0 0 0 0\n" for vertex in np.flatnonzero(numbers == 2))
    (tmp_path / "lh.v8.label").write_text(f"#!ascii label\n100\n{rows}")
    for mask, wanted in {
        "a.label.gii=FFC|L_V8_ROI": [1, 2],
        "a.label.gii=1": [1],
        "lh.a.annot=v8": [2],
        "lh.v8.label": [2],
    }.items():
        sheet = imported(tmp_path / "faces.func.gii", mask=f"{tmp_path}/{mask}", **meshes).sheet
        assert np.array_equal(sheet.mask, np.isin(numbers, wanted)), mask
    with pytest.raises(UsageError, match=r"'FCC'.*L_FFC_ROI"):
        imported(tmp_path / "faces.func.gii", mask=f"{tmp_path}/a.label.gii=V8|FCC", **meshes)


def test_mistakes_with_surfaces_are_named(surface, tmp_path):
    _, t, meshes = surface
    save_values(tmp_path / "short.gii", "t test", faces=t[:100])
    save_values(tmp_path / "depth.gii", "shape", depth=t)
    (tmp_path / "cut.gii").write_bytes((tmp_path / "short.gii").read_bytes()[:300])
    for file, options, message in [
        ("faces.func.gii", {"surface": meshes["surface"]}, "`folded=`"),
        ("faces.func.gii", {"surface": meshes["folded"], "folded": meshes["surface"]}, "not flat"),
        ("faces.func.gii", meshes | {"folded": tmp_path / "short.gii"}, "no mesh"),
        ("flat.surf.gii", {}, "It is a mesh"),
        ("short.gii", meshes, "400 vertices, but the values number 100"),
        ("depth.gii", meshes, "kind='t'"),
        ("cut.gii", meshes, "cannot be read"),
    ]:
        with pytest.raises(CortexmapError, match=message):
            imported(tmp_path / file, **options)
    assert "`surface=`" in describe_file(tmp_path / "faces.func.gii")["needs"]


def test_orientations_on_a_surface_can_be_analyzed(surface, tmp_path):
    u, _, meshes = surface
    save_values(tmp_path / "ori.gii", orientation=u * 30 % 180)
    result = cortexmap.analyze_v1(imported(tmp_path / "ori.gii", **meshes), topics=["geometry"])
    assert result.length_unit == "mm"


def test_responses_on_a_surface(surface, tmp_path):
    _, _, meshes = surface
    values = np.random.default_rng(0).normal(size=(6, 400)).astype("f4")
    save_values(tmp_path / "betas.gii", **{f"beta {n}": row for n, row in enumerate(values)})
    nibabel.save(nibabel.MGHImage(values.T[:, None, None], np.eye(4)), tmp_path / "betas.mgz")
    pd.DataFrame({"category": list("aaabbb")}).to_csv(tmp_path / "shown.csv", index=False)
    for file in "betas.gii", "betas.mgz":
        responses = imported(tmp_path / file, stimuli=tmp_path / "shown.csv", **meshes)
        assert np.array_equal(responses.values[:][:, :-1], values[:, :-1])
        assert responses.sheet.areas is not None


@pytest.mark.parametrize("axis", range(3))
def test_any_slice_of_a_volume(tmp_path, axis):
    volume = np.random.default_rng(0).normal(size=(9, 11, 13, 4)).astype("f4")
    affine = np.diag([-2.0, 2, 2, 1])
    nibabel.save(nibabel.Nifti1Image(volume[..., 0], affine), tmp_path / "faces_tstat.nii.gz")
    nibabel.save(nibabel.Nifti1Image(volume, affine), tmp_path / "betas.nii")
    nibabel.save(nibabel.MGHImage((volume[..., 1] > -1).astype("u1"), affine), tmp_path / "m.mgz")
    pd.DataFrame({"category": list("aabb")}).to_csv(tmp_path / "shown.csv", index=False)
    chosen, planes = f"{'ijk'[axis]}=3", volume.take(3, axis).T
    features = imported(tmp_path / "faces_tstat.nii.gz", slice=chosen, mask=tmp_path / "m.mgz")
    expected = np.where(planes[1] > -1, planes[0], np.nan)
    assert np.array_equal(features.fields["t:faces"], expected, equal_nan=True)
    assert features.sheet.pixel_size == 2 and features.sheet.origin == "lower"
    responses = imported(tmp_path / "betas.nii", slice=chosen, stimuli=tmp_path / "shown.csv")
    assert np.array_equal(responses.values[:], planes.reshape(4, -1))


def test_mistakes_with_volumes_are_named(tmp_path):
    volume = np.random.default_rng(0).normal(size=(9, 11, 13)).astype("f4")
    nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), tmp_path / "a.nii")
    nibabel.save(nibabel.Nifti1Image(volume, np.diag([-1.0, 1, 1, 1])), tmp_path / "flipped.nii")
    for options, message in [
        ({}, "slice='k=6'"),
        ({"slice": "i=9"}, "9 × 11 × 13"),
        ({"slice": "k=1", "mask": tmp_path / "flipped.nii"}, "lie elsewhere"),
        ({"slice": "k=1", "pixel_size": "1mm"}, "does not apply"),
    ]:
        with pytest.raises(UsageError, match=message):
            imported(tmp_path / "a.nii", **options)
    nibabel.save(
        nibabel.Nifti1Image(volume, np.eye(4) + np.diag([0.5, 0, 0], 1)), tmp_path / "b.nii"
    )
    nibabel.save(nibabel.Nifti1Image(0 * volume, np.eye(4)), tmp_path / "c.nii")
    for file, message in ("b.nii", "not rectangles"), ("c.nii", "no value that is finite"):
        with pytest.raises(CortexmapError, match=message):
            cortexmap.analyze_it(imported(tmp_path / file, slice="k=1", kind="t"))


def test_a_thresholded_map_keeps_its_zeros_when_negated(tmp_path):
    t = bump(*np.indices((20, 20)), (9, 9), 3)
    np.save(tmp_path / "lower.npy", -t * (t > 4))
    features = imported(tmp_path / "lower.npy", kind="t", negate=True)
    assert np.array_equal(features.fields["t:array"] > 0, t > 4) and features.valid("t:array").all()


def test_t_maps_in_tables_and_arrays(tmp_path):
    y, x = np.indices((12, 12)).reshape(2, -1)
    t = np.random.default_rng(0).normal(size=144)
    table = pd.DataFrame({"x_mm": x, "y_mm": y, "t_faces": t, "bodies tstat": -t, "snr": t**2})
    table.to_csv(tmp_path / "t.csv", index=False)
    for options, names in [
        ({}, ["t:faces", "t:bodies"]),
        ({"responses": "t_faces"}, ["t:faces"]),
        ({"t_map": {"words": "snr"}}, ["t:words"]),
    ]:
        assert list(imported(tmp_path / "t.csv", **options).fields) == names
    np.save(tmp_path / "lone.npy", t.reshape(12, 12))
    assert imported(tmp_path / "lone.npy", kind="t").fields["t:array"].ravel() == pytest.approx(t)
    np.savez(tmp_path / "both.npz", ori=t.reshape(12, 12) * 400 % 180, t_map=t.reshape(12, 12))
    assert list(imported(tmp_path / "both.npz").fields) == ["orientation"]


def test_hemispheres_are_not_mixed(surface, tmp_path):
    u, _, meshes = surface
    file = (tmp_path / "faces.func.gii").rename(tmp_path / "rh.faces.func.gii")
    save_labels(tmp_path / "both.label.gii", 1 + (u > 9.5), ["", "L_FFC_ROI", "R_FFC_ROI"])
    sheet = imported(file, mask=f"{tmp_path}/both.label.gii=L_FFC", **meshes).sheet
    assert np.array_equal(sheet.mask, u < 9.5)
    mesh = nibabel.load(meshes["folded"])
    for key, text, message in [
        ("AnatomicalStructurePrimary", "CortexLeft", "folded.surf.gii is of the left hemisphere"),
        ("GeometricType", "VeryInflated", "inflated or a sphere"),
    ]:
        mesh.darrays[0].meta[key] = text
        nibabel.save(mesh, meshes["folded"])
        with pytest.raises(UsageError, match=message):
            imported(file, **meshes)
