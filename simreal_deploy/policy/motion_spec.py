"""The `motion` of a policy.yaml: the reference that a tracking policy follows."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from simreal_deploy.common.schema import InnerFile, NotNegative, Positive, Section

MAX_FRAMES = 1_000_000


class MotionGraph(Section):
    """A motion inside the network, which gives `joint_pos`, `joint_vel` and `body_*_w`."""

    input: str = "time_step"
    """It takes the frame's number."""
    frames: Annotated[int, Field(ge=1, le=MAX_FRAMES)]


class MotionSpec(Section):
    file: InnerFile | None = None
    """An NPZ or CSV file. Give either this or `graph`."""
    graph: MotionGraph | None = None
    fps: Positive | None = None
    """Frames played in a second. Unset: an NPZ file's `fps`, or for a graph one a tick."""
    start: NotNegative = 0.0
    """s into the motion, at tick 0."""
    end: Positive | None = None
    """s. Unset: the last frame."""
    at_end: Literal["hold", "loop", "stop"] = "hold"
    """`stop` holds the last frame too, and has the guard stop the robot."""
    joints: list[str] | None = None
    """Names of the joint columns. Unset: the file's own, or for a graph the policy's joints."""
    flip: list[str] = Field(default_factory=list)
    """The joints whose columns have the opposite sign to the robot's."""
    bodies: list[str] | None = None
    """Of the rows of `body_*_w`. Unset: an NPZ file's `body_names`; without, row 0 is the root."""
    quaternion: Literal["wxyz", "xyzw"] | None = None
    """Unset: wxyz, but in a CSV file as its header says, or else xyzw."""
    anchor: str | None = None
    """The body that the `motion_anchor_` terms compare."""

    @model_validator(mode="after")
    def _one_source(self) -> "MotionSpec":
        if (self.file is None) == (self.graph is None):
            raise ValueError("give either `file` or `graph`")
        if self.end is not None and self.end <= self.start:
            raise ValueError("`end` must come after `start`")
        return self
