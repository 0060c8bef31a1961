"""Publishes the poses of an emulated robot's objects, as a tracker beside a real robot would."""

import math
import time
from collections.abc import Mapping

from geometry_msgs.msg import PoseStamped
from rclpy.qos import qos_profile_sensor_data

from simreal_deploy.common.errors import InputError
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.robot.frame_names import base_frame
from simreal_deploy.robot.input_spec import POSE_TYPE, InputSpec
from simreal_deploy.ros.embedded.node import EmbeddedNode
from simreal_deploy.ros.messages import conversions
from simreal_deploy.ros.messages.template import Template

PERIOD = 0.019  # s at least; on 2 ms ticks, 50 Hz


class EmulatedTracker:
    def __init__(self, simulator: MujocoDriver, inputs: Mapping[str, InputSpec]) -> None:
        for name, spec in inputs.items():
            if spec.type.replace("/msg/", "/") != POSE_TYPE:
                problem = f"an emulator publishes an object's pose only as {POSE_TYPE}; use that"
                raise InputError(problem, field=f"inputs.{name}.type")
        self._measure = simulator.sensors({n: s.simulate for n, s in inputs.items() if s.simulate})
        self._ros = ros = EmbeddedNode("emulated_tracker", emulated=True)
        frame = base_frame(simulator.robot)
        self._form = Template(lambda pose: conversions.stamped_pose(frame, pose), 7)
        self._publishers = {
            name: ros.node.create_publisher(
                PoseStamped, ros.resolve(str(spec.topic)), qos_profile_sensor_data
            )
            for name, spec in inputs.items()
        }
        self._period = min(PERIOD, *(spec.max_age / 4 for spec in inputs.values()))
        self._last = -math.inf

    def publish(self) -> None:
        if (now := time.monotonic()) - self._last >= self._period:
            self._last = now
            for name, pose in self._measure().items():
                self._publishers[name].publish(self._form.fill(pose, time.time_ns()))

    def close(self) -> None:
        self._ros.close()
