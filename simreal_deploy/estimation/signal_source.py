"""A source of signals that the driver lacks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from simreal_deploy.estimation.uncertainty import Uncertainty
from simreal_deploy.robot.state import RobotState


class SignalSource(ABC):
    """The constructor checks the robot file, and starts nothing."""

    signals: frozenset[str]
    """The fields of `RobotState` that `update` fills."""
    topics: tuple[str, ...] = ()
    """The ROS topics that it reads."""
    assumptions: Sequence[str] = ()

    @property
    def uncertainty(self) -> Uncertainty:
        """Of the base's velocity and position, if it estimates them."""
        return Uncertainty()

    def open(self) -> None:  # noqa: B027 - optional
        """Starts the source. This call may block."""

    @abstractmethod
    def update(self, state: RobotState, now: float) -> None:
        """Adds to a state that the driver has just read. Raises `DriverError` if data are missing.

        `now` is in s, from any origin. In simulation it is simulated time.
        """

    def close(self) -> None:  # noqa: B027 - optional
        """Stops the source. It is also called if `open` failed."""
