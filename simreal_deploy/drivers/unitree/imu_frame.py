"""Between the frame of the robot's own IMU and the one that the robot file declares."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.errors import InputError
from simreal_deploy.drivers.unitree.codec import Message
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, multiply, rotate

STILL = (0.0, 0.0, 0.0)


class ImuReading(NamedTuple):
    quat: Sequence[float]
    rate: Sequence[float]
    force: Sequence[float]


class _Rotation(NamedTuple):
    """From one frame to the next."""

    quat: Sequence[float]
    spin: Sequence[float]
    """rad/s of the next frame against this one; the same in either."""

    def applied(self, reading: ImuReading) -> ImuReading:
        back = inverse(self.quat)
        rate = [a + b for a, b in zip(rotate(back, reading.rate), self.spin, strict=True)]
        return ImuReading(multiply(reading.quat, self.quat), rate, rotate(back, reading.force))

    def inverted(self) -> "_Rotation":
        return _Rotation(inverse(self.quat), [-value for value in self.spin])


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
        self._mounting = [] if abs(mounting[0]) > 1 - 1e-12 else [_Rotation(mounting, STILL)]
        self.plain = not (self._joints or self._mounting)
        """The two frames are the same."""
        self.through = np.array([slot for slot, _ in self._joints], np.intp)
        """The slots of the joints between the two frames."""

    def declared(self, state: Message) -> ImuReading:
        imu = state["imu_state"]
        reading = ImuReading(
            *(imu[k].tolist() for k in ("quaternion", "gyroscope", "accelerometer"))
        )
        return _through(self._rotations(state), reading)

    def measured(self, declared: ImuReading, state: Message) -> ImuReading:
        """What the robot's IMU reads, with its joints as in `state`."""
        return _through(
            (rotation.inverted() for rotation in self._rotations(state)[::-1]), declared
        )

    def _rotations(self, state: Message) -> list[_Rotation]:
        rotations = []
        if self._joints:
            pos, vel = self._motors.motion(state)
            for slot, axis in self._joints:
                half = pos[slot] / 2 if math.isfinite(pos[slot]) else math.nan
                quat = [math.cos(half), *(math.sin(half) * axis).tolist()]
                rotations.append(_Rotation(quat, (vel[slot] * axis).tolist()))
        return rotations + self._mounting


def _through(rotations: Iterable[_Rotation], reading: ImuReading) -> ImuReading:
    for rotation in rotations:
        reading = rotation.applied(reading)
    return reading


def _declared(robot: Robot) -> tuple[int, Sequence[float]]:
    """The declared frame's body, and its orientation against the root with all joints at zero."""
    if robot.file.imu.site is None:
        return robot.root_body, (1.0, 0.0, 0.0, 0.0)
    model = robot.source.model
    data = mujoco.MjData(model)
    site = model.site(robot.file.imu.site)
    data.qpos[model.jnt_qposadr[robot.joint_ids]] = 0.0
    mujoco.mj_kinematics(model, data)
    body = int(site.bodyid[0])
    in_world = multiply(data.xquat[body].tolist(), site.quat.tolist())
    return body, multiply(inverse(data.xquat[robot.root_body].tolist()), in_world)


def _slots_above(robot: Robot, motors: MotorMap, body: int) -> list[int]:
    """Those of the joints from the root to a body."""
    model = robot.source.model
    chain = set()
    while body:
        chain.add(body)
        body = int(model.body_parentid[body])
    pairs = zip(model.jnt_bodyid[robot.joint_ids].tolist(), motors.slots.tolist(), strict=True)
    return [slot for owner, slot in pairs if owner in chain]
