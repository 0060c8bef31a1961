"""Topic inputs, simulated sensors, motions, chunks and plugins, through the nodes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import needs
from support.bundles import write_bundle
from support.stack import read_bag, simreal

from simreal_deploy import InputError
from simreal_deploy.robot.input_spec import InputSpec

needs.module("rclpy")

from geometry_msgs.msg import PoseStamped  # noqa: E402
from std_msgs.msg import Float32MultiArray  # noqa: E402

from simreal_deploy.ros.messages.topic_inputs import TopicInput  # noqa: E402


def extra(name, size):
    return {"term": "input", "name": name, "size": size}


def recorded(bundle, robot, topic, *words):
    bag = bundle.with_name("bag")
    words = ("--robot", robot.path, "--start", "--lockstep", "--duration", 1, *words)
    done = simreal("run", "--policy", bundle, *words, "--record", bag)
    assert done.returncode == 0, done.stderr
    return np.array([message.data for message in read_bag(bag, topic)])


@pytest.mark.slow
@pytest.mark.realtime
def test_a_topic_input_is_awaited_and_must_stay_fresh(start, arm, tmp_path):
    inputs = {"touch": {"topic": "skin", "max_age": 1.0}}
    bundle = write_bundle(tmp_path / "b", arm, [extra("touch", 2)], inputs=inputs, rate=10)
    run = start("--policy", bundle, "--robot", arm.path)
    operator = run.operator
    message = Float32MultiArray(data=[1.0])
    seen = operator.listen("OBSERVATION")
    publisher = operator.node.create_publisher(Float32MultiArray, "skin", 1)
    timer = operator.node.create_timer(0.05, lambda: publisher.publish(message))
    operator.call_when_ready("stand")
    operator.wait(lambda: "had 1 values, not 2" in operator.call("start").message)
    message.data = [1.0, 2.0]
    operator.call_when_ready("start")
    operator.wait(lambda: seen)
    assert list(seen[0].data[:2]) == [1, 2]
    timer.cancel()
    operator.wait(lambda: "policy_waiting: it lacks a message on skin" in run.output)


def test_a_field_of_any_standard_message_is_read_with_w_first():
    reader = TopicInput(InputSpec(topic="t", type="geometry_msgs/msg/PoseStamped", field="pose"), 7)
    message = PoseStamped()
    message.pose.position.y = 2.0
    reader.take(message)
    assert (list(reader.reading.values), reader.lacking()) == ([0, 2, 0, 1, 0, 0, 0], "")


@pytest.mark.parametrize(
    ("frame", "w", "words"),
    [
        ("link0", 1.0, ""),
        ("camera", 1.0, "'camera'"),
        ("", 1.0, "to link0"),
        ("link0", 0.0, "unit"),
    ],
)
def test_an_objects_pose_counts_only_in_the_frame_of_the_root(frame, w, words):
    reader = TopicInput(InputSpec(topic="cube", simulate={"object": "cube"}), 7, "link0")
    message = PoseStamped()
    message.header.frame_id = frame
    message.pose.orientation.w = w
    reader.take(message)
    assert words in reader.lacking()
    assert bool(words) == bool(reader.lacking())


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"type": "os/Path"}, "type: unknown package"),
        ({"type": "std_msgs/Flaot32"}, "did you mean 'Float32'"),
        ({"field": "values"}, "field: .* no numbers"),
        ({"type": "sensor_msgs/Image"}, "field: gives the bytes .* under `images`"),
        ({"type": "sensor_msgs/msg/CompressedImage"}, "field: gives the bytes"),
        ({"type": "sensor_msgs/PointCloud2"}, "field: .* `simulate.height_scan`"),
        ({"topic": "a b"}, "topic: is no ROS name"),
    ],
)
def test_a_wrong_topic_input_is_refused(spec, words):
    with pytest.raises(InputError, match=words):
        TopicInput(InputSpec(**{"topic": "t", **spec}), 1)


@pytest.mark.slow
def test_the_simulator_supplies_a_scan_and_contacts(walker, tmp_path):
    inputs = {
        "scan": {"topic": "scan", "simulate": {"height_scan": {"size": [0, 0], "offset": 0}}},
        "feet": {"simulate": {"contacts": ["left_leg", "trunk"]}},
    }
    bundle = write_bundle(
        tmp_path / "b", walker, [extra("scan", 1), extra("feet", 2)], inputs=inputs
    )
    assert_allclose(
        recorded(bundle, walker, "/policy/observation")[-1, :3], [0.17, 1, 0], atol=0.01
    )


@pytest.mark.slow
def test_a_motion_that_stops_ends_the_run_and_plugins_reach_the_node(arm, tmp_path):
    (tmp_path / "b").mkdir()
    np.savez(
        tmp_path / "b/m.npz", joint_pos=np.zeros((20, 2)), fps=[50], joint_names=arm.joint_names
    )
    (tmp_path / "mine.py").write_text(
        "import simreal_deploy\n"
        "class Seven(simreal_deploy.CustomTerm):\n"
        "    name, size = 'seven', 1\n"
        "    def __call__(self, *_): return 7\n"
    )
    terms = ["motion_phase", {"term": "custom", "name": "seven"}]
    bundle = write_bundle(tmp_path / "b", arm, terms, motion={"file": "m.npz", "at_end": "stop"})
    seen = recorded(bundle, arm, "/policy/observation", "--plugin", tmp_path / "mine.py")
    assert_allclose(seen[:20, :2], [[tick / 20, 7] for tick in range(20)], atol=1e-6)
    assert len(seen) <= 21


@pytest.mark.slow
def test_the_arrival_of_each_chunk_is_recorded(arm, tmp_path):
    action = {"chunk": {"length": 10, "background": True, "delay": 3}, "groups": [{}]}
    bundle = write_bundle(tmp_path / "b", arm, weights=np.zeros((2, 20)), action=action)
    arrivals = recorded(bundle, arm, "/policy/input")[:7, -6]
    assert list(arrivals) == [-1, -1, -1, 0, -1, -1, 3]
