"""What a file of a bag gives, whichever format it is in."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.progress import Progress

Times = NDArray[np.int64]
"""ns."""

REPEATED = 2**32 - 1
"""The sequence number of a latched message that one of our files repeats from the one before."""
IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
BATCH_BYTES = 8 << 20  # enough to spread NumPy's cost per call


class BagTopic(NamedTuple):
    name: str
    message_type: str
    definition: str = ""
    """In ROS's msg format, where the file has it."""
    qos: str = ""
    encoding: str = "cdr"


class Records(NamedTuple):
    """Serialized messages that follow one another in a file. Each array has an entry for each."""

    data: bytes
    topics: dict[int, BagTopic]
    channel: Times
    """A key of `topics`."""
    log_time: Times
    publish_time: Times
    sequence: Times
    start: Times
    """In `data`."""
    size: Times

    def payloads(self, rows: Sequence[int] | NDArray[np.intp]) -> list[bytes]:
        spans = zip(self.start[rows].tolist(), self.size[rows].tolist(), strict=True)
        return [self.data[start : start + size] for start, size in spans]

    def only(self, keep: NDArray[np.bool_]) -> "Records":
        return Records(self.data, self.topics, *(each[keep] for each in self[2:]))

    def with_payloads(self, payloads: Sequence[bytes]) -> "Records":
        size = np.array([len(each) for each in payloads], dtype=np.int64)
        return self._replace(data=b"".join(payloads), start=np.cumsum(size) - size, size=size)


class Storage(Protocol):
    topics: dict[int, BagTopic]
    counts: dict[str, int] | None
    """Messages by topic, unless the file has lost its index."""

    def records(self, progress: Progress, unwanted: Collection[str] = ()) -> Iterator[Records]:
        """The `unwanted` topics are left out where that saves reading them."""


def gather(data: bytes, starts: Times, size: int) -> NDArray[np.uint8]:
    """(starts, size): the bytes from each start on."""
    windows = np.ndarray((len(data) - size + 1, size), np.uint8, data, strides=(1, 1))
    return windows[starts]
