"""Writes an indexed MCAP file, with the library's records for all but messages and their index.

The library's own writer takes ten times as long for a message, and a humanoid has 2400 a second.
"""

import array
import collections
import itertools
import struct
import zlib
from typing import BinaryIO

import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from simreal_deploy.common.unpack_limit import ALWAYS_ALLOWED, MAX_RATIO

CHUNK_BYTES = 1 << 20
_MESSAGE = struct.Struct("<BQHIQQ")  # opcode, length, channel, sequence, log time, publish time
_MESSAGE_INDEX = struct.Struct("<BQHI")  # opcode, length, channel, bytes of its entries
_FOOTER = struct.Struct("<BQQQ")  # up to its CRC, which covers this much
_PREFIX = 9  # bytes of a record's opcode and length
_MESSAGE_OPCODE = int(Opcode.MESSAGE)


def _encoded(record: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    record.write(builder)
    return bytes(builder.end())  # type: ignore[no-untyped-call]


class _Chunk:
    def __init__(self) -> None:
        self.data = bytearray()
        self.index: dict[int, array.array[int]] = collections.defaultdict(lambda: array.array("Q"))
        """By channel, each message's log time and its offset in the data."""


class McapWriter:
    def __init__(self, file: BinaryIO, profile: str, library: str) -> None:
        self._file = file
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._common = _Chunk()
        self._apart: dict[int, _Chunk] = {}
        """By channel."""
        self._unpacked = 0
        self._summary: dict[Opcode, bytearray] = collections.defaultdict(bytearray)
        self._numbers: collections.Counter[Opcode] = collections.Counter()
        self._counts: collections.Counter[int] = collections.Counter()
        self._span: list[int] = []
        file.write(MCAP0_MAGIC + _encoded(records.Header(profile, library)))

    @property
    def counts(self) -> dict[int, int]:
        """Of the messages that have been flushed, by channel."""
        return dict(self._counts)

    @property
    def span(self) -> tuple[int, int]:
        """Their first and last log time, or zeros."""
        first, last = self._span or (0, 0)
        return first, last

    def add_schema(self, name: str, encoding: str, data: bytes) -> int:
        number = self._numbers[Opcode.SCHEMA] + 1
        schema = records.Schema(id=number, data=data, encoding=encoding, name=name)
        self._common.data += self._summarize(Opcode.SCHEMA, schema)  # where a CRC covers it
        return number

    def add_channel(
        self,
        topic: str,
        encoding: str,
        schema: int,
        metadata: dict[str, str],
        *,
        apart: bool = False,
    ) -> int:
        """A channel that is `apart` has chunks of its own, which a reader can pass over."""
        number = self._numbers[Opcode.CHANNEL] + 1
        channel = records.Channel(number, topic, encoding, metadata, schema)
        self._common.data += self._summarize(Opcode.CHANNEL, channel)
        if apart:
            self._apart[number] = _Chunk()
        return number

    def add_message(
        self, channel: int, sequence: int, log_time: int, publish_time: int, data: bytes
    ) -> None:
        # The declarations have to come first, and so the first chunk is always the common one.
        chunk = self._apart.get(channel, self._common) if self._unpacked else self._common
        packed = chunk.data
        chunk.index[channel].extend((log_time, len(packed)))
        length = _MESSAGE.size - _PREFIX + len(data)
        packed += _MESSAGE.pack(_MESSAGE_OPCODE, length, channel, sequence, log_time, publish_time)
        packed += data
        if len(packed) >= CHUNK_BYTES:
            self._end_chunk(chunk)

    def add_metadata(self, name: str, values: dict[str, str]) -> None:
        offset = self._file.tell()
        length = self._file.write(_encoded(records.Metadata(name, values)))
        self._summarize(Opcode.METADATA_INDEX, records.MetadataIndex(offset, length, name))

    def flush(self) -> None:
        """Hand all to the operating system."""
        for chunk in (
            *self._apart.values(),
            self._common,
        ):  # a cut leaves no tick without its frame
            self._end_chunk(chunk)
        self._file.flush()

    def finish(self) -> None:
        """Write the summary. The file stays open."""
        self.flush()
        file = self._file
        file.write(_encoded(records.DataEnd(0)))
        numbers = self._numbers
        statistics = records.Statistics(
            attachment_count=0,
            channel_count=numbers[Opcode.CHANNEL],
            channel_message_counts=self.counts,
            chunk_count=numbers[Opcode.CHUNK_INDEX],
            message_count=self._counts.total(),
            message_start_time=self.span[0],
            message_end_time=self.span[1],
            metadata_count=numbers[Opcode.METADATA_INDEX],
            schema_count=numbers[Opcode.SCHEMA],
        )
        self._summarize(Opcode.STATISTICS, statistics)
        groups = self._summary
        *starts, end = itertools.accumulate(map(len, groups.values()), initial=file.tell())
        offsets = [
            _encoded(records.SummaryOffset(opcode, start, len(group)))
            for (opcode, group), start in zip(groups.items(), starts, strict=True)
        ]
        footer = _FOOTER.pack(Opcode.FOOTER, _FOOTER.size - _PREFIX + 4, starts[0], end)
        summary = b"".join([*groups.values(), *offsets, footer])
        file.write(summary + zlib.crc32(summary).to_bytes(4, "little") + MCAP0_MAGIC)
        file.flush()

    def _summarize(self, opcode: Opcode, record: records.McapRecord) -> bytes:
        encoded = _encoded(record)
        self._summary[opcode] += encoded
        self._numbers[opcode] += 1
        return encoded

    def _packed(self, data: bytearray) -> tuple[str, bytes]:
        """Flat images shrink so far that `UnpackLimit` would refuse the file, and so some stay."""
        self._unpacked += len(data)
        if self._unpacked > max(ALWAYS_ALLOWED, MAX_RATIO * self._file.tell()) // 2:
            return "", bytes(data)
        return "zstd", self._compressor.compress(data)

    def _end_chunk(self, ending: _Chunk) -> None:
        if not ending.index:
            return
        file = self._file
        times = [entries[::2] for entries in ending.index.values()]
        first, last = min(map(min, times)), max(map(max, times))
        self._span = [min([first, *self._span]), max([last, *self._span])]
        compression, compressed = self._packed(ending.data)
        common = {
            "compression": compression,
            "message_start_time": first,
            "message_end_time": last,
            "uncompressed_size": len(ending.data),
        }
        chunk = records.Chunk(data=compressed, uncompressed_crc=zlib.crc32(ending.data), **common)  # type: ignore[arg-type]
        start = file.tell()
        index_start = at = start + file.write(_encoded(chunk))
        offsets = {}
        for channel, entries in ending.index.items():
            offsets[channel] = at
            size = entries.itemsize * len(entries)
            length = _MESSAGE_INDEX.size - _PREFIX + size
            at += file.write(_MESSAGE_INDEX.pack(Opcode.MESSAGE_INDEX, length, channel, size))
            at += file.write(entries)
            self._counts[channel] += len(entries) // 2
        index = records.ChunkIndex(
            chunk_start_offset=start,
            chunk_length=index_start - start,
            compressed_size=len(compressed),
            message_index_offsets=offsets,
            message_index_length=at - index_start,
            **common,  # type: ignore[arg-type]
        )
        self._summarize(Opcode.CHUNK_INDEX, index)
        ending.data.clear()
        ending.index.clear()
