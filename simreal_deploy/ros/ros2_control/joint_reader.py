"""Gathers the robot's joints from JointState messages, of one publisher or several."""

import math
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.stamps import NANOSECONDS, stamp_of
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.ros.embedded.sensor_relay import MeasurementClock


def hinges(robot: Robot) -> Flags:
    return np.asarray(robot.source.model.jnt_type[robot.joint_ids] == mujoco.mjtJoint.mjJNT_HINGE)


def whole_turns(angles: Floats) -> Floats:
    return np.asarray(math.tau * np.round(angles / math.tau))


class JointReader:
    def __init__(self, robot: Robot, *, wrapped: bool, effort: bool) -> None:
        count = len(robot.joint_names)
        self._index = {name: at for at, name in enumerate(robot.joint_names)}
        self._wraps = (hinges(robot) & wrapped).tolist()
        self._effort = effort
        self.state = RobotState.zeros(robot)
        self.readings = np.zeros((3, count))
        """Position, speed and effort. The effort is there even if it is no measured torque."""
        self.times = np.full(count, -np.inf)
        """(joints,) s on the monotonic clock, when each was last measured in full."""
        self.differentiated = np.zeros(count, bool)
        """(joints,) where a velocity has had to be worked out from positions."""
        self.warnings = ["it is in no message"] * count
        """Why each joint may be out of date."""
        self._before: list[tuple[int, float] | None] = [None] * count  # ns, position
        self._clocks: dict[int, MeasurementClock] = {}

    def take(self, message: Any, wall: int, now: float, sent: int = 0) -> bool:
        """Whether it names a joint of ours. `sent`, in ns, stands in for a missing stamp."""
        index = self._index
        names = message.name
        state = self.state
        ours = [(index[name], at) for at, name in enumerate(names) if name in index]
        if not ours:
            return False
        stamp = stamp_of(message)
        # Each publisher has its own stamps, and is known by its first joint.
        when, warning = self._clocks.setdefault(min(ours)[0], MeasurementClock())(stamp, wall, now)
        positions, speeds, efforts = (
            _row(values, len(names))
            for values in (message.position, message.velocity, message.effort)
        )
        for joint, at in ours:
            pos = positions[at]
            vel = speeds[at]
            before = self._before[joint]
            if not math.isfinite(pos):
                self.warnings[joint] = "its position is missing or not finite"
                continue
            if self._effort and not math.isfinite(efforts[at]):
                self.warnings[joint] = "its effort is missing or not finite; unset measures_effort"
                continue
            if before and self._wraps[joint]:
                pos -= math.tau * round((pos - before[1]) / math.tau)
            instant = stamp or sent or wall
            self.warnings[joint] = warning or "its publisher has stopped"
            if not before or instant != before[0]:
                self._before[joint] = instant, pos
            if not math.isfinite(vel):
                self.differentiated[joint] = True
                if not before or instant <= before[0]:
                    continue
                vel = (pos - before[1]) * NANOSECONDS / (instant - before[0])
            state.joint_pos[joint] = pos
            state.joint_vel[joint] = vel
            effort = efforts[at] if math.isfinite(efforts[at]) else 0.0
            self.readings[:, joint] = pos, vel, effort
            self.times[joint] = when
            if self._effort:
                state.joint_torque[joint] = efforts[at]
        return True


def _row(values: Sequence[float], size: int) -> Sequence[float]:
    """An array that does not line up with the names is as good as none."""
    return values if len(values) == size else [math.nan] * size
