import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import robots
from support.bundles import write_linear

from simreal_deploy import InputError, RobotState
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.overrides import Overrides

METADATA = {
    "joint_names": "elbow,shoulder",
    "joint_stiffness": "10.000,20.000",
    "joint_damping": "1.000,2.000",
    "default_joint_pos": "0.100,0.200",
    "command_names": "twist",
    "observation_names": "joint_pos,command",
    "action_scale": "0.5",
}


@pytest.fixture
def bring(tmp_path, arm):
    def bring(size=5, overrides=None, **changes):
        network = write_linear(tmp_path / "run/a.onnx", np.zeros((size, 2)), 1, METADATA | changes)
        return import_policy(network, arm, tmp_path / "bundle", overrides)

    return bring


def test_joints_gains_and_scale_go_by_name(bring, arm):
    policy, assumptions = bring()
    motors = policy.step(RobotState.zeros(arm), [1, 2, 3])
    assert_allclose(policy.observation, [-0.1, -0.2, 1, 2, 3])
    assert_allclose(motors.data, [[0.7, 0.6], [0, 0], [0, 0], [20, 10], [2, 1]])
    assert any("50 Hz (--rate)" in text for text in assumptions)


def test_a_given_rate_is_no_assumption(bring):
    policy, assumptions = bring(overrides=Overrides(rate=100))
    assert policy.period == 0.01
    assert not any("--rate" in text for text in assumptions)


def test_scales_clips_and_history_of_newer_exports(bring, arm):
    policy, _ = bring(
        7,
        observation_terms_scale="2.000,1.000;2.000;3.000",
        observation_terms_clip="-0.150;0.150,-inf;inf",
        observation_terms_history_length="2,0",
    )
    policy.step(RobotState.zeros(arm), [1, 1, 1])
    assert_allclose(policy.observation, [-0.2, -0.3, -0.2, -0.3, 1, 2, 3])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"joint_stiffness": "1,1", "joint_damping": "0,0"}, "kp 1 and kd 0"),
        ({"joint_names": "elbow,wrist"}, "joint_names: unknown joint 'wrist'"),
        ({"observation_names": "joint_pos,mystery"}, "unknown term 'mystery'"),
        ({"observation_names": "joint_pos"}, "has 2 values.*takes 5"),
    ],
)
def test_a_refusal_names_the_export_and_writes_nothing(bring, tmp_path, changes, words):
    with pytest.raises(InputError, match=rf"a\.onnx: .*{words}"):
        bring(**changes)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["arm", "run"]


def test_a_bundle_is_never_overwritten(bring):
    bring()
    with pytest.raises(InputError, match="exists already"):
        bring()


def test_unflattened_histories_are_whole_frames(bring, arm):
    policy, _ = bring(
        10,
        observation_terms_history_length="2.000,2.000",
        observation_terms_flatten_history_dim="0.000,0.000",
    )
    policy.step(RobotState.zeros(arm), [1, 2, 3])
    assert_allclose(policy.observation, [-0.1, -0.2, 1, 2, 3] * 2)


def test_a_height_scan_is_that_of_mjlabs_own_task(bring, arm):
    policy, assumptions = bring(187, observation_names="height_scan")
    state = RobotState.zeros(arm)
    state.inputs["height_scan"] = np.ones(187)
    policy.step(state, [])
    assert_allclose(policy.observation, 0.2)
    assert policy.contract.inputs["height_scan"].simulate.height_scan.offset == 0
    assert any("(--scan)" in text for text in assumptions)


def test_joints_without_a_motor_are_left_out(bring):
    passive = {"joint_names": "elbow,spring,shoulder", "default_joint_pos": "0.1,9,0.2"}
    with pytest.raises(InputError, match=r"takes 6.*may observe spring"):
        bring(6, **passive)
    assert_allclose(bring(**passive).policy.stand_command.target_pos, [0.2, 0.1])


def test_the_runs_own_settings_give_the_rate(bring, tmp_path):
    (tmp_path / "run/params").mkdir(parents=True)
    (tmp_path / "run/params/env.yaml").write_text(
        "{decimation: 5, sim: {mujoco: {timestep: 0.002}}}"
    )
    policy, assumptions = bring()
    assert policy.period == 0.01
    assert not any("--rate" in text for text in assumptions)


def test_an_imu_beyond_a_joint_is_pointed_out(run, tmp_path):
    model = robots.ARM.replace('<joint name="elbow"/>', '<joint name="elbow"/><site name="imu"/>')
    run.robot = robots.write_robot(tmp_path / "r", model, imu={"site": "imu"})
    run.network(3, 2, metadata=METADATA | {"observation_names": "base_ang_vel"})
    run.bring()
    assert "training's base was lower, where the IMU is, and not the root" in run.assumed


def test_other_usual_labels_are_understood_and_an_unstated_period_is_a_guess(bring, arm):
    policy, assumptions = bring(7, observation_names="dof_vel,twist,phase")
    assert_allclose(policy.step(RobotState.zeros(arm), [1, 2, 3]).kp, [20, 10])
    assert_allclose(policy.observation, [0, 0, 1, 2, 3, 0, 1])
    assert "dof_vel is joint_vel (--term)" in assumptions
    assert "period of 0.6 s" in policy.contract.guessed
