from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cortexmap import compare_groups, write_report
from cortexmap.core import CortexmapError, Measure, Result, UsageError
from cortexmap.measures.two_samples import Difference, Scale


def analysis(file=None, sheet="cortex", kind="v1", unit="mm", seed=None, **values):
    measures = {
        name: Measure(value=value, unit=unit, reason="it is noise" if value is None else None)
        for name, value in values.items()
    }
    source = {"seed": seed}
    return Result(
        kind=kind, file=file, sheet=sheet, length_unit=unit, measures=measures, source=source
    )


def group(folder, spacings, **more):
    return [
        analysis(f"{folder}/{number}.h5", column_spacing=value, **more)
        for number, value in enumerate(spacings)
    ]


def row(result, measure="column_spacing"):
    return result.to_dataframe("differences").set_index("measure").loc[measure]


@pytest.mark.parametrize(("n", "m"), [(2, 2), (2, 10), (3, 10), (5, 5), (20, 4)])
def test_the_false_rate_holds_for_any_spreads_and_for_skewed_values(n, m):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(20_000, n)), rng.normal(size=(20_000, m))
    for first, second in (a, b), (4 * a, b), (a, 4 * b), (np.exp(a), np.exp(b)):
        difference = Difference.unpaired(first, second)
        assert np.mean(difference.excludes_zero(0.01)) < 0.012


def test_a_skewed_and_more_variable_group_is_not_called_lower():
    a, b = np.random.default_rng(0).lognormal(0, 0.5, (2, 10_000, 30))
    first, second = a + 2 * np.exp(0.125), 3 * b[:, :8]
    assert np.mean(stats.ttest_ind(first, second, axis=1, equal_var=False).pvalue < 0.05) > 0.07
    for scale, sign in (Scale(least=0), 1), (Scale(most=0), -1):
        difference = Difference.unpaired(sign * first, sign * second, scale)
        assert np.mean(difference.excludes_zero()) < 0.055


def test_paired_counts_hold_the_false_rate():
    counts = np.random.default_rng(0).poisson(1, (2, 40_000, 4))
    assert np.mean(Difference.paired(*counts, Scale(is_count=True)).excludes_zero(0.017)) < 0.017


def test_pairs_that_vary_alike_get_students_test():
    before, after = np.array([[2.0, 2.9, 2.4, 3.3], [3.9, 3.4, 3.0, 4.3]])
    assert Difference.paired(before, after).p() == pytest.approx(stats.ttest_rel(before, after)[1])


@given(st.integers(0, 999), st.integers(2, 8), st.floats(0, 4), st.booleans())
def test_an_interval_and_its_p_agree(seed, count, effect, paired):
    rng = np.random.default_rng(seed)
    names = "column_spacing", "pinwheel_density", "od_spacing"
    groups = [
        [analysis(**dict(zip(names, one, strict=True))) for one in rng.normal(mean, 1, (count, 3))]
        for mean in (0, effect)
    ]
    table = compare_groups(*groups, paired=paired).tables["differences"]
    assert ((table["p"] < 0.05) == (table["low"] * table["high"] > 0)).all()


def test_a_change_in_every_animal_is_found_by_pairing():
    before = np.array([12, 13.5, 15, 16.5, 18, 19.5])
    pre, post = group("pre", before), group("post", 1.1 * before)[::-1]
    assert row(compare_groups(pre, post))["p"] > 0.3
    result, student = compare_groups(pre, post, paired=True), stats.ttest_rel(1.1 * before, before)
    assert row(result)[["low", "high"]].tolist() == pytest.approx(
        student.confidence_interval(), rel=0.01
    )
    assert row(result)["p"] == pytest.approx(student.pvalue, rel=0.3)
    assert "1 differs between pre (n = 6) and post (n = 6)" in result.settings["findings"][0]


@pytest.mark.parametrize(
    ("first", "second", "order"),
    [
        ("F1/pre F2/pre", "F2/post F1/post", [1, 0]),
        ("day1_F1 day1_F2", "day2_F02 day2_F01", [1, 0]),
        ("a/F11 a/F12", "b/F21 b/F22", None),
        ("a/1 a/2 a/3", "b/1 b/2", None),
    ],
)
def test_partners_are_found_by_name_or_not_at_all(first, second, order):
    ones, others = (
        [analysis(f"{name}.h5", column_spacing=len(name) / n) for n, name in enumerate(names, 1)]
        for names in (first.split(), second.split())
    )
    if order is None:
        with pytest.raises(UsageError, match=r"no one partner: a/(F11|3)\.h5"):
            compare_groups(ones, others, paired=True)
    else:
        pairs = compare_groups(ones, others, paired=True).settings["groups"]["pairs"]
        assert [second for _, second in pairs] == [others[index].file for index in order]


def test_names_and_seeds_that_disagree_are_refused():
    first, second = (
        [analysis(f"{folder}/{n}.h5", seed=seed, column_spacing=seed + step * n) for n, seed in two]
        for folder, step, two in (("a", 0.0, [(0, 5), (1, 6)]), ("b", 0.1, [(0, 6), (1, 5)]))
    )
    with pytest.raises(UsageError, match="different pairs"):
        compare_groups(first, second, paired=True)
    pairs = compare_groups(first, second, pair_by="seed").settings["groups"]["pairs"]
    assert pairs[0] == ["a/0.h5", "b/1.h5"]


def test_each_row_has_its_n_and_names_what_it_left_out():
    first, second = group("a", [1.0, 1.2, 1.1, 0.9]), group("b", [2.0, None, 2.3, None])
    result = compare_groups(first, second)
    found = row(result)
    assert found[["n_first", "n_second", "left_out"]].tolist() == [4, 2, "b/1.h5, b/3.h5"]
    assert "column_spacing leaves out b/1.h5, b/3.h5, as it is noise." in result.notes[0]
    assert result.tables["values"]["group"].tolist() == ["a"] * 4 + ["b"] * 2
    paired = row(compare_groups(first, second, paired=True))
    assert paired[["first", "n_first", "n_second"]].tolist() == pytest.approx([1.05, 2, 2])


def test_only_primary_or_chosen_measures_are_tested():
    first, second = (
        [analysis(column_spacing=x, pinwheel_density=3 - x % 1, curl_share=x) for x in values]
        for values in ([1.0, 1.4, 0.8], [4.0, 4.9, 4.4])
    )
    table = compare_groups(first, second).tables["differences"]
    assert table["role"].tolist() == ["tested", "tested", "described"]
    assert np.isnan(table["p"][2])
    alone = compare_groups(first, second, measures="curl_share").tables["differences"]
    assert alone["p"] == pytest.approx([table["p"][0] / 2])
    assert alone["low"] == pytest.approx([table["low"][2]])
    with pytest.raises(UsageError, match=r"'curl_shar'. There are curl_share"):
        compare_groups(first, second, measures=["curl_shar"])


def test_what_could_not_be_found_is_not_called_absent():
    def said(n, m):
        result = compare_groups(group("a", np.arange(n) % 2.0), group("b", np.arange(m) % 2.0))
        return result.settings["findings"][0], row(result)["p"]

    for sizes in (1, 1), (1, 8):
        opening, p = said(*sizes)
        assert opening.startswith("Nothing was tested") and np.isnan(p)
    assert "too small to tell" in said(2, 10)[0]
    assert "how large one could still be" in said(8, 8)[0]


def test_a_few_equal_counts_are_no_certainty():
    def p(n):
        groups = ([analysis(kind="it", patch_count=count) for _ in range(n)] for count in (1, 2))
        return row(compare_groups(*groups), "patch_count")["p"]

    assert p(2) > 0.05 > p(6)


def test_an_animal_counts_once():
    first, second = group("a", [1.0, 1.4, 0.8]), group("b", [2.0, 2.9])
    first[0].fingerprint = "same"
    copy, again = replace(first[0], file="a/copy.h5"), analysis("a/1.h5", column_spacing=1.7)
    result = compare_groups([*first, *first, copy, again], second)
    assert row(result)[["first", "n_first"]].tolist() == pytest.approx([3.35 / 3, 3])
    assert "a/copy.h5 holds the same data as a/0.h5" in result.notes[0]


def test_a_training_run_counts_once_by_its_last_step():
    def checkpoints(folder):
        return [
            replace(
                analysis(f"{folder}/{seed}-{step}.h5", column_spacing=step + seed / 2),
                source={"seed": 0, "labels": {"seed": str(seed), "step": str(step)}},
            )
            for seed in (0, 1, 2)
            for step in (50, 100)
        ]

    result = compare_groups(checkpoints("a"), checkpoints("b"), pair_by="seed")
    assert row(result)[["first", "n_first"]].tolist() == [100.5, 3]
    assert "Left out: a/0-50.h5" in result.notes[0]


def test_a_sheet_is_not_an_animal_unless_the_user_says_so():
    first, second = (
        [analysis(f"{name}.h5", f"F{n}", column_spacing=start + n) for n in range(4)]
        for name, start in (("pre", 0.5), ("post", 2.5))
    )
    layers = compare_groups(first, second[::-1]).tables["differences"]
    assert (layers["n_first"].tolist(), layers["difference"].tolist()) == ([1] * 4, [2] * 4)
    fields = row(compare_groups(first, second, sheets_are="fields"))
    assert fields[["first", "n_first"]].tolist() == [2, 1]
    animals = compare_groups(first, second[::-1], sheets_are="animals", paired=True)
    assert row(animals)["n_first"] == 4
    assert animals.settings["groups"]["pairs"][0] == ["pre.h5 F0", "post.h5 F0"]
    with pytest.raises(CortexmapError, match=r"share no sheet.*sheets_are"):
        compare_groups(first[:2], second[2:])


def test_lengths_in_other_units_are_not_averaged():
    first, second = group("a", [1.0, 1.2]), group("b", [20.0, 23.0], unit="px")
    with pytest.raises(CortexmapError, match=r"units differ \(mm, px\): column_spacing"):
        compare_groups(first, second)


@pytest.mark.parametrize("paired", [False, True])
def test_directions_on_either_side_of_zero_do_not_differ(paired):
    groups = ([analysis(od_band_direction=v) for v in one] for one in ([178, 1, 179], [2, 179, 3]))
    table = compare_groups(*groups, paired=paired).tables["differences"]
    assert table["difference"] == pytest.approx([2])
    assert table["high"] - table["low"] < 20


def test_the_report_names_the_groups_and_draws_the_animals(tmp_path):
    first, second = group("a", [1.0, 1.2, None]), group("b", [2.0, 2.1, 2.4])
    result = compare_groups(first, second, names=["sham", "<lesion>"], paired=True)
    page = write_report(result, tmp_path / "groups.html", figures=tmp_path).read_text()
    assert "mean of &lt;lesion&gt;" in page and "a/2.h5, b/2.h5" in page
    assert "n = 2" in next(tmp_path.glob("01-groups-01-*.svg")).read_text()
