"""What a user may say about a log that is not ours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from simreal_deploy.robot.robot import Robot


@dataclass(frozen=True, kw_only=True)
class LogOptions:
    topics: Mapping[str, str] = field(default_factory=dict)
    """The topic for a role, such as `joint_states`; an empty name leaves the role out.

    `joint_command` takes several, separated by commas.
    """
    namespace: str | None = None
    """Unset: found in the bag."""
    joint_order: Sequence[str] = ()
    """Of values that come as a bare array."""
    command_kind: Literal["position", "velocity", "effort"] | None = None
    """What such an array holds. Unset: as its topic's name says, or else positions."""
    clock: Literal["header", "log"] | None = None
    """Header stamps, or the times of arrival. Unset: stamps, where they can be trusted."""
    lerobot_units: Literal["deg", "percent", "rad"] | None = None
    """Of a LeRobot data set's positions. Unset: as its values show, if they do."""
    lerobot_episodes: Sequence[range] = ()
    """Those to read. Unset: all."""
    robot: "Robot | None" = None
    """Gives a Unitree bag's motor order, the IMU's place, and a LeRobot arm's calibration."""
