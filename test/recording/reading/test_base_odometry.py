import numpy as np
import pytest
from support.ros_messages import foreign_bag, joint_state, odometry

from simreal_deploy import Bag, Robot
from simreal_deploy.estimation.uncertainty import Uncertainty
from simreal_deploy.recording.reading.roles import imu_odometry
from simreal_deploy.robot.imu_mount import ImuMount
from simreal_deploy.robot.state import RobotState

MODEL = """<mujoco><worldbody><body name="base"><freejoint/><geom size="0.1"/>
<site name="rigid" pos="0.1 0.2 0.3" euler="10 20 90"/>
<body pos="0 0.1 0.2"><joint name="waist" axis="0 1 0" range="-90 90"/><geom size="0.1"/>
<site name="jointed" pos="0.1 0.2 0.3" euler="10 20 90"/></body></body></worldbody>
<actuator><motor joint="waist" ctrlrange="-5 5"/></actuator></mujoco>"""
BASE = ("base_pos", "base_quat", "base_lin_vel", "base_ang_vel")
OURS = ("/joint_states", "/joint_command/applied")


def messages(state, base, child, joint_topics=OURS):
    joints = joint_state(["waist"], state.joint_pos, state.joint_vel, stamp=5)
    odom = odometry(*np.split(base, [3, 7, 10]), stamp=5, child=child)
    return [*((topic, 5, joints) for topic in joint_topics), ("/odom", 5, odom)]


@pytest.fixture
def state():
    state = RobotState(1)
    state.data[:] = np.random.default_rng(0).normal(size=state.data.shape)
    state.base_quat /= np.linalg.norm(state.base_quat)
    return state


@pytest.mark.parametrize(("site", "topics"), [("rigid", OURS[:1]), ("jointed", OURS)])
def test_the_bases_odometry_is_moved_back_to_the_imu(tmp_path, read_messages, state, site, topics):
    (tmp_path / "model.xml").write_text(MODEL)
    (tmp_path / "robot.yaml").write_text(f"format: 1\nmodel: model.xml\nimu: {{site: {site}}}\n")
    robot = Robot.load(tmp_path / "robot.yaml")
    log = read_messages(
        messages(state, ImuMount.of(robot).base(state), "base", topics), robot=robot
    )
    for name in BASE:
        assert log.columns[name][0] == pytest.approx(getattr(state, name)), name


def test_without_the_robot_it_is_left_out_unless_it_is_the_imus(tmp_path, read_messages, state):
    values = np.concatenate([getattr(state, name) for name in BASE])
    log = read_messages(messages(state, values, "base"))
    assert "base_lin_vel" not in log.columns
    assert "give --robot, or record imu/odom" in log.assumptions[0]
    few = messages(state, values, "base", OURS[:1])
    assert "--robot moves it" in " ".join(read_messages(few).assumptions)
    odom = few[-1][2]
    variances = Uncertainty(0.1, 0.2, 0.3, 0.4).variances(simulated=False)
    odom.pose.covariance[::7], odom.twist.covariance[::7] = variances[:6], variances[6:]
    assert "base_lin_vel" not in read_messages(few).columns
    former = read_messages(messages(state, values, "imu_link"))
    assert (former.columns["base_lin_vel"][0] == state.base_lin_vel).all()
    assert former.assumptions == []
    for child, topic in (("base", None), ("imu_link", "/odom")):
        bag = Bag.open(foreign_bag(tmp_path / child, messages(state, values, child)))
        assert imu_odometry(bag) == topic
