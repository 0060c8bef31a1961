"""An emulated robot's IMU and odometry topics, as its robot file describes them."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu

from simreal_deploy.common.arrays import Floats
from simreal_deploy.drivers.topic_sensors import IMU_NAME, imu_placements, mounting
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, multiply, rotate, yawed
from simreal_deploy.robot.state import RobotState
from simreal_deploy.ros.embedded.node import EmbeddedNode
from simreal_deploy.ros.messages import conversions
from simreal_deploy.ros.messages.template import Template

IMU_PERIOD, ODOM_PERIOD = 0.003, 0.019  # s at least; on 2 ms ticks, 250 and 50 Hz
ODOM_HEADING = yawed(1.0)  # outside odometry does not share the IMU's north


class _SensorPublisher:
    def __init__(
        self,
        publisher: Any,
        form: Template,
        period: float,
        measure: Callable[[RobotState], Floats],
    ) -> None:
        self._publisher = publisher
        self._form = form
        self._period = period
        self._measure = measure
        self._last = -math.inf

    def offer(self, state: RobotState) -> None:
        if (now := time.monotonic()) - self._last >= self._period:
            self._last = now
            self._publisher.publish(self._form.fill(self._measure(state), time.time_ns()))


class EmulatedSensors:
    def __init__(self, robot: Robot) -> None:
        self._ros = ros = EmbeddedNode("emulated_sensors", emulated=True)
        self._mounting = mounting(robot)
        placements = imu_placements(robot)
        root = robot.source.model.body(robot.root_body).name
        child = root if root in placements else IMU_NAME
        self._imu_in_child = placements[child]
        imu = Template(lambda v: conversions.imu(v[:4], v[4:7], v[7:]), 10)
        odom = Template(lambda v: conversions.odometry("odom", child, v), 13)
        self._outlets = [
            _SensorPublisher(
                ros.node.create_publisher(kind, ros.resolve(stated.topic), qos_profile_sensor_data),
                form,
                min(period, stated.max_age / 4),
                measure,
            )
            for stated, kind, form, period, measure in (
                (robot.file.imu, Imu, imu, IMU_PERIOD, self._imu),
                (robot.file.odom, Odometry, odom, ODOM_PERIOD, self._odom),
            )
            if stated.topic
        ]

    def publish(self, state: RobotState) -> None:
        for outlet in self._outlets:
            outlet.offer(state)

    def close(self) -> None:
        self._ros.close()

    def _imu(self, state: RobotState) -> Floats:
        back = inverse(self._mounting)
        rate, force = (rotate(back, v.tolist()) for v in (state.base_ang_vel, state.base_lin_acc))
        return np.array([*multiply(state.base_quat.tolist(), self._mounting), *rate, *force])

    def _odom(self, state: RobotState) -> Floats:
        lever, turn = self._imu_in_child
        quat = multiply(state.base_quat, inverse(turn))
        rate = rotate(turn, state.base_ang_vel)
        vel = rotate(turn, state.base_lin_vel) - np.cross(rate, lever)
        pos = rotate(ODOM_HEADING, state.base_pos - rotate(quat, lever))
        return np.array([*pos, *multiply(ODOM_HEADING, quat), *vel, *rate])
