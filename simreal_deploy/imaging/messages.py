"""sensor_msgs/Image and CompressedImage, read from their CDR bytes without a copy of the pixels."""

import struct
from typing import Any, NamedTuple

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.stamps import NANOSECONDS

_ENCAPSULATION = 4  # bytes before the fields; the second is odd for little-endian


class RawImage(NamedTuple):
    stamp: int
    """ns."""
    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int
    """Bytes of a row, with any padding."""
    data: Any


class PackedImage(NamedTuple):
    stamp: int
    """ns."""
    format: str
    data: Any


class _Reader:
    def __init__(self, message: bytes) -> None:
        self._body = memoryview(message)[_ENCAPSULATION:]
        self._order = "<" if message[1] & 1 else ">"
        self._at = 0

    def number(self, code: str) -> int:
        size = struct.calcsize(code)
        self._at += -self._at % size + size
        return int(struct.unpack_from(self._order + code, self._body, self._at - size)[0])

    def sequence(self) -> memoryview:
        size = self.number("I")
        self._at += size
        return self._body[self._at - size : self._at]

    def text(self) -> str:
        return bytes(self.sequence()[:256]).rstrip(b"\0").decode(errors="replace")


def parse_image(message: bytes, *, compressed: bool) -> RawImage | PackedImage:
    try:
        reader = _Reader(message)
        stamp = reader.number("i") * NANOSECONDS + reader.number("I")
        reader.text()  # frame_id
        if compressed:
            return PackedImage(stamp, reader.text(), reader.sequence())
        return RawImage(
            stamp,
            height=reader.number("I"),
            width=reader.number("I"),
            encoding=reader.text(),
            is_bigendian=reader.number("B"),
            step=reader.number("I"),
            data=reader.sequence(),
        )
    except (struct.error, IndexError):
        raise InputError("the message is cut short; check its publisher") from None
