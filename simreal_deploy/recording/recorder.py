"""Takes messages without ever waiting, and puts them on disk from a thread of its own."""

import collections
import contextlib
import threading

from simreal_deploy.common.errors import one_line
from simreal_deploy.recording.bag_writer import BagChannel, BagWriter, Block, Message
from simreal_deploy.recording.folder import RESERVE
from simreal_deploy.recording.reading.storage import IMAGE_TYPES

SYNC_PERIOD = 0.5  # s at most between syncs
MAX_QUEUE = 100_000  # messages: some 40 s of a humanoid, in 100 MB
MAX_IMAGE_BYTES = 128 << 20  # in the queue; more are dropped, and all else goes on
RESENT = 5 * 10**9  # ns; a longer step back is the clock's
MAX_PUBLISHERS = 32
OVERHEAD = 47  # bytes of a message's record and of its entry in the index


def _size(entry: Message | Block) -> int:
    return len(entry.messages) if isinstance(entry, Block) else 1


def _bytes(entry: Message | Block) -> int:
    """In the file, were it not compressed."""
    messages = entry.messages if isinstance(entry, Block) else [entry.data]
    return sum(map(len, messages)) + OVERHEAD * len(messages)


class Recorder:
    def __init__(self, writer: BagWriter) -> None:
        self._writer = writer
        self._queue: collections.deque[Message | Block] = collections.deque()
        self._added = 0
        self._taken = 0
        self._channels = list(writer.channels)
        self._image_bytes_added = 0
        self._image_bytes_taken = 0
        self._sequences: dict[int, list[int]] = collections.defaultdict(list)
        self._times: dict[int, int] = {}
        self._due = threading.Event()
        self._closing = False
        self._rejected = 0
        self._unwritten = 0
        self.written = 0
        self.lost = [0] * len(writer.channels)
        """Each channel's messages that never reached the queue, as by gaps in their numbers."""
        self.failure = ""
        """Why nothing more is being written."""
        self._thread = threading.Thread(target=self._work, name="bag", daemon=True)
        self._thread.start()

    @property
    def dropped(self) -> int:
        """Messages that are not in the bag, for any reason."""
        return sum(self.lost) + self._rejected + self._unwritten

    def add_channel(self, channel: BagChannel) -> int:
        """Gives its place."""
        self.lost.append(0)
        self._channels.append(channel)
        return len(self._channels) - 1

    def add(self, message: Message) -> None:
        """Its sequence is its publisher's count, or 0 where gaps cannot be told."""
        if message.sequence:
            # A topic may have several publishers; the nearest count below is taken for this one's.
            counts = self._sequences[message.channel]
            before = max((count for count in counts if count < message.sequence), default=0)
            if before:
                self.lost[message.channel] += message.sequence - before - 1
                counts.remove(before)
            counts[:] = [*counts[-MAX_PUBLISHERS:], message.sequence]
        # DDS hands on a lost message in its place, but with the time at which it came again.
        last = self._times.get(message.channel, -RESENT)
        if 0 <= last - message.log_time < RESENT:
            message = message._replace(log_time=last + 1)
        self._times[message.channel] = message.log_time
        self.add_counted(message)

    def add_counted(self, entry: Message | Block) -> None:
        """For messages that come in order, from a source that counts its own losses."""
        if self.failure or self._added - self._taken >= MAX_QUEUE:
            self._rejected += _size(entry)
        elif (image := self._image_bytes(entry)) and self._images_waiting() >= MAX_IMAGE_BYTES:
            self.lost[entry.channel] += _size(entry)
        else:
            self._image_bytes_added += image
            self._added += _size(entry)
            self._queue.append(entry)

    def _image_bytes(self, entry: Message | Block) -> int:
        return _bytes(entry) if self._channels[entry.channel].message_type in IMAGE_TYPES else 0

    def _images_waiting(self) -> int:
        return self._image_bytes_added - self._image_bytes_taken

    def write_soon(self) -> None:
        """Ask for what has been added to be put on disk now, and not at the end of a period."""
        self._due.set()

    def close(self) -> None:
        self._closing = True
        self._due.set()
        self._thread.join()
        self._discard()

    def _work(self) -> None:
        try:
            last = False
            while not (last or self.failure):
                self._due.wait(SYNC_PERIOD)
                self._due.clear()
                last = self._closing
                self._drain()
            self._discard()
            notes = {"dropped_messages": str(self.dropped), "ended_early": self.failure}
            self._writer.close(notes)
        except Exception as error:  # whatever it is, this thread must not end silently
            reason = getattr(error, "strerror", None) or one_line(error)
            self.failure = self.failure or f"cannot write ({reason})"
            self._discard()
            with contextlib.suppress(OSError):
                self._writer.abandon()

    def _discard(self) -> None:
        while self._queue:
            self._unwritten += _size(self._queue.popleft())

    def _drain(self) -> None:
        batch = [self._queue.popleft() for _ in range(len(self._queue))]
        count = sum(map(_size, batch))
        self._taken += count
        try:
            self._writer.add_channels(self._channels[len(self._writer.channels) :])
            incoming = sum(map(_bytes, batch))
            self._writer.make_room(incoming)
            if self._writer.free_bytes() < max(RESERVE, RESERVE // 2 + incoming):
                self.failure = "the disk is full"
                self._unwritten += count
                return
            for entry in batch:
                if isinstance(entry, Block):
                    self._writer.write_block(entry)
                else:
                    self._writer.write(entry)
            self._writer.sync()
        except Exception:
            self._unwritten += count
            raise
        self.written += count
        self._image_bytes_taken += sum(map(self._image_bytes, batch))
