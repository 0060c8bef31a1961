"""Finds a dead motor whose hardware reports no error, from how its joint answers commands."""

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.robot.robot import POSE_SLACK, Robot
from simreal_deploy.robot.rotations import inverse
from simreal_deploy.robot.statics import Statics
from simreal_deploy.safety.wind_down import SLIDE_ARM

PUSH_ERROR = 0.1  # rad from the target, well past a servo's dead band
PUSH_EFFORT = 0.25  # of max_torque, well past a gearbox's static friction
PUSH_TIME = 0.25  # s of pushing, each way
IDLE_EFFORT = 0.02  # of the most that the motor has given, or of max_torque if that is less
IDLE_TIME = 0.5  # s
PROGRESS = 0.01  # rad; a motor at its top speed gives little effort too
FULL_EFFORT = 0.8  # of max_torque; the guard keeps a margin
YIELD_TIME = 1.0  # s; a knock is over sooner
WAYS = np.array([[-1.0], [1.0]])  # to the low end of a range, and to the high one
MAX_STEP = 0.05  # s that one state counts for, so that a pause of ours is no evidence


class ResponseMonitor:
    """A joint is pushed while its target is PUSH_ERROR away, or it is sent PUSH_EFFORT.

    Error alone proves nothing, since a blocked or loaded joint has it too. A motor is dead if:

    - frozen: it was pushed each way for PUSH_TIME, and no bit of its readings changed. An obstacle
      blocks one way only. But weight holds a joint on it, so a push counts only for what is left
      once the links are lifted; and not at all into an end stop, where the load may be any.
    - idle: it is pushed for IDLE_TIME, gets nowhere, and its measured effort is next to zero. A
      blocked or loaded motor shows its effort.
    - yielding, where effort is not measured: pushed with FULL_EFFORT, it goes the other way by
      `guard.max_tracking_error`, and stays there for YIELD_TIME. A load that it can carry does not
      do that. Legs, which yield as they land, and joints that turn freely are left out.
    """

    def __init__(self, robot: Robot, *, position: bool, measures_effort: bool) -> None:
        count = len(robot.joint_names)
        scale = np.where(robot.slides, SLIDE_ARM, 1.0)
        self._robot = robot
        self._position = position
        self._measures_effort = measures_effort
        self._least_push = PUSH_ERROR * scale if position else PUSH_EFFORT * robot.max_torque
        self._progress = PROGRESS * scale
        watched = np.isfinite(robot.joint_range).all(axis=1) & (not robot.floating)
        self._most_yield = np.where(watched, robot.file.guard.max_tracking_error * scale, np.inf)
        self._statics = Statics(robot)
        self._upright = np.array(inverse(robot.root_in_imu.tolist()))
        self._stop_zone = POSE_SLACK * scale
        self._peak = np.zeros(count)
        self._now = -np.inf
        self._restart()

    def _restart(self) -> None:
        count = len(self._peak)
        self._readings = np.full((3, count), np.nan)
        self._pushed = np.zeros((2, count))
        self._side = np.zeros(count)
        self._origin = np.zeros(count)
        self._lasted = np.zeros(count)

    def update(self, now: float, readings: Floats, sent: Floats, kp: Floats) -> str:
        """Describes the first dead motor, once.

        `readings` are (3, joints): position, speed and effort, which is 0 if none is published.
        `sent` are the targets or efforts in force, and `kp` the stiffness that they were meant for.
        """
        step = min(now - self._now, MAX_STEP)
        self._now = now
        pos, _, effort = readings
        push = sent - pos if self._position else sent
        side = np.sign(push) * (np.abs(push) >= self._least_push)
        if dead := self._named(self._frozen(step, readings, push, kp)):
            text = "has been pushed both ways, and its readings have not changed at all"
        elif self._measures_effort:
            dead = self._named(self._idle(step, pos, effort, side))
            text = "is being pushed, but its measured effort is next to zero"
        else:
            asked = np.abs(push) * (kp if self._position else 1.0)
            full = asked >= FULL_EFFORT * self._robot.max_torque
            dead = self._named(self._yielding(step, pos, np.sign(push) * full))
            text = "gives way although it is asked for its full torque"
        if not dead:
            return ""
        self._restart()
        return f"{dead} {text}; check that its motor has power, is enabled and is not overloaded"

    def _frozen(self, step: float, readings: Floats, push: Floats, kp: Floats) -> Flags:
        same = (readings == self._readings).all(axis=0)
        self._readings = readings.copy()
        pushed = same & (WAYS * push >= self._least_push)
        if pushed.any():
            pos = readings[0]
            load = self._statics.gravity_torque(pos, self._upright)
            if self._position:
                load /= np.where(kp > 0, kp, np.inf)
            pushed &= WAYS * (push - load) >= self._least_push
            pushed &= WAYS * (self._robot.joint_range.T - pos) > self._stop_zone
        self._pushed = same * (self._pushed + step * pushed)
        return np.asarray((self._pushed >= PUSH_TIME).all(axis=0))

    def _idle(self, step: float, pos: Floats, effort: Floats, side: Floats) -> Flags:
        self._peak = np.clip(np.abs(effort), self._peak, self._robot.max_torque)
        idle = np.abs(effort) <= IDLE_EFFORT * self._peak
        stuck = side * (pos - self._origin) < self._progress
        holds = (side != 0) & (side == self._side) & idle & stuck
        self._side = side
        self._origin = np.where(holds, self._origin, pos)
        self._lasted = holds * (self._lasted + step)
        return np.asarray(self._lasted >= IDLE_TIME)

    def _yielding(self, step: float, pos: Floats, side: Floats) -> Flags:
        self._origin = np.where((side != 0) & (side == self._side), self._origin, pos)
        self._side = side
        self._lasted = (side * (self._origin - pos) > self._most_yield) * (self._lasted + step)
        return np.asarray(self._lasted >= YIELD_TIME)

    def _named(self, which: Flags) -> str:
        return self._robot.joint_names[int(which.argmax())] if which.any() else ""
