"""Turns a bag's serialized messages into objects, or into blocks of numbers."""

import collections
import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from simreal_deploy.common.arrays import Indices
from simreal_deploy.common.errors import InputError
from simreal_deploy.drivers.unitree.layouts import TYPE_NAMES
from simreal_deploy.recording.reading import controller_state
from simreal_deploy.recording.reading.block import Block
from simreal_deploy.recording.reading.layout import MessageLayout, Rows
from simreal_deploy.recording.reading.mcap_records import Damaged
from simreal_deploy.recording.reading.storage import BagTopic, Records, gather

KEPT_LAYOUTS = 8  # for each size of a topic's messages
MAX_RUNS = 32  # beyond this, several publishers take turns on the topic
_NAMES = {
    struct: name.replace("::dds_::", "/").replace("::", "/").removesuffix("_")
    for struct, name in TYPE_NAMES.items()
}


def unitree_definition(message_type: str) -> str:
    """In ROS's msg format, with those of its parts. Empty for any other type."""
    structs: list[Any] = [struct for struct, name in _NAMES.items() if name == message_type]
    lines: list[str] = []
    for struct in structs:  # which grows as parts are met
        if lines:
            lines += ["=" * 80, f"MSG: {_short(struct)}"]
        for name in struct.names:
            member = struct[name]
            if member.base.names and member.base not in structs:
                structs.append(member.base)
            lines.append(f"{_short(member.base)}{list(member.shape) or ''} {name}")
    return "\n".join(lines)


def _short(kind: np.dtype[Any]) -> str:
    return _NAMES[kind].replace("/msg/", "/") if kind.names else kind.name


class Decoder:
    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._layouts: dict[tuple[str, int], collections.deque[MessageLayout]] = {}

    @functools.cached_property
    def _types(self) -> Typestore:
        return get_typestore(Stores.ROS2_JAZZY)

    def learn(self, topic: BagTopic) -> None:
        """Refuses a topic whose messages cannot be understood."""
        kind = topic.message_type
        known = self._types.fielddefs
        if topic.encoding != "cdr":
            problem = f"is encoded as {topic.encoding!r}, not as ROS 2's cdr; convert the bag"
            raise InputError(problem, field=topic.name)
        if kind not in known and kind == controller_state.TYPE and not topic.definition:
            for name, text in controller_state.VERSIONS.items():
                if name not in known:
                    self._types.register(get_types_from_msg(text, name))
        elif kind not in known:
            try:
                text = topic.definition or unitree_definition(kind)
                found = get_types_from_msg(text, kind) if text else {}
                self._types.register({name: found[name] for name in found if name not in known})
                self._types.generate_msgdef(kind, ros_version=2)  # fails if a part is missing
            except Exception:  # rosbags raises many kinds for a bad definition
                known.pop(kind, None)
                problem = f"the bag does not define its type {kind!r}; record it in MCAP"
                raise InputError(problem, field=topic.name) from None

    def definition(self, topic: BagTopic) -> str:
        try:
            self.learn(topic)
        except InputError:
            return ""
        if topic.message_type not in self._types.fielddefs:  # each message tells its version
            return ""
        return self._types.generate_msgdef(topic.message_type, ros_version=2)[0]

    def message(self, topic: BagTopic, data: bytes) -> Any:
        """None if it is damaged."""
        for version in self._versions(topic):
            with contextlib.suppress(Exception):  # as above
                return self._types.deserialize_cdr(data, version)
        self._unreadable(topic)
        return None

    def blocks(self, topic: BagTopic, records: Records, rows: Indices) -> Iterator[Block]:
        """In file order, except that publishers who take turns get a block each."""
        forms: dict[Any, list[tuple[Indices, Block]]] = collections.defaultdict(list)
        sizes = records.size[rows]
        for size in np.unique(sizes).tolist():
            left = rows[sizes == size]
            for layout, which, raw in self._alike(
                topic, gather(records.data, records.start[left], size)
            ):
                times = records.log_time[left[which]], records.publish_time[left[which]]
                block = Block.of(topic.name, times, layout.read(raw), layout.texts)
                forms[block.form].append((left[which], block))
        whole = []
        for parts in forms.values():
            places = np.concatenate([each for each, _ in parts])
            block = Block.join([each for _, each in parts])
            if len(parts) > 1:
                block = block.rows(np.argsort(places))
                places = np.sort(places)
            whole.append((places, block))
        runs = []
        for places, block in whole:
            cuts = np.flatnonzero(np.diff(np.searchsorted(rows, places)) > 1) + 1
            edges = [0, *(cuts.tolist() if len(cuts) < MAX_RUNS else []), len(places)]
            runs += [(places[a], block.rows(slice(a, b))) for a, b in itertools.pairwise(edges)]
        for _, block in sorted(runs, key=lambda run: run[0]):
            yield block

    def _alike(self, topic: BagTopic, raw: Rows) -> Iterator[tuple[MessageLayout, Indices, Rows]]:
        """Sorts messages of one size by their layout."""
        key = (topic.name, raw.shape[1])
        left = np.arange(len(raw))
        kept = self._layouts.setdefault(key, collections.deque(maxlen=KEPT_LAYOUTS))
        while len(left):
            layout = next((each for each in kept if each.fits(raw[:1])[0]), None)
            if layout is None:
                if (layout := self._layout(topic, raw[0].tobytes())) is None:
                    self._unreadable(topic)
                    left = left[1:]
                    raw = raw[1:]
                    continue
                kept.appendleft(layout)
            fitting = layout.fits(raw)
            yield layout, left[fitting], raw if fitting.all() else raw[fitting]
            left = left[~fitting]
            raw = raw[~fitting]

    def _versions(self, topic: BagTopic) -> list[str]:
        """The types that a message of this topic may be of."""
        kind = topic.message_type
        undefined = kind == controller_state.TYPE and kind not in self._types.fielddefs
        return list(controller_state.VERSIONS) if undefined else [kind]

    def _layout(self, topic: BagTopic, sample: bytes) -> MessageLayout | None:
        for version in self._versions(topic):
            with contextlib.suppress(Damaged, TypeError):  # the latter for a wide string
                return MessageLayout(self._types, version, sample)
        return None

    def _unreadable(self, topic: BagTopic) -> None:
        self._note(f"{topic.name}: messages that are no valid {topic.message_type} are left out")
