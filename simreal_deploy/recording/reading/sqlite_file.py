"""Reads a rosbag2 file in sqlite3, and never writes to it."""

import contextlib
import sqlite3
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from simreal_deploy.common.progress import Progress
from simreal_deploy.recording.reading.storage import BATCH_BYTES, BagTopic, Records

MAGIC = b"SQLite format 3\0"
_ERRORS = (sqlite3.Error, UnicodeDecodeError, MemoryError)  # the last for a damaged length


def whole_pages(path: Path) -> int:
    """The bytes in whole pages. sqlite would pad a cut page with zeros, and read those."""
    with path.open("rb") as file:
        start = file.read(len(MAGIC) + 2)
        size = path.stat().st_size
    page = int.from_bytes(start[len(MAGIC) :], "big")
    return size - size % (page if page > 1 else 65536) if start.startswith(MAGIC) else size


class SqliteFile:
    def __init__(self, path: Path, note: Callable[[str], None], *, private: bool) -> None:
        """A `private` file is our own copy, so sqlite may apply its journal to it."""
        self._uri = path.absolute().as_uri() + ("" if private else "?mode=ro&immutable=1")
        self._note = note
        self._size = path.stat().st_size
        self.topics: dict[int, BagTopic] = {}
        self.counts: dict[str, int] | None = None
        try:
            with self._connect() as database:
                self._read_topics(database)
        except _ERRORS as error:
            note(f"its list of topics cannot be read ({error})")

    @contextlib.contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        with contextlib.closing(sqlite3.connect(self._uri, uri=True)) as database:
            # Without this, sqlite refuses the whole of a file that is shorter than it should be.
            database.execute("PRAGMA writable_schema = ON")
            yield database

    def _read_topics(self, database: sqlite3.Connection) -> None:
        definitions = {}
        with contextlib.suppress(*_ERRORS):  # bags have them from Iron on
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(database.execute(f"{query} WHERE encoding = 'ros2msg'"))
        database.row_factory = sqlite3.Row
        for row in map(dict, database.execute("SELECT * FROM topics")):
            name, kind, qos, encoding = (
                str(row.get(key) or "")
                for key in ("name", "type", "offered_qos_profiles", "serialization_format")
            )
            if isinstance(row.get("id"), int):
                definition = str(definitions.get(kind, ""))
                self.topics[row["id"]] = BagTopic(name, kind, definition, qos, encoding)

    def records(self, progress: Progress, unwanted: Collection[str] = ()) -> Iterator[Records]:
        rows: list[Any] = []
        size = done = count = invalid = 0
        try:
            with self._connect() as database:
                keys = [key for key, topic in self.topics.items() if topic.name in unwanted]
                where = f"WHERE topic_id NOT IN ({','.join('?' * len(keys))})"
                query = f"SELECT topic_id, timestamp, data FROM messages {where} ORDER BY id"
                for row in database.execute(query, keys):
                    if tuple(map(type, row)) != (int, int, bytes) or row[0] not in self.topics:
                        invalid += 1
                        continue
                    rows.append(row)
                    size += len(row[2]) + 32
                    count += 1
                    if size >= BATCH_BYTES:
                        done += size
                        progress(min(1.0, done / self._size))
                        yield self._records(rows)
                        rows = []
                        size = 0
        except _ERRORS as error:
            self._note(f"is cut short or damaged ({error}): only {count} messages are read")
        if invalid:
            self._note(f"{invalid} messages are damaged, and left out")
        if rows:
            yield self._records(rows)

    def _records(self, rows: list[Any]) -> Records:
        channels, times, payloads = zip(*rows, strict=True)
        channel = np.array(channels, np.int64)
        time = np.array(times, np.int64)
        zeros = np.zeros_like(time)
        records = Records(b"", self.topics, channel, time, time, zeros, zeros, zeros)
        return records.with_payloads(payloads)
