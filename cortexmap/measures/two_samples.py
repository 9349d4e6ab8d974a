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
class Difference:
    """Second less first. Samples lie along the last axis, and need two or more values each."""

    value: Any
    accounts: tuple[tuple[tuple[Any, int], ...], ...]
    """Each is a sum of squared standard errors, with their degrees of freedom."""

    @classmethod
    def unpaired(cls, first: Array, second: Array, *, least_variance: float = 0) -> Self:
        """Two accounts of the error, of which the larger counts.

        Each sample's own error under its own Student's t holds for any two normal spreads, where
        Welch's shared degrees of freedom fail in a small sample. The pooled error holds for
        skewed values, whose small samples often look much too tight.
        """
        n, m = first.shape[-1], second.shape[-1]
        a, b = (np.maximum(one.var(axis=-1, ddof=1), least_variance) for one in (first, second))
        pooled = ((n - 1) * a + (m - 1) * b) / (n + m - 2) * (1 / n + 1 / m)
        apart = (a / n, n - 1), (b / m, m - 1)
        return cls(second.mean(axis=-1) - first.mean(axis=-1), (apart, ((pooled, n + m - 2),)))

    @classmethod
    def paired(cls, first: Array, second: Array, *, least_variance: float = 0) -> Self:
        """Student's paired t."""
        changes, n = second - first, first.shape[-1]
        variance = np.maximum(changes.var(axis=-1, ddof=1), 2 * least_variance)
        return cls(changes.mean(axis=-1), (((variance / n, n - 1),),))

    def margin(self, alpha: Any = ALPHA) -> Any:
        """Half the width of the interval that misses the truth with this probability at most."""
        squares = [
            sum(special.stdtrit(freedom, alpha / 2) ** 2 * error for error, freedom in account)
            for account in self.accounts
        ]
        return np.sqrt(np.max(squares, axis=0))

    def p(self, tests: int = 1) -> Any:
        """Two-sided, with Bonferroni's correction: below α just if ``margin(α / tests)`` is met."""
        low, high = np.log(np.array(LEAST_P / tests)), np.zeros(())
        for _ in range(40):
            middle = (low + high) / 2
            met = np.abs(self.value) > self.margin(np.exp(middle))
            low, high = np.where(met, low, middle), np.where(met, middle, high)
        return np.minimum(tests * np.exp(high), 1)
