"""What theory and the papers say that each model must show."""

import numpy as np
import pytest

from cortexmap.analysis.v1 import analyze_v1
from cortexmap.models import configure, simulate


def measured(name, **options):
    features = simulate(name, **options)
    assert not features.notes
    return {key: measure.value for key, measure in analyze_v1(features).measures.items()}


def rms(values):
    return np.sqrt(np.mean(np.abs(values) ** 2))


def peak_waves(values):
    """|kx| and |ky| in cycles a unit, as means weighted toward the spectrum's peak."""
    power = np.abs(np.fft.fft2(values - values.mean())) ** 4
    ky, kx = np.meshgrid(*(np.abs(np.fft.fftfreq(n)) for n in values.shape), indexing="ij")
    return [np.average(k, weights=power) for k in (kx, ky, np.hypot(kx, ky))]


def wavelength(values):
    return 1 / peak_waves(values)[2]


def test_som_columns_appear_at_the_predicted_threshold():
    options = {"size": 64, "steps": 600_000, "learning_rate": 0.01, "orientation_strength": 0}
    below, above = (
        simulate("som", od_strength=strength, **options).fields["ocular_dominance"]
        for strength in (0.9, 1.1)
    )
    assert rms(below) < 0.06
    assert rms(above) > 0.2
    assert wavelength(above) == pytest.approx(np.pi * 5, rel=0.3)


@pytest.mark.parametrize("name", ["som", "elastic-net"])
def test_feature_maps_center_pinwheels_and_cross_steeply(name):
    measures = measured(name)
    assert measures["od_centering"] > 1.6
    assert measures["od_crossing_angle"] > 62
    assert measures["retinotopy_link"] < -0.1
    assert measures["curl_share"] > 0.35


@pytest.mark.parametrize(("anisotropy", "across"), [(0.7, 1), (1.4, 0)])
def test_som_bands_run_along_the_longer_neighborhood(anisotropy, across):
    features = simulate("som", size=96, anisotropy=anisotropy, orientation_strength=0)
    waves = peak_waves(features.fields["ocular_dominance"])
    assert waves[across] > 2 * waves[1 - across]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("som", {"size": 96, "sf_strength": 2, "color_strength": 2}),
        ("elastic-net", {"size": 48, "steps": 60, "sf_strength": 1, "color_strength": 1}),
    ],
)
def test_spatial_frequency_and_color_form_maps_of_their_own(name, options):
    fields = simulate(name, od_strength=0, **options).fields
    octaves, color = np.log2(fields["spatial_frequency"]), fields["color"]
    for values in octaves, color:
        assert 0.2 < rms(values) < abs(values).max() <= 1.01
        assert 12 < wavelength(values) < 35
    assert abs(np.corrcoef(octaves.ravel(), color.ravel())[0, 1]) < 0.3


def retinotopic_order(features):
    """1 for the identity under any shift, mirror or quarter turn, and near 0 without order."""
    size = features.sheet.shape[0]
    waves = [np.exp(2j * np.pi * features.fields[f"retinotopy_{axis}"] / size) for axis in "xy"]
    x, y = (abs(np.fft.fft2(wave)) / size**2 for wave in waves)
    along_x, along_y = ([0, 0], [1, -1]), ([1, -1], [0, 0])
    return max(min(x[a].max(), y[b].max()) for a, b in ((along_x, along_y), (along_y, along_x)))


def test_highdim_retinotopy_orders_itself():
    options = {"size": 32, "receptors": 16, "start": "random"}
    before, after = (simulate("som-highdim", steps=steps, **options) for steps in (1, 20_000))
    assert retinotopic_order(before) < 0.3
    assert "no global order" in before.notes[-1]
    assert retinotopic_order(after) > 0.9
    assert not after.notes


def test_highdim_round_stimuli_give_no_orientation_map():
    options = {"size": 48, "receptors": 16, "steps": 8000}
    elongated = simulate("som-highdim", **options)
    circular = simulate("som-highdim", stimulus_length=0.144, stimulus_width=0.144, **options)
    assert elongated.fields["selectivity"].mean() > 0.3
    assert circular.fields["selectivity"].mean() < 0.02
    assert elongated.receptive_fields.shape == (48, 48, 16, 16)


def test_elastic_net_onset_and_spacing_are_as_predicted():
    options = {"size": 64, "spacing": 12, "steps": 200, "orientation_strength": 0}
    before, after = (
        simulate("elastic-net", first_range=k, last_range=k, **options).fields["ocular_dominance"]
        for k in (1.02, 0.97)
    )
    assert rms(before) < 0.005
    assert rms(after) > 0.15
    assert wavelength(after) == pytest.approx(12, rel=0.05)


def test_an_open_net_has_edges():
    features = simulate("elastic-net", size=32, steps=40, boundary="open")
    assert not features.sheet.periodic
    assert 0 < features.fields["retinotopy_x"][:, 0].mean() < 8


@pytest.mark.parametrize(("width", "size"), [(0.933, 32), (1.4, 42)])
def test_miller_od_spacing_is_set_by_the_interaction(width, size):
    runs = (measured("miller-od", size=size, interaction_width=width, seed=n) for n in range(3))
    # On so small a sheet, a run now and then shows too faint a ring for a spacing.
    spacings = [run["od_spacing"] for run in runs if run["od_spacing"]]
    assert len(spacings) >= 2
    assert spacings == pytest.approx([5.7 * width] * len(spacings), rel=0.12)


def test_miller_od_identical_eyes_give_no_columns():
    def monocular(**options):
        return np.mean(
            abs(simulate("miller-od", size=20, **options).fields["ocular_dominance"]) > 0.9
        )

    assert monocular() > 0.9
    assert monocular(cross_correlation=1) == 0


def test_miller_od_gaussian_interaction_needs_both_constraints_for_narrow_columns():
    patches, columns = (
        simulate("miller-od", size=32, interaction="gaussian", constraint=constraint)
        for constraint in ("cortical", "both")
    )
    assert wavelength(patches.fields["ocular_dominance"]) > 9
    assert wavelength(columns.fields["ocular_dominance"]) < 7


def test_miller_longer_correlation_gives_streams():
    assert abs(measured("miller")["stream_index"]) < 0.25
    assert measured("miller", correlation_width=1.27 * 0.24)["stream_index"] > 0.8


def test_miller_receptive_fields_have_the_period_of_the_correlation():
    fields = simulate("miller", size=16).receptive_fields.reshape(-1, 13, 13)
    periods = [wavelength(np.pad(field, 16)) for field in fields]
    assert np.median(periods) == pytest.approx(5.99 * 6.5 * 0.24, rel=0.1)


@pytest.mark.parametrize(
    ("name", "density", "curl"), [("ring", np.pi, 0.5), ("rojer-schwartz", 2 * np.pi / 3**0.5, 0)]
)
def test_thin_rings_have_the_density_and_curl_of_theory(name, density, curl):
    measures = measured(name, size=512, bandwidth=0.05)
    assert measures["pinwheel_density"] == pytest.approx(density, rel=0.05)
    assert measures["curl_share"] == pytest.approx(curl, abs=0.06 if curl else 0.001)


def test_the_forbidden_loop_never_occurs_in_a_gradient_map():
    def turned(name, sign):
        pinwheels = analyze_v1(simulate(name), topics=["pinwheels"]).tables["pinwheels"]
        rotation = pinwheels["rotation"][pinwheels["sign"] == sign]
        assert len(rotation) > 300
        return np.mean(abs(abs(rotation) - 90) < 45)

    assert turned("rojer-schwartz", 1) == 0
    assert 0.4 < turned("rojer-schwartz", -1) < 0.6
    assert 0.4 < turned("ring", 1) < 0.6


@pytest.mark.parametrize(("angle", "across"), [(90, 0), (0, 1)])
def test_bi_lobed_bands_run_at_the_band_angle(angle, across):
    options = {"size": 128, "spectrum": "bi-lobed", "band_angle": angle}
    dominance = simulate("rojer-schwartz", **options).fields["ocular_dominance"]
    for values in dominance, simulate("ring", **options).polar():
        waves = peak_waves(values)
        assert waves[across] > 3 * waves[1 - across]


def test_local_functions_change_strengths_and_nothing_else():
    plain = simulate("rojer-schwartz", size=64, od_function="linear").fields
    steep = simulate("rojer-schwartz", size=64, selectivity="sigmoid").fields
    hard = simulate(
        "rojer-schwartz", size=64, selectivity="constant", od_function="threshold"
    ).fields
    for fields in steep, hard:
        assert np.array_equal(fields["orientation"], plain["orientation"])
    for field in "selectivity", "ocular_dominance":
        np.testing.assert_allclose(steep[field], np.tanh(2 * plain[field]), atol=1e-6)
        assert np.array_equal(hard[field], np.sign(plain[field]))


def test_independent_noise_uncouples_rojer_and_schwartz_maps():
    centering = measured("rojer-schwartz", od_noise="independent")["od_centering"]
    assert centering == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(
    ("coupling", "least", "most"), [(3, 1.3, 2), (0, 0.88, 1.12), (-3, 0, 0.85)]
)
def test_swindale_centering_follows_the_sign_of_the_coupling(coupling, least, most):
    assert least < measured("swindale", coupling=coupling)["od_centering"] < most


def test_a_run_stops_by_itself_unless_given_a_length(monkeypatch):
    def last_step(**options):
        features = simulate("swindale", size=32, snapshots=1, **options)
        return next(iter(features.snapshots)), features

    step, features = last_step()
    assert features.fields["selectivity"].mean() == pytest.approx(0.9, abs=0.002)
    assert last_step(steps=step + 50)[0] == step + 50
    monkeypatch.setattr(type(configure("swindale")), "step_limit", 20)
    assert "step 20, before it converged" in last_step()[1].notes[0]
