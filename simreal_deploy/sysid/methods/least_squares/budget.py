"""How much a fit may simulate. The budget counts physics steps, not time, so a fit repeats."""

import numpy as np

from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.methods.least_squares.objective import JointObjective

WORK = 7e7  # physics steps times degrees of freedom: 80 s or less on two cores
OVERHEAD = 4  # a step's fixed cost, in degrees of freedom
MIN_CLIPS = 12
MIN_STEPS = 2
MAX_STEPS = 12


class Budget:
    """`until` is the fraction of the whole budget up to which a part of the fit may spend."""

    def __init__(self, robot: Robot, work: FitContext, effort: float) -> None:
        self._work = work
        self._start = work.steps
        self._reported = 0.0
        self._total = effort * WORK / (int(robot.source.model.nv) + OVERHEAD)
        self._substeps = Plant.tick_of(robot)[0]

    def clips(self, until: float, replays: float, like: SegmentBatch) -> int:
        """How many clips as long as those of `like` can be replayed `replays` times each."""
        return max(int(self._ticks(until) / (replays * like.ticks)), MIN_CLIPS)

    def further_clips(self, fraction: float, replays: float, like: SegmentBatch) -> int:
        """As `clips`, within this fraction of the budget, whatever has been spent."""
        return self.clips(self._spent + fraction, replays, like)

    def steps(self, until: float, objective: JointObjective) -> int:
        """How many iterations of the optimiser there is room for."""
        ticks_per_step = objective.replays * len(objective.clips) * objective.clips.ticks
        return int(np.clip(round(self._ticks(until) / ticks_per_step), MIN_STEPS, MAX_STEPS))

    def report(self, doing: str, at_least: float = 0.0) -> None:
        """Report the spent fraction as the fit's progress."""
        self._reported = min(max(self._reported, self._spent, at_least), 0.99)
        self._work.progress(self._reported, doing)

    @property
    def _spent(self) -> float:
        return (self._work.steps - self._start) / self._total

    def _ticks(self, until: float) -> float:
        return (until - self._spent) * self._total / self._substeps
