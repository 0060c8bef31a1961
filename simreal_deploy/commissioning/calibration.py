"""Finds each motor's zero and direction, while a person moves the limp robot.

A motor reads `zero + direction * ratio * position`. `direction` is 1 or -1, and `ratio` is the
joint's `transmission` in the robot file.
"""

import threading
import time
from collections.abc import Callable, Sequence

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError, InputError, listed, unknown
from simreal_deploy.drivers.preflight import Watch, link_finding
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.robot_file import Calibration
from simreal_deploy.robot.wiring import Wiring

MIN_MOTION = 0.15  # rad or m, and at most a quarter of the joint's range
MAX_DRIFT = 0.03  # rad or m of a motor's motion during one reading
SPAN_TOLERANCE = 0.1  # fraction by which the travel between stops may differ from the model's range
ATTEMPTS = 5
_TOWARDS = (("forward", "backward"), ("to the left", "to the right"), ("up", "down"))
_FROM = (("the front", "behind"), ("the left", "the right"), ("above", "below"))
MIN_LEVER = 0.03  # m; a part that is nearer to the axis than this mostly spins

Ask = Callable[[str, Floats], None]
"""Tells the person what to do, and returns when it is done. The array is the pose meant."""


def reference_pose(robot: Robot, keyframe: str) -> Floats:
    """A keyframe of the model's or, without a name, the pose nearest to all zeros."""
    model = robot.source.model
    if not keyframe:
        return np.asarray(np.clip(0.0, *robot.joint_range.T))
    keys = [model.key(index).name for index in range(model.nkey)]
    if keyframe not in keys:
        raise InputError(unknown("keyframe", keyframe, filter(None, keys)), field="pose")
    return np.array(model.key(keyframe).qpos[model.jnt_qposadr[robot.joint_ids]])


def require_stops(robot: Robot, joints: Sequence[int]) -> None:
    if endless := [robot.joint_names[j] for j in joints if np.isinf(robot.joint_range[j]).any()]:
        problem = f"there are none on {listed(endless)}; calibrate those by a pose, with --joints"
        raise InputError(problem, field="stops")


class Calibrator:
    """`interface` is open and never engaged, so no torque comes on."""

    def __init__(
        self, interface: RobotInterface, pose: Floats, ask: Ask, tell: Callable[[str], None]
    ) -> None:
        self._interface = interface
        self._robot = interface.robot
        self._ratio = Wiring(self._robot).ratio
        self._pose = pose
        self._ask = ask
        self._tell = tell

    def by_pose(self, joints: Sequence[int]) -> dict[str, Calibration]:
        """Zeros from one known pose, and directions from a push on each joint."""
        names = self._robot.joint_names
        pose = self._pose
        found = {}
        angles = "".join(f"\n  {names[j]}: {pose[j]:.3f} ({self._degrees(j)})" for j in joints)
        at_pose = self._reading(f"Hold the robot in this pose:{angles}\n", pose, joints)
        for joint in joints:
            low, high = self._robot.joint_range[joint]
            sign = 1 if high - pose[joint] >= pose[joint] - low else -1  # where there is room
            way = "so that" if sign > 0 else "the opposite way to that in which"
            text = f"Move {names[joint]} alone, {way} {self._motion(joint)}."
            meant = self._with(joint, pose[joint] + sign * 2 * self._enough(joint))
            back = "Bring the robot back to about that pose."
            _, travel = self._travel(joint, (back, pose), (text, meant))
            turned = self._ratio[joint] * pose[joint]
            found[names[joint]] = _calibration(at_pose[joint], turned, sign * travel)
        return found

    def by_stops(self, joints: Sequence[int]) -> dict[str, Calibration]:
        """The middle between a joint's end stops is the middle of the model's range."""
        found = {}
        for joint in joints:
            name = self._robot.joint_names[joint]
            low, high = self._robot.joint_range[joint]
            self._tell(f"{name} is positive where {self._motion(joint)}.")
            first, travel = self._travel(
                joint,
                (f"Hold {name} against its negative stop.", self._with(joint, low)),
                (f"Hold {name} against its positive stop.", self._with(joint, high)),
            )
            ratio = self._ratio[joint]
            measured = abs(travel) / (high - low)
            if abs(measured / ratio - 1) > SPAN_TOLERANCE:
                raise DriverError(
                    f"{name} travels {abs(travel) / ratio:#.3g} between its stops, but its range "
                    f"spans {high - low:#.3g}; calibrate it by a pose, fix its range or, if that "
                    f"is right, give it `transmission: {measured:.4g}` under `joints`"
                )
            found[name] = _calibration(first + travel / 2, ratio * (low + high) / 2, travel)
        return found

    def _travel(self, joint: int, *steps: tuple[str, Floats]) -> tuple[float, float]:
        """What a joint's motor reads after the first step, and how far the second takes it."""
        names = self._robot.joint_names
        for _ in range(ATTEMPTS):
            first, second = (self._reading(text, meant, [joint]) for text, meant in steps)
            turned = np.abs(second - first)
            moved = turned / self._ratio
            if moved[joint] >= self._enough(joint) and turned[joint] >= turned.max() / 2:
                return float(first[joint]), float(second[joint] - first[joint])
            most = int(np.argmax(turned))
            if most != joint and moved[most] >= self._enough(most):
                self._tell(
                    f"The motor of {names[most]} moved most. If you moved {names[joint]}, "
                    f"their ids or order are wrong in {self._robot.path}. Once more:"
                )
            else:
                self._tell(
                    f"It moved {moved[joint]:.3f}, not {self._enough(joint):.3f}. Once more:"
                )
        raise DriverError(f"{names[joint]} did not move as asked; nothing was written")

    def _reading(self, text: str, meant: Floats, steady: Sequence[int]) -> Floats:
        for _ in range(ATTEMPTS):
            self._while_reading(lambda: self._ask(text, meant))
            watch = Watch(self._interface, duration=0.2)
            if not watch.times or watch.trouble:
                raise DriverError(link_finding(watch).text)
            readings = np.array(watch.motor_positions)
            if np.ptp(readings[:, steady], axis=0).max() <= MAX_DRIFT:
                return np.asarray(readings.mean(axis=0))
            self._tell("It was still moving. Once more:")
        raise DriverError("the readings do not settle; nothing was written")

    def _while_reading(self, wait: Callable[[], None]) -> None:
        """A link that nobody reads fills up with old states."""
        done = threading.Event()
        interface = self._interface

        def drain() -> None:
            while not done.wait(interface.driver.period):
                try:
                    interface.driver.read(interface.raw)
                except (DriverError, OSError):
                    time.sleep(0.05)  # the reading that follows reports it

        thread = threading.Thread(target=drain)
        thread.start()
        try:
            wait()
        finally:
            done.set()
            thread.join()

    def _motion(self, joint: int) -> str:
        return positive_motion(self._robot, self._pose, joint)

    def _enough(self, joint: int) -> float:
        return float(min(MIN_MOTION, np.ptp(self._robot.joint_range[joint]) / 4))

    def _degrees(self, joint: int) -> str:
        slides = self._robot.slides[joint]
        return "m" if slides else f"{np.degrees(self._pose[joint]):.0f} degrees"

    def _with(self, joint: int, position: float) -> Floats:
        return np.where(np.arange(self._pose.size) == joint, position, self._pose)


def _calibration(reading: float, position: float, positive_travel: float) -> Calibration:
    """All three are in the motor's units."""
    if positive_travel > 0:
        return Calibration(zero=round(float(reading - position), 4) + 0.0, direction=1)
    return Calibration(zero=round(float(reading + position), 4) + 0.0, direction=-1)


def positive_motion(robot: Robot, pose: Floats, joint: int) -> str:
    """A joint's positive direction at this pose, in words. x is forward, y left and z up."""
    model = robot.source.model
    data = mujoco.MjData(model)
    data.qpos[model.jnt_qposadr[robot.joint_ids]] = pose
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    index = robot.joint_ids[joint]
    body = int(model.jnt_bodyid[index])
    axis = data.xaxis[index]
    part = f"{model.body(body).name or 'its link'} and what it carries"
    if robot.slides[joint]:
        return f"{part} slide {_nearest(axis, _TOWARDS)}"
    turn = f"turn anticlockwise, seen from {_nearest(axis, _FROM)}"
    swing = np.cross(axis, data.subtree_com[body] - data.xanchor[index])
    if np.linalg.norm(swing) < MIN_LEVER:
        return f"{part} {turn}"
    return f"{part} swing {_nearest(swing, _TOWARDS)} (they {turn})"


def _nearest(vector: Floats, words: tuple[tuple[str, str], ...]) -> str:
    axis = int(np.argmax(np.abs(vector)))
    return words[axis][int(vector[axis] < 0)]
