"""What a fit works with: an executor for its simulations, checkpoints, and its progress."""

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.progress import Progress, no_progress
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.robot.robot import Robot
from simreal_deploy.rollout.executor import Executor
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sysid.core.checkpoints import Arrays, Checkpoints
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayer import Replayer

Job = TypeVar("Job")
Result = TypeVar("Result")
MIN_BATCH = 16  # simulations a job: a tick's fixed cost is about that of so many
_STEPS = "steps so far"


class FitContext:
    """`FitContext(robot)` works in this process, keeps nothing and reports nothing."""

    def __init__(
        self,
        robot: Robot | None,
        *,
        executor: Executor | None = None,
        checkpoints: Checkpoints | None = None,
        progress: Progress = no_progress,
    ) -> None:
        self._robot = robot
        self._executor = executor or Executor()
        self._checkpoints = checkpoints
        self.workers = self._executor.workers
        self.progress = progress
        self.steps: int = 0
        """Physics steps of `play` so far. Budget by these: unlike time, they repeat."""
        self._remembering = False

    def remember(self, compute: Callable[[], Mapping[str, Any]]) -> Arrays:
        """The arrays that `compute` gives, or gave at this point of an interrupted fit.

        It must change nothing that is used later, such as a random generator. Keep them small.
        """
        checkpoints = None if self._remembering else self._checkpoints
        if checkpoints is not None and (found := checkpoints.recall()):
            self.steps = int(found.pop(_STEPS))
            return found
        outer = self._remembering
        self._remembering = True
        try:
            found = {name: np.asarray(value) for name, value in compute().items()}
        finally:
            self._remembering = outer
        if checkpoints is not None:
            checkpoints.keep({**found, _STEPS: self.steps})
        return found

    def play(
        self, space: Space, values: Floats, clips: SegmentBatch, signals: Sequence[str]
    ) -> dict[str, Floats]:
        """As `Replayer.play`: each signal is (sets, clips, samples, size)."""
        which, sets = np.divmod(np.arange(len(values) * len(clips)), len(values))
        found = self.play_pairs(space, values[sets], which, clips, signals)
        return {
            name: rows.reshape(len(clips), len(values), *rows.shape[1:]).swapaxes(0, 1)
            for name, rows in found.items()
        }

    def play_pairs(
        self,
        space: Space,
        values: Floats,
        which: Indices,
        clips: SegmentBatch,
        signals: Sequence[str],
    ) -> dict[str, Floats]:
        """As `Replayer.play_pairs`."""
        assert self._robot
        self.steps += len(values) * clips.ticks * Plant.tick_of(self._robot)[0]
        jobs = []
        count = min(self.workers, max(1, len(values) // MIN_BATCH))
        for rows in np.array_split(np.arange(len(values)), count):
            used, places = np.unique(which[rows], return_inverse=True)
            jobs.append(_Replay(space, values[rows], places, clips.take(used), tuple(signals)))
        parts = self.map(_replay, jobs)
        return {name: np.concatenate([part[name] for part in parts]) for name in signals}

    def map(self, function: Callable[[Robot, Job], Result], jobs: Sequence[Job]) -> list[Result]:
        """`function` is one of a module. A result must not depend on how the work is divided."""
        assert self._robot
        return self._executor.map(functools.partial(_without_progress, function), self._robot, jobs)

    def map_without_robot(
        self,
        function: Callable[[Job, Progress], Result],
        jobs: Sequence[Job],
        progress: Progress = no_progress,
    ) -> list[Result]:
        """As `map`, for jobs that simulate nothing, such as the training of a network."""
        return self._executor.map(functools.partial(_without_robot, function), None, jobs, progress)


class _Replay(NamedTuple):
    space: Space
    values: Floats
    which: Indices
    clips: SegmentBatch
    signals: tuple[str, ...]


_own = threading.local()  # a Dask worker runs jobs in threads, and a plant serves one at a time


def replayer_for(robot: Robot, space: Space) -> Replayer:
    """This thread's last replayer, with its plants, if that was for the same robot and space."""
    key = robot, space.labels, space.widest().content()
    if getattr(_own, "key", None) != key:
        _own.replayer = Replayer(robot, space)
        _own.key = key
    replayer: Replayer = _own.replayer
    return replayer


def _replay(robot: Robot, job: _Replay) -> dict[str, Floats]:
    return replayer_for(robot, job.space).play_pairs(*job[1:])


def _without_progress(
    function: Callable[[Robot, Job], Result], robot: Robot, job: Job, _: Progress
) -> Result:
    return function(robot, job)


def _without_robot(
    function: Callable[[Job, Progress], Result], _: None, job: Job, progress: Progress
) -> Result:
    return function(job, progress)
