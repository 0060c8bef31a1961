"""What a robot measures at one instant."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.camera import FrameStamp


class HasJoints(Protocol):
    @property
    def joint_names(self) -> Sequence[str]: ...


def state_layout(joints: int) -> dict[str, slice]:
    """Where each signal lies in `RobotState.data`."""
    sizes = {
        "joint_pos": joints,
        "joint_vel": joints,
        "joint_torque": joints,
        "base_quat": 4,
        "base_ang_vel": 3,
        "base_lin_acc": 3,
        "base_lin_vel": 3,
        "base_pos": 3,
        "joint_temperature": joints,
        "joint_fault": joints,
    }
    ends = np.cumsum(list(sizes.values())).tolist()
    return {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}


SIGNALS = tuple(state_layout(0))


class RobotState:
    """Views of one array, `data`, filled in place. Joints are in the robot's order.

    `base_` signals are those of the IMU's frame. With a batch, each array has a leading axis.
    """

    __slots__ = ("data", "inputs", "rows", "stamps", "time", *SIGNALS)

    data: Floats
    rows: Floats
    """`data` as (robots, signals), whatever the batch."""
    time: float
    """When it was measured, s. In a batch it may be an array."""
    inputs: dict[str, Floats]
    """A policy's extra inputs and its cameras' frames, by name."""
    stamps: dict[str, FrameStamp]
    """Of those frames. One without a stamp is new, and as old as the state."""
    joint_pos: Floats
    """(joints,) rad or m."""
    joint_vel: Floats
    """(joints,) rad/s or m/s."""
    joint_torque: Floats
    """(joints,) N m or N."""
    base_quat: Floats
    """(4,) w x y z, from the IMU's frame to the world's, whose z is up."""
    base_ang_vel: Floats
    """(3,) rad/s, in the IMU's frame."""
    base_lin_acc: Floats
    """(3,) m/s^2, in the IMU's frame. At rest it reads g upward."""
    base_lin_vel: Floats
    """(3,) m/s, in the IMU's frame."""
    base_pos: Floats
    """(3,) m, in the odometry frame."""
    joint_temperature: Floats
    """(joints,) degrees Celsius."""
    joint_fault: Floats
    """(joints,) each motor's own error code; 0 is healthy."""

    def __init__(self, joints: int, batch: tuple[int, ...] = ()) -> None:
        layout = state_layout(joints)
        data = np.zeros((*batch, layout[SIGNALS[-1]].stop))
        object.__setattr__(self, "data", data)
        object.__setattr__(self, "rows", data.reshape(-1, data.shape[-1]))
        for name, where in layout.items():
            object.__setattr__(self, name, data[..., where])
        self.time = 0.0
        self.inputs = {}
        self.stamps = {}
        self.base_quat[..., 0] = 1.0

    @classmethod
    def zeros(cls, robot: HasJoints, batch: tuple[int, ...] = ()) -> "RobotState":
        """Level and at rest, with every joint at zero."""
        return cls(len(robot.joint_names), batch)

    def copy(self) -> "RobotState":
        twin = RobotState(self.joint_pos.shape[-1], self.data.shape[:-1])
        twin.data = self.data
        twin.time = self.time
        twin.inputs = {name: np.array(value) for name, value in self.inputs.items()}
        twin.stamps = dict(self.stamps)
        return twin

    def member(self, at: tuple[int, ...]) -> "RobotState":
        """A copy of the signals and time of one robot of a batch."""
        one = RobotState(self.joint_pos.shape[-1])
        one.data = self.data[at]
        one.time = float(np.broadcast_to(self.time, self.data.shape[:-1])[at])
        return one

    def __deepcopy__(self, memo: object) -> "RobotState":
        return self.copy()

    def __setattr__(self, name: str, value: object) -> None:
        # A rebound array would no longer be a view of `data`, and would go unread.
        if name in ("time", "inputs", "stamps"):
            object.__setattr__(self, name, value)
        else:
            getattr(self, name)[...] = value
