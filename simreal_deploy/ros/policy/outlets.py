"""Hands a policy's answers to whoever wants them: recorders on this host, and the bridge."""

import contextlib
import time

from simreal_deploy.common.link import Link
from simreal_deploy.policy.images.record import StoredFrame
from simreal_deploy.robot.command import COMMAND_ROWS, KP
from simreal_deploy.servo.payloads import Answer, TickLayout

MAX_RECORDERS = 8
BACKLOG = 5000  # answers and frames' positions that wait for a recorder
EARLY_TICKS = 500  # of an episode, which a recorder that connects within them still gets
EARLY_TIME = (
    0.5  # s of an episode in which the bridge gets every answer, and so looks for listeners
)


class Outlets:
    def __init__(self, address: str, layout: TickLayout, bridge: Link, ring: int | None) -> None:
        """`ring` is the descriptor of the policy's frames, if it has any."""
        self._ring = ring
        self.listener = Link.listen(address)
        self._layout = layout
        self._bridge = bridge
        self._recorders: list[Link] = []
        self._early: list[Answer | StoredFrame] | None = []
        self._ticks = 0
        self._last_frames: dict[int, StoredFrame] = {}
        """By image. A view that opens after a halt shows them."""
        self._gains = b""
        self._began = 0.0
        self.subscribed = True
        """Some topic of the answers has a subscriber, as the bridge last said."""

    @property
    def dropped(self) -> int:
        return sum(link.dropped for link in (self._bridge, *self._recorders))

    def accept(self) -> None:
        with contextlib.suppress(OSError):
            link = Link.accept(self.listener, BACKLOG)
            if link and len(self._recorders) >= MAX_RECORDERS:
                link.close()
            elif link:
                link.send(self._layout, descriptor=self._ring)
                early = self._early or []
                earlier = [frame for frame in self._last_frames.values() if frame not in early]
                for message in (*earlier, *early):
                    link.send(message)
                self._recorders.append(link)

    def send(self, answer: Answer, *, needed: bool) -> None:
        """`needed`: the robot itself waits for it on joint_command."""
        if answer.fresh:
            self._early = []
            self._ticks = 0
            self._began = time.monotonic()
        if self._early is not None:
            self._early.append(answer)
            self._ticks += 1
            self._early = self._early if self._ticks < EARLY_TICKS else None
        for link in self._recorders:
            link.send(answer, droppable=True)
        gains = answer.command[len(answer.command) // len(COMMAND_ROWS) * KP :]
        latched = gains != self._gains
        self._gains = gains
        if needed or latched or self._bridge_listens():
            self._bridge.send(answer, droppable=True)

    def send_frame(self, frame: StoredFrame) -> None:
        """After the answer of the tick that consumed it."""
        self._last_frames[frame.image] = frame
        if self._early is not None:
            self._early.append(frame)
        for link in self._recorders:
            link.send(frame, droppable=True)
        if self._bridge_listens():
            self._bridge.send(frame, droppable=True)

    def _bridge_listens(self) -> bool:
        return self.subscribed or time.monotonic() < self._began + EARLY_TIME

    def flush(self) -> bool:
        """Send what has had to wait. Tells whether some still does."""
        waiting = [link for link in (self._bridge, *self._recorders) if link.backed_up]
        for link in waiting:
            link.flush()
        return any(link.backed_up for link in waiting)

    def forget_departed(self) -> None:
        for link in [each for each in self._recorders if each.hung_up]:
            self._recorders.remove(link)
            link.close()

    def drain(self, timeout: float) -> None:
        for link in self._recorders:
            link.drain(timeout)
