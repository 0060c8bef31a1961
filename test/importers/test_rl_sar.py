import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx import helper
from support.bundles import write_graph

from simreal_deploy import InputError
from simreal_deploy.importers.rl_sar_versions import upgraded

BASE = {"dt": 0.005, "decimation": 4, "joint_names": ["right", "tail", "left"], "wheel_indices": []}
CONFIG = {
    "model_name": "policy.onnx",
    "observations": ["dof_pos", "actions"],
    "observations_history": [],
    "clip_obs": 5.0,
    "rl_kp": [10, 20, 30],
    "rl_kd": [1, 2, 3],
    "fixed_kp": [70, 80, 90],
    "fixed_kd": [4, 4, 4],
    "action_scale": [1, 2, 3],
    "dof_pos_scale": 2.0,
    "default_dof_pos": [0.1, 0.2, 0.3],
    "joint_mapping": [2, 0, 1],  # left, right, tail
}


@pytest.fixture
def write(run):
    def write(size=6, base=None, **changes):
        run.yaml("walker/base.yaml", {"walker": BASE | (base or {})})
        run.yaml("walker/lab/config.yaml", {"walker/lab": CONFIG | changes})
        run.network(size, name="walker/lab/policy.onnx")
        return run

    return write


@pytest.mark.parametrize("source", ["", "walker/lab/config.yaml", "walker/lab/policy.onnx"])
def test_the_config_overrides_the_base(write, run, source):
    clips = {"clip_actions_lower": [-9] * 3, "clip_actions_upper": [9, 9, 2]}
    policy = write(decimation=2, **clips).bring(source)
    run.step()
    assert_allclose(run.step(joint_pos=[1.1, 9, 0.3]), [2, 5, 0, 1, 2, 2], atol=1e-6)
    assert_allclose([run.motors.target_pos, run.motors.kp], [[1.1, 4.2, 6.3], [10, 20, 30]])
    assert (policy.period, policy.stand_command.kp.tolist()) == (0.01, [70, 80, 90])


def test_a_wheel_between_legs_takes_a_speed_and_hides_its_angle(write, run):
    write(wheel_indices=[1], rl_kp=[10, 0, 30]).bring()
    assert_allclose(run.step(joint_pos=[1.1, 1.2, 1.3])[:3], [2, 0, 2])
    assert_allclose(run.motors.data[:2], [[1.1, 0.2, 9.3], [0, 4, 0]])


@pytest.mark.parametrize(
    ("priority", "seen"),
    [("time", [4, 4, 4, 1, 2, 3, *[0] * 6]), ("term", [4, 4, 4, 0, 0, 0, 1, 2, 3, 0, 0, 0])],
)
def test_history_lists_ages_and_starts_as_zeros(write, run, priority, seen):
    write(12, observations_history=[0, 2], observations_history_priority=priority).bring()
    run.step(joint_pos=[1, 1, 1])
    assert_allclose(run.step(joint_pos=[2.1, 2.2, 2.3]), seen)


def test_a_motion_is_in_the_hardwares_order_at_a_row_a_tick(write, run):
    terms = ["whole_body_tracking/motion_command", "whole_body_tracking/motion_anchor_ori_b"]
    write(12, observations=terms, motion_file="a.csv", waist_joint_indices=[1], clip_obs=99)
    run.path("walker/lab/a.csv").write_text("0,0,1,0,0,0,1,0.1,0,0.3\n0,0,1,0,0,0,1,0.2,0,0.3\n")
    assert run.bring().contract.motion.anchor == "tail_leg"
    assert_allclose(run.step(), [0.3, 0.1, 0, 0, 5, 0, 1, 0, 0, 1, 0, 0], atol=1e-6)


def test_a_phase_needs_the_motions_length(write, run):
    with pytest.raises(InputError, match="--gait-period"):
        write(1, observations=["RoboMimic_Deploy/phase"]).bring()
    run.bring(gait_period=2.0)
    assert_allclose([run.step(), run.step()], [[0.01], [0.02]])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"base": {"dt": -1}}, r"base\.yaml: dt: "),
        ({"rl_kd": [1, 2]}, r"config\.yaml: rl_kd: has 2 values"),
        ({"joint_mapping": [0, 1, 3]}, "joint_mapping: must hold indices below 3"),
        ({"observations": ["dof_vel"]}, "dof_vel_scale: is missing"),
        ({"observations": ["sonar"]}, "observations: unknown term 'sonar'"),
        ({"model_name": "gone.pt"}, "model_name: .*--network"),
    ],
)
def test_refusals(write, changes, words):
    with pytest.raises(InputError, match=words):
        write(**changes).bring()


def test_the_base_is_needed(write, run):
    write().path("walker/base.yaml").unlink()
    with pytest.raises(InputError, match=r"config\.yaml: needs its robot's base\.yaml"):
        run.bring()


EARLY = {
    **{key: value for key, value in CONFIG.items() if key != "joint_mapping"},
    "dt": 0.005,
    "decimation": 4,
    "joint_controller_names": ["tail", "left", "right"],
}


def test_before_2_3_histories_are_backwards_and_hips_scaled_apart(run):
    hips = {"hip_scale_reduction": 0.5, "hip_scale_reduction_indices": [2], "action_scale": 2.0}
    early = EARLY | hips | {"observations": ["actions"], "observations_history": [1, 0]}
    run.yaml("config.yaml", {"walker": early | {"framework": "isaacgym", "rows": 3, "cols": 1}})
    run.network(6, name="policy.onnx")
    assert not run.bring().contract.guessed
    run.step()
    assert_allclose(run.step(), [1, 2, 1.5, 0, 0, 0])
    assert_allclose(run.motors.target_pos, [4.2, 3.3, 2.1])


def test_before_2_3_isaac_sims_tables_are_transposed():
    table = {"rows": 2, "cols": 3, "framework": "isaacsim", "action_scale": 1.0}
    names = [f"{leg}_{part}_controller" for leg in "LR" for part in "abc"]
    settings = upgraded({}, table | {"joint_controller_names": names, "rl_kp": [1, 2, 3] * 2})
    assert settings["joint_names"][:3] == ["L_a_joint", "R_a_joint", "L_b_joint"]
    assert settings["rl_kp"] == [1, 1, 2, 2, 3, 3]


def test_names_that_are_in_the_policys_order_already_are_not_mapped_again(write):
    policy = write(joint_names=["left", "right", "tail"]).bring()
    assert policy.contract.action_names == ["left", "right", "tail"]


def test_a_forks_limits_bound_the_targets_and_its_other_keys_are_named(write, run):
    limits = {"joint_pos_limit_lower": [-1] * 3, "joint_pos_limit_upper": [9, 9, 1.5]}
    policy = write(base={"imu_topic": "/imu"}, hold_zero_command=True, **limits).bring()
    run.step()
    assert_allclose(run.motors.target_pos, [1.1, 4.2, 1.5])
    assert policy.contract.guessed.endswith("do not change the controller: hold_zero_command")


def test_a_motor_that_the_policy_lacks_is_held_with_the_bases_gains(write, run):
    two = {key: CONFIG[key][:2] for key, value in CONFIG.items() if np.size(value) == 3}
    write(4, base={"fixed_kp": [1, 66, 1], "fixed_kd": [1, 6, 1]}, **two)
    run.network(4, 2, name="walker/lab/policy.onnx")
    assert_allclose(run.bring().stand_command.data[3:, 2], [66, 6])


def test_a_second_input_takes_the_newest_frame(write, run):
    write(observations=["dof_pos"], observations_history=[1, 0])
    node = helper.make_node("Identity", ["now"], ["actions"])
    write_graph(run.path("walker/lab/policy.onnx"), [node], {"past": 6, "now": 3}, {"actions": 3})
    run.bring()
    assert_allclose(run.step(joint_pos=[1.1, 1.2, 1.3]), [0, 0, 0, 2, 2, 2, 2, 2, 2], atol=1e-6)
