"""A vectorised CDR decoder, which reads many messages by the byte offsets found in one.

rosbags makes an object of each message. benchmarks/read_bag.py compares the two.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from rosbags.interfaces import Nodetype
from rosbags.typesys.store import Typestore

from simreal_deploy.common.arrays import Flags
from simreal_deploy.recording.reading.mcap_records import Damaged

FRAME = "header.frame_id"
_HEADER = 4  # bytes before CDR's data, from which its numbers are aligned
_ALIASES = {"byte": "uint8", "char": "uint8", "octet": "uint8", "bool": "uint8"}
_VECTORS = {
    "geometry_msgs/msg/Vector3": [0, 1, 2],
    "geometry_msgs/msg/Point": [0, 1, 2],
    "geometry_msgs/msg/Quaternion": [3, 0, 1, 2],
}
Rows = NDArray[np.uint8]


class MessageLayout:
    """Fields go by their dotted path. One inside an array of messages has an entry for each."""

    def __init__(self, types: Typestore, message_type: str, sample: bytes) -> None:
        if sample[:2] not in (b"\0\0", b"\0\1"):
            raise Damaged
        self._types = types
        self._sample = sample
        self._place = _HEADER
        self._order: Literal["<", ">"] = "<" if sample[1] else ">"
        self._fixed = [0, 1]
        self._numbers: dict[str, tuple[np.dtype[Any], list[int], tuple[int, ...]]] = {}
        self._frame = slice(0, 0)
        self.texts: dict[str, list[str]] = {}
        """The same in every message that fits; only the header's frame may differ."""
        self._message(message_type, "", listed=False)
        if len(sample) - self._place > 7:  # more than padding: it is not of this type
            raise Damaged
        self._where = np.array(self._fixed)
        self._expected = np.frombuffer(sample, np.uint8)[self._where]

    def fits(self, rows: Rows) -> Flags:
        """Which of some messages, as long as the sample, have its lengths and texts."""
        fitting: Flags = (rows.take(self._where, axis=1) == self._expected).all(axis=1)
        return fitting

    def read(self, rows: Rows) -> dict[str, NDArray[Any]]:
        """Each field has one row for each message. Quaternions are w x y z."""
        fields = {}
        for path, (kind, places, shape) in self._numbers.items():
            size = kind.itemsize
            if places and places == list(range(places[0], places[-1] + 1, size)):
                raw = rows[:, places[0] : places[-1] + size].copy()
            else:
                raw = rows.take((np.array(places, np.intp)[:, None] + np.arange(size)).ravel(), 1)
            values = raw.view(kind).astype(kind.newbyteorder("="), copy=False)
            fields[path] = values.reshape(len(rows), *shape)
        if self._frame.stop:
            frames = rows[:, self._frame].copy()
            fields[FRAME] = frames.view(f"S{frames.shape[1]}")[:, 0]
        return fields

    def _advance(self, size: int, count: int = 1) -> int:
        start = self._place + (-(self._place - _HEADER) % size if count else 0)
        self._place = start + size * count
        if self._place > len(self._sample):
            raise Damaged
        return start

    def _length(self) -> int:
        start = self._advance(4)
        self._fixed += range(start, start + 4)
        raw = self._sample[start : start + 4]
        length = int.from_bytes(raw, "little" if self._order == "<" else "big")
        if length > len(self._sample):
            raise Damaged
        return length

    def _add(self, path: str, base: str, count: int, *, listed: bool) -> list[int]:
        kind = np.dtype(_ALIASES.get(base, base)).newbyteorder(self._order)
        start = self._advance(kind.itemsize, count)
        places = self._numbers[path][1] if path in self._numbers else []
        places += range(start, self._place, kind.itemsize)
        self._numbers[path] = kind, places, (len(places),) if listed else ()
        return places

    def _message(self, name: str, path: str, *, listed: bool) -> None:
        if order := _VECTORS.get(name):
            places = self._add(path, "float64", len(order), listed=True)
            places[-len(order) :] = [places[index - len(order)] for index in order]
            return
        for field, node in self._types.fielddefs[name][1]:
            self._field(node, f"{path}.{field}" if path else field, 1, listed=listed)

    def _field(self, node: Any, path: str, count: int, *, listed: bool) -> None:
        kind, detail = node
        if kind in (Nodetype.ARRAY, Nodetype.SEQUENCE):
            count = detail[1] if kind == Nodetype.ARRAY else self._length()
            self._field(detail[0], path, count, listed=True)
        elif kind == Nodetype.NAME:
            for _ in range(count):
                self._message(detail, path, listed=listed)
        elif detail[0] == "string":
            for _ in range(count):
                self._text(path)
        else:
            self._add(path, detail[0], count, listed=listed)

    def _text(self, path: str) -> None:
        start = self._advance(1, self._length())
        if path == FRAME:
            self._frame = slice(start, self._place) if self._place > start else slice(0, 0)
            return
        self._fixed += range(start, self._place)
        text = self._sample[start : self._place].removesuffix(b"\0").decode(errors="replace")
        self.texts.setdefault(path, []).append(text)
