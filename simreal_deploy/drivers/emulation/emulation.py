"""Starts an emulator, and controls it through its control channel."""

import os
import subprocess
import weakref
from typing import Any

import numpy as np

from simreal_deploy.common import shared_memory
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError
from simreal_deploy.common.link import Link
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.driver import Remote, Stage
from simreal_deploy.drivers.emulation.control_channel import (
    ControlRequest,
    Ready,
    Snapshot,
    SnapshotRing,
)

START_TIMEOUT = 60.0  # s; a large model takes a while to load


class Emulation(Stage):
    """Only `look` and `close` wait for the emulator."""

    def __init__(self, config: DriverConfig) -> None:
        self._link, self.process = Link.spawn("simreal_deploy.drivers.emulation")
        self._link.send(config)
        try:
            ready = self._link.expect(Ready, START_TIMEOUT, "the emulator")
            self._truth = np.frombuffer(shared_memory.attach(self._link.descriptor))
            self._link.expect(SnapshotRing, START_TIMEOUT, "the emulator")
        except BaseException:
            self.close()
            raise
        self.settings: dict[str, Any] = ready.settings
        """The driver settings that reach the emulator."""
        self._ring = self._link.descriptor
        weakref.finalize(self, os.close, self._ring)

    @property
    def truth(self) -> Floats:
        """As of the emulator's last step, or in part of the one before."""
        return self._truth.copy()

    def look(self) -> Snapshot:
        """A snapshot from after all earlier calls have taken effect."""
        self._link.send(ControlRequest("look"))
        return self._link.expect(Snapshot, START_TIMEOUT, "the emulator")

    def share_snapshots(self) -> int:
        """The descriptor of a ring, which the emulator fills from now on."""
        self._link.send(ControlRequest("share_snapshots"))
        return self._ring

    def check(self) -> None:
        if self._link.hung_up:
            raise DriverError("the emulator has ended")

    def lift(self, pose: Floats, hang: bool = False) -> None:
        self._link.send(ControlRequest("lift", (pose, hang)))

    def lower(self, duration: float) -> None:
        self._link.send(ControlRequest("lower", (duration,)))

    def release(self) -> None:
        self._link.send(ControlRequest("release"))

    def place(self, pose: Floats, hanging: bool) -> None:
        self._link.send(ControlRequest("place", (pose, hanging)))

    def winch(self, pose: Floats, down: bool) -> None:
        self._link.send(ControlRequest("winch", (pose, down)))

    def pose(self, joint_pos: Floats) -> None:
        """Move the joints there by hand, and put the brakes on."""
        self._link.send(ControlRequest("pose", (joint_pos,)))

    def press(self, remote: Remote | None) -> None:
        """Hold the robot's own remote so, until the next call. None switches it off."""
        self._link.send(ControlRequest("press", (remote,)))

    def start_mishaps(self) -> None:
        """The policy has started. Planned mishaps are timed from the first call."""
        self._link.send(ControlRequest("start_mishaps"))

    def suffer(self, **mishaps: object) -> None:
        """Inject these `Mishaps`, and keep the others."""
        self._link.send(ControlRequest("inject", (mishaps,)))

    def close(self) -> None:
        self._link.send(ControlRequest("end"))
        self._link.close()
        try:
            self.process.wait(3.0)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
