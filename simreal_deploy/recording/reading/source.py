"""Topics of ROS messages, whether a bag holds them or a CSV file that was exported from one."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from simreal_deploy.common.progress import Progress
from simreal_deploy.recording.reading.block import Block


class Round(NamedTuple):
    """The next messages of each topic."""

    now: int
    """The log time that the reading has reached, ns."""
    blocks: dict[str, list[Block]]


class TopicSource(Protocol):
    """`Bag` describes each member."""

    path: Path
    folder: Path
    topics: dict[str, str]
    namespace: str
    damage: list[str]
    dropped: int | None

    def find(self, name: str) -> str | None: ...

    def count(self, topic: str) -> int | None: ...

    def rounds(
        self, topics: Iterable[str], progress: Progress | None = None
    ) -> Iterator[Round]: ...
