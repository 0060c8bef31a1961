"""What the control loop has to know of a driver."""

from typing import NamedTuple

from simreal_deploy.robot.state import SIGNALS


class DriverTraits(NamedTuple):
    """The guard is built from these, so a rollout with them gets that driver's guard."""

    period: float
    """s between servo ticks."""
    position_only: bool = False
    """The motors follow `target_pos` with a stiffness of their own, and go limp where kp is 0."""
    signals: frozenset[str] = frozenset(SIGNALS)
    """The fields of `RobotState` that are measured. An estimate does not count."""
