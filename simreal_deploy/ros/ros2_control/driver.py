"""A robot behind a forward command controller, or behind Isaac Sim's joint topics."""

import math
import os
import secrets
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import DriverError, listed
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.drivers.driver import Driver
from simreal_deploy.drivers.topic_sensors import topic_name
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.ros.config.claim import domain
from simreal_deploy.ros.config.network import NAMESPACE_VARIABLE
from simreal_deploy.ros.embedded.node import EmbeddedNode
from simreal_deploy.ros.messages.polling import waiting
from simreal_deploy.ros.ros2_control.activity import Activity
from simreal_deploy.ros.ros2_control.command_port import CommandPort, node_of, wait_for
from simreal_deploy.ros.ros2_control.joint_reader import JointReader, hinges, whole_turns
from simreal_deploy.ros.ros2_control.response import ResponseMonitor
from simreal_deploy.ros.ros2_control.settings import read_settings, refuse_own_topic
from simreal_deploy.safety.monitors import state_timeout

STATE_QOS = QoSProfile(depth=16, reliability=ReliabilityPolicy.BEST_EFFORT)
FIRST_STATE_TIMEOUT = 5.0  # s for the first states; the preflight then says what is missing
SURVEY_PERIOD = 0.1  # s between looks at who else is on the command topic
RESPONSE_PERIOD = 0.02  # s between looks at how the joints answer
INACTIVE = 0x1  # each joint's fault code while its commands are dropped
SHUTDOWN_REPEATS = 5  # times that zero effort is sent, since a controller may listen best effort
MIN_EFFORT_RATE = 200.0  # Hz; below it, a policy's usual damping makes a light link ring


class ControlDriver(Driver):
    """Nothing on the other side times out, so no effort is ever left in force but zero."""

    signals = Driver.signals | {"joint_fault"}
    emulator = "simreal_deploy.ros.ros2_control.emulator:ControlEmulator"
    _ros: EmbeddedNode
    _port: CommandPort

    def __init__(self, robot: Robot, settings: Mapping[str, Any]) -> None:
        super().__init__(robot, settings)
        self._stated = stated = read_settings(robot, settings)
        self.position_only = stated.interface == "position"
        if stated.measures_effort:
            self.signals = self.signals | {"joint_torque"}
        self.topics = (topic_name(stated.state_topic, emulated=stated.emulated),)
        self.assumptions += self._assumptions()
        self._joints = JointReader(robot, wrapped=stated.wrapped, effort=stated.measures_effort)
        self._timeout = state_timeout(robot, self.period)
        self._held = np.full(len(robot.joint_names), np.nan)
        self._connected = self._engaged = self._commanded = self._took_over = False
        self._surveyed = self._judged = -math.inf
        self._trouble = self._inactive = ""
        self._activity: Activity | None = None
        self._response = ResponseMonitor(
            robot, position=self.position_only, measures_effort=stated.measures_effort
        )
        self._sent: tuple[Floats, Floats] | None = None
        self._heard = 0

    def _assumptions(self) -> Iterator[str]:
        if not self._stated.controller:
            yield "the simulator keeps up with real time, on which the policy runs"
        if self.position_only:
            yield "the robot follows positions with its own gains, not with the policy's"
        else:
            yield "the robot stops by itself if its link is cut; the last effort would stay on"
        if self.lasting_torque() is not None:
            yield "the space under the arm is clear: when the run ends, it is lowered and let go"

    @property
    def address(self) -> str:
        commands = self._stated.commands
        home = "" if commands.startswith("/") else os.environ.get(NAMESPACE_VARIABLE, "")
        return repr((domain(), home.strip("/"), commands, self._stated.emulated))

    def lasting_torque(self) -> Floats | None:
        if self.position_only or self.robot.floating:
            return None
        return np.zeros(len(self.robot.joint_names))

    def open(self) -> None:
        self._connect("driver")
        if self._stated.controller:
            self._activity = Activity(self._ros, self._stated, self.robot.joint_names)
            self._activity.connect()
        wait_for(self._ros, lambda: np.isfinite(self._joints.times).all(), FIRST_STATE_TIMEOUT)

    def stand_by(self) -> None:
        self._connect("takeover")
        if not self._port.mismatch:  # which the servo process's preflight reports
            self._port.advertise(takeover=True)

    def _connect(self, role: str) -> None:
        stated = self._stated
        home = os.environ.get(NAMESPACE_VARIABLE, "").strip("/")
        refuse_own_topic(self.robot, stated, f"/{home}/" if home else "/")
        self._ros = ros = EmbeddedNode(
            f"simreal_{role}_{secrets.token_hex(3)}", emulated=stated.emulated
        )
        self._connected = True
        self._port = CommandPort(ros, stated, self.robot.joint_names)
        self._states = ros.node.create_subscription(
            JointState, ros.resolve(stated.state_topic), lambda each: self._hear(each), STATE_QOS
        )
        self._port.connect()

    def inspect(self) -> list[Finding]:
        port = self._port
        stated = self._stated
        topic = self._states.topic_name
        fits = f"{port.topic} takes the {stated.interface} of each joint"
        mismatch = port.loss()
        rivals = port.rivals()
        findings = [
            failure("controller", mismatch) if mismatch else Finding("ok", "controller", fits),
            failure("commander", rivals)
            if rivals
            else Finding("ok", "commander", f"nobody else publishes on {port.topic}"),
        ]
        if self._activity:
            findings.append(self._activity.finding())
        sources = {node_of(each) for each in self._ros.node.get_publishers_info_by_topic(topic)}
        if len(sources) > 1:
            text = f"{listed(sorted(sources))} all publish {topic}; no two may name the same joint"
            findings.append(Finding("warning", "states", text))
        if self._joints.differentiated.any():
            which = self._named(self._joints.differentiated)
            text = f"{topic} has no velocity for {which}; it is worked out from their positions"
            findings.append(Finding("warning", "velocity", text))
        if not self.position_only and self.robot.file.servo_rate < MIN_EFFORT_RATE:
            text = f"the PD law runs here, at only {1 / self.period:g} Hz; raise servo_rate"
            findings.append(Finding("warning", "rate", text))
        return findings

    def engage(self) -> None:
        if self._activity and (found := self._activity.finding()).level == "failure":
            raise DriverError(found.text)
        self._port.claim()
        self._port.advertise()
        self._engaged = True

    def recover(self) -> None:
        if self._inactive:
            raise DriverError(self._inactive)

    def take_over(self) -> None:
        if not self._connected:
            self.stand_by()
        self._took_over = True
        self._port.loss()  # a reloaded controller must not get the old order
        deadline = time.monotonic() + self._timeout
        self._gather()
        if not self.position_only:
            self._joints.times[:] = -np.inf  # what had queued up may be of any age
            while self._stale().any() and time.monotonic() < deadline:
                time.sleep(0.0005)
                self._gather()

    def read(self, state: RobotState) -> bool:
        news = self._gather()
        joints = self._joints
        if self._took_over:  # so that no run begins under us; a dead process frees it in a while
            self._port.try_lock()
        if self._engaged and (now := time.monotonic()) - self._surveyed >= SURVEY_PERIOD:
            self._surveyed = now
            self._trouble = self._port.loss() or self._port.rivals()
            if self._activity:
                self._activity.survey()
        if self._trouble:
            raise DriverError(self._trouble)
        if self._engaged:
            self._watch_activity()
        if self._heard and not np.isfinite(joints.times).any():
            news = True  # messages come, but none is of use: say why
        if not news:
            return False
        if (stale := self._stale()).any():
            why = joints.warnings[int(np.argmax(stale))]
            topic = self._states.topic_name
            raise DriverError(f"{topic} has no fresh state of {self._named(stale)}: {why}")
        state.joint_pos = joints.state.joint_pos
        state.joint_vel = joints.state.joint_vel
        if self._stated.measures_effort:
            state.joint_torque = joints.state.joint_torque
        # The guard's hold follows a failed joint, so nothing jumps when the controller is back.
        state.joint_fault[:] = INACTIVE if self._inactive else 0
        self._watch_response()
        return True

    def _watch_activity(self) -> None:
        """Raises once, so that the states still get through afterwards."""
        if self._activity:
            self._activity.listen()
            known = self._inactive
            self._inactive = self._activity.trouble
            if self._inactive and not known:
                raise DriverError(self._inactive)

    def _watch_response(self) -> None:
        now = time.monotonic()
        if self._engaged and self._sent and now - self._judged >= RESPONSE_PERIOD:
            self._judged = now
            if dead := self._response.update(now, self._joints.readings, *self._sent):
                raise DriverError(dead)

    def write(self, command: MotorCommand) -> None:
        values = self._positions(command) if self.position_only else self._efforts(command)
        if values is not None:
            self._commanded = True
            self._sent = values, command.kp.copy()
            self._port.publish(values)

    def telemetry(self) -> dict[str, float]:
        return {
            "state_messages": self._heard,
            "differentiated_velocities": int(self._joints.differentiated.sum()),
        }

    def close(self) -> None:
        if not self._connected:
            return
        self._connected = False
        try:
            if self._commanded and not self.position_only:
                for _ in range(SHUTDOWN_REPEATS):
                    self._port.publish(np.zeros(len(self._held)))
                    time.sleep(0.002)
            if self._commanded:
                self._port.flush(0.3)
        finally:
            self._ros.close()
            self._port.release()

    def _positions(self, command: MotorCommand) -> Floats | None:
        """A joint without stiffness keeps one target: following its own sag, it would sink."""
        stiff = command.kp > 0
        joints = self._joints
        if self._port.mismatch or not (stiff.any() or self._commanded):
            return None
        if not self._commanded:
            known = np.isfinite(joints.times)
            self._held = np.where(known, joints.state.joint_pos, command.target_pos)
        self._held = np.where(stiff, command.target_pos, self._held)
        return self._held

    def _efforts(self, command: MotorCommand) -> Floats:
        """Zero without a fresh state, from which even damping would be a constant push."""
        state = self._joints.state
        limit = self.robot.max_torque
        if self._took_over and self._stated.wrapped:  # this process has not counted the turns
            command = command.copy()
            command.target_pos -= hinges(self.robot) * whole_turns(
                command.target_pos - state.joint_pos
            )
        efforts = np.clip(command.total_torque(state), -limit, limit)
        blind = self._stale() | ~np.isfinite(efforts) | bool(self._port.mismatch)
        return np.where(blind, 0.0, efforts)

    def _hear(self, message: Any, *, sent: int = 0) -> bool:
        self._heard += 1
        return self._joints.take(message, time.time_ns(), time.monotonic(), sent)

    def _gather(self) -> bool:
        news = False
        for message, info in waiting(self._states):
            news |= self._hear(message, sent=info["source_timestamp"])
        return news

    def _stale(self) -> Flags:
        return self._joints.times < time.monotonic() - self._timeout

    def _named(self, which: Flags) -> str:
        return listed(self.robot.joint_names[at] for at in np.flatnonzero(which))
