"""Where a robot's links, sensors and soles are in the odometry frame, for one of its states."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import located
from simreal_deploy.robot.camera import Mount
from simreal_deploy.robot.feet import foot_bodies, hull_spheres, posed
from simreal_deploy.robot.frame_names import IMU_FRAME, base_frame, imu_place
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState

_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


class Transform(NamedTuple):
    """Takes a point of one frame to another: p' = pos + matrix p."""

    pos: Floats
    matrix: Floats

    @classmethod
    def of(cls, pos: Floats | tuple[float, ...], quat: Floats | tuple[float, ...]) -> "Transform":
        matrix = np.zeros(9)
        mujoco.mju_quat2Mat(matrix, np.divide(quat, np.linalg.norm(quat)))
        return cls(np.array(pos, float), matrix.reshape(3, 3))

    def apply(self, points: Floats) -> Floats:
        """To (3, points)."""
        return self.matrix @ points + self.pos[:, None]

    def after(self, first: "Transform") -> "Transform":
        return Transform(self.pos + self.matrix @ first.pos, self.matrix @ first.matrix)

    def inverse(self) -> "Transform":
        return Transform(-self.matrix.T @ self.pos, self.matrix.T)


class RobotShape:
    """Call `place` with a state, then ask."""

    def __init__(self, robot: Robot, mounts: Mapping[str, Mount], margin: float) -> None:
        self._model = model = robot.source.model
        self._data = posed(robot)
        self._joints = model.jnt_qposadr[robot.joint_ids]
        self._feet = foot_bodies(robot, self._data) if robot.floating else []
        own = np.flatnonzero(model.body_rootid == robot.root_body).tolist()
        imu, pose = imu_place(robot)
        same = Transform(np.zeros(3), np.eye(3))
        self._imu = imu, Transform.of(pose[:3], pose[3:])
        self.frames = {"base_link": (robot.root_body, same), IMU_FRAME: self._imu}
        """By frame_id, the body that carries the frame, and the frame's pose in it."""
        for site in map(model.site, range(model.nsite)):
            if site.bodyid[0] in own:
                self.frames[site.name] = int(site.bodyid[0]), Transform.of(site.pos, site.quat)
        self.frames |= {model.body(body).name: (body, same) for body in own}
        self.frames[base_frame(robot)] = robot.root_body, same
        for name in ("", "odom", "map"):  # a URDF may float its base from such a link
            self.frames.pop(name, None)
        for name, mount in mounts.items():
            with located(field=f"frames.{name}.body"):
                body = robot.root_body if mount.body is None else body_id(robot, mount.body)
            self.frames[name.lstrip("/")] = body, Transform.of(mount.pos, mount.quat)
        self._boxes = {body: box for body in own if (box := self._box(body, margin)) is not None}
        self._world = same

    def _box(self, body: int, margin: float) -> Floats | None:
        """(2, 3, 1): the low and high corners, in the body's frame, around all of its shapes."""
        model = self._model
        corners = []
        for geom in np.flatnonzero(model.geom_bodyid == body).tolist():
            centre, half = model.geom_aabb[geom].reshape(2, 3)
            to_body = Transform.of(model.geom_pos[geom], model.geom_quat[geom])
            corners.append(to_body.apply((centre + half * _CORNERS).T))
        if not corners:
            return None
        points = np.hstack(corners)
        return np.array([points.min(axis=1) - margin, points.max(axis=1) + margin])[..., None]

    def place(self, state: RobotState, joint_pos: Floats | None = None) -> None:
        """`joint_pos` replaces the state's."""
        self._data.qpos[self._joints] = state.joint_pos if joint_pos is None else joint_pos
        mujoco.mj_kinematics(self._model, self._data)
        body, mount = self._imu
        in_model = self._in_model(body).after(mount)
        self._world = Transform.of(state.base_pos, state.base_quat).after(in_model.inverse())

    def _in_model(self, body: int) -> Transform:
        return Transform(self._data.xpos[body], self._data.xmat[body].reshape(3, 3))

    def body(self, body: int) -> Transform:
        return self._world.after(self._in_model(body))

    def frame(self, frame_id: str) -> Transform | None:
        """None for a frame that is not the robot's. A prefix such as `go2/` is ignored."""
        for name in (frame_id.lstrip("/"), frame_id.rpartition("/")[2]):
            if name in self.frames:
                body, mount = self.frames[name]
                return self.body(body).after(mount)
        return None

    def contains(self, points: Floats) -> Flags:
        """Which of (3, points) are within the box of any link."""
        local = self._world.inverse().apply(points)
        links = self._data.xpos[list(self._boxes)]
        reach = np.array([np.linalg.norm(np.abs(box).max(axis=0)) for box in self._boxes.values()])
        low = (links - reach[:, None]).min(axis=0, initial=np.inf)[:, None]
        high = (links + reach[:, None]).max(axis=0, initial=-np.inf)[:, None]
        near = np.flatnonzero(((local >= low) & (local <= high)).all(axis=0))
        local = local[:, near]
        inside = np.zeros(points.shape[1], bool)
        for body, (least, most) in self._boxes.items():
            in_link = self._in_model(body).inverse().apply(local)
            inside[near] |= ((in_link >= least) & (in_link <= most)).all(axis=0)
        return inside

    def soles(self) -> Floats:
        """(3, feet): the lowest point of each."""
        lowest = []
        for foot in self._feet:
            spheres = hull_spheres(self._model, self._data, foot)
            points = self._world.apply(spheres[:, :3].T)
            points[2] -= spheres[:, 3]
            lowest.append(points[:, points[2].argmin()])
        return np.reshape(lowest, (-1, 3)).T
