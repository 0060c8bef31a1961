"""Reads an MCAP file from its start, so that it needs no index, and steps over damage."""

import contextlib
import struct
import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from simreal_deploy.common.progress import Progress
from simreal_deploy.common.unpack_limit import UnpackLimit
from simreal_deploy.recording.reading import mcap_records as mcap
from simreal_deploy.recording.reading.mcap_records import PREFIX, Cursor, Damaged
from simreal_deploy.recording.reading.storage import (
    BATCH_BYTES,
    BagTopic,
    Records,
    gather,
)

LIBRARY = "simreal_deploy"
_FOOTER = struct.Struct("<BQQQI8s")
_INDEX_ENTRY = struct.Struct("<HQ")  # a channel, and where its index of a chunk is
_Piece = tuple[bytes, list[int]]  # records, and where the messages among them start


class McapFile:
    def __init__(self, path: Path, note: Callable[[str], None], stored: int) -> None:
        """`note` is told of each damage. `stored` is the size of the file as the user has it."""
        self._stored = stored
        self._path = path
        self._note = note
        self._size = path.stat().st_size
        self._schemas: dict[int, tuple[str, str]] = {}
        self._ours = self._damaged = False
        self._chunks: dict[int, frozenset[int]] = {}
        """The channels of each chunk by its place, as the index says."""
        self.topics: dict[int, BagTopic] = {}
        self.counts: dict[str, int] | None = None
        with path.open("rb") as file:
            try:
                self._read_summary(file)
            except Damaged:
                self.topics.clear()
                self.counts = None
                self._note("has no index, as after a crash; `simreal repair` makes a whole copy")
            if not self.topics:
                for _ in self._pieces(file):
                    if self._ours and self.topics:  # we declare every topic in the first chunk
                        break

    def records(self, progress: Progress, unwanted: Collection[str] = ()) -> Iterator[Records]:
        keys = {key for key, topic in self.topics.items() if topic.name in unwanted}
        passed = {place for place, channels in self._chunks.items() if channels <= keys}
        pieces: list[_Piece] = []
        size = count = orphans = 0
        with self._path.open("rb") as file:
            source = self._pieces(file, passed)
            while True:
                if piece := next(source, None):
                    pieces.append(piece)
                    size += len(piece[0])
                if pieces and (piece is None or size >= BATCH_BYTES):
                    records = self._joined(pieces)
                    count += int(np.isin(records.channel, list(keys), invert=True).sum())
                    orphans += sum(len(starts) for _, starts in pieces) - len(records.size)
                    pieces = []
                    size = 0
                    progress(min(1.0, file.tell() / self._size))
                    yield records
                if piece is None:
                    break
        indexed = sum(each for name, each in (self.counts or {}).items() if name not in unwanted)
        if orphans:
            self._note(f"{orphans} messages are left out, as the names of their topics are lost")
        elif not self._damaged and count < indexed:
            self._note(f"has {count} messages, though its index counts {indexed}")

    def _joined(self, pieces: list[_Piece]) -> Records:
        data = b"".join(piece for piece, _ in pieces)
        sizes = np.array([len(piece) for piece, _ in pieces])
        starts = np.repeat(np.cumsum(sizes) - sizes, [len(each) for _, each in pieces])
        starts += np.concatenate([each for _, each in pieces])
        size = mcap.MESSAGE_HEAD.itemsize
        heads = gather(data, starts, size).view(mcap.MESSAGE_HEAD)[:, 0]
        known = np.isin(heads["channel"], list(self.topics))
        fields = ("channel", "log_time", "publish_time", "sequence", "length")
        channel, logged, published, sequence, length = (
            heads[field][known].astype(np.int64) for field in fields
        )
        payload = starts[known] + size, length + PREFIX.size - size
        return Records(data, self.topics, channel, logged, published, sequence, *payload)

    def _read_summary(self, file: BinaryIO) -> None:
        end = self._size - _FOOTER.size
        if end < len(mcap.MAGIC):
            raise Damaged
        file.seek(end)
        footer = file.read(_FOOTER.size)
        opcode, _, start, _, crc, magic = _FOOTER.unpack(footer)
        if (opcode, magic) != (mcap.FOOTER, mcap.MAGIC) or start > end:
            raise Damaged
        if not start or end - start > mcap.MAX_RECORD:
            return
        file.seek(start)
        summary = file.read(end - start)
        if crc not in (0, zlib.crc32(footer[:-12], zlib.crc32(summary))):
            raise Damaged
        others = mcap.split(summary, len(summary))[1]
        for opcode, content in sorted(others, key=lambda record: record[0]):
            self._declare(opcode, content)
            if opcode == mcap.CHUNK_INDEX:
                self._index_chunk(content)
            elif opcode == mcap.STATISTICS:
                pairs = Cursor(Cursor(content[42:]).blob())
                counts = {}
                while not pairs.done:
                    channel = pairs.number(2)
                    counts[channel] = pairs.number(8)
                if counts and counts.keys() <= self.topics.keys():  # a writer may omit either
                    self.counts = {topic.name: 0 for topic in self.topics.values()}
                    for channel, topic in self.topics.items():
                        self.counts[topic.name] += counts.get(channel, 0)

    def _index_chunk(self, content: bytes) -> None:
        cursor = Cursor(content[16:])  # after its times
        place = cursor.number(8)
        cursor.take(8)
        entries = cursor.blob()
        if entries and len(entries) % _INDEX_ENTRY.size == 0:  # a writer may leave them out
            self._chunks[place] = frozenset(key for key, _ in _INDEX_ENTRY.iter_unpack(entries))

    def _declare(self, opcode: int, content: bytes) -> None:
        cursor = Cursor(content)
        if opcode == mcap.SCHEMA:
            key = cursor.number(2)
            name = cursor.text()
            encoding = cursor.text()
            definition = cursor.blob().decode(errors="replace")
            self._schemas.setdefault(key, (name, definition if encoding == "ros2msg" else ""))
        elif opcode == mcap.CHANNEL:
            key = cursor.number(2)
            schema = cursor.number(2)
            name = cursor.text()
            encoding = cursor.text()
            qos = cursor.mapping().get("offered_qos_profiles", "")
            if schema and schema not in self._schemas:
                return
            message_type, definition = self._schemas.get(schema, ("", ""))
            self.topics.setdefault(key, BagTopic(name, message_type, definition, qos, encoding))

    def _pieces(self, file: BinaryIO, passed: Collection[int] = ()) -> Iterator[_Piece]:
        """The chunks at the places `passed` are not unpacked."""
        limit = UnpackLimit(self._stored, "drop blank images or maps with `mcap filter`")
        place = len(mcap.MAGIC)
        while place < self._size:
            file.seek(place)
            try:
                opcode, length = PREFIX.unpack(Cursor(file.read(PREFIX.size)).take(PREFIX.size))
                if (opcode, length) in ((mcap.DATA_END, 4), (mcap.FOOTER, 20)):
                    return
                if place + PREFIX.size + length > self._size:
                    raise Damaged
                if place in passed:
                    self._chunk_head(file, length)
                    piece = None
                else:
                    piece = self._record(file, opcode, length, limit)
            except Damaged:
                place = self._step_over(file, place)
                continue
            place += PREFIX.size + length
            if piece and piece[1]:
                yield piece

    def _record(
        self, file: BinaryIO, opcode: int, length: int, limit: UnpackLimit
    ) -> _Piece | None:
        """Lengths are checked against the content, or a damaged one could hide a chunk."""
        if opcode == mcap.MESSAGE_INDEX:
            if int.from_bytes(file.read(6)[2:], "little") + 6 != length:
                raise Damaged
            return None
        if opcode == mcap.ATTACHMENT:
            cursor = Cursor(file.read(min(length, 1 << 16)))
            cursor.take(16), cursor.blob(), cursor.blob()
            if cursor.number(8) + cursor.place + 4 != length:
                raise Damaged
            return None
        if length > mcap.MAX_RECORD:
            raise Damaged
        if opcode == mcap.CHUNK:
            start = file.tell()
            head = self._chunk_head(file, length)
            file.seek(start + head.start)
            data = head.unpack(file.read(head.packed_size), limit)
            messages, others = mcap.split(data, mcap.MAX_DECLARATIONS)
            for record in others:
                if record[0] not in (mcap.SCHEMA, mcap.CHANNEL):
                    raise Damaged
                self._declare(*record)
            return data, messages
        content = file.read(length)
        cursor = Cursor(content)
        if opcode == mcap.MESSAGE and cursor.number(2) in self.topics:
            cursor.take(20)
            return PREFIX.pack(opcode, length) + content, [0]
        if opcode in (mcap.SCHEMA, mcap.CHANNEL):
            self._declare(opcode, content)
            return None
        if opcode == mcap.HEADER:
            self._ours = (cursor.text(), cursor.text())[1] == LIBRARY
        elif opcode == mcap.METADATA:
            cursor.text(), cursor.mapping()
        if not cursor.place or not cursor.done:
            raise Damaged
        return None

    @staticmethod
    def _chunk_head(file: BinaryIO, length: int) -> mcap.ChunkHead:
        head = mcap.ChunkHead.parse(file.read(mcap.CHUNK_START_SIZE))
        if head.start + head.packed_size != length:
            raise Damaged
        return head

    def _step_over(self, file: BinaryIO, damaged: int) -> int:
        """Where the next chunk starts, or else the file's end."""
        self._damaged = True
        for start in range(damaged + 1, self._size, BATCH_BYTES):
            file.seek(start)
            window = file.read(BATCH_BYTES + mcap.CHUNK_START_SIZE)
            offset = 0
            while found := mcap.CHUNK_START.search(window, offset):
                offset = found.start() + 1
                with contextlib.suppress(Damaged):
                    head = mcap.ChunkHead.parse(found[0][PREFIX.size :])
                    if head.start + head.packed_size == PREFIX.unpack_from(found[0])[1]:
                        place = start + found.start()
                        self._note(f"bytes {damaged} to {place} are damaged, and left out")
                        return place
        self._note(f"is cut short or damaged: nothing after byte {damaged} of {self._size} is read")
        return self._size
