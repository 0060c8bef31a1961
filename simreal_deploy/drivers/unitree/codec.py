"""Between Unitree's structs and the bytes that DDS carries."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.arrays import Indices
from simreal_deploy.drivers.unitree import layouts
from simreal_deploy.drivers.unitree.crc import sealer

Message = NDArray[Any]
"""One struct, whose members are indexed by name."""

HEADER = b"\x00\x01\x00\x00"  # plain CDR, little-endian
LAW = ("q", "dq", "tau", "kp", "kd")
"""A motor's members, in the order of a `MotorCommand`'s rows."""


def _scalars(kind: np.dtype[Any], offset: int = 0) -> Iterator[tuple[int, int]]:
    """The offset and size of each number in a struct."""
    if kind.subdtype:
        for start in range(offset, offset + kind.itemsize, kind.base.itemsize):
            yield from _scalars(kind.base, start)
    elif kind.fields:
        for member, start, *_ in kind.fields.values():
            yield from _scalars(member, offset + start)
    else:
        yield offset, kind.itemsize


class Codec:
    """C aligns a nested struct to its widest member, and CDR only each number to its own size."""

    def __init__(self, struct: layouts.Struct) -> None:
        self.struct = struct
        self.name = layouts.TYPE_NAMES[struct]
        pairs = []
        end = len(HEADER)
        for offset, size in _scalars(struct):
            end += -end % size
            pairs += [(offset + byte, end + byte) for byte in range(size)]
            end += size
        self.size = end
        in_struct, in_packet = np.array(pairs).T
        self._to_packet = np.full(end, struct.itemsize)  # padding: a zero that is appended
        self._to_packet[in_packet] = in_struct
        self._to_struct = np.zeros(struct.itemsize, np.intp)  # padding: the header's first byte
        self._to_struct[in_struct] = in_packet
        covered = self._to_struct[: struct.itemsize // 4 * 4 - 4].reshape(-1, 4)
        self.crc_order = covered[:, ::-1].astype(np.uint16).ravel()
        """What the CRC covers: the struct's words but the last, each from its top byte."""

    def offsets(self, *path: str) -> Indices:
        """The byte at which each number of a member begins in a packet, in the member's shape."""
        kind: np.dtype[Any] = self.struct
        starts = np.zeros((), np.intp)
        for name in path:
            assert kind.fields is not None
            kind, offset = kind.fields[name][:2]
            starts = starts + offset
            if kind.subdtype:
                starts = np.add.outer(starts, kind.base.itemsize * np.arange(kind.shape[0]))
                kind = kind.base
        return np.asarray(self._to_struct[starts])

    def blank(self) -> Message:
        return np.zeros((), self.struct)

    def encode(self, message: Message) -> bytes:
        """With the right CRC, if the message has one."""
        image = np.frombuffer(message.tobytes() + b"\0", np.uint8)
        packet = image.take(self._to_packet)
        packet[: len(HEADER)] = list(HEADER)
        if "crc" in (self.struct.names or ()):
            sealer()(packet, self.crc_order)
        return packet.tobytes()

    def decode(self, packet: bytes) -> Message | None:
        """None for another length or encoding. The CRC is the caller's to judge."""
        if len(packet) != self.size or packet[:2] != HEADER[:2]:
            return None
        image = np.frombuffer(packet, np.uint8).take(self._to_struct)
        return image.view(self.struct).reshape(())


GO_COMMAND = Codec(layouts.GO_COMMAND)
GO_STATE = Codec(layouts.GO_STATE)
HG_COMMAND = Codec(layouts.HG_COMMAND)
HG_STATE = Codec(layouts.HG_STATE)
HG_IMU = Codec(layouts.HG_IMU)
HG_BATTERY = Codec(layouts.HG_BATTERY)
