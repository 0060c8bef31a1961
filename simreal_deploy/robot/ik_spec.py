"""How a policy.yaml describes a frame on the robot, and the solver that steers one."""

import math
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from simreal_deploy.common.schema import NotNegative, Number, Positive, Range, Section

MAX_STEP = 1.0  # rad or m; a PD law of usual gains is at its torque limit well before

Pose = tuple[float, ...]
"""x y z in m, then qw qx qy qz."""


def _turns(quat: tuple[float, ...]) -> tuple[float, ...]:
    if abs(math.hypot(*quat) - 1.0) > 0.01:
        raise ValueError(f"has the length {math.hypot(*quat):.3g}; give a unit quaternion, w first")
    return quat


class FrameSpec(Section):
    body: str | None = None
    site: str | None = None
    pos: tuple[Number, Number, Number] = (0.0, 0.0, 0.0)
    """m, in the frame of the body or site."""
    quat: Annotated[tuple[Number, Number, Number, Number], AfterValidator(_turns)] = (1, 0, 0, 0)

    @property
    def offset(self) -> Pose:
        return (*self.pos, *(part / math.hypot(*self.quat) for part in self.quat))


class IkSpec(FrameSpec):
    """The frame that is steered, what the network's outputs say of it, and the solver."""

    goal: Literal["position", "pose"] = "pose"
    relative: bool = False
    """The outputs are a displacement and a rotation vector, from the measured pose."""
    quaternion: Literal["wxyz", "xyzw"] = "wxyz"
    """The order of an absolute pose's."""
    normalise: bool = True
    """Without it, the length of that quaternion scales the orientation's error."""
    method: Literal["dls", "pinv", "transpose"] = "dls"
    damping: NotNegative = 0.01
    singular_damping: tuple[NotNegative, Positive] | None = None
    """The damping at a singularity, and the singular value under which it begins to grow."""
    gain: Positive = 1.0
    cutoff: NotNegative = 1e-5
    """`pinv` drops singular values up to this."""
    position_weight: NotNegative = 1.0
    orientation_weight: tuple[NotNegative, NotNegative, NotNegative] = (1.0, 1.0, 1.0)
    """About the root's axes."""
    posture_weight: NotNegative = 0.0
    posture: dict[str, Number] = Field(default_factory=dict)
    """By joint, where `posture_weight` draws it. Unset: its default."""
    limit_weight: NotNegative = 0.0
    """Draws a joint that is beyond its limits back to them."""
    limit_avoidance: tuple[NotNegative, Positive] | None = None
    """A gain and a margin: so near a limit, a joint moves away without moving the frame."""
    limits: dict[str, Range] = Field(default_factory=dict)
    """By joint, for those two. Unset: the robot's range."""
    max_step: Annotated[Positive, Field(le=MAX_STEP)] = MAX_STEP
    """The most that a target leads its joint."""
    unrotated_offset: bool = False
    """As in Isaac Lab before 3.0, the Jacobian takes `pos` and `quat` to be in the root's axes."""

    @model_validator(mode="after")
    def _damping_grows(self) -> "IkSpec":
        if self.singular_damping and self.singular_damping[0] < self.damping:
            raise ValueError("singular_damping is below damping; give a higher one")
        return self

    @property
    def columns(self) -> list[str]:
        """The network's outputs that it takes."""
        if self.goal == "position":
            return list("xyz")
        return [
            *"xyz",
            *(("rx", "ry", "rz") if self.relative else ("q" + c for c in self.quaternion)),
        ]
