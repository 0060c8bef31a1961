import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx import helper
from support import robots
from support.bundles import write_bundle, write_graph, write_linear

from simreal_deploy import InputError, Policy, Robot, RobotState

SHOULDER = {"name": "shoulder", "kp": 1, "kd": 1}


def test_recurrent_state_is_carried_and_reset(tmp_path, arm):
    nodes = [
        helper.make_node("Add", ["obs", "h_in"], ["h_out"]),
        helper.make_node("Identity", ["h_out"], ["actions"]),
    ]
    write_graph(
        tmp_path / "b/policy.onnx", nodes, {"obs": 2, "h_in": 2}, {"actions": 2, "h_out": 2}
    )
    policy = Policy.load(
        write_bundle(tmp_path / "b", arm, network={"state": {"h_in": "h_out"}}), arm
    )
    state = RobotState.zeros(arm)
    state.joint_pos = [1, 2]
    for _ in range(2):
        assert_allclose([policy.step(state).target_pos for _ in range(3)], [[1, 2], [2, 4], [3, 6]])
        policy.reset()


def test_a_sibling_opens_no_network_and_has_its_own_state(tmp_path, arm):
    folder = write_bundle(tmp_path / "b", arm, ["joint_pos", "last_action"], np.ones((4, 2)))
    policy = Policy.load(folder, arm)
    state = RobotState.zeros(arm)
    (folder / "policy.onnx").unlink()
    sibling = policy.sibling()
    state.joint_pos = 1.0
    for each in (policy, sibling, policy):
        each.step(state)
    assert (policy.action.tolist(), sibling.action.tolist()) == ([6, 6], [2, 2])


def test_each_input_of_a_network_has_its_terms(tmp_path, arm):
    nodes = [helper.make_node("Sub", ["a", "b"], ["actions"])]
    write_graph(tmp_path / "b/policy.onnx", nodes, {"a": ["batch", 2], "b": 2}, {"actions": 2})
    observations = {"b": {"terms": ["joint_vel"]}, "a": {"terms": ["joint_pos"]}}
    policy = Policy.load(write_bundle(tmp_path / "b", arm, observations=observations), arm)
    state = RobotState.zeros(arm)
    state.joint_pos = [5, 7]
    state.joint_vel = [1, 2]
    assert_allclose(policy.step(state).target_pos, [4, 5])
    assert_allclose(policy.observation, [5, 7, 1, 2])


def test_an_alias_maps_a_policys_joint_to_the_robots(tmp_path):
    robot = robots.write_robot(tmp_path / "r", robots.ARM, aliases={"forearm": "elbow"})
    joints = [{"name": "forearm", "kp": 3, "kd": 1}, SHOULDER]
    policy = Policy.load(write_bundle(tmp_path / "b", robot, joints=joints), robot)
    assert_allclose(policy.step(RobotState.zeros(robot)).kp, [1, 3])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"terms": ["joint_pos", "base_ang_vel"]}, r"observations.obs: has 5 values.*takes 2"),
        ({"terms": ["joint_poss"]}, r"terms\[0\].*did you mean 'joint_pos'"),
        ({"terms": [{"term": "joint_pos", "scal": 2}]}, r"did you mean 'scale'"),
        ({"terms": [{"term": "joint_pos", "scale": [1, 2, 3]}]}, r"scale: has 3 values for 2"),
        ({"terms": ["command"]}, r"no command"),
        ({"rat": 50}, r"unknown key 'rat'"),
        ({"rate": 0}, r"rate: should be greater"),
        ({"joints": [SHOULDER, SHOULDER]}, r"joints: lists 'shoulder' twice"),
        ({"joints": [SHOULDER, {**SHOULDER, "name": "knee"}]}, r"joints\[1\].name: unknown joint"),
        ({"joints": [SHOULDER]}, r"held_joints: the robot also has elbow"),
        ({"action": {"groups": [{"joints": ["elbow"]}]}}, r"drive 1 joints.*gives 2"),
        ({"observations": {"state": {"terms": ["joint_pos"]}}}, r"unknown network input 'state'"),
        ({"observations": {"obs": {"terms": ["joint_pos"], "std": 0}}}, r"std: must be above"),
        ({"network": {"file": "../policy.onnx"}}, r"outside this file's folder"),
        ({"sha256": {}}, r"sha256.policy.onnx: is missing"),
        ({"format": 2}, r"format: is 2.*upgrade"),
    ],
)
def test_a_wrong_bundle_is_refused_by_file_and_field(tmp_path, arm, change, words):
    with pytest.raises(InputError, match=rf"policy\.yaml: .*{words}"):
        Policy.load(write_bundle(tmp_path / "b", arm, **change), arm)


def test_a_swapped_network_is_refused(tmp_path, arm):
    folder = write_bundle(tmp_path / "b", arm)
    write_linear(folder / "policy.onnx", np.eye(2))
    with pytest.raises(InputError, match="does not match the file"):
        Policy.load(folder, arm)


def test_the_provider_is_chosen_by_name(tmp_path, arm):
    folder = write_bundle(tmp_path / "b", arm, bias=1.0)
    policy = Policy.load(folder, arm, provider="CPUExecutionProvider")
    assert_allclose(policy.step(RobotState.zeros(arm)).target_pos, 1)
    with pytest.raises(InputError, match=r"unknown provider 'abacus'.*cpu"):
        Policy.load(folder, arm, provider="abacus")


def test_a_command_of_the_wrong_size_is_refused(tmp_path, arm):
    policy = Policy.load(write_bundle(tmp_path / "b", arm, command={"kind": "twist"}), arm)
    with pytest.raises(InputError, match="has 1 values; this policy takes 3"):
        policy.step(RobotState.zeros(arm), [0.5])


def test_what_ships_loads_by_name():
    policy = Policy.load("two_link_wave", Robot.load("two_link_arm"))
    assert policy.needs == {"joint_pos"}
