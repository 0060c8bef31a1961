"""A link that delays, shuffles and loses messages. The receiver keeps the newest one."""

from collections.abc import Sequence

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.sim.draw import Draw, Seed, Stream


class Channel:
    """With a delay of two periods, what is sent at tick 5 is `held` after `send` at tick 7."""

    def __init__(self, name: str, draw: Draw, period: float, count: int, size: int) -> None:
        keys = [f"{name}_{part}" for part in ("delay", "jitter", "loss")]
        self._delay, self._jitter, self._loss = (draw[key] for key in keys)
        self._period = period
        self.ideal = not draw.states(*keys)
        """Each message arrives as it is sent."""
        self._stream = Stream(name, count, 2, normal=False) if draw.states(*keys[1:]) else None
        self._depth = round((draw.highest(keys[0]) + draw.highest(keys[1])) / period) + 2
        self._sent = np.zeros((self._depth, count, size))
        self._due = np.full((self._depth, count), -1)  # the newest message to arrive at each tick
        self._newest = np.full(count, -1)
        self._all = np.arange(count)
        self._tick = 0
        self._filled = np.zeros(count)  # the tick until which a reset's value keeps coming
        self.held: Floats = np.zeros((count, size))
        self.fresh: Flags = np.ones(count, bool)
        """Where a newer message came at the last `send`."""

    def reset(self, ids: Indices, seeds: Sequence[Seed] | None, held: Floats) -> None:
        """Put `held` in place of all that is under way."""
        self._filled[ids] = self._tick + np.rint(self._delay[ids] / self._period)
        self._due[:, ids] = -1
        self._newest[ids] = -1
        self.held[ids] = held
        self.fresh[ids] = True
        if self._stream and seeds is not None:
            self._stream.seed(ids, seeds)

    def send(self, messages: Floats) -> None:
        if self.ideal:
            self.held[...] = messages
            return
        tick = self._tick
        slot = self._tick % self._depth
        self._tick += 1
        self._sent[slot] = messages
        delay = self._delay
        kept = self._all
        if self._stream:
            late, lost = self._stream.next().T
            delay = delay + late * self._jitter
            kept = np.flatnonzero(lost >= self._loss)
        arrival = tick + (delay[kept] / self._period + 0.5 + 1e-9).astype(int)
        self._due[arrival % self._depth, kept] = tick
        self.fresh = self._due[slot] > self._newest
        arrived = np.flatnonzero(self.fresh)
        self._newest[arrived] = self._due[slot, arrived]
        self.held[arrived] = self._sent[self._newest[arrived] % self._depth, arrived]
        self.fresh |= tick < self._filled
