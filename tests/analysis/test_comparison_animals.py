import numpy as np
import pytest
from rankings import by_model

from cortexmap.analysis.comparison import (
    compare,
    load_references,
)
from cortexmap.analysis.comparison.animals import against_animals, animal_figures
from cortexmap.core import Measure, Result
from cortexmap.io import read


@pytest.fixture(scope="module")
def references():
    return load_references()


def analysis(sheet="cortex", kind="v1", length_unit="mm", **values):
    measures = {name: Measure(value=value) for name, value in values.items()}
    return Result(kind=kind, sheet=sheet, length_unit=length_unit, measures=measures)


def test_one_map_is_judged_by_the_scatter_of_its_area():
    def z(area, **more):
        found = analysis(
            pinwheel_density=4.2, pinwheel_count=4.2 * area, column_spacing=0.7, **more
        )
        table = against_animals(found, ["ferret"]).tables["animals"]
        return dict(zip(table["measure"], table["z"], strict=True))

    assert z(12.5)["pinwheel_density"] == pytest.approx(1.05 / 0.6, rel=0.02)
    assert z(1000)["pinwheel_density"] == pytest.approx(1.05 / 0.32)
    assert z(12.5)["column_spacing"] == pytest.approx(-2, abs=0.05)
    assert "column_spacing" not in z(12.5, length_unit="px")
    assert all(figure["source"] for figure in animal_figures())


def test_the_stated_area_belongs_to_the_density_beside_it():
    found = analysis(pinwheel_density=3.0, pinwheel_count=60)
    (said,) = against_animals(found, ["ferret"], {"pinwheel_density": 4.0}).settings["findings"]
    assert "3.00 (4.00 over 15 hypercolumns by the wavelets" in said


def test_the_ferret_rules_out_rojer_schwartz_by_curl(real_data, references):
    ferret = read(real_data / "maps/smith2018_ferret/OP_MAP.mat").sheets["cortex"]
    result = compare(ferret, against=references)
    assert by_model(result, "ruled_out_by")["rojer-schwartz"].startswith("curl_share")
    animals = result.tables["animals"]
    (row,) = np.flatnonzero(
        (animals["species"] == "ferret") & (animals["measure"] == "pinwheel_density")
    )
    assert 0.5 < (animals["high"][row] - animals["mean"][row]) / 1.96 < 0.7


def test_the_ferrets_three_files_get_one_verdict(real_data, references):
    names = "OP_MAP.mat", "derived_fig2a.npz", "fig2a_polar_lossless.png"
    results = [
        compare(real_data / "maps/smith2018_ferret" / one, against=references) for one in names
    ]
    angles, *others = (by_model(one, "verdict") for one in results)
    assert others == [angles, angles]
