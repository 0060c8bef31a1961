"""The state as a policy is told it, where its base is another body than the IMU's."""

import math

import numpy as np

from simreal_deploy.common.errors import listed, located
from simreal_deploy.drivers.driver import Driver
from simreal_deploy.robot.body_signals import BodySignals, take_reading
from simreal_deploy.robot.imu_mount import ImuReading
from simreal_deploy.robot.state import RobotState

MAX_AGE = 0.02  # s; the joints give a better reading than an older one
SILENCE = 0.2  # s. The joints stand in meanwhile, so a gap need not be a fault at once


class PolicyBase:
    """From the body's own IMU where the driver has one, and otherwise through the joints."""

    def __init__(self, driver: Driver, body: str, batch: tuple[int, ...] = ()) -> None:
        self._body = body
        with located(field="root"):
            self._signals = BodySignals(driver.robot, body)
        self.imu = driver.second_imu(self._signals.body)
        self._reading: ImuReading | None = None
        self._heard = -math.inf
        self._told = RobotState.zeros(driver.robot, batch)

    @property
    def assumptions(self) -> list[str]:
        what = f"the policy's base is {self._body}, whose signals come from"
        if self.imu:
            return [f"{what} {self.imu.name}"]
        if through := self._signals.through:
            return [f"{what} the robot's IMU, through {listed(through)}"]
        return []

    def listen(self, state: RobotState) -> None:
        """Call it at each servo tick."""
        if self.imu and (reading := self.imu.read()) is not None:
            self._reading = reading
            self._heard = state.time

    def silence(self, state: RobotState) -> str:
        """Empty unless the robot's states come, and the readings of the body's IMU do not."""
        if self.imu is None or state.time - self._heard <= SILENCE:
            return ""
        what = f"the policy reads the IMU of {self._body}, and {self.imu.name} has no new readings"
        return f"{what}; {self.imu.remedy}"

    def told(self, state: RobotState) -> RobotState:
        """The next call overwrites it. `state` stays the robot's own, which the guard judges."""
        told = self._told
        told.time = state.time
        told.inputs = state.inputs
        told.stamps = state.stamps
        for at in np.ndindex(*state.data.shape[:-1]):
            one = state.member(at)
            self._signals.move(one)
            if self._reading and one.time - self._heard <= MAX_AGE:
                take_reading(one, self._reading)
            told.data[at] = one.data
        return told
