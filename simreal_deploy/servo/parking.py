"""What becomes of an arm between runs: it is parked or left holding, and then taken over."""

import contextlib
import time
from collections.abc import Callable

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError
from simreal_deploy.drivers.driver import Driver
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.hands import hand_joints
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.robot.wiring import Wiring
from simreal_deploy.safety.monitors import state_timeout
from simreal_deploy.safety.wind_down import SLIDE_ARM, SPEEDS

LAG = 0.02  # s by which a target trails its joint; it damps a joint that has no kd
STILL = 0.005  # rad, within which a joint at rest stays; a speed reading is too noisy to tell
STILL_TIME = 0.5  # s
MAX_TRAVEL = 10.0  # rad at the lowering speed, after which a joint that never rests is let go
BLIND_TIMEOUT = 1.0  # s without a state, after which the link counts as lost
FULL_TORQUE_ERROR = 0.3  # rad; sets the stiffness of an inherited hold that has no safe_kp


class Parking:
    """Lowers an arm until no motor bears more than its `lasting` torque.

    Each target follows its joint, at a bounded speed, for as long as the spring bears more:

        excess = (q - q*) - clip(q - q*, -lasting / kp, lasting / kp)
        dq*/dt = clip(excess / LAG, -lower_speed, lower_speed)

    So it only yields, and needs no model of the arm, its payload or what it comes to rest on.
    A hand that will lose all its torque keeps its hold until the other joints are down.
    """

    def __init__(self, robot: Robot, hold: MotorCommand, lasting: Floats, now: float) -> None:
        self.command = hold.copy()
        self.done = False
        scale = np.where(robot.slides, SLIDE_ARM, 1.0)
        speed = robot.file.guard.lower_speed or SPEEDS[False]
        self._speeds = speed * scale
        self._still = STILL * scale
        self._stiff = hold.kp > 0
        kp = np.where(self._stiff, hold.kp, np.inf)
        self._slack = lasting / kp
        self._reach = robot.max_torque / kp
        self._waiting = hand_joints(robot) & self._stiff & (lasting == 0)
        self._allowed = MAX_TRAVEL / speed
        self._deadline = now + self._allowed
        self._last = self._moved = now
        self._anchor = np.full((2, len(kp)), np.inf)

    def catch(self, position: Floats) -> None:
        """Hold the joints where they are, if they have slipped away unseen."""
        slipped = np.abs(position - self.command.target_pos) > self._reach
        np.copyto(self.command.target_pos, position, where=slipped)

    def take_load(self, state: RobotState) -> None:
        """Let the springs of joints that will go limp bear their measured torque from the start."""
        loaded = self._stiff & (self._slack == 0) & (np.abs(state.joint_torque) > 0)
        bearing = state.joint_pos + state.joint_torque / np.where(loaded, self.command.kp, 1.0)
        np.copyto(self.command.target_pos, bearing, where=loaded)

    def update(self, now: float, position: Floats) -> None:
        elapsed = min(now - self._last, LAG)
        self._last = now
        target = np.clip(self.command.target_pos, position - self._reach, position + self._reach)
        gap = position - target
        excess = (gap - np.clip(gap, -self._slack, self._slack)) * ~self._waiting
        target += elapsed * np.clip(excess / LAG, -self._speeds, self._speeds)
        self.command.target_pos = target
        both = np.array([position, target])
        if (np.abs(both - self._anchor) > self._still).any():
            self._anchor = both
            self._moved = now
        if now - self._moved >= STILL_TIME or now >= self._deadline:
            self.done = not self._waiting.any()
            self._waiting[:] = False
            self._moved = now
            self._deadline = now + self._allowed


def park(
    driver: Driver,
    hold: MotorCommand,
    each_tick: Callable[[RobotState, MotorCommand], None] = lambda state, command: None,
) -> MotorCommand:
    """Bring the arm to where `driver` can be closed. Gives the command that is then in force.

    That command and `hold` are the motors'. `each_tick` gets the joints' state and command.
    """
    if (lasting := driver.lasting_torque()) is None:
        return hold
    seen = time.monotonic()
    wiring = Wiring(driver.robot)
    parking = Parking(driver.robot, wiring.command_to_joints(hold), lasting, seen)
    raw = RobotState.zeros(driver.robot)
    state = RobotState.zeros(driver.robot)
    timeout = state_timeout(driver.robot, driver.period)
    first = True
    misses = 0  # by time alone, a stall of our own would pass for a lost link
    while not parking.done and misses * driver.period < max(BLIND_TIMEOUT, timeout):
        now = time.monotonic()
        misses += 1
        with contextlib.suppress(DriverError, OSError):
            if driver.read(raw) and np.isfinite(raw.joint_pos).all():
                state.data = raw.data
                wiring.state_to_joints(state)
                if first or now - seen > timeout:
                    parking.catch(state.joint_pos)
                if first:
                    parking.take_load(state)
                parking.update(now, state.joint_pos)
                seen = now
                first = False
                misses = 0
        with contextlib.suppress(DriverError, OSError):
            driver.write(wiring.command_to_motors(parking.command))
        each_tick(state, parking.command)
        time.sleep(max(now + driver.period - time.monotonic(), 0.0))
    return wiring.command_to_motors(parking.command)


def inherited_hold(robot: Robot, state: RobotState) -> MotorCommand:
    """The hold that bears the measured torque at the measured pose, so that nothing sags."""
    hold = MotorCommand.zeros(len(robot.joint_names))
    error = FULL_TORQUE_ERROR * np.where(robot.slides, SLIDE_ARM, 1.0)
    hold.kp = np.where(np.isnan(robot.safe_kp), robot.max_torque / error, robot.safe_kp)
    hold.target_pos = state.joint_pos + state.joint_torque / np.where(hold.kp > 0, hold.kp, np.inf)
    return hold
