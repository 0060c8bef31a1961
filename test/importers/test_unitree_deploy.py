import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose
from support import needs, robots
from support.bundles import write_linear

from simreal_deploy import InputError, Robot, RobotState
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.joint_order import motor_joints


def term(size, scale=1.0, **more):
    return {"params": {}, "clip": None, "scale": [scale] * size, "history_length": 1, **more}


# The walker's motors are right, tail, left; so this is left, right, tail, and not its own inverse.
DEPLOY = {
    "joint_ids_map": [2, 0, 1],
    "step_dt": 0.01,
    "stiffness": [10, 20, 30],
    "damping": [1, 2, 3],
    "default_joint_pos": [0.1, 0.2, 0.3],
    "commands": {
        "base_velocity": {
            "ranges": {"lin_vel_x": [0, 1], "lin_vel_y": [-1, 1], "ang_vel_z": [-1, 1]}
        }
    },
    "actions": {"JointPositionAction": {"scale": [1, 2, 3], "offset": [0.1, 0.2, 0.3]}},
    "observations": {"velocity_commands": term(3), "joint_pos_rel": term(3, 2.0)},
}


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
        "velocity_commands": term(3, history_length=2),
        "joint_pos_rel": term(3, 2.0, history_length=2, clip=[-0.3, 0.3]),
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
