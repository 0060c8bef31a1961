"""Watches what is asked of the joints: a policy that thrashes, and a ramp that is blocked."""

import math

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.compiled import Array, compiled
from simreal_deploy.robot.command import MotorCommand, motor_torque
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.robot.statics import Statics
from simreal_deploy.safety.modes import Cause, Fault
from simreal_deploy.safety.transients import clipped
from simreal_deploy.safety.wind_down import SLIDE_ARM

PLAY = 0.25  # of the torque limit, each way: smaller swings are noise
MEMORY = 1.0  # s
PUSHING = 0.2  # of the torque limit, beyond the weight of the links under which a soft joint sags
BLOCKED_TIME = 0.3  # s


class Thrashing:
    """Measures how fast each joint's demanded torque swings, in torque limits a second.

    The demand `d`, as a fraction of the limit and clipped to 1, passes through a backlash:

        y = clip(y, d - PLAY, d + PLAY)        rate = low_pass(|dy/dt|)

    A gait swings twice a stride, and seldom from limit to limit. Works on one robot or a batch.
    """

    def __init__(self, robot: Robot, batch: tuple[int, ...] = ()) -> None:
        self._robot = robot
        joints = len(robot.joint_names)
        self.rate = np.zeros((*batch, joints))
        self._rates = self.rate.reshape(-1, joints)
        self._followers = np.zeros_like(self._rates)
        written = Array(2, written=True)
        self._follow = compiled(_follow, Array(3), Array(2), Array(1), written, written, float)

    def reset(self) -> None:
        self.rate[...] = 0.0

    def update(self, command: MotorCommand, state: RobotState, period: float) -> Flags:
        """Take a policy's answer, which comes every `period`. Tells which joints thrash."""
        self._follow(
            command.data.reshape(5, *self._rates.shape),
            state.rows,
            self._robot.max_torque,
            self._followers,
            self._rates,
            math.exp(-period / MEMORY),
        )
        return self.rate > self._robot.file.guard.max_torque_swing

    def fault(self, at: tuple[int, ...] = ()) -> Fault:
        rates: Floats = self.rate[at]
        name = self._robot.joint_names[int(rates.argmax())]
        swings = f"{rates.max():.0f} times its limit a second"
        return Fault(Cause.THRASHING, f"the torque asked of {name} swings by {swings}")


def _follow(
    commands: Floats, states: Floats, limits: Floats, followers: Floats, rates: Floats, decay: float
) -> None:
    """Compiled. The arrays have one axis of robots."""
    robots, joints = rates.shape
    for robot in range(robots):
        for at in range(joints):
            pos = states[robot, at]
            demand = motor_torque(commands[:, robot], at, pos, states[robot, joints + at])
            demand = clipped(demand / limits[at], 1.0)
            moved = min(max(followers[robot, at], demand - PLAY), demand + PLAY)
            rates[robot, at] = decay * rates[robot, at] + abs(moved - followers[robot, at]) / MEMORY
            followers[robot, at] = moved


class Tracking:
    """Finds a joint that stays far from its ramp, although its motor pushes."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._allowed = robot.file.guard.max_tracking_error * np.where(robot.slides, SLIDE_ARM, 1.0)
        self._statics = Statics(robot)
        self._since = math.inf

    def fault(
        self, now: float, wanted: MotorCommand, state: RobotState, first_run: float
    ) -> Fault | None:
        """Call it at each tick of the mode stand."""
        offset = wanted.target_pos - state.joint_pos
        error = np.abs(offset)
        blocked = (error > self._allowed) & (wanted.kp > 0)
        if blocked.any():
            load = self._statics.gravity_torque(state.joint_pos, state.base_quat)
            push = np.abs(wanted.kp * offset - load)
            blocked &= push > PUSHING * first_run * self._robot.max_torque
        self._since = min(self._since, now) if blocked.any() else math.inf
        if now - self._since < BLOCKED_TIME:
            return None
        self._since = math.inf
        joint = int(np.argmax(error * blocked))
        name = self._robot.joint_names[joint]
        remedy = "clear its way, or see that the torque limit lets it carry the robot"
        return Fault(Cause.BLOCKED, f"{name} stays {error[joint]:.2f} from its target; {remedy}")
