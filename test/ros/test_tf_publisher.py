"""The wheels have no tf2_msgs, so rosbags decodes what would have been published."""

import contextlib
import itertools
from collections import defaultdict
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation
from support import needs, robots, urdfs
from support.stack import Operator, new_domain, read_bag, simreal

from simreal_deploy import Robot, RobotState
from simreal_deploy.robot.urdf_writer import urdf_of
from simreal_deploy.servo.frames import Frame
from simreal_deploy.servo.messages import Hello

needs.module("rclpy")

from std_msgs.msg import String  # noqa: E402

from simreal_deploy.ros.messages import robot_description, topics  # noqa: E402
from simreal_deploy.ros.messages.tf_publisher import TfPublisher  # noqa: E402

TYPES = get_typestore(Stores.ROS2_JAZZY)
SIGNALS = ["joint_pos", "base_quat", "base_pos"]


class Outlet:
    """Stands for the node."""

    def __init__(self, robot, signals=SIGNALS, reads=(), **options):
        self.sent = defaultdict(list)
        self.tf = TfPublisher(robot, **options)
        self.tf.begin(self, Hello(robot.joint_names, signals, 0.002, False, "", False, reads))

    def create_publisher(self, _, topic, qos):
        return SimpleNamespace(publish=self.sent[topic].append)

    def edges(self, state, stamp=0):
        self.tf.frame(Frame(stamp, 0, 0, state.data))
        message = TYPES.deserialize_cdr(self.sent["tf"][-1], "tf2_msgs/msg/TFMessage")
        return {each.child_frame_id: each for each in message.transforms}


def in_odom(edges, frame):
    if frame == "odom":
        return np.zeros(3), Rotation.identity()
    place, turn = in_odom(edges, edges[frame].header.frame_id)
    step = edges[frame].transform.translation
    quat = edges[frame].transform.rotation
    own = Rotation.from_quat([quat.x, quat.y, quat.z, quat.w])
    return place + turn.apply([step.x, step.y, step.z]), turn * own


def imu_on_a_leg(folder):
    site = '<site name="leg" pos="0.01 0.02 -0.1" euler="0.3 0.2 1"/><joint name="tail"/>'
    model = robots.WALKER.replace('<joint name="tail"/>', site)
    return robots.write_robot(folder, model, imu={"site": "leg"})


ROBOTS = {
    "go2": lambda _: Robot.load("go2"),
    "so101": lambda _: Robot.load("so101"),
    "imu_on_a_leg": imu_on_a_leg,
    "urdf": lambda folder: robots.write_robot(folder, urdfs.leg(), "leg.urdf", base="floating"),
}


@pytest.mark.parametrize("name", ROBOTS)
def test_every_frame_is_where_mujoco_has_it(name, tmp_path):
    robot = ROBOTS[name](tmp_path)
    model = robot.source.model
    state = RobotState.zeros(robot)
    data = mujoco.MjData(model)
    data.qpos = np.random.default_rng(0).uniform(-1, 1, model.nq)
    mujoco.mj_kinematics(model, data)
    imu = data.site(robot.file.imu.site) if robot.file.imu.site else data.body(robot.root_body)
    state.joint_pos = data.qpos[model.jnt_qposadr[robot.joint_ids]]
    state.base_pos = imu.xpos
    mujoco.mju_mat2Quat(state.base_quat, imu.xmat)
    edges = Outlet(robot).edges(state, stamp=1_800_000_000_000_000_007)
    expected = {model.body(at).name: data.body(at) for at in range(1, model.nbody)}
    assert set(edges) == {*expected, "imu_link"}
    for frame, truth in (expected | {"imu_link": imu}).items():
        place, turn = in_odom(edges, frame)
        assert_allclose([*place, *turn.as_matrix().flat], [*truth.xpos, *truth.xmat], atol=1e-9)
        stamp = edges[frame].header.stamp
        assert (stamp.sec, stamp.nanosec) == (1_800_000_000, 7)


def test_a_second_of_states_gives_25_messages_and_a_bad_state_none(arm):
    outlet = Outlet(arm)
    state = RobotState.zeros(arm)
    for tick in range(1000):
        state.joint_pos = 0.0 if tick < 500 else np.nan
        outlet.tf.frame(Frame(2_000_000 * tick, 0, 0, state.data))
    assert len(outlet.sent["tf"]) == 25


def test_markers_are_locked_to_the_frames(walker):
    outlet = Outlet(walker)
    (data,) = outlet.sent["robot/markers"]
    markers = TYPES.deserialize_cdr(data, "visualization_msgs/msg/MarkerArray").markers
    frames = set(outlet.edges(RobotState.zeros(walker))) - {"imu_link"}
    assert {each.header.frame_id for each in markers} == frames
    assert all(each.frame_locked and each.color.a == 1 for each in markers)
    corners = [(point.x, point.y, point.z) for point in markers[0].points]
    assert_allclose(np.abs(corners), [[0.2, 0.1, 0.03]] * 36)


def test_what_another_stack_publishes_is_left_to_it(walker, tmp_path):
    assert "trunk" not in Outlet(walker, from_odom=False).edges(RobotState.zeros(walker))
    robot = robots.write_robot(tmp_path / "r", robots.WALKER, odom={"topic": "lidar/odom"})
    edges = Outlet(robot, reads=["/lidar/odom"]).edges(RobotState.zeros(robot))
    assert set(edges) == {"left_leg", "right_leg", "tail_leg", "imu_link"}


def description(*joints):
    """Each joint is its name, type, parent and child."""
    links = dict.fromkeys(link for joint in joints for link in joint[2:])
    text = "".join(f'<link name="{link}"/>' for link in links)
    for name, kind, parent, child in joints:
        text += f'<joint name="{name}" type="{kind}"><origin xyz="0.1 0 0.3" rpy="0 0 1"/>'
        text += f'<parent link="{parent}"/><child link="{child}"/></joint>'
    return f'<robot name="theirs">{text}</robot>'


def parents(outlet, state):
    return {child: edge.header.frame_id for child, edge in outlet.edges(state).items()}


def test_with_our_own_urdf_only_the_base_is_left_to_us(walker):
    outlet = Outlet(walker)
    assert outlet.tf.leave_to(urdf_of(walker), walker.joint_names) == []
    assert parents(outlet, RobotState.zeros(walker)) == {"trunk": "odom"}


def test_odom_leads_to_the_root_of_the_users_urdf_and_unmeasured_links_stay_ours(walker):
    outlet = Outlet(walker)
    urdf = description(
        ("mount", "fixed", "base_footprint", "trunk"),
        ("left", "revolute", "trunk", "left_leg"),
        ("right", "revolute", "trunk", "right_leg"),
        ("not_measured", "revolute", "trunk", "tail_leg"),
    )
    outlet.tf.leave_to(urdf, walker.joint_names)
    state = RobotState.zeros(walker)
    state.base_pos = [1.0, 2.0, 0.5]
    state.base_quat = [0.5, 0.5, -0.5, 0.5]
    edges = outlet.edges(state)
    assert set(edges) == {"base_footprint", "tail_leg", "imu_link"}
    place, turn = in_odom(edges, "base_footprint")
    assert_allclose(place + turn.apply([0.1, 0, 0.3]), state.base_pos)
    trunk = turn * Rotation.from_euler("z", 1)
    assert (trunk.inv() * Rotation.from_quat([0.5, -0.5, 0.5, 0.5])).magnitude() < 1e-9


def test_a_urdf_with_other_names_is_joined_to_our_base_and_that_is_said(walker):
    outlet = Outlet(walker)
    (note,) = outlet.tf.leave_to(description(("left", "revolute", "base_link", "hip")), None)
    assert "no link trunk; taking base_link" in note
    assert parents(outlet, RobotState.zeros(walker))["base_link"] == "trunk"


def test_an_arm_on_the_users_cart_is_not_tied_to_odom(arm):
    outlet = Outlet(arm)
    outlet.tf.leave_to(description(("mount", "fixed", "cart", "base_link")), None)
    assert set(parents(outlet, RobotState.zeros(arm))) == {"upper", "lower", "imu_link"}


def test_a_urdf_that_floats_from_odom_gives_no_frame_itself_as_parent(tmp_path):
    floating = urdfs.joint("free", "odom", "base", "floating", "")
    robot = robots.write_robot(tmp_path, urdfs.leg('<link name="odom"/>', floating), "leg.urdf")
    found = parents(Outlet(robot), RobotState.zeros(robot))
    assert (found["base"], found["imu_link"], "odom" in found) == ("odom", "base", False)


@pytest.mark.realtime
def test_the_description_and_the_links_pass_to_robot_state_publisher_and_back(walker, monkeypatch):
    monkeypatch.setattr(robot_description, "DISCOVERY_TIME", 0.0)
    with contextlib.closing(Operator(new_domain())) as ours:
        outlet = Outlet(walker)
        files = (str(walker.path), str(walker.source.path))
        hello = Hello(walker.joint_names, SIGNALS, 0.002, True, "", False, [], robot_files=files)
        publisher = robot_description.RobotDescription(ours.node, hello, outlet.tf)
        ours.node.create_timer(0.02, publisher.look)
        stamps = itertools.count(0, 10**9)

        def frames():
            return set(outlet.edges(RobotState.zeros(walker), next(stamps)))

        everything = frames()
        heard = ours.listen("ROBOT_DESCRIPTION")
        ours.wait(lambda: heard)
        assert heard[0].data == urdf_of(walker)
        # It has robot_state_publisher's topics. The wheels lack tf_static's own type.
        with contextlib.closing(Operator(ours.node.context.get_domain_id(), "theirs")) as theirs:
            theirs.node.create_publisher(String, "/tf_static", 1)
            latched = topics.Topic("/robot_description", String, latched=True)
            urdf = description(("left", "revolute", "trunk", "left_leg"))
            latched.publisher(theirs.node).publish(String(data=urdf))
            ours.wait(lambda: frames() == everything - {"left_leg"})
            assert ours.node.count_publishers("/robot_description") == 1
        ours.wait(lambda: frames() == everything and heard[-1].data == urdf_of(walker))


@pytest.mark.slow
@pytest.mark.realtime
def test_a_run_records_frames_that_agree_with_the_truth(tmp_path):
    pytest.importorskip("tf2_msgs", reason="only a ROS installation has tf2_msgs")
    done = simreal(
        *("run", "--policy", "go2_walk", "--robot", "go2", "--start", "--command", "0.5,0,0.3"),
        *("--lockstep", "--duration", 2, "--namespace", "a", "--record", bag := tmp_path / "bag"),
    )
    assert done.returncode == 0, done.stderr
    assert read_bag(bag, "/a/robot/markers")[0].markers
    last = read_bag(bag, "/a/tf")[-1].transforms
    place, _ = in_odom({each.child_frame_id: each for each in last}, "base")
    truth = read_bag(bag, "/a/sim/ground_truth")[-1].pose.pose.position
    assert truth.x > 0.5
    assert_allclose(place, [truth.x, truth.y, truth.z], atol=0.05)
