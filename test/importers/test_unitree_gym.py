import pytest
from numpy.testing import assert_allclose
from support import robots

from simreal_deploy import InputError
from simreal_deploy.importers.families import choice

COMMON = {
    "policy_path": "{LEGGED_GYM_ROOT_DIR}/deploy/pre_train/walker/motion.onnx",
    "kps": [10, 20],
    "kds": [1, 2],
    "default_angles": [0.1, 0.2],
    "ang_vel_scale": 0.25,
    "dof_pos_scale": 1.0,
    "dof_vel_scale": 0.5,
    "action_scale": 0.25,
    "cmd_scale": [2, 2, 0.25],
    "num_actions": 2,
    "num_obs": 17,
}
MUJOCO = COMMON | {"simulation_dt": 0.02, "control_decimation": 10}
REAL = COMMON | {
    "control_dt": 0.2,
    "leg_joint2motor_idx": [2, 0],
    "arm_waist_joint2motor_idx": [1],
    "arm_waist_kps": [50],
    "arm_waist_kds": [5],
    "arm_waist_target": [0.7],
    "max_cmd": [0.8, 0.5, 1.5],
}
CONFIG = "deploy/deploy_real/configs/walker.yaml"


@pytest.fixture
def write(run, monkeypatch):
    monkeypatch.setattr(choice, "can_walk", lambda policy: False)  # these networks are constants

    def write(config):
        run.yaml(CONFIG, config)
        run.network(17, 2, "deploy/pre_train/walker/motion.onnx")
        run.network(5, 2, "deploy/pre_train/other/motion.onnx")
        return run

    return write


def test_the_real_config_holds_the_other_motors_and_does_not_rescale_commands(write, run):
    policy = write(REAL).bring(CONFIG)
    seen = run.step([1, 1, 1], base_ang_vel=[4, 0, 0], joint_vel=[2, 4, 6])
    # The clock is a quarter of the way round at the first tick.
    assert_allclose(seen, [1, 0, 0, 0, 0, -1, 2, 2, 0.25, -0.1, -0.2, 1, 2, 0, 0, 1, 0], atol=1e-6)
    assert_allclose([run.motors.target_pos, run.motors.kp], [[0.35, 0.7, 0.7], [10, 20, 50]])
    assert_allclose(policy.command_range[1], [0.8, 0.5, 1.5])


def test_the_mujoco_config_has_the_models_joints(write, run, arm):
    run.robot = arm
    policy = write(MUJOCO).bring(CONFIG, gait_period=0.4)
    assert (policy.period, policy.contract.action_names) == (0.2, ["shoulder", "elbow"])
    assert_allclose(run.step([0, 0, 0])[-2:], [0, -1], atol=1e-6)
    assert "--gait-period" not in run.assumed


def test_a_larger_robot_needs_the_policys_joints(write, run):
    write(MUJOCO)
    policy = run.bring(CONFIG, joint_order="tail,right", gains={"left": (7, 1)}, hold={"left": 1})
    assert_allclose(policy.stand_command.data[[0, 3]], [[1, 0.2, 0.1], [7, 20, 10]])
    assert "left" not in run.assumed


@pytest.mark.parametrize("config", [MUJOCO, REAL | {"num_obs": 15}])
def test_what_the_config_leaves_open_or_has_wrong_makes_a_guess(write, config):
    assert "no description covers" in write(config).bring(CONFIG).contract.guessed


def test_the_robot_files_motor_order_is_followed(write, run, tmp_path):
    order = ["left", "right", "tail"]
    run.robot = robots.write_robot(tmp_path / "r", robots.WALKER, motor_order=order)
    assert write(REAL).bring(CONFIG).contract.action_names == ["tail", "left"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"leg_joint2motor_idx": [0, 2]}, "leg_joint2motor_idx: .*motor_order"),
        ({"arm_waist_joint2motor_idx": [5]}, "arm_waist_joint2motor_idx: the robot has no motor 5"),
        ({"arm_waist_kps": []}, "arm_waist_kps: has 0 values"),
    ],
)
def test_refusals(write, changes, words):
    with pytest.raises(InputError, match=rf"walker\.yaml: {words}"):
        write(REAL | changes).bring(CONFIG)
