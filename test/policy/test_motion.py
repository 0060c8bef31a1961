import math

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx import helper
from support import robots
from support.bundles import write_bundle, write_graph

from simreal_deploy import InputError, Policy, RobotState
from simreal_deploy.robot.kinematics import BodyFrame
from simreal_deploy.robot.rotations import multiply, yawed

# Three frames at 25 a second: the root moves along x and turns, and the shoulder rises.
ROWS = [[0.1 * k, 0, 1, 0, 0, math.sin(0.1 * k), math.cos(0.1 * k), 7, 0.5 * k] for k in range(3)]
CSV = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
JOINTS = ["elbow", "shoulder"]
SHOULDER = [{"term": f"motion_joint_{part}", "joints": ["shoulder"]} for part in ("pos", "vel")]


@pytest.fixture
def load(tmp_path, arm):
    def load(terms=SHOULDER, size=2, text=CSV, contract=None, **motion):
        (tmp_path / "b").mkdir(exist_ok=True)
        (tmp_path / "b/m.csv").write_text(text, encoding="utf-8")
        motion = {"file": "m.csv", "fps": 25, "joints": JOINTS, **motion}
        folder = write_bundle(tmp_path / "b", arm, terms, size, motion=motion, **contract or {})
        return Policy.load(folder, arm)

    return load


def play(policy, ticks, state=None):
    policy.reset()
    seen = []
    for _ in range(ticks):
        policy.step(state or RobotState.zeros(policy.robot))
        seen.append(policy.observation)
    return np.array(seen)


@pytest.mark.parametrize(
    ("motion", "wanted", "finished"),
    [
        ({}, [0, 0.25, 0.5, 0.75, 1, 1, 1], True),
        ({"at_end": "loop"}, [0, 0.25, 0.5, 0.75, 1, 0, 0.25], False),
        ({"start": 0.02, "end": 0.06}, [0.25, 0.5, 0.75, 0.75, 0.75, 0.75, 0.75], True),
    ],
)
def test_a_motion_is_resampled_and_has_a_defined_end(load, motion, wanted, finished):
    policy = load(**motion)
    assert_allclose(play(policy, 7), np.column_stack([wanted, [12.5] * 7]))
    assert policy.motion.finished == finished


def test_a_spreadsheets_csv_names_its_joints(load):
    text = "\ufeffMy dance\r\nx;y;z;qx;qy;qz;qw;elbow;shoulder\r\n"
    text += CSV.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    assert_allclose(play(load(text=text, joints=None), 3)[:, 0], [0, 0.25, 0.5])


def test_the_motion_is_moved_onto_the_robot_at_tick_0(load, arm):
    policy = load(["motion_anchor_pos", "motion_anchor_ori"], 9, anchor="base_link")
    state = RobotState.zeros(arm)
    state.base_pos = [5, 6, 7]
    state.base_quat = yawed(2.0)
    seen = play(policy, 3, state)
    c = math.cos(0.2)
    s = math.sin(0.2)
    assert_allclose(seen[0], [0, 0, 0, 1, 0, 0, 1, 0, 0], atol=1e-7)
    assert_allclose(seen[2], [0.1, 0, 0, c, -s, s, c, 0, 0], atol=1e-7)
    assert {"base_pos", "base_quat"} <= policy.needs


def test_a_residual_action_adds_to_the_motion(load, arm):
    policy = load(
        start=0.04, contract={"action": {"groups": [{"type": "residual", "offset": 0.1}]}}
    )
    assert_allclose(policy.step(RobotState.zeros(arm)).target_pos, [0.6, 7.1])


def test_a_motion_inside_the_graph(tmp_path, arm):
    nodes = [
        helper.make_node("Mul", ["time_step", "slope"], ["joint_pos"]),
        helper.make_node("Neg", ["joint_pos"], ["joint_vel"]),
        helper.make_node("Add", ["obs", "time_step"], ["actions"]),
    ]
    outputs = dict.fromkeys(["actions", "joint_pos", "joint_vel"], 2)
    inputs = {"obs": 2, "time_step": 1}
    write_graph(tmp_path / "b/policy.onnx", nodes, inputs, outputs, {"slope": np.array([3.0, 4.0])})
    contract = {"motion": {"graph": {"frames": 3}}, "network": {"output": "actions"}}
    policy = Policy.load(write_bundle(tmp_path / "b", arm, SHOULDER, **contract), arm)
    assert_allclose(play(policy, 4), [[0, 0], [3, -3], [6, -6], [6, -6]])
    assert_allclose(policy.action, [8, -4])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"fps": None}, "motion.fps: is needed"),
        ({"joints": ["elbow"]}, "motion.joints: names 1, but m.csv has 2"),
        ({"start": 9}, "motion.start: is past"),
        ({"anchor": "hand"}, "motion.anchor: unknown body 'hand'"),
        ({"terms": ["motion_anchor_pos"]}, "add `motion.anchor`"),
        ({"text": CSV + "1,2\n"}, "m.csv: line 4: has 2 cells"),
        ({"text": CSV.replace(",7,", ",x,", 1)}, "m.csv: line 1, column 8"),
        ({"text": "1,2,3,4,5,6,7,8,9\n"}, "m.csv: frame 0: has no unit quaternion"),
    ],
)
def test_a_wrong_motion_is_refused(load, change, words):
    with pytest.raises(InputError, match=words):
        load(**change)


def test_a_bodys_pose_from_a_turned_imu_is_mujocos(tmp_path):
    model = robots.WALKER.replace('<site name="imu"', '<site name="imu" pos="0.1 0.2 0.05"')
    robot = robots.write_robot(tmp_path, model, imu={"site": "imu"})
    data = mujoco.MjData(robot.source.model)
    data.qpos[:] = [1, 2, 3, *multiply(yawed(1.0), [0.8, 0.6, 0, 0]), 0.3, -0.4, 0.5]
    mujoco.mj_kinematics(robot.source.model, data)
    imu = multiply(data.qpos[3:7], yawed(math.pi / 2))
    frame = BodyFrame(robot, "right_leg", from_imu=True)
    frame.move(data.qpos[7:])
    assert_allclose(frame.quat(imu), data.body("right_leg").xquat, atol=1e-12)
    assert_allclose(frame.pos(data.site("imu").xpos, imu), data.body("right_leg").xpos)


def test_a_header_gives_the_quaternions_order_and_is_not_contradicted(load):
    text = "x,y,z,qw,qx,qy,qz,shoulder,elbow\n0,0,1,1,0,0,0,0,0\n"
    assert load(text=text, joints=None, anchor="base_link").motion.anchor_poses[0][3] == 1
    with pytest.raises(InputError, match=r"motion\.joints: is in another order"):
        load(text=text)


def test_a_spreadsheets_error_cell_is_no_comment(load):
    with pytest.raises(InputError, match="line 1, column 1: '#DIV/0!'"):
        load(text="#DIV/0!" + CSV.removeprefix("0.0"))
