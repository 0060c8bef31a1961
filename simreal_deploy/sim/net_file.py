"""An actuator network's ONNX file, and how a world names it."""

from pathlib import Path

import numpy as np
from pydantic import Field, model_validator

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.names import repeated
from simreal_deploy.common.schema import NotNegative
from simreal_deploy.sim.joint_net import JointLayout, JointNet, JointNetFile, NetKind

ACTUATOR = NetKind("actuator_net", "history")
CHANNELS = 3  # the PD law's torque, the part of it that is the damper's, and the joint's speed


class NetInputLayout(JointLayout):
    spacing: float = Field(ge=1e-5, le=1.0)
    """s between the samples of the history."""
    depth: int = Field(ge=1, le=64)
    """Samples of the history."""
    kp: list[NotNegative]
    """Each joint's usual gain in the logs; so is `kd`."""
    kd: list[NotNegative]

    @model_validator(mode="after")
    def _one_each(self) -> "NetInputLayout":
        if repeated(self.joints) or not len(self.joints) == len(self.kp) == len(self.kd):
            raise ValueError(f"needs each joint once, with a kp and a kd; {ACTUATOR.remedy}")
        return self

    @property
    def width(self) -> int:
        """Each channel at each of the `ages`."""
        return CHANNELS * self.depth

    @property
    def ages(self) -> Floats:
        """(depth,) s, the newest first."""
        return self.spacing * np.arange(self.depth, dtype=float)


class ActuatorNet(JointNet[NetInputLayout]):
    """The torque that each motor gives, from what it was asked for lately and how it moved."""

    def __init__(self, data: bytes, path: Path) -> None:
        super().__init__(data, path, ACTUATOR, NetInputLayout)


class NetFile(JointNetFile):
    @staticmethod
    def net_of(data: bytes, path: Path) -> ActuatorNet:
        return ActuatorNet(data, path)

    def open(self) -> ActuatorNet:
        return self.net_of(self.data, Path(self.file))
