"""Small sheets that use every part of the file format."""

import numpy as np

from cortexmap.core import FeatureMap, Responses, Sheet


def example_sheets():
    ramp = np.arange(12, dtype=np.float32).reshape(3, 4)
    grid = Sheet.grid(
        (3, 4), mask=ramp != 5, pixel_size=0.25, length_unit="mm", origin="upper", periodic=True
    )
    stack = Sheet.grid((4, 3), seams=(1.5,), lateral_range=2.0)
    cells = Sheet.scattered([0.5, 2, 1], [1, 0.25, 3], length_unit="mm")
    stimuli = {
        "orientation": np.array([45.0, np.nan]),
        "repeat": np.array([1, 2]),
        "name": np.array(["façade.png", ""]),
    }
    return {
        "cortex": FeatureMap(
            grid,
            {"orientation": 15 * ramp, "ocular_dominance": np.where(ramp == 2, np.nan, ramp - 6)},
            receptive_fields=np.arange(48, dtype=np.float32).reshape(3, 4, 2, 2),
            snapshots={0: {"orientation": ramp}, 7: {"orientation": 2 * ramp}},
            notes=("It stopped before it converged.",),
        ),
        "cells": FeatureMap(cells, {"spatial_frequency": np.array([1.0, 2, 4])}),
        "layer1.0": Responses(stack, np.arange(24, dtype=np.float32).reshape(2, 12), stimuli),
        "imaged": Responses(cells, np.arange(6, dtype=np.float32).reshape(2, 3), stimuli),
    }


def assert_same_sheets(found, expected):
    assert list(found) == list(expected)
    for name, data in expected.items():
        assert type(found[name]) is type(data)
        np.testing.assert_equal(_parts(found[name]), _parts(data))


def _parts(data):
    sheet = {key: value for key, value in vars(data.sheet).items() if key != "extent"}
    if isinstance(data, Responses):
        return vars(data) | {"sheet": sheet, "values": data.values[:]}
    return vars(data) | {"sheet": sheet}
