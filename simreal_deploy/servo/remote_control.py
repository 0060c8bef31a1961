"""The robot's own remote. Its buttons act in this process, so its stop needs no other."""

import math
from collections.abc import Callable

from simreal_deploy.common.link import Link
from simreal_deploy.drivers.driver import Remote
from simreal_deploy.servo import messages
from simreal_deploy.teleop.pad import Pad

STICKS_PERIOD = 0.05  # s


class RemoteControl:
    def __init__(self, link: Link, serve: Callable[[messages.Request], None]) -> None:
        self._link = link
        self._serve = serve
        self.pad: Pad | None = None
        """While the remote is connected."""
        self._sent = -math.inf

    def update(self, now: float, remote: Remote | None) -> None:
        if remote is None:
            if self.pad:
                self.pad = None
                self._link.send(messages.Sticks(None))
            return
        self.pad = self.pad or Pad()
        request, deflection = self.pad.read(now, remote)
        if request:
            self._serve(messages.Request(0, request, "remote"))
        if now - self._sent >= STICKS_PERIOD:
            self._sent = now
            self._link.send(messages.Sticks(deflection), droppable=True)
