"""Writes a rosbag2 folder in MCAP. rosbag2 has no wheels, and rosbags' writer cannot flush."""

import contextlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from mcap.writer import Writer
from rosbags.typesys import Stores, get_typestore

from simreal_deploy.common.errors import InputError
from simreal_deploy.recording.folder import require_free

METADATA_VERSION = 8  # the last that Humble's rosbag2 reads
_FOREVER = {"sec": 9223372036, "nsec": 854775807}


class Channel(NamedTuple):
    topic: str
    message_type: str
    """Such as `sensor_msgs/msg/JointState`."""
    latched: bool = False


class Message(NamedTuple):
    channel: int
    """Its place in the writer's channels."""
    log_time: int
    """ns."""
    publish_time: int
    sequence: int
    data: bytes
    """CDR."""


class BagWriter:
    """What `sync` has returned on survives a kill or a power cut."""

    def __init__(self, folder: Path, channels: Sequence[Channel]) -> None:
        require_free(folder)
        self.folder, self._channels = folder, channels
        self._name = f"{folder.absolute().name}_0.mcap"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._file = (folder / self._name).open("xb")
        except OSError as error:
            problem = f"cannot be written ({error.strerror}); record to another folder"
            raise InputError(problem, file=folder) from None
        self._writer = Writer(self._file)
        self._writer.start(profile="ros2", library="simreal_deploy")
        self._types = get_typestore(Stores.ROS2_JAZZY)
        schemas = {}
        for name in dict.fromkeys(channel.message_type for channel in channels):
            definition, _ = self._types.generate_msgdef(name, ros_version=2)
            schemas[name] = self._writer.register_schema(name, "ros2msg", definition.encode())
        self._ids = [
            self._writer.register_channel(
                each.topic, "cdr", schemas[each.message_type], {"offered_qos_profiles": _qos(each)}
            )
            for each in channels
        ]
        self._counts = [0] * len(channels)
        self._first, self._last = 2**63 - 1, 0
        for directory in (folder, folder.absolute().parent):  # or the file itself may be lost
            with contextlib.suppress(OSError):  # some network drives cannot sync a folder
                descriptor = os.open(directory, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.folder).free

    def write(self, message: Message) -> None:
        channel, log_time, publish_time, sequence, data = message
        self._writer.add_message(self._ids[channel], log_time, data, publish_time, sequence % 2**32)
        self._counts[channel] += 1
        self._first, self._last = min(self._first, log_time), max(self._last, log_time)

    def sync(self) -> None:
        self._writer.flush()  # type: ignore[no-untyped-call]
        os.fsync(self._file.fileno())

    def close(self, notes: dict[str, str]) -> None:
        """Write the index and metadata.yaml, which keeps `notes` as its custom data."""
        with self._file:
            metadata = self._metadata(notes)
            self._writer.add_metadata("rosbag2", {"serialized_metadata": yaml.safe_dump(metadata)})
            self._writer.finish()  # type: ignore[no-untyped-call]
            self._file.flush()
            os.fsync(self._file.fileno())
        draft = self.folder / "metadata.yaml.part"
        draft.write_text(yaml.safe_dump({"rosbag2_bagfile_information": metadata}, sort_keys=False))
        draft.rename(self.folder / "metadata.yaml")

    def abandon(self) -> None:
        """Leave the file as a crash would."""
        self._file.close()

    def _metadata(self, notes: dict[str, str]) -> dict[str, Any]:
        def span() -> dict[str, Any]:
            first = min(self._first, self._last)
            return {
                "starting_time": {"nanoseconds_since_epoch": first},
                "duration": {"nanoseconds": self._last - first},
                "message_count": sum(self._counts),
            }

        topics = [
            {
                "topic_metadata": {
                    "name": channel.topic,
                    "type": channel.message_type,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": _qos(channel),
                    "type_description_hash": self._types.hash_rihs01(channel.message_type),
                },
                "message_count": count,
            }
            for channel, count in zip(self._channels, self._counts, strict=True)
        ]
        return {
            "version": METADATA_VERSION,
            "storage_identifier": "mcap",
            **span(),
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._name],
            "files": [{"path": self._name, **span()}],
            "custom_data": notes,
            "ros_distro": os.environ.get("ROS_DISTRO", ""),
        }


def _qos(channel: Channel) -> str:
    """What `ros2 bag play` offers the topic with, in the numbers of rmw's enums."""
    profile = {
        "history": 1,  # keep last
        "depth": 10,
        "reliability": 1,  # reliable
        "durability": 1 if channel.latched else 2,  # transient local, volatile
        "deadline": dict(_FOREVER),
        "lifespan": dict(_FOREVER),
        "liveliness": 1,  # automatic
        "liveliness_lease_duration": dict(_FOREVER),
        "avoid_ros_namespace_conventions": False,
    }
    return str(yaml.safe_dump([profile], sort_keys=False))
