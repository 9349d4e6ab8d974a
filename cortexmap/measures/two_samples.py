"""The difference between the means of two small samples, with an interval and a p that agree."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from ..core import Array
from ..core.stats import LEAST_P

ALPHA = 0.05
ROUNDING_VARIANCE = 1 / 12
"""The least that a count is taken to vary, so that a few equal counts are no certainty."""


@dataclass(frozen=True)
class Scale:
    """What is known of a measure before its values are seen."""

    is_count: bool = False
    least: float = -np.inf
    most: float = np.inf


ANY_NUMBER = Scale()


@dataclass(frozen=True)
class Difference:
    """Second less first. Samples lie along the last axis, and need two or more values each."""

    value: Any
    accounts: tuple[tuple[tuple[Any, Any], ...], ...]
    """Each is a sum of squared standard errors, with their degrees of freedom."""
    skews: tuple[Any, ...] = (0,)
    """What the skewness of `value` may be."""
    step: float = 0
    """Between the values that the difference can take, if that matters."""

    @classmethod
    def unpaired(cls, first: Array, second: Array, scale: Scale = ANY_NUMBER) -> Self:
        """Two accounts of the error, of which the larger counts.

        Each sample's own error under its own Student's t holds for any two normal spreads, where
        Welch's shared degrees of freedom fail in a small sample. The pooled error holds for
        skewed values, whose small samples often look much too tight.
        """
        n, m = first.shape[-1], second.shape[-1]
        least = ROUNDING_VARIANCE * scale.is_count
        a, b = (np.maximum(one.var(axis=-1, ddof=1), least) for one in (first, second))
        pooled = ((n - 1) * a + (m - 1) * b) / (n + m - 2) * (1 / n + 1 / m)
        accounts = ((a / n, n - 1), (b / m, m - 1)), ((pooled, n + m - 2),)
        value = second.mean(axis=-1) - first.mean(axis=-1)
        return cls(value, accounts, _skews(first, second, scale))

    @classmethod
    def paired(cls, first: Array, second: Array, scale: Scale = ANY_NUMBER) -> Self:
        """Student's paired t, with a correction for continuity if the values are counts."""
        changes, n = second - first, first.shape[-1]
        variance = np.maximum(changes.var(axis=-1, ddof=1), 2 * ROUNDING_VARIANCE * scale.is_count)
        accounts, skews = (((variance / n, n - 1),),), _skews(first, second, scale)
        return cls(changes.mean(axis=-1), accounts, skews, scale.is_count / n)

    def margin(self, alpha: Any = ALPHA) -> Any:
        """Half the width of the `interval` if nothing is skewed."""
        squares = [
            sum(special.stdtrit(freedom, alpha / 2) ** 2 * error for error, freedom in account)
            for account in self.accounts
        ]
        return np.sqrt(np.max(squares, axis=0))

    def interval(self, alpha: Any = ALPHA) -> tuple[Any, Any]:
        """It misses the truth with this probability.

        A sample that lacks its rare large values has too small a mean and too small a spread. So
        the end toward a long tail moves out, by the first term of Cornish and Fisher's series.
        """
        z = -special.ndtri(alpha / 2)
        margin, stretch = self.margin(alpha), (2 * z**2 + 1) / (6 * z)
        down, up = (
            margin * (1 + stretch * np.max(sign * np.array(self.skews), axis=0, initial=0))
            for sign in (-1, 1)
        )
        return self.value - down - self.step / 2, self.value + up + self.step / 2

    def excludes_zero(self, alpha: Any = ALPHA) -> Any:
        low, high = self.interval(alpha)
        return (low > 0) | (high < 0)

    def p(self, tests: int = 1) -> Any:
        """Two-sided, with Bonferroni's correction: below α just if ``excludes_zero(α / tests)``."""
        low, high = np.log(np.array(LEAST_P / tests)), np.zeros(())
        for _ in range(40):
            middle = (low + high) / 2
            met = self.excludes_zero(np.exp(middle))
            low, high = np.where(met, low, middle), np.where(met, middle, high)
        return np.minimum(tests * np.exp(high), 1)


def _skews(first: Array, second: Array, scale: Scale) -> tuple[Any, ...]:
    """Of the difference of two means. It is 0 for samples of one size, spread and shape.

    Small samples hide their skew. So the skewness that both show together is taken a standard
    error to either side, and beside it stands that of lognormal values as near to a bound.
    """
    samples = first, second
    sizes = [one.shape[-1] for one in samples]
    means = [one.mean(axis=-1) for one in samples]
    spreads = [one.std(axis=-1, ddof=1) for one in samples]
    scores = (
        _ratio(one - mean[..., None], spread[..., None])
        for one, mean, spread in zip(samples, means, spreads, strict=True)
    )
    cubes = (np.sum(z * z * z, axis=-1) * n / (n - 1) for z, n in zip(scores, sizes, strict=True))
    # The mean of the two adjusted skewnesses, each weighted by its sample's size less 2.
    shown = sum(cubes) / max(sum(sizes) - 4, 1)
    error = np.sqrt(6 / sum(sizes))
    shapes = [[shown - error] * 2, [shown + error] * 2]
    for bound in filter(np.isfinite, (scale.least, scale.most)):
        nearness = (_ratio(*one) for one in zip(spreads, np.subtract(means, bound), strict=True))
        shapes.append([3 * one + one**3 for one in nearness])
    errors = [spread / np.sqrt(n) for spread, n in zip(spreads, sizes, strict=True)]
    a, b = (
        _ratio(error, np.hypot(*errors)) ** 3 / np.sqrt(n)
        for error, n in zip(errors, sizes, strict=True)
    )
    return tuple(other * b - one * a for one, other in shapes)


def _ratio(above: Any, below: Any) -> Any:
    return above / np.where(below, below, np.inf)
