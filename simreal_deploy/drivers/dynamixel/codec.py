"""Protocol 2.0's frames: FF FF FD 00, id, length, instruction, parameters, CRC."""

from simreal_deploy.drivers.serial_bus.protocol import Packet, Protocol, StatusPacket

STATUS = 0x55
_MARK = b"\xff\xff\xfd"
_STUFFED = b"\xff\xff\xfd\xfd"


def _remainder(byte: int) -> int:
    value = byte << 8
    for _ in range(8):
        value = (value << 1 ^ (0x8005 if value & 0x8000 else 0)) & 0xFFFF
    return value


_REMAINDERS = [_remainder(byte) for byte in range(256)]


def crc(data: bytes) -> bytes:
    value = 0
    for byte in data:
        value = (value << 8 & 0xFFFF) ^ _REMAINDERS[value >> 8 ^ byte]
    return value.to_bytes(2, "little")


class DynamixelProtocol(Protocol):
    header = _MARK + b"\x00"
    width = 2

    def encode(self, packet: Packet) -> bytes:
        inner = (bytes([packet.code]) + packet.body).replace(_MARK, _STUFFED)
        frame = self.header + bytes([packet.id]) + (len(inner) + 2).to_bytes(2, "little") + inner
        return frame + crc(frame)

    def decode(self, frame: bytes) -> Packet | None:
        if len(frame) < 10 or frame[-2:] != crc(frame[:-2]):
            return None
        inner = frame[7:-2].replace(_STUFFED, _MARK)
        return Packet(frame[4], inner[0], inner[1:])

    def answer(self, status: StatusPacket) -> Packet:
        return Packet(status.id, STATUS, bytes([status.error]) + status.data)

    def status(self, packet: Packet) -> StatusPacket | None:
        if packet.code != STATUS or not packet.body:
            return None
        return StatusPacket(packet.id, packet.body[0], packet.body[1:])
