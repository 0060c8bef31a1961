"""Torque, position and speed limits. They bound the torque, and leave the targets alone."""

import math

import numpy as np

from simreal_deploy.common.arrays import Floats, every
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.command import KP, TORQUE, MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState

KINDS = ("torque", "position", "speed")

# Torque fades out over a band inside a limit: a switch at the limit itself would chatter.
POSITION_BAND = 0.02  # rad or m, and at most this fraction of the joint's range
SPEED_BAND = 0.05  # fraction of the speed limit
# Motors work in single precision, so large values that cancel leave this fraction of their size.
ROUNDING = 1e-6
ABSURD = 1e18  # the product of two such values is near the largest number in single precision
NO_LIMIT = 1e6  # N m; stands for an unset limit, so that it too can fade to zero


def check_first_run(first_run: float) -> float:
    if not 0 < first_run <= 1:
        raise InputError(f"is {first_run:g}; give a fraction above 0, up to 1", field="first_run")
    return first_run


class Limits:
    """Bounds the total torque `tau = kp (q* - q) + kd (dq* - dq) + torque` of each joint.

    For each direction `s` of +1 and -1, with `end` the joint's limit in that direction:

        s tau <= first_run * (1 - torque_margin) * max_torque * room
        room = clip(min(s (end - q) / position_band, (max_speed - s dq) / speed_band), 0, 1)

    It works on one robot or, with `batch`, on many.
    """

    def __init__(self, robot: Robot, batch: tuple[int, ...] = ()) -> None:
        shape = (*batch, len(robot.joint_names))
        full = np.ones((2, *shape))  # NumPy is slow to broadcast short rows over a batch
        self._max_torque = full * np.minimum(robot.max_torque, NO_LIMIT)
        self._max_torque *= 1.0 - robot.file.guard.torque_margin
        low, high = robot.joint_range.T
        # The leading axis is the direction: positive, then negative.
        self._signs = full * np.array([1.0, -1.0]).reshape(2, *[1] * len(shape))
        self._ends = full * np.array([high, -low]).reshape(2, *[1] * len(batch), -1)
        self._position_band = full * POSITION_BAND * np.clip(high - low, 1e-6, 1.0)
        self._max_speed = full * robot.max_speed
        self._speed_band = full * SPEED_BAND * np.minimum(robot.max_speed, NO_LIMIT)
        self.clamps = np.zeros((len(KINDS), *shape), dtype=np.int64)
        """(kind, *batch, joints): the ticks at which each limit has changed a command."""
        # The box of positions and then speeds, as a state has them, within which `room` is 1.
        reach = self._ends - self._position_band, self._max_speed - self._speed_band
        self._box_high, negated_low = np.concatenate(reach, axis=-1)
        self._box_low = -negated_low
        self._torque_in_box = self._max_torque[0]
        self._batch = batch

    def apply(
        self,
        command: MotorCommand,
        state: RobotState,
        first_run: float = 1.0,
        *,
        torque_only: bool = False,
    ) -> MotorCommand:
        """The command, weakened where needed until its total torque at this state fits.

        Scaling kp, kd and the feed-forward torque by one factor scales their sum, and also
        what the motion between two ticks adds to it. Command and state must be finite.
        With `torque_only`, `room` is 1 and no clamp is counted.
        """
        if not self._batch and self._clearly_fits(command, state, first_run):
            return command
        signs = self._signs
        pos = state.joint_pos.copy()
        vel = state.joint_vel.copy()
        with np.errstate(all="ignore"):  # an overflow gives inf or NaN, which does not fit
            sizes = np.abs(command.data)
            absurd = sizes.max(axis=0) > ABSURD
            target_pos, target_vel, torque, kp, kd = sizes
            spring = kp * (target_pos + np.abs(pos))
            damper = kd * (target_vel + np.abs(vel))
            push = signs * command.total_torque(state) + ROUNDING * (spring + damper + torque)
            np.copyto(push, np.inf, where=absurd)
            by_position = (self._ends - signs * pos) / self._position_band
            by_speed = (self._max_speed - signs * vel) / self._speed_band
            room = np.minimum(
                np.maximum(np.minimum(by_position, by_speed), float(torque_only)), 1.0
            )
            allowed = room * self._max_torque
            if first_run != 1.0:
                allowed *= first_run
            fits = push <= allowed
            if every(fits):
                return command
            scale: Floats = np.where(fits, 1.0, np.fmax(allowed / push, 0.0)).min(axis=0)
        at_end = ~fits & (room < 1.0) & (by_position <= by_speed)
        too_fast = ~fits & (room < 1.0) & ~at_end
        if not torque_only:  # that command is only kept ready
            self.clamps += np.array([~fits & (room >= 1.0), at_end, too_fast]).any(axis=1)
        limited = command.copy()
        limited.data[TORQUE:] *= scale
        # Zero gains times a target that overflows would still be NaN in a motor.
        limited.target_pos = np.where(absurd, state.joint_pos, limited.target_pos)
        limited.target_vel = np.where(absurd, 0.0, limited.target_vel)
        return limited

    def _clearly_fits(self, command: MotorCommand, state: RobotState, first_run: float) -> bool:
        """A fast test for one robot. It may say no wrongly, but never yes."""
        motion = state.data[: self._box_low.size]
        targets = command.data[:KP]
        gains = command.data[KP:]
        if not (every(self._box_low < motion) and every(motion < self._box_high)):
            return False
        sizes = math.sqrt(np.vdot(targets, targets)) + math.sqrt(np.vdot(motion, motion))
        rounding = ROUNDING * (1.0 + math.sqrt(np.vdot(gains, gains))) * (1.0 + sizes)
        if not rounding < NO_LIMIT:  # the sum might overflow
            return False
        limit = self._torque_in_box if first_run == 1.0 else first_run * self._torque_in_box
        return every(abs(command.total_torque(state)) + rounding < limit)
