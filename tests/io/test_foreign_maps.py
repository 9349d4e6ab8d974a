import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab_files import angle_error, degrees_of, disc, imported, planted_polar, saved

from cortexmap.core import FIELD_KINDS, CortexmapError, FieldKind, UsageError

POLAR = planted_polar()
DEGREES = degrees_of(POLAR)
INSIDE = disc()
SIGNED = (DEGREES + 90) % 180 - 90


@given(
    seed=st.integers(0, 1000),
    unit=st.sampled_from([("degrees", 1), ("radians", np.pi / 180), ("fractions", 1 / 180)]),
    signed=st.booleans(),
    outside=st.sampled_from([np.nan, np.inf, -np.inf, 0, -999]),
)
def test_unit_range_and_background_are_inferred(tmp_path_factory, seed, unit, signed, outside):
    degrees = degrees_of(planted_polar(seed=seed))
    stored = ((degrees + 90) % 180 - 90 if signed else degrees) * unit[1]
    features = imported(saved(tmp_path_factory.mktemp("map"), np.where(INSIDE, stored, outside)))
    assert (features.sheet.mask == INSIDE).all()
    assert angle_error(features.fields["orientation"], degrees)[INSIDE].max() < 1e-3
    assert any(f"read as {unit[0]}" in note for note in features.notes)


def test_complex_map_keeps_selectivity_and_masks_zeros(tmp_path):
    features = imported(saved(tmp_path, POLAR * INSIDE), pixel_size="12.5um")
    np.testing.assert_allclose(features.polar(), POLAR * INSIDE, atol=1e-5)
    sheet = features.sheet
    assert (sheet.pixel_size, sheet.length_unit, sheet.origin) == (0.0125, "mm", "upper")
    assert (sheet.mask == INSIDE).all()


@pytest.mark.parametrize(
    ("values", "needed", "options"),
    [
        (np.angle(POLAR), "`full_circle=", {"full_circle": "doubled"}),
        (2 * DEGREES, "`full_circle=", {"full_circle": "doubled"}),
        (DEGREES * 256 / 180, "`angle_step=", {"angle_step": 180 / 256}),
        (np.floor(DEGREES / 5), "angle_step=5`", {"angle_step": 5, "angle_offset": 2.5}),
        (DEGREES / 360, "`angles=", {"angles": "turns"}),
    ],
)
def test_unclear_angles_name_the_option_that_then_works(tmp_path, values, needed, options):
    path = saved(tmp_path, values)
    with pytest.raises(UsageError, match=needed):
        imported(path)
    assert angle_error(imported(path, **options).fields["orientation"], DEGREES).max() < 2.51


def test_direction_map_is_known_by_its_reversals(tmp_path):
    reverse = planted_polar(seed=5).real > 0
    features = imported(saved(tmp_path, DEGREES + 180 * reverse))
    assert angle_error(features.fields["orientation"], DEGREES).max() < 1e-3
    assert "directions" in " ".join(features.notes)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1.55, 1.55), (-1, 1), (0, 3.1)])
def test_a_field_that_never_wraps_is_not_taken_for_angles(tmp_path, low, high):
    field = np.interp(POLAR.real, (POLAR.real.min(), POLAR.real.max()), (low, high))
    with pytest.raises(UsageError, match="kind='ocular-dominance'"):
        imported(saved(tmp_path, field))


def test_a_stated_unit_that_the_data_contradict_is_refused(tmp_path):
    with pytest.raises(UsageError, match="as radians would"):
        imported(saved(tmp_path, np.radians(DEGREES)), angles="degrees")


def test_clockwise_angles_from_the_vertical(tmp_path):
    features = imported(saved(tmp_path, (90 - DEGREES) % 180), clockwise=True, angle_offset=90)
    assert angle_error(features.fields["orientation"], DEGREES).max() < 1e-3


def test_real_zeros_of_a_rounded_map_are_kept(tmp_path):
    rounded = np.round(DEGREES).astype(np.uint8) % 180
    assert imported(saved(tmp_path, rounded)).sheet.mask.all()
    mask = imported(saved(tmp_path, rounded * INSIDE)).sheet.mask
    assert not mask[~INSIDE].any()
    assert mask[(rounded == 0) & disc(radius=0.35)].all()
    assert imported(saved(tmp_path, rounded * INSIDE), background="none").sheet.mask.all()


@pytest.mark.parametrize(
    "store", [lambda d: d, lambda d: (d + 1) / 2, lambda d: 4 + 3 * d, lambda d: 127.5 * (d + 1)]
)
def test_ocular_dominance_is_centered_and_saturation_is_not_background(tmp_path, store):
    dominance = np.clip(8 * POLAR.real + 0.7, -1, 1)
    features = imported(saved(tmp_path, store(dominance)), kind="ocular-dominance")
    np.testing.assert_allclose(features.fields["ocular_dominance"], dominance, atol=1e-5)


def test_usual_names_are_found_unasked(tmp_path):
    frequency = 2**POLAR.imag
    arrays = {"OP_MAP": DEGREES, "od": POLAR.real, "sf_cpd": frequency, "ROI": INSIDE}
    features = imported(saved(tmp_path, **arrays, um_per_px=20.0, vessels=POLAR.imag))
    assert list(features.fields) == ["orientation", "ocular_dominance", "spatial_frequency"]
    assert (features.sheet.mask == INSIDE).all()
    assert features.sheet.pixel_size == 0.02
    np.testing.assert_allclose(
        features.fields["spatial_frequency"][INSIDE], frequency[INSIDE], 1e-6
    )


def test_several_arrays_are_listed_and_one_can_be_named_or_indexed(tmp_path):
    path = saved(tmp_path, early=SIGNED, both=np.stack([0 * DEGREES, DEGREES], axis=2))
    with pytest.raises(UsageError, match=r"both \(60 × 80 × 2\), early.*`orientation=`"):
        imported(path)
    for name in ("early", "both[:, :, 1]"):
        read = imported(path, orientation=name).fields["orientation"]
        assert angle_error(read, DEGREES).max() < 1e-3


def test_mask_from_a_file_and_inverted(tmp_path):
    np.save(tmp_path / "outside.npy", ~INSIDE)
    features = imported(saved(tmp_path, DEGREES), mask=f"~{tmp_path / 'outside.npy'}")
    assert (features.sheet.mask == INSIDE).all()


@pytest.mark.parametrize(("left", "down", "is_grid"), [(0, 25, True), (-990, -25, False)])
def test_axis_vectors_keep_their_coordinates(tmp_path, left, down, is_grid):
    x, y = left + np.arange(80) * 25, np.arange(60) * down
    features = imported(saved(tmp_path, orientation=DEGREES, x=x, y=y), length_unit="um")
    sheet = features.sheet
    assert (sheet.is_grid, sheet.origin) == (is_grid, "lower")
    np.testing.assert_allclose(1000 * sheet.x, np.tile(x, 60))
    np.testing.assert_allclose(1000 * sheet.y, np.repeat(y, 80))
    assert angle_error(features.fields["orientation"].ravel(), DEGREES.ravel()).max() < 1e-3


@pytest.mark.parametrize(("start", "is_grid"), [(0, True), (0.5, True), (0.2, False), (-3, False)])
def test_a_lattice_becomes_a_grid_only_where_positions_are_kept(tmp_path, start, is_grid):
    order = np.random.default_rng(0).permutation(DEGREES.size)
    y, x = (start + 0.5 * index.ravel()[order] for index in np.indices(DEGREES.shape))
    features = imported(saved(tmp_path, x=x, y=y, orientation=DEGREES.ravel()[order]))
    sheet, valid = features.sheet, features.sheet.mask.ravel()
    rows, columns = (np.round((axis[valid] - start) * 2).astype(int) for axis in (sheet.y, sheet.x))
    assert (sheet.is_grid, valid.sum()) == (is_grid, DEGREES.size)
    np.testing.assert_allclose(sheet.x[valid], start + columns / 2)
    read = features.fields["orientation"].ravel()[valid]
    assert angle_error(read, DEGREES[rows, columns]).max() < 1e-3


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.full((9, 9), np.nan), {}, "no value"),
        (np.full((9, 9), 3.0), {}, "`angles="),
        (np.ones((1, 1)), {}, "rows and columns"),
        (np.ones((0, 5)), {}, "rows and columns"),
        (np.arange(300.0).reshape(100, 3), {}, "list of cells"),
        (DEGREES, {"pixel_size": 12.9}, "needs a unit"),
        (DEGREES, {"pixel_size": "-3um"}, "positive length"),
        (DEGREES, {"length_unit": "mm"}, "`pixel_size="),
        (DEGREES, {"orientation": "nothing"}, "holds array"),
        (DEGREES, {"orientation": "array[0,0,0]"}, "not a part"),
        (SIGNED, {"kind": "spatial-frequency"}, "`octaves="),
        (DEGREES + 300, {"kind": "ocular-dominance"}, "`binocular="),
    ],
)
def test_bad_input_gets_a_message(tmp_path, values, options, message):
    with pytest.raises(CortexmapError, match=message):
        imported(saved(tmp_path, values), **options)


def test_signed_spatial_frequencies_are_octaves_but_one_negative_value_is_not(tmp_path):
    octaves = POLAR.real / POLAR.real.std()
    features = imported(saved(tmp_path, sf=octaves))
    np.testing.assert_allclose(features.fields["spatial_frequency"], 2**octaves, rtol=1e-5)
    with pytest.raises(UsageError, match="`background="):
        imported(saved(tmp_path, sf=np.where(INSIDE, 2**octaves, -1)))


@pytest.mark.parametrize(
    ("options", "turn"),
    [
        ({}, 0),
        ({"angle_offset": 90}, 0),
        ({"orientation": "pref_dir"}, 0),
        ({"orientation": "pref_dir", "angle_offset": 90}, 0),
        ({"direction": "pref_dir"}, 0),
        ({"zero_direction": "up"}, 90),
    ],
)
@pytest.mark.parametrize("unit", [1, np.pi / 180])
def test_directions_keep_the_whole_circle(tmp_path, options, turn, unit):
    heading = DEGREES + 180 * (planted_polar(seed=5).real > 0)
    fields = imported(saved(tmp_path, pref_dir=heading * unit), **options).fields
    np.testing.assert_allclose(fields["direction"], (heading + turn) % 360, atol=1e-3)
    assert angle_error(fields["orientation"], DEGREES + turn + 90).max() < 1e-3


def test_every_declared_field_is_imported(tmp_path, monkeypatch):
    kind = FieldKind(name="disparity_phase", period=360, aliases=("dp",))
    monkeypatch.setitem(FIELD_KINDS, kind.name, kind)
    rows, columns = np.indices(DEGREES.shape)
    path = saved(tmp_path, op=DEGREES, DP_map=np.angle(POLAR), retinotopy_x=columns, height=rows)
    features = imported(path, field={"retinotopy_y": "height"})
    np.testing.assert_allclose(features.fields["disparity_phase"], 2 * DEGREES, atol=1e-3)
    np.testing.assert_array_equal(features.fields["retinotopy_x"], columns)
    np.testing.assert_array_equal(features.fields["retinotopy_y"], rows)
    assert "Not imported: height." in imported(path).notes


def test_a_list_of_the_stimuli_beside_a_map_is_no_field(tmp_path):
    features = imported(saved(tmp_path, z=POLAR, directions=np.arange(8) * 45))
    assert list(features.fields) == ["orientation", "selectivity"]
