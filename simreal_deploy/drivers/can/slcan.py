"""The lines of text in which a serial adapter carries frames."""

import re

from simreal_deploy.drivers.can.make import CanFrame

DONE = b"\r"
REFUSED = b"\a"
LONGEST_LINE = 150  # another device's CAN FD frame may have 64 bytes
# A first letter of b or d is CAN FD, with or without the rate switch, as on the CANable 2.
_FRAME = re.compile(rb"(?:[tbd]([0-9A-F]{3})|[TxBD]([0-9A-F]{8}))([0-8])((?:[0-9A-F]{2})*)")


def encode(frame: CanFrame) -> bytes:
    letter = "b" if frame.fd else "t"
    head = f"{letter.upper()}{frame.id:08X}" if frame.extended else f"{letter}{frame.id:03X}"
    return f"{head}{len(frame.data)}{frame.data.hex().upper()}\r".encode()


def set_data_bitrate(rate: int) -> bytes:
    """An adapter takes it only while its channel is closed."""
    return f"C\rY{rate // 1_000_000}\rO\r".encode()


def decode(line: bytes) -> CanFrame | None:
    """None for any other line, such as an acknowledgement."""
    found = _FRAME.fullmatch(line[:1] + line[1:].upper())
    if not found or len(found[4]) - 2 * int(found[3]) not in (0, 4):  # a time stamp may follow
        return None
    data = bytes.fromhex(found[4].decode())[: int(found[3])]
    return CanFrame(int(found[1] or found[2], 16), data, not found[1], line[0] in b"bdBD")


class Lines:
    """Cuts a stream into lines, however it arrives."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> list[bytes]:
        *lines, rest = (self._rest + data).split(DONE)
        self._rest = rest[-LONGEST_LINE:]
        return lines
