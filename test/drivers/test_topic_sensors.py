import math
import time

import numpy as np
import pytest
from support import robots

from simreal_deploy import RobotState
from simreal_deploy.common.errors import DriverError, InputError
from simreal_deploy.drivers.topic_sensors import SensorReading, TopicSensors
from simreal_deploy.robot.rotations import yawed

LEVEL = (1, 0, 0, 0)
STILL = (0, 0, 0)
QUARTER = math.pi / 2
AHEAD = robots.WALKER.replace('<site name="imu"', '<site name="imu" pos="0.1 0 0"')


def sensing(folder, **keys):
    robot = robots.write_robot(folder, AHEAD, **keys)
    return TopicSensors(robot), RobotState.zeros(robot)


def odometry(sensors, state, quat=LEVEL, rate=STILL, vel=STILL, pos=STILL, frame="base_link"):
    sensors.take(SensorReading("odom", time.monotonic(), (*quat, *rate, *vel, *pos), frame))
    sensors.update(state, 0.0)


def test_a_sensor_on_its_side_reads_as_the_body_does(tmp_path):
    imu = {"topic": "imu", "mounting": [QUARTER, 0, 0], "max_age": 60}
    sensors, state = sensing(tmp_path, imu=imu)
    sensors.take(SensorReading("imu", time.monotonic(), (0.7, 0.7, 0, 0, 0, 2, 0, 0, 9.81, 0)))
    sensors.update(state, 0.0)
    np.testing.assert_allclose(state.base_quat, LEVEL, atol=1e-9)
    np.testing.assert_allclose(state.base_ang_vel, [0, 0, 2], atol=1e-9)
    np.testing.assert_allclose(state.base_lin_acc, [0, 0, 9.81], atol=1e-9)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (None, "no sensor_msgs/Imu has come on /gyro"),
        ({"time": -1e3}, "/gyro is .* s old, where imu.max_age is 60"),
        ({"absent": "orientation"}, "/gyro marks its orientation as absent"),
        ({"values": (0,) * 10}, "/gyro carries a quaternion of length 0"),
        ({"values": (*LEVEL, math.nan, 0, 0, *STILL)}, "/gyro .* not finite"),
    ],
)
def test_an_unusable_imu_is_an_error_that_names_the_topic(tmp_path, change, words):
    sensors, state = sensing(tmp_path, imu={"topic": "/gyro", "max_age": 60})
    if change:
        sensors.take(
            SensorReading("imu", time.monotonic(), (*LEVEL, *STILL, *STILL))._replace(**change)
        )
    with pytest.raises(DriverError, match=words):
        sensors.update(state, 0.0)


@pytest.mark.parametrize(
    ("frame", "vel"),
    [("trunk", [0.2, -1, 0]), ("dog/base_link", [0.2, -1, 0]), ("imu", [1, 0, 0])],
)
def test_velocity_moves_from_the_child_frame_to_the_imu(tmp_path, frame, vel):
    sensors, state = sensing(tmp_path, imu={"site": "imu"}, odom={"topic": "o", "max_age": 60})
    odometry(sensors, state, rate=(0, 0, 2), vel=(1, 0, 0), frame=frame)
    np.testing.assert_allclose(state.base_lin_vel, vel, atol=1e-9)


def test_the_path_takes_the_heading_of_the_imu_and_drift_does_not_move_it(tmp_path):
    sensors, state = sensing(tmp_path, odom={"topic": "o", "max_age": 60})
    state.base_quat = yawed(QUARTER)
    odometry(sensors, state, pos=(0, 0, 0.3))
    odometry(sensors, state, pos=(10, 0, 0.3))
    state.base_quat = yawed(QUARTER + 0.1)
    odometry(sensors, state, pos=(10, 0, 0.3))
    np.testing.assert_allclose(state.base_pos, [0, 10, 0.3], atol=1e-9)


def test_without_an_imu_the_path_is_the_topics_own(tmp_path):
    sensors, state = sensing(tmp_path, odom={"topic": "o", "max_age": 60})
    odometry(sensors, state, quat=yawed(1.0), pos=(1, 2, 3))
    np.testing.assert_allclose(state.base_pos, [1, 2, 3])


@pytest.mark.parametrize("frame", ["camera", "left_leg"])
def test_a_frame_that_is_not_fixed_to_the_imu_is_refused(tmp_path, frame):
    sensors, state = sensing(tmp_path, odom={"topic": "o", "max_age": 60})
    with pytest.raises(DriverError, match=f"'{frame}'.*trunk"):
        odometry(sensors, state, frame=frame)


def test_in_emulation_even_absolute_topics_move(tmp_path):
    robot = robots.write_robot(tmp_path, AHEAD, imu={"topic": "/imu/data"}, odom={"topic": "odom"})
    assert TopicSensors(robot).topics == ("/imu/data", "odom")
    assert TopicSensors(robot, emulated=True).topics == ("sim/imu/data", "sim/odom")


def test_a_bad_topic_name_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"robot.yaml: imu.topic: 'my imu' is no ROS name"):
        sensing(tmp_path, imu={"topic": "my imu"})
