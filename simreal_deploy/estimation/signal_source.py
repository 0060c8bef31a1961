"""A source of signals that the driver lacks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from simreal_deploy.robot.state import RobotState


class SignalSource(ABC):
    """Making one checks the robot file and starts nothing."""

    signals: frozenset[str]
    """The fields of `RobotState` that `update` fills."""
    topics: tuple[str, ...] = ()
    """The ROS topics that it reads."""
    assumptions: Sequence[str] = ()

    def open(self) -> None:  # noqa: B027 - optional
        """It may block."""

    @abstractmethod
    def update(self, state: RobotState, now: float) -> None:
        """Add to a state that the driver has just read. Raise `DriverError` for want of data.

        `now` is in s, from any origin; in simulation it is simulated.
        """

    def close(self) -> None:  # noqa: B027 - optional
        """Also called if `open` failed."""
