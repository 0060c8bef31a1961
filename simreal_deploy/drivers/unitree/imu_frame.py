"""Between the frame of the robot's own IMU and the one that the robot file declares."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.drivers.unitree.codec import Message
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.robot.imu_mount import ImuReading
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, multiply, rotate

STILL = (0.0, 0.0, 0.0)


def reading_of(imu: Message) -> ImuReading:
    """Of an IMUState."""
    return ImuReading(*(imu[key].tolist() for key in ("quaternion", "gyroscope", "accelerometer")))


class Rotation(NamedTuple):
    """From one frame to the next."""

    quat: Sequence[float]
    spin: Sequence[float]
    """rad/s of the next frame against this one; the same in either."""

    def applied(self, reading: ImuReading) -> ImuReading:
        back = inverse(self.quat)
        rate = [a + b for a, b in zip(rotate(back, reading.rate), self.spin, strict=True)]
        return ImuReading(multiply(reading.quat, self.quat), rate, rotate(back, reading.force))

    def inverted(self) -> "Rotation":
        return Rotation(inverse(self.quat), [-value for value in self.spin])


class ImuFrame:
    """Rotates readings, with no lever arm: the specific force stays that at the IMU itself."""

    def __init__(self, robot: Robot, motors: MotorMap) -> None:
        self._motors = motors
        variant = motors.variant
        body, mounting = _declared(robot)
        passed = _slots_above(robot, motors, body)
        waist = list(variant.waist)
        if passed != [slot for slot, _ in waist if slot in passed]:
            problem = "is on a limb; name a site on the trunk, the pelvis or the torso"
            raise InputError(problem, file=robot.path, field="imu.site")
        if variant.imu_in_torso:
            self._joints = [(s, -np.array(axis)) for s, axis in waist[::-1] if s not in passed]
        else:
            self._joints = [(s, np.array(axis)) for s, axis in waist if s in passed]
        self._mounting = [] if abs(mounting[0]) > 1 - 1e-12 else [Rotation(mounting, STILL)]
        self.plain = not (self._joints or self._mounting)
        """The two frames are the same."""
        self.through = np.array([slot for slot, _ in self._joints], np.intp)
        """The slots of the joints between the two frames."""

    def declared(self, state: Message) -> ImuReading:
        return _through(self._rotations(state), reading_of(state["imu_state"]))

    def measured(self, declared: ImuReading, state: Message) -> ImuReading:
        """What the robot's IMU reads, with its joints as in `state`."""
        return _through(
            (rotation.inverted() for rotation in self._rotations(state)[::-1]), declared
        )

    def _rotations(self, state: Message) -> list[Rotation]:
        return _turns(self._joints, self._motors, state) + self._mounting


def _turns(
    joints: Sequence[tuple[int, Floats]], motors: MotorMap, state: Message
) -> list[Rotation]:
    """`joints` are slots and axes."""
    rotations = []
    if joints:
        pos, vel = motors.motion(state)
        for slot, axis in joints:
            half = pos[slot] / 2 if math.isfinite(pos[slot]) else math.nan
            quat = [math.cos(half), *(math.sin(half) * axis).tolist()]
            rotations.append(Rotation(quat, (vel[slot] * axis).tolist()))
    return rotations


def at_torso(motors: MotorMap, state: Message) -> ImuReading:
    """What an IMU in the torso reads, where the state's is in the pelvis."""
    waist = [(slot, np.array(axis)) for slot, axis in motors.variant.waist]
    return _through(_turns(waist, motors, state), reading_of(state["imu_state"]))


def torso_mounting(robot: Robot, motors: MotorMap, body: int) -> Rotation | None:
    """From the torso's frame to this body's, if it is fixed to the torso."""
    if _slots_above(robot, motors, body) != [slot for slot, _ in motors.variant.waist]:
        return None
    return Rotation(_against_root(robot, body), STILL)


def _through(rotations: Iterable[Rotation], reading: ImuReading) -> ImuReading:
    for rotation in rotations:
        reading = rotation.applied(reading)
    return reading


def _declared(robot: Robot) -> tuple[int, Sequence[float]]:
    """The declared frame's body, and its orientation against the root with all joints at zero."""
    if robot.file.imu.site is None:
        return robot.root_body, (1.0, 0.0, 0.0, 0.0)
    site = robot.source.model.site(robot.file.imu.site)
    body = int(site.bodyid[0])
    return body, multiply(_against_root(robot, body), site.quat.tolist())


def _against_root(robot: Robot, body: int) -> Sequence[float]:
    model = robot.source.model
    data = mujoco.MjData(model)
    data.qpos[model.jnt_qposadr[robot.joint_ids]] = 0.0
    mujoco.mj_kinematics(model, data)
    return multiply(inverse(data.xquat[robot.root_body].tolist()), data.xquat[body].tolist())


def _slots_above(robot: Robot, motors: MotorMap, body: int) -> list[int]:
    """Those of the joints from the root to a body."""
    model = robot.source.model
    chain = set()
    while body:
        chain.add(body)
        body = int(model.body_parentid[body])
    pairs = zip(model.jnt_bodyid[robot.joint_ids].tolist(), motors.slots.tolist(), strict=True)
    return [slot for owner, slot in pairs if owner in chain]
