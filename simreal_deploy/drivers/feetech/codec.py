"""Feetech's frames: FF FF, id, length, instruction or error, parameters, inverted sum."""

from simreal_deploy.drivers.serial_bus.protocol import BROADCAST, Packet, Protocol, StatusPacket


def checksum(data: bytes) -> int:
    return ~sum(data) & 0xFF


class FeetechProtocol(Protocol):
    header = b"\xff\xff"
    width = 1

    def encode(self, packet: Packet) -> bytes:
        inner = bytes([packet.id, len(packet.body) + 2, packet.code]) + packet.body
        return self.header + inner + bytes([checksum(inner)])

    def decode(self, frame: bytes) -> Packet | None:
        if len(frame) < 6 or frame[2] > BROADCAST or frame[-1] != checksum(frame[2:-1]):
            return None
        return Packet(frame[2], frame[4], frame[5:-1])

    def answer(self, status: StatusPacket) -> Packet:
        return Packet(*status)

    def status(self, packet: Packet) -> StatusPacket | None:
        # An answer looks like an instruction, but the driver's own are all broadcast.
        return None if packet.id == BROADCAST else StatusPacket(*packet)
