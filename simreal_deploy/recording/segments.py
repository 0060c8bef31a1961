"""Unbroken segments of a log, and their split into training and validation data."""

import enum
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.command import COMMAND_ROWS

# By default, a pause is a gap if it is longer than both of these.
GAP_PERIODS = 5.0  # median sample periods
MIN_GAP = 0.1  # s

Part = TypeVar("Part")
Other = TypeVar("Other")


@dataclass(frozen=True)
class Segment:
    """T consecutive samples of one log, with no gap between them."""

    path: Path
    """The log's file, for messages."""
    rows: slice
    """The rows of the log that the samples come from."""
    time: Floats
    """(T,) s."""
    commands: Floats
    """(T, 5, joints): one `MotorCommand.data` a sample, in force from that sample on."""
    measured: dict[str, Floats]
    """Signals by name, each (T, size), in the units of `RobotState`. An unknown value is NaN."""
    modes: NDArray[np.str_] | None = None
    """(T,) the guard's mode, if the log has it."""

    @classmethod
    def of_signals(
        cls, path: Path, time: Floats, measured: dict[str, Floats], first_row: int = 0
    ) -> "Segment":
        """A segment that is not to be replayed, and so has the commands of no joint."""
        rows = slice(first_row, first_row + len(time))
        return cls(path, rows, time, np.zeros((len(time), len(COMMAND_ROWS), 0)), measured)

    def __len__(self) -> int:
        return len(self.time)

    @property
    def duration(self) -> float:
        """s from the first sample to the last."""
        return float(self.time[-1] - self.time[0])

    @property
    def period(self) -> float:
        """s: the median time between samples."""
        return float(np.median(np.diff(self.time))) if len(self) > 1 else 1.0

    def part(self, first: int, end: int) -> "Segment":
        """The samples from `first` up to, but not including, `end`. The arrays are views."""
        rows = slice(first, min(end, len(self)))
        offset = self.rows.start or 0
        return Segment(
            self.path,
            slice(offset + rows.start, offset + rows.stop),
            self.time[rows],
            self.commands[rows],
            {name: values[rows] for name, values in self.measured.items()},
            None if self.modes is None else self.modes[rows],
        )

    def divide(self, count: int) -> list["Segment"]:
        """Consecutive parts of about equal length: `count` of them, and at least one."""
        edges = np.linspace(0, len(self), max(count, 1) + 1).astype(int)
        return [self.part(first, end) for first, end in itertools.pairwise(edges.tolist())]


def split_at_gaps(
    time: Floats,
    usable: Flags | None = None,
    *,
    labels: NDArray[np.generic] | None = None,
    max_gap: float | None = None,
) -> list[slice]:
    """The rows of each unbroken stretch of usable samples. All arrays are (T,).

    A stretch ends where `time` jumps by more than `max_gap` seconds or goes back, where a sample
    is not `usable`, and where `labels`, such as a log's `segment` column, change.
    """
    steps = np.diff(time)
    if usable is None:
        usable = np.ones(len(time), bool)
    if max_gap is None:
        period = float(np.median(steps)) if steps.size else 0.0
        max_gap = max(GAP_PERIODS * period, MIN_GAP)
    breaks = (steps > max_gap) | (steps < 0) | (usable[1:] != usable[:-1])
    if labels is not None:
        breaks |= labels[1:] != labels[:-1]
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(time)]
    return [slice(a, b) for a, b in itertools.pairwise(edges) if a < b and usable[a]]


@dataclass(frozen=True)
class Dataset(Generic[Part]):
    """Data in two parts: a model is fitted to the first, and judged on the second."""

    training: Part
    validation: Part

    def map(self, function: Callable[[Part], Other]) -> "Dataset[Other]":
        return Dataset(function(self.training), function(self.validation))


class Holdout(enum.Enum):
    """Which items of a sequence become validation data."""

    RANDOM = enum.auto()
    """One at random from each block of consecutive items. A fixed rhythm could match a gait's."""
    PERIODIC = enum.auto()
    """The middle item of each block, whatever the seed."""
    LAST = enum.auto()
    """The end of the sequence, for a model that has to predict ahead."""


def train_validation_split(
    count: int,
    one_in: int,
    holdout: Holdout = Holdout.RANDOM,
    *,
    seed: int = 0,
    rounding: Callable[[float], int] = math.floor,
) -> Dataset[Indices]:
    """The rising indices of `count` items, with about one in `one_in` held out for validation.

    `RANDOM` and `LAST` hold out `rounding(count / one_in)` items, and at least one.
    """
    indices = np.arange(count)
    held_out = max(1, rounding(count / one_in))
    if holdout is Holdout.RANDOM:
        random = np.random.default_rng(seed)
        validation = np.array([random.choice(block) for block in np.array_split(indices, held_out)])
    elif holdout is Holdout.PERIODIC:
        validation = indices[one_in // 2 :: one_in]
    else:
        validation = indices[-held_out:]
    return Dataset(np.setdiff1d(indices, validation), validation)


def segment_dataset(
    segments: Sequence[Segment], duration: float, *, seed: int = 0
) -> Dataset[list[Segment]]:
    """Divide segments into parts of about `duration` s, and hold out a random one in four."""
    parts = [
        part
        for segment in segments
        for part in segment.divide(round(segment.duration / duration))
        if len(part) > 1
    ]
    if len(parts) < 2:
        problem = "is too short to fit one part and check on another; record for longer"
        raise InputError(problem, file=segments[0].path if segments else None)
    split = train_validation_split(len(parts), 4, seed=seed, rounding=round)
    return split.map(lambda indices: [parts[index] for index in indices])
