"""How frames reach a policy's process: pixels through a ring, and word of them over a link."""

import contextlib
import os
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from simreal_deploy.common.byte_ring import RingWriter
from simreal_deploy.common.errors import SimrealError
from simreal_deploy.common.link import Link
from simreal_deploy.common.signals import Ending
from simreal_deploy.imaging.fit import within_range
from simreal_deploy.imaging.flaws import Flaw, find_flaw
from simreal_deploy.robot.camera import Pixels
from simreal_deploy.ros.cameras.sources import CameraSource

RING_FRAMES = 8  # of each camera; only the newest is read
SETUP_TIMEOUT = 10.0  # s

Order = TypeVar("Order")


class Setup(NamedTuple):
    """The policy's first message."""

    sources: list[CameraSource]
    namespace: str
    period: float
    """s of the policy's tick."""
    lockstep: bool


class Expose(NamedTuple):
    """In lockstep, asks for each simulated camera's newest frame, and then for an `Exposed`."""

    fresh: bool
    """An episode begins."""


class Started(NamedTuple):
    """The policy has taken control."""


class Ready(NamedTuple):
    """The first message to the policy. It brings the ring."""


class Arrived(NamedTuple):
    name: str
    position: int
    """In the ring."""
    exposed: float
    """s on the monotonic clock; in lockstep, of the simulation."""


class Rejected(NamedTuple):
    name: str
    flaw: Flaw
    exposed: float | None = None
    """Unset: no frame has come, for this reason."""


class Exposed(NamedTuple):
    now: float
    """s of the simulation."""


class FrameSender:
    def __init__(self, link: Link, sources: list[CameraSource]) -> None:
        self._link = link
        self._ring = RingWriter(RING_FRAMES * sum(each.spec.camera.frame_bytes for each in sources))
        self._kept = {each.name: each.spec.kept_region() for each in sources}

    def ready(self) -> None:
        self._link.send(Ready(), descriptor=self._ring.descriptor)

    def send(self, source: CameraSource, frame: Pixels, exposed: float) -> None:
        if flaw := find_flaw(frame[self._kept[source.name]]):
            self.reject(source, flaw, exposed)
            return
        pixels = within_range(frame, source.spec.camera)
        position = self._ring.write(pixels.ravel().data.cast("B"))
        self.tell(Arrived(source.name, position, exposed))

    def reject(self, source: CameraSource, flaw: Flaw, exposed: float | None = None) -> None:
        self.tell(Rejected(source.name, flaw, exposed))

    def tell(self, message: object) -> None:
        self._link.send(message, droppable=True)


def serve(work: Callable[[Link, Order], None], kind: type[Order]) -> int:
    """The `main` of a sensor's process. It ends when the policy closes its link, or dies."""
    with contextlib.suppress(OSError):  # images must never take a real-time priority over
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    Ending.on_signals()  # the policy needs its images while it stops the robot
    link = Link.inherited()
    try:
        if isinstance(setup := link.receive(SETUP_TIMEOUT), kind):
            work(link, setup)
    except SimrealError as error:
        link.send(error)
        return error.status
    return 0
