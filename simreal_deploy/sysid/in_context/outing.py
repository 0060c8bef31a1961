"""Simulated robots under changing commands, as a twin would hear of them."""

from collections.abc import Sequence

import numpy as np

from simreal_deploy.analysis.evaluation.commands import Commands
from simreal_deploy.estimation.estimator import NEEDS, estimator_for
from simreal_deploy.robot.state import RobotState
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest
from simreal_deploy.sim.draw import generator
from simreal_deploy.sim.world import World

HOLD = (1.0, 4.0)  # s of one command
STANDING = 0.15  # of the commands of a policy that walks
MISSED = 0.02  # of the states, which a busy node never sees


class Outing:
    """After each `tick` that says so, `state` and `rollout.applied` are news for a twin."""

    def __init__(
        self,
        subject: PolicyUnderTest,
        world: World,
        seed: int,
        episodes: Sequence[int],
        *,
        rate: float | None = None,
        odometry: bool = True,
    ) -> None:
        """`rate` is of the states, in Hz; unset, the servo's. With `odometry`, the base's
        velocity is estimated as on hardware, and otherwise it is the simulator's."""
        self.seeds = [(seed, episode) for episode in episodes]
        self.rollout = rollout = BatchRollout(subject, world, self.seeds)
        robot = subject.robot
        count = len(episodes)
        period = rollout.plant.period
        self.state = RobotState.zeros(robot, (count,))
        self._one = RobotState.zeros(robot)
        self._every = max(1, round(1.0 / (rate * period))) if rate else 1
        self._source = Commands(subject.policy)
        self._walks = subject.policy.contract.command.kind
        self._commands = self._source.of(seed, range(count))
        self._due = np.zeros(count)
        self._randoms = [generator(each, "outing") for each in self.seeds]
        self._link = generator(self.seeds[0], "missed")
        found = (estimator_for(robot, {*NEEDS, "joint_torque"}, period) for _ in episodes)
        self._estimators = [each for each in found if each] if odometry else []

    def tick(self) -> bool:
        rollout = self.rollout
        state = self.state
        one = self._one
        state.data = rollout.state.data
        state.time = rollout.time
        for row, estimator in zip(state.data, self._estimators, strict=False):
            one.data[:] = row
            estimator.update(one, state.time)
            row[:] = one.data
        for at in np.flatnonzero(self._due <= rollout.time).tolist():
            random = self._randoms[at]
            self._due[at] += random.uniform(*HOLD)
            self._commands[at] = self._source.of(int(random.integers(2**31)), range(1))[0]
            self._commands[at] *= self._walks != "twist" or random.random() > STANDING
        rollout.tick(self._commands, ramped=False)  # steps show more of the dynamics
        return rollout.ticks % self._every == 0 and self._link.random() > MISSED
