"""True maps that resemble what is withheld: cell bodies, blocks, and angles blurred as numbers."""

import measured_maps as made
import numpy as np
import pytest
from measured_maps import Planted, ring_map, white
from scipy import ndimage, spatial

from cortexmap.analysis.v1 import Subject
from cortexmap.core import FeatureMap, Sheet
from cortexmap.measures.field.pinwheels import find_zeros


def angles(values):
    return FeatureMap(Sheet.grid(values.shape), {"orientation": values % 180})


def eyes(values):
    features = FeatureMap(Sheet.grid(values.shape), {"ocular_dominance": values})
    return Subject(features).field("ocular_dominance")


def in_cell_bodies(rng, polar, pitch, *, masked=False):
    """Cells 8 pixels wide on noise, each tuned as the map is at its center, give or take 11°."""
    along = np.arange(-1, len(polar) / pitch + 1)
    places = np.stack(np.meshgrid(along, along), -1).reshape(-1, 2)
    places = (places + rng.uniform(-0.4, 0.4, places.shape)) * pitch
    distance, cell = spatial.KDTree(places).query(np.indices(polar.shape).transpose(1, 2, 0))
    phase = np.angle(ndimage.map_coordinates(polar, places.T, order=1, mode="nearest"))
    tuning = np.exp(1j * (phase + 0.4 * rng.normal(size=len(places))))
    image = tuning[cell] * (distance < 4) + 0.25 * white(rng, polar.shape)
    return Subject(Planted(image, 1, 1).features(mask=distance < 4 if masked else None))


@pytest.mark.parametrize(("pitch", "masked"), [(16, False), (16, True), (10, True)])
def test_a_map_that_is_seen_in_cell_bodies_keeps_its_pinwheels(pitch, masked):
    rng = np.random.default_rng(1)
    maps = [ring_map(rng, 192, 110, 0.15).polar for _ in range(4)]
    subjects = [in_cell_bodies(rng, one, pitch, masked=masked) for one in maps]
    counts = [
        (len(subject.pinwheels["x"]), len(find_zeros(polar)["row"]))
        for subject, polar in zip(subjects, maps, strict=True)
        if subject.pinwheels
    ]
    # Sparse cells can outshine the map in the spectrum, which is then withheld.
    assert len(counts) >= 3
    found, true = np.sum(counts, axis=0)
    assert found == pytest.approx(true, rel=0.2)


def test_the_spacing_of_cell_bodies_is_no_column_spacing():
    rng = np.random.default_rng(2)
    for _ in range(4):
        assert in_cell_bodies(rng, ring_map(rng, 192, 200).polar + 2, 16).spacing is None


def test_sparse_cell_bodies_of_random_tuning_get_no_count():
    rng = np.random.default_rng(7)
    for _ in range(6):
        image = Planted(made.packed_cells(rng, 192, 4, 24), 1, 1)
        assert "cell bodies" in Subject(image.features()).lacks("orientation")


def test_one_fracture_does_not_make_a_mosaic():
    rng = np.random.default_rng(3)
    turned = np.exp(2.5j * (np.indices((96, 96)).sum(axis=0) > 90))
    for _ in range(6):
        polar = ring_map(rng, 96, 120).polar * turned
        assert not Subject(Planted(polar, 1, 1).features()).lacks("orientation")


def test_a_lattice_that_is_drawn_in_blocks_keeps_its_spacing():
    y, x = np.sign(np.sin(2 * np.pi * (np.indices((128, 128)) + 0.5) / 16))
    assert eyes(x * y).spacing == pytest.approx(16 / np.sqrt(2), rel=0.02)
    lattice = Subject(Planted(x + 1j * y, 1, 1).features())
    assert lattice.spacing == pytest.approx(16, rel=0.02)
    assert len(lattice.pinwheels["x"]) == 15**2


@pytest.mark.parametrize("direction", [0, 20, 45])
def test_parallel_bands_have_their_width_in_any_direction(direction):
    y, x = np.indices((200, 200)) + 0.5
    across = ((x + 1j * y) * np.exp(1j * np.radians(direction))).real
    assert eyes(np.sign(np.cos(np.pi * across / 10))).band_width == pytest.approx(10, rel=0.03)


@pytest.mark.parametrize("threshold", [0.5, 1])
def test_bands_have_a_width_when_one_eye_has_most_of_the_cortex(threshold):
    field = ring_map(np.random.default_rng(4), 192, 16).polar.real
    # By Rice's formula, the contours at a level shorten as exp(−level²/2).
    width = 16 / np.pi * np.sqrt(2) * np.exp(threshold**2 / 2)
    found = eyes(np.sign(field / field.std() - threshold)).band_width
    assert found == pytest.approx(width, rel=0.08)


def test_small_biased_maps_still_wrap():
    rng = np.random.default_rng(5)
    for spacing, noise in [(96, 0.4), (48, 0), (32, 0)] * 12:
        planted = ring_map(rng, 96, spacing, 0.15).plus(0.7 + noise * white(rng, (96, 96)))
        assert not Subject(planted.features(angles_only=True)).unwrapped


@pytest.mark.parametrize("clipped", [False, True])
def test_angles_that_were_enlarged_with_a_cubic_kernel_do_not(clipped):
    true = made.ring_map(np.random.default_rng(6), 64, 16).features().fields["orientation"]
    large = ndimage.zoom(true, 3)
    assert Subject(angles(large.clip(0, 180) if clipped else large)).unwrapped
