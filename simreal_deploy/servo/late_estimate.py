"""Fills in a frame's base velocity and position, where nobody needed them in the loop."""

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.estimation.estimator import estimator_for
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState, state_layout
from simreal_deploy.servo.frames import Frame, FrameLayout, Mark

SETTLING = NANOSECONDS  # ns for an estimate that the loop begins in mid-run


class LateEstimate:
    def __init__(self, robot: Robot, signals: list[str], period: float) -> None:
        """`signals` are the measured ones."""
        estimator = estimator_for(robot, signals, period)
        assert estimator is not None
        estimator.open()
        self._estimator = estimator
        self._state = RobotState.zeros(robot)
        layout = state_layout(len(robot.joint_names))
        self._measured = slice(layout["base_lin_vel"].start)
        self._estimated = slice(layout["base_lin_vel"].start, layout["base_pos"].stop)
        self._position = layout["base_pos"]
        self._uncertainty = FrameLayout.of(len(robot.joint_names)).uncertainty
        self._drift: Floats | None = None
        self._origin: int | None = None
        self._shift: Floats | None = None
        self._needed_until = 0

    def complete(self, frame: Frame) -> None:
        """In place."""
        state = self._state
        values = frame.values
        if frame.marks & Mark.UNESTIMATED:
            self._needed_until = frame.stamp + SETTLING
        elif frame.stamp >= self._needed_until:
            if self._shift is None:  # the loop's position began at zero later than ours
                self._shift = (state.base_pos - values[self._position]) * (1.0, 1.0, 0.0)
                self._shift *= self._origin is not None
            values[self._position] += self._shift
            if frame.marks & Mark.SAMPLED:
                own = values[self._uncertainty]
                if self._drift is None:  # and so did its drift
                    self._drift = (self._estimator.uncertainty - own).clip(0.0) * (0, 1, 1, 1)
                own += self._drift
            return
        if frame.marks & Mark.FRESH:
            self._origin = frame.stamp if self._origin is None else self._origin
            state.data[self._measured] = values[self._measured]
            self._estimator.update(state, (frame.stamp - self._origin) / NANOSECONDS)
        values[self._estimated] = state.data[self._estimated]
        if frame.marks & Mark.SAMPLED:
            values[self._uncertainty] = self._estimator.uncertainty
