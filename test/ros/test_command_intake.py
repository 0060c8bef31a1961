import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import needs

needs.module("rclpy")

from sensor_msgs.msg import JointState  # noqa: E402

from simreal_deploy.ros.command_intake import CommandIntake  # noqa: E402


def message(names, second, frame="", **rows):
    made = JointState(name=names, **rows)
    made.header.stamp.sec, made.header.frame_id = second, frame
    return made


@pytest.fixture
def sent():
    return []


@pytest.fixture
def intake(sent):
    intake = CommandIntake(["a", "b"], sent.append)
    intake.on_gains(message(["b", "a"], 1, position=[20.0, 10.0], velocity=[2.0, 1.0]))
    return intake


def test_joints_are_matched_by_name(intake, sent):
    intake.on_command(message(["b", "a"], 2, position=[0.5, 0.25]))
    assert_array_equal(np.frombuffer(sent[0].command), [0.25, 0.5, 0, 0, 0, 0, 10, 20, 1, 2])


def test_a_command_waits_for_its_own_gains(intake, sent):
    intake.on_command(message(["a", "b"], 2, "gains@2000000000", position=[0.0, 0.0]))
    assert not sent
    intake.on_gains(message(["a", "b"], 2, position=[5.0, 6.0], velocity=[7.0, 8.0]))
    assert_array_equal(np.frombuffer(sent[0].command)[6:], [5, 6, 7, 8])


@pytest.mark.parametrize("names", [["a"], ["a", "a"], ["a", "b", "c"]])
def test_a_command_for_other_joints_is_counted_and_dropped(intake, sent, names):
    intake.on_command(message(names, 2, position=[0.0] * len(names)))
    assert (sent, intake.malformed) == ([], 1)
