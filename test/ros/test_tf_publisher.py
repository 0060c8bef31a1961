"""The wheels have no tf2_msgs, so rosbags decodes what would have been published."""

from collections import defaultdict
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation
from support import needs, robots, urdfs
from support.stack import read_bag, simreal

from simreal_deploy import Robot, RobotState
from simreal_deploy.servo.frames import Frame
from simreal_deploy.servo.messages import Hello

needs.module("rclpy")

from simreal_deploy.ros.messages.tf_publisher import TfPublisher  # noqa: E402

TYPES = get_typestore(Stores.ROS2_JAZZY)
SIGNALS = ["joint_pos", "base_quat", "base_pos"]


class Outlet:
    """Stands for the node."""

    def __init__(self, robot, signals=SIGNALS, reads=()):
        self.sent = defaultdict(list)
        self.tf = TfPublisher(robot)
        self.tf.begin(self, Hello(robot.joint_names, signals, 0.002, False, "", False, reads))

    def create_publisher(self, _, topic, qos):
        return SimpleNamespace(publish=self.sent[topic].append)

    def resolve_topic_name(self, name):
        return "/" + name.lstrip("/")

    def get_logger(self):
        return SimpleNamespace(info=print)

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
    assert not Outlet(walker, reads=["/joint_states"]).sent
    robot = robots.write_robot(tmp_path / "r", robots.WALKER, odom={"topic": "lidar/odom"})
    edges = Outlet(robot, reads=["/lidar/odom"]).edges(RobotState.zeros(robot))
    assert set(edges) == {"left_leg", "right_leg", "tail_leg", "imu_link"}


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
