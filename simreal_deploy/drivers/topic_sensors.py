"""An IMU and outside odometry from ROS topics. A relay process subscribes, so we need no rclpy."""

import math
import re
import subprocess
import time
from collections.abc import Iterable
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError, InputError, listed, located
from simreal_deploy.common.link import Link
from simreal_deploy.estimation.signal_source import SignalSource
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import from_euler, heading, inverse, multiply, rotate, yawed
from simreal_deploy.robot.state import RobotState

SIM = "sim"
START_TIMEOUT = 60.0  # s for the relay to start
DISCOVERY_TIMEOUT = 5.0  # s for the first messages
CATCH_UP = 0.01  # s for the relay to refill a link that nobody has read for a while
UNIT_SLACK = 0.1  # of a quaternion's length; more is no rounding, but a field left unfilled
ROOT_NAMES = ("", "base_link", "base")
IMU_NAME = "imu_link"
_SIGNALS = {
    "imu": ("base_quat", "base_ang_vel", "base_lin_acc"),
    "odom": ("base_lin_vel", "base_pos"),
}


def check_name(name: str) -> None:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII) or len(name) > 200:
        raise InputError(f"{name[:60]!r} is no ROS name; use letters, digits, _ and /")


def topic_name(name: str, *, emulated: bool) -> str:
    """As robot_node would write it. No real robot is under `sim/`."""
    return f"{SIM}/{name.lstrip('/')}" if emulated else name


class RelaySetup(NamedTuple):
    """What the relay is to subscribe to."""

    topics: dict[str, str]
    """By the robot file's section: imu, odom."""
    emulated: bool


class Listening(NamedTuple):
    topics: dict[str, str]
    """The same, in full."""


class SensorReading(NamedTuple):
    section: str
    time: float
    """s on the monotonic clock at which it was measured, as far as can be told."""
    values: tuple[float, ...]
    """Quaternion (w first) and angular velocity; then acceleration, or velocity and position."""
    frame: str = ""
    absent: str = ""
    """A field that the sender marks as not measured."""
    warning: str = ""
    """Why it may be older than its arrival."""


class ImuPlacement(NamedTuple):
    """Of the IMU's frame in another."""

    pos: Floats
    quat: Floats


def imu_placements(robot: Robot) -> dict[str, ImuPlacement]:
    """In each of the model's bodies and sites that is rigidly joined to the IMU."""
    model = robot.source.model
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    poses = {
        model.site(at).name: (model.site_bodyid[at], data.site_xpos[at], data.site_xmat[at])
        for at in range(model.nsite)
    }
    bodies = [(at, data.xpos[at], data.xmat[at]) for at in range(model.nbody)]
    root = bodies[robot.root_body]
    own = poses[robot.file.imu.site] if robot.file.imu.site else root
    poses |= {model.body(at).name: bodies[at] for at in range(1, model.nbody)}
    poses.pop("", None)
    poses = dict.fromkeys(ROOT_NAMES, root) | {IMU_NAME: own} | poses
    placements = {}
    for name, (body, pos, matrix) in poses.items():
        if model.body_weldid[body] == model.body_weldid[own[0]]:
            back = matrix.reshape(3, 3).T
            quat = np.zeros(4)
            mujoco.mju_mat2Quat(quat, (back @ own[2].reshape(3, 3)).ravel())
            placements[name] = ImuPlacement(back @ (own[1] - pos), quat)
    return placements


def mounting(robot: Robot) -> list[float]:
    """The quaternion of the topic's sensor in the IMU's frame."""
    return [float(part) for part in from_euler(np.array(robot.file.imu.mounting))]


class TopicSensors(SignalSource):
    def __init__(self, robot: Robot, *, emulated: bool = False) -> None:
        imu = robot.file.imu
        odom = robot.file.odom
        stated = {key: name for key, name in (("imu", imu.topic), ("odom", odom.topic)) if name}
        for section, name in stated.items():
            with located(robot.path, f"{section}.topic"):
                check_name(name)
        if imu.topic and imu.topic.lstrip("/") == (odom.topic or "").lstrip("/"):
            raise InputError("is imu.topic too; name another", file=robot.path, field="odom.topic")
        self._setup = RelaySetup(stated, emulated)
        self._names = stated
        self._max_age = {"imu": imu.max_age, "odom": odom.max_age}
        self.topics = tuple(topic_name(name, emulated=emulated) for name in stated.values())
        self.signals = frozenset(signal for section in stated for signal in _SIGNALS[section])
        self._mounting = mounting(robot)
        self._placements = imu_placements(robot)
        self.assumptions = list(self._assumptions(robot))
        self._relay: tuple[Link, subprocess.Popen[bytes]] | None = None
        self._newest: dict[str, SensorReading] = {}
        self._drained = -math.inf
        self._followed: SensorReading | None = None
        self._last_place: Floats | None = None  # the IMU's last place in the topic's own frame
        self._pos = np.zeros(3)
        self._vel = np.zeros(3)

    @staticmethod
    def _assumptions(robot: Robot) -> Iterable[str]:
        imu = robot.file.imu
        odom = robot.file.odom
        if imu.topic and "mounting" not in imu.model_fields_set:
            frame = f"the site {imu.site!r}" if imu.site else "the root body"
            yield f"the sensor of {imu.topic} has the axes of {frame}; `imu.mounting` turns it"
        if odom.topic:
            yield (
                f"{odom.topic} has z up, and both parts of its twist in its child frame, where "
                "base_link is the root body; its path is turned to the IMU's heading"
            )

    def open(self) -> None:
        self._relay = link, _ = Link.spawn("simreal_deploy.ros.embedded.sensor_relay")
        link.send(self._setup)
        self._names = link.expect(Listening, START_TIMEOUT, "the sensor relay").topics
        self._drain(DISCOVERY_TIMEOUT)

    def update(self, state: RobotState, now: float) -> None:
        behind = time.monotonic() - self._drained > min(self._max_age.values())
        self._drain(CATCH_UP if behind else 0.0)
        if "imu" in self._names:
            values = self._valid_reading("imu").values
            state.base_quat[:] = multiply(_unit(values), inverse(self._mounting))
            state.base_ang_vel[:] = rotate(self._mounting, values[4:7])
            state.base_lin_acc[:] = rotate(self._mounting, values[7:])
        if "odom" in self._names:
            if (reading := self._valid_reading("odom")) is not self._followed:
                self._follow(reading, state)
            state.base_pos = self._pos
            state.base_lin_vel = self._vel

    def close(self) -> None:
        if self._relay:
            link, process = self._relay
            self._relay = None
            link.close()
            try:
                process.wait(2.0)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def take(self, reading: SensorReading) -> None:
        self._newest[reading.section] = reading

    def _drain(self, timeout: float) -> None:
        """Take all that has come, waiting this long at most for every topic to be fresh."""
        if self._relay is None:
            return
        link = self._relay[0]
        deadline = time.monotonic() + timeout
        while True:
            while isinstance(reading := link.receive(), SensorReading):
                self.take(reading)
            self._drained = time.monotonic()
            if link.closed:
                raise DriverError(f"the relay of {listed(self._names.values())} has ended")
            if self._drained >= deadline or all(
                self._age(section) <= self._max_age[section] for section in self._names
            ):
                return
            time.sleep(0.001)

    def _age(self, section: str) -> float:
        reading = self._newest.get(section)
        return time.monotonic() - reading.time if reading else math.inf

    def _valid_reading(self, section: str) -> SensorReading:
        name = self._names[section]
        reading = self._newest.get(section)
        age = self._age(section)
        if reading is None:
            kind = "sensor_msgs/Imu" if section == "imu" else "nav_msgs/Odometry"
            remedy = f"start its publisher, and check {section}.topic and ROS_DOMAIN_ID"
            raise DriverError(f"no {kind} has come on {name}; {remedy}")
        if age > self._max_age[section]:
            limit = f"{section}.max_age is {self._max_age[section]:g} s"
            why = reading.warning or "check its publisher"
            raise DriverError(f"{name} is {age:.3f} s old, where {limit}; {why}")
        if reading.absent:
            remedy = "name a topic that has it, such as an orientation filter's"
            raise DriverError(f"{name} marks its {reading.absent} as absent; {remedy}")
        if not all(map(math.isfinite, reading.values)):
            raise DriverError(f"{name} carries a value that is not finite; check its publisher")
        if abs((length := math.hypot(*reading.values[:4])) - 1.0) > UNIT_SLACK:
            problem = f"{name} carries a quaternion of length {length:.3g}"
            raise DriverError(f"{problem}; its publisher must fill in the orientation")
        return reading

    def _follow(self, reading: SensorReading, state: RobotState) -> None:
        imu = self._placements.get(reading.frame.rpartition("/")[2])  # less any tf prefix
        if imu is None:
            raise DriverError(
                f"{self._names['odom']} is of the frame {reading.frame[:60]!r}, which the model "
                f"does not fix to the IMU; add a site of that name, or set its child_frame_id to "
                f"one of: {listed(filter(None, self._placements))}"
            )
        quat = _unit(reading.values)
        rate, vel, pos = np.reshape(reading.values[4:], (3, 3))
        self._vel = np.array(rotate(inverse(imu.quat), vel + np.cross(rate, imu.pos)))
        place = pos + rotate(quat, imu.pos)
        turn = 0.0
        if state.base_quat[1:].any() or state.base_lin_acc.any():  # else there is no IMU
            turn = heading(multiply(state.base_quat, inverse(multiply(quat, imu.quat))))
        # Step by step, or a drift between the two headings would swing us about the origin.
        step = place if self._last_place is None else place - self._last_place
        self._pos = self._pos + rotate(yawed(turn), step)
        self._last_place = place
        self._followed = reading


def _unit(values: tuple[float, ...]) -> list[float]:
    length = math.hypot(*values[:4])
    return [part / length for part in values[:4]]
