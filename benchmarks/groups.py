"""How often `compare --versus` finds a difference that is not there, and one that is.

python benchmarks/groups.py [PART ...] [--seed N]

Drawn values go to the test itself, three independent measures at a time, as for an orientation
map. Analyzed maps go through `compare_groups`, in random splits of one pool.
"""

import argparse
import secrets
from collections.abc import Iterator
from itertools import product

import numpy as np
from harness import print_table
from planted_categories import planted_responses, random_ellipses
from scipy import stats

from cortexmap import Sheet, analyze_it, analyze_v1, compare_groups, simulate
from cortexmap.analysis.comparison.groups.rows import PRIMARY
from cortexmap.measures.two_samples import ALPHA, Difference, Scale

TESTS, RUNS, SPLITS, POOL = 3, 10_000, 150, 60
SIZES = (2, 3, 4, 5, 6, 8, 10, 15, 20, 30)
SHOWN = (2, 2), (2, 10), (3, 3), (3, 10), (5, 5), (6, 6), (5, 20), (10, 10), (30, 30)

NORMAL = stats.norm()
FAMILIES = {
    "normal": (NORMAL, NORMAL),
    "spreads 1 : 2": (NORMAL, stats.norm(0, 2)),
    "spreads 1 : 4": (NORMAL, stats.norm(0, 4)),
    "spreads 1 : 20": (NORMAL, stats.norm(0, 20)),
    "heavy tails (t, 3)": (stats.t(3),) * 2,
    "skewed (exponential)": (stats.expon(),) * 2,
    "very skewed (lognormal, σ = 1)": (stats.lognorm(1),) * 2,
    "counts (Poisson, 1)": (stats.poisson(1),) * 2,
    "lognormal, σ = 0.5, spreads 1 : 3": (
        stats.lognorm(0.5, loc=2 * np.exp(0.125)),
        stats.lognorm(0.5, scale=3),
    ),
    "the same, with no bound known": (
        stats.lognorm(0.5, loc=-np.exp(0.125)),
        stats.lognorm(0.5, loc=-3 * np.exp(0.125), scale=3),
    ),
    "exponential, spreads 1 : 3": (stats.expon(2), stats.expon(0, 3)),
    "gamma, shapes 36 and 4": (stats.gamma(36, scale=1 / 36), stats.gamma(4, scale=1 / 4)),
    "counts, spreads 1 : 2": (stats.poisson(3), stats.nbinom(1, 1 / 4)),
}


def found(first, second, test=Difference.unpaired):
    """The share of runs in which any of the measures differs."""
    least = 0 if min(first.min(), second.min()) >= 0 else -np.inf
    difference = test(first, second, Scale(first.dtype.kind == "i", least))
    return np.mean(difference.excludes_zero(ALPHA / TESTS).any(axis=1))


def false_rates(rng) -> Iterator[list]:
    for name, families in FAMILIES.items():
        a, b = (one.rvs((RUNS, TESTS, max(SIZES)), random_state=rng) for one in families)
        rates = {(n, m): found(a[..., :n], b[..., :m]) for n, m in product(SIZES, SIZES)}
        worst = max(rates, key=rates.get)
        pairs = max(found(a[..., :n], b[..., :n], Difference.paired) for n in SIZES)
        shown = (max(rates[n, m], rates[m, n]) for n, m in SHOWN)
        worst_rate = f"{rates[worst]:.1%} ({worst[0]} v {worst[1]})"
        yield [name, *(f"{rate:.1%}" for rate in shown), worst_rate, f"{pairs:.1%}"]


def power(rng) -> Iterator[list]:
    """The difference, in standard deviations, that is found four times in five."""
    a, b = rng.standard_normal((2, RUNS, max(SIZES)))

    def needed(difference, alpha):
        return f"{np.quantile(-difference.interval(alpha)[0], 0.8):.1f}"

    def welch(n, m):
        errors = a[:, :n].var(axis=1, ddof=1) / n, b[:, :m].var(axis=1, ddof=1) / m
        test = stats.ttest_ind(b[:, :m], a[:, :n], axis=1, equal_var=False)
        return Difference(test.statistic * np.sqrt(sum(errors)), (((sum(errors), test.df),),))

    for name, test, tests in (
        ("3 measures", lambda n, m: Difference.unpaired(a[:, :n], b[:, :m]), TESTS),
        ("1 measure", lambda n, m: Difference.unpaired(a[:, :n], b[:, :m]), 1),
        ("1 measure, by Welch's test", welch, 1),
    ):
        yield [name, *(needed(test(n, m), ALPHA / tests) for n, m in SHOWN)]
    changes = {
        n: Difference.paired(a[:, :n] / 2**0.5, b[:, :n] / 2**0.5) for n, m in SHOWN if n == m
    }
    cells = (needed(changes[n], ALPHA / TESTS) if n == m else "" for n, m in SHOWN)
    yield ["3 measures, paired", *cells]


def analyzed(rng) -> Iterator[list]:
    sheet = Sheet.grid((32, 32))
    seeds = rng.integers(10**6, size=POOL).tolist()

    def rings(spacing):
        return [
            analyze_v1(simulate("ring", size=80, spacing=spacing, seed=s + round(spacing)))
            for s in seeds
        ]

    near, far = rings(16), rings(17.6)
    planted = (planted_responses(sheet, random_ellipses(sheet, rng), rng, images=20) for _ in seeds)
    patches = [analyze_it(one) for one in planted]
    for name, first, second in (
        ("ring maps", near, near),
        ("sheets with patches", patches, patches),
        ("ring maps, spacing + 10%", near, far),
    ):
        rates = []
        for n, m in SHOWN:
            hits = []
            for _ in range(SPLITS):
                order = rng.permutation(POOL)
                groups = [first[i] for i in order[:n]], [second[i] for i in order[n : n + m]]
                result = compare_groups(*groups, measures=PRIMARY[first[0].kind])
                hits.append((result.tables["differences"]["p"] < ALPHA).any())
            rates.append(f"{np.mean(hits):.1%}")
        yield [name, *rates]


def main() -> None:
    sizes = [f"{n} v {m}" for n, m in SHOWN]
    parts = {
        "false": (
            ["no difference", *sizes, "worst of 100 pairs of sizes", "worst paired"],
            false_rates,
        ),
        "power": (["tested", *sizes], power),
        "maps": (["analyzed", *sizes], analyzed),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    print(f"Seed {options.seed}\n")
    for part in options.parts:
        header, rows = parts[part]
        print_table(header, rows(np.random.default_rng(options.seed)))


if __name__ == "__main__":
    main()
