"""From a PointCloud2 on a topic, through the mapper's process, to a policy's height scan."""

import select
import time

import numpy as np
import pytest
from support import needs
from support.bundles import write_bundle
from support.stack import WAIT_TIMEOUT, new_domain

from simreal_deploy import InputError, Policy, RobotState
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.servo.payloads import RobotFrame, RobotInfo

needs.module("rclpy")

import rclpy  # noqa: E402
from sensor_msgs.msg import PointCloud2, PointField  # noqa: E402

from simreal_deploy.ros.messages import conversions, topics  # noqa: E402
from simreal_deploy.ros.messages.template import Template  # noqa: E402
from simreal_deploy.ros.policy.clouds import PolicyClouds, cloud_inputs  # noqa: E402


def scanning(folder, robot, **cloud):
    """Its two values are of the ground 1 m behind it and 1 m ahead."""
    grid = {"height_scan": {"size": [2, 0], "resolution": 2, "offset": 0}}
    entry = {"topic": "points", "type": "sensor_msgs/PointCloud2", "simulate": grid, "cloud": cloud}
    term = {"term": "input", "name": "scan", "size": 2}
    write_bundle(folder, robot, [term], 2, inputs={"scan": entry})
    return Policy.load(folder, robot)


def test_the_odometry_is_asked_for_and_a_wrong_mount_is_refused(walker, tmp_path):
    policy = scanning(tmp_path / "b", walker, frames={"lidar": {"body": "chin"}})
    assert "base_pos" in profile_of(policy).needs
    assert "base_pos" not in profile_of(policy, simulated=True).needs
    with pytest.raises(InputError, match=r"inputs.scan.cloud.frames.lidar.body: unknown body"):
        cloud_inputs(policy)


@pytest.mark.slow
def test_a_cloud_becomes_the_scan_once_its_frame_is_known(walker, tmp_path, monkeypatch, request):
    domain = new_domain()
    monkeypatch.setenv("ROS_DOMAIN_ID", str(domain))
    context = rclpy.Context()
    context.init(args=[], domain_id=domain)
    request.addfinalizer(context.shutdown)
    node = rclpy.create_node("robot", context=context)
    policy = scanning(tmp_path / "b", walker, frames={"lidar": {"pos": [0, 0, 0.1]}})
    clouds = PolicyClouds.of(policy, (str(walker.path), ""), "/")
    clouds.resolve({"points": "/remapped", "robot/frame": "/robot/frame"}, set())
    assert clouds.connect(RobotInfo()) == ["input scan is mapped from /remapped"]
    request.addfinalizer(lambda: clouds.connect(RobotInfo(simulated=True)))

    state = RobotState.zeros(walker)
    parts = RobotFrame.parts(len(walker.joint_names))
    form = Template(lambda values: conversions.labelled(parts, values), sum(parts.values()))
    frame = RobotFrame(0, True, state.data, np.zeros((5, len(walker.joint_names))))
    states = topics.FRAME.publisher(node)
    points = [(x, y, z) for x, z in ((-1, -0.6), (1, -0.3)) for y in np.linspace(-0.2, 0.2, 10)]
    fields = [PointField(name=n, offset=4 * at, datatype=7, count=1) for at, n in enumerate("xyz")]
    cloud = PointCloud2(height=1, width=20, point_step=12, fields=fields)
    cloud.data.frombytes(np.array(points, np.float32).tobytes())
    publishers = []

    def wait(until):
        deadline = time.monotonic() + WAIT_TIMEOUT
        while not until(problem := clouds.problem()):
            assert time.monotonic() < deadline, problem
            states.publish(form.fill(frame.encode()))
            for publisher in publishers:
                publisher.publish(cloud)
            clouds.take(select.select(clouds.links, (), (), 0.02)[0])

    wait(lambda problem: "nothing publishes a PointCloud2 on /remapped" in problem)
    publishers.append(node.create_publisher(PointCloud2, "remapped", 1))
    cloud.header.frame_id = "odom"
    wait(lambda problem: "in the frame 'odom', which is no body or site" in problem)
    cloud.header.frame_id = "lidar"
    wait(lambda problem: not problem)
    clouds.show(state)
    assert state.inputs["scan"] == pytest.approx([0.5, 0.2])
    cloud.header.stamp.sec = 7
    wait(lambda problem: "their stamp has stopped" in problem)
