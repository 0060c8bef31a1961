"""The base signals of a body that the robot's IMU is not on."""

import math

from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.imu_mount import ImuMount, ImuReading
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, multiply, rotate
from simreal_deploy.robot.state import RobotState


def root_id(robot: Robot, name: str) -> int:
    """The body that training took for the base."""
    body = body_id(robot, name)
    if not robot.floating:
        raise InputError(f"needs a floating base, and that of {robot.path.name} is fixed")
    return body


class BodySignals:
    """Carries the IMU's signals to the root, and from there to the body, through the joints."""

    def __init__(self, robot: Robot, body: str) -> None:
        self.body = root_id(robot, body)
        self._imu = ImuMount.of(robot)
        self._frame = ImuMount.on_body(robot, self.body)
        to_imu, to_body = (
            {step.joint for step in chain.steps} - {None} for chain in (self._imu, self._frame)
        )
        between = to_imu ^ to_body
        self.through = [name for at, name in enumerate(robot.joint_names) if at in between]
        """The joints between the IMU and the body."""

    def move(self, state: RobotState) -> None:
        """Make one robot's `base_` signals the body's. The specific force is only rotated."""
        force = rotate(state.base_quat.tolist(), state.base_lin_acc.tolist())
        own = self._frame.carried(self._imu.base(state), state)
        state.base_pos = own[:3]
        state.base_quat = own[3:7]
        state.base_lin_vel = own[7:10]
        state.base_ang_vel = own[10:]
        state.base_lin_acc[:] = rotate(inverse(own[3:7].tolist()), force)


def take_reading(state: RobotState, reading: ImuReading) -> None:
    """Replace the body's signals by those of its own IMU, but keep the heading.

    Two IMUs agree on what is up, but each has a north of its own, and `base_pos` goes with the
    first one's. Of the rotation d = q_kinematic q_measured^-1, the part about z is kept:

        q = (d_w, 0, 0, d_z) / |(d_w, d_z)|  q_measured
    """
    w, _, _, z = multiply(state.base_quat.tolist(), inverse(reading.quat))
    half = math.atan2(z, w)
    state.base_quat[:] = multiply((math.cos(half), 0.0, 0.0, math.sin(half)), reading.quat)
    state.base_ang_vel[:] = reading.rate
    state.base_lin_acc[:] = reading.force
