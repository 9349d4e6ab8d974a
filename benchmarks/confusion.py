"""How often `compare` ranks the model that made a map first, and how often it rules it out.

Usage: python benchmarks/confusion.py [--maps 20] [--first-seed 500] [--jobs 2] [--angles-only]
"""

import argparse
from collections import Counter
from dataclasses import replace
from functools import partial

from harness import print_table

from cortexmap.analysis.comparison import References, compare, load_references
from cortexmap.analysis.jobs import Failure, run_jobs
from cortexmap.models import MODELS, simulate


def verdicts(references: References, angles_only: bool, run: tuple[str, int]) -> dict[str, str]:
    """Each model's verdict on one fresh map, best first."""
    grown = simulate(run[0], seed=run[1])
    if angles_only:
        grown = replace(grown, fields={"orientation": grown.fields["orientation"]})
    ranking = compare(grown, against=references).tables["ranking"]
    return dict(zip(ranking["model"].tolist(), ranking["verdict"].tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--maps", type=int, default=20, help="for each model")
    parser.add_argument("--first-seed", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--angles-only", action="store_true", help="keep orientation alone")
    options = parser.parse_args()
    names = [
        name
        for name, model in MODELS.items()
        if "orientation" in model().features() or not options.angles_only
    ]
    work = partial(verdicts, load_references(), options.angles_only)
    seeds = range(options.first_seed, options.first_seed + options.maps)

    def row(name: str) -> list[object]:
        found = []
        for outcome in run_jobs(work, [(name, seed) for seed in seeds], jobs=options.jobs):
            if isinstance(outcome, Failure):
                raise outcome.error
            found.append(outcome)
        firsts = Counter(next(iter(one)) for one in found)
        wrongly = sum(one[name] == "ruled out" for one in found)
        rivals = [said == "ruled out" for one in found for key, said in one.items() if key != name]
        share = f"{sum(rivals) / len(rivals):.0%}"
        return [name, *(firsts[other] or "" for other in names), wrongly, share]

    header = ["made by / ranked first", *names, "itself ruled out", "rivals ruled out"]
    print_table(header, map(row, names))


if __name__ == "__main__":
    main()
