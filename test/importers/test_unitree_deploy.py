import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose
from support import needs, robots
from support.bundles import write_linear
from support.exports import DEPLOY, deploy_term

from simreal_deploy import InputError, Robot, RobotState
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.joint_order import motor_joints

PARTS = ("hip", "thigh", "calf")


@pytest.fixture
def bring(tmp_path, walker):
    def bring(size=6, robot=walker, outputs=3, **changes):
        write_linear(tmp_path / "run/exported/policy.onnx", np.zeros((size, outputs)), 1)
        (tmp_path / "run/params").mkdir()
        (tmp_path / "run/params/deploy.yaml").write_text(
            yaml.dump(DEPLOY | changes, sort_keys=False)
        )
        return import_policy(tmp_path / "run", robot, tmp_path / "bundle").policy

    return bring


def test_gains_are_in_motor_order_and_the_rest_in_the_policys(bring, walker):
    policy = bring()
    motors = policy.step(RobotState.zeros(walker), [2, 0, 0])
    assert policy.period == 0.01
    assert_allclose(policy.observation, [1, 0, 0, -0.2, -0.4, -0.6])
    assert_allclose([motors.target_pos, motors.kp], [[1.1, 2.2, 3.3], [30, 10, 20]])


def test_an_unlikely_joint_order_needs_the_robot_files_word(bring, tmp_path):
    with pytest.raises(InputError, match=r"joint_ids_map: .*motor_order"):
        bring(joint_ids_map=[0, 1, 2])


def test_motor_order_names_the_joints(bring, tmp_path):
    robot = robots.write_robot(tmp_path / "r", robots.WALKER, motor_order=["tail", "left", "right"])
    policy = bring(robot=robot, joint_ids_map=[0, 1, 2])
    assert [joint.name for joint in policy.contract.joints] == ["tail", "left", "right"]


def test_a_tagged_slice_picks_the_driven_joints(bring, walker):
    action = {
        "scale": [1, 1],
        "offset": [0, 0],
        "joint_ids": slice(1, None),
        "clip": [[0, 0.5]] * 2,
    }
    policy = bring(outputs=2, actions={"JointPositionAction": action})
    assert_allclose(policy.step(RobotState.zeros(walker), [0, 0, 0]).target_pos, [0.1, 0.5, 0.5])


def test_gym_history_stacks_whole_frames_and_scale_first_clips_late(bring, walker):
    observations = {
        "use_gym_history": True,
        "scale_first": True,
        "velocity_commands": deploy_term(3, history_length=2),
        "joint_pos_rel": deploy_term(3, 2.0, history_length=2, clip=[-0.3, 0.3]),
    }
    policy = bring(12, observations=observations)
    policy.step(RobotState.zeros(walker), [1, 0, 0])
    assert_allclose(policy.observation, [1, 0, 0, -0.2, -0.3, -0.3] * 2)


def test_a_robot_file_that_names_its_variant_has_the_vendors_motor_order():
    h1 = Robot.load("h1", needs.shared() / "policies/isaaclab_h1/robot/scene.xml")
    joints = [name.removesuffix("_joint") for name in motor_joints([0, 7, 10], h1)]
    assert joints == ["right_hip_roll", "left_hip_yaw", "left_ankle"]


def test_a_walkers_chord_comes_from_the_state_that_runs_its_folder(bring, tmp_path):
    states = {
        "FixStand": {"transitions": {"Other": "RB + Y.on_pressed", "Walk": "RT + A.on_pressed"}},
        "Other": {"policy_dir": "config/policy/other"},
        "Walk": {"policy_dir": "config/policy/run"},
    }
    (tmp_path / "config.yaml").write_text(yaml.dump({"FSM": states}))
    assert bring().contract.chord == "r2+a"


def test_gains_may_go_by_joint_where_the_motors_have_gaps(bring):
    policy = bring(joint_ids_map=[7, 0, 4])
    assert [joint.name for joint in policy.contract.joints] == ["left", "right", "tail"]
    assert_allclose(policy.stand_command.kp, [10, 20, 30])


def test_gains_without_gaps_are_told_apart_by_symmetry(bring):
    policy = bring(joint_ids_map=[7, 0, 4], stiffness=[10, 55, 10], damping=[1, 1, 1])
    assert_allclose(policy.stand_command.kp, [10, 10, 55])


def test_a_unitree_robot_is_known_by_its_joints_names(run, tmp_path):
    legs = [f"{leg}_{part}_joint" for leg in ("FL", "FR", "RL", "RR") for part in PARTS]
    bodies = "".join(f'<body><joint name="{name}"/><geom size="0.1"/></body>' for name in legs)
    run.robot = robots.write_robot(
        tmp_path / "r", f"<mujoco><worldbody>{bodies}</worldbody></mujoco>"
    )
    lists = {"stiffness": list(range(1, 13)), "damping": [1] * 12, "default_joint_pos": [0] * 12}
    terms = {"actions": {"JointPositionAction": {}}, "observations": {"joint_pos": deploy_term(12)}}
    motors = [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]
    run.yaml("deploy.yaml", DEPLOY | lists | terms | {"joint_ids_map": motors})
    run.network(12, 12)
    assert run.bring().contract.action_names == legs
    assert_allclose(run.policy.stand_command.kp, np.add(motors, 1))


def test_a_motor_that_the_policy_lacks_is_held_with_the_files_gains(bring):
    action = {"JointPositionAction": {"scale": [1, 1], "offset": [0, 0]}}
    changes = {"joint_ids_map": [2, 0], "default_joint_pos": [0, 0], "actions": action}
    policy = bring(2, outputs=2, observations={"joint_pos": deploy_term(2)}, **changes)
    assert_allclose(policy.stand_command.data[3:], [[30, 10, 20], [3, 1, 2]])


def test_a_forks_keys_and_labels_make_the_bundle_a_guess(bring):
    observations = {"ai_velocity_commands": deploy_term(3), "dof_pos": deploy_term(3, lowpass=0.5)}
    policy = bring(observations=observations, action_filter=0.8, use_imu=False, log_path="a")
    assert [term.term for term in policy.observations["obs"].spec.terms] == [
        "command",
        "joint_pos_rel",
    ]
    for words in ("controller: action_filter;", "dof_pos.lowpass", "dof_pos is joint_pos_rel"):
        assert words in policy.contract.guessed


def test_an_action_without_outputs_is_passed_over(bring):
    policy = bring(actions={"stow": {"clip": None}, **DEPLOY["actions"]})
    assert "stow takes no outputs" in policy.contract.guessed


def test_the_runs_other_files_give_functions_motors_and_the_action_clip(run):
    env = {
        "scene": {"robot": {"joint_sdk_names": ["left", "right", "tail"]}},
        "observations": {"policy": {"joint_pos": {"func": "isaaclab.envs.mdp:joint_pos_rel"}}},
    }
    run.yaml("params/env.yaml", env)
    run.yaml("params/agent.yaml", {"clip_actions": 2.0})
    run.yaml("params/deploy.yaml", DEPLOY | {"observations": {"joint_pos": deploy_term(3)}})
    run.network(3)
    contract = run.bring().contract
    assert (contract.action_names, contract.action.clip) == (["tail", "left", "right"], (-2, 2))
    assert_allclose(run.step(), [-0.1, -0.2, -0.3])
