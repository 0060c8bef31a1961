"""Parses MCAP's records.

The mcap package makes an object of each message, and ends at the first damage.
benchmarks/read_bag.py compares the two.
"""

import io
import re
import struct
import zlib
from typing import Any, NamedTuple

import lz4.frame  # type: ignore[import-untyped]
import numpy as np
import zstandard

from simreal_deploy.common.unpack_limit import UnpackLimit

MAGIC = b"\x89MCAP0\r\n"
HEADER, FOOTER, SCHEMA, CHANNEL, MESSAGE, CHUNK, MESSAGE_INDEX = range(1, 8)
CHUNK_INDEX = 0x08
ATTACHMENT = 0x09
STATISTICS = 0x0B
METADATA = 0x0C
DATA_END = 0x0F
MAX_RECORD = 256 << 20  # bytes, unpacked; recorders write chunks of about 1 MiB

PREFIX = struct.Struct("<BQ")
"""Each record's opcode and length."""
MESSAGE_HEAD = np.dtype(
    [
        *(("opcode", "u1"), ("length", "<i8"), ("channel", "<u2")),
        *(("sequence", "<u4"), ("log_time", "<i8"), ("publish_time", "<i8")),
    ]
)
CHUNK_START = re.compile(
    rb"\x06.{4}\0{4}.{20}\0{4}.{4}(?:\x04\0\0\0zstd|\x03\0\0\0lz4|\0{4}).{4}\0{4}", re.DOTALL
)
CHUNK_START_SIZE = 64  # at least the length of any match
MAX_DECLARATIONS = 2 << 16  # in a chunk: schemas and channels each have 16-bit ids
_PIECE = 4 << 20


class Damaged(Exception):
    """Bytes are not what the format says."""


class Cursor:
    """Reads a record's fields in turn."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.place = 0

    def take(self, size: int) -> bytes:
        self.place += size
        if self.place > len(self._data):
            raise Damaged
        return self._data[self.place - size : self.place]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def blob(self) -> bytes:
        return self.take(self.number(4))

    def text(self) -> str:
        try:
            return self.blob().decode()
        except UnicodeDecodeError:
            raise Damaged from None

    def mapping(self) -> dict[str, str]:
        pairs = Cursor(self.blob())
        found = {}
        while not pairs.done:
            key = pairs.text()
            found[key] = pairs.text()
        return found

    @property
    def done(self) -> bool:
        return self.place == len(self._data)


class ChunkHead(NamedTuple):
    size: int
    """Unpacked."""
    crc: int
    """0 where the recorder made none."""
    compression: str
    start: int
    """Of the packed records, in the chunk."""
    packed_size: int

    @classmethod
    def parse(cls, data: bytes) -> "ChunkHead":
        cursor = Cursor(data)
        cursor.take(16)
        size = cursor.number(8)
        crc = cursor.number(4)
        compression = cursor.text()
        packed_size = cursor.number(8)
        return cls(size, crc, compression, cursor.place, packed_size)

    def unpack(self, packed: bytes, limit: UnpackLimit) -> bytes:
        if self.size > MAX_RECORD or self.compression not in ("", "zstd", "lz4"):
            raise Damaged
        data = unpack(packed, self.compression, limit, self.size) if self.compression else packed
        if len(data) != self.size or self.crc not in (0, zlib.crc32(data)):
            raise Damaged
        return data


def unpack(packed: bytes, compression: str, limit: UnpackLimit, most: int = MAX_RECORD) -> bytes:
    """In pieces, so that a damaged size cannot ask for more memory than there is data."""
    stream: Any = (
        zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
        if compression == "zstd"
        else lz4.frame.open(io.BytesIO(packed))
    )
    pieces = []
    size = 0
    try:
        while size < most and (piece := stream.read(min(most - size, _PIECE))):
            limit.spend(len(piece))
            pieces.append(piece)
            size += len(piece)
    except (zstandard.ZstdError, RuntimeError, EOFError):
        raise Damaged from None
    return b"".join(pieces)


def split(data: bytes, most_others: int) -> tuple[list[int], list[tuple[int, bytes]]]:
    """Where each message's record starts, and the opcode and content of the other records."""
    messages: list[int] = []
    others = []
    place = 0
    end = len(data)
    prefix = PREFIX.unpack_from
    add = messages.append
    least = MESSAGE_HEAD.itemsize - PREFIX.size
    try:
        while place < end:  # this loop runs once for each message of a bag
            opcode, length = prefix(data, place)
            if opcode == MESSAGE and length >= least:
                add(place)
            else:
                others.append((opcode, data[place + 9 : place + 9 + length]))
                if opcode in (0, MESSAGE) or len(others) > most_others:
                    raise Damaged
            place += 9 + length
    except (struct.error, OverflowError):
        raise Damaged from None
    if place != end:
        raise Damaged
    return messages, others
