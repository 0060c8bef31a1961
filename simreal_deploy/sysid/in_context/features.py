"""Condenses half a second of a twin and its robot into the features of one step."""

import math

import numpy as np

from simreal_deploy.analysis.twin.twin import Twin
from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.command import MotorCommand

VERSION = 1
"""Of the features' layout. A network reads only the version that it was trained on."""
STEP = 0.5  # s
LAG = 0.03  # s by which corrections trail their cause; both are smoothed over it
SMALL_TORQUE = 0.04  # of a joint's limit: what swings a limb, and less than what a contact gives
SPEED_SCALE = 2.0  # rad/s
RATE_SCALE = 0.01  # s, by which a rate of change is multiplied
RIDGE = 0.02  # for a joint that hardly moves, it shrinks the coefficients to zero
REGRESSORS = 4
RESPONSES = 4


def step_size(joints: int) -> int:
    return (6 + REGRESSORS * RESPONSES) * joints + 19


def summary_matrix(joints: int) -> Floats:
    """(features, 15) a projection onto the few features that the transformer reads directly.

    These are the joints' mean speed and mean freedom from contact, the twin's corrections of the
    base (6), the base's velocities (6), and the time between states.
    """
    unit = np.eye(step_size(joints))
    speed, _, free = unit[3 * joints + 6 : 6 * joints + 6].reshape(3, joints, -1).mean(axis=1)
    return np.vstack([speed, free, unit[joints:][:6], unit[6 * joints + 6 :][:6], unit[-1]]).T


class StepFeatures:
    """A step's features are time averages, regression coefficients and the time between states.

    The averages are of the twin's corrections (joints + 6), of five signals of each joint, and of
    the base's real and simulated velocities (12).

    The coefficients B, (REGRESSORS, RESPONSES) for each joint, come from a ridge regression:

        B = (E[x x^T] + RIDGE I)^-1 E[x y^T]
        x = (torque, speed, rate of the command, 1)
        y = (correction, rate of the speed error, position error, speed error)

    Both x and y are low-pass filtered, and weighted by 1 / (1 + (contact torque / scale)^4). The
    regression thus uses only limbs in the air, where a weak motor does not look like a payload.
    """

    def __init__(self, twin: Twin) -> None:
        self._twin = twin
        self._tracker = twin.tracker
        plant = twin.tracker.plant
        joints = len(twin.robot.joint_names)
        self._constraint = plant.batch.bind("qfrc_constraint")
        self._friction = plant.model.dof_frictionloss[twin.tracker.dofs]
        self._torque_scale = SMALL_TORQUE * twin.alarm.scale[:joints]
        self._smoothed = np.zeros((twin.count, joints, REGRESSORS + RESPONSES))
        self._sums = np.zeros((twin.count, 6 * joints + 18))
        self._products = np.zeros((twin.count, joints, REGRESSORS, REGRESSORS + RESPONSES))
        self._before: tuple[float, Floats, Floats] | None = None
        self.size = step_size(joints)
        self._span = 0.0
        self._count = 0

    def take(self, applied: MotorCommand) -> Floats | None:
        """Call it after each correction of the twin. It gives (count, size) when a step ends."""
        tracker = self._tracker
        real = self._twin.measured
        own = self._tracker.state
        now = self._twin.state.time
        error = real.joint_pos - own.joint_pos
        speed_error = real.joint_vel - own.joint_vel
        if "joint_vel" not in self._twin.signals:
            speed_error = np.zeros_like(speed_error)
        drive = applied.kp * applied.target_pos + applied.kd * applied.target_vel + applied.torque
        before = self._before
        self._before = (now, speed_error, drive)
        if before is None:
            return None
        last_time, last_speed_error, last_drive = before
        elapsed = now - last_time
        if not 0 < elapsed < STEP / 4:
            return None
        torque = tracker.motor_torque() / self._torque_scale
        correction = tracker.latest[:, :-6] / self._torque_scale
        contact = np.maximum(np.abs(self._constraint[:, tracker.dofs]) - self._friction, 0.0)
        free = 1.0 / (1.0 + np.square(np.square(contact / self._torque_scale)))
        per_time = RATE_SCALE / elapsed
        drive_change = np.broadcast_to((drive - last_drive) / self._torque_scale, error.shape)
        speed = own.joint_vel / SPEED_SCALE
        regressors = torque, speed, drive_change * per_time, np.ones_like(free)
        responses = correction, (speed_error - last_speed_error) * per_time, error, speed_error
        rows = free[..., None] * np.stack([*regressors, *responses], axis=-1)
        self._smoothed += -math.expm1(-elapsed / LAG) * (np.nan_to_num(rows) - self._smoothed)
        self._products += (
            elapsed * self._smoothed[..., :REGRESSORS, None] * self._smoothed[:, :, None]
        )
        joints = torque, real.joint_pos, np.abs(real.joint_vel), error, free
        base = real.base_lin_vel, real.base_ang_vel, own.base_lin_vel, own.base_ang_vel
        self._sums += elapsed * np.hstack([tracker.latest / self._twin.alarm.scale, *joints, *base])
        self._span = self._span + elapsed
        self._count = self._count + 1
        return self._finish() if self._span > STEP - elapsed / 2 else None

    def _finish(self) -> Floats:
        products = self._products / self._span
        count = len(self._sums)
        coefficients = np.linalg.solve(
            products[..., :REGRESSORS] + RIDGE * np.eye(REGRESSORS), products[..., REGRESSORS:]
        )
        interval = np.full((count, 1), self._span / self._count)
        step = np.hstack([self._sums / self._span, coefficients.reshape(count, -1), interval])
        self._sums[...] = 0.0
        self._products[...] = 0.0
        self._span = 0.0
        self._count = 0
        return step
