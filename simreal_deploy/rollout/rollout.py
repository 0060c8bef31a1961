"""The control loop on the plant, in simulated time and without ROS."""

import abc
from collections.abc import Iterator

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.estimation.estimator import ESTIMATED
from simreal_deploy.policy.command_ramp import CommandRamp
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.policy.steering import slowed
from simreal_deploy.robot.command import GoalCommand, MotorCommand
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.cameras import PolicyCameras
from simreal_deploy.safety.modes import Cause, Mode
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.loop import ControlLoop
from simreal_deploy.servo.simulated_operator import SimulatedOperator
from simreal_deploy.sim.cameras.snapshot import snapshots
from simreal_deploy.sim.draw import Seed
from simreal_deploy.sim.world import World

OFTEN = 0.1  # of the ticks; a limit that acts more often than this is in the policy's way


def simulated_interface(driver: MujocoDriver, policy: Policy) -> RobotInterface:
    """The base's velocity is estimated where it would be on hardware, if the policy reads it."""
    robot = driver.robot
    config = DriverConfig(str(robot.path), "mujoco")
    return RobotInterface(config, robot, driver, estimate=not ESTIMATED.isdisjoint(policy.needs))


class Rollout(abc.ABC):
    """Joins the control loop to a simulator, and does policy_node's work in this process."""

    def __init__(
        self, driver: MujocoDriver, policy: Policy, first_run: float, *, stand_in: bool = False
    ) -> None:
        """For several simulated robots, `policy` has their batch."""
        self._stand_in = stand_in
        self.robot = driver.robot
        self.plant = driver.plant
        self.policy = policy
        count = self.plant.batch.nsim
        self.profile = profile_of(policy, simulated=True)
        self.loop = ControlLoop(simulated_interface(driver, policy), self._answer, first_run)
        self.guard = self.loop.guard
        self.state = self.loop.state
        """What the policy and the guard are told."""
        self.alive: Flags = np.ones(count, bool)
        """(robots,) that still count."""
        self.ticks = 0
        self._commands = np.zeros((count, 0))
        self._ramp = CommandRamp(self.profile.period)
        self._ramped = True
        self._episode = 0
        self._cameras: dict[Policy, PolicyCameras] = {}
        """Of each policy that has any, in control or not."""
        self._prepare(policy)

    def _prepare(self, policy: Policy) -> None:
        policy.use_simulated_time()
        if policy.images:
            self._cameras[policy] = PolicyCameras(self.plant, policy, stand_in=self._stand_in)

    @property
    def sees(self) -> bool:
        """Whether any of its policies has a camera."""
        return bool(self._cameras)

    def _expose(self, now: float) -> None:
        if self._cameras:
            taken = snapshots(self.plant.batch)
            for cameras in self._cameras.values():
                cameras.expose(now, taken)

    @property
    def time(self) -> float:
        """s since the start."""
        return self.ticks * self.plant.period

    @property
    def applied(self) -> MotorCommand:
        """What the motors were sent at the last tick."""
        return self.loop.command

    @property
    def commands(self) -> Floats:
        """(robots, columns) the operator's, at the last tick."""
        return self._commands

    def shaped(self, commands: Floats) -> Floats:
        """An operator's commands, (..., columns), as the policy is given them after the ramp."""
        if self.profile.twist_range is None:
            return commands
        return slowed(commands, self.guard.first_run)

    def _steer(self) -> Floats:
        """As `Steering.step`, for each robot."""
        commands = self.shaped(self._commands)
        if self.profile.twist_range is None:
            return commands
        commands = self._ramp.step(commands) if self._ramped else self._ramp.jump(commands)
        return slowed(commands, self._pace())

    def _act(self, commands: Floats, *, ramped: bool = True) -> None:
        """Let a servo period pass. `commands` is (robots, columns)."""
        self._commands = commands
        self._ramped = ramped
        self._expose(self.time)
        self.loop.act(self.ticks)
        self.ticks += 1

    def _answer(self, stamp: int) -> None:
        episode = self.loop.exchange.episode
        if episode != self._episode:
            self._episode = episode
            self._ramp = CommandRamp(self.profile.period)
            self.policy.reset()
            if episode:
                self._start_cameras()
        for policy, cameras in self._cameras.items():
            self._heed(policy, cameras.watch(self.time, self.state, self.alive))
        shape = self.state.joint_pos.shape
        # Before `start`, the answer only shows that the policy is there.
        answer = self._step_policy(self._steer()) if episode else self.policy.stand_command
        rows = np.where(self.alive[:, None], answer.data.reshape(5, -1, shape[-1]), 0.0)
        data = np.ascontiguousarray(rows).reshape(-1, *shape)
        goals = answer.goals if isinstance(answer, GoalCommand) else None
        self.loop.submit(stamp, MotorCommand(data) if goals is None else GoalCommand(data, goals))

    def _start_cameras(self) -> None:
        for policy, cameras in self._cameras.items():
            for feed in cameras.feeds:
                feed.start(self.time)
                if policy is self.policy:
                    feed.restart(self.time)

    @abc.abstractmethod
    def _heed(self, policy: Policy, problems: dict[int, str]) -> None:
        """Act on what is wrong with a policy's cameras, by simulation."""

    def _pace(self) -> Floats | float:
        return self.loop.pace

    def _step_policy(self, commands: Floats) -> MotorCommand:
        state = self.loop.policy_state()
        batch = self.policy.batch
        if batch:
            self.policy.alive[...] = self.alive
        elif state.data.ndim > 1:  # a batch of one
            inputs = {name: rows[0] for name, rows in state.inputs.items()}
            state = state.member((0,))
            state.inputs = inputs
        if cameras := self._cameras.get(self.policy):
            cameras.show(state)
        return self.policy.step(state, commands if batch else commands[0])


class SingleRollout(Rollout):
    """One robot, as under `simreal run --start --lockstep`: it stands up, and the policy starts.

    `traits` are those of the driver to rehearse for; unset, the simulator's own. With `rise`, it
    starts as on hardware instead: from the floor, or from a gantry. With `stand_in`, a camera that
    cannot be simulated gives a plain frame.
    """

    def __init__(
        self,
        policy: Policy,
        world: World | None = None,
        seed: Seed = 0,
        *,
        traits: DriverTraits | None = None,
        first_run: float = 1.0,
        rise: bool = False,
        stand_in: bool = False,
    ) -> None:
        world = (world or World()).with_objects(policy.contract.objects)
        driver = MujocoDriver(policy.robot, {}, world, seed, traits)
        super().__init__(driver, policy, first_run, stand_in=stand_in)
        self.operator = SimulatedOperator(self.loop, shortcut=not rise)
        self._profiles: dict[Policy, Profile] = {}
        self._adopt(policy, self.profile)
        self._starting = True

    def _adopt(self, policy: Policy, profile: Profile) -> None:
        self._profiles[policy] = profile
        self.loop.requests.adopt(profile)

    def _heed(self, policy: Policy, problems: dict[int, str]) -> None:
        """As its node would: the guard then refuses to start, or stops the robot gently."""
        profile = self._profiles[policy]
        if (problem := problems.get(0, "")) != profile.camera_problem:
            self._adopt(policy, profile.model_copy(update={"camera_problem": problem}))

    @property
    def halting(self) -> bool:
        """The policy cannot see, and is still bringing the robot to a stand. It may yet fall."""
        guard = self.guard
        blind = guard.stopping_for is not None and guard.stopping_for.cause is Cause.CAMERA
        return blind and guard.fault is None and guard.policy_in_control and not guard.halted

    def tick(self, command: Floats, *, ramped: bool = True) -> None:
        """Let a servo period pass. Raises a `Refusal` if the robot may not stand or start."""
        now = self.time
        guard = self.guard
        self.loop.sense(now)
        if self._starting and guard.fault is None and self.operator.start(now):
            self._starting = False
            guard.limits.clamps[...] = 0
        self._follow_up()
        self._act(command[None], ramped=ramped)

    def _follow_up(self) -> None:
        self.loop.requests.follow_up(self.time)

    def run(self, command: Floats) -> Iterator[None]:
        """Yields after each tick of the running policy, until that ends or a fault comes."""
        while self.guard.mode is Mode.RUN or (self._starting and self.guard.fault is None):
            self.tick(command)
            if self.guard.mode is Mode.RUN:
                yield

    def stop(self, command: Floats) -> Iterator[None]:
        """Call `stop`, and yield after each tick until the robot is at rest; a biped is hoisted."""
        self.guard.stop()
        while not self.guard.at_rest:
            self.tick(command)
            self.operator.finish(self.time)
            yield
