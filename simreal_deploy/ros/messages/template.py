"""Publishes a message without building it: it is serialized once, and its numbers are patched."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.serialization import serialize_message

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.stamps import NANOSECONDS, STAMP_BYTES

_HEADER = STAMP_BYTES.start  # bytes before CDR's data, from which its doubles are aligned
_FIRST_MARK = 0x5EA1_0000_0000 + 0.5  # no message holds such a number by chance
_STAMP = struct.Struct("=iI")
_MANY = 8
STAMP_END = STAMP_BYTES.stop


def stamp_in(raw: bytes) -> int:
    """Of a serialized message that starts with a header."""
    seconds, nanoseconds = _STAMP.unpack_from(raw, _HEADER)
    return int(seconds * NANOSECONDS + nanoseconds)


def _empty_at_end(message: Any) -> int:
    """How many of its last fields are empty arrays of doubles."""
    count = 0
    for name, kind in reversed(message.get_fields_and_field_types().items()):
        if kind != "sequence<double>" or len(getattr(message, name)):
            break
        count += 1
    return count


class Template:
    """`build` makes the message from an array of `size` values, which it only copies."""

    def __init__(self, build: Callable[[Floats], Any], size: int) -> None:
        marks = _FIRST_MARK + np.arange(size, dtype=np.float64)
        message = build(marks)
        self._size = size
        self._stamped = hasattr(message, "header")
        raw = serialize_message(message)
        doubles = np.frombuffer(raw, np.float64, (len(raw) - _HEADER) // 8, _HEADER)
        self._places = np.flatnonzero(np.isin(doubles, marks))
        # For an empty array, Fast DDS leaves stray bytes at the end, which strict readers refuse.
        if list(message.get_fields_and_field_types().values())[-1] == "sequence<double>" and size:
            raw = raw[: _HEADER + 8 * (int(self._places[-1]) + 1) + 4 * _empty_at_end(message)]
        self._bytes = bytearray(raw)
        self._doubles = np.frombuffer(self._bytes, np.float64, (len(raw) - _HEADER) // 8, _HEADER)
        self._sources = (self._doubles[self._places] - _FIRST_MARK).astype(np.intp)

    def fill(self, values: Floats, stamp: int = 0) -> bytes:
        self._doubles[self._places] = values[self._sources]
        if self._stamped:
            _STAMP.pack_into(self._bytes, _HEADER, *divmod(stamp, NANOSECONDS))
        return bytes(self._bytes)

    def fill_all(self, values: Floats, stamps: list[int]) -> list[bytes]:
        """A message for each row of `values`, at a fraction of the cost where they are many."""
        if len(stamps) < _MANY:
            return list(map(self.fill, values, stamps))
        size = len(self._bytes)
        rows = np.tile(np.frombuffer(self._bytes, np.uint8), (len(stamps), 1))
        shape = (len(stamps), self._doubles.size)
        doubles = np.ndarray(shape, np.float64, rows, _HEADER, (size, 8))
        doubles[:, self._places] = values[:, self._sources]
        if self._stamped:
            words = np.ndarray((len(stamps), 2), np.uint32, rows, _HEADER, (size, 4))
            words[:] = np.transpose(np.divmod(stamps, NANOSECONDS))
        whole = rows.tobytes()
        return [whole[start : start + size] for start in range(0, len(whole), size)]

    def read(self, raw: bytes) -> Floats | None:
        """The values of a serialized message of this form. None, if it has another length."""
        if len(raw) != len(self._bytes):
            return None
        values = np.zeros(self._size)
        values[self._sources] = np.frombuffer(raw, float, self._doubles.size, _HEADER)[self._places]
        return values
