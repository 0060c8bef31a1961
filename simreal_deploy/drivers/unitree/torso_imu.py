"""The IMU in a G1's torso, which has a topic of its own."""

import math
from collections.abc import Callable

import numpy as np

from simreal_deploy.drivers.driver import SecondImu
from simreal_deploy.drivers.unitree.bus import TORSO_IMU, Reader
from simreal_deploy.drivers.unitree.codec import HG_IMU, Message
from simreal_deploy.drivers.unitree.imu_frame import Rotation, reading_of
from simreal_deploy.robot.imu_mount import ImuReading

UNIT = 0.05  # by which a quaternion's length may differ from 1


class TorsoImu(SecondImu):
    """It subscribes at the first `read`, so a policy that does not read it costs nothing."""

    name = TORSO_IMU
    remedy = "check the robot, or set drivers.unitree.torso_imu to false to go through the waist"

    def __init__(
        self,
        mounting: Rotation,
        subscribe: Callable[[], Reader],
        state: Callable[[], Message | None],
    ) -> None:
        """`mounting` leads from the torso to the body. `state` gives the newest LowState."""
        self._mounting = mounting
        self._subscribe = subscribe
        self._state = state
        self._reader: Reader | None = None
        self._last: ImuReading | None = None
        self._last_pelvis = b""

    def read(self) -> ImuReading | None:
        """The message has no CRC, so one that cannot be a reading is dropped."""
        self._reader = self._reader or self._subscribe()
        samples = self._reader.take()
        message = HG_IMU.decode(samples[-1].packet[: HG_IMU.size]) if samples else None
        if message is None:
            return None
        reading = reading_of(message)
        finite = np.isfinite(np.concatenate(reading)).all()
        if not finite or abs(math.hypot(*reading.quat) - 1) > UNIT or self._frozen(reading):
            return None
        return self._mounting.applied(reading)

    def _frozen(self, reading: ImuReading) -> bool:
        """It repeats itself, and the pelvis's has changed. A simulator at rest repeats both."""
        state = self._state()
        pelvis = b"" if state is None else state["imu_state"]["gyroscope"].tobytes()
        if reading == self._last:
            return pelvis != self._last_pelvis
        self._last = reading
        self._last_pelvis = pelvis
        return False
