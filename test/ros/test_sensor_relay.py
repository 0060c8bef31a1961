# ruff: noqa: E402
import contextlib
import threading
import time

import numpy as np
import psutil
import pytest
from support import needs, robots
from support.stack import WAIT_TIMEOUT, new_domain

needs.module("rclpy")

from sensor_msgs.msg import Imu

from simreal_deploy import RobotState
from simreal_deploy.common.errors import DriverError
from simreal_deploy.drivers.topic_sensors import TopicSensors
from simreal_deploy.robot.rotations import from_euler
from simreal_deploy.ros.config import network
from simreal_deploy.ros.embedded.emulated_sensors import EmulatedSensors
from simreal_deploy.ros.embedded.node import dds_environment
from simreal_deploy.ros.embedded.sensor_relay import MeasurementClock, reading_of

SECOND = 10**9
TODAY = 1_800_000_000 * 10**9
FAST_DDS = "rmw_fastrtps_cpp", network.Release.KILTED


@pytest.mark.parametrize(
    ("stamps", "measured"),
    [
        ([TODAY - 2 * SECOND], 98.0),  # late
        ([TODAY + 2 * SECOND], 100.0),  # from a clock that is ahead
        ([5 * SECOND, 6 * SECOND], 101.0),  # simulated time
        ([5 * SECOND, 5 * SECOND], 100.0),  # stopped
        ([0, 0], 101.0),  # unstamped
    ],
)
def test_a_message_is_dated_by_its_stamp_where_that_tells(stamps, measured):
    clock = MeasurementClock()
    times = [clock(stamp, TODAY, 100.0 + at)[0] for at, stamp in enumerate(stamps)]
    assert times[-1] == measured


@pytest.mark.parametrize("step", [3600.0, 0.2, -0.2, -3600.0])
@pytest.mark.parametrize(
    ("ours", "theirs"), [(50.5, 50.5), (50.5, 999), (999, 50.5), (30.5, 60.5), (60.5, 30.5)]
)
def test_a_step_of_either_wall_clock_ages_no_message(step, ours, theirs):
    """Each clock steps at that many ms. A message is sent every 4 ms, and takes 3 ms."""
    clock = MeasurementClock()

    def age(sent, arrives):
        stamp = TODAY + round(1e6 * sent + 1e9 * step * (sent > theirs))
        wall = TODAY + round(1e6 * arrives + 1e9 * step * (arrives > ours))
        return arrives / 1e3 - clock(stamp, wall, arrives / 1e3)[0]

    ages = [age(sent, sent + 3) for sent in range(0, 100, 4)]
    assert 0 <= min(ages) <= max(ages) < 0.00301
    if max(ours, theirs) < 100:  # both have stepped, and a real delay still shows
        assert age(100, 200) == pytest.approx(0.1, abs=0.0031)


def test_the_quaternion_turns_w_first_and_an_absent_part_is_noted():
    message = Imu()
    message.orientation.x = 0.6
    message.orientation.w = 0.8
    message.linear_acceleration_covariance[0] = -1.0
    reading = reading_of(message, MeasurementClock())
    assert (reading.values[:4], reading.absent) == ((0.8, 0.6, 0, 0), "linear_acceleration")


@pytest.mark.parametrize(
    ("lan", "emulated", "profile"), [("1", True, "host"), ("1", False, "lan"), ("0", False, "host")]
)
def test_a_child_of_robot_node_leaves_the_host_only_for_a_real_robot(lan, emulated, profile):
    parent = {network.LAN_VARIABLE: lan}
    network.configure(parent, *FAST_DDS)
    child = dds_environment(parent, *FAST_DDS, emulated=emulated)
    assert child["FASTDDS_DEFAULT_PROFILES_FILE"].endswith(f"fastdds_{profile}.xml")
    assert child.get("ROS_AUTOMATIC_DISCOVERY_RANGE") != "LOCALHOST"  # which adds shared memory


@pytest.mark.realtime
def test_emulated_topics_come_back_as_the_state_until_they_stop(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", str(new_domain()))
    monkeypatch.setenv(network.NAMESPACE_VARIABLE, "/relayed")
    robot = robots.write_robot(
        tmp_path,
        robots.WALKER.replace('<site name="imu"', '<site name="imu" pos="0.1 0.2 0.05"'),
        imu={"site": "imu", "topic": "/imu/data", "mounting": [0.3, -1.0, 2.0], "max_age": 0.5},
        odom={"topic": "odom", "max_age": 0.6},
    )
    truth = RobotState.zeros(robot)
    state = RobotState.zeros(robot)
    truth.base_quat = from_euler(np.array([0.2, 0.1, -2.0]))
    truth.base_ang_vel = [1, 2, 3]
    truth.base_lin_acc = [0.5, 1, 9]
    truth.base_lin_vel = [0.4, -0.2, 0.1]
    truth.base_pos = [3, 4, 0.3]
    emulated = EmulatedSensors(robot)
    sensors = TopicSensors(robot, emulated=True)
    stop = threading.Event()
    before = set(psutil.Process().children())

    def publish():
        while not stop.wait(0.005):
            emulated.publish(truth)

    def update_until(done):
        deadline = time.monotonic() + WAIT_TIMEOUT
        while time.monotonic() < deadline and not done():
            time.sleep(0.01)
            sensors.update(state, 0.0)

    with contextlib.closing(emulated), contextlib.closing(sensors):
        (thread := threading.Thread(target=publish)).start()
        try:
            sensors.open()
            update_until(state.base_pos.any)
        finally:
            stop.set()
            thread.join()
        np.testing.assert_allclose(state.data, truth.data, atol=1e-9)
        with pytest.raises(DriverError, match=r"/relayed/sim/(imu/data|odom) is .* s old"):
            update_until(lambda: False)
    assert set(psutil.Process().children()) <= before
