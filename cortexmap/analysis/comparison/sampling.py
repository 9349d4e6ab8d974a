"""The statistics of windows: the subject's, and an ensemble's as grown and as if measured."""

import hashlib
import zlib
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from ...core import Array, FeatureMap, strength_names
from ...measures.geometry.pattern import Pattern
from ..v1.signature import Statistic
from .ensemble import Ensemble
from .frame import Frame

STATES = ("as grown", "as measured")
_KEPT = 256
_kept: dict[Hashable, "Samples"] = {}
"""The latest samples, under a digest of all that they depend on, so that none can go stale."""


@dataclass(frozen=True, eq=False)
class Samples:
    values: Array
    """(state, window, statistic), NaN where undefined. Window i is of member i, counted round."""
    examples: list[FeatureMap]
    """One window for each of `STATES`."""


def measure(windows: Sequence[FeatureMap], statistics: Sequence[Statistic]) -> Array:
    """(window, statistic). Only a statistic that asks for a selectivity is weighted by it."""
    strengths, rows = set(strength_names()), []
    for window in windows:
        whole = Pattern(window)
        bare = whole.unweighted()
        rows.append(
            [one.measure(whole if strengths & {*one.fields} else bare) for one in statistics]
        )
    return np.array(rows)


def sample(
    ensemble: Ensemble,
    frame: Frame,
    like: Sequence[FeatureMap],
    statistics: Sequence[Statistic],
    seed: int,
) -> Samples:
    """Of windows with the fields and gaps of those `like`. A like subject reuses them."""
    members = tuple(member.digest for member in ensemble.members)
    key = ensemble.name, members, frame, _gaps(like), tuple(statistics), seed
    samples = _kept.pop(key, None)
    if samples is None:
        rng = np.random.default_rng([seed, zlib.crc32(ensemble.name.encode())])
        states = [frame.ensemble_windows(ensemble, like, rng, flawed=one) for one in (False, True)]
        values = np.array([measure(windows, statistics) for windows in states])
        samples = Samples(values, [windows[0] for windows in states])
    _kept[key] = samples
    if len(_kept) > _KEPT:
        _kept.pop(next(iter(_kept)), None)
    return samples


def _gaps(windows: Collection[FeatureMap]) -> Hashable:
    """Whole windows are alike however many there are."""
    gaps = [[(name, np.isnan(one)) for name, one in each.fields.items()] for each in windows]
    digests = [
        tuple((name, hashlib.sha256(gap.tobytes()).digest()) for name, gap in each) for each in gaps
    ]
    return tuple(digests[:1] if len(set(digests)) == 1 else digests)
