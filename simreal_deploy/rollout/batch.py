"""Many simulated robots in step, each with a policy of its own, behind the guard's checks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.policy.steering import slowed
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.state import RobotState
from simreal_deploy.rollout.collapse import least_height, sinking
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest
from simreal_deploy.safety.guard import SETTLE_TIME
from simreal_deploy.safety.limits import Limits
from simreal_deploy.safety.monitors import Monitors, bad_command, unsound_joints
from simreal_deploy.safety.wind_down import WindDown
from simreal_deploy.servo.exchange import Exchange
from simreal_deploy.sim.draw import Seed
from simreal_deploy.sim.plant import BLEW_UP, Plant
from simreal_deploy.sim.sensors import Sensors
from simreal_deploy.sim.world import World

COLLAPSE = "collapse"
DIVERGED = "diverged"


class Termination(NamedTuple):
    cause: str
    """One of the guard's, or `collapse` or `diverged`, which only a simulator sees."""
    detail: str

    def __str__(self) -> str:
        return f"{self.cause}: {self.detail}"


class BatchRollout:
    """Begins where `start` does: settled in the policy's pose, with the base just let go."""

    def __init__(self, subject: PolicyUnderTest, world: World, seeds: Sequence[Seed]) -> None:
        robot = subject.robot
        profile = subject.profile
        count = len(seeds)
        self.robot = robot
        self.policies = subject.policies(count)
        self.plant = plant = Plant(robot, count, 1, world)
        self.state = RobotState.zeros(robot, (count,))
        """What the policies and the guard are told."""
        self.limits = Limits(robot, (count,))
        self.wind_down = WindDown(robot, (count,))
        self._steered = profile.twist_range is not None
        self.alive: Flags = np.ones(count, bool)
        self.endings: dict[int, Termination] = {}
        self.ticks = 0
        self._monitors = Monitors(robot, plant.period, (count,))
        self._narrator = Monitors(robot, plant.period)
        for monitors in (self._monitors, self._narrator):
            monitors.allow_tilt(profile.max_tilt)
        self._exchange = Exchange(plant.period)
        self._exchange.begin(profile.period, running=True)
        self._sensors = Sensors(robot, plant.model, profile.sensors) if profile.sensors else None
        self._one = RobotState.zeros(robot)
        self._heard = np.full(count, -np.inf)
        self.state.time = self._heard  # type: ignore[assignment]
        stand = subject.policy.stand_command
        self._wanted = MotorCommand(np.repeat(stand.data[:, None], count, axis=1))
        self._ended: list[int] = []
        plant.begin(np.clip(stand.target_pos, *robot.joint_range.T), seeds)
        self._least = least_height(subject.policy)
        self._standing = plant.height() if self._least else None
        self._settle()
        for policy in self.policies:
            policy.use_simulated_time()
            policy.reset()

    @property
    def time(self) -> float:
        """s since the start."""
        return self.ticks * self.plant.period

    def _settle(self) -> None:
        plant = self.plant
        if self.robot.floating:
            plant.hold(plant.truth[:, :7].copy())
        delays = plant.draw.highest("command_delay") + plant.draw.highest("state_delay")
        self.ticks = -round((SETTLE_TIME + delays) / plant.period)
        self._read()
        with np.errstate(all="ignore"):
            while self.ticks < 0:
                self._advance()
        if self.robot.floating:
            plant.release()
        self.limits.clamps[...] = 0

    def tick(self, commands: Floats) -> list[int]:
        """Let a servo period pass, with a row of `commands` for each. Gives those that it ended."""
        self._ended = []
        with np.errstate(all="ignore"):  # a simulation that blows up is ended, below
            if not self.ticks:  # what went wrong while it stood is not the policy's doing
                self._watch(self._wanted)
            if self._exchange.tick(self.time, self.ticks):
                self._ask(commands)
            self._watch(self._advance())
        return self._ended

    def _ask(self, commands: Floats) -> None:
        one = self._one
        states = self.state.data
        wanted = self._wanted.data
        row = one.data
        heard = self._heard.tolist()
        if self.wind_down.called and self._steered:
            paces = self.wind_down.pace(self.time)
            commands = np.array([slowed(*each) for each in zip(commands, paces, strict=True)])
        for index in np.flatnonzero(self.alive).tolist():
            row[...] = states[index]
            one.time = heard[index]
            if self._sensors:
                one.inputs = self._sensors.of(self.plant.batch, index)
            wanted[:, index] = self.policies[index].step(one, commands[index]).data
        unsound = unsound_joints(self._wanted)
        for index in np.flatnonzero(unsound.any(axis=1)).tolist():
            cause, detail = bad_command(self.robot, unsound[index])
            self._end(index, Termination(cause.value, detail))

    def _advance(self) -> MotorCommand:
        self.applied = applied = self.limits.apply(self._wanted, self.state)
        self.plant.tick(applied)
        self.ticks += 1
        self._read()
        return applied

    def _read(self) -> None:
        self._heard[self.plant.read(self.state)] = self.time

    def _watch(self, applied: MotorCommand) -> None:
        causes = self._monitors.update(self.time, self.state, applied, active=True)
        wrong = diverged = self.plant.diverged()
        for holds in causes.values():
            wrong = wrong | holds
        if self._standing is not None:
            wrong = wrong | (self.plant.height() < self._least * self._standing)
        for index in (wrong & self.alive).nonzero()[0].tolist():
            cause = next((cause for cause, holds in causes.items() if holds[index]), None)
            if diverged[index]:
                self._end(index, Termination(DIVERGED, BLEW_UP))
            elif cause:
                self._one.data = self.state.data[index]
                self._one.time = self._heard[index]
                detail = self._narrator.explain(cause, self.time, self._one).detail
                self._end(index, Termination(cause.value, detail))
            elif self._standing is not None:
                detail = sinking(self._standing[index], self.plant.height()[index])
                self._end(index, Termination(COLLAPSE, detail))
        self.wind_down.update(self.time, self.state, applied, active=True)
        if self.wind_down.called:
            due = self.wind_down.has_stopped(self.time, steered=self._steered)
            for index in (due & self.alive).nonzero()[0].tolist():
                fault = self.wind_down.fault((index,))
                self._end(index, Termination(fault.cause.value, fault.detail))

    def _end(self, index: int, ending: Termination) -> None:
        self.alive[index] = False
        self.endings[index] = ending
        self._wanted.data[:, index] = 0.0
        self.plant.running = np.flatnonzero(self.alive)
        self._ended.append(index)
