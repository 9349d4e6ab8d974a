from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from striped_images import write_stripes

from cortexmap.analysis.experiments import llcnn
from cortexmap.analysis.experiments.claims import Verdict, difference
from cortexmap.analysis.experiments.llcnn import reproduce_llcnn
from cortexmap.analysis.experiments.llcnn.evidence import Evidence, Examination, _random_control
from cortexmap.analysis.experiments.llcnn.topography import llcnn_claims
from cortexmap.analysis.experiments.llcnn_plan import VARIANTS, Plan
from cortexmap.analysis.it import analyze_it
from cortexmap.core import CortexmapError, Measure, Responses, Result, Sheet, UsageError
from cortexmap.networks.wiring.weights import channel_lengths
from cortexmap.report import write_report
from cortexmap.stimuli.contrasts import FLOC_DOMAINS


def near(value, chance=None):
    return Measure(value=value, low=value - 0.01, high=value + 0.01, chance=chance)


def planted(good, *, accuracy=0.5, robust=0.3, area=50, elongation=2, length=1, tilt=0):
    """One network's results, in which the claims about it alone all hold, or all fail."""

    def pick(holds, fails):
        return holds if good else fails

    def it(categories):
        found = pick(categories, categories[1:])
        jitter = 0.01 * np.arange(len(found))
        patches = {
            "category": np.array(found),
            "area": area + jitter,
            "elongation": elongation + jitter,
            "axis_angle": pick(10, 80) + tilt + jitter,
            "peak_t": area / 5 + jitter,
        }
        measures = {
            "correlation_fit_r2": near(pick(0.97, 0.5)),
            "long_range_order": near(pick(3, 0.5), 1),
            "category_gathering": near(pick(2, 0.5), 1),
            "parallel_streams": near(pick(0.3, -0.3), 0),
        }
        tables = {"patches": patches, "contrasts": {"category": np.array(categories)}}
        return Result(kind="it", measures=measures, tables=tables)

    features = ("orientation", "spatial_frequency", "color")
    v1 = Result(kind="v1")
    v1.measures = {f"{name}_smoothness": near(pick(0.6, 0.1), 0.2) for name in features} | {
        "correlation_fit_r2": near(pick(0.97, 0.5)),
        "lateral_share_under_45": near(pick(0.6, 0.9)),
        "sf_crossing_angle": near(pick(60, 30), 45),
    }
    for name, first in zip(features, (10, 10, pick(10, 60)), strict=True):
        columns = {"mean": first, "low": first - 1, "high": first + 1, "chance": 45}
        v1.tables[f"{name}_difference_by_distance"] = {k: np.array([v]) for k, v in columns.items()}
    floc, animacy = it(["no-man's land", *FLOC_DOMAINS][:: pick(1, -1)]), it(["animacy", "size"])
    if not good:
        floc.tables["patches"]["category"][-1] = "faces"
    attack = {"attack": "standard", "epsilon": 1, "image_size": 224}
    return {
        "v1": v1,
        "floc:layer4": floc,
        "animacy:layer4": animacy,
        "wiring": Result(
            kind="wiring",
            measures={"weight_length": Measure(value=length), "activity_length": near(length, 2)},
            tables={"weight_length_by_layer": {"weight_length": length * np.linspace(1, 1.1, 9)}},
        ),
        "robustness": Result(
            kind="robustness",
            measures={"clean_accuracy": near(accuracy), "robust_accuracy": near(robust)},
            settings={"robustness": attack},
        ),
    }


@pytest.mark.parametrize(("sign", "verdict"), [(1, Verdict.HOLDS), (-1, Verdict.FAILS)])
def test_every_claim_can_hold_and_can_fail(sign, verdict):
    good = sign > 0
    results = {
        "gaussian": planted(good),
        "narrow": planted(good, area=50 - 20 * sign, robust=0.3 - 0.1 * sign),
        "slow-decay": planted(good, elongation=2 + 0.5 * sign),
        "plain": planted(good, accuracy=0.5 + 0.2 * sign, robust=0.3 - 0.2 * sign),
        "untrained": planted(good, length=1 + 0.2 * sign),
        "random": planted(good, area=50 - 20 * sign, tilt=5 * sign),
        "tdann": planted(good, accuracy=0.5 - 0.1 * sign, length=1 + 0.2 * sign),
    }
    claims = llcnn_claims(Evidence(results))
    assert len(claims) == 27
    assert [claim.name for claim in claims if claim.verdict != verdict] == []


def test_a_claim_without_its_input_is_not_tested():
    results = {"gaussian": planted(True), "untrained": planted(True)}
    del results["gaussian"]["animacy:layer4"]
    reasons = {
        claim.name: claim.ours.reason
        for claim in llcnn_claims(Evidence(results))
        if claim.verdict == Verdict.UNTESTED
    }
    assert len(reasons) == 12
    assert reasons["parallel_streams"] == "it needs `animacy=`"
    assert reasons["it_area_by_range"] == "there is no narrow network"


def test_networks_that_are_not_comparable_give_no_verdict():
    given = {
        "gaussian": (0.06, 10),
        "untrained": (0.06, 10),
        "narrow": (0.1, 10),
        "tdann": (None, 1000),
    }
    results = {name: planted(True) for name in given}
    for name, (reach, classes) in given.items():
        results[name]["wiring"].source = {"parameters": {"range": reach, "class_count": classes}}
    # Ten times the fibers, and ten times as many by chance, is no dearer.
    results["tdann"]["wiring"].measures["activity_length"] = near(10, 20)
    claims = {claim.name: claim for claim in llcnn_claims(Evidence(results))}
    assert "is not below" in claims["it_area_by_range"].ours.reason
    assert "is not below" in claims["robustness_by_range"].ours.reason
    assert "tdann has 1000" in claims["accuracy_above_tdann"].ours.reason
    assert claims["wiring_below_tdann"].verdict == Verdict.UNDECIDED


def test_the_random_control_has_the_sheets_shape_and_smoothness():
    values = gaussian_filter(np.random.default_rng(0).standard_normal((200, 48, 12)), (0, 1, 1))
    sheet = Sheet.grid((48, 12), seams=(23.5,))
    responses = Responses(sheet, values, {"category": np.arange(200) % 2})
    own, control = analyze_it(responses, topics=["correlations"]), _random_control(responses, 0)
    assert control.fields["t:0"].shape == (48, 12)
    first, second = (one.measures["neighbor_correlation"].value for one in (own, control))
    assert second == pytest.approx(first, abs=0.03)


def test_a_difference_has_newcombes_interval():
    gap = difference(Measure(value=10, low=7, high=22), Measure(value=4, low=-1, high=8))
    assert (gap.value, gap.low, gap.high) == pytest.approx((6, 6 - 5, 6 + 13))


def test_the_small_scale_keeps_the_papers_networks():
    recipes = {name: Plan().recipe(name) for name in VARIANTS}
    ranges = [recipes[name].range for name in ("gaussian", "narrow", "mean", "mexican-hat")]
    assert ranges == [0.23, 0.1, 0.1, 5]
    assert (recipes["gaussian"].decay, recipes["slow-decay"].decay) == (4, 2)
    assert {recipe.widths for recipe in recipes.values()} == {"64,144,256,529"}
    assert Plan(scale="paper").recipe("plain").image_size == 224


def test_it_trains_measures_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(llcnn, "VARIANTS", {name: VARIANTS[name] for name in ("gaussian", "plain")})
    images, output = tmp_path / "images", tmp_path / "run"
    write_stripes(images / "train", per_class=8)
    write_stripes(images / "val", per_class=2, seed=1)
    floc = [name for pair in FLOC_DOMAINS.values() for name in pair]
    options = {
        "floc": str(write_stripes(tmp_path / "floc", per_class=2, classes=floc)),
        "no_mans_land": str(write_stripes(tmp_path / "bao", per_class=2)),
        "image_size": 20,
        "widths": "16,16,16,16",
        "attack_images": 1,
        "epochs": 2,
    }
    done = reproduce_llcnn(images, output, plan=Plan(**options), device="cpu")
    assert (len(done.epochs), done.errors) == (4, [])
    networks = done.claims.tables["networks"]["network"].tolist()
    assert networks == ["gaussian", "random", "untrained", "plain"]
    verdicts = dict(zip(done.claims.measures, done.claims.tables["claims"]["verdict"], strict=True))
    assert Verdict.UNTESTED not in (verdicts["it_no_mans_land"], verdicts["robustness_above_plain"])
    assert verdicts["accuracy_above_tdann"] == Verdict.UNTESTED
    assert "layer4|t:no-man's land" in done.figures[1].maps
    page = write_report(
        replace(done, figures=done.figures[-1:]), tmp_path / "report.html"
    ).read_text()
    assert "Figure 4" in page
    assert "plain control" in page and "random control" in page
    assert "27 claims" in repr(done) and len(repr(done)) < 500

    measured = []
    monkeypatch.setattr(Examination, "_measure", lambda _, name, __: measured.append(name) or 1 / 0)
    again = reproduce_llcnn(images, output, plan=Plan(**options), device="cpu")
    assert (again.to_records(), measured) == (done.to_records(), [])
    with pytest.raises(CortexmapError, match="division by zero"):
        reproduce_llcnn(images, output, plan=Plan(**options | {"attack_images": 2}), device="cpu")
    assert measured == ["gaussian", "plain"]
    with pytest.raises(UsageError, match="needs the kernel gaussian"):
        swapped = {"gaussian": output / "plain.safetensors"}
        reproduce_llcnn(None, output, plan=Plan(**options), networks=swapped)
    with pytest.raises(CortexmapError, match="from other options"):
        reproduce_llcnn(images, output, plan=Plan(**options | {"epochs": 3}), device="cpu")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "holds train/ and val/"),
        ({"networks": {"plain": "a"}}, "Give a file for gaussian"),
        ({"networks": {"gaussian": "bundled"}, "plan": Plan(tdann="a")}, "go together"),
    ],
)
def test_wrong_calls_are_refused_before_any_work(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        reproduce_llcnn(None, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_stem_is_no_evidence_on_the_papers_claims(tmp_path):
    examination = Examination(Plan(), None, 0, "cpu")
    network = llcnn._Work(None, tmp_path, {"gaussian": "bundled"}, examination, 0, print).load(
        "gaussian"
    )
    assert list(network.sheets) == ["layer1", "layer2", "layer3", "layer4"]
    assert all(name.startswith("layer") for name in channel_lengths(network))
