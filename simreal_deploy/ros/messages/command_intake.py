"""Joins the policy's targets with their gains, so that the two take effect together."""

import collections
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.stamps import GAINS_PREFIX, stamp_of
from simreal_deploy.ros.messages.template import STAMP_END, stamp_in
from simreal_deploy.servo.messages import PolicyCommand


class CommandIntake:
    """A command's frame_id names its gains by their stamp. Without one, it takes the newest."""

    def __init__(self, joint_names: Sequence[str], send: Callable[[PolicyCommand], None]) -> None:
        self._names = list(joint_names)
        self._send = send
        self._gains: collections.deque[tuple[str, Floats]] = collections.deque(maxlen=8)
        self._waiting: Any = None
        self._known: tuple[list[bytes], bytes] | None = None
        """The last command's bytes but for its stamp and numbers, and the gains that it took."""
        self.malformed = 0

    def on_raw_command(self, raw: bytes) -> None:
        """A message costs a policy's tick to build, so one like the last is not built."""
        form, targets = self._split(raw)
        if self._known and form == self._known[0]:
            self._send(PolicyCommand(stamp_in(raw), targets + self._known[1]))
            return
        self._known = None
        message = deserialize_message(raw, JointState)
        if (answer := self.on_command(message)) and list(message.name) == self._names:
            whole = len(message.velocity) == len(message.effort) == len(self._names)
            whole &= form[2:] == [struct.pack("=I", len(self._names))] * 2
            if whole and answer.command.startswith(targets):
                self._known = form, answer.command[len(targets) :]

    def _split(self, raw: bytes) -> tuple[list[bytes], bytes]:
        """Were it to end in three whole rows, each after its length: the rest, and the rows."""
        size = 8 * len(self._names)
        starts = [max(len(raw) - size - back * (size + 8), 0) for back in (2, 1, 0)]
        lengths = [raw[start - 8 : start - 4] for start in starts[1:]]
        rows = b"".join(raw[start : start + size] for start in starts)
        return [raw[:2], raw[STAMP_END : starts[0]], *lengths], rows

    def on_gains(self, message: Any) -> None:
        if (rows := self._rows(message, message.position, message.velocity)) is not None:
            self._gains.append((f"{GAINS_PREFIX}{stamp_of(message)}", rows))
            self._known = None
            if self._waiting is not None:
                self.on_command(self._waiting)

    def on_command(self, message: Any) -> PolicyCommand | None:
        wanted = message.header.frame_id
        any_gains = not wanted.startswith(GAINS_PREFIX)
        found = (rows for name, rows in reversed(self._gains) if any_gains or name == wanted)
        gains = next(found, None)
        self._waiting = message if gains is None else None
        if gains is None:
            return None
        rest = [row or [0.0] * len(message.name) for row in (message.velocity, message.effort)]
        if (targets := self._rows(message, message.position, *rest)) is None:
            return None
        self._send(answer := PolicyCommand(stamp_of(message), targets.tobytes() + gains.tobytes()))
        return answer

    def _rows(self, message: Any, *rows: Sequence[float]) -> Floats | None:
        """In the robot's order, if the message has each of its joints once."""
        names = list(message.name)
        in_order = names == self._names
        whole = all(len(row) == len(names) for row in rows)
        if not whole or not (in_order or sorted(names) == sorted(self._names)):
            self.malformed += 1
            return None
        values = np.array(rows, dtype=float)
        return values if in_order else values[:, [names.index(name) for name in self._names]]
