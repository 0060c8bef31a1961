"""The simulated robot behind an emulator's firmware."""

import time

import numpy as np

from simreal_deploy.common.arrays import Flags
from simreal_deploy.common.names import matching
from simreal_deploy.drivers.driver import Remote
from simreal_deploy.drivers.emulation.mishaps import Mishaps
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.robot.command import KD, TORQUE, MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import GRAVITY, gravity_direction
from simreal_deploy.robot.state import RobotState
from simreal_deploy.robot.wiring import Wiring
from simreal_deploy.sim.world import World

RATE = 500.0  # Hz at least: motors do not slow down for a slow bus
ROOM_TEMPERATURE = 30.0  # C, in a world without heat
CHARGE = 90.0  # percent
TOO_HOT = 15.0  # K over a motor's limit


class Machine:
    """Firmware reads `state` and edits `command`, both with the motors' zeros and units.

    The robot is on its brakes until it first gets stiffness or torque, or is stood up.
    """

    def __init__(self, robot: Robot, world: World, seed: int) -> None:
        file = robot.file.model_copy(update={"servo_rate": max(robot.file.servo_rate, RATE)})
        self.robot = robot
        self.wiring = Wiring(robot)
        self.simulator = MujocoDriver(Robot(robot.path, file, robot.source), {}, world, seed)
        self.period = self.simulator.period
        self.state = RobotState.zeros(robot)
        """`joint_fault` is 1 where a motor has failed; firmware reports that in its own code."""
        self.command = MotorCommand.zeros(len(robot.joint_names))
        """In force until it is changed."""
        self.now = time.monotonic()
        """s; firmware's timeouts count this."""
        self.charge = CHARGE
        """Percent that is left in the battery, for firmware that reports one."""
        self.remote: Remote | None = None
        """Likewise, what the robot's own remote sends. None while it is switched off."""
        self.suffer(Mishaps())
        self.sense()

    def suffer(self, mishaps: Mishaps) -> None:
        self.mishaps = mishaps
        if mishaps.battery is not None:
            self.charge = mishaps.battery
        self.muted = self._chosen(mishaps.mute)
        """(joints,) motors that neither hear nor answer."""
        self._hot = self._chosen(mishaps.overheat)
        self._failed = self._chosen(mishaps.fail)
        self._limp = self._failed | self._chosen(mishaps.switch_off)
        self.frozen = self._chosen(mishaps.freeze)
        """(joints,) motors whose last readings are repeated."""

    def _chosen(self, pattern: str) -> Flags:
        names = self.robot.joint_names
        return np.isin(np.arange(len(names)), matching(pattern, names) if pattern else [])

    def in_force(self) -> MotorCommand:
        """With the model's zeros and directions."""
        command = self.wiring.command_to_joints(self.command).copy()
        command.data[TORQUE:, self._limp] = 0.0
        return command

    def step(self) -> None:
        self.charge = max(self.charge - self.mishaps.drain * self.period, 0.0)
        if self.simulator.parked and self.command.data[TORQUE:KD].any():
            self.simulator.parked = False
        self.simulator.write(self.in_force())
        self.sense()

    def sense(self) -> None:
        state = self.state
        simulator = self.simulator
        simulator.read(state)
        if simulator.parked:
            state.base_lin_acc = -GRAVITY * np.array(gravity_direction(state.base_quat.tolist()))
        if "joint_temperature" not in simulator.signals:
            state.joint_temperature[:] = ROOM_TEMPERATURE
        np.copyto(state.joint_temperature, self.robot.max_temperature + TOO_HOT, where=self._hot)
        np.copyto(state.joint_fault, 1.0, where=self._failed)
        self.wiring.state_to_motors(state)
