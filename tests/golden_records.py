"""Four analyses whose records are stored, so that no number changes unnoticed.

After a change that is meant to move numbers, store them again in a commit of its own:
python tests/golden_records.py
"""

import json
from pathlib import Path

import numpy as np
from analytic_maps import Waves

import cortexmap

FOLDER = Path(__file__).parent / "fixtures" / "golden"


def _ring():
    return cortexmap.analyze_v1(cortexmap.simulate("ring", size=96, seed=1))


def _swindale():
    return cortexmap.analyze_v1(cortexmap.simulate("swindale", size=96, seed=1))


def _scattered():
    rng = np.random.default_rng(1)
    return cortexmap.analyze_v1(Waves.random(rng).scattered_map(rng, 5, 6000, scatter=10))


def _it():
    rng, sheet = np.random.default_rng(1), cortexmap.Sheet.grid((40, 48), pixel_size=0.5)
    category = np.repeat(["faces", "places", "tools"], 30)
    values = rng.standard_normal((category.size, sheet.size), np.float32)
    for name, x, y in ("faces", 6, 6), ("places", 16, 12):
        values[np.ix_(category == name, np.hypot(sheet.x - x, 2 * (sheet.y - y)) < 5)] += 1.5
    return cortexmap.analyze_it(cortexmap.Responses(sheet, values, {"category": category}))


CASES = {"ring": _ring, "swindale": _swindale, "scattered": _scattered, "it": _it}


def record_of(name):
    """Without the pictures' bytes, which rounding on another processor would change."""
    record = CASES[name]().to_record()
    for picture in record["maps"].values():
        del picture["levels"]
        picture.pop("dots", None)
    return json.loads(json.dumps(record), parse_float=lambda text: float(f"{float(text):.6g}"))


if __name__ == "__main__":
    for name in CASES:
        (FOLDER / f"{name}.json").write_text(json.dumps(record_of(name)) + "\n")
