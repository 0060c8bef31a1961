"""Many simulated robots in step, each in its own draw of a world."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats, some
from simreal_deploy.common.errors import DriverError
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.input_spec import Sensor
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest
from simreal_deploy.rollout.rollout import Rollout
from simreal_deploy.rollout.termination import (
    COLLAPSE,
    DIVERGED,
    REFUSED,
    UNSTABLE,
    Termination,
    least_height,
    sinking,
)
from simreal_deploy.safety.guard import SETTLE_TIME
from simreal_deploy.safety.modes import Cause
from simreal_deploy.safety.profile import Profile
from simreal_deploy.sim.draw import Seed
from simreal_deploy.sim.plant import BLEW_UP
from simreal_deploy.sim.sensors import Sensors
from simreal_deploy.sim.world import World


class BatchDriver(MujocoDriver):
    """The simulator with a batch axis. One simulation that blows up is no failure of the driver."""

    def __init__(self, robot: Robot, world: World, count: int, like: DriverTraits | None) -> None:
        self.batch = (count,)
        super().__init__(robot, {}, world, like=like)

    def _set_down(self) -> None:
        self.parked = False  # the rollout sets the robots down, in the policy's pose

    @property
    def fresh(self) -> Flags:
        return self._fresh

    def read(self, state: RobotState) -> bool:
        super().read(state)
        return True

    def write(self, command: MotorCommand) -> None:
        self.plant.tick(self._as_obeyed(command))

    def sensors(self, specs: Mapping[str, Sensor]) -> Callable[[], dict[str, Floats]]:
        plant = self.plant
        sensors = Sensors(self.robot, plant.model, specs)
        readings = {name: np.zeros((*self.batch, spec.size)) for name, spec in specs.items()}

        def measure() -> dict[str, Floats]:
            for index in range(plant.batch.nsim) if plant.running is None else plant.running:
                for name, values in sensors.of(plant.batch, index).items():
                    readings[name][index] = values
            return readings

        return measure


class BatchRollout(Rollout):
    """Begins where `start` does: settled in the policy's pose, with the base just let go.

    `traits` are those of the driver to rehearse for; unset, the simulator's own.
    """

    def __init__(
        self,
        subject: PolicyUnderTest,
        world: World,
        seeds: Sequence[Seed],
        *,
        traits: DriverTraits | None = None,
        first_run: float = 1.0,
        profile: Profile | None = None,
    ) -> None:
        """`profile` takes the place of the policy's own."""
        world = world.with_objects(subject.policy.contract.objects)
        driver = BatchDriver(subject.robot, world, len(seeds), traits)
        super().__init__(driver, subject.policy_for(len(seeds)), first_run)
        self.profile = profile or self.profile
        self.terminations: dict[int, Termination] = {}
        """Why each robot that is not `alive` has ended, or why one that is halting will."""
        self._unreported: list[int] = []
        self._blind_since = np.full(len(seeds), np.inf)
        self._dropped_seen = 0
        pose = subject.policy.stand_command.target_pos
        self.plant.begin(np.clip(pose, *self.robot.joint_range.T), seeds)
        self._least_height = least_height(subject.policy)
        self._first_height = self.plant.height()
        with np.errstate(all="ignore"):
            self._settle()
            self.loop.requests.start_standing(self.profile)
            self._sense()

    def _settle(self) -> None:
        """Hold the base while the joints take up their load, and the link fills."""
        plant = self.plant
        interface = self.loop.interface
        limits = self.guard.limits
        stand = self.profile.stand_command(self.robot.joint_names, interface.batch)
        if self.robot.floating:
            plant.hold(plant.truth[:, :7].copy())
        delays = plant.draw.highest("command_delay") + plant.draw.highest("state_delay")
        for tick in range(-round((SETTLE_TIME + delays) / plant.period), 0):
            interface.read(self.state, tick * plant.period)
            interface.write(limits.apply(stand, self.state, self.guard.first_run))
        if self.robot.floating:
            plant.release()
        limits.clamps[...] = 0

    def tick(self, commands: Floats, *, ramped: bool = True) -> list[int]:
        """Let a servo period pass, with a row of `commands` for each. Gives those that it ended.

        Without `ramped`, velocities play as written, like those of a file of commands.
        """
        with np.errstate(all="ignore"):  # those that have blown up stay in the arrays
            self._act(commands, ramped=ramped)
            self._sense()
        ended = self._unreported
        self._unreported = []
        return ended

    def _answer(self, stamp: int) -> None:
        super()._answer(stamp)
        self._end_dropped()

    def _heed(self, policy: Policy, problems: dict[int, str]) -> None:
        """A batch has one mode, so a robot that cannot see is halted here, as the guard would."""
        for index, problem in problems.items():
            if not self.ticks:
                self._end(index, Termination(REFUSED, f"the policy cannot see: {problem}"))
            elif self._blind_since[index] == np.inf:
                self._blind_since[index] = self.time
                self.terminations[index] = Termination(Cause.CAMERA.value, problem)
        wait = self.guard.steered * self.guard.wind_down.slowing_time
        for index in self._alive_where(self.time >= self._blind_since + wait):
            self._end(index, self.terminations[index])

    def _pace(self) -> Floats | float:
        if not self.sees:
            return self.guard.pace
        return np.where(self._blind_since < np.inf, 0.0, self.guard.pace)

    def _sense(self) -> None:
        guard = self.guard
        self.loop.sense(self.time)
        if guard.fault:  # not one robot's: MuJoCo itself has failed
            raise DriverError(guard.fault.detail)
        for index in self._alive_where(self.plant.diverged()):
            self._end(index, Termination(DIVERGED, BLEW_UP))
        chatter = self.plant.chatter
        for index in self._alive_where(chatter.found):
            self._end(index, Termination(UNSTABLE, chatter.describe(chatter.joints(index))))
        self._end_dropped()
        if self._least_height:
            first = self._first_height
            height = self.plant.height()
            for index in self._alive_where(height < self._least_height * first):
                self._end(index, Termination(COLLAPSE, sinking(first[index], height[index])))
        if guard.wind_down.called:  # a robot that halts for its heat keeps its balance, but is done
            halted = guard.wind_down.has_stopped(self.time, steered=guard.steered)
            for index in self._alive_where(halted):
                self._end(index, Termination.of(guard.wind_down.fault((index,))))

    def _alive_where(self, flags: Flags) -> list[int]:
        if not some(flags):
            return []
        indices: list[int] = (flags & self.alive).nonzero()[0].tolist()
        return indices

    def _end_dropped(self) -> None:
        if len(self.guard.dropped) > self._dropped_seen:
            self._dropped_seen = len(self.guard.dropped)
            for (index,), fault in self.guard.dropped.items():
                if self.alive[index]:
                    self._end(
                        index, Termination.in_simulation(fault, self.plant, index, self.policy)
                    )

    def _end(self, index: int, termination: Termination) -> None:
        self.alive[index] = False
        self.terminations[index] = termination
        self.guard.drop((index,))
        self.plant.running = np.flatnonzero(self.alive)
        self._unreported.append(index)
