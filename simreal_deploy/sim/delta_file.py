"""A delta action model's ONNX file, its bound and its fade, and how a world names it."""

from pathlib import Path

import numpy as np
from pydantic import Field, model_validator

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.names import repeated
from simreal_deploy.common.schema import NotNegative
from simreal_deploy.sim.joint_net import JointLayout, JointNet, JointNetFile, NetKind

DELTA = NetKind("delta", "inputs")
INPUTS = (
    *("torque", "speed", "position", "parent's position", "child's position"),
    *("torque's change", "speed's change", "direction"),
)
"""Of each joint. The torque is the PD law's."""
FADE = 0.5  # of an input's range: so far outside it, nothing is left of the correction
Range = tuple[float, float]


class DeltaLayout(JointLayout):
    neighbours: list[tuple[str, str]]
    """For each joint, the ones before and after it in its limb; itself where there is none."""
    period: float = Field(ge=1e-5, le=1.0)
    """s for which a correction was held while it was learnt."""
    bound: list[NotNegative]
    """N m or N, for each joint."""
    ranges: list[list[Range]]
    """For each joint, the lowest and highest that the logs had of each input."""

    @model_validator(mode="after")
    def _one_each(self) -> "DeltaLayout":
        sizes = {len(each) for each in (self.joints, self.neighbours, self.bound, self.ranges)}
        whole = all(len(own) == self.width and all(a < b for a, b in own) for own in self.ranges)
        if repeated(self.joints) or len(sizes) > 1 or not whole:
            problem = f"needs each joint once, with neighbours, a bound and {self.width} ranges"
            raise ValueError(f"{problem}; {DELTA.remedy}")
        return self

    @property
    def width(self) -> int:
        return len(INPUTS)


class DeltaNet(JointNet[DeltaLayout]):
    """What to add to each motor's command, for the simulator to move as the robot did."""

    def __init__(self, data: bytes, path: Path) -> None:
        super().__init__(data, path, DELTA, DeltaLayout)
        self._low, self._high = np.transpose(self.layout.ranges, (2, 1, 0))[..., None]
        self._steepness = 1.0 / (FADE * (self._high - self._low))
        self._bound = np.array(self.layout.bound)[:, None]

    def correction(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The torque in N m and the fade factor, each (joints, batch), for (inputs, joints, batch).

            fade   = max(1 - max_i |x_i - clip(x_i)| / (FADE * width of range i), 0)
            torque = fade * clip(network(clip(x)), -bound, bound)

        The network is evaluated only within the ranges. With a range of 0 to 4, an input of 5 gets
        half of what 4 does, and one of 6 nothing.
        """
        within = np.minimum(np.maximum(inputs, self._low), self._high)
        fade = np.fmax(1.0 - (np.abs(inputs - within) * self._steepness).max(axis=0), 0.0)
        torque = self.torque(within.transpose(1, 2, 0))
        bounded = np.minimum(np.maximum(torque, -self._bound), self._bound)
        return np.where(np.isnan(bounded), 0.0, fade * bounded), fade


class DeltaFile(JointNetFile):
    @staticmethod
    def net_of(data: bytes, path: Path) -> DeltaNet:
        return DeltaNet(data, path)

    def open(self) -> DeltaNet:
        return self.net_of(self.data, Path(self.file))
