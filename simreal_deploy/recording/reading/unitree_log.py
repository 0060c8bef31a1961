"""Unitree's `lowstate` and `lowcmd` as a log's columns, read as the driver reads a robot."""

import contextlib
from collections.abc import Callable

import numpy as np

from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.drivers.unitree.codec import LAW
from simreal_deploy.drivers.unitree.health import temperatures
from simreal_deploy.drivers.unitree.imu_frame import ImuFrame
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.drivers.unitree.variants import NO_POSITION, NO_SPEED, VARIANTS
from simreal_deploy.recording.reading.block import Block
from simreal_deploy.recording.reading.table import Columns
from simreal_deploy.robot.command import COMMAND_ROWS, KD, KP, TARGET_POS, TARGET_VEL, MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.robot.wiring import Wiring

_IMU = {"base_quat": "quaternion", "base_ang_vel": "gyroscope", "base_lin_acc": "accelerometer"}
_MOTION = {"joint_pos": "q", "joint_vel": "dq", "joint_torque": "tau_est"}


class UnitreeColumns:
    def __init__(self, robot: Robot | None, message_type: str, note: Callable[[str], None]) -> None:
        if robot is None:
            raise InputError("Unitree's messages name no joints; give the robot with --robot")
        self._note = note
        self._go = message_type.startswith("unitree_go")
        self._motors = _motor_map(robot, note, go=self._go)
        self._wiring = Wiring(robot)
        self._imu = ImuFrame(robot, self._motors)
        self.joint_names = robot.joint_names
        if (spare := self._motors.spare).size:
            note(f"left out, as the robot has no such joint: {self._motors.listed(spare)}")
        if robot.file.calibration:
            note(f"the calibration in {robot.path} applied when the bag was recorded")

    def state(self, block: Block) -> Columns:
        slots = self._motors.slots
        count = len(block)
        state = RobotState(len(slots), (count,))
        for name, member in _MOTION.items():
            setattr(state, name, block[f"motor_state.{member}"][:, slots])
        self._wiring.state_to_joints(state)
        degrees = block["motor_state.temperature"].reshape(-1, *(() if self._go else (2,)))
        kind = self._motors.variant.state.struct["motor_state"].base["temperature"]
        motors = np.zeros(len(degrees), [("temperature", kind)])  # ROS has go's byte as signed
        motors["temperature"] = degrees
        columns = {name: getattr(state, name).copy() for name in _MOTION}
        columns["joint_temperature"] = temperatures(motors).reshape(count, -1)[:, slots]
        self._check_mode(block)
        return columns | self._base(block)

    def command(self, block: Block) -> Columns:
        slots = self._motors.slots
        data = np.array([block[f"motor_cmd.{member}"][:, slots] for member in LAW], dtype=float)
        for target, gain, mark in ((TARGET_POS, KP, NO_POSITION), (TARGET_VEL, KD, NO_SPEED)):
            if self._go and (off := data[target] == np.float32(mark)).any():
                data[target][off] = data[gain][off] = 0.0
                self._note("a target that is Unitree's mark for none has its gain taken as 0")
        rows = self._wiring.command_to_joints(MotorCommand(data)).data
        enabled = block["motor_cmd.mode"][:, slots] != 0
        self._check_mode(block)
        return dict(zip(COMMAND_ROWS, rows, strict=True)) | {"torque_enable": enabled}

    def _check_mode(self, block: Block) -> None:
        if "mode_pr" in block and block["mode_pr"].any():
            self._note("mode_pr is not always 0: there, ankles and waist are motors, not joints")

    def _base(self, block: Block) -> Columns:
        columns = {name: block[f"imu_state.{member}"] for name, member in _IMU.items()}
        messages = np.zeros(len(block), self._motors.variant.state.struct)
        messages["imu_state"]["quaternion"][0, 0] = 1.0
        identity = [1, 0, 0, 0]
        if not self._imu.through.size and list(self._imu.declared(messages[0]).quat) == identity:
            return columns
        self._note("the IMU's readings are turned into the frame that the robot file declares")
        for path in (
            *(f"imu_state.{each}" for each in _IMU.values()),
            "motor_state.q",
            "motor_state.dq",
        ):
            part, member = path.split(".")
            messages[part][member] = block[path]
        readings = zip(*(self._imu.declared(np.asarray(each)) for each in messages), strict=True)
        return {name: np.array(values) for name, values in zip(_IMU, readings, strict=True)}


def _motor_map(robot: Robot, note: Callable[[str], None], *, go: bool) -> MotorMap:
    family = {key: variant for key, variant in VARIANTS.items() if variant.go == go}
    stated = robot.file.drivers.get("unitree", {}).get("variant")
    maps = []
    if stated is not None:
        if str(stated) not in family:
            problem = f"is {stated!r}, but the bag is of one of {listed(family)}; give its robot"
            raise InputError(problem, file=robot.path, field="drivers.unitree.variant")
        maps.append(MotorMap(robot, family[stated]))
    for variant in () if maps else family.values():
        with contextlib.suppress(InputError):
            maps.append(MotorMap(robot, variant))
    if not maps or any((each.slots != maps[0].slots).any() for each in maps):
        problem = (
            f"does not tell which motor each joint is; set drivers.unitree.variant "
            f"({listed(family)}), or list the joints by motor in motor_order"
        )
        raise InputError(problem, file=robot.path)
    source = "motor_order" if robot.file.motor_order else f"the {maps[0].variant.title}'s numbering"
    note(f"Unitree's motors are matched to joints by {source}")
    return maps[0]
