"""The commands of an episode, and when each is given."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats


class Schedule(NamedTuple):
    """Each command holds for a stretch of the episode."""

    starts: Floats
    """(stretches,) s after the policy's start, beginning with 0."""
    commands: Floats
    """(stretches, columns)."""

    @classmethod
    def held(cls, command: Floats) -> "Schedule":
        return cls(np.zeros(1), command[None])

    def lengths(self, ticks: int, period: float) -> list[int]:
        """The ticks of each stretch, in an episode of so many."""
        starts = np.round(self.starts / period).astype(int)
        lengths: list[int] = np.diff([*starts[starts < ticks], ticks]).tolist()
        return lengths
