"""Pictures of a run whose length may not be known in advance."""

import numpy as np

from ..core import Array
from .base import Stage

Fields = dict[str, Array]

SURPLUS = 4
"""A run of unknown length holds up to this many times the snapshots that it will keep."""


class Snapshots:
    def __init__(self, count: int, length: int | None, power: int = 1) -> None:
        self._count = count
        self._length = length or count
        self._power = power if length else 1
        self._frames: dict[int, Fields] = {}

    def offer(self, stage: Stage) -> None:
        """Keep `stage` if the next snapshot is due."""
        due = self._length * (len(self._frames) + 1) ** self._power
        if not self._count or stage.step < due // self._count**self._power:
            return
        self._frames[stage.step] = stage.read().fields
        if len(self._frames) == SURPLUS * self._count:
            self._frames = dict(list(self._frames.items())[1::2])
            self._length *= 2

    def finish(self, step: int, fields: Fields) -> dict[int, Fields]:
        """The snapshots by step, ending with the final `fields`."""
        frames = list((self._frames | {step: fields}).items())
        chosen = np.arange(1, self._count + 1) * len(frames) / max(self._count, 1)
        return dict(frames[int(index) - 1] for index in np.ceil(chosen))
