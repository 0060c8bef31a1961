"""Writes a rosbag2 folder in MCAP. rosbag2 has no wheels, and rosbags' writer cannot flush."""

import contextlib
import functools
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.typesys import Stores, get_typestore

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.yaml_file import yaml_text
from simreal_deploy.recording.folder import free_bytes, require_free
from simreal_deploy.recording.mcap_writer import McapWriter
from simreal_deploy.recording.reading.mcap_file import LIBRARY
from simreal_deploy.recording.reading.storage import IMAGE_TYPES, REPEATED
from simreal_deploy.recording.runs import Run

METADATA_VERSION = 8  # the last that Humble's rosbag2 reads
FILE_BYTES = 1 << 30  # half an hour of a humanoid, and within what any file system takes
MAX_LATCHED = 64  # messages of one topic that a new file repeats
_FOREVER = {"sec": 9223372036, "nsec": 854775807}


class BagChannel(NamedTuple):
    topic: str
    message_type: str
    """Such as `sensor_msgs/msg/JointState`."""
    latched: bool = False
    shared: bool = False
    """Several publishers latch on it, so more than its last message holds."""
    definition: str = ""
    """In ROS's msg format, for a type that is not standard."""


class Message(NamedTuple):
    channel: int
    """Its place in the writer's channels."""
    log_time: int
    """ns."""
    publish_time: int
    sequence: int
    data: bytes
    """CDR."""


class Block(NamedTuple):
    """Messages of one channel, in order."""

    channel: int
    times: list[int]
    """ns at which each was published and logged."""
    messages: list[bytes]


class _Span(NamedTuple):
    first: int
    last: int
    counts: list[int]
    """Of messages, by channel."""

    def metadata(self) -> dict[str, Any]:
        return {
            "starting_time": {"nanoseconds_since_epoch": self.first},
            "duration": {"nanoseconds": self.last - self.first},
            "message_count": sum(self.counts),
        }


class BagWriter:
    """All that was written before `sync` returned survives a kill or a power cut.

    A file that a sync finds to have `file_bytes` is closed, and the next repeats what is latched.
    """

    def __init__(
        self, place: Path | Run, channels: Sequence[BagChannel], file_bytes: int = FILE_BYTES
    ) -> None:
        """`place` is a new folder, or a run in a folder that has a cap."""
        self._run = place if isinstance(place, Run) else None
        if isinstance(place, Run):
            folder = place.folder
        else:
            folder = place
            require_free(folder)
        self.folder = folder
        self.channels = list(channels)
        self._file_bytes = file_bytes
        self._types = get_typestore(Stores.ROS2_JAZZY)
        self._spans: dict[str, _Span] = {}
        """Of the finished files that are still there."""
        self._deleted = 0
        self._latched: dict[int, dict[bytes, Message]] = {
            place: {} for place, channel in enumerate(channels) if channel.latched
        }
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._start_file()
        except OSError as error:
            problem = f"cannot be written ({error.strerror}); record to another folder"
            raise InputError(problem, file=folder) from None

    def add_channels(self, channels: Sequence[BagChannel]) -> None:
        """A new file follows, since the topics of one without an index are read from its start."""
        for channel in channels:
            if channel.latched:
                self._latched[len(self.channels)] = {}
            self.channels.append(channel)
            self._full = True

    def free_bytes(self) -> int:
        return free_bytes(self.folder)

    def make_room(self, incoming: int) -> None:
        """Keep a run's folder under its cap, once so many bytes more are written."""
        if self._run:
            self._run.make_room(incoming, self._delete_oldest)

    def _delete_oldest(self) -> int:
        """Gives the bytes that it has freed."""
        if not self._spans:
            return 0
        path = self.folder / next(iter(self._spans))
        del self._spans[path.name]
        self._deleted += 1
        size = 0
        with contextlib.suppress(FileNotFoundError):  # the user may have moved it away
            size = path.stat().st_size
            path.unlink()
        return size or self._delete_oldest()

    def write_block(self, block: Block) -> None:
        """As `write` for each, with no sequence number."""
        channel, times, messages = block
        if self._full or channel in self._latched:
            for moment, data in zip(times, messages, strict=True):
                self.write(Message(channel, moment, moment, 0, data))
            return
        add_message = self._writer.add_message
        for moment, data in zip(times, messages, strict=True):
            add_message(self._ids[channel], 0, moment, moment, data)

    def write(self, message: Message) -> None:
        if self._full:
            self._roll_over(message.log_time)
        channel, log_time, publish_time, sequence, data = message
        if (held := self._latched.get(channel)) is not None:
            held.pop(data, None)
            held[data] = message
            if len(held) > (MAX_LATCHED if self.channels[channel].shared else 1):
                del held[next(iter(held))]
        sequence = sequence % 2**32 % REPEATED
        self._writer.add_message(self._ids[channel], sequence, log_time, publish_time, data)

    def sync(self) -> None:
        self._writer.flush()
        os.fsync(self._file.fileno())
        self._full |= bool(self._writer.counts) and self._file.tell() >= self._file_bytes

    def close(self, notes: dict[str, str]) -> None:
        """Write the index and metadata.yaml, which keeps `notes` as its custom data."""
        if self._deleted:
            notes = notes | {"deleted_files": str(self._deleted)}
        self._finish_file(notes)
        metadata = {"rosbag2_bagfile_information": self._metadata(self._spans, notes)}
        draft = self.folder / "metadata.yaml.part"
        draft.write_text(yaml_text(metadata), encoding="utf-8")
        draft.rename(self.folder / "metadata.yaml")

    def abandon(self) -> None:
        """Leave the file as a crash would."""
        self._file.close()

    def _roll_over(self, now: int) -> None:
        self._finish_file({})
        self._start_file()
        for channel, held in self._latched.items():
            for each in held.values():
                self._writer.add_message(
                    self._ids[channel], REPEATED, now, each.publish_time, each.data
                )

    def _start_file(self) -> None:
        self._name = f"{self.folder.absolute().name}_{self._deleted + len(self._spans)}.mcap"
        self._file = (self.folder / self._name).open("xb")
        self._full = False
        self._writer: McapWriter = McapWriter(self._file, "ros2", LIBRARY)
        schemas = {}
        for name, text in {each.message_type: each.definition for each in self.channels}.items():
            if not text and name in self._types.fielddefs:
                text, _ = self._types.generate_msgdef(name, ros_version=2)
            encoding = "ros2msg" if text else "unknown"
            schemas[name] = self._writer.add_schema(name, encoding, text.encode())
        self._ids = [
            self._writer.add_channel(
                each.topic,
                "cdr",
                schemas[each.message_type],
                {"offered_qos_profiles": _qos(each.latched)},
                apart=each.message_type in IMAGE_TYPES,
            )
            for each in self.channels
        ]
        for directory in (self.folder, self.folder.absolute().parent):  # or the file may be lost
            with contextlib.suppress(OSError):  # some network drives cannot sync a folder
                descriptor = os.open(directory, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def _finish_file(self, notes: dict[str, str]) -> None:
        with self._file:
            writer = self._writer
            writer.flush()
            counts = [writer.counts.get(each, 0) for each in self._ids]
            span = self._spans[self._name] = _Span(*writer.span, counts)
            metadata = self._metadata({self._name: span}, notes)
            writer.add_metadata("rosbag2", {"serialized_metadata": yaml_text(metadata)})
            writer.finish()
            os.fsync(self._file.fileno())

    def _hash(self, name: str) -> str:
        return self._types.hash_rihs01(name) if name in self._types.fielddefs else ""

    def _metadata(self, spans: dict[str, _Span], notes: dict[str, str]) -> dict[str, Any]:
        first = min((span.first for span in spans.values() if any(span.counts)), default=0)
        last = max(span.last for span in spans.values())
        by_file = [span.counts for span in spans.values()]  # an earlier one may know fewer channels
        counts = [sum(each) for each in itertools.zip_longest(*by_file, fillvalue=0)]
        topics = [
            {
                "topic_metadata": {
                    "name": channel.topic,
                    "type": channel.message_type,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": _qos(channel.latched),
                    "type_description_hash": self._hash(channel.message_type),
                },
                "message_count": count,
            }
            for channel, count in zip(self.channels, counts, strict=False)
        ]
        return {
            "version": METADATA_VERSION,
            "storage_identifier": "mcap",
            **_Span(first, last, counts).metadata(),
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": list(spans),
            "files": [{"path": name, **span.metadata()} for name, span in spans.items()],
            "custom_data": notes,
            "ros_distro": os.environ.get("ROS_DISTRO", ""),
        }


@functools.cache  # YAML is slow to write, and each topic has this three times
def _qos(latched: bool) -> str:
    """What `ros2 bag play` offers the topic with, in the numbers of rmw's enums."""
    profile = {
        "history": 1,  # keep last
        "depth": 10,
        "reliability": 1,  # reliable
        "durability": 1 if latched else 2,  # transient local, volatile
        "deadline": dict(_FOREVER),
        "lifespan": dict(_FOREVER),
        "liveliness": 1,  # automatic
        "liveliness_lease_duration": dict(_FOREVER),
        "avoid_ros_namespace_conventions": False,
    }
    return yaml_text([profile])
