"""How much a fit may simulate. It counts steps, not time, so that a result repeats."""

import numpy as np

from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sysid.core.clips import Clips
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.methods.least_squares.objective import JointObjective

WORK = 7e7  # physics steps, each counted by the model's size: 80 s or less on two cores
OVERHEAD = 4  # degrees of freedom that a step costs with none
FEWEST_CLIPS = 12
FEWEST_STEPS = 2
MOST_STEPS = 12


class Budget:
    """`until` is a share of the whole, up to which something may spend."""

    def __init__(self, robot: Robot, work: FitContext, effort: float) -> None:
        self._work = work
        self._start = work.steps
        self._shown = 0.0
        self._whole = effort * WORK / (int(robot.source.model.nv) + OVERHEAD)
        self._substeps = Plant.tick_of(robot)[0]

    def clips(self, until: float, replays: float, like: Clips) -> int:
        """How many can be replayed so many times."""
        return max(int(self._ticks(until) / (replays * like.ticks)), FEWEST_CLIPS)

    def steps(self, until: float, misfit: JointObjective) -> int:
        """How many steps of descent there is room for."""
        each = misfit.replays * len(misfit.clips) * misfit.clips.ticks
        return int(np.clip(round(self._ticks(until) / each), FEWEST_STEPS, MOST_STEPS))

    def show(self, doing: str, at_least: float = 0.0) -> None:
        self._shown = min(max(self._shown, self._spent, at_least), 0.99)
        self._work.show(self._shown, doing)

    @property
    def _spent(self) -> float:
        return (self._work.steps - self._start) / self._whole

    def _ticks(self, until: float) -> float:
        return (until - self._spent) * self._whole / self._substeps
