"""What a reference motion will do at some later ticks."""

from collections.abc import Callable

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.policy.signals import Source
from simreal_deploy.robot.rotations import inverse, multiply, rotate
from simreal_deploy.robot.state import RobotState

Rows = Callable[[], Indices]
"""The motion's present row, and then that of each tick ahead."""


class JointsAhead(Source):
    """The rows of a table, end to end."""

    def __init__(self, table: Floats, rows: Rows, out: Floats) -> None:
        self._table = table
        self._rows = rows
        self._out = out.T

    def update(self, state: RobotState) -> None:
        self._out[...] = self._table[self._rows()[1:]].ravel()


class PathAhead(Source):
    """m that the reference's anchor will have moved, in its present frame: R_0^T (p_k - p_0)."""

    def __init__(self, poses: Floats, rows: Rows, out: Floats) -> None:
        self._poses = poses
        self._rows = rows
        self._out = out.T

    def update(self, state: RobotState) -> None:
        poses = self._poses[self._rows()]
        moved = rotate(inverse(poses[0, 3:]), (poses[1:, :3] - poses[0, :3]).T)
        self._out[...] = np.column_stack(moved).ravel()


class AxesAhead(Source):
    """The x axis and then the z axis of the reference's anchor, in the frame of the robot's.

    With E the present reference in that frame, they are columns of E R_0^T R_k.
    """

    def __init__(self, poses: Floats, rows: Rows, present: Floats, out: Floats) -> None:
        """`present` has the first two columns of E, row by row."""
        self._poses = poses
        self._rows = rows
        self._present = present
        self._out = out

    def update(self, state: RobotState) -> None:
        quats = self._poses[self._rows(), 3:]
        turns = multiply(inverse(quats[0]), quats[1:].T)
        axes = np.array([rotate(turns, unit) for unit in np.eye(3)[::2, :, None]])
        x = self._present[0::2]
        y = self._present[1::2]
        columns = zip(axes.transpose(1, 2, 0), (x, y, np.cross(x, y, axis=0)), strict=True)
        seen = sum(np.multiply.outer(share, column) for share, column in columns)
        self._out[...] = np.reshape(seen, self._out.shape)
