"""A simulation's latest snapshots, in shared memory, for cameras in other processes to render."""

import enum
import os
import time
import weakref
from typing import NamedTuple

import numpy as np

from simreal_deploy.common import shared_memory
from simreal_deploy.common.arrays import Floats
from simreal_deploy.sim.cameras.snapshot import snapshot_size, snapshots
from simreal_deploy.sim.plant import Plant

CAPACITY = 1024  # ticks: 2 s at 500 Hz
_HEAD = 3  # the fields of a `Moment` before its snapshot


class CameraMishap(enum.IntEnum):
    NONE = 0
    FROZEN = 1
    BLANK = 2
    SILENT = 3
    MILLIMETRES = 4


class Moment(NamedTuple):
    time: float
    """s of the simulation."""
    clock: float
    """s on the monotonic clock."""
    mishap: CameraMishap
    snapshot: Floats


class SnapshotWriter:
    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        width = _HEAD + snapshot_size(plant.model)
        memory, self.descriptor = shared_memory.create(8 * (1 + CAPACITY * width))
        weakref.finalize(self, os.close, self.descriptor)
        self._count = np.frombuffer(memory, np.int64, 1)
        self._rows = np.frombuffer(memory, offset=8).reshape(CAPACITY, width)

    def write(self, now: float, mishap: CameraMishap = CameraMishap.NONE) -> None:
        row = self._rows[self._count[0] % CAPACITY]
        row[:_HEAD] = now, time.monotonic(), mishap
        row[_HEAD:] = snapshots(self._plant.batch)[0]
        self._count += 1


class SnapshotReader:
    def __init__(self, descriptor: int) -> None:
        """It takes the descriptor over."""
        memory = shared_memory.attach(descriptor)
        self._count = np.frombuffer(memory, np.int64, 1)
        self._rows = np.frombuffer(memory, offset=8).reshape(CAPACITY, -1)
        self._next = 0

    def read(self) -> list[Moment]:
        """Those since the last call, oldest first, but none that the writer will soon reach."""
        end = int(self._count[0])
        rows = self._rows[np.arange(max(self._next, end - CAPACITY // 2), end) % CAPACITY]
        self._next = end
        return [
            Moment(now, clock, CameraMishap(int(mishap)), row[_HEAD:])
            for (now, clock, mishap), row in zip(rows[:, :_HEAD].tolist(), rows, strict=True)
        ]
