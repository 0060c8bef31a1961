import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import needs

needs.module("rclpy")

from rclpy.serialization import serialize_message  # noqa: E402
from sensor_msgs.msg import JointState  # noqa: E402

from simreal_deploy.ros.messages import command_intake  # noqa: E402
from simreal_deploy.ros.messages.command_intake import CommandIntake  # noqa: E402
from simreal_deploy.ros.messages.conversions import command_message  # noqa: E402
from simreal_deploy.ros.messages.template import Template  # noqa: E402


def message(names, second, frame="", **rows):
    made = JointState(name=names, **rows)
    made.header.stamp.sec = second
    made.header.frame_id = frame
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


def test_a_command_like_the_last_is_not_built_again(intake, sent, monkeypatch):
    form = Template(lambda values: command_message(["a", "b"], values, "gains@1000000000"), 10)
    intake.on_raw_command(form.fill(np.zeros(10), 5))
    monkeypatch.delattr(command_intake, "deserialize_message")
    intake.on_raw_command(form.fill(np.arange(10.0), 3_000_000_007))
    assert sent[1].stamp == 3_000_000_007
    assert_array_equal(np.frombuffer(sent[1].command), [0, 1, 2, 3, 4, 5, 10, 20, 1, 2])


def test_bytes_give_what_messages_do_whatever_came_before():
    random = np.random.default_rng(0)
    sent = ([], [])
    built, raw = (CommandIntake(["a", "b"], each.append) for each in sent)
    shape = None
    for second in range(900):
        if shape is None or random.random() < 0.3:
            names = random.choice([["a", "b"], ["a", "b"], ["b", "a"], ["a", "c"]]).tolist()
            frame = random.choice(["", "gains@0", f"gains@{second // 50 * 50}000000000"])
            shape = names, str(frame), random.choice([2, 2, 2, 2, 0, 1, 3], 3)
        rows = (random.integers(2, size=size).astype(float).tolist() for size in shape[2])
        fields = dict(zip(("position", "velocity", "effort"), rows, strict=True))
        command = message(shape[0], second, shape[1], **fields)
        if second % 50 == 0:
            for each in (built, raw):
                each.on_gains(
                    message(["a", "b"], second, position=[1.0 * second] * 2, velocity=[1.0] * 2)
                )
        built.on_command(command)
        raw.on_raw_command(serialize_message(command))
    assert sent[0] == sent[1]
    assert len(sent[0]) > 100
    assert built.malformed == raw.malformed > 100
