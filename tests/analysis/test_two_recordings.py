import numpy as np
import pytest
from measured_maps import blurred, ring_map, trials, white
from scipy import ndimage

from cortexmap import FeatureMap, Responses, Sheet, compare_maps, write_report
from cortexmap.core import CortexmapError, Result, UsageError
from cortexmap.measures.agreement import alignment, channels, similarity, unrelated

SIZE = 64


@pytest.fixture(autouse=True)
def fewer_draws(monkeypatch):
    monkeypatch.setattr(similarity, "DRAWS", (100, 200))
    monkeypatch.setattr(alignment, "DRAWS", (50, 50))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def polar(rng):
    return ring_map(rng, SIZE, 16).polar


def on_grid(values, **sheet):
    sheet = Sheet.grid(values.shape, **sheet)
    if np.iscomplexobj(values):
        return FeatureMap.from_polar(sheet, values)
    return FeatureMap(sheet, {"t:faces": values})


def read(values, places):
    return ndimage.map_coordinates(values, [places.imag, places.real])


def alike(first, second, **options):
    return compare_maps(first, second, **options).measures["map_similarity"]


def test_the_same_an_orthogonal_and_an_unrelated_map_are_told_apart(polar, rng):
    noisy = polar + 0.3 * white(rng, polar.shape)
    same = compare_maps(polar, noisy)
    doubled = np.angle(noisy / polar)
    found = same.measures["map_similarity"]
    assert found.value == pytest.approx(np.average(np.cos(doubled), weights=abs(polar * noisy)))
    assert found.p < 0.01 and found.low < found.value < found.high
    assert same.features.fields["difference_orientation"] == pytest.approx(
        np.degrees(doubled) / 2, abs=0.01
    )
    assert "trials" in same.measures["similarity_ceiling"].reason
    opposite = compare_maps(polar, -polar)
    assert opposite.measures["map_similarity"].value == pytest.approx(-1)
    assert "less alike" in opposite.settings["findings"][0]
    assert alike(polar, ring_map(rng, SIZE, 16).polar).p > 0.05
    angles = [np.angle(one, deg=True) / 2 % 180 for one in (polar, noisy)]
    assert alike(*angles).value == pytest.approx(np.cos(doubled).mean(), abs=1e-5)


def test_unrelated_smooth_maps_are_seldom_called_alike(rng):
    pairs = [[blurred(rng, 32, 3).real for _ in range(2)] for _ in range(60)]
    found = [alike(*map(on_grid, pair)) for pair in pairs]
    assert found[0].value == pytest.approx(np.corrcoef(*map(np.ravel, pairs[0]))[0, 1], abs=1e-5)
    assert np.std([one.value for one in found]) > 0.15
    assert sum(one.p < 0.05 for one in found) <= 6


def test_a_shared_bias_or_layout_is_chance(rng):
    layers = np.repeat(1j ** np.arange(4), 16)[:, None]
    places = np.kron(white(rng, (8, 8)), np.ones((8, 8)))
    for shared, sheet in (
        (1, {}),
        (layers, {"seams": (15.5, 31.5, 47.5)}),
        (places, {"tiling": "place 8, channel 8, place 8, channel 8"}),
    ):
        found = alike(*(on_grid(blurred(rng, SIZE, 1) + shared, **sheet) for _ in range(2)))
        assert found.value > 0.5 and found.p > 0.01
        assert found.chance == pytest.approx(found.value, abs=0.06)


@pytest.mark.parametrize("edges", ["reflect", "constant", "wrap"])
def test_pooled_channels_count_by_their_few_independent_parts(rng, edges):
    sheet = Sheet.grid((16, 8), seams=(7.5,))

    def stack():
        layer = ndimage.gaussian_filter(rng.normal(size=(8, 8)), 1.5, mode=edges)
        return np.vstack([layer, layer[::-1]]) - layer.mean()

    def p(first, second):
        sums = channels.with_signs_flipped(sheet, first, second, 100, rng)
        return np.mean(sums >= abs(np.vdot(first, second)), axis=1).max()

    assert sum(p(stack(), stack()) < 0.05 for _ in range(100)) <= 8
    assert sum(p(one, one + 0.2 * stack()) < 0.05 for one in [stack() for _ in range(10)]) >= 9


def test_stripes_are_allowed_for_at_the_turn_where_they_meet():
    stripes = np.sin(np.arange(32) * np.ones((32, 1)))
    firsts = np.array([stripes, ndimage.rotate(stripes, 30, reshape=False)])
    along, across = unrelated._spectrum(stripes, np.ones((32, 32), bool), firsts)[1]
    assert along > 1.2 * across


def test_a_surfaces_vertices_count_by_their_areas(rng):
    x, y = rng.uniform(0, 50, (2, 400))
    areas, first = np.where(x < 25, 0.1, 3) * (y < 48), rng.normal(size=400)
    second = np.where(x < 25, -first, first) + rng.normal(size=400) + x / 20
    sheet = Sheet.scattered(x, y, areas=areas)
    found = alike(*(FeatureMap(sheet, {"t:faces": one}) for one in (first, second)))
    moments = np.cov(first, second, aweights=areas)
    assert found.value == pytest.approx(moments[0, 1] / np.sqrt(moments.diagonal().prod()))
    assert found.p < 0.05 and found.chance == pytest.approx(0, abs=1e-9)


def test_a_hot_pixel_neither_makes_nor_hides_a_similarity(rng):
    first, second = rng.normal(size=(2, 40, 40))
    hot = np.where(np.arange(1600).reshape(40, 40) == 99, 1e4, 0)
    assert abs(alike(on_grid(first + hot), on_grid(second + hot)).value) < 0.15
    assert alike(on_grid(first), on_grid(first + hot)).value > 0.95


def test_alignment_ignores_the_values_scale(polar):
    tiny = on_grid(1e-30 * polar.real[:32, :32])
    assert alike(tiny, tiny, align=True).value > 0.99


def test_opposite_directions_are_unlike(polar):
    first, second = (
        FeatureMap(Sheet.grid(polar.shape), {"direction": np.angle(one, deg=True) % 360})
        for one in (polar, -polar * np.exp(0.1j))
    )
    found = compare_maps(first, second).measures
    assert found["map_similarity"].value == pytest.approx(-np.cos(0.1), abs=1e-5)
    assert found["median_difference"].value == pytest.approx(180 - np.degrees(0.1), abs=0.01)


def test_pinwheels_are_followed(rng):
    whole = ring_map(rng, SIZE + 2, 16).polar
    result = compare_maps(on_grid(whole[1:-1, 2:]), on_grid(whole[2:, :-2], origin="upper"))
    table, share = result.tables["matched_pinwheels"], result.measures["matched_pinwheel_share"]
    assert np.median([table["dx"], table["dy"]], axis=1) == pytest.approx([2, -1], abs=0.05)
    assert share.value > 0.8 and share.chance < 0.3


def test_alignment_finds_a_planted_motion(rng):
    whole, (y, x) = ring_map(rng, 2 * SIZE, 16).polar, np.mgrid[:SIZE, :SIZE] - 31.5
    places, middle = x + 1j * y, SIZE + SIZE * 1j
    first = on_grid(read(whole, places + middle), pixel_size=20, length_unit="um")
    moved = read(whole, (places - (6.4 - 9j)) * np.exp(-1j * np.radians(17)) + middle)
    second = on_grid(moved, pixel_size=20, length_unit="um")
    assert abs(alike(first, second).value) < 0.4
    found = compare_maps(first, second, align=True).measures
    assert [found[name].value for name in ("shift_x", "shift_y")] == pytest.approx(
        [0.128, -0.18], abs=0.003
    )
    assert found["rotation"].value == pytest.approx(17, abs=0.2)
    assert found["map_similarity"].value > 0.99 and found["map_similarity"].p < 0.05
    assert found["pinwheel_displacement"].value < 0.004


def test_chance_is_aligned_too(polar, rng):
    found = alike(polar, ring_map(rng, SIZE, 16).polar, align=True)
    assert found.value > 0.3 and found.p > 0.05
    assert found.chance == pytest.approx(found.value, abs=0.12)


def test_aligned_patches_are_set_against_as_many_patches(rng):
    y, x = np.mgrid[:48, :48]
    maps = [
        sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / 12) for a, b in rng.uniform(4, 44, (2, 2)))
        for _ in range(16)
    ]
    found = [alike(*map(on_grid, maps[i : i + 2]), align=True) for i in range(0, 16, 2)]
    assert np.mean([one.value - one.chance for one in found]) < 0.08


def test_a_periodic_wave_is_like_any_other_of_its_period():
    wave = np.exp(2j * np.pi * np.arange(32) / 8) * np.ones((32, 1))
    found = alike(*(on_grid(wave * turn, periodic=True) for turn in (1, np.exp(0.3j))))
    assert found.value > 0.9 and found.p > 0.1


def test_a_part_is_found_in_its_whole(polar):
    with pytest.raises(CortexmapError, match=r"64 x 64 and 36 x 40 px.*align=True"):
        compare_maps(polar, polar[20:60, 5:41])
    for first, second in (polar, polar[20:60, 5:41]), (polar[20:60, 5:41], polar):
        assert alike(first, second, align=True).value > 0.99


def test_other_pixels_masks_and_cells_meet_by_position(polar, rng):
    y, x = np.mgrid[:SIZE, :SIZE]
    fine = on_grid(polar, pixel_size=0.01, length_unit="mm", mask=x < 40)
    coarse = on_grid(polar[::2, ::2], pixel_size=20, length_unit="um", mask=(y < 31)[::2, ::2])
    result = compare_maps(fine, coarse)
    assert result.measures["map_similarity"].value > 0.99
    assert (np.isfinite(result.fields["difference_orientation"]) == (x < 40) & (y < 32)).all()
    x, y = rng.uniform(0, SIZE - 1, (2, 900))
    cells = FeatureMap.from_polar(
        Sheet.scattered(x / 100, y / 100, length_unit="mm"), read(polar, x + 1j * y)
    )
    assert alike(cells, fine).value > 0.99 and alike(fine, cells).value > 0.9
    assert alike(fine, polar).value == pytest.approx(1)
    with pytest.raises(CortexmapError, match="in mm and the second in px"):
        compare_maps(cells, polar)
    with pytest.raises(CortexmapError, match="fewer than 16 units have a value in both"):
        compare_maps(fine, on_grid(polar, mask=~fine.sheet.mask))


@pytest.mark.parametrize("kept", [1, 0.7])
def test_trials_give_the_ceiling(polar, rng, kept):
    later = kept * polar + np.sqrt(1 - kept**2) * ring_map(rng, SIZE, 16).polar
    first, second = (
        trials(one, lambda: 2 * rng.normal(size=polar.shape)) for one in (polar, later)
    )
    result = compare_maps(first, second)
    found, ceiling = (
        result.measures[one].value for one in ("map_similarity", "similarity_ceiling")
    )
    true = abs(np.corrcoef(polar.ravel(), later.ravel())[0, 1])
    assert result.measures["noise_free_correlation"].value == pytest.approx(true, abs=0.04)
    assert ceiling < 0.85 and (abs(ceiling - found) < 0.03) == (kept == 1)
    assert ("maps differ by" in result.settings["findings"][0]) == (kept < 1)
    assert compare_maps(first, later).measures["similarity_ceiling"].value is None


def test_categories_are_compared_by_their_t_maps(rng):
    maps = {name: blurred(rng, 48, 2).real for name in ("faces", "places", "tools")}
    shown = np.repeat(list(maps), 12)

    def session(**columns):
        values = [maps[name] + 2 * rng.normal(size=(48, 48)) for name in shown]
        return Responses(Sheet.grid((48, 48)), values, {"category": shown, **columns})

    found = compare_maps(session(), session()).measures
    assert found["map_similarity:t:tools"].p < 0.05
    assert found["map_similarity"].value == pytest.approx(
        found["similarity_ceiling"].value, abs=0.1
    )
    images = session(name=np.arange(36))
    result = compare_maps(images, on_grid(maps["faces"]))
    assert result.settings["similarity"]["fields"] == ["t:faces"]
    assert compare_maps(images, images, fields="t:tools").measures["similarity_ceiling"].reason


@pytest.mark.parametrize("strength", [0.7, 3])
def test_an_unchanged_t_map_from_few_trials_is_not_called_changed(rng, strength):
    maps = [strength * blurred(rng, 48, 1).real for _ in range(8)]
    shown = np.tile(np.arange(8), 6)
    first, second = (
        Responses(
            Sheet.grid((48, 48)), rng.normal([maps[one] for one in shown]), {"category": shown}
        )
        for _ in range(2)
    )
    found = compare_maps(first, second, fields="t:0").measures
    assert found["noise_free_correlation"].value == pytest.approx(1, abs=0.06)


def test_fields_that_do_not_meet_are_explained(polar):
    with pytest.raises(CortexmapError, match=r"share no field.*orientation.*t:faces"):
        compare_maps(polar, on_grid(polar.real))
    with pytest.raises(CortexmapError, match="second in nothing"):
        compare_maps(polar, np.full(polar.shape, 30.0))
    with pytest.raises(UsageError, match="names color"):
        compare_maps(polar, polar, fields=["color"])
    words = FeatureMap(Sheet.grid(polar.shape), {"t:words": -polar.real})
    assert alike(on_grid(polar.real), words).value == pytest.approx(-1)


def test_two_t_maps_are_drawn_on_one_scale(polar, tmp_path):
    first = 2.5 * polar.real / np.abs(polar.real).max()
    write_report(
        compare_maps(on_grid(first), on_grid(3 * first)), tmp_path / "t.html", figures=tmp_path
    )
    assert sum(">7.5<" in file.read_text() for file in tmp_path.glob("*.svg")) == 2


def test_the_report_has_both_maps_and_their_difference(polar, rng, tmp_path):
    result = compare_maps(polar, polar + 0.3 * blurred(rng, SIZE, 3))
    result = Result.from_record(result.to_record())
    page = write_report(result, tmp_path / "two.html", figures=tmp_path).read_text()
    assert "first with second: The maps of orientation are more alike" in page
    assert any("difference: orientation" in file.read_text() for file in tmp_path.glob("*.svg"))
