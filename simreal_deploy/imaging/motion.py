"""How a camera moves with its robot, and whether a motion has to show in its image."""

from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.camera import WORLD, Camera, Mount, Pixels
from simreal_deploy.robot.kinematics import BodyFrame
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState

# Less than this may be the noise of encoders, the IMU and the odometry.
MIN_TURN = 0.05  # rad
MIN_SHIFT = 0.03  # m
MIN_CHANGED = 0.1  # of the pixels
DEPTH_STEP = 0.003  # m; a real camera counts in mm
COLOUR_STEP = 2  # of 255
OWN_REACH = 0.15  # m; what is nearer may be fingers, which move with the camera
COLOUR_DISTANCE = 1.0  # m at which an RGB camera's scene is taken to be
GRID = 24  # pixels each way that are tried, at most


class Pose(NamedTuple):
    pos: Floats
    """(3,) m."""
    axes: Floats
    """(3, 3) with the camera's forward, left and up as its columns."""

    def seen_from(self, other: "Pose") -> "Pose":
        return Pose((self.pos - other.pos) @ other.axes, other.axes.T @ self.axes)

    @property
    def is_a_move(self) -> bool:
        """The angle of a rotation R is acos((tr R - 1) / 2)."""
        turned = np.trace(self.axes) < 1 + 2 * np.cos(MIN_TURN)
        return bool(turned or np.linalg.norm(self.pos) > MIN_SHIFT)


def _axes(quat: Floats) -> Floats:
    matrix = np.zeros(9)
    mujoco.mju_quat2Mat(matrix, quat / np.linalg.norm(quat))
    return matrix.reshape(3, 3)


class CameraMotion:
    """A camera without a `mount` is taken to be on the root, and so is still on a fixed base."""

    def __init__(self, camera: Camera, robot: Robot, root: str | None = None) -> None:
        """`root` is the body whose pose the states have, if that is not the IMU's."""
        self._camera = camera
        self._floating = robot.floating
        mount = camera.mount or Mount()
        self._offset = Pose(np.array(mount.pos), _axes(np.array(mount.quat)))
        fixed = mount.body == WORLD or not (robot.floating or mount.body)
        body = mount.body or robot.root_body
        root = root if robot.floating else None
        self._body = None if fixed else BodyFrame(robot, body, from_imu=robot.floating, root=root)

    def pose(self, state: RobotState) -> Pose:
        if self._body is None:
            return self._offset
        self._body.move(state.joint_pos)
        quat = state.base_quat.tolist() if self._floating else (1.0, 0.0, 0.0, 0.0)
        place = state.base_pos.tolist() if self._floating else (0.0, 0.0, 0.0)
        axes = _axes(np.array(self._body.quat(quat)))
        pos = np.array(self._body.pos(place, quat)) + axes @ self._offset.pos
        return Pose(pos, axes @ self._offset.axes)

    def would_show(self, frame: Pixels, move: Pose) -> bool:
        """Whether a frame must change with this move. A flat floor's need not, without noise.

        The frame's points p are moved into the new view, p' = R^T (p - t), and compared with what
        the frame has where they fall.
        """
        camera = self._camera
        if camera.mount is None:  # so it is real, and has noise
            return True
        fx, fy, cx, cy = camera.intrinsics
        rows, columns = np.meshgrid(
            *(np.linspace(0, n - 1, min(n, GRID)).astype(int) for n in frame.shape[:2])
        )
        rays = np.stack([np.ones(rows.shape), (cx - columns) / fx, (cy - rows) / fy], axis=-1)
        before = frame[rows, columns]
        with np.errstate(all="ignore"):
            distance = before[..., None] if camera.kind == "depth" else COLOUR_DISTANCE
            ahead, left, up = np.moveaxis((distance * rays - move.pos) @ move.axes, -1, 0)
            u = cx - fx * left / ahead
            v = cy - fy * up / ahead
            inside = (ahead > 0) & (u >= 0) & (u <= camera.width - 1)
            inside &= (v >= 0) & (v <= camera.height - 1)
            if camera.kind == "depth":
                changed = (before > OWN_REACH) & _depth_differs(frame, u, v, ahead)
            else:
                after = frame[tuple(np.where(inside, x + 0.5, 0).astype(int) for x in (v, u))]
                changed = np.abs(after.astype(int) - before).max(axis=-1) >= COLOUR_STEP
        return bool(np.count_nonzero(changed & inside) > MIN_CHANGED * changed.size)


def _depth_differs(frame: Pixels, u: Floats, v: Floats, expected: Floats) -> Pixels:
    """A plane's inverse depth is linear in the image, so that is what is interpolated."""
    height, width = frame.shape
    u = np.nan_to_num(u).clip(0, width - 1)
    v = np.nan_to_num(v).clip(0, height - 1)
    inverse = sum(
        np.maximum(1 - np.abs(u - column), 0)
        * np.maximum(1 - np.abs(v - row), 0)
        / frame[np.minimum(row, height - 1), np.minimum(column, width - 1)]
        for row in (v.astype(int), v.astype(int) + 1)
        for column in (u.astype(int), u.astype(int) + 1)
    )
    return np.asarray(np.abs(1 / inverse - expected) > DEPTH_STEP)
