"""Welch's t for contrasts between sets of images, from one pass through the responses."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..core import Array, Measure, Responses
from .centering import CenteredReader, Moments, Run
from .reliability import FOLDS, FoldAgreement, deal_folds


@dataclass(frozen=True, eq=False)
class Selectivity:
    """(contrasts, units) arrays, NaN for a unit that is masked or constant."""

    t: Array
    p: Array
    """Two-sided."""
    noise: Array
    """Half the difference between the maps from two halves of the images: as large as t's error."""
    reliability: list[Measure]
    """Split-half, for each contrast."""
    moments: Moments


def welch_t(
    responses: Responses, sides: Array, *, seed: int | np.random.Generator = 0
) -> Selectivity:
    """`sides` is (contrasts, stimuli): 1 for an image, -1 for one that it is set against, else 0.

    Missing responses are left out. The seed only deals the images into folds.
    """
    # Images that every contrast treats alike are summed together, within each fold.
    kind = np.unique(sides, axis=1, return_inverse=True)[1].ravel()
    fold = deal_folds(sides, kind, np.random.default_rng(seed))
    _, first, group = np.unique(FOLDS * kind + fold, return_index=True, return_inverse=True)
    members = [np.flatnonzero(group == number) for number in range(first.size)]
    on, off = ((sides[:, first] == side).astype(float) for side in (1, -1))
    in_fold = fold[first] == np.unique(fold)[:, None]
    agreement = FoldAgreement((on @ in_fold.T > 0) & (off @ in_fold.T > 0))

    t, p, noise = np.empty((3, len(sides), responses.sheet.size), np.float32)
    reader = CenteredReader(responses)
    for run in reader:
        sums = np.stack([_sums(run, rows) for rows in members], axis=1)
        difference, error, freedom = _welch(on, off, sums, reader.moments.deviation[run.units])
        t[:, run.units] = difference / error
        p[:, run.units] = 2 * special.stdtr(freedom, -np.abs(difference / error))
        by_fold = [_means(on * one, sums) - _means(off * one, sums) for one in in_fold]
        noise[:, run.units] = agreement.add(np.stack(by_fold, axis=1) / error[:, None])
    return Selectivity(t, p, noise, agreement.reliabilities(), reader.moments)


def _sums(run: Run, rows: Array) -> Array:
    """The count, the sum and the sum of squares of each unit's known responses."""
    values = run.values[rows].astype(float)
    count = np.full(values.shape[1], len(rows))
    if run.missing is not None:
        values[run.missing[rows]] = 0
        count -= run.missing[rows].sum(axis=0)
    return np.array([count, np.ones(len(rows)) @ values, np.einsum("su,su->u", values, values)])


def _means(side: Array, sums: Array) -> Array:
    used = np.flatnonzero(side.any(axis=0))
    count, total = side[:, used] @ sums[:2, used]
    means: Array = total / np.where(count > 0, count, np.nan)
    return means


def _welch(on: Array, off: Array, sums: Array, deviation: Array) -> tuple[Array, Array, Array]:
    """The difference of the means, its standard error and its degrees of freedom."""
    means, errors, freedoms = [], [], []
    # Responses with no noise at all get a very large t, and not an infinite one.
    least = np.where(deviation > 0, 1e-12 * deviation**2, np.nan)
    for side in (on, off):
        count, total, squares = side @ sums
        count[count < 2] = np.nan
        means.append(total / count)
        errors.append(np.maximum(squares - total * means[-1], least) / (count - 1) / count)
        freedoms.append(count - 1)
    error = errors[0] + errors[1]
    freedom = 1 / ((errors[0] / error) ** 2 / freedoms[0] + (errors[1] / error) ** 2 / freedoms[1])
    return means[0] - means[1], np.sqrt(error), freedom


def discoveries(p: Array, rate: float) -> Array:
    """Where Benjamini and Hochberg's procedure rejects the null. NaN counts as not tested."""
    ranked = np.sort(p[np.isfinite(p)])
    passed = ranked[ranked <= rate * np.arange(1, ranked.size + 1) / max(ranked.size, 1)]
    found: Array = p <= (passed[-1] if passed.size else -1)
    return found
