"""How often a direction map is found where there is none, and how well a planted one is traced.

python benchmarks/direction_accuracy.py [MAPS]
"""

import sys
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from cortexmap import analyze_v1

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from direction_maps import Planted

NOISES = {
    "almost none": {"noise": 0.02},
    "white, 0.5": {},
    "white, 2": {"noise": 2},
    "blurred by 2 px, 0.5": {"blur": 2},
    "blurred by 20 px, 2": {"blur": 20, "noise": 2},
    "white, 0.5; each trial's gain ± 20%": {"gain": 0.2},
    "the same, 2 repeats": {"gain": 0.2, "repeats": 2},
    "one mean a direction; white, 0.25": {"noise": 0.25, "repeats": 1},
    "the same; each mean's gain ± 10%": {"noise": 0.25, "gain": 0.1, "repeats": 1},
}


def row(noise: dict[str, float], count: int) -> list[str]:
    false, scores = 0, []
    for seed in range(300, 300 + count):
        rng = np.random.default_rng(seed)
        planted = Planted.random(rng)
        null, real = (
            analyze_v1(planted.trials(rng, strength=strength, **noise), topics=["direction"])
            for strength in (0, 0.5)
        )
        false += "reversals" in null.tables
        if lines := real.tables.get("reversals"):
            found, truth = np.column_stack([lines["x"], lines["y"]]), planted.crossings
            near = [np.mean(KDTree(a).query(b)[0] < 2) for a, b in ((truth, found), (found, truth))]
            ends = real.measures["reversal_ends_at_pinwheels"]
            odd = real.measures["pinwheels_with_odd_reversals"]
            scores.append([*near, ends.value, ends.chance, odd.value, odd.chance])
    means = np.nanmean(np.array(scores, float), axis=0) if scores else np.full(6, np.nan)
    shares = [f"{means[0]:.0%}", f"{means[1]:.0%}"]
    shares += [f"{value:.0%} ({chance:.0%})" for value, chance in means[2:].reshape(2, 2)]
    return [str(false), str(len(scores)), *shares]


if __name__ == "__main__":
    print("| noise | false maps | maps found | on a true line | traced | ends | odd |")
    print("|---" * 7 + "|")
    for name, noise in NOISES.items():
        cells = row(noise, int(sys.argv[1]) if sys.argv[1:] else 40)
        print("|", " | ".join([name, *cells]), "|", flush=True)
