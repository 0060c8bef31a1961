"""The simulated robot, as a driver."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats, some
from simreal_deploy.common.errors import DriverError, InputError
from simreal_deploy.drivers.driver import GANTRY_TIME, Simulator
from simreal_deploy.robot.command import KP, MotorCommand
from simreal_deploy.robot.input_spec import Sensor
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import heading, multiply, yawed
from simreal_deploy.robot.state import SIGNALS, RobotState
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.ramp import ease
from simreal_deploy.sim.draw import Seed
from simreal_deploy.sim.plant import BLEW_UP, Plant
from simreal_deploy.sim.sensors import Sensors
from simreal_deploy.sim.world import World

CLEARANCE = 0.05  # m under the feet while the joints move to their pose
HOIST_CLEARANCE = 0.25  # of the standing height, so that stretched legs clear the ground too


class MujocoDriver(Simulator):
    """Nothing moves before the first `stand`, as on a robot in its rack or on its brakes."""

    signals = frozenset(SIGNALS) - {"joint_temperature", "joint_fault"}

    def __init__(
        self,
        robot: Robot,
        settings: Mapping[str, Any],
        world: World | None = None,
        seed: Seed = 0,
        like: DriverTraits | None = None,
    ) -> None:
        """With `like`, it has another driver's period and kind of motor, and only its signals."""
        super().__init__(robot, settings)
        if settings:
            raise InputError("this driver has no settings; remove them")
        count = math.prod(self.batch)
        period = like.period if like else None
        self.plant = Plant(
            robot, count, world=world, servo_period=period, sensors_only=bool(self.batch)
        )
        self._seed = seed
        self.assumptions += self.plant.assumptions
        self.period = self.plant.period
        if self.plant.motors.heated:
            self.signals = frozenset(SIGNALS)
        self._unmeasured = self.signals - like.signals if like else frozenset()
        self._blank = RobotState.zeros(robot)
        self.signals -= self._unmeasured
        self.position_only = like is not None and like.position_only
        self._set_down()

    def _set_down(self) -> None:
        self.pose(self.plant.resting_pose())

    @property
    def truth(self) -> Floats:
        return np.asarray(self.plant.truth[0])

    def read(self, state: RobotState) -> bool:
        self._fresh: Flags = self.plant.read(state)
        for name in self._unmeasured:
            setattr(state, name, getattr(self._blank, name))
        if self.parked:  # one draw of noise would repeat, and look like a frozen joint that moves
            state.joint_vel[...] = 0.0
        return some(self._fresh)

    def write(self, command: MotorCommand) -> None:
        if self.parked:
            return
        if self._lowered < 1.0:
            self._lowered += self.period / self._lowering_time
            fraction = ease((self._lowered - self._head_start) / (1.0 - self._head_start))
            base = self._top + fraction * (self._bottom - self._top)
            base[3:] /= np.linalg.norm(base[3:])
            self.plant.hold(base)
        self.plant.tick(self._as_obeyed(command))
        if self.plant.diverged()[0]:
            raise DriverError(BLEW_UP)
        chatter = self.plant.chatter
        if chatter.found[0]:
            raise DriverError(chatter.describe(chatter.joints(0)))

    def _as_obeyed(self, command: MotorCommand) -> MotorCommand:
        """A position servo ignores a command's gains. Its own are the robot's safe gains."""
        if not self.position_only:
            return command
        own = np.array([self.robot.safe_kp, self.robot.safe_kd])
        obeyed = command.copy()
        for gain, stated in zip(obeyed.data[KP:], own, strict=True):
            np.copyto(gain, stated, where=(own[0] > 0) & ~np.isnan(stated))
        obeyed.data[KP:] *= command.kp > 0
        return obeyed

    def lift(self, pose: Floats, hang: bool = False) -> None:
        if not self.robot.floating:
            return
        self._bottom = self.plant.standing_base(pose, self.truth[:2])
        self._top = self.plant.standing_base(self.plant.exact.joint_pos[0], self.truth[:2])
        self._top[2] = max(self._top[2], self._bottom[2]) + CLEARANCE
        if hang:
            self._top[2] += self.robot.source.model.stat.extent
            self._bottom = self._top
        self._lowered = np.inf
        self._hangs = hang
        self.plant.hold(self._top, jump=True)

    def lower(self, duration: float) -> None:
        self.parked = False
        if self.robot.floating:
            self._lowered = 0.0
            self._lowering_time = duration
            self._head_start = 0.5  # of the time, for the legs

    def release(self) -> None:
        if self.robot.floating and not self._hangs:
            self._lowered = np.inf
            self.plant.release()

    def place(self, pose: Floats, hanging: bool) -> None:
        if hanging:
            self.lift(pose)
        else:
            self.pose(pose)
            self.plant.release()
        self.parked = False

    def winch(self, pose: Floats, down: bool) -> None:
        if self._hangs:
            return
        here = np.array(self.truth[:7])
        goal = self.plant.standing_base(pose, here[:2])
        goal[2] += 0.0 if down else HOIST_CLEARANCE * (goal[2] + self.robot.trunk_point[2])
        turn = yawed(heading(here[3:].tolist()) - heading(goal[3:].tolist()))
        goal[3:] = multiply(turn, goal[3:].tolist())
        goal[3:] *= math.copysign(1.0, goal[3:] @ here[3:])  # the short way round
        self._top = here
        self._bottom = goal
        self._lowered = self._head_start = 0.0
        self._lowering_time = GANTRY_TIME
        self.parked = False

    def pose(self, joint_pos: Floats) -> None:
        """Move the joints there by hand, and park the robot."""
        self.plant.begin(joint_pos, [self._seed])
        self.parked = True
        self._hangs = False
        self._top = self._bottom = np.array(self.truth[:7])
        self._lowered = np.inf
        self._lowering_time = 1.0
        self._head_start = 0.0
        if self.robot.floating:
            self.plant.hold(self._top, jump=True)

    def sensors(self, specs: Mapping[str, Sensor]) -> Callable[[], dict[str, Floats]]:
        sensors = Sensors(self.robot, self.plant.model, specs)
        return lambda: sensors.of(self.plant.batch, 0)
