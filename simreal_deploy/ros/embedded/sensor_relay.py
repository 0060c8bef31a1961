"""The process that subscribes for `TopicSensors`. It ends when that closes its link, or dies."""

import contextlib
import functools
import gc
import math
import sys
import time
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu

from simreal_deploy.common.errors import SimrealError
from simreal_deploy.common.link import Link
from simreal_deploy.common.signals import Ending
from simreal_deploy.common.stamps import NANOSECONDS, stamp_of
from simreal_deploy.drivers.topic_sensors import Listening, RelaySetup, SensorReading
from simreal_deploy.ros.embedded.node import EmbeddedNode
from simreal_deploy.ros.messages.conversions import pose_values

# A stamp before the year 2001 counts from a boot or from a simulation's start, and says
# nothing of a message's age.
CALENDAR = 10**9 * NANOSECONDS
_IMU_FIELDS = ("orientation", "angular_velocity", "linear_acceleration")


class MeasurementClock:
    """Tells when each of a topic's messages was measured.

    lag = wall - stamp - skew, where the skew is how far steps have put our wall clock ahead of the
    publisher's. A step of ours shows against the monotonic clock, and one of theirs as a stamp that
    goes back. Neither changes the lag. The skew shrinks once the other clock follows.
    """

    def __init__(self) -> None:
        self._stamp = 0
        self._time = -math.inf
        self._offset = math.inf  # s, wall less monotonic
        self._skew = self._lag = 0.0
        self.stopped = False
        """The last stamp was the same as the one before."""

    def __call__(self, stamp: int, wall: int, now: float) -> tuple[float, str]:
        """`stamp` and `wall` are in ns; `now` and the result are on the monotonic clock."""
        self.stopped = bool(stamp) and stamp == self._stamp
        if self.stopped:
            return self._time, "messages come, but their stamp has stopped"
        lag = self._lag_of(stamp, wall, now) if stamp >= CALENDAR else 0.0
        self._stamp = stamp
        self._time = now - lag
        late = f"it arrived {lag:.3f} s after its stamp: check its publisher, and the two clocks"
        return self._time, late if lag >= 0.01 else ""

    def _lag_of(self, stamp: int, wall: int, now: float) -> float:
        apparent = max(wall - stamp, 0) / NANOSECONDS
        offset = wall / NANOSECONDS - now
        skew = apparent - self._lag if stamp < self._stamp else self._skew + offset - self._offset
        self._offset = offset
        self._skew = min(max(skew, 0.0), apparent)
        self._lag = apparent - self._skew
        return self._lag


def _xyz(*vectors: Any) -> list[float]:
    return [part for each in vectors for part in (each.x, each.y, each.z)]


def reading_of(message: Any, clock: MeasurementClock) -> SensorReading:
    when, warning = clock(stamp_of(message), time.time_ns(), time.monotonic())
    if isinstance(message, Imu):
        turn = message.orientation
        values = turn.w, *_xyz(turn, message.angular_velocity, message.linear_acceleration)
        absent = [name for name in _IMU_FIELDS if getattr(message, f"{name}_covariance")[0] == -1]
        return SensorReading("imu", when, values, absent=" and ".join(absent), warning=warning)
    pose = pose_values(message.pose.pose).tolist()
    twist = message.twist.twist
    values = *pose[3:], *_xyz(twist.angular, twist.linear), *pose[:3]
    absent = [name for name in ("pose", "twist") if getattr(message, name).covariance[0] == -1]
    return SensorReading(
        "odom", when, values, message.child_frame_id, " and ".join(absent), warning
    )


def relay(link: Link, order: RelaySetup, ros: EmbeddedNode) -> None:
    unsent: dict[str, SensorReading] = {}

    def hear(clock: MeasurementClock, message: Any) -> None:
        reading = reading_of(message, clock)
        unsent[reading.section] = reading

    names = {section: ros.resolve(name) for section, name in order.topics.items()}
    for section, name in names.items():
        kind = Imu if section == "imu" else Odometry
        callback = functools.partial(hear, MeasurementClock())
        ros.node.create_subscription(kind, name, callback, qos_profile_sensor_data)
    gc.collect()
    gc.freeze()
    link.send(Listening(names))
    while not link.hung_up:
        ros.spin(0.05)
        link.flush()
        while unsent and not link.backed_up:  # for a reader that is away, only the newest is kept
            link.send(unsent.popitem()[1])


def main() -> int:
    Ending.on_signals()  # the servo process needs its IMU while it stops the robot
    link = Link.inherited()
    try:
        if isinstance(order := link.receive(10.0), RelaySetup):
            with contextlib.closing(EmbeddedNode("sensor_relay", emulated=order.emulated)) as ros:
                relay(link, order, ros)
    except SimrealError as error:
        link.send(error)
        return error.status
    return 0


if __name__ == "__main__":
    sys.exit(main())
