import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore
from support import needs

needs.module("rclpy")

from simreal_deploy.ros.messages.conversions import joint_state  # noqa: E402
from simreal_deploy.ros.messages.template import Template  # noqa: E402


@pytest.mark.parametrize("rows", [1, 2, 3])
@pytest.mark.parametrize("name", ["a", "elbow"])
def test_a_strict_reader_takes_a_joint_state_with_empty_arrays(rows, name):
    template = Template(lambda values: joint_state([name], *values.reshape(-1, 1)), rows)
    raw = template.fill(np.arange(1.0, 4.0), 5)
    read = get_typestore(Stores.ROS2_JAZZY).deserialize_cdr(raw, "sensor_msgs/msg/JointState")
    assert [*read.position, *read.velocity, *read.effort] == [1, 2, 3][:rows]
    assert read.header.stamp.nanosec == 5


@pytest.mark.parametrize("name", ["a", "elbow"])
def test_a_strict_reader_takes_efforts_alone(name):
    raw = Template(lambda values: joint_state([name], None, None, values), 1).fill(np.ones(1))
    read = get_typestore(Stores.ROS2_JAZZY).deserialize_cdr(raw, "sensor_msgs/msg/JointState")
    assert (read.position.size, read.effort.tolist()) == (0, [1.0])


def test_a_message_is_read_back_unless_it_has_another_form():
    one, two = (Template(lambda v, n=n: joint_state("ab"[:n], v[::-1]), n) for n in (1, 2))
    assert two.read(two.fill(np.array([3.0, 4.0]))).tolist() == [3, 4]
    assert two.read(one.fill(np.ones(1))) is None


@pytest.mark.parametrize("count", [0, 3, 20])
def test_many_at_once_are_as_one_by_one(count):
    template = Template(lambda values: joint_state(["a", "bc"], values[[3, 1]]), 4)
    values = np.arange(4.0 * count).reshape(-1, 4)
    stamps = [1_798_000_000_999_999_990 + 3 * each for each in range(count)]
    assert template.fill_all(values, stamps) == list(map(template.fill, values, stamps))
