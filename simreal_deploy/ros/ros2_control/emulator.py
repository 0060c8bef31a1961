"""A forward command controller and a joint state broadcaster, or Isaac Sim's joint topics."""

import math
import random
import time
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from rcl_interfaces.msg import ParameterType, ParameterValue
from rcl_interfaces.srv import GetParameters
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from simreal_deploy.common.arrays import Floats
from simreal_deploy.drivers.emulation.firmware import Firmware
from simreal_deploy.drivers.emulation.machine import Machine
from simreal_deploy.ros.embedded.node import EmbeddedNode
from simreal_deploy.ros.messages import conversions
from simreal_deploy.ros.messages.polling import waiting
from simreal_deploy.ros.messages.template import Template
from simreal_deploy.ros.ros2_control.emulated_manager import EmulatedManager
from simreal_deploy.ros.ros2_control.joint_reader import hinges, whole_turns
from simreal_deploy.ros.ros2_control.settings import read_settings

EXTRA_JOINT = "emulated_passive_joint"
SERVICE_PERIOD = 0.05  # s
# The position servo of a joint without safe_kp or safe_kd: full torque at this error, and
# kd as this fraction of kp.
FULL_TORQUE_ERROR = 0.2  # rad or m
DAMPING_TIME = 0.03  # s


class ControlEmulator(Firmware[Any]):
    """Commands, states and the model each have an order of their own. Nothing times out.

    A motor's error stops the hardware component, and with it the controller and the broadcaster,
    as on Jazzy. `freeze` is what Humble does instead: the same readings go on, with new stamps.
    """

    def __init__(self, machine: Machine, settings: Mapping[str, Any]) -> None:
        super().__init__(machine, settings)
        robot = self.robot
        self._stated = read_settings(robot, settings)
        self._order = robot.joint_names[::-1]
        self._index = {name: at for at, name in enumerate(robot.joint_names)}
        self._wraps = hinges(robot) & self._stated.wrapped
        stiff = robot.max_torque / FULL_TORQUE_ERROR
        self._kp = np.where(robot.safe_kp > 0, robot.safe_kp, stiff)
        self._kd = np.where(robot.safe_kd > 0, robot.safe_kd, DAMPING_TIME * self._kp)
        self._ros: EmbeddedNode | None = None
        self._inbox: list[Any] = []
        self._manager: EmulatedManager | None = None
        self._crashed = False
        self._readings = np.zeros((3, len(self._order)))
        self._served = -math.inf
        self._form: tuple[bytes, Template] | None = None

    def open(self) -> dict[str, Any]:
        controller = self._stated.controller
        name = controller.rpartition("/")[2] if controller else "isaac_sim"
        self._ros = ros = EmbeddedNode(name, emulated=True)
        self._commands = ros.node.create_subscription(
            Float64MultiArray if controller else JointState,
            ros.resolve(self._stated.commands),
            lambda message: self._inbox.append(message),
            QoSProfile(depth=8, reliability=ReliabilityPolicy.BEST_EFFORT),
        )
        if controller:
            service = f"{ros.resolve(controller)}/get_parameters"
            ros.node.create_service(GetParameters, service, self._tell)
            self._manager = EmulatedManager(ros, self._stated)
        topic = ros.resolve(self._stated.state_topic)
        self._states = ros.node.create_publisher(JointState, topic, QoSProfile(depth=1))
        return {"emulated": True}

    @property
    def _hardware_failed(self) -> bool:
        return bool(self._stated.controller and self.machine.state.joint_fault.any())

    @property
    def _active(self) -> bool:
        stopped = self._crashed or self._hardware_failed or self.machine.mishaps.inactive
        return not (self._stated.controller and stopped)

    def _tell(self, request: Any, response: Any) -> Any:
        known = {
            "joints": ParameterValue(
                type=ParameterType.PARAMETER_STRING_ARRAY, string_array_value=self._order
            ),
            "interface_name": ParameterValue(
                type=ParameterType.PARAMETER_STRING, string_value=self._stated.interface
            ),
        }
        response.values = [known.get(name, ParameterValue()) for name in request.names]
        return response

    def receive(self, timeout: float) -> Iterable[Any]:
        time.sleep(timeout)  # a controller too looks at its command only once a period
        if self._ros and self.machine.now - self._served >= SERVICE_PERIOD:
            self._served = self.machine.now
            for _ in range(2):  # one turn may go to a command
                self._ros.spin(0.0)
        arrived = self._inbox
        self._inbox = []
        return arrived + [message for message, _ in waiting(self._commands)]

    def handle(self, packet: Any) -> None:
        position = self._stated.interface == "position"
        if isinstance(packet, JointState):
            names = packet.name
            values = packet.position if position else packet.effort
        else:
            names = self._order
            values = packet.data
        if not (values and all(map(math.isfinite, values))):
            return
        if len(values) != len(names):  # a controller's update fails, which deactivates it
            self._crashed = True
            return
        command = self.machine.command
        if not self._active:
            return
        deaf = self.machine.muted | self.machine.frozen
        for name, value in zip(names, values, strict=True):
            if (at := self._index.get(name)) is None or deaf[at]:
                continue
            if position:
                command.target_pos[at] = value
                command.kp[at] = self._kp[at]
                command.kd[at] = self._kd[at]
            else:
                command.torque[at] = value

    def tick(self) -> None:
        state = self.machine.state
        muted = self.machine.muted
        if self._manager and not self.machine.mishaps.silent:
            self._manager.report(
                self.machine.now, controller=self._active, hardware=not self._hardware_failed
            )
        if self._hardware_failed:
            return
        if self._form is None or self._form[0] != muted.tobytes():
            self._form = muted.tobytes(), Template(self._message, 3 * muted.size)
        pos = state.joint_pos - self._wraps * 2 * whole_turns(state.joint_pos / 2)  # within 2 pi
        fresh = [pos, state.joint_vel, state.joint_torque]
        np.copyto(self._readings, fresh, where=~self.machine.frozen)
        self.send(self._form[1].fill(self._readings.ravel(), time.time_ns()))

    def _message(self, values: Floats) -> Any:
        heard = np.roll(np.flatnonzero(~self.machine.muted), 1)
        rows = np.insert(values.reshape(3, -1)[:, heard], 0, [0.5, math.nan, math.nan], axis=1)
        names = [EXTRA_JOINT, *(self.robot.joint_names[at] for at in heard)]
        return conversions.joint_state(names, *rows)

    def transmit(self, packet: Any) -> None:
        self._states.publish(packet)

    def corrupt(self, packet: Any, dice: random.Random) -> None:
        """UDP's checksum discards it."""

    def close(self) -> None:
        if self._manager:
            self._manager.close()
        if self._ros:
            self._ros.close()
