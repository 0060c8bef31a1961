"""Where one of a robot's bodies is, from its joints and the pose of its IMU or root."""

from collections.abc import Iterable, Sequence

import mujoco

from simreal_deploy.common.arrays import Floats, cells
from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, multiply, rotate


def body_id(robot: Robot, name: str) -> int:
    model = robot.source.model
    own = [at for at in range(model.nbody) if model.body_rootid[at] == robot.root_body]
    bodies = {model.body(at).name: at for at in own}
    if name not in bodies:
        raise InputError(unknown("body", name, filter(None, bodies)))
    return bodies[name]


class BodyFrame:
    """Call `move` with the joints' positions, then ask for the body's pose."""

    def __init__(
        self, robot: Robot, body: str | int, *, from_imu: bool, root: str | None = None
    ) -> None:
        """Given poses are the IMU's or the root's, or in either case those of the body `root`."""
        self._model = model = robot.source.model
        self._data = data = mujoco.MjData(model)
        self._qpos = data.qpos
        self._joints = model.jnt_qposadr[robot.joint_ids]
        index = body if isinstance(body, int) else body_id(robot, body)
        carrier = body_id(robot, root) if root else robot.root_body
        self._pos = cells(data.xpos[index])
        self._quat = cells(data.xquat[index])
        origin = data.xpos[carrier]
        self._unmount = None
        if from_imu and robot.file.imu.site and not root:
            site = model.site(robot.file.imu.site)
            carrier = int(site.bodyid[0])
            origin = data.site_xpos[site.id]
            if site.quat[0] != 1:
                self._unmount = inverse(site.quat.tolist())
        self._origin = cells(origin)
        self._carrier = cells(data.xquat[carrier])

    def move(self, joint_pos: Floats) -> None:
        self._qpos[self._joints] = joint_pos
        mujoco.mj_kinematics(self._model, self._data)

    def _to_world(self, base_quat: Iterable[float]) -> Sequence[float]:
        if self._unmount is not None:
            base_quat = multiply(base_quat, self._unmount)
        return multiply(base_quat, inverse(self._carrier))

    def quat(self, base_quat: Iterable[float]) -> Sequence[float]:
        return multiply(self._to_world(base_quat), self._quat)

    def pos(self, base_pos: Iterable[float], base_quat: Iterable[float]) -> Sequence[float]:
        arm = [end - start for end, start in zip(self._pos, self._origin, strict=True)]
        turned = rotate(self._to_world(base_quat), arm)
        return [start + step for start, step in zip(base_pos, turned, strict=True)]
