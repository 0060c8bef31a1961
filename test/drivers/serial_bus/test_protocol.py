import pytest

from simreal_deploy.drivers.dynamixel.codec import DynamixelProtocol
from simreal_deploy.drivers.feetech.codec import FeetechProtocol
from simreal_deploy.drivers.serial_bus.protocol import Packet, Parser, Register

both = pytest.mark.parametrize("protocol", [FeetechProtocol(), DynamixelProtocol()])
FIRST = Packet(1, 3, b"\x2a\xff\xff\xfd\xfd\x00")
SECOND = Packet(2, 3, b"\xff\xff\xfd\x00")


@both
@pytest.mark.parametrize("piece", [1, 2, 5, 99])
def test_packets_are_found_among_noise_however_they_are_cut(protocol, piece):
    stream = b"\x00\xff" + protocol.encode(FIRST) + protocol.header + protocol.encode(SECOND)
    parser = Parser(protocol)
    pieces = (stream[at : at + piece] for at in range(0, len(stream), piece))
    assert [packet for each in pieces for packet in parser.feed(each)] == [FIRST, SECOND]


@both
def test_any_flipped_bit_costs_that_packet_and_does_not_hold_up_the_next(protocol):
    for bit in range(8 * len(protocol.encode(FIRST))):
        damaged = bytearray(protocol.encode(FIRST))
        parser = Parser(protocol)
        damaged[bit // 8] ^= 1 << bit % 8
        *others, last = parser.feed(bytes(damaged)) + parser.feed(protocol.encode(SECOND))
        assert last == SECOND
        assert all(len(each.body) != len(FIRST.body) for each in others)  # the bus ignores these


def test_a_magnitude_never_spills_into_its_sign():
    with pytest.raises(OverflowError):
        Register(31, 2, sign_bit=11).encode(2048)
