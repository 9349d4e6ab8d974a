"""Whether a sheet tells opposite directions of motion apart at all, by swapping their trials.

A trial's gain scales its whole orientation map, which leaves noise that looks like a direction map.
No test over units or areas can tell it from one, but exchanging whole trials can.
"""

import numpy as np

from ...core import Sheet
from ..grid.units import positions_of
from ..moments import UnitChunk
from ..repeats import rows_of_each, sum_by
from ..resampling import spatial_blocks
from .design import Design

ALPHA = 0.01
SWAPS = 499
MIN_REPEATED_PAIRS = 8
"""Beyond one pair for each axis. With fewer, a real map could tie with over `ALPHA` of swaps."""
BLOCKS_ACROSS = (1, 4, 12)
"""Each block's mean is taken out, at several sizes, so that slow noise hides no map."""
_HELD_VALUES, _MOST_PAIRS = 500_000, 2000


class Opposites:
    """For a sample of units, each trial less one of the opposite direction."""

    def __init__(self, design: Design, sheet: Sheet) -> None:
        self._sheet, pairs = sheet, []
        shown = np.flatnonzero(np.isfinite(design.direction))
        _, axis = np.unique(design.axis[shown], return_inverse=True)
        for rows in (shown[one] for one in rows_of_each(axis)):
            turned = np.cos(np.radians(design.direction[rows] - design.direction[rows[0]])) < 0
            pairs += list(zip(rows[~turned], rows[turned], strict=False))
        pairs = pairs[:: len(pairs) // _MOST_PAIRS + 1]
        self._first, self._second = np.array(pairs, np.intp).reshape(-1, 2).T
        self._phase = np.radians(design.direction[self._first])
        self._enough = len(pairs) - np.unique(design.axis[self._first]).size >= MIN_REPEATED_PAIRS
        units = np.flatnonzero(sheet.mask)
        count = min(units.size, max(_HELD_VALUES // max(len(pairs), 1), 100))
        self._units = np.sort(np.random.default_rng(0).choice(units, count, replace=False))
        self._differences = np.zeros((count, len(pairs)), np.float32)

    def read(self, run: UnitChunk) -> None:
        start, stop = np.searchsorted(self._units, [run.units.start, run.units.stop])
        columns = self._units[start:stop] - run.units.start
        values = run.values[:, columns]
        if run.missing is not None:
            values[run.missing[:, columns]] = np.nan
        self._differences[start:stop] = np.nan_to_num(values[self._first] - values[self._second]).T

    def p(self) -> float | None:
        """The chance of vector sums this large if no unit has a direction; None for few repeats."""
        if not self._enough:
            return None
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (SWAPS + 1, self._phase.size))
        signs[0] = 1
        weights = np.vstack([signs * np.cos(self._phase), signs * np.sin(self._phase)]).T
        differences, scores = self._differences.astype(float), []
        places = np.asarray(positions_of(self._sheet, self._units))
        versions = [differences]
        for across in BLOCKS_ACROSS:
            blocks = spatial_blocks(places, float(np.ptp(places, axis=1).max() or 1) / across)
            means = sum_by(blocks, differences) / np.bincount(blocks)[:, None]
            versions.append(differences - means[blocks])
        for left in versions:
            left = left / (np.linalg.norm(left, axis=1, keepdims=True) + 1e-100)
            # Either order gives the same sums of squares, and the smaller product comes first.
            short = np.linalg.qr(left, mode="r") if len(left) > left.shape[1] else left
            power = np.square(short @ weights).sum(axis=0).reshape(2, -1).sum(axis=0)
            scores.append((power - power.mean()) / (power.std() + 1e-9))
        best = np.max(scores, axis=0)
        return float(np.mean(best >= best[0] - 1e-6))
