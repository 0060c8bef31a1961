"""A rosbag2 recording, ours or another's, whole or damaged."""

import contextlib
import functools
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.common.progress import Progress, no_progress, part_of
from simreal_deploy.common.text_file import readable
from simreal_deploy.common.unpack_limit import UnpackLimit
from simreal_deploy.recording.reading import bag_files
from simreal_deploy.recording.reading.block import Block
from simreal_deploy.recording.reading.decoder import Decoder
from simreal_deploy.recording.reading.mcap_records import Damaged, unpack
from simreal_deploy.recording.reading.source import Round
from simreal_deploy.recording.reading.storage import (
    IMAGE_TYPES,
    REPEATED,
    BagTopic,
    Records,
    Storage,
)

_LANDMARKS = ("robot/info", "joint_command/applied")  # only our robot_node has these
_ZSTD = b"\x28\xb5\x2f\xfd"
Names = Iterable[str | None]
"""Full names of topics. None, which `find` gives for an absent one, is passed over."""


class Batch:
    """A few megabytes of a bag, so that one pass can give both blocks and messages."""

    def __init__(self, records: Records, decoder: Decoder) -> None:
        self.records = records
        self._decoder = decoder

    def _channels(self, topics: Names) -> dict[int, BagTopic]:
        names = set(topics)
        chosen = {key: each for key, each in self.records.topics.items() if each.name in names}
        for topic in chosen.values():
            self._decoder.learn(topic)
        return chosen

    def messages(self, topics: Names) -> Iterator[tuple[str, int, Any]]:
        records = self.records
        chosen = self._channels(topics)
        rows = np.flatnonzero(np.isin(records.channel, list(chosen)))
        heads = records.channel[rows].tolist(), records.log_time[rows].tolist()
        for channel, time, data in zip(*heads, records.payloads(rows), strict=True):
            if (message := self._decoder.message(chosen[channel], data)) is not None:
                yield chosen[channel].name, time, message

    def blocks(self, topics: Names) -> Iterator[Block]:
        chosen = self._channels(topics)
        for topic in {each.name: each for each in chosen.values()}.values():
            channels = [key for key, each in chosen.items() if each[:2] == topic[:2]]
            rows = np.flatnonzero(np.isin(self.records.channel, channels))
            yield from self._decoder.blocks(topic, self.records, rows)


class Bag:
    def __init__(self, path: Path, namespace: str | None) -> None:
        self.path = path
        self.folder = path if path.is_dir() else path.parent
        self.damage: list[str] = []
        """What is cut or unreadable, in words. It is complete once the bag has been read."""
        self._scratch: Path | None = None
        self._decoder = Decoder(self._note)
        metadata = bag_files.read_metadata(path, self._note) if path.is_dir() else {}
        notes = metadata.get("custom_data")
        self.notes = {str(k): str(v) for k, v in notes.items()} if isinstance(notes, dict) else {}
        """The recorder's own, from metadata.yaml."""
        count = self.notes.get("dropped_messages", "")
        self.dropped = int(count) if count.isdecimal() else None
        """Messages that the recorder knew it had lost, if it lived to say so."""
        if reason := self.notes.get("ended_early"):
            self._note(f"the recording ended early: {reason}")
        if earlier := self.notes.get("repaired"):
            self._note(f"it was repaired from a bag with this damage: {earlier}")
        known = len(self.damage)
        self.files = bag_files.list_files(path, metadata, self._note) if path.is_dir() else [path]
        some_missing = len(self.damage) > known
        self._damaged_files = set(self.files if some_missing else ())
        if not self.files:
            raise InputError("holds no .mcap or .db3 file; name a recording's folder", file=path)
        self._storages = [self._open(file) for file in self.files]
        self.declared = {t.name: t for each in self._storages for t in each.topics.values()}
        self.topics = {name: topic.message_type for name, topic in self.declared.items()}
        """Each one's type, by its full name."""
        self.images = [name for name, kind in self.topics.items() if kind in IMAGE_TYPES]
        if not self.topics:
            cause = f" ({self.damage[-1]})" if self.damage else ""
            raise InputError(f"holds no message that can be read{cause}; record again", file=path)
        self.namespace = self._namespace() if namespace is None else f"/{namespace.strip('/')}"

    @classmethod
    def open(cls, path: str | Path, namespace: str | None = None) -> "Bag":
        """A folder, or one .mcap or .db3 file. `namespace` chooses among several robots."""
        with readable(Path(path)), located(path):
            return cls(Path(path), namespace)

    def find(self, name: str) -> str | None:
        """The full name here of a topic such as `policy/input`."""
        full = name if name.startswith("/") else f"{self.namespace.rstrip('/')}/{name}"
        return full if full in self.topics else None

    def count(self, topic: str) -> int | None:
        """A topic's messages, if the index says."""
        counts = [each.counts for each in self._storages if each.counts is not None]
        whole = len(counts) == len(self._storages)
        return sum(each.get(topic, 0) for each in counts) if whole else None

    def batches(self, progress: Progress | None = None, images: Names = ()) -> Iterator[Batch]:
        """They may lack the topics of images, which are most of a bag, but for those named."""
        unwanted = set(self.images).difference(images)
        with readable(self.path), located(self.path):
            sizes = [file.stat().st_size for file in self.files]
            for index, storage in enumerate(self._storages):
                start = sum(sizes[:index]) / sum(sizes)
                end = sum(sizes[: index + 1]) / sum(sizes)
                advance = part_of(progress or no_progress, start, end)
                limit = UnpackLimit(sizes[index], "if it is right, copy it with `ros2 bag convert`")
                for records in storage.records(advance, unwanted):
                    # A repeated message is new only if the file before may have lost it.
                    if index and self.files[index - 1] not in self._damaged_files:
                        records = records.only(records.sequence != REPEATED)
                    if len(records.size):
                        yield Batch(_unpacked(records, limit), self._decoder)
        if progress:
            progress(1.0)

    def messages(
        self, topics: Names, progress: Progress | None = None
    ) -> Iterator[tuple[str, int, Any]]:
        """Topic, log time in ns and message, in file order."""
        names = self.require(topics)
        for batch in self.batches(progress, names):
            yield from batch.messages(names)

    def blocks(self, topics: Names, progress: Progress | None = None) -> Iterator[Block]:
        """Each topic's blocks come in file order; those of different topics overlap in time."""
        names = self.require(topics)
        for batch in self.batches(progress, names):
            yield from batch.blocks(names)

    def rounds(self, topics: Names, progress: Progress | None = None) -> Iterator[Round]:
        names = self.require(topics)
        for batch in self.batches(progress, names):
            blocks = {name: list(batch.blocks([name])) for name in names}
            yield Round(int(batch.records.log_time[-1]), blocks)

    def require(self, topics: Names) -> list[str]:
        """The same names, once it is sure that their messages can be understood."""
        names = [name for name in topics if name is not None]
        with located(self.path):
            for name in names:
                if name not in self.topics:
                    raise InputError(unknown("topic", name, self.topics))
                self._decoder.learn(self.declared[name])
        return names

    def definition(self, topic: str) -> str:
        """Of a topic's type, in ROS's msg format; empty if neither the bag nor we have it."""
        return self.declared[topic].definition or self._decoder.definition(self.declared[topic])

    def _note(self, text: str, file: Path | None = None) -> None:
        if file:
            self._damaged_files.add(file)
            text = f"{file.name}: {text}"
        if text not in self.damage:
            self.damage.append(text)

    def _open(self, file: Path) -> Storage:
        return bag_files.open_file(
            file, self._scratch_folder, functools.partial(self._note, file=file)
        )

    def _scratch_folder(self) -> Path:
        if self._scratch is None:
            self._scratch = Path(tempfile.mkdtemp(prefix="simreal_"))
            weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        return self._scratch

    def _namespace(self) -> str:
        for marks in (_LANDMARKS, ("joint_states",)):
            ends = [(name, f"/{mark}") for name in self.topics for mark in marks]
            found = sorted(
                {name.removesuffix(end) or "/" for name, end in ends if name.endswith(end)}
            )
            if len(found) == 1:
                return found[0]
            if found and marks is _LANDMARKS:
                problem = f"holds several robots ({', '.join(found)}); choose with --namespace"
                raise InputError(problem, file=self.path)
        return "/"


def _unpacked(records: Records, limit: UnpackLimit) -> Records:
    """rosbag2 can compress each message by itself. No CDR starts as zstd does."""
    if not records.data.startswith(_ZSTD, int(records.start[0])):
        return records
    payloads = records.payloads(range(len(records.size)))
    for index, packed in enumerate(payloads):
        with contextlib.suppress(Damaged):  # the decoder will say so
            payloads[index] = unpack(packed, "zstd", limit)
    return records.with_payloads(payloads)
