"""The 40 bytes in each state that come from the wireless remote."""

import math
import struct

from simreal_deploy.drivers.driver import Remote

BUTTONS = (
    *("r1", "l1", "start", "select", "r2", "l2", "f1", "f2"),
    *("a", "b", "x", "y", "up", "right", "down", "left"),
)
LOST_AFTER = 3.0  # s of nothing but zeros, as in Unitree's C++ SDK
AT_REST = Remote((0.0, 0.0, 0.0, 0.0), frozenset())
_LAYOUT = struct.Struct("<2sHfff4xf16x")
SWITCHED_OFF = bytes(_LAYOUT.size)
_HEAD = b"\x55\x51"


def decode_remote(data: bytes) -> Remote:
    """If a stick is not a number, all count as centred: the stop button must still be heard."""
    _, keys, left_x, right_x, right_y, left_y = _LAYOUT.unpack(data)
    sticks = left_x, left_y, right_x, right_y
    if not all(map(math.isfinite, sticks)):
        sticks = AT_REST.sticks
    a, b, c, d = (min(max(value, -1.0), 1.0) for value in sticks)
    return Remote((a, b, c, d), frozenset(n for bit, n in enumerate(BUTTONS) if keys >> bit & 1))


def encode_remote(remote: Remote) -> bytes:
    left_x, left_y, right_x, right_y = remote.sticks
    keys = sum(1 << BUTTONS.index(name) for name in remote.buttons)
    return _LAYOUT.pack(_HEAD, keys, left_x, right_x, right_y, left_y)


class Receiver:
    """Tells a remote that is at rest from one that is off or out of range."""

    def __init__(self) -> None:
        self._heard = -math.inf
        self._data = b""
        self._remote: Remote | None = None

    def update(self, data: bytes, now: float) -> Remote | None:
        if data != self._data:
            self._data = data
            self._remote = decode_remote(data)
        if data != SWITCHED_OFF:
            self._heard = now
        return self._remote if now - self._heard < LOST_AFTER else None
