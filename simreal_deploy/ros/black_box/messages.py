"""What robot_node, the keeper and a writer pass on. The keeper leaves all `bytes` unopened."""

from typing import NamedTuple

from simreal_deploy.servo.news import Announced

LOST = "error: the seconds before the fault are lost"


class Watch(NamedTuple):
    """The keeper's first message. It brings the ring of frames."""

    namespace: str
    ring_time: float
    """s that the ring holds."""
    run: bytes
    """A pickled `RunDescription`."""


class Over(NamedTuple):
    """robot_node ends in good order."""


class Snapshot(NamedTuple):
    """All that a writer needs."""

    run: bytes
    cause: str
    ring: bytes
    whole: int
    """The frames that had been written when the copy of the ring began."""
    written: int
    """And when it ended."""
    news: list[Announced]
    layouts: dict[int, bytes]
    """Each policy's encoded `TickLayout`, by its token."""
    answers: list[tuple[int, bytes]]
    """A token, and that policy's encoded `Answer` or `StoredFrame`."""
    rings: dict[int, int]
    """By token, the descriptor of a policy's frames, which the writer inherits."""
