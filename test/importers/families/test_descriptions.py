"""Descriptions that users write, on an arm, for which no trial is made."""

import pytest
import yaml
from numpy.testing import assert_allclose
from support.bundles import write_linear

from simreal_deploy import InputError

CONFIG = {
    "control": {"p": [10, 20], "d": {"shoulder": 1, "elb": 2}, "dt": 0.005, "every": 4},
    "pose": [0.1, 0.2],
    "speed_scale": 0.5,
    "lowstate_topic": "rt/lowstate",
}
FAMILY = {
    "format": 1,
    "keys": {
        "kp": "control.p",
        "kd": "control.d",
        "period": "control.dt",
        "decimation": "control.every",
        "default_pose": "pose",
    },
    "values": {"action_scale": 0.5, "policy_joints": ["elbow", "shoulder"]},
    "terms": {"q": "joint_pos_rel", "v": {"term": "joint_vel", "scale": "$speed_scale"}},
}
NESTED = {"wheels": "$0", "12": 1} | {str(level): [f"${level + 1}"] * 9 for level in range(12)}


@pytest.fixture
def bring(run, arm, tmp_path):
    run.robot = arm

    def bring(family=None, config=None, inputs=4, **flags):
        run.yaml("config.yaml", CONFIG | (config or {}))
        run.network(inputs, 2, "policy.onnx")
        path = tmp_path / "mine.yaml"
        path.write_text(yaml.dump(FAMILY | (family or {}), sort_keys=False))
        return run.bring(family=str(path), **flags)

    return bring


def test_keys_values_and_references_make_the_controller(bring, run):
    policy = bring()
    assert_allclose(run.step(joint_vel=[2, 4]), [-0.2, -0.1, 2, 1])
    motors = run.motors
    assert_allclose([motors.target_pos, motors.kp, motors.kd], [[1.1, 0.7], [10, 20], [1, 2]])
    assert (policy.period, policy.contract.guessed) == (0.02, "")


def test_a_history_without_a_length_fills_the_network(bring, run):
    bring({"history": {"layout": "per_frame", "fill": "zeros"}}, inputs=8)
    assert_allclose(run.step(), [0, 0, 0, 0, -0.2, -0.1, 0, 0])


def test_an_encoder_runs_first(bring, run):
    write_linear(run.path("encoder.onnx"), [[10], [0]])
    terms = FAMILY["terms"] | {"latent": {"term": "network_output", "network": "encoder"}}
    encoders = {"encoder": {"file": "encoder.onnx", "order": ["q"]}}
    bring({"terms": terms, "order": ["latent", "v"], "encoders": encoders}, inputs=3)
    assert_allclose(run.step(joint_vel=[2, 4])[:3], [-2, 2, 1], rtol=1e-6)


def test_a_description_extends_a_file_beside_it(bring, run, tmp_path):
    (tmp_path / "base.yaml").write_text(yaml.dump(FAMILY))
    bring({"extends": "base.yaml", "keys": {"kp": None}, "values": {"kp": 7}, "order": ["v", "q"]})
    assert_allclose(run.step(joint_vel=[2, 4]), [2, 1, -0.2, -0.1])
    assert_allclose(run.motors.kp, [7, 7])


def test_a_setting_of_ones_own_may_be_used_by_a_descendant_alone(bring, run, tmp_path):
    base = FAMILY | {"values": FAMILY["values"] | {"gain": 3}}
    (tmp_path / "base.yaml").write_text(yaml.dump(base))
    terms = {"q": {"term": "joint_pos_rel", "scale": "$gain"}}
    bring({"extends": "base.yaml", "terms": terms})
    assert_allclose(run.step()[:2], [-0.6, -0.3], rtol=1e-6)


def test_every_bound_on_the_actions_applies(bring, run):
    bring({"values": FAMILY["values"] | {"action_clip": 1.5, "action_high": [9, 0.4]}})
    run.step(joint_vel=[2, 4])
    assert_allclose(run.motors.target_pos, [0.1 + 0.5 * 0.4, 0.2 + 0.5 * 1])


def test_settings_without_an_effect_are_printed(bring, run):
    bring({"values": FAMILY["values"] | {"joint_pos_scale": 2, "rate": 100}})
    text = (run.bundle / "policy.yaml").read_text()
    assert "joint_pos_scale has no effect" in text
    assert "not the rate of 100 Hz" in text


@pytest.mark.parametrize(
    ("family", "guessed"),
    [
        ({}, True),
        ({"ignore": ["filter"]}, False),
        ({"expect": {"filter.alpha": 0.8}}, False),
        ({"expect": {"filter.alpha": 1}}, True),
    ],
)
def test_a_key_that_is_not_accounted_for_makes_a_guess(bring, family, guessed):
    policy = bring(family, {"filter": {"alpha": 0.8}})
    assert ("filter.alpha" in policy.contract.guessed) == guessed
    assert "lowstate_topic" not in policy.contract.guessed


@pytest.mark.parametrize(
    ("family", "config", "words"),
    [
        ({"term": {}}, {}, r"mine\.yaml: unknown key 'term' \(did you mean 'terms'"),
        ({"extends": "mine.yaml"}, {}, r"mine\.yaml: extends: leads back to itself"),
        ({"extends": "nothing"}, {}, r"mine\.yaml: extends: nothing: no such family"),
        ({"order": ["q", "w"]}, {}, r"mine\.yaml: order: unknown label 'w'"),
        ({"order": ["q"]}, {}, r"mine\.yaml: mine observes 2 values .* takes 4"),
        ({"terms": {"q": "joint_poss"}}, {}, r"mine\.yaml: .*unknown term 'joint_poss'"),
        ({"terms": {"q": {"scale": "$nil"}}}, {}, r"mine\.yaml: terms\.q: unknown setting 'nil'"),
        ({"values": {"a": "$b", "b": "$a"}}, {}, r"mine\.yaml: \$. leads back to itself"),
        ({"values": {"hip_scal": 2}}, {}, r"mine\.yaml: values: .*did you mean 'hip_scale'"),
        ({"keys": {"kpp": "control.p"}}, {}, r"mine\.yaml: keys: unknown setting 'kpp'"),
        ({"values": NESTED}, {}, r"mine\.yaml: has over 100000 values"),
        ({"values": {}}, {}, r"mine\.yaml: action_scale: is stated nowhere"),
        ({"needs_joints": ["knee"]}, {}, r"mine\.yaml: mine is for a robot with knee"),
        ({}, {"pose": [0.1, "x"]}, r"config\.yaml: pose\[1\]: should be a valid number"),
        ({}, {"pose": [0.1, 0.2, 0.3]}, r"config\.yaml: pose: has 3 values .*--joint-order"),
    ],
)
def test_refusals(bring, run, family, config, words):
    with pytest.raises(InputError, match=words):
        bring(family, config)
    assert not run.bundle.exists()
