"""What must hold before torque is on. It only reads."""

import math
import time
from collections.abc import Iterator

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError, listed, one_line
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.drivers.registry import entry_name
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.body_plan import BodyPlan, Stance
from simreal_deploy.robot.robot import POSE_SLACK, Robot
from simreal_deploy.robot.rotations import GRAVITY, gravity_direction
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.modes import Cause
from simreal_deploy.safety.monitors import NEARLY_HOT, Monitors, state_timeout, unwatched_fall

FIRST_STATE_TIMEOUT = 5.0  # s for the first state; DDS discovery can take a few
WATCH_TIME = 0.5  # s
GRAVITY_ANGLE = 0.2  # rad; a hanging robot sways, and a wrong axis or order gives far more
GRAVITY_TOLERANCE = 0.15  # of the accelerometer's magnitude
GRAVITY_NOISE = 0.05  # rad by which a healthy IMU's orientation and accelerometer may differ
LEAST_HEADROOM = 1.0  # K; nearer to its limit, a motor would be wound down at once


class Watch:
    """Reads the robot for a while."""

    def __init__(self, interface: RobotInterface, duration: float) -> None:
        self.interface = interface
        self.state = RobotState.zeros(interface.robot)
        self.times: list[float] = []
        self.motor_positions: list[Floats] = []
        """Before the calibration."""
        self.forces: list[Floats] = []
        """What the accelerometer read."""
        self.ups: list[Floats] = []
        """Which way is up in the IMU's frame, by its orientation."""
        self.reordered_ups: list[Floats] = []
        """The same, if the orientation is in the order x y z w."""
        self.trouble = ""
        began = time.monotonic()
        while (now := time.monotonic()) < (
            self.times[0] + duration if self.times else began + FIRST_STATE_TIMEOUT
        ):
            self._read(now)
            time.sleep(interface.driver.period)
        self.ended = now

    def _read(self, now: float) -> None:
        try:
            if not self.interface.read(self.state, now):
                return
        except (DriverError, OSError) as error:
            self.trouble = one_line(error)
            return
        self.trouble = ""
        self.state.time = now
        self.times.append(now)
        self.motor_positions.append(self.interface.raw.joint_pos.copy())
        self.forces.append(self.state.base_lin_acc.copy())
        self.ups.append(_up(self.state.base_quat))
        self.reordered_ups.append(_up(np.roll(self.state.base_quat, 1)))


def _up(quat: Floats) -> Floats:
    return -np.array(gravity_direction(quat.tolist()))


def _angle(a: Floats, b: Floats) -> float:
    return math.atan2(np.linalg.norm(np.cross(a, b)), a @ b)


def preflight(interface: RobotInterface) -> list[Finding]:
    """`interface` is open. That it exists shows that the robot file states the limits."""
    watch = Watch(interface, WATCH_TIME)
    robot = interface.robot
    findings = [
        Finding("ok", "limits", "every joint has a torque and a speed limit"),
        link_finding(watch),
    ]
    if watch.times:
        findings += _readings(watch)
    try:
        findings += interface.driver.inspect()
    except (DriverError, OSError) as error:
        findings.append(failure("driver", one_line(error)))
    if problem := unwatched_fall(robot, interface.signals):
        findings.append(failure("gravity", problem))
    return findings


def link_finding(watch: Watch) -> Finding:
    interface = watch.interface
    if watch.trouble:
        return failure("link", watch.trouble)
    if not watch.times:
        where = f"drivers.{entry_name(interface.config.driver)} in {interface.robot.path}"
        return failure(
            "link", f"no state in {FIRST_STATE_TIMEOUT:g} s; check power, cable, and {where}"
        )
    gap = float(np.diff([*watch.times, watch.ended]).max())
    allowed = state_timeout(interface.robot, interface.driver.period)
    text = f"{len(watch.times) / WATCH_TIME:.0f} states a second, at most {1e3 * gap:.0f} ms apart"
    if gap <= allowed:
        return Finding("ok", "link", text)
    remedy = "fix the link, or raise guard.state_timeout"
    return failure("link", f"{text}, where {1e3 * allowed:.0f} ms is a fault; {remedy}")


def _readings(watch: Watch) -> Iterator[Finding]:
    interface = watch.interface
    state = watch.state
    robot = watch.interface.robot
    monitors = Monitors(robot, interface.driver.period)
    if monitors.invalid(state):
        yield failure("readings", monitors.explain(Cause.BAD_STATE, state.time, state).detail)
        return
    yield _pose(robot, state.joint_pos, interface.driver.end_stops())
    if {"base_quat", "base_lin_acc"} <= interface.signals:
        up = np.mean(watch.ups, axis=0)
        reordered_up = np.mean(watch.reordered_ups, axis=0)
        yield _gravity(up, reordered_up, np.mean(watch.forces, axis=0))
    elif "base_quat" in interface.signals:
        text = "not checked, nor is the quaternion's order: the IMU reports no acceleration"
        yield Finding("warning", "gravity", text)
    if state.joint_fault.any():
        detail = monitors.explain(Cause.MOTOR_FAULT, state.time, state).detail
        yield failure("motors", f"{detail}; remove the cause, and switch the motors off and on")
    if "joint_temperature" in interface.signals:
        yield _temperature(robot, state.joint_temperature)
    else:
        yield Finding("warning", "temperature", "not checked: this driver reads none")


def _pose(robot: Robot, pos: Floats, stops: Floats) -> Finding:
    low, high = robot.joint_range.T
    slack = POSE_SLACK * robot.pose_scale
    outside = np.flatnonzero((pos < stops[:, 0] - slack) | (pos > stops[:, 1] + slack))
    if not outside.size:
        return Finding("ok", "pose", "every joint is between its end stops")
    which = listed(
        f"{robot.joint_names[at]} reads {pos[at]:.{n}f}, "
        f"outside [{low[at]:.{n}f}, {high[at]:.{n}f}]"
        for at, n in zip(outside, np.where(robot.slides, 4, 2)[outside], strict=True)
    )
    # A robot at rest leans on its end stops, which may lie well beyond the range that is used.
    if (np.maximum(low - pos, pos - high) <= robot.pose_tolerance).all():
        return Finding("warning", "pose", f"{which}; fine if it rests against an end stop")
    remedy = (
        "move it by hand, run simreal calibrate if it reads wrong, or raise guard.pose_tolerance"
    )
    return failure("pose", f"{which}; {remedy}")


def _gravity(up: Floats, reordered_up: Floats, force: Floats) -> Finding:
    size = float(np.linalg.norm(force))
    if abs(size - GRAVITY) > GRAVITY_TOLERANCE * GRAVITY:
        remedy = "hold the robot still, and have the IMU report m/s^2 with gravity left in"
        return failure("gravity", f"the accelerometer reads {size:.2f}, not {GRAVITY}; {remedy}")
    angle = _angle(up, force)
    text = f"orientation and accelerometer are {math.degrees(angle):.1f} degrees apart"
    if angle > GRAVITY_ANGLE:
        remedy = "hold the robot still, and check the IMU's axes and its quaternion's order"
        return failure("gravity", f"{text}; {remedy}")
    # Level and at heading zero, x y z w is 0 0 0 1. As w x y z, that is a level half turn.
    if _angle(reordered_up, force) <= max(angle, GRAVITY_NOISE):
        text = "the quaternion must be w x y z, but fits gravity as well in the order x y z w"
        remedy = "turn the robot by 30 degrees, and run simreal doctor again"
        return Finding("warning", "gravity", f"{text}; to tell which it is, {remedy}")
    return Finding("ok", "gravity", text)


def _temperature(robot: Robot, degrees: Floats) -> Finding:
    worst = int(np.argmax(degrees - robot.max_temperature))
    name = robot.joint_names[worst]
    cool = robot.max_temperature[worst] - NEARLY_HOT
    if degrees[worst] <= cool:
        return Finding(
            "ok", "temperature", f"{name} is nearest its limit, at {degrees[worst]:.0f} C"
        )
    text = f"{name} is at {degrees[worst]:.0f} C"
    limit = robot.max_temperature[worst]
    # A healthy Go2's calves reach 78 C by standing, and a quadruped can lie down at any time.
    lowers = robot.file.guard.wind_down in (None, "lower")
    lies_down = lowers and BodyPlan.of(robot).stance is Stance.STABLE
    if lies_down and degrees[worst] <= limit - LEAST_HEADROOM:
        warning = f"{text}; the robot lies down at about {limit:g} C, so the run may end abruptly"
        return Finding("warning", "temperature", warning)
    return failure("temperature", f"{text}; let it cool to {cool:g}")
