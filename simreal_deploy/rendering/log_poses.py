"""Places a robot in its scene from what a log has, which may be its joints alone."""

import itertools
from collections.abc import Iterator

import mujoco
import numpy as np
from scipy.ndimage import minimum_filter1d, uniform_filter1d

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import listed
from simreal_deploy.recording.reading.table import Log
from simreal_deploy.robot.figure import Figure
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, multiply, rotate
from simreal_deploy.robot.shapes import shown_geoms

ON_THE_FLOOR = 0.03  # m from it, within which the lowest point of a whole log counts as touching
STRIDE = 1.0  # s, within which any gait touches the ground
_DIRECTIONS = np.array([each for each in itertools.product(range(-2, 3), repeat=3) if any(each)])


class Poser:
    """Makes the qpos of a robot's model from joint positions and the pose of its IMU."""

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self._figure = Figure(robot)
        model = robot.source.model
        start = int(model.jnt_qposadr[model.body_jntadr[robot.root_body]])
        self.base = slice(start, start + 7)
        """Where a floating root is in qpos."""
        self._outline = {
            geom: vertices[np.unique([(vertices @ each).argmax() for each in _DIRECTIONS])]
            for geom, (vertices, _) in shown_geoms(model, self._figure.bodies).items()
        }

    def qpos(self, joints: Floats, base: Floats | None = None) -> Floats:
        """(frames, nq), from (frames, joints) and any root poses, (frames, 7)."""
        rows = np.empty((len(joints), self.robot.source.model.nq))
        for at, row in enumerate(rows):
            self._figure.pose(joints[at], None if base is None else base[at])
            row[:] = self._figure.data.qpos
        return rows

    def root(self, joints: Floats, imu_pos: Floats, imu_quat: Floats) -> Floats:
        """(frames, 7) the root's poses."""
        rows = zip(joints, imu_pos, imu_quat, strict=True)
        return np.array([self._figure.base_from_imu(*row) for row in rows])

    def lowest(self, qpos: Floats) -> Floats:
        """(frames,) m: the height of the robot's lowest point."""
        data = self._figure.data
        heights = np.empty(len(qpos))
        for at, row in enumerate(qpos):
            data.qpos[:] = row
            mujoco.mj_kinematics(self.robot.source.model, data)
            points = (
                data.geom_xpos[geom, 2] + (vertices @ data.geom_xmat[geom, 6:]).min()
                for geom, vertices in self._outline.items()
            )
            heights[at] = min(points, default=data.xpos[self._figure.bodies, 2].min())
        return heights


def all_joints(robot: Robot, log: Log, values: Floats, otherwise: Floats | float) -> Floats:
    """(rows, joints) from the values of a log that has been through `for_robot`."""
    full = np.full((len(values), len(robot.joint_names)), otherwise)
    full[:, [robot.index(name) for name in log.joint_names]] = values
    return full


def held(log: Log, name: str) -> Floats | None:
    """A column, with each unusable row replaced by the last usable one. None without any."""
    if (values := log.columns.get(name)) is None:
        return None
    usable = np.isfinite(values).all(axis=1)
    if name == "base_quat":
        lengths = np.linalg.norm(values, axis=1, keepdims=True)
        usable &= lengths[:, 0] > 0.5
        values = values / np.fmax(lengths, 0.5)
    if not usable.any():
        return None
    rows = np.maximum.accumulate(np.where(usable, np.arange(len(values)), usable.argmax()))
    return np.asarray(values[rows])


class LogPoses:
    """The robot at some rows of a log that has been through `for_robot`."""

    def __init__(self, robot: Robot, log: Log, rows: Indices) -> None:
        self.poser = Poser(robot)
        self._log = log
        self._rows = rows
        self.notes: list[str] = []
        """What was assumed."""
        self.travels = any(held(log, name) is not None for name in ("base_pos", "base_lin_vel"))
        """The log tells where the robot went."""
        if absent := [name for name in robot.joint_names if name not in log.joint_names]:
            self.notes.append(f"{listed(absent)}: not in the log, so shown at rest")
        joints = all_joints(robot, log, log.columns["joint_pos"][rows], robot.resting_pose())
        self.qpos = self.poser.qpos(joints, self._root(joints) if robot.floating else None)
        """(frames, nq)."""
        if robot.floating:
            self.notes += self._settle()

    def _root(self, joints: Floats) -> Floats:
        log = self._log
        robot = self.poser.robot
        quat = held(log, "base_quat")
        position = held(log, "base_pos")
        velocity = held(log, "base_lin_vel")
        self._has_height = position is not None
        if quat is None:
            self.notes.append("the log has no base_quat, so the robot is shown upright")
            upright = multiply(
                robot.source.model.body_quat[robot.root_body], inverse(robot.root_in_imu)
            )
            quat = np.tile(upright, (len(log), 1))
        if position is None and velocity is not None:
            self.notes.append("the log has no base_pos, so the robot moves by its base_lin_vel")
            steps = np.diff(log.time, append=log.time[-1]).clip(0, STRIDE)
            position = np.cumsum(steps * rotate(quat.T, velocity.T), axis=1).T
        elif position is None:
            self.notes.append("the log has no base_pos, so the robot stays above one spot")
            position = np.zeros((len(log), 3))
        return self.poser.root(joints, position[self._rows], quat[self._rows])

    def _settle(self) -> Iterator[str]:
        """Puts the robot on the floor, unless the log's own height does so.

        Odometry starts at any height, and drifts. Taking off the least clearance within a stride
        removes both, and keeps a jump.
        """
        clearance = self.poser.lowest(self.qpos)
        if not self._has_height:
            yield "the robot's lowest point is put on the floor, so no jump or hanging shows"
        elif abs(clearance.min()) > ON_THE_FLOOR:
            yield (
                f"by base_pos the robot's lowest point is at {clearance.min():.2f} m, so its "
                "height is corrected to touch the floor in each second"
            )
            steps = np.diff(self._log.time[self._rows])
            frames = max(round(STRIDE / steps.mean()), 1) if steps.sum() > 0 else 1
            clearance = uniform_filter1d(minimum_filter1d(clearance, frames), frames)
        else:
            return
        self.qpos[:, self.poser.base.start + 2] -= clearance
