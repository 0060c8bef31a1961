"""Unitree's CRC, which is a packet's last word."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simreal_deploy.common.compiled import Array, compiled

POLYNOMIAL = 0x04C11DB7
MISFIT, DAMAGED, UNSEALED, INTACT = range(4)
"""A packet has another length or encoding, a wrong CRC, a CRC of zero, or the right one."""
PLACES = Array(1, np.uint16)
BYTES = Array(1, np.uint8, written=True, contiguous=True)
_WORD = 0xFFFFFFFF


def _remainder(byte: int) -> int:
    value = byte << 24
    for _ in range(8):
        value = (value << 1 ^ POLYNOMIAL * (value >> 31)) & _WORD
    return value


_REMAINDERS = np.array([_remainder(byte) for byte in range(256)], np.uint32)


def crc(packet: Any, order: Any) -> int:
    """CRC-32/MPEG-2 of a packet's bytes, taken in its codec's `crc_order`.

    It divides by `POLYNOMIAL`, top bit first, from all ones and with no final XOR. zlib's needs
    the bytes gathered and mirrored first, which in a tick takes twice as long as this, compiled.
    """
    value = _WORD
    for at in order:
        value = (value << 8 & _WORD) ^ int(_REMAINDERS[value >> 24 ^ int(packet[at])])
    return value


def _seal(packet: Any, order: Any) -> None:
    packet.view(np.uint32)[-1] = crc(packet, order)


def _check(packet: Any, size: int, order: Any) -> int:
    if len(packet) != size or packet[0] != 0 or packet[1] != 1:  # plain CDR, little-endian
        return MISFIT
    stated = 0
    for at in range(4):
        stated |= int(packet[size - 4 + at]) << 8 * at
    if stated == crc(packet, order):
        return INTACT
    return DAMAGED if stated else UNSEALED


def sealer() -> Callable[[Any, Any], None]:
    """A function that writes the CRC into an array of bytes, given its codec's `crc_order`."""
    return compiled(_seal, BYTES, PLACES)


def seal_checker() -> Callable[[bytes, int, Any], int]:
    """A function that judges a packet, given its codec's `size` and `crc_order`."""
    return compiled(_check, bytes, int, PLACES)
