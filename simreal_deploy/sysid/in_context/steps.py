"""Sums up half a second of a twin and its robot as one step of the estimator's context."""

import math

import numpy as np

from simreal_deploy.analysis.twin.twin import Twin
from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.command import MotorCommand

VERSION = 1
"""Of what a step holds. A network reads only the kind that it was trained on."""
STEP = 0.5  # s
LAG = 0.03  # s by which corrections trail their cause; both are smoothed over it
SMALL_TORQUE = 0.04  # of a joint's limit: what swings a limb, and less than what a contact gives
BRISK = 2.0  # rad/s
INSTANT = 0.01  # s, which turns a rate of change into a size
DOUBT = 0.02  # ridge: in a joint that hardly moves, the slopes fade to zero
CAUSES = 4
EFFECTS = 4


def step_size(joints: int) -> int:
    return (6 + CAUSES * EFFECTS) * joints + 19


def overview(joints: int) -> Floats:
    """(step size, 15) takes from a step the joints' mean speed and freedom, the base's gap, the
    base's velocities and the time between states."""
    unit = np.eye(step_size(joints))
    speed, _, free = unit[3 * joints + 6 : 6 * joints + 6].reshape(3, joints, -1).mean(axis=1)
    return np.vstack([speed, free, unit[joints:][:6], unit[6 * joints + 6 :][:6], unit[-1]]).T


class Steps:
    """A step holds means, of the corrections, both trajectories and the action, and slopes.

    The slopes are of each joint's errors against torque, speed and change of command, while it
    touches nothing. Under load, a weak motor and a payload look alike; in the air they do not.
    """

    def __init__(self, twin: Twin) -> None:
        self._twin = twin
        self._tracker = twin.tracker
        plant = twin.tracker.plant
        joints = len(twin.robot.joint_names)
        self._constraint = plant.batch.bind("qfrc_constraint")
        self._friction = plant.model.dof_frictionloss[twin.tracker.dofs]
        self._small = SMALL_TORQUE * twin.alarm.scale[:joints]
        self._smoothed = np.zeros((twin.count, joints, CAUSES + EFFECTS))
        self._sums = np.zeros((twin.count, 6 * joints + 18))
        self._products = np.zeros((twin.count, joints, CAUSES, CAUSES + EFFECTS))
        self._before: tuple[float, Floats, Floats] | None = None
        self.size = step_size(joints)
        self._span = 0.0
        self._count = 0

    def take(self, applied: MotorCommand) -> Floats | None:
        """After each of the twin's corrections. Gives (count, size) when a step is complete."""
        tracker = self._tracker
        real = self._twin.measured
        own = self._tracker.state
        now = self._twin.state.time
        error = real.joint_pos - own.joint_pos
        slip = (real.joint_vel - own.joint_vel) * ("joint_vel" in self._twin.signals)
        drive = applied.kp * applied.target_pos + applied.kd * applied.target_vel + applied.torque
        before = self._before
        self._before = (now, slip, drive)
        if before is None or not 0 < (elapsed := now - before[0]) < STEP / 4:
            return None
        torque = tracker.motor_torque() / self._small
        pull = tracker.latest[:, :-6] / self._small
        contact = np.maximum(np.abs(self._constraint[:, tracker.dofs]) - self._friction, 0.0)
        free = 1.0 / (1.0 + np.square(np.square(contact / self._small)))
        changes = np.broadcast_to((drive - before[2]) / self._small, slip.shape), slip - before[1]
        causes = torque, own.joint_vel / BRISK, changes[0] * (INSTANT / elapsed), np.ones_like(free)
        effects = pull, changes[1] * (INSTANT / elapsed), error, slip
        rows = free[..., None] * np.stack([*causes, *effects], axis=-1)
        self._smoothed += -math.expm1(-elapsed / LAG) * (np.nan_to_num(rows) - self._smoothed)
        self._products += elapsed * self._smoothed[..., :CAUSES, None] * self._smoothed[:, :, None]
        joints = torque, real.joint_pos, np.abs(real.joint_vel), error, free
        base = real.base_lin_vel, real.base_ang_vel, own.base_lin_vel, own.base_ang_vel
        self._sums += elapsed * np.hstack([tracker.latest / self._twin.alarm.scale, *joints, *base])
        self._span = self._span + elapsed
        self._count = self._count + 1
        return self._finish() if self._span > STEP - elapsed / 2 else None

    def _finish(self) -> Floats:
        products = self._products / self._span
        count = len(self._sums)
        slopes = np.linalg.solve(
            products[..., :CAUSES] + DOUBT * np.eye(CAUSES), products[..., CAUSES:]
        )
        interval = np.full((count, 1), self._span / self._count)
        step = np.hstack([self._sums / self._span, slopes.reshape(count, -1), interval])
        self._sums[...] = self._products[...] = self._span = self._count = 0
        return step
