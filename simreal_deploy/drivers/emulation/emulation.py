"""Starts an emulator, and reaches behind its wire."""

import subprocess
from typing import Any

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError
from simreal_deploy.common.link import Link
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.driver import Stage
from simreal_deploy.drivers.emulation.control_channel import Cue, Ready, Sight

START_TIMEOUT = 60.0  # s; a large model takes a while to load


class Emulation(Stage):
    """Only `look` and `close` wait for the emulator."""

    def __init__(self, config: DriverConfig) -> None:
        self._link, self.process = Link.spawn("simreal_deploy.drivers.emulation")
        self._link.send(config)
        try:
            ready = self._link.expect(Ready, START_TIMEOUT, "the emulator")
        except BaseException:
            self.close()
            raise
        self.settings: dict[str, Any] = ready.settings
        """The driver's, for reaching the emulator."""
        self._sight = ready.sight
        self._asked = False

    @property
    def truth(self) -> Floats:
        """A tick or two old."""
        if isinstance(news := self._link.receive(), Sight):
            self._sight = news
            self._asked = False
        self._ask()
        return self._sight.truth

    def look(self) -> Sight:
        """After all earlier calls have taken effect."""
        for _ in range(1 + self._asked):
            self._ask()
            self._sight = self._link.expect(Sight, START_TIMEOUT, "the emulator")
            self._asked = False
        return self._sight

    def check(self) -> None:
        if self._link.closed:
            raise DriverError("the emulator has ended")

    def lift(self, pose: Floats, hang: bool = False) -> None:
        self._link.send(Cue("lift", (pose, hang)))

    def lower(self, duration: float) -> None:
        self._link.send(Cue("lower", (duration,)))

    def release(self) -> None:
        self._link.send(Cue("release"))

    def place(self, pose: Floats, hanging: bool) -> None:
        self._link.send(Cue("place", (pose, hanging)))

    def winch(self, pose: Floats, down: bool) -> None:
        self._link.send(Cue("winch", (pose, down)))

    def pose(self, joint_pos: Floats) -> None:
        """Move the joints there by hand, and put the brakes on."""
        self._link.send(Cue("pose", (joint_pos,)))

    def suffer(self, **mishaps: object) -> None:
        """Change these of the `Mishaps`."""
        self._link.send(Cue("suffer", (mishaps,)))

    def close(self) -> None:
        self._link.send(Cue("end"))
        self._link.close()
        try:
            self.process.wait(3.0)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _ask(self) -> None:
        if not self._asked:
            self._asked = True
            self._link.send(Cue("look"))
