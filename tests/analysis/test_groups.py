from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from cortexmap.analysis.comparison import compare_groups
from cortexmap.core import CortexmapError, Measure, Result


def analysis(sheet="cortex", kind="v1", length_unit="mm", **values):
    measures = {name: Measure(value=value) for name, value in values.items()}
    return Result(kind=kind, sheet=sheet, length_unit=length_unit, measures=measures)


def test_groups_get_welchs_interval():
    first, second = [1.0, 1.4, 0.8, 1.1], [2.0, 2.9, 2.4]
    groups = [
        [analysis(kind="it", area=value, same=1.0) for value in one] for one in (first, second)
    ]
    groups[0][0].measures["extra"] = Measure(value=1)
    result = compare_groups(*groups)
    table, welch = result.tables["differences"], stats.ttest_ind(second, first, equal_var=False)
    assert table["measure"].tolist() == ["area", "same"]
    assert (table["low"][0], table["high"][0]) == pytest.approx(welch.confidence_interval())
    assert table["p"] == pytest.approx([welch.pvalue, np.nan], nan_ok=True)
    assert "extra" in result.notes[0]


def test_an_analysis_that_arrives_twice_counts_once():
    first, second = (
        [replace(analysis(area=value), file=f"{value}.h5") for value in values]
        for values in ([1.0, 1.4, 0.8], [2.0, 2.9])
    )
    once, twice = (compare_groups(first * n, second * n).tables["differences"] for n in (1, 2))
    assert twice["p"].tolist() == once["p"].tolist()


def test_directions_on_either_side_of_zero_do_not_differ():
    groups = ([analysis(od_band_direction=v) for v in one] for one in ([178, 1, 179], [2, 179, 3]))
    table = compare_groups(*groups).tables["differences"]
    assert table["difference"] == pytest.approx([2])
    assert table["high"] - table["low"] < 10


def test_groups_of_one_use_their_own_intervals_and_pair_by_sheet():
    def network(value):
        results = [analysis("layer1"), analysis("layer2")]
        for depth, result in enumerate(results):
            result.measures["a"] = Measure(value=value * depth, low=-1.0, high=1.0)
        return results

    table = compare_groups(network(1), network(4)[::-1]).tables["differences"]
    assert table["difference"].tolist() == [0, 3]
    assert table["high"] - table["difference"] == pytest.approx([np.sqrt(2)] * 2)
    with pytest.raises(CortexmapError, match="share no sheet"):
        compare_groups(network(1), [analysis(kind="it", a=1)])
