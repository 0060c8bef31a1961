"""Watches the robot's state for what must stop it."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats, every, some
from simreal_deploy.common.compiled import Array, compiled
from simreal_deploy.robot.command import KP, TORQUE, MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import gravity_direction
from simreal_deploy.robot.state import SIGNALS, RobotState, state_layout
from simreal_deploy.safety.modes import Cause, Fault
from simreal_deploy.safety.profile import Profile

DEFAULT_MAX_TILT = 1.0  # rad, as in Unitree's controllers
NO_TILT_LIMIT = 3.14  # rad
NEARLY_HOT = 10.0  # K below a motor's limit
OVERHEAT_TIME = 0.5  # s; a motor heats slowly, so anything briefer is a bad reading
# The limiter brakes a joint from its speed limit on, so this is one that its motor cannot hold.
OVERSPEED = 1.2  # of the speed limit
OVERSPEED_TIME = 0.2  # s; a landing throws a joint past its limit for less
# Readings that repeat are suspect only if the robot should be moving: a quantised encoder at
# rest repeats too. It should be when a speed reads above this,
MOVING = 0.1  # rad/s
# or when a target position, target speed or torque has changed by this much since.
NUDGES = (0.05, 0.5, 1.0)  # rad, rad/s, N m
IMU_SIZE = 10  # orientation, rate and force, which follow the torques in a state
UNIT = 0.1  # by which a quaternion's squared norm may differ from one


def _any(flags: Flags) -> Flags:
    """Along the last axis, which on a batch is slow; nearly always, none is set."""
    return np.asarray(flags.any(axis=-1) if np.count_nonzero(flags) else flags[..., 0])


def state_timeout(robot: Robot, servo_period: float) -> float:
    return max(robot.file.guard.state_timeout, 3 * servo_period)


def unwatched_fall(robot: Robot, signals: Collection[str]) -> str:
    """The remedy, if this robot could fall unnoticed and nobody has said that it may."""
    stated = robot.file.guard.max_tilt
    waived = stated is not None and stated >= NO_TILT_LIMIT
    if not robot.floating or "base_quat" in signals or waived:
        return ""
    return (
        f"without an IMU no fall is noticed; set imu.topic in {robot.path} or, to run without "
        f"that check, guard.max_tilt: {NO_TILT_LIMIT} or --max-tilt {NO_TILT_LIMIT}"
    )


def invalid_joints(command: MotorCommand) -> Flags:
    """Where a command, or each of a batch, must not reach a motor."""
    finite = np.isfinite(command.data)
    signed = command.data[KP:] >= 0
    if every(finite) and every(signed):
        return np.zeros(finite.shape[1:], bool)
    return np.asarray(~(finite.all(axis=0) & signed.all(axis=0)))


def bad_command(robot: Robot, invalid: Flags) -> Fault:
    """Describe the `invalid_joints` of one robot."""
    joint = robot.joint_names[int(np.argmax(invalid))]
    return Fault(Cause.BAD_COMMAND, f"a non-finite value or negative gain for {joint}")


class _Lasting:
    """Tells where a condition has held without a break for some time."""

    def __init__(self, duration: float) -> None:
        self._duration = duration
        self._since: Floats | float = np.inf

    def break_off(self) -> None:
        self._since = math.inf

    def __call__(self, now: float, holds: Flags) -> Flags:
        if not np.count_nonzero(holds):  # as at nearly every tick
            self.break_off()
            return holds
        self._since = np.where(holds, np.minimum(self._since, now), np.inf)
        return now - self._since >= self._duration


def _clearly_healthy(
    states: Floats,
    last: Floats,
    healthy: Floats,
    up: Floats,
    joints: int,
    watch_imu: bool,
    least_uprightness: float,
) -> bool:
    """A compiled test of all robots, which may say no wrongly, but never yes.

    `healthy` has the lowest and the highest state. If it says yes, `states` are copied to `last`.
    """
    for robot in range(len(states)):
        state = states[robot]
        for at in range(len(state)):
            if not healthy[0, at] <= state[at] <= healthy[1, at]:
                return False
        still = 0
        for at in range(joints):
            if _repeats(state, last[robot], at, 3 * joints, joints):
                still += 1
                if abs(state[joints + at]) > MOVING or still == joints:
                    return False
        imu = 3 * joints
        w, x, y, z = quat = state[imu], state[imu + 1], state[imu + 2], state[imu + 3]
        if abs(w * w + x * x + y * y + z * z - 1.0) >= UNIT / 2:
            return False
        if watch_imu and (
            _repeats(state, last[robot], imu, imu + IMU_SIZE, 1)
            or _uprightness(quat, up) <= least_uprightness
        ):
            return False
    for robot in range(len(states)):
        for at in range(states.shape[1]):
            last[robot, at] = states[robot, at]
    return True


def _repeats(state: Floats, last: Floats, start: int, stop: int, step: int) -> bool:
    for at in range(start, stop, step):  # noqa: SIM110 - Numba has no generator expressions
        if state[at] != last[at]:
            return False
    return True


def _uprightness(quat: Any, up: Any) -> Any:
    """The cosine of the tilt. `up` is in the IMU's frame."""
    down = gravity_direction(quat)
    return -(down[0] * up[0] + down[1] * up[1] + down[2] * up[2])


class Monitors:
    """Works on one robot or, where states have a batch axis, on many."""

    def __init__(
        self, robot: Robot, servo_period: float, batch: tuple[int, ...] = (), first_run: float = 1.0
    ) -> None:
        settings = robot.file.guard
        self._robot = robot
        self._batch = batch
        self._state_timeout = state_timeout(robot, servo_period)
        self._renewal = max(settings.frozen_timeout / 2, 2 * servo_period)
        self._hot = _Lasting(OVERHEAT_TIME)
        self._max_speed = first_run * robot.max_speed
        self._overspeed = OVERSPEED * self._max_speed
        self._fast = _Lasting(OVERSPEED_TIME)
        self._runaway: Flags = np.zeros((*batch, len(robot.joint_names)), bool)
        self._frozen_joints = _Lasting(settings.frozen_timeout)
        self._frozen_joint = _Lasting(settings.frozen_timeout)
        self._stuck: Flags = np.zeros((*batch, len(robot.joint_names)), bool)
        self._frozen_imu = _Lasting(settings.frozen_timeout)
        self._lasting: list[_Lasting] = []
        """Those that may be counting."""
        self._last = RobotState.zeros(robot, batch)
        self._last.data[...] = np.nan
        self._targets = np.zeros((len(NUDGES), *self._last.joint_pos.shape))
        self._nudges = np.reshape(NUDGES, (-1, *[1] * self._last.joint_pos.ndim))
        self._pos, self._vel, self._torque, *_ = state_layout(len(robot.joint_names)).values()
        self._imu = slice(self._torque.stop, self._torque.stop + IMU_SIZE)
        low, high = RobotState.zeros(robot), RobotState.zeros(robot)
        low.data[:] = -np.finfo(float).max
        high.data[:] = np.finfo(float).max
        low.joint_fault[:] = high.joint_fault[:] = 0.0
        high.joint_temperature = np.minimum(robot.max_temperature, high.joint_temperature)
        high.joint_vel = np.minimum(self._overspeed, high.joint_vel)
        low.joint_vel = -high.joint_vel
        self._healthy = np.array([low.data, high.data])
        self._up = robot.imu_up
        self._look = compiled(
            _clearly_healthy,
            *(Array(2), Array(2, written=True), Array(2), Array(1), int, bool, float),
        )
        self.watch_imu = robot.floating
        """Off for a driver without one."""
        self.watch_nudges = True
        """Off for position servos: one that grips reads exactly the same, however it is pushed."""
        self.max_tilt = self.tilt_limit(None)

    def allow_tilt(self, profile: Profile) -> None:
        self.max_tilt = self.tilt_limit(profile)

    def tilt_limit(self, profile: Profile | None) -> float:
        """The robot file's, or else the default or what a motion needs. A policy may tighten it."""
        stated = self._robot.file.guard.max_tilt
        if profile is None or profile.max_tilt is None:
            return stated or DEFAULT_MAX_TILT
        return min(profile.max_tilt, stated or max(DEFAULT_MAX_TILT, profile.motion_tilt))

    def tilt(self, state: RobotState) -> Floats:
        """rad from upright."""
        cosine = _uprightness(state.base_quat.T, self._up)
        return np.asarray(np.arccos(np.minimum(np.maximum(cosine, -1.0), 1.0)))

    def causes(
        self, now: float, state: RobotState, command: MotorCommand, active: bool
    ) -> dict[Cause, Flags]:
        """The causes that hold for any robot, the gravest first, and (*batch,) for which.

        Call it once a tick. `command` is the one in force.
        """
        ages = now - state.time
        if (np.max(ages) if self._batch else ages) <= self._state_timeout and self._look(
            state.rows,
            self._last.rows,
            self._healthy,
            self._up,
            self._pos.stop,
            self.watch_imu,
            math.cos(self.max_tilt),
        ):
            self._targets[...] = command.data[: len(NUDGES)]
            while self._lasting:
                self._lasting.pop().break_off()
            return {}
        self._lasting = [each for each in vars(self).values() if isinstance(each, _Lasting)]
        found = self.update(now, state, command, active)
        return {cause: holds for cause, holds in found.items() if some(holds)}

    def update(
        self, now: float, state: RobotState, command: MotorCommand, active: bool
    ) -> dict[Cause, Flags]:
        """As `causes`, with those that do not hold too."""
        with np.errstate(all="ignore"):
            hot = self._hot(now, state.joint_temperature > self._robot.max_temperature)
            # A robot at rest may be moved by hand, at any speed.
            self._runaway = self._fast(now, (np.abs(state.joint_vel) > self._overspeed) & active)
            return {
                Cause.BAD_STATE: self.invalid(state),
                Cause.STALE_STATE: np.greater(now - state.time, self._state_timeout),
                Cause.FROZEN_STATE: self._frozen(now, state, command, active),
                Cause.MOTOR_FAULT: _any(state.joint_fault != 0),
                Cause.OVERHEAT: _any(hot),
                Cause.FALL: self.watch_imu & (self.tilt(state) > self.max_tilt),
                Cause.OVERSPEED: _any(self._runaway),
            }

    def invalid(self, state: RobotState) -> Flags:
        norm = np.square(state.base_quat).sum(axis=-1)
        return np.asarray(_any(~np.isfinite(state.data)) | ~(np.abs(norm - 1.0) < UNIT))

    def _frozen(self, now: float, state: RobotState, command: MotorCommand, active: bool) -> Flags:
        same = state.data == self._last.data
        self._last.data = state.data
        each = same[..., self._pos] & same[..., self._vel] & same[..., self._torque]
        self._stuck = self._frozen_joint(now, each & (np.abs(state.joint_vel) > MOVING))
        joints = each.all(axis=-1)
        imu = same[..., self._imu].all(axis=-1) & self.watch_imu
        targets = command.data[: len(NUDGES)]
        if not np.count_nonzero(joints | imu):
            self._targets[...] = targets
        else:
            np.copyto(self._targets, targets, where=~(joints & active)[..., None])
            moving = (np.abs(state.joint_vel) > MOVING).any(axis=-1)
            changed = np.abs(targets - self._targets) > self._nudges
            changed[:TORQUE] &= command.data[KP:] > 0  # without its gain, a target moves nothing
            # Targets are kept only while all joints repeat. Those that also move are `_stuck`.
            joints = changed.any(axis=(0, -1)) & self.watch_nudges
            imu = imu & moving
        whole = self._frozen_joints(now, joints) | self._frozen_imu(now, imu)
        # A state that is not renewed repeats too, but that is a stale one.
        return np.asarray((whole | _any(self._stuck)) & (now - state.time < self._renewal))

    def explain(
        self, cause: Cause, now: float, states: RobotState, at: tuple[int, ...] = ()
    ) -> Fault:
        """Describe a cause that holds for the robot of this index."""
        state = states.member(at)
        names = self._robot.joint_names
        if cause is Cause.BAD_STATE:
            broken = [name for name in SIGNALS if not np.isfinite(getattr(state, name)).all()]
            if not broken:
                return Fault(cause, "base_quat is not a unit quaternion")
            first = np.argmin(np.isfinite(getattr(state, broken[0])))
            where = f" of {names[first]}" if broken[0].startswith("joint") else ""
            return Fault(cause, f"{broken[0]}{where} is not finite")
        if cause is Cause.STALE_STATE:
            if np.isinf(state.time):
                return Fault(cause, "the driver has had no state from the robot; check its link")
            return Fault(cause, f"the driver has had no state for {now - state.time:.3f} s")
        if cause is Cause.FROZEN_STATE:
            stuck = ", ".join(names[joint] for joint in np.flatnonzero(self._stuck[at]))
            which = f"the readings of {stuck}" if stuck else "joint or IMU readings"
            return Fault(cause, f"{which} repeat exactly while the robot should move")
        if cause is Cause.MOTOR_FAULT:
            codes = zip(names, state.joint_fault, strict=True)
            return Fault(cause, ", ".join(f"{n} reports {int(c):#x}" for n, c in codes if c))
        if cause is Cause.OVERHEAT:
            limits = self._robot.max_temperature
            worst = int(np.argmax(state.joint_temperature - limits))
            degrees = state.joint_temperature[worst]
            return Fault(cause, f"{names[worst]} is at {degrees:.0f} C, over {limits[worst]:g}")
        if cause is Cause.OVERSPEED:
            joint = int(np.argmax(self._runaway[at]))
            speed = f"{abs(state.joint_vel[joint]):.1f}, over {self._max_speed[joint]:g}"
            return Fault(cause, f"the speed of {names[joint]} stays at {speed}")
        return Fault(cause, f"tilted {self.tilt(state):.2f} rad, over {self.max_tilt:g}")
