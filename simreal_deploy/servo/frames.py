"""Each servo tick's state and command, in a ring that other processes read when they please.

The servo process only writes, and never learns of a reader. A reader that falls a whole ring
behind loses frames, and counts them.
"""

import enum
import mmap
import os
import time
import weakref
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common import shared_memory
from simreal_deploy.common.arrays import Floats
from simreal_deploy.drivers.driver import TRUTH_SIZE
from simreal_deploy.estimation.uncertainty import Uncertainty
from simreal_deploy.robot.command import COMMAND_ROWS
from simreal_deploy.servo.payloads import state_parts

CAPACITY = 8192  # frames: 16 s at 500 Hz, in 21 MB for a humanoid
_HEAD = 3  # a frame's stamp, clock and marks


class Mark(enum.IntEnum):
    """The bits of `Frame.marks`."""

    FRESH = 1
    """The driver had a new state."""
    RUNNING = 2
    SAMPLED = 4
    """A policy tick, or the first for `SAMPLE_PERIOD`. Only such a frame has the truth,
    and the estimate's uncertainty."""
    UNESTIMATED = 8
    """The base's velocity and position were left for the reader to estimate."""


# ns. A fast /clock costs every Python node that follows it a large fraction of a core.
SAMPLE_PERIOD = 20_000_000


class Frame(NamedTuple):
    stamp: int
    """ns of the robot's time."""
    clock: int
    """ns on the monotonic clock."""
    marks: int
    values: Floats
    """The state, the applied command, the estimate's `Uncertainty`, and any truth."""


class Frames(NamedTuple):
    """Consecutive frames, with a leading axis on each field of `Frame`."""

    stamps: list[int]
    clocks: list[int]
    marks: list[int]
    values: Floats

    def each(self) -> Iterator[Frame]:
        """Their values are views."""
        return map(Frame, *self)


class FrameLayout(NamedTuple):
    """Where each part lies in `Frame.values`."""

    state: slice
    command: slice
    uncertainty: slice
    truth: slice

    @classmethod
    def of(cls, joints: int) -> "FrameLayout":
        state_end = sum(state_parts(joints, {}).values())
        command_end = state_end + len(COMMAND_ROWS) * joints
        uncertainty = slice(command_end, command_end + len(Uncertainty()))
        truth = slice(uncertainty.stop, uncertainty.stop + TRUTH_SIZE)
        return cls(slice(0, state_end), slice(state_end, command_end), uncertainty, truth)


def _views(
    memory: mmap.mmap | bytes, joints: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], Floats]:
    """The count of frames so far, each frame's head, and each frame's values."""
    numbers = np.frombuffer(memory, np.int64, 1 + _HEAD * CAPACITY)
    values = np.frombuffer(memory, np.float64, offset=numbers.nbytes)
    width = FrameLayout.of(joints).truth.stop
    return numbers[:1], numbers[1:].reshape(CAPACITY, _HEAD), values.reshape(CAPACITY, width)


def frames_in_copy(ring: bytes, joints: int, whole: int, written: int) -> Frames:
    """Those that are intact in a copy of the ring, oldest first.

    `whole` frames were there when the copy began. By its end, `written` were, and the writer may
    have been at work on one more.
    """
    _, heads, values = _views(ring, joints)
    rows = np.arange(max(written + 1 - CAPACITY, 0), whole) % CAPACITY
    stamps, clocks, marks = heads[rows].T.tolist()
    return Frames(stamps, clocks, marks, values[rows])


class FrameWriter:
    def __init__(self, joints: int) -> None:
        layout = FrameLayout.of(joints)
        size = 8 * (1 + CAPACITY * (_HEAD + layout.truth.stop))
        memory, self.descriptor = shared_memory.create(size)
        weakref.finalize(self, os.close, self.descriptor)
        count, heads, values = _views(memory, joints)
        values.fill(0.0)  # or each tick of the first round would wait for a page
        self._count = count.data
        self._heads = heads.reshape(-1).data
        self._states = values[:, layout.state]
        self._commands = values[:, layout.command].reshape(CAPACITY, len(COMMAND_ROWS), joints)
        self._uncertainties = values[:, layout.uncertainty]
        self._truths = values[:, layout.truth]
        self.count = 0

    def write(
        self,
        stamp: int,
        marks: int,
        state: Floats,
        command: Floats,
        truth: Floats | None,
        uncertainty: Uncertainty | None = None,
    ) -> None:
        row = self.count % CAPACITY
        self._states[row] = state
        self._commands[row] = command
        if truth is not None:
            self._truths[row] = truth
        if uncertainty is not None:
            self._uncertainties[row] = uncertainty
        head = _HEAD * row
        self._heads[head] = stamp
        self._heads[head + 1] = time.monotonic_ns()
        self._heads[head + 2] = marks
        self._count[0] = self.count = self.count + 1


class FrameReader:
    """It begins with the next frame to be written."""

    def __init__(self, descriptor: int, joints: int, max_lag: int = CAPACITY) -> None:
        """It takes the descriptor over. Frames that are more than `max_lag` old count as lost."""
        self._count, self._heads, self._values = _views(shared_memory.attach(descriptor), joints)
        self._max_lag = max_lag
        self.next = self.written
        """The number of the next frame to be read."""
        self.lost = 0

    @property
    def written(self) -> int:
        """Unless the writer has said so or ended, the last of these may not be visible in whole.

        Python cannot order stores, and on Arm the count may arrive before the frame.
        """
        return int(self._count[0])

    def read(self, end: int) -> Frames:
        """Copies of the frames from `next` up to the number `end`."""
        rows = np.arange(max(self.next, end - self._max_lag), end) % CAPACITY
        heads = self._heads[rows]
        values = self._values[rows]
        # The writer may have come round meanwhile, and be at work on one more.
        first = end - len(rows)
        torn = min(max(self.written + 1 - CAPACITY - first, 0), len(rows))
        self.lost += max(first + torn - self.next, 0)
        self.next = max(end, self.next)
        stamps, clocks, marks = heads[torn:].T.tolist()
        return Frames(stamps, clocks, marks, values[torn:])
