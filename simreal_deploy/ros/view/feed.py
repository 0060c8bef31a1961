"""What the view hears of the robot."""

import math
import time
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.robot import Robot
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.polling import polled, waiting
from simreal_deploy.safety.profile import Profile, policy_name
from simreal_deploy.servo.messages import Report
from simreal_deploy.servo.payloads import RobotInfo

SILENCE = 1.0  # s without a state
REPORT_LIFE = 3.0  # s; they come once a second
MAX_POLICIES = 32
_DEPTHS = {topics.JOINT_STATES: 64, topics.GROUND_TRUTH: 1, topics.IMU_ODOM: 1, topics.IMU: 1}


class Feed:
    def __init__(self, node: Any, robot: Robot) -> None:
        self._node = node
        self._robot = robot
        model = robot.source.model
        self.joint_pos: Floats = model.qpos0[model.jnt_qposadr[robot.joint_ids]]
        self._torque = np.full(len(robot.joint_names), np.nan)
        self.pose: Floats | None = None
        """x y z, w x y z, from `pose_topic`."""
        self.mode = self.active = self.driver = ""
        self.profiles: dict[str, Profile] = {}
        self.first_run = 1.0
        self.gantry = False
        self.same_joints = True
        self.kind = ""
        """`simulated`, `emulated` or `hardware`, once the robot has said."""
        self.pose_topic: topics.Topic | None = None
        self._heard = -math.inf
        self._opened = math.inf
        self._reports: dict[str, tuple[float, Report]] = {}
        self._streams: dict[topics.Topic, Any] = {}
        topics.ROBOT_INFO.subscribe(node, self._on_info, depth=8)
        topics.MODE.subscribe(node, lambda message: setattr(self, "mode", message.data))
        topics.ACTIVE_POLICY.subscribe(node, lambda message: setattr(self, "active", message.data))
        topics.PROFILE.subscribe(node, self._on_profile, depth=MAX_POLICIES)
        topics.DIAGNOSTICS.subscribe(node, self._on_diagnostics, depth=MAX_POLICIES)

    @property
    def live(self) -> bool:
        return time.monotonic() - self._heard < SILENCE

    @property
    def silence(self) -> float:
        """s without a state, while listening."""
        return max(time.monotonic() - max(self._heard, self._opened), 0.0)

    def reports(self) -> dict[str, Report]:
        """The fresh ones of this namespace; of the policies', that of the one in control."""
        oldest = time.monotonic() - REPORT_LIFE
        return {name: report for name, (at, report) in self._reports.items() if at > oldest}

    def command(self, since: float) -> list[float] | None:
        """The velocity that the policy follows, if it has reported one after that time."""
        heard, report = self._reports.get("policy", (-math.inf, None))
        if report is None or heard < max(since, time.monotonic() - REPORT_LIFE):
            return None
        try:
            vx, vy, wz = map(float, report.values.get("command", "").split(",")[:3])
        except ValueError:
            return None
        return [vx, vy, wz] if math.isfinite(vx + vy + wz) else None

    def peak_torque(self) -> Floats:
        """Each joint's largest since the last call, in either direction; NaN if unmeasured."""
        peak = self._torque
        self._torque = np.full_like(self._torque, np.nan)
        return peak

    def listen(self, wanted: bool) -> None:
        """Unless it is wanted, the robot does not even send us its states."""
        streams = {topics.JOINT_STATES, self.pose_topic} if wanted else set()
        if wanted and not self._streams:
            self._opened = time.monotonic()
        for topic, depth in _DEPTHS.items():
            if topic in streams and topic not in self._streams:
                self._streams[topic] = polled(self._node, topic, depth, reliable=False, raw=True)
            elif topic not in streams and topic in self._streams:
                self._node.destroy_subscription(self._streams.pop(topic))

    def collect(self) -> None:
        for topic, subscription in self._streams.items():
            batch = [data for data, _ in waiting(subscription)]
            if batch and topic is topics.JOINT_STATES:
                self._on_joints(batch)
            elif batch:
                self._on_pose(deserialize_message(batch[-1], topic.kind))

    def _on_joints(self, batch: list[bytes]) -> None:
        """By name, since the topic may be another stack's."""
        last = deserialize_message(batch[-1], topics.JOINT_STATES.kind)
        places = {name: at for at, name in enumerate(last.name)}
        ours = [at for at, name in enumerate(self._robot.joint_names) if name in places]
        theirs = [places[self._robot.joint_names[at]] for at in ours]
        if not ours or len(last.position) != len(last.name):
            return
        self._heard = time.monotonic()
        if np.isfinite(position := np.array(last.position)[theirs]).all():
            self.joint_pos[ours] = position
        if len(last.effort) == len(last.name):
            # Efforts end the message, so a peak between two frames is found without decoding.
            tail = last.effort.tobytes()
            alike = [data[-len(tail) :] for data in batch if len(data) == len(batch[-1])]
            rows = np.frombuffer(b"".join(alike) if alike[-1] == tail else tail)
            peak = np.abs(rows.reshape(-1, len(last.name))).max(axis=0)
            self._torque[ours] = np.fmax(self._torque[ours], peak[theirs])

    def _on_pose(self, message: Any) -> None:
        if hasattr(message, "pose"):
            pose = conversions.pose_values(message.pose.pose)
        else:
            pose = np.array([0, 0, 0, *(getattr(message.orientation, axis) for axis in "wxyz")])
        if np.isfinite(pose).all() and (size := np.linalg.norm(pose[3:])) > 0:
            pose[3:] /= size
            self.pose = pose

    def _on_info(self, message: Any) -> None:
        try:
            info = RobotInfo.decode(message.data)
        except InputError:
            self.kind = "hardware"
            return
        # Once hardware has been heard here, no later message unlocks the controls.
        virtual = info.emulated or info.simulated
        if virtual and self.kind != "hardware":
            self.kind = "emulated" if info.emulated else "simulated"
        else:
            self.kind = "hardware"
        self.driver = info.driver
        self.gantry = info.gantry
        self.first_run = info.first_run
        self.same_joints = info.joint_names == self._robot.joint_names
        sources = (
            (topics.GROUND_TRUTH, virtual),
            (topics.IMU_ODOM, "base_pos" in info.signals),
            (topics.IMU, "base_quat" in info.signals),
        )
        usable = (topic for topic, there in sources if there and self._robot.floating)
        self.pose_topic = next(usable, None)
        self.pose = None

    def _on_profile(self, message: Any) -> None:
        try:
            profile = Profile.model_validate_json(message.data)
        except ValueError:
            return  # robot_node says what is wrong with it
        name = policy_name(profile.name)
        if name in self.profiles or len(self.profiles) < MAX_POLICIES:
            self.profiles[name] = profile

    def _on_diagnostics(self, message: Any) -> None:
        for node, hardware, report in conversions.reports_in(message):
            ours = node.rpartition("/")[0] == self._node.get_namespace().strip("/")
            if ours and report.name and (report.name != "policy" or hardware == self.active):
                self._reports[report.name] = time.monotonic(), report
