"""The root body's pose and velocity from the IMU's, in a process that has no model."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.rotations import inverse, multiply, rotate
from simreal_deploy.robot.state import RobotState

if TYPE_CHECKING:
    from simreal_deploy.robot.robot import Robot

Vector = Sequence[float]
_ORIGIN = (0.0, 0.0, 0.0)
_UNTURNED = (1.0, 0.0, 0.0, 0.0)


class ImuReading(NamedTuple):
    quat: Vector
    rate: Vector
    force: Vector


class Step(NamedTuple):
    """A fixed transform, and then the motion of a joint, if there is one."""

    pos: Vector
    quat: Vector = _UNTURNED
    joint: int | None = None
    """Its place in the robot's joints."""
    axis: Vector = _ORIGIN
    rest: float = 0.0
    """rad or m that the joint reads where it adds no motion."""
    slides: bool = False


class ImuMount(NamedTuple):
    """The chain from the root body to the IMU. Joints without a motor are rigid."""

    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, robot: "Robot") -> "ImuMount":
        if not (robot.floating and robot.file.imu.site):
            return cls()
        site = robot.source.model.site(robot.file.imu.site)
        chain = cls.on_body(robot, int(site.bodyid[0]))
        return cls((*chain.steps, Step(site.pos.tolist(), site.quat.tolist())))

    @classmethod
    def on_body(cls, robot: "Robot", body: int) -> "ImuMount":
        """Of an IMU that has this body's frame."""
        model = robot.source.model
        steps: list[Step] = []
        while body not in (robot.root_body, 0):
            own = [Step(model.body_pos[body].tolist(), model.body_quat[body].tolist())]
            for at in np.flatnonzero(model.jnt_bodyid[robot.joint_ids] == body).tolist():
                joint = model.joint(robot.joint_ids[at])
                motion = joint.axis.tolist(), float(joint.qpos0[0]), bool(robot.slides[at])
                own += [Step(joint.pos.tolist(), _UNTURNED, at, *motion), Step(list(-joint.pos))]
            steps = own + steps
            body = int(model.body_parentid[body])
        return cls(tuple(steps))

    def base(self, state: RobotState) -> Floats:
        """(13,) the root's position and w x y z, then its linear and angular velocity in its frame.

        With the IMU at p and R in the root's frame, where the joints move it by v' and w':

            w = R w_imu - w',    v = R v_imu - v' - w x p.
        """
        place, turn, linear, angular = self._motion(state)
        quat = multiply(state.base_quat.tolist(), inverse(turn))
        rate = _sum(rotate(turn, state.base_ang_vel.tolist()), angular, -1.0)
        carried = _sum(linear, _cross(rate, place))
        velocity = _sum(rotate(turn, state.base_lin_vel.tolist()), carried, -1.0)
        position = _sum(state.base_pos.tolist(), rotate(quat, place), -1.0)
        return np.array([*position, *quat, *velocity, *rate])

    def carried(self, base: Floats, state: RobotState) -> Floats:
        """(13,) the inverse of `base`: the IMU's, from the root's and the state's joints."""
        place, turn, linear, angular = self._motion(state)
        root = base.tolist()
        position = _sum(root[:3], rotate(root[3:7], place))
        velocity = _sum(_sum(root[7:10], linear), _cross(root[10:], place))
        back = inverse(turn)
        rate = rotate(back, _sum(root[10:], angular))
        return np.array([*position, *multiply(root[3:7], turn), *rotate(back, velocity), *rate])

    def _motion(self, state: RobotState) -> tuple[Vector, Vector, Vector, Vector]:
        """p, R, v' and w'."""
        place: Vector = _ORIGIN
        turn: Vector = _UNTURNED
        linear: Vector = _ORIGIN
        angular: Vector = _ORIGIN
        for step in self.steps:
            arm = rotate(turn, step.pos)
            turn = multiply(turn, step.quat)
            linear = _sum(linear, _cross(angular, arm))
            place = _sum(place, arm)
            if step.joint is None:
                continue
            axis = rotate(turn, step.axis)
            moved = float(state.joint_pos[step.joint]) - step.rest
            speed = float(state.joint_vel[step.joint])
            if step.slides:
                place = _sum(place, axis, moved)
                linear = _sum(_sum(linear, axis, speed), _cross(angular, axis), moved)
            elif math.isfinite(moved):
                sine = math.sin(moved / 2)
                turn = multiply(turn, (math.cos(moved / 2), *(sine * each for each in step.axis)))
                angular = _sum(angular, axis, speed)
            else:
                turn = (math.nan,) * 4
        return place, turn, linear, angular


def _sum(a: Vector, b: Vector, factor: float = 1.0) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
