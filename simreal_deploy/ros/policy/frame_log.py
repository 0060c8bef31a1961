"""Keeps the frames that a policy consumes in a ring, from which other processes take them."""

import time

from simreal_deploy.common.byte_ring import RingWriter
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.policy.images.record import FrameRecord, StoredFrame, image_channels
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.camera import FrameStamp
from simreal_deploy.robot.state import RobotState

RING_TIME = 120.0  # s of frames, about as long as the black box holds a humanoid's ticks
RING_BYTES = 128 << 20  # 4.8 s of 640 x 480 RGB at 30 Hz; a recorder looks every 0.25 s
MIN_TICKS = 4  # that the ring holds, however large the frames


class FrameLog:
    def __init__(self, policy: Policy, standby: str) -> None:
        """`standby` is the policy's name, unless it is the run's first."""
        self._images = policy.images
        self.channels = image_channels({n: each.spec for n, each in self._images.items()}, standby)
        tick = sum(channel.frame_bytes for channel in self.channels)
        size = max(min(RING_BYTES, int(tick * RING_TIME / policy.period)), MIN_TICKS * tick)
        self._ring = RingWriter(size) if size else None
        self.descriptor = self._ring.descriptor if self._ring else None
        self.records = dict.fromkeys(self._images, FrameRecord(0, 0.0, -1))
        """Of the last tick."""
        self._stamps: dict[str, dict[int, int]] = {name: {} for name in self._images}
        """By number, of the frames that the policy may yet consume."""

    def note(self, state: RobotState, stamp: int, tick: int) -> None:
        """After each step, with its state, that state's stamp, and its place in the episode."""
        for name, last in self.records.items():
            given = state.stamps.get(name) or FrameStamp(tick, 0.0)
            number = int(given.number)
            age = float(given.age)
            exposed = last.stamp
            if number != last.number or not tick:
                exposed = max(stamp - round(age * NANOSECONDS), last.stamp + 1)
                stamps = self._stamps[name]
                stamps.pop(number, None)
                stamps[number] = exposed
                if len(stamps) > self._images[name].most_kept:
                    del stamps[next(iter(stamps))]
            self.records[name] = FrameRecord(number, age, exposed)

    def store(self) -> list[StoredFrame]:
        """Copies the frames that the last step consumed, so call it once the command has gone."""
        if self._ring is None:
            return []
        return [
            StoredFrame(
                place,
                self._stamps[name][number],
                self._ring.write(pixels.ravel().data.cast("B")),
                time.monotonic_ns(),
            )
            for place, (name, frames) in enumerate(self._images.items())
            for number, pixels in frames.consumed
        ]
