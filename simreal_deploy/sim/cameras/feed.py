"""A simulated camera in time: its rate, its delay, its stamps, and its freezing."""

import collections
import math

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.robot.camera import FrameStamp, Pixels
from simreal_deploy.sim.cameras.renderer import FrameRenderer


class CameraFeed:
    """Call `expose` at each of the plant's ticks, and `deliver` whenever a frame is wanted.

    Frame k is exposed k / rate after the last `restart`, and arrives the world's `camera.delay`
    later. At 10 Hz with a delay of 30 ms, a policy that asks at 120 ms gets the frame of 0 ms, and
    at 140 ms that of 100 ms. A frame is rendered only when it is delivered.
    """

    def __init__(self, renderer: FrameRenderer, rate: float) -> None:
        """`rate` is in Hz, for a camera that states none."""
        self.renderer = renderer
        camera = renderer.camera
        plant = renderer.plant
        count = plant.batch.nsim
        self._interval = 1.0 / (camera.rate or rate)
        self._slack = plant.period / 2 + 1e-9
        self._delay = plant.draw["camera.delay"]
        self._freeze_time = plant.draw["camera.freeze_time"]
        self._memory = plant.draw.highest("camera.delay") + self._interval + plant.period
        self._past: collections.deque[tuple[float, Floats]] = collections.deque()
        self.frames: Pixels = np.repeat(camera.plain_frame()[None], count, axis=0)
        """(simulations, *shape) the newest that have arrived. `deliver` writes over them."""
        self._numbers = np.full(count, -1)
        self._exposed = np.full(count, -math.inf)
        self._origin = math.nan
        self._started = math.inf

    def restart(self, now: float) -> None:
        """Put the exposures in step with a policy that is first asked now, as in its training."""
        self._origin = now
        self._exposed[:] = -math.inf

    def start(self, now: float) -> None:
        """The policy has started. A world's `camera.freeze_time` counts from the first call."""
        self._started = min(self._started, now)

    def expose(self, now: float, snapshots: Floats) -> None:
        """Keep the plant's (simulations, size) snapshots of this time, in s."""
        past = self._past
        past.append((now, snapshots))
        while len(past) > 1 and past[1][0] <= now - self._memory:
            past.popleft()

    def deliver(self, now: float, ids: Indices | None = None) -> FrameStamp:
        """Bring `frames` up to date, for these simulations or all. Each field is (simulations,)."""
        if math.isnan(self._origin):
            self.restart(now)
        waited = now - self._origin - self._delay + self._slack
        due = self._origin + np.floor(waited / self._interval) * self._interval
        new = np.flatnonzero(due > self._exposed)
        times = np.array([time for time, _ in self._past])
        for index in (new if ids is None else np.intersect1d(new, ids)).tolist():
            frozen = due[index] - self._started > self._freeze_time[index] + self._slack
            self._exposed[index] = due[index]
            self._numbers[index] += 1
            number = int(self._numbers[index])
            if not (frozen and number):
                snapshot = self._past[int(np.abs(times - due[index]).argmin())][1][index]
                self.frames[index] = self.renderer.render(snapshot, index, number)
        ages = now - self._exposed
        return FrameStamp(self._numbers.copy(), np.where(ages > self._slack, ages, 0.0))
